"""Fits from a float32 memory map, and on a cluster of two single-threaded workers."""

import tempfile
from pathlib import Path

import numpy as np

import fastsvm

from . import data


def rows_with_few_support_vectors(rows):
    X, y = data.classification(rows, 8, spread=6)
    return X.astype(np.float32), y


class MemoryMap:
    params = (10_000, 200_000)
    param_names = ("rows",)

    def setup(self, rows):
        self.folder = tempfile.TemporaryDirectory()
        X, self.y = rows_with_few_support_vectors(rows)
        np.save(Path(self.folder.name, "X"), X)
        self.X = np.load(Path(self.folder.name, "X.npy"), mmap_mode="r")
        self.model = fastsvm.SVC()

    def teardown(self, rows):
        del self.X
        self.folder.cleanup()

    def time_fit(self, rows):
        self.model.fit(self.X, self.y)

    peakmem_fit = time_fit


class Cluster:
    params = (2_000, 50_000)
    param_names = ("rows",)

    def setup(self, rows):
        import dask.array as da
        from distributed import Client

        from fastsvm.distributed import fit

        # Workers in this process start at once. benchmarks/cluster.py times real processes.
        options = {"processes": False, "dashboard_address": "127.0.0.1:0"}
        self.client = Client(n_workers=2, threads_per_worker=1, direct_to_workers=True, **options)
        X, self.y = rows_with_few_support_vectors(rows)
        self.X = da.from_array(X, (rows // 2, -1)).persist()
        self.fit, self.model = fit, fastsvm.SVC(n_jobs=1)

    def teardown(self, rows):
        self.client.close()

    def time_fit(self, rows):
        self.fit(self.model, self.X, self.y)
