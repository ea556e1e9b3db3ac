"""Training: settings and data in, a `LinearModel` out."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from .. import _checks, _linear
from .._control import Control, Status
from .._dual import Floats
from .._progress import Progress
from .model import LinearModel, Report
from .objective import Objective, make_objective
from .settings import LinearSettings

SMALL_ENTRIES = 10_000
"""Up to this many entries, the solver aims far below tol: a few more steps cost microseconds."""


def train(
    settings: LinearSettings,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    *,
    start: LinearModel | None = None,
    keep_duals: bool = False,
) -> LinearModel:
    """Check everything and train. The caller shows `LinearModel.warning()`.

    `start` is an earlier model to begin from; one with other classes or features is ignored.
    """
    settings.check()
    X = _checks.finite_matrix(X)
    objective = make_objective(settings, X.shape[0], y, sample_weight)
    shape = objective.n_functions, X.shape[1]
    duals = np.zeros((shape[0], X.shape[0])) if keep_duals else None
    warm = start is not None and start.coef.shape == shape and _same_classes(start, objective)
    if start is not None and warm:
        weights = objective.weights(start.coef, start.intercept)
        if start.duals is not None:
            duals = _carried_over(start.duals, X.shape[0])
    else:
        weights = np.empty((shape[0], shape[1] + bool(objective.bias)))

    problems = 1 if objective.joint else shape[0]
    with Progress(settings.n_jobs, settings.max_time, settings.verbose, problems) as progress:
        report = minimise(X, objective, settings, weights, duals, warm, progress.control())
        progress.advance(problems)
    kept = duals if keep_duals else None
    return LinearModel(settings, *objective.split(weights), objective.classes, report, kept)


def minimise(
    X: Any,
    objective: Objective,
    settings: LinearSettings,
    weights: Floats,
    duals: Floats | None,
    warm: bool,
    control: Control,
) -> Report:
    """Write the answer into `weights` and `duals`, starting from them if `warm`."""
    tol = float(settings.tol)
    aim = min(tol, 1e-11) if _checks.stored_values(X).size <= SMALL_ENTRIES else tol
    limits = aim, int(settings.max_iter), settings.seed
    with explained_overflow(weights):
        report = Report(*_linear.fit(X, objective, *limits, weights, duals, warm, control))
    if np.count_nonzero(report.status):
        report.status[report.gap <= tol] = Status.OPTIMAL
    return report


@contextmanager
def explained_overflow(result: Floats) -> Iterator[None]:
    """Turn an overflow, in the block or in the result that it writes, into a ValueError."""
    try:
        yield
        if not _checks.all_finite(result):
            raise OverflowError
    except OverflowError:
        raise ValueError(
            "The fit overflowed float64: X, y, C or the weights have values that are too large. "
            "Scale the data (with StandardScaler, for example) or lower C."
        ) from None


def _same_classes(start: LinearModel, objective: Objective) -> bool:
    if start.classes is None or objective.classes is None:
        return start.classes is objective.classes
    return bool(start.classes.tolist() == objective.classes.tolist())


def _carried_over(duals: Floats, n_samples: int) -> Floats:
    """Rows that were appended start at 0. The solver moves each β into its new bounds."""
    carried = np.zeros((len(duals), n_samples))
    carried[:, : duals.shape[1]] = duals[:, :n_samples]
    return carried


def smallest_useful_c(X: Any, y: Any, loss: str, bias: float) -> float:
    """The C up to which the L1 penalty keeps every weight at 0.

    That holds while no weight's derivative at 0, which is C·loss'(0)·Σ yᵢxᵢ, exceeds 1.
    """
    X = _checks.finite_matrix(X)
    objective = make_objective(LinearSettings(), X.shape[0], y)
    steepest = 0.0
    for k in range(objective.n_functions):
        signs = objective.terms(k)[0]
        sums = _linear.combine(X, signs[None], Control())
        steepest = max(steepest, np.abs(sums).max(), bias * abs(signs.sum()))
    if steepest == 0:
        raise ValueError(
            "Ill-posed l1_min_c: no feature is correlated with y, so every C gives zero weights."
        )
    return float({"squared_hinge": 0.5, "log": 2.0}[loss] / steepest)
