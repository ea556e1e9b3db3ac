"""Training: settings and data in, a `Model` out."""

from __future__ import annotations

import math
import warnings
from typing import Any

import numpy as np

from . import _checks, _probability
from ._control import Control, Status
from ._dual import Duals, Floats, Integers, Solutions, Stopping
from ._formulations import (
    MIN_MARGIN,
    Answer,
    decode,
    formulate,
    min_margin,
    needs_spread,
    restart,
    solver_tol,
)
from ._model import Model, Record
from ._problems import Problems, Task, make_task
from ._progress import Progress
from ._resources import cache_bytes
from ._seeding import is_worth_seeding, seed
from ._settings import LOSSES, Settings
from .kernels import Kernel, KernelOverflowError, check_samples, kernel_name, select_kernel
from .linear.kernel_dual import gram_class
from .losses.training import LossSolver, factor_bytes


def train(
    settings: Settings,
    X: Any,
    y: Any = None,
    sample_weight: Any = None,
    *,
    start: Model | None = None,
    history: bool = False,
) -> Model:
    """Check everything and train. The caller shows `Model.warning()`.

    `start` is an earlier model to begin from; one of another kind or other classes is ignored.
    """
    settings.check()
    X = check_samples(kernel_name(settings.kernel), X)
    task = make_task(settings, _checks.n_rows(X), y, sample_weight)
    problems = task.n_problems * (1 + _probability.FOLDS * settings.probability)
    with Progress(settings.n_jobs, settings.max_time, settings.verbose, problems) as progress:
        kernel = task_kernel(settings, X, task, Control(progress.threads))
        return train_task(settings, kernel, X, task, progress, start=start, history=history)


def task_kernel(settings: Settings, X: Any, task: Task, control: Control) -> Kernel:
    """The settings' kernel, with gamma="scale" measured on the task's rows."""
    parameters = settings.kernel, settings.gamma, settings.degree, settings.coef0
    return select_kernel(*parameters, X, task.sample_weight, control)


def make_gram(settings: Settings, kernel: Kernel, X: Any, task: Task) -> Any:
    """A kernel matrix that serves this task and any other on the same X."""
    if isinstance(X, _checks.RemoteRows):
        return X.gram(kernel)
    classes = task.targets if task.n_problems > 1 else None
    cache = cache_bytes(settings.cache_size) - factor_bytes(settings)
    return gram_class(kernel)(kernel, X, cache, classes)


def train_task(
    settings: Settings,
    kernel: Kernel,
    X: Any,
    task: Task,
    progress: Progress,
    *,
    gram: Any = None,
    start: Model | None = None,
    history: bool = False,
) -> Model:
    """Train on checked input. Folds and searches call this with one `gram` for many tasks.

    `gram` needs only the `solve` method of `_core.Gram`.
    """
    if start is not None and not _can_start_from(start, settings, task):
        start = None
    folds = _probability.assign_folds(task, settings.seed) if settings.probability else None
    entries, intercepts, records, sigmoids = [], [], [], []
    try:
        gram = make_gram(settings, kernel, X, task) if gram is None else gram
        plain_gram = gram  # for seeds and folds, which must not touch the checkpoint
        if settings.checkpoint is not None:
            from ._checkpoint import CheckpointedGram

            gram = CheckpointedGram(gram, settings, kernel, X, task)
        spread = kernel.spread(X, task.rows) if needs_spread(settings) else 1.0
        if not math.isfinite(spread):
            raise KernelOverflowError()
        for problems in task.batches():
            if settings.kind in LOSSES:
                coef = None if start is None else start.coef_at(problems)
                solver = LossSolver(settings, gram, kernel, X, progress, history)
                solutions, answer = solver.solve(problems, coef)
            else:
                duals = formulate(settings, problems, spread)
                if start is not None:
                    restart(duals, _carried_over(start, settings, problems, duals))
                rough = None
                if start is None and is_worth_seeding(settings, problems):
                    rough = seed(settings, plain_gram, problems, duals, spread, progress.control())
                solutions = _solve(settings, gram, duals, progress, history, folds is not None)
                if rough is not None:
                    solutions = solutions.with_work_of(rough)
                progress.advance(problems.size)
                answer = decode(settings, problems, duals, solutions)
            if settings.free_margin:
                answer = _check_margins(settings, task, problems, duals, solutions, answer)
            if settings.hard_tube:
                _check_tube(settings, duals, solutions)
            if folds is not None:
                batch = problems, answer, solutions
                sigmoids.append(
                    _probability.calibrate(settings, plain_gram, task, *batch, folds, progress)
                )
            used = answer.coef.nonzero()[0]
            entries.append((problems.slots[used], problems.samples[used], answer.coef[used]))
            intercepts.append(answer.intercept)
            records.append(_record(solutions, answer))
    except OverflowError as error:
        raise kernel.explain(error) from error.__cause__
    del gram, plain_gram  # free the cache before the support vectors are copied

    model = _assemble(settings, kernel, X, task, _joined(entries), np.concatenate(intercepts))
    model.record = _joined_records(records)
    if sigmoids:
        model.prob_a, model.prob_b = _joined(sigmoids)
    elif settings.loss == "logistic":  # f is the log-odds of the pair's first class
        model.prob_a, model.prob_b = np.full(task.n_problems, -1.0), np.zeros(task.n_problems)
    progress.show(0, model.record.violation.max(), len(model.support))
    return model


