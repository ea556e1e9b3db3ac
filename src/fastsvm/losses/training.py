"""Which solver a loss gets: the core for a box-shaped dual, or Newton's method."""

from __future__ import annotations

import math
from functools import cache
from typing import Any

import numpy as np

from .. import _core
from .._control import Control
from .._dual import Duals, Floats, Solutions, Stopping
from .._formulations import Answer, decode, restart
from .._problems import Problems
from .._progress import Progress
from .._resources import cache_bytes
from .._settings import CLASSIFIERS, Settings
from ..kernels import Kernel
from .functions import Box, Loss, select_loss
from .matrix import KernelMatrix
from .risk import Risk

_CORE_LOSSES = ("hinge", "squared_hinge", "epsilon_insensitive", "quantile")
"""These leave most coefficients on a bound, where SMO need not look at them."""


def factor_bytes(settings: Settings) -> int:
    """The part of `cache_size` that Newton's preconditioner may take from the kernel cache."""
    if settings.loss is None or settings.loss in _CORE_LOSSES:
        return 0
    return cache_bytes(settings.cache_size) // 3


def unit_of(settings: Settings, y: Floats, weights: Floats) -> float:
    """The scale of f: 1 for labels, and otherwise how far y is from a model without features."""
    if settings.kind in CLASSIFIERS:
        return 1.0
    centre = np.average(y, weights=weights) if settings.fit_intercept else 0.0
    size = float(np.abs(y).max()) or 1.0
    spread = math.sqrt(np.average(((y - centre) / size) ** 2, weights=weights))
    return size * spread if spread > 1e-14 else size


def solve_losses(
    settings: Settings,
    gram: _core.Gram,
    kernel: Kernel,
    X: Any,
    problems: Problems,
    start: Floats | None,
    progress: Progress,
    history: bool,
) -> tuple[Solutions, Answer]:
    """Solve a batch, from any coefficients `start`, and advance the progress bar over it."""
    loss = select_loss(settings)
    if settings.loss not in _CORE_LOSSES:
        with _blas().limit(limits=progress.threads), np.errstate(all="ignore"):
            return _by_newton(settings, loss, gram, kernel, X, problems, start, progress, history)
    assert loss.box is not None
    duals = box_duals(loss.box, problems, settings.C * problems.weights, settings.fit_intercept)
    if start is not None:
        restart(duals, start)
    unit = min(1.0, unit_of(settings, problems.targets, problems.weights))
    limits = float(settings.tol) * unit, int(settings.max_iter), bool(settings.shrinking)
    solutions = Solutions(*gram.solve(duals, Stopping(*limits, True, history), progress.control()))
    progress.advance(problems.size)
    solutions = solutions._replace(violation=solutions.violation / unit)
    answer = decode(settings, problems, duals, solutions)
    return solutions, answer._replace(epsilon=answer.epsilon + loss.box.epsilon)


def box_duals(box: Box, problems: Problems, costs: Floats, fit_intercept: bool) -> Duals:
    """min ½βᵀKβ + Σ (½ ridge·βᵢ²/cᵢ - yᵢβᵢ + epsilon·|βᵢ|), with each sign of β in its own layer
    if |β| appears."""
    y = problems.targets[None]
    lower, upper = (limit * costs for limit in box.limits(y))
    linear = -y
    if box.epsilon:
        linear = np.vstack([box.epsilon - y, -box.epsilon - y])
        lower, upper = np.vstack([np.zeros_like(y), lower]), np.vstack([upper, np.zeros_like(y)])
    group = np.zeros(linear.shape, np.int8) if fit_intercept else None
    diagonal = box.ridge / costs[None] if box.ridge else None
    variables = linear, lower, upper, np.zeros(linear.shape), group
    return Duals(problems.offsets, problems.samples, *variables, diagonal=diagonal)


def _by_newton(
    settings: Settings,
    loss: Loss,
    gram: _core.Gram,
    kernel: Kernel,
    X: Any,
    problems: Problems,
    start: Floats | None,
    progress: Progress,
    history: bool,
) -> tuple[Solutions, Answer]:
    from .newton import Newton  # it needs SciPy

    coef, fitted = np.zeros((2, len(problems.samples)))
    results, histories, values = [], [], 0
    for first, last in zip(problems.offsets[:-1], problems.offsets[1:], strict=True):
        part = slice(first, last)
        y, weights = problems.targets[part], problems.weights[part]
        risk = Risk(loss, y, settings.C * weights, unit_of(settings, y, weights))
        if callable(settings.loss):
            risk.check(np.zeros(len(y)))
        matrix = KernelMatrix(gram, kernel, X, problems.samples[part], Control(progress.threads))
        newton = Newton(settings, risk, matrix, factor_bytes(settings), progress)
        if start is not None:
            newton.start_from(start[part])
        status = newton.solve()
        coef[part], b, fitted[part] = newton.point
        # At the optimum, the dual as it is minimised is minus the primal.
        results.append((b, status, newton.violation, newton.history[-1][2], newton.products))
        histories.append(np.array(newton.history))
        values += matrix.values
        progress.advance(1)
    intercept, statuses, violation, objective, products = map(np.array, zip(*results, strict=True))
    zeros = np.zeros(problems.size)
    reports = statuses.astype(np.int8), violation, objective, products, values
    multipliers = np.column_stack([-intercept, zeros])
    solutions = Solutions(fitted, multipliers, *reports, histories if history else [])
    return solutions, Answer(coef, intercept, zeros + 1, zeros)


@cache
def _blas() -> Any:
    """The BLAS libraries of NumPy and SciPy, so that `n_jobs` binds them too."""
    import scipy.linalg  # noqa: F401
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")
