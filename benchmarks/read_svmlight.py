"""Time load_svmlight_file beside scikit-learn's:  python benchmarks/read_svmlight.py FILE..."""

import os
import sys
from functools import partial
from timeit import repeat

from sklearn import datasets

import fastsvm

for path in sys.argv[1:]:
    megabytes = os.path.getsize(path) / 1e6
    ours = min(repeat(partial(fastsvm.load_svmlight_file, path), number=1, repeat=5))
    theirs = min(repeat(partial(datasets.load_svmlight_file, path), number=1, repeat=2))
    print(
        f"{os.path.basename(path):14} {megabytes:6.2f} MB   fastsvm {megabytes / ours:5.0f} MB/s   "
        f"scikit-learn {megabytes / theirs:3.0f} MB/s   {theirs / ours:4.1f}x"
    )
