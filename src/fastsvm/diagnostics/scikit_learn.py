"""Audits of the kernel models of `sklearn.svm`, against the problem that scikit-learn solves."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from .. import _checks
from .._model import Model
from ..io.sklearn_models import from_sklearn
from . import kernel, matching
from .report import Report


def diagnose_estimator(
    estimator: Any, X: Any, y: Any, sample_weight: Any, tol: float | None
) -> Report:
    ours, notes = from_sklearn(estimator), []
    model, checked, _ = ours._prepare(X)
    if model.classes is not None:
        # Its "balanced" counts rows and not their weights, so take the factors that it used.
        factors = dict(zip(model.classes.tolist(), model.class_weight.tolist(), strict=True))
        if model.kind == "nu_svc" and len(set(factors.values())) > 1:
            notes.append(
                "scikit-learn's NuSVC ignores class_weight, so the model is judged without it. "
                "fastsvm.NuSVC obeys it."
            )
        class_weight = None if model.kind == "nu_svc" else factors
        model = replace(model, settings=model.settings._replace(class_weight=class_weight))
    weights = _checks.check_sample_weight(sample_weight, _checks.n_rows(checked))
    if weights is not None and not weights.all() and not _matches(model, checked):
        kept = np.flatnonzero(weights)
        if model.support.max(initial=-1) < len(kept):
            model = replace(model, support=kept[model.support])
            notes.append(
                "scikit-learn's support_ does not count rows of weight 0, so it points at the "
                "wrong rows of X. The row numbers in this report are right."
            )
    ours._model = model
    report = kernel.diagnose_estimator(ours, X, y, sample_weight, tol)
    if model.kind in ("nu_svc", "one_class") and not report.optimal and not ours.fit_status_:
        notes.append(
            "scikit-learn applies tol before dividing by rho, so a small margin loosens it."
        )
    return replace(report, model=f"sklearn.svm.{report.model}", advice=(*report.advice, *notes))


def _matches(model: Model, X: Any) -> bool:
    try:
        matching.check_rows(model, X)
    except ValueError:
        return False
    return True
