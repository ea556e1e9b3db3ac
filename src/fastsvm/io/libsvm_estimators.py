"""Estimators to and from LIBSVM's model files."""

from __future__ import annotations

from typing import Any

from sklearn.utils.validation import check_is_fitted

from .._checks import check_flag, check_integer
from .._settings import KINDS
from ..estimators._from_model import estimator_for
from ..estimators._kernel_base import KernelSVM
from ._files import Path
from .libsvm import LibsvmFile, read_model, with_class_order, write_model


def load_libsvm_model(
    path: Path, *, n_features: int | None = None, zero_based: bool = False
) -> Any:
    """Read a model that `svm-train` or `fastsvm train` wrote, as a fitted estimator.

    Parameters
    ----------
    path : str or path
        May end in .gz, .bz2 or .xz.
    n_features : int, optional
        The number of columns that the estimator will be given; with a precomputed kernel, the
        number of training rows. The file does not say, so the default is its largest index.
    zero_based : bool, default=False
        Whether the first column has index 0. If not, index 0 is an error.

    Returns
    -------
    SVC, NuSVC, OneClassSVM, SVR or NuSVR
        With sorted `classes_`. The file holds no C, nu or epsilon, so those have their defaults,
        and no row numbers, so `support_` counts from 0 unless the kernel is precomputed.
    """
    check_flag("zero_based", zero_based)
    if n_features is not None:
        check_integer("n_features", n_features, low=1)
    model = read_model(path, 0 if zero_based else 1, n_features).model
    if model.classes is not None:
        model = with_class_order(model, model.classes.argsort())
    return estimator_for(model)


def save_libsvm_model(model: Any, path: Path, *, zero_based: bool = False) -> None:
    """Write a fitted estimator as a file for `svm-predict`, atomically and at full precision.

    Parameters
    ----------
    model : SVC, NuSVC, OneClassSVM, SVR or NuSVR
        With one of LIBSVM's kernels and, if it has classes, 32-bit integer labels.
    path : str or path
    zero_based : bool, default=False
        Whether the first column gets index 0 instead of 1.
    """
    check_flag("zero_based", zero_based)
    if not (isinstance(model, KernelSVM) and model._kind in KINDS):
        raise TypeError(
            "A LIBSVM model file holds one of fastsvm's SVC, NuSVC, OneClassSVM, SVR and NuSVR. "
            f"Got {type(model).__module__}.{type(model).__name__}."
        )
    check_is_fitted(model)
    write_model(LibsvmFile(model._model), path, 0 if zero_based else 1)
