"""Every way of packing rows gives the kernel values of the plain formulas."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import chi2_kernel

from fastsvm import _core
from fastsvm._control import Control
from fastsvm.kernels import Kernel

CONTROL = Control(threads=2)


def formula(kernel, A, B):
    if kernel.name == "chi2":
        return chi2_kernel(A, B, gamma=kernel.gamma)
    if kernel.name in ("rbf", "laplacian"):
        metric = "sqeuclidean" if kernel.name == "rbf" else "cityblock"
        return np.exp(-kernel.gamma * cdist(A, B, metric))
    if kernel.name == "linear":
        return A @ B.T
    argument = kernel.gamma * A @ B.T + kernel.coef0
    return argument**kernel.degree if kernel.name == "poly" else np.tanh(argument)


def draw(layout, rows, rng):
    def sparse(columns, density):
        return rng.random((rows, columns)) * (rng.random((rows, columns)) < density)

    return {
        "dense": lambda: rng.random((rows, 13)),
        "wide": lambda: rng.random((rows, 301)),
        "walked": lambda: sparse(90, 0.1),
        "rare features": lambda: sparse(1500, 1 / np.arange(1, 1501)),
        "bits": lambda: 1.0 * (rng.random((rows, 77)) < 0.4),
        "bytes": lambda: rng.choice([0, 1, 77, 128, 254, 255], (rows, 131)) / 255,
        "walked bytes": lambda: np.ceil(255 * sparse(333, 0.33)),
        "offset grid": lambda: 1.0 + rng.integers(0, 4, (rows, 61)),
    }[layout]()


LAYOUTS = [
    "dense",
    "wide",
    "walked",
    "rare features",
    "bits",
    "bytes",
    "walked bytes",
    "offset grid",
]
FORMS = {
    "rows": np.ascontiguousarray,
    "columns": np.asfortranarray,
    "reversed": lambda X: X[::-1].copy()[::-1],
    "csr": sp.csr_matrix,
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("name", ["rbf", "poly", "sigmoid", "linear", "laplacian", "chi2"])
def test_blocks_match_the_formulas(name, layout):
    rng = np.random.default_rng(0)
    A, B = draw(layout, 131, rng), draw(layout, 301, rng)
    A[70] += 0.123  # off any grid, and with features that B never has
    kernel = Kernel(name, 1 / (B**2).sum(axis=1).mean(), 0.5, 3)
    expected = formula(kernel, A, B)
    for first, second in zip(FORMS.values(), reversed(FORMS.values()), strict=True):
        block = _core.kernel_block(kernel, first(A), second(B), CONTROL)
        assert_allclose(block, expected, rtol=1e-12, atol=1e-13)


@pytest.mark.parametrize("degree", range(8))
def test_every_degree(degree):
    X = np.random.default_rng(0).normal(size=(20, 3))
    kernel = Kernel("poly", 0.3, -0.5, degree)
    assert_allclose(_core.kernel_block(kernel, X, X, CONTROL), formula(kernel, X, X), atol=1e-12)


@pytest.mark.parametrize("name", ["rbf", "laplacian"])
@pytest.mark.parametrize("layout", ["dense", "walked", "rare features"])
def test_near_points_far_from_the_rest_keep_their_distance(name, layout):
    X = draw(layout, 200, np.random.default_rng(0))
    X[5] = X[9]
    X[5, -1], X[9, -1] = 1e9, 1e9 + 0.5
    kernel = Kernel(name, 1.0, 0.0, 3)
    assert_allclose(_core.kernel_block(kernel, X, X, CONTROL), formula(kernel, X, X), atol=1e-11)


def test_memory_does_not_grow_with_the_columns():
    X = sp.csr_matrix(([1.0, 2.0, 3.0], [0, 5, 2_000_000_000], [0, 1, 3]), (2, 2_000_000_001))
    block = _core.kernel_block(Kernel("rbf", 0.1, 0.0, 3), X, X, CONTROL)
    assert_allclose(block, np.exp([[0, -1.4], [-1.4, 0]]))


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    ("name", "coef0", "degree"),
    [("rbf", 0, 3), ("poly", 0, 3), ("poly", -1, 2), ("poly", 1, 5), ("sigmoid", -0.5, 3)],
)
def test_votes_near_the_boundary_are_those_of_float64(layout, name, coef0, degree):
    """The intercepts put some rows within 1e-9 of the boundary, where float32 guesses."""
    rng = np.random.default_rng(1)
    support, X = draw(layout, 400, rng), draw(layout, 200, rng)
    size = support.var(axis=0).sum() if name == "rbf" else (support**2).sum(axis=1).mean()
    kernel = Kernel(name, 1 / size, float(coef0), degree)
    coef = 100 * rng.normal(size=(400, 1))
    values = formula(kernel, X, support) @ coef
    for row in range(12):
        intercept = (-1) ** row * 1e-9 - values[row]
        winners = _core.Expansion(kernel, support, coef, intercept).vote(X, CONTROL)
        assert_array_equal(winners, (values + intercept).ravel() <= 0)


@pytest.mark.parametrize("name", ["rbf", "poly", "sigmoid", "laplacian"])
@pytest.mark.parametrize("length", [5000, 20_000, 50_000])
def test_votes_allow_for_long_sums_of_equal_terms(name, length):
    """Their rounding errors all have one sign, and grow with the length, not with its root."""
    rows = np.zeros((2, 4 * length))
    rows[0, :length], rows[1, -1] = 1, length**0.5
    support, X = sp.csr_matrix(rows), sp.csr_matrix(rows[[0] * 8])
    for gamma in np.linspace(0.3, 0.9, 7) / length:
        kernel, coef = Kernel(name, gamma, 0.0, 3), np.array([[1.0], [-1.0]])
        value = (formula(kernel, rows[:1], rows) @ coef)[0]
        for margin in (-1e-7, 1e-7):
            winners = _core.Expansion(kernel, support, coef, margin - value).vote(X, CONTROL)
            assert_array_equal(winners, margin < 0)


@pytest.mark.parametrize("name", ["rbf", "poly", "sigmoid"])
def test_float32_settles_most_rows_and_none_wrongly(name):
    rng = np.random.default_rng(2)
    support, X = rng.normal(size=(2, 400, 300))
    kernel, coef = Kernel(name, 1 / 300, 0.0, 3), rng.normal(size=(400, 1))
    values = (formula(kernel, X, support) @ coef).ravel()
    low, high = np.quantile(values, [0.45, 0.55])
    winners = _core.Expansion(kernel, support, coef, np.zeros(1)).screen(X, CONTROL, low, high)
    assert (values[winners == 0] > high).all()
    assert (values[winners == 1] < low).all()
    assert 0.1 <= np.mean(winners == -1) < 0.15


def test_a_damaged_sparse_matrix_is_refused():
    X = sp.csr_matrix(np.eye(3))
    X.indices[1] = 7
    with pytest.raises(ValueError, match="out of range"):
        _core.kernel_block(Kernel("rbf", 1.0, 0.0, 3), X, X, CONTROL)
