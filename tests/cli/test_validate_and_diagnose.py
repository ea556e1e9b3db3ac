import re
from pathlib import Path

import numpy as np
import pytest
from libsvm_tools import dump, dump_kernel, libsvm, needs_libsvm, sample
from sklearn import svm
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler


def figures(text):
    return {name: float(value) for name, value in re.findall(r"(Cross .*) = ([^%\n]+)", text)}


@needs_libsvm
@pytest.mark.parametrize(
    ("flags", "labels"), [("-c 3 -w1 2", [1, 2, 3]), ("-s 3", None), ("-s 4 -t 4", None)]
)
def test_leave_one_out_matches_svm_train(run, flags, labels):
    X, y = sample(labels, rows=40)
    if "-t 4" in flags:
        dump_kernel("data", np.exp(X @ X.T / 4), y, range(1, 41))
    else:
        dump("data", X, y)
    line = f"-q -v 99 -e 1e-7 {flags} data"
    expected = figures(libsvm("train", *line.split()))
    assert expected
    assert figures(run("train " + line)) == pytest.approx(expected, rel=1e-4)
    assert [path.name for path in Path().iterdir()] == ["data"]


@pytest.mark.parametrize(
    ("flags", "reference"),
    [
        ("-s 3", svm.SVR(gamma="auto", tol=1e-8)),
        (
            "-s linear-svr --loss squared-epsilon-insensitive",
            svm.LinearSVR(loss="squared_epsilon_insensitive", dual=False, tol=1e-10),
        ),
    ],
)
def test_each_fold_is_scaled_by_its_own_rows(run, flags, reference):
    X, y = sample(rows=25)
    X[0] *= 30  # its range must not reach the fold that holds it out
    dump("data", X, y)
    pipeline = make_pipeline(MinMaxScaler((-1, 1)), reference)
    expected = np.mean((cross_val_predict(pipeline, X, y, cv=LeaveOneOut()) - y) ** 2)
    result = run.json(f"train -v 25 -e 1e-9 --scale {flags} data")
    assert result["mean_squared_error"] == pytest.approx(expected, rel=1e-4)


@needs_libsvm
def test_regression_probability(run):
    dump("data", *sample(rows=300))
    libsvm("train", "-s", 3, "-b", 1, "data", "theirs")
    run("train -s 3 -b 1 data ours")
    for model in ("theirs", "ours"):
        assert run(f"predict -b 1 data {model} out") == libsvm(
            "predict", "-b", 1, "data", model, "o"
        )
    ours, theirs = (run.json(f"predict -b 1 data {model} out") for model in ("ours", "theirs"))
    assert ours["laplace_scale"] == pytest.approx(theirs["laplace_scale"], rel=0.15)


@pytest.mark.parametrize("trainer", ["fastsvm", pytest.param("svm-train", marks=needs_libsvm)])
@pytest.mark.parametrize(
    ("flags", "wrong", "labels"),
    [
        ("-c 4 -w2 3 -m 20", "-c 4", [2, 0, 1]),
        ("-c 0.1 -w1 0.7", "-c 0.1", [-1, 1]),
        ("-s 1 -n 0.7", "-n 0.5", [-1, 1]),
        ("-s 2 -n 0.3", "-n 0.4", None),
        ("-s 3 -p 0.05 -c 2", "-c 2", None),
        ("-s 4 -c 2 -t 1 -r 1", "-c 3", None),
        ("-t 4 -c 2", "", [1, 0]),
    ],
)
def test_diagnose_a_libsvm_model(run, trainer, flags, wrong, labels):
    X, y = sample(labels)
    X = X * np.pi  # more digits than svm-train keeps
    X[80:] = X[:40]  # equal rows, with other labels or targets
    if "-t 4" in flags:
        rows = np.arange(100)[::-1]
        dump_kernel("data", np.exp(X @ X.T / 40)[rows], y[rows], rows + 1)
    else:
        dump("data", X, y)
    if trainer == "fastsvm":
        run(f"train -e 1e-5 {flags} data model")
    else:
        libsvm("train", "-e", 1e-5, *flags.split(), "data", "model")
    assert run.json(f"diagnose {flags} data model")["kkt_violation"] < 1e-3
    assert "as in training?" in run(f"diagnose {wrong} data model", code=3)


def test_diagnose_rejects_other_data_and_half_trained_models(run):
    dump("data", *sample([0, 1]))
    dump("other", *sample([0, 1], seed=1))
    for model in ("model", "model.fsvm"):
        run(f"train data {model}")
        assert run(f"diagnose -q data {model}") == ""
        assert "trained on" in run.error(f"diagnose other {model}")
        run(f"train --max-iter 5 data {model}", code=3)
        assert not run.json(f"diagnose data {model}", code=3)["optimal"]
    assert "c_svc" in run.error("diagnose -s 3 data model", code=2)
