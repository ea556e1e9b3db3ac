"""The .fsvm format, as docs/model-files.md specifies it, without scikit-learn.

Every release must read every earlier version, so the names of fields are spelled out here and in
`_fsvm_models`, never taken from a class. A change that an older reader would misread, or would
silently drop, raises `_archive.VERSION`.
"""

from __future__ import annotations

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import IO, Any, NamedTuple

import numpy as np

from .._checks import check_run_options
from .._dual import Floats
from ..linear.pegasos import Walk
from . import _archive, _fsvm_models
from ._fields import Fields
from ._files import Path, display_name, open_input, open_output
from .libsvm import DENSITY_MARKS
from .scaling import Scaling

File = Path | IO[bytes]


class EstimatorState(NamedTuple):
    """What an estimator has beyond its model. The command line needs none of it."""

    name: str
    parameters: dict[str, Any]
    """The constructor's arguments, which may have changed since the fit."""
    attributes: dict[str, Any]
    """Public fitted attributes that the model does not determine."""
    walk: Walk | None = None


class Contents(NamedTuple):
    """A model, together with the way from a data file to its columns."""

    model: Any
    first_index: int = 1
    """The svmlight index of the model's column 0."""
    columns: list[str] | None = None
    target: str | None = None
    scaling: Scaling | None = None
    laplace_scale: float | None = None
    density_marks: Floats | None = None
    estimator: EstimatorState | None = None


def write(contents: Contents, file: File) -> None:
    """Write the file, atomically if given a path. What `read` would refuse is not written."""
    scaling, state = contents.scaling, contents.estimator
    document = {
        "model": _fsvm_models.describe(contents.model),
        "first_index": contents.first_index,
        "feature_names": contents.columns,
        "target_name": contents.target,
        "scaling": scaling
        and {
            "lower": scaling.lower,
            "upper": scaling.upper,
            "columns": scaling.columns,
            "minimum": scaling.minimum,
            "maximum": scaling.maximum,
        },
        "laplace_scale": contents.laplace_scale,
        "density_marks": contents.density_marks,
        "estimator": state and _describe_estimator(state),
    }
    try:
        _contents(Fields(document), _fsvm_models.own_code(contents.model))
    except ValueError as error:
        raise ValueError(f"The model cannot be saved: {error}") from None
    with open_output(file) if isinstance(file, (str, os.PathLike)) else nullcontext(file) as stream:
        if isinstance(stream, io.BufferedWriter) and stream.mode != "ab" and stream.seekable():
            _archive.write(document, stream)
        else:  # a ZIP writer seeks back, which a compressor, say, offers but cannot do
            _archive.write(document, whole := io.BytesIO())
            stream.write(whole.getbuffer())


def read(file: File, *, kernel: Any = None, loss: Any = None) -> Contents:
    """Read and check a file. `kernel` and `loss` are the user's own, if the model had such."""
    with open_input(file) as stream, naming(file):
        if not isinstance(stream, io.BufferedReader) or not stream.seekable() or stream.tell():
            stream = io.BytesIO(stream.read())
        return _contents(Fields(_archive.read(stream)), {"kernel": kernel, "loss": loss})


@contextmanager
def naming(file: File) -> Iterator[None]:
    """Put the file's name in front of the reason for refusing it."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{display_name(file)}: {error}") from None


def _contents(document: Fields, own: dict[str, Any]) -> Contents:
    model = _fsvm_models.build(document.section("model"), own)
    width = _fsvm_models.n_features(model)
    extras: dict[str, Any] = {}
    if "feature_names" in document:
        names = extras["columns"] = document.get("feature_names", list)
        named = len(names) == width and all(isinstance(name, str) for name in names)
        document.require(named, "feature_names", f"must be {width} strings")
    if "target_name" in document:
        extras["target"] = document.get("target_name", str)
    if "scaling" in document:
        extras["scaling"] = _scaling(document.section("scaling"), width or 0)
    if "laplace_scale" in document:
        extras["laplace_scale"] = document.real("laplace_scale", low=0)
    if "density_marks" in document:
        extras["density_marks"] = document.reals("density_marks", DENSITY_MARKS)
    if "estimator" in document:
        extras["estimator"] = _estimator(document.section("estimator"), model, own)
    return Contents(model, document.integer("first_index", high=1), **extras)


def _scaling(fields: Fields, width: int) -> Scaling:
    columns = fields.integers("columns", None, below=width)
    ranges = fields.reals("minimum", len(columns)), fields.reals("maximum", len(columns))
    return Scaling(fields.real("lower"), fields.real("upper"), columns, *ranges).checked()


def _describe_estimator(state: EstimatorState) -> dict[str, Any]:
    walk = state.walk
    return {
        "class": state.name,
        "parameters": _fsvm_models.without_code(state.parameters),
        "attributes": state.attributes,
        "descent": walk
        and {
            "current": walk.current,
            "mean": walk.mean,
            "steps": walk.steps,
            "centre": walk.centre,
            "spread": walk.spread,
            "rows_seen": walk.rows_seen,
        },
    }


def _estimator(fields: Fields, model: Any, own: dict[str, Any]) -> EstimatorState:
    walk = None
    if "descent" in fields:
        fields.require(hasattr(model, "coef"), "descent", "is only for linear models")
        descent, (count, width) = fields.section("descent"), model.coef.shape
        descent.require(descent.real("spread") > 0, "spread", "must be positive")
        walk = Walk(
            np.ascontiguousarray(descent.reals("current", count, width + 1)),
            np.ascontiguousarray(descent.reals("mean", count, width + 1)),
            descent.integers("steps", count, below=2**62),
            descent.reals("centre", width),
            descent.real("spread"),
            descent.integer("rows_seen"),
        )
    parameters = _fsvm_models.with_code(fields.get("parameters", dict), own)
    check_run_options(parameters.get("n_jobs"), None, False)  # the others wait for the next fit
    return EstimatorState(
        fields.get("class", str), parameters, fields.get("attributes", dict), walk
    )
