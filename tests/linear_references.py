"""Data for the linear SVMs, and their objectives written out and minimised by Clarabel."""

import clarabel
import numpy as np
import scipy.sparse as sp
from sklearn.base import is_classifier
from sklearn.preprocessing import normalize

from fastsvm import LinearSVC, LinearSVR

FORMS = {
    "squared_hinge": (LinearSVC, {}),
    "hinge": (LinearSVC, {"loss": "hinge"}),
    "l1": (LinearSVC, {"penalty": "l1"}),
    "crammer_singer": (LinearSVC, {"multi_class": "crammer_singer"}),
    "tube": (LinearSVR, {"epsilon": 0.2}),
    "squared_tube": (LinearSVR, {"loss": "squared_epsilon_insensitive", "epsilon": 0.2}),
}


def make(form, **parameters):
    cls, own = FORMS[form]
    return cls(**own | parameters)


def tall(n=200, d=6, seed=0):
    return np.random.default_rng(seed).normal(size=(n, d))


def text(n=1500, d=5000, words=20, seed=0):
    """Unit rows with Zipf's law for the columns."""
    columns = (d ** np.random.default_rng(seed).random(n * words)).astype(np.int32) - 1
    X = sp.csr_matrix((np.log(columns + 2.0), columns, np.arange(n + 1) * words), (n, d))
    X.sum_duplicates()
    return normalize(X)


def targets(model, X, classes=3, seed=0):
    """Labels or values that are linear in X's standardised columns, plus noise."""
    rng = np.random.default_rng(seed + 1)
    standard = X if sp.issparse(X) else X / np.abs(X).max(axis=0).clip(1e-300)
    scores = standard @ rng.normal(size=(X.shape[1], classes))
    scores = (scores - scores.mean(axis=0)) / scores.std() + 0.5 * rng.normal(size=scores.shape)
    return scores.argmax(axis=1) if is_classifier(model) else scores[:, 0]


def _is_joint(model):
    return getattr(model, "multi_class", "") == "crammer_singer"


def _design(model, X):
    constant = np.full((X.shape[0], int(model.fit_intercept)), model.intercept_scaling)
    return sp.hstack([sp.csr_matrix(X), constant]).tocsr()


def _constraints(model, A, y):
    """G, h and each constraint's slack, for slack ≥ h - Gw, with all functions' weights in w."""
    n = len(y)
    if not is_classifier(model):
        return sp.vstack([A, -A]), np.r_[y, -y] - model.epsilon, np.tile(np.arange(n), 2)
    own = y[:, None] == np.unique(y)
    if _is_joint(model):
        leads = [own - 1.0 * unit for unit in np.eye(own.shape[1])]
        G = sp.bmat([[sp.diags(column) @ A for column in lead.T] for lead in leads])
        return G, 1.0 - own.T.ravel(), np.tile(np.arange(n), own.shape[1])
    signs = np.where(own[:, 1:] if own.shape[1] == 2 else own, 1.0, -1.0)
    G = sp.block_diag([sp.diags(column) @ A for column in signs.T])
    return G, np.ones(signs.size), np.arange(signs.size)


def _terms(model, X, y, sample_weight):
    G, h, owner = _constraints(model, _design(model, X), y)
    costs = model.C * np.resize(1.0 if sample_weight is None else sample_weight, owner.max() + 1)
    squared = "squared" in model.loss and not _is_joint(model)
    return G, h, owner, costs, squared, getattr(model, "penalty", "") == "l1"


def objective(model, X, y, sample_weight=None):
    """That of a fitted model, ours or scikit-learn's, summed over its problems."""
    G, h, owner, costs, squared, l1 = _terms(model, X, y, sample_weight)
    w = np.atleast_2d(model.coef_)
    if model.fit_intercept:
        w = np.column_stack([w, model.intercept_ / model.intercept_scaling])
    w = np.r_[-w, w].ravel() / 2 if _is_joint(model) and len(w) == 1 else w.ravel()
    slack = np.zeros(len(costs))
    np.maximum.at(slack, owner, h - G @ w)
    return (np.abs(w).sum() if l1 else w @ w / 2) + costs @ slack ** (1 + squared)


def minimum(model, X, y, sample_weight=None):
    G, h, owner, costs, squared, l1 = _terms(model, X, y, sample_weight)
    size, slacks = G.shape[1], len(costs)
    if l1:  # w is the difference of two non-negative vectors
        G, size = sp.hstack([G, -G]), 2 * size
    pick = sp.csr_matrix((np.ones(len(h)), (np.arange(len(h)), owner)))
    signed = sp.identity(size + slacks, format="csr")[0 if l1 else size :]
    lhs = sp.vstack([sp.hstack([G, pick]), signed]).tocsc()
    curvature = sp.diags(np.r_[np.full(size, 1.0 - l1), 2 * squared * costs], format="csc")
    linear = np.r_[np.full(size, float(l1)), (1 - squared) * costs]
    settings = clarabel.DefaultSettings()
    settings.verbose = False
    settings.tol_gap_abs = settings.tol_gap_rel = 1e-10
    cones = [clarabel.NonnegativeConeT(lhs.shape[0])]
    rhs = np.r_[h, np.zeros(signed.shape[0])]
    solution = clarabel.DefaultSolver(curvature, linear, -lhs, -rhs, cones, settings).solve()
    assert "Solved" in str(solution.status)
    return solution.obj_val
