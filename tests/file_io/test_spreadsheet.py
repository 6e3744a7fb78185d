import datetime
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pytest

from csfm.io import _limits as limits
from csfm.io._cells import as_text
from csfm.io._options import Options
from csfm.io.readers._formats import open_source


def workbook(path, merged=(), **sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
        for cells in merged:
            sheet.merge_cells(cells)
    book.save(path)
    return path


def test_a_sheet_mixes_stored_and_typed_numbers(read, tmp_path):
    day = datetime.date(2024, 1, 31)
    rows = [
        ["Title"],
        [None, "x", "ok", "seen", "class"],
        [None, 1.234, True, day, 1],
        [],
        [None, "2,5", False, day.replace(day=1), 2],
        [None, "#N/A", "TRUE"],
    ]
    data = read(workbook(tmp_path / "a.xlsx", rows=rows), warns="header is taken to be row 2")
    np.testing.assert_array_equal(data.X["x"], [1.234, 2.5, np.nan])
    assert data.X["ok"].tolist() == ["true", "false", "true"]
    assert data.left_out == {"column 1": "empty"}
    assert data.kinds["seen"] == "date"
    assert (data.labels.y.tolist(), data.rows.lines.tolist()) == (["1", "2", None], [3, 5, 6])


def test_choosing_a_sheet(read, tmp_path):
    first, second = ([["x", "class"], [x, "a"], [0, "b"]] for x in (1, 2))
    path = workbook(tmp_path / "a.xlsx", first=first, second=second)
    assert read(path, warns="--sheet").X["x"].tolist() == [1, 0]
    assert read(path, sheet="Second").X["x"].tolist() == [2, 0]
    with pytest.raises(ValueError, match="the sheets are"):
        read(path, sheet="third")


TABLE = [["x", "y", "class"], *([row + 0.5, row % 3, "ab"[row % 2]] for row in range(12))]


def test_the_table_is_found_behind_notes_or_by_its_columns(read, tmp_path):
    notes, other = [["Read me"], ["By", "the lab"]], [["p", "q", "r"], *TABLE[1:]]
    path = workbook(tmp_path / "a.xlsx", notes=notes, other=other, rows=TABLE)
    assert list(read(path, warns="'other' is read").X) == ["p", "q"]
    assert list(read(path, warns="'rows' is read", target="Class").X) == ["x", "y"]
    path = workbook(tmp_path / "b.xlsx", few=TABLE[:3], many=TABLE + TABLE[1:] * 3)
    assert len(read(path, warns="'few' is read").X) == 2


def test_a_merged_cell_belongs_to_each_of_its_rows(read, tmp_path):
    rows = [["A title"], *TABLE]
    path = workbook(tmp_path / "a.xlsx", ["A1:C1", "C3:C5", "B4:B5", "C13:C900"], rows=rows)
    data = read(path, warns="header is taken to be row 2")
    assert "".join(data.labels.y) == "aaababababaa"
    assert data.X["y"].tolist()[:4] == [0, 1, 1, 0]


def test_a_header_of_groups_above_names(read, tmp_path):
    header = [["in", None, "out", None, "class"], ["w", "h", "w", "h"]]
    rows = header + [row[:2] + row for row in TABLE[1:]]
    path = workbook(tmp_path / "a.xlsx", ["A1:B1", "C1:D1", "E1:E2"], rows=rows)
    data = read(path, warns="two rows")
    assert data.source.header == ["in w", "in h", "out w", "out h", "class"]
    assert data.rows.lines.tolist() == list(range(3, 15))


def test_errors_and_uncalculated_formulas_are_no_labels(read, tmp_path):
    path = workbook(tmp_path / "a.xlsx", rows=[*TABLE, [1, 1, "#REF!"]])
    assert read(path, warns="1 labels are errors such as #REF!").labels.y[-1] is None
    path = workbook(tmp_path / "a.xlsx", rows=[*TABLE, [1, 1, "=C2"], [2, "=B2", "a"]])
    assert read(path, warns="2 cells, the first in row 14, hold formulas").labels.y[-2] is None


@pytest.mark.parametrize(("cell", "n_columns"), [("XFD1", 4), ("XFD200", 4), ("E200", 5)])
def test_a_cell_beside_the_table_is_kept_and_costs_little(read, tmp_path, cell, n_columns):
    book = openpyxl.load_workbook(workbook(tmp_path / "a.xlsx", rows=TABLE + TABLE[1:] * 20))
    book["rows"][cell] = "note"
    book.save(tmp_path / "a.xlsx")
    data = read(tmp_path / "a.xlsx")
    assert (len(data.source.header), data.target) == (n_columns, "column 'class'")
    assert "note" in [data.source.header[-1], *as_text(data.rows.columns[-1]).to_pylist()]


@pytest.mark.parametrize("name", ["rows.xls", "rows.ods"])
def test_other_workbooks(read, name):
    data = read(Path(__file__).with_name(name), warns="header is taken to be row 4", text=["code"])
    assert [as_text(column).to_pylist() for column in data.rows.columns[1:]] == [
        ["1.5", "2", "-3.25"],
        ["2024-01-31", "2024-02-01", None],
        ["True", "False", "True"],
        ["007", "Orléans", None],
        ["1", "2", None],
    ]
    assert (data.rows.lines.tolist(), data.labels.are_integers) == ([5, 6, 7], True)


def edited_ods(path, old, new):
    with (
        zipfile.ZipFile(Path(__file__).with_name("rows.ods")) as a,
        zipfile.ZipFile(path, "w") as b,
    ):
        for name in a.namelist():
            b.writestr(name, a.read(name).replace(old, new))
    return path


def test_merged_and_far_cells_of_ods(read, tmp_path):
    cell = b'office:value="-3.25"'
    merged = edited_ods(
        tmp_path / "a.ods",
        b'office:value="1.5"',
        b'office:value="1.5" table:number-rows-spanned="2"',
    )
    assert read(merged, header_row=4, text=["code"]).X["x"].tolist() == [1.5, 1.5, -3.25]
    far = edited_ods(tmp_path / "b.ods", cell, cell + b' table:number-columns-repeated="999999"')
    with pytest.raises(ValueError, match="reach to row 7 and column 1,000,000"):
        read(far)


USUAL = "http://schemas.openxmlformats.org/", "spreadsheetml/2006/main", "officeDocument/2006/"
STRICT = "http://purl.oclc.org/ooxml/", "spreadsheetml/main", "officeDocument/"


def by_hand(path, rows, strings="", dialect=USUAL, properties=""):
    """Write a workbook whose styles 1 to 5 are a date, a duration, 000, an Asian date and h:mm."""
    main, links = dialect[0] + dialect[1], f"{dialect[0]}{dialect[2]}relationships"

    def related(**targets):
        items = (
            f'<Relationship Id="{k}" Type="{links}/{k}" Target="{v}"/>' for k, v in targets.items()
        )
        return f"<Relationships>{''.join(items)}</Relationships>"

    members = {
        "_rels/.rels": related(officeDocument="xl/book.xml"),
        "xl/_rels/book.xml.rels": related(
            worksheet="/s.xml", sharedStrings="t.xml", styles="y.xml"
        ),
        "xl/book.xml": f'<workbook xmlns="{main}" xmlns:r="{links}">{properties}<sheets>'
        '<sheet name="one" r:id="worksheet"/></sheets></workbook>',
        "s.xml": f'<worksheet xmlns="{main}"><sheetData>{rows}</sheetData></worksheet>',
        "xl/t.xml": f'<sst xmlns="{main}">{strings}</sst>',
        "xl/y.xml": f'<styleSheet xmlns="{main}"><numFmts><numFmt numFmtId="164" formatCode="000"/>'
        '</numFmts><cellXfs><xf/><xf numFmtId="14"/><xf numFmtId="46"/><xf numFmtId="164"/>'
        '<xf numFmtId="31"/><xf numFmtId="20"/>'
        "</cellXfs></styleSheet>",
    }
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return path


def texts_of(path):
    batches = open_source(path, Options(no_header=True)).batches
    return [text for batch in batches for c in batch.columns for text in as_text(c).to_pylist()]


@pytest.mark.parametrize("dialect", [USUAL, STRICT])
def test_each_way_to_store_a_cell(tmp_path, dialect):
    strings = "<si><r><t>ri</t></r><r><t>ch</t></r><rPh><t>guide</t></rPh></si>"
    strings += "<si><t>a_x000D_ _x005F_x000D_ _xD83D__xDE00_</t></si>"
    cells = {
        '<c t="s"><v>0</v></c>': "rich",
        '<c t="s"><v>1</v></c>': "a\r _x000D_ \N{GRINNING FACE}",
        '<c t="inlineStr"><is><t>inline</t></is></c>': "inline",
        '<c t="str"><f>A1</f><v></v></c>': None,
        '<c t="b"><v>1</v></c>': "True",
        '<c t="e"><v>#N/A</v></c>': "#N/A",
        '<c t="d" s="1"><v>2024-01-31T10:30:00</v></c>': "2024-01-31 10:30:00",
        '<c s="1"><v>45322</v></c>': "2024-01-31",
        '<c s="1"><v>1e20</v></c>': "#VALUE!",
        '<c s="2"><v>1.5</v></c>': "1 day, 12:00:00",
        '<c s="4"><v>45322</v></c>': "2024-01-31",
        '<c s="1"><v>0</v></c>': None,
        '<c s="5"><v>0</v></c>': "00:00:00",
        '<c s="5"><v>1.0625</v></c>': "25:30:00",
        '<c s="5"><v>45322.5</v></c>': "2024-01-31 12:00:00",
        '<c s="3"><v>7</v></c>': "007",
        "<c><f>1/10</f><v>0.10000000000000001</v></c>": "0.1",
    }
    path = by_hand(tmp_path / "a.xlsx", f"<row>{''.join(cells)}</row>", strings, dialect)
    assert texts_of(path) == list(cells.values())


def test_the_dates_of_old_macs(tmp_path):
    row, properties = '<row><c s="1"><v>43860</v></c></row>', '<workbookPr date1904="1"/>'
    assert texts_of(by_hand(tmp_path / "a.xlsx", row, properties=properties)) == ["2024-01-31"]


def test_far_rows_and_long_cells(tmp_path, monkeypatch):
    path, row = tmp_path / "a.xlsx", "<row><c><v>1</v></c></row>"
    assert texts_of(by_hand(path, row + '<row r="2000000000"><c r="XFD9" s="1"/></row>')) == ["1"]
    with pytest.raises(ValueError, match="more than 1,048,576 rows"):
        texts_of(by_hand(path, row.replace("<row>", '<row r="1048577">')))
    with pytest.raises(ValueError, match="over 16,384 columns"):
        texts_of(by_hand(path, row.replace("<c>", '<c r="XFE1">')))
    monkeypatch.setattr(limits, "MAX_CHARACTERS", 100_000)
    assert len(texts_of(by_hand(path, row * 10_000))) == 10_000
    with pytest.raises(ValueError, match="over 100,000 bytes"):
        texts_of(by_hand(path, row.replace("1", "1" * 300_000)))
