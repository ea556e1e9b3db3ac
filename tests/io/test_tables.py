import gzip

import numpy as np
import pytest

from fastsvm.io.tables import CsvStyle, Table, map_array

pl = pytest.importorskip("polars")

CLEAN = "width,height,kind\n1.5,2,été\n-3,4e1,b c\n"


def table(tmp_path, text, **style):
    (tmp_path / "t.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return Table(tmp_path / "t.csv", False, ["kind"], CsvStyle(**style))


def assert_clean(table):
    assert len(table.names) == 3
    assert table.numbers(["height", "width"]).tolist() == [[2, 1.5], [40, -3]]
    assert table.labels("kind").tolist() == ["été", "b c"]


@pytest.mark.parametrize(
    "text",
    [
        *(CLEAN.replace(",", separator) for separator in [",", ";", "\t", "|", " , "]),
        *(CLEAN.replace("\n", end) for end in ["\r\n", "\r", "\n\n", ",\n", "\n,,\n"]),
        "\ufeff" + CLEAN.rstrip(),
        "Kind, by size\n\n" + CLEAN,
        'A "title,,\n,,\n' + CLEAN,
        CLEAN.replace("é", "e\u0301").replace("b c", "b\xa0c"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace("width,height,kind", '"WIDTH","Height","Kind"').replace("1.5", '"+1.5"'),
    ],
)
def test_tables_as_people_save_them(tmp_path, text):
    assert_clean(table(tmp_path, text))


def test_stated_styles(tmp_path):
    assert_clean(table(tmp_path, CLEAN.encode("cp1252"), encoding="cp1252"))
    assert_clean(table(tmp_path, CLEAN.replace(",", ";").replace(".", ","), decimal_comma=True))
    assert table(tmp_path, "1;2\n3;4\n", header=False).numbers(["2"]).tolist() == [[2], [4]]
    with pytest.raises(ValueError, match=r"'1\.234' is not"):
        table(tmp_path, "a;kind\n1.234;x\n", decimal_comma=True).numbers(["a"])


def test_compressed_and_parquet(tmp_path):
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(CLEAN.encode()))
    assert_clean(Table(tmp_path / "t.csv.gz", False, [], CsvStyle()))
    frame = pl.DataFrame({"width": [1.5, -3], "height": [2, 40], "kind": ["été", "b c"]})
    frame.cast({"kind": pl.Categorical}).write_parquet(tmp_path / "t[1].parquet")
    assert_clean(Table(tmp_path / "t[1].parquet", True, [], CsvStyle()))
    (tmp_path / "bad.parquet").write_text(CLEAN)
    with pytest.raises(ValueError, match=r"bad\.parquet"):
        Table(tmp_path / "bad.parquet", True, [], CsvStyle())


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1", "+1.0", "0.2", "0.7"], [1, 1, 0.2, 0.7]),
        (["007", "7"], ["007", "7"]),
        (["9007199254740993", "9007199254740992"], ["9007199254740993", "9007199254740992"]),
        (["NA", "EU", "1"], ["NA", "EU", "1"]),
    ],
)
def test_labels_are_numbers_only_if_nothing_is_lost(tmp_path, cells, expected):
    text = "a,kind\n" + "".join(f"0,{cell}\n" for cell in cells)
    assert table(tmp_path, text).labels("kind").tolist() == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Title\na,kind\n1,x\n\n,y\n", "row 5, column 'a': the cell is empty"),
        ("a,kind\n1,x\n2\n", "row 3, column 'kind': the cell is empty"),
        ("a,kind\n1,x\ntwo,y\n", "row 3, column 'a': 'two' is not a finite number"),
        ("a,kind\nNaN,x\n", "row 2, column 'a': 'NaN'"),
        ("a,kind\n1,0\n2,N/A\n", "row 3, column 'kind': 'N/A'"),
        ("a;kind\n1,5;x\n", "--decimal-comma"),
        ("a,kind\n1,x\n1,234,y\n", "row 3: 3 cells"),
        ("a,a,kind\n1,2,x\n", "2 columns named 'a'"),
        ("b,kind\n1,x\n", "no column 'a'. Its columns are 'b', 'kind'"),
        ("1,2\n3,4\n", "--no-header"),
        (CLEAN.encode("utf-16"), "--encoding"),
        ("\n", "empty"),
    ],
)
def test_faults_name_row_and_column(tmp_path, text, cause):
    def read():
        cells = table(tmp_path, text)
        return cells.numbers(["a"]), cells.labels("kind")

    with pytest.raises(ValueError, match=f"t.csv.*{cause}"):
        read()


def test_arrays_are_mapped_and_never_unpickled(tmp_path):
    path = tmp_path / "x.npy"
    np.save(path, np.eye(2, dtype=np.float32))
    X = map_array(path, 2)
    assert isinstance(X.base, np.memmap)
    assert (X.dtype, X.tolist()) == (np.float32, [[1, 0], [0, 1]])
    for name, array, cause in [
        ("objects.npy", np.array([[{}]]), "not a plain"),
        ("nan.npy", np.array([[0, 1], [np.nan, 2]]), "row 1, column 0"),
        ("flat.npy", np.ones(3), "2 dimension"),
    ]:
        np.save(tmp_path / name, array)
        with pytest.raises(ValueError, match=cause):
            map_array(tmp_path / name, 2)


@pytest.mark.parametrize("twin", ["OAK", "oak.", "ｏａｋ"])
def test_labels_that_look_like_one_stay_apart_with_a_warning(tmp_path, twin):
    (path := tmp_path / "t.csv").write_text(f"x,y\n1,oak\n2,elm\n3,{twin}\n", "utf-8")
    with pytest.warns(UserWarning, match="'oak'.* two classes"):
        labels = Table(path, False, ["y"], CsvStyle()).labels("y")
    assert labels.tolist() == ["oak", "elm", twin]
