"""What needs an .fsvm model: tables, arrays, stored scaling, any labels, and the linear solvers."""

from pathlib import Path

import numpy as np
import pytest
from libsvm_tools import dump, read_output, sample
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import svm
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler

import fastsvm

pl = pytest.importorskip("polars")
NAMES = list("abcde")


def frame(X, **more):
    return pl.DataFrame(X, schema=NAMES).with_columns(**{k: pl.Series(v) for k, v in more.items()})


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_table_with_text_labels_and_scaling(run, suffix):
    X, y = sample(["red oak", "007", "été"])
    X, Z = X * [1, 10, 1e3, 1, 1] + 5, sample([0, 1, 2], seed=1)[0] * [1, 10, 1e3, 1, 1] + 5
    getattr(frame(X, kind=y, id=np.arange(len(y))), f"write_{suffix}")(f"t.{suffix}")
    trained = run.json(f"train t.{suffix} --target KIND --ignore id --scale -e 1e-7 -wété 2")
    assert trained["model"] == f"t.{suffix}.fsvm"
    reference = svm.SVC(gamma="auto", tol=1e-7, class_weight={"été": 2, 7: 1, "red oak": 1})
    expected = make_pipeline(MinMaxScaler((-1, 1)), reference).fit(X, y).predict(Z)

    frame(Z, note=["x"] * len(Z)).select(["note", *NAMES[::-1]]).write_csv(
        "new.tsv", separator="\t"
    )
    assert run(f"predict new.tsv t.{suffix}.fsvm out") == ""
    assert Path("out").read_text("utf-8").splitlines() == expected.tolist()
    frame(Z, kind=expected).write_csv("labelled.csv")
    assert run.json(f"predict labelled.csv t.{suffix}.fsvm out")["accuracy"] == 1
    assert_array_equal(fastsvm.load(trained["model"]).predict(frame(Z)), expected)
    assert run.json(f"diagnose t.{suffix} t.{suffix}.fsvm")["optimal"]

    frame(Z).drop("c").write_csv("short.csv")
    assert "no column 'c'" in run.error(f"predict short.csv t.{suffix}.fsvm out")
    dump("unnamed", Z, np.ones(len(Z)))
    assert "by name" in run.error(f"predict unnamed t.{suffix}.fsvm out")


def test_labels_stay_text_in_a_spreadsheet(run):
    X, y = sample(["=1+1", "-1", "a,b"])
    frame(X, kind=y).write_csv("t.csv")
    run("train t.csv m.fsvm --target kind -b 1")
    run("predict t.csv m.fsvm out.csv -b 1")
    result = pl.read_csv("out.csv")
    assert result.columns == ["kind", "-1", "'=1+1", "a,b"]
    assert set(result["kind"]) == set(result.columns[1:])
    assert_allclose(result.drop("kind").to_numpy().sum(axis=1), 1)


def test_table_mistakes(run):
    Path("t.csv").write_text(",a,y\n0,1.5,u\n1,2.5,v\n")
    assert "--target" in run.error("train t.csv", code=2)
    assert "--ignore ''" in run.error("train t.csv --target y")
    assert "row 2, column 'y': 'u'" in run.error("train t.csv --target y --ignore '' -s 3")
    assert run.json("train t.csv --target y --ignore ''")["features"] == 1


@pytest.mark.parametrize("labels", ["--labels y.npy", "--target 0", "--target 2", "--target -1"])
def test_arrays(run, labels):
    X, y = sample()
    np.save("y.npy", y)
    column = None if "labels" in labels else int(labels.split()[1]) % 6
    np.save("x.npy", X if column is None else np.insert(X, column, y, axis=1))
    run(f"train -s 3 -e 1e-7 x.npy {labels}")
    np.save("z.npy", X[::-1].astype(np.float32))
    run("predict z.npy x.npy.fsvm out")
    expected = svm.SVR(gamma="auto", tol=1e-7).fit(X, y).predict(X[::-1])
    assert_allclose(np.loadtxt("out"), expected, atol=1e-5)
    np.save("narrow.npy", X[:, 1:])
    assert "4 features, but the model has 5" in run.error("predict narrow.npy x.npy.fsvm out")


def test_fractional_labels_never_merge(run):
    X, y = sample([0.2, 0.7])
    dump("data", X, y)
    run("train data m.fsvm")
    assert run.json("predict data m.fsvm out")["accuracy"] > 0.7
    assert set(Path("out").read_text().split()) == {"0.2", "0.7"}


@pytest.mark.parametrize(("inside", "outside"), [("--scale", ""), ("--scale-range 0 1", "-l 0")])
def test_stored_scaling_equals_the_scale_command(run, inside, outside):
    X, y = sample()
    dump("train", np.abs(X) * 50, y)
    dump("test", np.hstack([X, X]) * 60, y, zero_based=True)
    run(f"scale {outside} -s ranges train -o train.scaled")
    run("scale -r ranges test -o test.scaled")
    run("train -s 3 -e 1e-8 train.scaled plain")
    run("predict test.scaled plain expected")
    run(f"train -s 3 -e 1e-8 {inside} train m.fsvm")
    run("predict test m.fsvm actual")
    assert_allclose(np.loadtxt("actual"), np.loadtxt("expected"), atol=1e-6)


