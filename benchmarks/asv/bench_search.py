"""Grid search and checkpoints, small and large."""

import tempfile
from pathlib import Path

from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fastsvm import SVC, SVR, GridSearchCV

from . import data

SMALL = 300
GRID = {"C": [0.5, 2, 8], "gamma": [0.01, 0.04]}

# Name -> the estimator, its grid, the arguments of `fit` for n rows, and the large n.
CASES = {
    "SVC": (SVC(), GRID, data.classification, 5000),
    "SVR": (SVR(), GRID, data.regression, 2500),
    "20 classes": (SVC(), GRID, lambda n: data.classification(n, n_classes=20), 2500),
    "sparse": (SVC(), {**GRID, "gamma": [0.5, 1]}, data.documents, 2500),
    "pipeline": (
        make_pipeline(StandardScaler(), SVC()),
        {f"svc__{name}": values for name, values in GRID.items()},
        data.classification,
        3000,
    ),
}


class Search:
    params = (list(CASES), ["small", "large"])
    param_names = ("case", "size")

    def setup(self, name, size):
        estimator, grid, make, large = CASES[name]
        self.search = GridSearchCV(estimator, grid)
        self.arguments = make(SMALL if size == "small" else large)

    def time_fit(self, *_):
        self.search.fit(*self.arguments)

    def peakmem_fit(self, *_):
        self.search.fit(*self.arguments)


class Checkpoint:
    params = ([SMALL, 20_000],)
    param_names = ("rows",)

    def setup(self, rows):
        self.folder, self.arguments = tempfile.TemporaryDirectory(), data.classification(rows)
        self.path = Path(self.folder.name) / "fit"
        self.time_resume()

    def teardown(self, _):
        self.folder.cleanup()

    def time_fit(self, *_):
        self.path.unlink()
        self.time_resume()

    def time_resume(self, *_):
        SVC(checkpoint=self.path).fit(*self.arguments)
