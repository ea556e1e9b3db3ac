"""What is saved comes back whole."""

import copy
import errno
import os
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from estimator_cases import blobs
from numpy.testing import assert_allclose, assert_array_equal
from saved_models import NAMES, assert_identical, dense, from_bytes, to_bytes, unpack
from sklearn import svm
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import fastsvm
from fastsvm import SVC, SVR, LinearSVC, PegasosClassifier, RangeScaler

FORMS = [np.asarray, np.float32, np.asfortranarray, sp.csr_matrix, sp.csr_array]
CLASSIFIERS = [SVC, LinearSVC, PegasosClassifier]
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def reloaded(model, **own):
    return from_bytes(to_bytes(model), **own)


def fitted_attributes(model):
    names = [name for name in dir(model) if name.endswith("_") and not name.startswith("_")]
    return {name: dense(getattr(model, name)) for name in names if hasattr(model, name)}


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("classes", [2, 4])
def test_every_estimator(name, form, classes):
    X, y = blobs(140, classes)
    X = form(X * (np.abs(X) > 0.5))
    model = getattr(fastsvm, name)(tol=0.05).fit(X[:100], y[:100])
    model.predict(X)  # whatever this caches must not get in the way
    expected = fitted_attributes(model)
    for other in (reloaded(model), pickle.loads(pickle.dumps(model)), copy.deepcopy(model)):
        assert type(other) is type(model)
        assert other.get_params() == model.get_params()
        assert_identical(model, other, X)
        assert_identical(model, other, X[:1])
        actual = fitted_attributes(other)
        assert actual.keys() == expected.keys()
        for key, value in expected.items():
            assert_array_equal(actual[key], value, err_msg=key, strict=True)
        assert to_bytes(other) == to_bytes(model)


@pytest.mark.parametrize("name", ["SVC", "LinearSVC"])
def test_the_format_holds_every_setting(name):
    """A new setting needs a place in the format, and so a new version of it."""
    model = getattr(fastsvm, name)().fit(*blobs())
    saved = set(unpack(to_bytes(model))[0]["model"]["settings"])
    assert saved == set(model._settings()._fields) - {"checkpoint"}


@pytest.mark.parametrize(
    "model",
    [
        SVC(kernel="poly", degree=2, coef0=0.3, gamma="auto"),
        SVC(kernel="sigmoid", gamma=0.01),
        SVC(kernel="laplacian", break_ties=True),
        SVC(kernel="chi2", decision_function_shape="ovo"),
        SVC(kernel="linear", fit_intercept=False, class_weight="balanced"),
        SVC(C=np.inf, gamma=np.float32(2), max_time=np.inf),
        SVC(probability=True, random_state=3, class_weight={np.int64(0): 2, 1: np.float64(0.5)}),
        SVR(epsilon=100),
        fastsvm.KernelClassifier(loss="squared_hinge"),
        fastsvm.KernelRegressor(loss="huber", delta=0.2),
        fastsvm.KernelRegressor(loss="quantile", quantile=0.9),
        LinearSVC(penalty="l1", fit_intercept=False),
        LinearSVC(multi_class="crammer_singer", warm_start=True),
        PegasosClassifier(average=False, batch_size=None, tol=None, max_iter=5),
    ],
    ids=repr,
)
@pytest.mark.parametrize("classes", [2, 3])
def test_parameters(model, classes):
    X, y = blobs(classes=classes)
    model = clone(model).fit(np.abs(X), y)
    other = reloaded(model)
    assert other.get_params() == model.get_params()
    assert_identical(model, other, np.abs(X + 1))


@pytest.mark.parametrize("cls", CLASSIFIERS)
@pytest.mark.parametrize(
    "labels",
    [
        np.array([False, True]),
        np.array([-3, 2**62 + 1, 7]),
        np.array([0, 255, 7], np.uint8),
        np.array([1, 2, 5], np.float32),
        np.array(["", "naïve 猫", '"$array"\n']),
        np.array(["$a", "1", "nul\0"], object),
        np.array(["2020-01-01", "1969-07-20", "2100-03-01"], "M8[D]"),
        np.array(["2020-01-01T01:02", "2020-01-01T01:03"], "M8[us]"),
        np.array([1, 2, 3], "m8[s]"),
    ],
    ids=lambda labels: str(labels.dtype),
)
def test_labels(cls, labels):
    X, y = blobs(classes=len(labels))
    weights = {label: 1.0 + k for k, label in enumerate(labels.tolist())}
    model = cls(class_weight=weights, tol=0.1).fit(X, labels[y])
    other = reloaded(model)
    assert other.class_weight == weights
    assert_identical(model, other, X)


@pytest.mark.parametrize("cls", CLASSIFIERS)
def test_feature_names(cls):
    X, y = blobs()
    X = pd.DataFrame(X, columns=["größe", "a b", "", "$c"])
    model = cls(tol=0.1).fit(X, pd.Series(y).astype(str).astype("category"))
    other = reloaded(model)
    assert_identical(model, other, X)
    with pytest.raises(ValueError, match="feature names"):
        other.predict(X[X.columns[::-1]])


