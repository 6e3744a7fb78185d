import datetime
import decimal
import errno
import gc
import json
import os
import sys
import tempfile
from pathlib import Path

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

LINES = [
    "id; size ;note;class",
    '007;1,50;"a;b";=A1',
    '12345678901234567890; 1,25 ;"two\nlines";=A1',
    '1E5;9,00;"say ""é""";+',
    '00;1.009,5;"a\rb";+',
    "NA;1;=1+1;",
]


@pytest.mark.parametrize(("mark", "encoding"), [("", "utf-8"), ("\ufeff", "utf-8"), ("", "cp1252")])
def test_csv_comes_back_byte_for_byte(run, mark, encoding):
    Path("own.csv").write_bytes((mark + "\n".join(LINES)).encode(encoding))
    run(f"fit own.csv --encoding {encoding} --out out.csv")
    rest = Path("out.csv").read_bytes().decode(encoding)
    added = []
    for line in [mark + LINES[0], *LINES[1:]]:
        assert rest.startswith(line + ";")
        ending, _, rest = rest[len(line) + 1 :].partition("\n")
        added.append(ending.split(";"))
    assert rest == ""
    assert added[0] == ["predicted", "confidence"]
    assert {label for label, _ in added[1:]} == {"'=A1", "+"}
    assert all(confidence[:2] in ("0,", "1,") for _, confidence in added[1:])


def test_text_stays_text_in_a_sheet(run):
    Path("own.csv").write_text("\n".join(LINES), "utf-8")
    run("fit own.csv --out out.xlsx")
    sheet = openpyxl.load_workbook("out.xlsx").active
    assert [cell.value for cell in sheet["A"][1:3]] == ["007", "12345678901234567890"]
    assert {cell.value for cell in sheet["E"][1:]} == {"=A1", "+"}
    assert {cell.data_type for row in sheet["A:E"] for cell in row if cell.value} == {"s"}


def test_a_sheet_keeps_its_values_and_number_formats(run, cells):
    book = openpyxl.Workbook()
    book.active.append(["code", "when", "x", "ok", "class"])
    for row in range(6):
        book.active.append(
            [row, datetime.datetime(2024, 1, 1 + row), row % 2 / 4, row > 2, row % 2]
        )
        book.active.cell(row + 2, 1).number_format = "000"
    book.save("own.xlsx")
    run("fit own.xlsx --out out.xlsx")
    own, out = (openpyxl.load_workbook(name).active for name in ("own.xlsx", "out.xlsx"))
    for before, after in zip(own.rows, out.rows, strict=True):
        describe = [[(c.value, c.data_type, c.number_format) for c in r] for r in (before, after)]
        assert describe[0] == describe[1][:5]
    assert [cell.value for cell in out["F"][1:]] == [0, 1] * 3
    run("fit own.xlsx --out out.csv")
    assert cells("out.csv").iloc[1, :3].tolist() == ["001", "2024-01-02", "0.25"]


def test_parquet_keeps_its_types_and_other_formats_its_digits(run, cells):
    table = pa.table(
        {
            "id": [2**62 + 1, None, 2**62 + 3, 2**62 + 4],
            "x": [0.1 + 0.2, 5.0, 0.5, 5.5],
            "price": [decimal.Decimal("1.10")] * 4,
            "tags": [[1, 2], None, [], [3]],
            "at": [datetime.datetime(2024, 1, 1, tzinfo=datetime.UTC)] * 4,
            "class": [1, 2, 1, None],
        }
    )
    pq.write_table(table, "own.parquet")
    for out in ("out.parquet", "out.tsv", "out.xlsx"):
        run(f"fit own.parquet --out {out}")
    assert pq.read_table("out.parquet").select(table.column_names).equals(table)
    assert pq.read_table("out.parquet")["predicted"].to_pylist() == [1, 2, 1, 2]
    first = [str(2**62 + 1), "0.30000000000000004", "1.10", "[1, 2]"]
    assert cells("out.tsv", sep="\t").iloc[0, :4].tolist() == first
    row = openpyxl.load_workbook("out.xlsx").active[2]
    assert [cell.value for cell in row[:4]] == [first[0], 0.1 + 0.2, *first[2:]]


def test_what_a_sheet_cannot_hold_is_not_cut_short(run):
    Path("long.fasta").write_text(f">a|x\n{'AC' * 20_000}\n>b|y\nGGTGGT\n")
    assert "32,767 characters" in run("fit long.fasta --out out.xlsx", status=1).err
    assert not Path("out.xlsx").exists()


def test_what_xml_cannot_hold_comes_back_from_a_sheet(run, cells):
    texts = ["a\x01", "a\ufffe", "one\r\ntwo"] * 30
    cells("table.csv").assign(id=texts).to_csv("own.csv", index=False)
    run("fit own.csv --out out.xlsx")
    run("fit out.xlsx --out back.csv")
    assert cells("back.csv")["id"].tolist() == texts


def test_no_output_lands_among_the_inputs(run):
    Path("texts/a").mkdir(parents=True)
    assert "is an input" in run("fit texts --out texts/a/0.txt", status=1).err
    assert "is an input" in run("certify table.csv --save a.csfm-project", status=1).err


