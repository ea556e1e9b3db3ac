"""Exact support vector machines, with proof that each answer is optimal."""

from __future__ import annotations

from importlib import import_module
from typing import Any

# Public name -> the module that defines it. Modules load on first use, because scikit-learn takes
# a second to import and the command line does not need it.
_EXPORTS: dict[str, str] = {
    "SVC": ".estimators._classifiers",
    "NuSVC": ".estimators._classifiers",
    "SVR": ".estimators._regressors",
    "NuSVR": ".estimators._regressors",
    "OneClassSVM": ".estimators._one_class",
    "KernelClassifier": ".estimators._any_loss",
    "KernelRegressor": ".estimators._any_loss",
    "LinearSVC": ".estimators.linear",
    "LinearSVR": ".estimators.linear",
    "l1_min_c": ".estimators.linear",
    "PegasosClassifier": ".estimators.pegasos",
    "GridSearchCV": ".search._grid",
    "CompiledKernel": ".kernels",
    "diagnose": ".diagnostics",
    "load_svmlight_file": ".io.svmlight",
    "RangeScaler": ".estimators._scaler",
    "save": ".io.fsvm_estimators",
    "load": ".io.fsvm_estimators",
    "to_onnx": ".io._to_onnx",
    "from_sklearn": ".io.sklearn_models",
    "to_sklearn": ".io.sklearn_models",
    "load_libsvm_model": ".io.libsvm_estimators",
    "save_libsvm_model": ".io.libsvm_estimators",
}

__all__ = sorted(_EXPORTS)


def __getattr__(name: str) -> Any:
    if name not in _EXPORTS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(_EXPORTS[name], __name__), name)
    return value


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
