import datetime
import decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import scipy.sparse as sp

from csfm.datasets._dataset import read_dataset
from csfm.io import _source as source
from csfm.io._cells import as_text
from csfm.io._options import Options
from csfm.io.readers._formats import open_source
from csfm.io.readers._numpy_files import array_column

ROWS = [[1.5, 3.0], [2.5, np.nan], [-1.0, 7.0]]


def test_parquet_types(read, tmp_path):
    columns = {
        "half": pa.array(np.array([0.5, 1.5, np.nan], np.float16)),
        "price": [decimal.Decimal("1.250"), None, decimal.Decimal("2.500")],
        "town": pa.array(["Bern", None, "Bonn"]).dictionary_encode(),
        "tags": [[1], [], [2]],
        "nothing": pa.nulls(3),
        "class": [1.0, np.nan, 2.0],
    }
    pq.write_table(pa.table(columns), tmp_path / "a.parquet")
    data = read(tmp_path / "a.parquet")
    np.testing.assert_array_equal(
        data.X[["half", "price"]].T, [[0.5, 1.5, np.nan], [1.25, np.nan, 2.5]]
    )
    assert data.X["town"].tolist() == ["bern", "", "bonn"]
    assert data.left_out == {"tags": "neither numbers nor text", "nothing": "empty"}
    assert (data.labels.y.tolist(), data.labels.are_integers) == (["1", None, "2"], True)


def test_the_index_that_pandas_stores_last_is_not_the_target(read, tmp_path):
    frame = pd.DataFrame({"x": [1.5, 2.5, 0.5], "class": ["a", "b", None]}, index=[7, 3, 4])
    frame.to_parquet(tmp_path / "a.parquet")
    data = read(tmp_path / "a.parquet")
    assert (list(data.X), data.labels.y.tolist()) == (["x"], ["a", "b", None])


@pytest.mark.parametrize("dtype", ["<f8", ">f8", "f4", "f2"])
def test_arrays(read, tmp_path, dtype):
    X, y = np.array(ROWS, dtype), np.array([0, -1, 1])
    np.save(tmp_path / "both.npy", np.asfortranarray(np.column_stack([X, y]).astype(dtype)))
    np.save(tmp_path / "X.npy", X)
    np.save(tmp_path / "y.npy", y)
    np.savez(tmp_path / "a.npz", X=X, y=y)
    np.savez_compressed(tmp_path / "b.npz", X=X, kind=y.astype(str))
    for data in (
        read(tmp_path / "both.npy"),
        read(tmp_path / "X.npy", labels=tmp_path / "y.npy"),
        read(tmp_path / "a.npz"),
        read(tmp_path / "b.npz", target="kind"),
    ):
        np.testing.assert_array_equal(data.X, ROWS)
        assert data.labels.y.tolist() == ["0", None, "1"]


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize("order", "CF")
def test_a_packed_array_is_read_in_batches(read, tmp_path, monkeypatch, save, order):
    monkeypatch.setattr(source, "BATCH_ROWS", 4)
    X = np.random.default_rng(0).normal(size=(10, 3)).copy(order)
    save(tmp_path / "a.npz", X=X, y=np.arange(10) % 3)
    data = read(tmp_path / "a.npz")
    np.testing.assert_array_equal(data.X, X)
    assert "".join(data.labels.y) == "0120120120"


@pytest.mark.parametrize(
    ("values", "text"),
    [
        (np.array(["2001-03"], "M8[M]"), "2001-03-01"),
        (np.array(["2001"], ">M8[Y]"), "2001-01-01"),
        (np.array(["2001-03-04T05"], "M8[h]"), "2001-03-04 05:00:00"),
        (np.array(["NaT"], "M8[W]"), None),
        (np.array([2], "m8[m]"), "120"),
        (np.array([1500], "m8[ms]"), "1.5"),
        (np.array([0.25], np.longdouble), "0.25"),
        (np.array(["é".encode()]), "é"),
        (np.array([[1, 2]]), "[1, 2]"),
    ],
)
def test_each_type_of_numpys(values, text):
    assert as_text(array_column(values)).to_pylist() == [text]


@pytest.mark.parametrize("name", ["decimal32", "decimal64", "decimal128", "decimal256"])
def test_decimals_of_each_width(read, tmp_path, name):
    if not hasattr(pa, name):
        pytest.skip(f"This pyarrow has no {name}.")
    prices = pa.array(map(decimal.Decimal, ("1.25", "-2.50")), getattr(pa, name)(9, 2))
    pq.write_table(pa.table({"price": prices, "class": ["a", "b"]}), tmp_path / "a.parquet")
    assert read(tmp_path / "a.parquet").X["price"].tolist() == [1.25, -2.5]


