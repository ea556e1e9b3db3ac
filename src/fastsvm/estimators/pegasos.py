"""PegasosClassifier."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from .. import _checks
from .._control import Status
from ..linear.model import Report
from ..linear.pegasos import PegasosSettings, Walk, descend
from ._inputs import class_labels, prediction_matrix, set_features, training_matrix
from ._linear_base import LinearClassifier


class PegasosClassifier(LinearClassifier):
    """A linear SVM by primal sub-gradient descent, for data that come as a stream.

    It minimises λ/2 ‖w‖² + the mean hinge loss, with λ = 1/(nC) and a free intercept: the problem
    of `SVC(kernel="linear")`. With more than two classes, each is set against the rest.

    Parameters
    ----------
    C : float, default=1.0
        The cost of each unit of loss.
    batch_size : int or None, default=1
        The rows that a step looks at. None is all of them.
    fit_intercept : bool, default=True
        If False, every intercept is 0.
    average : bool, default=True
        Answer with a mean of the iterates, in which the t-th has the weight t³, not with the last.
    learning_rate : "pegasos", "shifted", "invscaling" or "constant", default="pegasos"
        The length of step t: 1/(λt), 1/(λt + 1/eta0), eta0/t^power_t or eta0.
    eta0 : float, optional
        By default about 1 / the mean squared distance of a row from the centre of the data.
    power_t : float, default=0.5
    shuffle : bool, default=True
        Visit the rows in a new order on each pass.
    class_weight : dict or "balanced", optional
        As in `LinearSVC`.
    stream_size : int, optional
        For `partial_fit`, the n in λ: the rows in the whole data set. By default, the rows seen so
        far, which is right if each comes once.
    tol : float or None, default=0.01
        `fit` stops once the objective is provably within this share of its minimum, and warns if
        it never is. None runs all the passes, without a warning.
    max_iter : int, default=1000
        The most passes over the data.
    max_time : float, optional
        Seconds after which training ends with a usable model and a ConvergenceWarning.
    warm_start : bool, default=False
        Let `fit` continue from the last call's iterate and step number.
    random_state : int or RandomState, optional
        Shuffles the rows. None is the same as 0, so fits repeat exactly.
    n_jobs : int, optional
        Threads. By default, every usable core within OMP_NUM_THREADS.
    verbose : int, default=0
        Show a progress bar.

    Attributes
    ----------
    coef_ : ndarray of shape (1, n_features) for two classes, else (n_classes, n_features)
    intercept_ : ndarray of shape (1,) or (n_classes,)
    classes_ : ndarray of shape (n_classes,)
    objective_history_ : ndarray of shape (n_iter_, len(intercept_))
        ½‖w‖² + C Σ loss after each pass of `fit`. Empty after `partial_fit`.
    n_iter_ : int
        Passes in the last call.
    t_ : int
        Steps so far.
    fit_status_ : int
        1 if the last call gave a ConvergenceWarning, else 0.
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        If X had string column names.
    """

    warm_start: bool

    def __init__(
        self,
        *,
        C: float = 1.0,
        batch_size: int | None = 1,
        fit_intercept: bool = True,
        average: bool = True,
        learning_rate: str = "pegasos",
        eta0: float | None = None,
        power_t: float = 0.5,
        shuffle: bool = True,
        class_weight: Any = None,
        stream_size: int | None = None,
        tol: float | None = 0.01,
        max_iter: int = 1000,
        max_time: float | None = None,
        warm_start: bool = False,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._store(locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> PegasosClassifier:
        """Train the model. If that fails or is interrupted, the estimator is unchanged.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), optional
            A factor on each row's loss.

        Returns
        -------
        self
        """
        _checks.check_flag("warm_start", self.warm_start)
        return self._train(*training_matrix(self, X), y, sample_weight, None)

    def partial_fit(
        self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None
    ) -> PegasosClassifier:
        """Make one pass over these rows, continuing from the last call.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
        classes : array-like, optional
            Every label of the stream. The first call needs it.
        sample_weight : array-like of shape (n_samples,), optional

        Returns
        -------
        self
        """
        if "classes_" not in vars(self):
            if classes is None:
                raise ValueError("classes must be passed on the first call to partial_fit.")
            return self._train(*training_matrix(self, X), y, sample_weight, np.unique(classes))
        if classes is not None and np.unique(classes).tolist() != self.classes_.tolist():
            raise ValueError(
                f"classes={classes!r} is not the same as on the last call: {self.classes_!r}."
            )
        return self._train(prediction_matrix(self, X), None, y, sample_weight, self.classes_)

    def _train(
        self, X: Any, features: dict[str, Any] | None, y: Any, sample_weight: Any, classes: Any
    ) -> PegasosClassifier:
        """`classes` is given by `partial_fit` alone."""
        streaming = classes is not None
        settings = PegasosSettings(**self._fields(PegasosSettings._fields))
        settings.check()
        if streaming and isinstance(settings.class_weight, str):
            raise ValueError(
                "class_weight='balanced' needs all the labels at once. For partial_fit, pass a "
                "dict, such as one made with sklearn.utils.compute_class_weight."
            )
        X = _checks.finite_matrix(X)
        objective = settings.objective(X.shape[0], class_labels(self, y), sample_weight, classes)
        assert objective.classes is not None
        walk: Walk | None = vars(self).get("_walk") if streaming or self.warm_start else None
        if walk is not None and (
            len(walk.centre) != X.shape[1] or self.classes_.tolist() != objective.classes.tolist()
        ):
            walk = None
        walk, report, history = descend(settings, X, objective, walk, streaming=streaming)

        self._walk, self.classes_, self.objective_history_ = walk, objective.classes, history
        self.coef_, self.intercept_ = walk.functions(settings.average)
        self.n_iter_, self.t_ = int(report.iterations.max()), int(walk.steps.max())
        if features is not None:
            set_features(self, features)
        message = _warning(settings, report, certified=not streaming)
        self.fit_status_ = int(message is not None)
        if message:
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        return self


def _warning(settings: PegasosSettings, report: Report, certified: bool) -> str | None:
    """Without a tolerance to meet, running all the passes is no fault."""
    if not (certified and settings.tol) and Status.TIME_LIMIT not in report.status:
        return None
    message = report.warning(settings.tol or 0.0)
    return message and f"{message} SVC(kernel='linear') solves the same problem exactly."
