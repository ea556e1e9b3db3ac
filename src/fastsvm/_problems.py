"""From targets and weights to the rows of each problem: one for each pair of classes, or one."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _checks
from ._dual import Floats, Integers
from ._settings import CLASSIFIERS, Settings

MAX_CLASSES = 3000
MAX_SINGLETON_CLASSES = 500
"""The limit when there are fewer than two rows for each class."""
BATCH_POSITIONS = 1 << 20
"""Problems go to the core in batches of about this many rows, which take 100 bytes each."""


class Problems(NamedTuple):
    """Problems stored end to end: problem k owns the positions offsets[k]:offsets[k + 1]."""

    offsets: Integers
    samples: Integers
    """Each position's row of the data."""
    targets: Floats
    """+1 for a pair's first class and -1 for its second; y in regression; 1 for one class."""
    weights: Floats
    """Sample weight times class weight. A position of weight 0 is held out: it is only scored."""
    slots: Integers
    """Each position's row of `Model.dual_coef`."""
    first: int = 0
    """The first problem's number in its model."""

    @property
    def size(self) -> int:
        return len(self.offsets) - 1

    @property
    def numbers(self) -> slice:
        """These problems among their model's."""
        return slice(self.first, self.first + self.size)

    def take(self, positions: Integers, offsets: Integers) -> Problems:
        """Problems made of these positions, which `offsets` divides."""
        arrays = self.samples[positions], self.targets[positions], self.weights[positions]
        return Problems(offsets, *arrays, self.slots[positions], self.first)

    def sums(self, values: NDArray[Any]) -> Floats:
        """Each problem's sum of values given by position."""
        return np.add.reduceat(values, self.offsets[:-1], dtype=np.float64)

    def expand(self, values: NDArray[Any]) -> NDArray[Any]:
        """Values given by problem, at each position."""
        return values.repeat(self.offsets[1:] - self.offsets[:-1])


class Task(NamedTuple):
    """What a model is to learn. Rows and classes of weight 0 take no part."""

    rows: Integers
    """The rows that take part, class by class."""
    class_offsets: Integers
    """Class c owns rows[class_offsets[c]:class_offsets[c + 1]]. Without classes: one run."""
    targets: NDArray[Any]
    """For each row of the data: its index in `classes` (0 if it takes no part), y, or 1."""
    weights: Floats
    """For each row of the data: sample weight times class weight."""
    sample_weight: Floats | None
    classes: NDArray[Any] | None = None
    class_weight: Floats | None = None

    @property
    def n_problems(self) -> int:
        return 1 if self.classes is None else len(self.classes) * (len(self.classes) - 1) // 2

    def batches(self, positions: int = BATCH_POSITIONS) -> Iterator[Problems]:
        """All the problems in order, in batches of at most `positions` rows or of one problem."""
        if self.n_problems == 1:
            yield self._only_problem()
            return
        sizes = np.diff(self.class_offsets)
        pairs = class_pairs(len(sizes))
        ends = np.cumsum(sizes[pairs].sum(axis=1))
        first = 0
        while first < len(pairs):
            limit = positions + (ends[first - 1] if first else 0)
            last = max(first + 1, int(ends.searchsorted(limit, "right")))
            yield self._pair_problems(pairs[first:last], sizes, first)
            first = last

    def _only_problem(self) -> Problems:
        rows = self.rows
        targets = self.targets[rows] if self.classes is None else 1.0 - 2.0 * self.targets[rows]
        slots = np.zeros(len(rows), np.int64)
        return Problems(np.array([0, len(rows)]), rows, targets, self.weights[rows], slots)

    def _pair_problems(self, pairs: Integers, sizes: Integers, first: int) -> Problems:
        runs = pairs.ravel()
        lengths = sizes[runs]
        entries, offsets = _checks.concatenated_ranges(self.class_offsets[runs], lengths)
        samples = self.rows[entries]
        signs = np.tile([1.0, -1.0], len(pairs)).repeat(lengths)
        slots = (pairs[:, ::-1] - np.array([1, 0], np.int64)).ravel().repeat(lengths)
        return Problems(offsets[::2].copy(), samples, signs, self.weights[samples], slots, first)

    def describe(self, problem: int) -> str:
        """A classifier's problem, for messages."""
        assert self.classes is not None
        first, second = self.classes[class_pairs(len(self.classes))[problem]].tolist()
        return f"the classes {first!r} and {second!r}"


@lru_cache(maxsize=4)
def class_pairs(n_classes: int) -> Integers:
    """The rows (0, 1), (0, 2), ... (1, 2), ...: the order of a classifier's problems."""
    pairs = np.column_stack(np.triu_indices(n_classes, 1)).astype(np.int64)
    pairs.flags.writeable = False
    return pairs


