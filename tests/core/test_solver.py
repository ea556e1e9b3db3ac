"""The solver on problems large enough to shrink, cache and need the float64 certificate."""

import numpy as np
import pytest
from estimator_cases import blobs
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics.pairwise import rbf_kernel

from fastsvm import _core
from fastsvm._control import Control, Status
from fastsvm._dual import Duals, Solutions, Stopping
from fastsvm.kernels import Kernel


def random_duals(y, C, groups, layers, signed, diagonal, seed):
    """A general problem: uneven boxes, some of them a single point, and a start inside them."""
    rng = np.random.default_rng(seed)
    shape = layers, len(y)
    side = np.where(y > 0, 1.0, -1.0) * np.array([[1.0], [-1.0]])[:layers]
    cap = C * side * rng.choice([0, 0.5, 1, 2], shape, p=[0.02, 0.18, 0.6, 0.2])
    return Duals(
        offsets=np.array([0, len(y)]),
        samples=np.arange(len(y)),
        linear=-side * np.array([[1.0], [-2.0]])[:layers],
        lower=np.minimum(cap, 0),
        upper=np.maximum(cap, 0),
        beta=cap * (rng.random(shape) < 0.01),
        group=rng.integers(0, groups, shape, np.int8) if groups else None,
        sign=rng.choice(np.int8([-1, 1]), shape) if signed else None,
        diagonal=diagonal * rng.random(shape) if diagonal else None,
    )


def solve(X, gamma, duals, stopping, threads=2, cache=1 << 28):
    gram = _core.Gram(Kernel("rbf", gamma, 0.0, 3), X, cache)
    return Solutions(*gram.solve(duals, stopping, Control(threads)))


def true_state(X, gamma, duals):
    """Kβ, and the largest distance of a gradient from where a multiplier would allow it."""
    coef = duals.beta.sum(axis=0)
    fitted = rbf_kernel(X, X[coef != 0], gamma=gamma) @ coef[coef != 0]
    gradient = (
        fitted + duals.linear + (0 if duals.diagonal is None else duals.diagonal * duals.beta)
    )
    sign = 1 if duals.sign is None else duals.sign
    below, above = duals.beta < duals.upper, duals.beta > duals.lower
    rises, falls = np.where(sign > 0, below, above), np.where(sign > 0, above, below)
    return fitted, sign * gradient, rises, falls


def assert_optimal(X, gamma, duals, solutions, tol):
    _, gradient, rises, falls = true_state(X, gamma, duals)
    assert solutions.status[0] == Status.OPTIMAL
    assert np.all((duals.lower <= duals.beta) & (duals.beta <= duals.upper))
    excess = gradient - solutions.multipliers[0][0 if duals.group is None else duals.group]
    assert max(excess[falls].max(), 0) - min(excess[rises].min(), 0) <= tol * (1 + 1e-4)


@pytest.mark.parametrize("groups", [0, 1, 2])
@pytest.mark.parametrize(
    ("layers", "signed", "diagonal"), [(1, False, 0), (2, False, 0), (1, True, 0), (2, True, 0.1)]
)
def test_any_problem_reaches_its_optimum(groups, layers, signed, diagonal):
    X, y = blobs(4000, 2, features=4, distance=1.0)
    duals = random_duals(y, 5.0, groups, layers, signed, diagonal, seed=groups)
    signs, start = (1 if duals.sign is None else duals.sign), duals.beta.copy()
    solutions = solve(X, 0.3, duals, Stopping())
    assert_optimal(X, 0.3, duals, solutions, 1e-3)
    assert_allclose(solutions.fitted, true_state(X, 0.3, duals)[0], atol=2e-3)
    for group in range(groups):
        assert abs((signs * (duals.beta - start))[duals.group == group].sum()) < 1e-9


@pytest.mark.parametrize(("C", "tol"), [(1, 1e-9), (300, 1e-3), (3e4, 1e-3), (100, 1e-6)])
@pytest.mark.parametrize("fitted", [True, False])
def test_float32_never_shows_in_the_answer(C, tol, fitted):
    X, y = blobs(6000, 2, features=3, distance=2.0)
    duals = random_duals(y, C, 1, 1, False, 0, seed=0)
    assert_optimal(X, 0.5, duals, solve(X, 0.5, duals, Stopping(tol, fitted=fitted)), tol)


def test_without_the_certificate_float32_does_show():
    X, y = blobs(6000, 2, features=3, distance=2.0)
    duals = random_duals(y, 2000, 1, 1, False, 0, seed=0)
    solutions = solve(X, 0.5, duals, Stopping(certify=False))
    with pytest.raises(AssertionError):
        assert_optimal(X, 0.5, duals, solutions, 1e-3)


def test_a_wrong_anchor_is_caught():
    X, y = blobs(1500, 2, features=4, distance=1.0)
    duals = random_duals(y, 1.0, 1, 1, False, 0, seed=0)
    fitted = solve(X, 0.3, duals, Stopping()).fitted + 0.01 * np.sin(X[:, 0])
    duals = duals._replace(anchor=duals.beta[0].copy(), anchor_fitted=fitted)
    assert_optimal(X, 0.3, duals, solve(X, 0.3, duals, Stopping()), 1e-3)


def test_the_cache_saves_work_and_changes_no_bit():
    X, y = blobs(3500, 2, features=300, distance=0.1)
    results = []
    for threads, cache in [(1, 0), (3, 2 << 20), (2, 1 << 30)]:
        duals = random_duals(y, 3.0, 1, 1, False, 0, seed=0)
        results.append((solve(X, 0.003, duals, Stopping(), threads, cache).kernel_values, duals))
        assert_array_equal(duals.beta, results[0][1].beta)
    assert results[2][0] < results[0][0] / 2


@pytest.mark.parametrize("groups", [0, 1, 2])
def test_momentum_keeps_bounds_and_sums_where_most_variables_meet_a_bound(groups):
    """A large C with uneven boxes makes long runs of SMO, whose leaps often cross a bound."""
    X, y = blobs(900, 2, features=2, distance=0.5)
    duals = random_duals(y, 3000.0, groups, 1, False, 0, seed=1)
    start = duals.beta.copy()
    solutions = solve(X, 2.0, duals, Stopping())
    assert solutions.iterations[0] > 10 * len(X)
    assert_optimal(X, 2.0, duals, solutions, 1e-3)
    assert ((duals.lower <= duals.beta) & (duals.beta <= duals.upper)).all()
    for group in range(groups):
        assert abs((duals.beta - start)[duals.group == group].sum()) < 1e-7


def test_shrinking_saves_work():
    X, y = blobs(30_000, 2, features=3, distance=1.0)
    counts = [
        solve(X, 0.5, random_duals(y, 30, 1, 1, False, 0, 0), Stopping(shrinking=on)).kernel_values
        for on in (True, False)
    ]
    assert counts[0] < counts[1]


def test_a_callback_exception_ends_the_call():
    X, y = blobs(100_000, 2, features=20, distance=0.01)
    gram = _core.Gram(Kernel("rbf", 0.05, 0.0, 3), X, 0)
    with pytest.raises(ZeroDivisionError):
        gram.solve(
            random_duals(y, 1, 1, 1, False, 0, 0), Stopping(), Control(2, progress=lambda *_: 1 / 0)
        )
