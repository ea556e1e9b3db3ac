"""Everything that decides a kernel SVM fit, apart from the data."""

from __future__ import annotations

import math
import os
from typing import Any, NamedTuple

from . import _checks
from .kernels import check_kernel_parameters

KINDS = ("c_svc", "nu_svc", "one_class", "epsilon_svr", "nu_svr")
"""LIBSVM's names, in the order of its numbers."""
LOSSES = {
    "loss_classifier": ("logistic", "hinge", "squared_hinge"),
    "loss_regressor": ("squared", "huber", "epsilon_insensitive", "quantile"),
}
"""The kinds that take a `loss`, and the names that each knows."""
CLASSIFIERS = ("c_svc", "nu_svc", "loss_classifier")


class Settings(NamedTuple):
    """Apart from `kind` and `seed`, the fields are the estimators' parameters of the same name.

    Pickles hold the fields by position, so new ones go last and have defaults.
    """

    kind: str = "c_svc"
    kernel: Any = "rbf"
    gamma: float | str = "scale"
    degree: int = 3
    coef0: float = 0.0
    C: float = 1.0
    nu: float = 0.5
    epsilon: float = 0.1
    fit_intercept: bool = True
    class_weight: Any = None
    probability: bool = False
    seed: int = 0
    """Shuffles the folds of `probability`."""
    tol: float = 1e-3
    max_iter: int = -1
    max_time: float | None = None
    shrinking: bool = True
    cache_size: float | str = "auto"
    n_jobs: int | None = None
    verbose: bool | int = False
    loss: Any = None
    """For the kinds in `LOSSES`: a name or a callable."""
    delta: float = 1.0
    quantile: float = 0.5
    checkpoint: Any = None

    @property
    def hard_margin(self) -> bool:
        return self.kind == "c_svc" and math.isinf(self.C)

    @property
    def hard_tube(self) -> bool:
        return self.kind == "epsilon_svr" and math.isinf(self.C)

    @property
    def free_margin(self) -> bool:
        """Whether the problem finds the margin ρ itself, so that its answer is divided by ρ."""
        return self.kind == "nu_svc" or self.hard_margin

    def check(self) -> None:
        """Raise a ValueError that names the first bad parameter."""
        _checks.check_choice("kind", self.kind, (*KINDS, *LOSSES))
        if self.kind in LOSSES:
            self._check_loss()
        check_kernel_parameters(self.kernel, self.gamma, self.degree, self.coef0)
        _checks.check_number("C", self.C, ends="()" if self.kind == "nu_svr" else "(]")
        _checks.check_number("nu", self.nu, high=1.0, ends="(]")
        _checks.check_number("epsilon", self.epsilon, ends="[)")
        _checks.check_number("tol", self.tol)
        _checks.check_integer("max_iter", self.max_iter, low=-1)
        _checks.check_flag("fit_intercept", self.fit_intercept)
        _checks.check_flag("probability", self.probability)
        _checks.check_flag("shrinking", self.shrinking)
        _checks.check_class_weight(self.class_weight)
        _checks.check_run_options(self.n_jobs, self.max_time, self.verbose)
        if not isinstance(self.cache_size, str):
            _checks.check_number("cache_size", self.cache_size)
        elif self.cache_size != "auto":
            raise _checks.invalid("cache_size", "'auto' or a number of MB", self.cache_size)
        if not (self.checkpoint is None or isinstance(self.checkpoint, (str, os.PathLike))):
            raise _checks.invalid("checkpoint", "None or a path", self.checkpoint)
        if self.probability and self.kind not in CLASSIFIERS:
            raise ValueError(f"probability is for classifiers, not for {self.kind}.")
        if not self.fit_intercept and self.kind in ("one_class", "nu_svr"):
            raise ValueError(f"fit_intercept=False is not available for {self.kind}.")

    def _check_loss(self) -> None:
        names = LOSSES[self.kind]
        if not (callable(self.loss) or (isinstance(self.loss, str) and self.loss in names)):
            choices = ", ".join(map(repr, names))
            raise _checks.invalid("loss", f"one of {choices} or a callable", self.loss)
        _checks.check_number("C", self.C)
        _checks.check_number("delta", self.delta)
        _checks.check_number("quantile", self.quantile, high=1.0)
