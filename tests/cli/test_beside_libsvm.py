"""The same flags and files go to LIBSVM's programs and to ours."""

from pathlib import Path

import numpy as np
import pytest
from libsvm_tools import dump, dump_kernel, libsvm, needs_libsvm, read_output, sample
from numpy.testing import assert_allclose, assert_array_equal

pytestmark = needs_libsvm


def header(path):
    lines = Path(path).read_text().partition("SV\n")[0].splitlines()
    return {line.split()[0]: line.split()[1:] for line in lines}


def assert_same_predictions(run, model, data="test"):
    printed = libsvm("predict", data, model, "expected")
    assert run(f"predict {data} {model} actual") == printed
    assert_allclose(np.loadtxt("actual"), np.loadtxt("expected"), atol=1e-12)


def assert_same_model(run, flags):
    libsvm("train", "-e", 1e-7, *flags.split(), "train", "theirs")
    run(f"train -e 1e-7 {flags} train")
    ours, theirs = header("train.model"), header("theirs")
    assert list(ours) == list(theirs)
    for key in ours:
        if key in ("gamma", "coef0", "rho"):
            assert_allclose(np.double(ours[key]), np.double(theirs[key]), atol=2e-4, err_msg=key)
        elif not key.endswith("_sv"):  # a singular kernel matrix has many optimal duals
            assert ours[key] == theirs[key], key
    assert_same_predictions(run, "theirs")
    reference = np.loadtxt("expected")
    assert_same_predictions(run, "train.model")
    assert_allclose(np.loadtxt("actual"), reference, atol=2e-4)


@pytest.mark.parametrize(
    ("flags", "labels"),
    [
        ("", [-1, 1]),
        ("-c 4 -g 0.7 -h 0 -m 10", [7, -1, 2, 0]),
        ("-w-1 3 -w1 0.5 -w1 0.5 -w9 2", [1, -1]),
        ("-t 0 -n 0", [1, 0]),
        ("-t 1 -d 2 -r 1 -g 0", [2, 1, 3]),
        ("-t 3 -g 0.05 -r -1e-1", [0, 1]),
        ("-s 1 -n 0.7 -w2 5", [2, 1, 3]),
        ("-s 2 -n 0.21", None),
        ("-s 3 -p 0.2 -c 3", None),
        ("-s 4 -n 0.3 -c 2", None),
    ],
)
def test_flags_mean_the_same(run, flags, labels):
    dump("train", *sample(labels))
    dump("test", *sample(labels, seed=1))
    assert_same_model(run, flags)


@pytest.mark.parametrize(("flags", "labels"), [("", [3, 1, 2]), ("-s 3", None)])
def test_precomputed_kernel_of_a_shuffled_subset(run, flags, labels):
    X, y = sample(labels)
    K = np.exp(X @ X.T / 4)
    rows = np.random.default_rng(0).permutation(len(X))[:80]
    dump_kernel("train", K[rows], y[rows], rows + 1)
    dump_kernel("test", K, y, np.zeros(len(X), int))
    assert_same_model(run, "-t 4 " + flags)
    dump_kernel("narrow", K[:, :20], y, np.zeros(len(X), int))
    assert "needs kernel values up to" in run.error("predict narrow theirs out")
    assert "0:serial" in run.error(f"train -t 4 {flags} test")


@pytest.mark.parametrize("zero_based", [False, True])
@pytest.mark.parametrize("kernel", [0, 2])
def test_an_index_means_the_same_column_in_every_file(run, zero_based, kernel):
    dump("train", *sample(), zero_based=zero_based)
    dump("test", *sample(seed=1), zero_based=not zero_based)
    assert_same_model(run, f"-s 3 -t {kernel}")
    for text in ("1 2:1\n0 1:-1\n", "1 0:2 2:1 40:1.5\n0 5:1\n", "1\n2 9:1\n"):
        Path("other").write_text(text)
        libsvm("predict", "other", "train.model", "expected")
        run("predict other train.model actual")
        assert_allclose(np.loadtxt("actual"), np.loadtxt("expected"), atol=1e-12)


@pytest.mark.parametrize("labels", [[-1, 1], [5, 2, 9]])
def test_class_probabilities(run, labels):
    dump("test", *sample(labels))
    libsvm("train", "-b", 1, "test", "theirs")
    run("train -b 1 test ours")
    tables = []
    for model in ("theirs", "ours"):
        libsvm("predict", "-b", 1, "test", model, "expected")
        run(f"predict -b 1 test {model} actual")
        (heading, table), expected = read_output("actual"), read_output("expected")
        assert heading == expected[0] == ["labels", *header("theirs")["label"]]
        assert_allclose(table[:, 1:], expected[1][:, 1:], atol=5e-3)
        assert_array_equal(table[:, 0], np.double(heading[1:])[table[:, 1:].argmax(axis=1)])
        tables.append(table[:, 1:])
        libsvm("predict", "test", model, "expected")
        run(f"predict test {model} actual")
        assert Path("actual").read_text() == Path("expected").read_text()
    assert np.abs(tables[0] - tables[1]).mean() < 0.05


@pytest.mark.parametrize("flags", ["", "-l 0", "-l -2 -u 3.5 -y 0 1"])
def test_scale_and_its_range_files(run, flags):
    X, y = sample()
    X[:, 1], X[:, 2] = 7, np.abs(X[:, 2])
    dump("train", X * 100, y)
    dump("test", np.hstack([sample(seed=1)[0], X[:, :1]]) * 100, y)

    def assert_same(ours, theirs):
        for line, expected in zip(ours.splitlines(), theirs.splitlines(), strict=True):
            assert float(line.split()[0]) == float(expected.split()[0])
            assert line.split()[1:] == expected.split()[1:]

    expected = libsvm("scale", *flags.split(), "-s", "theirs", "train")
    assert_same(run(f"scale --digits 6 {flags} -s ours train"), expected)
    assert Path("ours").read_text() == Path("theirs").read_text()
    assert_same(run("scale --digits 6 -r theirs test"), libsvm("scale", "-r", "ours", "test"))
    assert "scaled to 0" in run.err
