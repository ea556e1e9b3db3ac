"""What the kernel estimators share: parameters in, fitted attributes out."""

from __future__ import annotations

import warnings
from inspect import cleandoc
from typing import Any, ClassVar, TypeVar

import numpy as np
import scipy.sparse as sp
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from .. import _checks
from .._control import Control
from .._model import Model
from .._resources import thread_count
from .._settings import Settings
from .._training import train
from ..kernels import kernel_name
from ._base import Estimator, as_scipy
from ._inputs import prediction_matrix, set_features, training_matrix

Self = TypeVar("Self", bound="KernelSVM")

_PARAMETERS = {
    "kernel": """\
kernel : str, callable or CompiledKernel, default="rbf"
    "linear", "poly", "rbf", "sigmoid", "laplacian", "chi2" or "precomputed". A callable
    `kernel(A, B)` returns the matrix of values between two collections of samples of any type.
degree : int, default=3
    Of the "poly" kernel.
gamma : "scale", "auto" or float, default="scale"
    "scale" is 1 / (n_features · X.var()), with rows counted by their sample weight, and "auto"
    is 1 / n_features.
coef0 : float, default=0.0
    The constant in the "poly" and "sigmoid" kernels.""",
    "classifier": """\
fit_intercept : bool, default=True
    If False, every intercept is 0.
class_weight : dict or "balanced", optional
    A factor on the weight of each class's rows. "balanced" gives all classes the same total.
probability : bool, default=False
    Also fit probabilities, on five held-out folds. `predict` then gives the most probable class.
decision_function_shape : "ovr" or "ovo", default="ovr"
    Whether `decision_function` has a column for each class or for each pair.
break_ties : bool, default=False
    Settle a tied vote by `decision_function`, instead of for the first class.
random_state : int or RandomState, optional
    Shuffles the folds of `probability`. Nothing else is random.""",
    "classifier_attributes": """\
classes_ : ndarray of shape (n_classes,)
    The labels that have a positive weight, sorted.
class_weight_ : ndarray of shape (n_classes,)
probA_, probB_ : ndarray
    Each pair's sigmoid; empty without `probability`.""",
    "solver": """\
tol : float, default=1e-3
    The largest violation of the KKT conditions, in float64, that counts as converged.
shrinking : bool, default=True
    Set aside rows that seem settled. It changes only the speed.
cache_size : "auto" or float, default="auto"
    The most memory for kernel values, in MB. "auto" is an eighth of the machine's or container's
    memory, shared among joblib's workers. It is allocated only as it is used.
max_iter : int, default=-1
    The most solver steps for each problem; -1 for no limit.
max_time : float, optional
    Seconds after which training ends with a usable model and a ConvergenceWarning.
warm_start : bool, default=False
    Start from the last fit's solution, also after parameters change or rows are appended.
n_jobs : int, optional
    Threads. By default, every usable core within OMP_NUM_THREADS.
verbose : bool, default=False
    Show a progress bar.""",
    "checkpoint": """\
checkpoint : str or path, optional
    A file in which progress is saved at intervals. If it exists, `fit` resumes from it, or raises
    a ValueError if it is from other data or parameters.""",
    "attributes": """\
support_ : ndarray of shape (n_SV,)
    The support vectors' rows in the training data.
support_vectors_ : ndarray or sparse matrix of shape (n_SV, n_features)
    Empty for a precomputed kernel.
n_support_ : ndarray
    The number of support vectors in each class, or their total if there are no classes.
dual_coef_ : ndarray or sparse matrix of shape (n_classes - 1, n_SV) or (1, n_SV)
    The support vectors' signed coefficients, in scikit-learn's layout.
intercept_ : ndarray
    One for each pair of classes, or one.
coef_ : ndarray or sparse matrix
    For the linear kernel, a row of feature weights for each intercept.
fit_status_ : int
    0 if the fit converged, and 1 if it stopped early.
n_iter_ : ndarray or int
    Solver steps, for each pair of classes in a classifier.
n_kernel_values_ : int
    Kernel values computed to solve the problems.
shape_fit_ : tuple of int
n_features_in_ : int
feature_names_in_ : ndarray of str
    If X had string column names.""",
}


def documented(cls: type[Self]) -> type[Self]:
    """Put the shared entries into a class's docstring, in place of {kernel} and the like."""
    if cls.__doc__:
        cls.__doc__ = cleandoc(cls.__doc__).format(**_PARAMETERS)
    return cls


