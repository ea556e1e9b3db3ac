"""Every form of input gives the same model, and bad input names its cause."""

import copy
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from estimator_cases import ESTIMATORS, blobs, scores
from numpy.testing import assert_allclose, assert_array_equal

from fastsvm import SVC, NuSVC, NuSVR

X, y = blobs()
X = np.rint(4 * X) * (X > 0)


def wide_indices(X):
    X = sp.csr_array(X)
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    return X


def unsorted_with_duplicates(X, dtype=float):
    n, d = X.shape
    halves = np.hstack([X[:, ::-1] - 1, np.ones((n, d))]).astype(dtype)
    columns = np.tile(np.r_[np.arange(d)[::-1], np.arange(d)], n)
    return sp.csr_matrix((halves.ravel(), columns, np.arange(n + 1) * 2 * d), X.shape)


def read_only(X):
    for array in (X.data, X.indices, X.indptr) if sp.issparse(X) else (X,):
        array.flags.writeable = False
    return X


def strided_sparse(X):
    X = sp.csr_array(X)
    X.data = X.data.repeat(2)[::2]
    return X


FORMS = {
    "list": np.ndarray.tolist,
    "float32": lambda X: X.astype(np.float32),
    "float16": lambda X: X.astype(np.float16),
    "integer": lambda X: X.astype(np.uint8),
    "object": lambda X: X.astype(object),
    "big-endian": lambda X: X.astype(">f8"),
    "fortran": np.asfortranarray,
    "strided": lambda X: X[::-1].repeat(2, axis=1)[::-1, ::2],
    "read-only": lambda X: read_only(X.copy()),
    "frame": pd.DataFrame,
    "wide indices": wide_indices,
    "strided sparse": strided_sparse,
    "duplicates": lambda X: read_only(unsorted_with_duplicates(X)),
    "integer duplicates": lambda X: read_only(unsorted_with_duplicates(X, np.int16)),
    **{name: getattr(sp, name) for name in ("csc_matrix", "coo_array", "lil_array", "dok_matrix")},
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("cls", [SVC, NuSVR])
def test_forms(cls, form):
    data = FORMS[form](X)
    dense, other = cls(tol=1e-9).fit(X, y), cls(tol=1e-9).fit(data, y)
    for model, rows in ((other, data), (other, X), (dense, data)):
        assert_allclose(scores(model, rows), scores(dense, X), atol=1e-7)


def test_callers_sparse_arrays_are_untouched():
    data = unsorted_with_duplicates(X, np.int32)
    before = copy.deepcopy(data)
    SVC().fit(data, y).predict(data)
    for part in ("data", "indices", "indptr"):
        assert_array_equal(getattr(data, part), getattr(before, part))


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_many_columns_stay_sparse(kernel):
    narrow = sp.csr_array(X)
    wide = sp.csr_array((narrow.data, narrow.indices * 10**6, narrow.indptr), (len(X), 4 * 10**6))
    options = {"kernel": kernel, "gamma": 0.02, "C": 0.1, "tol": 1e-9}
    expected = scores(SVC(**options).fit(X, y), X)
    assert_allclose(scores(SVC(**options).fit(wide, y), wide), expected, atol=1e-6)


@pytest.mark.parametrize(
    "labels",
    [
        np.array(["ant", "bee", "cow"])[y],
        np.array(["ant", "bee", "cow"], dtype=object)[y],
        pd.Series(np.array(["ant", "bee", "cow"])[y], dtype="category"),
        pd.Series(y, dtype="Int64"),
        10.0 * y - 10,
        (y + 2**62).tolist(),
    ],
)
def test_label_types(labels):
    expected = np.unique(np.asarray(labels))[SVC().fit(X, y).predict(X)]
    assert_array_equal(SVC().fit(X, labels).predict(X), expected)


def spoiled(value):
    data = X.copy()
    data[5, 1] = value
    return data


@pytest.mark.parametrize("convert", [np.asarray, sp.csr_array, np.ndarray.tolist])
@pytest.mark.parametrize(
    ("data", "message"),
    [
        (spoiled(np.nan), "X contains NaN"),
        (spoiled(-np.inf), "X contains infinity"),
        (X[:0], "0 sample|Expected 2D"),
        (X[:, :0], "0 feature"),
        (X + 1j, "[Cc]omplex"),
    ],
)
def test_bad_matrix(data, message, convert):
    for attempt in (lambda X: SVC().fit(X, y), SVC().fit(X, y).predict):
        with pytest.raises((ValueError, TypeError), match=message):
            attempt(convert(data))


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (y[1:], "inconsistent numbers of samples"),
        (0 * y, "got 1 class"),
        (y + 0.5, "Unknown label type"),
        (np.where(y, y, np.nan), "y contains NaN"),
        (np.where(y, y, np.inf), "y contains infinity"),
        (np.c_[y, y], "1d array"),
    ],
)
def test_bad_labels(labels, message):
    with pytest.raises(ValueError, match=message):
        SVC().fit(X, labels)


