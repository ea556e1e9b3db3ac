"""Time the commands beside LIBSVM's, as whole processes:  python benchmarks/command_line.py FILE...

With --ours-only, LIBSVM's programs are not run. With --train-only, nothing but training is.
"""

import argparse
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from timeit import repeat


def seconds(command, folder, runs):
    run = partial(subprocess.run, command, cwd=folder, check=True, capture_output=True)
    return min(repeat(run, number=1, repeat=runs))


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--ours-only", action="store_true")
parser.add_argument("--train-only", action="store_true")
parser.add_argument("files", nargs="+", type=Path)
args = parser.parse_args()
for path in map(Path.resolve, args.files):
    commands = {"train": [path, "model"], "predict": [path, "model", "output"], "scale": [path]}
    with tempfile.TemporaryDirectory() as folder:
        for name, arguments in list(commands.items())[: 1 if args.train_only else None]:
            ours = seconds([sys.executable, "-m", "fastsvm", name, *arguments], folder, 5)
            line = f"{path.name:12} {name:8} fastsvm {ours:6.3f} s"
            if not args.ours_only:
                theirs = seconds([f"svm-{name}", *arguments], folder, 1)
                line += f"   svm-{name} {theirs:6.3f} s   {theirs / ours:.3g}x"
            print(line, flush=True)
