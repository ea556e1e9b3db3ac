"""Time fastsvm beside scikit-learn and oneDAL on LIBSVM-format data, and audit every answer.

    python benchmarks/peers.py a9a --test a9a.t --set C=1 gamma=0.05
    python benchmarks/peers.py cadata --estimator SVR --standardise --set C=10 gamma=0.5

DATA is an svmlight file, or a number of features for generated data. Each contender runs in a
process of its own, on all cores. Its true KKT violation is recomputed in float64. oneDAL needs the
package scikit-learn-intelex.
"""

import argparse
import ast
import importlib
import importlib.util
import statistics
import time
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
import sklearn.svm
from asv import data
from measuring import in_fresh_process, with_peak_memory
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
VARIANTS = {
    "one-thread": ("fastsvm", np.float64, {"n_jobs": 1}),
    "fastsvm-200M": ("fastsvm", np.float64, {"cache_size": 200}),
}


class Figures(NamedTuple):
    fit: float
    predict: float
    violation: float
    megabytes: float
    work: float
    """Kernel values computed, over rows × support vectors; NaN for a peer."""


def seconds(work):
    """The median of as many runs as fit into a second, and at least one."""
    times = []
    while sum(times) < 1:
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return statistics.median(times)


def load(args):
    if args.data.isdigit():
        X, y = data.classification(args.rows or 10_000, int(args.data))
        return X, y, X[:10_000]
    X, y = (part[: args.rows] for part in fastsvm.load_svmlight_file(args.data))
    y = np.isin(y, args.positive).astype(int) if args.positive else y
    X_test = fastsvm.load_svmlight_file(args.test)[0] if args.test else X[:10_000]
    width = max(X.shape[1], X_test.shape[1])
    for part in (X, X_test):
        part.resize((part.shape[0], width))
        part.indices, part.indptr = part.indices.astype(np.int32), part.indptr.astype(np.int32)
    if args.sparse:
        return X, y, X_test
    X, X_test = X.toarray() / args.divide, X_test.toarray() / args.divide
    if args.standardise:
        scaler = StandardScaler().fit(X)
        X, X_test = scaler.transform(X), scaler.transform(X_test)
        y = (y - y.mean()) / y.std() if args.estimator.endswith("SVR") else y
    return X, y, X_test


def mended(model, X):
    """oneDAL gives sparse support vectors the wrong shape, which the audit would refuse."""
    if sp.issparse(X):
        model.support_vectors_ = X[model.support_]
    return model


def measure(contender, estimator, parameters, X, y, X_test):
    module, dtype, settings = (CONTENDERS | VARIANTS)[contender]
    X_fit, X_test = X.astype(dtype), X_test.astype(dtype)
    model = getattr(importlib.import_module(module), estimator)(**parameters, **settings)
    fit, megabytes = with_peak_memory(lambda: seconds(lambda: model.fit(X_fit, y)))
    predict = seconds(lambda: model.predict(X_test))
    work = getattr(model, "n_kernel_values_", np.nan) / len(y) / len(model.support_)
    model = model if module == "fastsvm" else mended(model, X_fit)
    return Figures(fit, predict, fastsvm.diagnose(model, X_fit, y).kkt_violation, megabytes, work)


def compare(args, contenders):
    """Each contender's name and figures."""
    job = args.estimator, dict(args.set), *load(args)
    for name in contenders:
        yield name, in_fresh_process(measure, name, *job)


def setting(text):
    name, _, value = text.partition("=")
    return name, value if value.isalpha() else ast.literal_eval(value)


def parse(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--test", help="rows to predict; by default the first 10,000 of DATA")
    parser.add_argument("--rows", type=int, help="train on this many")
    parser.add_argument("--positive", type=float, nargs="+", help="these labels against the rest")
    kinds = [name for name in sklearn.svm.__all__ if "SV" in name and "Linear" not in name]
    parser.add_argument("--estimator", choices=kinds, default="SVC")
    parser.add_argument("--set", type=setting, nargs="+", default=[], metavar="NAME=VALUE")
    layout = parser.add_mutually_exclusive_group()
    layout.add_argument("--sparse", action="store_true", help="keep the data sparse")
    layout.add_argument("--standardise", action="store_true")
    layout.add_argument("--divide", type=float, default=1, help="divide the features by this")
    parser.add_argument("--only", nargs="+", choices=CONTENDERS | VARIANTS)
    return parser.parse_args(arguments)


def main():
    args = parse()
    has_onedal = importlib.util.find_spec("sklearnex") and args.estimator != "OneClassSVM"
    contenders = args.only or [c for c in CONTENDERS if has_onedal or "onedal" not in c]
    print(f"{'':15}{'fit, s':>10}{'predict, s':>12}{'violation':>11}{'MB':>7}")
    for name, (fit, predict, violation, megabytes, _) in compare(args, contenders):
        print(f"{name:15}{fit:10.4g}{predict:12.4g}{violation:11.2g}{megabytes:7.0f}", flush=True)


if __name__ == "__main__":
    main()
