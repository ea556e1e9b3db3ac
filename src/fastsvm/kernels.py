"""Kernel selection: from an estimator's `kernel`, `gamma`, `degree` and `coef0` to the core."""

from __future__ import annotations

import math
from collections.abc import Sequence
from importlib import import_module
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from . import _checks, _core
from ._control import Control
from ._dual import Floats, Integers

__all__ = ["BUILT_IN", "CompiledKernel", "Kernel", "KernelOverflowError"]

BUILT_IN = ("linear", "poly", "rbf", "sigmoid", "laplacian", "chi2", "precomputed")
DECAYING = ("rbf", "laplacian", "chi2")
"""The kernels exp(-gamma · distance): positive semi-definite, with 1 on the diagonal."""
_WITH_GAMMA = ("poly", "rbf", "sigmoid", "laplacian", "chi2")
_SIGNATURE = "double (double const *, double const *, Py_ssize_t, double const *)"
_SPREAD_ROWS = 32


class KernelOverflowError(ValueError, OverflowError):
    """A kernel value, or a sum of them, is not finite."""

    def __init__(self, message: str | None = None) -> None:
        super().__init__(
            message
            or "Kernel values overflowed. The dual coefficients or intercepts are not finite, or "
            "the scores would not be. Scale the features, or lower gamma or degree."
        )


class CompiledKernel:
    """A kernel written in Cython, which runs on all threads without the GIL.

    Parameters
    ----------
    module : module or str
        The compiled module, or its importable name. A pickle holds only the name.
    name : str
        A `cdef api` function of the type `kernel_function` in `fastsvm/compiled.pxd`.
    parameters : sequence of float, default=()
        Passed to the function as its last argument.
    """

    def __init__(self, module: ModuleType | str, name: str, parameters: ArrayLike = ()) -> None:
        loaded = import_module(module) if isinstance(module, str) else module
        self.module = loaded.__name__
        self.name = name
        self.parameters = np.array(parameters, dtype=np.float64).ravel()
        self.capsule = getattr(loaded, "__pyx_capi__", {}).get(name)
        if self.capsule is None:
            raise ValueError(f"{self.module} exports no {name!r}. Declare it with `cdef api`.")
        # Cython names a capsule after the C type of its function.
        if f'"{_SIGNATURE}"' not in repr(self.capsule):
            raise TypeError(f"{name!r} must have the C type {_SIGNATURE}. Got {self.capsule!r}.")

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.module, self.name, self.parameters.tolist())

    def __repr__(self) -> str:
        return f"CompiledKernel({self.module!r}, {self.name!r}, {self.parameters.tolist()})"


