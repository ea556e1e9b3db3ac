"""Each picture holds the model's own numbers, and renders."""

import sys

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import sklearn.svm
from estimator_cases import blobs
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fastsvm
from fastsvm import SVC, SVR, KernelClassifier, NuSVC, NuSVR, OneClassSVM, PegasosClassifier
from fastsvm.plots import BoundaryDisplay, ConvergenceDisplay, NuDisplay, SlacknessDisplay

plt.switch_backend("Agg")
X, three = blobs(90, features=2, distance=1.2, seed=3)
y = three % 2


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


def legend(display):
    display.figure_.canvas.draw()
    return [text.get_text() for text in display.ax_.get_legend().get_texts()]


@pytest.mark.parametrize(
    "model", [SVC(C=5), sklearn.svm.SVC(), make_pipeline(StandardScaler(), NuSVC(nu=0.4))]
)
def test_boundary_lines_and_points_are_where_the_model_puts_them(model):
    display = BoundaryDisplay.from_estimator(model.fit(X, y), X, y)
    for level, path in zip([-1, 0, 1], display.contours_.get_paths(), strict=True):
        assert_allclose(model.decision_function(path.vertices), level, atol=0.01)
    points = {k: s.get_offsets().data for k, s in display.scatters_.items()}
    margin = (2 * y - 1) * model.decision_function(X)
    assert_array_equal(points["outside"], X[margin > 1.001])
    assert_array_equal(points["on"], X[abs(margin - 1) <= 0.001])
    assert_array_equal(points["violating"], X[margin < 0.999])
    assert_array_equal(display.positive, y == 1)
    assert legend(display)[:2] == ["class 0", "class 1"]


@pytest.mark.parametrize(
    ("model", "classes", "rows"),
    [(SVC(), (2, 0), 60), (KernelClassifier(), (1, 2), 60), (fastsvm.LinearSVC(), 1, 90)],
)
def test_boundary_of_one_problem_among_several(model, classes, rows):
    model.fit(X, three)
    display = BoundaryDisplay.from_estimator(model, sp.csr_array(X), three, classes=classes)
    assert len(display.points) == rows
    axes = display.xx0[0], display.xx1[:, 0]
    column, row = (axis.searchsorted(x) for axis, x in zip(axes, display.points.T, strict=True))
    margins = np.where(display.positive, 1, -1) * display.response[row, column]
    assert_allclose(margins, display.report.samples.margin, atol=0.2)
    (label,) = set(three[display.report.samples.row[display.positive]])
    assert legend(display)[1] == f"class {label}"
    with pytest.raises(ValueError, match="Choose one of the model's problems, as in classes="):
        BoundaryDisplay.from_estimator(model, X, three)


def test_boundary_of_one_class_and_of_a_hard_margin():
    display = BoundaryDisplay.from_estimator(OneClassSVM(nu=0.1).fit(X), X, grid_resolution=30)
    assert list(display.contours_.levels) == [0]
    assert len(legend(display)) == 3
    labels = X[:, 0] > np.median(X[:, 0])
    display = BoundaryDisplay.from_estimator(SVC(C=np.inf).fit(X, labels), X, labels)
    assert legend(display)[-1] == "violating it (0)"


def test_names_are_not_read_as_formulas():
    table, labels = pd.DataFrame(X, columns=[r"$\oops$", "b"]), np.array([r"$\no$", "_x"])[y]
    display = BoundaryDisplay.from_estimator(SVC().fit(table, labels), table, labels)
    assert legend(display)[:2] == [r"class $\no$", "class _x"]
    assert display.ax_.get_xlabel() == r"$\oops$"


def test_slackness_is_a_step():
    display = SlacknessDisplay.from_estimator(SVC(C=5).fit(X, y), X, y)
    outside, on, violating = (s.get_offsets().data for s in display.scatters_.values())
    assert min(len(outside), len(on), len(violating)) > 0
    assert_array_equal(outside[:, 1], 0)
    assert_allclose(on[:, 0], 1, atol=1e-3)
    assert_array_equal(violating[:, 1], 5)
    assert legend(display)[0] == "bound on α"


