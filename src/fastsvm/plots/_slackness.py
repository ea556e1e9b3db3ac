"""α against the margin."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..diagnostics import Report, diagnose
from ._common import BLUE, GREEN, GUIDE, KINDS, ORANGE, Display, kind_label, problem_number


class SlacknessDisplay(Display):
    """Complementary slackness: at the optimum of an SVM, the points form a step.

    α is at its bound where the margin is violated, 0 outside the margin, and in between only on
    it. If weights make the bounds differ, each α is shown as a share of its own.

    Parameters
    ----------
    report : Report
        On one problem.

    Attributes
    ----------
    scatters_ : dict of matplotlib PathCollection
        By category.
    ax_, figure_
    """

    def __init__(self, *, report: Report) -> None:
        self.report = report

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        y: Any = None,
        *,
        sample_weight: Any = None,
        classes: Any = None,
        ax: Any = None,
        **kwargs: Any,
    ) -> SlacknessDisplay:
        """Draw any fitted model that `diagnose` accepts.

        Parameters
        ----------
        estimator, X, y, sample_weight
            As in `diagnose`.
        classes : optional
            With more than two classes, the pair to show or, for a one-vs-rest model, the class.
        ax, **kwargs
            As in `plot`.
        """
        report = diagnose(estimator, X, y, sample_weight)
        return cls(report=report.problem(problem_number(report, classes))).plot(ax, **kwargs)

    def plot(self, ax: Any = None, **kwargs: Any) -> SlacknessDisplay:
        """Draw on `ax`, or on a new figure. `kwargs` go to matplotlib's `scatter`."""
        ax, report, samples = self._use(ax), self.report, self.report.samples
        alpha, bound, ylabel = samples.alpha, samples.bound.max(), "α"
        if np.isfinite(bound):
            if samples.bound.min() < bound:
                alpha, bound, ylabel = alpha / samples.bound, 1.0, "α / its bound"
            ax.axhline(bound, **GUIDE | {"linestyle": ":"}, label="bound on α")
        for edge in report.edges:
            ax.axvline(edge, **GUIDE)
        category, self.scatters_ = samples.category, {}
        for (kind, style), colour in zip(KINDS.items(), (BLUE, GREEN, ORANGE), strict=True):
            chosen, own = category == kind, {"color": colour, "label": kind_label(report, kind)}
            self.scatters_[kind] = ax.scatter(
                samples.margin[chosen], alpha[chosen], **style | own | kwargs
            )
        xlabels: dict[Any, str] = {(1.0,): "margin y·f(x)", (0.0,): "f(x)"}
        self._label(xlabels.get(report.edges, "residual y - f(x)"), ylabel)
        return self