@pytest.mark.parametrize(
    "time", [datetime.datetime(9999, 12, 31), pd.Timestamp("2024-01-31 10:00:00.123456789")]
)
def test_int96_times_are_neither_wrapped_nor_rounded(read, tmp_path, time):
    times = pa.array([time, None], pa.timestamp("us" if time.year == 9999 else "ns"))
    table = pa.table({"at": times, "x": [1.5, 2.5], "class": ["a", "b"]})
    settings = {"use_deprecated_int96_timestamps": True, "store_schema": False}
    pq.write_table(table, tmp_path / "a.parquet", **settings)
    assert read(tmp_path / "a.parquet").rows.columns[0].to_pylist() == [time, None]


@pytest.mark.filterwarnings("ignore::csfm.DataWarning")
@pytest.mark.parametrize("has_checksums", [False, True])
def test_damaged_parquet_is_refused_or_read(write, has_checksums):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=40), "town": ["é", "b"] * 20, "class": [1, 2] * 20})
    whole = frame.to_parquet(compression=None, write_page_checksum=has_checksums)
    footer = len(whole) - 8 - int.from_bytes(whole[-8:-4], "little")
    n_refused = 0
    for place in range(4, len(whole), 23):
        flipped = whole[:place] + bytes([whole[place] ^ 1 << place % 8]) + whole[place + 1 :]
        with pytest.raises(ValueError, match="cannot be read as Parquet"):
            read_dataset(write("a.parquet", whole[:place]), Options())
        try:
            data = read_dataset(write("a.parquet", flipped), Options())
        except ValueError:
            n_refused += 1
        else:
            assert len(data.X) == 40
            if has_checksums and place < footer:
                assert data.X["x"].equals(frame["x"])
    assert n_refused > 10


def test_a_parquet_chunk_that_contradicts_the_schema_is_refused(write):
    """Asked for this chunk's metadata, pyarrow aborts the process."""
    frame = pd.DataFrame({"note": [f"text {row}" for row in range(400)], "class": [1, 2] * 200})
    optional, required = b"\x25\x02\x18\x04note", b"\x25\x00\x18\x04note"
    damaged = frame.to_parquet().replace(optional, required)
    with pytest.raises(ValueError, match="cannot be read as Parquet"):
        read_dataset(write("a.parquet", damaged), Options())


@pytest.mark.parametrize("encoding", ["PLAIN", "DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY"])
def test_parquet_texts_without_a_dictionary(write, encoding):
    frame = pd.DataFrame({"note": [f"{row} is the number of this text" for row in range(400)]})
    path = write("a.parquet", frame.to_parquet(use_dictionary=False, column_encoding=encoding))
    (batch,) = open_source(path, Options()).batches
    assert batch.columns[0].to_pylist() == frame["note"].tolist()


def test_json_lines(read):
    lines = [
        '\ufeff{"id": 9007199254740993, "x": 1, "at": null, "day": "2024-01-31", "class": "a"}',
        "",
        '{"x": 2.5, "mixed": "NA", "at": {"lat": 0.5}, "tags": ["p"], "vector": [1, 0.5]}',
        '{"class": 7, "mixed": 3.5, "x": null, "ok": true}',
    ]
    data = read("\r\n".join(lines), "a.jsonl", target="class")
    columns = {
        name: c.to_pylist() for name, c in zip(data.source.header, data.rows.columns, strict=True)
    }
    assert columns == {
        "id": [2**53 + 1, None, None],
        "x": [1.0, 2.5, None],
        "ok": [None, None, True],
        "mixed": [None, "NA", "3.5"],
        "at.lat": [None, 0.5, None],
        "tags": [None, '["p"]', None],
        "vector": [None, [1.0, 0.5], None],
        "day": ["2024-01-31", None, None],
        "class": ["a", None, "7"],
    }
    assert data.source.header[-1] == "class"
    assert data.rows.lines.tolist() == [1, 3, 4]


