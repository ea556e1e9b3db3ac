import pickle

import numpy as np
import pytest
import scipy.sparse as sp
import sklearn.svm
from linear_references import tall, targets, text
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import parametrize_with_checks

from fastsvm import PegasosClassifier


def labels(X, classes=2):
    return targets(PegasosClassifier(), X, classes)


def objective(model, X, y, weights=1.0):
    w = model.coef_.toarray() if sp.issparse(model.coef_) else model.coef_
    hinge = np.maximum(0, 1 - (2 * y - 1) * model.decision_function(X))
    return np.square(w).sum() / 2 + model.C * np.sum(weights * hinge)


def minimum(X, y, C=1.0, weights=None):
    exact = sklearn.svm.SVC(kernel="linear", C=C, tol=1e-5).fit(X, y, weights)
    return objective(exact, X, y, 1.0 if weights is None else weights)


@parametrize_with_checks(
    [PegasosClassifier(tol=None, max_iter=200)],
    expected_failed_checks=lambda _: dict.fromkeys(
        [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")],
        "copies of a row change the path, though not the optimum",
    ),
)
def test_estimator_checks(estimator, check):
    check(estimator)


RATES = {
    "pegasos": lambda t, regularisation: 1 / (regularisation * t),
    "shifted": lambda t, regularisation: 1 / (regularisation * t + 1 / 0.3),
    "invscaling": lambda t, regularisation: 0.3 / t**0.5,
    "constant": lambda t, regularisation: 0.3,
}


@pytest.mark.parametrize("learning_rate", RATES)
@pytest.mark.parametrize("batch_size", [1, 8, None])
@pytest.mark.parametrize("fit_intercept", [False, True])
@pytest.mark.parametrize("container", [np.array, sp.csr_array])
def test_steps_follow_the_formula(learning_rate, batch_size, fit_intercept, container):
    n, C, passes = 120, 0.05, 4
    X = np.maximum(tall(n), 0)
    y = labels(X)
    regularisation, centre = 1 / (n * C), X.mean(axis=0) * fit_intercept
    Z, signs, size = X - centre, 2 * y - 1, batch_size or n
    intercept_rate = fit_intercept * (0.1 * np.square(Z).sum() / n + 50 * regularisation)
    w, b, path = np.zeros(X.shape[1]), 0.0, []
    for t, rows in enumerate(np.tile(np.arange(n), passes).reshape(-1, size), start=1):
        pull = signs[rows] * (signs[rows] * (Z[rows] @ w + b) < 1) / size
        rate = RATES[learning_rate](t, regularisation)
        w = w - rate * (regularisation * w - pull @ Z[rows])
        b += min(rate * intercept_rate, 1) * pull.sum()
        path.append(np.r_[w, b - w @ centre])
    mean = np.average(path, axis=0, weights=np.arange(1.0, len(path) + 1) ** 3)

    model = PegasosClassifier(C=C, eta0=0.3, shuffle=False, tol=None, max_iter=passes)
    model.set_params(
        learning_rate=learning_rate, batch_size=batch_size, fit_intercept=fit_intercept
    )
    for average, expected in ((False, path[-1]), (True, mean)):
        model.set_params(average=average).fit(container(X), y)
        assert_allclose(np.r_[model.coef_[0], model.intercept_], expected, atol=1e-9)
        assert_allclose(model.objective_history_[-1], objective(model, X, y))
    assert (model.t_, model.objective_history_.shape) == (len(path), (passes, 1))


@pytest.mark.parametrize("data", [lambda: tall(1000, 10), lambda: tall(1000, 10) / 4 + 5, text])
@pytest.mark.parametrize("C", [0.001, 1.0])
def test_defaults_get_within_one_percent(data, C):
    X = data()
    y, weights = labels(X), np.arange(X.shape[0]) % 3 / 1.5
    model = PegasosClassifier(C=C).fit(X, y, weights)
    assert objective(model, X, y, weights) <= 1.01 * minimum(X, y, C, weights)


def test_full_batch_converges():
    X = tall()
    model = PegasosClassifier(C=0.05, batch_size=None).fit(X, labels(X))
    assert objective(model, X, labels(X)) <= 1.01 * minimum(X, labels(X), 0.05)


def test_warns_when_it_is_not_close():
    X = tall() * np.tile([1, 1e3, 1e5], 2)
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        assert PegasosClassifier().fit(X, labels(X)).fit_status_ == 1
    with pytest.warns(ConvergenceWarning, match="max_time"):
        PegasosClassifier(tol=None, max_time=1e-9).fit(X, labels(X))


def test_each_class_stands_against_the_rest():
    X = tall(3000)
    y = labels(X, classes=4)
    model = PegasosClassifier(C=0.1, n_jobs=3).fit(X, y)
    for k in range(4):
        alone = PegasosClassifier(C=0.1, n_jobs=1).fit(X, y == k)
        assert_array_equal(model.coef_[k], alone.coef_[0])
        assert model.objective_history_[-1, k] == alone.objective_history_[-1, 0]


def test_a_stream_is_the_same_as_passes_over_all_rows():
    X = tall(300)
    y = labels(X, classes=3)
    options = {"shuffle": False, "fit_intercept": False, "tol": None, "C": 0.1}
    stream = PegasosClassifier(stream_size=300, **options)
    for rows in np.tile(np.arange(300), 3).reshape(-1, 20):
        stream = pickle.loads(pickle.dumps(stream.partial_fit(X[rows], y[rows], [0, 1, 2])))
    assert_allclose(stream.coef_, PegasosClassifier(max_iter=3, **options).fit(X, y).coef_)


def test_a_stream_approaches_the_optimum():
    X = tall(2000) + 1
    y = labels(X)
    stream = PegasosClassifier(stream_size=2000, C=0.1)
    for rows in np.tile(np.arange(2000), 20).reshape(-1, 250):
        stream.partial_fit(X[rows], y[rows], [0, 1])
    assert objective(stream, X, y) <= 1.01 * minimum(X, y, 0.1)


def test_bad_chunks_lose_nothing():
    X, model = tall(6), PegasosClassifier()
    with pytest.raises(ValueError, match="classes must be passed"):
        model.partial_fit(X, list("ababab"))
    before = model.partial_fit(X, list("aaaaaa"), ["b", "a"]).coef_.copy()
    for arguments, message in [
        ((X, list("ababac")), "'c'"),
        ((X, list("ababab"), ["a", "c"]), "not the same"),
        ((X[:, :2], list("ababab")), "features"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.partial_fit(*arguments)
    assert_array_equal(model.coef_, before)
    assert model.t_ == 6
