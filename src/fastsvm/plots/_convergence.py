"""How a solver approaches the optimum."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np

from .._dual import Floats
from .._training import train
from ..estimators._inputs import training_matrix
from ..estimators._kernel_base import KernelSVM
from ..estimators.pegasos import PegasosClassifier
from ._common import GUIDE, Display, for_refitting

_NAMED_LINES = 10


class ConvergenceDisplay(Display):
    """A line for each problem: a kernel model's KKT violation, or Pegasos's objective.

    The kernel solver reports once for each working set, so a small problem has few points. Its
    violation is that of the rows that shrinking has kept, and jumps when the others return.

    Parameters
    ----------
    steps, values : sequence of ndarray
        For each problem.
    names : sequence of str, optional
        For each problem.
    tol : float, optional
        Drawn as a line. With it, the values are on a logarithmic scale.
    xlabel, ylabel : str

    Attributes
    ----------
    lines_ : list of matplotlib Line2D
    ax_, figure_
    """

    def __init__(
        self,
        *,
        steps: Sequence[Floats],
        values: Sequence[Floats],
        names: Sequence[str] = (),
        tol: float | None = None,
        xlabel: str = "solver steps",
        ylabel: str = "KKT violation",
    ) -> None:
        self.steps, self.values, self.names, self.tol = steps, values, names, tol
        self.xlabel, self.ylabel = xlabel, ylabel

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        y: Any = None,
        *,
        sample_weight: Any = None,
        ax: Any = None,
        **kwargs: Any,
    ) -> ConvergenceDisplay:
        """Fit a copy of the estimator, and draw its progress.

        Parameters
        ----------
        estimator
            One of fastsvm's kernel estimators, a `PegasosClassifier`, or a pipeline that ends in
            one. It need not be fitted, and is not changed.
        X, y, sample_weight
            As in `fit`.
        ax, **kwargs
            As in `plot`.
        """
        estimator, X = for_refitting(estimator, X, y)
        if isinstance(estimator, PegasosClassifier):
            objectives = list(estimator.fit(X, y, sample_weight).objective_history_.T)
            return cls(
                steps=[np.arange(1.0, len(values) + 1) for values in objectives],
                values=objectives,
                names=[f"class {label} vs the rest" for label in estimator.classes_],
                xlabel="passes over the data",
                ylabel="objective",
            ).plot(ax, **kwargs)
        if not isinstance(estimator, KernelSVM):
            raise TypeError(
                "Only fastsvm's kernel estimators and PegasosClassifier record their progress. "
                f"Got {type(estimator).__module__}.{type(estimator).__name__}."
            )
        settings = estimator._settings()._replace(probability=False)
        X = X if callable(settings.kernel) else training_matrix(estimator, X)[0]
        model = train(settings, X, estimator._targets(y), sample_weight, history=True)
        assert model.record is not None
        assert model.record.history is not None
        pairs = combinations([] if model.classes is None else model.classes, 2)
        return cls(
            steps=[rows[:, 0] for rows in model.record.history],
            values=[rows[:, 1] for rows in model.record.history],
            names=[f"class {first} vs {second}" for first, second in pairs],
            tol=settings.tol,
        ).plot(ax, **kwargs)

    def plot(self, ax: Any = None, *, name: str | None = None, **kwargs: Any) -> ConvergenceDisplay:
        """Draw on `ax`, or on a new figure.

        `name` labels this model among others on the same axes. `kwargs` go to matplotlib's `plot`.
        """
        ax, self.lines_ = self._use(ax), []
        if self.tol is not None:
            ax.set_yscale("log")
            goal = f"tol = {self.tol:g}"
            if goal not in ax.get_legend_handles_labels()[1]:
                ax.axhline(self.tol, **GUIDE, label=goal)
        for number, (steps, values) in enumerate(zip(self.steps, self.values, strict=True)):
            label = None if number else name
            if self.names and 1 < len(self.steps) <= _NAMED_LINES:
                label = f"{name}: {self.names[number]}" if name else self.names[number]
            style = {"label": label, "marker": "." if len(steps) < 100 else ""}
            self.lines_ += ax.plot(steps, values, **style | kwargs)
        self._label(self.xlabel, self.ylabel)
        return self
