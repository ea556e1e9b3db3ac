"""Each command as a whole process, imports and files included."""

import subprocess
import sys
import tempfile
from pathlib import Path

from fastsvm.io.svmlight import write_rows

from . import data


class Commands:
    params = (300, 10_000)
    param_names = ("rows",)
    number = 1

    def setup(self, rows):
        self.folder = tempfile.TemporaryDirectory()
        X, y = data.classification(rows)
        with Path(self.folder.name, "data").open("wb") as stream:
            write_rows(stream, y, X, 1, digits=6)
        self.time_train(rows)

    def teardown(self, rows):
        self.folder.cleanup()

    def run(self, line):
        command = [sys.executable, "-m", "fastsvm", *line.split(), "-q"]
        subprocess.run(command, cwd=self.folder.name, check=True, stdout=subprocess.DEVNULL)

    def time_train(self, rows):
        self.run("train data model")

    def time_cross_validate(self, rows):
        self.run("train -v 5 data")

    def time_tune(self, rows):
        self.run("tune -v 2 -c 1,4 -g 0.05 data")

    def time_predict(self, rows):
        self.run("predict data model predictions")

    def time_scale(self, rows):
        self.run("scale data")

    def time_diagnose(self, rows):
        self.run("diagnose data model")
