"""RangeScaler."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from .. import _checks
from ..io.scaling import Scaling
from ._base import as_scipy
from ._inputs import prediction_matrix, set_features, training_matrix


class RangeScaler(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Scale each feature to a range, as `svm-scale` and `fastsvm train --scale` do.

    A Pipeline of this and an SVM fits into one .fsvm file. A feature that is constant in the
    training data becomes 0.

    Parameters
    ----------
    lower, upper : float, default=-1.0 and 1.0
        What each feature's smallest and largest training values become. With `lower=0`,
        non-negative sparse data stay sparse.

    Attributes
    ----------
    scaling_ : Scaling
        The `columns` that vary, and the `minimum` and `maximum` of each.
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        If X had string column names.
    """

    def __init__(self, lower: float = -1.0, upper: float = 1.0) -> None:
        self.lower = lower
        self.upper = upper

    def fit(self, X: Any, y: Any = None) -> RangeScaler:
        """Find the features' ranges. y is ignored."""
        _checks.check_number("lower", self.lower, low=-math.inf)
        _checks.check_number("upper", self.upper, low=self.lower)
        X, features = training_matrix(self, X)
        self.scaling_ = Scaling.fit(_checks.finite_matrix(X), float(self.lower), float(self.upper))
        set_features(self, features)
        return self

    def transform(self, X: Any) -> Any:
        """A scaled float64 copy of X: sparse if X is, unless most of its zeros are filled in."""
        if "scaling_" not in vars(self):
            check_is_fitted(self)
        scaled = self.scaling_.apply(_checks.finite_matrix(prediction_matrix(self, X)))
        return scaled if isinstance(scaled, np.ndarray) else as_scipy(scaled[:3], scaled.shape)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
