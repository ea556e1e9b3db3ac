"""svm-train's flags, and the settings that they stand for."""

from __future__ import annotations

import argparse
import math
import warnings
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._settings import KINDS, Settings
from ..io.libsvm import KERNELS
from ..kernels import BUILT_IN
from ..linear.settings import CLASSIFIER_LOSSES, REGRESSOR_LOSSES, LinearSettings
from . import UsageError
from ._data import Data
from ._output import shows_progress

LINEAR = ("linear_svc", "linear_svr")
CLASSIFIERS = ("c_svc", "nu_svc", "linear_svc")
_LINEAR_ONLY = ("loss", "penalty", "multi_class", "intercept_scaling")
_KERNELS = (*KERNELS, *(name for name in BUILT_IN if name not in KERNELS))


class Number(NamedTuple):
    flag: str
    type: Callable[[str], Any]
    default: Any
    help: str


def gamma(word: str) -> float | str:
    return word if word == "scale" else 0.0 if word == "auto" else float(word)


NUMBERS = {
    "cost": Number("-c", float, 1.0, "C; inf for a hard margin (default: 1)"),
    "nu": Number("-n", float, 0.5, "of nu-svc, one-class, nu-svr (default: 0.5)"),
    "epsilon": Number("-p", float, None, "of the loss (default: 0.1; linear-svr: 0)"),
    "degree": Number("-d", int, 3, "of the poly kernel (default: 3)"),
    "coef0": Number("-r", float, 0.0, "of poly and sigmoid (default: 0)"),
    "gamma": Number("-g", gamma, 0.0, "of the kernel (default: 1/features; or scale)"),
}


def add_problem_arguments(parser: argparse.ArgumentParser, searching: bool = False) -> None:
    """The flags that say which problem is solved, and how exactly. A search has its own numbers."""
    add = parser.add_argument_group("problem").add_argument
    add(
        "-s",
        "--type",
        type=_numbered(KINDS + LINEAR, 5),
        default="c_svc",
        help="0 or c-svc (default), 1 or nu-svc, 2 or one-class, 3 or epsilon-svr, 4 or nu-svr, "
        "linear-svc, linear-svr",
    )
    add(
        "-t",
        "--kernel",
        type=_numbered(_KERNELS, 5),
        help="0 or linear, 1 or poly, 2 or rbf (default), 3 or sigmoid, 4 or precomputed, "
        "laplacian, chi2",
    )
    if searching:
        parser.set_defaults(**{name: number.default for name, number in NUMBERS.items()})
    else:
        for name, number in NUMBERS.items():
            add(
                number.flag, f"--{name}", type=number.type, default=number.default, help=number.help
            )
    add(
        "-e",
        "--tol",
        type=float,
        help="the largest KKT violation (default: 0.001); linear types: duality gap (0.0001)",
    )
    add(
        "-w",
        "--weight",
        nargs=2,
        action="append",
        default=[],
        metavar=("LABEL", "FACTOR"),
        help="multiply a class's C, as in -w1 5 or --weight spam 5 (may be repeated)",
    )
    add("--balanced", action="store_true", help="give all classes the same total weight")
    add("--no-intercept", action="store_true", help="fix the intercept at 0")
    add = parser.add_argument_group("linear-svc and linear-svr").add_argument
    add(
        "--loss",
        type=_numbered(CLASSIFIER_LOSSES + REGRESSOR_LOSSES, 0),
        help="hinge or squared-hinge (default); epsilon-insensitive (default) or "
        "squared-epsilon-insensitive",
    )
    add("--penalty", choices=("l1", "l2"), help="default: l2")
    add(
        "--multi-class",
        type=_numbered(("ovr", "crammer_singer"), 0),
        help="ovr (default) or crammer-singer",
    )
    add("--intercept-scaling", type=float, metavar="X", help="the constant feature (default: 1)")


def add_solver_arguments(parser: argparse.ArgumentParser) -> None:
    """The flags that only training takes. The parser must leave -h free."""
    add = parser.add_argument_group("solver").add_argument
    add("-m", "--cache-size", type=megabytes, default="auto", metavar="MB", help="default: auto")
    add("-h", "--shrinking", type=int, choices=(0, 1), default=1, help="default: 1")
    add("--max-iter", type=int, metavar="N", help="stop after N steps of each problem")
    add("--max-time", type=float, metavar="SECONDS", help="stop then, with a usable model")
    add("--seed", type=int, default=0, help="shuffles folds (default: 0)")


def add_probability_argument(parser: argparse.ArgumentParser, purpose: str) -> None:
    parser.add_argument("-b", type=int, choices=(0, 1), default=0, dest="probability", help=purpose)
    parser.add_argument("--probability", action="store_const", const=1, help="the same as -b 1")


