"""The result of `diagnose`, and how an estimator family builds one."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import render
from .samples import Samples, tally, tightest

FEASIBLE = 1e-8
"""The relative error in a constraint on the coefficients that rounding can explain."""


class NuChain(NamedTuple):
    """The five quantities of the ν theorem, each at most the next. Rows count by their weight."""

    margin_errors: Any
    """Rows that violate the margin by more than tol."""
    bounded: Any
    """Support vectors at their upper bound."""
    nu_n: Any
    """ν times the number of rows."""
    support: Any
    """Support vectors."""
    within_margin: Any
    """Rows that are not outside the margin by more than tol."""


def _overall(name: str, reduce: Callable[[Any], Any]) -> Any:
    return property(lambda self: reduce(self.table[name]).item())


def _by_problem(name: str) -> Any:
    def read(report: Report) -> Any:
        values = report.table.get(name)
        return values.item() if values is not None and len(values) == 1 else values

    return property(read)


@dataclass(frozen=True, eq=False, repr=False)
class Report:
    """Whether a model is optimal, and the evidence. Print it, or see `to_dict` and `to_html`.

    A multi-class model solves several problems. The attributes down to `duality_gap` then cover
    them all, as the worst value or the sum; those from `geometric_margin` to `epsilon` are arrays
    in the order of `labels`. One that does not apply to the model is None.

    Attributes
    ----------
    optimal : bool
        Whether the coefficients are feasible and the figure named by `criterion` is within `tol`.
    kkt_violation : float
        The largest violation of the optimality conditions, in the units of `tol`.
    complementary_slackness : float
        The largest residual of a complementary-slackness condition.
    infeasibility : float
        The largest relative error in a bound on the coefficients, or in a sum that they must have.
    primal_objective, dual_objective : float
        The optimal value lies between these.
    duality_gap : float
        Their difference. `relative_gap` divides it by the larger of their sizes.
    geometric_margin : float
        The distance from the boundary to the margin in feature space.
    n_free, n_bounded : int
        Support vectors below their upper bound, and at it.
    n_outside, n_on, n_violating : int
        Rows by category.
    rho : float
        The margin that a ν classifier or a one-class model found.
    nu_chain : NuChain
        For ν models.
    equivalent_C : float
        For `NuSVC`, the C with which `SVC` has the same decision function.
    equivalent_nu : float
        For `SVC` and `SVR`, the ν with which `NuSVC` and `NuSVR` have the same function.
    epsilon : float
        The half-width of a regression's tube, which `NuSVR` finds itself.
    samples : Samples
        Row by row. With several problems, each row appears once, as it is in the problem where it
        is furthest from optimal or, failing that, has the least margin. `pair` gives the others.
    advice : tuple of str
        What the numbers suggest changing.
    table : dict of ndarray
        The figures above with an entry for each problem, as `pandas.DataFrame` takes them.
    labels : ndarray of shape (n_problems, 1 or 2), or None
        Each problem's class, or pair of classes.
    """

    model: str
    tol: float
    table: dict[str, NDArray[Any]]
    samples: Samples
    criterion: str = "kkt_violation"
    """Or "relative_gap"."""
    edges: tuple[float, ...] = (1.0,)
    """The values of `Samples.margin` at which a row is on the margin."""
    advice: tuple[str, ...] = ()
    labels: NDArray[Any] | None = None
    samples_of: Callable[[int], Samples] | None = None
    """With several problems, gives the rows of one."""

    optimal = _overall("optimal", np.all)
    kkt_violation = _overall("kkt_violation", np.max)
    complementary_slackness = _overall("complementary_slackness", np.max)
    infeasibility = _overall("infeasibility", np.max)
    primal_objective = _overall("primal_objective", np.sum)
    dual_objective = _overall("dual_objective", np.sum)
    geometric_margin = _by_problem("geometric_margin")
    n_free = _by_problem("n_free")
    n_bounded = _by_problem("n_bounded")
    n_outside = _by_problem("n_outside")
    n_on = _by_problem("n_on")
    n_violating = _by_problem("n_violating")
    rho = _by_problem("rho")
    equivalent_C = _by_problem("equivalent_C")
    equivalent_nu = _by_problem("equivalent_nu")
    epsilon = _by_problem("epsilon")

    @property
    def duality_gap(self) -> float:
        return float(self.primal_objective - self.dual_objective)

    @property
    def relative_gap(self) -> float:
        """The largest of the problems' relative gaps."""
        objectives = self.table["primal_objective"], self.table["dual_objective"]
        return float(relative_gap(*objectives).max())

    @property
    def nu_chain(self) -> NuChain | None:
        if "nu_n" not in self.table:
            return None
        return NuChain(*(_by_problem(name).fget(self) for name in NuChain._fields))

    @property
    def n_problems(self) -> int:
        return len(self.table["optimal"])

    def problem(self, number: int) -> Report:
        """The report on one problem, with all its rows. Those of a pair are computed now."""
        number = range(self.n_problems)[number]
        if self.samples_of is None or self.labels is None:
            return self
        table = {name: values[number : number + 1] for name, values in self.table.items()}
        labels, samples = self.labels[number : number + 1], self.samples_of(number)
        return replace(self, table=table, samples=samples, labels=labels, samples_of=None)

    def pair(self, first: Any, second: Any) -> Report:
        """The report on the problem that separates these two classes, given in either order."""
        if self.labels is not None and self.labels.shape[1] == 2 and first != second:
            found = ((self.labels == first) | (self.labels == second)).all(axis=1).nonzero()[0]
            if len(found):
                return self.problem(int(found[0]))
        raise ValueError(f"The model has no problem for the classes {first!r} and {second!r}.")

    def worst(self, count: int = 5) -> Samples:
        """Up to `count` rows that violate the optimality conditions most, the worst first."""
        violation = self.samples.violation
        found = np.flatnonzero(violation)
        if 0 < count < len(found):
            found = np.sort(found[np.argpartition(-violation[found], count)[:count]])
        found = found[np.argsort(-violation[found], kind="stable")[:count]]
        return self.samples.map(lambda values: values[found])

    def to_dict(self, samples: bool = False) -> dict[str, Any]:
        """Plain values for `json.dumps`, with None for any that is not finite.

        Parameters
        ----------
        samples : bool, default=False
            Include every row, and not only the worst.
        """
        return render.as_dict(self, samples)

    def to_html(self) -> str:
        """A fragment of HTML, which is also what a notebook shows."""
        return render.as_html(self)

    _repr_html_ = to_html

    def __repr__(self) -> str:
        return render.as_text(self)


