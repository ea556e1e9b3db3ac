"""Serving beside scikit-learn, on the very same models:  python benchmarks/serving.py

Measures a batch's memory (on Linux), single rows, and requests from several threads.
"""

import sys
import timeit
import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
from asv.data import classification, documents
from measuring import with_peak_memory

import fastsvm

SUPPORT = 1000


def with_exact_support(model, X, y):
    """With a small enough C, every row of balanced classes is a support vector."""
    model.set_params(C=1e-5).fit(X[:SUPPORT], y[:SUPPORT])
    assert len(model.support_) > 0.97 * SUPPORT
    return model, X[SUPPORT:]


def cases():
    for width in (4, 20, 100, 784, 3000):
        yield f"SVC, {width} features", fastsvm.SVC(), *classification(SUPPORT + 50, width)
    X, y = classification(SUPPORT + 50)
    yield "SVC, linear kernel", fastsvm.SVC(kernel="linear"), X, y
    yield "SVC, probabilities", fastsvm.SVC(probability=True), X, y
    yield "SVR", fastsvm.SVR(), X, X[:, 0] * 100
    yield "SVR, 784 features", fastsvm.SVR(), classification(len(y), 784)[0], X[:, 0] * 100
    yield "SVC, 10 classes", fastsvm.SVC(), *classification(SUPPORT + 50, n_classes=10)
    yield "SVC, sparse text", fastsvm.SVC(), *documents(SUPPORT + 50)
    try:
        import pandas as pd
    except ImportError:
        return
    yield "SVC, DataFrame", fastsvm.SVC(), pd.DataFrame(X).rename(columns=str), y


def microseconds(predict, rows):
    """The median over the rows of each row's best time."""
    times = [min(timeit.repeat(partial(predict, row), number=2, repeat=3)) / 2 for row in rows]
    return 1e6 * np.median(times)


def single_rows():
    print(f"{'model':<22}{'fastsvm µs':>12}{'scikit-learn µs':>17}{'ratio':>8}")
    for name, model, X, y in cases():
        ours, new = with_exact_support(model, X, y)
        rows = [new[k : k + 1] for k in range(new.shape[0])]
        fast, slow = (microseconds(m.predict, rows) for m in (ours, fastsvm.to_sklearn(ours)))
        print(f"{name:<22}{fast:>12.1f}{slow:>17.1f}{slow / fast:>8.1f}")


def threads(requests=400):
    model, new = with_exact_support(fastsvm.SVC(n_jobs=1), *classification(SUPPORT + 100, 100))

    def serve(rows):
        for _ in range(requests):
            model.predict(rows)

    for size in (1, 100):
        for count in (1, 2):
            with ThreadPoolExecutor(count) as pool:
                run = partial(lambda batches: list(pool.map(serve, batches)), [new[:size]] * count)
                seconds = min(timeit.repeat(run, number=1, repeat=3))
            print(f"{count} thread(s), {size} row(s): {count * requests / seconds:.0f} requests/s")


def batch_memory():
    model, _ = with_exact_support(fastsvm.SVC(), *classification(SUPPORT))
    for rows in (10**4, 10**5, 10**6, 10**7):
        X = np.random.default_rng(0).random((rows, 20), np.float32)
        output, peak = with_peak_memory(partial(model.predict, X))
        print(f"{rows} rows: peak {peak:.1f} MB, output {output.nbytes / 2**20:.1f} MB")


if __name__ == "__main__":
    warnings.simplefilter("ignore", FutureWarning)
    if sys.platform == "linux":
        batch_memory()  # first, while the allocator holds no freed memory
    single_rows()
    threads()