@pytest.mark.parametrize(
    "line",
    [
        "[1]",
        '{"x": 1,}',
        '{"x": 1, "x": 2}',
        '{"a.b": 1, "a": {"b": 2}}',
        r'{"x": "\ud800"}',
        "[" * 9999,
    ],
    ids=lambda line: line[:30],
)
def test_a_bad_json_line_is_named(read, line):
    with pytest.raises(ValueError, match="Line 2 is not one whole JSON object"):
        read(f'{{"x": 1}}\n{line}\n', "a.jsonl")


ARFF = """% parts
@RELATION parts
@ATTRIBUTE\t'the size'\tREAL
@attribute count integer
@attribute day date "yyyy-MM-dd"
@attribute town {Bern, 'New York'}
@attribute class {a,b}

@data
1.5, 12345678901234567891, 2024-01-31, 'New York', a
% a comment
?,2,?,Bern,?
{0 2.5, 2 ?, 4 b}
"""


def test_arff_may_be_dense_or_sparse(read):
    data = read(ARFF, "a.arff")
    assert data.source.header == ["the size", "count", "day", "town", "class"]
    assert [column.to_pylist() for column in data.rows.columns] == [
        [1.5, None, 2.5],
        ["12345678901234567891", "2", "0"],
        ["2024-01-31", None, None],
        ["New York", "Bern", "Bern"],
        ["a", None, "b"],
    ]
    assert data.rows.lines.tolist() == [10, 12, 13]


@pytest.mark.parametrize(
    "line", ["1,2,?,Bonn,a", "x,2,?,Bern,a", "1,2,50%", "{9 1}", "1,2,',Bern,a"]
)
def test_a_bad_arff_line_is_named(read, line):
    with pytest.raises(ValueError, match="Line 14 is not valid ARFF"):
        read(ARFF + line, "a.arff")


@pytest.mark.parametrize("line", ["{}\t{}", "{} {}", "{} , {} % it's 50% sure", "{},{}%"])
def test_arff_values_may_be_parted_by_spaces_and_followed_by_comments(read, line):
    head = "@relation r\n@attribute x real % in cm\n@attribute c {NA,'5% a, b'}\n@data % rows\n"
    rows = [line.format(*row) for row in ((1.5, "NA"), (2.5, "'5% a, b'"), (3.5, "?"))]
    data = read(head + "\n".join(rows), "a.arff")
    assert (data.X["x"].tolist(), data.labels.y.tolist()) == (
        [1.5, 2.5, 3.5],
        ["NA", "5% a, b", None],
    )


def test_arff_weights_and_date_formats(read):
    head = "@relation r\n@attribute at date \"dd/MM/yyyy'T'HH\"\n@attribute c {a,b}\n@data\n"
    data = read(head + "01/02/2001T00,a, {2}\n{0 01/03/2001T13,1 b},{.5}", "a.arff", "weights")
    assert data.X["at"].tolist() == ["2001-02-01", "2001-03-01 13:00:00"]
    with pytest.raises(ValueError, match=r"Line 5 is not valid ARFF .bad date"):
        read(head + "01/13/2001T00,a", "a.arff")


def test_wide_sparse_arff_stays_sparse_unless_its_columns_are_named(read):
    words = "".join(f"@attribute w{index} numeric\n" for index in range(600))
    text = f"@relation r\n@attribute c {{a,b}}\n{words}@data\n{{1 2,600 1}}\n{{0 b,2 3}}\n{{0 ?}}\n"
    data = read(text, "a.arff")
    assert data.labels.y.tolist() == ["a", "b", None]
    assert dict(data.X.todok()) == {(0, 0): 2, (0, 599): 1, (1, 1): 3}
    assert list(read(text, "a.arff", target="c", ignore=["w0"]).X) == ["w1", "w599"]


def test_a_folder_of_parquet_files_is_one_table(read, tmp_path):
    for part, (area, x) in {
        9: ("east", [1, 2]),
        10: ("east", [3.5, 0.5]),
        1: ("far%20west", [7, 8]),
    }.items():
        (folder := tmp_path / "rows" / f"area={area}").mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.table({"x": x, "class": ["a", "b"]}), folder / f"part-{part}.parquet")
    (tmp_path / "rows" / "_SUCCESS").touch()
    data = read(tmp_path / "rows")
    assert data.X.to_dict("list") == {
        "area": ["east"] * 4 + ["far west"] * 2,
        "x": [1, 2, 3.5, 0.5, 7, 8],
    }
    assert ("".join(data.labels.y), data.rows.lines.tolist()) == ("ababab", [1, 2, 3, 4, 5, 6])