def make_task(
    settings: Settings,
    n_samples: int,
    y: Any,
    sample_weight: Any = None,
    rows: Integers | None = None,
) -> Task:
    """Check y and the weights. With `rows`, such as a fold's, all other rows get weight 0."""
    sample_weight = _checks.check_sample_weight(sample_weight, n_samples)
    if rows is not None:
        copies = np.bincount(rows, minlength=n_samples)
        sample_weight = copies if sample_weight is None else copies * sample_weight
        sample_weight = _checks.check_sample_weight(sample_weight, n_samples)
    y = np.ones(n_samples) if settings.kind == "one_class" else y
    y = check_targets(y, n_samples, settings.kind in CLASSIFIERS)
    if settings.kind in CLASSIFIERS:
        return _classification_task(settings, y, sample_weight)
    weights = np.ones(n_samples) if sample_weight is None else sample_weight
    rows = weights.nonzero()[0]
    return Task(rows, np.array([0, len(rows)]), y, weights, sample_weight)


def check_targets(y: Any, n_samples: int, classifies: bool) -> NDArray[Any]:
    """y as a vector of labels, or of float64 values."""
    y = np.asarray(y)
    if y.shape != (n_samples,):
        raise ValueError(
            f"X and y have inconsistent numbers of samples: X has {n_samples}, and y has the "
            f"shape {y.shape}."
        )
    if not classifies:
        y = y.astype(np.float64, copy=False)
    if y.dtype.kind == "f":
        _checks.check_finite(y, "y")
    return np.asarray(y)


def _classification_task(settings: Settings, y: NDArray[Any], sample_weight: Floats | None) -> Task:
    # One stable sort gives the classes, the labels and the rows class by class.
    rows = y.argsort(kind="stable")
    ordered = y[rows]
    is_boundary = np.ones(len(y) + 1, dtype=bool)
    is_boundary[1:-1] = ordered[1:] != ordered[:-1]
    offsets = is_boundary.nonzero()[0]
    classes = ordered[offsets[:-1]]
    labels = np.empty(len(y), np.int64)
    labels[rows] = np.arange(len(classes)).repeat(offsets[1:] - offsets[:-1])

    factors = _checks.class_weights(settings.class_weight, classes, labels, sample_weight)
    weights = factors[labels] if sample_weight is None else factors[labels] * sample_weight
    if np.count_nonzero(weights) < len(y):
        rows = rows[weights[rows] > 0]
        sizes = np.bincount(labels[rows], minlength=len(classes))
        kept = sizes > 0
        labels = np.where(weights > 0, kept.cumsum()[labels] - 1, 0)
        classes, factors = classes[kept], factors[kept]
        offsets = np.concatenate([[0], sizes[kept].cumsum()])
    _check_class_count(len(classes), len(rows), len(y))
    task = Task(rows, offsets, labels, weights, sample_weight, classes, factors)
    if settings.kind == "nu_svc" and settings.fit_intercept:
        _check_nu(settings.nu, task)
    return task


def require_two_classes(count: int, n_weighted: int, n_samples: int) -> None:
    if count < 2:
        which = " with a positive weight" if n_weighted < n_samples else ""
        raise ValueError(
            f"The number of classes has to be greater than one; got {count} class{which}."
        )


def _check_class_count(count: int, n_weighted: int, n_samples: int) -> None:
    require_two_classes(count, n_weighted, n_samples)
    if count > MAX_CLASSES or (count > MAX_SINGLETON_CLASSES and 2 * count > n_weighted):
        raise ValueError(
            f"y has {count} classes in {n_weighted} rows, which makes {count * (count - 1) // 2} "
            f"pairs of classes. The limit is {MAX_CLASSES} classes, or {MAX_SINGLETON_CLASSES} "
            "with under two rows for each. If y is a regression target, use SVR; otherwise use "
            "LinearSVC."
        )


def _check_nu(nu: float, task: Task) -> None:
    """Each class of a pair must carry half of ν times the pair's weight."""
    assert task.classes is not None
    totals = np.bincount(task.targets, task.weights)
    light, heavy = totals.argmin(), totals.argmax()
    largest = 2 * totals[light] / (totals[light] + totals[heavy])
    if nu > largest * (1 + 1e-12):
        unit = 10.0 ** (np.floor(np.log10(largest)) - 5)  # round down, so that the value works
        largest = np.floor(largest / unit + 1e-7) * unit
        names = task.classes[[light, heavy]].tolist()
        raise ValueError(
            f"The specified nu is infeasible: nu={nu:g}, but the largest feasible nu is "
            f"{largest:.6g}, because class {names[0]!r} has the weight "
            f"{totals[light]:g} and class {names[1]!r} has {totals[heavy]:g}. Lower nu, or set "
            "class_weight='balanced'."
        )
