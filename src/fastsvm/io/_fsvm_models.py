"""The `model` field of a .fsvm file: from a model to plain values, and back with every check."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _checks
from .._control import Control, Status
from .._dual import Floats
from .._model import Model, Record
from .._settings import CLASSIFIERS, Settings
from ..kernels import BUILT_IN, CompiledKernel, Kernel, kernel_name
from ..linear.model import LinearModel, Report
from ..linear.settings import LinearSettings
from ._archive import Own
from ._fields import Fields

_SHARED = "loss C epsilon fit_intercept class_weight seed tol max_iter max_time n_jobs verbose"
_SETTINGS = {
    Settings: "kind kernel gamma degree coef0 nu delta quantile probability shrinking cache_size "
    + _SHARED,
    LinearSettings: f"penalty multi_class intercept_scaling dual {_SHARED}",
}
"""The settings of version 1. One that a class has gained since then takes its default, and one that
it has lost is passed over."""
_OWN_CODE = ("kernel", "loss")
_OWN_KERNELS = ("callable", "compiled")
_PROBE_ROWS = 4
_PROBE_TOLERANCE = 1e-4  # a user's kernel may compute in float32, on another machine


def describe(model: Any) -> dict[str, Any]:
    if isinstance(model, LinearModel):
        return _describe_linear(model)
    return _describe_kernel(model)


def build(fields: Fields, own: dict[str, Any]) -> Any:
    """The model. `own` has the user's kernel and loss, or None for each."""
    for name, given in own.items():
        if given is not None and not isinstance(fields.get("settings", dict).get(name), Own):
            raise ValueError(f"the model has no {name} of your own, so leave out {name}=.")
    if fields.choice("type", ("kernel", "linear")) == "linear":
        return _build_linear(fields)
    return _build_kernel(fields, own)


def n_features(model: Any) -> int | None:
    """None if the samples are not rows of a matrix."""
    shape = model.coef.shape if isinstance(model, LinearModel) else model.shape_fit
    return int(shape[1]) if len(shape) == 2 else None


def own_code(model: Any) -> dict[str, Any]:
    return _code_in(model.settings._asdict())


def _code_in(parameters: dict[str, Any]) -> dict[str, Any]:
    return {
        name: value
        for name, value in parameters.items()
        if name in _OWN_CODE and not (value is None or isinstance(value, str))
    }


def without_code(parameters: dict[str, Any]) -> dict[str, Any]:
    """The parameters, with a mere description of the user's kernel or loss."""

    def description(code: Any) -> str:
        if isinstance(code, CompiledKernel):
            return repr(code)
        return str(getattr(code, "__qualname__", type(code).__qualname__))

    return parameters | {key: Own(description(code)) for key, code in _code_in(parameters).items()}


def with_code(parameters: dict[str, Any], own: dict[str, Any]) -> dict[str, Any]:
    wanted = {name: value for name, value in parameters.items() if isinstance(value, Own)}
    for name, value in wanted.items():
        if own.get(name) is None:
            raise ValueError(
                f"the model uses a {name} of your own, {value.description!r}, and a .fsvm file "
                f"holds no code. In Python, pass it again: fastsvm.load(path, {name}=...)."
            )
    return parameters | {name: own[name] for name in wanted}


def _describe_settings(settings: Any) -> dict[str, Any]:
    names = _SETTINGS[type(settings)].split()
    return without_code({name: getattr(settings, name) for name in names})


def _settings(fields: Fields, cls: Any, own: dict[str, Any]) -> Any:
    values, names = fields.get("settings", dict), _SETTINGS[cls].split()
    missing = [name for name in names if name not in values]
    fields.require(not missing, "settings", f"lacks {', '.join(missing)}")
    kept = {name: values[name] for name in names if name in cls._fields}
    settings = cls(**with_code(kept, own))
    settings.check()
    fields.section("settings").integer("seed")
    return settings


def _classes(fields: Fields, expected: bool) -> NDArray[Any] | None:
    if not expected:
        fields.require("classes" not in fields, "classes", "is only for classifiers")
        return None
    classes = fields.array("classes", (None,))
    try:
        distinct = len(np.unique(classes)) if classes.dtype.kind != "O" else len(set(classes))
    except TypeError:
        distinct = 0
    fields.require(2 <= distinct == len(classes), "classes", "needs two or more distinct labels")
    return classes


def _status(fields: Fields, count: int | None) -> NDArray[np.int8]:
    status = fields.integers("status", count, below=len(Status))
    fields.require(len(status), "status", "is empty")
    return status.astype(np.int8)


def _describe_linear(model: LinearModel) -> dict[str, Any]:
    report = model.report
    return {
        "type": "linear",
        "settings": _describe_settings(model.settings),
        "classes": model.classes,
        "coef": model.coef,
        "intercept": model.intercept,
        "duals": model.duals,
        "training": report
        and {"status": report.status, "iterations": report.iterations, "gap": report.gap},
    }


def _build_linear(fields: Fields) -> LinearModel:
    settings = _settings(fields, LinearSettings, {})
    classes = _classes(fields, settings.classifies)
    count = 1 if classes is None or len(classes) == 2 else len(classes)
    coef = fields.matrix("coef", count, None)
    usable = coef.shape[1] > 0 and not isinstance(coef, _checks.Csr)
    fields.require(usable, "coef", "must be an array or a SciPy matrix with a column or more")
    report = duals = None
    if "training" in fields:
        training = fields.section("training")
        status = _status(training, None)
        gap = training.reals("gap", len(status), finite=False)
        report = Report(status, training.integers("iterations", len(status)), gap)
    if "duals" in fields:
        duals = fields.reals("duals", count, None)
    return LinearModel(settings, coef, fields.reals("intercept", count), classes, report, duals)


