import os
import shutil
import signal
import subprocess
import sys

import numpy as np
import pytest
import scipy.sparse as sp
from estimator_cases import blobs
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.exceptions import ConvergenceWarning

import fastsvm
from fastsvm import SVC, SVR, NuSVC, NuSVR, OneClassSVM, _checkpoint

rng = np.random.default_rng(0)
X = rng.normal(size=(300, 4))
values = X[:, 0] * X[:, 1] + 0.3 * rng.normal(size=300)
labels = np.digitize(values, [-0.3, 0.3])


def scores(model):
    return (
        model.decision_function(X)
        if hasattr(model, "classes_")
        else (model.score_samples(X) if hasattr(model, "offset_") else model.predict(X))
    )


@pytest.mark.parametrize(
    ("cls", "params", "y"),
    [
        (SVC, {"decision_function_shape": "ovo"}, labels),
        (SVC, {"C": np.inf, "gamma": 3.0}, values > 0),
        (SVC, {"fit_intercept": False, "probability": True, "random_state": 0}, values > 0),
        (NuSVC, {"decision_function_shape": "ovo"}, labels),
        (SVR, {}, values),
        (NuSVR, {}, values),
        (OneClassSVM, {}, None),
    ],
)
def test_an_unfinished_fit_is_taken_up_where_it_stopped(tmp_path, cls, params, y):
    params = {**params, "tol": 1e-6}
    whole = cls(**params).fit(X, y)
    model = cls(**params, checkpoint=tmp_path / "fit", max_iter=int(np.min(whole.n_iter_)) // 2)
    with pytest.warns(ConvergenceWarning):
        model.fit(X, y)
    model.set_params(max_iter=-1, n_jobs=1).fit(X, y)
    np.testing.assert_allclose(scores(model), scores(whole), atol=1e-3)
    assert np.sum(model.fit(X, y).n_iter_) < np.sum(whole.n_iter_) / 2  # only rounding is left


# It saves as often as it can, and waits to be killed once it has got somewhere.
CHILD = """
import sys
import numpy as np
from fastsvm import SVC, _checkpoint

def save_and_wait(self, batch, duals, save=_checkpoint.CheckpointedGram._save):
    save(self, batch, duals)
    self._due = 0
    if np.count_nonzero(duals.beta) > 2000:
        print("saved", flush=True)
        sys.stdin.read()

_checkpoint._SHORTEST, _checkpoint.CheckpointedGram._save = 0, save_and_wait
data = np.load(sys.argv[1])
SVC(C=10, n_jobs=1, checkpoint=sys.argv[2]).fit(data["X"], data["y"])
"""


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs kill -9")
def test_the_same_call_resumes_after_a_kill(tmp_path):
    rng = np.random.default_rng(1)
    X = rng.normal(size=(20_000, 10))
    y = X[:, 0] * X[:, 1] + rng.normal(size=len(X)) > 0
    np.savez(tmp_path / "data.npz", X=X, y=y)
    command = [sys.executable, "-c", CHILD, tmp_path / "data.npz", tmp_path / "fit"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        said = child.stdout.readline()
        child.kill()
    assert (said.strip(), child.returncode) == (b"saved", -signal.SIGKILL)

    shutil.copy(tmp_path / "fit", tmp_path / "copy")
    with pytest.warns(ConvergenceWarning):  # what was saved is far along, but not the optimum
        assert len(SVC(C=10, checkpoint=tmp_path / "copy", max_iter=1).fit(X, y).support_) > 1900
    resumed = SVC(C=10, n_jobs=1, checkpoint=tmp_path / "fit").fit(X, y)
    assert fastsvm.diagnose(resumed, X, y).optimal
    whole = SVC(C=10).fit(X, y)
    np.testing.assert_allclose(
        resumed.decision_function(X[:500]), whole.decision_function(X[:500]), atol=0.02
    )


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.sampled_from([SVR, NuSVR, OneClassSVM, SVC, NuSVC]), st.integers(0, 1000))
def test_a_copy_torn_between_rounds_still_leads_to_the_optimum(tmp_path_factory, cls, seed):
    path, y = tmp_path_factory.mktemp("torn") / "fit.npz", values
    y = y > 0 if cls in (SVC, NuSVC) else y
    whole = cls(tol=1e-6, checkpoint=path).fit(X, y)
    arrays, rng = dict(np.load(path)), np.random.default_rng(seed)
    for name in arrays.keys() - {"header"}:
        arrays[name]["value"] *= rng.choice([0, 0.5, 1, 1], len(arrays[name]))
    np.savez(path, **arrays)
    again = cls(tol=1e-6, checkpoint=path).fit(X, y)
    assert np.sum(again.n_iter_) > 2
    np.testing.assert_allclose(scores(again), scores(whole), atol=1e-3)


def changed(array, index):
    array = array.copy()
    array[index] = 2 if array[index] != 2 else 1
    return array


@pytest.mark.parametrize(
    ("cause", "model", "data"),
    [
        ("C", SVC(C=2), (X, labels)),
        ("gamma", SVC(gamma=0.1), (X, labels)),
        ("kernel", SVC(kernel="laplacian"), (X, labels)),
        ("type", NuSVC(), (X, labels)),
        ("weights", SVC(class_weight={0: 2}), (X, labels)),
        ("weights", SVC(), (X, labels, changed(np.ones(300), 7))),
        ("X", SVC(), (changed(X, (299, 3)), labels)),
        ("y", SVC(), (X, changed(labels, 7))),
        ("y", SVC(), (X, labels + 1)),
        ("X, y, weights", SVC(), (X[1:], labels[1:])),
    ],
)
def test_a_checkpoint_from_another_fit_is_refused_and_kept(tmp_path, cause, model, data):
    path = tmp_path / "fit"
    SVC(checkpoint=path).fit(X, labels)
    before = path.read_bytes()
    with pytest.raises(ValueError, match=rf"other data or parameters: it differs in {cause}\."):
        model.set_params(checkpoint=path).fit(*data)
    assert path.read_bytes() == before


def test_sparse_data_and_samples_of_any_type_are_recognised(tmp_path):
    def shared_letters(A, B):
        return np.array([[len(a & b) for b in B] for a in A], float)

    words = [set(word) for word in ("kernel", "margin", "vector", "dual", "slack", "hinge")]
    for name, kernel, first, second, y in [
        ("sparse", "rbf", sp.csr_array(X), sp.csr_array(changed(X, (5, 0))), labels),
        ("sets", shared_letters, words, [*words[:5], set("loss")], [0, 1] * 3),
    ]:
        model = SVC(kernel=kernel, checkpoint=tmp_path / name)
        assert model.fit(first, y).n_iter_.sum() > model.fit(first, y).n_iter_.sum()
        with pytest.raises(ValueError, match="differs in X"):
            model.fit(second, y)


def test_another_file_is_never_overwritten(tmp_path):
    path = tmp_path / "fit"
    path.touch()  # as tempfile leaves it
    SVC(checkpoint=path).fit(X, labels)
    whole = path.read_bytes()
    np.savez(tmp_path / "data.npz", X=X)
    flipped = whole[:-400] + bytes([whole[-400] ^ 1]) + whole[-399:]
    for contents in b"my notes", whole[:-50], flipped, (tmp_path / "data.npz").read_bytes():
        path.write_bytes(contents)
        with pytest.raises(ValueError, match="not a fastsvm checkpoint, or it is damaged"):
            SVC(checkpoint=path).fit(X, labels)
        assert path.read_bytes() == contents


def test_a_bad_path_fails_at_once(tmp_path):
    with pytest.raises(FileNotFoundError):
        SVC(checkpoint=tmp_path / "missing" / "fit").fit(X, labels)
    with pytest.raises(ValueError, match="regular file"):
        SVC(checkpoint=tmp_path).fit(X, labels)
    with pytest.raises(ValueError, match="checkpoint"):
        SVC(checkpoint=True).fit(X, labels)


def test_a_disk_that_fills_up_does_not_cost_the_fit(tmp_path, monkeypatch):
    calls = []

    def fsync(_):
        calls.append(None)
        if len(calls) > 1:
            raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", fsync)
    with pytest.warns(UserWarning, match="No space left"):
        model = SVR(checkpoint=tmp_path / "fit").fit(X, values)
    np.testing.assert_array_equal(model.predict(X), SVR().fit(X, values).predict(X))


def test_the_digest_does_not_depend_on_layout_or_blocks(monkeypatch):
    whole = _checkpoint._digest(X)
    monkeypatch.setattr(_checkpoint, "_BLOCK_VALUES", 10)
    assert (
        _checkpoint._digest(np.asfortranarray(X)) == whole != _checkpoint._digest(X.reshape(-1, 2))
    )


def test_a_model_file_leaves_the_path_out(tmp_path):
    fastsvm.save(SVC(checkpoint=tmp_path / "fit").fit(X, labels), tmp_path / "model.fsvm")
    assert fastsvm.load(tmp_path / "model.fsvm").checkpoint is None


def test_a_search_keeps_the_checkpoint_for_its_refit(tmp_path):
    model = SVC(checkpoint=tmp_path / "fit", probability=True, random_state=0)
    search = fastsvm.GridSearchCV(model, {"C": [1, 10]}, error_score="raise").fit(X, labels)
    assert search.best_estimator_.fit(X, labels).n_iter_.sum() <= 2


@pytest.mark.parametrize("name", ["NuSVC", "OneClassSVM"])
def test_a_seeded_problem_resumes_too(name, tmp_path):
    X, y = blobs(4000, 2, features=8, distance=0.7)
    model = getattr(fastsvm, name)(gamma=0.5, checkpoint=tmp_path / "fit.ckpt")
    first = np.sum(model.fit(X, y).n_iter_)
    # All that is left is the rough model, which takes at most a step for every ten rows.
    assert np.sum(model.fit(X, y).n_iter_) <= min(first - 1, len(X) // 10)
