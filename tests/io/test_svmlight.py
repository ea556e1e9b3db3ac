import bz2
import gzip
import io
import locale
import lzma
import math
import os
import random
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import datasets

from fastsvm import load_svmlight_file
from fastsvm.io.svmlight import write_rows

CLEAN = b"1 1:0.5 3:-2\n-1 2:1e3\n0.25\n"
CLEAN_X, CLEAN_Y = [[0.5, 0, -2], [0, 1000, 0], [0, 0, 0]], [1, -1, 0.25]
seeded = settings(derandomize=True, deadline=None, database=None, max_examples=300)


def load(text, **options):
    return load_svmlight_file(io.BytesIO(text), **options)


def assert_clean(result):
    assert result[0].toarray().tolist() == CLEAN_X
    assert result[1].tolist() == CLEAN_Y


def assert_same(ours, theirs):
    assert type(ours[0]) is type(theirs[0])
    assert (ours[0].shape, ours[0].dtype) == (theirs[0].shape, theirs[0].dtype)
    for part in ("data", "indices", "indptr"):
        np.testing.assert_array_equal(getattr(ours[0], part), getattr(theirs[0], part))
    for mine, reference in zip(ours[1:], theirs[1:], strict=True):
        assert list(mine) == list(reference)


@pytest.fixture(scope="module")
def large():
    """Several blocks of text, with comments and blank lines that leave gaps between pieces."""
    rng = np.random.default_rng(0)
    X = sp.random(2500, 300, density=0.15, format="csr", random_state=0)
    X.data *= 10.0 ** rng.integers(-8, 8, X.nnz)
    stream = io.BytesIO()
    datasets.dump_svmlight_file(
        X, rng.normal(size=2500), stream, zero_based=False, query_id=np.arange(2500) // 7
    )
    ends = rng.choice([b"\n", b"\r\n", b" # a:b,c\n", b"\n\n", b"\n#:::\n"], 2500)
    return b"".join(map(bytes.__add__, stream.getvalue().splitlines(), ends))


@pytest.mark.parametrize("n_jobs", [1, 3])
@pytest.mark.parametrize(
    "options",
    [{}, {"dtype": np.float32, "query_id": True}, {"dtype": np.int64, "n_features": 400}],
)
def test_matches_scikit_learn(large, tmp_path, options, n_jobs):
    (tmp_path / "data").write_bytes(large)
    expected = datasets.load_svmlight_file(tmp_path / "data", zero_based=False, **options)
    assert_same(load_svmlight_file(tmp_path / "data", n_jobs=n_jobs, **options), expected)
    assert_same(load(large, n_jobs=n_jobs, **options), expected)


def test_multilabel_matches_scikit_learn():
    text = b"2,0,1 0:1 4:2\n 1:3\n5 2:1\n1.5,-1\n"
    options = {"multilabel": True, "zero_based": True}
    assert_same(load(text, **options), datasets.load_svmlight_file(io.BytesIO(text), **options))


@pytest.mark.parametrize(("size", "length"), [(3000, 97), (3000, 1), (400_000, 90_001)])
def test_consecutive_ranges_read_each_line_once(large, size, length):
    text = large[: large.index(b"\n", size) + 1]
    parts = [
        load(text, offset=k, length=length, n_features=300) for k in range(0, size + 2000, length)
    ]
    X, y = load(text, n_features=300)
    assert np.concatenate([part[1] for part in parts]).tolist() == y.tolist()
    assert sum(part[0].nnz for part in parts) == X.nnz


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace(b"\n", b"\r\n"),
        CLEAN.replace(b"\n", b"\r"),
        CLEAN.replace(b" ", b" \t "),
        CLEAN.replace(b"\n", b"  \n\n \n "),
        CLEAN.replace(b"\n", "#é 9:9\n".encode()),
        CLEAN.upper().rstrip(),
        b"\xef\xbb\xbf" + CLEAN,
        b"+1 QID:4 3:-2. 01:+.5\n-1.0 qid:-5 2:0.1e+4\n25e-2 qid:6",
    ],
)
def test_files_as_people_save_them(text):
    assert_clean(load(text))
    assert_clean(load_svmlight_file(io.StringIO(text.decode())))


