"""`fastsvm tune` beside scikit-learn's pipelines on the same folds."""

import os
from pathlib import Path

import numpy as np
import pytest
from libsvm_tools import dump, dump_kernel, sample
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import svm
from sklearn.metrics import accuracy_score, balanced_accuracy_score, mean_squared_error
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler

import fastsvm


@pytest.mark.parametrize(
    ("flags", "labels", "reference", "metric"),
    [
        ("-c 1,8 -log2g -2,0,2", [1, 2, 3], svm.SVC(), accuracy_score),
        (
            "-c 2 -g 1,2 --balanced",
            [1, 2],
            svm.SVC(class_weight="balanced"),
            balanced_accuracy_score,
        ),
        ("-s 1 -n 0.4,0.6 -g 1", [1, 2], svm.NuSVC(), accuracy_score),
        (
            "-s 3 -c 2 -p 0.1,0.3 -t 1 -d 2 -r 1 -g 1",
            None,
            svm.SVR(kernel="poly"),
            mean_squared_error,
        ),
        ("-s linear-svc -log2c 1,-3,-4", [1, 2], svm.LinearSVC(), accuracy_score),
    ],
)
def test_scores_and_the_saved_model(run, flags, labels, reference, metric):
    X, y = sample(labels, rows=24)
    X[0] *= 30  # its range must not reach the fold that holds it out
    dump("data", X, y)
    result = run.json(f"tune -v 24 -e 1e-8 --scale {flags} data")
    measure = metric.__name__.removesuffix("_score")

    def pipeline(row):
        numbers = {name: row[name] for name in reference.get_params() if name in row}
        return make_pipeline(MinMaxScaler((-1, 1)), reference.set_params(tol=1e-8, **numbers))

    scores = [row[measure] for row in result["grid"]]
    expected = [
        metric(y, cross_val_predict(pipeline(row), X, y, cv=LeaveOneOut()))
        for row in result["grid"]
    ]
    assert len(scores) > 1
    assert_allclose(scores, expected, rtol=1e-4)
    assert result["best"] == result["grid"][(np.argmax if labels else np.argmin)(scores)]
    expected = pipeline(result["best"]).fit(X, y).predict(X + 0.1)
    assert_allclose(fastsvm.load("data.fsvm").predict(X + 0.1), expected, atol=1e-4)


def board(rows, squares, seed):
    X = np.random.default_rng(seed).random((rows, 2))
    return X * [1e4, 1e-3] + 7, np.floor(X * squares).sum(axis=1) % 2


def test_the_default_grid_widens_to_a_fine_pattern_in_any_units(run):
    dump("data", *board(500, 5, seed=0))
    dump("test", *board(500, 5, seed=1))
    result = run.json("tune data")
    assert len(result["grid"]) > 25
    assert run.json("predict test data.fsvm out")["accuracy"] > 0.8
    assert run.json("diagnose data data.fsvm")["optimal"]


def test_the_printed_flags_train_the_same_model_in_any_units(run):
    X, y = sample(rows=50)
    errors = []
    for unit in (1, 2**20):
        dump("data", X, y * unit)
        lines = run("tune -s 3 data").splitlines()
        (flags,) = (line.removeprefix("Best: ") for line in lines if line.startswith("Best: "))
        run(f"train -s 3 {flags} data again.fsvm")
        tuned, again = (fastsvm.load(name).predict(X) for name in ("data.fsvm", "again.fsvm"))
        assert_array_equal(tuned, again)
        errors.append(np.mean((tuned / unit - y) ** 2))
    assert errors[1] == pytest.approx(errors[0], rel=0.05)


def test_the_table_and_the_heat_map(run):
    pytest.importorskip("matplotlib")
    dump(name := "$x^$<b>", *sample([0, 1]))
    line = f"tune -c 1,4 -g 0.5,1,2 '{name}' m.fsvm"
    result = run.json(line)
    table = [row.split() for row in run(line + " --heat-map map.svg").splitlines()[1:4]]
    assert table[0][3:] == ["0.5", "1", "2"]
    assert [row[0] for row in table[1:]] == ["1", "4"]
    cells = [f"{100 * row['accuracy']:.2f}" for row in result["grid"]]
    picture = Path("map.svg").read_text("utf-8")
    assert all(cell in picture for cell in cells)
    assert "$x^$&lt;b&gt;" in picture
    best = result["grid"].index(result["best"])
    cells[best] = f"[{cells[best]}]"
    assert table[1][1:] + table[2][1:] == cells


def test_sparse_data_keep_their_zeros_and_kernels_their_values(run):
    X, y = sample([0, 1], rows=40)
    dump("sparse", X * (X > 0.5), y)
    assert run.json("tune -b 1 sparse")["scale"] == [0, 1]
    run("predict -b 1 sparse sparse.fsvm out")
    dump_kernel("kernel", X @ X.T, y, range(1, 41))
    dump("data", X, y)
    precomputed = run.json("tune -t 4 kernel model")
    assert precomputed["grid"] == run.json("tune -t 0 --no-scale data model")["grid"]
    assert Path("model").read_text().startswith("svm_type")


def test_trouble_is_reported(run):
    X, y = sample([0, 1], rows=40)
    dump("data", X, np.arange(40) < 8)
    assert [bool(row["error"]) for row in run.json("tune -s 1 -n .2,.9 -g 1 data")["grid"]] == [
        1,
        0,
    ]
    assert "1 of 2 candidates failed" in run.err
    assert "nu" in run.error("tune -s 1 -n 0.9 data")
    dump("data", X, y)
    assert "?" in run("tune -c 9 -g 1 --max-iter 2 data", code=3)
    assert "stopped early" in run.err
    run("tune -c 1e-6,10 -g 0.3 -w1 2 data")
    assert "best C is the largest" in run.err


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        ("-s 2", "no labels"),
        ("-c 1,-1", "'C'"),
        ("-c 1,x", "not a list"),
        ("-g 0", "positive"),
        ("-log2c 1,5,-1", "range of exponents"),
        ("-log2g 1,5,0", "range of exponents"),
        ("-t 0 -g 1", "no difference"),
        ("-v 1", "2 folds"),
        ("model", "--no-scale"),
        ("--heat-map map.txt", ".png"),
    ],
)
def test_wrong_options_are_refused_before_the_data_are_read(run, flags, reason):
    if "heat" in flags:
        pytest.importorskip("matplotlib")
    assert reason in run.error(f"tune absent {flags}", code=2)
    assert os.listdir() == []
