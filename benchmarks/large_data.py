"""Time and peak memory of an RBF fit on a read-only float32 memory map.

    python benchmarks/large_data.py --rows 10000 100000 1000000 --features 8 54
    python benchmarks/large_data.py --rows 250000 --features 54 --onedal

Each fit runs in a process of its own, on all cores. Memory is read from /proc, so this needs Linux.
oneDAL needs the package scikit-learn-intelex.
"""

import argparse
import importlib
import itertools
import tempfile
import time
from pathlib import Path

import numpy as np
from asv import data
from measuring import in_fresh_process, with_peak_memory

import fastsvm

MEGABYTE = 1 << 20
SPREAD = {8: 6.0, 54: 4.0}
"""Of the clusters' centres. These make a few percent of the rows support vectors."""


def generate(rows, features, spread=None):
    X, y = data.classification(rows, features, spread=spread or SPREAD.get(features, 4.0))
    return X.astype(np.float32), y


def measure(module, folder, cache_size, audit):
    X, y = np.load(folder / "X.npy", mmap_mode="r"), np.load(folder / "y.npy")
    model = importlib.import_module(module).SVC(cache_size=cache_size)
    X.sum()  # the map's pages count as resident once they are read, and they are not extra
    began = time.perf_counter()
    extra = with_peak_memory(lambda: model.fit(X, y))[1]
    seconds = time.perf_counter() - began
    violation = fastsvm.diagnose(model, X, y).kkt_violation if audit else np.nan
    return seconds, extra, len(model.support_), violation


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument("--features", type=int, nargs="+", default=[8, 54])
    parser.add_argument("--cache-size", type=float, default=200, help="in MB")
    parser.add_argument("--spread", type=float, help="less gives more support vectors")
    parser.add_argument("--onedal", action="store_true", help="time oneDAL instead")
    parser.add_argument("--audit", action="store_true", help="recompute the KKT violation")
    args = parser.parse_args()

    module = "sklearnex.svm" if args.onedal else "fastsvm"
    print("     rows features  support  seconds ns/(row·SV) extra MB allowed MB violation")
    for features, rows in itertools.product(args.features, args.rows):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            for array, values in zip("Xy", generate(rows, features, args.spread), strict=True):
                np.save(folder / array, values)
            job = module, folder, args.cache_size, args.audit
            seconds, extra, support, violation = in_fresh_process(measure, *job)
        allowed = args.cache_size + rows * (2 * 4 * features + 200) / MEGABYTE
        print(
            f"{rows:9}{features:9}{support:9}{seconds:9.3g}{1e9 * seconds / rows / support:12.2f}"
            f"{extra:9.0f}{allowed:11.0f}{violation:10.2g}",
            flush=True,
        )


if __name__ == "__main__":
    main()