def test_precomputed():
    X, y = blobs()
    model = SVC(kernel="precomputed").fit(X @ X.T, y)
    assert_identical(model, reloaded(model), (X + 1) @ X.T)


def test_parameters_changed_after_the_fit():
    X, y = blobs()
    model = SVC(C=5).fit(X, y).set_params(C=1, kernel="linear", decision_function_shape="ovo")
    other = reloaded(model)
    assert (other.C, other._model.settings.C) == (1, 5)
    assert_identical(model, other, X)
    model = LinearSVC().fit(X, y).set_params(fit_intercept=False)
    assert_identical(model, reloaded(model), X)


@pytest.mark.parametrize("cls", CLASSIFIERS)
def test_training_goes_on_as_if_never_saved(cls):
    X, y = blobs()
    model = cls(warm_start=True, random_state=np.random.RandomState(1), tol=0.05).fit(X, y)
    other = reloaded(model)
    assert_identical(model.set_params(C=2).fit(X, y), other.set_params(C=2).fit(X, y), X)


def test_a_stream_goes_on_as_if_never_saved():
    X, y = blobs()
    model = PegasosClassifier().partial_fit(X[:40], y[:40], classes=[0, 1, 2])
    other = reloaded(model)
    assert_identical(model.partial_fit(X[40:], y[40:]), other.partial_fit(X[40:], y[40:]), X)


@pytest.mark.parametrize("cls", [SVC, LinearSVC])
def test_an_early_stop_is_remembered(cls):
    with pytest.warns(ConvergenceWarning):
        model = cls(max_iter=1).fit(*blobs())
    assert reloaded(model).fit_status_ == 1


def test_sparsified_weights_stay_sparse():
    X, y = blobs(features=30)
    model = LinearSVC(penalty="l1", C=0.05).fit(X, y).sparsify()
    assert sp.issparse(reloaded(model).coef_)
    assert_identical(model, reloaded(model), X)


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("form", [np.asarray, sp.csr_matrix])
def test_a_model_from_scikit_learn_keeps_voting(form):
    X, y = blobs(600, distance=0.5)
    theirs = svm.SVC(probability=True, random_state=0).fit(form(X[:80]), y[:80])
    assert_array_equal(reloaded(fastsvm.from_sklearn(theirs)).predict(X), theirs.predict(X))


def test_a_model_from_libsvm(tmp_path):
    X, y = blobs()
    fastsvm.save_libsvm_model(SVC().fit(X, y), tmp_path / "model")
    model = fastsvm.load_libsvm_model(tmp_path / "model")
    assert_identical(model, reloaded(model), X)


def shared_items(A, B):
    return np.array([[len(set(a) & set(b)) for b in B] for a in A], float)


def product(A, B):
    return dense(A @ B.T)


def by_name(A, B):
    return np.outer(A["a"], B["a"]) + (A["kind"].to_numpy()[:, None] == B["kind"].to_numpy())


WORDS = ["abc", "abd", "bcd", "acd", "xyz", "xyw", "yzw", "xza"]


@pytest.mark.parametrize(
    ("kernel", "X"),
    [
        (shared_items, WORDS),
        (shared_items, np.array(WORDS)),
        (shared_items, pd.Series(WORDS, index=range(10, 18))),
        (shared_items, [set(word) for word in WORDS]),
        (shared_items, [tuple(word) for word in WORDS]),
        (shared_items, [dict.fromkeys(word, 1) for word in WORDS]),
        (shared_items, [np.array(list(word.encode())) for word in WORDS]),
        (product, blobs(8)[0]),
        (product, sp.csr_matrix(np.eye(8, dtype=int))),
        (product, sp.csr_array(np.eye(8))),
        (by_name, pd.DataFrame({"a": np.arange(8.0), "kind": list("ppqpqqrq")})),
    ],
    ids=lambda value: type(value).__name__,
)
def test_own_kernel(kernel, X):
    model = SVC(kernel=kernel).fit(X, [0] * 4 + [1] * 4)
    other = reloaded(model, kernel=kernel)
    assert other.kernel is kernel
    assert type(other.support_vectors_) is type(model.support_vectors_)
    assert_identical(model, other, X)


def test_own_kernel_must_be_the_same():
    X, y = blobs()
    data = to_bytes(SVC(kernel=product).fit(X, y))
    with pytest.raises(ValueError, match=r"'product'.*kernel=\.\.\."):
        from_bytes(data)
    with pytest.raises(ValueError, match="not the kernel that the model was trained with"):
        from_bytes(data, kernel=lambda A, B: 1.01 * A @ B.T)
    with pytest.raises(ValueError, match="callable, not rbf"):
        from_bytes(data, kernel="rbf")
    with pytest.raises(ValueError, match="leave out kernel="):
        reloaded(SVC().fit(X, y), kernel=product)


