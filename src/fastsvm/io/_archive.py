"""The container of a .fsvm file: a ZIP archive of one JSON document and the arrays that it names.

A value that JSON lacks is an object whose one key starts with "$". Reading builds only the types
in `_DECODERS`, and no more bytes of arrays than the file has.
"""

from __future__ import annotations

import json
import math
import zipfile
from collections.abc import Callable, Mapping
from datetime import date, datetime, timedelta
from importlib import import_module
from tokenize import TokenError
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from .._checks import Csr

DOCUMENT = "model.json"
FORMAT, VERSION = "fastsvm", 1
_PLAIN_KINDS = "biufUSMm"
_DAMAGE = (zipfile.BadZipFile, EOFError, RuntimeError, SyntaxError, TokenError, OverflowError)
"""What zipfile, json and NumPy raise, apart from ValueError, for bytes that make no sense."""


class Own(NamedTuple):
    """Stands for a user's code, which a file never holds."""

    description: str


def write(document: dict[str, Any], stream: IO[bytes]) -> None:
    """The same document always gives the same bytes."""
    arrays: dict[str, NDArray[Any]] = {}
    tree = _encode({"format": FORMAT, "version": VERSION, **document}, "", arrays)
    with zipfile.ZipFile(stream, "w") as archive:
        archive.writestr(_entry(DOCUMENT), json.dumps(tree, indent=1, allow_nan=False))
        for name, array in arrays.items():
            with archive.open(_entry(name), "w", force_zip64=True) as member:
                npy.write_array(member, array, (1, 0), allow_pickle=False)


def _entry(name: str) -> zipfile.ZipInfo:
    entry = zipfile.ZipInfo(name)
    entry.external_attr = 0o644 << 16
    return entry


def _encode(value: Any, place: str, arrays: dict[str, NDArray[Any]]) -> Any:
    """The value as JSON. Its arrays go into `arrays`, named after their place in the document."""

    def items(values: Any) -> list[Any]:
        return [_encode(item, f"{place}{k}.", arrays) for k, item in enumerate(values)]

    if isinstance(value, np.generic) and value.dtype.kind in "biufU":
        value = float(value) if isinstance(value, np.floating) else value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {"$float": repr(value)}
    if value is None or isinstance(value, (str, int, float)):
        return value
    if isinstance(value, (np.ndarray, np.generic)) and value.dtype.kind in _PLAIN_KINDS:
        arrays[f"{place}npy"] = np.asarray(value)
        return {"$array" if isinstance(value, np.ndarray) else "$scalar": f"{place}npy"}
    if isinstance(value, np.ndarray) and value.dtype.kind in "OT":
        return {"$objects": items([list(value.shape), value.ravel().tolist()])}
    if isinstance(value, Own):
        return {"$own": value.description}
    if isinstance(value, Csr) or hasattr(value, "tocsr"):
        tag, csr = ("$csr", value) if isinstance(value, Csr) else _scipy_csr(value)
        count = csr.indptr[-1]
        parts = {"data": csr.data[:count], "indices": csr.indices[:count], "indptr": csr.indptr}
        return {tag: _encode({**parts, "shape": list(csr.shape)}, place, arrays)}
    if isinstance(value, Mapping):
        if all(type(key) is str and key.isascii() and key.isidentifier() for key in value):
            return {key: _encode(item, f"{place}{key}.", arrays) for key, item in value.items()}
        return {"$pairs": items(map(list, value.items()))}
    if type(value) is list:
        return items(value)
    if type(value) in (tuple, set, frozenset):
        return {f"${type(value).__name__}": items(value)}
    if isinstance(value, date):
        return {"$datetime" if isinstance(value, datetime) else "$date": value.isoformat()}
    if isinstance(value, timedelta):
        return {"$timedelta": [value.days, value.seconds, value.microseconds]}
    if isinstance(value, bytes):
        return {"$bytes": value.hex()}
    if isinstance(value, np.random.RandomState):
        return {"$random_state": items(value.get_state())}
    if hasattr(value, "iloc") and value.ndim == 1:
        return {"$series": items([value.name, value.index.to_numpy(), value.to_numpy()])}
    if hasattr(value, "iloc"):
        return {"$frame": items(column for _, column in value.items())}
    raise TypeError(
        f"A .fsvm file holds plain data, but {place[:-1]} is a {type(value).__name__}. Use "
        "numbers, strings, arrays and built-in containers, or pickle the model."
    )


def _scipy_csr(matrix: Any) -> tuple[str, Any]:
    csr = matrix.tocsr(copy=True)
    csr.sum_duplicates()
    return "$csr_matrix" if hasattr(csr, "getnnz") else "$csr_array", csr


def read(stream: IO[bytes]) -> dict[str, Any]:
    """The document in a seekable stream, or a ValueError that says what is wrong with the file."""
    size = stream.seek(0, 2)
    stream.seek(0)
    start = stream.read(8)
    if not start.startswith(b"PK"):
        raise ValueError(_foreign(start))
    try:
        archive = zipfile.ZipFile(stream)
    except (*_DAMAGE, ValueError) as error:
        raise ValueError(f"the file is cut short or damaged ({error}).") from None
    try:
        return _read_document(archive, size)
    except _DAMAGE as error:
        raise ValueError(f"the file is damaged ({error}).") from None


