"""The one problem that the core solves, and its answer."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]


class Duals(NamedTuple):
    """A batch of problems over one data set, stored end to end. Each one is

        minimise  ½ βᵀKβ + ½ Σ diagonalᵢ βᵢ² + linearᵀβ   with  lower ≤ β ≤ upper,

    keeping Σ signᵢ βᵢ over each group at its starting value.

    Problem k owns the positions offsets[k]:offsets[k + 1], and `samples` gives each position's row
    of the data. Arrays over variables have the shape (layers, positions): a sample has one variable
    in each layer (two in regression), and its coefficient in the expansion is their sum.
    """

    offsets: Integers
    samples: Integers
    linear: Floats
    lower: Floats
    upper: Floats
    beta: Floats
    """A feasible start, C-ordered. The solver overwrites it, round by round, with the answer."""
    group: NDArray[np.int8] | None = None
    """0 or 1 for each variable. None: there is no equality constraint."""
    sign: NDArray[np.int8] | None = None
    """±1 for each variable. None: all +1."""
    diagonal: Floats | None = None
    anchor: Floats | None = None
    """Coefficients, one for each position, whose expansion `anchor_fitted` an earlier solution
    gave. The solver then starts from the difference instead of computing Kβ afresh."""
    anchor_fitted: Floats | None = None
    margin_relative: bool = False
    """Multiply the tolerance by min(1, ρ), where ρ is the size of the multiplier of a single group
    or half the difference between those of two."""
    objective_floor: float = -math.inf
    """Stop with Status.OBJECTIVE_FLOOR once the objective is provably at or below this."""


class Stopping(NamedTuple):
    """When to stop, and what to keep on the way."""

    tol: float = 1e-3
    max_iter: int = -1
    """SMO steps for each problem; -1 for no limit."""
    shrinking: bool = True
    certify: bool = True
    """Confirm the optimum in float64. Throw-away models, such as folds, can do without."""
    history: bool = False
    fitted: bool = True
    """Whether `Solutions.fitted` is wanted. If not, rows far from violating are left stale."""


class Solutions(NamedTuple):
    """What the core reports about a batch, beside `Duals.beta`."""

    fitted: Floats
    """Kβ at each position, to about float32 accuracy. After a time limit, parts are stale."""
    multipliers: Floats
    """(problems, 2): the value that sign · gradient takes on each group's free variables, which is
    the middle of the range that the KKT conditions allow. With one group, the intercept is minus
    this."""
    status: NDArray[np.int8]
    violation: Floats
    objective: Floats
    iterations: Integers
    kernel_values: int
    """Kernel values computed for the whole batch."""
    history: list[Floats]
    """If asked for, each problem's rows of (iterations, violation, objective)."""

    def with_work_of(self, earlier: Solutions) -> Solutions:
        """Count the steps and kernel values of an earlier run on the same problems too."""
        return self._replace(
            iterations=self.iterations + earlier.iterations,
            kernel_values=self.kernel_values + earlier.kernel_values,
        )

    def part(self, problems: slice, positions: slice, kernel_values: int) -> Solutions:
        """Some of the problems, which own these positions and this much of the work."""
        return Solutions(
            self.fitted[positions],
            self.multipliers[problems],
            self.status[problems],
            self.violation[problems],
            self.objective[problems],
            self.iterations[problems],
            kernel_values,
            self.history[problems],
        )
