"""Time `fastsvm.distributed.fit` on local clusters of single-threaded workers, and count traffic.

    python benchmarks/cluster.py --rows 500000 --features 54 --workers 1 2

The client has one thread too. 0 workers stands for `SVC(n_jobs=1).fit`, without Dask.
"""

import argparse
import importlib
import time

import dask.array as da
import numpy as np
from distributed import Client, wait
from large_data import generate

import fastsvm
import fastsvm.distributed


def load_package():
    importlib.import_module("fastsvm.distributed")


def on_cluster(workers, X, y, direct):
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "direct_to_workers": direct}
    with Client(n_workers=workers, threads_per_worker=1, **options) as client:
        chunks = client.scatter(np.array_split(X, 8))
        shapes = [part.shape for part in np.array_split(X, 8)]
        parts = [da.from_delayed(*part, X.dtype) for part in zip(chunks, shapes, strict=True)]
        rows = da.concatenate(parts).persist()
        wait(rows)
        client.run(load_package)
        traffic, began = fastsvm.distributed.Traffic(), time.perf_counter()
        model = fastsvm.distributed.fit(fastsvm.SVC(n_jobs=1), rows, y, traffic=traffic)
        return time.perf_counter() - began, model, traffic


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--features", type=int, default=54)
    parser.add_argument("--spread", type=float, help="less gives more support vectors")
    parser.add_argument("--workers", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--sort", action="store_true", help="order the rows by class")
    parser.add_argument("--via-scheduler", action="store_true", help="no direct_to_workers")
    args = parser.parse_args()

    X, y = generate(args.rows, args.features, args.spread)
    if args.sort:
        X, y = X[y.argsort()], np.sort(y)
    for workers in args.workers:
        if workers:
            seconds, model, traffic = on_cluster(workers, X, y, not args.via_scheduler)
        else:
            began, model = time.perf_counter(), fastsvm.SVC(n_jobs=1).fit(X, y)
            seconds = time.perf_counter() - began
        print(
            f"{workers} workers: {seconds:.2f} s, {len(model.support_)} support vectors, "
            f"{model.n_kernel_values_:.3g} kernel values",
            flush=True,
        )
        if workers:
            rounds = traffic.rounds
            print(
                f"  {rounds} rounds, each with {traffic.round_trips / rounds:.2f} round trips, "
                f"{traffic.bytes_sent / rounds / 1000:.0f} kB sent and "
                f"{traffic.bytes_received / rounds / 1000:.0f} kB received",
                flush=True,
            )


if __name__ == "__main__":
    main()
