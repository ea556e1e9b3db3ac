"""Draw the pictures in this folder: python docs/images/draw.py"""

from pathlib import Path

import matplotlib.pyplot as plt
from PIL import Image
from sklearn.datasets import make_moons

from fastsvm import SVC, NuSVC
from fastsvm.plots import BoundaryDisplay, ConvergenceDisplay, NuDisplay, SlacknessDisplay


def save(display, name):
    path = Path(__file__).with_name(f"{name}.png")
    display.figure_.savefig(path, dpi=110)
    Image.open(path).convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE).save(path)


if __name__ == "__main__":
    plt.switch_backend("Agg")
    plt.rcParams["figure.figsize"] = 6.8, 4.2
    X, y = make_moons(200, noise=0.22, random_state=0)
    model = SVC(C=5, gamma=1.5).fit(X, y)
    save(BoundaryDisplay.from_estimator(model, X, y), "boundary")
    save(SlacknessDisplay.from_estimator(model, X, y), "slackness")
    save(NuDisplay.from_estimator(NuSVC(gamma=5), X, y), "nu")

    X, y = make_moons(20_000, noise=0.3, random_state=0)
    axes = None
    for C in (1, 10, 100):
        display = ConvergenceDisplay.from_estimator(SVC(C=C), X, y, ax=axes, name=f"C = {C}")
        axes = display.ax_
    save(display, "convergence")
