"""Any data, weights, kernel and parameters end in an optimal model or in a clear message.

Each seed draws one case. For a longer search: FASTSVM_SEEDS=5000 pytest <this file>
"""

import os
import re
import warnings

import numpy as np
import pytest
import scipy.sparse as sp
from estimator_cases import ESTIMATORS as SVMS
from loss_references import expectile, exponential, log_cosh
from sklearn.metrics.pairwise import laplacian_kernel, rbf_kernel

from fastsvm import SVC, SVR, KernelClassifier, KernelRegressor, NuSVC, NuSVR, diagnose

LOSSES = {
    KernelClassifier: ["logistic", "logistic", "hinge", "squared_hinge", exponential],
    KernelRegressor: ["squared", "huber", "epsilon_insensitive", "quantile", log_cosh, expectile],
}
ESTIMATORS = [*SVMS, *LOSSES]
SEEDS = range(int(os.environ.get("FASTSVM_SEEDS", 120)))
KERNELS = [
    "rbf",
    "rbf",
    "linear",
    "poly",
    "sigmoid",
    "laplacian",
    "chi2",
    "precomputed",
    "callable",
]
# What the drawn problem itself can lack: a feasible ν, a margin, or a function inside the tube.
REFUSALS = "nu is infeasible|zero margin|not separable|needs a function within|greater than one"
REFUSALS += "|not positive semi-definite"


def pick(rng, *choices):
    return choices[rng.integers(len(choices))]


def draw_data(rng, cls):
    n, d = pick(rng, 4, 11, 40, 130, 130, 700), pick(rng, 1, 2, 5, 17, 60)
    classes = min(pick(rng, 2, 2, 3, 6), n // 2)
    y = rng.permutation(n) % classes
    if rng.random() < 0.3:
        y[rng.random(n) < 0.6] = 0
    X = pick(rng, 0.0, 0.5, 4.0) * rng.normal(size=(classes, d))[y] + rng.normal(size=(n, d))
    X /= np.sqrt(d)
    style = pick(rng, "plain", "plain", "thin", "grid", "duplicates", "uneven", "shifted")
    if style == "thin":
        X *= rng.random(X.shape) < 0.2
    elif style == "grid":
        X = np.rint(2 * X)
    elif style == "duplicates":
        X = X[rng.integers(max(2, n // 3), size=n)]
    elif style == "uneven":
        X *= 10 ** rng.uniform(-2, 0.5, d)
    elif style == "shifted":
        X += 3 / np.sqrt(d)
    if cls in (SVR, NuSVR, KernelRegressor):
        noise = pick(rng, 0.0, 0.2) * rng.normal(size=n)
        y = pick(rng, y, np.sin(2 * X[:, 0]) + noise, 100 + 5 * X[:, 0] + noise)
    weights = pick(rng, None, None, rng.integers(0, 4, n), 10 ** rng.uniform(-2, 1, n))
    return X, y, None if weights is None or not weights.any() else weights


def draw_case(cls, seed):
    rng = np.random.default_rng([ESTIMATORS.index(cls), seed])
    X, y, weights = draw_data(rng, cls)
    kernel = pick(rng, *KERNELS)
    options = {
        "kernel": laplacian_kernel if kernel == "callable" else kernel,
        "gamma": pick(rng, "scale", "auto", 10 ** rng.uniform(-2, 1.5 if kernel == "rbf" else 0)),
        "degree": pick(rng, 2, 3),
        "coef0": pick(rng, 0.0, 1.0),
        "C": np.inf if cls is not NuSVR and rng.random() < 0.2 else 10 ** rng.uniform(-3, 2.5),
        "nu": pick(rng, rng.uniform(0.01, 1), rng.uniform(0.01, 0.5), 0.5, 1.0),
        "epsilon": pick(rng, 0.0, 0.1, 1.0),
        "fit_intercept": pick(rng, True, True, False),
        "class_weight": pick(rng, None, None, "balanced", {0: 2.5}),
        "tol": pick(rng, 1e-2, 1e-3, 1e-3, 1e-6),
        "shrinking": pick(rng, True, True, False),
        "cache_size": pick(rng, "auto", 0.05),
        "n_jobs": pick(rng, 1, 2),
    }
    if cls in LOSSES:
        options["C"], options["loss"] = 10 ** rng.uniform(-3, 2.5), pick(rng, *LOSSES[cls])
        options["delta"], options["quantile"] = pick(rng, 0.1, 1.0), pick(rng, 0.1, 0.5)
    X = np.abs(X) if kernel == "chi2" else X
    X = rbf_kernel(X, gamma=2.0) if kernel == "precomputed" else X
    if kernel != "callable":
        X = X.astype(pick(rng, np.float64, np.float32))
    if kernel not in ("precomputed", "callable"):
        X = pick(rng, np.asarray, np.asfortranarray, sp.csr_array, sp.csc_matrix)(X)
    known = cls().get_params()
    return cls(**{name: value for name, value in options.items() if name in known}), X, y, weights


def outcome(model, X, y, weights):
    """ "optimal" or "refused". Anything else, a ConvergenceWarning included, raises."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            model.fit(X, y, weights)
    except (ValueError, UserWarning) as message:
        if not re.search(REFUSALS, str(message)):
            raise
        return "refused"
    report = diagnose(model, X, y, weights)
    assert report.optimal, f"{model}\n{report}"
    primal, dual = report.table["primal_objective"], report.table["dual_objective"]
    if model.kernel != "sigmoid":
        assert (primal - dual >= -1e-7 * (1 + np.abs(dual))).all(), f"{model}\n{report}"
    if report.nu_chain is not None and cls_has_chain(model, report):
        chain = np.array(report.nu_chain)
        assert (np.diff(chain, axis=0) >= -1e-7 * chain[2]).all(), f"{model}\n{report}"
    return "optimal"


def cls_has_chain(model, report):
    """For a regression, the ν theorem needs a tube of some width."""
    return not isinstance(model, NuSVR) or report.epsilon > model.tol


@pytest.mark.parametrize("cls", ESTIMATORS)
def test_optimal_or_a_clear_message(cls):
    outcomes = []
    for seed in SEEDS:
        try:
            outcomes.append(outcome(*draw_case(cls, seed)))
        except Exception as error:
            raise AssertionError(f"draw_case({cls.__name__}, {seed})") from error
    assert outcomes.count("optimal") > len(SEEDS) / 3


@pytest.mark.parametrize("cls", [SVC, NuSVC, SVR, NuSVR])
def test_warm_starts_are_optimal_too(cls):
    outcomes = []
    for seed in SEEDS[: len(SEEDS) // 6]:
        model, X, y, weights = draw_case(cls, seed)
        name = "nu" if cls is NuSVC else "C"
        for factor in (0.1, 10, 0.5):
            model.set_params(
                warm_start=True,
                **{name: min(factor * getattr(model, name), 1.0 if name == "nu" else np.inf)},
            )
            outcomes.append(outcome(model, X, y, weights))
    assert outcomes.count("optimal") > len(outcomes) / 4
