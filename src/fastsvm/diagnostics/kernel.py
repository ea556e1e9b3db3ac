"""The kernel estimators, judged from their coefficients alone. Smooth losses are in smooth.py.

Rows pass by in blocks, and leave behind only sums and maxima for each problem. A class's rows meet
each support vector once, for all the pairs that the class is in, so the work is n × support
vectors kernel values however many classes there are.

The KKT violation is LIBSVM's: the most that any row asks f to rise, plus the most that any asks it
to fall. Both count from the model's own intercept, so a wrong one shows. ν problems have a
multiplier for each of two groups of variables, and take the worse group.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _checks, _core
from .._control import Control
from .._dual import Floats, Integers
from .._model import Model
from .._problems import class_pairs, make_task
from .._resources import thread_count
from .._settings import LOSSES
from ..losses.functions import Box, select_loss
from ..losses.risk import tolerance_unit
from . import imported, matching, smooth
from .advice import advise
from .report import FEASIBLE, NuChain, Report
from .samples import (
    AT_BOUND,
    Samples,
    hinge_samples,
    in_row_order,
    tally,
    tightest,
    tube_layers,
    tube_samples,
)

_BLOCK_VALUES = 1 << 16
_NAMES = {
    "c_svc": "SVC",
    "nu_svc": "NuSVC",
    "one_class": "OneClassSVM",
    "epsilon_svr": "SVR",
    "nu_svr": "NuSVR",
    "loss_classifier": "KernelClassifier",
    "loss_regressor": "KernelRegressor",
}
_MAXIMA = ("complementary_slackness", "kkt_violation", "infeasibility", "rise", "fall", "slack")

Table = dict[str, NDArray[Any]]


def diagnose_estimator(
    estimator: Any, X: Any, y: Any, sample_weight: Any, tol: float | None
) -> Report:
    model, X, control = estimator._prepare(X)
    y = estimator._targets(y)
    names = getattr(estimator, "feature_names_in_", None)
    notes: list[str] = []
    if model.record is None:
        model, notes = imported.completed(model, estimator._settings(), X, y, sample_weight)
    report = _diagnose(model, X, y, sample_weight, tol, control, names)
    if model.record is None and not report.optimal:
        notes.append(
            "A model from scikit-learn or a LIBSVM file is judged by the estimator's parameters. "
            "If it was trained with others, state them with set_params."
        )
    return replace(report, advice=(*report.advice, *notes))


def diagnose_model(
    model: Model,
    X: Any,
    y: Any = None,
    sample_weight: Any = None,
    *,
    tol: float | None = None,
    n_jobs: int | None = None,
    feature_names: Sequence[str] | None = None,
) -> Report:
    """`diagnose` for a plain `Model`, without scikit-learn.

    `model.support` must index the rows of X, and `model.settings` must have the C, nu, epsilon and
    class_weight that it was trained with. Its classes may be in any order.
    """
    control = Control(thread_count(n_jobs))
    return _diagnose(model, model.check(X), y, sample_weight, tol, control, feature_names)


def _diagnose(
    model: Model, X: Any, y: Any, sample_weight: Any, tol: Any, control: Control, names: Any
) -> Report:
    tol = float(model.settings.tol if tol is None else tol)
    if not (_checks.all_finite(model.dual_coef) and _checks.all_finite(model.intercept)):
        raise ValueError("The model is damaged: its coefficients or intercepts are not finite.")
    matching.check_rows(model, X)
    task = make_task(model.settings, _checks.n_rows(X), y, sample_weight)
    runs = matching.rows_by_class(model, task)
    # Where a model has no margin, or no coefficients, ratios are rightly infinite or undefined.
    with np.errstate(divide="ignore", invalid="ignore"):
        if model.kind in LOSSES and select_loss(model.settings).slope is not None:
            report = smooth.judge(_NAMES[model.kind], model, X, task, runs, tol, control)
        elif model.classes is not None:
            report = _Classifier.of(model, X, runs, task.weights, tol, control).report()
        else:
            rows, coef = task.rows, np.zeros(len(task.weights))
            coef[model.support] = model.dual_coef[0]
            f = model.decision_values(X, control, rows)[:, 0]
            judge = _one_class if model.kind == "one_class" else _regression
            report = judge(model, rows, coef[rows], f, task.targets[rows], task.weights[rows], tol)
    return advise(report, model, X, task.rows, control, names)


def _sums(samples: Samples, weights: Floats) -> Table:
    """What the figures are made from, along the last axis. Blocks add up, apart from `_MAXIMA`."""
    alpha = samples.alpha
    beyond = np.abs(alpha - np.clip(alpha, 0.0, samples.bound))
    marks = samples.side < 0, samples.bounded, alpha != 0, samples.side <= 0
    links = [name for name in NuChain._fields if name != "nu_n"]
    return {
        **tally(samples),
        **{name: np.einsum("...i,i", m, weights) for name, m in zip(links, marks, strict=True)},
        "infeasibility": np.max(beyond / np.abs(alpha), axis=-1, initial=0.0, where=beyond > 0),
        "alpha": alpha.sum(axis=-1),
        "loss": np.einsum("...i,i", samples.slack, weights),
        "slack": samples.slack.max(axis=-1),
    }


def _pulls(samples: Samples) -> Table:
    """The most that a row asks its clearance to rise, and to fall."""
    short = samples.slack > 0
    return {
        "rise": (samples.violation * short).max(axis=-1),
        "fall": (samples.violation * ~short).max(axis=-1),
    }


def _two_sided(rise: Floats, fall: Floats, two_groups: bool) -> Floats:
    """The KKT violation, from the `_pulls` of constraints below f and above it: (2, problems)."""
    if two_groups:
        return np.asarray((rise + fall).max(axis=0))
    return np.asarray(np.maximum(rise[0], fall[1]) + np.maximum(fall[0], rise[1]))


def _share(error: Any, size: Any) -> Any:
    return np.where(error == 0, 0.0, np.abs(error) / size)


def _table(
    model: Model, tol: float, sums: Table, total: Any, errors: list[Any], **figures: Any
) -> Table:
    """A report's table. `errors` are those of the sums that the coefficients must have."""
    infeasibility = np.max([sums["infeasibility"], *errors], axis=0)
    table = {
        "optimal": (figures["kkt_violation"] <= tol) & (infeasibility <= FEASIBLE),
        **figures,
        "infeasibility": infeasibility,
        "complementary_slackness": sums["complementary_slackness"],
        **{name: values for name, values in sums.items() if name.startswith("n_")},
    }
    if model.kind in ("nu_svc", "nu_svr", "one_class"):
        sums = sums | {"nu_n": model.settings.nu * total}
        table |= {name: sums[name] for name in NuChain._fields}
    return {name: np.atleast_1d(values) for name, values in table.items()}


