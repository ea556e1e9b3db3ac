"""What needs a fresh process: SIMD levels, lazy imports and running out of memory."""

import os
import subprocess
import sys
from importlib.resources import files
from pathlib import Path

import pytest

from fastsvm import _core

HERE = Path(__file__).parent


def run(*arguments, **environment):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)


@pytest.mark.parametrize("level", [x for x in _core.simd_levels() if x != _core.simd_level()])
def test_other_simd_levels(level):
    report = run("-c", "from fastsvm import _core; print(_core.simd_level())", FASTSVM_SIMD=level)
    assert report.stdout.strip() == level
    tests = [HERE / "test_kernel_values.py", HERE / "test_solver.py"]
    done = run("-m", "pytest", "-q", "-x", "-p", "no:cacheprovider", *tests, FASTSVM_SIMD=level)
    assert done.returncode == 0, done.stdout


def test_an_unknown_simd_level_is_an_error():
    done = run("-c", "from fastsvm import _core; _core.simd_level()", FASTSVM_SIMD="avx3")
    assert "FASTSVM_SIMD must be" in done.stderr


def test_imports_are_lazy():
    script = """
import sys, fastsvm
assert "numpy" not in sys.modules
import fastsvm._training, fastsvm.diagnostics
assert not {"sklearn", "scipy"} & set(sys.modules)
"""
    done = run("-c", script)
    assert done.returncode == 0, done.stderr


def test_types_are_shipped():
    assert all((files("fastsvm") / name).is_file() for name in ("py.typed", "_core.pyi"))


def test_the_quick_start_runs():
    done = run(HERE.parents[1] / "examples" / "quickstart.py")
    assert done.stdout.count("accuracy 0.99") == 2, done.stdout + done.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_AS and /proc")
def test_running_out_of_memory_is_a_memory_error():
    script = """
import resource, numpy as np, fastsvm
X = np.random.default_rng(0).normal(size=(12_000, 400))
y = X[:, 0] > X[:, 1] ** 2
model = fastsvm.SVC(cache_size=4000, n_jobs=2).fit(X[:300], y[:300])
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + (60 << 20), resource.RLIM_INFINITY))
try:
    model.fit(X, y)
except MemoryError:
    print("refused", len(model.fit(X[:300], y[:300]).predict(X[:5])))
"""
    done = run("-c", script)
    assert done.stdout.split() == ["refused", "5"], done.stderr
