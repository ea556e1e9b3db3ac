"""A fitted kernel SVM of any kind, as plain arrays."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _checks, _core
from ._control import Control, Status
from ._dual import Floats, Integers
from ._probability import class_probabilities
from ._problems import Problems, class_pairs
from ._progress import stop_message
from ._settings import Settings
from .kernels import Kernel, check_samples

_BLOCK_VALUES = 1 << 22  # pair scores held at once on the way to class scores
_FEW_ROWS = 16  # below this, a pass in float32 saves less than it costs to call


class Record(NamedTuple):
    """What training reported. Each array has an entry for each problem."""

    status: NDArray[np.int8]
    violation: Floats
    """In the units of tol."""
    objective: Floats
    """Of the dual as it was minimised, before any division by ρ."""
    iterations: Integers
    rho: Floats
    """As in `Answer`."""
    epsilon: Floats
    """As in `Answer`."""
    kernel_values: int = 0
    history: list[Floats] | None = None
    """If asked for, as in `Solutions`."""


@dataclass(eq=False)
class Model:
    """The layout and signs are LIBSVM's.

    Support vectors are stored class by class. For the pair (i, j), i < j, class i's coefficients
    are in row j - 1 of `dual_coef` and class j's in row i. A positive value is a vote for class i,
    also when there are two classes. Treat a model as frozen: `dataclasses.replace` makes another.

    Methods take X as `check` returns it.
    """

    settings: Settings
    kernel: Kernel
    support: Integers
    """The support vectors' rows in the training data."""
    vectors: Any
    """Those rows: an array, a CSR matrix, a callable's samples, or None if precomputed."""
    dual_coef: Floats
    """(classes - 1, support vectors), or one row without classes."""
    intercept: Floats
    """For each problem."""
    n_support: Integers
    """For each class, or one total."""
    shape_fit: tuple[int, ...]
    """The shape of the training data."""
    classes: NDArray[Any] | None = None
    class_weight: Floats | None = None
    prob_a: Floats | None = None
    """With `prob_b`: P(first class | pair) = 1 / (1 + exp(prob_a · f + prob_b))."""
    prob_b: Floats | None = None
    record: Record | None = None
    """None for a model that was not trained here."""
    always_votes: bool = False
    """Whether `predict` ignores the probabilities, as a model from scikit-learn did there."""

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "expansion"}

    @property
    def kind(self) -> str:
        return self.settings.kind

    @cached_property
    def expansion(self) -> _core.Expansion:
        rows = self.support if self.kernel.name == "precomputed" else None
        return _core.Expansion(self.kernel, self.vectors, self.pair_coef(), self.intercept, rows)

    def linear_weights(self) -> Floats:
        """(problems, features) for the linear kernel, summed as carefully as predictions are."""
        steps = np.arange(self.vectors.shape[1] + 1)
        unit = _checks.Csr(np.ones(steps[-1]), steps[:-1], steps, (steps[-1], steps[-1]))
        zeros = np.zeros_like(self.intercept)
        expansion = _core.Expansion(self.kernel, self.vectors, self.pair_coef(), zeros)
        return np.ascontiguousarray(expansion.evaluate(unit, Control()).T)

    def pair_coef(self) -> Any:
        """The coefficients as (support vectors, problems): a `Csr` for several problems."""
        if len(self.intercept) == 1:
            return self.dual_coef.T
        count = len(self.n_support)
        first, second = class_pairs(count).T
        pair_of = np.empty((count, count - 1), np.int64)  # by class and row of dual_coef
        pair_of[first, second - 1] = pair_of[second, first] = np.arange(len(first))
        vector, slot = self.dual_coef.T.nonzero()
        owner = np.arange(count).repeat(self.n_support)[vector]
        indptr = vector.searchsorted(np.arange(len(self.support) + 1))
        shape = len(self.support), len(first)
        return _checks.Csr(self.dual_coef[slot, vector], pair_of[owner, slot], indptr, shape)

    def support_places(self, n_rows: int) -> Integers:
        """Each training row's column of `dual_coef`, or -1 if it is no support vector."""
        places = np.full(n_rows, -1)
        places[self.support] = np.arange(len(self.support))
        return places

    def coef_at(self, problems: Problems) -> Floats:
        """Each position's coefficient, in problems with this model's classes and row numbers."""
        size = max(problems.samples.max(), self.support.max(initial=0)) + 1
        column = self.support_places(size)[problems.samples]
        coef, found = np.zeros(len(column)), column >= 0
        coef[found] = self.dual_coef[problems.slots[found], column[found]]
        return coef

    def warning(self) -> str | None:
        """Why training stopped early and what to do about it, or None if it converged."""
        record = self.record
        if record is None or not np.count_nonzero(record.status):
            return None
        worst = np.where(record.status != Status.OPTIMAL, record.violation, -1.0).argmax()
        limits = self.settings.tol, self.settings.max_iter
        return stop_message(record.status[worst], record.violation[worst], *limits)

    def check(self, X: Any) -> Any:
        """X, checked and converted for prediction."""
        X = check_samples(self.kernel.name, X)
        if self.kernel.name != "callable" and X.shape[1] != self.shape_fit[1]:
            raise ValueError(
                f"X has {X.shape[1]} features, but the model is expecting {self.shape_fit[1]}."
            )
        return X

    def decision_values(self, X: Any, control: Control, rows: Integers | None = None) -> Floats:
        """(rows of X, problems)."""
        try:
            return self.expansion.evaluate(X, control, rows)
        except OverflowError as error:
            raise self.kernel.explain(error) from error.__cause__

    def vote(self, X: Any, control: Control) -> Integers:
        """Each row's index in `classes`, by one-vs-one voting. One class: 0 inside, 1 outside."""
        try:
            return self.expansion.vote(X, control)
        except OverflowError as error:
            raise self.kernel.explain(error) from error.__cause__

    def predict(self, X: Any, control: Control) -> NDArray[Any]:
        """Labels (the most probable, if the model has probabilities), ±1, or values."""
        if self.kind == "one_class":
            return 1 - 2 * self.vote(X, control)
        if self.classes is None:
            return self.decision_values(X, control).ravel()
        if self.prob_a is None or self.always_votes:
            return self.classes.take(self.vote(X, control))
        return self.classes.take(self.most_probable(X, control))

    def most_probable(self, X: Any, control: Control) -> Integers:
        """Each row's index in `classes`, by `probabilities`."""
        a, b = self.prob_a, self.prob_b
        if a is None or b is None or len(a) > 1 or not a[0] < 0 or _checks.n_rows(X) < _FEW_ROWS:
            return np.asarray(self.probabilities(X, control).argmax(axis=1))
        # Two classes are equally probable where a · f + b = 0, to within rounding.
        middle, blur = -b[0] / a[0], -1e-12 * (1 + abs(b[0])) / a[0]
        winners = self.expansion.screen(X, control, middle - blur, middle + blur)
        doubtful = (winners < 0).nonzero()[0]
        if len(doubtful):
            values = self.decision_values(X, control, doubtful)
            winners[doubtful] = class_probabilities(values, a, b, 2).argmax(axis=1)
        return winners

    def class_scores(self, X: Any, control: Control) -> Floats:
        """(rows of X, classes): see `votes_with_confidence`."""
        return self._by_class(X, control, lambda f: votes_with_confidence(f, len(self.n_support)))

    def probabilities(self, X: Any, control: Control) -> Floats:
        """(rows of X, classes)."""
        a, b = self.prob_a, self.prob_b
        if a is None or b is None:
            raise ValueError("The model was trained without probabilities.")
        return self._by_class(
            X, control, lambda f: class_probabilities(f, a, b, len(self.n_support))
        )

    def _by_class(self, X: Any, control: Control, combine: Callable[[Floats], Floats]) -> Floats:
        count, step = _checks.n_rows(X), max(1, _BLOCK_VALUES // len(self.n_support) ** 2)
        if count <= step:
            return combine(self.decision_values(X, control))
        result = np.empty((count, len(self.n_support)))
        for start in range(0, count, step):
            rows = np.arange(start, min(start + step, count))
            result[rows] = combine(self.decision_values(X, control, rows))
        return result


def votes_with_confidence(values: Floats, n_classes: int) -> Floats:
    """Each class's votes, plus its summed pair scores squeezed into (-⅓, ⅓) to break ties."""
    votes = np.zeros((len(values), n_classes))
    confidence = np.zeros_like(votes)
    start = 0
    for first in range(n_classes - 1):
        against_later = values[:, start : start + n_classes - 1 - first]
        start += against_later.shape[1]
        wins = against_later >= 0
        votes[:, first] += wins.sum(axis=1)
        votes[:, first + 1 :] += ~wins
        confidence[:, first] += against_later.sum(axis=1)
        confidence[:, first + 1 :] -= against_later
    return np.asarray(votes + confidence / (3 * (np.abs(confidence) + 1)))
