"""`diagnose` accepts the optimum, and nothing else."""

import pickle
import tracemalloc
from dataclasses import replace

import loss_references
import numpy as np
import pytest
import scipy.sparse as sp
import sklearn.svm
from estimator_cases import ESTIMATORS, blobs, scores
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fastsvm
from fastsvm import SVC, SVR, KernelClassifier, KernelRegressor, NuSVC, NuSVR, diagnose

X, y = blobs(120, distance=0.8)
CLASSIFIER_LOSSES = ["logistic", "hinge", "squared_hinge", loss_references.exponential]
REGRESSOR_LOSSES = ["squared", "huber", "epsilon_insensitive", "quantile", loss_references.log_cosh]
WITH_LOSSES = [
    *(KernelClassifier(loss=loss) for loss in CLASSIFIER_LOSSES),
    *(KernelRegressor(loss=loss, **loss_references.PARAMETERS) for loss in REGRESSOR_LOSSES),
]


def name(model):
    loss = getattr(model, "loss", type(model))
    return getattr(loss, "__name__", loss)


every_model = pytest.mark.parametrize("model", [*(c() for c in ESTIMATORS), *WITH_LOSSES], ids=name)


def altered(model, **arrays):
    return type(model)._from_model(replace(model._model, **arrays))


@every_model
def test_a_damaged_model_is_not_optimal(model):
    model = clone(model).fit(X, y)
    coef, intercept = model._model.dual_coef, model._model.intercept
    assert diagnose(altered(model), X, y).optimal
    one_changed = coef.copy()
    one_changed.flat[np.abs(coef).argmax()] *= 0.9
    for damaged in (1.05 * coef, -coef, 0 * coef, one_changed):
        report = diagnose(altered(model, dual_coef=damaged), X, y)
        assert not report.optimal
        assert "NOT optimal" in str(report)
    assert not diagnose(altered(model, intercept=intercept + 0.02), X, y).optimal
    with pytest.raises(ValueError, match="damaged"):
        diagnose(altered(model, intercept=intercept * np.nan), X, y)


@every_model
def test_a_half_trained_model_is_not_optimal(model):
    with pytest.warns(ConvergenceWarning):
        model = clone(model).set_params(max_iter=1).fit(X, y)
    report = diagnose(model, X, y)
    assert not report.optimal
    assert report.duality_gap > 0
    assert "max_iter" in report.advice[0]


@every_model
def test_other_weights_or_a_finer_tolerance_are_another_problem(model):
    weights = np.random.default_rng(0).integers(1, 4, len(y))
    model = clone(model).fit(X, y, weights)
    assert diagnose(model, X, y, weights).optimal
    assert not diagnose(model, X, y).optimal
    assert not diagnose(model, X, y, weights, tol=1e-18).optimal


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("model", WITH_LOSSES, ids=name)
def test_the_objectives_bracket_an_independent_minimum(model, fit_intercept):
    few, labels = X[:40], np.where(y[:40] == 1, 1.0, -1.0)
    K, weights = rbf_kernel(few, gamma=0.5), np.linspace(0.5, 2, 40)
    least = loss_references.solve(model.loss, K, labels, 3 * weights, fit_intercept)[0]
    model = clone(model).set_params(C=3, gamma=0.5, fit_intercept=fit_intercept, tol=1e-8)
    exact = diagnose(model.fit(few, labels, weights), few, labels, weights)
    assert (exact.dual_objective, exact.primal_objective) == pytest.approx((least, least), 1e-6)
    early = diagnose(model.set_params(max_iter=1).fit(few, labels, weights), few, labels, weights)
    assert early.dual_objective < least < early.primal_objective


def test_the_worst_rows_are_those_that_were_never_learnt():
    labels = y == 0
    model = SVC().fit(X, labels)
    margins = np.abs(model.decision_function(X))
    flipped = [row for row in np.argsort(-margins) if row not in model.support_][:3]
    labels[flipped] ^= True
    report = diagnose(model, X, labels)
    assert report.worst(3).row.tolist() == flipped
    assert_allclose(report.worst(3).slack_residual, 1 + margins[flipped])
    assert str(report).split("Worst rows\n")[1].splitlines()[1].split()[0] == str(flipped[0])


@pytest.mark.parametrize("model", [SVC(), NuSVC(), KernelClassifier()], ids=name)
def test_each_pair_is_reported_as_its_own_model_would_be(model):
    X, y = blobs(150, classes=5, distance=0.8)
    model = clone(model).set_params(gamma=0.3, tol=1e-9)
    report, worst = diagnose(model.fit(X, y), X, y), np.zeros(len(y))
    for number, (first, second) in enumerate(report.labels):
        rows = np.flatnonzero((y == first) | (y == second))
        alone = diagnose(clone(model).fit(X[rows], y[rows]), X[rows], y[rows])
        pair = report.pair(second, first)
        assert_array_equal(pair.samples.row, rows)
        assert_allclose(pair.samples.alpha, alone.samples.alpha, atol=1e-6)
        assert_allclose(pair.samples.margin, alone.samples.margin, atol=1e-6)
        assert report.geometric_margin[number] == pytest.approx(alone.geometric_margin)
        assert (pair.n_free, pair.n_bounded) == (alone.n_free, alone.n_bounded)
        worst[rows] = np.maximum(worst[rows], pair.samples.violation)
    assert_allclose(report.samples.violation, worst, atol=1e-13)
    with pytest.raises(ValueError, match="no problem for the classes"):
        report.pair(0, 7)


