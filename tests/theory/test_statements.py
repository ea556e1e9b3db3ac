"""Each statement of docs/formulations.md, against Clarabel.

The duals are solved here as they are written there, and the primals in quadratic_programs.py. The
representer theorem's other losses are in tests/losses.
"""

import clarabel
import loss_references
import numpy as np
import pytest
import quadratic_programs as primal
import scipy.sparse as sp
from estimator_cases import blobs
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import PolynomialFeatures

from fastsvm import SVC, KernelClassifier, KernelRegressor, NuSVC, PegasosClassifier, diagnose

X, labels = blobs(60, classes=2, features=3, distance=0.8)
y, n, ONES = 2.0 * labels - 1, 60, np.ones(60)
K = rbf_kernel(X, gamma=0.7)
EXACT = {"gamma": 0.7, "tol": 1e-9}
with_and_without_b = pytest.mark.parametrize("free_b", [True, False])


def dual(K, y, free_b, bound=np.inf, nu=None):
    """min ½αᵀQα - Σα with 0 ≤ α ≤ bound; or, with nu, min ½αᵀQα with Σα ≥ ν."""
    ones, eye = np.ones(len(y)), np.eye(len(y))
    blocks = [(y[None] * free_b, [0]), (-eye, 0 * ones)]
    blocks += [(eye, bound * ones)] * bool(np.isfinite(bound))
    blocks += [] if nu is None else [(-ones[None], [-nu])]
    rows, limits = map(np.concatenate, zip(*blocks, strict=True))
    settings = clarabel.DefaultSettings()
    settings.verbose = False
    settings.tol_gap_abs = settings.tol_gap_rel = settings.tol_feas = 1e-12
    cones = [clarabel.ZeroConeT(1), clarabel.NonnegativeConeT(len(rows) - 1)]
    Q, linear = sp.csc_matrix(np.triu(K * np.outer(y, y))), -ones * (nu is None)
    return clarabel.DefaultSolver(Q, linear, sp.csc_matrix(rows), limits, cones, settings).solve()


def fitted(model):
    return model.fit(X, y), diagnose(model, X, y)


@with_and_without_b
@pytest.mark.parametrize("C", [0.7, 3.0, np.inf])
def test_hard_and_soft_margins_solve_their_primal_and_their_dual(C, free_b):
    model, report = fitted(SVC(C=C, fit_intercept=free_b, **EXACT))
    assert_allclose(model.decision_function(X), primal.c_svc(K, y, ONES, C, free_b), atol=1e-5)
    reference = dual(K, y, free_b, C)
    alpha = np.array(reference.x)
    assert_allclose(report.samples.alpha, alpha, atol=1e-5 * alpha.max())
    assert report.dual_objective == pytest.approx(-reference.obj_val, rel=1e-8)
    assert report.primal_objective == pytest.approx(-reference.obj_val, rel=1e-7)
    assert report.geometric_margin == pytest.approx(((alpha * y) @ K @ (alpha * y)) ** -0.5, 1e-5)


def test_only_a_free_intercept_balances_the_multipliers():
    with_b, without = (fitted(SVC(fit_intercept=b, **EXACT))[1] for b in (True, False))
    assert abs(with_b.samples.alpha @ y) < 1e-12
    assert without.samples.alpha @ y == pytest.approx(dual(K, y, False, 1.0).x @ y, abs=1e-5)
    assert abs(without.samples.alpha @ y) > 0.01


@with_and_without_b
def test_hard_margin_is_refused_exactly_when_the_dual_is_unbounded(free_b):
    refusals = []
    for shift in (0.0, 0.5, 4.0, 8.0):
        moved = np.random.default_rng(0).normal(size=(n, 2)) + shift * y[:, None]
        model = SVC(C=np.inf, kernel="linear", fit_intercept=free_b)
        refusals.append("DualInfeasible" in str(dual(moved @ moved.T, y, free_b).status))
        if refusals[-1]:
            with pytest.raises(ValueError, match=r"not separable.*finite C"):
                model.fit(moved, y)
        else:
            assert (y * model.fit(moved, y).decision_function(moved)).min() > 1 - 1e-3
    assert refusals == [True, True, False, False]


def test_a_mean_loss_with_n_times_C_is_the_same_problem():
    mean_loss = SVC(C=n * 2.0, **EXACT).fit(X, y, np.full(n, 1 / n))
    assert_allclose(mean_loss.decision_function(X), primal.c_svc(K, y, ONES, 2.0), atol=1e-5)


@with_and_without_b
@pytest.mark.parametrize("nu", [0.25, 0.5, 0.85])
def test_nu_solves_its_primal_and_its_dual(nu, free_b):
    model, report = fitted(NuSVC(nu=nu, fit_intercept=free_b, **EXACT))
    assert_allclose(model.decision_function(X), primal.nu_svc(K, y, ONES, nu, free_b), atol=1e-5)
    reference = dual(K, y, free_b, 1 / n, nu)
    assert report.rho == pytest.approx(reference.z[-1], rel=1e-5)  # the multiplier of Σα ≥ ν
    assert_allclose(report.rho * report.samples.alpha, reference.x, atol=1e-6)
    assert report.dual_objective == pytest.approx(-reference.obj_val, rel=1e-6)
    assert report.primal_objective == pytest.approx(-reference.obj_val, rel=1e-6)


