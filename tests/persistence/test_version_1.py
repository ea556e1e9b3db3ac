"""Files of format version 1, which every later release must open.

Never write them again, and never edit them. `version_1/expected.json` has each file's class, some
parameters, its input and its outputs, as the release that wrote it gave them. A new version of the
format, or a new estimator, gets new files beside these.
"""

import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from saved_models import NAMES, assert_identical, from_bytes, outputs, to_bytes

import fastsvm
from fastsvm.cli import main

FOLDER = Path(__file__).with_name("version_1")
EXPECTED = json.loads((FOLDER / "expected.json").read_text("utf-8"))


def shared_letters(A, B):
    return np.array([[len(set(a) & set(b)) for b in B] for a in A], float)


def log_cosh(y, f):
    return np.log(np.cosh(f - y)), np.tanh(f - y)


OWN = {"SVC-own-kernel": {"kernel": shared_letters}, "KernelRegressor-own-loss": {"loss": log_cosh}}


def samples(case):
    return pd.DataFrame(case["X"], columns=case["columns"]) if "columns" in case else case["X"]


def test_every_estimator_and_every_file_is_covered():
    assert {case["class"] for case in EXPECTED.values()} == set(NAMES)
    assert {path.stem for path in FOLDER.glob("*.fsvm")} == set(EXPECTED)


@pytest.mark.parametrize("name", EXPECTED)
def test_it_opens_and_predicts(name):
    case, own = EXPECTED[name], OWN.get(name, {})
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "This release does not load")
        model = fastsvm.load(FOLDER / f"{name}.fsvm", **own)
    estimator = model[-1] if hasattr(model, "steps") else model
    assert type(estimator) is getattr(fastsvm, case["class"])
    for parameter, value in case["parameters"].items():
        assert getattr(estimator, parameter) == value
    actual = outputs(model, samples(case))
    for method, values in case["outputs"].items():
        assert actual[method].shape == np.shape(values)
        assert actual[method].dtype.kind == case["kinds"][method]
        if case["kinds"][method] == "f":
            assert_allclose(actual[method], values, rtol=1e-10, atol=1e-10)
        else:
            assert_array_equal(actual[method].astype(str), values)
    assert_identical(model, from_bytes(to_bytes(model), **own), samples(case))


@pytest.mark.parametrize("name", [name for name in EXPECTED if "command" in EXPECTED[name]])
def test_the_command_line_opens_it(name, tmp_path, capsys):
    command = EXPECTED[name]["command"]
    (data := tmp_path / command["file"]).write_text(command["text"], "utf-8")
    model, out = FOLDER / f"{name}.fsvm", tmp_path / "out.csv"
    assert main(["predict", "--json", *command["flags"], str(data), str(model), str(out)]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert {key: printed[key] for key in command["printed"]} == pytest.approx(command["printed"])
    pd.testing.assert_frame_equal(pd.read_csv(out), pd.DataFrame(command["output"]), atol=1e-10)
