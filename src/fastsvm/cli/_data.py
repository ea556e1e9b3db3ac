"""Reading a command's data, in any format, into the columns that a model expects."""

from __future__ import annotations

import argparse
import codecs
import warnings
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._checks import Csr, as_matrix
from .._dual import Integers
from .._resources import memory_bytes
from ..io._files import display_name, open_input, split_name
from ..io.libsvm import serial_rows
from ..io.scaling import Scaling
from ..io.svmlight import read_rows
from ..io.tables import CsvStyle, Table, map_array
from . import UsageError

_FORMATS = {".csv": "csv", ".tsv": "csv", ".parquet": "parquet", ".pq": "parquet", ".npy": "npy"}
_OPTIONS_OF = {
    "svmlight": (),
    "csv": ("target", "ignore", "no_header", "decimal_comma", "encoding"),
    "parquet": ("target", "ignore", "decimal_comma"),
    "npy": ("target", "labels"),
}


class Data(NamedTuple):
    X: Any
    y: NDArray[Any] | None
    first_index: int | None = None
    """The svmlight index of column 0: 0 if the file uses it, else 1. None if not svmlight."""
    columns: list[str] | None = None
    target: str | None = None


def add_data_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "data",
        metavar="DATA",
        help="svmlight text (- for standard input), .csv, .tsv, .parquet or .npy; "
        "text may be compressed as .gz, .bz2 or .xz",
    )
    add = parser.add_argument_group("tables and arrays").add_argument
    add(
        "--target", metavar="COLUMN", help="the column of labels; in .npy, a number such as 0 or -1"
    )
    add("--ignore", action="append", metavar="COLUMN", help="leave a column out (may be repeated)")
    add("--labels", metavar="FILE.npy", help="the labels of .npy data")
    add("--format", choices=_OPTIONS_OF, help="default: by the file's name; csv includes TSV")
    add("--no-header", action="store_true", help="name a CSV file's columns 1, 2, 3...")
    add("--decimal-comma", action="store_true", help="numbers are written as 1,5")
    add("--encoding", type=encoding, help="of a CSV file (default: utf-8)")


def encoding(name: str) -> str:
    try:
        return codecs.lookup(name).name
    except LookupError:
        raise ValueError(name) from None


def format_of(path: str, chosen: str | None = None) -> str:
    return chosen or _FORMATS.get(split_name(path)[0], "svmlight")


def read_data(
    args: argparse.Namespace,
    *,
    labelled: bool,
    text_labels: bool | None = None,
    columns: list[str] | None = None,
    target: str | None = None,
) -> Data:
    """The data that `add_data_arguments` describes.

    `labelled` makes labels compulsory, and `text_labels` is as in `Table.labels`. `columns` and
    `target` are the names that a model remembers.
    """
    kind, name = format_of(args.data, args.format), display_name(args.data)
    for option in ("labels", *_OPTIONS_OF["csv"]):
        if getattr(args, option) and option not in _OPTIONS_OF[kind]:
            flag = "--" + option.replace("_", "-")
            raise UsageError(f"{flag} does not apply to {name}, read as {kind}. See --format.")
    if labelled and kind != "svmlight" and args.target is args.labels is target is None:
        other = " or their file with --labels" if kind == "npy" else ""
        raise UsageError(f"Name the column of labels with --target{other}.")
    if kind == "svmlight":
        data = _read_svmlight(args)
    elif kind == "npy":
        data = _read_array(args)
        if text_labels is False and data.y is not None and data.y.dtype.kind == "U":
            raise ValueError(f"{args.labels} holds text, but this model's targets are numbers.")
    else:
        data = _read_table(args, kind == "parquet", labelled, text_labels, columns, target)
    if data.X.shape[0] == 0:
        raise ValueError(f"{name} has no rows of data.")
    if labelled and data.y is None:
        raise UsageError("Give the labels with --target or --labels.")
    return data._replace(X=as_matrix(data.X))


def _read_svmlight(args: argparse.Namespace) -> Data:
    with open_input(args.data) as stream:
        rows = read_rows(stream, display_name(args.data), first_index=0, n_jobs=args.threads)
    X = rows.X
    if X.indices.min(initial=1) == 0:
        return Data(X, rows.labels, first_index=0)
    np.subtract(X.indices, 1, out=X.indices)
    return Data(X._replace(shape=(X.shape[0], max(X.shape[1] - 1, 1))), rows.labels, first_index=1)


