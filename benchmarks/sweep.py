"""Look for any place where a peer wins: vary one thing at a time, on generated data.

    python benchmarks/sweep.py            # every axis, through the estimators
    python benchmarks/sweep.py C gamma --through search

The base case is SVC with its defaults on 5,000 rows × 20 features. Each ratio is against the
fastest peer whose true violation is within 20 × tol. A search tries three values of C on three
folds, beside scikit-learn's search over each peer. The command `train` runs beside svm-train. A
peer is stopped once it has taken five times as long as fastsvm.
"""

import argparse
import importlib
import multiprocessing
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import scipy.sparse as sp
import sklearn.model_selection
from asv import data
from peers import CONTENDERS, mended
from sklearn.datasets import dump_svmlight_file

import fastsvm

PATIENCE = 5
PEERS = ("onedal-f32", "onedal", "sklearn")
LARGEST_AUDIT = 100_000  # rows


def case(rows=5000, features=20, classes=2, estimator="SVC", **parameters):
    if estimator.endswith("SVR"):
        return estimator, parameters, *data.regression(rows, features), None
    return estimator, parameters, *data.classification(rows, features, classes), None


def thinned(density):
    estimator, parameters, X, y, _ = case(features=2000)
    kept = np.random.default_rng(1).random(X.shape) < density
    return estimator, parameters, sp.csr_matrix((X + 0.2 * y[:, None]) * kept), y, None


def imbalanced(ratio, **parameters):
    estimator, parameters, X, y, _ = case(rows=60_000, **parameters)
    kept = (y == 0) | (np.arange(len(y)) % ratio == 0)
    return estimator, parameters, X[kept], y[kept], None


def weighted(spread):
    estimator, parameters, X, y, _ = case()
    return estimator, parameters, X, y, np.random.default_rng(1).lognormal(0, spread, len(y))


def precomputed(rows):
    estimator, _, X, y, _ = case(rows)
    return estimator, {"kernel": "precomputed"}, (X @ X.T / 20 + 1) ** 2, y, None


def varying(name, **fixed):
    return lambda value: case(**{name: value}, **fixed)


AXES = {
    "rows": (varying("rows", features=8), [50, 200, 1000, 5000, 25_000, 100_000, 500_000]),
    "features": (varying("features"), [2, 8, 64, 256, 1024, 4096]),
    "features, 300 rows": (varying("features", rows=300), [64, 1024, 4096]),
    "density": (thinned, [0.002, 0.01, 0.05, 0.2]),
    "words": (lambda n: ("SVC", {}, *data.documents(5000, n), None), [5000, 1_000_000]),
    "classes": (varying("classes"), [3, 10, 50, 500]),
    "classes, 512 features": (varying("classes", features=512), [3, 10, 100]),
    "imbalance": (imbalanced, [10, 1000]),
    "imbalance, balanced": (lambda n: imbalanced(n, class_weight="balanced"), [10, 1000]),
    "C": (varying("C"), [0.01, 1, 100, 1e5]),
    "C, 4 features": (varying("C", features=4), [0.01, 100, 1e5]),
    "gamma": (varying("gamma"), [1e-5, 1e-4, 1e-3, 0.01, 0.1, 1, 10]),
    "tol": (varying("tol"), [0.1, 1e-4, 1e-6]),
    "tol, 256 features": (varying("tol", features=256), [1e-6]),
    "kernel": (varying("kernel"), ["linear", "poly", "sigmoid"]),
    "kernel, 1024 features": (varying("kernel", features=1024), ["linear", "poly", "sigmoid"]),
    "precomputed": (precomputed, [300, 5000]),
    "weights": (weighted, [1, 3]),
    "probability": (varying("rows", probability=True), [200, 5000]),
    "probability, 512 features": (varying("classes", features=512, probability=True), [2, 10]),
    "estimator": (varying("estimator"), ["NuSVC", "SVR", "NuSVR", "OneClassSVM"]),
    "estimator, 512 features": (
        varying("estimator", features=512),
        ["NuSVC", "SVR", "NuSVR", "OneClassSVM"],
    ),
}


def quickest(work, report=lambda: None):
    """The least time of the runs that fit into 0.3 s. `report` is called after the first."""
    times = []
    while sum(times) < 0.3:
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
        if len(times) == 1:
            report()
    return min(times)


