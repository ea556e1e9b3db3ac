"""Helpers for the tests of model files."""

import io
import json
import zipfile

import numpy as np
import scipy.sparse as sp
from numpy.testing import assert_array_equal

import fastsvm

NAMES = ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM", "LinearSVC", "LinearSVR"]
NAMES += ["PegasosClassifier", "KernelClassifier", "KernelRegressor"]
METHODS = ("predict", "decision_function", "predict_proba", "score_samples")


def outputs(model, X):
    return {name: getattr(model, name)(X) for name in METHODS if hasattr(model, name)}


def assert_identical(a, b, X):
    """Every output is the same to the last bit, and of the same type."""
    expected, actual = outputs(a, X), outputs(b, X)
    assert expected.keys() == actual.keys()
    for name in expected:
        assert_array_equal(actual[name], expected[name], strict=True)


def dense(values):
    return values.toarray() if sp.issparse(values) else values


def to_bytes(model):
    fastsvm.save(model, stream := io.BytesIO())
    return stream.getvalue()


def from_bytes(data, **own):
    return fastsvm.load(io.BytesIO(data), **own)


def unpack(data):
    """A file's members, read as another program would: the JSON document and the arrays."""
    with np.load(io.BytesIO(data)) as archive:
        arrays = {f"{name}.npy": archive[name] for name in archive if name != "model.json"}
        return json.loads(archive["model.json"]), arrays


def pack(document, arrays, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(stream := io.BytesIO(), "w", compression) as archive:
        archive.writestr("model.json", json.dumps(document))
        for name, array in arrays.items():
            with archive.open(name, "w") as member:
                member.write(array) if isinstance(array, bytes) else np.save(member, array)
    return stream.getvalue()