def _numbered(names: Sequence[str], numbered: int) -> Callable[[str], str]:
    """Converts a name, or LIBSVM's number for one of the first few."""
    meanings = {str(k): name for k, name in enumerate(names[:numbered])}
    meanings.update({name.replace("_", "-"): name for name in names})

    def convert(word: str) -> str:
        if (key := word.lower().replace("_", "-")) not in meanings:
            raise argparse.ArgumentTypeError(f"{word!r} is not one of {', '.join(meanings)}")
        return meanings[key]

    return convert


def megabytes(word: str) -> float | str:
    return word if word == "auto" else float(word)


def checked_settings(args: argparse.Namespace) -> Any:
    """`Settings` or `LinearSettings`, but for what depends on the data: see `settings_for`.

    As in svm-train, a flag that the type of SVM does not use is ignored.
    """
    kind = args.type
    given = {name: getattr(args, name) for name in _LINEAR_ONLY}
    _check_family(args)
    given |= {
        "kind": kind,
        "kernel": args.kernel,
        "gamma": args.gamma,
        "degree": args.degree,
        "coef0": args.coef0,
        "C": None if kind in ("nu_svc", "one_class") else args.cost,
        "nu": args.nu if kind in ("nu_svc", "one_class", "nu_svr") else None,
        "epsilon": args.epsilon if kind in ("epsilon_svr", "linear_svr") else None,
        "tol": args.tol,
        "fit_intercept": not args.no_intercept,
        "n_jobs": args.threads,
    }
    if "shrinking" in args:
        given |= {name: getattr(args, name) for name in ("cache_size", "max_iter", "max_time")}
        given |= {"shrinking": bool(args.shrinking), "seed": args.seed % 2**32}
        given["verbose"] = shows_progress(args)
        given["probability"] = bool(getattr(args, "probability", 0)) and kind in CLASSIFIERS
    if kind == "linear_svr":
        given["loss"] = args.loss or REGRESSOR_LOSSES[0]
    family: Any = LinearSettings if kind in LINEAR else Settings
    settings = family(**{key: given[key] for key in family._fields if given.get(key) is not None})
    try:
        settings.check()
    except ValueError as error:
        raise UsageError(str(error)) from None
    if args.balanced and (args.weight or kind not in CLASSIFIERS):
        raise UsageError("--balanced is for classifiers, and cannot be combined with -w.")
    for label, factor in args.weight:
        if not 0 <= _number(factor) < math.inf:
            raise UsageError(f"The weight of class {label.strip()} must be a number, at least 0.")
    return settings


def _check_family(args: argparse.Namespace) -> None:
    """Refuse the options of linear solvers for kernel SVMs, and the reverse."""
    name = args.type.replace("_", "-")
    if args.type not in LINEAR:
        for option in _LINEAR_ONLY:
            if getattr(args, option) is not None:
                flag = "--" + option.replace("_", "-")
                raise UsageError(f"{flag} is for --type linear-svc or linear-svr, not {name}.")
    elif args.kernel not in (None, "linear") or getattr(args, "probability", False):
        raise UsageError(f"{name} has neither kernels nor probabilities. Use c-svc or epsilon-svr.")
    elif args.loss and (args.loss in CLASSIFIER_LOSSES) != (args.type in CLASSIFIERS):
        raise UsageError(f"{name} cannot use the loss {args.loss}.")


def settings_for(settings: Any, args: argparse.Namespace, data: Data) -> Any:
    """Fill in the default gamma and the class weights."""
    if args.type not in LINEAR and settings.gamma == 0:
        # svm-train counts features by the largest index, even if index 0 is used.
        settings = settings._replace(gamma=1 / max(data.X.shape[1] - (data.first_index == 0), 1))
    return settings._replace(class_weight=class_weight(args, data))


def class_weight(args: argparse.Namespace, data: Data) -> Any:
    if args.balanced or not args.weight:
        return "balanced" if args.balanced else None
    if args.type not in CLASSIFIERS or args.type == "nu_svc":
        warnings.warn(f"-w is ignored for {args.type}, as in svm-train.", stacklevel=1)
        return None
    assert data.y is not None
    weights = dict.fromkeys(np.unique(data.y).tolist(), 1.0)
    for word, factor in args.weight:
        label = word.strip() if data.y.dtype.kind == "U" else _number(word)
        if label in weights:
            weights[label] *= float(factor)
        else:
            warnings.warn(f"-w names the class {word.strip()}, which no row has.", stacklevel=1)
    return weights


def _number(word: str) -> float:
    try:
        return float(word)
    except ValueError:
        return math.nan
