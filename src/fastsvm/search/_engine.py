"""The order in which candidates are trained on folds.

All fits with the same kernel share one `Gram`, and so its cache. Its candidates form a path from
strong regularisation to weak, along which each fold starts from its own last solution.
"""

from __future__ import annotations

import pickle
import time
from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from .._problems import BATCH_POSITIONS
from .._settings import Settings
from ._fold_model import FoldModel
from ._folds import Dataset, Fold, Matrix, Split, suits_batch, train_together, weights_key
from ._schedule import Share

_WITHOUT_PARAMETERS = ("linear", "precomputed")
_BATCH = 16
"""Folds for each thread. More would keep it no busier, and only spill out of its caches."""
_SEEDING_SHARE = 0.87
"""Folds that train on more than this share of the rows are so alike that one is a good start for
the others. A neighbouring C is a better one still, so that is for the first candidate only."""
_SEEDING_TOL = 1e-3
"""What a fold inherits from a start that saw its held-out rows is within tol. It must be small."""


class Fit(NamedTuple):
    candidate: int
    split: int
    model: FoldModel | Exception
    """Or why there is none."""
    seconds: float = 0.0
    """Fits that run together have equal parts of their time."""


def kernel_key(settings: Settings) -> Hashable:
    """Candidates with equal keys have the same kernel on any one fold."""
    if isinstance(settings.kernel, str):
        parameters = settings.gamma, settings.degree, settings.coef0
        return settings.kernel, settings.kernel in _WITHOUT_PARAMETERS or parameters
    try:
        return pickle.dumps(settings.kernel)  # each candidate may have its own copy
    except Exception:
        return id(settings.kernel)


def kernel_depends_on_fold(settings: Settings) -> bool:
    has_gamma = isinstance(settings.kernel, str) and settings.kernel not in _WITHOUT_PARAMETERS
    return has_gamma and settings.gamma == "scale"


def fit_folds(
    candidates: Sequence[Settings], data: Dataset, splits: Sequence[Split], share: Share
) -> Iterator[Fit]:
    """Train each of these checked candidates, all of one kind, on each split."""
    paths: dict[Hashable, dict[int, Settings]] = {}
    for number in sorted(range(len(candidates)), key=lambda k: _place_on_path(candidates[k])):
        paths.setdefault(kernel_key(candidates[number]), {})[number] = candidates[number]
    every = range(len(splits))
    for path in paths.values():
        apart = kernel_depends_on_fold(next(iter(path.values())))
        for numbers in [every[k : k + 1] for k in every] if apart else [every]:
            yield from _follow(path, data, splits, numbers, share)


def _place_on_path(settings: Settings) -> tuple[Any, ...]:
    """The first fit has no start, so it should be the easiest."""
    return weights_key(settings), -settings.epsilon, -settings.nu, settings.C


def _follow(
    path: dict[int, Settings], data: Dataset, splits: Sequence[Split], numbers: range, share: Share
) -> Iterator[Fit]:
    first, train = next(iter(path.values())), splits[numbers[0]].train
    try:
        matrix = Matrix(first, data, train, share, many_fits=len(path) * len(numbers) > 2)
    except Exception as error:
        yield from (Fit(candidate, split, error) for candidate in path for split in numbers)
        return
    positions = matrix.size * max(1, len(matrix.classes) - 1)
    together = min(BATCH_POSITIONS // (share.workers * positions), _BATCH * share.threads)
    batches = positions <= BATCH_POSITIONS or len(matrix.classes) <= 2
    seeds = len(train) > _SEEDING_SHARE * matrix.size and len(numbers) > 1
    seeds &= all(settings.tol <= _SEEDING_TOL for settings in path.values())
    seed = None
    while numbers:
        count = 1 if seeds and seed is None else max(1, together)
        folds = {k: Fold(matrix, splits[k], seed) for k in numbers[:count]}
        numbers, matrix.needs_float64 = numbers[count:], False
        for candidate, settings in path.items():
            began = time.perf_counter()
            models = _train(settings, list(folds.values()), share, batches)
            seconds = (time.perf_counter() - began) / len(folds)
            if seeds and settings is first:
                seed = seed or next(iter(folds.values())).start
            yield from (Fit(candidate, *pair, seconds) for pair in zip(folds, models, strict=True))


def _train(
    settings: Settings, folds: list[Fold], share: Share, batches: bool
) -> list[FoldModel | Exception]:
    """One candidate's model for each fold."""
    models: list[Any] = [None] * len(folds)
    if batches and suits_batch(settings) and not folds[0].matrix.needs_float64:
        with suppress(ValueError, OverflowError):  # ordinary fits tell which folds fail, and why
            models = train_together(settings, folds, share)
    for k, fold in enumerate(folds):
        try:
            models[k] = models[k] or fold.train_alone(settings, share)
        except Exception as error:
            models[k] = error
    return models
