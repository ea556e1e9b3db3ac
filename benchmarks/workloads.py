"""The table and chart of docs/performance.md.

    python benchmarks/workloads.py FOLDER --chart docs/images/speed.png

FOLDER holds the svmlight files named below. Each workload is a command line of peers.py, with the
contender that is the fastest when peers.py runs them all and whose violation is within 20 × tol.
"""

import argparse
import os
from pathlib import Path
from statistics import geometric_mean

import peers

A9A = "a9a --test a9a.t --set gamma=0.05"
IJCNN1 = "ijcnn1 --test ijcnn1.t --set"
COD_RNA = "cod-rna --rows 48000 --standardise --set gamma=0.125"
COVTYPE = "covtype --rows 40000 --standardise --set C=10 gamma=0.1"
FASHION = "fashion --test fashion.t --divide 255 --set C=10 gamma=0.01"

WORKLOADS = {
    "a9a": ("onedal-f32", A9A),
    "a9a, ν": ("onedal", f"{A9A} nu=0.4 --estimator NuSVC"),
    "w8a": ("onedal-f32-4G", "w8a --test w8a.t --set C=8 gamma=0.05"),
    "ijcnn1": ("onedal-f32", f"{IJCNN1} C=32 gamma=2.0"),
    "ijcnn1, large C": ("onedal", f"{IJCNN1} C=2048 gamma=0.5"),
    "ijcnn1, polynomial": ("onedal-f32", f"{IJCNN1} kernel=poly C=10 gamma=1.0 coef0=1.0"),
    "cod-rna": ("onedal-f32", f"{COD_RNA} C=10"),
    "cod-rna, ν": ("onedal-f32", f"{COD_RNA} nu=0.2 --estimator NuSVC"),
    "covtype, 2 classes": ("onedal-f32-4G", f"{COVTYPE} --positive 2"),
    "covtype, 7 classes": ("onedal-f32", COVTYPE),
    "letter, 26 classes": ("onedal-f32", "letter.scale --test letter.scale.t --set C=16 gamma=4.0"),
    "Fashion, 2 classes": ("onedal-f32-4G", f"{FASHION} --rows 30000 --positive 0 2 3 5 7"),
    "Fashion, 10 classes": ("onedal-f32-4G", FASHION),
    "Reuters, sparse": ("onedal-f32", "reuters --test reuters.t --sparse --set C=10 gamma=1.0"),
    "cadata, SVR": ("onedal-f32", "cadata --estimator SVR --standardise --set C=10 gamma=0.5"),
    "heart": ("sklearn", "heart_scale --set gamma=0.077"),
    "splice": ("onedal-f32", "splice --test splice.t --set C=8 gamma=0.01"),
    "svmguide1": ("sklearn", "svmguide1 --test svmguide1.t --standardise --set C=2 gamma=0.25"),
    "generated, 784 features": ("onedal-f32-4G", "784 --rows 10000"),
}


def draw(ratios, path):
    import matplotlib.pyplot as plt

    names = sorted(ratios, key=ratios.get)
    figure, panels = plt.subplots(1, 2, figsize=(8, 5), sharey=True, layout="constrained")
    for step, (ax, title) in enumerate(zip(panels, ("fit", "predict"), strict=True)):
        bars = ax.barh(names, [ratios[name][step] for name in names], color="#0072b2")
        ax.bar_label(bars, fmt="{:.1f}×", padding=2, fontsize=8)
        ax.axvline(1, color="0.3", linewidth=0.8)
        ax.set(title=title, xlabel="times as fast as the fastest peer")
        ax.margins(x=0.15, y=0.01)
        ax.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=100)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--chart", type=lambda name: Path(name).resolve())
    args = parser.parse_args()
    os.chdir(args.folder)
    ratios = {}
    for name, (peer, command) in WORKLOADS.items():
        # Where scikit-learn fits faster, oneDAL may still predict faster.
        contenders = ["fastsvm", "one-thread", peer] + ["onedal-f32"] * (peer == "sklearn")
        runs = peers.compare(peers.parse(command.split()), contenders)
        ours, alone, theirs, *others = (figures for _, figures in runs)
        quickest = min(figures.predict for figures in (theirs, *others))
        fit, predict = ratios[name] = theirs.fit / ours.fit, quickest / ours.predict
        print(
            f"| {name} | {ours.fit:.3g} | {ours.violation:.4f} | {peer} | {theirs.fit:.3g} "
            f"| {theirs.violation:.4f} | {fit:.1f} | {predict:.1f} | {alone.fit / ours.fit:.2f} "
            f"| {ours.work:.1f} |",
            flush=True,
        )
    fit, predict = (geometric_mean(column) for column in zip(*ratios.values(), strict=True))
    print(f"geometric mean: fit {fit:.1f}x, predict {predict:.1f}x")
    if args.chart:
        draw(ratios, args.chart)


if __name__ == "__main__":
    main()
