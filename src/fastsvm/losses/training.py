"""Which solver a loss gets.

A loss with a box-shaped dual goes to the core, which need not look at coefficients on a bound. A
smooth regression can leave nearly all of them free, and with a large C that makes SMO slow. So it
has a budget, after which Newton's method takes over. Any other loss has Newton's method alone.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .. import _core
from .._control import Control, Status
from .._dual import Duals, Floats, Solutions, Stopping
from .._formulations import Answer, decode, restart
from .._problems import Problems
from .._progress import Progress
from .._resources import cache_bytes
from .._settings import Settings
from ..kernels import Kernel
from .functions import Box, Loss, select_loss
from .matrix import IndefiniteKernelError, KernelMatrix
from .risk import Risk, tolerance_unit, unit_of

if TYPE_CHECKING:
    from .newton import Newton

_SMO_PASSES = 12
"""SMO steps for each row that cost about as much as a short run of Newton's method."""


def factor_bytes(settings: Settings) -> int:
    """The part of `cache_size` that Newton's preconditioner may take from the kernel cache."""
    return cache_bytes(settings.cache_size) // 3 if _may_use_newton(settings) else 0


def _may_use_newton(settings: Settings) -> bool:
    return callable(settings.loss) or settings.loss in ("logistic", "squared", "huber")


class LossSolver(NamedTuple):
    """Solves batches of problems on one data set."""

    settings: Settings
    gram: _core.Gram
    kernel: Kernel
    X: Any
    progress: Progress
    history: bool

    def solve(self, problems: Problems, start: Floats | None) -> tuple[Solutions, Answer]:
        """Start from any coefficients, and advance the progress bar over the batch."""
        settings, loss = self.settings, select_loss(self.settings)
        if loss.box is None:
            return self._by_newton(loss, problems, start)
        costs = settings.C * problems.weights
        duals = box_duals(loss.box, problems, costs, settings.fit_intercept)
        if start is not None:
            restart(duals, start)
        unit = tolerance_unit(settings, loss.box, problems.targets)
        budget = _SMO_PASSES * max(len(costs), 1000)
        on_trial = _may_use_newton(settings) and not 0 <= settings.max_iter <= budget
        solutions = self._by_core(duals, unit, budget if on_trial else settings.max_iter)
        if on_trial and solutions.status[0] in (Status.ITERATION_LIMIT, Status.STALLED):
            free = np.mean((duals.lower < duals.beta) & (duals.beta < duals.upper))
            if free > 0.5 or solutions.status[0] == Status.STALLED:
                later, answer = self._by_newton(loss, problems, start)
                if later.status[0] != Status.TIME_LIMIT or later.violation < solutions.violation:
                    return _after(solutions, later), answer
                solutions = solutions._replace(status=later.status)
                return solutions, decode(settings, problems, duals, solutions)
            steps = -1 if settings.max_iter < 0 else settings.max_iter - budget
            solutions = _after(solutions, self._by_core(duals, unit, steps))
        # With a positive semi-definite K, the dual stays above minus the cost of f = 0.
        floor = -problems.sums(costs * loss.value(problems.targets, np.zeros(len(costs))))
        if ((solutions.status == Status.STALLED) & ~(solutions.objective >= 2 * floor)).any():
            raise IndefiniteKernelError()
        self.progress.advance(problems.size)
        answer = decode(settings, problems, duals, solutions)
        return solutions, answer._replace(epsilon=answer.epsilon + loss.box.epsilon)

    def _by_core(self, duals: Duals, unit: float, max_iter: int) -> Solutions:
        limits = float(self.settings.tol) * unit, int(max_iter), bool(self.settings.shrinking)
        stopping = Stopping(*limits, True, self.history)
        try:
            solutions = Solutions(*self.gram.solve(duals, stopping, self.progress.control()))
        except OverflowError:
            if self.kernel.name == "sigmoid":  # its values are within ±1, so it was β that grew
                raise IndefiniteKernelError() from None
            raise
        for rows in solutions.history:
            rows[:, 1] /= unit
        return solutions._replace(violation=solutions.violation / unit)

    def _by_newton(
        self, loss: Loss, problems: Problems, start: Floats | None
    ) -> tuple[Solutions, Answer]:
        coef, fitted = np.zeros((2, len(problems.samples)))
        results, histories = [], []
        for part in map(slice, problems.offsets[:-1], problems.offsets[1:]):
            newton = self._newton(loss, problems, part, None if start is None else start[part])
            coef[part], b, fitted[part] = newton.point
            results.append((b, newton.status, newton.matrix.values, *newton.history[-1]))
            histories += [np.array(newton.history)] * self.history
            self.progress.advance(1)
        columns = map(np.array, zip(*results, strict=True))
        intercept, status, values, products, violation, objective = columns
        zeros = np.zeros(problems.size)
        reports = status.astype(np.int8), violation, objective, products, int(values.sum())
        solutions = Solutions(fitted, np.column_stack([-intercept, zeros]), *reports, histories)
        return solutions, Answer(coef, intercept, zeros + 1, zeros)

    def _newton(self, loss: Loss, problems: Problems, part: slice, start: Floats | None) -> Newton:
        """The solver of the problem at these positions, after it has run."""
        from .newton import Newton  # it needs SciPy
        from .preconditioner import blas_threads

        settings, y = self.settings, problems.targets[part]
        risk = Risk(loss, y, settings.C * problems.weights[part], unit_of(settings, y))
        control = Control(self.progress.threads)
        matrix = KernelMatrix(self.gram, self.kernel, self.X, problems.samples[part], control)
        with blas_threads(1), np.errstate(all="ignore"):
            if callable(settings.loss):
                risk.check(np.zeros(len(y)))
            newton = Newton(settings, risk, matrix, factor_bytes(settings), self.progress)
            newton.solve(start)
        return newton


def _after(first: Solutions, last: Solutions) -> Solutions:
    """One problem's `last` run, with the work of the `first` added."""
    history = [
        np.vstack([before, rows + np.array([first.iterations[0], 0, 0])])
        for before, rows in zip(first.history, last.history, strict=True)
    ]
    return last.with_work_of(first)._replace(history=history)


def box_duals(box: Box, problems: Problems, costs: Floats, fit_intercept: bool) -> Duals:
    """min ½βᵀKβ + Σ (½ ridge·βᵢ²/cᵢ - yᵢβᵢ + epsilon·|βᵢ|), with each sign of β in its own layer
    if |β| appears."""
    y = problems.targets[None]
    lower, upper = (limit * costs for limit in box.limits(y))
    linear = -y
    if box.epsilon:
        linear = np.vstack([box.epsilon - y, -box.epsilon - y])
        lower, upper = np.vstack([np.zeros_like(y), lower]), np.vstack([upper, np.zeros_like(y)])
    group = np.zeros(linear.shape, np.int8) if fit_intercept else None
    diagonal = box.ridge / costs[None] if box.ridge else None
    variables = linear, lower, upper, np.zeros(linear.shape), group
    return Duals(problems.offsets, problems.samples, *variables, diagonal=diagonal)
