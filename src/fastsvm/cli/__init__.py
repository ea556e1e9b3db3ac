"""The `fastsvm` command.

Each subcommand is a module with `add_arguments(parser)` and `run(args) -> Exit`, and its docstring
is its help. Only the one that runs is imported.
"""

from __future__ import annotations

import argparse
import os
import re
import sys
import warnings
from collections.abc import Sequence
from enum import IntEnum
from importlib import import_module
from typing import NoReturn

COMMANDS = {
    "train": "train a model, or cross-validate; replaces svm-train",
    "predict": "apply a model to data; replaces svm-predict",
    "tune": "find the best C and gamma, and train with them; replaces grid.py and easy.py",
    "scale": "scale each feature to a range; replaces svm-scale",
    "diagnose": "check that a model is optimal for its training data",
}


class Exit(IntEnum):
    OK = 0
    FAILED = 1
    USAGE = 2
    NOT_OPTIMAL = 3
    INTERRUPTED = 130  # as a shell reports SIGINT
    CLOSED_PIPE = 141  # and SIGPIPE


class UsageError(Exception):
    """The command's options are wrong, whatever the files hold."""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}. See '{self.prog} --help'.")


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit code. Errors and warnings take one line each."""
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: _complain("warning", message)
            code = _run(list(sys.argv[1:] if argv is None else argv))
            sys.stdout.flush()
            return code
    except UsageError as error:
        _complain("error", error)
        return Exit.USAGE
    except KeyboardInterrupt:
        _complain("error", "interrupted.")
        return Exit.INTERRUPTED
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return Exit.CLOSED_PIPE
    except OSError as error:
        _complain("error", f"{error.filename}: {error.strerror}." if error.filename else error)
    except MemoryError:
        _complain("error", "out of memory.")
    except (ValueError, TypeError, OverflowError, ImportError) as error:
        _complain("error", error)
    return Exit.FAILED


def _run(argv: list[str]) -> Exit:
    parser = _Parser(
        prog="fastsvm",
        description="Exact support vector machines. Takes LIBSVM's files and flags.",
        epilog="Exit codes: 0 done, 1 failed, 2 wrong options, 3 the model is not optimal.",
    )
    parser.add_argument("--version", action="store_true", help="print the version and exit")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(
            name,
            help=summary,
            add_help=False,  # -h is svm-train's shrinking
            allow_abbrev=False,
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        if argv[:1] == [name]:
            module = import_module(f".{name}", __name__)
            command.description = module.__doc__
            module.add_arguments(command)
            command.add_argument("--help", action="help", help="print this and exit")
            if argv[1:] == ["-h"]:
                argv[1] = "--help"
            return Exit(module.run(command.parse_intermixed_args(_for_argparse(argv[1:]))))
    if not parser.parse_args(argv).version:
        parser.error("name a command: " + ", ".join(COMMANDS))
    from importlib.metadata import version

    print("fastsvm", version("fastsvm"))
    return Exit.OK


def _for_argparse(argv: list[str]) -> list[str]:
    """Respell what argparse cannot take: LIBSVM's `-wLABEL`, and values such as -1e-3."""
    words: list[str] = []
    for place, word in enumerate(argv):
        if word == "--":
            return words + argv[place:]
        if word.startswith("-w") and word != "-w":
            words += ["-w", " " + word[2:]]
        else:
            words.append(" " + word if re.match(r"-\.?\d", word) else word)
    return words


def _complain(level: str, message: object) -> None:
    print(f"fastsvm: {level}:", *str(message).split(), file=sys.stderr)
