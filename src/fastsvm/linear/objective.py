"""What a linear fit minimises, with its value and that of its dual.

Each function f(x) = w·x + bias·w₀ has the objective penalty(w, w₀) + Σ costᵢ·lossᵢ. As in
LIBLINEAR, the intercept is the weight of a constant feature, and is penalised with the rest.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _checks, _linear
from .._control import Control
from .._dual import Floats, Integers
from .._problems import check_targets, require_two_classes
from .settings import LinearSettings


class Objective(NamedTuple):
    """The problems of one fit: one for each function, or one for all if `joint`."""

    targets: Floats
    """Each row's y, or its index in `classes`."""
    costs: Floats
    """Each row's C times its weight."""
    positives: Integers
    """The class that each function scores as +1. Empty in regression."""
    boosts: Floats
    """For each function, a further factor on the costs of that class."""
    squared: bool
    l1: bool
    joint: bool
    epsilon: float
    bias: float
    """The value of the constant feature; 0 without an intercept."""
    classes: NDArray[Any] | None = None

    @property
    def n_functions(self) -> int:
        return max(1, len(self.positives))

    def terms(self, k: int) -> tuple[Floats, Floats]:
        """Function k's targets (±1 for a classifier) and costs."""
        if self.classes is None:
            return self.targets, self.costs
        positive = self.targets == self.positives[k]
        return np.where(positive, 1.0, -1.0), self.costs * np.where(positive, self.boosts[k], 1.0)

    def weights(self, coef: Floats, intercept: Floats) -> Floats:
        """(functions, features), followed by the constant feature's column if there is one."""
        columns = np.column_stack([coef, intercept / self.bias]) if self.bias else coef
        return np.array(columns, order="C")  # scikit-learn's coef_ is stored by columns

    def split(self, weights: Floats) -> tuple[Floats, Floats]:
        """The inverse of `weights`."""
        if not self.bias:
            return weights, np.zeros(len(weights))
        return np.ascontiguousarray(weights[:, :-1]), self.bias * weights[:, -1]

    def margins(self, scores: Floats) -> Floats:
        """(problems, rows), from the scores (functions, rows): y·f for a classifier, the lead of
        the right class if `joint`, and the residual in regression."""
        if self.classes is None:
            return self.targets - scores
        own = self.targets == self.positives[:, None]
        if not self.joint:
            return np.where(own, scores, -scores)
        return np.asarray(scores.T[own.T] - np.where(own, -np.inf, scores).max(axis=0))[None]

    def slacks(self, margins: Floats) -> Floats:
        excess = np.abs(margins) - self.epsilon if self.classes is None else 1 - margins
        return np.maximum(excess, 0.0)

    def primal(self, weights: Floats, scores: Floats) -> Floats:
        """Each problem's objective."""
        losses = self.slacks(self.margins(scores)) ** (2 if self.squared else 1)
        penalties = np.abs(weights).sum(axis=1) if self.l1 else 0.5 * np.square(weights).sum(axis=1)
        if self.joint:
            return np.asarray(penalties.sum() + losses @ self.costs)
        return np.asarray(penalties + [loss @ self.terms(k)[1] for k, loss in enumerate(losses)])

    def dual(self, X: Any, beta: Floats, control: Control) -> Floats:
        """A lower bound on each problem's minimum, from any feasible β (functions, rows)."""
        sums = self.weights(_linear.combine(X, beta, control), self.bias**2 * beta.sum(axis=1))
        if self.joint:
            earned = beta[self.targets.astype(np.int64), np.arange(beta.shape[1])].sum()
            return np.array([earned - 0.5 * np.square(sums).sum()])
        values = np.empty(len(beta))
        for k, (row, w) in enumerate(zip(beta, sums, strict=True)):
            targets, costs = self.terms(k)
            # The L1 penalty's dual asks for ‖Σ βx‖∞ ≤ 1 where the other pays ½‖Σ βx‖².
            scaled = row / max(1.0, np.abs(w).max()) if self.l1 else row
            values[k] = scaled @ targets - self.epsilon * np.abs(scaled).sum()
            values[k] -= 0.0 if self.l1 else 0.5 * (w @ w)
            if self.squared:
                values[k] -= np.sum(np.square(scaled[costs > 0]) / costs[costs > 0]) / 4
        return values


def make_objective(
    settings: LinearSettings,
    n_samples: int,
    y: Any,
    sample_weight: Any = None,
    classes: NDArray[Any] | None = None,
) -> Objective:
    """Check y and the weights. `classes`, if given, are sorted and need not all occur in y."""
    sample_weight = _checks.check_sample_weight(sample_weight, n_samples)
    y = check_targets(y, n_samples, settings.classifies)
    costs = np.full(n_samples, float(settings.C))
    if sample_weight is not None:
        costs *= sample_weight
    bias = float(settings.intercept_scaling) if settings.fit_intercept else 0.0
    if not settings.classifies:
        none = np.empty(0, np.int64), np.empty(0)
        return Objective(y, costs, *none, settings.squared, False, False, settings.epsilon, bias)

    classes, labels = _encode(y, sample_weight, classes)
    factors = _checks.class_weights(settings.class_weight, classes, labels, sample_weight)
    binary = len(classes) == 2
    positives = np.arange(binary, len(classes), dtype=np.int64)
    # One-vs-rest weights only the class that stands alone, as LIBLINEAR does.
    if settings.class_weight is not None and (binary or settings.joint):
        costs *= factors[labels]
        factors = np.ones(len(classes))
    if settings.joint and binary:
        costs *= 2  # the two functions are ±f/2, which leaves a hinge with half the penalty
    l1 = settings.penalty == "l1" and not settings.joint
    form = settings.squared, l1, settings.joint and not binary, 0.0, bias
    return Objective(
        labels.astype(np.float64), costs, positives, factors[positives], *form, classes
    )


def _encode(
    y: NDArray[Any], sample_weight: Floats | None, classes: NDArray[Any] | None
) -> tuple[NDArray[Any], Integers]:
    """The classes that have some weight, and each row's index among them."""
    counted = y if sample_weight is None else y[sample_weight > 0]
    if classes is None:
        classes = _distinct(counted)
    elif not (known := np.isin(counted, classes)).all():
        stray = counted[~known][:1].tolist()[0]
        raise ValueError(f"y has the label {stray!r}, which is not one of {classes.tolist()}.")
    require_two_classes(len(classes), len(counted), len(y))
    if len(classes) == 2:
        return classes, (y == classes[1]).astype(np.int64)
    return classes, np.minimum(classes.searchsorted(y), len(classes) - 1)


def _distinct(y: NDArray[Any]) -> NDArray[Any]:
    """np.unique, without the sort if there are just two numbers."""
    if y.dtype.kind in "fiub":
        low, high = y.min(), y.max()
        if np.count_nonzero(y == low) + np.count_nonzero(y == high) == len(y):
            return np.array([low, high])
    return np.unique(y)
