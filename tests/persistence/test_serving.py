"""One model serves many threads at once, and any batch in a fixed amount of memory."""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from estimator_cases import blobs
from numpy.testing import assert_allclose, assert_array_equal
from saved_models import from_bytes, outputs, to_bytes

import fastsvm

THREADS = 6


@pytest.mark.parametrize("form", [np.asarray, sp.csr_matrix])
@pytest.mark.parametrize(
    "model",
    [fastsvm.SVC(probability=True), fastsvm.SVR(kernel="poly"), fastsvm.LinearSVC()],
    ids=repr,
)
def test_threads_share_a_freshly_loaded_model(model, form):
    X, y = blobs(900, distance=0.5)
    data = to_bytes(model.fit(form(X[:300]), y[:300]))
    batches = [form(X[k : k + size]) for k in range(THREADS // 3) for size in (1, 30, 890)]
    expected = [outputs(model, batch) for batch in batches]
    together = threading.Barrier(THREADS)

    def serve(shared, batch):
        together.wait()  # so that they race for whatever the first prediction prepares
        return outputs(shared, batch)

    with ThreadPoolExecutor(THREADS) as pool:
        for _ in range(5):
            answers = pool.map(serve, [from_bytes(data)] * THREADS, batches)
            for actual, wanted in zip(answers, expected, strict=True):
                for name in wanted:
                    assert_array_equal(actual[name], wanted[name])


@pytest.mark.parametrize("form", [np.asarray, np.int32, pd.DataFrame, sp.csr_array, sp.coo_array])
@pytest.mark.parametrize("name", ["SVC", "SVR", "OneClassSVM", "LinearSVC"])
def test_blocks_of_a_large_batch_keep_their_order(name, form):
    X, y = blobs(61)
    X = np.round(X)
    model = getattr(fastsvm, name)().fit(X[:20], y[:20] if name == "SVR" else y[:20].astype(str))
    rows = np.arange(70_001) % len(X)
    actual = outputs(model, form(X[rows]))
    for method, values in outputs(model, X).items():
        assert actual[method].dtype == values.dtype
        if values.dtype == float:
            assert_allclose(actual[method], values[rows], atol=1e-9)
        else:
            assert_array_equal(actual[method], values[rows])


@pytest.mark.parametrize("kernel", ["rbf", "laplacian", "chi2"])
@pytest.mark.parametrize("classes", [2, 3])
def test_a_single_wide_row_gets_the_vote_of_float64(kernel, classes):
    """The rows close in on a boundary, where float32 would guess, and then go far away."""
    X, y = blobs(60, classes, features=1000)
    X = np.abs(X)
    model = fastsvm.SVC(kernel=kernel, C=100).fit(X, y)
    a, b = X[y == 0][0], X[y == 1][0]
    for _ in range(32):
        middle = (a + b) / 2
        label = model.predict(np.tile(middle, (2, 1)))[0]  # two rows go the float64 way
        assert model.predict([middle]) == label
        a, b = (middle, b) if label == 0 else (a, middle)
    for row in (*X, a * 1e3, a * 1e25, a * 1e60):
        assert model.predict([row]) == model.predict([row, row])[0]


def test_rows_of_a_data_frame():
    X, y = blobs()
    frame = pd.DataFrame(X, columns=list("abcd")).assign(b=y, c=y > 0)
    for table in (frame, frame.drop(columns="c")):
        model = fastsvm.SVR().fit(table, y)
        assert_allclose(model.predict(table[3:4]), model.predict(pd.concat([table] * 30))[3])
    with pytest.raises(ValueError, match="feature names"):
        model.predict(table[["b", "a", "d"]])
    with pytest.raises(ValueError, match="NaN"):
        model.predict(table.assign(a=np.nan))


MEASURE = """
import re
import numpy as np
import fastsvm

def megabytes(field):
    return int(re.search(field + r":\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1024

X, y = np.random.default_rng(0).integers(0, 99, (4_000_000, 2), np.int8), np.arange(60)
two = fastsvm.SVC(probability=True, n_jobs=2).fit(X[:60], y % 2 > 0)
many = fastsvm.LinearSVC(n_jobs=2).fit(X[:60], y % 4)
for call in (two.predict, two.decision_function, many.predict):
    call(X[:1000])
    open("/proc/self/clear_refs", "w").write("5")  # resets the peak
    before = megabytes("VmRSS")
    output = call(X).nbytes / 2**20
    print(megabytes("VmHWM") - before - output)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_large_batch_takes_little_more_than_its_output():
    """One number for each row would take 30 MB."""
    done = subprocess.run([sys.executable, "-c", MEASURE], capture_output=True, check=True)
    extra = np.array(done.stdout.split(), float)
    assert len(extra) == 3
    assert extra.max() < 15