@pytest.mark.parametrize("fit_intercept", [True, False])
def test_equivalent_C_with_weights(fit_intercept):
    shared = {"fit_intercept": fit_intercept, "class_weight": {True: 2.0}, "tol": 1e-9}
    weights, labels = np.linspace(0.1, 3, len(y)), y == 0
    model = NuSVC(nu=0.4, **shared).fit(X, labels, weights)
    twin = SVC(C=diagnose(model, X, labels, weights).equivalent_C, **shared).fit(X, labels, weights)
    assert_allclose(twin.decision_function(X + 0.1), model.decision_function(X + 0.1), atol=1e-6)


@pytest.mark.parametrize(("cls", "nu_cls"), [(SVC, NuSVC), (SVR, NuSVR)])
def test_equivalent_nu(cls, nu_cls):
    labels = y % 2
    model = cls(tol=1e-9).fit(X, labels)
    twin = nu_cls(nu=diagnose(model, X, labels).equivalent_nu, tol=1e-9).fit(X, labels)
    assert_allclose(scores(twin, X + 0.1), scores(model, X + 0.1), atol=1e-6)


@pytest.mark.parametrize("model", [SVC(), SVR(), KernelClassifier()], ids=name)
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_rows_that_do_not_match_are_refused(model, form):
    model = clone(model).fit(form(X), y)
    without_one = np.ones(len(y))
    without_one[model.support_[0]] = 0
    cases = [
        ("is not the support vector", X[::-1], y[::-1], None),
        ("is not the support vector", X * 1.001, y, None),
        ("has only 50 rows", X[:50], y[:50], None),
        ("the weight 0", X, y, without_one),
    ]
    if hasattr(model, "classes_"):
        cases += [("another class", X, (y + 1) % 3, None), ("model lacks", X, y + 1, None)]
    for reason, rows, labels, weights in cases:
        with pytest.raises(ValueError, match=f"do not match the model's support vectors.*{reason}"):
            diagnose(model, form(rows), labels, weights)
    assert diagnose(model, X.astype(np.float32), y).optimal


def test_bad_arguments_are_named():
    model = SVC().fit(X, y)
    with pytest.raises(NotFittedError):
        diagnose(SVC(), X, y)
    with pytest.raises(NotFittedError):
        diagnose(sklearn.svm.SVC(), X, y)
    with pytest.raises(TypeError, match="Got StandardScaler"):
        diagnose(StandardScaler().fit(X), X, y)
    with pytest.raises(ValueError, match="requires y"):
        diagnose(model, X)
    with pytest.raises(ValueError, match="features"):
        diagnose(model, X[:, :2], y)
    with pytest.raises(ValueError, match="tol"):
        diagnose(model, X, y, tol=-1)


def test_pipelines_searches_and_stored_models(tmp_path):
    pipeline = make_pipeline(StandardScaler(), SVC())
    assert diagnose(GridSearchCV(pipeline, {"svc__C": [1, 2]}, cv=2).fit(X, y), X, y).optimal
    for model in (NuSVC().fit(X, y), KernelClassifier().fit(X, y)):
        fastsvm.save(model, tmp_path / "model.fsvm")
        for copy in (fastsvm.load(tmp_path / "model.fsvm"), pickle.loads(pickle.dumps(model))):
            assert diagnose(copy, X, y).to_dict() == diagnose(model, X, y).to_dict()


@pytest.mark.parametrize("model", [SVC(), KernelClassifier(loss="squared_hinge")], ids=name)
def test_memory_does_not_grow_with_the_pairs(model):
    X, y = blobs(12_000, classes=24, distance=8.0)
    model = clone(model).fit(X, y)
    tracemalloc.start()
    diagnose(model, X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 750 * len(y)  # every pair's rows would take 1,500 bytes for each row


@pytest.mark.parametrize("form", [np.asarray, sp.csr_matrix])
@pytest.mark.parametrize("cls", ESTIMATORS)
def test_scikit_learns_models(cls, form):
    theirs, weights = getattr(sklearn.svm, cls.__name__), np.linspace(0.5, 2, len(y))
    model = theirs(gamma=0.3, tol=1e-6).fit(form(X), y, weights)
    report = diagnose(model, form(X), y, weights, tol=1e-4)
    ours = diagnose(cls(gamma=0.3, tol=1e-8).fit(X, y, weights), X, y, weights)
    assert report.optimal
    assert report.model == f"sklearn.svm.{cls.__name__}"
    assert report.dual_objective == pytest.approx(ours.dual_objective, rel=1e-6)
    with pytest.warns(ConvergenceWarning):
        model.set_params(max_iter=5).fit(form(X), y, weights)
    assert not diagnose(model, form(X), y, weights, tol=1e-4).optimal


@pytest.mark.parametrize("kernel", ["linear", "poly", "precomputed"])
def test_scikit_learns_kernels_and_weights(kernel):
    rows, weights = rbf_kernel(X) if kernel == "precomputed" else X, np.linspace(0.5, 2, len(y))
    model = sklearn.svm.SVC(kernel=kernel, class_weight="balanced", tol=1e-5).fit(rows, y, weights)
    assert diagnose(model, rows, y, weights, tol=1e-3).optimal


def test_scikit_learns_quirks_are_allowed_for():
    weights = np.arange(len(y)) % 4
    assert diagnose(sklearn.svm.SVC(tol=1e-5).fit(X, y, weights), X, y, weights, tol=1e-3).optimal
    report = diagnose(sklearn.svm.NuSVC(class_weight={0: 2}, tol=1e-6).fit(X, y), X, y, tol=1e-3)
    assert report.optimal
    assert "ignores class_weight" in report.advice[-1]
