"""Time fastsvm's grid search beside scikit-learn's over oneDAL, with 5 folds and the refit.

    python benchmarks/grid_search.py ijcnn1 --rows 10000 -C 0.5 2 8 32 128 --gamma 0.125 0.5 2 8

DATA is an svmlight file, or a number of features for generated data. Both searches get a dense
array, unless under a twentieth of it is non-zero. The peer needs the package scikit-learn-intelex.
"""

import argparse
import time

import numpy as np
from asv import data
from sklearn import model_selection

import fastsvm


def load(path, rows):
    if path.isdigit():
        return data.classification(rows or 3000, int(path))
    X, y = fastsvm.load_svmlight_file(path)
    sparse = 20 * X.nnz < X.shape[0] * X.shape[1]
    return X[:rows] if sparse else X[:rows].toarray(), y[:rows]


def measure(name, search, X, y):
    began = time.perf_counter()
    search.fit(X, y)
    seconds = time.perf_counter() - began
    print(f"{name:8} {seconds:7.2f} s  best {search.best_score_:.4f} at {search.best_params_}")
    print(np.round(search.cv_results_["mean_test_score"], 4).tolist(), flush=True)
    return seconds, search.cv_results_["mean_test_score"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--rows", type=int)
    parser.add_argument("-C", type=float, nargs="+", required=True)
    parser.add_argument("--gamma", type=float, nargs="+", required=True)
    parser.add_argument("--only", choices=["fastsvm", "onedal"])
    args = parser.parse_args()
    X, y = load(args.data, args.rows)
    grid = {"C": args.C, "gamma": args.gamma}
    if args.only != "onedal":
        ours = measure("fastsvm", fastsvm.GridSearchCV(fastsvm.SVC(), grid), X, y)
    if args.only != "fastsvm":
        from sklearnex.svm import SVC

        theirs = measure("onedal", model_selection.GridSearchCV(SVC(), grid), X, y)
    if args.only is None:
        difference = np.abs(ours[1] - theirs[1]).max()
        print(f"{theirs[0] / ours[0]:.1f} times as fast; scores differ by up to {difference:.2g}")


if __name__ == "__main__":
    main()
