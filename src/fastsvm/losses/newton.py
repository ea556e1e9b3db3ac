"""Newton's method for a differentiable loss, on kernel products alone.

The optimum has β = -cℓ′(f), with f = Kβ + b, and Σβ = 0 if b is free. With the residual
r = -cℓ′(f) - β and W = diag(cℓ″), a step (d, δ) solves

    (W⁻¹ + K) d + δ = W⁻¹r,   Σd = 0,

by preconditioned conjugate gradients, and is shortened if it would raise the objective. Their
products are in float32 while that makes progress. Only a float64 Kβ can confirm the optimum.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .._control import Status
from .._dual import Floats
from .._progress import Progress
from .._settings import Settings
from .matrix import IndefiniteKernelError, KernelMatrix
from .preconditioner import Preconditioner
from .risk import Gauge, Risk, crossing

_FIRST_RANK = 4
"""Times √n. The factor then costs 32n² operations, which is a few kernel products."""
_ROUGH_GAIN = 1e-5
"""How far float32 products can take the residual down before Kβ is due afresh."""
_FORCING = 0.2
"""Far from the optimum, Newton's equations are solved to this share of their residual."""
_IDLE_STEPS = 8
"""Steps in a row that improve neither the objective nor the violation, before giving up."""


class Point(NamedTuple):
    """Coefficients, an intercept and Kβ; or a change in them."""

    beta: Floats
    intercept: float
    fitted: Floats

    @property
    def f(self) -> Floats:
        return self.fitted + self.intercept

    def moved(self, step: Point, length: float) -> Point:
        beta, fitted = self.beta + length * step.beta, self.fitted + length * step.fitted
        return Point(beta, self.intercept + length * step.intercept, fitted)


