"""Tables with named columns: CSV, TSV and Parquet through Polars, and .npy arrays."""

from __future__ import annotations

import csv
import io
import re
import unicodedata
import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._checks import all_finite
from .._dual import Floats
from ._files import Path, display_name, open_input

if TYPE_CHECKING:
    import polars as pl

TRUTHS = {"false": "0", "true": "1"}
_SEPARATORS = "\t;|,"  # rarest in text first
_LINES_BEFORE_HEADER = 50
_BYTES_BEFORE_HEADER = 1 << 14
_WORD = re.compile(r"[^\W\d_eE]|^[eE]")  # a letter that no number has


class CsvStyle(NamedTuple):
    """What cannot be told from a CSV file itself."""

    header: bool = True
    """If not, the columns are named 1, 2, 3..."""
    decimal_comma: bool = False
    encoding: str = "utf-8"


class Table:
    """A file's cells under their column names. `expected` are names that mark the header row."""

    def __init__(self, path: Path, parquet: bool, expected: Sequence[str], style: CsvStyle) -> None:
        try:
            import polars as pl
        except ImportError:
            raise ImportError(
                "Tables need Polars: pip install '.[tables]' in fastsvm's source folder"
            ) from None

        self.name = display_name(path)
        self._decimal_comma = style.decimal_comma
        try:
            if parquet:
                with open_input(path) as stream:
                    frame = pl.read_parquet(stream if stream.seekable() else stream.read())
                names, first_row = frame.columns, 1
            else:
                frame, names, first_row = self._read_csv(path, expected, style)
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, csv.Error) as error:
            raise ValueError(f"{self.name}: {str(error).strip().splitlines()[0]}") from None

        frame.columns = [str(j) for j in range(frame.width)]
        frame = frame.with_columns(pl.col(pl.String).str.strip_chars().replace("", None))
        filled = frame.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
        if not parquet:  # an empty row is spacing in a spreadsheet, but data in a Parquet file
            frame = frame.filter(filled)
        self._rows = first_row + (np.arange(len(frame)) if parquet else np.flatnonzero(filled))
        self._columns = [
            (name.strip(), cells)
            for name, cells in zip(names, frame.get_columns(), strict=True)
            if name.strip() or cells.null_count() < len(cells)
        ]
        self.names = [name for name, _ in self._columns]
        self._places: dict[str, list[int]] = {}
        for place, name in enumerate(self.names):
            self._places.setdefault(_key(name), []).append(place)

    def _read_csv(
        self, path: Path, expected: Sequence[str], style: CsvStyle
    ) -> tuple[pl.DataFrame, list[str], int]:
        """The cells as text, the column names, and the number of the first row of cells."""
        import polars as pl

        with open_input(path) as stream:
            try:
                decoded = io.TextIOWrapper(io.BytesIO(stream.read()), style.encoding)
                body = decoded.read().removeprefix("\ufeff").encode()  # with LF line ends
                decoded.close()
            except UnicodeError:
                raise ValueError(
                    f"{self.name} is not {style.encoding} text. Name its encoding with --encoding."
                ) from None
        lines = io.BytesIO(body).readlines(_BYTES_BEFORE_HEADER)[:_LINES_BEFORE_HEADER]
        top = [content.decode() for content in lines]
        if not "".join(top).strip():
            raise ValueError(f"{self.name} is empty.")
        if style.header:
            line, separator = _find_header(top, expected)
        else:
            line = next(k for k, content in enumerate(top) if content.strip())
            separator = next((mark for mark in _SEPARATORS if mark in top[line]), ",")
        names = _cells(top[line], separator)
        if not style.header:
            names = [str(j + 1) for j in range(len(names))]
        elif not any(_WORD.search(name) or name in expected for name in names):
            raise ValueError(f"{self.name} has no row of column names. Pass --no-header.")
        body = body[sum(map(len, lines[:line])) :]
        try:
            frame = pl.read_csv(body, has_header=False, separator=separator, infer_schema=False)
        except pl.exceptions.PolarsError:  # which does not say where
            rows = csv.reader(map(bytes.decode, io.BytesIO(body)), delimiter=separator)
            for row, cells in enumerate(rows, line):
                if len(cells) > len(names):
                    fault = f"{len(cells)} cells, but the table has {len(names)} columns"
                    raise ValueError(f"{self.name}, row {row + 1}: {fault}.") from None
            raise
        if frame.width != len(names):
            raise ValueError(f"{self.name}, row {line + 1}: a column name has a stray quote.")
        return frame[int(style.header) :], names, line + 1 + style.header

    def is_filled(self, name: str) -> bool:
        """Whether there is such a column, with anything in it."""
        places = self._places.get(_key(name), [])
        return any(self._columns[place][1].is_not_null().any() for place in places)

    def place(self, name: str) -> int:
        """The position of a column. Letter case counts only where it tells two columns apart."""
        alike = self._places.get(_key(name), [])
        exact = [place for place in alike if self.names[place] == name.strip()] or alike
        if len(exact) > 1:
            raise ValueError(f"{self.name} has {len(exact)} columns named {name!r}.")
        if not exact:
            listed = ", ".join(map(repr, self.names[:12])) + (", ..." if self.names[12:] else "")
            fault = f"{self.name} has no column {name.strip()!r}. Its columns are {listed}."
            if any(re.fullmatch(r"[+-]?\d*\.\d+", cell) for cell in self.names):
                fault += " If those are data, pass --no-header."
            raise ValueError(fault)
        return exact[0]

    def numbers(self, names: Sequence[str]) -> Floats:
        """Those columns as a C-ordered matrix."""
        import polars as pl

        places = [self.place(name) for name in names]
        if len(set(places)) < len(places):
            raise ValueError(f"{self.name} lacks a column whose name differs in letter case only.")
        frame = pl.DataFrame([_truths_as_digits(self._columns[place][1]) for place in places])
        matrix = self._as_numbers(frame)
        if not all_finite(matrix):
            row, column = np.unravel_index(np.isfinite(matrix).argmin(), matrix.shape)
            raise self._bad_cell(int(row), places[column])
        return matrix

    def labels(self, name: str, text: bool | None = None) -> NDArray[Any]:
        """A column of classes: numbers if all are plain numbers, and otherwise text.

        `text` forces the choice. Codes such as 007, and integers too long for float64, are text.
        """
        import polars as pl

        place = self.place(name)
        cells = self._columns[place][1]
        if text is False or cells.dtype.is_float() or cells.dtype.is_nested():
            return self.numbers([name])[:, 0]
        if cells.null_count():
            raise self._bad_cell(int(cells.is_null().arg_true()[0]), place)
        words = cells.cast(pl.String)
        if text is None and not words.str.contains(r"^[+-]?(0\d|\d{16})").any():
            values = self._as_numbers(words.to_frame())[:, 0]
            if all_finite(values):
                return values
            marks = words.filter(~np.isfinite(values)).str.contains("(?i)^(#?n/?a|nan|null|[?])$")
            if marks.all() and np.isfinite(values).any():  # numbers, of which some are missing
                raise self._bad_cell(int(np.isfinite(values).argmin()), place)
        # Labels that look the same are one class, however they are encoded.
        words = words.str.normalize("NFC").str.replace_all("\xa0", " ", literal=True)
        distinct = words.unique().to_list()
        self._warn_of_twins(name, distinct)
        codes = words.cast(pl.Enum(distinct)).to_physical().to_numpy()
        return np.asarray(np.array(distinct, dtype=str)[codes])

    def _warn_of_twins(self, name: str, labels: list[str]) -> None:
        """Two typings of one label, or two classes such as a and A: only the user can tell."""
        first_with: dict[str, str] = {}
        for label in sorted(labels):
            if (twin := first_with.setdefault(_key(label).rstrip("."), label)) != label:
                where = f"{self.name}, column {name!r}"
                warnings.warn(f"{where}: {twin!r} and {label!r} are two classes.", stacklevel=1)
                return

    def _as_numbers(self, frame: pl.DataFrame) -> Floats:
        """NaN stands for each cell that is not a number."""
        import polars as pl

        def convert(name: str, kind: pl.DataType) -> pl.Expr:
            if kind.is_numeric() or kind == pl.Boolean:
                return pl.col(name).cast(pl.Float64)
            if kind.is_nested() or kind == pl.Binary:
                return pl.repeat(None, pl.len(), dtype=pl.Float64).alias(name)
            words = pl.col(name).cast(pl.String)
            if self._decimal_comma:  # a point would then group thousands, so it is refused
                words = words.str.replace_many([".", ","], ["?", "."])
            return words.cast(pl.Float64, strict=False)

        numbers = frame.select(convert(name, kind) for name, kind in frame.schema.items())
        return numbers.to_numpy(order="c")

    def _bad_cell(self, row: int, place: int) -> ValueError:
        name, cells = self._columns[place]
        where = f"{self.name}, row {self._rows[row]}, column {name!r}"
        if cells[row] is None:
            return ValueError(f"{where}: the cell is empty.")
        cell = str(cells[row])[:40]
        hint = ""
        if re.fullmatch(r"[+-]?\d*,\d+([eE].*)?", cell):
            hint = " If that is a decimal comma, pass --decimal-comma."
        elif np.isnan(self._as_numbers(_truths_as_digits(cells).to_frame())).all():
            hint = " To leave a column out, pass --ignore."
        return ValueError(f"{where}: {cell!r} is not a finite number.{hint}")


