"""The boundary of a model with two features, its margins and the three kinds of point."""

from __future__ import annotations

from copy import copy
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import is_regressor

from .. import _checks
from .._dual import Floats
from ..diagnostics import Report, diagnose, final_step
from ._common import BLUE, INK, KINDS, ORANGE, Display, kind_label, problem_number

_PADDING = 0.08  # of each feature's range


class BoundaryDisplay(Display):
    """The line f = 0, the margins f = ±1, and each row as outside, on or violating the margin.

    Parameters
    ----------
    xx0, xx1, response : ndarray of shape (grid_resolution, grid_resolution)
        The grid, and f on it.
    report : Report
        On one problem.
    points : ndarray of shape (n_rows, 2)
        The rows of `report.samples`.
    positive : ndarray of bool
        Whether each belongs on the side f > 0.
    class_names : tuple of str
        For f < 0 and f > 0. Empty for a one-class model, which has no margins either.
    xlabel, ylabel : str

    Attributes
    ----------
    surface_, contours_ : matplotlib ContourSet
        The shading, and the lines.
    scatters_ : dict of matplotlib PathCollection
        By category.
    ax_, figure_
    """

    def __init__(
        self,
        *,
        xx0: Floats,
        xx1: Floats,
        response: Floats,
        report: Report,
        points: Floats,
        positive: NDArray[np.bool_],
        class_names: tuple[str, ...] = (),
        xlabel: str = "feature 0",
        ylabel: str = "feature 1",
    ) -> None:
        self.xx0, self.xx1, self.response = xx0, xx1, response
        self.report, self.points, self.positive = report, points, positive
        self.class_names, self.xlabel, self.ylabel = class_names, xlabel, ylabel

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        y: Any = None,
        *,
        sample_weight: Any = None,
        classes: Any = None,
        grid_resolution: int = 200,
        ax: Any = None,
        **kwargs: Any,
    ) -> BoundaryDisplay:
        """Draw a fitted classifier or one-class model that `diagnose` accepts.

        Parameters
        ----------
        estimator, X, y, sample_weight
            As in `diagnose`. X has two columns.
        classes : optional
            With more than two classes, the pair to show or, for a one-vs-rest model, the class.
        grid_resolution : int, default=200
        ax, **kwargs
            As in `plot`.
        """
        _checks.check_integer("grid_resolution", grid_resolution, low=2)
        if np.ndim(X) != 2 or np.shape(X)[1] != 2:
            raise ValueError(f"A boundary needs X with 2 features. Its shape is {np.shape(X)}.")
        report = diagnose(estimator, X, y, sample_weight)
        if is_regressor(estimator):
            raise ValueError("A regressor has no boundary. SlacknessDisplay shows its tube.")
        number = problem_number(report, classes)
        report = report.problem(number)
        points = np.asarray(X.toarray() if hasattr(X, "toarray") else X, float)[report.samples.row]
        low, high = points.min(axis=0), points.max(axis=0)
        padding = np.where(high > low, _PADDING * (high - low), 1.0)
        xx0, xx1 = np.meshgrid(*np.linspace(low - padding, high + padding, grid_resolution).T)
        grid, names = np.column_stack([xx0.ravel(), xx1.ravel()]), {}
        if hasattr(X, "columns"):
            grid = type(X)(dict(zip(X.columns, grid.T, strict=True)))
            names = {"xlabel": str(X.columns[0]), "ylabel": str(X.columns[1])}

        scores, positive = _scores(estimator, grid), np.ones(len(points), bool)
        labels = [] if report.labels is None else report.labels[0].tolist()
        if scores.ndim == 2:  # a column is positive for its problem's first class
            if not labels:
                raise ValueError("A joint multi-class model has no margin for one class or pair.")
            scores, labels = scores[:, number], labels[::-1]
        if labels:
            positive = np.ravel(y)[report.samples.row] == labels[-1]
        return cls(
            xx0=xx0,
            xx1=xx1,
            response=scores.reshape(xx0.shape),
            report=report,
            points=points,
            positive=positive,
            class_names=("the rest",) * (len(labels) == 1) + tuple(f"class {c}" for c in labels),
            **names,
        ).plot(ax, **kwargs)

    def plot(self, ax: Any = None, **kwargs: Any) -> BoundaryDisplay:
        """Draw on `ax`, or on a new figure. `kwargs` go to matplotlib's `scatter`."""
        ax, grid = self._use(ax), (self.xx0, self.xx1, self.response)
        from matplotlib.patches import Patch

        levels = [-1.0, 0.0, 1.0] if self.class_names else [0.0]
        shades = [(BLUE, 0.16), (BLUE, 0.05), (ORANGE, 0.05), (ORANGE, 0.16)]
        far = 2 + np.abs(self.response).max()
        self.surface_ = ax.contourf(
            *grid, [-far, *levels, far], colors=shades if self.class_names else shades[1::2]
        )
        self.contours_ = ax.contour(
            *grid,
            levels,
            colors=INK,
            linewidths=[0.8 if level else 1.8 for level in levels],
            linestyles=["--" if level else "-" for level in levels],
        )
        colours, category = np.where(self.positive, ORANGE, BLUE), self.report.samples.category
        named = zip(self.class_names, (BLUE, ORANGE), strict=False)
        handles, self.scatters_ = [Patch(color=colour, label=name) for name, colour in named], {}
        for kind, style in KINDS.items():
            style, chosen = style | kwargs, category == kind
            self.scatters_[kind] = ax.scatter(
                *self.points[chosen].T, **{"color": colours[chosen].tolist()} | style
            )
            key = style | {"color": "grey", "label": kind_label(self.report, kind)}
            handles.append(ax.scatter([], [], **key))
        self._label(self.xlabel, self.ylabel, handles=handles)
        return self


def _scores(estimator: Any, grid: Any) -> Floats:
    """f, or a column of it for each problem."""
    model, grid = final_step(estimator, grid)
    if hasattr(model, "decision_function_shape"):
        model = copy(model)
        model.decision_function_shape = "ovo"
    return np.asarray(model.decision_function(grid))