@pytest.mark.parametrize("store_schema", [False, True])
def test_a_text_that_parquet_stores_once_counts_for_each_row(tmp_path, monkeypatch, store_schema):
    monkeypatch.setattr(source, "BATCH_CHARACTERS", 50_000)
    terms = pa.DictionaryArray.from_arrays([0] * 500 + [1] * 500, ["short", "long " * 2000])
    pq.write_table(pa.table({"terms": terms}), tmp_path / "a.pq", store_schema=store_schema)
    sizes = [len(batch.lines) for batch in open_source(tmp_path / "a.pq", Options()).batches]
    assert (sum(sizes), sizes[0] > 400, max(sizes[1:]) <= 10) == (1000, True, True)


def test_periods_and_vectors_in_parquet(read, tmp_path):
    vectors = np.random.default_rng(0).normal(size=(12, 3))
    months = pd.period_range("2020-01", periods=12, freq="M")
    frame = pd.DataFrame({"month": months, "vector": list(vectors), "class": ["a", "b"] * 6})
    frame.to_parquet(tmp_path / "a.parquet")
    data = read(tmp_path / "a.parquet")
    assert as_text(data.rows.columns[0]).to_pylist() == list(map(str, months))
    assert data.kinds["vector"] == "vector"
    np.testing.assert_array_equal(np.stack(data.X["vector"]), vectors)


@pytest.mark.parametrize(
    ("folders", "y"),
    [
        (["test", "train/cat", "train/dog"], [None, "cat", "dog"]),
        (["seg_test/seg_test", "seg_train/seg_train/a", "val/b"], [None, "a", "b"]),
        (["car", "train"], ["car", "train"]),
        (["steam train", "train"], ["steam train", "train"]),
    ],
)
def test_the_splits_of_a_folder_are_no_classes(read, tmp_path, folders, y):
    for folder in folders:
        (tmp_path / folder).mkdir(parents=True)
        (tmp_path / folder / "1.txt").write_text("word " * 5000 + folder)
    data = read(tmp_path)
    assert data.labels.y.tolist() == y
    assert data.X["text"].iloc[-1].endswith(folders[-1])


def test_a_sparse_matrix_from_scipy(read, write, tmp_path):
    sp.save_npz(tmp_path / "a.npz", sp.csc_array([[1, 0], [0, 2]]))
    data = read(tmp_path / "a.npz", labels=write("y.txt", "a\nb\n"))
    assert data.X.toarray().tolist() == [[1, 0], [0, 2]]


