"""Fitted estimators to and from `sklearn.svm`, without retraining.

scikit-learn has no public way to read a kernel model's settled gamma or to install a solution, so
this module, and no other, knows its private attributes.
"""

from __future__ import annotations

from copy import copy, deepcopy
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn import svm
from sklearn.base import is_classifier
from sklearn.metrics.pairwise import chi2_kernel, laplacian_kernel
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from .. import _checks
from .._model import Model
from .._settings import KINDS
from ..estimators._from_model import ESTIMATORS
from ..estimators._kernel_base import KernelSVM
from ..estimators.linear import LinearSVC, LinearSVR
from ..kernels import Kernel, kernel_name

_SHARED = (*(ESTIMATORS[kind] for kind in KINDS), LinearSVC, LinearSVR)
_OURS = {getattr(svm, cls.__name__): cls for cls in _SHARED}
_THEIRS = {ours: theirs for theirs, ours in _OURS.items()}
_FEATURES = ("n_features_in_", "feature_names_in_")
_LINEAR_ATTRIBUTES = ("coef_", "intercept_", "classes_", "n_iter_")
_TRAINING_SAMPLES = "_BaseLibSVM__Xfit"
_AS_CALLABLE = {"laplacian": laplacian_kernel, "chi2": chi2_kernel}


def from_sklearn(estimator: Any) -> Any:
    """Convert a fitted `sklearn.svm` estimator to fastsvm's, which predicts faster.

    Parameters
    ----------
    estimator : SVC, NuSVC, SVR, NuSVR, OneClassSVM, LinearSVC or LinearSVR
        Or a Pipeline that ends in one; its other steps are shared with the result.

    Returns
    -------
    estimator
        fastsvm's class of the same name, with the same parameters and a copy of the solution.
    """
    if isinstance(estimator, Pipeline):
        return _with_last_step(estimator, from_sklearn(estimator[-1]))
    ours = _counterpart(estimator, _OURS, "from_sklearn takes one of sklearn.svm's")
    if isinstance(ours, KernelSVM):
        if is_classifier(ours):
            ours.set_params(probability=estimator._probA.size > 0)
        ours._adopt(_model_of(estimator, ours))
        _copy_attributes(estimator, ours, ("n_iter_",))
    else:
        _copy_attributes(estimator, ours, _LINEAR_ATTRIBUTES)
    ours.fit_status_ = getattr(estimator, "fit_status_", 0)
    return ours


def to_sklearn(estimator: Any) -> Any:
    """Convert a fitted fastsvm estimator to `sklearn.svm`'s, which runs without fastsvm.

    Parameters
    ----------
    estimator : SVC, NuSVC, SVR, NuSVR, OneClassSVM, LinearSVC or LinearSVR
        Or a Pipeline that ends in one; its other steps are shared with the result.

    Returns
    -------
    estimator
        scikit-learn's class of the same name, with the parameters that it knows and a copy of the
        solution. Its `predict` always votes, also if it has probabilities.
    """
    if isinstance(estimator, Pipeline):
        return _with_last_step(estimator, to_sklearn(estimator[-1]))
    theirs = _counterpart(estimator, _THEIRS, "to_sklearn takes one of fastsvm's")
    if isinstance(estimator, KernelSVM):
        _copy_attributes(estimator, theirs, ("classes_", "class_weight_", "offset_", "fit_status_"))
        _copy_attributes(estimator, theirs, ("n_iter_", "intercept_", "dual_coef_"))
        _install(estimator, theirs)
    else:
        _copy_attributes(estimator, theirs, _LINEAR_ATTRIBUTES)
    return theirs


def _with_last_step(pipeline: Any, last: Any) -> Any:
    changed = copy(pipeline)
    changed.steps = [*pipeline.steps[:-1], (pipeline.steps[-1][0], last)]
    return changed


def _counterpart(estimator: Any, classes: dict[Any, Any], expected: str) -> Any:
    """The other library's estimator, with the parameters and feature names that both know."""
    cls = next((other for one, other in classes.items() if isinstance(estimator, one)), None)
    if cls is None:
        raise TypeError(
            f"{expected} {', '.join(one.__name__ for one in classes)}. "
            f"Got {type(estimator).__module__}.{type(estimator).__name__}."
        )
    check_is_fitted(estimator)
    given = {
        name: vars(estimator)[name] for name in cls._get_param_names() if name in vars(estimator)
    }
    if given.get("cache_size") == "auto":
        del given["cache_size"]
    if not given.get("probability"):  # scikit-learn warns of any value but its default
        given.pop("probability", None)
    other = cls(**given)
    _copy_attributes(estimator, other, _FEATURES)
    return other


