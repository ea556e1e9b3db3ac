"""KernelClassifier and KernelRegressor: the representer theorem with a choice of loss."""

from __future__ import annotations

from typing import Any

from .._settings import Settings
from ._classifiers import OneVsOneSVM
from ._kernel_base import KernelSVM, documented
from ._regressors import RegressionSVM


@documented
class KernelClassifier(OneVsOneSVM):
    """Minimises ½‖f‖² + C Σ loss(yᵢ, f(xᵢ) + b), one-vs-one for more than two classes.

    Parameters
    ----------
    loss : str or callable, default="logistic"
        "logistic" is log(1 + exp(-yf)), and gives `predict_proba`. "hinge" is max(0, 1 - yf), as in
        `SVC`, and "squared_hinge" is its square. A callable `loss(y, f)` returns two arrays: a
        convex, differentiable loss, and its derivative with respect to f. y is +1 for the later of
        two classes in `classes_`, and -1 for the earlier.
    C : float, default=1.0
        The weight of the loss. It must be finite.
    fit_intercept : bool, default=True
        If False, every intercept is 0.
    class_weight : dict or "balanced", optional
        A factor on the weight of each class's rows. "balanced" gives all classes the same total.
    decision_function_shape : "ovr" or "ovo", default="ovr"
        Whether `decision_function` has a column for each class or for each pair.
    break_ties : bool, default=False
        Settle a tied vote by `decision_function`, instead of for the first class.
    {kernel}
    {solver}

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels that have a positive weight, sorted.
    class_weight_ : ndarray of shape (n_classes,)
    {attributes}
    """

    _kind = "loss_classifier"
    loss: Any

    def __init__(
        self,
        *,
        loss: Any = "logistic",
        C: float = 1.0,
        fit_intercept: bool = True,
        class_weight: Any = None,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        shrinking: bool = True,
        cache_size: float | str = "auto",
        max_iter: int = -1,
        max_time: float | None = None,
        warm_start: bool = False,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self._store(locals())

    def _settings(self) -> Settings:
        self._check_voting()
        return KernelSVM._settings(self)

    def _wants_probability(self) -> bool:
        return isinstance(self.loss, str) and self.loss == "logistic"

    def _has_probability(self) -> bool:
        if not self._wants_probability():
            raise AttributeError("predict_proba is only available with loss='logistic'")
        return True


@documented
class KernelRegressor(RegressionSVM):
    """Minimises ½‖f‖² + C Σ loss(yᵢ, f(xᵢ) + b).

    Parameters
    ----------
    loss : str or callable, default="squared"
        With r = y - f: "squared" is ½r², which is kernel ridge regression with alpha = 1/C. "huber"
        is ½r² up to |r| = delta, and straight beyond. "epsilon_insensitive" is
        max(0, |r| - epsilon), as in `SVR`. "quantile" is max(quantile·r, (quantile - 1)·r). A
        callable `loss(y, f)` returns two arrays: a convex, differentiable loss, and its derivative
        with respect to f.
    C : float, default=1.0
        The weight of the loss. It must be finite.
    delta : float, default=1.0
        Of "huber", in the units of y.
    epsilon : float, default=0.1
        Of "epsilon_insensitive", in the units of y.
    quantile : float, default=0.5
        Of "quantile", in (0, 1).
    fit_intercept : bool, default=True
        If False, the intercept is 0.
    {kernel}
    {solver}

    Attributes
    ----------
    {attributes}
    """

    _kind = "loss_regressor"

    def __init__(
        self,
        *,
        loss: Any = "squared",
        C: float = 1.0,
        delta: float = 1.0,
        epsilon: float = 0.1,
        quantile: float = 0.5,
        fit_intercept: bool = True,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        shrinking: bool = True,
        cache_size: float | str = "auto",
        max_iter: int = -1,
        max_time: float | None = None,
        warm_start: bool = False,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self._store(locals())
