"""Estimators to and from .fsvm files."""

from __future__ import annotations

import warnings
from copy import deepcopy
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from .._checks import check_flag, is_sparse
from ..estimators._from_model import ESTIMATORS
from ..estimators._inputs import set_features
from ..estimators._scaler import RangeScaler
from ..estimators.linear import LinearSVC, LinearSVR
from ..estimators.pegasos import PegasosClassifier
from ..linear import LinearModel, LinearSettings
from . import fsvm
from ._fsvm_models import n_features

CLASSES: dict[str, Any] = {
    cls.__name__: cls for cls in (*ESTIMATORS.values(), LinearSVC, LinearSVR, PegasosClassifier)
}
_ATTRIBUTES = ("n_iter_", "fit_status_", "t_", "objective_history_")
_UNSAVED = {"checkpoint"}  # a model file must not choose where a later fit writes
_PEGASOS_PROBLEM = ("C", "fit_intercept", "class_weight")
_DATA_LAYOUT = ("first_index", "target")
_CONFIDENCE = ("laplace_scale", "density_marks")


def save(model: Any, path: fsvm.File, *, zero_based: bool | None = None) -> None:
    """Write a fitted estimator as a .fsvm file, which every later release opens.

    Parameters
    ----------
    model : estimator
        Any of fastsvm's, or a Pipeline of a `RangeScaler` and one. A parameter search is saved as
        its `best_estimator_`.
    path : str, path or binary file
        A path is written atomically: after a failure or a kill, the old file is still whole.
    zero_based : bool, optional
        For `fastsvm predict`, whether the first column has the index 0 in svmlight data. By
        default it has not, unless the model came from a file that said so.
    """
    scaler, estimator = _steps(model)
    check_is_fitted(estimator)
    fitted = vars(estimator)
    state = fsvm.EstimatorState(
        type(estimator).__name__,
        {k: v for k, v in estimator.get_params(deep=False).items() if k not in _UNSAVED},
        {name: fitted[name] for name in _ATTRIBUTES if name in fitted},
        fitted.get("_walk"),
    )
    names = getattr(scaler or estimator, "feature_names_in_", None)
    extras = _remembered(estimator)
    if zero_based is not None:
        check_flag("zero_based", zero_based)
        extras["first_index"] = 0 if zero_based else 1
    contents = fsvm.Contents(
        estimator._model if "_model" in fitted else _linear_model(estimator),
        columns=None if names is None else names.tolist(),
        scaling=scaler and scaler.scaling_,
        estimator=state,
        **extras,
    )
    fsvm.write(contents, path)


def load(path: fsvm.File, *, kernel: Any = None, loss: Any = None) -> Any:
    """Read what `save` or `fastsvm train` wrote. Nothing in the file is unpickled or run.

    Parameters
    ----------
    path : str, path or binary file
    kernel, loss : optional
        The callable, `CompiledKernel` or loss of your own that the model was trained with.

    Returns
    -------
    estimator
        Fitted. If the file has a scaling, a Pipeline of the steps "scale" and "svm".

    Raises
    ------
    ValueError
        With the reason, if the file is damaged, inconsistent or of a newer format.
    """
    contents = fsvm.read(path, kernel=kernel, loss=loss)
    with fsvm.naming(path):
        estimator = _estimator(contents.model, contents.estimator)
    _remember(estimator, contents)
    width = n_features(contents.model)
    features: dict[str, Any] = {} if width is None else {"n_features_in_": width}
    set_features(estimator, features)
    if contents.columns is not None:
        features["feature_names_in_"] = np.array(contents.columns, object)
    if contents.scaling is None:
        set_features(estimator, features)
        return estimator
    scaler = RangeScaler(contents.scaling.lower, contents.scaling.upper)
    scaler.scaling_ = contents.scaling
    set_features(scaler, features)
    return Pipeline([("scale", scaler), ("svm", estimator)])


