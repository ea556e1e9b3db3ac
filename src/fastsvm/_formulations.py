"""Each SVM as the core's dual problem, and the core's answer as an SVM.

With w for the weights, W for their sum, and β = yα in classification:

    kind          linear term      bounds               sums kept
    c_svc         -y               0 ≤ α ≤ Cw           Σβ = 0
    hard margin   0                0 ≤ α                Σα equal in the two classes, and fixed
    nu_svc        0                0 ≤ α ≤ w            Σα = νW/2 in each class
    one_class     0                0 ≤ β ≤ w            Σβ = νW
    epsilon_svr   ε - y, -ε - y    0 ≤ β⁺, -β⁻ ≤ Cw     Σβ⁺ + Σβ⁻ = 0
    nu_svr        -y, -y           0 ≤ β⁺, -β⁻ ≤ Cw     Σβ⁺ = -Σβ⁻ = CνW/2

Without an intercept, c_svc and epsilon_svr keep no sum, and the hard margin and nu_svc keep only Σα
over both classes. The hard margin is the search for the nearest points of the classes' convex
hulls, which, unlike its usual dual, has a minimum even if they overlap.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ._dual import Duals, Floats, Integers, Solutions
from ._problems import Problems
from ._settings import Settings

MIN_MARGIN = 1e-6
"""A margin counts as zero below this many standard deviations of the data in feature space: the
scores that decide optimality scale with its square, and would drown in rounding."""
_SMALL_PROBLEM = 500
_GOLDEN_RATIO = (math.sqrt(5) - 1) / 2

# A one-class model's free support vectors lie on its boundary, where rounding would reject half of
# them. So tol is split: the solver gets one share, and the boundary moves out by the other.
_ONE_CLASS_SOLVER_SHARE = 0.6
_ONE_CLASS_BOUNDARY_SHARE = 0.39


class Answer(NamedTuple):
    """A batch's solution, as the functions f = Σ coefᵢ k(xᵢ, ·) + intercept."""

    coef: Floats
    """For each position."""
    intercept: Floats
    rho: Floats
    """What β was divided by to give `coef`: ρ for nu_svc and the hard margin, otherwise 1."""
    epsilon: Floats
    """The tube's half-width in regression, which nu_svr finds itself; otherwise 0."""

    def scores(self, problems: Problems, fitted: Floats) -> Floats:
        """f = Kβ/ρ + intercept at each position, from the solver's Kβ."""
        return np.asarray(fitted / problems.expand(self.rho) + problems.expand(self.intercept))


def formulate(settings: Settings, problems: Problems, spread: float = 1.0) -> Duals:
    """The duals, with a feasible start. `spread` is `Kernel.spread`; see `needs_spread`."""
    if settings.free_margin:
        return _free_margin(settings, problems, spread)
    if settings.kind == "c_svc":
        return soft_margin(problems, settings.C * problems.weights, settings.fit_intercept)
    if settings.kind == "one_class":
        return _one_class(settings, problems, spread)
    if settings.hard_tube:
        return _hard_tube(settings, problems, spread)
    return _regression(settings, problems)


def needs_spread(settings: Settings) -> bool:
    """Whether the margin can be zero, so that `formulate` needs a unit to measure it in."""
    return settings.free_margin or settings.hard_tube or settings.kind == "one_class"


def solver_tol(settings: Settings) -> float:
    """The part of tol that the solver may use. `decode` spends the rest."""
    return float(settings.tol) * (_ONE_CLASS_SOLVER_SHARE if settings.kind == "one_class" else 1.0)


def soft_margin(problems: Problems, caps: Floats, fit_intercept: bool) -> Duals:
    """C-SVC with 0 ≤ α ≤ caps."""
    y = problems.targets[None]
    signed = y * caps
    group = np.zeros(y.shape, np.int8) if fit_intercept else None
    lower, upper = np.minimum(signed, 0.0), np.maximum(signed, 0.0)
    return Duals(problems.offsets, problems.samples, -y, lower, upper, np.zeros(y.shape), group)


