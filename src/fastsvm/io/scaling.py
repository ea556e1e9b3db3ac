"""Scaling each feature to a range, as svm-scale does, and its range files."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from .._checks import Csr, all_finite, stored_values
from .._dual import Floats, Integers
from .._svmlight import LARGEST_INDEX
from ._files import Path, display_name, open_input, open_output


class TargetScaling(NamedTuple):
    """Maps targets from [minimum, maximum] to [lower, upper]."""

    lower: float
    upper: float
    minimum: float
    maximum: float

    def apply(self, y: Floats) -> Floats:
        if self.minimum == self.maximum:
            return np.full_like(y, self.lower)
        return _rescale(y.copy(), self.minimum, self.maximum, self.lower, self.upper)


class Scaling(NamedTuple):
    """Maps each of `columns` from its [minimum, maximum] to [lower, upper].

    Every other column was constant in the training data, and becomes 0.
    """

    lower: float
    upper: float
    columns: Integers
    minimum: Floats
    maximum: Floats
    target: TargetScaling | None = None

    @classmethod
    def fit(cls, X: Any, lower: float = -1.0, upper: float = 1.0) -> Scaling:
        """The ranges of X, in which entries that a sparse matrix leaves out count as 0."""
        if isinstance(X, np.ndarray):
            columns = np.arange(X.shape[1])
            minimum, maximum = X.min(axis=0).astype(float), X.max(axis=0).astype(float)
        else:
            columns, place = used_columns(X)
            has_zero = np.bincount(place, minlength=len(columns)) < X.shape[0]
            minimum, maximum = np.where(has_zero, 0, np.inf), np.where(has_zero, 0, -np.inf)
            np.minimum.at(minimum, place, X.data)
            np.maximum.at(maximum, place, X.data)
        varies = minimum < maximum
        return cls(lower, upper, columns[varies], minimum[varies], maximum[varies]).checked()

    def checked(self) -> Scaling:
        """This scaling, if it makes sense."""
        if not -math.inf < self.lower < self.upper < math.inf:
            raise ValueError(f"cannot scale to [{self.lower:g}, {self.upper:g}]: not a range.")
        if not self.columns.shape == self.minimum.shape == self.maximum.shape == (self.size,):
            raise ValueError("a scaling needs a minimum and a maximum for each of its features.")
        if (np.diff(self.columns, prepend=-1) <= 0).any():
            raise ValueError("a feature of the scaling is repeated or out of order.")
        with np.errstate(all="ignore"):
            spans = self.maximum - self.minimum
        if not ((spans > 0) & (spans < np.inf)).all():
            raise ValueError("a feature's range is reversed, or too wide to be a finite number.")
        return self

    @property
    def size(self) -> int:
        return self.columns.size

    def filled(self) -> tuple[Integers, Floats]:
        """The positions in `columns` at which 0 does not stay 0, and what it becomes."""
        zeros = _rescale(np.zeros(self.size), self.minimum, self.maximum, self.lower, self.upper)
        positions = np.flatnonzero(zeros)
        return positions, zeros[positions]

    def apply(self, X: Any) -> Any:
        """A scaled copy of X, as wide as X or the scaling, whichever is wider.

        A sparse matrix stays sparse unless most of its columns fill up.
        """
        width = max(X.shape[1], int(self.columns[-1]) + 1 if self.size else 0)
        result: Any
        if not isinstance(X, np.ndarray) and 2 * len(self.filled()[0]) < width:
            result = self._apply_sparse(X, width)
        else:
            result = np.zeros((X.shape[0], width))
            if isinstance(X, np.ndarray):
                result[:, : X.shape[1]] = X
            else:
                result[_entry_rows(X), X.indices] = X.data
            minimum, maximum = np.zeros(width), np.ones(width)
            minimum[self.columns], maximum[self.columns] = self.minimum, self.maximum
            _rescale(result, minimum, maximum, self.lower, self.upper)
            result[:, np.delete(np.arange(width), self.columns)] = 0
        if not all_finite(stored_values(result)):
            raise ValueError("A value lies so far outside its feature's range that it overflows.")
        return result

    def _apply_sparse(self, X: Csr, width: int) -> Csr:
        n = X.shape[0]
        used, place = used_columns(X)
        known = np.isin(used, self.columns)[place]
        at = np.searchsorted(self.columns, used)[place[known]]
        rows = _entry_rows(X)[known]
        values = X.data[known].astype(float, copy=False)
        _rescale(values, self.minimum[at], self.maximum[at], self.lower, self.upper)
        positions, fill = self.filled()
        if len(positions):
            # Stored entries come first, so np.unique prefers them to the scaled zeros.
            every = np.arange(n)[:, None] * self.size + positions
            keys, first = np.unique(np.append(rows * self.size + at, every), return_index=True)
            values = np.append(values, np.tile(fill, n))[first]
            rows, at = np.divmod(keys, self.size)
        kind = np.int32 if max(len(values), width) < 2**31 else np.int64
        offsets = np.searchsorted(rows, np.arange(n + 1))
        return Csr(values, self.columns[at].astype(kind), offsets.astype(kind), (n, width))


def used_columns(X: Csr) -> tuple[Integers, Integers]:
    """Sorted columns that include all those with an entry, and each entry's place among them.

    The cost depends on the number of entries, however large an index is.
    """
    if X.shape[1] <= len(X.indices):
        return np.arange(X.shape[1]), X.indices
    columns, place = np.unique(X.indices, return_inverse=True)
    return columns.astype(np.int64), place


def _entry_rows(X: Csr) -> Integers:
    return np.repeat(np.arange(X.shape[0]), np.diff(X.indptr))


def _rescale(values: Floats, minimum: Any, maximum: Any, lower: float, upper: float) -> Floats:
    """In place. The ends of the range map exactly, and the rest rounds as in svm-scale."""
    at_top = values == maximum
    with np.errstate(over="ignore"):
        values -= minimum
        values *= upper - lower
        values /= maximum - minimum
        values += lower
    values[at_top] = upper
    return values


def write_ranges(scaling: Scaling, path: Path, first_index: int) -> None:
    """Write the range file that `svm-scale -r` reads."""
    lines = []
    if scaling.target is not None:
        lines += ["y", "{:.17g} {:.17g}\n{:.17g} {:.17g}".format(*scaling.target)]
    lines += ["x", f"{scaling.lower:.17g} {scaling.upper:.17g}"]
    features = (scaling.columns + first_index, scaling.minimum, scaling.maximum)
    lines += map("{} {:.17g} {:.17g}".format, *(part.tolist() for part in features))
    with open_output(path) as stream:
        stream.write("\n".join([*lines, ""]).encode())


def read_ranges(path: Path) -> Scaling:
    """Read what `svm-scale -s` writes. Column j of the result is the feature with index j."""
    name = display_name(path)
    with open_input(path) as stream:
        text = stream.read().decode("utf-8-sig", "replace").lower()
    lines = iter([(n, line.split()) for n, line in enumerate(text.splitlines(), 1) if line.strip()])

    def numbers(count: int, line: tuple[int, list[str]] | None) -> list[float]:
        if line is None:
            raise ValueError(f"{name}: the range file ends too early.")
        try:
            values = [float(word) for word in line[1]]
        except ValueError:
            values = []
        if len(values) != count or not all(map(math.isfinite, values)):
            raise ValueError(f"{name}, line {line[0]}: expected {count} finite numbers.")
        if count == 3 and not (values[0].is_integer() and 0 <= values[0] <= LARGEST_INDEX):
            raise ValueError(f"{name}, line {line[0]}: {line[1][0]} is not a feature's index.")
        return values

    target, heading = None, next(lines, (1, [""]))
    if heading[1] == ["y"]:
        target = TargetScaling(*numbers(2, next(lines, None)), *numbers(2, next(lines, None)))
        heading = next(lines, heading)
    if heading[1] != ["x"]:
        raise ValueError(f"{name}, line {heading[0]}: expected the 'x' line of a range file.")
    lower, upper = numbers(2, next(lines, None))
    table = np.array(sorted(numbers(3, line) for line in lines)).reshape(-1, 3)
    columns, minimum, maximum = table[table[:, 1] != table[:, 2]].T
    try:
        return Scaling(lower, upper, columns.astype(np.int64), minimum, maximum, target).checked()
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None
