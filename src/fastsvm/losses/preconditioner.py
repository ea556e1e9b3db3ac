"""K ≈ FᵀF + diag(rest), by Cholesky with random pivots, and the inverse of W⁻¹ plus that.

Pivots are drawn in blocks, in proportion to W·rest: the error that each row still leaves in
Newton's system. The approximation changes only how fast conjugate gradients converge.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from scipy.linalg import lapack

from .._dual import Floats
from .matrix import KernelMatrix

_BLOCK = 128
_NOISE = 1e-12
"""A pivot below this share of its diagonal entry is rounding."""
_ENOUGH = 0.1
"""Σ W·rest bounds how far any preconditioned eigenvalue is from 1."""
_COLUMNS = 2048  # of F, scaled at a time


class Preconditioner:
    """F takes at most `memory` bytes, and those only as it grows."""

    def __init__(self, matrix: KernelMatrix, memory: int) -> None:
        self._matrix = matrix
        self._limit = min(matrix.size, memory // (8 * (matrix.size + _COLUMNS)))
        self._factor = np.empty((0, matrix.size))
        self._rest = np.maximum(matrix.diagonal, 0.0)
        self._random = np.random.default_rng(0)
        self._weights: Floats | None = None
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
            self._add(np.argpartition(-draws, count - 1)[:count])
        if self.rank > before:
            self._weights = None
        return self.rank > before

    def _add(self, pivots: np.typing.NDArray[np.int64]) -> None:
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
        """Take a new W. One near the last is not worth the n·rank² operations."""
        weights = curvature / (1 + curvature * self._rest)
        if self._weights is not None and np.abs(np.log(weights / self._weights)).max() < 0.7:
            return
        self._weights = weights
        inner, roots = np.eye(self.rank), np.sqrt(weights)
        for start in range(0, len(weights), _COLUMNS):
            part = slice(start, start + _COLUMNS)
            scaled = self._factor[: self.rank, part] * roots[part]
            inner += scaled @ scaled.T
        inner.flat[:: self.rank + 1] *= 1 + 1e-15 * self.rank  # so that rounding leaves it definite
        self._cholesky = np.linalg.cholesky(inner).T

    def solve(self, vector: Floats) -> Floats:
        """(W⁻¹ + FᵀF + diag(rest))⁻¹ vector, by Woodbury's identity."""
        assert self._weights is not None
        factor = self._factor[: self.rank]
        if self.rank:
            inner = lapack.dpotrs(self._cholesky, factor @ (self._weights * vector))[0]
            vector = vector - inner @ factor
        return self._weights * vector
