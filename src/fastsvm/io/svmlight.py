"""svmlight (LIBSVM) data files. The parsing itself is in csrc/io."""

from __future__ import annotations

import io
import os
import sys
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from .. import _svmlight
from .._checks import Csr, check_flag, check_integer, check_run_options, invalid, take_rows
from .._control import Control
from .._dual import Floats, Integers
from .._resources import thread_count
from ._files import Source, display_name, open_input

_BLOCK_BYTES_PER_THREAD = 1 << 19  # a millisecond of parsing, and it stays in the thread's cache
_FIRST_BLOCK_BYTES = 1 << 16
_NUMBERS_PER_WRITE = 1 << 19


class Rows(NamedTuple):
    """The contents of svmlight text."""

    X: Csr
    labels: Floats
    """Of all rows, end to end."""
    label_counts: Integers
    """Each row's number of labels, if multilabel."""
    queries: Integers
    """Each row's qid, if asked for and present."""


def load_svmlight_file(
    f: Source,
    *,
    n_features: int | None = None,
    dtype: DTypeLike = np.float64,
    multilabel: bool = False,
    zero_based: bool = False,
    query_id: bool = False,
    offset: int = 0,
    length: int = -1,
    n_jobs: int | None = None,
) -> tuple[Any, ...]:
    """Read a data set in the svmlight (LIBSVM) format, on all threads.

    Arguments and results are those of `sklearn.datasets.load_svmlight_file`, except that the index
    base is never guessed.

    Parameters
    ----------
    f : str, path, int or file object
        A path, "-" for standard input, a file descriptor, or an open file, which is left open.
        A path ending in .gz, .bz2 or .xz is decompressed.
    n_features : int, optional
        The number of columns; by default, as many as the largest index needs. Give the training
        set's when you read a test set.
    dtype : dtype, default=numpy.float64
        The type of X's values.
    multilabel : bool, default=False
        Whether a row has any number of labels, joined by commas.
    zero_based : bool, default=False
        Whether the first column has index 0. If not, index 0 is an error.
    query_id : bool, default=False
        Whether to return each row's `qid` too.
    offset, length : int, default=0 and -1
        Read only the lines that start after byte `offset` and no later than `offset + length`
        (and the first line, if `offset` is 0), so that consecutive ranges read each line once.
        Needs `n_features`.
    n_jobs : int, optional
        Threads; by default, every usable core.

    Returns
    -------
    X : scipy.sparse.csr_matrix of shape (n_samples, n_features)
        A `csr_array` if scikit-learn's `sparse_interface` is set to "sparray".
    y : ndarray of shape (n_samples,), or a list of sorted tuples if `multilabel`
    query_id : ndarray of shape (n_samples,)
        Only if asked for. Empty if the file has no `qid`.

    Raises
    ------
    ValueError
        With the file and line, for a malformed token, a repeated index, NaN, infinity, or an
        index above 2,147,483,647.
    """
    from scipy import sparse

    if isinstance(zero_based, str):
        reason = "True or False, since a guess can shift columns between two files"
        raise invalid("zero_based", reason, zero_based)
    check_flag("zero_based", zero_based)
    check_flag("multilabel", multilabel)
    check_flag("query_id", query_id)
    check_integer("offset", offset)
    check_integer("length", length, low=-1)
    check_run_options(n_jobs, None, False)
    if n_features is not None:
        check_integer("n_features", n_features, low=1)
    elif offset > 0 or length > 0:
        raise ValueError("n_features is required when offset or length is specified.")

    with open_input(f) as stream:
        if offset > 0:
            stream.seek(offset)
            stream.readline()  # it belongs to the range before
        name = display_name(f) + (f" after byte {offset}" if offset else "")
        rows = read_rows(
            stream,
            name,
            first_index=0 if zero_based else 1,
            n_features=n_features,
            multilabel=multilabel,
            single=np.dtype(dtype) == np.float32,
            queries=query_id,
            last_start=offset + length - stream.tell() if length > 0 else None,
            n_jobs=n_jobs,
        )

    settings = sys.modules["sklearn"].get_config() if "sklearn" in sys.modules else {}
    kind = sparse.csr_array if settings.get("sparse_interface") == "sparray" else sparse.csr_matrix
    values, columns, offsets, shape = rows.X
    X = kind((values.astype(dtype, copy=False), columns, offsets), shape=shape)
    X.has_canonical_format = True
    y: Any = rows.labels
    if multilabel:
        labels, ends = y.tolist(), np.cumsum(rows.label_counts).tolist()
        y = [tuple(sorted(labels[start:end])) for start, end in zip([0, *ends], ends, strict=False)]
    return (X, y, rows.queries) if query_id else (X, y)


