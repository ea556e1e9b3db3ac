"""A matrix that grows by rows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from .. import _checks


def stack(parts: Sequence[Any]) -> Any:
    """Dense or CSR matrices one under another. A single one is not copied."""
    if len(parts) == 1:
        return parts[0]
    return sp.vstack(parts, format="csr") if sp.issparse(parts[0]) else np.concatenate(parts)


class RowStore:
    """Rows in the order of their arrival, dense or sparse like the matrix `empty`."""

    def __init__(self, empty: Any) -> None:
        self.size = 0
        self._empty = empty
        self._values = empty.data if sp.issparse(empty) else empty
        self._indices, self._offsets = np.zeros(0, np.int32), np.zeros(1, np.int64)

    def append(self, rows: Any) -> None:
        if sp.issparse(rows):
            stored = self._offsets[self.size]
            self._values = _written(self._values, stored, rows.data)
            self._indices = _written(self._indices, stored, rows.indices)
            self._offsets = _written(self._offsets, self.size + 1, stored + rows.indptr[1:])
        else:
            self._values = _written(self._values, self.size, rows)
        self.size += rows.shape[0]

    def take(self, slots: NDArray[Any]) -> Any:
        """A copy of these rows."""
        if not sp.issparse(self._empty):
            return self._values.take(slots, axis=0)
        shape = self.size, self._empty.shape[1]
        rows = _checks.take_rows(
            _checks.Csr(self._values, self._indices, self._offsets, shape), slots
        )
        return type(self._empty)(rows[:3], shape=rows.shape)


def _written(array: NDArray[Any], start: int, items: NDArray[Any]) -> NDArray[Any]:
    """The array with these items from `start` on: itself, or a copy with room to spare."""
    end = start + len(items)
    if end > len(array):
        larger = np.empty((2 * end, *array.shape[1:]), array.dtype)
        larger[:start] = array[:start]
        array = larger
    array[start:end] = items
    return array
