"""One problem's shards, as the outer loop sees them. It runs on the client, in `_cluster.solve`.

A round takes two round trips. `members` collects the working set, and `survey` sends out its
changes and returns with the next candidates. The client writes those changes into its own β too,
so the solver can start again from there whatever happens to the workers.
"""

from __future__ import annotations

import time
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from .. import _cluster
from .._control import Control
from .._dual import Duals, Floats, Integers, Solutions, Stopping
from ..kernels import Kernel
from ._host import Request

if TYPE_CHECKING:
    from ._matrix import RemoteMatrix

_ARRAYS = ("samples", "linear", "lower", "upper", "beta", "group", "sign", "diagonal", "anchor",
           "anchor_fitted")  # fmt: skip


class RemoteGram:
    """The `solve` of `_core.Gram`, for rows on a cluster. Problems take turns on all of it."""

    def __init__(self, kernel: Kernel, X: RemoteMatrix) -> None:
        self._kernel, self._X = kernel, X

    def solve(self, duals: Duals, stopping: Stopping, control: Control) -> Solutions:
        deadline = time.monotonic() + control.seconds
        parts = []
        for number in range(len(duals.offsets) - 1):
            positions = slice(*duals.offsets[number : number + 2])
            shards = Shards(self._kernel, self._X, duals, positions, stopping)
            parts.append(shards.solve(_after(control, number), deadline))
        *arrays, values, histories = zip(*parts, strict=True)
        history = [rows for part in histories for rows in part]
        return Solutions._make([*map(np.concatenate, arrays), sum(values), history])


def _after(control: Control, solved: int) -> Control:
    """The control for a problem that follows this many in its batch."""
    if (show := control.progress) is None:
        return control
    return control._replace(progress=lambda _, violation, n: show(solved, violation, n))


def _part(duals: Duals, positions: slice | Integers) -> Duals:
    """These positions as one problem."""
    arrays: dict[str, Any] = {
        name: np.ascontiguousarray(array[..., positions])
        for name in _ARRAYS
        if (array := getattr(duals, name)) is not None
    }
    return duals._replace(offsets=np.array([0, len(arrays["samples"])]), **arrays)


