"""The held-out scores behind probability=True, beside models refitted without each fold."""

import numpy as np
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.metrics import log_loss

from fastsvm import SVC, _core, _probability, _training

rng = np.random.default_rng(0)
X = rng.normal(size=(8000, 4))
values = X[:, 0] + X[:, 1] * X[:, 2] + rng.normal(size=8000)


class OnlySolves:
    """A kernel matrix that leaves every fold to the general solver."""

    def __init__(self, gram):
        self.solve = gram.solve


@pytest.fixture
def seen(monkeypatch):
    """The problems, scores and weights of each batch of sigmoids."""
    calls, fit = [], _core.fit_sigmoids

    def watched(*arguments):
        calls.append(arguments[:3])
        return fit(*arguments)

    monkeypatch.setattr(_core, "fit_sigmoids", watched)
    return calls


@pytest.mark.parametrize("shared_block", [True, False])
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("options", [{}, {"fit_intercept": False}, {"kernel": "poly", "C": 0.3}])
def test_scores_are_those_of_refitted_folds(monkeypatch, seen, shared_block, classes, options):
    make_gram, n = _training.make_gram, 203
    y, weights = np.digitize(values[:n], [0, 1][: classes - 1]), rng.uniform(0.5, 2, n)
    folds = np.arange(n) % 5
    monkeypatch.setattr(_probability, "assign_folds", lambda *_: folds)
    monkeypatch.setattr(_probability, "_near_margin", lambda _, mask, __: np.ones_like(mask))
    monkeypatch.setattr(_probability, "_BLOCK_TOL", 1e-3)
    monkeypatch.setattr(_probability, "_FOLD_TOL", 1e-3)
    if shared_block:
        monkeypatch.delattr(_probability, "_score_folds")
    else:
        monkeypatch.setattr(_training, "make_gram", lambda *args: OnlySolves(make_gram(*args)))
    model = SVC(gamma=0.2, decision_function_shape="ovo", **options)
    model.set_params(probability=True).fit(X[:n], y, weights)

    expected = np.empty((n, len(model.probA_)))
    model.set_params(probability=False, tol=1e-6)
    for held in np.arange(5)[:, None] == folds:
        scores = model.fit(X[:n], y, weights * ~held).decision_function(X[:n][held])
        expected[held] = scores if classes > 2 else -scores[:, None]
    problems, scores, _ = seen[0]
    pairs = problems.expand(np.arange(problems.size))
    np.testing.assert_allclose(scores, expected[problems.samples, pairs], atol=0.02)


def test_a_large_problem_needs_only_some_folds(seen):
    y, train, test = values > 0, slice(5000), slice(5000, None)
    model = SVC(probability=True, random_state=0).fit(X[train], y[train])
    ((_, _, weights),) = seen
    assert (weights == 0).mean() > 0.4
    assert weights.sum() == pytest.approx(5000, rel=0.05)
    refitted = CalibratedClassifierCV(SVC(), ensemble=False).fit(X[train], y[train])
    ours, theirs = (log_loss(y[test], m.predict_proba(X[test])) for m in (model, refitted))
    assert ours < theirs + 0.003


def test_a_rare_class_is_scored_in_every_fold(seen):
    model = SVC(probability=True, class_weight="balanced", random_state=0, gamma=0.01)
    assert model.fit(X[:6000], values[:6000] > 3.5).n_support_.max() > 2000
    assert (seen[0][2] == 1).all()
