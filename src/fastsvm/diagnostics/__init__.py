"""Proof, or disproof, that a fitted model is optimal for some data.

    samples.py       the optimality conditions, row by row
    report.py        the result; `summarise` and `combine` build one from any family's rows
    render.py        a report as text, HTML or a dict
    kernel.py        the kernel SVMs; `diagnose_model` needs no scikit-learn
    linear.py        the linear SVMs, by their duality gap
    smooth.py        kernel models with a differentiable loss
    matching.py      whether the data are the model's own
    imported.py      models from scikit-learn or a LIBSVM file, which leave things unsaid
    scikit_learn.py  the kernel models of `sklearn.svm`, converted and then judged as ours
    advice.py        what the numbers suggest changing

To cover another family of estimators, write a module with a function
`diagnose_estimator(estimator, X, y, sample_weight, tol) -> Report` and name it in `_FAMILIES`.
"""

from __future__ import annotations

from importlib import import_module
from typing import Any

from .. import _checks
from .kernel import diagnose_model
from .report import NuChain, Report
from .samples import Samples

__all__ = ["NuChain", "Report", "Samples", "diagnose", "diagnose_model"]

# The name of a class or base class, of fastsvm or sklearn.svm -> the module that diagnoses it.
_FAMILIES = {
    "KernelSVM": ".kernel",
    "BaseLibSVM": ".scikit_learn",
    "LinearSVC": ".linear",
    "LinearSVR": ".linear",
    "PegasosClassifier": ".linear",
}


def diagnose(
    model: Any, X: Any, y: Any = None, sample_weight: Any = None, *, tol: float | None = None
) -> Report:
    """Check whether a fitted model is the optimum for these data.

    Everything is computed afresh, in float64, from the model's coefficients and the data. Nothing
    that the solver reported is used.

    Parameters
    ----------
    model : estimator
        A fitted estimator of `fastsvm` or `sklearn.svm`, a pipeline that ends in one, or a search
        whose `best_estimator_` is one.
    X, y, sample_weight
        As they were given to `fit`, in the same order. A one-class model needs no y.
    tol : float, optional
        The tolerance to judge by, instead of the model's own.

    Returns
    -------
    Report

    Raises
    ------
    ValueError
        If the rows of X and y do not match the model's support vectors.

    Examples
    --------
    >>> X, y = [[0.0], [1.0], [3.0], [4.0]], [0, 0, 1, 1]
    >>> diagnose(fastsvm.SVC(kernel="linear").fit(X, y), X, y).optimal
    True
    """
    if tol is not None:
        _checks.check_number("tol", tol)
    model, X = final_step(model, X)
    for cls in type(model).__mro__:
        if cls.__name__ in _FAMILIES and cls.__module__.startswith(("fastsvm.", "sklearn.svm.")):
            family = import_module(_FAMILIES[cls.__name__], __name__)
            report: Report = family.diagnose_estimator(model, X, y, sample_weight, tol)
            return report
    raise TypeError(
        f"diagnose needs a fitted estimator of fastsvm or sklearn.svm. Got {type(model).__name__}."
    )


def final_step(model: Any, X: Any) -> tuple[Any, Any]:
    """The estimator inside any searches and pipelines, and X as it reaches that estimator."""
    if hasattr(model, "best_estimator_"):
        return final_step(model.best_estimator_, X)
    if hasattr(model, "named_steps"):
        return final_step(model[-1], model[:-1].transform(X) if len(model) > 1 else X)
    return model, X
