"""Apply a model to data. The flags and the output are those of svm-predict.

  fastsvm predict test.txt train.txt.model predictions.txt
  fastsvm predict -b 1 new.csv train.csv.fsvm predictions.csv

If the data have labels, the accuracy or the error is printed too.
"""

from __future__ import annotations

import argparse
import csv
import io
import re
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from .._control import Control
from .._dual import Floats
from .._resources import thread_count
from ..io._files import open_output, split_name
from ..io.fsvm import Contents
from ..io.svmlight import write_rows
from ..linear import LinearModel
from . import Exit, UsageError, _confidence, _data, _options, _output, _trained

_SEPARATORS = {".csv": ",", ".tsv": "\t"}
_NUMBER = re.compile(r"[+-]?\d+(\.\d*)?([eE][+-]?\d+)?")
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [options] DATA MODEL OUTPUT"
    _data.add_data_arguments(parser)
    parser.add_argument("model", metavar="MODEL", help="a LIBSVM or .fsvm model file")
    parser.add_argument(
        "output",
        metavar="OUTPUT",
        help="gets a line for each row (- for standard output); .csv and .tsv get a header too",
    )
    _options.add_probability_argument(parser, "1: also write each class's probability")
    parser.add_argument("--scores", action="store_true", help="also write the decision values")
    _output.add_run_arguments(parser)


def run(args: argparse.Namespace) -> Exit:
    if args.scores and args.probability:
        raise UsageError("Choose either --scores or -b 1.")
    if _data.format_of(args.output) in ("parquet", "npy"):
        raise UsageError(f"Predictions are text, so {args.output} is the wrong name. Try .csv.")
    _output.check_destination(args.output, args.data, args.model, args.labels)
    trained = _trained.load(args.model)
    if args.probability and not _has_probabilities(trained):
        raise ValueError(f"{args.model} has no probabilities. Train it with -b 1.")
    data = _trained.read_data_for(trained, args, labelled=False)
    model, X = _trained.align(trained, data, open_ended=not _trained.is_fsvm(args.model))
    predicted, heading, details = _predict(trained._replace(model=model), X, args)
    with open_output(args.output) as stream:
        separator = _SEPARATORS.get(split_name(args.output)[0])
        if separator is None:
            _write_lines(stream, predicted, heading, details)
        else:
            names = [trained.target or "prediction", *heading[1:]]
            _write_cells(stream, names, predicted, details, separator)
    _report(args, trained, predicted, data.y)
    return Exit.OK


def _has_probabilities(trained: Contents) -> bool:
    parts = getattr(trained.model, "prob_a", None), trained.laplace_scale, trained.density_marks
    return any(part is not None for part in parts)


def _predict(
    trained: Contents, X: Any, args: argparse.Namespace
) -> tuple[NDArray[Any], list[str], Floats]:
    """The predictions, and the heading and the values of any further columns."""
    model, control = trained.model, Control(thread_count(args.threads))
    classes = model.classes
    names = [] if classes is None else [_label_text(label) for label in classes.tolist()]
    if args.probability and classes is not None:
        chances = model.probabilities(X, control)
        return classes[chances.argmax(axis=1)], ["labels", *names], chances
    if classes is None or isinstance(model, LinearModel):
        predicted = model.predict(X, control)
    else:  # as in svm-predict, -b 0 votes even if the model has probabilities
        predicted = classes[model.vote(X, control)]
    if args.probability and trained.density_marks is not None:
        normal = _confidence.normal_probability(
            model.decision_values(X, control), trained.density_marks
        )
        return predicted, ["label", "normal", "outlier"], np.hstack([normal, (1 - normal).round(3)])
    if args.scores:
        return predicted, ["label", *_score_names(model, names)], model.decision_values(X, control)
    return predicted, [], np.empty((len(predicted), 0))


def _score_names(model: Any, classes: list[str]) -> list[str]:
    """A score named a|b is positive for a and negative for b."""
    if not classes:
        return ["score"]
    if isinstance(model, LinearModel):
        return classes if len(model.coef) > 1 else [f"{classes[1]}|{classes[0]}"]
    return [f"{a}|{b}" for k, a in enumerate(classes) for b in classes[k + 1 :]]


def _label_text(label: Any) -> str:
    return repr(label).removesuffix(".0") if isinstance(label, float) else str(label)


def _write_lines(
    stream: IO[bytes], predicted: NDArray[Any], heading: list[str], details: Floats
) -> None:
    """svm-predict's layout. Beside other columns, a text label with a space in it is quoted."""
    if predicted.dtype.kind != "f":
        _write_cells(stream, heading, predicted, details, " " if heading else "\t", plain=True)
        return
    if heading:
        stream.write(" ".join(heading).encode() + b"\n")
    write_rows(stream, np.column_stack([predicted, details]), np.empty((len(predicted), 0)), 1)


def _write_cells(
    stream: IO[bytes],
    heading: list[str],
    predicted: NDArray[Any],
    details: Floats,
    separator: str,
    plain: bool = False,
) -> None:
    def cell(label: Any) -> str:
        """A spreadsheet would run text that looks like a formula, unless a quote leads it."""
        text = _label_text(label)
        harmless = plain or not text.startswith(_FORMULA_STARTS) or _NUMBER.fullmatch(text)
        return text if harmless else "'" + text

    text = io.TextIOWrapper(stream, "utf-8", newline="")
    writer = csv.writer(text, delimiter=separator, lineterminator="\n")
    if heading:
        writer.writerow(map(cell, heading))
    distinct, which = np.unique(predicted, return_inverse=True)
    cells = np.array([cell(label) for label in distinct.tolist()], dtype=object)[which]
    writer.writerows(zip(cells, *details.T.tolist(), strict=True))
    text.detach()


def _report(args: argparse.Namespace, trained: Contents, predicted: Any, y: Any) -> None:
    model, lines = trained.model, []
    fields: dict[str, Any] = {"output": args.output, "rows": len(predicted)}
    if args.probability and trained.laplace_scale is not None:
        fields["laplace_scale"] = trained.laplace_scale
        lines += [
            "Prob. model for test data: target value = predicted value + z,",
            f"z: Laplace distribution e^(-|z|/sigma)/(2sigma),sigma={trained.laplace_scale:g}",
        ]
    regression = model.classes is None and getattr(model, "kind", None) != "one_class"
    if y is not None and regression:
        fields |= _output.regression_errors(predicted, y)
        lines += [
            f"Mean squared error = {fields['mean_squared_error']:g} (regression)",
            f"Squared correlation coefficient = {fields['squared_correlation']:g} (regression)",
        ]
    elif y is not None:
        fields |= _output.accuracy(predicted, y)
        share, correct = 100 * fields["accuracy"], fields["correct"]
        lines.append(f"Accuracy = {share:g}% ({correct}/{len(y)}) (classification)")
    _output.report(args, lines, fields, beside_data=args.output == "-")
