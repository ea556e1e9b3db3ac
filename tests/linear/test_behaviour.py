"""LinearSVC and LinearSVR as programs meet them: inputs, limits, threads and repeats."""

import os
import signal
import subprocess
import sys
import threading
import tracemalloc
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.sparse as sp
import sklearn.svm
from linear_references import FORMS, make, objective, tall, targets, text
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

from fastsvm import LinearSVC, LinearSVR, _core

every_form = pytest.mark.parametrize("form", FORMS)


@parametrize_with_checks([make(form) for form in FORMS])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("cls", [LinearSVC, LinearSVR])
def test_parameters_and_feature_names(cls):
    assert getattr(sklearn.svm, cls.__name__)().get_params().items() <= cls().get_params().items()
    check_dataframe_column_names_consistency(cls.__name__, cls())


def wide_indices(X):
    X = sp.csr_array(X)
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    return X


LAYOUTS = [
    np.asfortranarray,
    np.float32,
    lambda X: np.asfortranarray(X, np.float32),
    lambda X: np.repeat(X, 2, axis=0)[::2],
    lambda X: X[::-1, ::-1].copy()[::-1, ::-1],
    sp.csr_matrix,
    sp.csc_array,
    wide_indices,
    lambda X: wide_indices(np.float32(X)),
    lambda X: sp.csr_array(np.float32(X)),
]


@every_form
@pytest.mark.parametrize("density", [0.1, 1.0])
def test_every_layout_gives_the_same_model(form, density):
    X = np.float32(tall(150, 43) * (np.random.default_rng(1).random((150, 43)) < density))
    X = X.astype(np.float64)
    y = targets(make(form), X)
    plain = make(form).fit(X, y)
    expected = X @ plain.coef_.T + plain.intercept_
    for layout in LAYOUTS:
        model = make(form).fit(layout(X), y)
        assert_allclose(model.coef_, plain.coef_, atol=1e-4)
        score = getattr(plain, "decision_function", plain.predict)
        assert_allclose(score(layout(X)), expected, atol=1e-12)


@pytest.mark.parametrize("layout", [np.float32, lambda X: wide_indices(np.float32(X))])
def test_data_are_not_converted(layout):
    X = layout(tall(3000, 200))
    y = np.arange(3000) % 2
    tracemalloc.start()
    LinearSVC().fit(X, y).predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3000 * 200


@every_form
@pytest.mark.parametrize(
    "data", [lambda: tall(9000, 21), lambda: text(5000), lambda: tall(500, 420)]
)
def test_bits_do_not_depend_on_threads(form, data):
    X = data()
    y = targets(make(form), X, classes=3 if form == "crammer_singer" else 2)
    with ThreadPoolExecutor(3) as pool:
        fits = pool.map(lambda n: make(form, n_jobs=n, C=0.02, random_state=5).fit(X, y), [1, 2, 5])
    first, *others = fits
    for other in others:
        assert_array_equal(other.coef_, first.coef_)


@pytest.mark.parametrize("level", _core.simd_levels()[:-1])
def test_lower_instruction_sets(level, tmp_path):
    program = """
import sys, numpy as np
from fastsvm.linear import LinearSettings, train
from fastsvm._checks import Csr
a = np.load(sys.argv[1])
words = Csr(a["data"], a["indices"], a["indptr"], (1500, 5000))
fits = [train(LinearSettings(loss, tol=1e-9), X, a["y"]) for X in (words, a["X"])
        for loss in ("hinge", "squared_hinge")]
np.save(sys.argv[2], np.hstack([fit.coef for fit in fits]))
"""
    words, X = text(), np.float32(tall(1500, 21))
    y = targets(LinearSVC(), words, classes=9)
    paths = tmp_path / "in.npz", tmp_path / "out.npy"
    np.savez(paths[0], X=X, y=y, data=words.data, indices=words.indices, indptr=words.indptr)
    environment = os.environ | {"FASTSVM_SIMD": level}
    subprocess.run([sys.executable, "-c", program, *paths], env=environment, check=True)
    losses = "hinge", "squared_hinge"
    here = [LinearSVC(loss=loss, tol=1e-9).fit(Z, y).coef_ for Z in (words, X) for loss in losses]
    assert_allclose(np.load(paths[1]), np.hstack(here), atol=2e-3)


