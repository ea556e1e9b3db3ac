"""LIBSVM's model files: a header of `key values` lines, then `SV` and a line for each vector."""

from __future__ import annotations

import io
import math
from dataclasses import replace
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._checks import Csr, take_rows
from .._dual import Floats, Integers
from .._model import Model
from .._problems import class_pairs
from .._settings import CLASSIFIERS, KINDS, Settings
from ..kernels import Kernel
from ._files import Path, display_name, open_input, open_output
from .svmlight import read_rows, write_rows

KERNELS = {
    "linear": (),
    "poly": ("degree", "gamma", "coef0"),
    "rbf": ("gamma",),
    "sigmoid": ("gamma", "coef0"),
    "precomputed": (),
}
"""LIBSVM's kernels, in the order of its numbers, each with its parameters."""
DENSITY_MARKS = 10
_KERNEL_WORDS = {name: "polynomial" if name == "poly" else name for name in KERNELS}
_KEYS = "svm_type kernel_type degree gamma coef0 nr_class total_sv rho label probA probB"
_KEYS += " prob_density_marks nr_sv"
_LARGEST_INT = 2**31 - 1


class LibsvmFile(NamedTuple):
    """A model, with its classes in the file's order, and what else the file holds."""

    model: Model
    laplace_scale: float | None = None
    """Of a regression's errors."""
    density_marks: Floats | None = None
    """The scores at which a one-class model's probability steps up by a tenth."""


def obstacle(kernel: Any, classes: NDArray[Any] | None) -> str | None:
    """What a LIBSVM file could not hold of a model with this kernel and these classes."""
    if not (isinstance(kernel, str) and kernel in KERNELS):
        return f"the kernel {kernel!r}"
    if classes is not None and classes.dtype.kind not in "biuf":
        return "text labels"
    for label in () if classes is None else classes.tolist():
        if label != int(label) or not -_LARGEST_INT - 1 <= label <= _LARGEST_INT:
            return f"the label {label!r}, which is not a 32-bit integer"
    return None


def write_model(contents: LibsvmFile, path: Path, first_index: int = 1) -> None:
    """Write the model at full precision. Its column 0 gets the index `first_index`."""
    model, kernel = contents.model, contents.model.kernel
    if unfit := obstacle(kernel.name, model.classes):
        raise ValueError(f"A LIBSVM model file cannot hold {unfit}. Save a .fsvm file instead.")
    classes, count = model.classes, len(model.support)
    header = {
        "svm_type": model.kind,
        "kernel_type": _KERNEL_WORDS[kernel.name],
        **{name: getattr(kernel, name) for name in KERNELS[kernel.name]},
        "nr_class": 2 if classes is None else len(classes),
        "total_sv": count,
        "rho": -model.intercept,
        "label": None if classes is None else classes.astype(np.int64),
        "probA": contents.laplace_scale if classes is None else model.prob_a,
        "probB": model.prob_b,
        "prob_density_marks": contents.density_marks,
        "nr_sv": None if classes is None else model.n_support,
    }
    lines = [
        " ".join([key, *map(str, np.ravel(values).tolist())])
        for key, values in header.items()
        if values is not None
    ]
    vectors = model.vectors
    if kernel.name == "precomputed":  # a vector is its serial number, under index 0
        vectors, first_index = model.support[:, None] + 1.0, 0
    with open_output(path) as stream:
        stream.write("\n".join([*lines, "SV\n"]).encode())
        write_rows(stream, model.dual_coef.T, vectors, first_index)


