"""Probabilities, warm starts and the progress bar."""

import numpy as np
import pytest
import sklearn.svm
from estimator_cases import ESTIMATORS, blobs, scores
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from fastsvm import SVC, SVR, NuSVC, NuSVR, OneClassSVM
from fastsvm._control import Control
from fastsvm._core import fit_sigmoids
from fastsvm._probability import class_probabilities
from fastsvm._problems import Problems, class_pairs


@pytest.mark.filterwarnings("ignore:.*probability.*deprecated:FutureWarning")
@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize(
    ("cls", "options"), [(SVC, {}), (SVC, {"C": 100, "gamma": 2.0}), (NuSVC, {"nu": 0.45})]
)
def test_probabilities_are_as_good_as_refitted_folds(cls, options, classes):
    X, y = blobs(3000, classes, distance=0.8)
    train, test = slice(600), slice(600, None)
    model = cls(probability=True, random_state=0, **options).fit(X[train], y[train])
    p = model.predict_proba(X[test])
    peer = getattr(sklearn.svm, cls.__name__)(**options)
    if "probability" not in peer.get_params():
        pytest.skip("this scikit-learn has no probabilities to compare with")
    peer.set_params(probability=True, random_state=0)
    reference = peer.fit(X[train], y[train]).predict_proba(X[test])
    assert log_loss(y[test], p) < 1.02 * log_loss(y[test], reference)
    assert_allclose(p.sum(axis=1), 1)
    assert_array_equal(model.predict(X[test]), p.argmax(axis=1))
    assert_allclose(model.predict_log_proba(X[test]), np.log(p))
    plain = cls(**options).fit(X[train], y[train])
    assert_allclose(model.dual_coef_, plain.dual_coef_)


@pytest.mark.parametrize("size", [1, 2, 3, 6])
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "model", [SVC(), NuSVC(), SVC(C=np.inf), SVC(fit_intercept=False), SVC(kernel="linear")]
)
def test_probabilities_of_tiny_classes(model, classes, size):
    for seed in range(4):
        X, y = blobs(size * classes, classes, distance=8, seed=seed)
        model.set_params(probability=True, random_state=seed).fit(X, y)
        assert_array_equal(model.predict(X), y)
        assert (model.probA_ < 0).all()


def test_random_state_decides_the_folds():
    X, y = blobs(distance=0.7)
    a, b, c = (SVC(probability=True, random_state=seed).fit(X, y).probA_ for seed in (0, 0, 1))
    assert_array_equal(a, b)
    assert not np.array_equal(a, c)


def test_a_fold_that_is_cut_short_is_reported():
    X, y = blobs(600, 2, distance=0.5)
    model = SVC(warm_start=True, random_state=0).fit(X, y)
    assert model.set_params(max_iter=2).fit(X, y).fit_status_ == 0
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        model.set_params(probability=True).fit(X, y)


def test_sigmoid_is_the_maximum_likelihood():
    rng = np.random.default_rng(0)
    signs, weights = rng.choice([-1.0, 1.0], 50), rng.uniform(0.5, 2, 50)
    f = signs + rng.normal(size=50)
    problems = Problems(np.array([0, 50]), np.arange(50), signs, weights, np.zeros(50, int))
    a, b = fit_sigmoids(problems, f, weights, Control())
    plus, minus = weights[signs > 0].sum(), weights[signs < 0].sum()
    soft = np.where(signs > 0, (plus + 1) / (plus + 2), 1 / (minus + 2))
    reference = LogisticRegression(C=1e12, tol=1e-12).fit(
        np.r_[f, f][:, None], np.repeat([0, 1], 50), np.r_[soft * weights, (1 - soft) * weights]
    )
    assert_allclose(np.r_[a, b], np.r_[reference.coef_[0], reference.intercept_], atol=1e-4)


