"""Held-out predictions without scikit-learn: for `fastsvm train -v` and `fastsvm tune`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _checks
from .._control import Control
from .._dual import Integers
from .._problems import check_targets
from .._progress import Progress
from .._resources import cache_bytes
from .._settings import CLASSIFIERS, Settings
from ._engine import fit_folds, kernel_depends_on_fold, kernel_key
from ._folds import Dataset, Split
from ._schedule import Block, Share, divide, longest_first, run_here

Transform = Callable[[Any, Integers], Any]
"""`transform(X, train)` learns from the rows `train` alone, and returns all of X, transformed."""


class HeldOut(NamedTuple):
    """One candidate's cross-validation."""

    predictions: NDArray[Any]
    """Each row's label, value or ±1, from the fold that held it out."""
    warning: str | None = None
    """Why a fold stopped early."""
    error: Exception | None = None
    """Why a fold has no model. The predictions then mean nothing."""


def draw_folds(y: NDArray[Any], stratified: bool, n_folds: int, seed: int) -> Integers:
    """Each row's fold."""
    _checks.check_integer("The number of folds", n_folds, low=2)
    if len(y) < 2:
        raise ValueError("Cross-validation needs at least two rows.")
    order = np.lexsort([np.random.default_rng(seed).random(len(y)), *([y] * stratified)])
    fold_of = np.empty(len(y), np.int64)
    fold_of[order] = np.arange(len(y)) % n_folds
    return fold_of


def cross_predict(
    settings: Settings, X: Any, y: Any, n_folds: int, transform: Transform | None = None
) -> HeldOut:
    """Cross-validate on folds shuffled by `settings.seed`. Raises a failed fold's error."""
    (result,) = cross_predict_all([settings], X, y, n_folds, transform)
    if result.error is not None:
        raise result.error
    return result


def cross_predict_all(
    candidates: Sequence[Settings], X: Any, y: Any, n_folds: int, transform: Transform | None = None
) -> list[HeldOut]:
    """Cross-validate candidates of one kind on the same folds, stratified for classifiers.

    More folds than rows is leave-one-out. The first candidate gives the seed, threads and cache.
    """
    for settings in candidates:
        settings.check()
    first, size = candidates[0], _checks.n_rows(X)
    classifies = first.kind in CLASSIFIERS
    y = np.ones(size, np.int64) if first.kind == "one_class" else check_targets(y, size, classifies)
    fold_of = draw_folds(y, classifies, n_folds, first.seed)
    n_folds = min(n_folds, size)
    results = [HeldOut(np.empty_like(y)) for _ in candidates]

    def work(block: Block, share: Share) -> None:
        splits = _Splits(fold_of, block.splits)
        data = Dataset(X if transform is None else transform(X, splits[0].train), y)
        for fit in fit_folds([candidates[k] for k in block.candidates], data, splits, share):
            number, test = block.candidates[fit.candidate], splits[fit.split].test
            if isinstance(fit.model, Exception):
                results[number] = results[number]._replace(error=fit.model)
            else:
                predicted = fit.model.predict(test[:, None], Control(share.threads))
                results[number].predictions[test] = predicted
                if message := fit.model.warning():
                    results[number] = results[number]._replace(warning=message)
            share.count_fit()

    keys = [kernel_key(settings) for settings in candidates]
    apart = [transform is not None or kernel_depends_on_fold(settings) for settings in candidates]
    blocks = longest_first(divide(keys, apart, n_folds), candidates)
    fits = len(candidates) * n_folds
    with Progress(first.n_jobs, None, first.verbose, fits, "cross-validation") as bar:
        list(run_here(work, blocks, bar, cache_bytes(first.cache_size), size))
    return results


class _Splits(Sequence[Split]):
    """Splits made on demand: a list of them for leave-one-out would take rows² of memory."""

    def __init__(self, fold_of: Integers, folds: list[int]) -> None:
        self._fold_of, self._folds = fold_of, folds

    def __len__(self) -> int:
        return len(self._folds)

    def __getitem__(self, index: Any) -> Any:
        held_out = self._fold_of == self._folds[index]
        return Split(np.flatnonzero(~held_out), np.flatnonzero(held_out))