class Kernel(NamedTuple):
    """A kernel with all its parameters settled.

    Attributes
    ----------
    name : str
        One of `BUILT_IN`, "callable" or "compiled".
    gamma, coef0, degree
        As in the estimators.
    source : callable or CompiledKernel or None
        What the user gave, for the last two names.
    """

    name: str
    gamma: float = 0.0
    coef0: float = 0.0
    degree: int = 3
    source: Any = None

    @property
    def function(self) -> Any:
        """`source` in the form that the core takes."""
        if self.name == "compiled":
            return self.source.capsule, self.source.parameters
        return self._call if self.name == "callable" else None

    def _call(self, A: Any, rows: Integers, B: Any, columns: Integers) -> Floats:
        block = self.source(_checks.take_rows(A, rows), _checks.take_rows(B, columns))
        values = np.asarray(block.toarray() if hasattr(block, "toarray") else block, np.float64)
        if values.shape != (len(rows), len(columns)):
            raise ValueError(
                f"The kernel returned the shape {values.shape} for {len(rows)} and {len(columns)} "
                "samples. kernel(A, B) must return a matrix of the shape (len(A), len(B))."
            )
        if not _checks.all_finite(values):
            raise KernelOverflowError("The kernel function returned NaN or infinity.")
        return np.ascontiguousarray(values)

    def block(self, A: Any, B: Any, control: Control) -> Floats:
        """The matrix of k(Aᵢ, Bⱼ), for checked samples."""
        return _core.kernel_block(self, A, B, control)

    def spread(self, X: Any, rows: Integers) -> float:
        """The mean squared distance from their centre in feature space of up to 32 of these rows,
        evenly spaced. It is the unit in which a margin counts as zero."""
        rows = rows[:: -(-len(rows) // _SPREAD_ROWS)]
        if self.name == "precomputed":
            values = X[np.ix_(rows, rows)]
        else:
            few = _checks.take_rows(X, rows)
            values = self.block(few, few, Control())
        return abs(float(values.trace() - values.sum() / len(rows))) / len(rows)

    def explain(self, error: OverflowError) -> Exception:
        """What to raise for an OverflowError out of the core. A callable's own stays as it is."""
        return error if self.name == "callable" else KernelOverflowError()


def kernel_name(kernel: Any) -> str:
    """The `Kernel.name` for a `kernel` parameter."""
    if isinstance(kernel, str) and kernel in BUILT_IN:
        return kernel
    if isinstance(kernel, CompiledKernel):
        return "compiled"
    if callable(kernel):
        return "callable"
    choices = ", ".join(map(repr, BUILT_IN))
    raise _checks.invalid("kernel", f"one of {choices}, a callable or a CompiledKernel", kernel)


def check_kernel_parameters(kernel: Any, gamma: Any, degree: Any, coef0: Any) -> None:
    kernel_name(kernel)
    if not isinstance(gamma, str):
        _checks.check_number("gamma", gamma, ends="[)")
    elif gamma not in ("scale", "auto"):
        raise _checks.invalid("gamma", "'scale', 'auto' or a non-negative number", gamma)
    _checks.check_integer("degree", degree, high=2**31 - 1)
    _checks.check_number("coef0", coef0, low=-math.inf)


def check_samples(name: str, X: Any) -> Any:
    """X, checked and converted for the kernel of this name. A callable's may be of any type."""
    if isinstance(X, _checks.RemoteRows):
        return X
    if name == "callable":
        return _sample_collection(X)
    if name == "precomputed" and _checks.is_sparse(X):
        raise TypeError("Sparse precomputed kernels are not supported. Pass X.toarray().")
    X = _checks.finite_matrix(X)
    if name == "chi2" and _checks.stored_values(X).min(initial=0) < 0:
        raise ValueError("Negative values in data: the chi2 kernel needs non-negative features.")
    return X


def _sample_collection(X: Any) -> Any:
    if hasattr(X, "tocsr"):
        X = X.tocsr()
    elif not (isinstance(X, (np.ndarray, Sequence)) or hasattr(X, "iloc")):
        X = np.asarray(X) if hasattr(X, "__array__") else list(X)
    if _checks.n_rows(X) == 0:
        raise ValueError("X is empty: it has 0 samples.")
    return X


def select_kernel(
    kernel: Any,
    gamma: float | str,
    degree: int,
    coef0: float,
    X: Any,
    sample_weight: Floats | None,
    control: Control,
) -> Kernel:
    """The kernel for checked parameters and checked training samples."""
    name = kernel_name(kernel)
    if name in ("callable", "compiled"):
        return Kernel(name, source=kernel)
    if name == "precomputed" and X.shape[0] != X.shape[1]:
        raise ValueError(f"Precomputed matrix must be a square matrix. Got the shape {X.shape}.")
    if name not in _WITH_GAMMA:
        return Kernel(name)
    if gamma == "auto":
        gamma = 1 / X.shape[1]
    elif gamma == "scale":
        if isinstance(X, _checks.RemoteRows):
            variance = X.variance(sample_weight)
        else:
            variance = _core.moments(X, sample_weight, control)[1]
        gamma = 1 / (X.shape[1] * variance) if variance else 1.0
        if not 0 < gamma < math.inf:
            raise KernelOverflowError()
    return Kernel(name, float(gamma), float(coef0), int(degree))
