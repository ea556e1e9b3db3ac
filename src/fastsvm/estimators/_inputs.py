"""scikit-learn's input conventions, skipped where they would change nothing.

Its validation takes longer than a small fit or a one-row prediction. Here X is only converted: its
values are checked by the layer below, so that both ways give the same errors.
"""

from __future__ import annotations

from copy import copy
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import assert_all_finite, check_array, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from .._checks import RemoteRows, is_sparse

_FEATURE_ATTRIBUTES = ("n_features_in_", "feature_names_in_")
_FEW_ROWS = 1000
"""Up to here, it is cheap to convert a DataFrame first and to look at the type afterwards."""


def _is_plain(X: Any) -> bool:
    """Whether X is a non-empty numeric matrix with no column names."""
    numeric = (type(X) is np.ndarray and X.dtype.kind in "fiub") or hasattr(X, "tocsr")
    return numeric and X.ndim == 2 and 0 not in X.shape


def _converted(estimator: Any, X: Any, reset: bool) -> Any:
    if is_sparse(X):  # scikit-learn's conversion can reorder the caller's arrays
        return validate_data(estimator, X, reset=reset, skip_check_array=True)
    floats = [np.float64, np.float32]
    return validate_data(estimator, X, reset=reset, dtype=floats, ensure_all_finite=False)


def training_matrix(estimator: Any, X: Any) -> tuple[Any, dict[str, Any]]:
    """X as an array or sparse matrix, and what `set_features` records once the fit succeeds."""
    if _is_plain(X) or isinstance(X, RemoteRows):
        return X, {"n_features_in_": X.shape[1]}
    scratch = copy(estimator)
    X = _converted(scratch, X, reset=True)
    return X, {name: vars(scratch)[name] for name in _FEATURE_ATTRIBUTES if name in vars(scratch)}


def set_features(estimator: Any, features: dict[str, Any]) -> None:
    for name in _FEATURE_ATTRIBUTES:
        vars(estimator).pop(name, None)
    vars(estimator).update(features)


def prediction_matrix(estimator: Any, X: Any) -> Any:
    """X as an array or sparse matrix with the features that the estimator was fitted on."""
    fitted = vars(estimator)
    unnamed = "feature_names_in_" not in fitted
    if unnamed and _is_plain(X) and X.shape[1] == fitted.get("n_features_in_"):
        return X
    few_named_rows = not unnamed and hasattr(X, "iloc") and X.ndim == 2 and len(X) <= _FEW_ROWS
    if few_named_rows and X.columns.tolist() == fitted["feature_names_in_"].tolist():
        values = X.to_numpy()
        if _is_plain(values):
            return values
    return _converted(estimator, X, reset=False)


def _vector(estimator: Any, y: Any) -> NDArray[Any]:
    if type(y) is np.ndarray and y.ndim == 1 and y.dtype.kind != "c":
        return y
    if y is None:
        name = type(estimator).__name__
        raise ValueError(
            f"This {name} estimator requires y to be passed, but the target y is None."
        )
    return np.asarray(column_or_1d(y, warn=True))


def class_labels(estimator: Any, y: Any) -> NDArray[Any]:
    """y as a vector of labels. A continuous target is refused."""
    labels = _vector(estimator, y)
    kind = labels.dtype.kind
    if kind in "iubU" or (kind == "f" and not np.count_nonzero(np.rint(labels) != labels)):
        return labels
    assert_all_finite(labels, input_name="y")
    check_classification_targets(labels)
    return labels


def real_targets(estimator: Any, y: Any) -> NDArray[Any]:
    """y as a vector of numbers."""
    values = _vector(estimator, y)
    if values.dtype.kind in "fiub":
        return values
    return np.asarray(check_array(values, ensure_2d=False, dtype=np.float64, input_name="y"))
