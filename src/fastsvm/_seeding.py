"""A good start for large ν problems, from a rough model of a subsample.

A ν problem starts with νW of the weight on its bounds. Each wrong row costs a kernel row to put
there and another to take away, so a blind start can triple the work. The rough model tells which
rows lie deepest inside the margin.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from ._control import Control
from ._dual import Duals, Solutions, Stopping
from ._formulations import fill_in_order, formulate, scatter
from ._problems import Problems
from ._settings import Settings

_SHARE = 1 / 20
"""Of the rows. Scoring all rows then costs about this share of the final kernel values."""
_MIN_ROWS = 2000
"""Smaller problems are solved in a few working sets, whatever their start."""
_TOL = 0.1


def is_worth_seeding(settings: Settings, problems: Problems) -> bool:
    large = len(problems.samples) >= _MIN_ROWS * problems.size
    return large and settings.kind in ("nu_svc", "one_class") and settings.max_iter == -1


def seed(
    settings: Settings, gram: Any, problems: Problems, duals: Duals, spread: float, control: Control
) -> Solutions:
    """Overwrite the start of `duals`, and return the rough solutions for their count of work."""
    # The chosen rows carry their class's whole weight, so ν stays feasible. The rest are held out.
    run = problems.expand(2 * np.arange(problems.size)) + (problems.targets < 0)
    chosen = scatter(problems.samples) < _SHARE
    chosen |= np.bincount(run, chosen)[run] == 0
    weights = problems.weights * chosen
    weights *= np.bincount(run, problems.weights)[run] / np.bincount(run, weights)[run]
    rough = formulate(settings, problems._replace(weights=weights), spread)
    steps = int(2 * _SHARE * len(problems.samples) / problems.size)
    stopping = Stopping(_TOL, steps, certify=False)
    solutions = Solutions(*gram.solve(rough, stopping, control._replace(progress=None)))
    del rough, weights, run
    fill_in_order(duals, problems.targets * solutions.fitted)
    return solutions