@every_form
@pytest.mark.parametrize("size", [1e-190, 1e120])
@pytest.mark.parametrize("data", [tall, lambda: text(300)])
def test_extreme_values_end(form, size, data):
    X = data()
    y = targets(make(form), X)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        model = make(form, max_iter=100).fit(size * X, y)
    assert np.isfinite(model.coef_).all()
    if size > 1 and data is tall:
        assert model.score(size * X, y) > make(form).fit(X, y).score(X, y) - 0.1


@pytest.mark.parametrize("seed", range(4))
def test_crammer_singer_converges_on_huge_columns(seed):
    X, model = tall(seed=seed), make("crammer_singer", max_iter=100)
    assert model.fit(1e10 * X, targets(model, X)).fit_status_ == 0


@every_form
def test_overflow_is_refused(form):
    X = tall()
    with pytest.raises(ValueError, match="too large"):
        make(form).fit(1e200 * X, targets(make(form), X))


@every_form
@pytest.mark.parametrize("data", [lambda: tall(2000, 20), text])
def test_limits_warn_and_leave_a_model(form, data):
    X = data()
    y = targets(make(form), X)
    for limit in ({"max_iter": 1}, {"max_time": 1e-9}):
        with pytest.warns(ConvergenceWarning, match=next(iter(limit))):
            model = make(form, tol=1e-9, **limit).fit(X, y)
        assert (model.fit_status_, model.predict(X).shape) == (1, y.shape)
        assert model.n_iter_ <= 1


def test_interrupt_leaves_the_estimator_unchanged():
    X = tall(3000, 300)
    model = LinearSVC(multi_class="crammer_singer", C=100.0, tol=1e-12, max_time=30)
    timer = threading.Timer(0.2, signal.raise_signal, [signal.SIGINT])
    y = targets(model, X, classes=12)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)  # background jobs ignore it
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, y)
    signal.signal(signal.SIGINT, previous)
    assert not hasattr(model, "coef_")


@every_form
@pytest.mark.parametrize("data", [lambda: tall(3000, 20), text])
def test_warm_start(form, data):
    X = data()
    y = targets(make(form), X)
    warm = make(form, warm_start=True).fit(X, y)
    cold_steps = warm.n_iter_
    assert warm.fit(X, y).n_iter_ < cold_steps
    warm.fit(X[:-100], y[:-100]).set_params(C=0.4).fit(X, y)
    assert_allclose(objective(warm, X, y), objective(make(form, C=0.4).fit(X, y), X, y), rtol=1e-4)
    assert warm.fit(X[:, :5], y).n_features_in_ == 5


@every_form
def test_weights_count_as_copies(form):
    X, copies = tall(80), np.arange(80) % 3
    y = targets(make(form), X)
    repeated = make(form).fit(X.repeat(copies, axis=0), y.repeat(copies))
    assert_allclose(make(form).fit(X, y, copies).coef_, repeated.coef_, atol=1e-6)


def test_sparsify_and_assigned_weights():
    X = text(200, 300)
    model = LinearSVC(penalty="l1").fit(X, targets(LinearSVC(), X))
    scores = model.decision_function(X)
    assert sp.issparse(model.sparsify().coef_)
    for Z in (X, X.toarray()):
        assert_allclose(model.decision_function(Z), scores)
    model.densify().coef_ *= 2
    model.intercept_ = 2 * model.intercept_
    assert_allclose(model.decision_function(X), 2 * scores)


def test_progress_bar(capsys):
    LinearSVC(verbose=1).fit(tall(), targets(LinearSVC(), tall()))
    assert "3/3" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (LinearSVC(loss="epsilon_insensitive"), "'loss'"),
        (LinearSVR(loss="hinge"), "'loss'"),
        (LinearSVR(epsilon=-1), "'epsilon'"),
        (LinearSVC(C=np.inf), "'C'"),
        (LinearSVC(dual="yes"), "'dual'"),
        (LinearSVC(penalty="l1", loss="hinge"), "needs the squared hinge"),
        (LinearSVC(random_state="seed"), "seed"),
    ],
)
def test_bad_parameters(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(tall(4), [0, 1, 0, 1])


@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize("container", [np.array, sp.csr_array])
def test_bad_values_are_found_under_a_zero_weight(value, container):
    X = tall()
    model = LinearSVC(penalty="l1", C=1e-6).fit(X, X[:, 0] > 0)
    X[7, 3] = value
    with pytest.raises(ValueError, match=r"NaN|infinity"):
        model.predict(container(X))
