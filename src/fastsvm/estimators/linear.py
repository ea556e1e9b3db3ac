"""LinearSVC, LinearSVR and l1_min_c."""

from __future__ import annotations

import warnings
from typing import Any, ClassVar, TypeVar

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.exceptions import ConvergenceWarning

from .. import _checks
from .._dual import Floats
from ..linear import LinearModel, LinearSettings, train
from ..linear.settings import CLASSIFIER_LOSSES, REGRESSOR_LOSSES
from ..linear.training import smallest_useful_c
from ._inputs import class_labels, real_targets, set_features, training_matrix
from ._linear_base import LinearClassifier, LinearEstimator

Self = TypeVar("Self", bound="LinearSVM")

_PARAMETERS = """\
fit_intercept : bool, default=True
        Add a constant feature. Its weight is penalised like the others.
    intercept_scaling : float, default=1.0
        The value of that feature. A large one frees the intercept from the penalty.
    dual : "auto" or bool, default="auto"
        Checked as in scikit-learn, but the solver is chosen from the shape of X.
    tol : float, default=1e-4
        Stop once the objective is provably within this share of its minimum.
    max_iter : int, default=1000
        The most Newton steps and passes of coordinate descent, for each problem.
    max_time : float, optional
        Seconds after which training ends with a usable model and a ConvergenceWarning.
    warm_start : bool, default=False
        Start from the last fit's solution, also after parameters change or rows are appended.
    random_state : int or RandomState, optional
        Orders the steps of coordinate descent. None is the same as 0, so fits repeat exactly.
    n_jobs : int, optional
        Threads. By default, every usable core within OMP_NUM_THREADS.
    verbose : int, default=0
        Show a progress bar."""
_ATTRIBUTES = """\
n_iter_ : int
        The most iterations that a problem took.
    fit_status_ : int
        0 if the fit converged, and 1 if it stopped early.
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        If X had string column names."""


