"""What the kernel estimators' features cost, on generated data: the table in docs/estimators.md."""

import copy
import sys
import timeit
from pathlib import Path

import sklearn.svm

from fastsvm import SVC

sys.path.append(str(Path(__file__).parent / "asv"))
import data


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


def single_row():
    X, y = data.classification(300)
    for name, cls in (("fastsvm", SVC), ("scikit-learn", sklearn.svm.SVC)):
        model = cls().fit(X, y)
        print(f"one row, {name}: {1e6 * seconds(lambda m=model: m.predict(X[:1])):.0f} µs")


if __name__ == "__main__":
    print("| rows | classes | plain fit | probability | no intercept | warm start |")
    for size in ((300, 2), (3000, 2), (20_000, 2), (10_000, 10)):
        measure(*size)
    single_row()