BAD_PARAMETERS = {
    "C": [0, -1.0, np.nan, "1", None],
    "nu": [0, 1.1, np.nan],
    "epsilon": [-0.1, np.inf],
    "kernel": ["gauss", None, ["rbf"]],
    "gamma": [-1, "big", np.inf, None],
    "degree": [-1, 2.5, 2**40],
    "coef0": [np.nan],
    "tol": [0, np.inf],
    "cache_size": [0, "big"],
    "max_iter": [-2, 1.5],
    "max_time": [0, np.nan],
    "n_jobs": [0, 1.5],
    "verbose": [-1],
    "shrinking": ["no"],
    "warm_start": ["no"],
    "checkpoint": [3],
    "fit_intercept": [None],
    "probability": ["no"],
    "break_ties": ["no"],
    "decision_function_shape": ["all"],
    "random_state": ["seed", -1],
}


@pytest.mark.parametrize("cls", ESTIMATORS)
def test_bad_parameters(cls):
    for name in cls().get_params().keys() - {"class_weight"}:
        for value in BAD_PARAMETERS[name]:
            with pytest.raises(ValueError, match=f"The '{name}' parameter"):
                cls(**{name: value}).fit(X, y)


def test_infeasible_nu_is_refused_before_kernel_work():
    labels = np.arange(len(X)) < 10
    with pytest.raises(ValueError, match=r"largest feasible nu is 0\.222222,"):
        NuSVC(kernel=lambda A, B: pytest.fail("kernel work")).fit(X, labels)
    for model in (NuSVC(nu=0.222222), NuSVC(nu=2 / 9), NuSVC(nu=1, class_weight="balanced")):
        assert np.isfinite(model.fit(X, labels).decision_function(X)).all()


@pytest.mark.parametrize(("rows", "classes"), [(1200, 1200), (20_000, 4000)])
def test_regression_target_is_refused(rows, classes):
    with pytest.raises(ValueError, match="regression target"):
        SVC().fit(np.zeros((rows, 1)), np.arange(rows) % classes)


def test_failed_fit_leaves_the_model():
    model = SVC().fit(X, y)
    expected = model.predict(X)
    with pytest.raises(ValueError, match="1 class"):
        model.fit(pd.DataFrame(X[:, :2], columns=["a", "b"]), 0 * y)
    assert_array_equal(model.predict(X), expected)


def test_training_needs_neither_scikit_learn_nor_scipy():
    program = """
import sys, numpy as np
from fastsvm._checks import Csr
from fastsvm._control import Control
from fastsvm._settings import Settings
from fastsvm._training import train
X = Csr(np.array([1.0, 2, 1, 2]), np.array([0, 0, 1, 1]), np.arange(5), (4, 2))
model = train(Settings(probability=True), X, [3, 3, 5, 5])
assert model.predict(X, Control()).tolist() == [3, 3, 5, 5]
assert not {"scipy", "sklearn"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", program], check=True)
