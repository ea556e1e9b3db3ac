"""The data's part of the objective, Σ cᵢ ℓ(yᵢ, fᵢ), for a differentiable loss."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from .._dual import Floats
from .._settings import CLASSIFIERS, Settings
from .functions import Box, Loss

_PROBES = (-1.0, -0.37, 0.0, 0.37, 1.0)


class Risk:
    """`unit` is the scale of f: see `unit_of`."""

    def __init__(self, loss: Loss, y: Floats, costs: Floats, unit: float) -> None:
        assert loss.slope is not None
        self._value, self._slope, self.box = loss.value, loss.slope, loss.box
        self.y, self.costs, self.unit = y, costs, unit

    def value(self, f: Floats) -> float:
        return float((self.costs * self._value(self.y, f)).sum())

    def pull(self, f: Floats) -> Floats:
        """-cℓ′(f), which β equals at the optimum."""
        return -self.costs * self._slope(self.y, f)

    def curvature(self, f: Floats, width: float) -> Floats:
        """The mean of cℓ″ over f ± width. It needs no second derivative, and a width like that of
        the coming step lets Newton's method see the joints of a piecewise loss before it meets
        them."""
        return (self.pull(f - width) - self.pull(f + width)) / (2 * width)

    def best_shift(self, f: Floats) -> float:
        """The constant to add to f that minimises the risk, so that the pulls sum to zero."""
        total = float(self.pull(f).sum())
        if total == 0:
            return 0.0
        direction = math.copysign(1.0, total)

        def slope(distance: float) -> float:
            return -direction * float(self.pull(f + direction * distance).sum())

        near, far = 0.0, min(self.unit, 1.0)
        while slope(far) < 0:
            near, far = far, 4 * far
            if far > 1e30 * self.unit:
                raise ValueError(
                    "The loss has no minimum on these targets: it keeps falling as the intercept "
                    "grows. Check the sign of its derivative, or set fit_intercept=False."
                )
        return direction * crossing(slope, near, far, 1e-14)

    def check(self, f: Floats) -> None:
        """Refuse a loss that, around f, is not finite, not convex or not true to its derivative.

        For a convex function, each chord's slope lies between the derivatives at its ends.
        """
        before = None
        for offset in sorted({0.0, *(p * size for p in _PROBES for size in (1.0, 0.01))}):
            at = f + offset * self.unit
            value, slope = self._value(self.y, at), self._slope(self.y, at)
            if offset == 0 and not np.isfinite(value + slope).all():
                row = np.isfinite(value + slope).argmin()
                raise ValueError(
                    f"The loss or its derivative is not finite at y={self.y[row]:g}, f={f[row]:g}. "
                    "It must be defined for every real f."
                )
            if before is not None:
                start, first_value, first_slope = before
                with np.errstate(all="ignore"):
                    chord = (value - first_value) / (at - start)
                    slack = 1e-6 * ((abs(value) + abs(first_value)) / (at - start) + abs(slope))
                    slack += 1e-9 * np.nanmedian(abs(slope))
                    wrong = (chord < first_slope - slack) | (chord > slope + slack)
                if wrong.any():
                    raise ValueError(
                        "The loss is not convex, or the second array that it returns is not its "
                        f"derivative with respect to f: a chord has the slope "
                        f"{chord[wrong][0]:.6g}, but the derivatives at its ends are "
                        f"{first_slope[wrong][0]:.6g} and {slope[wrong][0]:.6g}."
                    )
            before = at, value, slope


class Gauge:
    """What tol means for the residual r = -cℓ′(f) - β, in Newton's method and in `diagnose`."""

    def __init__(self, settings: Settings, risk: Risk, diagonal: Floats) -> None:
        self._risk, zeros = risk, np.zeros(len(diagonal))
        self.kernel_size = float(np.abs(diagonal).mean()) or 1.0
        self.best_constant = risk.best_shift(zeros) if settings.fit_intercept else 0.0
        if risk.box is not None:
            unit = tolerance_unit(settings, risk.box, risk.y) / risk.box.ridge
        else:
            noise = 1e-13 * np.abs(risk.pull(zeros) / risk.costs).min()
            unit = typical(risk.pull(zeros + self.best_constant) / risk.costs, noise) or 1.0
        self.slope_scales = unit * risk.costs
        """r over this is the error in ℓ′, as a share of a typical ℓ′."""

    def curvature(self, f: Floats, width: float = 0.0) -> Floats:
        """W. Where the loss is flat, it is too small to matter but can still be inverted."""
        risk = self._risk
        flat = 1e-6 * np.minimum(1 / (self.kernel_size * len(f)), risk.costs)
        width = max(width, 1e-7 * risk.unit, 1e-9 * float(np.abs(f).max()))
        return np.fmax(risk.curvature(f, width), flat)

    def scales(self, curvature: Floats) -> Floats:
        """What each residual is measured in. The error in ℓ′ alone would be too lax where a large
        C makes every ℓ′ small; r/(W + 1/k) is the error in f that goes with it."""
        return np.minimum(self.slope_scales, self._risk.unit * (curvature + 1 / self.kernel_size))


def tolerance_unit(settings: Settings, box: Box, y: Floats) -> float:
    """What tol is multiplied by, for a violation in the units of f."""
    return min(unit_of(settings, y), box.high if box.ridge else 1.0)


def unit_of(settings: Settings, y: Floats) -> float:
    """The scale of f: 1 for labels, and otherwise how far a typical target is from the median."""
    if settings.kind in CLASSIFIERS:
        return 1.0
    size = float(np.abs(y).max())
    return typical(y - np.median(y), 1e-13 * size) or size or 1.0


def typical(values: Floats, noise: float = 0.0) -> float:
    """The median size of the values above `noise`, which neither outliers nor zeros can move."""
    sizes = np.abs(values)
    sizes = sizes[sizes > noise]
    return float(np.median(sizes)) if len(sizes) else 0.0


def crossing(rising: Callable[[float], float], low: float, high: float, precision: float) -> float:
    """Where a function that rises from below 0 at `low` reaches 0. Overflow counts as above."""
    from scipy.optimize import brentq

    while not math.isfinite(end := rising(high)):
        middle = (low + high) / 2
        if not low < middle < high:
            return low
        low, high = (middle, high) if rising(middle) < 0 else (low, middle)
    if end <= 0:
        return high
    return float(brentq(rising, low, high, xtol=1e-16 * high, rtol=precision, disp=False))
