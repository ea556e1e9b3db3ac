"""Scale the features, cross-validate a grid of parameters, and save the best model.

fastsvm tune train.txt                            writes train.txt.fsvm
fastsvm tune --target label --heat-map grid.png train.csv
fastsvm tune -c 1,10,100 -log2g -7,1,2 train.txt

The model holds the scaling, so `fastsvm predict` takes unscaled data.
"""

from __future__ import annotations

import argparse
import math
import os
import warnings
from typing import Any

import numpy as np

from .._control import Control
from .._resources import thread_count
from ..io._files import display_name
from ..io.scaling import Scaling
from ..kernels import select_kernel
from . import Exit, UsageError, _data, _grid, _options, _output, _trained, train
from ._data import Data
from ._grid import Grid, Score
from ._validation import held_out_all

_WIDENINGS = 4
"""Enough to take the default C as far as grid.py's."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [options] DATA [MODEL]"
    _data.add_data_arguments(parser)
    add = parser.add_argument
    add("model", metavar="MODEL", nargs="?", help="default: DATA's name here, plus .fsvm")
    add("-v", "--folds", type=int, default=5, metavar="N", help="default: 5")
    add("--heat-map", "--heatmap", metavar="FILE", help="draw the scores as .png, .svg or .pdf")
    _options.add_probability_argument(parser, "1: give the saved model probabilities")
    train.add_scale_arguments(parser)
    add(
        "--no-scale", dest="scale", action="store_const", const=(), help="take features as they are"
    )
    _grid.add_grid_arguments(parser)
    _options.add_problem_arguments(parser, searching=True)
    _options.add_solver_arguments(parser)
    _output.add_run_arguments(parser)


def run(args: argparse.Namespace) -> Exit:
    given, path = _checked(args)
    data = train.read_training_data(args, path)
    if args.scale is None:
        args.scale = _default_range(data.X)
    grid, flags = _default_grid(args, data, given)
    weights = _options.class_weight(args, data)
    _search(grid, args, data, weights, given)

    best, name = grid.best(), os.path.basename(display_name(args.data))
    heading = f"{grid.heading.capitalize()}, {min(args.folds, data.X.shape[0])} folds"
    settings = _settings(args, grid.named(best))._replace(class_weight=weights)
    lines, fields = train.train_and_save(settings, args, data, path)
    if args.heat_map:
        from ._heat_map import draw

        draw(grid, f"{name}\n{heading}", args.heat_map)
        lines.append(f"Wrote {args.heat_map}")
    flags = _grid.as_flags(list(grid.axes), best) + flags
    lines = [f"{heading}:", *grid.table(), f"Best: {' '.join(flags)}", *lines]
    rows = {point: _fields(grid, point) for point in grid.points()}
    fields |= {"scale": args.scale or None, "best": rows[best], "grid": list(rows.values())}
    _output.report(args, lines, fields, beside_data=path == "-")
    return Exit.OK if fields["optimal"] else Exit.NOT_OPTIMAL


def _checked(args: argparse.Namespace) -> tuple[dict[str, list[Any]], str]:
    """The user's axes and the model's path. Whatever is wrong with the options is found here."""
    if args.type == "one_class":
        raise UsageError("one-class has no labels to score a grid by. Use 'fastsvm train -s 2'.")
    _settings(args, {})
    given = _grid.given_axes(args)
    for name, values in given.items():
        for value in values:
            _settings(args, {name: value})
    train.check_options(args)
    if args.scale is None and args.kernel in ("precomputed", "chi2"):
        args.scale = ()  # chi2 refuses the negative values that new rows could be scaled to
    if args.scale != () and args.model is not None and not _trained.is_fsvm(args.model):
        raise UsageError(
            "A LIBSVM model file cannot hold the scaling. Give MODEL a name that ends in .fsvm, "
            "or pass --no-scale."
        )
    path = train.model_path(args, as_svm_train=False)
    if args.heat_map:
        from ._heat_map import format_of

        format_of(args.heat_map)
        _output.check_destination(args.heat_map, args.data, args.labels, path)
    return given, path


def _settings(args: argparse.Namespace, numbers: dict[str, Any]) -> Any:
    return _options.checked_settings(argparse.Namespace(**vars(args) | numbers))


def _default_range(X: Any) -> tuple[float, float]:
    """[-1, 1] as in easy.py, but sparse data keep their zeros."""
    sparse = not isinstance(X, np.ndarray) and 2 * len(X.data) < X.shape[0] * X.shape[1]
    return (0.0, 1.0) if sparse else (-1.0, 1.0)


def _default_grid(
    args: argparse.Namespace, data: Data, given: dict[str, list[Any]]
) -> tuple[Grid, list[str]]:
    """The grid before any widening, and the flags of what else was chosen from the data."""
    unit, gamma, flags, X = 1.0, 1.0, [], data.X
    if args.type not in _options.CLASSIFIERS:
        unit = _power_of_two(float(np.std(np.asarray(data.y))))
        if args.tol is None and args.type not in _options.LINEAR and unit != 1:
            args.tol = _settings(args, {}).tol * unit  # it is in the targets' unit too
            flags.append(f"-e {_grid.exact(args.tol)}")
    if "gamma" in _grid.used_names(args) and "gamma" not in given:
        X = _data.scale_in_memory(Scaling.fit(X, *args.scale), X) if args.scale else X
        control = Control(thread_count(args.threads))
        gamma = _power_of_two(select_kernel("rbf", "scale", 3, 0.0, X, None, control).gamma)
    if args.scale:
        flags.append("--scale-range " + " ".join(map(_grid.exact, args.scale)))
    axes = _grid.default_axes(args, unit, gamma) | given
    if args.loss == "squared_epsilon_insensitive" and "cost" not in given:
        axes["cost"] = [cost / unit for cost in axes["cost"]]  # this loss grows as ‖w‖² does
    if args.type not in _options.CLASSIFIERS:
        return Grid(axes, "mean_squared_error", higher_is_better=False), flags
    return Grid(axes, "balanced_accuracy" if args.balanced else "accuracy", True), flags


def _power_of_two(value: float) -> float:
    return 2.0 ** round(math.log2(value)) if 0 < value < math.inf else 1.0


def _search(
    grid: Grid, args: argparse.Namespace, data: Data, weights: Any, given: dict[str, Any]
) -> None:
    """Score the grid. A default axis grows while the best score lies at its end."""
    X, y = data.X, np.asarray(data.y)
    if args.kernel == "precomputed":
        X = _data.training_kernel(data, display_name(args.data))[0]
    for widenings_left in range(_WIDENINGS, -1, -1):
        points = [point for point in grid.points() if point not in grid.scores]
        candidates = [
            _settings(args, grid.named(point) | {"probability": 0})._replace(class_weight=weights)
            for point in points
        ]
        results = held_out_all(candidates, X, y, args.folds, args.scale or None)
        for point, (predicted, warning, error) in zip(points, results, strict=True):
            value = math.nan if error else _score(grid.measure, predicted, y)
            grid.scores[point] = Score(value, warning, error)
        if error := grid.scores[grid.best()].error:
            raise error  # every candidate failed
        ends = {name: end for name, end in grid.open_ends().items() if name not in given}
        if not (ends and widenings_left):
            break
        for name, end in ends.items():
            grid.widen(name, end)
    _warn(grid)


def _score(measure: str, predicted: Any, y: Any) -> float:
    if measure == "balanced_accuracy":
        classes = np.unique(y, return_inverse=True)[1]
        return float(np.mean(np.bincount(classes, predicted == y) / np.bincount(classes)))
    figures = _output.accuracy if measure == "accuracy" else _output.regression_errors
    return float(figures(predicted, y)[measure])


def _warn(grid: Grid) -> None:
    scores, messages = grid.scores.values(), []
    if errors := [score.error for score in scores if score.error]:
        messages.append(
            f"{len(errors)} of {len(scores)} candidates failed, one because: {errors[0]}"
        )
    if stops := [score.warning for score in scores if score.warning]:
        messages.append(f"{len(stops)} of {len(scores)} candidates (?) stopped early: {stops[0]}")
    for name, end in grid.open_ends().items():
        side = "largest" if end else "smallest"
        messages.append(
            f"The best {_grid.title(name)} is the {side} tried. A wider grid may do better."
        )
    for message in messages:
        warnings.warn(message, stacklevel=1)


def _fields(grid: Grid, point: _grid.Point) -> dict[str, Any]:
    value, warning, error = grid.scores[point]
    numbers = {_grid.title(name): number for name, number in grid.named(point).items()}
    return numbers | {grid.measure: value, "warning": warning, "error": error and str(error)}
