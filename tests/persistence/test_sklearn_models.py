"""Conversions keep what a model predicts, with scikit-learn as the reference."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from estimator_cases import blobs
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import svm
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fastsvm
from fastsvm import from_sklearn, to_sklearn

KERNEL_NAMES = ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"]
DIRECTIONS = pytest.mark.parametrize(
    ("library", "convert"), [(svm, from_sklearn), (fastsvm, to_sklearn)], ids=["from", "to"]
)
pytestmark = pytest.mark.filterwarnings("ignore:.*probability.*deprecated:FutureWarning")


def assert_same(a, b, X):
    for method in ("predict", "decision_function", "score_samples"):
        assert hasattr(a, method) == hasattr(b, method)
        if hasattr(a, method):
            assert_allclose(getattr(a, method)(X), getattr(b, method)(X), rtol=1e-9, atol=1e-9)


def dense(values):
    return values.toarray() if sp.issparse(values) else values


@DIRECTIONS
@pytest.mark.parametrize("name", [*KERNEL_NAMES, "LinearSVC", "LinearSVR"])
@pytest.mark.parametrize("form", [np.asarray, sp.csr_matrix, np.float32])
@pytest.mark.parametrize("classes", [2, 4])
def test_every_estimator(library, convert, name, form, classes):
    X, y = blobs(160, classes)
    X = form(X * (np.abs(X) > 0.5))
    options = {"max_iter": 10**5} if name.startswith("Linear") else {}
    model = getattr(library, name)(**options).fit(X[:100], y[:100])
    other = pickle.loads(pickle.dumps(convert(model)))
    assert type(other) is getattr(fastsvm if library is svm else svm, name)
    assert_same(model, other, X[100:])
    for attribute in ("support_", "n_support_", "dual_coef_", "intercept_", "coef_", "n_iter_"):
        if hasattr(model, attribute):
            assert_array_equal(dense(getattr(other, attribute)), dense(getattr(model, attribute)))
    back = (to_sklearn if library is svm else from_sklearn)(other)
    assert_same(model, back, X[100:])
    assert other.fit(X, y).n_features_in_ == 4


@DIRECTIONS
@pytest.mark.parametrize("name", ["SVC", "SVR"])
@pytest.mark.parametrize(
    "kernel", ["linear", "poly", "sigmoid", "precomputed", lambda A, B: (A @ B.T + 1) ** 2]
)
def test_every_kernel(library, convert, name, kernel):
    X, y = blobs(120)
    X = X @ X[:80].T if kernel == "precomputed" else X
    model = getattr(library, name)(kernel=kernel, degree=2, coef0=0.5, gamma=0.05)
    assert_same(model.fit(X[:80], y[:80]), convert(model), X[80:])


@pytest.mark.parametrize("kernel", ["laplacian", "chi2"])
def test_kernels_that_scikit_learn_lacks_become_callables(kernel):
    X, y = blobs()
    model = fastsvm.SVC(kernel=kernel).fit(np.abs(X), y)
    assert_same(model, to_sklearn(model), np.abs(X + 1))


@DIRECTIONS
@pytest.mark.parametrize("form", [np.asarray, sp.csr_matrix])
@pytest.mark.parametrize("classes", [2, 4])
def test_probabilities(library, convert, form, classes):
    X, y = blobs(1000, classes, distance=0.5)
    X = form(X)
    model = library.SVC(probability=True, random_state=0).fit(X[:80], y[:80])
    other = convert(model)
    # LIBSVM stops its iteration for the class probabilities early.
    assert_allclose(other.predict_proba(X), model.predict_proba(X), atol=6e-3)
    if library is svm:
        assert (model.predict(X) != model.predict_proba(X).argmax(axis=1)).any()
        assert_array_equal(other.predict(X), model.predict(X))


@DIRECTIONS
def test_pipeline_with_names_and_text_labels(library, convert):
    X, y = blobs()
    X, y = pd.DataFrame(X, columns=list("abcd")), np.array(["x", "y", "z"])[y]
    scaler = StandardScaler().set_output(transform="pandas")
    model = make_pipeline(scaler, library.SVC(C=3, break_ties=True)).fit(X, y)
    other = convert(model)
    assert type(model[-1]) is library.SVC is not type(other[-1])
    assert (other[-1].C, other[-1].break_ties) == (3, True)
    assert list(other[-1].feature_names_in_) == list("abcd")
    assert_array_equal(other.predict(X), model.predict(X))


@DIRECTIONS
@pytest.mark.parametrize("form", [np.asarray, sp.csr_matrix])
def test_no_support_vectors(library, convert, form):
    X, y = blobs()
    model = library.SVR(epsilon=10).fit(form(X), y)
    assert len(model.support_) == 0
    assert_same(model, convert(model), form(X))


@DIRECTIONS
def test_refusals(library, convert):
    with pytest.raises(NotFittedError):
        convert(library.SVC())
    with pytest.raises(TypeError, match="StandardScaler"):
        convert(StandardScaler())


def test_a_converted_linear_model_starts_warm():
    X, y = blobs(90, 3)
    model = from_sklearn(svm.LinearSVC().fit(X, y)).set_params(warm_start=True, C=2).fit(X, y)
    assert_allclose(model.coef_, fastsvm.LinearSVC(C=2).fit(X, y).coef_, atol=1e-4)


def test_two_classes_whose_support_vectors_are_not_grouped():
    X, y = blobs(60, 2)
    theirs = svm.SVC().fit(X, y)
    expected, mixed = theirs.decision_function(X), np.argsort(theirs.support_)
    theirs.support_, theirs.support_vectors_ = (
        theirs.support_[mixed],
        theirs.support_vectors_[mixed],
    )
    theirs._dual_coef_ = theirs._dual_coef_[:, mixed]
    assert (np.diff(y[theirs.support_]) < 0).any()
    assert_allclose(from_sklearn(theirs).decision_function(X), expected, atol=1e-12)
    assert fastsvm.diagnose(theirs, X, y, tol=2e-3).optimal
