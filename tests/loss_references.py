"""The losses written out afresh, and their problems solved by Clarabel or SciPy."""

import clarabel
import numpy as np
import scipy.optimize
import scipy.sparse as sp
from quadratic_programs import _features
from scipy.special import expit, huber

DELTA, EPSILON, QUANTILE = 0.3, 0.2, 0.8
PARAMETERS = {"delta": DELTA, "epsilon": EPSILON, "quantile": QUANTILE}


def logistic(y, f):
    return np.logaddexp(0, -y * f), -y * expit(-y * f)


def exponential(y, f):
    """Lopsided, so that it notices which class is +1."""
    weight = np.where(y > 0, 3.0, 1.0)
    return weight * np.exp(-y * f), -weight * y * np.exp(-y * f)


def poisson(y, f):
    return np.exp(f) - y * f, np.exp(f) - y


def log_cosh(y, f):
    return np.logaddexp(f - y, y - f), np.tanh(f - y)


def expectile(y, f):
    weight = np.where(y > f, 0.9, 0.1)
    return weight * (y - f) ** 2, 2 * weight * (f - y)


VALUES = {
    "hinge": lambda y, f: np.maximum(0, 1 - y * f),
    "squared_hinge": lambda y, f: np.maximum(0, 1 - y * f) ** 2,
    "logistic": lambda y, f: logistic(y, f)[0],
    "squared": lambda y, f: (y - f) ** 2 / 2,
    "huber": lambda y, f: huber(DELTA, y - f),
    "epsilon_insensitive": lambda y, f: np.maximum(0, abs(y - f) - EPSILON),
    "quantile": lambda y, f: np.maximum(QUANTILE * (y - f), (QUANTILE - 1) * (y - f)),
}


def objective(loss, K, y, costs, beta, intercept):
    f = K @ beta + intercept
    return beta @ K @ beta / 2 + costs @ (loss(y, f)[0] if callable(loss) else VALUES[loss](y, f))


def solve(loss, K, y, costs, fit_intercept):
    """The least objective, and the function that has it."""
    design = np.column_stack([_features(K), np.full(len(K), float(fit_intercept))])
    penalty = np.r_[np.ones(design.shape[1] - 1), not fit_intercept]
    if callable(loss) or loss == "logistic":
        return _by_scipy(logistic if loss == "logistic" else loss, design, penalty, y, costs)
    least, w = by_clarabel(loss, design, penalty, y, costs)
    return least, design @ w


def _by_scipy(loss, design, penalty, y, costs):
    def total(w):
        value, slope = loss(y, design @ w)
        return penalty @ w**2 / 2 + costs @ value, penalty * w + (costs * slope) @ design

    options = {"gtol": 1e-9}
    found = scipy.optimize.minimize(total, 0 * penalty, jac=True, method="BFGS", options=options)
    return found.fun, design @ found.x


def by_clarabel(loss, design, penalty, y, costs):
    """Each loss is the least ½q·s² + l·t with a·f + b·s + t ≥ c for each of its (a, b, c)."""
    tube = [(1, 0, y - EPSILON), (-1, 0, -y - EPSILON), (0, 0, 0)]
    pinball = [(QUANTILE, 0, QUANTILE * y), (QUANTILE - 1, 0, (QUANTILE - 1) * y)]
    quadratic, linear, pieces = {
        "hinge": (1, 1, [(y, 0, 1), (0, 0, 0)]),
        "squared_hinge": (2, 1e3, [(y, 1, 1), (0, 0, 0)]),
        "squared": (1, 1e3, [(1, 1, y), (-1, -1, -y)]),
        "huber": (1, DELTA, [(1, 1, y), (-1, -1, -y)]),
        "epsilon_insensitive": (1, 1, tube),
        "quantile": (1, 1, pinball),
    }[loss]
    ones, eye = np.ones(len(y)), np.eye(len(y))
    rows = np.block([[(a * ones)[:, None] * design, b * eye, eye] for a, b, _ in pieces])
    bounds = np.concatenate([c * ones for _, _, c in pieces])
    curvature = sp.diags(np.r_[penalty, quadratic * costs, 0 * costs], format="csc")
    cost = np.r_[0 * penalty, 0 * costs, linear * costs]
    settings = clarabel.DefaultSettings()
    settings.verbose = False
    settings.tol_gap_abs = settings.tol_gap_rel = settings.tol_feas = 1e-10
    cones = [clarabel.NonnegativeConeT(len(bounds))]
    found = clarabel.DefaultSolver(
        curvature, cost, sp.csc_matrix(-rows), -bounds, cones, settings
    ).solve()
    assert "Solved" in str(found.status)
    return found.obj_val, np.array(found.x[: design.shape[1]])