@pytest.mark.parametrize(("suffix", "codec"), [("gz", gzip), ("BZ2", bz2), ("xz", lzma)])
def test_compressed(tmp_path, suffix, codec):
    path = tmp_path / f"data.{suffix}"
    path.write_bytes(codec.compress(CLEAN))
    assert_clean(load_svmlight_file(path))
    for damaged in (codec.compress(CLEAN)[:-9], CLEAN):
        path.write_bytes(damaged)
        with pytest.raises(ValueError, match=f"data.{suffix}: cannot be decompressed"):
            load_svmlight_file(path)


def test_pipe_and_standard_input(monkeypatch):
    reader, writer = os.pipe()
    os.write(writer, CLEAN)
    os.close(writer)
    assert_clean(load_svmlight_file(reader))
    os.close(reader)  # fails if the function closed it
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(CLEAN)))
    assert_clean(load_svmlight_file("-"))


def test_a_line_longer_than_a_block():
    X, _ = load(b"1 " + b" ".join(b"%d:2" % j for j in range(300_000, 0, -1)) + b"\n2 1:3")
    assert X.sum(axis=1).tolist() == [[600_000], [3]]
    assert (np.diff(X.indices[:300_000]) == 1).all()


def test_empty_file():
    X, y, queries = load(b"# nothing\n", query_id=True)
    assert (X.shape, y.size, queries.size) == ((0, 1), 0, 0)


def test_any_locale(tmp_path, monkeypatch):
    if shutil.which("localedef"):  # glibc can build the locale where it is not installed
        command = ["localedef", "-i", "de_DE", "-f", "UTF-8", tmp_path / "de_DE.UTF-8"]
        subprocess.run(command, capture_output=True)
        monkeypatch.setenv("LOCPATH", str(tmp_path))
    saved = locale.setlocale(locale.LC_NUMERIC)
    try:
        locale.setlocale(locale.LC_NUMERIC, "de_DE.UTF-8")
    except locale.Error:
        pytest.skip("no locale with a decimal comma is installed")
    try:
        assert load(b"0.5 1:0.12345678901234567890123 2:1.5e-400")[0].data[0] == 0.12345678901234568
    finally:
        locale.setlocale(locale.LC_NUMERIC, saved)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b"1 0:1", "zero_based=True"),
        (b"1 2:1 2:1", "index 2 is repeated"),
        (b"1 5:1 2:1 5:3", "index 5 is repeated"),
        (b"1 1:nan", "'1:nan' has a value that is not a finite number"),
        (b"1 1:1e999", "too large"),
        (b"1 1:1,5", "'1:1,5'"),
        (b"1 1: 2", "'1:'"),
        (b"1 2147483648:1", "above the limit"),
        (b"1 " + b"9" * 40 + b":1", "above the limit"),
        (b"1 -1:1", "'-1:1'"),
        (b"1 7", "'7' is not index:value"),
        (b"1:1 2:1", "where the label should be"),
        (b"nan 1:1", "'nan' is not a finite number"),
        (b"1,2 1:1", "multilabel=True"),
        (b"1 qid:x 1:1", "'qid:x'"),
        ("1 1:1".encode("utf-16"), "UTF-16"),
    ],
)
def test_faults_name_file_and_line(tmp_path, line, cause):
    (tmp_path / "bad.txt").write_bytes(b"1 1:1\r\n\n# note\n" + line + b"\n1 x\n")
    with pytest.raises(ValueError, match=r"bad\.txt, line 4: .*" + re.escape(cause)):
        load_svmlight_file(tmp_path / "bad.txt")


@pytest.mark.parametrize("end", [b"\n", b"\r\n", b"\r"])
def test_the_first_fault_is_reported_however_far_in(end):
    text = (b"1 1:123" + end) * 300_000 + (b"1 x" + end) * 100_000
    with pytest.raises(ValueError, match="line 300001:"):
        load(text, n_jobs=4)


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        (CLEAN, {"zero_based": "auto"}, "shift columns"),
        (CLEAN, {"n_features": 2}, "line 1: index 3 is beyond n_features=2"),
        (CLEAN, {"offset": 3}, "n_features is required"),
        (b"1 1:1e39", {"dtype": np.float32}, "too large"),
        (b"1 qid:1\n2", {"query_id": True}, "only 1 of the 2 rows"),
    ],
)
def test_refused_options(text, options, cause):
    with pytest.raises(ValueError, match=cause):
        load(text, **options)


