"""The linear estimators, ours and scikit-learn's, judged by the duality gap.

A linear model is w alone, so the multipliers come from solving the dual afresh. The solver is not
trusted for more than that: any feasible multipliers bound the minimum from below, and both
objectives are evaluated here.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .. import _checks
from .._control import Control
from .._dual import Floats, Integers
from .._resources import thread_count
from ..linear import LinearModel, LinearSettings
from ..linear.kernel_dual import soft_margin_dual
from ..linear.objective import Objective, make_objective
from ..linear.training import minimise
from .advice import on_features
from .report import Report, combine, summarise
from .samples import Samples, hinge_samples, tube_layers, tube_samples

_SHARPER = 1e-4
"""The dual is solved to this share of tol, so that the gap is nearly all the model's."""
_FINEST = 1e-13


def diagnose_estimator(
    estimator: Any, X: Any, y: Any, sample_weight: Any, tol: float | None
) -> Report:
    from sklearn.utils.validation import check_is_fitted

    from ..estimators._inputs import class_labels, prediction_matrix, real_targets

    check_is_fitted(estimator)
    fitted = vars(estimator)
    given = {name: fitted[name] for name in LinearSettings._fields if fitted.get(name) is not None}
    free_intercept = "loss" not in given  # Pegasos
    settings = LinearSettings("hinge", tol=0.01)._replace(**given)
    coef = estimator.coef_
    coef = np.atleast_2d(
        np.asarray(coef.toarray() if _checks.is_sparse(coef) else coef, np.float64)
    )
    intercept = np.zeros(len(coef)) + estimator.intercept_
    report = diagnose_linear_model(
        LinearModel(settings, coef, intercept, fitted.get("classes_")),
        prediction_matrix(estimator, X),
        (class_labels if settings.classifies else real_targets)(estimator, y),
        sample_weight,
        tol=tol,
        n_jobs=settings.n_jobs,
        feature_names=fitted.get("feature_names_in_"),
        free_intercept=free_intercept,
    )
    origin = "sklearn.svm." if type(estimator).__module__.startswith("sklearn.") else ""
    return replace(report, model=origin + type(estimator).__name__)


def diagnose_linear_model(
    model: LinearModel,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    *,
    tol: float | None = None,
    n_jobs: int | None = None,
    feature_names: Sequence[str] | None = None,
    free_intercept: bool = False,
) -> Report:
    """`diagnose` for a plain `LinearModel`, without scikit-learn. Its classes must be sorted.

    With `free_intercept`, the loss is the hinge and the intercept is not penalised.
    """
    tol = float(model.settings.tol if tol is None else tol)
    settings = model.settings._replace(tol=max(tol * _SHARPER, _FINEST), max_iter=2000)
    if not (_checks.all_finite(model.coef) and _checks.all_finite(model.intercept)):
        raise ValueError("The model is damaged: its coefficients or intercepts are not finite.")
    X, control = _checks.as_matrix(X), Control(thread_count(n_jobs))
    scores = model.decision_values(X, control).T
    objective = make_objective(settings, X.shape[0], y, sample_weight, model.classes)
    if free_intercept:
        objective = objective._replace(bias=0.0)
    weights, beta = objective.weights(model.coef, model.intercept), np.zeros(scores.shape)
    if free_intercept:
        for k in range(len(beta)):
            signs, caps = objective.terms(k)
            beta[k] = soft_margin_dual(
                X, signs, caps, settings.fit_intercept, settings.tol, control
            )
    else:
        minimise(X, objective, settings, weights.copy(), beta, False, control)
    primal, dual = objective.primal(weights, scores), objective.dual(X, beta, control)
    if settings.joint and not objective.joint:  # two classes; see make_objective
        primal, dual = primal / 2, dual / 2

    rows = np.flatnonzero(objective.costs)
    name = "LinearSVC" if settings.classifies else "LinearSVR"
    edges = (1.0,) if settings.classifies else (-settings.epsilon, settings.epsilon)
    reports = []
    for k, margins in enumerate(objective.margins(scores)):
        # The scores are off by about the square root of the objective's error.
        samples = _samples(objective, k, rows, beta, margins[rows], math.sqrt(tol) / 10)
        figures: dict[str, Any] = {"criterion": "relative_gap", "edges": edges}
        if not settings.classifies:
            figures["epsilon"] = settings.epsilon
        elif not objective.joint:
            length = math.sqrt(np.square(model.coef[k]).sum())
            figures["geometric_margin"] = 1 / length if length else math.inf
        reports.append(summarise(name, tol, samples, primal[k], dual[k], **figures))
    report = reports[0]
    if model.classes is not None and not objective.joint:
        report = combine(reports, model.classes)
    advice = [*on_features(X, rows, feature_names)]
    if not report.optimal:
        advice.insert(
            0,
            "If these are the training data and weights, training ended short of this tolerance. "
            "Fit again with a larger max_iter, no max_time, or a smaller tol.",
        )
    return replace(report, advice=tuple(advice))


def _samples(
    objective: Objective, k: int, rows: Integers, beta: Floats, margin: Floats, band: float
) -> Samples:
    """Problem k's rows: the model's margins beside the optimum's multipliers."""
    if objective.joint:
        own, costs = beta[objective.targets[rows].astype(np.int64), rows], objective.costs[rows]
    else:
        own, costs = beta[k, rows], objective.terms(k)[1][rows]
    bound = np.full(len(rows), math.inf) if objective.squared else costs
    if objective.classes is None:
        samples = tube_samples(tube_layers(rows, own, bound, margin, objective.epsilon, band))
    else:
        samples = hinge_samples(rows, np.abs(own), bound, margin, margin - 1, band)
    if not objective.squared:
        return samples
    # A squared loss has no bound on α, and asks for α = 2·cost·slack instead.
    wanted = np.divide(samples.alpha, 2 * costs, out=samples.slack.copy(), where=costs > 0)
    return replace(samples, violation=np.abs(samples.slack - wanted))
