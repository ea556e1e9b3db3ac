"""What the scripts share. Memory is read from /proc, so it needs Linux."""

import multiprocessing
import re
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path


def in_fresh_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def with_peak_memory(work):
    """The result of `work()`, and the most MB by which the process grew meanwhile."""

    def megabytes(field):
        return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024

    Path("/proc/self/clear_refs").write_text("5")  # forget earlier peaks
    before = megabytes("VmRSS")
    return work(), megabytes("VmHWM") - before
