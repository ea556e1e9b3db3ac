"""LIBSVM's own programs as references, and small data files for them."""

import shutil
import subprocess

import numpy as np
import pytest
from sklearn.datasets import dump_svmlight_file

needs_libsvm = pytest.mark.skipif(not shutil.which("svm-train"), reason="needs libsvm-tools")


def libsvm(program, *arguments):
    command = [f"svm-{program}", *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def sample(labels=None, rows=120, seed=0):
    """Overlapping classes, first seen in the order given, or a regression. A third of X is 0."""
    rng = np.random.default_rng(seed)
    which = np.arange(rows) % len(labels or [0])
    X = rng.normal(size=(rows, 5)) + 1.5 * np.eye(5)[which]
    X = np.round(X * (rng.random(X.shape) > 1 / 3) / 2, 4)
    y = np.array(labels)[which] if labels else np.round(np.sin(2 * X[:, 0]) + X[:, 1], 4)
    return X, y


def dump(path, X, y, zero_based=False):
    dump_svmlight_file(X, y, str(path), zero_based=zero_based)
    return path


def dump_kernel(path, K, y, serials):
    """LIBSVM's layout for a precomputed kernel, with every value written out."""
    with open(path, "w") as file:
        for label, serial, row in zip(y, serials, K.tolist(), strict=True):
            print(label, f"0:{serial}", *(f"{j}:{v!r}" for j, v in enumerate(row, 1)), file=file)
    return path


def read_output(path):
    """What svm-predict wrote: the words of its heading, if any, and the rows of numbers."""
    with open(path) as file:
        lines = file.read().splitlines()
    heading = lines.pop(0).split() if lines[0].startswith("label") else []
    return heading, np.loadtxt(lines, ndmin=2)
