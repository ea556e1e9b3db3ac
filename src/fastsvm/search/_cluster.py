"""Running a search's blocks on a Dask cluster."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from typing import Any

from distributed import as_completed, get_worker

from .._progress import Progress
from .._resources import cache_bytes
from ._schedule import Block, Result, Share

_ATTEMPTS = 3
_CACHE_SHARE = 1 / 4
"""The most of a worker's memory limit that its caches take by default."""


def slots(client: Any) -> int:
    """How many blocks the cluster can run at once."""
    return max(1, sum(client.nthreads().values()))


def run_on_cluster(
    client: Any,
    work: Callable[[Block, Share], Result],
    blocks: Sequence[Block],
    bar: Progress,
    cache_size: float | str,
) -> Iterator[Result]:
    """Each block's result, in any order. `work`, with its data, travels once to each worker.

    Dask reruns the blocks of a worker that it loses. If the last copy of the data went with it,
    they are sent again from here.
    """
    waiting = dict(enumerate(blocks))
    for _ in range(_ATTEMPTS):
        (shared,) = client.scatter([work], hash=False)
        futures = {
            client.submit(_run_block, shared, block, cache_size, pure=False): number
            for number, block in waiting.items()
        }
        try:
            for future in as_completed(futures):  # type: ignore[no-untyped-call, unused-ignore]
                try:
                    result = future.result()
                except CancelledError:
                    continue
                block = waiting.pop(futures[future])
                bar.advance(len(block.candidates) * len(block.splits))
                yield result
        finally:
            client.cancel([*futures, shared])
        if not waiting:
            return
    raise RuntimeError(
        f"The cluster lost the search's data, or cancelled its tasks, {_ATTEMPTS} times. Check "
        "the workers' logs and memory limits."
    )


def _run_block(
    work: Callable[[Block, Share], Result], block: Block, cache_size: float | str
) -> Result:
    """A task has one of its worker's threads, and that part of the worker's cache."""
    worker = get_worker()
    cache, limit = cache_bytes(cache_size), worker.memory_manager.memory_limit
    if isinstance(cache_size, str) and limit:
        cache = min(cache, int(_CACHE_SHARE * limit))
    return work(block, Share(1, cache // worker.state.nthreads))
