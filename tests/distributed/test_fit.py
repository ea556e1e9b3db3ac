"""A cluster solves the problem that one machine does."""

import pickle

import numpy as np
import pytest
import scipy.sparse as sp
import sklearn.svm
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import make_pipeline

import fastsvm
from fastsvm import SVC, SVR, NuSVC, NuSVR, OneClassSVM, diagnose

pytest.importorskip("distributed")
import dask.array as da

from fastsvm.distributed import Traffic, fit
from fastsvm.distributed._host import Block
from fastsvm.distributed._placement import place

RNG = np.random.default_rng(0)
X = RNG.normal(size=(600, 4))
VALUES = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] + 0.1 * RNG.normal(size=600)
LABELS = np.array(["low", "middle", "high"])[np.digitize(VALUES, [-0.5, 0.5])]
SIGNS = np.sign(VALUES)
WEIGHTS = RNG.integers(0, 4, size=600) / 2


@pytest.fixture(scope="module")
def client(cluster_of):
    with cluster_of(2, threads=2, direct_to_workers=True) as client:
        yield client


def spread(array, rows=170):
    return da.from_array(array, chunks=(rows, *array.shape[1:]), asarray=False)


def scores(model, X):
    return getattr(model, "decision_function", model.predict)(X)


def targets_of(estimator):
    name = type(estimator).__name__
    return None if name == "OneClassSVM" else VALUES if name.endswith("SVR") else LABELS


def ring(rows, features=4):
    X = np.random.default_rng(1).normal(size=(rows, features)).astype(np.float32)
    return X, (X[:, :2] ** 2).sum(axis=1) - 1.4


