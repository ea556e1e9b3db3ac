"""Kernel models with a differentiable loss ℓ, one problem at a time.

With the costs c = C·weight, the optimum has β = -cℓ′(f), and Σβ = 0 if the intercept is free. That
condition takes the place of complementary slackness.

Any γ = -cℓ′(g) that sums to zero bounds the minimum from below by Σ cℓ(g) + γᵀg - ½γᵀKγ, because
each loss lies above its tangent at g. This needs no conjugate, so it serves a user's loss too.
"""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import numpy as np

from .. import _core
from .._control import Control
from .._dual import Floats, Integers
from .._model import Model
from .._problems import Task, class_pairs
from .._settings import Settings
from ..losses.functions import select_loss
from ..losses.matrix import KernelMatrix
from ..losses.risk import Gauge, Risk, unit_of
from .report import FEASIBLE, Report, combine, summarise
from .samples import Samples, hinge_samples, tube_layers, tube_samples


def judge(
    name: str, model: Model, X: Any, task: Task, runs: list[Integers], tol: float, control: Control
) -> Report:
    """`runs` has the rows of each of the model's classes."""
    settings, pairs = model.settings, class_pairs(len(runs))
    loss, gram = select_loss(settings), _core.Gram(model.kernel, X, 0)
    column = model.support_places(len(task.weights))

    def problem(number: int) -> Report:
        if model.classes is None:
            rows, y, slots = task.rows, task.targets[task.rows], np.zeros(len(task.rows), np.int64)
        else:
            first, second = pairs[number]
            rows = np.concatenate([runs[first], runs[second]])
            order = rows.argsort()
            is_first, rows = order < len(runs[first]), rows[order]
            y, slots = np.where(is_first, 1.0, -1.0), np.where(is_first, second - 1, first)
        beta, found = np.zeros(len(rows)), column[rows] >= 0
        beta[found] = model.dual_coef[slots[found], column[rows[found]]]
        risk = Risk(loss, y, settings.C * task.weights[rows], unit_of(settings, y))
        matrix = KernelMatrix(gram, model.kernel, X, rows, control)
        try:
            with np.errstate(all="ignore"):
                return _report(name, settings, tol, risk, matrix, beta, model.intercept[number])
        except OverflowError as error:
            raise model.kernel.explain(error) from error.__cause__

    if model.classes is None:
        return problem(0)
    reports = map(problem, range(len(pairs)))
    return combine(reports, model.classes[pairs], samples_of=lambda k: problem(k).samples)


def _report(
    name: str,
    settings: Settings,
    tol: float,
    risk: Risk,
    matrix: KernelMatrix,
    beta: Floats,
    intercept: float,
) -> Report:
    fitted = matrix.times(beta)
    f, norm = fitted + intercept, float(beta @ fitted)
    gauge, residual = Gauge(settings, risk, matrix.diagonal), np.abs(risk.pull(f) - beta)
    # A loss with a box-shaped dual may come from the core, whose tol is on ℓ′ alone.
    scales = gauge.slope_scales if risk.box else gauge.scales(gauge.curvature(f))
    violation = np.nan_to_num(residual / scales, nan=math.inf, posinf=math.inf)
    samples, edges = _by_margin(settings, tol, risk, matrix.samples, beta, f)
    zeros = np.zeros(len(f))
    samples = replace(samples, margin_residual=residual, slack_residual=zeros, violation=violation)

    size = np.abs(beta).sum() + tol * scales.sum()  # where β should be 0, its sum is only noise
    infeasibility = abs(beta.sum()) / size if settings.fit_intercept else abs(intercept)
    figures: dict[str, Any] = {
        "optimal": violation.max() <= tol and infeasibility <= FEASIBLE,
        "infeasibility": infeasibility,
    }
    if settings.kind == "loss_classifier":
        figures["geometric_margin"] = 1 / np.sqrt(norm)
    primal = norm / 2 + risk.value(f)
    if infeasibility <= FEASIBLE and _is_in_box(risk, beta):
        assert risk.box is not None
        dual = float(risk.costs @ risk.box.gain(beta / risk.costs, risk.y)) - norm / 2
    else:
        dual = _tangent_bound(settings, risk, matrix, f) if math.isfinite(primal) else -math.inf
    return summarise(name, tol, samples, primal, dual, edges=edges, **figures)


def _is_in_box(risk: Risk, beta: Floats) -> bool:
    """Whether β is itself a point of the dual, which saves a kernel product."""
    if risk.box is None:
        return False
    low, high = risk.box.limits(risk.y)
    return bool(((low * risk.costs <= beta) & (beta <= high * risk.costs)).all())


def _tangent_bound(settings: Settings, risk: Risk, matrix: KernelMatrix, f: Floats) -> float:
    g = f + risk.best_shift(f) if settings.fit_intercept else f
    gamma = risk.pull(g)
    return risk.value(g) + float(gamma @ (g - matrix.times(gamma) / 2))


def _by_margin(
    settings: Settings, tol: float, risk: Risk, rows: Integers, beta: Floats, f: Floats
) -> tuple[Samples, tuple[float, ...]]:
    """The rows, and the edges that give their categories: yf = 1, or Huber's ±δ, or y = f."""
    reach = risk.box.high if risk.box else 1.0 if settings.loss == "logistic" else math.inf
    bound = reach * risk.costs
    if settings.kind == "loss_classifier":
        margin = risk.y * f
        return hinge_samples(rows, risk.y * beta + 0.0, bound, margin, margin - 1, tol), (1.0,)
    edge = reach if math.isfinite(reach) else 0.0
    layers = tube_layers(rows, beta, bound, risk.y - f, edge, tol * risk.unit)
    return tube_samples(layers), (-edge, edge)
