"""The ν theorem, over a range of ν."""

from __future__ import annotations

import re
from typing import Any

import numpy as np

from .._dual import Floats
from ..diagnostics import diagnose
from ._common import BLUE, GUIDE, INK, ORANGE, Display, for_refitting

_NO_MODEL = re.compile("nu is infeasible|has zero margin")


class NuDisplay(Display):
    """The shares of support vectors and of margin errors, which lie above and below ν.

    Rows count by their weight, and the pairs of a multi-class model are pooled.

    Parameters
    ----------
    nus : ndarray
    support, margin_errors : ndarray
        The shares at each ν. NaN where ν is infeasible or gives no margin, which is marked.

    Attributes
    ----------
    lines_ : list of matplotlib Line2D
        Support vectors, then margin errors.
    ax_, figure_
    """

    def __init__(self, *, nus: Floats, support: Floats, margin_errors: Floats) -> None:
        self.nus, self.support, self.margin_errors = nus, support, margin_errors

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        y: Any = None,
        *,
        sample_weight: Any = None,
        nus: Any = None,
        ax: Any = None,
        **kwargs: Any,
    ) -> NuDisplay:
        """Fit a copy of the estimator at each ν, and draw the shares.

        Parameters
        ----------
        estimator
            A `NuSVC`, `NuSVR` or `OneClassSVM`, or a pipeline that ends in one. It need not be
            fitted, and is not changed.
        X, y, sample_weight
            As in `fit`.
        nus : array-like, optional
            By default 0.05, 0.1, ... 0.95.
        ax, **kwargs
            As in `plot`.
        """
        estimator, X = for_refitting(estimator, X, y)
        if "nu" not in estimator.get_params():
            raise TypeError(f"{type(estimator).__name__} has no parameter nu.")
        nus = np.arange(1, 20) / 20 if nus is None else np.sort(np.ravel(nus).astype(float))
        shares, refusals = np.full((2, len(nus)), np.nan), []
        for k, nu in enumerate(nus):
            try:
                estimator.set_params(nu=nu).fit(X, y, sample_weight)
            except ValueError as error:
                refusals.append(error)
                if not _NO_MODEL.search(str(error)) or len(refusals) == len(nus):
                    raise
                continue
            chain = diagnose(estimator, X, y, sample_weight).nu_chain
            assert chain is not None
            total = np.sum(chain.nu_n) / nu
            shares[:, k] = np.sum(chain.support) / total, np.sum(chain.margin_errors) / total
        return cls(nus=nus, support=shares[0], margin_errors=shares[1]).plot(ax, **kwargs)

    def plot(self, ax: Any = None, **kwargs: Any) -> NuDisplay:
        """Draw on `ax`, or on a new figure. `kwargs` go to matplotlib's `plot`."""
        ax = self._use(ax)
        ax.fill_between(self.nus, self.margin_errors, self.support, color=INK, alpha=0.07, lw=0)
        support = {"color": BLUE, "marker": "v", "label": "support vectors"}
        errors = {"color": ORANGE, "marker": "^", "label": "margin errors"}
        self.lines_ = [
            *ax.plot(self.nus, self.support, **support | kwargs),
            *ax.plot(self.nus, self.margin_errors, **errors | kwargs),
        ]
        ends = [0, np.max(self.nus, initial=0)]
        ax.plot(ends, ends, **GUIDE, label="ν")
        refused = np.asarray(self.nus)[np.isnan(self.support)]
        if len(refused):
            ax.plot(refused, refused, "x", color=INK, label="infeasible, or no margin")
        self._label("ν", "share of the rows")
        return self
