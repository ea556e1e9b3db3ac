"""The folds of one kernel, and how one candidate is trained on them.

The quick way solves them as one batch. A fold keeps its held-out rows as variables fixed at 0: they
cannot affect the solution, and the solver's gradient gives their scores. Instead of certifying each
fold in float64, it measures the rounding error once for the batch. Whatever does not suit that way,
or does not end cleanly, is an ordinary fit on the shared kernel matrix.
"""

from __future__ import annotations

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .. import _checks, _core
from .._assembly import Solved, assemble
from .._control import Control
from .._dual import Duals, Floats, Integers, Solutions, Stopping
from .._formulations import Answer, decode, formulate, needs_spread, restart, solver_tol
from .._model import Model
from .._problems import Problems, Task, make_task
from .._settings import CLASSIFIERS, KINDS, Settings
from .._training import task_kernel, train_task
from .._warm_start import can_start_from, carried_over
from ..kernels import check_samples, kernel_name
from ..linear.kernel_dual import gram_class
from ..losses.training import factor_bytes
from ._fold_model import FoldModel
from ._schedule import Share

_PROBES = 16
_NONE: Any = np.empty(0)


class Split(NamedTuple):
    train: Integers
    test: Integers


class Dataset(NamedTuple):
    X: Any
    y: Any = None
    sample_weight: Any = None


class Matrix:
    """Checked data with one kernel, whose gamma="scale" is measured on the rows `train`."""

    def __init__(
        self, settings: Settings, data: Dataset, train: Integers, share: Share, many_fits: bool
    ) -> None:
        self.X = check_samples(kernel_name(settings.kernel), data.X)
        self.size = _checks.n_rows(self.X)
        self.y, self.sample_weight = data.y, data.sample_weight
        rows = make_task(Settings("one_class"), self.size, None, data.sample_weight, train)
        self.kernel = task_kernel(settings, self.X, rows, Control(share.threads))
        self.classes, self.labels = np.zeros(1), np.zeros(self.size, np.int64)
        if settings.kind in CLASSIFIERS:
            self.classes, self.labels = np.unique(self.y, return_inverse=True)
        cache = share.cache_bytes - factor_bytes(share.limit(settings))
        self.gram = gram_class(self.kernel)(self.kernel, self.X, cache, self.labels, many_fits)
        self.needs_float64 = False
        """Set once rounding has exceeded the tolerance. Later candidates are only harder."""


class Layout:
    """A fold's problems, which all candidates with the same class weights share."""

    def __init__(self, matrix: Matrix, split: Split, task: Task) -> None:
        self.matrix, self.split, self.task = matrix, split, task

    @cached_property
    def labels(self) -> Integers:
        """As in `FoldModel`. A held-out row of a class that the fold lacks is in no problem."""
        matrix, classes = self.matrix, self.task.classes
        renumbered = np.zeros(1, np.int64)
        if classes is not None:
            renumbered = np.full(len(matrix.classes), -1)
            renumbered[matrix.classes.searchsorted(classes)] = np.arange(len(classes))
        labels = np.full(matrix.size, -1)
        for rows in self.task.rows, self.split.test:
            labels[rows] = renumbered[matrix.labels[rows]]
        return labels

    @cached_property
    def problems(self) -> Problems:
        task, rows = self.task, self.labels.argsort(kind="stable")
        offsets = self.labels[rows].searchsorted(np.arange(len(task.class_offsets)))
        task = task._replace(rows=rows[offsets[0] :], class_offsets=offsets - offsets[0])
        if task.classes is not None:
            task = task._replace(targets=self.labels)
        (problems,) = task.batches(positions=2**62)
        return problems

    @cached_property
    def spread(self) -> float:
        return self.matrix.kernel.spread(self.matrix.X, self.task.rows)


class Start(NamedTuple):
    """A solution to begin from, with β and Kβ at these samples if the quick way found it."""

    model: Model
    samples: Integers = _NONE
    beta: Floats = _NONE
    fitted: Floats = _NONE