def _foreign(start: bytes) -> str:
    if start == b"svm_type":
        return "this is a LIBSVM model file. Open it with fastsvm.load_libsvm_model."
    if start.startswith(b"\x80"):
        return "this looks like a pickle, which fastsvm never opens: it could run code."
    return "this is not a .fsvm model file." if start else "the file is empty."


def _read_document(archive: zipfile.ZipFile, size: int) -> dict[str, Any]:
    unread = {entry.filename: entry for entry in archive.infolist()}
    if DOCUMENT not in unread:
        raise ValueError(f"this is not a .fsvm model file: the archive has no {DOCUMENT}.")
    if any(entry.compress_type != zipfile.ZIP_STORED for entry in unread.values()):
        raise ValueError("the archive's members are compressed, but must be stored as they are.")
    outside = any(not 0 <= entry.header_offset < size for entry in unread.values())
    if outside or sum(entry.file_size for entry in unread.values()) > size:
        raise ValueError("the file is damaged: its members do not fit into it.")
    text = archive.read(unread.pop(DOCUMENT))
    _check_version(json.loads(text))  # first, because a newer file may have unknown tags

    def member(name: str) -> NDArray[Any]:
        if name not in unread:
            raise ValueError(f"the array {name} is missing.")
        return _read_array(archive, unread.pop(name))

    decoders = {"$array": member, "$scalar": lambda name: member(name)[()], **_DECODERS}

    def decode(pairs: dict[str, Any]) -> Any:
        tag = next(iter(pairs), "")
        try:
            return decoders[tag](pairs[tag]) if tag.startswith("$") else pairs
        except (TypeError, LookupError, AttributeError):
            raise ValueError(f"a {tag} value in {DOCUMENT} is malformed.") from None

    document: dict[str, Any] = json.loads(text, object_hook=decode)
    return document


def _check_version(tree: Any) -> None:
    if not (isinstance(tree, dict) and tree.get("format") == FORMAT):
        raise ValueError(f"this is not a .fsvm model file: its format is not {FORMAT!r}.")
    version = tree.get("version")
    if type(version) is not int or version < 1 or any(key.startswith("$") for key in tree):
        raise ValueError(f"{DOCUMENT} has no valid format version.")
    if version > VERSION:
        raise ValueError(
            f"the file has format version {version}, but this release reads only up to {VERSION}. "
            "Upgrade fastsvm."
        )


def _read_array(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> NDArray[Any]:
    with archive.open(entry) as member:
        npy.read_magic(member)
        shape, _, dtype = npy.read_array_header_1_0(member)
        if dtype.kind not in _PLAIN_KINDS or not dtype.itemsize:
            raise ValueError(f"{entry.filename} has the type {dtype}, which is not plain data.")
        if math.prod(shape) * dtype.itemsize != entry.file_size - member.tell():
            raise ValueError(f"{entry.filename} does not hold an array of its shape, {shape}.")
    with archive.open(entry) as member:  # reading to the end verifies the checksum
        array: NDArray[Any] = npy.read_array(member, allow_pickle=False)
    return array.astype(dtype.newbyteorder("="), copy=False)


def _objects(parts: list[Any]) -> NDArray[Any]:
    shape, values = parts
    return np.fromiter(values, object, len(values)).reshape(shape)


def _csr(parts: dict[str, Any]) -> Csr:
    """A matrix that native code can walk without leaving its arrays."""
    data, indices, indptr = parts["data"], parts["indices"], parts["indptr"]
    rows, columns = parts["shape"]
    sound = (
        type(rows) is type(columns) is int
        and indices.dtype == indptr.dtype
        and indices.dtype in (np.int32, np.int64)
        and 0 <= columns < 2**63
        and indptr.shape == (rows + 1,)
        and data.shape == indices.shape == (indptr[-1],)
        and indptr[0] == 0
        and (indptr[1:] >= indptr[:-1]).all()
        and (not len(indices) or 0 <= indices.min() <= indices.max() < columns)
    )
    # An index may fail to rise only where a row begins.
    if not (sound and np.isin(np.flatnonzero(indices[1:] <= indices[:-1]) + 1, indptr).all()):
        raise ValueError("a sparse matrix's indices are out of range or out of order.")
    return Csr(data, indices, indptr, (rows, columns))


def _as_scipy(kind: str, csr: Csr) -> Any:
    return getattr(import_module("scipy.sparse"), kind)(csr[:3], csr.shape)


def _random_state(state: list[Any]) -> Any:
    if not 0 <= state[2] <= 624:  # NumPy would read its key at any position
        raise ValueError("the random state's position is out of range.")
    generator = np.random.RandomState()
    generator.set_state(tuple(state))
    return generator


_DECODERS: dict[str, Callable[[Any], Any]] = {
    "$float": float,
    "$objects": _objects,
    "$own": Own,
    "$csr": _csr,
    "$csr_matrix": lambda parts: _as_scipy("csr_matrix", _csr(parts)),
    "$csr_array": lambda parts: _as_scipy("csr_array", _csr(parts)),
    "$pairs": dict,
    "$tuple": tuple,
    "$set": set,
    "$frozenset": frozenset,
    "$date": date.fromisoformat,
    "$datetime": datetime.fromisoformat,
    "$timedelta": lambda parts: timedelta(*parts),
    "$bytes": bytes.fromhex,
    "$random_state": _random_state,
    "$series": lambda parts: import_module("pandas").Series(parts[2], parts[1], name=parts[0]),
    "$frame": lambda columns: import_module("pandas").concat(columns, axis=1),
}
