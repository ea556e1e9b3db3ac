"""The losses ℓ(y, f), each with what its solver needs: a derivative, a box-shaped dual, or both."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._dual import Floats
from .._settings import Settings

Elementwise = Callable[[Floats, Floats], Floats]


class Box(NamedTuple):
    """A loss that is  max of  a·(y - f) - epsilon·|a| - ½ ridge·a²  over  low ≤ a ≤ high.

    The maximiser is β/c, so the dual is the core's problem. In classification the limits are those
    of y·a.
    """

    low: float
    high: float
    ridge: float = 0.0
    epsilon: float = 0.0
    by_label: bool = False

    def limits(self, y: Floats) -> tuple[Floats, Floats]:
        """The range of a at each target."""
        flipped = (y < 0) & self.by_label
        return np.where(flipped, -self.high, self.low), np.where(flipped, -self.low, self.high)

    def gain(self, a: Floats, residual: Floats) -> Floats:
        """The expression that is maximised."""
        return a * (residual - 0.5 * self.ridge * a) - self.epsilon * np.abs(a)

    def maximiser(self, y: Floats, f: Floats) -> Floats:
        excess = y - f - np.clip(y - f, -self.epsilon, self.epsilon)
        low, high = self.limits(y)
        if self.ridge:
            return np.minimum(np.maximum(excess / self.ridge, low), high)
        return np.where(excess > 0, high, np.where(excess < 0, low, 0.0))


class Loss(NamedTuple):
    value: Elementwise
    slope: Elementwise | None
    """∂ℓ/∂f, or None if the loss has a corner."""
    box: Box | None = None


def select_loss(settings: Settings) -> Loss:
    """The loss that checked settings name."""
    if callable(settings.loss):
        return _users(settings.loss, -1.0 if settings.kind == "loss_classifier" else 1.0)
    if settings.loss == "logistic":
        return Loss(lambda y, f: np.logaddexp(0.0, -y * f), _logistic_slope)
    box = {
        "hinge": Box(0.0, 1.0, by_label=True),
        "squared_hinge": Box(0.0, math.inf, ridge=0.5, by_label=True),
        "squared": Box(-math.inf, math.inf, ridge=1.0),
        "huber": Box(-settings.delta, settings.delta, ridge=1.0),
        "epsilon_insensitive": Box(-1.0, 1.0, epsilon=settings.epsilon),
        "quantile": Box(settings.quantile - 1, settings.quantile),
    }[settings.loss]
    slope = (lambda y, f: -box.maximiser(y, f)) if box.ridge else None
    return Loss(lambda y, f: box.gain(box.maximiser(y, f), y - f), slope, box)


def _logistic_slope(y: Floats, f: Floats) -> Floats:
    return np.asarray(-y / (1 + np.exp(np.minimum(y * f, 700.0))))


def _users(function: Callable[[Floats, Floats], Any], sign: float) -> Loss:
    """A problem's +1 is its first class, and a user's is the second; `sign` converts."""

    def call(y: Floats, f: Floats) -> tuple[Floats, Floats]:
        with np.errstate(all="ignore"):  # a trial step may overflow, and is then shortened
            result = function(sign * y, sign * f)
        is_pair = isinstance(result, (tuple, list)) and len(result) == 2
        if not is_pair or any(np.shape(part) != f.shape for part in result):
            raise ValueError(
                "loss(y, f) must return a pair of arrays with one entry for each row: the loss, "
                "and its derivative with respect to f."
            )
        return np.asarray(result[0], np.float64), sign * np.asarray(result[1], np.float64)

    return Loss(lambda y, f: call(y, f)[0], lambda y, f: call(y, f)[1])
