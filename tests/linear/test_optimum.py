"""Every solver reaches the minimum that an independent one finds."""

import numpy as np
import pytest
import scipy.sparse as sp
import sklearn.svm
from hypothesis import given, settings
from hypothesis import strategies as st
from linear_references import FORMS, make, minimum, objective, tall, targets, text
from numpy.testing import assert_allclose
from sklearn.datasets import load_breast_cancer, load_wine

from fastsvm import LinearSVC, LinearSVR, l1_min_c

every_form = pytest.mark.parametrize("form", FORMS)


def assert_optimal(model, X, y, sample_weight=None):
    model.fit(X, y, sample_weight)
    best = minimum(model, X, y, sample_weight)
    assert_allclose(objective(model, X, y, sample_weight), best, rtol=model.tol + 1e-7, atol=1e-8)


def twin(model, **changes):
    cls = getattr(sklearn.svm, type(model).__name__)
    shared = {name: model.get_params()[name] for name in cls().get_params()}
    return cls(**shared | {"tol": 1e-8, "max_iter": 200_000, "random_state": 0} | changes)


@every_form
@settings(max_examples=25, derandomize=True, deadline=None)
@given(
    n=st.integers(8, 60),
    d=st.integers(1, 40),
    classes=st.integers(2, 4),
    log_c=st.integers(-3, 3),
    intercept=st.sampled_from([0, 1, 7]),
    seed=st.integers(0, 999),
)
def test_small_problems(form, n, d, classes, log_c, intercept, seed):
    model = make(form, C=10.0**log_c, tol=1e-6, intercept_scaling=intercept or 1)
    model.set_params(fit_intercept=intercept > 0)
    X = np.round(tall(n, d, seed) + 0.3, seed % 3)  # rounding makes ties and repeated rows
    y = targets(model, X, classes, seed)
    y[:2] = 0, 1
    assert_optimal(model, X, y, np.random.default_rng(seed).uniform(0.1, 3, n))


SHAPES = {
    "tall": lambda: tall(700, 19),
    "wide": lambda: tall(40, 500) + 3,
    "unscaled": lambda: (tall(300, 6) + 2) * np.tile([1, 1e3, 1e5], 2),
    "collinear": lambda: np.eye(5)[np.random.default_rng(0).integers(0, 5, (300, 3))].reshape(
        300, -1
    ),
    "text": lambda: text(300, 5000),
    "counts": lambda: 20 * text(300, 5000),
}


@every_form
@pytest.mark.parametrize("shape", SHAPES)
def test_defaults_reach_the_minimum(form, shape):
    model, X = make(form), SHAPES[shape]()
    assert_optimal(model, X, targets(model, X))


@pytest.mark.parametrize("load", [load_breast_cancer, load_wine])
@pytest.mark.parametrize("form", ["squared_hinge", "hinge", "l1", "crammer_singer"])
def test_raw_measurements(form, load):
    assert_optimal(make(form), *load(return_X_y=True))


@every_form
def test_coordinate_descent_matches_scikit_learn(form):
    """Eleven classes on text share their passes in two bundles."""
    model, X = make(form), text()
    y = targets(model, X, classes=11)
    best = objective(twin(model, tol=1e-6).fit(X, y), X, y)
    assert best * (1 - 1e-6) <= objective(model.fit(X, y), X, y) <= best * (1 + 1e-4)


@every_form
def test_text_with_unscaled_columns(form):
    """Descent gives up and conjugate gradients take over. Dropping the penalty on those columns, as
    their size nearly does, is the same as making them a thousand times longer or shorter."""
    words, numbers = text(), tall(1500, 2) + 2
    y = targets(make(form), sp.hstack([words, numbers / 9]).tocsr())
    values = []
    for size in (1e3, 1e5):
        X = sp.hstack([words, size * numbers]).tocsr()
        values.append(objective(make(form).fit(X, y), X, y))
    assert_allclose(*values, rtol=2e-4)


@every_form
@pytest.mark.parametrize("classes", [2, 3])
def test_same_model_as_scikit_learn(form, classes):
    model, X = make(form, intercept_scaling=2.0, C=0.5), tall(120, 4)
    y = targets(model, X, classes)
    if isinstance(model, LinearSVC):
        model.set_params(class_weight={0: 3.0, 1: 0.5})
    # scikit-learn's Crammer-Singer solver gives sample weights to the wrong rows.
    weights = None if form == "crammer_singer" else np.random.default_rng(0).uniform(0.5, 2, 120)
    theirs = twin(model).fit(X, y, weights)
    model.fit(X, y, weights)
    assert_allclose(model.coef_, theirs.coef_, atol=2e-4)
    assert_allclose(model.intercept_, theirs.intercept_, atol=2e-4)
    assert model.coef_.shape == theirs.coef_.shape


def test_l1_weights_are_exactly_zero():
    X = tall(300, 30)
    model = LinearSVC(penalty="l1", C=0.02)
    y = targets(model, X[:, :4], classes=2)
    support = model.fit(X, y).coef_ != 0
    assert 0 < support.sum() < 15
    assert (support == (twin(model).fit(X, y).coef_ != 0)).all()


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("options", [{}, {"fit_intercept": False}, {"intercept_scaling": 90.0}])
@pytest.mark.parametrize("container", [np.array, sp.csc_array])
def test_l1_min_c(classes, options, container):
    X, y = container(tall()), targets(LinearSVC(), tall(), classes)
    for loss in ("log", "squared_hinge"):
        smallest = l1_min_c(X, y, loss=loss, **options)
        assert_allclose(smallest, sklearn.svm.l1_min_c(X, y, loss=loss, **options))
    for factor in (1.0, 1.01):
        model = LinearSVC(penalty="l1", C=factor * smallest, **options).fit(X, y)
        assert (np.any(model.coef_) or np.any(model.intercept_)) == (factor > 1)


def test_l1_min_c_without_signal():
    with pytest.raises(ValueError, match="Ill-posed"):
        l1_min_c(np.zeros((2, 2)), [0, 1])


@pytest.mark.parametrize("loss", ["epsilon_insensitive", "squared_epsilon_insensitive"])
@pytest.mark.parametrize("size", [0.0, 1e-6, 1e6])
def test_targets_of_any_size(loss, size):
    X = tall()
    model = LinearSVR(loss=loss, C=size or 1.0)
    y = targets(model, X)
    # Scaling y and, for the absolute loss, C scales the answer.
    unit = LinearSVR(loss=loss, C=model.C if "squared" in loss else 1.0).fit(X, y)
    assert_allclose(model.fit(X, size * y).coef_, size * unit.coef_, rtol=1e-4)
