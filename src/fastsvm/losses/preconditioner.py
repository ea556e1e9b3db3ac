"""K ≈ FᵀF + diag(rest), by Cholesky with random pivots, and the inverse of W⁻¹ plus that.

Pivots are drawn in blocks, in proportion to W·rest: the error that each row still leaves in
Newton's system. The approximation changes only how fast conjugate gradients converge.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from scipy.linalg import lapack
from threadpoolctl import ThreadpoolController

from .._dual import Floats, Integers
from .matrix import KernelMatrix

_BLOCK = 128
_NOISE = 1e-12
"""A pivot below this share of its diagonal entry is rounding."""
_ENOUGH = 0.1
"""Σ W·rest bounds how far any preconditioned eigenvalue is from 1."""
_COLUMNS = 2048  # of F, scaled at a time
_THREADED_ROWS = 2000
"""Below this, waking BLAS's threads costs more than they save."""
_SAFE_TO_SUBTRACT = 1e11
"""While the trace of the inner matrix is below this, rounding is small beside its identity."""


def blas_threads(count: int) -> Any:
    """A context that limits the BLAS of NumPy and SciPy. Their threads spin for a while after each
    call, and would slow the core's, so only products of matrices get more than one."""
    return _blas().limit(limits=count)


@cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")


class Preconditioner:
    """F takes at most `memory` bytes, and those only as it grows."""

    def __init__(self, matrix: KernelMatrix, memory: int) -> None:
        self._matrix = matrix
        self._limit = min(matrix.size, memory // (8 * (matrix.size + _COLUMNS)))
        self._factor = np.empty((0, matrix.size))
        self._rest = np.maximum(matrix.diagonal, 0.0)
        self._random = np.random.default_rng(0)
        self._weights: Floats | None = None
        self._inner = np.eye(0)
        self._threads = matrix.threads if matrix.size >= _THREADED_ROWS else 1
        self.rank = 0

    def grow(self, rank: int, curvature: Floats, out_of_time: Callable[[], bool]) -> bool:
        """Extend F to this rank, unless less will do. Returns whether it grew."""
        rank, before = min(rank, self._limit), self.rank
        while self.rank < min(rank, self._limit) and not out_of_time():
            error = curvature * self._rest
            if error.sum() < _ENOUGH:
                break
            if len(self._factor) < rank:
                larger = np.empty((rank, self._matrix.size))
                larger[: self.rank] = self._factor[: self.rank]
                self._factor = larger
            count = min(_BLOCK, rank - self.rank, int(np.count_nonzero(error)))
            draws = error / self._random.exponential(size=len(error))
            with blas_threads(self._threads):
                self._add(np.argpartition(-draws, count - 1)[:count])
        if self.rank > before:
            self._weights = None
        return self.rank > before

    def _add(self, pivots: Integers) -> None:
        known, diagonal = self._factor[: self.rank], self._matrix.diagonal
        rows = self._matrix.rows(pivots)
        if self.rank:
            explained = known[:, pivots].T @ known
            rows = np.subtract(rows, explained, out=explained)
        scale = 1 / np.sqrt(diagonal[pivots])
        block = rows[:, pivots] * scale * scale[:, None]
        lower, order, count, _ = lapack.dpstrf(block, tol=_NOISE, lower=True)
        if count:
            mix = np.zeros((count, len(pivots)))
            mix[:, order[:count] - 1] = np.tril(lapack.dtrtri(lower[:count, :count], lower=True)[0])
            new = np.matmul(mix * scale, rows, out=self._factor[self.rank : self.rank + count])
            rest = self._rest - np.einsum("ij,ij->j", new, new)
            if not (rest >= -0.1 * np.abs(diagonal)).all():  # K is indefinite, and has no factor
                self._limit = self.rank
                return
            self._rest = np.where(rest > _NOISE * np.abs(diagonal), rest, 0.0)
            self.rank += count
        self._rest[pivots] = 0.0

    def update(self, curvature: Floats) -> None:
        """Take a new W. Each row costs rank² operations, so one near its last value keeps that."""
        weights = curvature / (1 + curvature * self._rest)
        if self._weights is not None:
            moved = np.abs(np.log(weights / self._weights)) >= 0.7
            if not moved.any():
                return
            if moved.mean() > 0.7 or self._inner.trace() > _SAFE_TO_SUBTRACT:
                self._weights = None
        if self._weights is None:
            self._inner, self._weights = np.eye(self.rank), np.zeros(len(weights))
            moved = np.ones(len(weights), bool)
        change = np.where(moved, weights - self._weights, 0.0)
        self._weights = np.where(moved, weights, self._weights)
        with blas_threads(self._threads):
            self._accumulate(np.flatnonzero(change > 0), change, np.add)
            self._accumulate(np.flatnonzero(change < 0), change, np.subtract)
            inner = self._inner.copy()
            inner.flat[:: self.rank + 1] *= 1 + 1e-15 * self.rank  # definite despite rounding
            self._cholesky = np.linalg.cholesky(inner).T

    def _accumulate(self, rows: Integers, change: Floats, sign: np.ufunc) -> None:
        """Add or subtract these rows' terms in the inner matrix, I + F·diag(weights)·Fᵀ."""
        for start in range(0, len(rows), _COLUMNS):
            part = rows[start : start + _COLUMNS]
            scaled = self._factor[: self.rank].take(part, axis=1)
            scaled *= np.sqrt(np.abs(change[part]))
            sign(self._inner, scaled @ scaled.T, out=self._inner)

    def solve(self, vector: Floats) -> Floats:
        """(W⁻¹ + FᵀF + diag(rest))⁻¹ vector, by Woodbury's identity."""
        assert self._weights is not None
        factor = self._factor[: self.rank]
        if self.rank:
            inner = lapack.dpotrs(self._cholesky, factor @ (self._weights * vector))[0]
            vector = vector - inner @ factor
        return self._weights * vector
