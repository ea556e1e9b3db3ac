"""Models that were trained elsewhere: the problem that they solved, and their rows in the data."""

from __future__ import annotations

import io
from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np

from .._checks import check_sample_weight, n_rows, take_rows
from .._dual import Floats, Integers
from .._model import Model
from .._problems import check_targets
from .._settings import Settings
from ..io.svmlight import write_rows
from . import matching

_SVM_TRAIN_DIGITS = 8  # of a support vector's values in its files


def completed(
    model: Model, stated: Settings, X: Any, y: Any, sample_weight: Any
) -> tuple[Model, list[str]]:
    """The model with its problem and its rows in the checked X, and notes for the report.

    A LIBSVM file holds neither, so the estimator's parameters, `stated`, give the problem. Only
    the class weights that scikit-learn really used take precedence.
    """
    settings, notes = model.settings, []
    problem = {n: getattr(stated, n) for n in ("C", "nu", "epsilon", "fit_intercept", "tol")}
    if settings.class_weight is None:
        problem["class_weight"] = stated.class_weight
    elif model.kind == "nu_svc" and np.ptp(np.asarray(model.class_weight)) > 0:
        notes.append(
            "scikit-learn's NuSVC ignores class_weight, so the model is judged without it. "
            "fastsvm.NuSVC obeys it."
        )
    model = replace(model, settings=settings._replace(**problem))
    model.settings.check()
    count = n_rows(X)
    weights = check_sample_weight(sample_weight, count)
    kept = np.arange(count) if weights is None else np.flatnonzero(weights)
    if matching.is_numeric(model.vectors) and not matching.is_numeric(X):
        X = np.asarray(X, np.float64)  # a callable kernel's samples come as they were given
    if _matches(model, X):
        return model, notes
    if len(model.support) == model.shape_fit[0] and matching.is_numeric(X):  # no row numbers
        y = (
            None
            if model.kind == "one_class"
            else check_targets(y, count, model.classes is not None)
        )
        rows = X if len(kept) == count else take_rows(X, kept)
        support = kept[support_rows(model, rows, None if y is None else y[kept], "X")]
        return replace(model, support=support), notes
    if model.support.max(initial=-1) < len(kept) < count:
        model = replace(model, support=kept[model.support])
        notes.append(
            "scikit-learn's support_ does not count rows of weight 0, so it points at the "
            "wrong rows of X. The row numbers in this report are right."
        )
    return model, notes


def _matches(model: Model, X: Any) -> bool:
    try:
        matching.check_rows(model, X)
    except ValueError:
        return False
    return True


def support_rows(model: Model, X: Any, y: Any, name: str) -> Integers:
    """For each support vector, a row of X of its own with the same values and the same class."""
    count = X.shape[0]
    labels, vector_labels = np.zeros(count), np.zeros(len(model.support))
    if model.classes is not None:
        both = np.concatenate([y, model.classes.repeat(model.n_support)])
        codes = np.unique(both, return_inverse=True)[1].astype(np.float64)
        labels, vector_labels = codes[:count], codes[count:]
    # Among equal rows of a regression, optimal coefficients rise with the targets. In the other
    # problems, equal rows are interchangeable.
    ranked = np.argsort(y, kind="stable") if model.kind.endswith("svr") else np.arange(count)
    X, labels, coef = take_rows(X, ranked), labels[ranked], model.dual_coef[0]
    for digits in (0, _SVM_TRAIN_DIGITS):
        rows = _grouped(labels, X, digits, np.arange(count))
        vectors = _grouped(vector_labels, model.vectors, digits, coef.argsort(kind="stable"))
        missing = [group[0] for key, group in vectors.items() if len(rows[key]) < len(group)]
        if not missing:
            break
    else:
        raise ValueError(
            f"Support vector {min(missing) + 1} of the model is not a row of {name}. Give the data "
            "that the model was trained on, scaled as they were then."
        )
    support = np.empty(len(coef), np.int64)
    for key, group in vectors.items():
        candidates, negative = rows[key], sum(coef[vector] < 0 for vector in group)
        spare = len(candidates) - len(group)
        support[group] = candidates[:negative] + candidates[negative + spare :]
    return ranked[support]


def _grouped(labels: Floats, X: Any, digits: int, order: Integers) -> dict[bytes, list[int]]:
    """The rows, in that order, by their svmlight text at this precision."""
    text = io.BytesIO()
    write_rows(text, labels, X, 0, digits=digits)
    lines, groups = text.getvalue().splitlines(), defaultdict(list)
    for row in order.tolist():
        groups[lines[row]].append(row)
    return groups