class Shards:
    """Variables are numbered shard after shard, and within each as it numbers them itself."""

    def __init__(
        self, kernel: Kernel, X: RemoteMatrix, duals: Duals, positions: slice, stopping: Stopping
    ) -> None:
        self._kernel, self._X, self._stopping = kernel, X, stopping
        self._batch, self._span = duals, positions
        self._samples, self._beta = duals.samples[positions], duals.beta[:, positions]
        self._steps = self._values = 0

    def solve(self, control: Control, deadline: float) -> Solutions:
        def attempt() -> Solutions:
            duals, stopping, earlier = _part(self._batch, self._span), self._stopping, self._steps
            if stopping.max_iter >= 0:
                stopping = stopping._replace(max_iter=stopping.max_iter - earlier)
            self._open(duals)
            timed = control._replace(seconds=max(0.0, deadline - time.monotonic()))
            solutions = Solutions(*_cluster.solve(self, self._kernel, duals, stopping, timed))
            closed = self._X.ask(dict.fromkeys(self._hosts, ("close",)))
            for places, (fitted, values) in zip(self._places, closed, strict=True):
                solutions.fitted[places] = fitted
                self._values += values
            steps = solutions.iterations + earlier
            return solutions._replace(iterations=steps, kernel_values=self._values)

        return self._X.surviving(attempt)

    def _open(self, duals: Duals) -> None:
        self._hosts, self._places, local = zip(*self._X.split(self._samples), strict=True)
        self._sizes = np.array([len(places) for places in self._places])
        self._first_places = np.cumsum([0, *self._sizes])
        self._first_ids = len(self._beta) * self._first_places
        self._positions = np.concatenate(self._places)
        self._moves: list[Request] = []

        coef = self._beta.sum(axis=0)
        start = coef if duals.anchor is None else coef - duals.anchor
        (used,) = ((coef != 0) | (start != 0)).nonzero()
        self._X.ask({}, self._samples[used])
        terms = self._X.slots[self._samples[used]], coef[used], start[used]
        requests = []
        for places, rows in zip(self._places, local, strict=True):
            own = _part(duals, places)._replace(samples=rows)
            requests.append(("open", self._kernel, own, len(coef) / len(rows), *terms))
        self._exchange(requests)

    def _exchange(self, requests: list[Request]) -> tuple[Any, ...]:
        """Each shard's answer. Their states are summed into `state`."""
        states, answers = zip(
            *self._X.ask(dict(zip(self._hosts, requests, strict=True))), strict=True
        )
        single, groups, *totals, allowances = zip(*states, strict=True)
        self._active = totals[0]
        self.state = any(single), max(groups), *map(sum, totals), sum(allowances) / len(states)
        return answers

    def _step(self, *request: Any) -> tuple[Any, ...]:
        return self._exchange([("step", *request)] * len(self._hosts))

    def survey(self, count: int) -> tuple[list[NDArray[Any]], bool, float]:
        # A shard offers up to twice its share of the candidates, so their number does not grow with
        # that of the shards. Each still offers its very worst, which decide when to stop.
        total = sum(self._active)
        counts = [max(1, min(count, -(-2 * count * own // max(total, 1)))) for own in self._active]
        heads = self._moves or [("step", "survey")] * len(counts)
        self._moves = []
        shrinking = self._stopping.shrinking
        answers = self._exchange([(*h, n, shrinking) for h, n in zip(heads, counts, strict=True)])
        lists = []
        for first, (candidates, ends, _, _) in zip(self._first_ids, answers, strict=False):
            candidates["id"] += first
            lists.append([candidates[a:b] for a, b in zip([0, *ends], ends, strict=False)])
        sides = [_joined(side) for side in zip(*lists, strict=True)]
        return sides, all(answer[2] for answer in answers), sum(answer[3] for answer in answers)

    def members(self, ids: Integers) -> tuple[NDArray[Any], Any]:
        """Those that are active, sorted by group, and their rows."""
        ids.sort()
        cuts, firsts = ids.searchsorted(self._first_ids), self._first_ids
        requests = {
            host: ("members", ids[cuts[k] : cuts[k + 1]] - firsts[k])
            for k, host in enumerate(self._hosts)
        }
        parts = self._X.ask(requests, self._samples[self._locate(ids)[1]])
        for first, part in zip(firsts, parts, strict=False):
            part["id"] += first
        self._members = _joined(parts)
        self._ends = np.cumsum([len(part) for part in parts[:-1]], dtype=np.int64)
        self._order = self._members["group"].argsort(kind="stable")
        members = self._members.take(self._order)
        rows = self._samples[self._locate(members["id"])[1]]
        return members, self._X.store.take(self._X.slots[rows])

    def move(self, members: NDArray[Any], steps: int, nanoseconds: float, computed: int) -> None:
        """Take the new values. They travel with the survey that always follows."""
        values = np.empty(len(members))
        values[self._order] = members["value"]
        (moved,) = (values != self._members["value"]).nonzero()
        layers, positions = self._locate(self._members["id"][moved])
        self._beta[layers, positions] = self._members["sign"][moved] * values[moved] + 0.0
        positions = np.unique(positions)
        terms = self._X.slots[self._samples[positions]], self._beta[:, positions].sum(axis=0)
        parts = np.split(values, self._ends)
        self._moves = [("move_and_survey", part, nanoseconds, *terms) for part in parts]
        self._steps += steps
        self._values += computed
        self._X.traffic.rounds += 1

    def _locate(self, ids: Integers) -> tuple[Integers, Integers]:
        """The variables' layers and positions."""
        shard = self._first_ids.searchsorted(ids, "right") - 1
        layers, places = np.divmod(ids - self._first_ids[shard], self._sizes[shard])
        return layers, self._positions[self._first_places[shard] + places]

    def shrink(self) -> None:
        self._step("shrink")

    def restore(self) -> None:
        self._step("restore")

    def drift(self) -> Floats:
        return np.asarray(np.sum(self._step("drift"), axis=0))

    def restore_doubtful(self, *numbers: float) -> None:
        self._step("restore_doubtful", *numbers)

    def recheck(self, *numbers: float) -> bool:
        return any(self._step("recheck", *numbers))

    def refresh(self) -> None:
        self._step("refresh")

    def objective(self) -> float:
        return float(sum(self._step("objective")))


def _joined(records: Any) -> NDArray[Any]:
    """Arrays of records end to end. `numpy.concatenate` would copy them field by field."""
    return np.frombuffer(bytearray().join(records), records[0].dtype)