def _read_array(args: argparse.Namespace) -> Data:
    X = map_array(args.data, dimensions=2)
    if args.target is None:
        y = None if args.labels is None else map_array(args.labels, dimensions=1)
        if y is not None and len(y) != len(X):
            raise ValueError(f"{args.data} has {len(X)} rows, but {args.labels} has {len(y)}.")
        return Data(X, y if y is None or y.dtype.kind != "b" else y.astype(int))
    if args.labels:
        raise UsageError("Give either --target or --labels.")
    width = X.shape[1]
    if args.target.strip() not in map(str, range(-width, width)):
        raise UsageError(f"--target must be a column of {args.data}, from {-width} to {width - 1}.")
    column = int(args.target) % width
    if column in (0, width - 1):  # the rest is a view, still mapped
        return Data(X[:, 1:] if column == 0 else X[:, :-1], X[:, column].astype(float))
    return Data(np.delete(X, column, axis=1), X[:, column].astype(float))


def _read_table(
    args: argparse.Namespace,
    parquet: bool,
    labelled: bool,
    text_labels: bool | None,
    columns: list[str] | None,
    target: str | None,
) -> Data:
    if args.target is not None:
        target, labelled = args.target, True
    style = CsvStyle(not args.no_header, args.decimal_comma, args.encoding or "utf-8")
    table = Table(args.data, parquet, [*filter(None, [target]), *(columns or ())], style)
    y = None
    if target is not None and (labelled or table.is_filled(target)):
        target = table.names[table.place(target)]
        y = table.labels(target, text_labels)
    if columns is None:
        left_out = {
            table.place(name) for name in [target, *(args.ignore or ())] if name is not None
        }
        columns = [name for place, name in enumerate(table.names) if place not in left_out]
        if "" in columns:
            raise ValueError(
                f"{table.name}: column {table.names.index('') + 1} has no name. If it numbers the "
                "rows, pass --ignore ''."
            )
        if not columns:
            raise ValueError(f"{table.name} has no column of features.")
    return Data(table.numbers(columns), y, columns=columns, target=target)


def shifted(X: Any, shift: int, width: int) -> Csr:
    """X with each column j moved to j + shift. Those outside 0..width - 1 are dropped."""
    if isinstance(X, np.ndarray):
        rows, columns = X.nonzero()
        X = Csr(X[rows, columns], columns, rows.searchsorted(np.arange(len(X) + 1)), X.shape)
    values, columns, offsets = X.data, X.indices, X.indptr
    if width >= 2**31:
        columns, offsets = columns.astype(np.int64), offsets.astype(np.int64)
    columns = columns + shift if shift else np.ascontiguousarray(columns)
    if shift < 0 or X.shape[1] + shift > width:
        kept = np.flatnonzero((columns >= 0) & (columns < width))
        values, columns = values[kept], columns[kept]
        offsets = kept.searchsorted(offsets).astype(columns.dtype)
    return Csr(values, columns, offsets, (X.shape[0], width))


def kernel_values(data: Data, width: int = 0) -> Any:
    """The rows of a precomputed kernel, at least `width` wide, without LIBSVM's `0:serial`."""
    if data.first_index is None:
        return data.X
    count, available = data.X.shape[0], data.X.shape[1] + data.first_index - 1
    if available < width:
        raise ValueError(f"The model needs kernel values up to index {width}, not {available}.")
    X = shifted(data.X, data.first_index - 1, width or available)
    _check_room(count * X.shape[1], "A precomputed kernel is dense, and this one")
    dense = np.zeros(X.shape)
    dense[np.repeat(np.arange(count), np.diff(X.indptr)), X.indices] = X.data
    return dense


def training_kernel(data: Data, name: str) -> tuple[Any, Integers, int]:
    """The kernel matrix of the training rows, their columns in `kernel_values`, and its width.

    Rows of svmlight data may be some of a larger set, in any order.
    """
    count, width = data.X.shape[0], data.X.shape[1] - (data.first_index == 0)
    if data.first_index is None:
        if count != width:
            raise ValueError(f"{name}: a precomputed kernel must be square, not {count}x{width}.")
        return data.X, np.arange(count), width
    serials = serial_rows(shifted(data.X, data.first_index, 1).data, count, width, name)
    values, in_order = kernel_values(data), np.array_equal(serials, np.arange(width))
    return values if in_order else values[:, serials], serials, width


def scale_in_memory(scaling: Scaling, X: Any) -> Any:
    if not isinstance(X, np.ndarray):
        what = "Scaling fills in the zeros of sparse data (--scale-range 0 1 avoids that), and this"
        _check_room(X.shape[0] * len(scaling.filled()[0]), what)
    return scaling.apply(X)


def warn_if_densified(scaling: Scaling, X: Any, remedy: str) -> None:
    filled = X.shape[0] * len(scaling.filled()[0])
    if not isinstance(X, np.ndarray) and filled > 2 * len(X.data):
        warnings.warn(
            f"Scaling turns {len(X.data)} stored values into {filled} or more. If the features are "
            f"not negative, {remedy} keeps them sparse.",
            stacklevel=1,
        )


def _check_room(values: int, what: str) -> None:
    if 8 * values > memory_bytes() / 2:
        raise ValueError(f"{what} would take {8e-9 * values:.3g} GB, over half of the memory.")
