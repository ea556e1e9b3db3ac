"""Inputs on which other SVM libraries hang, or return a wrong model in silence."""

import warnings

import numpy as np
import pytest
from estimator_cases import ESTIMATORS, blobs, scores
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning

from fastsvm import SVC, SVR, NuSVC, NuSVR, OneClassSVM

X, y = blobs(100, 2, features=3, distance=0.8)
STEPS = 50_000_000  # some seconds of work: the limit only turns a hang into a failure
HANGS = {
    "unscaled": (X * [1, 1e3, 1e5], y, {"kernel": "linear"}),
    "high degree": (X + 3, y, {"kernel": "poly", "degree": 7, "gamma": 4000.0}),
    "near twins": ([[1e9, 1.0], [1e9, 1.0 + 1e-6]], [0, 1], {"kernel": "linear"}),
    "near twins, poly": ([[1e7, 1.0], [1e7 + 1, 1.0]], [0, 1], {"kernel": "poly", "gamma": 1.0}),
    "opposite duplicates": (np.vstack([X, X]), np.r_[y, 1 - y], {}),
    "one point": (np.ones((20, 2)), np.arange(20) % 2, {}),
}


@pytest.mark.parametrize("case", HANGS)
@pytest.mark.parametrize("cls", ESTIMATORS)
def test_ends_with_a_model_or_advice(cls, case):
    data, labels, options = HANGS[case]
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            model = cls(max_iter=STEPS, **options).fit(data, labels)
            assert np.isfinite(scores(model, data)).all()
            messages = [str(warning.message) for warning in caught]
        except ValueError as error:
            messages = [str(error)]
    for message in messages:
        assert "max_iter" not in message
        assert "scale the features" in message.lower() or "kernel='rbf'" in message


@pytest.mark.parametrize("cls", ESTIMATORS)
@pytest.mark.parametrize(("dtype", "shift"), [(np.float32, 1e4), (np.float64, 1.7e9)])
def test_rbf_ignores_a_shift(cls, dtype, shift):
    shifted = (X + shift).astype(dtype)
    centred = shifted - dtype(shift)
    expected = scores(cls(tol=1e-7).fit(centred, y), centred)
    assert_allclose(scores(cls(tol=1e-7).fit(shifted, y), shifted), expected, atol=1e-5)


@pytest.mark.parametrize("cls", ESTIMATORS)
def test_overflow_is_an_error(cls):
    with pytest.raises(ValueError, match="overflowed"):
        cls(kernel="poly", degree=60, gamma=1e6).fit(X, y)
    model = cls(kernel="poly", gamma=1.0, coef0=1.0, **({"nu": 0.8} if cls is NuSVC else {}))
    with pytest.raises(ValueError, match="overflowed"):
        model.fit(X, y).predict(X * 1e150)


@pytest.mark.parametrize("fit_intercept", [True, False])
def test_zero_margin_is_an_error(fit_intercept):
    with pytest.raises(ValueError, match=r"zero margin.*Raise nu"):
        NuSVC(nu=0.05, kernel="linear", fit_intercept=fit_intercept).fit(X, y)


def test_small_nu_margin_keeps_training_labels():
    data, labels = blobs(200, 2, features=2, distance=0.5)
    model = NuSVC(nu=0.1, gamma=10.0).fit(data, labels)
    margins = (2 * labels - 1) * model.decision_function(data)
    assert np.mean(margins < 1 - 1e-3) <= 0.1


@pytest.mark.parametrize("seed", [0, 6, 8, 11])
def test_a_tolerance_below_rounding_ends_in_a_warning_not_a_loop(seed):
    data = 2 * np.random.default_rng(seed).normal(size=(100, 4))
    with pytest.warns(ConvergenceWarning, match="no more progress"):
        model = SVR(tol=1e-18, max_iter=1_000_000).fit(data, data[:, 0] + data[:, 1] ** 2 > 3)
    assert model.n_iter_ < 1_000_000


def test_one_class_around_the_origin_warns():
    with pytest.warns(UserWarning, match="zero margin") as caught:
        OneClassSVM(kernel="linear").fit(X - X.mean(axis=0))
    assert caught[0].filename == __file__


@pytest.mark.parametrize("options", [{"C": 1e5}, {"gamma": 1e4}, {"C": 1e5, "gamma": 1e4}])
@pytest.mark.parametrize("cls", [SVC, SVR, NuSVR])
def test_extreme_parameters_converge(cls, options):
    assert cls(**options).fit(X, y).fit_status_ == 0


@pytest.mark.parametrize("gamma", [0.01, "scale", 100.0])
@pytest.mark.parametrize("nu", [1e-12, 1e-5, 0.005, 0.1])
def test_one_class_rejects_at_most_nu(nu, gamma):
    model = OneClassSVM(nu=nu, gamma=gamma)
    assert np.mean(model.fit_predict(X) == -1) <= nu
    assert (model.predict(X + 100) == -1).all()


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_regression_without_support_vectors(kernel):
    model = SVR(epsilon=10, kernel=kernel).fit(X, y)
    assert model.support_.size == 0
    assert_allclose(model.predict(X), 0.5)


def test_cache_over_two_gigabytes():
    expected = SVC(tol=1e-9).fit(X, y).decision_function(X)
    for megabytes in (5000, 1e15, 1e-3):
        model = SVC(tol=1e-9, cache_size=megabytes).fit(X, y)
        assert_allclose(model.decision_function(X), expected, atol=1e-7)


@pytest.mark.parametrize("scale", [1e-6, 1.0, 1e6])
def test_hard_margin(scale):
    data = scale * np.array([[-1.0, 0], [-3, 1], [1, 0], [2, 2], [4, -1]])
    model = SVC(C=np.inf, kernel="linear", tol=1e-9).fit(data, [0, 0, 1, 1, 1])
    assert_allclose(scale * model.coef_, [[1, 0]], atol=1e-6)
    assert_array_equal(model.support_, [0, 2])


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize(
    ("data", "labels", "kernel"),
    [
        (X, y, "linear"),
        (np.vstack([X, X[:1]]), np.r_[y, 1 - y[0]], "rbf"),
        (*blobs(2000, 2, features=2, distance=0.3), "rbf"),
    ],
)
def test_hard_margin_refuses_overlap(data, labels, kernel, fit_intercept):
    model = SVC(C=np.inf, kernel=kernel, fit_intercept=fit_intercept, max_iter=STEPS)
    with pytest.raises(ValueError, match=r"not separable.*finite C"):
        model.fit(data, labels)


def test_hard_tube_refuses_what_it_cannot_fit():
    with pytest.raises(ValueError, match="finite C"):
        SVR(C=np.inf, kernel="linear", max_iter=STEPS).fit(X, y)


@pytest.mark.parametrize("limit", [{"max_iter": 3}, {"max_iter": 0}, {"max_time": 1e-9}])
@pytest.mark.parametrize("cls", ESTIMATORS)
def test_limits_give_a_warning_and_a_model(cls, limit):
    X, y = blobs(5000, 2, distance=0.5)
    with pytest.warns(ConvergenceWarning, match=f"[Rr]aise {next(iter(limit))}"):
        model = cls(**limit).fit(X, y)
    assert model.fit_status_ == 1
    assert np.isfinite(scores(model, X)).all()
