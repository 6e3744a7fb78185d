"""A table has the same values in every format, whatever the size of its batches."""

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

WORDS = ["Bern", "New York", "Orléans", "東京", "a,b", "x;y", "=A1", "it's"]
START = datetime.datetime(2001, 2, 3, 4, 5, 6)
KINDS = {
    "size": lambda rng: round(rng.normal() * 10 ** int(rng.integers(4)), 4),
    "count": lambda rng: int(rng.integers(-50, 5000)),
    "town": lambda rng: WORDS[rng.integers(len(WORDS))],
    "code": lambda rng: f"0{rng.integers(4)}",
    "ok": lambda rng: bool(rng.integers(2)),
    "at": lambda rng: START + datetime.timedelta(days=int(rng.integers(9999))),
    "wait": lambda rng: datetime.timedelta(seconds=int(rng.integers(80_000))),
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
            KINDS[name](rng) if row < 3 or rng.random() > 0.1 else None for row in range(n_rows)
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


@pytest.mark.parametrize("seed", range(10))
def test_every_format_gives_the_same_table(read, tmp_path, monkeypatch, seed):
    monkeypatch.setattr(source, "BATCH_ROWS", [7, 1000][seed % 2])
    columns = random_table(seed)
    kinds = {"size": "number", "count": "number", "at": "date"}
    expected = pd.DataFrame(columns).drop(columns=["class", "at", "wait"], errors="ignore")
    for name in expected.columns.difference(["size", "count"]):
        expected[name] = ["" if v is None else str(v).casefold() for v in columns[name]]
    for path in write_each_format(tmp_path, columns):
        data = read(path)
        found = data.X[expected.columns]
        pd.testing.assert_frame_equal(found, expected, check_dtype=False, obj=path.name)
        for name in columns.keys() - {"class", "wait"}:
            assert data.kinds[name] == kinds.get(name, "category")
        assert data.labels.y.tolist() == columns["class"]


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
