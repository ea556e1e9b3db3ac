"""From a fitted `Model`, loaded or trained elsewhere, to its estimator."""

from __future__ import annotations

from .._model import Model
from ._any_loss import KernelClassifier, KernelRegressor
from ._classifiers import SVC, NuSVC
from ._kernel_base import KernelSVM
from ._one_class import OneClassSVM
from ._regressors import SVR, NuSVR

ESTIMATORS: dict[str, type[KernelSVM]] = {
    cls._kind: cls
    for cls in (SVC, NuSVC, OneClassSVM, SVR, NuSVR, KernelClassifier, KernelRegressor)
}


def estimator_for(model: Model) -> KernelSVM:
    return ESTIMATORS[model.kind]._from_model(model)
