"""scikit-learn's estimator checks, and life inside its meta-estimators."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
import sklearn.svm
from estimator_cases import ESTIMATORS
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_iris
from sklearn.ensemble import BaggingClassifier
from sklearn.feature_selection import RFE
from sklearn.model_selection import GridSearchCV, cross_val_score, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

from fastsvm import SVC, NuSVC

X, y = load_iris(return_X_y=True)


def expected_failures(estimator):
    reason = "class weights 1e7 apart make every nu above 2e-7 infeasible; see test_weights.py"
    return {"check_class_weight_classifiers": reason} if isinstance(estimator, NuSVC) else {}


@parametrize_with_checks([cls() for cls in ESTIMATORS], expected_failed_checks=expected_failures)
def test_estimator_checks(estimator, check):
    if "sample_weight_equivalence" in repr(check):
        estimator = clone(estimator).set_params(tol=1e-10)
        if isinstance(estimator, NuSVC):
            estimator.set_params(nu=0.3)  # its classes weigh 3 and 14, so 0.5 is infeasible
    check(estimator)


@pytest.mark.parametrize("cls", ESTIMATORS)
def test_feature_names(cls):
    check_dataframe_column_names_consistency(cls.__name__, cls())
    model = cls().fit(pd.DataFrame(X, columns=list("abcd")), y)
    assert list(model.feature_names_in_) == list("abcd")
    assert not hasattr(model.fit(X, y), "feature_names_in_")


@pytest.mark.parametrize("cls", ESTIMATORS)
def test_takes_every_parameter_of_scikit_learn(cls):
    theirs = getattr(sklearn.svm, cls.__name__)().get_params()
    ours = cls().get_params()
    assert {name for name in theirs if ours[name] != theirs[name]} <= {"cache_size", "probability"}
    assert not hasattr(cls(**theirs).fit(X, y), "predict_proba")


@pytest.mark.parametrize("cls", ESTIMATORS)
def test_pickle_after_predicting(cls):
    model = cls().fit(X, y)
    expected = model.predict(X)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), expected)


def test_grid_search_over_a_pipeline_in_workers():
    def search(svc):
        grid = {"svc__C": [0.01, 10.0], "svc__kernel": ["rbf", "linear"]}
        pipeline = make_pipeline(StandardScaler(), svc)
        return GridSearchCV(pipeline, grid, cv=3, n_jobs=2).fit(X, y).cv_results_["mean_test_score"]

    assert_allclose(search(SVC(tol=1e-6)), search(sklearn.svm.SVC(tol=1e-6)), atol=0.007)


def test_calibration():
    ours, theirs = (
        CalibratedClassifierCV(cls(tol=1e-8), ensemble=False).fit(X, y).predict_proba(X)
        for cls in (SVC, sklearn.svm.SVC)
    )
    assert_allclose(ours, theirs, atol=1e-3)


@pytest.mark.parametrize("probability", [False, True])
def test_bagging(probability):
    bagging = BaggingClassifier(SVC(probability=probability), random_state=0).fit(X, y)
    assert bagging.score(X, y) > 0.94
    assert bagging.decision_function(X).shape == (150, 3)


def test_feature_elimination():
    ours, theirs = (
        RFE(cls(kernel="linear"), n_features_to_select=1).fit(X, y).ranking_
        for cls in (SVC, sklearn.svm.SVC)
    )
    assert_array_equal(ours, theirs)


def test_cross_validation_slices_a_precomputed_kernel():
    assert_allclose(
        cross_val_score(SVC(kernel="precomputed"), X @ X.T, y),
        cross_val_score(SVC(kernel="linear"), X, y),
    )


def test_metadata_routing_delivers_weights():
    with sklearn.config_context(enable_metadata_routing=True):
        model = SVC().set_fit_request(sample_weight=True).set_score_request(sample_weight=False)
        weights = {"sample_weight": np.where(y == 2, 0.0, 1.0)}
        result = cross_validate(model, X, y, params=weights, return_estimator=True)
    assert all(list(fitted.classes_) == [0, 1] for fitted in result["estimator"])
