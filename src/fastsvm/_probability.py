"""Probabilities: a sigmoid on each class pair's held-out scores, and their coupling."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._control import Status
from ._dual import Floats, Integers, Solutions, Stopping
from ._formulations import Answer, restart, soft_margin
from ._problems import BATCH_POSITIONS, Problems, Task, class_pairs
from ._progress import Progress
from ._settings import Settings

Mask = NDArray[np.bool_]

FOLDS = 5
_FOLD_TOL = 0.3
"""Folds start at the full solution, and their last digits do not move a sigmoid of two numbers."""
_BANDS = 20
_SPARE_ROWS = 2, 32
"""A fold has the support vectors and up to 2 · (their number) + 32 of the rows nearest to them."""
_MIN_PROBABILITY = 1e-7  # of one pair, as in LIBSVM; it keeps the coupling regular
_NEWTON_STEPS = 100


def assign_folds(task: Task, seed: int) -> Integers:
    """Each row's fold, class by class at random. The only row of a class is in none (-1)."""
    sizes = np.diff(task.class_offsets)
    keys = task.targets[task.rows] + np.random.default_rng(seed).random(len(task.rows))
    folds = np.full(len(task.targets), -1)
    folds[task.rows[keys.argsort()]] = np.arange(len(task.rows)) % FOLDS
    folds[task.rows[task.class_offsets[:-1][sizes == 1]]] = -1
    return folds


def calibrate(
    settings: Settings,
    gram: _core.Gram,
    task: Task,
    problems: Problems,
    answer: Answer,
    solutions: Solutions,
    folds: Integers,
    progress: Progress,
) -> tuple[Floats, Floats]:
    """The sigmoids' slopes and offsets for a solved batch.

    If a limit cuts a fold short, that goes into the status and violation of `solutions`.
    """
    scores = solutions.fitted / problems.expand(answer.rho) + problems.expand(answer.intercept)
    near = _near_margin(problems, answer.coef != 0, problems.targets * scores)
    held_out = scores.copy()
    _score_folds(settings, gram, problems, answer, solutions, near, folds, held_out, progress)

    weights = task.sample_weight
    weights = np.ones(len(scores)) if weights is None else weights[problems.samples]
    a, b = fit_sigmoids(problems, held_out, weights)
    # Held-out scores of a handful of rows can run against the labels. A sigmoid that reversed the
    # model would be worse than an optimistic one, and Platt's soft targets limit the optimism.
    if a.max() >= 0:
        sizes = problems.sums(problems.targets > 0), problems.sums(problems.targets < 0)
        unreliable = (a >= 0) & (np.minimum(*sizes) < 2 * FOLDS)
        a, b = np.where(unreliable, fit_sigmoids(problems, scores, weights), (a, b))
    return a, b


def _near_margin(problems: Problems, is_support: Mask, margins: Floats) -> Mask:
    """The positions that the folds train on, all with y·f under 2.

    The others keep the full model's score, which is exactly their leave-one-out score because they
    are not support vectors. A histogram of each problem's margins stands in for a sort.
    """
    band = (_BANDS * (margins - 1)).clip(0, _BANDS).astype(np.int64)
    cells = band + problems.expand(np.arange(problems.size) * (_BANDS + 1))
    counts = np.bincount(cells, minlength=problems.size * (_BANDS + 1)).reshape(problems.size, -1)
    allowed = (1 + _SPARE_ROWS[0]) * problems.sums(is_support) + _SPARE_ROWS[1]
    bands = (counts[:, :-1].cumsum(axis=1) <= allowed[:, None]).sum(axis=1)
    near: Mask = is_support | (band < problems.expand(bands))
    near[problems.offsets[:-1]] = True  # no problem may be empty
    return near