@pytest.mark.parametrize("form", ["csr", "csc"])
def test_a_sparse_matrix_is_read_in_batches(tmp_path, monkeypatch, form):
    monkeypatch.setattr(source, "BATCH_ROWS", 4)
    X = np.arange(50).reshape(10, 5) % 3 * (np.arange(10) // 4 != 1)[:, None]
    sp.save_npz(path := tmp_path / "a.npz", sp.csr_array(X).asformat(form))
    blocks = [batch.features.toarray().tolist() for batch in open_source(path, Options()).batches]
    assert blocks == [X[start : start + 4].tolist() for start in (0, 4, 8)]


@pytest.mark.parametrize(
    "damage", [{"indices": [0, 2]}, {"indptr": [0, 3, 2]}, {"indptr": [0, 1, 1]}, {"data": [1]}]
)
def test_a_sparse_matrix_that_points_outside_itself_is_refused(read, tmp_path, damage):
    arrays = {"shape": [2, 2], "data": [1, 1], "indices": [0, 1], "indptr": [0, 1, 2]} | damage
    np.savez(tmp_path / "a.npz", format="csr", y=[0, 1], **arrays)
    with pytest.raises(ValueError, match="cannot be read as NumPy"):
        read(tmp_path / "a.npz")


def test_arrays_that_are_refused(read, tmp_path):
    np.save(tmp_path / "pickle.npy", np.array([[{}]]))
    np.save(tmp_path / "cube.npy", np.zeros((2, 2, 2)))
    np.save(tmp_path / "complex.npy", np.zeros((2, 2), complex))
    np.savez(tmp_path / "pickle.npz", X=np.array([[{}]]))
    np.savez(tmp_path / "names.npz", rows=ROWS)
    np.savez(tmp_path / "short.npz", X=ROWS, y=[0, 1])
    for name, message in {
        "pickle.npy": "cannot be read",
        "cube.npy": "rows and columns",
        "complex.npy": "complex128",
        "pickle.npz": "cannot be read",
        "names.npz": r"holds \['rows'\]",
        "short.npz": "must match",
    }.items():
        with pytest.raises(ValueError, match=message):
            read(tmp_path / name)


@pytest.mark.parametrize("extension", ["xlsx", "xls", "ods", "parquet", "npy", "npz"])
@pytest.mark.parametrize("contents", ["", "x,class\n1,a\n"])
def test_a_file_of_another_format_is_refused(read, extension, contents):
    with pytest.raises(ValueError, match="cannot be read as"):
        read(contents, f"a.{extension}")


def test_flags_and_names_that_do_not_fit_the_format(read):
    with pytest.raises(ValueError, match="--format"):
        read("a 1:1\nb 2:1\n", "a.dat")
    assert read("a 1:1\nb 2:1\n", "a.dat", format="svmlight").X.shape == (2, 2)
    with pytest.raises(ValueError, match="--target does not apply to svmlight"):
        read("a 1:1\nb 2:1\n", "a.svm", target="x")


def test_svmlight_labels_may_be_words_or_absent(read):
    text = "\ufeff# words\r\nspam 1:2 3:1 # one\r\n\r\n 2:1.5\r\n? qid:1 3:4\r\nham\r\n"
    data = read(text, "a.svm")
    assert data.X.toarray().tolist() == [[2, 0, 1], [0, 1.5, 0], [0, 0, 4], [0, 0, 0]]
    assert data.labels.y.tolist() == ["spam", None, None, "ham"]
    assert data.rows.lines.tolist() == [2, 4, 5, 6]


def test_svmlight_indices_may_come_in_any_order(read):
    data = read("a qid:4 10:1 9:2 # 0:1\nb 9:3\n", "a.svm")
    assert data.X.toarray()[:, 8:].tolist() == [[2, 1], [3, 0]]


def test_svmlight_batches_of_unequal_width_are_joined(read):
    data = read("a 0:1\n" * 2500 + "b 4:2\n", "a.svm")
    assert data.X.sum(axis=0).tolist() == [2500, 0, 0, 0, 2]


def test_svmlight_with_three_signs_needs_the_flag(read):
    text = "+1 1:1\n-1 2:1\n0 1:1\n"
    with pytest.raises(ValueError, match="--unlabeled 0"):
        read(text, "a.svm")
    assert read(text, "a.svm", unlabeled="0").labels.y.tolist() == ["+1", "-1", None]
    assert read(text, "a.svm", unlabeled="-1").labels.y.tolist() == ["+1", None, "0"]
    assert read(text, "a.svm", unlabeled="").labels.y.tolist() == ["+1", "-1", "0"]


@pytest.mark.parametrize(
    "line",
    [
        "b 2:1 1:1 2:1",
        "b 1:1 1:2",
        "b 1:x",
        "b 1:1,5",
        "b c 1:1",
        "b -1:1",
        "b 1:nan",
        "1,2 1:1",
        f"b {2**70}:1",
    ],
)
def test_a_bad_svmlight_line_is_named(read, line):
    with pytest.raises(ValueError, match="Line 3 "):
        read(f"a 1:1\nb 2:1\n{line}\n", "a.svm")


def test_a_huge_svmlight_index_is_refused(read):
    with pytest.raises(ValueError, match="limit is 16,777,216"):
        read("a 1:1\nb 2000000000:1\n", "a.svm")


def test_fasta_may_be_wrapped_and_in_lower_case(read):
    text = "\ufeff; old\r\n>x|1| a \r\nacg\r\nT T*\r\n\r\n>y\r\n>z|\r\nA-C\r\n>w|b\r\nG"
    data = read(text, "a.fasta")
    assert data.X == ["ACGTT", "", "A-C", "G"]
    assert data.labels.y.tolist() == ["a", None, None, "b"]


@pytest.mark.parametrize(
    ("text", "message"),
    [("ACGT\n>x|a\nAC\n", "Line 1 comes before"), (">x|a\nAC>y|b\nGT\n", "Line 2 has '>'")],
)
def test_bad_fasta_is_refused(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(text, "a.fasta")


def test_numpy_text_that_is_not_unicode_is_refused():
    with pytest.raises(ValueError, match="cannot be read as"):
        array_column(np.array([ord("a"), 0x3F80_0000], np.uint32).view("U2"))


def test_a_numpy_field_of_no_values_is_refused():
    with pytest.raises(ValueError, match="room for no value"):
        array_column(np.zeros(2, [("x", "f4", (0,))])["x"])