@pytest.mark.parametrize("name", ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"])
def test_the_model_is_libsvms(client, name):
    options = {"gamma": 0.3, "tol": 1e-7}
    if name.endswith("SVC"):
        options["decision_function_shape"] = "ovo"
    ours, theirs = getattr(fastsvm, name)(**options), getattr(sklearn.svm, name)(**options)
    y = targets_of(ours)
    assert fit(ours, spread(X), y if y is None else spread(y, 77)) is ours
    np.testing.assert_allclose(scores(ours, X), scores(theirs.fit(X, y), X), atol=1e-4)
    np.testing.assert_array_equal(ours.support_vectors_, X[ours.support_])
    assert diagnose(pickle.loads(pickle.dumps(ours)), X, y).optimal


@pytest.mark.parametrize(
    "estimator",
    [
        SVC(class_weight="balanced"),
        SVC(kernel="linear", C=0.1, class_weight={"low": 0.0}),
        SVC(kernel=lambda A, B: (1 + A @ B.T / 4) ** 2),
        SVC(C=np.inf, gamma=2.0),
        NuSVC(nu=0.3, fit_intercept=False, kernel="laplacian"),
        SVR(kernel="poly", coef0=1.0, fit_intercept=False, shrinking=False),
        NuSVR(),
        OneClassSVM(nu=0.2),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_weights_and_options_mean_what_they_do_on_one_machine(client, estimator):
    estimator, y = clone(estimator).set_params(tol=1e-7), targets_of(estimator)
    model = fit(clone(estimator), spread(X), y, spread(WEIGHTS))
    estimator.fit(X, y, WEIGHTS)
    assert model._gamma == pytest.approx(estimator._gamma, rel=1e-12)
    np.testing.assert_allclose(scores(model, X), scores(estimator, X), atol=1e-4)
    assert diagnose(model, X, y, WEIGHTS).optimal


@pytest.mark.parametrize(
    ("estimator", "target"),
    [(SVC(C=10), np.sign), (NuSVC(nu=0.1, tol=1e-6), np.sign), (SVR(epsilon=0.3), np.tanh)],
    ids=["SVC", "NuSVC", "SVR"],
)
def test_shrinking_on_rows_sorted_by_target(client, estimator, target):
    X, values = ring(12_000)
    X, y = X[values.argsort()], target(np.sort(values))
    assert diagnose(fit(estimator, spread(X, 3000), y), X, y).optimal


@pytest.mark.filterwarnings("ignore:Sending large graph")
def test_most_rows_never_leave_their_worker(client):
    X, values = ring(40_000, features=100)
    X[:, 0] += 8 * np.sign(values)
    y, traffic = np.sign(values), Traffic()
    model = fit(SVC(), spread(X, 10_000), y, traffic=traffic)
    assert diagnose(model, X, y).optimal
    assert model.support_vectors_.dtype == np.float32
    assert model.support_vectors_.nbytes < traffic.bytes_received < X.nbytes / 5
    assert traffic.losses == 0


def test_probabilities(client):
    estimator = SVC(probability=True, random_state=0)
    model = fit(clone(estimator), spread(X), LABELS)
    expected = estimator.fit(X, LABELS).predict_proba(X)
    np.testing.assert_allclose(model.predict_proba(X), expected, atol=0.03)


def test_sparse_chunks(client):
    rows = sp.random(300, 2000, density=0.02, format="csr", random_state=0)
    model = fit(SVC(tol=1e-7), spread(rows, 70), SIGNS[:300])
    expected = sklearn.svm.SVC(tol=1e-7).fit(rows, SIGNS[:300]).decision_function(rows)
    np.testing.assert_allclose(model.decision_function(rows), expected, atol=1e-5)
    assert (model.support_vectors_ != rows[model.support_]).nnz == 0


@pytest.mark.parametrize("chunks", [(600, 4), (250, 3), ((0, 599, 0, 1), 4)], ids=str)
def test_any_chunks_even_of_unknown_size(client, chunks):
    counts, kept = np.rint(3 * X).astype(np.int16), WEIGHTS > 0
    rows = da.from_array(counts, chunks)
    rows = rows[da.from_array(kept, (rows.chunks[0],))]
    assert np.isnan(rows.shape[0])
    assert diagnose(fit(SVC(), rows, SIGNS[kept]), counts[kept], SIGNS[kept]).optimal


def test_one_row(client):
    assert fit(SVR(), spread(X[:1]), [3.0]).predict(X[:2]) == pytest.approx(3.0)


def test_warm_starts_and_checkpoints_save_steps(client, tmp_path):
    model = fit(SVR(warm_start=True), spread(X), VALUES)
    cold = model.n_iter_
    assert fit(model, spread(X), VALUES).n_iter_ < cold / 10
    saving = SVR(checkpoint=tmp_path / "fit")
    assert fit(saving, spread(X), VALUES).n_iter_ > cold / 2
    assert fit(saving, spread(X), VALUES).n_iter_ < cold / 10
    with pytest.raises(ValueError, match="differs in X"):
        fit(saving, spread(-X), VALUES)


def test_a_limit_is_not_silent(client):
    with pytest.warns(ConvergenceWarning, match="max_iter=5"):
        assert fit(SVR(max_iter=5), spread(X), VALUES).n_iter_ == 5
    with pytest.warns(ConvergenceWarning, match="max_time"):
        assert fit(SVC(max_time=1e-9), spread(ring(6000)[0], 3000), np.arange(6000) % 2).fit_status_


@pytest.mark.parametrize(
    ("estimator", "rows", "y", "error", "message"),
    [
        (sklearn.svm.SVC(), spread(X), SIGNS, TypeError, "Got sklearn.SVC"),
        (make_pipeline(SVC()), spread(X), SIGNS, TypeError, "Got sklearn.Pipeline"),
        (fastsvm.LinearSVC(), spread(X), SIGNS, TypeError, "Got fastsvm.LinearSVC"),
        (fastsvm.KernelRegressor(), spread(X), SIGNS, TypeError, "Got fastsvm.KernelRegressor"),
        (SVC(kernel="precomputed"), spread(X), SIGNS, ValueError, "precomputed"),
        (SVC(), X, SIGNS, TypeError, "must be a Dask array"),
        (SVC(), spread(SIGNS), SIGNS, ValueError, "2 dimensions"),
        (SVC(), spread(X[:0]), SIGNS[:0], ValueError, "empty"),
        (SVC(), spread(X), None, ValueError, "requires y"),
        (SVC(), spread(X), SIGNS[1:], ValueError, "inconsistent numbers"),
        (SVC(C=-1), spread(X), SIGNS, ValueError, "'C' parameter"),
        (SVC(), spread(np.where(X > 3, np.nan, X)), SIGNS, ValueError, "contains NaN"),
        (SVC(kernel="chi2"), spread(X), SIGNS, ValueError, "Negative values"),
        (SVC(kernel="poly", gamma=1e200), spread(X), SIGNS, ValueError, "overflowed"),
        (SVC(kernel=lambda A, B: 1 / 0), spread(X), SIGNS, ZeroDivisionError, "division"),
    ],
)
def test_refusals(client, estimator, rows, y, error, message):
    with pytest.raises(error, match=message):
        fit(estimator, rows, y)
    assert not hasattr(estimator, "support_")


def test_an_interrupt_leaves_nothing_on_the_cluster(client):
    class Interrupting(Traffic):
        def __setattr__(self, name, value):
            if name == "rounds" and value:
                raise KeyboardInterrupt
            super().__setattr__(name, value)

    def actors(dask_scheduler):
        return sum(len(worker.actors) for worker in dask_scheduler.workers.values())

    rows = spread(X).persist()
    with pytest.raises(KeyboardInterrupt) as interrupt:  # its traceback keeps the fit's frames
        fit(SVR(), rows, VALUES, traffic=Interrupting())
    np.testing.assert_array_equal(rows.compute(), X)
    assert client.run_on_scheduler(actors) == 0, interrupt


def test_rows_follow_threads_and_stay_at_home_if_they_can():
    blocks = [Block(50), Block(0), Block(30), Block(40)]
    layout = place(blocks, [["b"], [], ["a", "b"], ["gone"]], {"a": 1, "b": 2})
    spans = {worker: [piece[:3] for piece in pieces] for worker, pieces in layout.items()}
    assert spans == {"a": [(2, 0, 30), (3, 0, 10)], "b": [(0, 0, 50), (3, 10, 40)]}
