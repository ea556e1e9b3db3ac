"""Threads and cache follow the limits that the process runs under."""

import os

import pytest

from fastsvm import _resources
from fastsvm._resources import MEGABYTE, cache_bytes, thread_count


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """Sixteen cores, and a function that writes this process's control groups."""

    def forget():
        _resources._quota_cores.cache_clear()
        _resources.memory_bytes.cache_clear()

    def write(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)

    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(16)), raising=False)
    monkeypatch.setattr(_resources, "_CGROUP_ROOT", tmp_path)
    monkeypatch.setattr(_resources, "_CGROUP_MEMBERSHIP", tmp_path / "membership")
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    forget()
    yield write
    forget()


@pytest.mark.usefixtures("machine")
@pytest.mark.parametrize(
    ("openmp", "n_jobs", "threads"),
    [("", None, 16), ("4", None, 4), ("4,2", None, 4), ("64", None, 16), ("0", None, 16),
     ("x", None, 16), ("4", 6, 6), ("4", -1, 16), ("", -2, 15), ("", -99, 1)],
)  # fmt: skip
def test_threads(monkeypatch, openmp, n_jobs, threads):
    monkeypatch.setenv("OMP_NUM_THREADS", openmp)
    assert thread_count(n_jobs) == threads


@pytest.mark.parametrize(
    "files",
    [
        {
            "membership": "0::/pod/job\n",
            "pod/cpu.max": "350000 100000\n",
            "pod/job/cpu.max": "max 100000\n",
            "pod/memory.max": "max\n",
            "pod/job/memory.max": f"{256 * MEGABYTE}\n",
        },
        {
            "membership": "5:memory:/outside\n4:cpu,cpuacct:/job\n",
            "cpu/cpu.cfs_quota_us": "-1\n",
            "cpu/cpu.cfs_period_us": "100000\n",
            "cpu/job/cpu.cfs_quota_us": "400000\n",
            "cpu/job/cpu.cfs_period_us": "100000\n",
            "memory/memory.limit_in_bytes": f"{256 * MEGABYTE}\n",
        },
    ],
    ids=["cgroup v2", "cgroup v1"],
)
def test_container_limits(machine, monkeypatch, files):
    machine(files)
    assert thread_count() == 4
    assert cache_bytes("auto") == 32 * MEGABYTE
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert cache_bytes("auto") == 8 * MEGABYTE
    assert cache_bytes(5000) == 5000 * MEGABYTE