def _describe_kernel(model: Model) -> dict[str, Any]:
    kernel, record, vectors = model.kernel, model.record, model.vectors
    if kernel.name != "callable" and hasattr(vectors, "tocsr"):
        vectors = _checks.canonical_csr(vectors)
        vectors = _checks.Csr(vectors.data, vectors.indices, vectors.indptr, vectors.shape)
    return {
        "type": "kernel",
        "settings": _describe_settings(model.settings),
        "kernel": {
            "name": kernel.name,
            "gamma": kernel.gamma,
            "coef0": kernel.coef0,
            "degree": kernel.degree,
            "probe": _probe(model) if kernel.name in _OWN_KERNELS else None,
        },
        "training_shape": np.array(model.shape_fit, np.int64),
        "classes": model.classes,
        "class_weight": model.class_weight,
        "n_support": model.n_support,
        "support": model.support,
        "support_vectors": vectors,
        "dual_coef": model.dual_coef,
        "intercept": model.intercept,
        "probability": None
        if model.prob_a is None
        else {"a": model.prob_a, "b": model.prob_b, "decides": not model.always_votes},
        "training": record
        and {
            "status": record.status,
            "iterations": record.iterations,
            "violation": record.violation,
            "objective": record.objective,
            "rho": record.rho,
            "epsilon": record.epsilon,
            "kernel_values": record.kernel_values,
            "history": record.history,
        },
    }


def _build_kernel(fields: Fields, own: dict[str, Any]) -> Model:
    settings = _settings(fields, Settings, own)
    kernel = _kernel(fields.section("kernel"), settings.kernel)
    classes = _classes(fields, settings.kind in CLASSIFIERS)
    groups = 1 if classes is None else len(classes)
    problems = max(1, groups * (groups - 1) // 2)
    shape = tuple(fields.integers("training_shape", None).tolist())
    sound = len(shape) == 2 and shape[1] > 0 if kernel.name != "callable" else len(shape) > 0
    fields.require(sound, "training_shape", "must be a number of rows and one of columns")
    support = fields.integers("support", None, below=shape[kernel.name == "precomputed"])
    count = len(support)
    n_support = fields.integers("n_support", groups, below=count + 1)
    fields.require(n_support.sum() == count, "n_support", f"must add up to {count}")
    model = Model(
        settings,
        kernel,
        support,
        _vectors(fields, kernel.name, count, shape),
        fields.reals("dual_coef", max(1, groups - 1), count),
        fields.reals("intercept", problems),
        n_support,
        shape,
        classes,
    )
    if "class_weight" in fields:
        model.class_weight = fields.reals("class_weight", groups)
    if "probability" in fields:
        fields.require(classes is not None, "probability", "is only for classifiers")
        sigmoids = fields.section("probability")
        model.prob_a, model.prob_b = sigmoids.reals("a", problems), sigmoids.reals("b", problems)
        model.always_votes = not sigmoids.get("decides", bool)
    if "training" in fields:
        model.record = _record(fields.section("training"), problems)
    if kernel.name in _OWN_KERNELS:
        _check_same_kernel(model, fields.section("kernel"))
    return model


def _kernel(fields: Fields, parameter: Any) -> Kernel:
    name = fields.choice("name", BUILT_IN + _OWN_KERNELS)
    if name != kernel_name(parameter):
        raise ValueError(f"the model's kernel is {name}, not {kernel_name(parameter)}.")
    numbers = fields.real("gamma", low=0), fields.real("coef0")
    source = parameter if name in _OWN_KERNELS else None
    return Kernel(name, *numbers, fields.integer("degree", high=2**31 - 1), source)


def _vectors(fields: Fields, kernel: str, count: int, shape: tuple[int, ...]) -> Any:
    name = "support_vectors"
    if kernel == "precomputed":
        return None
    if kernel == "callable":
        samples = fields.get(name)
        sized = len(samples.shape) if hasattr(samples, "shape") else isinstance(samples, list)
        fields.require(sized and _checks.n_rows(samples) == count, name, f"needs {count} samples")
        return samples
    vectors = fields.matrix(name, count, shape[1])
    if kernel == "chi2":
        fields.require(_checks.stored_values(vectors).min(initial=0) >= 0, name, "is negative")
    return vectors


def _record(fields: Fields, problems: int) -> Record:
    def measure(name: str) -> Floats:
        return fields.reals(name, problems, finite=False)

    return Record(
        status=_status(fields, problems),
        iterations=fields.integers("iterations", problems),
        violation=measure("violation"),
        objective=measure("objective"),
        rho=measure("rho"),
        epsilon=measure("epsilon"),
        kernel_values=fields.integer("kernel_values"),
        history=fields.get("history", list) if "history" in fields else None,
    )


def _probe(model: Model) -> Floats:
    """The kernel's values among the first few support vectors: a fingerprint of the function."""
    rows = np.arange(min(_PROBE_ROWS, len(model.support)))
    if not len(rows):
        return np.empty((0, 0))
    few = _checks.take_rows(model.vectors, rows)
    return model.kernel.block(few, few, Control())


def _check_same_kernel(model: Model, fields: Fields) -> None:
    found = _probe(model)
    saved = fields.reals("probe", *found.shape)
    difference = np.abs(found - saved).max(initial=0)
    if difference > _PROBE_TOLERANCE * np.abs(saved).max(initial=0):
        raise ValueError(
            "this is not the kernel that the model was trained with: its values on the support "
            f"vectors differ by {difference:.3g}."
        )