def _free_margin(settings: Settings, problems: Problems, spread: float) -> Duals:
    if settings.hard_margin:
        caps = np.where(problems.weights > 0, math.inf, 0.0)
        # This size keeps ρ under about 1, where the tolerance is relative to it.
        mass = np.full(problems.size, 1 / spread if spread else 1.0)
    else:
        caps = problems.weights
        mass = settings.nu * problems.sums(caps)
    duals = soft_margin(problems, caps, fit_intercept=True)
    y = problems.targets[None]
    floor = _floor(mass, spread, min_margin(settings, problems))
    duals = duals._replace(linear=np.zeros(y.shape), margin_relative=True, objective_floor=floor)
    if settings.fit_intercept:
        duals = duals._replace(group=(y < 0).astype(np.int8))
        return _with_sums(duals, np.outer(mass, [0.5, -0.5]))
    return _with_sums(duals._replace(sign=y.astype(np.int8)), np.outer(mass, [1.0, 0.0]))


def _one_class(settings: Settings, problems: Problems, spread: float) -> Duals:
    duals = soft_margin(problems, problems.weights, fit_intercept=True)
    mass = settings.nu * problems.sums(problems.weights)
    linear, floor = np.zeros_like(duals.beta), _floor(mass, spread, MIN_MARGIN)
    duals = duals._replace(linear=linear, margin_relative=True, objective_floor=floor)
    return _with_sums(duals, np.outer(mass, [1.0, 0.0]))


def min_margin(settings: Settings, problems: Problems) -> float:
    """`MIN_MARGIN` for this batch of classifiers.

    A curved boundary can thread overlapping classes ever more finely. The work of following it
    grows with the cube of the free support vectors, so large problems give up sooner.
    """
    if settings.kernel == "linear" or np.diff(problems.offsets).max() <= _SMALL_PROBLEM:
        return MIN_MARGIN
    return 1e-4 if settings.hard_margin else 1e-5


def _floor(mass: Floats, spread: float, margin: float) -> float:
    """The objective is ½‖w‖², and ‖w‖/Σα is at least half the distance between the classes' convex
    hulls, reduced by the bounds on α. Without bounds, that is the geometric margin."""
    return float(0.5 * spread * (margin * mass.min()) ** 2)


def _regression(settings: Settings, problems: Problems) -> Duals:
    caps = settings.C * problems.weights
    epsilon = settings.epsilon if settings.kind == "epsilon_svr" else 0.0
    linear = np.array([[epsilon], [-epsilon]], dtype=np.float64) - problems.targets
    lower, upper, beta = np.zeros((3, *linear.shape))
    upper[0], lower[1] = caps, -caps
    group = np.zeros(linear.shape, np.int8)
    duals = Duals(problems.offsets, problems.samples, linear, lower, upper, beta, group)
    if settings.kind == "epsilon_svr":
        return duals if settings.fit_intercept else duals._replace(group=None)
    group[1] = 1
    # Both layers fill the same rows, so that the start is f = 0 and costs no kernel values.
    _with_sums(duals, np.outer(settings.nu * problems.sums(caps), [0.5, -0.5]))
    beta[1] = -beta[0]
    return duals


def _hard_tube(settings: Settings, problems: Problems, spread: float) -> Duals:
    """SVR with C = ∞, whose dual is unbounded if no function fits inside the tube.

    Its minimum is -½‖w‖², so the floor stands for a function far too steep to be meant. The box
    only keeps the steps finite: a solution that needed it would be lost in rounding.
    """
    y = problems.targets
    size = float(np.ptp(y) if settings.fit_intercept else np.abs(y).max()) or 1.0
    reach = size / (MIN_MARGIN**2 * (spread or 1.0))
    unweighted = problems._replace(weights=np.sign(problems.weights))
    duals = _regression(settings._replace(C=reach), unweighted)
    return duals._replace(objective_floor=-0.5 * size * reach * MIN_MARGIN**0.5)


def restart(duals: Duals, coef: Floats) -> Duals:
    """Overwrite the start with a feasible β near `coef`, which has any value for each position."""
    sums = None if duals.group is None else _sums(duals, _segments(duals))
    # A value that rounding took off its bound goes back: as a free variable it would cost a step.
    beyond = coef * (1 + 1e-13)
    np.clip(coef, duals.lower, duals.upper, out=duals.beta)
    np.copyto(duals.beta, duals.upper, where=beyond >= duals.upper)
    np.copyto(duals.beta, duals.lower, where=beyond <= duals.lower)
    return duals if sums is None else _with_sums(duals, sums)


def fill_in_order(duals: Duals, keys: Floats) -> None:
    """Overwrite a ν classifier's start with one that has the lowest keys on their bounds."""
    sums = _sums(duals, _segments(duals))
    duals.beta[:] = 0.0
    _with_sums(duals, sums, (keys - keys.min()) / (1.01 * np.ptp(keys) or 1.0))