def test_own_loss():
    def log_cosh(y, f):
        return np.log(np.cosh(f - y)), np.tanh(f - y)

    X, y = blobs()
    model = fastsvm.KernelRegressor(loss=log_cosh).fit(X, y)
    with pytest.raises(ValueError, match=r"log_cosh.*loss=\.\.\."):
        reloaded(model)
    other = reloaded(model, loss=log_cosh)
    assert other.loss is log_cosh
    assert_identical(model, other, X)


def test_samples_that_are_not_plain_data_are_refused(tmp_path):
    X = [range(k, k + 3) for k in range(8)]
    model = SVC(kernel=shared_items).fit(X, [0] * 4 + [1] * 4)
    with pytest.raises(TypeError, match=r"support_vectors\.0 is a range"):
        fastsvm.save(model, tmp_path / "m.fsvm")
    assert os.listdir(tmp_path) == []


@pytest.mark.parametrize("form", [np.asarray, sp.csr_matrix, pd.DataFrame])
@pytest.mark.parametrize("lower", [-1, 0])
def test_scaling_travels_with_the_model(form, lower):
    X, y = blobs()
    X = np.maximum(X, 0) * [1, 100, 0, 0.01]
    expected = MinMaxScaler((lower, 1)).fit_transform(X) * [1, 1, 0, 1]
    X = form(X).rename(columns=str) if form is pd.DataFrame else form(X)
    model = make_pipeline(RangeScaler(lower), SVC()).fit(X, y)
    assert_allclose(dense(model[0].transform(X)), expected, atol=1e-14)
    assert_identical(model, reloaded(model), X)


@parametrize_with_checks([RangeScaler()])
def test_the_scaler_is_a_scikit_learn_transformer(estimator, check):
    check(estimator)


def test_a_search_is_saved_as_its_best_estimator():
    X, y = blobs()
    search = GridSearchCV(make_pipeline(RangeScaler(), SVC()), {"svc__C": [1e-3, 2]}, cv=2)
    with pytest.raises(NotFittedError):
        to_bytes(search)
    assert_identical(search.fit(X, y), reloaded(search), X)
    ours = fastsvm.GridSearchCV(SVC(), {"C": [1e-3, 2]}, cv=2).fit(X, y)
    assert_identical(ours, reloaded(ours), X)
    with pytest.raises(ValueError, match="refit=True"):
        to_bytes(clone(search).set_params(refit=False).fit(X, y))


def test_what_cannot_be_saved():
    class Mine(SVC):
        pass

    X, y = blobs()
    with pytest.raises(NotFittedError):
        to_bytes(SVC())
    for model, advice in [
        (svm.SVC(), "from_sklearn"),
        (Mine(), "subclass"),
        (make_pipeline(StandardScaler(), SVC()), "RangeScaler"),
    ]:
        with pytest.raises(TypeError, match=advice):
            to_bytes(model.fit(X, y))
    model = LinearSVC().fit(X, y)
    model.coef_[0, 0] = np.nan
    with pytest.raises(ValueError, match=r"cannot be saved.*coef holds NaN"):
        to_bytes(model)


@pytest.mark.parametrize("name", ["m.fsvm", "no suffix", "m.fsvm.gz"])
def test_paths(tmp_path, name):
    X, y = blobs()
    model = SVC().fit(X, y)
    fastsvm.save(model, tmp_path / name)
    assert_identical(model, fastsvm.load(str(tmp_path / name)), X)
    assert os.listdir(tmp_path) == [name]


def test_a_full_disk_leaves_the_old_file(tmp_path, monkeypatch):
    def full(*args, **options):
        raise OSError(errno.ENOSPC, "No space left on device")

    path, model = tmp_path / "m.fsvm", SVC().fit(*blobs())
    path.write_bytes(b"old")
    monkeypatch.setattr(np.lib.format, "write_array", full)
    with pytest.raises(OSError, match="No space"):
        fastsvm.save(model, path)
    assert (path.read_bytes(), os.listdir(tmp_path)) == (b"old", ["m.fsvm"])


def test_a_kill_leaves_the_old_file_and_the_plain_level_needs_only_numpy(tmp_path):
    fastsvm.save(SVC().fit(sp.csr_matrix(blobs()[0]), blobs()[1]), path := tmp_path / "m.fsvm")
    old = path.read_bytes()
    script = """
import os, sys, numpy
from fastsvm.io import fsvm
contents = fsvm.read(sys.argv[1])
assert not {"sklearn", "scipy"} & set(sys.modules)
numpy.lib.format.write_array = lambda *args, **options: os._exit(9)
fsvm.write(contents._replace(target="new"), sys.argv[1])
"""
    assert subprocess.run([sys.executable, "-c", script, path]).returncode == 9
    assert path.read_bytes() == old
