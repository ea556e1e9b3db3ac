"""Everything that decides a linear fit, apart from the data."""

from __future__ import annotations

from typing import Any, NamedTuple

from .. import _checks

CLASSIFIER_LOSSES = ("hinge", "squared_hinge")
REGRESSOR_LOSSES = ("epsilon_insensitive", "squared_epsilon_insensitive")


class LinearSettings(NamedTuple):
    """The parameters of `LinearSVC` and `LinearSVR`. The loss says which of the two is meant."""

    loss: str = "squared_hinge"
    penalty: str = "l2"
    multi_class: str = "ovr"
    C: float = 1.0
    epsilon: float = 0.0
    fit_intercept: bool = True
    intercept_scaling: float = 1.0
    class_weight: Any = None
    dual: bool | str = "auto"
    tol: float = 1e-4
    max_iter: int = 1000
    max_time: float | None = None
    seed: int = 0
    """Orders the steps of coordinate descent."""
    n_jobs: int | None = None
    verbose: bool | int = False

    @property
    def classifies(self) -> bool:
        return self.loss in CLASSIFIER_LOSSES

    @property
    def joint(self) -> bool:
        """Whether this is Crammer and Singer's machine, which has its own loss and penalty."""
        return self.classifies and self.multi_class == "crammer_singer"

    @property
    def squared(self) -> bool:
        return self.loss.startswith("squared") and not self.joint

    def check(self) -> None:
        """Raise a ValueError that names the first bad parameter."""
        _checks.check_choice("loss", self.loss, CLASSIFIER_LOSSES + REGRESSOR_LOSSES)
        _checks.check_choice("penalty", self.penalty, ("l1", "l2") if self.classifies else ("l2",))
        _checks.check_choice("multi_class", self.multi_class, ("ovr", "crammer_singer"))
        _checks.check_number("C", self.C)
        _checks.check_number("epsilon", self.epsilon, ends="[)")
        _checks.check_flag("fit_intercept", self.fit_intercept)
        _checks.check_number("intercept_scaling", self.intercept_scaling)
        _checks.check_class_weight(self.class_weight)
        if isinstance(self.dual, str):
            _checks.check_choice("dual", self.dual, ("auto",))
        else:
            _checks.check_flag("dual", self.dual)
        _checks.check_number("tol", self.tol)
        _checks.check_integer("max_iter", self.max_iter)
        _checks.check_run_options(self.n_jobs, self.max_time, self.verbose)
        if not self.joint and (conflict := self._conflict()):
            raise ValueError(
                f"Unsupported set of arguments: {conflict}. Got penalty={self.penalty!r}, "
                f"loss={self.loss!r}, dual={self.dual!r}."
            )

    def _conflict(self) -> str | None:
        """`dual` picks no solver here, but what scikit-learn refuses is refused too."""
        if self.penalty == "l1" and not self.squared:
            return "the L1 penalty needs the squared hinge"
        if self.dual != "auto" and self.dual and self.penalty == "l1":
            return "the L1 penalty needs dual=False or 'auto'"
        if not self.dual and not self.squared:
            return "this loss needs dual=True or 'auto'"
        return None
