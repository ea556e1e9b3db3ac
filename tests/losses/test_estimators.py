"""KernelClassifier and KernelRegressor as scikit-learn estimators."""

import pickle
import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
from loss_references import exponential, log_cosh, logistic
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.utils.estimator_checks import parametrize_with_checks

import fastsvm
from fastsvm import KernelClassifier, KernelRegressor

X, y = load_iris(return_X_y=True)
MODELS = [
    *(KernelClassifier(loss=loss) for loss in ("logistic", "hinge", "squared_hinge", exponential)),
    *(KernelRegressor(loss=loss) for loss in ("squared", "huber", "quantile", log_cosh)),
]


def scores(model, X):
    return getattr(model, "decision_function", model.predict)(X)


def exact(model, **parameters):
    return clone(model).set_params(**{"tol": 1e-10, "gamma": 0.5, **parameters})


@parametrize_with_checks(
    [KernelClassifier(), KernelClassifier(loss="squared_hinge"), KernelRegressor(), MODELS[-1]]
)
def test_estimator_checks(estimator, check):
    if "sample_weight_equivalence" in repr(check):
        estimator = clone(estimator).set_params(tol=1e-10)
    check(estimator)


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_every_form_of_input_gives_the_same_model(model):
    expected = scores(exact(model).fit(X, y), X)
    for kernel, data in [
        ("rbf", sp.csr_array(X)),
        ("precomputed", rbf_kernel(X, gamma=0.5)),
        (lambda A, B: rbf_kernel(A, B, gamma=0.5), X.tolist()),
    ]:
        fitted = exact(model, kernel=kernel).fit(data, y)
        assert_allclose(scores(fitted, data), expected, atol=1e-6)


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_weights_are_copies(model):
    copies = np.random.default_rng(0).integers(0, 3, len(y))
    repeated = exact(model).fit(X.repeat(copies, axis=0), y.repeat(copies))
    assert_allclose(scores(exact(model).fit(X, y, copies), X), scores(repeated, X), atol=1e-6)


@pytest.mark.parametrize("model", MODELS[:4], ids=repr)
def test_each_pair_is_its_own_weighted_problem(model):
    fitted = exact(model, decision_function_shape="ovo", class_weight={2: 4.0}).fit(X, y)
    pair = exact(model).fit(X[50:], y[50:], np.where(y[50:] == 2, 4.0, 1.0))
    assert_allclose(fitted.decision_function(X)[:, 2], -pair.decision_function(X), atol=1e-6)


def test_only_the_logistic_loss_has_probabilities():
    model = KernelClassifier(C=10).fit(X, np.array(["a", "b", "c"])[y])
    p = model.predict_proba(X)
    assert_allclose(p.sum(axis=1), 1)
    assert_array_equal(model.classes_[p.argmax(axis=1)], model.predict(X))
    assert p[np.arange(len(y)), y].mean() > 0.8
    assert not any(hasattr(other, "predict_proba") for other in MODELS[1:])


def test_users_logistic_loss_is_the_built_in_one():
    ours, theirs = (exact(KernelClassifier(loss=loss)).fit(X, y) for loss in ("logistic", logistic))
    restored = pickle.loads(pickle.dumps(theirs))
    assert_allclose(restored.decision_function(X), ours.decision_function(X), atol=1e-8)


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_warm_start(model):
    warm = exact(model, warm_start=True, C=10.0)
    cold_steps = np.sum(warm.fit(X, y).n_iter_)
    assert np.sum(warm.fit(X, y).n_iter_) < cold_steps
    expected = scores(exact(model, C=2.0).fit(X[::-1], y[::-1]), X)
    assert_allclose(scores(warm.set_params(C=2.0).fit(X[::-1], y[::-1]), X), expected, atol=1e-6)


@pytest.mark.parametrize("model", MODELS, ids=repr)
@pytest.mark.parametrize("limit", [{"max_iter": 1}, {"max_time": 1e-9}], ids=str)
def test_a_limit_warns_and_leaves_a_usable_model(model, limit):
    # One round is always made, and it would solve a pair of classes as small as the original's.
    more = np.tile(X, (3, 1)) + np.random.default_rng(0).normal(scale=0.1, size=(3 * len(X), 4))
    with pytest.warns(ConvergenceWarning, match=next(iter(limit))):
        fitted = exact(model, cache_size=0.01, **limit).fit(more, np.tile(y, 3))
    assert fitted.fit_status_ == 1
    assert np.isfinite(scores(fitted, X)).all()


def test_an_unreachable_tolerance_warns():
    with pytest.warns(ConvergenceWarning, match="no more progress"):
        model = exact(KernelRegressor(), tol=1e-300).fit(X, y)
    assert_allclose(model.predict(X), exact(KernelRegressor()).fit(X, y).predict(X), atol=1e-8)


def test_verbose_shows_the_problems(capsys):
    KernelClassifier(verbose=True).fit(X, y)
    assert "3/3 problems" in capsys.readouterr().err


@pytest.mark.parametrize("model", MODELS[4:], ids=repr)
@pytest.mark.parametrize("value", [0.0, 7.0])
def test_constant_targets(model, value):
    assert_allclose(clone(model).fit(X, np.full(len(y), value)).predict(X), value, atol=1e-9)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"loss": "hinge"}, "'loss' parameter must be one of 'squared'"),
        ({"loss": None}, "'loss' parameter"),
        ({"C": np.inf}, "'C' parameter"),
        ({"delta": 0}, "'delta' parameter"),
        ({"quantile": 1.0}, "'quantile' parameter"),
        ({"loss": lambda y, f: (y - f) ** 2}, "pair of arrays"),
        ({"loss": lambda y, f: (((y - f) ** 2).sum(), f - y)}, "pair of arrays"),
        ({"loss": lambda y, f: ((y - f) ** 2, f - y)}, "not its derivative"),
        ({"loss": lambda y, f: ((y - f) ** 2, 2 * (y - f))}, "not its derivative"),
        ({"loss": lambda y, f: (-np.cos(y - f), np.sin(f - y))}, "not convex"),
        ({"loss": lambda y, f: (f - y * np.log(f), 1 - y / f)}, "not finite"),
        ({"loss": lambda y, f: (-f, -np.ones_like(f))}, "no minimum"),
    ],
)
def test_bad_parameters_and_losses_are_named(parameters, message):
    with pytest.raises(ValueError, match=message):
        KernelRegressor(**parameters).fit(X, y)


def test_a_loss_with_a_corner_does_not_pass_in_silence():
    with pytest.warns(ConvergenceWarning):
        KernelRegressor(loss=lambda y, f: (abs(y - f), np.sign(f - y))).fit(X, y)


def test_libsvm_files_cannot_hold_these_models(tmp_path):
    with pytest.raises(TypeError, match="KernelRegressor"):
        fastsvm.save_libsvm_model(KernelRegressor().fit(X, y), tmp_path / "model")


def test_newtons_memory_is_within_the_cache_size():
    rows = np.random.default_rng(0).normal(size=(3000, 8))
    model, labels = KernelClassifier(C=30, cache_size=6), rows[:, 0] * rows[:, 1] > 0
    model.fit(rows[:50], labels[:50])  # imports SciPy's solvers
    tracemalloc.start()
    model.fit(rows, labels)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 6 * 2**20  # K has 69 MB
