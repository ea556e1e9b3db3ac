"""Fail if the solver needs more kernel values or steps than benchmarks/counters.json records.

    python benchmarks/counters.py            compare
    python benchmarks/counters.py --update   record today's counts

Counts do not depend on the machine's load. They do depend on rounding, so the comparison runs at
the baseline SIMD level and leaves some room for other compilers. Times are only reported.
"""

import argparse
import json
import os
import runpy
import sys
import time
from pathlib import Path
from statistics import geometric_mean

import numpy as np

import fastsvm

RECORD = Path(__file__).with_suffix(".json")
WORST_CASE, WORST_MEAN = 1.3, 1.06  # allowed ratios to the record


def cases():
    data = runpy.run_path(str(RECORD.parent / "asv" / "data.py"))
    classification, regression = data["classification"], data["regression"]
    return {
        "SVC": (fastsvm.SVC(), classification(10_000)),
        "large C": (fastsvm.SVC(C=1000), classification(4000, 4)),
        "wide": (fastsvm.SVC(), classification(3000, 300)),
        "classes": (fastsvm.SVC(), classification(6000, n_classes=10)),
        "sparse": (fastsvm.SVC(gamma=1.0), data["documents"](4000)),
        "poly": (fastsvm.SVC(kernel="poly", coef0=1), classification(6000)),
        "no intercept": (fastsvm.SVC(fit_intercept=False), classification(6000)),
        "NuSVC": (fastsvm.NuSVC(), classification(10_000)),
        "SVR": (fastsvm.SVR(), regression(6000)),
        "NuSVR": (fastsvm.NuSVR(), regression(6000)),
        "OneClassSVM": (fastsvm.OneClassSVM(nu=0.1), classification(20_000)),
    }


def measure():
    counts = {}
    for name, (model, arguments) in cases().items():
        began = time.perf_counter()
        model.set_params(n_jobs=1, cache_size=500).fit(*arguments)
        counts[name] = {
            "kernel values": model.n_kernel_values_,
            "steps": int(np.sum(model.n_iter_)),
        }
        print(f"{name:14}{time.perf_counter() - began:6.2f} s  {counts[name]}")
    return counts


def regressions(counts, record):
    for counter in ("kernel values", "steps"):
        ratios = {name: counts[name][counter] / record[name][counter] for name in counts}
        ratios["the mean"] = geometric_mean(ratios.values())
        for name, ratio in ratios.items():
            if ratio > (WORST_MEAN if name == "the mean" else WORST_CASE):
                yield f"{counter} of {name}: {ratio:.2f} times the record"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--update", action="store_true")
    args = parser.parse_args()
    os.environ["FASTSVM_SIMD"] = "baseline"
    counts = measure()
    if args.update:
        RECORD.write_text(json.dumps(counts, indent=2) + "\n")
    elif worse := list(regressions(counts, json.loads(RECORD.read_text()))):
        sys.exit("\n".join(worse))


if __name__ == "__main__":
    main()
