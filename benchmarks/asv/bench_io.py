"""Reading and writing data files and LIBSVM model files."""

import os
import tempfile

import numpy as np

import fastsvm
from fastsvm._checks import Csr
from fastsvm.io.scaling import Scaling
from fastsvm.io.svmlight import write_rows
from fastsvm.io.tables import CsvStyle, Table

from . import data


class InFolder:
    def make_path(self, name):
        self.folder = tempfile.TemporaryDirectory()
        return os.path.join(self.folder.name, name)

    def teardown(self, *params):
        self.folder.cleanup()


class Svmlight(InFolder):
    params = ([300, 30_000], [6, 17])
    param_names = ("rows", "digits")

    def setup(self, rows, digits):
        self.path = self.make_path("data")
        self.X, self.y = data.documents(rows)
        self.time_write(rows, digits)

    def time_load(self, rows, digits):
        fastsvm.load_svmlight_file(self.path)

    def time_write(self, rows, digits):
        with open(self.path, "wb") as stream:
            write_rows(stream, self.y, self.X, 1, digits=digits)


class Csv(InFolder):
    params = (300, 30_000)
    param_names = ("rows",)

    def setup(self, rows):
        self.path = self.make_path("data.csv")
        self.names = [f"x{j}" for j in range(20)]
        heading = ",".join([*self.names, "label"])
        table = np.column_stack(data.classification(rows))
        np.savetxt(self.path, table, "%.6g", ",", header=heading, comments="")
        self.time_read(rows)  # imports Polars

    def time_read(self, rows):
        table = Table(self.path, False, ["label"], CsvStyle())
        table.numbers(self.names)
        table.labels("label")


class Scale:
    params = ([300, 30_000], ["dense", "sparse"])
    param_names = ("rows", "layout")

    def setup(self, rows, layout):
        if layout == "dense":
            self.X = data.classification(rows, 100)[0]
        else:
            X = data.documents(rows)[0]
            self.X = Csr(X.data, X.indices, X.indptr, X.shape)

    def time_fit_and_apply(self, rows, layout):
        Scaling.fit(self.X, 0, 1).apply(self.X)


class LibsvmModel(InFolder):
    params = (300, 3000)
    param_names = ("rows",)

    def setup(self, rows):
        self.path = self.make_path("model")
        self.model = fastsvm.SVC().fit(*data.classification(rows, 200, n_classes=5))
        self.time_save(rows)

    def time_save(self, rows):
        fastsvm.save_libsvm_model(self.model, self.path)

    def time_load(self, rows):
        fastsvm.load_libsvm_model(self.path)


class OwnFormat(InFolder):
    params = (300, 3000)
    param_names = ("rows",)

    def setup(self, rows):
        self.path = self.make_path("model.fsvm")
        self.model = fastsvm.SVC().fit(*data.classification(rows, 200, n_classes=5))
        self.time_save(rows)

    def time_save(self, rows):
        fastsvm.save(self.model, self.path)

    def time_load(self, rows):
        fastsvm.load(self.path)