def read_rows(
    stream: IO[Any],
    name: str,
    *,
    first_index: int,
    n_features: int | None = None,
    labels_per_row: int = 1,
    multilabel: bool = False,
    single: bool = False,
    queries: bool = False,
    last_start: int | None = None,
    lines_before: int = 0,
    n_jobs: int | None = None,
) -> Rows:
    """Parse the rest of a stream, or its lines that start within `last_start` bytes."""
    threads = thread_count(n_jobs)
    last_index = _svmlight.LARGEST_INDEX
    if n_features is not None:
        last_index = min(last_index, first_index + int(n_features) - 1)
    expected = _bytes_left(stream)
    try:
        values, columns, offsets, width, labels, counts, ids, rows_with_id = _svmlight.parse(
            _blocks(stream, threads * _BLOCK_BYTES_PER_THREAD, last_start),
            Control(threads),
            first_index=first_index,
            last_index=last_index,
            labels=labels_per_row,
            multilabel=multilabel,
            single=single,
            keep_queries=queries,
            expected_bytes=expected if last_start is None else min(expected, last_start),
        )
    except SyntaxError as fault:
        line = lines_before + (fault.lineno or 0)
        raise ValueError(f"{name}, line {line}: {fault.msg}.") from None
    shape = (len(offsets) - 1, n_features or max(width, 1))
    if queries and 0 < rows_with_id < shape[0]:
        raise ValueError(f"{name}: only {rows_with_id} of the {shape[0]} rows have a qid.")
    kind = np.int32 if max(len(values), *shape) < 2**31 else np.int64
    X = Csr(values, columns.astype(kind, copy=False), offsets.astype(kind, copy=False), shape)
    return Rows(X, labels, counts, ids if rows_with_id else ids[:0])


def write_rows(
    stream: IO[bytes],
    labels: Floats,
    X: Any,
    first_index: int,
    *,
    queries: Integers | None = None,
    digits: int = 0,
    n_jobs: int | None = None,
) -> None:
    """Write a line for each row of X, led by its label or labels. `digits=0` loses nothing."""
    control = Control(thread_count(n_jobs))
    labels = labels[:, None] if labels.ndim == 1 else labels
    queries = np.empty(0, dtype=np.int64) if queries is None else queries
    numbers = labels.size + (X.size if isinstance(X, np.ndarray) else len(X.data))
    for rows, part in row_blocks(X, _NUMBERS_PER_WRITE * len(labels) // (numbers + 1)):
        stream.writelines(
            _svmlight.format_lines(labels[rows], queries[rows], part, first_index, digits, control)
        )


def row_blocks(X: Any, rows_each: int) -> Iterator[tuple[slice, Any]]:
    """Consecutive ranges of rows, each with that part of X."""
    total, step = X.shape[0], max(1, rows_each)
    for start in range(0, total, step):
        rows = slice(start, min(start + step, total))
        yield rows, X if step >= total else take_rows(X, np.arange(rows.start, rows.stop))


def _bytes_left(stream: IO[Any]) -> int:
    """How much a plain file has left to read; 0 if that cannot be known."""
    if isinstance(stream, io.BufferedReader) and isinstance(stream.raw, io.FileIO):
        return os.fstat(stream.fileno()).st_size - stream.tell() if stream.seekable() else 0
    return 0


def _blocks(stream: IO[Any], size: int, last_start: int | None) -> Iterator[memoryview]:
    """The stream in blocks of whole lines. Each one is valid until the next is asked for."""
    if last_start is not None and last_start < 0:
        return
    buffer, held = bytearray(_FIRST_BLOCK_BYTES), 0
    while count := _read_into(stream, memoryview(buffer)[held:]):
        held += count
        if last_start is not None and (end := buffer.find(b"\n", max(last_start, 0), held)) >= 0:
            yield memoryview(buffer)[: end + 1]
            return
        if held < len(buffer):
            continue
        # A final CR stays behind, since its LF may follow.
        whole = buffer.rfind(b"\n") + 1 or buffer.rfind(b"\r", 0, held - 1) + 1
        yield memoryview(buffer)[:whole]
        rest = buffer[whole:]
        if len(buffer) < size or 2 * len(rest) > len(buffer):
            buffer = bytearray(max(size, 2 * len(buffer)))
        held = len(rest)
        buffer[:held] = rest
        last_start = None if last_start is None else last_start - whole
    buffer[held] = ord("\n")
    yield memoryview(buffer)[: held + 1]


def _read_into(stream: IO[Any], room: memoryview) -> int:
    if hasattr(stream, "readinto"):
        return int(stream.readinto(room))
    chunk = stream.read(len(room))
    if isinstance(chunk, str):  # only comments can hold more than ASCII
        chunk = chunk.replace("\ufeff", "\t").encode("ascii", "replace")
    room[: len(chunk)] = chunk
    return len(chunk)
