"""Pegasos: sub-gradient descent on λ/2 ‖w‖² + the mean hinge loss, with λ = 1/(nC)."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _checks, _linear
from .._control import Control
from .._dual import Floats, Integers
from .._progress import Progress
from .kernel_dual import soft_margin_dual
from .model import Report
from .objective import Objective, make_objective
from .settings import LinearSettings
from .training import explained_overflow

LEARNING_RATES = ("pegasos", "shifted", "invscaling", "constant")


class PegasosSettings(NamedTuple):
    """The parameters of `PegasosClassifier`."""

    C: float = 1.0
    batch_size: int | None = 1
    fit_intercept: bool = True
    average: bool = True
    learning_rate: str = "pegasos"
    eta0: float | None = None
    power_t: float = 0.5
    shuffle: bool = True
    class_weight: Any = None
    stream_size: int | None = None
    tol: float | None = 0.01
    max_iter: int = 1000
    max_time: float | None = None
    seed: int = 0
    n_jobs: int | None = None
    verbose: bool | int = False

    def check(self) -> None:
        """Raise a ValueError that names the first bad parameter."""
        _checks.check_number("C", self.C)
        for name in ("batch_size", "stream_size"):
            if getattr(self, name) is not None:
                _checks.check_integer(name, getattr(self, name), low=1)
        for name in ("eta0", "tol"):
            if getattr(self, name) is not None:
                _checks.check_number(name, getattr(self, name))
        for name in ("fit_intercept", "average", "shuffle"):
            _checks.check_flag(name, getattr(self, name))
        _checks.check_choice("learning_rate", self.learning_rate, LEARNING_RATES)
        _checks.check_number("power_t", self.power_t, high=1.0, ends="[]")
        _checks.check_class_weight(self.class_weight)
        _checks.check_integer("max_iter", self.max_iter, low=1)
        _checks.check_run_options(self.n_jobs, self.max_time, self.verbose)

    def objective(
        self, n_samples: int, y: Any, sample_weight: Any, classes: NDArray[Any] | None = None
    ) -> Objective:
        """The labels and weights. C is left out of the costs: it is in λ."""
        hinge = LinearSettings("hinge", fit_intercept=False, class_weight=self.class_weight)
        return make_objective(hinge, n_samples, y, sample_weight, classes)


class Schedule(NamedTuple):
    """Step t has the length scale / (t + shift) ** power, and the intercept's is a multiple."""

    regularisation: float
    scale: float
    shift: float
    power: float
    intercept_rate: float
    batch: int
    average: bool
    shuffle: bool


class Walk(NamedTuple):
    """Where the descent has got to, for f(x) = w·(x - centre) + b."""

    current: Floats
    """(functions, features + 1): w, then b."""
    mean: Floats
    steps: Integers
    centre: Floats
    spread: float
    """The mean of ‖x - centre‖², which sets the scale of the steps."""
    rows_seen: int = 0

    def functions(self, average: bool) -> tuple[Floats, Floats]:
        """The coefficients and intercepts."""
        weights = self.mean if average else self.current
        return weights[:, :-1].copy(), weights[:, -1] - (weights[:, :-1] * self.centre).sum(axis=1)


def descend(
    settings: PegasosSettings, X: Any, objective: Objective, walk: Walk | None, *, streaming: bool
) -> tuple[Walk, Report, Floats]:
    """Continue from `walk`, which is left unchanged: to the end, or for one pass if `streaming`.

    Also returns ½‖w‖² + C Σ loss after each pass, as (passes, functions); empty if `streaming`.
    """
    n, count = X.shape[0], objective.n_functions
    with Progress(settings.n_jobs, settings.max_time, settings.verbose, count) as progress:
        if walk is None:
            walk = _first_walk(settings, X, objective, Control(progress.threads))
        seen = walk.rows_seen + n if streaming else n
        total = (settings.stream_size or seen) if streaming else n
        schedule = _schedule(settings, total, n, walk.spread)
        current, mean = walk.current.copy(), walk.mean.copy()
        seed = (settings.seed + int(walk.steps[0])) % 2**64
        limits = (0.0, 1) if streaming else (float(settings.tol or 0), int(settings.max_iter))
        with explained_overflow(current):
            bounds = np.zeros(count)
            for k in range(count if limits[0] else 0):
                bound = _lower_bound(settings, X, *objective.terms(k), progress.control())
                bounds[k] = bound * schedule.regularisation
            arguments = current, mean, bounds, *limits, seed, not streaming, progress.control()
            report, steps, histories = _linear.pegasos(X, objective, schedule, walk, *arguments)
        progress.advance(count)
    # A function that finished early keeps its last value.
    history = np.empty((max(map(len, histories)), count))
    for column, values in zip(history.T, histories, strict=True):
        column[: len(values)], column[len(values) :] = values, values[-1] if values else np.nan
    walk = walk._replace(current=current, mean=mean, steps=steps, rows_seen=seen)
    return walk, Report(*report), history / schedule.regularisation


def _lower_bound(
    settings: PegasosSettings, X: Any, signs: Floats, weights: Floats, control: Control
) -> float:
    """Sub-gradient descent cannot tell how far it is from the minimum. A dual solver can, for the
    cost of a few dozen passes."""
    caps = settings.C * weights
    beta = soft_margin_dual(
        X, signs, caps, settings.fit_intercept, (settings.tol or 1) / 10, control
    )
    return float(beta @ signs - np.square(_linear.combine(X, beta[None], control)).sum() / 2)


def _first_walk(settings: PegasosSettings, X: Any, objective: Objective, control: Control) -> Walk:
    shares = objective.costs / (objective.costs.sum() or 1.0)
    centre = np.zeros(X.shape[1])
    with explained_overflow(centre):
        if settings.fit_intercept:
            centre[:] = _linear.combine(X, shares[None], control, precise=False)[0]
        square = float(np.sum(shares * _linear.squared_norms(X, control)))
    spread = max(square - float(np.square(centre).sum()), 1e-12 * square) or 1.0
    current, mean = np.zeros((2, objective.n_functions, X.shape[1] + 1))
    return Walk(current, mean, np.zeros(objective.n_functions, np.int64), centre, spread)


def _schedule(settings: PegasosSettings, total: int, n: int, spread: float) -> Schedule:
    regularisation = 1 / (total * float(settings.C))
    # The intercept steps like the weight of a feature with a tenth of the rows' squared length. The
    # second term lets it travel a distance of 1 where a tiny C keeps w near 0, and all that pulls
    # it is a difference of tol between the classes' shares.
    intercept_rate = (0.1 * spread + 50 * regularisation) * bool(settings.fit_intercept)
    # By default a step changes its own row's score by about 1.
    eta0 = float(settings.eta0 or 1 / (spread + 10 * regularisation))
    scale, shift, power = {
        "pegasos": (1 / regularisation, 0.0, 1.0),
        "shifted": (1 / regularisation, 1 / (regularisation * eta0), 1.0),
        "invscaling": (eta0, 0.0, float(settings.power_t)),
        "constant": (eta0, 0.0, 0.0),
    }[settings.learning_rate]
    batch = int(settings.batch_size or n)
    flags = bool(settings.average), bool(settings.shuffle)
    return Schedule(regularisation, scale, shift, power, intercept_rate, batch, *flags)
