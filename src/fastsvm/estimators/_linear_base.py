"""What the estimators with a `coef_` of their own share."""

from __future__ import annotations

from numbers import Integral
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from .._checks import is_sparse
from .._control import Control
from .._dual import Floats
from .._resources import thread_count
from ..linear.model import best_classes, decision_values
from ._base import Estimator, as_scipy
from ._batches import in_blocks
from ._inputs import prediction_matrix

Self = TypeVar("Self", bound="LinearEstimator")


class LinearEstimator(Estimator):
    """Predictions come from `coef_` and `intercept_` alone, so users may set those."""

    coef_: Any
    intercept_: Any
    n_jobs: int | None
    random_state: Any

    def _fields(self, names: tuple[str, ...]) -> dict[str, Any]:
        """The parameters with these names, and the seed that `random_state` stands for."""
        state = self.random_state
        if state is None or (isinstance(state, Integral) and 0 <= int(state) < 2**32):
            seed = int(state or 0)
        else:
            seed = int(check_random_state(state).randint(2**31))
        return {name: value for name, value in vars(self).items() if name in names} | {"seed": seed}

    def _require_fitted(self) -> None:
        if "coef_" not in vars(self):
            check_is_fitted(self, "coef_")

    def _dense_coef(self) -> Floats:
        """(functions, features)."""
        coef = self.coef_.toarray() if is_sparse(self.coef_) else self.coef_
        return np.atleast_2d(np.asarray(coef, np.float64))

    def _scores(self, X: Any) -> Floats:
        self._require_fitted()
        coef = self.coef_ if is_sparse(self.coef_) else self._dense_coef()
        control = Control(thread_count(self.n_jobs))
        return decision_values(prediction_matrix(self, X), coef, self.intercept_, control)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class LinearClassifier(ClassifierMixin, LinearEstimator):  # type: ignore[misc]
    """A classifier with one linear function for each class, or one for two classes."""

    classes_: NDArray[Any]

    def decision_function(self, X: Any) -> Floats:
        """Each row's score for each class; with two classes, one score, positive for the second."""
        scores = self._scores(X)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    @in_blocks
    def predict(self, X: Any) -> NDArray[Any]:
        """Each row's class."""
        return best_classes(self._scores(X), np.asarray(self.classes_))

    def sparsify(self: Self) -> Self:
        """Store `coef_` as a sparse matrix, which saves memory if most weights are 0."""
        self._require_fitted()
        self.coef_ = as_scipy(self.coef_)
        return self

    def densify(self: Self) -> Self:
        """Store `coef_` as an array again."""
        self._require_fitted()
        self.coef_ = self._dense_coef()
        return self
