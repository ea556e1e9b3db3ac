"""The commands as a script sees them: names of files, output, errors and exit codes."""

import gzip
import io
import os
import stat
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from libsvm_tools import dump, read_output, sample
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import svm
from sklearn.datasets import load_svmlight_file
from sklearn.preprocessing import minmax_scale

from fastsvm.cli import COMMANDS
from fastsvm.io._files import open_output

FASTSVM = [sys.executable, "-m", "fastsvm"]


@pytest.fixture
def data(run):
    X, y = sample([-1, 1])
    dump("data", X, y)
    return X, y


def test_train_and_predict_match_scikit_learn(run, data):
    X, y = data
    reference = svm.SVC(C=3, gamma="auto", tol=1e-7).fit(X, y)
    trained = run.json("train data --cost 3 --tol 1e-7")
    assert trained["model"] == "data.model"
    assert (trained["optimal"], trained["rows"], trained["classes"]) == (True, 120, [-1, 1])
    assert trained["support_vectors"] == len(reference.support_)
    assert run.json("predict --scores data data.model out")["accuracy"] == reference.score(X, y)
    heading, table = read_output("out")
    assert heading == ["label", "1|-1"]
    assert_array_equal(table[:, 0], reference.predict(X))
    assert_allclose(table[:, 1], reference.decision_function(X), atol=1e-5)
    assert run("train -q data") + run.err + run("predict -q data data.model out") + run.err == ""


def test_standard_streams_and_compression(run, data, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(Path("data").read_bytes())))
    run("train - model.gz")
    Path("data.gz").write_bytes(gzip.compress(Path("data").read_bytes()))
    assert set(run("predict data.gz model.gz -").splitlines()) == {"1", "-1"}
    assert run.err.startswith("Accuracy = ")


def test_one_class_probabilities_rise_with_the_score(run, data):
    run("train -s 2 -b 1 data")
    run("predict --scores data data.model scores")
    run("predict -b 1 data data.model chances")
    heading, table = read_output("chances")
    assert heading == ["label", "normal", "outlier"]
    assert_allclose(table[:, 1] + table[:, 2], 1)
    ordered = table[read_output("scores")[1][:, 1].argsort(), 1]
    assert (np.diff(ordered) >= 0).all()
    assert (ordered[0], len(set(ordered)), ordered[-1]) == (0.001, 11, 0.999)
    assert (table[:, 0] * (table[:, 1] - 0.5) >= 0).all()


def test_scale_loses_no_digits_and_keeps_queries(run):
    Path("data").write_text("0.2 qid:4 1:1e9\n0.7 qid:4 1:1\n0.7 qid:5 1:2\n")
    run("scale data -o scaled")
    X, y, queries = load_svmlight_file("scaled", query_id=True)
    assert_allclose(X.toarray(), minmax_scale([[1e9], [1], [2]], (-1, 1)), rtol=1e-15)
    assert (y.tolist(), queries.tolist()) == ([0.2, 0.7, 0.7], [4, 4, 5])


def test_stopping_early_warns_and_fails_but_saves(run, data):
    assert not run.json("train --max-iter 3 data", code=3)["optimal"]
    assert run.err.startswith("fastsvm: warning: ")
    assert "max_iter" in run.err
    run("predict data data.model out")


@pytest.mark.parametrize(
    ("line", "code", "cause"),
    [
        ("", 2, "name a command"),
        ("fit data", 2, "invalid choice"),
        ("train", 2, "DATA"),
        ("train -z data", 2, "-z"),
        ("train -s 5 data", 2, "c-svc"),
        ("train -c -1 data", 2, "'C'"),
        ("train -w1 heavy data", 2, "weight of class 1"),
        ("train --loss hinge data", 2, "linear-svc"),
        ("train -s linear-svc -t 2 data", 2, "neither kernels"),
        ("train --target y data", 2, "--format"),
        ("train --scale data", 2, "cannot hold the scaling. Give MODEL a name that ends in .fsvm"),
        ("train -t chi2 data", 2, "cannot hold the kernel 'chi2'"),
        ("train -s linear-svc data m.model", 2, "m.fsvm"),
        ("train --target y t.csv m.model", 2, "column names"),
        ("train fractions", 2, "cannot hold the label 0.2"),
        ("train data ./data", 2, "overwrite"),
        ("predict data m data", 2, "overwrite"),
        ("scale -l 1 -u 1 data", 2, "lower limit"),
        ("scale -s a -r b data", 2, "not allowed"),
        ("train -", 2, "Name the MODEL"),
        ("train absent", 1, "absent: No such file"),
        ("train data absent/model", 1, "absent/model: No such file"),
        ("train empty", 1, "empty has no rows"),
        ("train broken", 1, "broken, line 2: '1:x'"),
        ("train -s 1 -n 1 uneven", 1, "infeasible"),
        ("predict data data2 out", 1, "data2"),
        ("predict data broken out", 1, "LIBSVM model file"),
    ],
)
def test_errors_take_one_line_and_write_nothing(run, data, line, code, cause):
    files = {"empty": "", "broken": "1 1:1\n2 1:x\n", "fractions": "0.2 1:1\n0.7 1:2\n"}
    for name, text in {**files, "uneven": "1 1:1\n1 1:2\n2 1:3\n"}.items():
        Path(name).write_text(text)
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert cause in run.error(line, code)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize("command", COMMANDS)
def test_help(run, capsys, command):
    for flag in ("--help", "-h"):
        with pytest.raises(SystemExit, match="0"):
            run(f"{command} {flag}")
        assert f"fastsvm {command} [options]" in capsys.readouterr().out


def test_a_failed_write_leaves_the_old_file(tmp_path):
    def write(fail):
        with open_output(tmp_path / "file") as stream:
            stream.write(b"new")
            if fail:
                raise KeyboardInterrupt

    (tmp_path / "file").write_bytes(b"old")
    (tmp_path / "file").chmod(0o600)
    mode = stat.S_IMODE((tmp_path / "file").stat().st_mode)
    with pytest.raises(KeyboardInterrupt):
        write(fail=True)
    assert (os.listdir(tmp_path), (tmp_path / "file").read_bytes()) == (["file"], b"old")
    write(fail=False)
    assert (tmp_path / "file").read_bytes() == b"new"
    assert stat.S_IMODE((tmp_path / "file").stat().st_mode) == mode


def test_progress_bar_only_on_a_terminal(run, data, monkeypatch):
    run("train data")
    assert run.err == ""
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    run("train data")
    assert "support vectors" in run.err
    run("train -q data")
    assert run.err == ""


def test_a_closed_pipe_is_no_error(run):
    dump("data", *sample(rows=20_000))
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*FASTSVM, "scale", "data"], **pipes) as process:
        process.stdout.readline()
        process.stdout.close()
        complaint = process.stderr.read()
    if os.name == "posix":
        assert (process.returncode, complaint) == (141, b"")
    assert b"Traceback" not in complaint


def test_commands_import_no_large_library(run, data):
    script = """
import sys
from fastsvm.cli import main
for line in sys.argv[1:]:
    assert main([*line.split(), "-q"]) == 0, line
sys.exit(" ".join({"sklearn", "scipy", "polars", "tqdm"} & set(sys.modules)) or None)
"""
    lines = ["train -b 1 data m", "predict -b 1 data m out", "scale data -o out"]
    subprocess.run([sys.executable, "-c", script, *lines], check=True)
