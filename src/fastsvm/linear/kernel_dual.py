"""A head start for kernel="linear".

SMO needs more rounds as rows are added. A solver with an explicit w does not, so it goes first, and
the core is left to confirm its answer.
"""

from __future__ import annotations

from typing import Any

from .. import _linear
from .._control import Control
from .._dual import Duals, Stopping

MAX_STEPS = 2000
"""Newton steps, or passes over the rows, after which SMO takes over wherever they got to."""


def approach_optimum(X: Any, duals: Duals, stopping: Stopping, control: Control) -> None:
    """Replace `duals.beta` by a feasible β at, or very near, the optimum."""
    # max_iter counts SMO's steps, so a fit that sets it is left to SMO. So is a diagonal that is
    # zero on some variables only.
    if stopping.max_iter < 0 and (duals.diagonal is None or duals.diagonal.min() > 0):
        _linear.solve_duals(X, duals, duals.beta, stopping.tol / 4, MAX_STEPS, control)