class Fold:
    """One split, and its latest solution."""

    def __init__(self, matrix: Matrix, split: Split, start: Start | None = None) -> None:
        self.matrix, self.split, self.start = matrix, split, start
        self._key: Any = None
        self._has_own_start = False
        """Whether `start` solved this very layout the quick way, so that its sums hold here."""

    def lay_out(self, settings: Settings) -> Layout:
        # A new ν needs a new task, because `make_task` checks that it is feasible.
        key = weights_key(settings), settings.kind == "nu_svc" and settings.nu
        if key != self._key:
            matrix = self.matrix
            task = make_task(
                settings, matrix.size, matrix.y, matrix.sample_weight, self.split.train
            )
            self.layout, self._key = Layout(matrix, self.split, task), key
            self._has_own_start = False
        return self.layout

    def train_alone(self, settings: Settings, share: Share) -> FoldModel:
        matrix, task = self.matrix, self.lay_out(settings).task
        start = None if self.start is None or may_stop_early(settings) else self.start.model
        arguments = matrix.kernel, matrix.X, task, share.progress(settings.max_time)
        model = train_task(share.limit(settings), *arguments, gram=matrix.gram, start=start)
        model.vectors = None
        self.start, self._has_own_start = Start(model), False
        return FoldModel.of(model, matrix.X, np.full(matrix.size, -1), np.zeros((1, matrix.size)))

    def formulate(self, settings: Settings) -> Duals:
        layout, start = self.lay_out(settings), self.start
        problems = layout.problems
        duals = formulate(settings, problems, layout.spread if needs_spread(settings) else 1.0)
        nothing = np.zeros(len(problems.samples))
        duals = duals._replace(anchor=nothing, anchor_fitted=nothing)
        if start is None or not can_start_from(start.model, settings, layout.task):
            return duals
        coef = carried_over(start.model, settings, problems, duals)
        # Sums of zero stay zero while the box only grows, which spares the repair.
        growth = settings.C / start.model.settings.C
        feasible = self._has_own_start and settings.kind in ("c_svc", "epsilon_svr") and growth >= 1
        restart(duals._replace(group=None) if feasible else duals, coef)
        if not np.array_equal(start.samples, problems.samples):
            return duals
        # Kβ is known for any multiple of the old β, so only the difference from one is computed.
        factor = problems.expand(np.where(problems.sums(coef != start.beta) > 0, growth, 1.0))
        return duals._replace(anchor=factor * start.beta, anchor_fitted=factor * start.fitted)

    def finish(
        self, settings: Settings, beta: Floats, solutions: Solutions, answer: Answer
    ) -> FoldModel:
        matrix, task, problems = self.matrix, self.layout.task, self.layout.problems
        solved = Solved.of(problems, solutions, answer)
        model = assemble(settings, matrix.kernel, matrix.X, task, [solved])
        self.start = Start(model, problems.samples, beta, solutions.fitted)
        self._has_own_start = True
        scores = answer.scores(problems, solutions.fitted)
        margins = np.zeros((len(model.dual_coef), matrix.size))
        margins[problems.slots, problems.samples] = (
            scores if task.classes is None else scores * problems.targets
        )
        return FoldModel.of(model, matrix.X, self.layout.labels, margins)


def weights_key(settings: Settings) -> tuple[Any, ...]:
    """What a fold's problems depend on, apart from the size of their box."""
    return settings.kind, repr(settings.class_weight), bool(settings.fit_intercept)


def may_stop_early(settings: Settings) -> bool:
    """Where such a fit ends depends on its start, so it has to run just as it would alone."""
    return settings.max_iter >= 0 or settings.max_time is not None


def suits_batch(settings: Settings) -> bool:
    special = settings.hard_margin or settings.hard_tube or settings.probability
    return settings.kind in KINDS and not (special or may_stop_early(settings))


def train_together(settings: Settings, folds: list[Fold], share: Share) -> list[FoldModel | None]:
    """The quick way. A fold for which it cannot vouch has None, and a better start."""
    matrix, control = folds[0].matrix, share.progress(None).control()
    parts = [fold.formulate(settings) for fold in folds]
    duals = _end_to_end(parts)
    tol = solver_tol(settings)
    stopping = Stopping(tol, shrinking=bool(settings.shrinking), certify=False)
    solutions = Solutions(*matrix.gram.solve(duals, stopping, control))
    models: list[FoldModel | None] = []
    position, problem, units = 0, 0, []
    for fold, part in zip(folds, parts, strict=True):
        problems = fold.layout.problems
        positions = slice(position, position := position + len(problems.samples))
        numbers = slice(problem, problem := problem + problems.size)
        own = solutions.part(numbers, positions, solutions.kernel_values // len(folds))
        beta = duals.beta[:, positions]
        answer = decode(settings, problems, part._replace(beta=beta), own)
        clean = not own.status.any() and answer.rho.min() > 0
        models.append(fold.finish(settings, beta.sum(axis=0), own, answer) if clean else None)
        units.append(np.abs(answer.intercept) if settings.kind == "one_class" else answer.rho)
    allowed = tol * np.minimum(np.concatenate(units), 1.0)
    matrix.needs_float64 = not _is_accurate(matrix.gram, duals, solutions.fitted, allowed, control)
    return [None] * len(folds) if matrix.needs_float64 else models


def _is_accurate(
    gram: _core.Gram, duals: Duals, fitted: Floats, allowed: Floats, control: Control
) -> bool:
    """Whether Kβ is within the allowed error at some support vectors of the most exposed problem.

    Errors grow with the coefficients that have been summed, and are largest at support vectors.
    """
    assert duals.anchor is not None
    coef = duals.beta.sum(axis=0)
    sizes = np.add.reduceat(coef**2 + duals.anchor**2, duals.offsets[:-1])
    problem = (np.sqrt(sizes) / np.maximum(allowed, 1e-100)).argmax()
    first, last = duals.offsets[problem : problem + 2]
    support = first + coef[first:last].nonzero()[0]
    if len(support) == 0:
        return not sizes[problem]
    probes = support[:: -(-len(support) // _PROBES)]
    exact = gram.multiply(duals.samples[probes], duals.samples[support], coef[support], control)
    return bool(np.abs(exact - fitted[probes]).max() <= allowed[problem] / 2)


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
    floor = max(part.objective_floor for part in parts)
    return parts[0]._replace(offsets=sizes.cumsum(), objective_floor=floor, **arrays)