def test_coupling_recovers_consistent_probabilities():
    p = np.random.default_rng(0).dirichlet(np.ones(5), size=20)
    first, second = class_pairs(5).T
    log_odds = np.log(p[:, first] / p[:, second])
    assert_allclose(class_probabilities(log_odds, -np.ones(10), np.zeros(10), 5), p)


@pytest.mark.parametrize(
    ("model", "change"),
    [
        (SVC(), {"C": 1.2}),
        (SVC(), {"C": 0.8}),
        (SVC(fit_intercept=False), {"C": 1.2}),
        (SVC(C=np.inf, gamma=2.0), {"gamma": 2.02}),
        (NuSVC(), {"nu": 0.52}),
        (NuSVC(fit_intercept=False), {"nu": 0.48}),
        (SVR(), {"C": 1.05}),
        (NuSVR(), {"C": 1.05}),
        (OneClassSVM(), {"nu": 0.51}),
    ],
)
def test_warm_start_saves_steps(model, change):
    X, y = blobs(300, 3, distance=0.7)
    model.set_params(warm_start=True).fit(X, y)
    first = np.sum(model.n_iter_)
    assert np.sum(model.fit(X, y).n_iter_) < first / 10
    model.set_params(**change).fit(X, y)
    cold = type(model)(**model.get_params()).fit(X, y)
    assert np.sum(model.n_iter_) < np.sum(cold.n_iter_)
    assert_allclose(scores(model, X), scores(cold, X), atol=0.02)


@pytest.mark.parametrize("cls", ESTIMATORS)
def test_warm_start_on_other_data_is_still_exact(cls):
    model = cls(warm_start=True, tol=1e-9)
    for seed, (n, classes) in enumerate([(91, 3), (131, 3), (53, 3), (53, 2), (71, 2)]):
        X, y = blobs(n, classes, distance=0.7, seed=seed)
        weights = np.random.default_rng(seed).uniform(0.5, 2, n)
        expected = scores(cls(tol=1e-9).fit(X, y, weights), X)
        assert_allclose(scores(model.fit(X, y, weights), X), expected, atol=1e-6)


def test_progress_bar(capsys):
    X, y = blobs()
    SVC().fit(X, y)
    assert capsys.readouterr() == ("", "")
    model = SVC(verbose=True).fit(X, y)
    last = capsys.readouterr().err.split("\r")[-1]
    assert "3/3 problems [00:" in last
    assert "violation" in last
    assert f"{len(model.support_)} support vectors" in last


@pytest.mark.parametrize("model", [NuSVC(), NuSVC(fit_intercept=False), OneClassSVM()])
def test_seeded_start_saves_steps_and_changes_no_answer(model, monkeypatch):
    X, y = blobs(4000, 3, features=8, distance=0.7)
    weights = np.random.default_rng(0).integers(0, 4, len(y))
    seeded = scores(model.fit(X, y, weights), X)
    steps = np.sum(model.n_iter_)
    monkeypatch.setattr("fastsvm._seeding._MIN_ROWS", np.inf)
    assert_allclose(scores(model.fit(X, y, weights), X), seeded, atol=0.01)
    assert steps < np.sum(model.n_iter_)


def test_seeding_keeps_a_class_of_one_row():
    X, _ = blobs(2500)
    X[1] += 20
    y = np.arange(len(X)) == 1
    assert_array_equal(NuSVC(class_weight="balanced").fit(X, y).predict(X), y)


@pytest.mark.parametrize("seed", range(12))
def test_warm_start_keeps_an_intercept_that_no_free_support_vector_fixes(seed):
    X, y = np.random.default_rng(seed).normal(size=(40, 2)), np.arange(40) % 2
    X[:, 0] += 2 * y
    y[:4] = 0
    model = SVC(C=0.1, tol=1e-8, warm_start=True)
    cold = model.fit(X, y).intercept_.copy()
    assert_allclose(model.fit(X, y).intercept_, cold, atol=1e-6)