@pytest.mark.parametrize(
    ("flags", "labels", "reference"),
    [
        ("-s linear-svc -c 2 -w1 3", [1, -1], svm.LinearSVC(C=2, class_weight={1: 3})),
        ("-s linear-svc --penalty l1", [1, 2, 3], svm.LinearSVC(penalty="l1")),
        (
            "-s linear-svr -p 0.2 --no-intercept",
            None,
            svm.LinearSVR(epsilon=0.2, fit_intercept=False),
        ),
    ],
)
def test_linear_solvers(run, flags, labels, reference):
    X, y = sample(labels)
    dump("data", X, y)
    dump("wider", np.hstack([X, X]), y)
    assert run.json(f"train -e 1e-10 {flags} data")["duality_gap"] <= 1e-10
    run("predict --scores wider data.fsvm out")
    reference.set_params(tol=1e-8, max_iter=10**6, random_state=0).fit(X, y)
    table = read_output("out")[1]
    assert_allclose(table[:, 0], reference.predict(X), atol=1e-4)
    assert_allclose(
        table[:, 1:], X @ np.atleast_2d(reference.coef_).T + reference.intercept_, atol=1e-4
    )
    assert run.json("diagnose data data.fsvm")["optimal"]


def test_a_model_from_python_meets_unknown_features(run):
    X, y = sample()
    fastsvm.save(fastsvm.SVR(gamma=0.3).fit(X, y), "m.fsvm")
    padded = fastsvm.SVR(gamma=0.3).fit(np.pad(X, [(0, 0), (1, 1)]), y)
    Z = np.random.default_rng(0).normal(size=(9, 7))
    dump("test", Z, np.ones(9), zero_based=True)
    run("predict test m.fsvm out")
    assert "every column is shifted" in run.err
    assert_allclose(np.loadtxt("out"), padded.predict(Z), atol=5e-3)


def test_a_checkpoint_resumes_the_same_fit_only(run):
    dump("data", *sample([0, 1]))
    line = "train -c 9 -e 1e-6 data m.fsvm"
    steps = run.json(line)["iterations"]
    expected = fastsvm.load("m.fsvm").intercept_
    run(f"{line} --checkpoint state --max-iter {steps * 3 // 4}", code=3)
    assert run.json(f"{line} --checkpoint state")["iterations"] < steps
    assert_allclose(fastsvm.load("m.fsvm").intercept_, expected, atol=1e-4)
    assert fastsvm.load("m.fsvm").checkpoint is None
    assert "differs in C" in run.error(f"{line} --checkpoint state -c 2")
    for wrong in ("-v 3", "-s linear-svc", "--checkpoint data", "--checkpoint ./m.fsvm"):
        run.error(f"{line} --checkpoint state {wrong}", code=2)


def test_booleans_however_they_are_saved(run):
    X, y = sample([0, 1])
    X[:, 0] = X[:, 0] > 0
    frame(X, kind=y).write_csv("digits.csv")
    table = frame(X, kind=y == 1).with_columns(pl.col("a").cast(bool))
    table.write_parquet("t.parquet")
    Path("t.csv").write_text(table.write_csv().replace("true", "TRUE").replace("false", "False"))
    run("train digits.csv m.fsvm --target kind")
    expected = run.json("predict digits.csv m.fsvm out")["correct"]
    fastsvm.save(fastsvm.SVC(gamma="auto").fit(frame(X), y == 1), "python.fsvm")
    run("train t.csv --target kind")
    run("train t.parquet --target kind")
    for model in ("t.csv.fsvm", "t.parquet.fsvm", "python.fsvm"):
        for data in ("t.csv", "t.parquet"):
            assert run.json(f"predict --target kind {data} {model} out")["correct"] == expected
            run(f"diagnose --target kind {data} {model}")


def test_a_label_that_the_model_lacks(run):
    X, y = sample(["oak", "elm"])
    frame(X, kind=y).write_csv("t.csv")
    frame(X, kind=np.char.upper(y)).write_csv("loud.csv")
    run("train t.csv m.fsvm --target kind")
    run("predict loud.csv m.fsvm out")
    assert "'ELM' is not one of the model's classes" in run.err


def test_one_class_passes_over_text_labels(run):
    X, y = sample(["oak", "elm"])
    frame(X, kind=y).write_csv("t.csv")
    assert run.json("train -s 2 -n 0.1 -v 3 t.csv --target kind")["accuracy"] > 0.5
    run("train -s 2 t.csv m.fsvm --target kind")
    run("predict t.csv m.fsvm out")
    assert_array_equal(np.loadtxt("out"), fastsvm.load("m.fsvm").predict(frame(X)))


def test_file_names_tell_the_truth(run):
    X, y = sample([0, 1])
    dump("data", X, y)
    run("train data m.fsvm.gz")
    run("predict data m.fsvm.gz out")
    assert_array_equal(np.loadtxt("out"), fastsvm.load("m.fsvm.gz").predict(X))
    assert "Try .csv" in run.error("predict data m.fsvm.gz out.parquet", code=2)
    fastsvm.save(fastsvm.load("m.fsvm.gz"), "m.bin")
    assert "name ends in .fsvm" in run.error("predict data m.bin out")


def test_labels_in_the_wrong_place(run):
    X, y = sample([0, 1])
    dump("data", X, y)
    run("train data")
    frame(X, kind=y).write_csv("t.csv")
    run("predict t.csv data.model out")
    assert "6 features, but the model uses only 5" in run.err

    frame(X, kind=np.where(y, "oak", "elm")).write_csv("bare.csv", include_header=False)
    assert "--no-header" in run.error("train bare.csv --target 6")
    np.save("x.npy", X)
    np.save("y.npy", np.where(y, "oak", "elm"))
    assert "y.npy holds text" in run.error("train -s 3 x.npy --labels y.npy")
