"""KernelClassifier and KernelRegressor beside their peers: the tables in docs/formulations.md.

python benchmarks/losses.py peers       KernelRidge, and L-BFGS on a precomputed Gram matrix
python benchmarks/losses.py memory      30,000 rows with a small cache
python benchmarks/losses.py intercept   fit_intercept=False beside True
"""

import argparse
import math
import time

from asv import data
from measuring import in_fresh_process, with_peak_memory
from scipy.linalg.blas import dsymv
from scipy.optimize import minimize
from sklearn.base import clone, is_classifier
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics.pairwise import rbf_kernel

from fastsvm import SVC, SVR, KernelClassifier, KernelRegressor, NuSVC, diagnose
from fastsvm.losses.functions import select_loss

SMOOTH = {
    "squared": KernelRegressor(),
    "huber": KernelRegressor(loss="huber", delta=0.1),
    "logistic": KernelClassifier(),
    "squared_hinge": KernelClassifier(loss="squared_hinge"),
}
ALLOWANCE = 1e-4
"""L-BFGS may stop this far above fastsvm's objective, as a share of it."""


def problem(model, rows):
    if not is_classifier(model):
        return data.regression(rows)
    X, y = data.classification(rows)
    return X, 2.0 * y - 1


def timed(work, *arguments):
    began = time.perf_counter()
    result = work(*arguments)
    return time.perf_counter() - began, result


def lbfgs(model, K, y, target, patience):
    """The objective when it passes the target, or when the seconds of `patience` are over."""
    loss, deadline = select_loss(model._settings()), time.perf_counter() + patience

    def objective(beta):
        f = dsymv(1.0, K.T, beta)  # reads half of K, and copies none
        gradient = dsymv(1.0, K.T, beta + model.C * loss.slope(y, f))
        return beta @ f / 2 + model.C * loss.value(y, f).sum(), gradient

    def stop(intermediate_result):
        if intermediate_result.fun <= target or time.perf_counter() > deadline:
            raise StopIteration

    options = {"ftol": 0, "gtol": 0, "maxcor": 30}
    return minimize(objective, 0 * y, (), "L-BFGS-B", True, callback=stop, options=options).fun


def peers(args):
    """Neither peer has an intercept, so fastsvm has none."""
    print("| loss | C | fastsvm, s | peer | its seconds | its objective / fastsvm's - 1 |")
    for name in args.losses:
        model = clone(SMOOTH[name]).set_params(C=args.C, fit_intercept=False)
        X, y = problem(model, args.rows or 15_000)
        model.set_params(gamma=1 / X.shape[1])
        seconds, ours = timed(model.fit, X, y)[0], diagnose(model, X, y).primal_objective
        results = {}
        if name == "squared" and "KernelRidge" in args.peers:
            ridge = KernelRidge(alpha=1 / args.C, kernel="rbf", gamma=model.gamma)
            # At the solution, y - Kβ = β/C, so the objective is ½βᵀy.
            results["KernelRidge"] = timed(ridge.fit, X, y)[0], ridge.dual_coef_ @ y / 2
        if "L-BFGS" in args.peers:
            forming, K = timed(rbf_kernel, X, None, model.gamma)
            peer = f"L-BFGS, after {forming:.1f} s to form K"
            results[peer] = timed(lbfgs, model, K, y, ours * (1 + ALLOWANCE), args.patience)
            del K
        for peer, (theirs, value) in results.items():
            cells = f"{seconds:.2f} | {peer} | {theirs:.1f} | {value / ours - 1:.1e}"
            print(f"| {name} | {args.C:g} | {cells} |", flush=True)


def fit_alone(model, rows):
    X, y = problem(model, rows)
    return with_peak_memory(lambda: timed(model.fit, X, y)[0])


def memory(args):
    print(f"| loss | C | seconds | peak memory added, MB, with cache_size={args.cache_size:g} |")
    for name in args.losses:
        model = clone(SMOOTH[name]).set_params(C=args.C, cache_size=args.cache_size)
        seconds, added = in_fresh_process(fit_alone, model, args.rows or 30_000)
        print(f"| {name} | {args.C:g} | {seconds:.1f} | {added:.0f} |", flush=True)


def intercept(args):
    print("| estimator | with an intercept, s | without, s |")
    for model in (SVC(C=args.C), NuSVC(), SVR(C=args.C)):
        X, y = problem(model, args.rows or 20_000)
        best = {True: math.inf, False: math.inf}
        for free in [True, False] * 3:
            seconds = timed(model.set_params(fit_intercept=free).fit, X, y)[0]
            best[free] = min(best[free], seconds)
        print(f"| {type(model).__name__} | {best[True]:.3f} | {best[False]:.3f} |", flush=True)


if __name__ == "__main__":
    tables = {table.__name__: table for table in (peers, memory, intercept)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=tables)
    parser.add_argument("--rows", type=int)
    parser.add_argument("-C", type=float, default=1.0)
    parser.add_argument("--losses", nargs="+", choices=SMOOTH, default=list(SMOOTH))
    parser.add_argument("--peers", nargs="*", default=["KernelRidge", "L-BFGS"])
    parser.add_argument("--patience", type=float, default=8, help="seconds for L-BFGS")
    parser.add_argument("--cache-size", type=float, default=200)
    arguments = parser.parse_args()
    tables[arguments.table](arguments)
