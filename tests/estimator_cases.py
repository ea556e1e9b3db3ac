"""Small data sets and helpers for the tests of the kernel estimators."""

import numpy as np
from sklearn.base import is_classifier

from fastsvm import SVC, SVR, NuSVC, NuSVR, OneClassSVM

ESTIMATORS = [SVC, NuSVC, SVR, NuSVR, OneClassSVM]


def blobs(n=90, classes=3, features=4, distance=1.5, seed=0):
    """Overlapping classes. The labels also serve as regression targets."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(n) % classes
    return distance * rng.normal(size=(classes, features))[y] + rng.normal(size=(n, features)), y


def scores(model, X):
    """The fitted functions at X, one for each problem."""
    if is_classifier(model):
        model.decision_function_shape = "ovo"
    return getattr(model, "decision_function", model.predict)(X)
