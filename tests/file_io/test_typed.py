"""A table has the same types and values in every format, whatever the size of its batches."""

import csv
import datetime
import gzip
import json

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import csfm
from csfm.io import _source as source
from csfm.io._options import Options
from csfm.io._typed import CATEGORIES, TableReader
from csfm.io.readers._formats import open_source

WORDS = ["Bern", "New York", "Orléans", "東京", "a,b", "x;y", "=A1", "it's"]
START = datetime.datetime(2001, 2, 3, 4, 5, 6)
KINDS = {
    "size": (pa.float64(), lambda rng: round(rng.normal() * 10 ** int(rng.integers(4)), 4)),
    "count": (pa.float64(), lambda rng: int(rng.integers(-50, 5000))),
    "town": (pa.large_string(), lambda rng: WORDS[rng.integers(len(WORDS))]),
    "code": (pa.large_string(), lambda rng: f"0{rng.integers(4)}"),
    "ok": (pa.bool_(), lambda rng: bool(rng.integers(2))),
    "at": (
        pa.timestamp("us"),
        lambda rng: START + datetime.timedelta(days=int(rng.integers(9999))),
    ),
    "wait": (pa.duration("us"), lambda rng: datetime.timedelta(seconds=int(rng.integers(80_000)))),
}


def random_table(seed):
    """Return lists of values by name. Some cells are missing, and the labels come last."""
    rng = np.random.default_rng(seed)
    n_rows, names = (
        rng.integers(20, 60),
        ["size", *rng.permutation(list(KINDS)[1:])[: 2 + seed % 5]],
    )
    columns = {
        str(name): [
            KINDS[name][1](rng) if row < 3 or rng.random() > 0.1 else None for row in range(n_rows)
        ]
        for name in names
    }
    columns["size"] = [
        0.5 if size is None else size for size in columns["size"]
    ]  # No row is blank.
    return columns | {"class": ["ab"[row % 2] if row < 10 else None for row in range(n_rows)]}


def write_each_format(folder, columns):
    rows = [list(columns), *zip(*columns.values(), strict=True)]
    for name, delimiter in {"a.csv": ",", "b.csv": ";", "a.tsv.gz": "\t"}.items():
        opener = gzip.open if name.endswith(".gz") else open
        with opener(folder / name, "wt", encoding="utf-8", newline="") as file:
            csv.writer(file, delimiter=delimiter).writerows(
                [
                    str(v).replace(".", ",") if type(v) is float and delimiter == ";" else v
                    for v in row
                ]
                for row in rows
            )
    texts = [["" if value is None else str(value) for value in row] for row in rows]
    (folder / "a.txt").write_text(
        "".join("".join(f"{t:>22}" for t in row) + "\n" for row in texts), "utf-8"
    )

    records = [
        {k: v for k, v in zip(columns, row, strict=True) if v is not None} for row in rows[1:]
    ]
    (folder / "a.jsonl").write_text("".join(json.dumps(r, default=str) + "\n" for r in records))
    types = {"size": "real", "count": "integer", "at": "date"}
    lines = [
        "@relation r",
        *(f"@attribute {name} {types.get(name, 'string')}" for name in columns),
        "@data",
    ]
    lines += [",".join(f'"{text}"' if text else "?" for text in row) for row in texts[1:]]
    (folder / "a.arff").write_text("\n".join(lines), "utf-8")

    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
        for cell in book.active[book.active.max_row]:
            cell.data_type = cell.data_type.replace("f", "s")
    book.save(folder / "a.xlsx")
    pq.write_table(pa.table(columns), folder / "a.parquet", row_group_size=11)
    fields = np.rec.fromrecords([tuple(row) for row in texts[1:]], names=list(columns))
    np.save(folder / "a.npy", fields)
    return sorted(folder.iterdir())


def read_typed(path, **options):
    reader = TableReader(open_source(path, Options(**options)), Options(**options))
    schema = reader.infer_schema(source.join(list(reader.source.batches)))
    return pa.Table.from_batches([reader.typed(batch, schema) for batch in reader.source.batches])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(10))
def test_every_format_gives_the_same_typed_table(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(source, "BATCH_ROWS", [7, 1000][seed % 2])
    columns = random_table(seed)
    schema = pa.schema({name: KINDS.get(name, KINDS["town"])[0] for name in columns})
    for path in write_each_format(tmp_path, columns):
        found = read_typed(path)
        assert (found.schema, found.to_pydict()) == (schema, columns), path.name


@pytest.mark.filterwarnings("ignore::csfm.FitWarning")
@pytest.mark.parametrize("seed", [3, 4])
def test_every_format_and_python_give_the_same_predictions(read, tmp_path, seed):
    columns = {k: v for k, v in random_table(seed).items() if k not in ("at", "wait", "ok")}
    frame = pd.DataFrame(columns)
    y = frame.pop("class")
    for name in frame.columns.intersection(["town", "code"]):
        frame[name] = frame[name].fillna("").str.casefold().astype(object)
    model = csfm.AutoClassifier(random_state=0, n_threads=1)
    expected = model.fit(frame, y).predict_proba(frame)
    for path in write_each_format(tmp_path, columns):
        data = read(path)
        found = model.fit(data.X, data.labels.y).predict_proba(data.X)
        np.testing.assert_array_equal(found, expected, path.name)


@pytest.mark.parametrize(
    ("cells", "type_", "last"),
    [
        (["$1,200.50", "$7"], pa.float64(), 7),
        (["1234567890123456789", "2"], pa.large_string(), "2"),
        (["01/02/2024", "03/04/2024"], pa.large_string(), "03/04/2024"),
        (["2024-01-31", "2024-02-31"], pa.large_string(), "2024-02-31"),
        (
            ["2024-01-31", "2024-02-01T10:30"],
            pa.timestamp("us"),
            datetime.datetime(2024, 2, 1, 10, 30),
        ),
        (
            ["2024-01-31T10:00Z", "2024-01-31T10:00+02:00"],
            pa.timestamp("us", "UTC"),
            datetime.datetime(2024, 1, 31, 8, tzinfo=datetime.UTC),
        ),
        (["0:00:01", "1 days 02:00:00.5"], pa.duration("us"), datetime.timedelta(1, 7200.5)),
        (["'=A", " NA "], pa.large_string(), None),
    ],
)
def test_the_type_of_a_column_of_text(write, cells, type_, last):
    (column,) = read_typed(write("a.tsv", "\n".join(["it", *cells])), delimiter="\t").columns
    assert (column.type, column[-1].as_py()) == (type_, last)


def test_declared_categories_and_lists_keep_their_types(tmp_path):
    table = pa.table({"grade": pa.array(["1", "2"]).dictionary_encode(), "vector": [[0.5], [1.5]]})
    pq.write_table(table, tmp_path / "a.parquet")
    found = read_typed(tmp_path / "a.parquet")
    assert (found["grade"].type, found.to_pydict()) == (CATEGORIES, table.to_pydict())


@pytest.mark.parametrize("good", ["1.5", "2024-01-31", "1:30:00", "true"])
def test_a_later_batch_that_breaks_the_schema_names_its_line(write, monkeypatch, good):
    monkeypatch.setattr(source, "BATCH_ROWS", 2)
    path = write("a.csv", f"it\n{good}\n{good}\n{good}\nsoon\n")
    reader = TableReader(open_source(path, Options()), Options())
    first, second = reader.source.batches
    with pytest.raises(ValueError, match="line 5 has 'soon'"):
        reader.typed(second, reader.infer_schema(first))
