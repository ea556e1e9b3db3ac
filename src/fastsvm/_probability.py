"""Probabilities: a sigmoid on each class pair's held-out scores, and their coupling."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _checks, _core
from ._control import Control, Status
from ._dual import Floats, Integers, Solutions, Stopping
from ._formulations import Answer, restart, soft_margin
from ._problems import BATCH_POSITIONS, Problems, Task, class_pairs
from ._progress import Progress
from ._settings import Settings

Mask = NDArray[np.bool_]

FOLDS = 5
_BLOCK_TOL, _FOLD_TOL = 0.1, 0.3
"""The tolerances of folds that share a kernel block, and of those that the general solver takes.
Folds start at the full solution, and their last digits do not move a sigmoid of two numbers.
Further digits cost little where the folds share one kernel block, unless its rank is low."""
_ENOUGH = 300
"""Held-out support vectors of each class. Two numbers fitted to m rows cost about 1/m in log loss,
so once there are this many, further folds are left out."""
_BANDS = 20
_SPARE_ROWS = 32
"""A fold has the support vectors, and up to twice as many of the nearest other rows plus these."""
MIN_PROBABILITY = 1e-7  # of one pair, as in LIBSVM; it keeps the coupling regular


def assign_folds(task: Task, seed: int) -> Integers:
    """Each row's fold, class by class at random. The only row of a class is in none (-1)."""
    sizes = np.diff(task.class_offsets)
    keys = task.targets[task.rows] + np.random.default_rng(seed).random(len(task.rows))
    folds = np.full(len(task.targets), -1)
    folds[task.rows[keys.argsort()]] = np.arange(len(task.rows)) % FOLDS
    folds[task.rows[task.class_offsets[:-1][sizes == 1]]] = -1
    return folds


class FullModel(NamedTuple):
    """A solved batch as C-SVCs, by position. Its folds are C-SVCs too, so none is infeasible."""

    coef: Floats
    caps: Floats
    scores: Floats
    folds: Integers
    near: Mask
    """The positions that the folds train on."""
    intercept: bool


