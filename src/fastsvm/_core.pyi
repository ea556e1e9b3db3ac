"""Kernels and the dual solver.

A matrix is a 2-D float32 or float64 array with any strides, or anything with the `data`, `indices`,
`indptr` and `shape` of a canonical CSR matrix. Matrices are read in place and never changed.
A kernel value that is not finite raises OverflowError.
"""

from typing import Any, Protocol

from ._control import Control
from ._dual import Duals, Floats, Integers, Stopping
from ._probability import FullModel, Mask
from ._problems import Problems

class KernelLike(Protocol):
    @property
    def name(self) -> str:
        """linear, poly, rbf, sigmoid, laplacian, chi2, precomputed, callable or compiled."""
    @property
    def gamma(self) -> float: ...
    @property
    def coef0(self) -> float: ...
    @property
    def degree(self) -> int: ...
    @property
    def function(self) -> Any:
        """For "callable", `function(A, rows, B, columns)`, which returns the block of kernel values
        between those items of two sample collections; a collection is then any object with a
        `shape` or a length. For "compiled", a pair: a capsule that holds
        `double (*)(const double* x, const double* z, Py_ssize_t size, const double* parameters)`,
        and the array of parameters."""

class Gram:
    """The kernel matrix of one data set, with a cache that lasts from one `solve` to the next.

    `classes` numbers each row's class from 0, so that the cache keeps rows class by class.
    `many_fits`, as in a search, makes cheaper kernels worth caching. One call at a time.
    """

    def __init__(
        self,
        kernel: KernelLike,
        X: Any,
        cache_bytes: int,
        classes: Integers | None = None,
        many_fits: bool = False,
    ) -> None: ...
    def solve(self, duals: Duals, stopping: Stopping, control: Control) -> tuple[Any, ...]:
        """The fields of `Solutions`."""
    def score_folds(
        self, problems: Problems, task: FullModel, stopping: Stopping, control: Control
    ) -> tuple[Floats, Mask]:
        """Held-out scores, and which problems have them. The others are better left to `solve`."""
    def multiply(
        self, rows: Integers, columns: Integers, coef: Floats, control: Control, rough: bool = False
    ) -> Floats:
        """K[rows][:, columns] @ coef through the cache: in float64, or if `rough` in float32
        where the kernel allows."""

class Expansion:
    """The functions f(x) = Σⱼ k(x, supportⱼ) coef[j] + intercept. Any number of threads may call.

    `coef` is a matrix with a column for each function; only its non-zeros cost time. `rows` picks
    the support vectors out of `support` without a copy. For a precomputed kernel, `support` is None
    and `rows` gives their columns in X.
    """

    def __init__(
        self,
        kernel: KernelLike,
        support: Any,
        coef: Any,
        intercept: Floats,
        rows: Integers | None = None,
    ) -> None: ...
    def evaluate(self, X: Any, control: Control, rows: Integers | None = None) -> Floats:
        """(rows of X, functions), in float64."""
    def vote(self, X: Any, control: Control) -> Integers:
        """Each row's winner, when the functions are the class pairs (0, 1), (0, 2), ... (1, 2), ...

        f > 0 is a vote for the pair's first class, and a tie goes to the lowest class. The result
        is that of `evaluate`, but float32 settles every row that it safely can.
        """
    def screen(self, X: Any, control: Control, low: float, high: float) -> Integers:
        """`vote` from float32 alone, where f > high counts for the first class and f < low for the
        second. A row that rounding leaves in doubt gets -1."""

def kernel_block(kernel: KernelLike, A: Any, B: Any, control: Control) -> Floats:
    """k(Aᵢ, Bⱼ) in float64."""

def fit_sigmoids(
    problems: Problems, scores: Floats, weights: Floats, control: Control
) -> tuple[Floats, Floats]:
    """For each problem, the a and b of Platt's 1 / (1 + exp(a·score + b))."""

def moments(X: Any, weights: Floats | None, control: Control) -> tuple[float, float]:
    """The mean and variance of all entries, rows weighted. Not finite if an entry is not."""

def simd_level() -> str: ...
def simd_levels() -> list[str]:
    """The levels that this processor can run, lowest first."""
