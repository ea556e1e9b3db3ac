"""What runs on a worker."""

from __future__ import annotations

import pickle
import zlib
from typing import Any, NamedTuple

import numpy as np
from distributed import get_worker

from .. import _checks, _cluster, _core
from .._control import Control
from .._dual import Duals, Floats, Integers
from ..kernels import Kernel, check_samples
from ._store import RowStore, stack

Request = tuple[Any, ...]
"""The name of a method of `Host`, and its arguments."""


class Block(NamedTuple):
    """What the client knows of one chunk of X."""

    rows: int
    empty: Any = None
    """A matrix of its type and width, with no rows."""
    checksum: int = 0


def describe(chunk: Any, kernel: str) -> Block:
    """Check a chunk's values, as `fit` does on one machine."""
    if chunk.shape[0] == 0:
        return Block(0)
    X = check_samples(kernel, chunk)
    checksum = 0
    sparse = _checks.is_sparse(X)
    for array in (X.data, X.indices.astype(np.int32), X.indptr.astype(np.int64)) if sparse else [X]:
        checksum = zlib.crc32(np.ascontiguousarray(array).data, checksum)
    return Block(X.shape[0], X[:0].copy(), checksum)


class Piece(NamedTuple):
    """The rows start:stop of a chunk."""

    chunk: int
    start: int
    stop: int
    checksum: int


class Host:
    """A Dask actor that holds some rows of X, and a native shard of the current problem.

    It also has a copy of the client's store, which holds every row that has been in a working set,
    and the problem's coefficient for each. So a row arrives once, and is then named by its slot.
    """

    def __init__(self, chunks: list[Any], pieces: list[Piece], kernel: str, empty: Any) -> None:
        parts = []
        for chunk, piece in zip(chunks, pieces, strict=True):
            if describe(chunk, kernel).checksum != piece.checksum:
                raise ValueError(
                    f"Chunk {piece.chunk} of X had to be computed again, and came out different. "
                    "X must not depend on unseeded random numbers or on files that change."
                )
            rows = _checks.as_matrix(chunk)[piece.start : piece.stop]
            parts.append(rows.astype(empty.dtype, copy=False))
        self._X, self._store = stack(parts), RowStore(empty)
        self._worker = get_worker()
        self._key, self._threads = self._worker.get_current_task(), self._worker.state.nthreads

    def answer(self, message: bytes) -> bytes:
        """Add rows to the store, call one of the methods below, and send some rows of X back."""
        news, request, wanted = pickle.loads(message)
        if news is not None:
            self._store.append(news)
        result = None if request is None else getattr(self, request[0])(*request[1:])
        rows = None if wanted is None else _checks.take_rows(self._X, wanted)
        return pickle.dumps((result, rows), pickle.HIGHEST_PROTOCOL)

    def moments(self, weights: Floats | None) -> tuple[float, float]:
        return _core.moments(self._X, weights, Control(self._threads))

    def open(
        self, kernel: Kernel, duals: Duals, scale: float, slots: Integers, coef: Floats, start: Any
    ) -> Any:
        """Begin a problem with these non-zero coefficients, which are `start` from its anchor."""
        vars(self).pop("_shard", None)  # free the last problem first
        self._coef = np.zeros(self._store.size)
        self._coef[slots] = coef
        self._levels: list[Floats] = []  # the coefficients when each was made
        terms = self._store.take(slots[start != 0]), start[start != 0]
        self._shard = _cluster.Shard(
            kernel, self._X, duals, scale, terms, self._threads, self._poll
        )
        return self._shard.state(), None

    def close(self) -> tuple[Floats, int]:
        shard = vars(self).pop("_shard")
        return shard.fitted(), shard.values_computed()

    def members(self, ids: Integers) -> Any:
        return self._shard.members(ids)

    def step(self, name: str, *arguments: Any) -> Any:
        """Call a method of the shard, with the terms that it needs, and report its new state."""
        if name == "shrink":
            self._levels.append(self._coef.copy())
        elif name in ("restore", "restore_doubtful"):
            arguments = (*arguments, self._changes_since(self._levels.pop()))
        elif name in ("recheck", "refresh"):  # either leaves no level
            self._levels.clear()
            arguments = (*arguments, self._changes_since(np.zeros(0)))
        result = getattr(self._shard, name)(*arguments)
        return self._shard.state(), result

    def move_and_survey(
        self, values: Floats, nanoseconds: float, slots: Integers, coef: Floats, *survey: Any
    ) -> Any:
        if self._store.size > len(self._coef):
            self._coef = np.concatenate([self._coef, np.zeros(self._store.size)])
        changes = coef - self._coef[slots]
        self._coef[slots] = coef
        self._shard.move(values, nanoseconds, (self._store.take(slots), changes))
        return self.step("survey", *survey)

    def _changes_since(self, earlier: Floats) -> tuple[Any, Floats]:
        changes = self._coef.copy()
        changes[: len(earlier)] -= earlier
        (slots,) = changes.nonzero()
        return self._store.take(slots), changes[slots]

    def _poll(self) -> None:
        if self._key not in self._worker.state.actors:
            raise RuntimeError("The client has abandoned this shard.")
