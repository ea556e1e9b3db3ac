"""Waiting for Dask, but never for something that cannot happen any more."""

from __future__ import annotations

import asyncio
from collections.abc import Collection
from concurrent.futures import CancelledError
from typing import Any

import dask
from distributed import KilledWorker, wait

_POLL_SECONDS = 0.25
_TIMEOUTS = TimeoutError, asyncio.TimeoutError  # they differ before Python 3.11


class ClusterError(RuntimeError):
    """The cluster lost data that it cannot get back, or has no workers that last."""


class HostLostError(Exception):
    """A worker has gone with its shard. The fit can recover."""


def worker_threads(client: Any) -> dict[str, int]:
    """By address. If there is no worker, wait as long as Dask waits for a connection."""
    patience = dask.config.get("distributed.comm.timeouts.connect")
    while not (threads := client.nthreads()):
        try:
            client.wait_for_workers(1, patience)
        except _TIMEOUTS:
            raise ClusterError(f"The cluster has had no workers for {patience}.") from None
    return dict(threads)


def finish(client: Any, futures: list[Any], workers: Collection[str] = ()) -> None:
    """Wait for tasks, which may need certain workers, and raise the first one's error."""
    try:
        while not _ended(futures):
            if not worker_threads(client).keys() >= set(workers):
                raise HostLostError
        for future in futures:
            if future.status == "error":
                future.result()
    except CancelledError as error:
        raise ClusterError(
            "A worker was lost with the only copy of a chunk, and Dask cannot compute that chunk "
            "again. Build the array from files or other tasks instead of scattering it, or "
            "replicate it."
        ) from error
    except KilledWorker as error:
        raise ClusterError(
            "Workers keep dying while they load the data. Check their logs and memory limits."
        ) from error


def results(client: Any, futures: list[Any]) -> list[Any]:
    finish(client, futures)
    return list(client.gather(futures))


def _ended(futures: list[Any]) -> bool:
    try:
        wait(futures, _POLL_SECONDS)
    except _TIMEOUTS:
        return False
    return True


def actor_result(call: Any, actors: list[Any]) -> Any:
    """The answer to a call, as long as all these actors' futures stand.

    A machine that vanishes breaks no connection, but the scheduler misses its heartbeat in the end.
    """
    while True:
        try:
            return call.result(_POLL_SECONDS)
        except _TIMEOUTS:
            if any(actor.status != "finished" for actor in actors):
                raise HostLostError from None
        except OSError as error:
            raise HostLostError from error
