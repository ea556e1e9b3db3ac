import itertools
import os
import random

import numpy as np
import pytest
import sklearn.svm
from libsvm_tools import dump, dump_kernel, libsvm, needs_libsvm, read_output, sample
from numpy.testing import assert_allclose, assert_array_equal

import fastsvm
from fastsvm._control import Control
from fastsvm._problems import class_pairs
from fastsvm.io.libsvm import read_model, with_class_order

MODEL = b"""svm_type c_svc
kernel_type polynomial
degree 2
gamma 0.5
coef0 1
nr_class 3
total_sv 4
rho 0.1 -0.2 0.3
label 7 -1 2
probA -2 -3 -1
probB 0.1 0 -0.1
nr_sv 1 2 1
SV
1 0.5 1:1 3:-1
-0.25 0 2:0.5
-0.75 1 1:-1 2:2
-0.5 -1 3:4
"""
PRECOMPUTED = (
    b"svm_type nu_svr\nkernel_type precomputed\nnr_class 2\ntotal_sv 2\nrho 1\nSV\n1 0:3\n-1 0:1\n"
)


@needs_libsvm
@pytest.mark.parametrize("kernel", range(4))
@pytest.mark.parametrize(
    ("kind", "labels"),
    [(0, [7, -1, 2]), (0, [-1, 1]), (1, [3, 0]), (2, None), (3, None), (4, None)],
)
def test_reads_what_svm_train_writes(tmp_path, kind, labels, kernel):
    X, y = sample(labels)
    data, model, output = dump(tmp_path / "data", X, y), tmp_path / "model", tmp_path / "output"
    X = sample(labels, seed=1)[0]
    libsvm("train", "-s", kind, "-t", kernel, "-r", 0.1, "-b", int(bool(labels)), data, model)
    libsvm("predict", "-b", int(bool(labels)), dump(data, X, y), model, output)
    heading, expected = read_output(output)
    estimator = fastsvm.load_libsvm_model(model)
    if labels is None:
        assert_allclose(estimator.predict(X), expected[:, 0], atol=1e-12)
        return
    order = np.argsort(np.array(heading[1:], dtype=int))
    assert estimator.classes_.tolist() == sorted(labels)
    # LIBSVM stops its iteration for more than two classes at about this accuracy.
    tolerance = 1e-6 if len(labels) == 2 else 5e-3
    assert_allclose(estimator.predict_proba(X), expected[:, 1:][:, order], atol=tolerance)


@needs_libsvm
@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf", "sigmoid", "precomputed"])
@pytest.mark.parametrize(
    ("name", "labels"),
    [
        ("SVC", [7, -1, 2, 0]),
        ("NuSVC", [1, -1]),
        *itertools.product(["OneClassSVM", "SVR", "NuSVR"], [None]),
    ],
)
def test_svm_predict_reads_what_is_written(tmp_path, name, labels, kernel):
    (X, y), Z = sample(labels), sample(labels, seed=1)[0]
    data, model, output = tmp_path / "data", tmp_path / "model", tmp_path / "output"
    X, Z = X + 0.5, Z + 0.5  # off the origin, as a one-class model needs
    if kernel == "precomputed":
        X, Z = X @ X.T, Z @ X.T
        dump_kernel(data, Z, y, np.ones(len(Z), int))
    else:
        dump(data, Z, y)
    estimator = getattr(fastsvm, name)(kernel=kernel, gamma=0.1, coef0=0.1)
    estimator.set_params(**{"nu": 0.8} if name == "NuSVC" else {}).fit(X, y)
    fastsvm.save_libsvm_model(estimator, model)
    libsvm("predict", data, model, output)
    assert_allclose(read_output(output)[1][:, 0], estimator.predict(Z), atol=1e-11)

    loaded = fastsvm.load_libsvm_model(model, n_features=X.shape[1])
    assert type(loaded) is type(estimator)
    assert_array_equal(loaded._model.dual_coef, estimator._model.dual_coef)
    assert_array_equal(loaded.intercept_, estimator.intercept_)
    assert_allclose(loaded.predict(Z), estimator.predict(Z), atol=1e-11)


@needs_libsvm
def test_svm_predict_reads_probabilities(tmp_path):
    X, y = sample([0, 1])
    estimator = fastsvm.SVC(probability=True, random_state=0).fit(X, y)
    fastsvm.save_libsvm_model(estimator, tmp_path / "model", zero_based=True)
    data = dump(tmp_path / "data", X, y, zero_based=True)
    libsvm("predict", "-b", 1, data, tmp_path / "model", tmp_path / "output")
    assert_allclose(
        read_output(tmp_path / "output")[1][:, 1:], estimator.predict_proba(X), atol=1e-6
    )
    with pytest.raises(ValueError, match="zero_based=True"):
        fastsvm.load_libsvm_model(tmp_path / "model")


