"""Dividing a search into blocks of fits, and running those on this machine's threads."""

from __future__ import annotations

import threading
from collections.abc import Callable, Hashable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import NamedTuple, TypeVar

from .._control import Control
from .._progress import Progress
from .._resources import MEGABYTE
from .._settings import Settings

Result = TypeVar("Result")


class Block(NamedTuple):
    """Each of these candidates on each of these splits. Its fits gain from running in turn."""

    candidates: list[int]
    splits: list[int]


def divide(keys: Sequence[Hashable], apart: Sequence[bool], n_splits: int) -> list[Block]:
    """A block for each distinct key, or one for each split if its candidates' are `apart`."""
    groups: dict[tuple[Hashable, bool], list[int]] = {}
    for candidate, key in enumerate(zip(keys, apart, strict=True)):
        groups.setdefault(key, []).append(candidate)
    splits = list(range(n_splits))
    return [
        Block(candidates, part)
        for (_, separate), candidates in groups.items()
        for part in ([[split] for split in splits] if separate else [splits])
    ]


def longest_first(blocks: list[Block], candidates: Sequence[Settings | None]) -> list[Block]:
    """So that workers finish together. A narrower kernel has more support vectors."""

    def gamma(block: Block) -> float:
        settings = candidates[block.candidates[0]]
        return 0.0 if settings is None or isinstance(settings.gamma, str) else settings.gamma

    return sorted(blocks, key=gamma, reverse=True)


class _Cancelled(BaseException):
    """Ends a block. It is no Exception, so that it is never taken for a failed fit."""


class Share:
    """What each of the blocks that run at once may use of a search's threads and cache."""

    def __init__(
        self, threads: int, cache_bytes: int, workers: int = 1, bar: Progress | None = None
    ) -> None:
        self.cache_bytes = cache_bytes // workers
        self.workers = workers
        self.cancelled = False
        self._threads, self._bar, self._lock = threads, bar, threading.Lock()

    @property
    def threads(self) -> int:
        """It grows at the end of a search, as workers run out of blocks."""
        return max(1, self._threads // self.workers)

    def limit(self, settings: Settings) -> Settings:
        """The settings of a fold, which has this share's cache and no checkpoint."""
        return settings._replace(cache_size=self.cache_bytes / MEGABYTE, checkpoint=None)

    def progress(self, max_time: float | None) -> Progress:
        """For the native calls of one fit."""
        return _SharedProgress(self, max_time)

    def check(self, *_: object) -> None:
        if self.cancelled:
            raise _Cancelled

    def count_fit(self) -> None:
        self.check()
        if self._bar is not None:
            with self._lock:
                self._bar.advance(1)


class _SharedProgress(Progress):
    def __init__(self, share: Share, max_time: float | None) -> None:
        super().__init__(1, max_time)
        self._share = share

    def control(self) -> Control:
        return super().control()._replace(threads=self._share.threads, progress=self._share.check)


def run_here(
    work: Callable[[Block, Share], Result],
    blocks: Sequence[Block],
    bar: Progress,
    cache_bytes: int,
    n_samples: int,
    concurrent: bool = True,
) -> Iterator[Result]:
    """Each block's result, in any order, within the bar's threads and one cache.

    Blocks side by side never wait for each other, and one's Python overlaps another's native code.
    But they divide the cache, so only as many run at once as it has room for whole kernel matrices.
    Where that is one, the problems are large enough to keep all threads busy.
    """
    room = cache_bytes // (4 * n_samples**2) if concurrent else 1
    workers = max(1, min(bar.threads, len(blocks), room))
    share = Share(bar.threads, cache_bytes, workers, bar)
    if workers == 1:
        yield from (work(block, share) for block in blocks)
        return
    with ThreadPoolExecutor(workers) as pool:
        try:
            futures = [pool.submit(work, block, share) for block in blocks]
            for done, future in enumerate(as_completed(futures), 1):
                share.workers = max(1, min(workers, len(blocks) - done))
                yield future.result()
        finally:
            share.cancelled = True
            pool.shutdown(cancel_futures=True)
