"""On drawn data, weights, kernels and parameters, a fit is optimal or says clearly why not."""

import warnings

import numpy as np
import scipy.sparse as sp
from estimator_cases import ESTIMATORS, scores
from hypothesis import given, settings
from hypothesis import strategies as st

import fastsvm

CLEAR_MESSAGES = "infeasible|zero margin|not separable|number of classes|no more progress"


@st.composite
def problems(draw):
    def pick(*choices):
        return draw(st.sampled_from(choices))

    rng = np.random.default_rng(draw(st.integers(0, 2**32 - 1)))
    n, d, classes = pick(2, 5, 17, 60, 150), pick(1, 3, 20), pick(2, 3, 5)
    y = rng.permutation(n) % classes
    X = rng.normal(size=(n, d)) + pick(0, 1, 4) * rng.normal(size=(classes, d))[y]
    X = pick(np.asarray, np.rint, lambda X: X * (X > 0.5))(X).astype(pick(np.float64, np.float32))
    weights = pick(None, rng.integers(0, 4, n) + (np.arange(n) == 0), rng.lognormal(size=n))
    options = {
        "kernel": pick("rbf", "linear", "poly", "sigmoid", "laplacian", "chi2", "precomputed"),
        "gamma": pick("scale", "auto", 0.02, 0.5),
        "degree": pick(1, 2, 3),
        "coef0": pick(0.0, 1.0),
        "C": pick(1e-3, 1.0, 30.0),
        "nu": pick(0.05, 0.3, 0.5, 0.8, 1.0),
        "epsilon": pick(0.0, 0.1, 3.0),
        "tol": pick(1e-2, 1e-3, 1e-6),
        "fit_intercept": pick(True, False),
        "class_weight": pick(None, "balanced", {0: 3.0}),
        "probability": pick(False, True),
        "random_state": 0,
        "shrinking": pick(True, False),
        "cache_size": pick("auto", 0.01),
        "n_jobs": pick(1, 2),
    }
    if options["kernel"] == "precomputed":
        X = X.astype(np.float64) @ X.T / d
    else:
        X = pick(np.asarray, sp.csr_array)(np.abs(X) if options["kernel"] == "chi2" else X)
    model = pick(*ESTIMATORS)()
    if isinstance(model, fastsvm.SVC):
        options["C"] = pick(options["C"], options["C"], np.inf)
    model.set_params(**{name: options[name] for name in options.keys() & model.get_params().keys()})
    return model, X, y, weights


@settings(max_examples=1000, derandomize=True, deadline=None, database=None)
@given(problems())
def test_optimal_or_a_clear_message(problem):
    model, X, y, weights = problem
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        try:
            model.fit(X, y, weights)
        except (ValueError, UserWarning) as error:
            message = str(error)
        else:
            message = None
    if message is not None:
        assert any(cause in message for cause in CLEAR_MESSAGES.split("|")), message
        return
    assert np.isfinite(scores(model, X)).all()
    if hasattr(model, "predict_proba"):
        np.testing.assert_allclose(model.predict_proba(X).sum(axis=1), 1)
    assert fastsvm.diagnose(model, X, y, weights).optimal