def _can_start_from(start: Model, settings: Settings, task: Task) -> bool:
    if start.classes is None or task.classes is None:
        return start.kind == settings.kind
    return bool(start.classes.tolist() == task.classes.tolist())


def _carried_over(start: Model, settings: Settings, problems: Problems, duals: Duals) -> Floats:
    """An earlier model's coefficients, in the scale of the new problem."""
    coef = start.coef_at(problems)
    size = np.abs(coef)
    if settings.free_margin and start.record is not None and start.settings.free_margin:
        return np.asarray(coef * problems.expand(start.record.rho[problems.numbers]))
    if settings.free_margin:
        mass = np.maximum(problems.sums(size), np.finfo(np.float64).tiny)
        return np.asarray(
            coef / problems.expand(mass) * problems.expand(problems.sums(np.abs(duals.beta[0])))
        )
    if (
        settings.kind == "one_class"
        or start.kind != settings.kind
        or math.isinf(settings.C + start.settings.C)
    ):
        return coef
    # A coefficient on its bound follows C, and a free one does not. The two kinds balance each
    # other, so all go the way of the kind that has more mass.
    bounded = size >= start.settings.C * problems.weights
    follows = problems.expand(2 * problems.sums(size * bounded) > problems.sums(size))
    scaled = np.where(bounded, np.copysign(math.inf, coef), coef * (settings.C / start.settings.C))
    return np.where(follows, scaled, coef)


def _solve(
    settings: Settings,
    gram: Any,
    duals: Duals,
    progress: Progress,
    history: bool,
    fitted: bool = True,
) -> Solutions:
    one_class = settings.kind == "one_class"
    limits = solver_tol(settings), int(settings.max_iter), bool(settings.shrinking)
    stopping = Stopping(*limits, history=history, fitted=fitted)
    solutions = Solutions(*gram.solve(duals, stopping, progress.control()))
    if not duals.margin_relative or settings.hard_margin or not solutions.status.any():
        return solutions

    def resume(relative: bool) -> Solutions:
        unfloored = duals._replace(objective_floor=-math.inf, margin_relative=relative)
        more = gram.solve(unfloored, stopping, progress.control())
        return Solutions(*more).with_work_of(solutions)

    # Only an indefinite kernel takes the objective below zero, and then it says nothing of ρ.
    # Just below zero is the rounding of a float32 matrix.
    floored = solutions.status == Status.OBJECTIVE_FLOOR
    if (floored & (solutions.objective < -100 * duals.objective_floor)).any():
        solutions = resume(relative=True)
    flat = solutions.status[0] == Status.STALLED and abs(solutions.multipliers[0, 0]) < MIN_MARGIN
    if one_class and (flat or _has_no_margin(duals, solutions).any()):
        warnings.warn(
            "The one-class solution has zero margin: the data surround the origin of the kernel's "
            "feature space, so the scores are noise. Use kernel='rbf', or do not centre the data.",
            stacklevel=5,
        )
        solutions = resume(relative=False)
    return solutions


