"""OneClassSVM."""

from __future__ import annotations

from typing import Any

from sklearn.base import OutlierMixin

from .._dual import Floats, Integers
from .._model import Model
from ._batches import in_blocks
from ._kernel_base import KernelSVM, documented


@documented
class OneClassSVM(OutlierMixin, KernelSVM):  # type: ignore[misc]
    """Outlier detection: a region of feature space that holds most of the data.

    Parameters
    ----------
    nu : float, default=0.5
        In (0, 1]: at least this share of the weight is on support vectors, and at most this share
        is rejected.
    {kernel}
    {solver}
    {checkpoint}

    Attributes
    ----------
    offset_ : ndarray of shape (1,)
        `score_samples` minus `decision_function`.
    {attributes}
    """

    _kind = "one_class"

    def __init__(
        self,
        *,
        nu: float = 0.5,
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

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> OneClassSVM:
        """Find the region. y is ignored; X and `sample_weight` are as in `SVC.fit`."""
        return super().fit(X, None, sample_weight)

    def _adopt(self, model: Model) -> None:
        super()._adopt(model)
        self.offset_ = -model.intercept

    @in_blocks
    def decision_function(self, X: Any) -> Floats:
        """Each row's score: positive inside the region and negative outside."""
        model, X, control = self._prepare(X)
        return model.decision_values(X, control).ravel()

    @in_blocks
    def score_samples(self, X: Any) -> Floats:
        """Each row's score without the offset. The lower, the more unusual."""
        return self.decision_function(X) + self.offset_

    @in_blocks
    def predict(self, X: Any) -> Integers:
        """+1 for each row inside the region, and -1 for each outlier."""
        model, X, control = self._prepare(X)
        return model.predict(X, control)