def contend(pipe, contender, searches, estimator, parameters, X, y, weights):
    """Sends word that the fit begins, word that it has ended, and then the figures."""
    warnings.simplefilter("ignore")
    module, dtype, settings = CONTENDERS[contender]
    model = fitter = getattr(importlib.import_module(module), estimator)(**parameters, **settings)
    if searches:
        name = "nu" if estimator in ("NuSVC", "OneClassSVM") else "C"
        grid = {name: getattr(model, name) * np.array([1 / 3, 2 / 3, 1])}
        search = fastsvm if module == "fastsvm" else sklearn.model_selection
        scoring = "accuracy" if estimator == "OneClassSVM" else None
        fitter = search.GridSearchCV(model, grid, cv=3, scoring=scoring)
    X = X.astype(dtype)
    pipe.send(None)
    fit = quickest(lambda: fitter.fit(X, y, sample_weight=weights), lambda: pipe.send(None))
    model = fitter.best_estimator_ if searches else model
    predict = quickest(lambda: model.predict(X[:2000]))
    model = model if module == "fastsvm" else mended(model, X)
    began = time.perf_counter()
    audit = len(y) <= LARGEST_AUDIT and fastsvm.diagnose(model, X, y, sample_weight=weights)
    pipe.send((fit, predict, audit.kkt_violation if audit else np.nan, time.perf_counter() - began))


def figures(processes, arguments, seconds=None):
    """Seconds to fit and to predict, the violation, and seconds to find it. None if too slow."""
    receiver, sender = processes.Pipe(duplex=False)
    process = processes.Process(target=contend, args=(sender, *arguments))
    process.start()
    sender.close()
    try:
        receiver.recv()
        if not receiver.poll(seconds):
            return None
        receiver.recv()
        return receiver.recv()
    except EOFError:  # it has printed its error
        return None
    finally:
        process.kill()
        process.join()


def compare(processes, job, peers, searches):
    fit, predict, violation, audit = figures(processes, ("fastsvm", searches, *job))
    line = f"{fit:8.4f} s  violation {violation:7.1e}  diagnose {audit:7.3f} s"
    seconds, runs = PATIENCE * fit + 0.1, []
    for peer in peers if job[0] != "OneClassSVM" else ["sklearn"]:
        run = figures(processes, (peer, searches, *job), seconds)
        if run and not run[2] > 20 * job[1].get("tol", 1e-3):
            seconds = min(seconds, 1.5 * run[0] + 0.1)
            runs.append(run)
    if not runs:
        return f"{line}  no peer finished"
    best_fit, best_predict, *_ = np.min(runs, axis=0)
    return f"{line}  fit {best_fit / fit:5.1f}x  predict {best_predict / predict:5.1f}x"


def compare_commands(estimator, parameters, X, y, weights):
    kernels = ["linear", "poly", "rbf", "sigmoid"]
    kernel = parameters.get("kernel", "rbf")
    if weights is not None or "class_weight" in parameters or kernel not in kernels:
        return "not run"
    kinds = ["SVC", "NuSVC", "OneClassSVM", "SVR", "NuSVR"]
    options = ["-q", "-s", kinds.index(estimator), "-t", kernels.index(kernel)]
    for flag, name in {"-c": "C", "-g": "gamma", "-e": "tol", "-b": "probability"}.items():
        options += [flag, 1 * parameters[name]] if name in parameters else []
    with tempfile.TemporaryDirectory() as folder:
        dump_svmlight_file(X, y, str(Path(folder, "data")), zero_based=False)

        def train(*program, timeout=None):
            command = [*program, *map(str, options), "data"]
            return quickest(
                lambda: subprocess.run(command, cwd=folder, timeout=timeout, check=True)
            )

        ours = train(sys.executable, "-m", "fastsvm", "train")
        try:
            return f"{ours:8.4f} s  {train('svm-train', timeout=PATIENCE * ours) / ours:5.2f}x"
        except subprocess.TimeoutExpired:
            return f"{ours:8.4f} s  no peer finished"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("axes", nargs="*", metavar="AXIS", help="; ".join(AXES))
    parser.add_argument("--through", choices=["estimator", "search", "command"])
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=PEERS)
    parser.add_argument("--most-rows", type=int, default=500_000, help="skip larger cases")
    args = parser.parse_args()
    processes = multiprocessing.get_context("forkserver")
    processes.set_forkserver_preload(["__main__", "sklearnex.svm", "fastsvm.diagnostics"])
    for axis in args.axes or AXES:
        make, values = AXES[axis]
        for value in values:
            job = make(value)
            if len(job[3]) > args.most_rows:
                continue
            if args.through == "command":
                line = compare_commands(*job)
            else:
                line = compare(processes, job, args.peers, args.through == "search")
            print(f"{axis:26}{value!s:13}{line}", flush=True)


if __name__ == "__main__":
    main()
