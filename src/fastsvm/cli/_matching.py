"""Finding the training row of each support vector, which a LIBSVM model file does not record."""

from __future__ import annotations

import io
from collections import defaultdict
from typing import Any

import numpy as np

from .._checks import take_rows
from .._dual import Floats, Integers
from .._model import Model
from ..io.svmlight import write_rows

_SVM_TRAIN_DIGITS = 8  # of a support vector's values in its files


def support_rows(model: Model, X: Any, y: Any, name: str) -> Integers:
    """For each support vector, a row of X of its own with the same values and the same class."""
    count = X.shape[0]
    labels, vector_labels = np.zeros(count), np.zeros(len(model.support))
    if model.classes is not None:
        labels, vector_labels = y, model.classes.repeat(model.n_support)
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
