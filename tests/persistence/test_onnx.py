"""Exported graphs give the estimators' answers in onnxruntime."""

import sys

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from estimator_cases import blobs
from numpy.testing import assert_allclose, assert_array_equal
from saved_models import NAMES
from sklearn.base import clone, is_regressor
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import fastsvm
from fastsvm import SVC, SVR

onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")
pytest.importorskip("skl2onnx")
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def run(graph, inputs):
    onnx.checker.check_model(graph, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(graph.SerializeToString(), options)
    return dict(zip([o.name for o in graph.graph.output], session.run(None, inputs), strict=True))


def assert_exports(model, X, tolerance=1e-9, **options):
    out = run(fastsvm.to_onnx(model, X if X.dtype == np.float32 else None, **options), {"X": X})
    if is_regressor(model):
        expected = {"variable": model.predict(X)[:, None]}
    else:
        assert_array_equal(out.pop("label"), model.predict(X))
        expected = {"scores": model.decision_function(X)}
    if hasattr(model, "predict_proba"):
        expected["probabilities"] = model.predict_proba(X)
    assert out.keys() == expected.keys()
    for name, values in expected.items():
        assert (out[name].shape, out[name].dtype) == (values.shape, X.dtype)
        assert_allclose(out[name], values, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("classes", [2, 4])
def test_every_estimator(name, classes):
    X, y = blobs(400, classes, distance=0.7)
    assert_exports(model := getattr(fastsvm, name)().fit(X[:80], y[:80]), X)
    assert_exports(model, X.astype(np.float32), 1e-6, target_opset=13)


@pytest.mark.parametrize(
    "model",
    [
        *(SVC(kernel=name) for name in ("linear", "laplacian", "chi2")),
        SVC(kernel="poly", coef0=-1),
        SVC(kernel="sigmoid", gamma=0.05, coef0=-0.5),
        SVC(probability=True, random_state=0),
        SVC(break_ties=True),
        SVC(decision_function_shape="ovo"),
        SVR(epsilon=100),
        fastsvm.LinearSVC(fit_intercept=False),
        make_pipeline(fastsvm.RangeScaler(), SVC(probability=True, random_state=0)),
    ],
    ids=repr,
)
@pytest.mark.parametrize("form", [np.asarray, sp.csr_matrix])
def test_parameters(model, form):
    X, y = blobs(600, 5, distance=0.5)
    X = np.maximum(X, 0)
    assert_exports(clone(model).fit(form(X[:100]), y[:100]), X)


def test_precomputed_and_far_from_the_origin():
    X, y = blobs()
    assert_exports(SVC(kernel="precomputed").fit(X @ X.T, y), (X + 1) @ X.T)
    assert_exports(SVC().fit(X + 1e7, y), X + 1e7, 1e-7)


@pytest.mark.parametrize("labels", [["a", "猫"], [False, True], [1.0, 5.0], np.uint8([3, 200])])
def test_labels(labels):
    X, y = blobs(classes=2)
    assert_exports(SVC().fit(X, np.array(labels)[y]), X)


def test_a_pipeline_of_scikit_learn_steps():
    X, y = blobs()
    table = pd.DataFrame({"size": np.float32(X[:, 0]), "kind": np.where(X[:, 1] > 0, "p", "q")})
    table["kind"] = table["kind"].astype(object)
    columns = make_column_transformer((StandardScaler(), ["size"]), (OneHotEncoder(), ["kind"]))
    model = make_pipeline(columns, SVC()).fit(table, y)
    out = run(fastsvm.to_onnx(model, table), {name: table[[name]].to_numpy() for name in table})
    assert_array_equal(out["label"], model.predict(table))
    assert_allclose(out["scores"], model.decision_function(table), atol=1e-5)


def test_refusals():
    X, y = blobs()
    with pytest.raises(NotFittedError):
        fastsvm.to_onnx(SVC())
    with pytest.raises(ValueError, match="kernel of your own"):
        fastsvm.to_onnx(SVC(kernel=lambda A, B: A @ B.T).fit(X, y))
    with pytest.raises(ValueError, match="datetime64"):
        fastsvm.to_onnx(SVC().fit(X, y.astype("M8[D]")))
    with pytest.raises(ValueError, match="2 GB"):
        fastsvm.to_onnx(SVC().fit(sp.eye(90, 2**22, format="csr"), y))


def test_the_extra_is_needed_only_for_an_export(monkeypatch):
    monkeypatch.setitem(sys.modules, "skl2onnx", None)
    for module in ("fastsvm.io.onnx", "fastsvm.io._to_onnx"):
        monkeypatch.delitem(sys.modules, module, raising=False)
    to_onnx = fastsvm.__getattr__("to_onnx")  # as `from fastsvm import *` does
    with pytest.raises(ImportError, match=r"\.\[onnx\]"):
        to_onnx(SVC().fit(*blobs()))
