"""What `-b 1` means for models without classes, as LIBSVM defines it."""

from __future__ import annotations

import math

import numpy as np

from .._dual import Floats
from ..io.libsvm import DENSITY_MARKS


def laplace_scale(held_out_errors: Floats) -> float:
    """The mean size of the errors, without those beyond five standard deviations."""
    sizes = np.abs(held_out_errors)
    return float(sizes[sizes <= 5 * math.sqrt(2) * sizes.mean()].mean())


def density_marks(training_scores: Floats) -> Floats:
    """Scores that cut the rejected rows, and the accepted ones, into five equal parts each."""
    half = DENSITY_MARKS // 2
    scores = np.sort(training_scores)
    rejected = int(scores.searchsorted(0))
    accepted = len(scores) - rejected
    if min(rejected, accepted) < half:
        raise ValueError(
            f"One-class probabilities need {half} training rows on each side of the boundary, but "
            f"{rejected} are outside and {accepted} inside. Change -n, or leave out -b 1."
        )
    steps = np.arange(half)
    below = scores[steps * rejected // half]
    above = scores[rejected - 1 + (steps + 1) * accepted // half]
    edges = np.concatenate([below, [0.0], above])
    return np.asarray((edges[:-1] + edges[1:]) / 2)


def normal_probability(scores: Floats, marks: Floats) -> Floats:
    """The chance that a row is no outlier, in steps of a tenth."""
    return np.clip(marks.searchsorted(scores, "right") / DENSITY_MARKS, 0.001, 0.999)
