"""The model of one fold, which reads scores off the solver's gradient wherever it can."""

from __future__ import annotations

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np

from .. import _checks, _core
from .._control import Control
from .._dual import Floats, Integers
from .._model import Model


@dataclass(eq=False, kw_only=True)
class FoldModel(Model):
    """A model whose methods take, in place of X, a column of row numbers in `data`.

    It holds no copy of its support vectors. `detached` gives an ordinary model.
    """

    data: Any
    labels: Integers
    """Each row's index in `classes`, or 0 without classes. -1 for a row that has no `margins`."""
    margins: Floats
    """(classes - 1, rows), laid out as `dual_coef`: y · f in each of the row's own class's pairs.
    Without classes, f."""

    @classmethod
    def of(cls, model: Model, data: Any, labels: Integers, margins: Floats) -> FoldModel:
        return cls(**_contents(model), data=data, labels=labels, margins=margins)

    @cached_property
    def expansion(self) -> _core.Expansion:
        data = None if self.kernel.name == "precomputed" else self.data
        return _core.Expansion(self.kernel, data, self.pair_coef(), self.intercept, self.support)

    def check(self, X: Any) -> Any:
        return X

    def decision_values(self, X: Any, control: Control, rows: Integers | None = None) -> Floats:
        rows = X[:, 0] if rows is None else X[rows, 0]
        labels = self.labels[rows]
        if len(self.intercept) > 1 or labels.min(initial=0) < 0:
            return super().decision_values(self.data, control, np.ascontiguousarray(rows))
        return np.asarray((self.margins[0, rows] * (1 - 2 * labels))[:, None])

    def vote(self, X: Any, control: Control) -> Integers:
        if len(self.intercept) == 1 and self.labels[X[:, 0]].min(initial=0) >= 0:
            return (self.decision_values(X, control)[:, 0] <= 0).astype(np.int64)
        # A class that wins all its pairs wins the vote. Only the other rows need the other pairs.
        rows = X[:, 0]
        winners: Integers = self.labels[rows]
        open_ = ((winners < 0) | (self.margins.min(axis=0)[rows] <= 0)).nonzero()[0]
        if len(open_):
            winners[open_] = super().vote(_checks.take_rows(self.data, rows[open_]), control)
        return winners

    def most_probable(self, X: Any, control: Control) -> Integers:
        return np.asarray(self.probabilities(X, control).argmax(axis=1))

    def detached(self, train: Integers) -> Model:
        """The model that training on a copy of these rows gives."""
        model = Model(**_contents(self))
        place = np.zeros(len(self.labels), np.int64)
        place[train] = np.arange(len(train))
        model.support = place[self.support]
        if self.kernel.name == "precomputed":
            model.shape_fit = (len(train), len(train))
        else:
            model.shape_fit = (len(train), *self.shape_fit[1:])
            model.vectors = _checks.take_rows(self.data, self.support)
        return model


def _contents(model: Model) -> dict[str, Any]:
    return {field.name: getattr(model, field.name) for field in fields(Model)}