class LinearSVM(LinearEstimator):
    """An estimator of LIBLINEAR's objective."""

    _losses: ClassVar[tuple[str, ...]]
    loss: str
    warm_start: bool

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if cls.__doc__:
            shared = cls.__doc__.replace("{parameters}", _PARAMETERS)
            cls.__doc__ = shared.replace("{attributes}", _ATTRIBUTES)

    def _settings(self) -> LinearSettings:
        _checks.check_choice("loss", self.loss, self._losses)
        return LinearSettings(**self._fields(LinearSettings._fields))

    def fit(self: Self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train the model. If that fails or is interrupted, the estimator is unchanged.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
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
        X, features = training_matrix(self, X)
        y = (class_labels if settings.classifies else real_targets)(self, y)
        start = self._as_model(settings) if self.warm_start and "coef_" in vars(self) else None
        model = train(settings, X, y, sample_weight, start=start, keep_duals=self.warm_start)
        self._adopt(model)
        set_features(self, features)
        if message := model.warning():
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return self

    def _adopt(self, model: LinearModel) -> None:
        """Become fitted with this model."""
        self.coef_ = model.coef[0] if model.classes is None else model.coef
        # scikit-learn's is a plain 0.0 when there is none.
        self.intercept_ = model.intercept if model.settings.fit_intercept else 0.0
        if model.classes is not None:
            self.classes_ = model.classes
        report = model.report
        self.n_iter_ = 0 if report is None else int(report.iterations.max())
        self.fit_status_ = int(report is not None and np.count_nonzero(report.status) > 0)
        self._duals = model.duals

    def _as_model(self, settings: LinearSettings | None = None) -> LinearModel:
        """The fitted attributes as plain arrays."""
        self._require_fitted()
        coef, fitted = self._dense_coef(), vars(self)
        intercept = np.zeros(len(coef)) + self.intercept_
        settings = settings or self._settings()
        return LinearModel(
            settings, coef, intercept, fitted.get("classes_"), duals=fitted.get("_duals")
        )

    @classmethod
    def _from_model(cls: type[Self], model: LinearModel) -> Self:
        """A fitted estimator whose parameters are the model's settings."""
        names = set(cls._get_param_names()) & set(LinearSettings._fields)
        estimator = cls(**{name: getattr(model.settings, name) for name in names})
        estimator.random_state = model.settings.seed or None
        estimator._adopt(model)
        set_features(estimator, {"n_features_in_": model.coef.shape[1]})
        return estimator


class LinearSVC(LinearClassifier, LinearSVM):
    """Linear support vector classification, with scikit-learn's objective and parameters.

    Parameters
    ----------
    penalty : "l2" or "l1", default="l2"
        ½‖w‖², or ‖w‖₁, which sets weights to 0 and needs the squared hinge.
    loss : "squared_hinge" or "hinge", default="squared_hinge"
    C : float, default=1.0
        The cost of each unit of loss.
    multi_class : "ovr" or "crammer_singer", default="ovr"
        One problem for each class against the rest, or one for all classes, which ignores
        `penalty`, `loss` and `dual`.
    class_weight : dict or "balanced", optional
        A factor on the cost of each class's rows. With "ovr" and more than two classes, it counts
        only in that class's own problem.
    {parameters}

    Attributes
    ----------
    coef_ : ndarray of shape (1, n_features) for two classes, else (n_classes, n_features)
    intercept_ : ndarray of shape (1,) or (n_classes,); 0.0 without `fit_intercept`
    classes_ : ndarray of shape (n_classes,)
        The labels that have a positive sample weight, sorted.
    {attributes}
    """

    _losses = CLASSIFIER_LOSSES

    def __init__(
        self,
        penalty: str = "l2",
        loss: str = "squared_hinge",
        *,
        dual: bool | str = "auto",
        tol: float = 1e-4,
        C: float = 1.0,
        multi_class: str = "ovr",
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: Any = None,
        verbose: int = 0,
        random_state: Any = None,
        max_iter: int = 1000,
        max_time: float | None = None,
        warm_start: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self._store(locals())


class LinearSVR(RegressorMixin, LinearSVM):  # type: ignore[misc]
    """Linear support vector regression, with scikit-learn's objective and parameters.

    Parameters
    ----------
    epsilon : float, default=0.0
        Errors up to this size, in the units of y, cost nothing.
    C : float, default=1.0
        The cost of each unit of loss.
    loss : "epsilon_insensitive" or "squared_epsilon_insensitive", default="epsilon_insensitive"
    {parameters}

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,)
    intercept_ : ndarray of shape (1,); 0.0 without `fit_intercept`
    {attributes}
    """

    _losses = REGRESSOR_LOSSES

    def __init__(
        self,
        *,
        epsilon: float = 0.0,
        tol: float = 1e-4,
        C: float = 1.0,
        loss: str = "epsilon_insensitive",
        fit_intercept: bool = True,
        intercept_scaling: float = 1.0,
        dual: bool | str = "auto",
        verbose: int = 0,
        random_state: Any = None,
        max_iter: int = 1000,
        max_time: float | None = None,
        warm_start: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self._store(locals())

    def predict(self, X: Any) -> Floats:
        """The fitted function at each row of X."""
        return self._scores(X)[:, 0]


def l1_min_c(
    X: Any,
    y: Any,
    *,
    loss: str = "squared_hinge",
    fit_intercept: bool = True,
    intercept_scaling: float = 1.0,
) -> float:
    """The C above which an L1-penalised classifier has a weight that is not 0.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples, n_features)
    y : array-like of shape (n_samples,)
    loss : "squared_hinge" or "log", default="squared_hinge"
        That of `LinearSVC`, or of logistic regression.
    fit_intercept : bool, default=True
    intercept_scaling : float, default=1.0
        As they will be given to the classifier, which must have no class or sample weights.

    Returns
    -------
    float
    """
    _checks.check_choice("loss", loss, ("squared_hinge", "log"))
    _checks.check_flag("fit_intercept", fit_intercept)
    _checks.check_number("intercept_scaling", intercept_scaling)
    labels = class_labels(LinearSVC(), y)
    return smallest_useful_c(X, labels, loss, intercept_scaling * fit_intercept)
