"""A fitted model in production: single rows, many threads, large batches and other runtimes."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

import fastsvm

from . import data


class Serve:
    params = (20, 784)
    param_names = ("features",)

    def setup(self, features):
        self.X, y = data.classification(1000, features)
        self.model = fastsvm.SVC(C=1e-3).fit(self.X, y)
        self.rows = np.split(self.X[:200], 200)
        self.time_single_rows(features)

    def time_single_rows(self, features):
        for row in self.rows:
            self.model.predict(row)

    def time_single_rows_on_threads(self, features):
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(self.model.predict, self.rows))


class Batch:
    params = (1000, 1_000_000)
    param_names = ("rows",)

    def setup(self, rows):
        self.model = fastsvm.SVC(probability=True).fit(*data.classification(200, 4, n_classes=3))
        self.X = np.ones((rows, 4), np.float32)

    def peakmem_predict(self, rows):
        self.model.predict(self.X)


class _Fitted:
    params = (300, 3000)
    param_names = ("rows",)

    def setup(self, rows):
        self.model = fastsvm.SVC().fit(*data.classification(rows, 100, n_classes=5))


class Convert(_Fitted):
    def time_to_sklearn_and_back(self, rows):
        fastsvm.from_sklearn(fastsvm.to_sklearn(self.model))


class Onnx(_Fitted):
    def setup(self, rows):
        super().setup(rows)
        self.time_export(rows)  # imports skl2onnx

    def time_export(self, rows):
        fastsvm.to_onnx(self.model)
