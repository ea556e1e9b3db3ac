"""Solvers that keep an explicit w. Matrices are as in `_core`.

A report is three arrays with an entry for each problem: its `Status`, its iterations, and its error
on the scale of `tol`. Values whose squares are not finite raise OverflowError.
"""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ._control import Control
from ._dual import Duals, Floats, Integers
from .linear.objective import Objective
from .linear.pegasos import Schedule, Walk

_Report: TypeAlias = tuple[NDArray[np.int8], Integers, Floats]

def fit(
    X: Any,
    objective: Objective,
    tol: float,
    max_iter: int,
    seed: int,
    weights: Floats,
    duals: Floats | None,
    warm: bool,
    control: Control,
) -> _Report:
    """Minimise until the relative duality gap is at most `tol`.

    Writes `weights`, which is (functions, features + 1 if there is a bias), and `duals`, which is
    (functions, rows). If `warm`, it starts from them.
    """

def solve_duals(
    X: Any, duals: Duals, beta: Floats, tol: float, max_iter: int, control: Control
) -> _Report:
    """Move the feasible `beta` towards the optimum for the linear kernel, keeping it feasible.

    `duals.diagonal` is None or positive throughout.
    """

def pegasos(
    X: Any,
    objective: Objective,
    schedule: Schedule,
    walk: Walk,
    current: Floats,
    mean: Floats,
    bounds: Floats,
    tol: float,
    max_iter: int,
    seed: int,
    record: bool,
    control: Control,
) -> tuple[_Report, Integers, list[list[float]]]:
    """Advance `current` and `mean`. Also returns the steps so far and, if `record`, the objective
    after each pass. It stops within `tol` of `bounds`; a `tol` of 0 runs all `max_iter` passes."""

def multiply(X: Any, weights: Floats, control: Control) -> Floats:
    """weights @ X.T in float64."""

def combine(X: Any, coef: Floats, control: Control, precise: bool = True) -> Floats:
    """coef @ X in float64: with extra precision on large values, or else on all threads."""

def squared_norms(X: Any, control: Control) -> Floats: ...