def scatter(samples: Integers) -> Floats:
    """A number in [0, 1) for each row, evenly spread over any run of rows."""
    turns = samples * _GOLDEN_RATIO
    return np.asarray(turns - np.floor(turns))


def _segments(duals: Duals) -> Integers:
    """2 · problem + group, for each variable."""
    assert duals.group is not None
    sizes = duals.offsets[1:] - duals.offsets[:-1]
    return (np.arange(0, 2 * len(sizes), 2).repeat(sizes) + duals.group).ravel()


def _sums(duals: Duals, segments: Integers) -> Floats:
    signed = duals.beta if duals.sign is None else duals.beta * duals.sign
    return np.asarray(np.bincount(segments, signed.ravel(), 2 * len(duals.offsets) - 2), np.float64)


def _with_sums(duals: Duals, sums: Floats, keys: Floats | None = None) -> Duals:
    """Move few variables, each as far as it can go, until the groups have these sums.

    Free variables go first, then other support vectors, then the rest. Within each kind the order
    is that of `keys`, in [0, 1) for each position. By default it is scattered, because data are
    often sorted and neighbouring rows make a poor start.
    """
    segments = _segments(duals)
    beta, lower, upper = duals.beta.reshape(-1), duals.lower.ravel(), duals.upper.ravel()
    missing = sums.ravel() - _sums(duals, segments)
    # Making up for mere rounding would pull a variable off its bound, and so fix the intercept.
    mass = np.bincount(segments, abs(beta), sums.size)
    missing = np.where(abs(missing) > 1e-14 * mass, missing, 0.0)[segments]
    if duals.sign is not None:
        missing *= duals.sign.ravel()
    rank = (beta == 0).astype(np.int8) + ((beta == lower) | (beta == upper))
    order = ((np.where(missing > 0, upper, lower) != beta) & (missing != 0)).nonzero()[0]
    keys = scatter(duals.samples) if keys is None else keys
    keys = ((3 * segments + rank).reshape(duals.beta.shape) + keys).ravel()
    order = order[keys[order].argsort()]
    del keys  # on many rows, the arrays here decide a fit's peak memory

    missing, segments = missing[order], segments[order]
    room = np.abs(np.where(missing > 0, upper[order], lower[order]) - beta[order])
    share = np.minimum(room, abs(missing)) / abs(missing)  # ≤ 1: no group's rounding swamps another
    before = share.cumsum() - share
    del share
    before -= before[segments.searchsorted(segments)]
    moves = before < 1
    order, missing, room = order[moves], missing[moves], room[moves]

    start, needed = beta[order], np.abs(missing)
    bound = np.where(missing > 0, upper[order], lower[order])
    step = needed * (1 - before[moves])
    rounding = 1e-12 * np.minimum(room, needed)
    step[step <= rounding] = 0.0
    beta[order] = np.where(step >= room - rounding, bound, start + np.copysign(step, missing))
    return duals


def decode(settings: Settings, problems: Problems, duals: Duals, solutions: Solutions) -> Answer:
    """Where ρ is not positive there is no model, and the coefficients are left undivided."""
    coef = duals.beta[0] if len(duals.beta) == 1 else duals.beta.sum(axis=0)
    first, second = solutions.multipliers.T
    rho, epsilon = np.ones(problems.size), np.zeros(problems.size)
    intercept = -first if settings.fit_intercept else np.zeros(problems.size)
    if settings.free_margin:
        rho = first.copy()
        if settings.fit_intercept:
            rho, intercept = (first - second) / 2, -(first + second) / 2
            intercept[abs(intercept) < 1e-14 * rho] = 0.0  # what is left when the two cancel
        divisor = np.where(rho > 0, rho, 1.0)
        coef, intercept = coef / problems.expand(divisor), intercept / divisor
    elif settings.kind == "one_class":
        intercept += _ONE_CLASS_BOUNDARY_SHARE * min(settings.tol, 0.1) * np.minimum(abs(first), 1)
    elif settings.kind == "nu_svr":
        # At ν = 1 the multipliers can cross; the tube is then a line.
        intercept, epsilon = -(first + second) / 2, np.maximum((second - first) / 2, 0.0)
    elif settings.kind == "epsilon_svr":
        epsilon += settings.epsilon
    return Answer(coef, intercept, rho, epsilon)
