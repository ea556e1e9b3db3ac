"""KernelClassifier and KernelRegressor: each loss, through the core or Newton's method."""

import copy

import numpy as np

from fastsvm import KernelClassifier, KernelRegressor

from . import data
from .bench_kernel_estimators import _Fit


def _log_cosh(y, f):
    return np.logaddexp(f - y, y - f), np.tanh(f - y)


# Name -> the estimator, its data, and the large number of rows.
CASES = {
    "logistic": (KernelClassifier(), data.classification, 3000),
    "squared hinge": (KernelClassifier(loss="squared_hinge"), data.classification, 8000),
    "squared": (KernelRegressor(), data.regression, 6000),
    "squared, large C": (KernelRegressor(C=300), data.regression, 1500),
    "huber": (KernelRegressor(loss="huber", delta=0.1), data.regression, 6000),
    "quantile": (KernelRegressor(loss="quantile", quantile=0.9), data.regression, 8000),
    "callable": (KernelRegressor(loss=_log_cosh), data.regression, 2000),
}


class Fit(_Fit):
    params = (list(CASES), ["small", "large"])
    param_names = ("loss", "size")

    def setup(self, name, size):
        model, make, large = CASES[name]
        self.model, self.arguments = copy.copy(model), make(300 if size == "small" else large)
