"""Held-out predictions, for `-v`, `tune` and for a regression's `-b 1`."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from .. import linear
from .._checks import take_rows
from .._control import Control
from .._dual import Integers
from .._progress import Progress
from .._resources import thread_count
from ..io.scaling import Scaling
from ..search.validation import HeldOut, Transform, cross_predict, cross_predict_all, draw_folds
from ._data import scale_in_memory


def held_out(settings: Any, X: Any, y: Any, folds: int, limits: Sequence[float] | None) -> HeldOut:
    """Each row's prediction by a model, and a scaling to `limits`, that did not see it."""
    transform = fold_scaling(limits)
    if not isinstance(settings, linear.LinearSettings):
        return cross_predict(settings, X, y, folds, transform)
    # Linear folds have no kernel values to share. A held-out row gets the weight 0.
    fold_of = draw_folds(y, settings.classifies, folds, settings.seed)
    result, control = HeldOut(np.empty_like(y)), Control(thread_count(settings.n_jobs))
    for fold in range(fold_of.max() + 1):
        trains, test = fold_of != fold, np.flatnonzero(fold_of == fold)
        seen = X if transform is None else transform(X, np.flatnonzero(trains))
        model = linear.train(settings, seen, y, trains)
        result.predictions[test] = model.predict(take_rows(seen, test), control)
        result = result._replace(warning=result.warning or model.warning())
    return result


def held_out_all(
    candidates: Sequence[Any], X: Any, y: Any, folds: int, limits: Sequence[float] | None
) -> list[HeldOut]:
    """`held_out` on the same folds for each. A kernel SVM that fails has an `error`."""
    first = candidates[0]
    if not isinstance(first, linear.LinearSettings):
        return cross_predict_all(candidates, X, y, folds, fold_scaling(limits))
    results = []
    with Progress(first.n_jobs, None, first.verbose, len(candidates), "search") as bar:
        for settings in candidates:
            results.append(held_out(settings._replace(verbose=False), X, y, folds, limits))
            bar.advance(1)
    return results


def fold_scaling(limits: Sequence[float] | None) -> Transform | None:
    return None if limits is None else partial(_scaled_by_rows, limits)


def _scaled_by_rows(limits: Sequence[float], X: Any, rows: Integers) -> Any:
    return scale_in_memory(Scaling.fit(take_rows(X, rows), *limits), X)
