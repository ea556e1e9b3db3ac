"""Predicting a large batch a block of rows at a time, so that only the output grows with it."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from itertools import pairwise
from typing import Any, TypeVar, cast

import numpy as np
from scipy.sparse import issparse

Method = TypeVar("Method", bound=Callable[..., Any])

_MOST_ROWS = 1 << 16
_FEWEST_ROWS = 1 << 10
_CONVERTED_VALUES = 1 << 21


def in_blocks(method: Method) -> Method:
    """For a method that gives each row of X a result of its own."""

    @wraps(method)
    def blockwise(self: Any, X: Any) -> Any:
        shape: Any = getattr(X, "shape", ())
        if len(shape) != 2 or shape[0] <= _FEWEST_ROWS or (count := _block_count(X)) == 1:
            return method(self, X)
        rows, result = getattr(X, "iloc", X), None
        for start, stop in pairwise(shape[0] * k // count for k in range(count + 1)):
            part = method(self, rows[start:stop])
            if result is None:
                result = np.empty((shape[0], *part.shape[1:]), part.dtype)
            result[start:stop] = part
        return result

    return cast(Method, blockwise)


def _block_count(X: Any) -> int:
    dense = isinstance(X, np.ndarray)
    if (dense and X.dtype.char in "fd") or (issparse(X) and X.format == "csr"):
        rows = _MOST_ROWS
    elif dense or hasattr(X, "iloc"):  # a block may be converted to float64
        rows = min(max(_FEWEST_ROWS, _CONVERTED_VALUES // max(1, X.shape[1])), _MOST_ROWS)
    else:
        return 1
    return -(-int(X.shape[0]) // rows)
