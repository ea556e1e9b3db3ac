"""The same answers as scikit-learn and as an independent QP solver."""

import numpy as np
import pytest
import quadratic_programs as qp
import scipy.sparse as sp
import sklearn.svm
from estimator_cases import ESTIMATORS, blobs, scores
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics.pairwise import rbf_kernel

from fastsvm import SVC, SVR, NuSVC, NuSVR, OneClassSVM, _problems

X, LABELS = blobs(60, 2, distance=0.7)
SIGNS = 2.0 * LABELS - 1
VALUES = np.sin(X[:, 0]) + 0.3 * X[:, 1]
WEIGHTS = np.random.default_rng(1).uniform(0.2, 3, len(X))
K = rbf_kernel(X, gamma=0.3)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf", "sigmoid"])
@pytest.mark.parametrize("cls", ESTIMATORS)
def test_scikit_learn(cls, kernel, classes):
    X, y = blobs(101, classes, distance=1.0)
    X += 1.5
    options = {"kernel": kernel, "tol": 1e-8, "coef0": 0.2}
    options |= {"gamma": 0.005} if kernel == "sigmoid" else {}
    options |= {"nu": 0.63} if "nu" in cls().get_params() else {}
    ours, theirs = cls(**options).fit(X, y), getattr(sklearn.svm, cls.__name__)(**options).fit(X, y)
    new = X[:40] + 0.2
    expected = scores(theirs, new)
    # scikit-learn rounds its kernel values to float32.
    assert_allclose(scores(ours, new), expected, atol=1e-3 * np.abs(expected).max())
    assert ours.shape_fit_ == theirs.shape_fit_
    assert type(ours.n_iter_) is type(theirs.n_iter_)
    if kernel == "linear":
        assert_allclose(ours.coef_, theirs.coef_, atol=1e-3 * np.abs(theirs.coef_).max())
    if kernel == "rbf":
        assert_array_equal(ours.support_, theirs.support_)
        assert_array_equal(ours.n_support_, theirs.n_support_)
        assert_array_equal(ours.support_vectors_, theirs.support_vectors_)
        assert_allclose(ours.dual_coef_, theirs.dual_coef_, atol=1e-3)
        assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-4)


@pytest.mark.parametrize("break_ties", [False, True])
def test_voting_and_class_scores(break_ties):
    X, y = blobs(120, 6, features=2, distance=0.3)
    new = np.random.default_rng(0).normal(size=(600, 2))
    options = {"tol": 1e-9, "gamma": 2.0, "break_ties": break_ties}
    ours, theirs = SVC(**options).fit(X, y), sklearn.svm.SVC(**options).fit(X, y)
    assert_allclose(ours.decision_function(new), theirs.decision_function(new), atol=1e-4)
    assert_array_equal(ours.predict(new), theirs.predict(new))
    assert (ours.predict(new) == ours.decision_function(new).argmax(axis=1)).all() == break_ties


@pytest.mark.parametrize("classes", [2, 3])
def test_sparse_attributes(classes):
    X, y = blobs(classes=classes)
    X = sp.csr_matrix(X * (X > 0))
    ours, theirs = (cls(kernel="linear", tol=1e-8).fit(X, y) for cls in (SVC, sklearn.svm.SVC))
    for name in ("coef_", "dual_coef_", "support_vectors_"):
        assert sp.issparse(getattr(ours, name))
    assert_allclose(ours.coef_.toarray(), theirs.coef_.toarray(), atol=1e-4)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-4)


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize(
    ("cls", "options", "y", "reference"),
    [
        (SVC, {"C": 2.0}, SIGNS, qp.c_svc),
        (SVC, {"C": np.inf}, SIGNS, qp.c_svc),
        (NuSVC, {"nu": 0.4}, SIGNS, qp.nu_svc),
        (SVR, {"C": 2.0, "epsilon": 0.05}, VALUES, qp.svr),
        (SVR, {"C": np.inf, "epsilon": 0.05}, VALUES, qp.svr),
    ],
)
def test_clarabel(cls, options, y, reference, fit_intercept):
    options = options | {"fit_intercept": fit_intercept}
    model = cls(gamma=0.3, tol=1e-8, **options).fit(X, y, WEIGHTS)
    assert_allclose(scores(model, X), reference(K, y, WEIGHTS, **options), atol=2e-5)
    assert fit_intercept or model.intercept_ == 0


def test_clarabel_nu_svr():
    model = NuSVR(C=2, nu=0.3, gamma=0.3, tol=1e-8).fit(X, VALUES, WEIGHTS)
    assert_allclose(model.predict(X), qp.svr(K, VALUES, WEIGHTS, 2, nu=0.3), atol=2e-5)


def test_clarabel_one_class():
    model = OneClassSVM(nu=0.3, gamma=0.3, tol=1e-8).fit(X, sample_weight=WEIGHTS)
    assert_allclose(model.decision_function(X), qp.one_class(K, WEIGHTS, 0.3), atol=2e-5)
    assert_allclose(model.score_samples(X), K[:, model.support_] @ model.dual_coef_[0])


@pytest.mark.parametrize("cls", [SVC, NuSVC])
def test_batches_and_blocks_change_nothing(cls, monkeypatch):
    X, y = blobs(150, 6)
    model = cls(tol=1e-9, probability=True, random_state=0)
    model.fit(X, y)
    values, probabilities = model.decision_function(X), model.predict_proba(X)
    monkeypatch.setattr(_problems.Task.batches, "__defaults__", (120,))
    monkeypatch.setattr("fastsvm._model._BLOCK_VALUES", 1000)
    model.fit(X, y)
    assert model.n_iter_.shape == (15,)
    assert_allclose(model.decision_function(X), values, atol=1e-7)
    assert_allclose(model.predict_proba(X), probabilities, atol=0.02)
