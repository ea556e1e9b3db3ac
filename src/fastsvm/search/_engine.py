"""Training candidates on folds.

All fits with the same kernel share one `Gram`, and so its cache. A fold keeps its held-out rows as
variables fixed at 0: they cannot affect the solution, and the solver's gradient gives their scores.
The folds of one candidate go to the core as one batch, and each starts from its own solution for
the candidate before.
"""

from __future__ import annotations

import math
import pickle
import time
from collections.abc import Hashable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import _checks, _core, _probability, _training
from .._control import Control
from .._dual import Duals, Integers, Solutions
from .._formulations import decode, formulate, needs_spread, restart
from .._problems import BATCH_POSITIONS, Problems, make_task
from .._progress import Progress
from .._settings import CLASSIFIERS, Settings
from ..kernels import Kernel, KernelOverflowError, check_samples, kernel_name
from ._fold_model import FoldModel
from ._schedule import Share


class Split(NamedTuple):
    train: Integers
    test: Integers


class Dataset(NamedTuple):
    X: Any
    y: Any = None
    sample_weight: Any = None


class Fit(NamedTuple):
    candidate: int
    split: int
    model: FoldModel | Exception
    """Or why there is none."""
    seconds: float = 0.0
    """Fits that run together have equal parts of their time."""


def kernel_key(settings: Settings) -> Hashable:
    """Candidates with equal keys have the same kernel on any one fold."""
    if not isinstance(settings.kernel, str):
        try:
            return pickle.dumps(settings.kernel)  # each candidate may have its own copy
        except Exception:
            return id(settings.kernel)
    if settings.kernel in ("linear", "precomputed"):
        return settings.kernel
    return repr((settings.kernel, settings.gamma, settings.degree, settings.coef0))


def kernel_depends_on_fold(settings: Settings) -> bool:
    return (
        isinstance(settings.gamma, str)
        and settings.gamma == "scale"
        and (settings.kernel not in ("linear", "precomputed") and isinstance(settings.kernel, str))
    )


def fit_folds(
    candidates: Sequence[Settings], data: Dataset, splits: Sequence[Split], share: Share
) -> Iterator[Fit]:
    """Train each of these checked candidates on each split, in the order that is cheapest."""
    paths: dict[Hashable, dict[int, Settings]] = {}
    for number in sorted(range(len(candidates)), key=lambda k: _place_on_path(candidates[k])):
        paths.setdefault(kernel_key(candidates[number]), {})[number] = candidates[number]
    everything = dict(enumerate(splits))
    for path in paths.values():
        apart = kernel_depends_on_fold(next(iter(path.values())))
        for group in [{k: split} for k, split in everything.items()] if apart else [everything]:
            yield from _follow_path(path, data, group, share)


def _place_on_path(settings: Settings) -> tuple[Any, ...]:
    """From strong regularisation to weak, since the first fit has no start and should be easy."""
    return _layout_key(settings), settings.epsilon, -settings.nu, settings.C


def _layout_key(settings: Settings) -> tuple[Any, ...]:
    """What a fold's problems depend on."""
    return settings.kind, repr(settings.class_weight), settings.fit_intercept, _is_cut(settings)


def _is_cut(settings: Settings) -> bool:
    """Whether the fit may stop early. Where it then ends depends on how it started, so it has to
    run just as it would alone."""
    return settings.max_iter >= 0 or settings.max_time is not None


