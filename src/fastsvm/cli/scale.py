"""Scale each feature of an svmlight file to a range, as svm-scale does.

  fastsvm scale -s ranges train.txt > train.scaled
  fastsvm scale -r ranges test.txt > test.scaled

`fastsvm train --scale` keeps the scaling inside the model instead, and also takes tables.
"""

from __future__ import annotations

import argparse
import math
import warnings

import numpy as np

from ..io._files import display_name, open_input, open_output
from ..io.scaling import Scaling, TargetScaling, read_ranges, write_ranges
from ..io.svmlight import Rows, read_rows, row_blocks, write_rows
from . import Exit, UsageError
from ._data import format_of, warn_if_densified
from ._output import add_run_arguments, check_destination, report

_VALUES_AT_ONCE = 1 << 20  # scaling can fill in a sparse matrix, so it is done block by block


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [options] DATA"
    add = parser.add_argument
    add("data", metavar="DATA", help="svmlight text, possibly compressed; - for standard input")
    add("-o", "--output", default="-", metavar="FILE", help="default: standard output")
    add("-l", "--lower", type=float, default=-1.0, help="of each feature (default: -1)")
    add("-u", "--upper", type=float, default=1.0, help="of each feature (default: 1)")
    add(
        "-y",
        "--target-range",
        type=float,
        nargs=2,
        metavar=("LOWER", "UPPER"),
        help="scale the targets too",
    )
    ranges = parser.add_mutually_exclusive_group()
    ranges.add_argument("-s", "--save", metavar="FILE", help="write the ranges to a file")
    ranges.add_argument(
        "-r", "--restore", metavar="FILE", help="use the ranges and limits in a file"
    )
    add(
        "--digits",
        type=int,
        choices=range(1, 18),
        default=0,
        metavar="N",
        help="round features to N significant digits; svm-scale keeps 6 (default: all)",
    )
    add_run_arguments(parser)


def run(args: argparse.Namespace) -> Exit:
    for lower, upper in filter(None, [(args.lower, args.upper), args.target_range]):
        if not -math.inf < lower < upper < math.inf:
            raise UsageError(f"The lower limit, {lower:g}, must be below the upper, {upper:g}.")
    if format_of(args.data) != "svmlight":
        raise UsageError("scale reads svmlight text. For other data, use 'fastsvm train --scale'.")
    check_destination(args.output, args.data, args.save, args.restore)
    if args.save:
        check_destination(args.save, args.data)
    name = display_name(args.data)
    with open_input(args.data) as stream:
        rows = read_rows(stream, name, first_index=0, queries=True, n_jobs=args.threads)
    if not len(rows.labels):
        raise ValueError(f"{name} has no rows.")

    scaling = _choose_scaling(args, rows)
    y = rows.labels if scaling.target is None else scaling.target.apply(rows.labels)
    if not args.quiet:
        warn_if_densified(scaling, rows.X, "-l 0")
    if args.save:
        write_ranges(scaling, args.save, first_index=0)
    per_row = len(scaling.filled()[0]) + len(rows.X.data) // len(y) + 1
    with open_output(args.output) as stream:
        for part, X in row_blocks(rows.X, _VALUES_AT_ONCE // per_row):
            options = {"queries": rows.queries[part], "digits": args.digits, "n_jobs": args.threads}
            write_rows(stream, y[part], scaling.apply(X), 0, **options)
    fields = {"rows": len(y), "scaled_features": scaling.size}
    report(args, [], fields, beside_data=args.output == "-")
    return Exit.OK


def _choose_scaling(args: argparse.Namespace, rows: Rows) -> Scaling:
    if args.restore:
        scaling = read_ranges(args.restore)
        unseen = rows.X.indices[~np.isin(rows.X.indices, scaling.columns)]
        if len(unseen):
            warnings.warn(
                f"{len(np.unique(unseen))} feature(s), such as index {unseen[0]}, were absent or "
                f"constant when {args.restore} was made, and are scaled to 0.",
                stacklevel=1,
            )
    else:
        scaling = Scaling.fit(rows.X, args.lower, args.upper)
    if args.target_range and scaling.target is None:
        lower, upper = args.target_range
        target = TargetScaling(lower, upper, rows.labels.min(), rows.labels.max())
        return scaling._replace(target=target)
    return scaling
