"""The solver of `_core`, for a problem whose rows are in several processes.

Each method of `Shard` is that of the same name in csrc/smo/holder.hpp. Candidates and members are
arrays of records with the fields given there.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

from numpy.typing import NDArray

from ._control import Control
from ._core import KernelLike
from ._dual import Duals, Floats, Integers, Stopping

_Terms: TypeAlias = tuple[Any, Floats]
"""Rows from any shards, and a coefficient for each."""

class Shard:
    """The part of one problem whose rows are in X. Use it from one thread.

    The whole problem has `scale` times as many rows. `start` is its β less its anchor. `poll` runs
    about thirty times a second during a call, and an exception from it ends the shard's use.
    """

    def __init__(
        self,
        kernel: KernelLike,
        X: Any,
        duals: Duals,
        scale: float,
        start: _Terms,
        threads: int,
        poll: Callable[[], None],
    ) -> None: ...
    def state(self) -> tuple[bool, int, int, int, int, float, Floats]:
        """Whether it works in float32; its groups, active rows, support vectors and free variables;
        the sum of its squared coefficients; and each level's allowance."""
    def survey(self, count: int, shrinking: bool) -> tuple[NDArray[Any], list[int], bool, float]:
        """The candidates of each group and side end to end, where each list ends, whether the
        gradient is finite, and how many variables `shrink` would keep."""
    def members(self, ids: Integers) -> NDArray[Any]: ...
    def move(self, values: Floats, nanoseconds: float, changes: _Terms) -> None:
        """Give the last `members` these values."""
    def shrink(self) -> None: ...
    def restore(self, changes: _Terms) -> None: ...
    def drift(self) -> tuple[float, float]: ...
    def restore_doubtful(
        self, first: float, second: float, squared: float, rounding: float, changes: _Terms
    ) -> None: ...
    def recheck(self, first: float, second: float, allowed: float, beta: _Terms) -> bool: ...
    def refresh(self, beta: _Terms) -> None: ...
    def objective(self) -> float: ...
    def fitted(self) -> Floats: ...
    def values_computed(self) -> int: ...

def solve(
    shards: Any, kernel: KernelLike, duals: Duals, stopping: Stopping, control: Control
) -> tuple[Any, ...]:
    """The fields of `Solutions` for one problem, held by a `distributed._shards.Shards`.

    That object keeps `duals.beta` up to date, and it knows `fitted` and `kernel_values`.
    """
