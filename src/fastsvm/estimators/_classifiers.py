"""SVC and NuSVC."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_random_state
from sklearn.utils.metaestimators import available_if

from .. import _checks
from .._dual import Floats
from .._model import Model
from .._settings import Settings
from ._batches import in_blocks
from ._inputs import class_labels
from ._kernel_base import KernelSVM, documented


class OneVsOneSVM(ClassifierMixin, KernelSVM):  # type: ignore[misc]
    """A classifier with one problem for each pair of classes."""

    probability: Any
    decision_function_shape: str
    break_ties: bool
    random_state: Any
    classes_: Any

    def _wants_probability(self) -> bool:
        # "deprecated" is scikit-learn's default, and arrives with parameters copied from there.
        return bool(self.probability) and self.probability != "deprecated"

    def _check_voting(self) -> None:
        _checks.check_choice(
            "decision_function_shape", self.decision_function_shape, ("ovr", "ovo")
        )
        _checks.check_flag("break_ties", self.break_ties)

    def _settings(self) -> Settings:
        self._check_voting()
        if not (self.random_state is None or isinstance(self.random_state, np.random.RandomState)):
            _checks.check_integer("random_state", self.random_state, high=2**32 - 1)
        settings = super()._settings()
        if self._wants_probability():
            seed = self.random_state
            if seed is None or isinstance(seed, np.random.RandomState):
                seed = check_random_state(seed).randint(2**31)
            return settings._replace(seed=int(seed))
        return settings._replace(probability=False) if self.probability else settings

    def _targets(self, y: Any) -> Any:
        return class_labels(self, y)

    def _adopt(self, model: Model) -> None:
        super()._adopt(model)
        self.classes_ = model.classes
        weights = model.class_weight
        self.class_weight_ = np.ones(len(model.n_support)) if weights is None else weights
        self.probA_ = np.empty(0) if model.prob_a is None else model.prob_a
        self.probB_ = np.empty(0) if model.prob_b is None else model.prob_b

    @in_blocks
    def decision_function(self, X: Any) -> Floats:
        """Score the rows of X.

        Returns
        -------
        ndarray
            With two classes, one value for each row, positive for `classes_[1]`. With more, a
            column for each class ("ovr": its votes, plus a tie-breaker under ⅓ in size) or for
            each pair ("ovo": positive for the pair's first class).
        """
        model, X, control = self._prepare(X)
        if len(model.n_support) == 2:
            return -model.decision_values(X, control).ravel()
        if self.decision_function_shape == "ovr":
            return model.class_scores(X, control)
        return model.decision_values(X, control)

    @in_blocks
    def predict(self, X: Any) -> NDArray[Any]:
        """Each row's class: the most probable with `probability=True`, else the most voted for."""
        if self.break_ties and self.decision_function_shape == "ovo":
            raise ValueError("break_ties must be False when decision_function_shape is 'ovo'")
        model, X, control = self._prepare(X)
        if model.prob_a is not None and self._wants_probability() and not model.always_votes:
            winners = model.most_probable(X, control)
        elif self.break_ties and len(model.n_support) > 2:
            winners = model.class_scores(X, control).argmax(axis=1)
        else:
            winners = model.vote(X, control)
        labels: NDArray[Any] = self.classes_.take(winners)
        return labels

    def _has_probability(self) -> bool:
        if not self._wants_probability():
            raise AttributeError("predict_proba is not available when probability=False")
        return True

    @available_if(lambda self: self._has_probability())  # type: ignore[untyped-decorator]
    @in_blocks
    def predict_proba(self, X: Any) -> Floats:
        """Each row's probability of each of `classes_`, if the model has probabilities."""
        model, X, control = self._prepare(X)
        if model.prob_a is None:
            raise NotFittedError(
                "predict_proba is not available when fitted with probability=False"
            )
        return model.probabilities(X, control)

    @available_if(lambda self: self._has_probability())  # type: ignore[untyped-decorator]
    @in_blocks
    def predict_log_proba(self, X: Any) -> Floats:
        """The logarithm of `predict_proba`."""
        return np.asarray(np.log(self.predict_proba(X)))


@documented
class SVC(OneVsOneSVM):
    """C-support vector classification, one-vs-one for more than two classes.

    Parameters
    ----------
    C : float, default=1.0
        The cost of a margin violation. `numpy.inf` is the hard margin, which raises a ValueError
        if the classes are not separable.
    {classifier}
    {kernel}
    {solver}
    {checkpoint}

    Attributes
    ----------
    {classifier_attributes}
    {attributes}
    """

    _kind = "c_svc"

    def __init__(
        self,
        *,
        C: float = 1.0,
        fit_intercept: bool = True,
        class_weight: Any = None,
        probability: bool = False,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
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
        checkpoint: Any = None,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self._store(locals())


@documented
class NuSVC(OneVsOneSVM):
    """ν-support vector classification, one-vs-one for more than two classes.

    Parameters
    ----------
    nu : float, default=0.5
        In (0, 1]: at least this share of the weight is on support vectors, and at most this share
        on margin errors. With an intercept, it can be at most twice the lighter class's share.
    {classifier}
    {kernel}
    {solver}
    {checkpoint}

    Attributes
    ----------
    {classifier_attributes}
    {attributes}
    """

    _kind = "nu_svc"

    def __init__(
        self,
        *,
        nu: float = 0.5,
        fit_intercept: bool = True,
        class_weight: Any = None,
        probability: bool = False,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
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
        checkpoint: Any = None,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self._store(locals())
