"""What the commands share in their output: results as text or JSON, and checks of file names."""

from __future__ import annotations

import argparse
import errno
import json
import os
import sys
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._dual import Floats
from .._json import json_ready
from . import UsageError


def add_run_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("running")
    group.add_argument("-q", "--quiet", action="store_true", help="print only warnings and errors")
    group.add_argument("--json", action="store_true", help="print the result as one JSON object")
    group.add_argument(
        "-j", "--threads", type=positive_integer, metavar="N", help="default: every usable core"
    )


def positive_integer(word: str) -> int:
    if not word.isdecimal() or int(word) == 0:
        raise argparse.ArgumentTypeError(f"{word.strip()!r} is not a positive whole number")
    return int(word)


def shows_progress(args: argparse.Namespace) -> bool:
    return not args.quiet and sys.stderr.isatty()


def report(
    args: argparse.Namespace,
    lines: Iterable[str],
    fields: dict[str, Any],
    beside_data: bool = False,
) -> None:
    """Print a result. It goes to standard error if standard output carries data."""
    stream = sys.stderr if beside_data else sys.stdout
    if args.json:
        print(json.dumps(json_ready(fields)), file=stream)
    elif not args.quiet:
        stream.writelines(line + "\n" for line in lines)


def check_destination(path: str, *others: str | None) -> None:
    """Refuse, before any work is done, a file that cannot be written or is one of `others`."""
    if path == "-":
        return
    for other in filter(None, others):
        both_exist = os.path.isfile(path) and os.path.isfile(other)
        same_name = not os.path.exists(path) and os.path.realpath(path) == os.path.realpath(other)
        if os.path.samefile(path, other) if both_exist else same_name:
            raise UsageError(f"Writing {path} would overwrite another file of this command.")
    folder = os.path.dirname(os.path.realpath(path))
    if os.path.isdir(path):
        code = errno.EISDIR
    elif os.path.exists(path) and not os.path.isfile(path):
        return  # a pipe or a device
    elif not os.path.isdir(folder):
        code = errno.ENOENT
    elif not all(os.access(name, os.W_OK) for name in (folder, path) if os.path.exists(name)):
        code = errno.EACCES
    else:
        return
    raise OSError(code, os.strerror(code), path)


def accuracy(predicted: NDArray[Any], y: NDArray[Any]) -> dict[str, Any]:
    correct = int(np.count_nonzero(predicted == y))
    return {"accuracy": correct / len(y), "correct": correct}


def regression_errors(predicted: Floats, y: Floats) -> dict[str, Any]:
    with np.errstate(all="ignore"):
        u, v = predicted - predicted.mean(), y - y.mean()
        return {
            "mean_squared_error": np.mean((predicted - y) ** 2),
            "squared_correlation": np.mean(u * v) ** 2 / (np.mean(u * u) * np.mean(v * v)),
        }
