"""From solved batches of problems to one `Model`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from . import _checks
from ._dual import Floats, Integers, Solutions
from ._formulations import Answer
from ._model import Model, Record
from ._problems import Problems, Task
from ._settings import Settings
from .kernels import Kernel, KernelOverflowError


class Solved(NamedTuple):
    """What a model keeps of a batch: each non-zero coefficient with its slot and its row, and each
    problem's intercept and record."""

    slots: Integers
    samples: Integers
    coef: Floats
    intercept: Floats
    record: Record

    @classmethod
    def of(cls, problems: Problems, solutions: Solutions, answer: Answer) -> Solved:
        record = Record(
            solutions.status,
            solutions.violation,
            solutions.objective,
            solutions.iterations,
            answer.rho,
            answer.epsilon,
            solutions.kernel_values,
            solutions.history or None,
        )
        used = answer.coef.nonzero()[0]
        entries = problems.slots[used], problems.samples[used], answer.coef[used]
        return cls(*entries, answer.intercept, record)


def assemble(
    settings: Settings, kernel: Kernel, X: Any, task: Task, batches: Sequence[Solved]
) -> Model:
    """The model of all the task's batches. Its `vectors` are None, since a fold needs no copy."""
    slots, samples, coef, intercept, record = _joined(batches)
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
    shape = tuple(X.shape) if hasattr(X, "shape") else (len(X),)
    arrays = support, None, dual_coef, intercept, n_support
    return Model(settings, kernel, *arrays, shape, task.classes, task.class_weight, record=record)


def _joined(batches: Sequence[Solved]) -> Solved:
    if len(batches) == 1:
        return batches[0]
    *arrays, records = zip(*batches, strict=True)
    *by_problem, kernel_values, histories = zip(*records, strict=True)
    history = [rows for part in histories for rows in part or ()] or None
    record = Record._make([*map(np.concatenate, by_problem), sum(kernel_values), history])
    return Solved._make([*map(np.concatenate, arrays), record])