def test_regression_without_support_vectors(tmp_path):
    X, y = sample()
    estimator = fastsvm.SVR(epsilon=100).fit(X, y)
    fastsvm.save_libsvm_model(estimator, tmp_path / "model.gz")
    loaded = fastsvm.load_libsvm_model(tmp_path / "model.gz", n_features=5)
    assert len(loaded.support_) == 0
    assert_array_equal(loaded.predict(X), estimator.predict(X))


@pytest.mark.parametrize("order", list(itertools.permutations(range(4)))[::3])
def test_reordering_classes_keeps_every_pair_function(order):
    X, y = sample([0, 1, 2, 3])
    model = fastsvm.SVC(probability=True, random_state=0).fit(X, y)._model
    moved, control = with_class_order(model, np.array(order)), Control()
    before = dict(zip(map(tuple, class_pairs(4)), model.decision_values(X, control).T, strict=True))
    for (i, j), scores in zip(class_pairs(4), moved.decision_values(X, control).T, strict=True):
        a, b = order[i], order[j]
        assert_allclose(scores, before[a, b] if a < b else -before[b, a], atol=1e-12)
    expected = model.probabilities(X, control)[:, order]
    assert_allclose(moved.probabilities(X, control), expected, atol=1e-9)


@pytest.mark.parametrize(
    ("estimator", "labels", "cause"),
    [
        (fastsvm.SVC(), [0.2, 0.7], "the label 0.2"),
        (fastsvm.SVC(), [0, 2**31], "32-bit"),
        (fastsvm.SVC(), ["a", "b"], "text labels"),
        (fastsvm.SVC(kernel="laplacian"), [0, 1], "laplacian"),
    ],
)
def test_refuses_what_the_format_cannot_hold(tmp_path, estimator, labels, cause):
    X, y = sample(labels)
    model = fastsvm._training.train(estimator._settings(), X, y)
    with pytest.raises(ValueError, match=cause):
        fastsvm.save_libsvm_model(estimator._from_model(model), tmp_path / "model")
    with pytest.raises(TypeError, match="sklearn"):
        fastsvm.save_libsvm_model(sklearn.svm.SVC(), tmp_path / "model")
    assert not os.listdir(tmp_path)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (b"svm_type", b"solver_type", "LIBLINEAR"),
        (b"c_svc", b"c_svm", "line 1: svm_type must be one of"),
        (b"gamma 0.5\n", b"", "no gamma line"),
        (b"0.5\ncoef0", b"nan\ncoef0", "line 4: gamma must have 1 finite"),
        (b"nr_class 3", b"nr_class 2000000000", "line 8: rho must have"),
        (b"7 -1 2", b"7 -1 7", "names a class twice"),
        (b"1 2 1\n", b"1 2 2\n", "does not add up"),
        (b"1 2 1\n", b"-1 4 1\n", "nr_sv must be whole"),
        (b"probB 0.1 0 -0.1\n", b"", "no probB line"),
        (b"-0.5 -1 3:4\n", b"", "3 vectors follow"),
        (b"-0.25 0 2", b"-0.25 2", "line 15: '2:0.5' stands where"),
    ],
)
def test_damage_is_named(tmp_path, old, new, cause):
    (tmp_path / "model").write_bytes(MODEL.replace(old, new))
    with pytest.raises(ValueError, match=cause):
        fastsvm.load_libsvm_model(tmp_path / "model")


def test_every_truncation_is_refused(tmp_path):
    for length in range(len(MODEL)):
        (tmp_path / "model").write_bytes(MODEL[:length])
        with pytest.raises(ValueError, match="model"):
            read_model(tmp_path / "model")


def test_model_saved_on_windows(tmp_path):
    (tmp_path / "clean").write_bytes(MODEL)
    (tmp_path / "saved").write_bytes(b"\xef\xbb\xbf" + MODEL.replace(b"\n", b" \r\n\r\n"))
    clean, saved = (fastsvm.load_libsvm_model(tmp_path / name) for name in ("clean", "saved"))
    assert_array_equal(saved.predict_proba(np.eye(3)), clean.predict_proba(np.eye(3)))


@pytest.mark.parametrize("original", [MODEL, PRECOMPUTED], ids=["classifier", "precomputed"])
def test_fuzzed_models_are_refused_or_predict(tmp_path, original):
    rng, path, accepted = random.Random(0), tmp_path / "model", 0
    pieces = [b"", b"0", b"1", b"9", b"-", b" ", b"\n", b":", b".", b"e9", b"99999999999", b"\xff"]
    trials = int(os.environ.get("FASTSVM_FUZZ_TRIALS", 1500))
    for _ in range(trials):
        text = bytearray(original)
        for _ in range(rng.randint(1, 2)):
            at = rng.randrange(len(text))
            text[at : at + rng.randint(0, 2)] = rng.choice(pieces)
        path.write_bytes(text)
        try:
            model = read_model(path, n_features=100).model
            scores = model.decision_values(np.ones((2, 100)), Control())
        except ValueError:
            continue
        assert scores.shape == (2, len(model.intercept))
        assert np.isfinite(scores).all()
        accepted += 1
    assert trials / 100 < accepted < trials / 2
