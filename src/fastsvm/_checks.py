"""Checks of parameters, matrices and weights. None changes its argument."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._dual import Floats, Integers

_INTEGERS = (int, np.integer)
_REALS = (float, np.floating, *_INTEGERS)
_FLOATS = (np.dtype(np.float64), np.dtype(np.float32))


class Csr(NamedTuple):
    """A canonical CSR matrix (sorted indices, no duplicates) that needs no SciPy."""

    data: NDArray[Any]
    indices: NDArray[Any]
    indptr: NDArray[Any]
    shape: tuple[int, int]


class RemoteRows(ABC):
    """A checked matrix that is on other machines. This is all that training asks of it."""

    shape: tuple[int, int]

    @abstractmethod
    def gram(self, kernel: Any) -> Any:
        """An object with the `solve` method of `_core.Gram`."""

    @abstractmethod
    def take_rows(self, rows: Integers) -> Any:
        """These rows, as a matrix on this machine."""

    @abstractmethod
    def variance(self, weights: Floats | None) -> float:
        """Of all entries, with the rows counted by their weights."""

    @abstractmethod
    def fingerprint(self) -> Integers:
        """Numbers that change with the values."""


class InvalidParameterError(ValueError, TypeError):
    """A parameter has the wrong type or value."""


def invalid(name: str, expected: str, value: object) -> InvalidParameterError:
    return InvalidParameterError(f"The {name!r} parameter must be {expected}. Got {value!r}.")


def check_number(
    name: str, value: Any, low: float = 0.0, high: float = math.inf, ends: str = "()"
) -> None:
    """Require a real number between `low` and `high`; `ends` is "()", "[)", "(]" or "[]"."""
    if isinstance(value, _REALS):
        above = value >= low if ends[0] == "[" else value > low
        if above and (value <= high if ends[1] == "]" else value < high):
            return
    raise invalid(name, f"a number in the range {ends[0]}{low:g}, {high:g}{ends[1]}", value)


def check_integer(name: str, value: Any, low: int = 0, high: int = 2**63 - 1) -> None:
    if not (isinstance(value, _INTEGERS) and low <= value <= high):
        limit = "" if high == 2**63 - 1 else f" and at most {high}"
        raise invalid(name, f"an integer of at least {low}{limit}", value)


def check_flag(name: str, value: Any) -> None:
    if not isinstance(value, (bool, np.bool_)):
        raise invalid(name, "True or False", value)


def check_choice(name: str, value: Any, choices: Collection[str]) -> None:
    if not (isinstance(value, str) and value in choices):
        raise invalid(name, "one of " + ", ".join(map(repr, choices)), value)


def check_run_options(n_jobs: Any, max_time: Any, verbose: Any) -> None:
    """The arguments of `Progress`."""
    if n_jobs is not None and not (isinstance(n_jobs, _INTEGERS) and n_jobs != 0):
        raise invalid("n_jobs", "None or an integer other than 0", n_jobs)
    if max_time is not None:
        check_number("max_time", max_time, ends="(]")
    if not isinstance(verbose, (bool, np.bool_)):
        check_integer("verbose", verbose)


def is_sparse(X: Any) -> bool:
    """Whether X is a SciPy sparse matrix or array, or a `Csr`."""
    return not isinstance(X, np.ndarray) and (hasattr(X, "tocsr") or hasattr(X, "indptr"))


def as_matrix(X: Any) -> Any:
    """X as the core reads it: a float32 or float64 array or canonical CSR, copied only if needed.

    Its values are not looked at; see `finite_matrix`.
    """
    if is_sparse(X):
        X = canonical_csr(X) if hasattr(X, "tocsr") else X
    else:
        X = np.asarray(X)
        if X.dtype not in _FLOATS:
            X = _as_float64(X)
        elif not X.flags.aligned:
            X = X.copy()
    if len(X.shape) != 2:
        raise ValueError(f"X must have 2 dimensions (samples, features). Got the shape {X.shape}.")
    if 0 in X.shape:
        raise ValueError(f"X is empty: it has {X.shape[0]} samples and {X.shape[1]} features.")
    return X


def finite_matrix(X: Any) -> Any:
    """`as_matrix`, refusing NaN and infinity."""
    X = as_matrix(X)
    check_finite(X)
    return X


def _as_float64(X: Any) -> Any:
    if X.dtype.kind == "c":
        raise ValueError("Complex data not supported.")
    return X.astype(np.float64)


def canonical_csr(X: Any) -> Any:
    """A SciPy matrix as CSR that the core can read, copied only if needed."""
    csr = X.tocsr()
    if csr.dtype not in _FLOATS:
        # astype would sum duplicates in the narrow type, and in the caller's arrays.
        csr = type(csr)((_as_float64(csr.data), csr.indices, csr.indptr), shape=csr.shape)
    parts = csr.data, csr.indices, csr.indptr
    unreadable = not all(part.flags.c_contiguous and part.flags.aligned for part in parts)
    if unreadable or csr.indices.dtype != csr.indptr.dtype or not csr.has_canonical_format:
        csr = csr.copy()
        csr.sum_duplicates()
    return csr


def stored_values(X: Any) -> NDArray[Any]:
    """The entries of a dense matrix, or the stored entries of a CSR one."""
    return X if isinstance(X, np.ndarray) else X.data[: X.indptr[-1]]


def all_finite(values: NDArray[Any]) -> bool:
    """One pass and no temporary array, unless the values are huge or not finite."""
    if values.size <= 1 << 16:
        return bool(np.isfinite(values).all())
    if values.flags.forc:
        flat = values.ravel("K")
        with np.errstate(all="ignore"):
            if math.isfinite(np.add.reduce(flat)):
                return True
    return math.isfinite(values.min()) and math.isfinite(values.max())


def check_finite(X: Any, name: str = "X") -> None:
    values = stored_values(X)
    if not all_finite(values):
        fault = "NaN" if np.isnan(values.min()) else "infinity"
        raise ValueError(f"Input {name} contains {fault}. Remove or impute those values.")


def take_rows(X: Any, rows: Integers) -> Any:
    """Those rows of an array, CSR matrix, DataFrame or list, as a new one of the same kind."""
    if isinstance(X, np.ndarray):
        return X.take(rows, axis=0) if X.flags.c_contiguous else X[rows]
    if isinstance(X, RemoteRows):
        return X.take_rows(rows)
    if hasattr(X, "tocsr"):
        return X[rows]
    if hasattr(X, "iloc"):
        return X.iloc[rows]
    if not is_sparse(X):
        return [X[row] for row in rows.tolist()]
    starts = X.indptr[rows].astype(np.int64)
    entries, indptr = concatenated_ranges(starts, X.indptr[rows + 1] - starts)
    narrow = X.indices.dtype if indptr[-1] < 2**31 else np.int64
    indices = X.indices[entries].astype(narrow, copy=False)
    return Csr(X.data[entries], indices, indptr.astype(narrow), (len(rows), X.shape[1]))


def concatenated_ranges(starts: Integers, lengths: Integers) -> tuple[Integers, Integers]:
    """The ranges start..start + length end to end, and the offsets at which they begin and end."""
    offsets = np.zeros(len(lengths) + 1, dtype=np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], lengths), offsets


def n_rows(X: Any) -> int:
    return int(X.shape[0]) if hasattr(X, "shape") else len(X)


def check_sample_weight(sample_weight: Any, n_samples: int) -> Floats | None:
    """Weights as a float64 vector, possibly the caller's own; None stays None."""
    if sample_weight is None:
        return None
    weights = np.asarray(sample_weight, dtype=np.float64)
    if weights.ndim == 0:
        weights = np.full(n_samples, weights)
    if weights.shape != (n_samples,):
        raise ValueError(
            f"sample_weight.shape == {weights.shape}, expected {(n_samples,)}: one for each sample."
        )
    check_finite(weights, "sample_weight")
    if weights.max() <= 0:
        raise ValueError(
            "Invalid input - all samples have zero or negative weights. At least one sample weight "
            "must be positive."
        )
    if weights.min() < 0:
        row = weights.argmin()
        raise ValueError(f"sample_weight must not be negative, but row {row} has {weights[row]:g}.")
    return np.ascontiguousarray(weights)