def _steps(model: Any) -> tuple[Any, Any]:
    """The scaler, if there is one, and the estimator."""
    if hasattr(model, "best_estimator_"):
        return _steps(model.best_estimator_)
    if hasattr(model, "cv_results_"):
        raise ValueError("A search is saved as its best_estimator_, so fit it with refit=True.")
    if isinstance(model, Pipeline):
        *before, last = (step for _, step in model.steps if step not in (None, "passthrough"))
        scaler, estimator = _steps(last)
        before += [scaler] if scaler else []
        if [type(step) for step in before] not in ([], [RangeScaler]):
            raise TypeError(
                "A .fsvm file holds no other step than one fastsvm.RangeScaler, but the Pipeline "
                f"has {', '.join(type(step).__name__ for step in before)}. Scale with that, or "
                "save pipeline[-1] and keep the other steps yourself."
            )
        for step in before:
            check_is_fitted(step)
        return next(iter(before), None), estimator
    cls = type(model)
    if CLASSES.get(cls.__name__) is cls:
        return None, model
    advice = ""
    if cls.__module__.startswith("sklearn.svm"):
        advice = " Convert it first, with fastsvm.from_sklearn."
    elif isinstance(model, tuple(CLASSES.values())):
        advice = " A file holds no code, so it would lose what the subclass adds: use pickle."
    elif hasattr(model, "param_grid"):
        check_is_fitted(model)
    raise TypeError(
        f"save takes a fitted fastsvm estimator and then a path. Got {cls.__module__}."
        f"{cls.__name__}.{advice}"
    )


def _linear_model(estimator: Any) -> LinearModel:
    if isinstance(estimator, PegasosClassifier):
        problem = {name: getattr(estimator, name) for name in _PEGASOS_PROBLEM}
        settings = LinearSettings("hinge", tol=estimator.tol or PegasosClassifier().tol, **problem)
    else:  # a copy, because reading the settings may draw from random_state
        settings = type(estimator)(**deepcopy(estimator.get_params()))._settings()
    coef = estimator.coef_ if is_sparse(estimator.coef_) else estimator._dense_coef()
    intercept = np.zeros(coef.shape[0]) + estimator.intercept_
    classes = np.asarray(estimator.classes_) if is_classifier(estimator) else None
    return LinearModel(settings, coef, intercept, classes, duals=vars(estimator).get("_duals"))


def _estimator(model: Any, state: fsvm.EstimatorState | None) -> Any:
    if isinstance(model, LinearModel):
        cls: Any = LinearSVR if model.classes is None else LinearSVC
        if is_sparse(model.coef) and cls is LinearSVR:
            raise ValueError("only a classifier's coef may be sparse.")
    else:
        cls = ESTIMATORS[model.kind]
    estimator = cls._from_model(model)
    if isinstance(model, LinearModel) and model.intercept.any():
        estimator.intercept_ = model.intercept  # also if fit_intercept changed after the fit
    if state is None:
        return estimator
    if cls is LinearSVC and state.name == "PegasosClassifier":
        estimator = CLASSES[state.name]()
        fitted = {"coef_": model.coef, "intercept_": model.intercept, "classes_": model.classes}
        vars(estimator).update(fitted, _walk=state.walk)
    if type(estimator).__name__ != state.name:
        raise ValueError(f"the estimator is a {state.name!r}, but the model is a {cls.__name__}'s.")
    _restore(estimator, state)
    return estimator


def _restore(estimator: Any, state: fsvm.EstimatorState) -> None:
    """Releases differ in their parameters. One that the file lacks keeps its value, and one that
    the estimator lacks is left out: what predictions depend on is in the model."""
    known = set(estimator._get_param_names()) - _UNSAVED
    if unknown := set(state.parameters) - known:
        warnings.warn(
            f"This release does not load {state.name}'s {', '.join(sorted(map(repr, unknown)))}. "
            "Predictions are unchanged, but a new fit may differ.",
            stacklevel=4,
        )
    for values, names in (state.parameters, known), (state.attributes, _ATTRIBUTES):
        vars(estimator).update({name: values[name] for name in names if name in values})


def _remember(estimator: Any, contents: fsvm.Contents) -> None:
    """Keep what only the command line uses, so that loading and saving again loses nothing."""
    extras = {name: getattr(contents, name) for name in _DATA_LAYOUT + _CONFIDENCE}
    estimator._file_extras = extras, vars(estimator).get("_model")


def _remembered(estimator: Any) -> dict[str, Any]:
    """What `_remember` kept. The figures of confidence do not outlast another fit."""
    extras, model = vars(estimator).get("_file_extras", ({}, None))
    same_fit = model is vars(estimator).get("_model")
    return {name: value for name, value in extras.items() if same_fit or name in _DATA_LAYOUT}
