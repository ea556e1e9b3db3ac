"""Opening files: compressed input, standard streams, and output that is whole or absent."""

from __future__ import annotations

import os
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import IO, Any

Path = str | os.PathLike[str]
Source = Path | int | IO[Any]
"""A path, "-" for standard input, a file descriptor or an open file."""

_CODECS = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma"}


def split_name(path: Path) -> tuple[str, str]:
    """The suffixes that give a file's format and compression, in lower case; "" for none."""
    stem, suffix = os.path.splitext(os.fspath(path).lower())
    return (os.path.splitext(stem)[1], suffix) if suffix in _CODECS else (suffix, "")


def display_name(source: Source) -> str:
    """What an error message calls the source."""
    if isinstance(source, (str, os.PathLike)):
        return "standard input" if source == "-" else os.fspath(source)
    name = getattr(source, "name", None)
    return name if isinstance(name, str) and name else "input"


@contextmanager
def open_input(source: Source) -> Iterator[IO[Any]]:
    """The source as a stream, decompressed if its name asks for that. An open file stays open."""
    if isinstance(source, int):
        with open(source, "rb", closefd=False) as stream:
            yield stream
    elif not isinstance(source, (str, os.PathLike)):
        if not hasattr(source, "read"):
            raise TypeError(f"Expected a path, a file descriptor or an open file. Got {source!r}.")
        yield source
    elif source == "-":
        yield sys.stdin.buffer
    elif compression := split_name(source)[1]:
        from lzma import LZMAError
        from zlib import error as ZlibError

        with import_module(_CODECS[compression]).open(source, "rb") as stream:
            try:
                yield stream
            except (EOFError, LZMAError, ZlibError, OSError) as error:
                raise ValueError(f"{source}: cannot be decompressed: {error}") from None
    else:
        with open(source, "rb") as stream:
            yield stream


@contextmanager
def atomic_output(path: Path) -> Iterator[IO[bytes]]:
    """A stream whose contents replace the file only once they are all on disk.

    An error, a kill or a full disk leaves the old file whole. The new file takes the old one's
    permissions, and a symbolic link is followed. A pipe or a device is written directly.
    """
    try:
        old_mode = os.stat(path).st_mode
    except FileNotFoundError:
        old_mode = None
    if old_mode is not None and not stat.S_ISREG(old_mode):
        with open(path, "wb") as stream:
            yield stream
        return
    target = os.path.realpath(path)
    draft = os.path.join(os.path.dirname(target), f".fastsvm-{os.urandom(6).hex()}.tmp")
    mode = 0o666 if old_mode is None else stat.S_IMODE(old_mode)
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        if old_mode is not None:
            os.chmod(draft, mode)  # the umask may have taken bits away
        os.replace(draft, target)
    except BaseException as error:
        with suppress(OSError):
            os.unlink(draft)
        if isinstance(error, OSError) and error.errno and error.filename in (None, draft):
            error.filename = os.fspath(path)
        raise


@contextmanager
def open_output(path: Path) -> Iterator[IO[bytes]]:
    """`atomic_output`, compressed if the name asks for that; "-" is standard output."""
    if path == "-":
        sys.stdout.flush()
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    with atomic_output(path) as stream:
        if compression := split_name(path)[1]:
            with import_module(_CODECS[compression]).open(stream, "wb") as compressed:
                yield compressed
        else:
            yield stream