def calibrate(
    settings: Settings,
    gram: Any,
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
    scores = answer.scores(problems, solutions.fitted)
    if settings.hard_margin:
        caps = np.full(len(scores), np.abs(answer.coef).sum())
    elif settings.kind == "nu_svc":
        caps = problems.weights / problems.expand(answer.rho)
    else:
        caps = settings.C * problems.weights
    near = _near_margin(problems, answer.coef != 0, problems.targets * scores)
    full = FullModel(
        answer.coef, caps, scores, folds[problems.samples], near, bool(settings.fit_intercept)
    )
    tol = max(float(settings.tol), _FOLD_TOL if settings.kernel == "linear" else _BLOCK_TOL)
    stopping = Stopping(tol, int(settings.max_iter), bool(settings.shrinking), certify=False)
    if isinstance(gram, _core.Gram):
        held_out, solved = gram.score_folds(problems, full, stopping, progress.control())
    else:
        held_out, solved = scores.copy(), np.zeros(problems.size, bool)

    weights = task.sample_weight
    weights = np.ones(len(scores)) if weights is None else weights[problems.samples]
    shares = weights  # in the sigmoid's fit
    if not solved.all():
        counts = np.where(solved, FOLDS, _folds_needed(problems, weights * (full.coef != 0)))
        wanted = (np.arange(FOLDS)[:, None] < counts) & ~solved
        stopping = stopping._replace(tol=max(tol, _FOLD_TOL))
        _score_folds(gram, problems, full, solutions, wanted, held_out, stopping, progress)
        # The folds that were scored stand for the others.
        counts = problems.expand(counts)
        shares = weights * np.where(near, (full.folds < counts) * (FOLDS / counts), 1.0)
    progress.advance(FOLDS * problems.size)

    control = Control(progress.threads)
    a, b = _core.fit_sigmoids(problems, held_out, shares, control)
    # Held-out scores of a handful of rows can run against the labels. A sigmoid that reversed the
    # model would be worse than an optimistic one, and Platt's soft targets limit the optimism.
    if a.max() >= 0:
        sizes = problems.sums(problems.targets > 0), problems.sums(problems.targets < 0)
        unreliable = (a >= 0) & (np.minimum(*sizes) < 2 * FOLDS)
        a, b = np.where(unreliable, _core.fit_sigmoids(problems, scores, weights, control), (a, b))
    return a, b


def _near_margin(problems: Problems, is_support: Mask, margins: Floats) -> Mask:
    """The positions that the folds train on, all with y·f under 2.

    The others keep the full model's score, which is exactly their leave-one-out score because they
    are not support vectors. A histogram of each problem's margins stands in for a sort.
    """
    band = (_BANDS * (margins - 1)).clip(0, _BANDS).astype(np.int64)
    cells = band + problems.expand(np.arange(problems.size) * (_BANDS + 1))
    counts = np.bincount(cells, minlength=problems.size * (_BANDS + 1)).reshape(problems.size, -1)
    allowed = 3 * problems.sums(is_support) + _SPARE_ROWS
    bands = (counts[:, :-1].cumsum(axis=1) <= allowed[:, None]).sum(axis=1)
    near: Mask = is_support | (band < problems.expand(bands))
    near[problems.offsets[:-1]] = True  # no problem may be empty
    return near


def _folds_needed(problems: Problems, support_weights: Floats) -> Integers:
    """How many folds hold out enough support vectors of each class, by Kish's effective count."""
    counts = []
    for in_class in problems.targets > 0, problems.targets < 0:
        weights = support_weights * in_class
        counts.append(problems.sums(weights) ** 2 / problems.sums(weights**2).clip(1e-300))
    return np.asarray(np.ceil(FOLDS * _ENOUGH / np.minimum(*counts).clip(_ENOUGH)), np.int64)


def _score_folds(
    gram: Any,
    problems: Problems,
    full: FullModel,
    solutions: Solutions,
    wanted: Mask,
    scores: Floats,
    stopping: Stopping,
    progress: Progress,
) -> None:
    """Overwrite the scores of the folds `wanted[fold, problem]`, by the general solver."""
    sizes = problems.sums(full.near).astype(np.int64)
    kept, starts = full.near.nonzero()[0], sizes.cumsum() - sizes
    folds, owners = wanted.nonzero()
    batches = -(-sizes[owners].sum() // BATCH_POSITIONS)
    for chosen in np.array_split(np.arange(len(folds)), min(batches, len(folds))):
        owner = owners[chosen]
        places, offsets = _checks.concatenated_ranges(starts[owner], sizes[owner])
        source = kept[places]
        part = problems.take(source, offsets)
        coef, held = full.coef[source], full.folds[source] == part.expand(folds[chosen])
        caps = np.where(held, 0.0, full.caps[source])
        # Shrinking support vectors can always restore Σβ = 0, so the start involves no other row.
        is_support = coef != 0
        is_support[offsets[:-1]] = True
        support = is_support.nonzero()[0]
        support_part = part.take(support, support.searchsorted(offsets))
        start = restart(soft_margin(support_part, caps[support], full.intercept), coef[support])
        duals = soft_margin(part, caps, full.intercept)
        duals.beta[0, support] = start.beta[0]
        # The full model's intercept stays in Kβ, where it only moves the multiplier.
        duals = duals._replace(anchor=coef, anchor_fitted=full.scores[source])
        solved = Solutions(*gram.solve(duals, stopping, progress.control()))
        cut = (solved.status != Status.OPTIMAL) & (solved.status != Status.STALLED)
        solutions.status[owner[cut]] = solved.status[cut]
        solutions.violation[owner[cut]] = solved.violation[cut]
        values = solved.fitted
        if full.intercept:
            # A fold that lost all of one class's rows near the margin has no model to score with.
            has_model = part.sums(duals.beta[0] != 0) > 0
            values = values - part.expand(np.where(has_model, solved.multipliers[:, 0], 0.0))
            held &= part.expand(has_model)
        scores[source[held]] = values[held]


def class_probabilities(values: Floats, a: Floats, b: Floats, n_classes: int) -> Floats:
    """Class probabilities from pair scores.

    With rᵢⱼ = P(i | i or j), they minimise Σ (rⱼᵢpᵢ - rᵢⱼpⱼ)² = pᵀQp subject to Σp = 1 (Wu, Lin and
    Weng's second method). So Qp is constant, and p is proportional to (Q + 11ᵀ)⁻¹1.
    """
    wins = 1 / (1 + np.exp(np.minimum(a * values + b, 700.0)))
    wins = np.minimum(np.maximum(wins, MIN_PROBABILITY), 1 - MIN_PROBABILITY)  # clip is slower
    if n_classes == 2:
        return np.concatenate([wins, 1 - wins], axis=1)
    first, second = class_pairs(n_classes).T
    r = np.zeros((len(values), n_classes, n_classes))
    r[:, first, second], r[:, second, first] = wins, 1 - wins
    matrix = 1 - r * r.transpose(0, 2, 1)
    diagonal = np.arange(n_classes)
    matrix[:, diagonal, diagonal] += np.einsum("nji,nji->ni", r, r)
    p = np.linalg.solve(matrix, np.ones((len(values), n_classes, 1)))[..., 0]
    p = np.maximum(p, np.finfo(np.float64).eps ** 2)
    return np.asarray(p / p.sum(axis=1, keepdims=True))
