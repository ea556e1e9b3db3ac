"""Train a support vector machine. Each flag of svm-train means the same here.

fastsvm train -c 8 -g 0.5 train.txt               writes train.txt.model
fastsvm train --scale --target label train.csv    writes train.csv.fsvm
fastsvm train -v 5 train.txt                      cross-validates
"""

from __future__ import annotations

import argparse
import math
import os
import time
import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from .. import linear
from .._control import Control
from .._resources import thread_count
from .._training import train
from ..io import libsvm
from ..io._files import display_name
from ..io.fsvm import Contents
from ..io.scaling import Scaling
from . import Exit, UsageError, _confidence, _data, _options, _output, _trained
from ._data import Data

_LAPLACE_FOLDS = 5


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [options] DATA [MODEL]"
    _data.add_data_arguments(parser)
    parser.add_argument(
        "model",
        metavar="MODEL",
        nargs="?",
        help="NAME.fsvm for fastsvm's format, any other name for LIBSVM's (default: DATA's name "
        "in this folder, plus .model for svmlight data and .fsvm for the rest)",
    )
    parser.add_argument("-v", "--folds", type=int, metavar="N", help="cross-validate; save nothing")
    _options.add_probability_argument(parser, "1: also fit probabilities")
    parser.add_argument(
        "--checkpoint", metavar="FILE", help="save progress there, and resume from it if it exists"
    )
    add_scale_arguments(parser)
    _options.add_problem_arguments(parser)
    _options.add_solver_arguments(parser)
    _output.add_run_arguments(parser)


def add_scale_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--scale",
        action="store_const",
        const=(-1.0, 1.0),
        help="scale each feature to [-1, 1], and store the scaling in the .fsvm model",
    )
    parser.add_argument(
        "--scale-range",
        dest="scale",
        type=float,
        nargs=2,
        metavar=("LOWER", "UPPER"),
        help="the same with other limits; 0 1 keeps sparse data sparse",
    )


def run(args: argparse.Namespace) -> Exit:
    settings = _options.checked_settings(args)
    check_options(args)
    if args.checkpoint is not None and (args.folds is not None or args.type in _options.LINEAR):
        raise UsageError("--checkpoint is for one fit of a kernel SVM: not -v or a linear type.")
    if args.folds is not None:
        return _cross_validate(settings, args)
    path = model_path(args, as_svm_train=args.type not in _options.LINEAR)
    if args.checkpoint is not None:
        if args.checkpoint in ("", "-"):
            raise UsageError("--checkpoint needs the name of a file.")
        _output.check_destination(args.checkpoint, args.data, args.labels, path)
        settings = settings._replace(checkpoint=args.checkpoint)
    data = read_training_data(args, path)
    lines, fields = train_and_save(_options.settings_for(settings, args, data), args, data, path)
    _output.report(args, lines, fields, beside_data=path == "-")
    return Exit.OK if fields["optimal"] else Exit.NOT_OPTIMAL


def check_options(args: argparse.Namespace) -> None:
    if args.scale and not -math.inf < args.scale[0] < args.scale[1] < math.inf:
        raise UsageError("--scale-range needs a lower limit below the upper.")
    if args.scale and args.kernel == "precomputed":
        raise UsageError("--scale does not apply to a precomputed kernel.")
    if args.folds is not None and args.folds < 2:
        raise UsageError("-v needs at least 2 folds.")


def train_and_save(
    settings: Any, args: argparse.Namespace, data: Data, path: str
) -> tuple[list[str], dict[str, Any]]:
    """Returns what to report, as text and as fields."""
    start = time.perf_counter()
    trained = fit(settings, args, data)
    seconds = time.perf_counter() - start
    model = trained.model
    if not _trained.is_fsvm(path):
        trained = trained._replace(model=_trained.in_svm_train_order(model, data.y))
    _trained.save(trained, path)
    if message := model.warning():
        warnings.warn(message, stacklevel=1)
    return _summary(args, model, data, path, seconds)


def _cross_validate(settings: Any, args: argparse.Namespace) -> Exit:
    from ._validation import held_out

    data = read_training_data(args)
    X, y = data.X, np.ones(data.X.shape[0]) if data.y is None else data.y
    if args.kernel == "precomputed":
        X = _data.training_kernel(data, display_name(args.data))[0]
    settings = _options.settings_for(settings, args, data)
    predicted, message, _ = held_out(settings, X, y, args.folds, args.scale)
    if args.type.endswith("svr"):
        fields = _output.regression_errors(predicted, y)
        lines = [
            f"Cross Validation Mean squared error = {fields['mean_squared_error']:g}",
            f"Cross Validation Squared correlation coefficient = {fields['squared_correlation']:g}",
        ]
    else:
        fields = _output.accuracy(predicted, y)
        lines = [f"Cross Validation Accuracy = {100 * fields['accuracy']:g}%"]
    if message:
        warnings.warn(message, stacklevel=1)
    args.quiet = False  # as in svm-train, since nothing else comes of it
    _output.report(args, lines, {"folds": min(args.folds, len(y)), "rows": len(y), **fields})
    return Exit.NOT_OPTIMAL if message else Exit.OK