def _copy_attributes(source: Any, target: Any, names: tuple[str, ...]) -> None:
    for name in names:
        if hasattr(source, name):
            setattr(target, name, deepcopy(getattr(source, name)))


def _model_of(theirs: Any, ours: KernelSVM) -> Model:
    name, support = kernel_name(theirs.kernel), theirs.support_.astype(np.int64)
    kernel = Kernel(name, float(theirs._gamma), float(theirs.coef0), int(theirs.degree))
    coef = theirs._dual_coef_
    coef = coef.toarray() if _checks.is_sparse(coef) else coef
    order = np.arange(len(support))
    if is_classifier(theirs) and len(coef) == 1:
        # oneDAL's subclasses do not group two classes' support vectors, but the signs tell.
        order = np.argsort(coef[0] < 0, kind="stable")
    support, coef, vectors = support[order], coef.take(order, axis=1), None
    if name == "callable":
        kernel = Kernel(name, source=theirs.kernel)
        vectors = _checks.take_rows(getattr(theirs, _TRAINING_SAMPLES), support)
    elif name != "precomputed":
        vectors = theirs.support_vectors_[order]
    model = Model(
        ours._settings(),
        kernel,
        support,
        vectors,
        coef,
        theirs._intercept_.copy(),
        np.array([len(support)]),
        tuple(theirs.shape_fit_),
    )
    if is_classifier(theirs):
        model.classes, model.class_weight = theirs.classes_.copy(), theirs.class_weight_.copy()
        model.n_support = theirs.n_support_.astype(np.int64)
        if len(model.n_support) != len(theirs.classes_):
            raise ValueError(
                "One of the model's classes had no weight, so scikit-learn left it out of the "
                "solution without saying which. Train again without its rows."
            )
        if theirs.class_weight is not None:
            # The factors that it used: its "balanced" ignores weights, and its NuSVC any factor.
            used = np.ones(len(model.n_support)) if model.kind == "nu_svc" else theirs.class_weight_
            factors = dict(zip(theirs.classes_.tolist(), used.tolist(), strict=True))
            model.settings = model.settings._replace(class_weight=factors)
        if theirs._probA.size:
            model.prob_a, model.prob_b = theirs._probA.copy(), theirs._probB.copy()
            model.always_votes = True
    return model


def _install(ours: KernelSVM, theirs: Any) -> None:
    """Give scikit-learn's estimator the arrays, in the types that its C code insists on."""
    model = ours._model
    kernel, count = model.kernel, len(model.support)
    support, shape = model.support, model.shape_fit
    vectors: Any = ours.support_vectors_
    if kernel.name == "compiled":
        raise ValueError("scikit-learn cannot call a CompiledKernel.")
    if kernel.name in _AS_CALLABLE:
        theirs.kernel = partial(_AS_CALLABLE[kernel.name], gamma=kernel.gamma)
    else:
        theirs.kernel = kernel.source or kernel.name
    if callable(theirs.kernel):
        # It compares new samples with all training samples, of which only these are left.
        setattr(theirs, _TRAINING_SAMPLES, copy(vectors))
        support, vectors, shape = np.arange(count), np.empty((0, 0)), (count, *shape[1:])
    elif kernel.name in ("poly", "sigmoid"):
        theirs.degree, theirs.coef0 = kernel.degree, kernel.coef0
    coef: Any = model.dual_coef.copy()
    theirs._sparse = sp.issparse(vectors)
    if theirs._sparse:
        vectors = vectors.astype(np.float64)
        if max(vectors.nnz, vectors.shape[1]) >= 2**31:
            raise ValueError("The support vectors are too large for scikit-learn's 32-bit indices.")
        vectors.indices = vectors.indices.astype(np.int32)
        vectors.indptr = vectors.indptr.astype(np.int32)
        # It reads `.data` as the whole table, so the zeros must stay stored.
        table, coef = coef, ours.dual_coef_
        coef.data = table.ravel()
    else:
        vectors = np.array(vectors, np.float64, order="C")
    has_probabilities = model.prob_a is not None
    vars(theirs).update(
        support_=support.astype(np.int32),
        support_vectors_=vectors,
        shape_fit_=shape,
        _dual_coef_=coef,
        _intercept_=model.intercept.copy(),
        _n_support=np.resize(model.n_support, max(2, len(model.n_support))).astype(np.int32),
        _gamma=kernel.gamma,
        _probA=np.array(model.prob_a if has_probabilities else [], np.float64),
        _probB=np.array(model.prob_b if has_probabilities else [], np.float64),
        _effective_probability=has_probabilities,
    )
    vars(theirs).setdefault("class_weight_", np.empty(0))
