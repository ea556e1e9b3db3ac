"""A report as text, HTML or a dict. Text and HTML show the same tables."""

from __future__ import annotations

import html
import textwrap
from typing import TYPE_CHECKING, Any

import numpy as np

from .._json import json_ready

if TYPE_CHECKING:
    from .report import Report

Table = list[list[str]]

_SHOWN_PROBLEMS = 10
_WIDTH = 96
_OVERALL = {
    "kkt_violation": "KKT violation",
    "complementary_slackness": "complementary slackness",
    "infeasibility": "infeasibility",
    "primal_objective": "primal objective",
    "dual_objective": "dual objective",
    "duality_gap": "duality gap",
    "relative_gap": "relative gap",
}
_SHAPE = {
    "geometric_margin": "geometric margin",
    "rho": "rho",
    "epsilon": "epsilon",
    "equivalent_C": "equivalent C",
    "equivalent_nu": "equivalent nu",
}
_BY_PROBLEM = {
    "kkt_violation": "KKT violation",
    "n_free": "free",
    "n_bounded": "bounded",
    **_SHAPE,
}
_OFFENDER_COLUMNS = ("row", "violation", "alpha", "bound", "margin", "category")


def _show(value: Any, digits: int = 4) -> str:
    if isinstance(value, (float, np.floating)):
        return f"{value + 0.0:.{digits}g}"
    # A label's line breaks and terminal escapes are shown, not obeyed.
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(value))


def _verdict(report: Report) -> str:
    measure = f"{_OVERALL[report.criterion]} {_show(getattr(report, report.criterion), 3)}"
    within = getattr(report, report.criterion) <= report.tol
    reason = f"{measure} {'<=' if within else '>'} tol {report.tol:g}"
    if within and not report.optimal:
        reason = f"infeasibility {_show(report.infeasibility, 3)}"
    return f"{_show(report.model)}: {'optimal' if report.optimal else 'NOT optimal'} ({reason})"


def _summary(report: Report) -> Table:
    rows = [["rows", str(len(report.samples))]]
    if report.labels is not None and report.n_problems == 1:
        rows.append(["classes", _name(report.labels[0])])
    if report.n_problems > 1:
        rows.append(["problems", f"{report.n_problems}, {report.table['optimal'].sum()} optimal"])
    for name, title in _OVERALL.items():
        rows.append([title, _show(getattr(report, name), 10 if "objective" in name else 3)])
    if report.n_problems > 1:
        return rows
    sides = f"{report.n_outside} outside, {report.n_on} on, {report.n_violating} violating"
    rows.append(["support vectors", f"{report.n_free} free, {report.n_bounded} bounded"])
    rows.append(["rows by margin", sides])
    rows += [[_SHAPE[key], _show(getattr(report, key), 6)] for key in _SHAPE if key in report.table]
    if report.nu_chain is not None:
        links = [_show(value, 8) for value in report.nu_chain]
        chain = "{} errors <= {} bounded <= {} nu*n <= {} support <= {} within margin"
        rows.append(["nu chain", chain.format(*links)])
    return rows


def _name(labels: Any) -> str:
    names = [_show(label, 15) for label in labels.tolist()]
    return " vs ".join(names if len(names) > 1 else [*names, "rest"])


def _details(report: Report) -> dict[str, Table]:
    """Tables by title, each with a row of headings."""
    tables = {}
    if report.n_problems > 1 and report.labels is not None:
        title, shown = "Problems", np.arange(report.n_problems)
        if report.n_problems > _SHOWN_PROBLEMS:
            title = f"The worst {_SHOWN_PROBLEMS} of {report.n_problems} problems"
            order = np.lexsort((-report.table["kkt_violation"], report.table["optimal"]))
            shown = order[:_SHOWN_PROBLEMS]
        names = [name for name in _BY_PROBLEM if name in report.table]
        tables[title] = [["classes", "optimal", *(_BY_PROBLEM[name] for name in names)]] + [
            [_name(report.labels[k]), "yes" if report.table["optimal"][k] else "NO"]
            + [_show(report.table[name][k]) for name in names]
            for k in shown
        ]
    worst = report.worst().columns()
    if not report.optimal and len(worst["row"]):
        cells = zip(*(worst[name] for name in _OFFENDER_COLUMNS), strict=True)
        tables["Worst rows"] = [list(_OFFENDER_COLUMNS), *([*map(_show, row)] for row in cells)]
    return tables


def _aligned(table: Table) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in table]


def as_text(report: Report) -> str:
    lines = [_verdict(report), *_aligned(_summary(report))]
    for title, table in _details(report).items():
        lines += [title, *_aligned(table)]
    if report.advice:
        lines.append("Advice")
    for line in report.advice:
        lines += textwrap.wrap(_show(line), _WIDTH, initial_indent="  - ", subsequent_indent="    ")
    return "\n".join(lines)


def _element(tag: str, text: str, style: str = "text-align:left") -> str:
    return f'<{tag} style="{style}">{html.escape(text)}</{tag}>'


def _html_table(rows: Table, headed: bool) -> str:
    lines = (
        "".join(_element("th" if headed and not k else "td", cell) for cell in row)
        for k, row in enumerate(rows)
    )
    return "<table>" + "".join(f"<tr>{line}</tr>" for line in lines) + "</table>"


def as_html(report: Report) -> str:
    bold, colour = "font-weight:bold", "#1a8a4a" if report.optimal else "#d1342f"
    parts = [_element("p", _verdict(report), f"{bold};color:{colour}")]
    parts.append(_html_table(_summary(report), headed=False))
    for title, table in _details(report).items():
        parts += [_element("p", title, bold), _html_table(table, headed=True)]
    if report.advice:
        items = "".join(_element("li", _show(line)) for line in report.advice)
        parts += [_element("p", "Advice", bold), f"<ul>{items}</ul>"]
    # The classes keep a notebook's MathJax from reading $ in a label as a formula.
    return '<div class="tex2jax_ignore mathjax_ignore">' + "\n".join(parts) + "</div>"


def as_dict(report: Report, samples: bool) -> dict[str, Any]:
    counts = ["n_free", "n_bounded", "n_outside", "n_on", "n_violating"]
    names = ["model", "optimal", "tol", "criterion", *_OVERALL, *counts, *_SHAPE, "advice"]
    contents = {name: getattr(report, name) for name in names}
    chain, worst = report.nu_chain, json_ready(report.worst().columns())
    contents["n_samples"] = len(report.samples)
    contents["nu_chain"] = None if chain is None else chain._asdict()
    contents["worst"] = [
        dict(zip(worst, row, strict=True)) for row in zip(*worst.values(), strict=True)
    ]
    contents["problems"] = {"labels": report.labels, **report.table}
    if samples:
        contents["samples"] = report.samples.columns()
    return {name: json_ready(value) for name, value in contents.items()}