def read_model(path: Path, first_index: int = 1, n_features: int | None = None) -> LibsvmFile:
    """Read and check a model. It is as wide as `n_features` or else its largest index.

    The file has no training rows, so `support` merely counts the vectors, unless they are
    precomputed. Nor has it C, nu or epsilon, which take their defaults.
    """
    name = display_name(path)
    with open_input(path) as stream:
        text = stream.read()
    if text.startswith(b"PK\x03\x04"):
        raise ValueError(
            f"{name} is a ZIP archive, not a LIBSVM model file. If fastsvm.save wrote it, "
            "fastsvm.load reads it, and the command line does once its name ends in .fsvm."
        )
    stream = io.BytesIO(text)
    header = _Header(stream, name)
    kind = header.word("svm_type", {kind: kind for kind in KINDS})
    kernel_name = header.word("kernel_type", {word: key for key, word in _KERNEL_WORDS.items()})
    parameters: dict[str, Any] = {
        key: int(header.integers(key, 1)[0]) if key == "degree" else float(header.reals(key, 1)[0])
        for key in KERNELS[kernel_name]
    }
    if parameters.get("gamma", 0) < 0:
        raise header.fault("gamma", "must not be negative")
    n_classes, count = (int(header.integers(key, 1)[0]) for key in ("nr_class", "total_sv"))
    if n_classes < 2 or (n_classes > 2 and kind not in CLASSIFIERS):
        raise header.fault("nr_class", f"cannot be {n_classes} in a {kind} model")
    intercept = -header.reals("rho", n_classes * (n_classes - 1) // 2)

    classes = prob_a = prob_b = laplace_scale = density_marks = None
    n_support = np.array([count])
    if kind in CLASSIFIERS:
        classes = header.integers("label", n_classes, lowest=-_LARGEST_INT - 1).astype(np.float64)
        n_support = header.integers("nr_sv", n_classes)
        if len(set(classes.tolist())) < n_classes:
            raise header.fault("label", "names a class twice")
        if n_support.sum() != count:
            raise header.fault("nr_sv", f"does not add up to total_sv, {count}")
        if header.has("probA") or header.has("probB"):
            prob_a, prob_b = (header.reals(key, len(intercept)) for key in ("probA", "probB"))
    elif kind == "one_class" and header.has("prob_density_marks"):
        density_marks = header.reals("prob_density_marks", DENSITY_MARKS)
    elif kind != "one_class" and header.has("probA"):
        laplace_scale = float(header.reals("probA", 1)[0])

    if not text.endswith((b"\n", b"\r")):
        raise ValueError(
            f"{name} is cut short: its last line has no line end. If it is whole, add one."
        )
    precomputed = kernel_name == "precomputed"
    rows = read_rows(
        stream,
        name,
        first_index=0 if precomputed else first_index,
        n_features=1 if precomputed else n_features,
        labels_per_row=n_classes - 1,
        lines_before=header.length,
    )
    if rows.X.shape[0] != count:
        raise header.fault("total_sv", f"is {count}, but {rows.X.shape[0]} vectors follow")
    support, width = np.arange(count), rows.X.shape[1]
    if precomputed:
        support = serial_rows(rows.X.data, count, n_features or _LARGEST_INT, name)
        width = n_features or int(support.max(initial=0)) + 1
    model = Model(
        Settings(kind, kernel_name, probability=prob_a is not None, **parameters),
        Kernel(kernel_name, **parameters),
        support,
        None if precomputed else rows.X,
        np.ascontiguousarray(rows.labels.reshape(count, n_classes - 1).T),
        intercept,
        n_support,
        (width if precomputed else count, width),
        classes,
        None if classes is None else np.ones(n_classes),
        prob_a,
        prob_b,
    )
    return LibsvmFile(model, laplace_scale, density_marks)


def serial_rows(serials: Floats, count: int, largest: int, name: str) -> Integers:
    """The columns of a precomputed kernel that the `0:serial` entries of `count` rows name."""
    if len(serials) != count or ((serials < 1) | (serials > largest) | (serials % 1 != 0)).any():
        raise ValueError(
            f"{name}: with a precomputed kernel, each row needs 0:serial, where the serial is a "
            f"whole number from 1 to {largest}."
        )
    return serials.astype(np.int64) - 1


def with_class_order(model: Model, order: Integers) -> Model:
    """The same classifier with `classes[order]` for its classes. Only tied votes can change."""
    assert model.classes is not None
    count = len(order)
    if (order == np.arange(count)).all():
        return model
    pair_number = np.zeros((count, count), np.int64)
    pair_number[tuple(class_pairs(count).T)] = np.arange(len(model.intercept))
    first, second = order[class_pairs(count)].T
    pairs, signs = (pair_number + pair_number.T)[first, second], np.sign(second - first)

    starts = np.cumsum(model.n_support) - model.n_support
    runs = [np.arange(starts[old], starts[old] + model.n_support[old]) for old in order]
    blocks = []
    for new, old in enumerate(order):
        # A pair's coefficients change sign when its two classes change places.
        rivals = np.delete(order, new)
        flips = np.where((rivals > old) == (np.arange(count - 1) >= new), 1.0, -1.0)
        blocks.append(flips[:, None] * model.dual_coef[np.ix_(rivals - (rivals > old), runs[new])])
    moved = np.concatenate(runs)
    vectors: Csr | None = None if model.vectors is None else take_rows(model.vectors, moved)
    return replace(
        model,
        support=model.support[moved],
        vectors=vectors,
        dual_coef=np.hstack(blocks),
        intercept=model.intercept[pairs] * signs,
        n_support=model.n_support[order],
        classes=model.classes[order],
        class_weight=None if model.class_weight is None else model.class_weight[order],
        # 1 - σ(af + b) = σ(a(-f) - b)
        prob_a=None if model.prob_a is None else model.prob_a[pairs],
        prob_b=None if model.prob_b is None else model.prob_b[pairs] * signs,
        record=None,
    )


class _Header:
    """The lines before `SV`, by key."""

    def __init__(self, stream: IO[bytes], name: str) -> None:
        self.name = name
        self._lines: dict[str, tuple[int, list[str]]] = {}
        for self.length, line in enumerate(stream, 1):
            words = line.decode("utf-8-sig", "replace").lower().split()
            if words == ["sv"]:
                return
            if not words:
                continue
            if words[0] == "solver_type":
                raise ValueError(f"{name} is a LIBLINEAR model; only LIBSVM models can be read.")
            if words[0] not in _KEYS.lower().split() or words[0] in self._lines:
                raise ValueError(
                    f"{name}, line {self.length}: {words[0][:20]!r} does not belong here in a "
                    "LIBSVM model file."
                )
            self._lines[words[0]] = self.length, words[1:]
        raise ValueError(f"{name} has no line 'SV': it is cut short, or not a LIBSVM model file.")

    def has(self, key: str) -> bool:
        return key.lower() in self._lines

    def fault(self, key: str, what: str) -> ValueError:
        return ValueError(f"{self.name}, line {self._lines[key.lower()][0]}: {key} {what}.")

    def word(self, key: str, meanings: dict[str, str]) -> str:
        word = " ".join(self._words(key))
        if word not in meanings:
            raise self.fault(key, "must be one of " + ", ".join(meanings))
        return meanings[word]

    def reals(self, key: str, count: int) -> Floats:
        words = self._words(key)
        try:
            values = [float(word) for word in words]
        except ValueError:
            values = []
        if len(values) != count or not all(map(math.isfinite, values)):
            raise self.fault(key, f"must have {count} finite number{'s' * (count != 1)}")
        return np.array(values)

    def integers(self, key: str, count: int, lowest: int = 0) -> Integers:
        values = self.reals(key, count)
        if ((values % 1 != 0) | (values < lowest) | (values > _LARGEST_INT)).any():
            raise self.fault(key, f"must be whole, from {lowest} to {_LARGEST_INT}")
        return values.astype(np.int64)

    def _words(self, key: str) -> list[str]:
        if not self.has(key):
            raise ValueError(f"{self.name} has no {key} line.")
        return self._lines[key.lower()][1]