class KernelSVM(Estimator):
    """A fitted estimator keeps its `Model` in `_model`, and its attributes are views of that."""

    _kind: ClassVar[str]
    _model: Model
    kernel: Any
    n_jobs: int | None
    warm_start: bool

    def _settings(self) -> Settings:
        parameters = vars(self)
        given = {name: parameters[name] for name in Settings._fields[1:] if name in parameters}
        given.pop("seed", None)  # a subclass's attribute of that name is not ours
        return Settings(self._kind, **given)

    def _targets(self, y: Any) -> Any:
        return None

    def fit(self: Self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train the model. If that fails or is interrupted, the estimator is unchanged.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            For a precomputed kernel, the (n_samples, n_samples) kernel matrix. For a callable
            kernel, any sequence of samples.
        y : array-like of shape (n_samples,)
            Labels or values.
        sample_weight : array-like of shape (n_samples,), optional
            A weight of k counts as k copies of the row, and a weight of 0 leaves it out.

        Returns
        -------
        self
        """
        _checks.check_flag("warm_start", self.warm_start)
        settings = self._settings()
        features: dict[str, Any] = {}
        if kernel_name(self.kernel) != "callable":
            X, features = training_matrix(self, X)
        elif len(getattr(X, "shape", ())) == 2:
            features = {"n_features_in_": X.shape[1]}
        start = vars(self).get("_model") if self.warm_start else None
        y = self._targets(y)
        model = train(settings, X, y, sample_weight, start=start)
        if model.classes is not None and 2 * len(model.classes) > len(y):
            check_classification_targets(y)  # warns that this looks like a regression target
        self._adopt(model)
        set_features(self, features)
        if message := model.warning():
            level = 3 if settings.kind == "one_class" else 2  # OneClassSVM wraps this method
            warnings.warn(message, ConvergenceWarning, stacklevel=level)
        return self

    @classmethod
    def _from_model(cls: type[Self], model: Model) -> Self:
        """A fitted estimator whose parameters are the model's settings."""
        names = set(cls._get_param_names()) & set(Settings._fields)
        estimator = cls(**{name: getattr(model.settings, name) for name in names})
        estimator._adopt(model)
        if len(model.shape_fit) == 2:
            set_features(estimator, {"n_features_in_": model.shape_fit[1]})
        return estimator

    def _adopt(self, model: Model) -> None:
        """Become fitted with this model."""
        record = model.record
        self._model = model
        self.support_ = model.support
        self.support_vectors_ = np.empty((0, 0)) if model.vectors is None else model.vectors
        if isinstance(model.vectors, _checks.Csr):
            self.support_vectors_ = as_scipy((*model.vectors[:3],), model.vectors.shape)
        self.n_support_ = model.n_support
        self.intercept_ = _sign(model) * model.intercept
        self.shape_fit_ = model.shape_fit
        self.fit_status_ = int(record is not None and np.count_nonzero(record.status) > 0)
        self.n_kernel_values_ = 0 if record is None else record.kernel_values
        steps = np.zeros(len(model.intercept), np.int64) if record is None else record.iterations
        self.n_iter_ = int(steps[0]) if model.classes is None else steps

    def __sklearn_is_fitted__(self) -> bool:
        return "_model" in vars(self)

    def _fitted_model(self) -> Model:
        if "_model" not in vars(self):
            check_is_fitted(self)
        return self._model

    def _prepare(self, X: Any) -> tuple[Model, Any, Control]:
        """What a prediction needs: the model, X as it reads it, and the threads."""
        model = self._fitted_model()
        if model.kernel.name != "callable":
            X = prediction_matrix(self, X)
        return model, model.check(X), Control(thread_count(self.n_jobs))

    @property
    def dual_coef_(self) -> Any:
        """The support vectors' signed coefficients; sparse if the training data were."""
        model = self._fitted_model()
        coef = _sign(model) * model.dual_coef
        if not _checks.is_sparse(model.vectors) or model.kernel.name == "callable":
            return coef
        # Zeros are stored too, because programs read `.data` as the whole table.
        rows, columns = coef.shape
        structure = np.tile(np.arange(columns), rows), np.arange(rows + 1) * columns
        return as_scipy((coef.ravel(), *structure), coef.shape)

    @property
    def coef_(self) -> Any:
        """The feature weights of a linear kernel, read-only; sparse if the training data were."""
        if not (isinstance(self.kernel, str) and self.kernel == "linear"):
            raise AttributeError("coef_ is only available when using a linear kernel")
        model = self._fitted_model()
        by_pair = model.pair_coef()
        if isinstance(by_pair, _checks.Csr):
            by_pair = sp.csr_array(by_pair[:3], by_pair.shape)
        if sp.issparse(self.support_vectors_):
            coef = as_scipy(_sign(model) * as_scipy(by_pair.T) @ self.support_vectors_)
            coef.sum_duplicates()
            coef.data.flags.writeable = False
        else:
            coef = _sign(model) * model.linear_weights()
            coef.flags.writeable = False
        return coef

    @property
    def _gamma(self) -> float:
        """Private in scikit-learn too, but the only way there to read what "scale" came to."""
        return self._fitted_model().kernel.gamma

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        name = self.kernel if isinstance(self.kernel, str) else None
        tags.input_tags.pairwise = name == "precomputed"
        tags.input_tags.sparse = name != "precomputed"
        tags.input_tags.positive_only = name == "chi2"
        return tags


def _sign(model: Model) -> float:
    """With two classes, scikit-learn's scores are positive for the second, unlike the model's."""
    return -1.0 if model.classes is not None and len(model.classes) == 2 else 1.0
