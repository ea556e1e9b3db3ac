import json
import warnings

import numpy as np
import pytest
import sklearn.svm
from linear_references import FORMS, make, minimum, objective, tall, targets, text
from numpy.testing import assert_allclose

from fastsvm import SVC, LinearSVC, PegasosClassifier, diagnose


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("classes", [2, 3])
def test_the_gap_is_the_distance_from_the_minimum(form, classes):
    X, weights, model = tall(), np.arange(200) % 3, make(form, intercept_scaling=3.0)
    y = targets(model, X, classes)
    report = diagnose(model.fit(X, y, weights), X, y, weights)
    assert report.optimal
    assert report.kkt_violation < 1e-4
    assert len(report.samples) == np.count_nonzero(weights)

    model.coef_ = 1.2 * model.coef_
    report = diagnose(model, X, y, weights)
    assert not report.optimal
    assert report.kkt_violation > 0.01
    assert_allclose(report.primal_objective, objective(model, X, y, weights))
    assert_allclose(report.dual_objective, minimum(model, X, y, weights), rtol=1e-7)
    assert "NOT optimal (relative gap" in str(report)
    assert json.loads(json.dumps(report.to_dict(samples=True)))["optimal"] is False


@pytest.mark.parametrize("form", FORMS)
def test_default_fits_on_text_are_confirmed(form):
    X, model = text(), make(form)
    y = targets(model, X)
    assert diagnose(model.fit(X, y), X, y).optimal


def test_exposes_a_scikit_learn_fit_that_stopped_early():
    X = tall() * np.tile([1, 1e3], 3)
    y = targets(LinearSVC(), X)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        theirs = sklearn.svm.LinearSVC(loss="hinge", random_state=0).fit(X, y)
    report = diagnose(theirs, X, y)
    assert (report.model, report.optimal) == ("sklearn.svm.LinearSVC", False)
    assert "unscaled" in report.advice[1]
    assert diagnose(LinearSVC(loss="hinge").fit(X, y), X, y).optimal


def test_pegasos_is_judged_against_a_free_intercept():
    X = tall() + 3
    y = targets(SVC(), X, classes=2)
    model = PegasosClassifier().fit(X, y)
    report = diagnose(model, X, y)
    assert report.optimal
    assert_allclose(report.primal_objective, model.objective_history_[-1])
    exact = diagnose(SVC(kernel="linear", tol=1e-7).fit(X, y), X, y)
    assert_allclose(report.dual_objective, exact.dual_objective)
    assert not diagnose(model, X, y, tol=1e-5).optimal
