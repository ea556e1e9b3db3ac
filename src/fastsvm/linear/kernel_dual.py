"""A head start for kernel="linear".

SMO needs more rounds as rows are added. A solver with an explicit w does not, so it goes first, and
the core is left to confirm its answer.
"""

from __future__ import annotations

import time
from typing import Any

import numpy as np

from .. import _core, _linear
from .._control import Control, Status
from .._dual import Duals, Floats, Solutions, Stopping
from .._formulations import soft_margin
from .._problems import Problems

MAX_STEPS = 2000
"""Newton steps, or passes over the rows, after which SMO takes over wherever they got to."""
SMALL_ROWS, SMALL_STEPS = 256, 2000
"""On so few rows SMO is usually the quicker, so it first gets this many steps."""
_UNLIMITED = 2**62


class LinearGram(_core.Gram):
    """The linear kernel's `Gram`. Its iterations count the steps of both solvers."""

    def __init__(self, kernel: Any, X: Any, *cache: Any) -> None:
        super().__init__(kernel, X, *cache)
        self._X = X

    def solve(self, duals: Duals, stopping: Stopping, control: Control) -> Solutions:
        if duals.diagonal is not None and duals.diagonal.min() <= 0:
            return Solutions(*super().solve(duals, stopping, control))
        deadline = time.monotonic() + control.seconds
        spent = np.zeros(len(duals.offsets) - 1, np.int64)

        def time_left() -> Control:
            return control._replace(seconds=max(0.0, deadline - time.monotonic()))

        def steps_left() -> int:
            return _UNLIMITED if stopping.max_iter < 0 else stopping.max_iter - int(spent.max())

        def smo(steps: int) -> Solutions:
            limited = stopping._replace(max_iter=-1 if steps == _UNLIMITED else steps)
            found = Solutions(*_core.Gram.solve(self, duals, limited, time_left()))
            return found._replace(iterations=found.iterations + spent)

        if np.diff(duals.offsets).max() <= SMALL_ROWS:
            solutions = smo(min(SMALL_STEPS, steps_left()))
            spent = solutions.iterations
            if Status.ITERATION_LIMIT not in solutions.status or steps_left() <= 0:
                return solutions
        limits = stopping.tol / 4, min(steps_left() // 2, MAX_STEPS), time_left()
        spent = spent + _linear.solve_duals(self._X, duals, duals.beta, *limits)[1]
        return smo(steps_left())


def gram_class(kernel: _core.KernelLike) -> type[_core.Gram]:
    return LinearGram if kernel.name == "linear" else _core.Gram


def soft_margin_dual(
    X: Any, signs: Floats, caps: Floats, fit_intercept: bool, tol: float, control: Control
) -> Floats:
    """A feasible and nearly optimal β for C-SVC on all rows of X, with 0 ≤ α ≤ caps."""
    rows = np.arange(len(signs), dtype=np.int64)
    problems = Problems(np.array([0, len(rows)]), rows, signs, caps, np.zeros_like(rows))
    duals = soft_margin(problems, caps, fit_intercept)
    _linear.solve_duals(X, duals, duals.beta, tol, MAX_STEPS, control)
    return duals.beta.ravel()
