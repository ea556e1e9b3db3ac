"""What the kernel and the linear estimators share."""

from __future__ import annotations

from typing import Any

import scipy.sparse as sp
from sklearn import get_config
from sklearn.base import BaseEstimator


class Estimator(BaseEstimator):  # type: ignore[misc]
    def _store(self, arguments: dict[str, Any]) -> None:
        """Keep the `locals()` of a constructor as attributes, unchanged."""
        for name, value in arguments.items():
            if value is not self:
                setattr(self, name, value)


def as_scipy(contents: Any, shape: Any = None) -> Any:
    """A CSR matrix or array, whichever scikit-learn is set to return."""
    as_array = get_config().get("sparse_interface") == "sparray"
    return (sp.csr_array if as_array else sp.csr_matrix)(contents, shape)
