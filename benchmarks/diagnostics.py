"""What `diagnose` costs beside the fit, on generated data: the table in docs/diagnostics.md."""

import tracemalloc

from losses import data, timed

from fastsvm import SVC, SVR, KernelClassifier, diagnose

CASES = {
    "SVC": (SVC(), data.classification(50_000)),
    "SVC, 30 classes": (SVC(), data.classification(15_000, n_classes=30)),
    "SVR": (SVR(), data.regression(20_000)),
    "KernelClassifier": (KernelClassifier(), data.classification(15_000)),
}

if __name__ == "__main__":
    print("| model | rows | fit, s | diagnose, s | its arrays, bytes a row |")
    for name, (model, (X, y)) in CASES.items():
        fit = timed(model.fit, X, y)[0]
        tracemalloc.start()
        diagnose(model, X, y)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        seconds = timed(diagnose, model, X, y)[0]
        print(f"| {name} | {len(y):,} | {fit:.2f} | {seconds:.2f} | {peak / len(y):.0f} |")
