"""The optimality conditions, row by row.

Every loss of the hinge family has, for each row, a multiplier 0 ≤ α ≤ bound and a *clearance*: by
how much the row satisfies its constraint without slack, such as yf - 1. At the optimum

    clearance > 0  ⇒  α = 0        and        clearance < 0  ⇒  α = bound.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._dual import Floats, Integers

CATEGORIES = ("violating", "on", "outside")
"""By `Samples.side` + 1."""
AT_BOUND = 1 - 1e-9
"""α counts as bounded from this share of its bound: dividing by ρ, or printing, rounds it."""


@dataclass(frozen=True, eq=False)
class Samples:
    """What holds at each row that has a positive weight. Every attribute is an array.

    Attributes
    ----------
    row
        The row's number in X, from 0.
    alpha
        The multiplier: the size of the row's entry in `dual_coef_`, or 0.
    bound
        The upper bound on alpha: C times the row's weight.
    margin
        y·f(x) for a classifier, y - f(x) in regression, and the decision value with one class.
    slack
        ξ: how far the row is on the wrong side of the margin, or outside the tube.
    side
        +1 outside the margin (inside a regression's tube), 0 on it to within tol, -1 violating it.
    margin_residual
        α·(y·f - 1 + ξ), which complementary slackness makes 0. A smooth kernel loss has the
        condition β = -cost·ℓ′(f) instead, and this is its residual.
    slack_residual
        (bound - α)·ξ, likewise.
    violation
        How far f(x) is from a value that would agree with alpha.
    """

    row: Integers
    alpha: Floats
    bound: Floats
    margin: Floats
    slack: Floats
    side: NDArray[np.int8]
    margin_residual: Floats
    slack_residual: Floats
    violation: Floats

    def __len__(self) -> int:
        return len(self.row)

    @property
    def category(self) -> NDArray[np.str_]:
        """`side` in words: "outside", "on" or "violating"."""
        return np.array(CATEGORIES).take(self.side + 1)

    @property
    def bounded(self) -> NDArray[np.bool_]:
        """Whether alpha is at its upper bound."""
        return self.alpha >= AT_BOUND * self.bound

    def columns(self) -> dict[str, NDArray[Any]]:
        """The arrays by name, as `pandas.DataFrame` takes them, with `category` for `side`."""
        return {
            ("category" if name == "side" else name): self.category if name == "side" else values
            for name, values in vars(self).items()
        }

    def map(self, change: Callable[[NDArray[Any]], NDArray[Any]]) -> Samples:
        """The same change, such as a selection, made to every array."""
        return Samples(*map(change, vars(self).values()))


def sides(clearance: Floats, band: float) -> NDArray[np.int8]:
    """`Samples.side`, where a clearance within ±band counts as none."""
    return (clearance > band).view(np.int8) - (clearance < -band).view(np.int8)


def hinge_samples(
    row: Integers, alpha: Floats, bound: Floats, margin: Floats, clearance: Floats, band: float
) -> Samples:
    """The rows of a problem with the loss bound · max(0, -clearance). The arrays have one shape."""
    slack, room = np.maximum(-clearance, 0.0), np.maximum(clearance, 0.0)
    violation = room * (alpha > 0) + slack * (alpha < AT_BOUND * bound)
    # A hard margin has no slack variables, so it lacks the second condition.
    unused = np.where(np.isinf(bound), 0.0, bound - alpha)
    residuals = np.abs(alpha * room), np.abs(unused * slack)
    return Samples(row, alpha, bound, margin, slack, sides(clearance, band), *residuals, violation)


def tube_layers(
    row: Integers, coef: Floats, bound: Floats, residual: Floats, epsilon: float, band: float
) -> Samples:
    """(2, rows): a regression's constraints y - f ≤ ε + ξ and f - y ≤ ε + ξ*.

    `bound` may have a row for each of the two.
    """
    signs = np.array([[1.0], [-1.0]])
    bound, margin = (np.broadcast_to(part, (2, len(row))) for part in (bound, residual))
    row = np.broadcast_to(row, bound.shape)
    alpha = np.maximum(signs * coef, 0.0)
    return hinge_samples(row, alpha, bound, margin, epsilon - signs * residual, band)


def tube_samples(layers: Samples) -> Samples:
    """`tube_layers` with one entry for each row."""
    return Samples(
        layers.row[0],
        layers.alpha.sum(axis=0),
        np.where(layers.alpha[1] > 0, layers.bound[1], layers.bound[0]),
        layers.margin[0],
        layers.slack.sum(axis=0),
        layers.side.min(axis=0),
        layers.margin_residual.sum(axis=0),
        layers.slack_residual.sum(axis=0),
        layers.violation.max(axis=0),
    )


def tightest(samples: Samples) -> Samples:
    """From (problems, rows), each row in the problem where it is furthest from optimal; if it
    violates nothing, where its margin is least."""
    if len(samples.row) == 1:
        return samples.map(lambda values: values[0])
    violates = samples.violation.any(axis=0)
    problem = np.where(violates, samples.violation.argmax(axis=0), samples.margin.argmin(axis=0))
    column = np.arange(len(problem))
    return samples.map(lambda values: values[problem, column])


def in_row_order(parts: list[Samples]) -> Samples:
    """Several sets of distinct rows as one."""
    order = np.concatenate([part.row for part in parts]).argsort(kind="stable")
    columns = zip(*(vars(part).values() for part in parts), strict=True)
    return Samples(*(np.concatenate(column)[order] for column in columns))


def tally(samples: Samples) -> dict[str, NDArray[Any]]:
    """The figures that every family has, along the last axis."""
    bounded = samples.bounded
    residual = np.maximum(samples.margin_residual, samples.slack_residual)
    counted = {
        "n_free": (samples.alpha != 0) & ~bounded,
        "n_bounded": bounded,
        "n_outside": samples.side > 0,
        "n_on": samples.side == 0,
        "n_violating": samples.side < 0,
    }
    return {
        "complementary_slackness": residual.max(axis=-1),
        **{name: marks.sum(axis=-1) for name, marks in counted.items()},
    }
