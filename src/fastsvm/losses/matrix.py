"""One problem's kernel matrix, which is never formed: products, rows and the diagonal."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np

from .. import _checks, _core
from .._control import Control
from .._dual import Floats, Integers
from ..kernels import DECAYING, Kernel

_DIAGONAL_BLOCK = 64  # balances the cost of a call against that of the values off the diagonal


class IndefiniteKernelError(ValueError):
    def __init__(self) -> None:
        super().__init__(
            "The kernel is not positive semi-definite on these data, so with this loss and C the "
            "problem has no solution that can be found. Lower C or gamma, use another kernel, or "
            "use the hinge, epsilon_insensitive or quantile loss."
        )


class KernelMatrix:
    """K[samples][:, samples]. `values` counts the entries read, whether computed or cached."""

    def __init__(
        self, gram: _core.Gram, kernel: Kernel, X: Any, samples: Integers, control: Control
    ) -> None:
        self._gram, self._kernel, self._X, self._control = gram, kernel, X, control
        self.samples = samples
        self.size, self.threads = len(samples), control.threads
        self.values = 0

    def times(self, coef: Floats, rough: bool = False) -> Floats:
        """K·coef, in float32 if `rough`."""
        used = coef.nonzero()[0]
        self.values += self.size * len(used)
        rows = self.samples
        return self._gram.multiply(rows, rows[used], coef[used], self._control, rough)

    def rows(self, chosen: Integers) -> Floats:
        self.values += self.size * len(chosen)
        if self._kernel.name == "precomputed":
            return np.asarray(self._X[np.ix_(self.samples[chosen], self.samples)], np.float64)
        few = _checks.take_rows(self._X, self.samples[chosen])
        return self._kernel.block(self._own_rows, few, self._control).T

    @cached_property
    def _own_rows(self) -> Any:
        if np.array_equal(self.samples, np.arange(_checks.n_rows(self._X))):
            return self._X
        return _checks.take_rows(self._X, self.samples)

    @cached_property
    def diagonal(self) -> Floats:
        if self._kernel.name in DECAYING:
            return np.ones(self.size)
        if self._kernel.name == "precomputed":
            return np.asarray(self._X.diagonal()[self.samples], np.float64)
        diagonal = np.empty(self.size)
        for start in range(0, self.size, _DIAGONAL_BLOCK):
            part = slice(start, start + _DIAGONAL_BLOCK)
            few = _checks.take_rows(self._X, self.samples[part])
            diagonal[part] = self._kernel.block(few, few, Control()).diagonal()
        return diagonal
