"""Audits of the kernel models of `sklearn.svm`, against the problem that scikit-learn solves."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from ..io.sklearn_models import from_sklearn
from . import kernel
from .report import Report


def diagnose_estimator(
    estimator: Any, X: Any, y: Any, sample_weight: Any, tol: float | None
) -> Report:
    ours, notes = from_sklearn(estimator), []
    report = kernel.diagnose_estimator(ours, X, y, sample_weight, tol)
    if ours._kind in ("nu_svc", "one_class") and not report.optimal and not ours.fit_status_:
        notes.append(
            "scikit-learn applies tol before dividing by rho, so a small margin loosens it."
        )
    return replace(report, model=f"sklearn.svm.{report.model}", advice=(*report.advice, *notes))
