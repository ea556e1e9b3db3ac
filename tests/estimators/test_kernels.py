"""Every way to choose a kernel agrees with the kernel matrix computed by scikit-learn."""

import os
import pickle
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from estimator_cases import ESTIMATORS, blobs, scores
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.metrics.pairwise import chi2_kernel, euclidean_distances, laplacian_kernel, rbf_kernel

import fastsvm
from fastsvm import SVC, CompiledKernel

X, y = blobs(91)
X = np.maximum(X + 1, 0)
NEW = X[:20] * 1.1


def expected_scores(cls, kernel):
    model = cls(kernel="precomputed", tol=1e-9).fit(kernel(X, X), y)
    return scores(model, kernel(NEW, X))


@pytest.mark.parametrize("convert", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("cls", ESTIMATORS)
@pytest.mark.parametrize(
    ("name", "formula"),
    [("rbf", rbf_kernel), ("laplacian", laplacian_kernel), ("chi2", chi2_kernel)],
)
def test_built_in(name, formula, cls, convert):
    model = cls(kernel=name, gamma=0.2, tol=1e-9).fit(convert(X), y)
    expected = expected_scores(cls, lambda A, B: formula(A, B, gamma=0.2))
    assert_allclose(scores(model, convert(NEW)), expected, atol=1e-6)


def test_gamma_rules():
    assert SVC(gamma="scale").fit(X, y)._gamma == pytest.approx(1 / (4 * X.var()))
    assert SVC(gamma="scale").fit(sp.csr_array(X), y)._gamma == pytest.approx(1 / (4 * X.var()))
    assert SVC(gamma="auto").fit(X, y)._gamma == 0.25


def test_chi2_refuses_negative_features():
    with pytest.raises(ValueError, match="non-negative"):
        SVC(kernel="chi2").fit(X - 1, y)
    with pytest.raises(ValueError, match="non-negative"):
        SVC(kernel="chi2").fit(X, y).predict(-X)


def test_precomputed_shapes():
    with pytest.raises(ValueError, match="square"):
        SVC(kernel="precomputed").fit(X, y)
    with pytest.raises(ValueError, match="expecting 91"):
        SVC(kernel="precomputed").fit(X @ X.T, y).predict(X)


@pytest.mark.parametrize("convert", [np.asarray, sp.coo_array, pd.DataFrame, np.ndarray.tolist])
@pytest.mark.parametrize("cls", ESTIMATORS)
def test_callable(cls, convert):
    model = cls(kernel=rbf_kernel, tol=1e-9).fit(convert(X), y)
    model = pickle.loads(pickle.dumps(model))
    assert_allclose(scores(model, convert(NEW)), expected_scores(cls, rbf_kernel), atol=1e-6)


def shared_letters(A, B):
    return [[sum((Counter(a) & Counter(b)).values()) for b in B] for a in A]


@pytest.mark.parametrize("convert", [list, tuple, np.array, lambda w: pd.Series(w)[::-1][::-1]])
def test_callable_on_strings(convert):
    words = convert(["abba", "baba", "cab", "zoo", "ooze", "zero"])
    model = SVC(kernel=shared_letters, C=10).fit(words, [0, 0, 0, 1, 1, 1])
    assert model.predict(convert(["abc", "oz"])).tolist() == [0, 1]


def test_callable_is_evaluated_in_blocks():
    X, y = blobs(5000, 2, distance=2.5)
    sizes = []

    def kernel(A, B):
        sizes.append(len(A) * len(B))
        return A @ B.T

    assert SVC(kernel=kernel, cache_size=10).fit(X, y).score(X, y) > 0.95
    assert max(sizes) <= len(X) ** 2 / 5


@pytest.mark.parametrize("kind", [KeyError, OverflowError, KeyboardInterrupt])
def test_callables_exception_arrives_intact(kind):
    problem = kind("mine")

    def kernel(A, B):
        if broken:
            raise problem
        return A @ B.T

    broken = False
    model = SVC(kernel=kernel, n_jobs=2).fit(X, y)
    broken = True
    for attempt in (lambda: model.predict(X), lambda: model.fit(X, y)):
        with pytest.raises(kind) as caught:
            attempt()
        assert caught.value is problem
        assert "kernel" in [entry.name for entry in caught.traceback]


@pytest.mark.parametrize(
    ("kernel", "message"), [(lambda A, B: A, "shape"), (lambda A, B: np.nan * A @ B.T, "NaN")]
)
def test_bad_callable(kernel, message):
    with pytest.raises(ValueError, match=message):
        SVC(kernel=kernel).fit(X, y)


@pytest.fixture(scope="module")
def cauchy_module(tmp_path_factory):
    pytest.importorskip("Cython")
    folder = tmp_path_factory.mktemp("compiled")
    source = shutil.copy(Path(__file__).parents[2] / "examples" / "cauchy_kernel.pyx", folder)
    with open(source, "a", encoding="utf-8") as file:
        file.write("cdef api int other(int x) noexcept nogil:\n    return x\n")
    command = [sys.executable, "-m", "Cython.Build.Cythonize", "-i", "cauchy_kernel.pyx"]
    packages = str(Path(fastsvm.__file__).parents[1])
    subprocess.run(command, cwd=folder, env=os.environ | {"PYTHONPATH": packages}, check=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        yield "cauchy_kernel"


@pytest.mark.parametrize("convert", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("cls", ESTIMATORS)
def test_compiled(cauchy_module, cls, convert):
    model = cls(kernel=CompiledKernel(cauchy_module, "cauchy", [0.3]), tol=1e-9, n_jobs=2)
    model = pickle.loads(pickle.dumps(clone(model).fit(convert(X), y)))
    expected = expected_scores(cls, lambda A, B: 1 / (1 + 0.3 * euclidean_distances(A, B) ** 2))
    assert_allclose(scores(model, convert(NEW)), expected, atol=1e-6)


def test_compiled_kernel_is_passed_to_load_again(cauchy_module, tmp_path):
    model = SVC(kernel=CompiledKernel(cauchy_module, "cauchy", [0.3])).fit(X, y)
    fastsvm.save(model, path := tmp_path / "m.fsvm")
    assert (scores(fastsvm.load(path, kernel=model.kernel), NEW) == scores(model, NEW)).all()
    with pytest.raises(ValueError, match=r"'cauchy', \[0\.3\]"):
        fastsvm.load(path)
    with pytest.raises(ValueError, match="not the kernel"):
        fastsvm.load(path, kernel=CompiledKernel(cauchy_module, "cauchy", [0.4]))


def test_compiled_kernel_is_checked(cauchy_module):
    with pytest.raises(ValueError, match="cdef api"):
        CompiledKernel(cauchy_module, "missing")
    with pytest.raises(TypeError, match="C type"):
        CompiledKernel(cauchy_module, "other")
