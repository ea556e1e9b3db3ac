"""A model together with the way from a data file to its columns, in either kind of model file."""

from __future__ import annotations

import argparse
import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._checks import Csr
from .._model import Model
from ..io import fsvm, libsvm
from ..io._files import split_name
from ..io.fsvm import Contents
from ..io.tables import TRUTHS
from ..linear import LinearModel
from ._data import Data, kernel_values, read_data, scale_in_memory, shifted


def is_fsvm(path: str) -> bool:
    return split_name(path)[0] == ".fsvm"


def save(trained: Contents, path: str) -> None:
    if is_fsvm(path):
        return fsvm.write(trained, path)
    contents = libsvm.LibsvmFile(trained.model, trained.laplace_scale, trained.density_marks)
    libsvm.write_model(contents, path, trained.first_index)


def load(path: str) -> Contents:
    if is_fsvm(path):
        trained = fsvm.read(path)
        coef: Any = getattr(trained.model, "coef", None)
        if hasattr(coef, "toarray"):  # after sparsify()
            return trained._replace(model=trained.model._replace(coef=coef.toarray()))
        return trained
    model, laplace_scale, density_marks = libsvm.read_model(path, first_index=0)
    first_index = 1
    if model.vectors is not None:
        first_index = int(model.vectors.indices.min(initial=1) > 0)
        model = _with_columns(model, -first_index, max(model.shape_fit[1] - first_index, 1))
    return Contents(model, first_index, laplace_scale=laplace_scale, density_marks=density_marks)


def read_data_for(trained: Contents, args: argparse.Namespace, labelled: bool) -> Data:
    classes = trained.model.classes
    data = read_data(
        args,
        labelled=labelled,
        text_labels=classes is not None and classes.dtype.kind in "UO",
        columns=trained.columns,
        target=trained.target,
    )
    if classes is None or data.y is None or data.y.dtype.kind != "U":
        return data
    return data._replace(y=_spelled_as(classes.tolist(), data.y))


def _spelled_as(classes: list[Any], labels: NDArray[Any]) -> NDArray[Any]:
    """Text labels, with true and false as the model writes them: each program has its own way."""
    truths = {str(c).lower(): str(c) for c in classes if str(c).lower() in TRUTHS}
    distinct, which = np.unique(labels, return_inverse=True)
    spelled = [s if s in classes else truths.get(s.lower(), s) for s in distinct.tolist()]
    if strangers := [label for label in spelled if label not in classes]:
        warnings.warn(
            f"The label {strangers[0]!r} is not one of the model's classes.", stacklevel=1
        )
    return np.asarray(np.array(spelled)[which])


def align(trained: Contents, data: Data, open_ended: bool) -> tuple[Any, Any]:
    """The model and the data, scaled if need be, with the same columns.

    In svmlight data a missing feature is 0, and one that the model has never seen is 0 in all its
    support vectors, so that it still counts in distances. `open_ended` says that the model, being
    from a LIBSVM file, may have had more columns than it shows.
    """
    model, X = trained.model, data.X
    linear = isinstance(model, LinearModel)
    width = model.coef.shape[1] if linear else model.shape_fit[1]
    if not linear and model.kernel.name == "precomputed":
        X = kernel_values(data, width)
        model = replace(model, shape_fit=(X.shape[1], X.shape[1])) if X.shape[1] > width else model
    elif data.first_index is not None:
        if trained.columns is not None:
            raise ValueError("The model finds its columns by name, so it needs a table.")
        shift = data.first_index - trained.first_index
        if shift < 0:
            warnings.warn(
                "The data use index 0, but the model's features start at index 1. If the data "
                "count from 0, as dump_svmlight_file does by default, every column is shifted.",
                stacklevel=1,
            )
        if linear or trained.scaling is not None:  # an unknown feature counts for nothing
            X = shifted(X, shift, width)
        else:
            before = max(0, -shift)
            total = max(width, X.shape[1] + shift) + before
            model, X = _with_columns(model, before, total), shifted(X, shift + before, total)
    elif open_ended and X.shape[1] > width:
        warnings.warn(
            f"The data have {X.shape[1]} features, but the model uses only {width}. If a column "
            "holds the labels, name it with --target.",
            stacklevel=1,
        )
        model = _with_columns(model, 0, X.shape[1])
    elif X.shape[1] != width:
        raise ValueError(f"The data have {X.shape[1]} features, but the model has {width}.")
    if trained.scaling is not None:
        X = scale_in_memory(trained.scaling, X)
    return model, X if linear else model.check(X)


def _with_columns(model: Model, shift: int, width: int) -> Model:
    if shift == 0 and width == model.shape_fit[1]:
        return model
    vectors: Csr = shifted(model.vectors, shift, width)
    return replace(model, vectors=vectors, shape_fit=(model.shape_fit[0], width))


def in_svm_train_order(model: Model, y: Any) -> Model:
    """The classes in the order of their first rows, but +1 before -1, as scripts may expect."""
    if model.classes is None:
        return model
    if model.classes.tolist() == [-1, 1]:
        return libsvm.with_class_order(model, np.array([1, 0]))
    labels, first_rows = np.unique(y, return_index=True)
    return libsvm.with_class_order(model, first_rows[labels.searchsorted(model.classes)].argsort())