def relative_gap(primal: Any, dual: Any) -> NDArray[np.float64]:
    """The duality gap as a share of the larger objective."""
    size = np.maximum(np.abs(primal), np.abs(dual))
    usable = (size > 0) & np.isfinite(size)
    return np.asarray(np.where(usable, np.subtract(primal, dual) / np.where(usable, size, 1), size))


def summarise(
    model: str,
    tol: float,
    samples: Samples,
    primal: float,
    dual: float,
    *,
    criterion: str = "kkt_violation",
    edges: tuple[float, ...] = (1.0,),
    **figures: float,
) -> Report:
    """The report on one problem, from its rows and objectives.

    `figures` adds or overrides any that `Report` lists, such as `geometric_margin` or `optimal`.
    """
    table: dict[str, Any] = {
        "kkt_violation": samples.violation.max(),
        "infeasibility": 0.0,
        "primal_objective": primal,
        "dual_objective": dual,
        **tally(samples),
        **figures,
    }
    measure = relative_gap(primal, dual) if criterion == "relative_gap" else table[criterion]
    table = {"optimal": measure <= tol, **table}
    table = {name: np.atleast_1d(value) for name, value in table.items()}
    return Report(model, tol, table, samples, criterion, edges)


def combine(
    reports: Iterable[Report],
    labels: Any,
    samples_of: Callable[[int], Samples] | None = None,
) -> Report:
    """One report from those of a classifier's problems.

    `labels` has each problem's class (one-vs-rest) or pair of classes (one-vs-one). Given
    `samples_of`, which computes a problem's rows again, those of the reports are not kept.
    """
    tables, parts, waiting = [], [], 0
    lines: list[str] = []
    for report in reports:
        tables.append(report.table)
        parts.append(report.samples)
        lines += report.advice
        waiting += len(report.samples)
        if samples_of is not None and waiting > 2 * len(parts[0]):
            parts, waiting = [_tightest_of(parts)], 0
    labels = np.asarray(labels).reshape(len(tables), -1)
    report = replace(report, labels=labels, advice=tuple(dict.fromkeys(lines)))
    if len(tables) == 1:
        return report
    return replace(
        report,
        table={name: np.concatenate([table[name] for table in tables]) for name in report.table},
        samples=_tightest_of(parts),
        samples_of=samples_of or parts.__getitem__,
    )


def _tightest_of(parts: list[Samples]) -> Samples:
    columns = list(zip(*(vars(part).values() for part in parts), strict=True))
    if all(np.array_equal(part.row, parts[0].row) for part in parts):
        return tightest(Samples(*map(np.stack, columns)))
    every = Samples(*map(np.concatenate, columns))
    order = np.lexsort((every.margin, -every.violation, every.row))
    chosen = order[np.unique(every.row[order], return_index=True)[1]]
    return every.map(lambda values: values[chosen])
