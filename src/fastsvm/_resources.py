"""How many threads and how much cache a fit may use."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator
from functools import cache
from pathlib import Path

MEGABYTE = 1 << 20
MAX_THREADS = 1024
AUTO_CACHE_SHARE = 1 / 8
"""The part of the machine's memory that the caches of all parallel workers take together."""
_ASSUMED_MEMORY = 8192 * MEGABYTE  # where the platform does not say
_CGROUP_ROOT = Path("/sys/fs/cgroup")
_CGROUP_MEMBERSHIP = Path("/proc/self/cgroup")


def thread_count(n_jobs: int | None = None) -> int:
    """Threads for `n_jobs`. None is every usable core within OMP_NUM_THREADS; as in joblib, -1 is
    every usable core and -2 all but one."""
    if n_jobs is None:
        return min(usable_cores(), _openmp_limit())
    if n_jobs > 0:
        return min(int(n_jobs), MAX_THREADS)
    return max(1, usable_cores() + 1 + int(n_jobs))


def cache_bytes(cache_size: float | str = "auto") -> int:
    """Bytes for a `cache_size` in MB. "auto" depends on the machine, never on its current load."""
    if not isinstance(cache_size, str):
        return int(min(float(cache_size) * MEGABYTE, 1 << 62))
    # joblib gives each of its workers OMP_NUM_THREADS = cores / workers.
    workers = max(1, usable_cores() // _openmp_limit())
    return int(memory_bytes() * AUTO_CACHE_SHARE / workers)


def usable_cores() -> int:
    """Cores within this process's affinity and its container's quota."""
    # The affinity is read each time: it is cheap, and a forked worker may have its own.
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, _quota_cores())


@cache
def memory_bytes() -> int:
    """The machine's memory, or the container's limit if that is lower."""
    try:
        physical = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    except (AttributeError, OSError, ValueError):
        physical = _ASSUMED_MEMORY
    limits = [
        limit
        for folder in _cgroup_folders("memory")
        for name in ("memory.max", "memory.limit_in_bytes")
        for limit in _positive_integers(folder / name)
    ]
    return min([physical, *limits])


def _openmp_limit() -> int:
    outermost = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return int(outermost) if outermost.isdecimal() and int(outermost) > 0 else MAX_THREADS


@cache
def _quota_cores() -> int:
    cores = MAX_THREADS
    for folder in _cgroup_folders("cpu"):
        version_2 = _positive_integers(folder / "cpu.max")
        version_1 = _positive_integers(folder / "cpu.cfs_quota_us")
        version_1 += _positive_integers(folder / "cpu.cfs_period_us")
        for numbers in (version_2, version_1):
            if len(numbers) == 2:  # no quota is spelled "max" or -1, which leaves only the period
                cores = min(cores, math.ceil(numbers[0] / numbers[1]))
    return cores


def _cgroup_folders(controller: str) -> Iterator[Path]:
    """This process's control groups and their ancestors, any of which may set a limit."""
    for line in _read(_CGROUP_MEMBERSHIP).splitlines():
        controllers, _, group = line.partition(":")[2].partition(":")
        if controllers and controller not in controllers.split(","):
            continue
        mount = _CGROUP_ROOT / controller if controllers else _CGROUP_ROOT
        relative = Path(group.lstrip("/"))
        yield from (mount / part for part in (relative, *relative.parents))


def _positive_integers(path: Path) -> list[int]:
    return [int(word) for word in _read(path).split() if word.isdecimal() and int(word) > 0]


def _read(path: Path) -> str:
    try:
        return path.read_text()
    except OSError:
        return ""
