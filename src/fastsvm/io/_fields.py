"""Reading a document's fields, each with the type and shape that it must have."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._checks import all_finite, is_sparse, stored_values
from .._dual import Floats, Integers

Shape = tuple[int | None, ...]
"""None allows any length."""


class Fields:
    """Every fault is a ValueError that names the field. A null field is an absent one."""

    def __init__(self, values: dict[str, Any], prefix: str = "") -> None:
        self.values, self._prefix = values, prefix

    def __contains__(self, name: str) -> bool:
        return self.values.get(name) is not None

    def require(self, holds: Any, name: str, rule: str) -> None:
        if not holds:
            raise ValueError(f"the field {self._prefix}{name} {rule}.")

    def get(self, name: str, kind: type = object) -> Any:
        self.require(name in self, name, "is missing")
        self.require(isinstance(self.values[name], kind), name, f"must be a {kind.__name__}")
        return self.values[name]

    def section(self, name: str) -> Fields:
        return Fields(self.get(name, dict), f"{self._prefix}{name}.")

    def choice(self, name: str, choices: Any) -> str:
        word: str = self.get(name, str)
        self.require(word in choices, name, f"cannot be {word!r}")
        return word

    def integer(self, name: str, low: int = 0, high: int = 2**63 - 1) -> int:
        value = self.get(name)
        fits = isinstance(value, (int, np.integer)) and low <= value <= high
        self.require(fits, name, f"must be an integer from {low} to {high}")
        return int(value)

    def real(self, name: str, low: float = -math.inf) -> float:
        value = self.get(name)
        fits = isinstance(value, (int, float)) and value >= low and abs(value) < 2**1024 - 2**970
        self.require(fits, name, "must be a finite number" + f", at least {low}" * (low == 0))
        return float(value)

    def array(self, name: str, shape: Shape) -> NDArray[Any]:
        array: NDArray[Any] = self.get(name, np.ndarray)
        self._check_shape(name, array.shape, shape)
        return array

    def reals(self, name: str, *shape: int | None, finite: bool = True) -> Floats:
        array = self.array(name, shape)
        self.require(array.dtype == np.float64, name, "must hold float64")
        self.require(not finite or all_finite(array), name, "holds NaN or infinity")
        return array

    def integers(self, name: str, *shape: int | None, below: int = 2**63) -> Integers:
        array = self.array(name, shape)
        self.require(array.dtype.kind == "i", name, "must hold signed integers")
        inside = not array.size or 0 <= int(array.min()) <= int(array.max()) < below
        self.require(inside, name, f"must hold numbers from 0 to {below - 1}")
        return array.astype(np.int64, copy=False)

    def matrix(self, name: str, *shape: int | None) -> Any:
        """Dense or sparse."""
        matrix = self.get(name)
        self.require(isinstance(matrix, np.ndarray) or is_sparse(matrix), name, "must be a matrix")
        self._check_shape(name, matrix.shape, shape)
        values = stored_values(matrix)
        self.require(values.dtype in (np.float64, np.float32), name, "must hold float64 or float32")
        self.require(all_finite(values), name, "holds NaN or infinity")
        return matrix

    def _check_shape(self, name: str, actual: tuple[int, ...], shape: Shape) -> None:
        fits = len(actual) == len(shape) and all(
            wanted in (None, length) for length, wanted in zip(actual, shape, strict=True)
        )
        self.require(fits, name, f"has the shape {actual}, not {shape}".replace("None", "any"))
