"""SVR and NuSVR."""

from __future__ import annotations

from typing import Any

from sklearn.base import RegressorMixin

from .._dual import Floats
from ._batches import in_blocks
from ._inputs import real_targets
from ._kernel_base import KernelSVM, documented


class RegressionSVM(RegressorMixin, KernelSVM):  # type: ignore[misc]
    """What the kernel regressors share."""

    def _targets(self, y: Any) -> Any:
        return real_targets(self, y)

    @in_blocks
    def predict(self, X: Any) -> Floats:
        """The fitted function at each row of X."""
        model, X, control = self._prepare(X)
        return model.predict(X, control)


@documented
class SVR(RegressionSVM):
    """ε-support vector regression.

    Parameters
    ----------
    C : float, default=1.0
        The cost of each unit of error beyond the tube.
    epsilon : float, default=0.1
        The tube's half-width, in the units of y.
    fit_intercept : bool, default=True
        If False, the intercept is 0.
    {kernel}
    {solver}
    {checkpoint}

    Attributes
    ----------
    {attributes}
    """

    _kind = "epsilon_svr"

    def __init__(
        self,
        *,
        C: float = 1.0,
        epsilon: float = 0.1,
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
        checkpoint: Any = None,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self._store(locals())


@documented
class NuSVR(RegressionSVM):
    """ν-support vector regression, which finds the width of its tube.

    Parameters
    ----------
    nu : float, default=0.5
        In (0, 1]: at least this share of the weight is on support vectors, and at most this share
        outside the tube.
    C : float, default=1.0
        The cost of each unit of error beyond the tube.
    {kernel}
    {solver}
    {checkpoint}

    Attributes
    ----------
    {attributes}
    """

    _kind = "nu_svr"

    def __init__(
        self,
        *,
        nu: float = 0.5,
        C: float = 1.0,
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