def _truths_as_digits(cells: pl.Series) -> pl.Series:
    """A column of True and False, as pandas and spreadsheets save booleans. Others stay."""
    if len(cells) and isinstance(first := cells[0], str) and first.lower() in TRUTHS:
        return cells.cast(str).str.to_lowercase().replace(TRUTHS)
    return cells


def _key(name: str) -> str:
    """A column's name, without what differs between two typings of it."""
    return unicodedata.normalize("NFKC", name).strip().casefold()


def _cells(line: str, separator: str) -> list[str]:
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])


def _find_header(lines: list[str], expected: Sequence[str]) -> tuple[int, str]:
    """The first line and separator that give the most expected names, and then the most words."""
    wanted = {_key(name) for name in expected}

    def merit(candidate: tuple[int, str]) -> tuple[int, int, int]:
        cells = [_key(cell) for cell in _cells(lines[candidate[0]], candidate[1])]
        return len(wanted.intersection(cells)), sum(map(bool, map(_WORD.search, cells))), len(cells)

    candidates = [
        (k, mark) for k, line in enumerate(lines) for mark in _SEPARATORS if mark in line + ","
    ]
    return max(candidates, key=merit)


def map_array(path: Path, dimensions: int) -> NDArray[Any]:
    """A .npy file, mapped into memory rather than read. It is never unpickled."""
    try:
        array = np.asarray(np.lib.format.open_memmap(path, mode="r"))
    except (ValueError, EOFError) as error:
        raise ValueError(f"{path} is not a plain, uncompressed .npy array: {error}") from None
    if dimensions == 1 and array.shape[1:] == (1,):
        array = array[:, 0]
    if array.ndim != dimensions:
        raise ValueError(f"{path} must have {dimensions} dimension(s). Its shape is {array.shape}.")
    if array.dtype.kind not in ("biufU" if dimensions == 1 else "biuf"):
        raise ValueError(f"{path} must hold real numbers, but holds {array.dtype}.")
    if array.dtype.kind == "f" and not all_finite(array):
        cell = np.unravel_index(np.isfinite(array).argmin(), array.shape)
        where = ", ".join(f"{axis} {k}" for axis, k in zip(("row", "column"), cell, strict=False))
        raise ValueError(f"{path}, {where} (from 0): {array[cell]} is not a finite number.")
    return array
