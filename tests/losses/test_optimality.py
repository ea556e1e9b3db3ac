"""Every loss against an independent solver."""

import loss_references as references
import numpy as np
import pytest
import sklearn.svm
from hypothesis import given, settings
from hypothesis import strategies as st
from loss_references import expectile, exponential, log_cosh, poisson
from numpy.testing import assert_allclose
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression, PoissonRegressor
from sklearn.metrics.pairwise import pairwise_kernels

from fastsvm import KernelClassifier, KernelRegressor

CLASSIFIER_LOSSES = ["hinge", "squared_hinge", "logistic", exponential]
REGRESSOR_LOSSES = ["squared", "huber", "epsilon_insensitive", "quantile"]
LOSSES = [*CLASSIFIER_LOSSES, *REGRESSOR_LOSSES, poisson, log_cosh, expectile]


def problem(loss, size, seed=0, **parameters):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(size, 3))
    signal = np.sin(2 * X[:, 0]) + X[:, 1] + 0.4 * rng.normal(size=size)
    if loss in CLASSIFIER_LOSSES:
        y = np.where(signal > np.quantile(signal, 0.6), 1.0, -1.0)
        return KernelClassifier(loss=loss, **parameters), X, y
    y = 1.0 + rng.poisson(np.exp(signal / 2)) if loss is poisson else signal + 2
    return KernelRegressor(loss=loss, **references.PARAMETERS, **parameters), X, y


def scores(model, X):
    return getattr(model, "decision_function", model.predict)(X)


def beside_reference(model, X, y, weights):
    """The model's objective and function, then the reference's."""
    model.fit(X, y, weights)
    parameters = {"gamma": model._gamma, "degree": model.degree, "coef0": model.coef0}
    K = pairwise_kernels(X, metric=model.kernel, filter_params=True, **parameters)
    beta = np.zeros(len(y))
    beta[model.support_] = model.dual_coef_[0]
    costs = model.C * weights
    ours = references.objective(model.loss, K, y, costs, beta, model.intercept_[0])
    return ours, scores(model, X), *references.solve(model.loss, K, y, costs, model.fit_intercept)


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
@pytest.mark.parametrize("loss", LOSSES)
def test_solution_is_the_references(loss, kernel, fit_intercept):
    model, X, y = problem(loss, 50, kernel=kernel, C=3.0, tol=1e-9, fit_intercept=fit_intercept)
    weights = np.random.default_rng(1).uniform(0.2, 2, len(y))
    ours, f, best, expected = beside_reference(model, X, y, weights)
    assert ours == pytest.approx(best, rel=1e-7)
    assert_allclose(f, expected, atol=2e-4)
    assert fit_intercept or model.intercept_[0] == 0


@settings(max_examples=120, deadline=None, derandomize=True)
@given(
    loss=st.sampled_from(LOSSES),
    size=st.integers(3, 40),
    seed=st.integers(0, 10**6),
    log_C=st.floats(-3, 3),
    kernel=st.sampled_from(["rbf", "linear", "laplacian"]),
    fit_intercept=st.booleans(),
    cache_size=st.sampled_from(["auto", 0.001]),
)
def test_objective_is_least_on_random_problems(
    loss, size, seed, log_C, kernel, fit_intercept, cache_size
):
    parameters = {"kernel": kernel, "fit_intercept": fit_intercept, "cache_size": cache_size}
    model, X, y = problem(loss, size, seed, C=10**log_C, tol=1e-8, **parameters)
    X[-1] = X[0]
    weights = 10 ** np.random.default_rng(seed).uniform(-1, 1, size)
    ours, _, best, _ = beside_reference(model, X, y, weights)
    assert ours <= best + 1e-6 * (abs(best) + model.C)


@pytest.mark.parametrize("C", [0.01, 1.0, 1e4])
@pytest.mark.parametrize("loss", ["logistic", "squared", "huber", exponential, log_cosh, poisson])
def test_default_tolerance_with_a_partial_preconditioner(loss, C):
    model, X, y = problem(loss, 600, C=C, gamma=2.0)
    rough = scores(model.fit(X, y), X)
    exact = scores(model.set_params(tol=1e-8).fit(X, y), X)
    assert np.abs(rough - exact).mean() < 1e-3 * max(1, exact.std())


@pytest.mark.parametrize("kernel", ["rbf", "poly", "laplacian", "chi2", "sigmoid", "linear"])
def test_squared_loss_is_kernel_ridge(kernel):
    _, X, y = problem("squared", 400)
    X, shared = abs(X), {"kernel": kernel, "gamma": 0.05, "coef0": 0.1}
    ours = KernelRegressor(C=2.0, fit_intercept=False, tol=1e-9, **shared).fit(X, y)
    theirs = KernelRidge(alpha=0.5, **shared).fit(X, y)
    assert_allclose(ours.predict(X + 0.1), theirs.predict(X + 0.1), atol=1e-6)


def test_linear_logistic_loss_is_logistic_regression():
    model, X, y = problem("logistic", 300, kernel="linear", C=2.0, tol=1e-9)
    theirs = LogisticRegression(C=2.0, solver="newton-cholesky", tol=1e-12).fit(X, y)
    assert_allclose(model.fit(X, y).coef_, theirs.coef_, atol=1e-6)
    assert_allclose(model.predict_proba(X), theirs.predict_proba(X), atol=1e-6)


def test_linear_poisson_loss_is_poisson_regression():
    model, X, y = problem(poisson, 300, kernel="linear", tol=1e-9)
    theirs = PoissonRegressor(alpha=1 / 300, solver="newton-cholesky", tol=1e-12).fit(X, 1000 * y)
    assert_allclose(np.exp(model.fit(X, 1000 * y).predict(X)), theirs.predict(X), rtol=1e-6)


def test_hinge_and_tube_are_the_svms():
    model, X, y = problem("hinge", 200, tol=1e-8)
    y = y + (X[:, 2] > 1) * 5
    theirs = sklearn.svm.SVC(tol=1e-8).fit(X, y)
    assert_allclose(model.fit(X, y).decision_function(X), theirs.decision_function(X), atol=1e-4)
    model, X, y = problem("epsilon_insensitive", 200, tol=1e-8)
    theirs = sklearn.svm.SVR(tol=1e-8, epsilon=references.EPSILON).fit(X, y)
    assert_allclose(model.fit(X, y).predict(X), theirs.predict(X), atol=1e-4)


@pytest.mark.parametrize("quantile", [0.05, 0.5, 0.9])
def test_quantile_splits_the_targets(quantile):
    _, X, y = problem("quantile", 1000)
    f = KernelRegressor(loss="quantile", quantile=quantile).fit(X, y).predict(X)
    assert np.mean(y < f - 2e-3) <= quantile <= np.mean(y < f + 2e-3)


@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_accuracy_does_not_depend_on_the_units_of_y(scale):
    _, X, y = problem("squared", 300)
    for loss, C in [("squared", 1.0), ("huber", 1.0), ("quantile", scale)]:
        expected = KernelRegressor(loss=loss, tol=1e-8).fit(X, y).predict(X)
        scaled = KernelRegressor(loss=loss, C=C, delta=scale).fit(X, scale * y)
        assert_allclose(scaled.predict(X) / scale, expected, atol=5e-3)
