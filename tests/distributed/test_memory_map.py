"""One machine trains on a read-only float32 memory map within the documented memory."""

import subprocess
import sys

import numpy as np
import pytest

# The map's pages are read before the first figure is taken, because they are not extra memory.
FIT = """
import re, sys, numpy as np, fastsvm
def resident(field):
    return 1024 * int(re.search(field + r":\\s*(\\d+)", open("/proc/self/status").read())[1])
X, y = np.load("X.npy", mmap_mode="r"), np.load("y.npy")
model = getattr(fastsvm, sys.argv[1])(cache_size=1, n_jobs=2)
X.sum()
before = resident("VmRSS")
model.fit(X, y)
print(resident("VmHWM") - before, model.support_vectors_.dtype)
assert fastsvm.diagnose(model, X, y).optimal
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize(
    ("name", "rows", "features", "per_row"),
    [("SVC", 300_000, 8, 200), ("SVC", 100_000, 54, 200), ("SVR", 200_000, 8, 300)],
)
def test_peak_memory(tmp_path, name, rows, features, per_row):
    X = np.random.default_rng(0).standard_normal((rows, features), dtype=np.float32)
    y = 0.15 * np.sign(X[:, 0] * X[:, 1]) if name == "SVR" else X[:, 0] * X[:, 1] > 0
    X[:, :2] += 3 * np.sign(X[:, :2])
    np.save(tmp_path / "X", X)
    np.save(tmp_path / "y", y)
    command = [sys.executable, "-c", FIT, name]
    extra, dtype = subprocess.check_output(command, cwd=tmp_path, text=True).split()
    assert int(extra) <= 2**20 + 2 * X.nbytes + per_row * rows
    assert dtype == "float32"
