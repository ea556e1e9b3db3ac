"""Training: settings and data in, a `Model` out."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from . import _checks, _probability
from ._assembly import Solved, assemble
from ._control import Control
from ._formulations import (
    decode,
    formulate,
    needs_spread,
    restart,
)
from ._model import Model
from ._problems import Task, make_task
from ._progress import Progress
from ._resources import cache_bytes
from ._seeding import is_worth_seeding, seed
from ._settings import LOSSES, Settings
from ._solving import check_margins, check_tube, solve
from ._warm_start import can_start_from, carried_over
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

    `start` is an earlier model to begin from; one that fails `can_start_from` is ignored.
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
    if start is not None and not can_start_from(start, settings, task):
        start = None
    folds = _probability.assign_folds(task, settings.seed) if settings.probability else None
    solved, sigmoids = [], []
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
                    restart(duals, carried_over(start, settings, problems, duals))
                rough = None
                if start is None and is_worth_seeding(settings, problems):
                    rough = seed(settings, plain_gram, problems, duals, spread, progress.control())
                solutions = solve(
                    settings, gram, duals, progress, history=history, fitted=folds is not None
                )
                if rough is not None:
                    solutions = solutions.with_work_of(rough)
                progress.advance(problems.size)
                answer = decode(settings, problems, duals, solutions)
            if settings.free_margin:
                answer = check_margins(settings, task, problems, duals, solutions, answer)
            if settings.hard_tube:
                check_tube(settings, duals, solutions)
            if folds is not None:
                batch = problems, answer, solutions
                sigmoids.append(
                    _probability.calibrate(settings, plain_gram, task, *batch, folds, progress)
                )
            solved.append(Solved.of(problems, solutions, answer))
    except OverflowError as error:
        raise kernel.explain(error) from error.__cause__
    del gram, plain_gram  # free the cache before the support vectors are copied

    model = assemble(settings, kernel, X, task, solved)
    if kernel.name != "precomputed":
        model.vectors = _checks.take_rows(X, model.support)
    if sigmoids:
        model.prob_a, model.prob_b = np.concatenate(sigmoids, axis=1)
    elif settings.loss == "logistic":  # f is the log-odds of the pair's first class
        model.prob_a, model.prob_b = np.full(task.n_problems, -1.0), np.zeros(task.n_problems)
    assert model.record is not None
    progress.show(0, model.record.violation.max(), len(model.support))
    return model