def _score_folds(
    settings: Settings,
    gram: _core.Gram,
    problems: Problems,
    answer: Answer,
    solutions: Solutions,
    near: Mask,
    folds: Integers,
    scores: Floats,
    progress: Progress,
) -> None:
    """Overwrite the scores of the `near` positions with those of models that did not see them.

    Every fold is the C-SVC that is equivalent to the full model, so no fold is infeasible.
    """
    fitted = solutions.fitted / problems.expand(answer.rho)
    if settings.hard_margin:
        caps = np.full(len(fitted), np.abs(answer.coef).sum())
    elif settings.kind == "nu_svc":
        caps = problems.weights / problems.expand(answer.rho)
    else:
        caps = settings.C * problems.weights
    kept = near.nonzero()[0]
    tol = max(float(settings.tol), _FOLD_TOL)
    stopping = Stopping(tol, int(settings.max_iter), bool(settings.shrinking), certify=False)
    together = FOLDS if FOLDS * len(kept) <= BATCH_POSITIONS else 1
    part, source = problems.take(kept, copies=together), np.concatenate([kept] * together)
    coef, fitted, caps = answer.coef[source], fitted[source], caps[source]
    fold_of = folds[part.samples] - np.arange(together).repeat(len(kept))
    # Shrinking support vectors can always restore Σβ = 0, so the start involves no other row.
    is_support = coef != 0
    is_support[part.offsets[:-1]] = True
    support = is_support.nonzero()[0]
    support_part = part.take(support)
    for first in range(0, FOLDS, together):
        held = fold_of == first
        fold_caps = np.where(held, 0.0, caps)
        start = soft_margin(support_part, fold_caps[support], settings.fit_intercept)
        duals = soft_margin(part, fold_caps, settings.fit_intercept)
        duals.beta[0, support] = restart(start, coef[support]).beta[0]
        duals = duals._replace(anchor=coef, anchor_fitted=fitted)
        solved = Solutions(*gram.solve(duals, stopping, progress.control()))
        for cut in (solved.status != Status.OPTIMAL).nonzero()[0]:
            if solved.status[cut] != Status.STALLED:
                solutions.status[cut % problems.size] = solved.status[cut]
                solutions.violation[cut % problems.size] = solved.violation[cut]
        values = solved.fitted
        if settings.fit_intercept:
            # A fold that lost all of one class's rows near the margin has no model to score with.
            has_model = part.sums(duals.beta[0] != 0) > 0
            values = values - part.expand(np.where(has_model, solved.multipliers[:, 0], 0.0))
            held &= part.expand(has_model)
        scores[source[held]] = values[held]
        progress.advance(part.size)


def fit_sigmoids(problems: Problems, scores: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """For each problem, the a and b that make 1 / (1 + exp(a·score + b)) most likely.

    Platt's method: the targets are the classes' posterior means under a uniform prior. All problems
    take damped Newton steps together.
    """
    positive = problems.targets > 0
    n_positive, n_negative = problems.sums(weights * positive), problems.sums(weights * ~positive)
    high, low = (n_positive + 1) / (n_positive + 2), 1 / (n_negative + 2)
    targets = np.where(positive, problems.expand(high), problems.expand(low))
    total = n_positive + n_negative

    def evaluate(a: Floats, b: Floats) -> tuple[Floats, Floats]:
        z = np.minimum(problems.expand(a) * scores + problems.expand(b), 700.0)
        odds = np.exp(z)
        return problems.sums(weights * (np.log1p(odds) + (targets - 1) * z)), 1 / (1 + odds)

    # Scores are in units of the margin, where slopes near -2 are usual.
    a, b = np.full(problems.size, -2.0), np.zeros(problems.size)
    loss, p = evaluate(a, b)
    for _ in range(_NEWTON_STEPS):
        residual, curvature = weights * (targets - p), weights * p * (1 - p)
        g_a, g_b = problems.sums(residual * scores), problems.sums(residual)
        h_bb = problems.sums(curvature) + 1e-12 * total
        curvature *= scores
        h_ab, h_aa = problems.sums(curvature), problems.sums(curvature * scores) + 1e-12 * total
        determinant = h_aa * h_bb - h_ab**2
        d_a, d_b = (h_ab * g_b - h_bb * g_a) / determinant, (h_ab * g_a - h_aa * g_b) / determinant
        decrease = -(g_a * d_a + g_b * d_b)
        # Below this, the step is in the region of quadratic convergence and needs no check.
        unfinished = decrease > 1e-4 * loss
        if not unfinished.any():
            return a + d_a, b + d_b
        step = np.ones(problems.size)
        while True:
            trial, p = evaluate(a + step * d_a, b + step * d_b)
            too_far = unfinished & (trial > loss - 1e-4 * step * decrease) & (step > 1e-10)
            if not too_far.any():
                break
            step[too_far] /= 2
        a, b, loss = a + step * d_a, b + step * d_b, trial
    return a, b


def class_probabilities(values: Floats, a: Floats, b: Floats, n_classes: int) -> Floats:
    """Class probabilities from pair scores.

    With rᵢⱼ = P(i | i or j), they minimise Σ (rⱼᵢpᵢ - rᵢⱼpⱼ)² = pᵀQp subject to Σp = 1 (Wu, Lin and
    Weng's second method). So Qp is constant, and p is proportional to (Q + 11ᵀ)⁻¹1.
    """
    wins = 1 / (1 + np.exp(np.minimum(a * values + b, 700.0)))
    wins = wins.clip(_MIN_PROBABILITY, 1 - _MIN_PROBABILITY)
    if n_classes == 2:
        return np.hstack([wins, 1 - wins])
    first, second = class_pairs(n_classes).T
    r = np.zeros((len(values), n_classes, n_classes))
    r[:, first, second], r[:, second, first] = wins, 1 - wins
    matrix = 1 - r * r.transpose(0, 2, 1)
    diagonal = np.arange(n_classes)
    matrix[:, diagonal, diagonal] += np.einsum("nji,nji->ni", r, r)
    p = np.linalg.solve(matrix, np.ones((len(values), n_classes, 1)))[..., 0]
    p = np.maximum(p, np.finfo(np.float64).eps ** 2)
    return np.asarray(p / p.sum(axis=1, keepdims=True))