def _follow_path(
    path: dict[int, Settings], data: Dataset, splits: dict[int, Split], share: Share
) -> Iterator[Fit]:
    first = next(iter(path.values()))
    try:
        matrix = _Matrix(
            first, data, next(iter(splits.values())), share, len(path) * len(splits) > 2
        )
    except Exception as error:
        yield from (Fit(candidate, split, error) for candidate in path for split in splits)
        return
    timed = any(settings.max_time is not None for settings in path.values())
    together = 1 if timed else max(1, BATCH_POSITIONS // matrix.positions)
    numbers = list(splits)
    for start in range(0, len(numbers), together):
        folds = {k: _Fold(matrix, splits[k]) for k in numbers[start : start + together]}
        for candidate, settings in path.items():
            began = time.perf_counter()
            models = _train(settings, matrix, list(folds.values()), share)
            seconds = (time.perf_counter() - began) / len(folds)
            yield from (Fit(candidate, *pair, seconds) for pair in zip(folds, models, strict=True))


class _Matrix:
    """Checked data with one kernel, which is measured on the training rows of `split`."""

    def __init__(
        self, settings: Settings, data: Dataset, split: Split, share: Share, many_fits: bool
    ) -> None:
        self.X = check_samples(kernel_name(settings.kernel), data.X)
        self.size = _checks.n_rows(self.X)
        self.y, self.sample_weight = data.y, data.sample_weight
        rows = make_task(Settings("one_class"), self.size, None, data.sample_weight, split.train)
        self.kernel: Kernel = _training.task_kernel(settings, self.X, rows, Control(share.threads))
        self.classes, self.labels = None, np.zeros(self.size, np.int64)
        if settings.kind in CLASSIFIERS:
            self.classes, self.labels = np.unique(self.y, return_inverse=True)
        self.positions = self.size * max(1, int(self.labels.max()))
        self.gram = _core.Gram(self.kernel, self.X, share.cache_bytes, self.labels, many_fits)


class _Solved(NamedTuple):
    problems: Problems
    duals: Duals
    solutions: Solutions


class _Fold:
    """One split's problems, and their latest solution."""

    def __init__(self, matrix: _Matrix, split: Split) -> None:
        self.matrix, self.split = matrix, split
        self.key: Any = None
        self.model: FoldModel | None = None

    def lay_out(self, settings: Settings) -> None:
        key = _layout_key(settings), settings.kind == "nu_svc" and settings.nu  # ν is checked
        if key == self.key:
            return
        matrix = self.matrix
        task = make_task(settings, matrix.size, matrix.y, matrix.sample_weight, self.split.train)
        carried = np.zeros(matrix.size, bool)
        carried[task.rows] = True
        carried[self.split.test] |= not _is_cut(settings)
        labels = np.where(carried, 0, -1)
        if task.classes is not None:
            assert matrix.classes is not None
            renumbered = np.full(len(matrix.classes), -1)
            renumbered[matrix.classes.searchsorted(task.classes)] = np.arange(len(task.classes))
            labels = np.where(carried, renumbered[matrix.labels], -1)
        rows = labels.argsort(kind="stable")
        offsets = labels[rows].searchsorted(np.arange(len(task.class_offsets)))
        wider = task._replace(rows=rows[offsets[0] :], class_offsets=offsets - offsets[0])
        self.batches = list(
            (wider if task.classes is None else wider._replace(targets=labels)).batches()
        )
        self.spread = matrix.kernel.spread(matrix.X, task.rows) if needs_spread(settings) else 1.0
        if not math.isfinite(self.spread):
            raise KernelOverflowError()
        self.task, self.labels, self.key = task, labels, key

    def formulate(self, settings: Settings, problems: Problems) -> Duals:
        duals = formulate(settings, problems, self.spread)
        start = self.model
        if (
            start
            and not _is_cut(settings)
            and _training._can_start_from(start, settings, self.task)
        ):
            restart(duals, _training._carried_over(start, settings, problems, duals))
        return duals

    def finish(self, settings: Settings, solved: list[_Solved], progress: Progress) -> FoldModel:
        matrix, task = self.matrix, self.task
        entries, intercepts, records, sigmoids = [], [], [], []
        margins = np.zeros((max(1, len(task.class_offsets) - 2), matrix.size))
        for problems, duals, solutions in solved:
            answer = decode(settings, problems, duals, solutions)
            if settings.free_margin:
                answer = _training._check_margins(
                    settings, task, problems, duals, solutions, answer
                )
            if settings.hard_tube:
                _training._check_tube(settings, duals, solutions)
            if settings.probability:
                kept = problems.weights.nonzero()[0]
                batch = (
                    problems.take(kept),
                    answer._replace(coef=answer.coef[kept]),
                    solutions._replace(fitted=solutions.fitted[kept]),
                )
                inner = _probability.assign_folds(task, settings.seed)
                sigmoids.append(
                    _probability.calibrate(settings, matrix.gram, task, *batch, inner, progress)
                )
            scores = solutions.fitted / problems.expand(answer.rho)
            scores += problems.expand(answer.intercept)
            if task.classes is not None:
                scores *= problems.targets
            margins[problems.slots, problems.samples] = scores
            used = answer.coef.nonzero()[0]
            entries.append((problems.slots[used], problems.samples[used], answer.coef[used]))
            intercepts.append(answer.intercept)
            records.append(_training._record(solutions, answer))
        nothing = np.empty((matrix.size, 0))
        joined = _training._joined(entries), np.concatenate(intercepts)
        model = _training._assemble(settings, matrix.kernel, nothing, task, *joined)
        model.shape_fit = getattr(matrix.X, "shape", (matrix.size,))
        model.record = _training._joined_records(records)
        if sigmoids:
            model.prob_a, model.prob_b = _training._joined(sigmoids)
        # A solver that runs out of time leaves part of its gradient stale.
        labels = self.labels if settings.max_time is None else np.full(matrix.size, -1)
        self.model = FoldModel(**vars(model), data=matrix.X, labels=labels, margins=margins)
        return self.model


def _train(
    settings: Settings, matrix: _Matrix, folds: list[_Fold], share: Share
) -> list[FoldModel | Exception]:
    """One candidate's model for each fold."""
    progress = share.progress(settings.max_time)
    try:
        for fold in folds:
            fold.lay_out(settings)
        solved = [
            _solve_together(settings, matrix, folds, batch, progress)
            for batch in zip(*(fold.batches for fold in folds), strict=True)
        ]
        return [
            fold.finish(settings, list(parts), progress)
            for fold, parts in zip(folds, zip(*solved, strict=True), strict=True)
        ]
    except Exception as error:
        if len(folds) > 1:  # find out which of them fail
            return [_train(settings, matrix, [fold], share)[0] for fold in folds]
        return [matrix.kernel.explain(error) if isinstance(error, OverflowError) else error]


def _solve_together(
    settings: Settings,
    matrix: _Matrix,
    folds: list[_Fold],
    batch: tuple[Problems, ...],
    progress: Progress,
) -> list[_Solved]:
    parts = [
        fold.formulate(settings, problems) for fold, problems in zip(folds, batch, strict=True)
    ]
    duals = _end_to_end(parts)
    solutions = _training._solve(settings, matrix.gram, duals, progress, False)
    solved, position, problem = [], 0, 0
    for problems, part in zip(batch, parts, strict=True):
        positions = slice(position, position := position + len(problems.samples))
        numbers = slice(problem, problem := problem + problems.size)
        by_problem: list[Any] = [values[numbers] for values in solutions[1:6]]
        by_problem += [solutions.kernel_values // len(parts), []]
        own = Solutions(solutions.fitted[positions], *by_problem)
        solved.append(_Solved(problems, part._replace(beta=duals.beta[:, positions]), own))
    return solved


def _end_to_end(parts: list[Duals]) -> Duals:
    """Batches of one formulation as one batch."""
    if len(parts) == 1:
        return parts[0]
    arrays: dict[str, Any] = {
        name: np.concatenate([getattr(part, name) for part in parts], axis=-1)
        for name, value in parts[0]._asdict().items()
        if isinstance(value, np.ndarray) and name != "offsets"
    }
    sizes = np.concatenate([[0], *(np.diff(part.offsets) for part in parts)])
    floor = min(part.objective_floor for part in parts)
    return parts[0]._replace(offsets=sizes.cumsum(), objective_floor=floor, **arrays)
