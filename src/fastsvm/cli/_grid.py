"""The parameters that `tune` tries, and its table of their scores."""

from __future__ import annotations

import argparse
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import product
from typing import Any, NamedTuple

from ..kernels import DECAYING
from . import UsageError
from ._options import LINEAR, NUMBERS

Point = tuple[Any, ...]
"""A value from each axis."""

_STEP = 4.0
_MOST_VALUES = 1000
_NUS = [0.7, 0.5, 0.35, 0.2, 0.1, 0.05, 0.02]
_TITLES = {"cost": "C"}


def add_grid_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group(
        "grid", "A LIST is one value or several, such as 1,10,100. The defaults follow the data."
    )
    for name, number in NUMBERS.items():
        options: dict[str, Any] = {"dest": f"{name}_values", "metavar": "LIST"}
        convert = partial(_listed, int if number.type is int else float)
        group.add_argument(
            number.flag, f"--{name}", type=convert, help=number.help.split(" (")[0], **options
        )
        if name in ("cost", "gamma"):
            flag, options["metavar"] = f"-log2{name[0]}", "FROM,TO,STEP"
            group.add_argument(flag, "-" + flag, type=_powers, help="as in grid.py", **options)


def _listed(convert: Callable[[str], Any], words: str) -> list[Any]:
    try:
        return [convert(word) for word in words.split(",")]
    except ValueError:
        raise argparse.ArgumentTypeError(f"{words.strip()!r} is not a list such as 1,2,4") from None


def _powers(words: str) -> list[float]:
    try:
        first, last, step = map(float, words.split(","))
        count = math.floor((last - first) / step + 1e-9) + 1
        if 0 < count <= _MOST_VALUES:
            return [2.0 ** (first + k * step) for k in range(count)]
    except (ValueError, ArithmeticError):
        pass
    raise argparse.ArgumentTypeError(
        f"{words.strip()!r} is not a range of exponents such as -5,15,2"
    )


def used_names(args: argparse.Namespace) -> list[str]:
    """The numbers that matter to this type and kernel, in the order of `NUMBERS`."""
    kind, kernel = args.type, "linear" if args.type in LINEAR else args.kernel or "rbf"
    matters = {
        "cost": kind != "nu_svc",
        "nu": kind in ("nu_svc", "nu_svr"),
        "epsilon": kind in ("epsilon_svr", "linear_svr"),
        "degree": kernel == "poly",
        "coef0": kernel in ("poly", "sigmoid"),
        "gamma": kernel not in ("linear", "precomputed"),
    }
    return [name for name in NUMBERS if matters[name]]


def given_axes(args: argparse.Namespace) -> dict[str, list[Any]]:
    """The user's values, each axis from the simplest model to the most flexible."""
    axes = {}
    for name, number in NUMBERS.items():
        if (values := getattr(args, f"{name}_values")) is None:
            continue
        if name not in used_names(args):
            raise UsageError(f"{number.flag} makes no difference to this type and kernel.")
        if name == "gamma" and not all(value > 0 for value in values):
            raise UsageError("Each value of -g must be positive.")
        simple_when_large = name == "epsilon" or (name == "nu" and args.type == "nu_svc")
        axes[name] = sorted(set(values), reverse=simple_when_large)
    return axes


def default_axes(args: argparse.Namespace, unit: float, gamma: float) -> dict[str, list[Any]]:
    """`unit` is the spread of the targets, and `gamma` the inverse of the data's squared spread.

    A kernel that falls with distance is at most 1, and a smaller gamma needs a larger C to make up
    for it. The others grow with the data and with gamma, so they need less of both.
    """
    bounded = args.type not in LINEAR and args.kernel in (None, *DECAYING)
    axes: dict[str, list[Any]] = {
        "cost": [unit * _STEP**k for k in (range(-1, 4) if bounded else range(-3, 2))],
        "nu": _NUS if args.type == "nu_svc" else [0.5],
        "epsilon": [unit / 8],
        "degree": [args.degree],
        "coef0": [args.coef0],
        "gamma": [gamma * _STEP**k for k in (range(-3, 2) if bounded else range(-2, 1))],
    }
    return {name: axes[name] for name in used_names(args)}


class Score(NamedTuple):
    value: float
    """NaN if a fold has no model."""
    warning: str | None = None
    error: Exception | None = None


@dataclass
class Grid:
    axes: dict[str, list[Any]]
    measure: str
    higher_is_better: bool
    scores: dict[Point, Score] = field(default_factory=dict)

    def points(self) -> list[Point]:
        return list(product(*self.axes.values()))

    def named(self, point: Point) -> dict[str, Any]:
        return dict(zip(self.axes, point, strict=True))

    def _loss(self, point: Point) -> float:
        value = self.scores[point].value
        return math.inf if math.isnan(value) else -value if self.higher_is_better else value

    def best(self) -> Point:
        """Among equals, the simplest model."""
        return min(self.points(), key=self._loss)

    def open_ends(self) -> dict[str, int]:
        """The axes of C and gamma on which only an end, 0 or -1, reaches the best score."""
        least = self._loss(self.best())
        winners = [self.named(point) for point in self.points() if self._loss(point) == least]
        return {
            name: end
            for name, values in self.axes.items()
            for end in (0, -1)
            if name in ("cost", "gamma") and len(values) > 1
            if all(winner[name] == values[end] for winner in winners)
        }

    def widen(self, name: str, end: int) -> None:
        values = self.axes[name]
        self.axes[name] = sorted([*values, values[end] * (_STEP if end else 1 / _STEP)])

    def layout(self) -> tuple[str, list[str], str, list[str], list[list[Point]]]:
        """The rows' title and labels, the columns', and the points. Columns are for gamma."""
        names = list(self.axes)
        gammas = self.axes["gamma"] if "gamma" in names else []
        points, width = self.points(), max(1, len(gammas))
        cells = [points[k : k + width] for k in range(0, len(points), width)]
        varying = [k for k, name in enumerate(names) if name != "gamma" and self.axes[name][1:]]
        shown = varying or [0]
        rows = [", ".join(f"{row[0][k]:g}" for k in shown) for row in cells]
        row_title = ", ".join(title(names[k]) for k in shown)
        columns = [f"{value:.3g}" for value in gammas] or [""]
        return row_title, rows, "gamma" if gammas else "", columns, cells

    def text(self, point: Point) -> str:
        value, warning, error = self.scores[point]
        number = f"{100 * value:.2f}" if self.higher_is_better else f"{value:.4g}"
        return "failed" if error else number + "?" * bool(warning)

    @property
    def heading(self) -> str:
        return self.measure.replace("_", " ") + " in %" * self.higher_is_better

    def table(self) -> list[str]:
        """The best is in brackets."""
        row_title, rows, column_title, columns, cells = self.layout()
        best, corner = self.best(), " \\ ".join(filter(None, [row_title, column_title]))
        words = [[corner, *(f"{column} " for column in columns)]]
        for label, row in zip(rows, cells, strict=True):
            words.append(
                [label, *(("[{}]" if p == best else "{} ").format(self.text(p)) for p in row)]
            )
        widths = [max(map(len, column)) for column in zip(*words, strict=True)]
        return ["  ".join(map(str.rjust, line, widths)).rstrip() for line in words]


def title(name: str) -> str:
    return _TITLES.get(name, name)


def as_flags(names: Sequence[str], point: Point) -> list[str]:
    return [
        f"{NUMBERS[name].flag} {exact(value)}" for name, value in zip(names, point, strict=True)
    ]


def exact(value: float) -> str:
    return repr(value).removesuffix(".0")
