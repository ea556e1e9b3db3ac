"""A fitted linear model, and its predictions."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _checks, _linear
from .._control import Control, Status
from .._dual import Floats, Integers
from .._progress import stop_message
from .settings import LinearSettings


class Report(NamedTuple):
    """How each problem's solver ended."""

    status: NDArray[np.int8]
    iterations: Integers
    gap: Floats
    """The duality gap, as a share of the dual objective."""

    def warning(self, tol: float) -> str | None:
        """Why training stopped early and what to do about it, or None if it converged."""
        if not np.count_nonzero(self.status):
            return None
        worst = np.where(self.status != Status.OPTIMAL, self.gap, -1.0).argmax()
        return stop_message(self.status[worst], self.gap[worst], tol)


class LinearModel(NamedTuple):
    """The functions coef @ x + intercept: one for each class, or one, which with two classes is
    positive for the second."""

    settings: LinearSettings
    coef: Floats
    intercept: Floats
    classes: NDArray[Any] | None = None
    report: Report | None = None
    duals: Floats | None = None
    """(functions, rows), if they were kept for a warm start."""

    def warning(self) -> str | None:
        """Why training stopped early and what to do about it, or None if it converged."""
        if self.report is None or not (message := self.report.warning(self.settings.tol)):
            return None
        if Status.ITERATION_LIMIT in self.report.status:
            # Programs that come from scikit-learn filter this warning by its opening words.
            return f"Liblinear failed to converge, increase the number of iterations. {message}"
        return message

    def decision_values(self, X: Any, control: Control) -> Floats:
        """(rows of X, functions)."""
        return decision_values(X, self.coef, self.intercept, control)

    def predict(self, X: Any, control: Control) -> NDArray[Any]:
        values = self.decision_values(X, control)
        return values[:, 0] if self.classes is None else best_classes(values, self.classes)


def decision_values(X: Any, coef: Any, intercept: Any, control: Control) -> Floats:
    """X @ coef.T + intercept in float64, with X checked and read in place. `coef` may be sparse."""
    X = _checks.as_matrix(X)
    if X.shape[1] != coef.shape[1]:
        raise ValueError(
            f"X has {X.shape[1]} features, but the model is expecting {coef.shape[1]}."
        )
    if _checks.is_sparse(coef):
        _checks.check_finite(X)
        product = X @ coef.T
        return np.asarray(
            (product.toarray() if _checks.is_sparse(product) else product) + intercept
        )
    values = _linear.multiply(X, coef, control).T
    # Even a zero weight passes a NaN or an infinity on, so finite values clear X without a pass.
    if not _checks.all_finite(values[:, 0]):
        _checks.check_finite(X)
    return np.asarray(np.add(values, intercept, order="C"))


def best_classes(values: Floats, classes: NDArray[Any]) -> NDArray[Any]:
    winners = values.argmax(axis=1) if values.shape[1] > 1 else (values[:, 0] > 0).view(np.int8)
    return classes.take(winners)
