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
NEGATIVE_WEIGHTS = "pins a fault: a negative weight is taken for 0"

# "module.test" or "module.test[part of a parameter id]" -> why it does not apply.
EXCLUDED = {
    "test_svm.test_tweak_params": PRIVATE,
    "test_svm.test_svc_raises_error_internal_representation": PRIVATE,
    "test_svm.test_probability_raises_futurewarning": DEPRECATION,
    "test_svm.test_svc_nusvc_probA_probB_deprecated": DEPRECATION,
    "test_svm.test_negative_weights_svc_leave_just_one_label": NEGATIVE_WEIGHTS,
    "test_svm.test_negative_weights_svc_leave_two_labels[partial-mask-label-1]": NEGATIVE_WEIGHTS,
    "test_svm.test_negative_weight_equal_coeffs[partial-mask-label-1]": NEGATIVE_WEIGHTS,
    "test_svm.test_bad_input": "pins a fault: a model fitted on dense data refuses sparse data",
    "test_svm.test_n_iter_libsvm[4-NuSVC]": "pins a fault: a ν solution with zero margin is kept",
    "test_svm.test_linear_svm_convergence_warnings": "its two iterations reach the optimum here",
    "test_svm.test_svr_errors": "its kernel returns the wrong shape, which fit already refuses",
    "test_svm.test_custom_kernel_not_array_input": "its kernel is right only for the n×n matrix",
}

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
    for module_name in ("test_svm", "test_sparse", "test_bounds"):
        with mock.patch.multiple(sklearn.svm, **OURS):
            module = import_module(f"sklearn.svm.tests.{module_name}")
        module.l1_min_c = fastsvm.l1_min_c
        module.svm = SimpleNamespace(**{**vars(sklearn.svm), **OURS})
        for name, test in vars(module).items():
            if name.startswith("test_") and callable(test):
                yield _collected_name(f"{module_name}.{name}"), test


globals().update(_swapped_tests())


def test_every_exclusion_names_a_test():
    assert {_collected_name(key.partition("[")[0]) for key in EXCLUDED} <= set(globals())