def test_times_and_texts_that_a_sheet_would_change(run, cells):
    times = ["1850-03-04", "1900-01-01", "2024-01-31 10:00:00.000001", "2024-01-31 10:00:00.5"]
    columns = {
        "at": pa.array(times).cast(pa.timestamp("us")),
        "note": ["_x000D_", "_x0041_x0042_"] * 2,
    }
    pq.write_table(pa.table(columns | {"class": [1, 2] * 2}), "own.parquet")
    run("fit own.parquet --out out.xlsx")
    assert [cell.value for cell in openpyxl.load_workbook("out.xlsx").active["A"][1:]] == [
        "1850-03-04 00:00:00.000000",
        datetime.datetime(1900, 1, 1),
        times[2],
        datetime.datetime.fromisoformat(times[3]),
    ]
    run("fit out.xlsx --out back.csv")
    assert cells("back.csv")["note"].tolist() == columns["note"]


def test_converted_text_and_predictions_are_no_formulas(run, cells):
    notes = ["=1+1", " @A1", "-x", "-1,5", "+5%", "-", "'=A", "plain"]
    table = {"=note": notes, "x": [-1.5, 9.5] * 4, "class": ["+A1", "-1 or less"] * 4}
    pq.write_table(pa.table(table), "own.parquet")
    run("fit own.parquet --out out.csv --save model.csfm")
    out = cells("out.csv")
    assert out["'=note"].tolist() == ["'=1+1", "' @A1", "'-x", *notes[3:6], "'=A", "plain"]
    assert out["x"].tolist() == ["-1.5", "9.5"] * 4
    assert out["predicted"].tolist() == ["'+A1", "'-1 or less"] * 4

    assert run("predict model.csfm out.csv --out back.csv").err == ""
    assert cells("back.csv")["confidence_2"].equals(out["confidence"])
    out.loc[0, "class"] = "+A1"
    out.to_csv("back.csv", index=False)
    report = json.loads(run("fit back.csv --text =note --target class --json").out)
    assert (report["classes"], report["warnings"]) == ({"+A1": 4, "-1 or less": 4}, [])


@pytest.mark.parametrize(
    "names",
    [range(5), pd.MultiIndex.from_product([["a"], list("pqrst")])],
    ids=["numbers", "levels"],
)
def test_pandas_opens_the_output_of_its_own_file(run, truth, names):
    pd.read_csv("table.csv").set_axis(names, axis=1).to_parquet("own.parquet")
    run("fit own.parquet --out out.parquet")
    assert pd.read_parquet("out.parquet")["predicted"].tolist() == truth


def test_a_duration_means_the_same_in_any_unit_and_format(run, cells, truth):
    frame = pd.read_csv("table.csv")
    waits = pd.to_timedelta((700 + 20 * frame["y"]).round(), "s")
    for unit in ("s", "ms", "ns"):
        pd.DataFrame({"wait": waits.dt.as_unit(unit), "class": frame["class"]}).to_parquet(
            f"{unit}.parquet"
        )
    book = openpyxl.Workbook()
    for row in [["wait"], *([wait.to_pytimedelta()] for wait in waits)]:
        book.active.append(row)
    book.save("own.xlsx")
    report = json.loads(run("fit ms.parquet --save model.csfm --out fit.csv --json").out)
    assert report["columns"] == {"wait": "number"}
    assert cells("fit.csv")["predicted"].tolist() == truth
    for name in ("s.parquet", "ns.parquet", "own.xlsx", "fit.csv"):
        assert run(f"predict model.csfm {name} --out out.csv").err == ""
        assert cells("out.csv").iloc[:, -1].tolist() == cells("fit.csv")["confidence"].tolist()

    # As version 1 of the metadata has it: to the counts of the file's unit, with nothing to say so.
    counts = {"wait": waits.dt.total_seconds() * 1000, "class": frame["class"]}
    pd.DataFrame(counts).to_parquet("counts.parquet")
    run("fit counts.parquet --save old.csfm")
    assert "a count of ms" in run("predict old.csfm ms.parquet --out out.csv").err
    assert cells("out.csv")["predicted"].tolist() == truth


@pytest.mark.skipif(sys.platform == "win32", reason="It has no limit on the size of files.")
@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize(
    ("rows", "out"),
    [(90, "out.csv"), (90, "out.csv.gz"), (90, "out.parquet"), (90, "out.xlsx"), (1, "out.xlsx")],
)
def test_a_full_disk_gives_one_line(run, cells, folder, monkeypatch, rows, out):
    import resource

    run("fit table.csv --save model.csfm")
    cells("table.csv")[:rows].to_csv("new.csv", index=False)
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    before, usual = set(folder.iterdir()), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000 if rows == 1 else 500, usual[1]))
    try:
        printed = run(f"predict model.csfm new.csv --out {out}", status=1)
        gc.collect()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert printed.err == f"csfm: error: {out}: {os.strerror(errno.EFBIG)}.\n"
    assert set(folder.iterdir()) == before
