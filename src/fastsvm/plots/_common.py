"""What the displays share."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone

from ..diagnostics import Report

BLUE, ORANGE, GREEN, INK = "#0072b2", "#d55e00", "#009e73", "#222222"
"""The colours stay distinct under the common kinds of colour blindness."""
GUIDE = {"color": INK, "linewidth": 0.8, "linestyle": "--"}
KINDS: dict[str, dict[str, Any]] = {
    "outside": {"marker": "o", "s": 12, "alpha": 0.55, "linewidths": 0, "zorder": 3},
    "on": {"marker": "o", "s": 48, "edgecolors": INK, "linewidths": 1.2, "zorder": 5},
    "violating": {"marker": "x", "s": 26, "linewidths": 1.3, "zorder": 4},
}
"""The style of each `Samples.category`."""


class Display:
    ax_: Any
    figure_: Any

    def _use(self, ax: Any) -> Any:
        """Draw on these axes, or on a new figure's."""
        if ax is None:
            try:
                from matplotlib import pyplot
            except ImportError as error:
                raise ImportError(
                    f"{type(self).__name__} needs matplotlib: "
                    "pip install '.[plots]' in fastsvm's source folder"
                ) from error
            ax = pyplot.subplots(layout="constrained")[1]
        self.ax_, self.figure_ = ax, ax.figure
        return ax

    def _label(self, xlabel: str, ylabel: str, **legend: Any) -> None:
        """Name the axes and add the legend. A $ in a user's name is not the start of a formula."""
        texts = [self.ax_.set_xlabel(xlabel), self.ax_.set_ylabel(ylabel)]
        if legend or self.ax_.get_legend_handles_labels()[0]:
            texts += self.ax_.legend(fontsize="small", **legend).get_texts()
        for text in texts:
            text.set_parse_math(False)


def kind_label(report: Report, kind: str) -> str:
    """A category in words, with its count."""
    names = {"outside": "outside the margin", "on": "on the margin", "violating": "violating it"}
    if len(report.edges) == 2:
        names = {"outside": "inside the tube", "on": "on its edge", "violating": "beyond it"}
    return f"{names[kind]} ({getattr(report, f'n_{kind}')})"


def problem_number(report: Report, classes: Any) -> int:
    """The problem for this pair of classes or, in a one-vs-rest model, this class."""
    if classes is None and report.n_problems == 1:
        return 0
    if report.labels is None:
        raise ValueError("This model has no problem for each class or pair, so leave out classes.")
    problems = report.labels.tolist()
    wanted = list(classes) if np.ndim(classes) else [classes]
    for number, labels in enumerate(problems):
        if wanted in (labels, labels[::-1]):
            return number
    example = tuple(problems[0]) if len(problems[0]) == 2 else problems[0][0]
    raise ValueError(
        f"Choose one of the model's problems, as in classes={example!r}. Got {classes!r}."
    )


def for_refitting(estimator: Any, X: Any, y: Any) -> tuple[Any, NDArray[Any]]:
    """An unfitted copy of the estimator inside any search or pipeline, and X as it reaches that."""
    if hasattr(estimator, "best_estimator_"):
        return for_refitting(estimator.best_estimator_, X, y)
    if hasattr(estimator, "named_steps"):
        X = clone(estimator[:-1]).fit_transform(X, y) if len(estimator) > 1 else X
        return for_refitting(estimator[-1], X, y)
    copy = clone(estimator)
    if getattr(copy, "checkpoint", None) is not None:  # that file belongs to the user's own fit
        copy.set_params(checkpoint=None)
    return copy, X
