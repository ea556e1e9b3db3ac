"""Look for any place where a peer wins: vary one thing at a time, on generated data.

    python benchmarks/sweep.py            # every axis
    python benchmarks/sweep.py C gamma

The base case is SVC with its defaults on 5,000 rows × 20 features. Each ratio is against the
fastest peer whose true violation is within 20 × tol. A peer is stopped once it has taken ten times
as long as fastsvm.
"""

import argparse
import importlib
import multiprocessing
import time
import warnings

import numpy as np
import scipy.sparse as sp
from asv import data
from peers import CONTENDERS, mended

import fastsvm

PATIENCE = 10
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


def contend(pipe, contender, estimator, parameters, X, y, weights):
    """Sends word that the fit begins, word that it has ended, and then the figures."""
    warnings.simplefilter("ignore")
    module, dtype, settings = CONTENDERS[contender]
    model = getattr(importlib.import_module(module), estimator)(**parameters, **settings)
    X = X.astype(dtype)
    pipe.send(None)
    fit = quickest(lambda: model.fit(X, y, weights), lambda: pipe.send(None))
    predict = quickest(lambda: model.predict(X[:2000]))
    model = model if module == "fastsvm" else mended(model, X)
    audit = len(y) <= LARGEST_AUDIT and fastsvm.diagnose(model, X, y, sample_weight=weights)
    pipe.send((fit, predict, audit.kkt_violation if audit else np.nan))


def figures(processes, contender, job, seconds=None):
    """Seconds to fit and to predict, and the violation; None if the fit takes too long."""
    receiver, sender = processes.Pipe(duplex=False)
    process = processes.Process(target=contend, args=(sender, contender, *job))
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


def compare(processes, job, peers):
    fit, predict, violation = figures(processes, "fastsvm", job)
    line = f"fit {fit:8.4f} s  predict {predict:7.4f} s  violation {violation:7.1e}"
    seconds, runs = PATIENCE * fit + 0.3, []
    for peer in peers if job[0] != "OneClassSVM" else ["sklearn"]:
        run = figures(processes, peer, job, seconds)
        if run and not run[2] > 20 * job[1].get("tol", 1e-3):
            seconds = min(seconds, 1.5 * run[0] + 0.3)
            runs.append(run)
    if not runs:
        return f"{line}  fit > {PATIENCE}x"
    best_fit, best_predict, _ = np.min(runs, axis=0)
    return f"{line}  fit {best_fit / fit:5.1f}x  predict {best_predict / predict:5.1f}x"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("axes", nargs="*", metavar="AXIS", help="; ".join(AXES))
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=PEERS)
    args = parser.parse_args()
    processes = multiprocessing.get_context("forkserver")
    processes.set_forkserver_preload(["__main__", "sklearnex.svm", "fastsvm.diagnostics"])
    for axis in args.axes or AXES:
        make, values = AXES[axis]
        for value in values:
            line = compare(processes, make(value), args.peers)
            print(f"{axis:26}{value!s:13}{line}", flush=True)


if __name__ == "__main__":
    main()
