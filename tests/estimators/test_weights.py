"""A weight of k is k copies of the row, and a weight of 0 is none."""

import numpy as np
import pytest
import scipy.sparse as sp
from estimator_cases import ESTIMATORS, blobs, scores
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import is_classifier
from sklearn.metrics.pairwise import rbf_kernel

from fastsvm import SVC, NuSVC

X, y = blobs(80, 4)
COPIES = np.random.default_rng(3).integers(0, 4, len(y))


@pytest.mark.parametrize("lost_class", [None, 0, 2])
@pytest.mark.parametrize("form", ["dense", "sparse", "precomputed", "balanced"])
@pytest.mark.parametrize("cls", ESTIMATORS)
def test_weights_are_copies(cls, form, lost_class):
    copies = COPIES * (y != lost_class)
    rows = np.arange(len(y)).repeat(copies)
    options = {"tol": 1e-9} | ({"nu": 0.37} if "nu" in cls().get_params() else {})
    data = repeated = X
    if form == "sparse":
        data = repeated = sp.csr_array(X * (X > 0))
    elif form == "precomputed":
        options["kernel"], data = form, rbf_kernel(X)
        repeated = data[:, rows]
    elif form == "balanced" and is_classifier(cls()):
        options["class_weight"] = form
    weighted = cls(**options).fit(data, y, copies)
    plain = cls(**options).fit(repeated[rows], y[rows])
    assert_allclose(scores(weighted, data), scores(plain, repeated), atol=1e-6)
    assert copies[weighted.support_].all()
    if form == "dense":
        assert_array_equal(weighted.support_vectors_, X[weighted.support_])
    if is_classifier(plain):
        assert_array_equal(weighted.classes_, plain.classes_)
        assert_array_equal(weighted.predict(data), plain.predict(repeated))


@pytest.mark.parametrize("cls", [SVC, NuSVC])
@pytest.mark.parametrize("factor", [0.0, 2.5])
def test_class_weight_is_a_sample_weight(cls, factor):
    by_class = cls(class_weight={1: factor}, gamma=0.2, tol=1e-9).fit(X, y)
    by_row = cls(gamma=0.2, tol=1e-9).fit(X, y, np.where(y == 1, factor, 1))
    assert_allclose(scores(by_class, X), scores(by_row, X), atol=1e-7)
    assert by_class.intercept_[0] != pytest.approx(cls(gamma=0.2).fit(X, y).intercept_[0], abs=0.01)


@pytest.mark.parametrize("cls", [SVC, NuSVC])
def test_heavier_class_is_predicted_more(cls):
    X, y = blobs(400, 2, distance=0.6)
    shares = [
        cls(class_weight={1: w}, gamma=0.1).fit(X, y).predict(X).mean() for w in (0.4, 1, 2.5)
    ]
    assert np.all(np.diff(shares) > 0.02)


@pytest.mark.parametrize("cls", ESTIMATORS)
@pytest.mark.parametrize(
    ("weights", "message"),
    [
        (np.r_[np.nan, np.ones(79)], "sample_weight contains NaN"),
        (np.r_[np.inf, np.ones(79)], "sample_weight contains infinity"),
        (np.r_[np.ones(79), -1], "negative, but row 79"),
        (np.zeros(80), "all samples have zero"),
        (np.ones(79), "one for each sample"),
    ],
)
def test_bad_weights(cls, weights, message):
    with pytest.raises(ValueError, match=message):
        cls().fit(X, y, weights)


@pytest.mark.parametrize("class_weight", [{0: -1}, {0: np.nan}, {"0": 2}, "even", [1, 2]])
def test_bad_class_weights(class_weight):
    with pytest.raises(ValueError, match="class_weight"):
        SVC(class_weight=class_weight).fit(X, y)


def test_one_weighted_class():
    with pytest.raises(ValueError, match="1 class with a positive weight"):
        SVC().fit(X, y, y == 1)
