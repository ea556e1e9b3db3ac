"""Newton's method for a differentiable loss, on kernel products alone.

The optimum has β = -cℓ′(f), with f = Kβ + b, and Σβ = 0 if b is free. With the residual
r = -cℓ′(f) - β and W = diag(cℓ″), a step (d, δ) solves

    (W⁻¹ + K) d + δ = W⁻¹r,   Σd = 0,

by preconditioned conjugate gradients, and is shortened if it would raise the objective.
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
from .matrix import KernelMatrix
from .preconditioner import Preconditioner
from .risk import Risk, crossing

_FIRST_RANK = 5
"""Times √n. The factor then costs 50n² operations, which is about two kernel products."""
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
    """One problem's solver. After `solve`: `point`, `violation`, `products` and `history`."""

    def __init__(
        self, settings: Settings, risk: Risk, matrix: KernelMatrix, memory: int, progress: Progress
    ) -> None:
        self._settings, self._risk, self._matrix, self._progress = settings, risk, matrix, progress
        self._preconditioner = Preconditioner(matrix, memory)
        self._kernel_size = float(np.abs(matrix.diagonal).mean()) or 1.0
        self._target_rank = max(128, int(_FIRST_RANK * math.sqrt(matrix.size)))
        self._grown_at = 0
        self.products = 0
        self.history: list[tuple[float, float, float]] = []

        zeros = np.zeros(matrix.size)
        self.point = self._centred(Point(zeros, 0.0, zeros))
        slopes = risk.pull(self.point.f) / risk.costs
        self._slope_unit = math.sqrt(np.average(slopes**2, weights=risk.costs)) or 1.0
        self.violation = math.inf

    def objective(self, point: Point) -> float:
        return 0.5 * float(point.beta @ point.fitted) + self._risk.value(point.f)

    def start_from(self, beta: Floats) -> None:
        """Begin at any β instead of the best constant, if it is better."""
        if self._settings.fit_intercept:
            beta = beta - beta.sum() * self._risk.costs / self._risk.costs.sum()
        point = Point(beta, self.point.intercept, self._matrix.times(beta))
        if math.isfinite(self.objective(point)):
            self.point = min(self.point, self._centred(point), key=self.objective)

    def solve(self) -> Status:
        risk, tol = self._risk, float(self._settings.tol)
        lowest = least = math.inf
        width, forcing, idle, travel = 0.0, _FORCING, 0, 0.0
        while True:
            f = self.point.f
            residual = risk.pull(f) - self.point.beta
            # A flat loss gets a curvature too small to matter, so that W can be inverted.
            flat = 1e-6 * np.minimum(1 / (self._kernel_size * len(f)), risk.costs)
            width = max(width, 1e-7 * risk.unit, 1e-9 * float(np.abs(f).max()))
            curvature = np.fmax(risk.curvature(f, width), flat)
            scales = self._scales(curvature)
            self.violation = float(np.abs(residual / scales).max())
            objective = self.objective(self.point)
            if not math.isfinite(objective + self.violation):
                raise ValueError("The objective overflowed. Scale y and the features, or lower C.")
            if self.violation <= tol:
                # Kβ is a sum over all steps. If their rounding could matter, take it afresh.
                if 1e-15 * travel * self._kernel_size * (curvature / scales).max() < 0.01 * tol:
                    self._report(objective)
                    return Status.OPTIMAL
                self.point = self.point._replace(fitted=self._matrix.times(self.point.beta))
                travel, idle = 0.0, idle + 1
                continue
            self._report(objective)
            improved = objective < lowest - 1e-12 * abs(objective) or self.violation < 0.5 * least
            idle = 0 if improved else idle + 1
            lowest, least = min(lowest, objective), min(least, self.violation)
            if (status := self._limit()) is not None:
                return status
            if idle >= _IDLE_STEPS:
                return Status.STALLED

            step, left = self._step(residual, curvature, scales, forcing)
            length = self._length(step, objective, residual / scales, scales)
            self.point = self.point.moved(step, length)
            travel += length * float(np.abs(step.beta).sum())
            width = 0.25 * length * math.sqrt(np.mean(step.f**2))
            # The next equations are worth solving as exactly as these foretold the new residual.
            surprise = (risk.pull(self.point.f) - self.point.beta - left) / scales
            forcing = min(_FORCING, _norm(surprise) / _norm(residual / scales))
            if length < 1:
                self.point, forcing = self._centred(self.point), _FORCING

    def _scales(self, curvature: Floats) -> Floats:
        """What each residual is measured in. r/c is an error in ℓ′, which alone would be too lax
        where a large C makes every ℓ′ small; r/(W + 1/k) is the error in f that goes with it."""
        in_f = self._risk.unit * (curvature + 1 / self._kernel_size)
        return np.minimum(self._slope_unit * self._risk.costs, in_f)

    def _centred(self, point: Point) -> Point:
        shift = self._risk.best_shift(point.f) if self._settings.fit_intercept else 0.0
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
        best, since_best = math.inf, 0
        while (latest := next(iterates, None)) is not None:
            step, left = latest
            share, change = _norm(left / scales) / size, step.f
            descends = (step.beta + curvature * change - 2 * residual) @ change < 0
            solved = np.abs(left / scales).max() <= 0.9 * self._settings.tol
            if share <= 1e-10 or (solved and share < 0.5) or (descends and share <= forcing):
                break
            best, since_best = (share, 0) if share < 0.9 * best else (best, since_best + 1)
            if self._limit() is not None or since_best > 200:
                break
            if self._grow_if_slow(curvature):
                iterates = self._conjugate_gradients(step, left, curvature)
        return step, left

    def _grow_if_slow(self, curvature: Floats) -> bool:
        """Double the rank once the products since the last time have cost more than that would."""
        patience = 10 + 0.4 * self._preconditioner.rank**2 / self._matrix.size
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
            product = self._matrix.times(direction)
            self.products += 1
            image = direction / curvature + product
            length = energy / float(direction @ image)
            step = step.moved(Point(direction, 0.0, product), length)
            gradient, previous, started = gradient - length * image, energy, True

    def _length(self, step: Point, objective: float, errors: Floats, scales: Floats) -> float:
        """How much of the step to take."""
        start, change = self.point, step.f

        def residual(length: float) -> Floats:
            point = start.moved(step, length)
            return self._risk.pull(point.f) - point.beta

        def slope(length: float) -> float:
            return -float(residual(length) @ change)

        gain = objective - self.objective(start.moved(step, 1.0))
        initial, noise = slope(0.0), 1e-12 * abs(objective)
        if initial < -noise and step.beta @ step.fitted > -noise:
            return 1.0 if gain >= -0.1 * initial else crossing(slope, 0.0, 1.0, 1e-2)
        # The objective is no guide where K is singular or indefinite, but the residual is.
        for length in 0.5 ** np.arange(20):
            if _norm(residual(length) / scales) < _norm(errors):
                return float(length)
        return 0.0


def _norm(vector: Floats) -> float:
    return math.sqrt(vector @ vector)
