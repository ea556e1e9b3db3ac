"""What the kernel estimators' features and checkpoints cost, on generated data."""

import copy
import tempfile
import timeit
from functools import partial
from pathlib import Path

from asv import data

from fastsvm import SVC


def seconds(work):
    once = timeit.timeit(work, number=1)
    number = max(1, int(0.03 / once))
    return min(timeit.repeat(work, number=number, repeat=3)) / number


def measure(rows, classes):
    X, y = data.classification(rows, n_classes=classes)
    model = SVC(warm_start=True).fit(X, y).set_params(C=1.25)
    plain = seconds(lambda: SVC().fit(X, y))
    probability = seconds(lambda: SVC(probability=True, random_state=0).fit(X, y))
    no_intercept = seconds(lambda: SVC(fit_intercept=False).fit(X, y))
    warm = seconds(lambda: copy.copy(model).fit(X, y)) / seconds(lambda: SVC(C=1.25).fit(X, y))
    ratios = " | ".join(f"{r:.2f}x" for r in (probability / plain, no_intercept / plain, warm))
    print(f"| {rows:,} | {classes} | {1e3 * plain:.3g} ms | {ratios} |")


def linear_probability():
    for rows in 100, 1000, 10_000:
        X, y = data.classification(rows)
        plain, calibrated = (
            seconds(partial(SVC(kernel="linear", probability=flag, random_state=0).fit, X, y))
            for flag in (False, True)
        )
        print(f"linear, {rows:,} rows: {1e3 * plain:.3g} ms, probability {calibrated / plain:.2f}x")


def checkpoint():
    X, y = data.classification(100_000)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "fit"
        models = SVC(), SVC(checkpoint=path), SVC(checkpoint=path)
        times = [timeit.timeit(partial(model.fit, X, y), number=1) for model in models]
        size = path.stat().st_size / 1e6
    print("plain {:.2f} s, with checkpoint {:.2f} s, from its end {:.2f} s".format(*times), end="")
    print(f", file {size:.2f} MB")


if __name__ == "__main__":
    print("| rows | classes | plain fit | probability | no intercept | warm start |")
    for size in ((300, 2), (1000, 2), (3000, 2), (20_000, 2), (1000, 10), (10_000, 10)):
        measure(*size)
    linear_probability()
    checkpoint()
