"""An earlier model as the start of a new fit. `restart` then makes that start feasible."""

from __future__ import annotations

import math

import numpy as np

from ._dual import Duals, Floats
from ._model import Model
from ._problems import Problems, Task
from ._settings import Settings


def can_start_from(start: Model, settings: Settings, task: Task) -> bool:
    """Whether the model has this task's classes or, without classes, is of the same kind."""
    if start.classes is None or task.classes is None:
        return start.kind == settings.kind
    return bool(start.classes.tolist() == task.classes.tolist())


def carried_over(start: Model, settings: Settings, problems: Problems, duals: Duals) -> Floats:
    """An earlier model's coefficients, in the scale of the new problem."""
    coef = start.coef_at(problems)
    size = np.abs(coef)
    # A free margin's β is ρ · coef. Where ρ is unknown, Σ|β| is fixed by the problem instead.
    if settings.free_margin and start.record is not None and start.settings.free_margin:
        return np.asarray(coef * problems.expand(start.record.rho[problems.numbers]))
    if settings.free_margin:
        mass = np.maximum(problems.sums(size), np.finfo(np.float64).tiny)
        return np.asarray(
            coef / problems.expand(mass) * problems.expand(problems.sums(np.abs(duals.beta[0])))
        )
    if (
        settings.kind == "one_class"
        or start.kind != settings.kind
        or math.isinf(settings.C + start.settings.C)
    ):
        return coef
    # A coefficient on its bound follows C, and a free one does not. The two kinds balance each
    # other, so all go the way of the kind that has more mass.
    bounded = size >= start.settings.C * problems.weights
    follows = problems.expand(2 * problems.sums(size * bounded) > problems.sums(size))
    scaled = np.where(bounded, np.copysign(math.inf, coef), coef * (settings.C / start.settings.C))
    return np.where(follows, scaled, coef)
