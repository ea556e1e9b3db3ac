"""X as the client sees it: rows on hosts that can be asked things, and that can be lost."""

from __future__ import annotations

import pickle
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

import cloudpickle
import numpy as np
from distributed import futures_of

from .. import _checks
from .._dual import Floats, Integers
from ._host import Block, Host, Request, describe
from ._placement import place
from ._shards import RemoteGram
from ._store import RowStore
from ._waiting import ClusterError, HostLostError, actor_result, finish, results, worker_threads

T = TypeVar("T")

_LOSSES_WITHOUT_PROGRESS = 5


@dataclass
class Traffic:
    """What a fit has exchanged with the workers. `fit` adds to it as it goes.

    Attributes
    ----------
    rounds : int
        Working sets optimised.
    round_trips : int
        Times that the client has waited for the workers, which it asks all at once.
    bytes_sent, bytes_received : int
        The client's messages, to and from all workers together, without Dask's envelopes.
    losses : int
        Times that the rows had to be placed again because a worker was lost.
    """

    rounds: int = 0
    round_trips: int = 0
    bytes_sent: int = 0
    bytes_received: int = 0
    losses: int = 0


class RemoteMatrix(_checks.RemoteRows):
    """A Dask array with whole rows in its chunks. `close` releases what it holds on the cluster."""

    def __init__(self, client: Any, X: Any, kernel: str, traffic: Traffic) -> None:
        self.traffic = traffic
        self._client, self._kernel = client, kernel
        self._tasks: list[Any] = []
        self._hosts: list[Any] = []
        self._chunks = sorted(futures_of(client.persist(X)), key=lambda chunk: chunk.key[1])
        described = client.map(describe, self._chunks, kernel=kernel, pure=False)
        self._blocks: list[Block] = results(client, described)
        self._empty = _common_type([block.empty for block in self._blocks if block.rows])
        self._starts = np.cumsum([0, *(block.rows for block in self._blocks)])
        self.shape = int(self._starts[-1]), int(self._empty.shape[1])
        self.store = RowStore(self._empty)
        self.slots = np.full(self.shape[0], -1, np.int32)
        """Each row's place in the store, if it has been fetched."""

    def close(self) -> None:
        self._dismiss_hosts()
        self._chunks.clear()

    def gram(self, kernel: Any) -> RemoteGram:
        return RemoteGram(kernel, self)

    def fingerprint(self) -> Integers:
        return np.array([(block.rows, block.checksum) for block in self._blocks])

    def take_rows(self, rows: Integers) -> Any:
        self.surviving(lambda: self.ask({}, rows))
        return self.store.take(self.slots[rows])

    def variance(self, weights: Floats | None) -> float:
        def measure() -> float:
            parts = {host: rows for host, rows, _ in self.split(np.arange(self.shape[0]))}
            own = {h: None if weights is None else weights[rows] for h, rows in parts.items()}
            totals = {h: len(parts[h]) if w is None else w.sum() for h, w in own.items()}
            hosts = [host for host, total in totals.items() if total > 0]
            means, variances = np.array(self.ask({h: ("moments", own[h]) for h in hosts})).T
            sizes = [totals[host] for host in hosts]
            means -= means[0]  # so that equal means leave no rounding error
            spread = (means - np.average(means, weights=sizes)) ** 2
            return float(np.average(variances + spread, weights=sizes))

        return self.surviving(measure)

    def surviving(self, work: Callable[[], T]) -> T:
        """Call `work` with the rows in place, and again whenever it loses a host."""
        losses, rounds = 0, self.traffic.rounds
        while True:
            try:
                if not self._hosts:
                    self._start_hosts()
                return work()
            except HostLostError as error:
                self._dismiss_hosts()
                self.traffic.losses += 1
                losses = 1 if self.traffic.rounds > rounds else losses + 1
                rounds = self.traffic.rounds
                if losses == _LOSSES_WITHOUT_PROGRESS:
                    raise ClusterError(
                        f"Workers were lost {losses} times with no progress in between. Check "
                        "their logs and memory limits, and that this client can reach them."
                    ) from error

    def split(self, rows: Integers) -> list[tuple[int, Integers, Integers]]:
        """For each host that has some of these rows: its number, their places in `rows`, and their
        row numbers on it."""
        piece = self._piece_starts.searchsorted(rows, "right") - 1
        hosts = self._piece_hosts[piece]
        order = hosts.argsort(kind="stable")
        local = rows + self._piece_shifts[piece]
        parts = np.split(order, np.bincount(hosts).cumsum()[:-1])
        return [(host, places, local[places]) for host, places in enumerate(parts) if len(places)]

    def ask(self, requests: Mapping[int, Request], fetch: Integers | None = None) -> list[Any]:
        """One round trip: the hosts' answers to their requests. The rows in `fetch` that the store
        lacks come too, and each host gets them with its next request."""
        missing = (
            np.zeros(0, np.int64) if fetch is None else np.unique(fetch[self.slots[fetch] < 0])
        )
        parts = self.split(missing) if len(missing) else []
        wanted = {host: local for host, _, local in parts}
        news = {
            start: self.store.take(np.arange(start, self.store.size))
            for start in {self._known[host] for host in requests} - {self.store.size}
        }
        calls = {}
        for host in requests.keys() | wanted.keys():
            rows = None
            if host in requests:
                rows, self._known[host] = news.get(self._known[host]), self.store.size
            calls[host] = self._send(host, (rows, requests.get(host), wanted.get(host)))
        answers = {host: self._receive(call) for host, call in calls.items()}
        self.traffic.round_trips += bool(calls)
        for host, places, _ in parts:
            self.slots[missing[places]] = self.store.size + np.arange(len(places))
            self.store.append(answers[host][1])
        return [answers[host][0] for host in requests]

    def _send(self, host: int, contents: Any) -> Any:
        # Dask's own serialisation costs far more for each array than one pickle of them all.
        message = cloudpickle.dumps(contents)
        self.traffic.bytes_sent += len(message)
        try:
            return self._hosts[host].answer(message)
        except RuntimeError as error:  # Dask already knows
            raise HostLostError from error

    def _receive(self, call: Any) -> Any:
        message = actor_result(call, self._tasks)
        self.traffic.bytes_received += len(message)
        return pickle.loads(message)

    def _start_hosts(self) -> None:
        finish(self._client, self._chunks)
        holders = self._client.who_has(self._chunks)
        homes = [holders.get(chunk.key, ()) for chunk in self._chunks]
        layout = place(self._blocks, homes, worker_threads(self._client))
        table = []
        for host, (worker, pieces) in enumerate(layout.items()):
            chunks = [self._chunks[piece.chunk] for piece in pieces]
            arguments = chunks, pieces, self._kernel, self._empty
            task = self._client.submit(Host, *arguments, actor=True, workers=[worker], pure=False)
            self._tasks.append(task)
            first = self._starts[[piece.chunk for piece in pieces]] + [p.start for p in pieces]
            local = np.cumsum([0, *(piece.stop - piece.start for piece in pieces[:-1])])
            table.append([first, np.full(len(pieces), host), local - first])
        columns = np.concatenate(table, axis=1)
        self._piece_starts, hosts, self._piece_shifts = columns[:, columns[0].argsort()]
        self._piece_hosts = hosts.astype(np.min_scalar_type(len(layout)))  # sorts in linear time
        self._known = [0] * len(layout)  # how much of the store each host has
        try:
            finish(self._client, self._tasks, layout)
            self._hosts = self._client.gather(self._tasks)
        except (RuntimeError, OSError) as error:  # what is beyond repair shows on the next attempt
            raise HostLostError from error

    def _dismiss_hosts(self) -> None:
        if self._client.status == "running":
            self._client.cancel(self._tasks)
        self._tasks, self._hosts = [], []


def _common_type(empties: list[Any]) -> Any:
    """A matrix without rows that could hold the values of all these."""
    if not empties:
        raise ValueError("X is empty: it has 0 samples.")
    if len({(_checks.is_sparse(empty), empty.shape[1]) for empty in empties}) > 1:
        raise ValueError("The chunks of X must be all dense or all sparse, and equally wide.")
    return empties[0].astype(np.result_type(*{empty.dtype for empty in empties}))
