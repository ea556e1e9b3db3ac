"""Time the linear estimators beside their peers, at equal objective.

    python benchmarks/linear_peers.py [text] [pegasos] [tall] [wide]

`text` needs `pip install liblinear-multicore snapml`. Each peer's tolerance is lowered until its
objective is within 1e-4 of the minimum, and only that fit is timed. The time that
liblinear-multicore takes to convert the matrix is left out. `wide` needs scikit-learn-intelex.
"""

import os
import sys
import time
import warnings
from functools import partial

import numpy as np
import scipy.sparse as sp
from asv import data
from sklearn import linear_model, svm

import fastsvm

THREADS = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
PASSES = [1, 2, 3, 4, 6, 8, 10, 12, 14, 16, 20, 24, 32, 48, 64]


def timed(work):
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def objective(X, y, w, b, C, power):
    return w @ w / 2 + C * np.sum(np.maximum(0, 1 - (2 * y - 1) * (X @ w + b)) ** power)


def first_good(name, fit, settings, value, target):
    """Print the time of the first setting that reaches the target."""
    for setting in settings:
        seconds, model = timed(partial(fit, setting))
        if value(model) <= target:
            seconds = min(seconds, timed(partial(fit, setting))[0])
            print(f"  {name:<28}{seconds:8.3f} s  at {setting:g}", flush=True)
            return
    print(f"  {name:<28}{seconds:8.3f} s  and still {value(model) / target - 1:.1e} too high")


def text():
    """No intercept, because the three libraries do not treat it alike."""
    from liblinear import liblinearutil
    from snapml import SupportVectorMachine

    X, y = data.documents(500_000, 200_000)
    signs = 2.0 * y - 1
    problem, single = liblinearutil.problem(signs, X), X.astype(np.float32)

    def ours(loss, tol):
        return fastsvm.LinearSVC(loss=loss, tol=tol, fit_intercept=False).fit(X, y).coef_[0]

    def scikit_learn(loss, tol):
        model = svm.LinearSVC(loss=loss, tol=tol, fit_intercept=False, dual=True)
        return model.fit(X, y).coef_[0]

    def multicore(solver, tol):
        model = liblinearutil.train(problem, f"-q -s {solver} -e {tol} -m {THREADS}")
        sign = model.get_labels()[0]
        return sign * np.pad(
            np.ctypeslib.as_array(model.w, [model.nr_feature]), (0, X.shape[1] - model.nr_feature)
        )

    def snap(loss, tol):
        model = SupportVectorMachine(loss=loss, tol=tol, n_jobs=THREADS, regularizer=1.0)
        return np.ravel(model.fit(single, signs).coef_).astype(np.float64)

    for loss, power, solvers in (("squared_hinge", 2, (1, 2)), ("hinge", 1, (3,))):
        print(f"500,000 documents, {loss}")
        value = partial(objective, X, y, b=0, C=1, power=power)
        race = partial(first_good, value=value, target=value(ours(loss, 1e-7)) * (1 + 1e-4))
        tolerances = [1, 0.3, 0.1, 0.03, 0.01, 0.003, 1e-3, 3e-4, 1e-4, 1e-5]
        race("fastsvm", partial(ours, loss), [1e-4])
        for solver in solvers:
            loosest = 4 * (solver == 2)  # the primal solver's tolerance is relative
            race(
                f"liblinear-multicore -s {solver}", partial(multicore, solver), tolerances[loosest:]
            )
        race("snapml", partial(snap, loss), tolerances[4:])
        race("scikit-learn", partial(scikit_learn, loss), tolerances)


def pegasos():
    """Passes are added until the objective is within 1% of the minimum."""
    dense, sparse = data.classification(100_000, 50), data.documents(100_000)
    for name, (X, y), C in (("100,000 × 50", dense, 0.01), ("100,000 documents", sparse, 1.0)):
        print(f"{name}, C={C}")

        def value(model, X=X, y=y, C=C):
            w = model.coef_.toarray() if sp.issparse(model.coef_) else model.coef_
            return objective(X, y, w[0], model.intercept_[0], C, 1)

        best = value(fastsvm.SVC(kernel="linear", C=C).fit(X, y))
        sgd = partial(linear_model.SGDClassifier, alpha=1 / (C * len(y)), random_state=0)
        for label, make in {
            "PegasosClassifier": partial(fastsvm.PegasosClassifier, C=C),
            "SGDClassifier": sgd,
            "SGDClassifier, averaged": partial(sgd, average=len(y)),
        }.items():

            def fit(passes, make=make, X=X, y=y):
                return make(tol=None, max_iter=passes).fit(X, y)

            first_good(label, fit, PASSES, value, 1.01 * best)


def tall():
    for n in (5_000, 50_000, 500_000):
        X, y = data.classification(n, 50)
        values = data.regression(n, 50)
        for model, arguments in (
            (fastsvm.SVC(kernel="linear"), (X, y)),
            (fastsvm.NuSVC(kernel="linear", nu=0.8), (X, y)),
            (fastsvm.SVR(kernel="linear"), values),
        ):
            seconds = timed(partial(model.fit, *arguments))[0]
            print(f"  {type(model).__name__:<8}{n:>8} × 50 {seconds:8.3f} s", flush=True)


def wide():
    """oneDAL gets float32, on which it is fastest."""
    from sklearnex import svm as onedal

    for name, options, (X, y) in (
        ("SVC", {"C": 0.01}, data.classification(5000, 784)),
        ("SVC", {"C": 0.1}, data.classification(5000, 784)),
        ("SVC", {"C": 0.1}, data.classification(5000, 784, n_classes=10)),
        ("SVC", {"C": 0.1}, data.classification(2000, 5000)),
        ("SVR", {"C": 0.01}, data.regression(5000, 784)),
    ):
        print(f"{name}, {options}, {X.shape}, {len(set(y))} distinct targets")
        for library, Z in ((fastsvm, X), (onedal, X.astype(np.float32))):
            fit = partial(getattr(library, name)(kernel="linear", **options).fit, Z, y)
            print(f"  {library.__name__:<28}{min(timed(fit)[0] for _ in range(2)):8.3f} s")


if __name__ == "__main__":
    warnings.filterwarnings("ignore", module="sklearn")
    parts = {part.__name__: part for part in (text, pegasos, tall, wide)}
    for name in sys.argv[1:] or parts:
        parts[name]()
