"""scikit-learn's own installed SVM tests, with our classes swapped in."""

from importlib import import_module
from types import SimpleNamespace
from unittest import mock

import pytest
import sklearn
import sklearn.svm

import fastsvm

if not sklearn.__version__.startswith("1.9."):
    pytest.skip("the exclusions are those of scikit-learn 1.9", allow_module_level=True)

NAMES = ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM", "LinearSVC", "LinearSVR"]
OURS = {name: getattr(fastsvm, name) for name in NAMES if name in fastsvm.__all__}

PRIVATE = "pins a private name"
DEPRECATION = "pins scikit-learn's deprecation of probability"
NEGATIVE_WEIGHTS = "pins a fault: negative weights are accepted, or a class of weight 0 is kept"

# "module.test" or "module.test[part of a parameter id]" -> why it does not apply.
EXCLUDED = {}

pytestmark = pytest.mark.filterwarnings("default::sklearn.exceptions.ConvergenceWarning")


@pytest.fixture
def global_random_seed():
    return 42


@pytest.fixture(autouse=True)
def _skip_excluded_parameters(request):
    name, _, parameters = request.node.name.partition("[")
    for key, reason in EXCLUDED.items():
        test, _, part = key.partition("[")
        if _collected_name(test) == name and part.rstrip("]") in parameters:
            pytest.skip(reason)


def _collected_name(qualified):
    return qualified.replace(".test_", "__")


def _swapped_tests():
    for module_name in ("test_svm", "test_sparse"):
        with mock.patch.multiple(sklearn.svm, **OURS):
            module = import_module(f"sklearn.svm.tests.{module_name}")
        module.svm = SimpleNamespace(**{**vars(sklearn.svm), **OURS})
        for name, test in vars(module).items():
            if name.startswith("test_") and callable(test):
                yield _collected_name(f"{module_name}.{name}"), test


globals().update(_swapped_tests())


def test_every_exclusion_names_a_test():
    assert {_collected_name(key.partition("[")[0]) for key in EXCLUDED} <= set(globals())