def test_the_largest_float32_is_read_back():
    X, _ = load(b"1 1:3.4028235e38", dtype=np.float32)
    assert X[0, 0] == np.finfo(np.float32).max


NUMBER = r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?"


@seeded
@given(st.from_regex(NUMBER, fullmatch=True) | st.floats(-1e308, 1e308).map(repr))
def test_numbers_round_correctly(number):
    if math.isfinite(float(number)):
        X, y = load(f"{number} 1:{number}".encode())
        assert X.data[0].hex() == y[0].hex() == float(number).hex()
    else:
        with pytest.raises(ValueError, match="too large"):
            load(f"1 1:{number}".encode())


@seeded
@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=5))
def test_written_rows_read_back_exactly(values):
    stream = io.BytesIO()
    write_rows(stream, np.array(values[:1]), np.array([values]), first_index=1)
    X, y = load(stream.getvalue(), n_features=len(values))
    assert (X.toarray().tolist(), y.tolist()) == ([values], values[:1])


def plain_reading(text):
    """The grammar once more, in Python: the rows, or the number of the first bad line."""
    rows = []
    for number, line in enumerate(re.split("\r\n|\r|\n", text.decode("latin-1")), 1):
        words = re.findall("[^ \t\f\v]+", line.partition("#")[0])
        if not words:
            continue
        if len(words) > 1 and re.fullmatch("qid:-?[0-9]{1,18}", words[1], re.IGNORECASE):
            del words[1]
        if not re.fullmatch(f"{NUMBER}( [0-9]+:{NUMBER})*", " ".join(words)):
            return number
        entries = {int(j): float(v) for j, v in (word.split(":") for word in words[1:])}
        finite = all(map(math.isfinite, [float(words[0]), *entries.values()]))
        if not finite or len(entries) < len(words) - 1 or not all(0 < j < 2**31 for j in entries):
            return number
        rows.append((float(words[0]), sorted(entries.items())))
    return rows


def test_fuzz_against_the_grammar():
    rng = random.Random(0)
    alphabet = b"0123456789  ::..eE+-#,\n\r\tqidn\0\xff"
    accepted = 0
    trials = int(os.environ.get("FASTSVM_FUZZ_TRIALS", 4000))
    for _ in range(trials):
        text = bytearray(b"+1 qid:3 1:0.5 17:1 4:-2e-3 # c\r\n-1 2:1 3:123456789.25\n\n2.5\n")
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(text))
            text[at : at + rng.randint(0, 2)] = bytes(rng.choices(alphabet, k=rng.randint(0, 2)))
        expected = plain_reading(text)
        if isinstance(expected, int):
            with pytest.raises(ValueError, match=f"line {expected}:"):
                load(text)
            continue
        X, y = load(text)
        entries = list(zip(X.indices + 1, X.data, strict=True))
        assert [(y[i], entries[X.indptr[i] : X.indptr[i + 1]]) for i in range(len(y))] == expected
        accepted += 1
    assert trials / 10 < accepted < trials * 9 / 10


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("source", ["sys.argv[1]", "0"])
def test_peak_memory_is_under_twice_the_result(tmp_path, source):
    text = (b"1 " + b" ".join(b"%d:0.5" % j for j in range(1, 51)) + b"\n") * 100_000
    (tmp_path / "data").write_bytes(text)
    script = f"""
import re, sys, scipy.sparse
from fastsvm import load_svmlight_file
peak = lambda: 1024 * int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
before = peak()
X, y = load_svmlight_file({source}, n_jobs=2)
print((peak() - before) / (X.data.nbytes + X.indices.nbytes + X.indptr.nbytes + y.nbytes))
"""
    command = [sys.executable, "-c", script, tmp_path / "data"]
    assert 0.5 < float(subprocess.check_output(command, input=text)) < 2