def test_nu_is_feasible_up_to_twice_the_smaller_class_unless_b_is_zero():
    uneven = np.where(np.arange(n) < 12, 1.0, -1.0)
    for nu, free_b, feasible in [(0.399, True, True), (0.401, True, False), (0.9, False, True)]:
        assert ("Solved" in str(dual(K, uneven, free_b, 1 / n, nu).status)) == feasible
        model = NuSVC(nu=nu, fit_intercept=free_b, **EXACT)
        if feasible:
            assert diagnose(model.fit(X, uneven), X, uneven).optimal
        else:
            with pytest.raises(ValueError, match=r"largest feasible nu is 0\.4,"):
                model.fit(X, uneven)


@with_and_without_b
def test_complementary_slackness_sorts_the_points_into_three_kinds(free_b):
    C = 2.0
    samples = fitted(SVC(C=C, fit_intercept=free_b, **EXACT))[1].samples
    alpha, margin = np.array(dual(K, y, free_b, C).x), y * primal.c_svc(K, y, ONES, C, free_b)
    kinds = np.select([alpha < 1e-5, alpha > C - 1e-5], ["outside", "violating"], "on")
    assert set(kinds) == {"outside", "on", "violating"}
    assert_array_equal(samples.category, kinds)
    assert_allclose(samples.margin, margin, atol=1e-5)
    assert_allclose(samples.slack, np.maximum(0, 1 - margin), atol=1e-5)
    assert max(samples.margin_residual.max(), samples.slack_residual.max()) <= C * 1e-9


@with_and_without_b
@pytest.mark.parametrize("nu", [0.25, 0.5, 0.85])
def test_the_nu_theorem(nu, free_b):
    chain = fitted(NuSVC(nu=nu, fit_intercept=free_b, **EXACT))[1].nu_chain
    share = n * np.array(dual(K, y, free_b, 1 / n, nu).x)
    margin = y * primal.nu_svc(K, y, ONES, nu, free_b)
    marks = margin < 1 - 1e-5, share > 1 - 1e-5, nu * ONES, share > 1e-5, margin < 1 + 1e-5
    assert chain == pytest.approx([part.sum() for part in marks])
    assert list(chain) == sorted(chain)


@with_and_without_b
@pytest.mark.parametrize("nu", [0.25, 0.5, 0.85])
def test_nu_and_C_give_the_same_function(nu, free_b):
    model, report = fitted(NuSVC(nu=nu, fit_intercept=free_b, **EXACT))
    C = 1 / (n * dual(K, y, free_b, 1 / n, nu).z[-1])
    assert report.equivalent_C == pytest.approx(C, rel=1e-5)
    assert_allclose(model.decision_function(X), primal.c_svc(K, y, ONES, C, free_b), atol=1e-4)
    assert fitted(SVC(C=C, fit_intercept=free_b, **EXACT))[1].equivalent_nu == pytest.approx(
        nu, 1e-5
    )


@pytest.mark.parametrize("loss", ["squared_hinge", "squared", "huber", "quantile"])
def test_representer_theorem(loss):
    """The reference searches all 45 dimensions of the feature space, and 15 rows span a third.
    New points would show any part of its answer outside that span."""
    rows, new = np.split(np.random.default_rng(0).normal(size=(35, 8)) / 2, [15])
    expand = PolynomialFeatures(2).fit(rows).transform

    def kernel(A, B):
        return expand(A) @ expand(B).T

    design, targets = np.column_stack([expand(rows), np.ones(15)]), y[:15]
    penalty = np.r_[np.ones(45), 0.0]
    w = loss_references.by_clarabel(loss, design, penalty, targets, np.ones(15))[1]
    model = KernelRegressor(**loss_references.PARAMETERS)
    model = KernelClassifier() if loss == "squared_hinge" else model
    model.set_params(loss=loss, kernel=kernel, tol=1e-9).fit(rows, targets)
    scores = getattr(model, "decision_function", model.predict)(new)
    assert_allclose(scores, expand(new) @ w[:-1] + w[-1], atol=1e-4)


def linear_objective(model, C):
    w = model.coef_[0]
    return w @ w / 2 + C * np.maximum(0, 1 - y * model.decision_function(X)).sum()


@with_and_without_b
@pytest.mark.parametrize("batch_size", [None, 1, 8])
def test_sub_gradient_descent_reaches_the_minimum_from_any_start(batch_size, free_b):
    C, least = 0.5, -dual(X @ X.T, y, free_b, 0.5).obj_val
    exact = SVC(kernel="linear", C=C, fit_intercept=free_b, tol=1e-9).fit(X, y)
    assert linear_objective(exact, C) == pytest.approx(least, rel=1e-8)
    for first_labels in (None, -y):
        model = PegasosClassifier(C=C, batch_size=batch_size, fit_intercept=free_b, max_iter=10**5)
        if first_labels is not None:
            model.set_params(warm_start=True).partial_fit(X, first_labels, classes=[-1, 1])
        assert least <= linear_objective(model.fit(X, y), C) <= 1.0102 * least


def test_a_batch_step_is_the_formula():
    C, w = 0.5, np.zeros(3)
    strength = 1 / (n * C)
    for t in range(1, 8):
        w = w - (strength * w - (y * (y * (X @ w) < 1)) @ X / n) / (strength * t)
    plain = {"batch_size": None, "fit_intercept": False, "average": False, "tol": None}
    model = PegasosClassifier(C=C, learning_rate="pegasos", max_iter=7, **plain).fit(X, y)
    assert_allclose(model.coef_[0], w, rtol=1e-9)
