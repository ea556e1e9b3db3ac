"""How a call into the native code is run, and why a solver stopped."""

from __future__ import annotations

import math
from collections.abc import Callable
from enum import IntEnum
from typing import NamedTuple


class Control(NamedTuple):
    """Threads, time limit and progress callback of one native call.

    `progress(problems_solved, violation, n_support)` runs on the calling thread about thirty times
    a second. An exception from it ends the call and reaches the caller.
    """

    threads: int = 1
    seconds: float = math.inf
    progress: Callable[[int, float, int], None] | None = None


class Status(IntEnum):
    """Why a solver stopped. csrc/base/monitor.hpp has the same numbers."""

    OPTIMAL = 0
    ITERATION_LIMIT = 1
    TIME_LIMIT = 2
    STALLED = 3
    OBJECTIVE_FLOOR = 4