class Newton:
    """One problem's solver. After `solve`, see `point`, `status`, `violation` and `history`, whose
    rows are the products so far, the violation, and minus the objective, as the dual would be."""

    def __init__(
        self, settings: Settings, risk: Risk, matrix: KernelMatrix, memory: int, progress: Progress
    ) -> None:
        self._settings, self.risk, self.matrix, self._progress = settings, risk, matrix, progress
        self._preconditioner = Preconditioner(matrix, memory)
        self._gauge = Gauge(settings, risk, matrix.diagonal)
        self._kernel_size = self._gauge.kernel_size
        self._target_rank = max(128, int(_FIRST_RANK * math.sqrt(matrix.size)))
        self._grown_at = 0
        self._indefinite = False
        self.products = 0
        self.history: list[tuple[float, float, float]] = []

        zeros = np.zeros(matrix.size)
        self.point = Point(zeros, self._gauge.best_constant, zeros)
        self._rough = matrix.size >= 1000  # below this, a product costs less than the Python does
        self._rounding = 0.0  # about the most that the steps since the last fresh Kβ have put in it
        self.violation = math.inf

    def objective(self, point: Point) -> float:
        return 0.5 * float(point.beta @ point.fitted) + self.risk.value(point.f)

    def solve(self, start: Floats | None = None) -> None:
        """Begin at any β instead of the best constant, if it is better."""
        if start is not None:
            self._start_from(start)
        self.status = self._iterate()
        del self._preconditioner

    def _start_from(self, beta: Floats) -> None:
        if self._settings.fit_intercept:
            beta = beta - beta.sum() * self.risk.costs / self.risk.costs.sum()
        point = Point(beta, self.point.intercept, self.matrix.times(beta))
        if math.isfinite(self.objective(point)):
            self.point = min(self.point, self._centred(point), key=self.objective)

    def _iterate(self) -> Status:
        # The last hundredth of tol is left for the rounding in Kβ.
        risk, gauge, tol = self.risk, self._gauge, 0.99 * float(self._settings.tol)
        lowest = least = confirmed = math.inf
        width, forcing, idle = 0.0, _FORCING, 0
        while True:
            f = self.point.f
            curvature, residual = gauge.curvature(f, width), risk.pull(f) - self.point.beta
            scales = gauge.scales(np.minimum(curvature, gauge.curvature(f)))
            self.violation = float(np.abs(residual / scales).max())
            objective = self.objective(self.point)
            if not math.isfinite(objective + self.violation):
                raise ValueError("The objective overflowed. Scale y and the features, or lower C.")
            if not self._rounding:
                # float32 must have paid so far, and its error in K must be small beside W⁻¹.
                error = 1e-7 * self._kernel_size * math.sqrt(len(residual)) * curvature.max()
                self._rough &= bool(self.violation < 0.1 * confirmed and error < 0.1)
                confirmed = self.violation
            fell = objective < lowest - 1e-12 * abs(objective) and not self._indefinite
            idle = 0 if fell or self.violation < 0.5 * least else idle + 1
            lowest, least = min(lowest, objective), min(least, self.violation)

            goal = max(tol, _ROUGH_GAIN * confirmed) if self._rough else tol
            doubt = self._rounding * (curvature / scales).max()
            if (self.violation <= goal or (self._rough and idle > 2)) and doubt > 0.01 * tol:
                self.point = self.point._replace(fitted=self.matrix.times(self.point.beta))
                if self._rough:
                    lowest = least = math.inf
                self._rounding = 0.0
                continue
            self._report(objective)
            if self.violation <= tol:
                return Status.OPTIMAL
            if (status := self._limit()) is not None:
                return status
            if idle >= _IDLE_STEPS:
                if self._indefinite and self.violation > 1e-3:
                    raise IndefiniteKernelError()
                return Status.STALLED
            width, forcing = self._advance(objective, residual, curvature, scales, forcing)

    def _advance(
        self, objective: float, residual: Floats, curvature: Floats, scales: Floats, forcing: float
    ) -> tuple[float, float]:
        """Take a step. Returns the next one's width of curvature, and its forcing."""
        step, left = self._step(residual, curvature, scales, forcing)
        length = self._length(step, objective, residual / scales, scales)
        self.point = self.point.moved(step, length)
        travel = length * float(np.abs(step.beta).sum()) * self._kernel_size
        self._rounding += math.inf if self._rough else 1e-15 * travel
        width = 0.25 * length * math.sqrt(np.mean(step.f**2))
        if length < 1:
            self.point = self._centred(self.point)
            return width, _FORCING
        # The next equations are worth solving as exactly as these foretold the new residual.
        surprise = self.risk.pull(self.point.f) - self.point.beta - left
        return width, min(_FORCING, _norm(surprise / scales) / _norm(residual / scales))

    def _centred(self, point: Point) -> Point:
        shift = self.risk.best_shift(point.f) if self._settings.fit_intercept else 0.0
        return point._replace(intercept=point.intercept + shift)

    def _report(self, objective: float) -> None:
        self.history.append((self.products, self.violation, -objective))
        self._progress.show(0, self.violation, int(np.count_nonzero(self.point.beta)))

    def _out_of_time(self) -> bool:
        return self._progress.control().seconds <= 0

    def _limit(self) -> Status | None:
        if 0 <= self._settings.max_iter <= self.products:
            return Status.ITERATION_LIMIT
        return Status.TIME_LIMIT if self._out_of_time() else None

    def _step(
        self, residual: Floats, curvature: Floats, scales: Floats, forcing: float
    ) -> tuple[Point, Floats]:
        """An inexact Newton step, and the residual that it leaves in the linear equations."""
        size, zeros = _norm(residual / scales), np.zeros(len(residual))
        step, left = Point(zeros, 0.0, zeros), residual
        if not self.products:
            self._preconditioner.grow(self._target_rank, curvature, self._out_of_time)
        iterates = self._conjugate_gradients(step, left, curvature)
        best, since_best, deepest = math.inf, 0, _ROUGH_GAIN if self._rough else 1e-10
        while (latest := next(iterates, None)) is not None:
            step, left = latest
            share, change = _norm(left / scales) / size, step.f
            descends = (step.beta + curvature * change - 2 * residual) @ change < 0
            solved = np.abs(left / scales).max() <= 0.9 * self._settings.tol
            if share <= deepest or (solved and share < 0.5) or (descends and share <= forcing):
                break
            best, since_best = (share, 0) if share < 0.9 * best else (best, since_best + 1)
            if self._limit() is not None or since_best > 200:
                break
            if self._grow_if_slow(curvature):
                iterates = self._conjugate_gradients(step, left, curvature)
        return step, left

    def _grow_if_slow(self, curvature: Floats) -> bool:
        """Double the rank once the products since the last time have cost more than that would."""
        patience = 10 + 0.6 * self._preconditioner.rank**2 / self.matrix.size
        if self.products - self._grown_at < patience:
            return False
        self._grown_at = self.products
        rank = max(2 * self._preconditioner.rank, self._target_rank)
        return self._preconditioner.grow(rank, curvature, self._out_of_time)

    def _conjugate_gradients(
        self, step: Point, left: Floats, curvature: Floats
    ) -> Iterator[tuple[Point, Floats]]:
        """Ever better steps, from one that leaves `left`, each with what it leaves."""
        self._preconditioner.update(curvature)
        solve, free = self._preconditioner.solve, self._settings.fit_intercept
        balance = solve(np.ones(len(left))) if free else None
        gradient, direction, previous = left / curvature, np.zeros(len(left)), math.inf
        started = False
        while True:
            guess = solve(gradient)
            if balance is not None:  # move b so that the direction sums to zero
                shift = float(guess.sum() / balance.sum())
                guess, gradient = guess - shift * balance, gradient - shift
                step = step._replace(intercept=step.intercept + shift)
            energy = float(guess @ gradient)
            if started or not energy > 0:
                yield step, curvature * gradient
            if not energy > 0:
                return
            direction = guess + energy / previous * direction
            product = self.matrix.times(direction, self._rough)
            self.products += 1
            # float32 data, or a matrix computed from them, is indefinite only by its rounding.
            rounding = 1e-3 * self._kernel_size * float(direction @ direction)
            self._indefinite |= float(direction @ product) < -rounding
            image = direction / curvature + product
            length = energy / float(direction @ image)
            step = step.moved(Point(direction, 0.0, product), length)
            gradient, previous, started = gradient - length * image, energy, True

    def _length(self, step: Point, objective: float, errors: Floats, scales: Floats) -> float:
        """How much of the step to take."""
        start, change = self.point, step.f

        def residual(length: float) -> Floats:
            point = start.moved(step, length)
            return self.risk.pull(point.f) - point.beta

        def slope(length: float) -> float:
            return -float(residual(length) @ change)

        gain = objective - self.objective(start.moved(step, 1.0))
        initial, noise = slope(0.0), 1e-12 * abs(objective)
        if initial < -noise and not self._indefinite:
            return 1.0 if gain >= -0.1 * initial else crossing(slope, 0.0, 1.0, 1e-2)
        # The objective is no guide where K is singular or indefinite, but the residual is.
        for length in 0.5 ** np.arange(20):
            if _norm(residual(length) / scales) < _norm(errors):
                return float(length)
        return 0.0


def _norm(vector: Floats) -> float:
    return math.sqrt(vector @ vector)