def model_path(args: argparse.Namespace, as_svm_train: bool) -> str:
    """Where the model goes, if it can go there."""
    kind, path = _data.format_of(args.data, args.format), args.model
    if path is None and args.data == "-":
        raise UsageError("Name the MODEL file, since the data come from standard input.")
    if path is None:
        suffix = ".model" if as_svm_train and kind == "svmlight" else ".fsvm"
        path = os.path.basename(args.data) + suffix
    _output.check_destination(path, args.data, args.labels)
    if not _trained.is_fsvm(path):
        _refuse_for_libsvm("a table's column names" if kind in ("csv", "parquet") else None, path)
        _refuse_for_libsvm(f"a {args.type} model" if args.type in _options.LINEAR else None, path)
        _refuse_for_libsvm("the scaling" if args.scale else None, path)
        _refuse_for_libsvm(libsvm.obstacle(args.kernel or "rbf", None), path)
    return str(path)


def _refuse_for_libsvm(what: str | None, path: str) -> None:
    if what:
        raise UsageError(
            f"A LIBSVM model file cannot hold {what}. Give MODEL a name that ends in .fsvm, such "
            f"as {os.path.splitext(path)[0]}.fsvm."
        )


def read_training_data(args: argparse.Namespace, path: str | None = None) -> Data:
    """The data, if the model file at `path` can hold their labels."""
    text_labels = None if args.type in (*_options.CLASSIFIERS, "one_class") else False
    data = _data.read_data(args, labelled=args.type != "one_class", text_labels=text_labels)
    if args.type == "one_class" and data.y is not None and data.y.dtype.kind == "U":
        return data._replace(y=None, target=None)  # only +1 and -1 can be compared with its answers
    if text_labels is False and data.y is not None:  # an array's targets may be of any type
        return data._replace(y=data.y.astype(np.float64))
    if path and not _trained.is_fsvm(path) and args.type in _options.CLASSIFIERS:
        _refuse_for_libsvm(libsvm.obstacle("linear", np.unique(np.asarray(data.y))), path)
    return data


def fit(settings: Any, args: argparse.Namespace, data: Data) -> Contents:
    X, scaling = data.X, None
    precomputed = args.kernel == "precomputed"
    if precomputed:
        X, serials, width = _data.training_kernel(data, display_name(args.data))
    elif args.scale:
        scaling = Scaling.fit(X, *args.scale)
        _data.warn_if_densified(scaling, X, "--scale-range 0 1")
        X = _data.scale_in_memory(scaling, X)
    solver: Any = linear.train if args.type in _options.LINEAR else train
    model = solver(settings, X, data.y)

    laplace_scale = density_marks = None
    if args.probability and args.type == "one_class":
        scores = model.decision_values(X, Control(thread_count(args.threads)))
        density_marks = _confidence.density_marks(scores[:, 0])
    elif args.probability and args.type not in _options.CLASSIFIERS:
        from ._validation import held_out

        predicted = held_out(settings, X, data.y, _LAPLACE_FOLDS, None).predictions
        laplace_scale = _confidence.laplace_scale(predicted - data.y)
    if precomputed:
        model = replace(model, support=serials[model.support], shape_fit=(width, width))
    first_index = 0 if data.first_index == 0 and not precomputed else 1
    layout = first_index, data.columns, data.target, scaling
    return Contents(model, *layout, laplace_scale, density_marks)


def _summary(
    args: argparse.Namespace, model: Any, data: Data, path: str, seconds: float
) -> tuple[list[str], dict[str, Any]]:
    rows, features = data.X.shape
    details: dict[str, Any]
    if args.type in _options.LINEAR:
        record, measure, distance = model.report, "duality_gap", model.report.gap.max()
        size, details = [], {"nonzero_weights": np.count_nonzero(model.coef)}
    else:
        record, measure, distance = model.record, "violation", model.record.violation.max()
        size = [f"Total nSV = {len(model.support)}"]
        details = {"support_vectors": len(model.support), "gamma": model.kernel.gamma or None}
    fields = {
        "model": path,
        "type": args.type,
        "rows": rows,
        "features": features,
        "classes": model.classes,
        "optimal": model.warning() is None,
        measure: distance,
        "iterations": record.iterations.sum(),
        **details,
        "seconds": seconds,
    }
    classes = "" if model.classes is None else f" in {len(model.classes)} classes"
    lines = [
        f"Trained {args.type} on {rows} rows of {features} features{classes} in {seconds:.3g} s.",
        f"{'Optimal' if fields['optimal'] else 'NOT optimal'} after {fields['iterations']} steps: "
        f"{measure.replace('_', ' ')} {distance:.3g}, tol {model.settings.tol:g}.",
        *size,
        f"Wrote {path}",
    ]
    return lines, fields
