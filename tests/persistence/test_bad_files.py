"""A bad file is refused with a ValueError that gives the reason. Nothing else may happen."""

import copy
import io
import os
import pickle
import random
import warnings
import zipfile
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from estimator_cases import blobs
from saved_models import assert_identical, from_bytes, outputs, pack, to_bytes, unpack
from sklearn.pipeline import make_pipeline

import fastsvm

ROUNDS = int(os.environ.get("FASTSVM_FUZZ_ROUNDS", "300"))
X, Y = blobs(24)
FRAME = pd.DataFrame(X, columns=list("abcd"))
CASES = {
    "dense": (fastsvm.SVC(probability=True, random_state=np.random.RandomState(0)), X),
    "sparse": (fastsvm.NuSVC(class_weight={0: 2}), sp.csr_matrix(np.maximum(X, 0))),
    "precomputed": (fastsvm.SVR(kernel="precomputed"), X @ X.T),
    "scaled": (make_pipeline(fastsvm.RangeScaler(), fastsvm.OneClassSVM()), FRAME),
    "linear": (fastsvm.LinearSVC(warm_start=True), X),
    "stream": (fastsvm.PegasosClassifier(tol=None, max_iter=2, warm_start=True), X),
}


def saved(case):
    model, data = CASES[case]
    return to_bytes(copy.deepcopy(model).fit(data, Y))


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"", "empty"),
        (b"1 1:0.5\n", "not a .fsvm"),
        (b"svm_type c_svc\n", "load_libsvm_model"),
        (pickle.dumps(1), "pickle"),
        (pack([], {}), "not a .fsvm"),
        (pack({"format": "fastsvm", "version": 2, "x": {"$new": 1}}, {}), "version 2.*Upgrade"),
        (pack({"format": "fastsvm", "version": "1"}, {}), "no valid format version"),
        (pack({"format": "fastsvm", "version": 1}, {}), "model is missing"),
        (pack({}, {}, zipfile.ZIP_DEFLATED), "compressed"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_files(tmp_path, data, reason):
    (tmp_path / "m.fsvm").write_bytes(data)
    with pytest.raises(ValueError, match=rf"m\.fsvm: .*{reason}"):
        fastsvm.load(tmp_path / "m.fsvm")


def test_cut_short():
    data = saved("dense")
    for size in [*range(2, len(data), 41), len(data) - 1]:
        with pytest.raises(ValueError, match="cut short"):
            from_bytes(data[:size])


def huge_header(_):
    header = {"descr": "<f8", "fortran_order": False, "shape": (2**40,)}
    np.lib.format.write_array_header_1_0(stream := io.BytesIO(), header)
    return stream.getvalue()


@pytest.mark.parametrize(
    ("case", "member", "change", "reason"),
    [
        ("dense", "dual_coef", lambda a: a[:, 1:], "dual_coef has the shape"),
        ("dense", "intercept", lambda a: a * np.nan, "intercept holds NaN"),
        ("dense", "intercept", huge_header, "does not hold an array of its shape"),
        ("dense", "n_support", lambda a: a - 1, "n_support must add up"),
        ("dense", "classes", lambda a: a * 0, "distinct labels"),
        ("dense", "classes", lambda a: a.astype(object), "not plain data"),
        ("dense", "support_vectors", lambda a: a[:, 1:], "support_vectors has the shape"),
        ("dense", "probability.a", lambda a: a[1:], r"probability\.a has the shape"),
        ("sparse", "support_vectors.indices", lambda a: a + 1, "out of range"),
        ("sparse", "support_vectors.indices", lambda a: a * 0, "out of order"),
        ("sparse", "support_vectors.indptr", lambda a: a * 2, "out of range"),
        ("precomputed", "support", lambda a: a + 24, "from 0 to 23"),
        ("linear", "coef", lambda a: a[1:], "coef has the shape"),
    ],
)
def test_inconsistent(case, member, change, reason):
    document, arrays = unpack(saved(case))
    arrays[f"model.{member}.npy"] = change(arrays[f"model.{member}.npy"])
    with pytest.raises(ValueError, match=reason):
        from_bytes(pack(document, arrays))


def test_a_file_from_a_big_endian_machine():
    document, arrays = unpack(data := saved("sparse"))
    swapped = {name: array.astype(array.dtype.newbyteorder(">")) for name, array in arrays.items()}
    assert_identical(from_bytes(data), from_bytes(pack(document, swapped)), X)


@pytest.mark.parametrize("case", ["dense", "sparse"])
def test_changed_bytes_never_change_the_model(case):
    data, rng, refused = saved(case), random.Random(0), 0
    for _ in range(2 * ROUNDS):
        damaged = bytearray(data)
        # Half of the changes go into the archive's directory, which has no checksum.
        at = rng.randrange(len(data) - 1500 if rng.random() < 0.5 else 0, len(data))
        damaged[at : at + rng.choice([1, 1, 1, 0, 4])] = rng.randbytes(rng.choice([1, 1, 1, 0, 4]))
        try:
            model = from_bytes(bytes(damaged))
        except ValueError:
            refused += 1
        else:
            assert to_bytes(model) == data
    assert refused > ROUNDS


ODD_VALUES = [None, True, -1, 0, 1, 2, 2**31, 2**64, 10**400, 0.5, 1e308, "", "rbf", "linear"]
ODD_VALUES += ["precomputed", "one_class", "c_svc", "LinearSVR", "PegasosClassifier", [], [1], {}]
ODD_VALUES += [{"$float": "nan"}, {"$own": "f"}, {"$pairs": [[[], 1]]}, {"$csr": {}}, {"$x": 1}]


def places(tree):
    for key in tree if isinstance(tree, dict) else range(len(tree)):
        yield tree, key
        if isinstance(tree[key], (dict, list)):
            yield from places(tree[key])


def change_document(document, rng):
    (parent, key), (other, other_key) = rng.sample(list(places(document)), 2)
    if rng.random() < 0.1:
        del parent[key]
    elif rng.random() < 0.3:
        parent[key], other[other_key] = copy.deepcopy((other[other_key], parent[key]))
    else:
        parent[key] = copy.deepcopy(rng.choice(ODD_VALUES))


def change_array(arrays, rng):
    name = rng.choice(list(arrays))
    array = arrays[name].copy()
    if array.size and rng.random() < 0.6:
        odd = rng.choice([-1, 0, 1, 3, 4, 24, 2**31 - 1, 2**40, -(2**62), 1e308, np.nan])
        array.flat[rng.randrange(array.size)] = np.array(odd).astype(array.dtype)
    else:
        shapes = [array[:0], array[1:], array[..., 1:], array[None], array.T, array[::-1]]
        types = [array.astype(kind) for kind in ("f4", "i4", "i1", "u8", "U3", "?")]
        array = rng.choice([*shapes, *types, array.sum(), np.concatenate([array, array])])
    arrays[name] = array


@pytest.mark.parametrize("case", CASES)
def test_changed_contents_are_refused_or_usable(case):
    """The checksums are right, so only the reader's own checks protect the native code."""
    original, rng, refused = unpack(saved(case)), random.Random(1), 0
    for _ in range(ROUNDS):
        document, arrays = copy.deepcopy(original)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            change_document(document, rng) if rng.random() < 0.5 else change_array(arrays, rng)
            try:
                model = from_bytes(pack(document, arrays))
            except ValueError:
                refused += 1
                continue
            with suppress(ValueError):  # such as for the wrong number of features
                outputs(model, CASES[case][1])
    assert ROUNDS / 3 < refused < ROUNDS


@pytest.mark.parametrize("case", ["dense", "linear", "stream"])
def test_a_file_from_a_release_with_other_parameters(case):
    document, arrays = unpack(data := saved(case))
    state = document["estimator"]
    del state["parameters"]["max_time"]
    for section in (document, document["model"]["settings"], state["attributes"]):
        section["predict"] = 1
    state["parameters"] |= {"predict": 1, "checkpoint": "elsewhere"}
    with pytest.warns(UserWarning, match="does not load .*'checkpoint', 'predict'"):
        model = from_bytes(pack(document, arrays))
    assert to_bytes(model) == data
    assert getattr(model, "checkpoint", None) is None
    assert_identical(model, from_bytes(data), X)
