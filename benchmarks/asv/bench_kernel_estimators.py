"""The kernel estimators: each formulation, kind of input and feature, small and large."""

import copy
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import fastsvm
from fastsvm import SVC, SVR, CompiledKernel, NuSVC, NuSVR, OneClassSVM

from . import data


def _weighted(n):
    X, y = data.classification(n)
    return X, y, np.random.default_rng(0).integers(0, 4, n)


def _float32(n):
    X, y = data.classification(n)
    return X.astype(np.float32), y


def _histograms(n):
    X, y = data.classification(n)
    return np.exp(X), y


def _precomputed(n):
    X, y = data.classification(n)
    return _quadratic(X, X), y


def _quadratic(A, B):
    return (A @ B.T / A.shape[1] + 1) ** 2


# Name -> the estimator, the arguments of `fit` for n rows, and the large n.
CASES = {
    "SVC": (SVC(), data.classification, 30_000),
    "NuSVC": (NuSVC(), data.classification, 30_000),
    "SVR": (SVR(), data.regression, 20_000),
    "NuSVR": (NuSVR(), data.regression, 20_000),
    "OneClassSVM": (OneClassSVM(nu=0.1), data.classification, 60_000),
    "hard margin": (SVC(C=np.inf), data.separable, 30_000),
    "no intercept": (SVC(fit_intercept=False), data.classification, 30_000),
    "30 classes": (SVC(), lambda n: data.classification(n, n_classes=30), 15_000),
    "probability": (SVC(probability=True, random_state=0), data.classification, 20_000),
    "probability, 10 classes": (
        SVC(probability=True, random_state=0),
        lambda n: data.classification(n, n_classes=10),
        15_000,
    ),
    "weights": (SVC(class_weight="balanced"), _weighted, 30_000),
    "float32": (SVC(), _float32, 30_000),
    "sparse": (SVC(gamma=1.0), data.documents, 10_000),
    "small cache": (SVC(cache_size=10), lambda n: data.classification(n, 200), 10_000),
    "linear": (SVC(kernel="linear", C=0.1), data.classification, 20_000),
    "poly": (SVC(kernel="poly"), data.classification, 20_000),
    "sigmoid": (SVC(kernel="sigmoid"), data.classification, 20_000),
    "laplacian": (SVC(kernel="laplacian"), data.classification, 20_000),
    "chi2": (SVC(kernel="chi2", gamma=0.05), _histograms, 15_000),
    "precomputed": (SVC(kernel="precomputed"), _precomputed, 6_000),
    "callable": (SVC(kernel=_quadratic), data.classification, 6_000),
}
SMALL = 300


class _Fit:
    """Subclasses set `model` and the `arguments` of its `fit`."""

    def fit(self):
        return self.model.fit(*self.arguments)

    def time_fit(self, *_):
        self.fit()

    def peakmem_fit(self, *_):
        self.fit()

    def track_iterations(self, *_):
        return int(np.sum(self.fit().n_iter_))

    def track_kernel_values(self, *_):
        return self.fit().n_kernel_values_

    track_iterations.unit = "steps"
    track_kernel_values.unit = "values"


def _case(name, size):
    model, make, large = CASES[name]
    return copy.copy(model), make(SMALL if size == "small" else large)


class Fit(_Fit):
    params = (list(CASES), ["small", "large"])
    param_names = ("case", "size")

    def setup(self, name, size):
        self.model, self.arguments = _case(name, size)


class WarmStart(_Fit):
    """A refit after C grows by a quarter."""

    params = (["SVC", "SVR"], ["small", "large"])
    param_names = ("case", "size")

    def setup(self, name, size):
        self.model, self.arguments = _case(name, size)
        self.model.set_params(warm_start=True).fit(*self.arguments).set_params(C=1.25)

    def fit(self):
        return copy.copy(self.model).fit(*self.arguments)


class Compiled(_Fit):
    """The Cython kernel of examples/."""

    params = ([SMALL, 10_000],)
    param_names = ("rows",)

    def setup_cache(self):
        folder = Path(tempfile.mkdtemp(dir=".")).resolve()
        source = Path(__file__).parents[2] / "examples" / "cauchy_kernel.pyx"
        (folder / source.name).write_bytes(source.read_bytes())
        packages = str(Path(fastsvm.__file__).parents[1])
        environment = os.environ | {"PYTHONPATH": packages}  # where Cython finds the .pxd
        command = [sys.executable, "-m", "Cython.Build.Cythonize", "-i", source.name]
        subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True)
        return str(folder)

    def setup(self, folder, rows):
        sys.path.append(folder)
        self.model = SVC(kernel=CompiledKernel("cauchy_kernel", "cauchy", [0.05]))
        self.arguments = data.classification(rows)


class Predict:
    params = (
        ["SVC", "SVR", "OneClassSVM", "30 classes", "probability, 10 classes", "sparse"],
        [1, 30_000],
    )
    param_names = ("case", "rows")

    def setup(self, name, rows):
        model, make, _ = CASES[name]
        X, y = make(3000 + rows)
        self.model, self.X = copy.copy(model).fit(X[:3000], y[:3000]), X[3000:]
        self.model.predict(self.X[:1])  # packs the support vectors

    def time_predict(self, *_):
        self.model.predict(self.X)

    def time_scores(self, *_):
        getattr(self.model, "decision_function", self.model.predict)(self.X)

    def peakmem_predict(self, *_):
        self.model.predict(self.X)
