"""kernel="linear" through an explicit w."""

from fractions import Fraction

import numpy as np
import pytest
import sklearn.svm
from linear_references import tall, targets, text
from numpy.testing import assert_allclose, assert_array_equal

import fastsvm
from fastsvm import SVC, SVR, _linear
from fastsvm._control import Control
from fastsvm._formulations import formulate
from fastsvm._problems import make_task
from fastsvm._settings import Settings

NAMES = ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"]


def scores(model, X):
    return getattr(model, "decision_function", model.predict)(X)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(
    "data", [lambda: tall(300) + 1, lambda: tall(40, 300) + 1, lambda: text(900)]
)
def test_same_function_as_scikit_learn(name, data):
    X = data()
    ours, theirs = (getattr(m, name)(kernel="linear", tol=1e-6) for m in (fastsvm, sklearn.svm))
    y = targets(ours, X, classes=2)
    expected = scores(theirs.fit(X, y), X)
    assert_allclose(scores(ours.fit(X, y), X), expected, atol=2e-3 * max(1, expected.std()))


@pytest.mark.parametrize("name", NAMES)
def test_steps_do_not_grow_with_the_rows(name):
    X = tall(30_000, 10) + 1
    model = getattr(fastsvm, name)(kernel="linear")
    assert np.max(model.fit(X, targets(model, X, classes=2)).n_iter_) < 500


@pytest.mark.parametrize("cls", [SVC, SVR])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_unscaled_columns_meet_the_kkt_conditions_exactly(cls, fit_intercept):
    X = (tall(2000, 6) + 2) * np.tile([1, 1e3, 1e5], 2)
    model = cls(kernel="linear", fit_intercept=fit_intercept)
    y = targets(model, X, classes=2)
    beta = np.zeros(len(y))
    model.fit(X, y)
    beta[model.support_] = model.dual_coef_[0]
    exact = np.vectorize(Fraction, otypes=[object])
    w = (exact(beta) @ exact(X)).astype(float)
    assert_allclose(model.coef_[0], w, rtol=1e-9)
    f = X @ w + model.intercept_
    assert_allclose(scores(model, X), f, atol=1e-9)
    excess = 1 - (2 * y - 1) * f if cls is SVC else np.abs(y - f) - model.epsilon
    assert excess[np.abs(beta) < 1].max() <= model.tol
    assert excess[beta != 0].min() >= -model.tol


@pytest.mark.parametrize("kind", ["c_svc", "nu_svc", "one_class", "epsilon_svr", "nu_svr"])
@pytest.mark.parametrize("steps", [0, 1, 5, 1000])
@pytest.mark.parametrize("data", [tall, text])
def test_beta_stays_feasible_wherever_it_stops(kind, steps, data):
    X, settings = data(), Settings(kind, kernel="linear", nu=0.3)
    n = X.shape[0]
    task = make_task(settings, n, targets(SVC(), X, classes=2), np.arange(n) % 3)
    duals = formulate(settings, next(task.batches()))
    before = np.bincount(duals.group.ravel(), duals.beta.ravel())
    _linear.solve_duals(X, duals, duals.beta, 1e-3, steps, Control())
    assert_array_equal(duals.beta, duals.beta.clip(duals.lower, duals.upper))
    assert_allclose(np.bincount(duals.group.ravel(), duals.beta.ravel()), before, atol=1e-9)
