"""Advice, and the report as text, HTML and JSON."""

import json
import re
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from estimator_cases import ESTIMATORS, blobs

from fastsvm import SVC, SVR, KernelClassifier, KernelRegressor, NuSVC, diagnose

X, y = blobs(150, distance=2.0)
UNSCALED = X * [1, 1, 1e4, 1]


def advice(model, X=X, y=y):
    return " ".join(diagnose(model.fit(X, y), X, y).advice)


@pytest.mark.parametrize("cls", [*ESTIMATORS, KernelClassifier, KernelRegressor])
def test_a_sound_model_gets_no_advice(cls):
    assert advice(cls()) == ""


@pytest.mark.parametrize(
    ("model", "rows", "expected"),
    [
        (SVC(), UNSCALED, "unscaled: column 2 .*StandardScaler"),
        (SVC(), sp.csr_array(UNSCALED), "unscaled: column 2 .*MaxAbsScaler"),
        (SVC(), pd.DataFrame(UNSCALED, columns=list("abcd")), "unscaled: 'c' "),
        (SVC(gamma=300), X, "nearly the identity.*Lower gamma"),
        (KernelRegressor(gamma=300), X, "nearly the identity.*Lower gamma.$"),
        (SVC(gamma=1e-6), X, "nearly constant.*Raise gamma"),
        (SVC(gamma=20, C=100), X, "Nearly every row.*overfitting"),
        (SVC(C=1e-3), X, "Nearly every row.*larger C"),
        (NuSVC(nu=0.98), X, "Nearly every row.*lower nu"),
        (SVC(kernel="sigmoid", gamma=1), X, "not positive semi-definite"),
    ],
)
def test_advice_names_the_cause_and_the_remedy(model, rows, expected):
    assert re.search(expected, advice(model, rows))


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data


@pytest.mark.parametrize("count", [2, 3])
def test_names_stay_text(count):
    names = np.array(["<b>R&D</b>", '"><img src=x>', "two\nlines\x1b[31m"])
    table, labels = pd.DataFrame(UNSCALED, columns=["a", "b", "<i>c</i>", "d"]), names[y % count]
    report = diagnose(SVC().fit(table, labels), table, labels)
    page = Page(report._repr_html_())
    assert page.tags <= {"div", "p", "table", "tr", "th", "td", "ul", "li"}
    assert all(name in page.text for name in (*names[:2], "<i>c</i>"))
    assert "\x1b" not in str(report)
    assert (r"two\nlines" in str(report)) == (count == 3)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "model", [*(c() for c in ESTIMATORS), SVC(C=np.inf), KernelClassifier(), KernelRegressor()]
)
def test_the_dict_is_strict_json(model, classes):
    report = diagnose(model.fit(X, y % classes), X, y % classes)
    contents = report.to_dict(samples=True)
    assert json.loads(json.dumps(contents, allow_nan=False)) == contents
    assert contents["optimal"] is True
    assert contents["kkt_violation"] == report.kkt_violation
    assert contents["samples"]["alpha"] == report.samples.alpha.tolist()
    assert len(contents["problems"]["optimal"]) == report.n_problems
    assert "samples" not in report.to_dict()
    assert pd.DataFrame(report.samples.columns()).shape == (len(y), 9)


def test_text_and_html_show_the_nu_figures():
    report = diagnose(NuSVC(nu=0.3).fit(X, y == 0), X, y == 0)
    for text in (str(report), Page(report.to_html()).text):
        assert "NuSVC: optimal" in text
        assert f"{report.nu_chain.bounded:g} bounded <= 45 nu*n" in text
        assert f"{report.equivalent_C:.6g}" in text


def test_many_problems_are_cut_to_the_worst():
    X, y = blobs(120, classes=8)
    text = str(diagnose(SVC().fit(X, y), X, y))
    assert "The worst 10 of 28 problems" in text
    assert text.count(" vs ") == 10


def test_a_tube_that_holds_nothing():
    assert re.search("Nearly every row.*larger epsilon", advice(SVR(epsilon=0), y=X[:, 0] ** 3))