class _Classifier(NamedTuple):
    """A class meets the others in their order: its slot s is the class s, or s + 1 past itself."""

    model: Model
    X: Any
    runs: list[Integers]
    weights: Floats
    tol: float
    control: Control
    column: Integers
    """Each row's place among the support vectors, or -1."""
    C: Floats
    """For each pair. A ν model is the C model whose coefficients add up to C·ν·Σ weights."""
    total: Floats
    """Each pair's weight."""

    @classmethod
    def of(
        cls,
        model: Model,
        X: Any,
        runs: list[Integers],
        weights: Floats,
        tol: float,
        control: Control,
    ) -> _Classifier:
        first, second = class_pairs(len(runs)).T
        column = model.support_places(len(weights))
        by_class = np.array([weights[rows].sum() for rows in runs])
        total = by_class[first] + by_class[second]
        C = np.full(len(total), float(model.settings.C))
        if model.kind == "nu_svc":
            parts = np.split(model.dual_coef, model.n_support.cumsum()[:-1], axis=1)
            mass = np.array([np.abs(part).sum(axis=1) for part in parts])
            C = (mass[first, second - 1] + mass[second, first]) / (model.settings.nu * total)
        return cls(model, X, runs, weights, tol, control, column, C, total)

    def meetings(self, own: int, slots: Integers) -> tuple[Integers, Integers]:
        """For these slots of a class: the pair's number, and 0 if the class is its first, or 1."""
        other = slots + (slots >= own)
        low, high = np.minimum(own, other), np.maximum(own, other)
        return low * (2 * len(self.runs) - low - 3) // 2 + high - 1, (other < own).astype(np.int64)

    def expansion(self, own: int, slots: Integers) -> _core.Expansion:
        """The functions of only those pairs, over only their support vectors."""
        model = self.model
        if len(self.runs) == 2:
            return model.expansion
        starts, other = model.n_support.cumsum() - model.n_support, slots + (slots >= own)
        mine = np.arange(starts[own], starts[own] + model.n_support[own])
        theirs = _checks.concatenated_ranges(starts[other], model.n_support[other])[0]
        output = np.arange(len(slots)).repeat(model.n_support[other])
        their_coef = model.dual_coef[(own - (own > other))[output], theirs]
        theirs, output, their_coef = (
            part[their_coef != 0] for part in (theirs, output, their_coef)
        )
        size = len(mine) * len(slots)
        coef = _checks.Csr(
            np.concatenate([model.dual_coef[np.ix_(slots, mine)].T.ravel(), their_coef]),
            np.concatenate([np.tile(np.arange(len(slots)), len(mine)), output]),
            np.concatenate([np.arange(0, size, len(slots)), size + np.arange(len(theirs) + 1)]),
            (len(mine) + len(theirs), len(slots)),
        )
        vectors = np.concatenate([mine, theirs])
        rows = model.support[vectors] if model.vectors is None else vectors
        intercept = model.intercept[self.meetings(own, slots)[0]]
        return _core.Expansion(model.kernel, model.vectors, coef, intercept, rows)

    def blocks(self, own: int, slots: Integers) -> Iterator[Samples]:
        """A class's rows, in blocks of the shape (slots, rows)."""
        pairs, is_second = self.meetings(own, slots)
        signs, expansion = 1.0 - 2.0 * is_second[:, None], self.expansion(own, slots)
        step = max(256, _BLOCK_VALUES // len(slots))
        for start in range(0, len(self.runs[own]), step):
            rows = self.runs[own][start : start + step]
            try:
                f = expansion.evaluate(self.X, self.control, rows).T
            except OverflowError as error:
                raise self.model.kernel.explain(error) from error.__cause__
            margin, alpha = np.multiply(signs, f, order="C"), np.zeros(f.shape)
            found = np.flatnonzero(self.column[rows] >= 0)
            coef = self.model.dual_coef[np.ix_(slots, self.column[rows[found]])]
            alpha[:, found] = signs * coef + 0.0  # no -0
            bound = self.C[pairs, None] * self.weights[rows]
            row = np.broadcast_to(rows, f.shape)
            yield hinge_samples(row, alpha, bound, margin, margin - 1, self.tol)

    def samples_of(self, pair: int) -> Samples:
        first, second = class_pairs(len(self.runs))[pair].tolist()
        halves = self.blocks(first, np.array([second - 1])), self.blocks(second, np.array([first]))
        return in_row_order([tightest(block) for half in halves for block in half])

    def report(self) -> Report:
        model, slots = self.model, np.arange(len(self.runs) - 1)
        assert model.classes is not None
        halves: Table = {}  # (2, pairs): over the rows of each pair's first class, and its second
        parts = []
        for own in range(len(self.runs)):
            at = self.meetings(own, slots)[::-1]
            for block in self.blocks(own, slots):
                parts.append(tightest(block))
                sums = _sums(block, self.weights[block.row[0]]) | _pulls(block)
                sums["work"] = np.einsum("pi,pi->p", block.alpha, block.margin)
                for name, values in sums.items():
                    if name not in halves:
                        halves[name] = np.zeros((2, len(self.C)), values.dtype)
                    merge = np.maximum if name in _MAXIMA else np.add
                    halves[name][at] = merge(halves[name][at], values)
        return Report(
            _NAMES[model.kind],
            self.tol,
            self.table(halves),
            in_row_order(parts),
            labels=model.classes[class_pairs(len(self.runs))],
            samples_of=self.samples_of if len(self.C) > 1 else None,
        )

    def table(self, halves: Table) -> Table:
        model, settings, C = self.model, self.model.settings, self.C
        sums = {k: v.max(axis=0) if k in _MAXIMA else v.sum(axis=0) for k, v in halves.items()}
        balance = halves["alpha"][0] - halves["alpha"][1]
        norm = sums["work"] - model.intercept * balance  # ‖w‖² = Σ αy(f - b)
        dual, figures = sums["alpha"] - norm / 2, {}
        if settings.hard_margin:
            # Dividing f by its least margin makes it feasible, and so a true upper bound.
            primal = np.where(sums["slack"] < 1, norm / 2 / (1 - sums["slack"]) ** 2, math.inf)
        elif model.kind != "nu_svc":
            primal = norm / 2 + C * sums["loss"]
            figures["equivalent_nu"] = sums["alpha"] / (C * self.total)
        else:
            # The ν problem's own solution is ρf, and its loss is a mean.
            rho = 1 / (C * self.total)
            dual = -(rho**2) * norm / 2
            primal = rho * (sums["loss"] / self.total - settings.nu) - dual
            figures |= {"rho": rho, "equivalent_C": C}
        unbalanced = _share(balance, np.abs(sums["alpha"]))
        return _table(
            model,
            self.tol,
            sums,
            self.total,
            [unbalanced if settings.fit_intercept else np.abs(model.intercept), 1.0 * (C == 0)],
            kkt_violation=_two_sided(halves["rise"], halves["fall"], model.kind == "nu_svc"),
            primal_objective=primal,
            dual_objective=dual,
            geometric_margin=1 / np.sqrt(norm),
            **figures,
        )


def _one_class(
    model: Model, rows: Integers, alpha: Floats, f: Floats, _: Floats, weights: Floats, tol: float
) -> Report:
    """min ½‖w‖² - ν·Σ weights·ρ + Σ weight·max(0, ρ - w·φ), where f = w·φ - ρ."""
    rho, total = -model.intercept[0], weights.sum()
    unit, mass = min(1.0, abs(rho)), model.settings.nu * total
    samples = hinge_samples(rows, alpha, weights, f, f, tol * unit)
    sums, pulls, norm = _sums(samples, weights), _pulls(samples), np.sum(alpha * (f + rho))
    table = _table(
        model,
        tol,
        sums,
        total,
        [_share(sums["alpha"] - mass, mass)],
        kkt_violation=_share(pulls["rise"] + pulls["fall"], unit),
        primal_objective=norm / 2 - mass * rho + sums["loss"],
        dual_objective=-norm / 2,
        geometric_margin=rho / np.sqrt(norm),
        rho=rho,
    )
    return Report(_NAMES[model.kind], tol, table, samples, edges=(0.0,))


def _regression(
    model: Model, rows: Integers, coef: Floats, f: Floats, y: Floats, weights: Floats, tol: float
) -> Report:
    """min ½‖w‖² + C·Σ weight·max(0, |y - f| - ε), and for ν-SVR + C·ν·Σ weights·ε over ε ≥ 0.

    The quantile loss has no tube, and a different cost on each side.
    """
    settings, intercept, finds_tube = model.settings, model.intercept[0], model.kind == "nu_svr"
    C, total, residual, used = float(settings.C), weights.sum(), y - f, np.abs(coef).sum()
    budget = C * settings.nu * total if finds_tube else used
    is_spent = used >= (1 - FEASIBLE) * budget
    box, unit = Box(-1.0, 1.0, epsilon=settings.epsilon), 1.0
    if model.kind in LOSSES:
        box = select_loss(settings).box or box
        unit = tolerance_unit(settings, box, y)
    epsilon, slopes = float(box.epsilon), np.array([[box.high], [-box.low]])
    if finds_tube:
        epsilon = _tube_width(coef, C * weights, residual, is_spent)
    layers = tube_layers(rows, coef, C * weights * slopes, residual, epsilon, tol * unit)
    samples, pulls = tube_samples(layers), _pulls(layers)
    sums, norm = _sums(samples, weights), np.sum(coef * (f - intercept))
    violation = _two_sided(pulls["rise"], pulls["fall"], finds_tube) / unit
    loss = C * np.sum(slopes * layers.slack * weights)
    if settings.hard_tube:  # missed by up to tol, which the least C with this solution prices
        loss = samples.alpha.max() * samples.slack.sum()
    has_twin = not (finds_tube or settings.hard_tube or settings.loss == "quantile")
    figures = {"equivalent_nu": used / (C * total)} if has_twin else {}
    unbalanced = _share(coef.sum(), budget) if settings.fit_intercept else abs(intercept)
    table = _table(
        model,
        tol,
        sums,
        total,
        [unbalanced, _share(max(used - budget, 0.0), budget)],
        kkt_violation=violation if is_spent else max(violation, 2 * epsilon),
        primal_objective=norm / 2 + loss + finds_tube * budget * epsilon,
        dual_objective=np.sum(coef * y) - norm / 2 - (not finds_tube) * used * epsilon,
        epsilon=epsilon,
        **figures,
    )
    return Report(_NAMES[model.kind], tol, table, samples, edges=(-epsilon, epsilon))


def _tube_width(coef: Floats, bound: Floats, residual: Floats, is_spent: bool) -> float:
    """The ε that fits a ν-SVR's coefficients best. If they leave part of their budget, it is 0."""
    reach = np.array([residual, -residual])
    alpha = np.array([coef, -coef])
    at_least = reach.max(where=alpha < AT_BOUND * bound, initial=0.0)
    at_most = reach.min(where=alpha > 0, initial=math.inf if is_spent else 0.0)
    return max(0.0, float(at_least + at_most) / 2)