def test_slackness_of_a_weighted_tube():
    weights = np.linspace(1, 3, len(y))
    model = SVR().fit(X, y, weights)
    display = SlacknessDisplay.from_estimator(model, X, y, sample_weight=weights)
    residual, share = display.scatters_["violating"].get_offsets().data.T
    assert_allclose(share, 1)
    assert np.abs(residual).min() > model.epsilon
    assert display.ax_.get_xlabel() == "residual y - f(x)"


@pytest.mark.parametrize("cls", [SVC, NuSVC, SVR, OneClassSVM, KernelClassifier])
def test_convergence_ends_where_the_fit_does(cls):
    model = cls()
    display = ConvergenceDisplay.from_estimator(model, X, three)
    assert not hasattr(model, "support_")
    steps, violations = np.array([line.get_xydata()[-1] for line in display.lines_]).T
    assert_array_equal(steps, np.atleast_1d(model.fit(X, three).n_iter_))
    assert violations.max() <= model.tol < display.values[0][0]
    assert legend(display)[0] == "tol = 0.001"


def test_convergence_of_pegasos_on_given_axes():
    model, axes = make_pipeline(StandardScaler(), PegasosClassifier()), plt.subplots()[1]
    display = ConvergenceDisplay.from_estimator(model, X, y, ax=axes, name="mine", color="red")
    assert display.ax_ is axes
    assert_array_equal(display.lines_[0].get_ydata(), model.fit(X, y)[-1].objective_history_[:, 0])
    assert (legend(display), display.lines_[0].get_color()) == (["mine"], "red")


@pytest.mark.parametrize(
    ("model", "target"), [(NuSVC(), three), (NuSVR(), X[:, 0] + y), (OneClassSVM(), None)]
)
def test_nu_lies_between_the_two_shares(model, target):
    display = NuDisplay.from_estimator(model, X, target, nus=[0.7, 0.3, 0.5])
    support, errors = (line.get_ydata() for line in display.lines_)
    assert (errors <= [0.3, 0.5, 0.7]).all()
    assert (support >= [0.3, 0.5, 0.7]).all()
    if not isinstance(model, NuSVC):
        assert support[1] == len(model.fit(X, target).support_) / len(X)


def test_a_nu_without_a_model_is_marked():
    display = NuDisplay.from_estimator(NuSVC(), X, y, nus=[0.5, 0.9])
    assert np.isnan(display.support).tolist() == [False, True]
    assert legend(display.plot())[-1] == "infeasible, or no margin"
    with pytest.raises(ValueError, match="infeasible"):
        NuDisplay.from_estimator(NuSVC(), X, y, nus=[0.9])
    with pytest.raises(ValueError, match="nu"):
        NuDisplay.from_estimator(NuSVC(), X, y, nus=[0.5, 1.5])


def test_what_cannot_be_drawn_is_explained(monkeypatch):
    with pytest.raises(ValueError, match="2 features"):
        BoundaryDisplay.from_estimator(SVC().fit(X[:, :1], y), X[:, :1], y)
    with pytest.raises(ValueError, match="regressor has no boundary"):
        BoundaryDisplay.from_estimator(SVR().fit(X, y), X, y)
    with pytest.raises(TypeError, match="record their progress"):
        ConvergenceDisplay.from_estimator(sklearn.svm.SVC(), X, y)
    with pytest.raises(TypeError, match="no parameter nu"):
        NuDisplay.from_estimator(SVC(), X, y)
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(ImportError, match=r"\.\[plots\]"):
        SlacknessDisplay.from_estimator(SVC().fit(X, y), X, y)


def test_refitting_leaves_the_users_checkpoint_alone(tmp_path):
    path = tmp_path / "fit.checkpoint"
    path.write_text("another fit's")
    ConvergenceDisplay.from_estimator(SVC(checkpoint=path), X, y)
    assert path.read_text() == "another fit's"
