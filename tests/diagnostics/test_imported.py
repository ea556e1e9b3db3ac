"""`diagnose` on models that were converted, or read from a LIBSVM file."""

import numpy as np
import pytest
import scipy.sparse as sp
from estimator_cases import ESTIMATORS, blobs
from sklearn import svm

import fastsvm
from fastsvm import diagnose

X, y = blobs(120, distance=0.8)


@pytest.mark.parametrize(
    "model", [svm.SVC(class_weight="balanced"), svm.NuSVC(class_weight={0: 2}), svm.SVR()], ids=str
)
def test_from_scikit_learn_and_saved(model, tmp_path):
    weights = (np.arange(len(y)) % 4) * (1 + y)
    model.set_params(tol=1e-6).fit(X, y, weights)
    fastsvm.save(fastsvm.from_sklearn(model), tmp_path / "m.fsvm")
    loaded = fastsvm.load(tmp_path / "m.fsvm")
    assert loaded.get_params().get("class_weight") == model.class_weight
    assert diagnose(loaded, X, y, weights, tol=1e-3).optimal
    assert not diagnose(loaded, X, y, weights * (1 + (y == 0)), tol=1e-3).optimal


def test_to_scikit_learn_as_a_callable():
    labels = np.array(["a", "b", "c"])[y]
    model = fastsvm.SVC(kernel="laplacian").fit(X, labels)
    assert diagnose(fastsvm.to_sklearn(model), X.tolist(), labels).optimal


@pytest.mark.parametrize("form", [np.asarray, np.float32, sp.csr_matrix])
@pytest.mark.parametrize("cls", ESTIMATORS)
def test_from_a_libsvm_file(cls, form, tmp_path):
    parameters = {"nu": 0.3} if hasattr(cls(), "nu") else {"C": 8}
    model = cls(**parameters).fit(form(X), y)
    fastsvm.save_libsvm_model(model, tmp_path / "model")
    loaded = fastsvm.load_libsvm_model(tmp_path / "model")
    unstated = diagnose(loaded, form(X), y)
    assert not unstated.optimal
    assert "set_params" in unstated.advice[-1]
    report = diagnose(loaded.set_params(**parameters), form(X), y)
    assert report.optimal
    assert report.dual_objective == pytest.approx(diagnose(model, form(X), y).dual_objective)
    with pytest.raises(ValueError, match="is not a row of X"):
        diagnose(loaded, form(X + 1), y)
