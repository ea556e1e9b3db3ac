"""The primal SVM problems, solved by Clarabel: a reference that shares nothing with the solver.

Each takes a positive semi-definite kernel matrix and returns the fitted function at its rows.
"""

import clarabel
import numpy as np
import scipy.sparse as sp


def _features(K):
    values, vectors = np.linalg.eigh(K)
    kept = values > 1e-12 * values.max()
    return vectors[:, kept] * np.sqrt(values[kept])


def _solve(K, rows, signs, bounds, costs, fit_intercept, extra=None):
    """Minimise ½‖w‖² + costs·ξ + extra[0]·t with signs·f[rows] + ξ + extra[1]·t ≥ bounds, ξ ≥ 0."""
    features = _features(K)
    d, m = features.shape[1], len(rows)
    design = np.column_stack([features, np.full(len(K), float(fit_intercept))])
    cost_t, factor_t = extra or (0.0, 0.0)
    hard = np.isinf(costs)
    slack = np.diag(~hard * 1.0)
    constraints = np.block(
        [
            [signs[:, None] * design[rows], np.full((m, 1), factor_t), slack],
            [np.zeros((m, d + 2)), np.eye(m)],
        ]
    )
    curvature = np.r_[np.ones(d), not fit_intercept, extra is None, np.zeros(m)]
    linear = np.r_[np.zeros(d + 1), cost_t, np.where(hard, 1.0, costs)]
    settings = clarabel.DefaultSettings()
    settings.verbose = False
    settings.tol_gap_abs = settings.tol_gap_rel = settings.tol_feas = 1e-11
    problem = sp.diags(curvature, format="csc"), linear, sp.csc_matrix(-constraints)
    cones = [clarabel.NonnegativeConeT(2 * m)]
    solution = clarabel.DefaultSolver(
        *problem, -np.r_[bounds, np.zeros(m)], cones, settings
    ).solve()
    assert "Solved" in str(solution.status)
    x = np.array(solution.x)
    return design @ x[: d + 1], x[d + 1]


def c_svc(K, y, weights, C, fit_intercept=True):
    return _solve(K, np.arange(len(y)), y, np.ones(len(y)), C * weights, fit_intercept)[0]


def nu_svc(K, y, weights, nu, fit_intercept=True):
    rho = -nu * weights.sum(), -1.0
    f, margin = _solve(K, np.arange(len(y)), y, np.zeros(len(y)), weights, fit_intercept, rho)
    return f / margin


def one_class(K, weights, nu):
    n, rho = len(K), (-nu * weights.sum(), -1.0)
    f, margin = _solve(K, np.arange(n), np.ones(n), np.zeros(n), weights, False, rho)
    return f - margin


def svr(K, y, weights, C, epsilon=0.0, nu=None, fit_intercept=True):
    rows, signs = np.tile(np.arange(len(y)), 2), np.repeat([1.0, -1.0], len(y))
    tube = None if nu is None else (C * nu * weights.sum(), 1.0)
    bounds = signs * y[rows] - epsilon
    return _solve(K, rows, signs, bounds, C * weights[rows], fit_intercept, tube)[0]
