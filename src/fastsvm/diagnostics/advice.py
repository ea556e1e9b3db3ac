"""What the numbers suggest changing. Each check looks at a bounded sample of the data."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .. import _checks
from .._control import Control
from .._dual import Floats, Integers
from .._model import Model
from ..kernels import DECAYING, Kernel
from .report import Report

UNSCALED = 100
"""The widest feature's range, over that of the feature a quarter of the way up."""
NEAR_IDENTITY = 0.05
"""A typical row's sum of kernel values with all other rows."""
NEAR_CONSTANT = 0.01
"""The range of the kernel values, over their size."""
MOSTLY_SUPPORT = 0.9
_FEWEST_ROWS = 20
_PROBES = 32
_NEIGHBOURS = 8192
_SAMPLED_VALUES = 1 << 18


def advise(
    report: Report,
    model: Model,
    X: Any,
    rows: Integers,
    control: Control,
    feature_names: Sequence[str] | None,
) -> Report:
    """A kernel SVM's report, with advice. `rows` are those that have some weight."""
    lines = [*_on_optimality(report, model)]
    if model.kernel.name not in ("precomputed", "callable"):
        lines += on_features(X, rows, feature_names)
    lines += on_kernel(model.kernel, X, rows, control)
    lines += _on_support(report, model, len(rows))
    return replace(report, advice=tuple(lines))


def _spaced(rows: Integers, most: int) -> Integers:
    return rows[:: max(1, -(-len(rows) // most))]


def _on_optimality(report: Report, model: Model) -> Iterator[str]:
    if report.optimal:
        return
    if report.infeasibility > 1e-6:
        yield (
            "The coefficients break their constraints. Either the model was altered, or it was "
            "trained with other weights or parameters."
        )
    elif model.kind == "one_class" and not report.geometric_margin > 0:
        yield "The model has no margin, so its scores are noise. Use kernel='rbf'."
    else:
        yield (
            "If these are the training data and weights, training ended short of this tolerance. "
            "Fit again with no max_iter or max_time, or with a smaller tol."
        )


def on_features(X: Any, rows: Integers, names: Sequence[str] | None = None) -> Iterator[str]:
    """Advice if some columns of the checked matrix X dwarf the others."""
    per_row = max(1, _checks.stored_values(X).size // X.shape[0])
    few = _checks.take_rows(X, _spaced(rows, max(_PROBES, min(_SAMPLED_VALUES // per_row, 2048))))
    if isinstance(few, np.ndarray):
        columns, ranges = np.arange(X.shape[1]), np.ptp(few, axis=0)
    else:
        values = _checks.stored_values(few)
        columns, place = np.unique(few.indices[: len(values)], return_inverse=True)
        low, high = np.full((2, len(columns)), [[np.inf], [-np.inf]])
        np.minimum.at(low, place, values.astype(np.float64))
        np.maximum.at(high, place, values.astype(np.float64))
        has_zeros = np.bincount(place) < few.shape[0]
        ranges = np.where(has_zeros, np.maximum(high, 0) - np.minimum(low, 0), high - low)
    varying = np.flatnonzero(ranges)
    if len(varying) < 2:
        return
    order = varying[ranges[varying].argsort(kind="stable")]
    narrow, wide = order[(len(order) - 1) // 4], order[-1]
    if ranges[wide] > UNSCALED * ranges[narrow]:
        first, second = (
            f"column {columns[k]}" if names is None else repr(str(names[columns[k]]))
            for k in (wide, narrow)
        )
        scaler = "StandardScaler" if isinstance(few, np.ndarray) else "MaxAbsScaler"
        yield (
            f"The features are unscaled: {first} spans {ranges[wide]:.3g} and {second} only "
            f"{ranges[narrow]:.3g}, so the narrow ones hardly count. Scale them, with {scaler}."
        )


def _block(kernel: Kernel, X: Any, rows: Integers, columns: Integers, control: Control) -> Floats:
    if kernel.name == "precomputed":
        return np.asarray(X[np.ix_(rows, columns)], np.float64)
    return kernel.block(_checks.take_rows(X, rows), _checks.take_rows(X, columns), control)


def on_kernel(kernel: Kernel, X: Any, rows: Integers, control: Control) -> Iterator[str]:
    """Advice if the kernel matrix is nearly constant, nearly the identity, or indefinite."""
    if kernel.name == "linear" or len(rows) < _FEWEST_ROWS:
        return
    probes = _spaced(rows, _PROBES)
    K = _block(kernel, X, probes, probes, control)
    size = np.abs(K).max()
    if kernel.name in DECAYING and np.median(K.sum(axis=1)) - 1 < NEAR_IDENTITY:
        # So few rows may only be far apart: see whether they have neighbours among the rest.
        others = _spaced(np.setdiff1d(rows, probes, assume_unique=True), _NEIGHBOURS)
        sums = np.zeros(len(probes))
        for start in range(0, len(others), 1024):
            sums += _block(kernel, X, probes, others[start : start + 1024], control).sum(axis=1)
        if np.median(sums) * len(rows) / max(len(others), 1) < NEAR_IDENTITY:
            yield (
                f"gamma={kernel.gamma:.3g} makes the kernel matrix nearly the identity: each row "
                "resembles only itself, so the model memorises the data. Lower gamma."
            )
    elif kernel.name in (*DECAYING, "poly", "sigmoid") and np.ptp(K) <= NEAR_CONSTANT * size:
        remedy = "Raise gamma" if kernel.name in DECAYING else "Centre the features or change gamma"
        yield (
            f"gamma={kernel.gamma:.3g} makes the kernel matrix nearly constant: all rows look "
            f"alike, so the model can bend very little. {remedy}."
        )
    may_be_indefinite = kernel.name not in DECAYING and 0 < size < np.inf
    if may_be_indefinite and np.linalg.eigvalsh(K / size)[0] < -1e-5 * len(K):
        yield (
            "The kernel is not positive semi-definite on these data. The KKT conditions then "
            "show only a stationary point, and the objectives bound nothing."
        )


def _on_support(report: Report, model: Model, n_rows: int) -> Iterator[str]:
    if model.settings.loss not in (None, "hinge", "epsilon_insensitive"):
        return  # the other losses do not aim at few support vectors
    # With many classes most rows support some pair, so the share is taken within the pairs.
    table = report.table
    free, bounded = table["n_free"].sum(), table["n_bounded"].sum()
    share = (free + bounded) / sum(
        table[name].sum() for name in ("n_outside", "n_on", "n_violating")
    )
    if share < MOSTLY_SUPPORT or n_rows < _FEWEST_ROWS:
        return
    if free > bounded:
        cause = "Most are free, a sign of overfitting: try a smoother kernel (a lower gamma)"
    elif report.nu_chain is None:
        cause = "Most are at their bound, a sign of underfitting or noise: try a larger C"
    else:
        cause = "Most are at their bound: try a lower nu"
    tube = " or a larger epsilon" if model.kind in ("epsilon_svr", "loss_regressor") else ""
    yield f"Nearly every row ({share:.0%}) is a support vector. {cause}{tube}."
