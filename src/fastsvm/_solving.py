"""Solving a batch of duals, and what to do where its margin is zero or its tube too narrow."""

from __future__ import annotations

import math
import warnings
from typing import Any

import numpy as np

from ._control import Status
from ._dual import Duals, Solutions, Stopping
from ._formulations import MIN_MARGIN, Answer, min_margin, solver_tol
from ._problems import Problems, Task
from ._progress import Progress
from ._settings import Settings


def solve(
    settings: Settings,
    gram: Any,
    duals: Duals,
    progress: Progress,
    *,
    history: bool,
    fitted: bool,
) -> Solutions:
    """Run the core, and resume where it stopped at a floor that is no reason to give up.

    `history` and `fitted` are as in `Stopping`.
    """
    one_class = settings.kind == "one_class"
    limits = solver_tol(settings), int(settings.max_iter), bool(settings.shrinking)
    stopping = Stopping(*limits, history=history, fitted=fitted)
    solutions = Solutions(*gram.solve(duals, stopping, progress.control()))
    if not duals.margin_relative or settings.hard_margin or not solutions.status.any():
        return solutions

    def resume(relative: bool) -> Solutions:
        unfloored = duals._replace(objective_floor=-math.inf, margin_relative=relative)
        more = gram.solve(unfloored, stopping, progress.control())
        return Solutions(*more).with_work_of(solutions)

    # Only an indefinite kernel takes the objective below zero, and then it says nothing of ρ.
    # Just below zero is the rounding of a float32 matrix.
    floored = solutions.status == Status.OBJECTIVE_FLOOR
    if (floored & (solutions.objective < -100 * duals.objective_floor)).any():
        solutions = resume(relative=True)
    flat = solutions.status[0] == Status.STALLED and abs(solutions.multipliers[0, 0]) < MIN_MARGIN
    if one_class and (flat or _has_no_margin(duals, solutions).any()):
        warnings.warn(
            "The one-class solution has zero margin: the data surround the origin of the kernel's "
            "feature space, so the scores are noise. Use kernel='rbf', or do not centre the data.",
            stacklevel=6,  # the caller of OneClassSVM.fit
        )
        solutions = resume(relative=False)
    return solutions


def _has_no_margin(duals: Duals, solutions: Solutions) -> np.typing.NDArray[np.bool_]:
    # Rounding can stall the solver within sight of the floor.
    near_floor = np.abs(solutions.objective) <= 100 * duals.objective_floor
    stalled = (solutions.status == Status.STALLED) & near_floor
    return np.asarray(stalled | (solutions.status == Status.OBJECTIVE_FLOOR))


def check_margins(
    settings: Settings,
    task: Task,
    problems: Problems,
    duals: Duals,
    solutions: Solutions,
    answer: Answer,
) -> Answer:
    """Refuse a zero margin. A fit that was cut short may have none yet; it stays undivided."""
    cut_short = (solutions.status == Status.ITERATION_LIMIT) | (
        solutions.status == Status.TIME_LIMIT
    )
    no_margin = _has_no_margin(duals, solutions) | ~(cut_short | (answer.rho > 0))
    if not no_margin.any():
        return answer._replace(rho=np.where(answer.rho > 0, answer.rho, 1.0))
    pair = task.describe(problems.first + int(no_margin.argmax()))
    if settings.hard_margin:
        raise ValueError(
            f"C=inf needs separable data, but {pair} are not separable with this kernel: their "
            f"margin is below {min_margin(settings, problems):g} of the data's spread. Use a "
            "finite C, or scale the features if their sizes differ widely."
        )
    raise ValueError(
        f"With nu={settings.nu:g} the solution for {pair} has zero margin, so it gives no "
        "classifier: they overlap by more than nu allows. Raise nu, scale the features, or use SVC."
    )


def check_tube(settings: Settings, duals: Duals, solutions: Solutions) -> None:
    """Refuse a hard tube that no function fits inside."""
    on_box = np.abs(duals.beta).max() >= duals.upper.max()
    if on_box or solutions.status[0] in (Status.OBJECTIVE_FLOOR, Status.STALLED):
        raise ValueError(
            f"C=inf needs a function within epsilon={settings.epsilon:g} of every target, and this "
            "kernel has none that float64 can find. Use a finite C."
        )
