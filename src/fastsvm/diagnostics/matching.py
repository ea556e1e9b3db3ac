"""Whether some data can be those that a model was trained on."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _checks
from .._dual import Integers
from .._model import Model
from .._problems import Task

_BLOCK_VALUES = 1 << 17
_ROUNDING = 2.0**-22  # relative: the same data in float32, or printed with 8 digits, still match


def mismatch(reason: str) -> ValueError:
    return ValueError(
        f"The data do not match the model's support vectors: {reason}. Pass the X, y and "
        "sample_weight that it was trained on, in the same order and with the same preprocessing."
    )


def check_rows(model: Model, X: Any) -> None:
    """Require that row `support[j]` of the checked X is support vector j."""
    count, support = _checks.n_rows(X), model.support
    if model.kernel.name == "precomputed" and count != X.shape[1]:
        raise mismatch(f"the training kernel matrix is square, but X has the shape {X.shape}")
    if support.max(initial=-1) >= count:
        raise mismatch(f"one was row {support.max()}, but X has only {count} rows")
    if model.vectors is None or not len(support):
        return
    if not (is_numeric(X) and is_numeric(model.vectors)):
        return _require_none(
            support, _unequal_samples(_checks.take_rows(X, support), model.vectors)
        )
    size = max(_checks.stored_values(M).size // M.shape[0] for M in (X, model.vectors))
    step = max(1, _BLOCK_VALUES // max(size, 1))
    for start in range(0, len(support), step):
        part = np.arange(start, min(start + step, len(support)))
        rows, vectors = _checks.take_rows(X, support[part]), _checks.take_rows(model.vectors, part)
        _require_none(support[part], _unequal_rows(rows, vectors))


def _require_none(rows: Integers, unequal: Integers) -> None:
    if len(unequal):
        raise mismatch(f"row {rows[unequal[0]]} of X is not the support vector from that row")


def is_numeric(X: Any) -> bool:
    dense = isinstance(X, np.ndarray) and X.ndim == 2 and X.dtype.kind == "f"
    return dense or _checks.is_sparse(X)


def _unequal_samples(A: Any, B: Any) -> Integers:
    """A callable kernel's samples may be anything. Only numbers and text can be told apart: a copy
    of another object, such as a pickle makes, need not equal it."""
    A, B = (M.to_numpy() if hasattr(M, "iloc") else M for M in (A, B))
    if _checks.is_sparse(A) or _checks.is_sparse(B):
        return np.empty(0, np.int64)
    plain = (str, bytes, int, np.integer)
    pairs = zip(A, B, strict=True)
    return np.flatnonzero([isinstance(a, plain) and not np.array_equal(a, b) for a, b in pairs])


def _entries(X: Any) -> tuple[Integers, NDArray[Any]]:
    """The non-zeros' ascending places in the flattened matrix, and their values."""
    if isinstance(X, np.ndarray):
        places = np.flatnonzero(X)
        return places, X.ravel()[places]
    X = _checks.as_matrix(X)
    rows = np.arange(X.shape[0]).repeat(np.diff(X.indptr))
    values = _checks.stored_values(X)
    return (rows * X.shape[1] + X.indices[: len(rows)])[values != 0], values[values != 0]


def _unequal_rows(A: Any, B: Any) -> Integers:
    width = A.shape[1]
    if isinstance(A, np.ndarray) and isinstance(B, np.ndarray):
        places, a, b = None, A.ravel(), B.ravel()
    else:
        (places, a), (others, b) = _entries(A), _entries(B)
        if not np.array_equal(places, others):
            return np.asarray(np.setxor1d(places, others) // width)
    differ = np.flatnonzero(a != b)
    differ = differ[np.abs(a[differ] - b[differ]) > _ROUNDING * np.abs(b[differ])]
    return np.asarray((differ if places is None else places[differ]) // width)


def rows_by_class(model: Model, task: Task) -> list[Integers]:
    """The rows of each of the model's classes, in its order, or all rows if it has none."""
    weightless = model.support[task.weights[model.support] == 0]
    if len(weightless):
        raise mismatch(f"row {weightless[0]} is one, but it has the weight 0")
    runs = np.split(task.rows, task.class_offsets[1:-1])
    if model.classes is None or task.classes is None:
        return runs
    known, given = model.classes.tolist(), {c: k for k, c in enumerate(task.classes.tolist())}
    if stray := set(given).difference(known):
        raise mismatch(f"y has the class {min(stray)!r}, which the model lacks")
    if missing := set(known).difference(given):
        raise mismatch(f"the model has the class {min(missing)!r}, which y lacks")
    order = np.array([given[label] for label in known])
    relabelled = model.support[task.targets[model.support] != order.repeat(model.n_support)]
    if len(relabelled):
        raise mismatch(f"row {relabelled[0]} is one of another class than y gives it")
    return [runs[k] for k in order]
