"""Search on a real cluster of processes on loopback."""

import os
import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import FitFailedWarning
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fastsvm import SVC, GridSearchCV, NuSVC

distributed = pytest.importorskip("distributed")

X = np.random.default_rng(0).normal(size=(200, 4))
y = np.digitize(X[:, 0] * X[:, 1], [-0.3, 0.3])
GRID = {"C": [1, 10], "gamma": [0.1, 0.5]}


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


def scores(search):
    return search.fit(X, y).cv_results_["mean_test_score"]


def test_the_scores_are_those_of_one_machine(client):
    pipeline = make_pipeline(StandardScaler(), SVC(tol=1e-6))
    for estimator, grid in (SVC(tol=1e-6), GRID), (pipeline, {"svc__C": [1, 10]}):
        search = GridSearchCV(estimator, grid, client=client)
        np.testing.assert_array_equal(scores(search), scores(GridSearchCV(estimator, grid)))
    assert clone(search).client is client
    restored = pickle.loads(pickle.dumps(search))
    assert restored.client is None
    assert search.client is client
    np.testing.assert_array_equal(restored.predict(X), search.predict(X))


def test_even_one_kernel_is_spread_over_the_workers(client):
    def process(*_):
        import time

        time.sleep(0.1)
        return os.getpid()

    search = GridSearchCV(SVC(gamma=0.5), {"C": [1]}, scoring=process, client=client).fit(X, y)
    used = {search.cv_results_[f"split{k}_test_score"][0] for k in range(5)}
    assert used == set(client.run(os.getpid).values())


def test_failures_come_back(client):
    grid = {"nu": [0.3, 0.99]}
    with pytest.warns(FitFailedWarning, match="infeasible"):
        assert scores(GridSearchCV(NuSVC(), grid, error_score=0, client=client))[1] == 0
    with pytest.raises(ValueError, match="infeasible"):
        scores(GridSearchCV(NuSVC(), grid, error_score="raise", client=client))
    with pytest.raises(ValueError, match="client"):
        scores(GridSearchCV(NuSVC(), grid, client="a cluster"))


def test_losing_a_worker_costs_only_time(client, tmp_path):
    marker = str(tmp_path / "died")

    def fatal_once(estimator, X, y):
        try:
            os.mkdir(marker)
        except FileExistsError:
            return estimator.score(X, y)
        os._exit(1)

    found = scores(GridSearchCV(SVC(tol=1e-6), GRID, scoring=fatal_once, client=client))
    assert os.path.exists(marker)
    np.testing.assert_array_equal(found, scores(GridSearchCV(SVC(tol=1e-6), GRID)))