def check_class_weight(class_weight: Any) -> None:
    if class_weight is None or (isinstance(class_weight, str) and class_weight == "balanced"):
        return
    if not isinstance(class_weight, Mapping):
        raise invalid("class_weight", "None, 'balanced' or a dict of class: weight", class_weight)
    for weight in class_weight.values():
        if not (isinstance(weight, _REALS) and 0 <= weight < math.inf):
            raise invalid("class_weight", "a dict of finite, non-negative weights", class_weight)


def class_weights(
    class_weight: Any, classes: NDArray[Any], labels: Integers, sample_weight: Floats | None
) -> Floats:
    """Each class's factor. `labels` gives each row's index in `classes`.

    "balanced" counts rows by their weight, and classes only if they have some.
    """
    check_class_weight(class_weight)
    if class_weight is None:
        return np.ones(len(classes))
    if isinstance(class_weight, str):
        totals = np.bincount(labels, sample_weight, len(classes))
        share = totals.sum() / np.count_nonzero(totals)
        return np.asarray(share / np.where(totals > 0, totals, math.inf))
    names = classes.tolist()
    unnamed = [name for name in names if name not in class_weight]
    # A fold may lack a class that the dict names, so spare keys alone are no mistake.
    if unnamed and len(names) - len(unnamed) < len(class_weight):
        spare = [key for key in class_weight if key not in names]
        raise ValueError(
            f"The classes, {unnamed}, are not in class_weight, which names {spare} instead."
        )
    return np.array([class_weight.get(name, 1.0) for name in names], dtype=np.float64)
