"""svmlight text, read and written on all threads."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._control import Control
from ._dual import Floats, Integers

LARGEST_INDEX: int

def parse(
    blocks: Iterable[bytes | memoryview],
    control: Control,
    *,
    first_index: int,
    last_index: int,
    labels: int,
    multilabel: bool,
    single: bool,
    keep_queries: bool,
    expected_bytes: int,
) -> tuple[NDArray[Any], NDArray[np.int32], Integers, int, Floats, Integers, Integers, int]:
    """Values, columns, offsets, width, labels, labels per row, queries, and rows with a query.

    Each block must end with a line end. A fault in the text raises SyntaxError with its `lineno`.
    csrc/io/svmlight_lines.hpp explains the options.
    """

def format_lines(
    labels: Floats, queries: Integers, X: Any, first_index: int, digits: int, control: Control, /
) -> list[bytes]:
    """The lines of X, in consecutive parts. `digits=0` writes values that read back exactly."""
