"""The command line and Python read each other's .fsvm files."""

import json

import numpy as np
import pandas as pd
import pytest
from estimator_cases import blobs
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import dump_svmlight_file
from sklearn.pipeline import make_pipeline

import fastsvm
from fastsvm.cli import main
from fastsvm.io import fsvm

X, Y = blobs()
X = np.round(np.maximum(X, 0) * [1, 64, 8, 16]) / 4
TABLE = pd.DataFrame(X, columns=list("abcd")).assign(kind=np.array(["x", "y", "ü"])[Y])


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    dump_svmlight_file(X, Y, "data", zero_based=False)
    dump_svmlight_file(X, Y, "data0", zero_based=True)
    TABLE.to_csv("data.csv", index=False)
    TABLE[TABLE.columns[::-1]].to_csv("reversed.csv", index=False)


def run(line):
    assert main(line.split()) == 0


@pytest.mark.parametrize("scale", ["", "--scale", "--scale-range 0 1"])
@pytest.mark.parametrize("kind", ["0", "1", "2", "3", "4", "linear-svc", "linear-svr"])
def test_from_the_command_line(kind, scale):
    run(f"train -s {kind} {scale} data m.fsvm")
    run("predict data m.fsvm out")
    model = fastsvm.load("m.fsvm")
    assert_allclose(model.predict(fastsvm.load_svmlight_file("data")[0]), np.loadtxt("out"), 1e-12)


def test_a_table_with_scaling_and_probabilities():
    run("train --scale -b 1 --target kind data.csv m.fsvm")
    run("predict -b 1 reversed.csv m.fsvm out.csv")
    out, model = pd.read_csv("out.csv"), fastsvm.load("m.fsvm")
    assert list(model.feature_names_in_) == list("abcd")
    assert_array_equal(model.predict(TABLE[list("abcd")]), out["kind"])
    assert_allclose(model.predict_proba(TABLE[list("abcd")]), out[model.classes_], atol=1e-5)


@pytest.mark.parametrize("name", ["SVC", "LinearSVC", "PegasosClassifier"])
@pytest.mark.parametrize("target", [TABLE["kind"], Y, Y > 0], ids=["text", "numbers", "flags"])
def test_from_python_by_name(name, target):
    model = make_pipeline(fastsvm.RangeScaler(), getattr(fastsvm, name)(tol=0.1))
    fastsvm.save(model.fit(TABLE[list("abcd")], target), "m.fsvm")
    run("predict reversed.csv m.fsvm out.csv")
    assert_array_equal(pd.read_csv("out.csv").iloc[:, 0], model.predict(TABLE[list("abcd")]))


@pytest.mark.parametrize("name", ["SVC", "SVR", "OneClassSVM", "LinearSVC"])
@pytest.mark.parametrize("zero_based", [False, True])
def test_from_python_by_index(name, zero_based):
    model = getattr(fastsvm, name)().fit(X, Y)
    fastsvm.save(
        model.sparsify() if name == "LinearSVC" else model, "m.fsvm", zero_based=zero_based
    )
    run(f"predict {'data0' if zero_based else 'data'} m.fsvm out")
    assert_allclose(np.loadtxt("out"), model.predict(X), atol=1e-12)


def test_loading_and_saving_keeps_what_only_the_command_line_uses():
    run("train -s 2 -b 1 data0 m.fsvm")
    model = fastsvm.load("m.fsvm")
    fastsvm.save(model, "again.fsvm")
    assert fsvm.read("again.fsvm").first_index == 0
    assert_array_equal(fsvm.read("again.fsvm").density_marks, fsvm.read("m.fsvm").density_marks)
    fastsvm.save(model.fit(X[:50]), "refitted.fsvm")
    assert fsvm.read("refitted.fsvm").density_marks is None


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("SVC", {"tol": 1e-4}),
        ("LinearSVC", {}),
        ("PegasosClassifier", {"class_weight": {0: 3}}),
    ],
)
def test_diagnose_knows_the_problem_of_a_model_from_python(name, options, capsys):
    model = make_pipeline(fastsvm.RangeScaler(), getattr(fastsvm, name)(C=0.1, **options))
    fastsvm.save(model.fit(X, Y), "m.fsvm")
    run("diagnose --json data m.fsvm")
    actual, expected = json.loads(capsys.readouterr().out), fastsvm.diagnose(model, X, Y)
    assert_allclose(actual["primal_objective"], expected.primal_objective)
