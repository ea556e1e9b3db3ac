"""Time fastsvm beside scikit-learn and oneDAL on LIBSVM-format data, and audit every answer.

    python benchmarks/peers.py a9a --test a9a.t --set C=1 gamma=0.05
    python benchmarks/peers.py cadata --estimator SVR --standardise --set C=10 gamma=0.5

Each contender runs in a process of its own, on all cores. Its true KKT violation is recomputed in
float64. oneDAL needs the package scikit-learn-intelex.
"""

import argparse
import ast
import importlib
import importlib.util
import multiprocessing
import statistics
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import sklearn.svm
from sklearn.preprocessing import StandardScaler

import fastsvm

# Name -> module, input type and settings.
CONTENDERS = {
    "fastsvm": ("fastsvm", np.float64, {}),
    "onedal-f32": ("sklearnex.svm", np.float32, {}),
    "onedal-f32-4G": ("sklearnex.svm", np.float32, {"cache_size": 4000}),
    "onedal": ("sklearnex.svm", np.float64, {}),
    "sklearn": ("sklearn.svm", np.float64, {"cache_size": 2000}),
}


def seconds(work):
    """The median of as many runs as fit into two seconds, and at least one."""
    times = []
    while sum(times) < 2:
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return statistics.median(times)


def load(args):
    X, y = fastsvm.load_svmlight_file(args.data)
    X_test = fastsvm.load_svmlight_file(args.test)[0] if args.test else X[:10_000]
    width = max(X.shape[1], X_test.shape[1])
    for part in (X, X_test):
        part.resize((part.shape[0], width))
        part.indices, part.indptr = part.indices.astype(np.int32), part.indptr.astype(np.int32)
    if args.sparse:
        return X, y, X_test
    X, X_test = X.toarray(), X_test.toarray()
    if args.standardise:
        scaler = StandardScaler().fit(X)
        X, X_test = scaler.transform(X), scaler.transform(X_test)
        y = (y - y.mean()) / y.std() if args.estimator.endswith("SVR") else y
    return X, y, X_test


def measure(contender, args):
    module, dtype, settings = CONTENDERS[contender]
    X, y, X_test = load(args)
    X, X_test = X.astype(dtype), X_test.astype(dtype)
    model = getattr(importlib.import_module(module), args.estimator)(**dict(args.set), **settings)
    fit, predict = seconds(lambda: model.fit(X, y)), seconds(lambda: model.predict(X_test))
    return fit, predict, fastsvm.diagnose(model, X, y).kkt_violation


def setting(text):
    name, _, value = text.partition("=")
    return name, value if value.isalpha() else ast.literal_eval(value)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--test", help="rows to predict; by default the first 10,000 of DATA")
    kinds = [name for name in sklearn.svm.__all__ if "SV" in name and "Linear" not in name]
    parser.add_argument("--estimator", choices=kinds, default="SVC")
    parser.add_argument("--set", type=setting, nargs="+", default=[], metavar="NAME=VALUE")
    layout = parser.add_mutually_exclusive_group()
    layout.add_argument("--sparse", action="store_true", help="keep the data sparse")
    layout.add_argument("--standardise", action="store_true")
    parser.add_argument("--only", nargs="+", choices=CONTENDERS)
    args = parser.parse_args()

    has_onedal = importlib.util.find_spec("sklearnex") and args.estimator != "OneClassSVM"
    print(f"{'':15}{'fit, s':>10}{'predict, s':>12}{'violation':>11}")
    for name in args.only or [c for c in CONTENDERS if has_onedal or "onedal" not in c]:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            fit, predict, violation = pool.submit(measure, name, args).result()
        print(f"{name:15}{fit:10.4g}{predict:12.4g}{violation:11.2g}", flush=True)


if __name__ == "__main__":
    main()
