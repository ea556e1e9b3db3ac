"""Check that a model is optimal for its training data. Exits with 3 if it is not.

fastsvm diagnose train.csv train.csv.fsvm
fastsvm diagnose -c 8 train.txt train.txt.model

An .fsvm model knows its problem, and only -e applies to it. A LIBSVM model file
holds just the type and the kernel, so repeat the other flags that it was trained with.
"""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from .._checks import take_rows
from .._model import Model
from ..diagnostics import diagnose_model
from ..diagnostics.imported import support_rows
from ..diagnostics.linear import diagnose_linear_model
from ..io._files import display_name
from . import Exit, UsageError, _data, _options, _output, _trained
from ._data import Data


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [options] DATA MODEL"
    _data.add_data_arguments(parser)
    parser.add_argument("model", metavar="MODEL", help="a LIBSVM or .fsvm model file")
    _options.add_problem_arguments(parser)
    # So that a training command's flags can be repeated as they stand.
    for flag in ("-m", "-h", "-b"):
        parser.add_argument(flag, help=argparse.SUPPRESS)
    parser.set_defaults(type=None)
    _output.add_run_arguments(parser)


def run(args: argparse.Namespace) -> Exit:
    trained, name = _trained.load(args.model), display_name(args.data)
    model, from_libsvm = trained.model, not _trained.is_fsvm(args.model)
    if from_libsvm:
        if args.type not in (None, model.kind) or args.kernel not in (None, model.kernel.name):
            raise UsageError(
                f"{args.model} is a {model.kind} model with a {model.kernel.name} kernel."
            )
        args.type = model.kind
    data = _trained.read_data_for(trained, args, getattr(model, "kind", None) != "one_class")

    if isinstance(model, Model) and model.kernel.name == "precomputed":
        model, X = _on_training_rows(model, data, name)
    else:
        model, X = _trained.align(trained, data, open_ended=from_libsvm)
        if from_libsvm:
            support = support_rows(model, X, data.y, name)
            model = replace(
                model, support=support, vectors=take_rows(X, support), shape_fit=X.shape
            )

    options: dict[str, Any] = {
        "tol": args.tol,
        "n_jobs": args.threads,
        "feature_names": trained.columns,
    }
    if from_libsvm:
        for settings in _possible_settings(model, args, data):
            report = diagnose_model(replace(model, settings=settings), X, data.y, **options)
            if report.optimal:
                break
    elif isinstance(model, Model):
        report = diagnose_model(model, X, data.y, **options)
    else:
        pegasos = trained.estimator is not None and trained.estimator.name == "PegasosClassifier"
        report = diagnose_linear_model(model, X, data.y, free_intercept=pegasos, **options)
    lines = [str(report)]
    if from_libsvm and not report.optimal:
        lines.append(
            "A LIBSVM model does not store -c, -n, -p, -w or -e. Were they as in training?"
        )
    _output.report(args, lines, report.to_dict())
    return Exit.OK if report.optimal else Exit.NOT_OPTIMAL


def _on_training_rows(model: Model, data: Data, name: str) -> tuple[Model, Any]:
    """A precomputed model whose support vectors are rows of the data instead of serial numbers."""
    K, serials = _data.training_kernel(data, name)[:2]
    if not np.isin(model.support, serials).all():
        raise ValueError(f"{name} lacks the serial number of one of the model's support vectors.")
    order = serials.argsort()
    support = order[serials.searchsorted(model.support, sorter=order)]
    return replace(model, support=support, shape_fit=K.shape), K


def _possible_settings(model: Model, args: argparse.Namespace, data: Data) -> Iterator[Any]:
    """The flags' problem with the file's kernel, and then as read by those builds of svm-train
    that round their flags to float32."""
    given = _options.settings_for(_options.checked_settings(args), args, data)
    kernel = model.kernel
    given = given._replace(
        kernel=kernel.name, gamma=kernel.gamma, degree=kernel.degree, coef0=kernel.coef0
    )
    yield given
    rounded = given._replace(**_in_float32({"C": given.C, "nu": given.nu}))
    if isinstance(given.class_weight, dict):
        rounded = rounded._replace(class_weight=_in_float32(given.class_weight))
    if rounded != given:
        yield rounded


def _in_float32(numbers: dict[Any, float]) -> dict[Any, Any]:
    return {key: float(np.float32(x)) if 1e-37 < x < 1e38 else x for key, x in numbers.items()}