def _has_no_margin(duals: Duals, solutions: Solutions) -> np.typing.NDArray[np.bool_]:
    # Rounding can stall the solver within sight of the floor.
    near_floor = np.abs(solutions.objective) <= 100 * duals.objective_floor
    stalled = (solutions.status == Status.STALLED) & near_floor
    return np.asarray(stalled | (solutions.status == Status.OBJECTIVE_FLOOR))


def _check_margins(
    settings: Settings,
    task: Task,
    problems: Problems,
    duals: Duals,
    solutions: Solutions,
    answer: Answer,
) -> Answer:
    """Refuse a zero margin. A fit that was cut short may have none yet; it stays undivided."""
    cut_short = (solutions.status == Status.ITERATION_LIMIT) | (
        solutions.status == Status.TIME_LIMIT
    )
    no_margin = _has_no_margin(duals, solutions) | ~(cut_short | (answer.rho > 0))
    if not no_margin.any():
        return answer._replace(rho=np.where(answer.rho > 0, answer.rho, 1.0))
    pair = task.describe(problems.first + int(no_margin.argmax()))
    if settings.hard_margin:
        raise ValueError(
            f"C=inf needs separable data, but {pair} are not separable with this kernel: their "
            f"margin is below {min_margin(settings, problems):g} of the data's spread. Use a "
            "finite C, or scale the features if their sizes differ widely."
        )
    raise ValueError(
        f"With nu={settings.nu:g} the solution for {pair} has zero margin, so it gives no "
        "classifier: they overlap by more than nu allows. Raise nu, scale the features, or use SVC."
    )


def _check_tube(settings: Settings, duals: Duals, solutions: Solutions) -> None:
    on_box = np.abs(duals.beta).max() >= duals.upper.max()
    if on_box or solutions.status[0] in (Status.OBJECTIVE_FLOOR, Status.STALLED):
        raise ValueError(
            f"C=inf needs a function within epsilon={settings.epsilon:g} of every target, and this "
            "kernel has none that float64 can find. Use a finite C."
        )


def _record(solutions: Solutions, answer: Answer) -> Record:
    return Record(
        solutions.status,
        solutions.violation,
        solutions.objective,
        solutions.iterations,
        answer.rho,
        answer.epsilon,
        solutions.kernel_values,
        solutions.history or None,
    )


def _joined(parts: list[Any]) -> Any:
    """Tuples of arrays, one for each batch, as one tuple of arrays."""
    return parts[0] if len(parts) == 1 else tuple(map(np.concatenate, zip(*parts, strict=True)))


def _joined_records(records: list[Record]) -> Record:
    if len(records) == 1:
        return records[0]
    return Record(*_joined([record[:6] for record in records]))._replace(
        kernel_values=sum(record.kernel_values for record in records),
        history=[rows for record in records for rows in record.history or ()] or None,
    )


def _assemble(
    settings: Settings,
    kernel: Kernel,
    X: Any,
    task: Task,
    entries: tuple[Integers, Integers, Floats],
    intercept: Floats,
) -> Model:
    """The model with these non-zero coefficients, each given with its slot and its row."""
    slots, samples, coef = entries
    if not (_checks.all_finite(coef) and _checks.all_finite(intercept)):
        raise KernelOverflowError()
    if task.n_problems == 1:
        support, dual_coef = samples, coef[None]
    else:
        column = np.zeros(len(task.targets), np.int64)
        column[samples] = 1
        support = task.rows[column[task.rows] > 0]
        column[support] = np.arange(len(support))
        dual_coef = np.zeros((len(task.class_offsets) - 2, len(support)))
        dual_coef[slots, column[samples]] = coef
    if task.classes is None:
        n_support = np.array([len(support)])
    else:
        n_support = np.bincount(task.targets[support], minlength=len(task.classes))
    vectors = None if kernel.name == "precomputed" else _checks.take_rows(X, support)
    shape = tuple(X.shape) if hasattr(X, "shape") else (len(X),)
    arrays = support, vectors, dual_coef, intercept, n_support
    return Model(settings, kernel, *arrays, shape, task.classes, task.class_weight)
