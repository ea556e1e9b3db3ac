import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose
from sklearn.preprocessing import MinMaxScaler

from fastsvm._checks import Csr
from fastsvm.io.scaling import Scaling, read_ranges

matrices = arrays(float, (5, 6), elements=st.sampled_from([0, 0, 0, 1, 2.5, -3]), fill=st.just(0))


def as_csr(X):
    X = sp.csr_array(X)
    return Csr(X.data, X.indices, X.indptr, X.shape)


@settings(derandomize=True, deadline=None, database=None)
@given(matrices, matrices, st.sampled_from([(-1, 1), (0, 1), (2, 5)]), st.booleans())
def test_matches_min_max_scaler(train, test, limits, sparse):
    expected = MinMaxScaler(limits).fit(train).transform(test) * (np.ptp(train, axis=0) > 0)
    convert = as_csr if sparse else np.array
    given_test = convert(test)
    result = Scaling.fit(convert(train), *limits).apply(given_test)
    if isinstance(result, Csr):
        result = sp.csr_array(result[:3], result.shape)
        assert result.has_canonical_format
        result = result.toarray()
    assert_allclose(result, expected, atol=1e-14)
    assert np.array_equal(given_test.data, convert(test).data)


def test_a_huge_index_costs_nothing():
    X = Csr(np.array([4.0, 2.0]), np.array([7, 2**31 - 2]), np.array([0, 1, 2]), (2, 2**31 - 1))
    result = Scaling.fit(X).apply(X)
    assert result.indices.tolist() == [7, 2**31 - 2] * 2
    assert result.data.tolist() == [1, -1, -1, 1]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "expected the 'x' line"),
        ("y\n0 1\n", "ends too early"),
        ("x\n1 -1\n", "not a range"),
        ("x\n-1 1\n\n1 0\n", "line 4: expected 3"),
        ("x\n-1 1\n1 0 nan\n", "line 3: expected 3 finite"),
        ("x\n-1 1\n1.5 0 1\n", "not a feature's index"),
        ("x\n-1 1\n1 0 1\n1 0 2\n", "repeated"),
        ("x\n-1 1\n1 2 1\n", "reversed"),
    ],
)
def test_damaged_range_files(tmp_path, text, cause):
    (tmp_path / "ranges").write_text(text)
    with pytest.raises(ValueError, match=f"ranges.*{cause}"):
        read_ranges(tmp_path / "ranges")
