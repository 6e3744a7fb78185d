"""Checks of the readers and writers of data. A file is read, or refused with a ValueError."""

import io
import math
import zipfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from csfm.datasets._dataset import read_dataset
from csfm.io._cells import Cells
from csfm.io._formulas import escaped
from csfm.io._labels import label_key
from csfm.io._numerals import has_fraction, parse_number, resembles_number
from csfm.io._options import Options
from csfm.io._source import batches_within, text_column
from csfm.io.writers._predictions import Predictions, Style, write_file

TABLE_OPTIONS = [
    Options(),
    Options(no_header=True),
    Options(header_row=2),
    Options(quotes="no"),
    Options(delimiter="spaces"),
    Options(decimal=",", missing=["-9"]),
    Options(target="class", unlabeled=""),
]
RECORD_OUTPUTS = ("csv", "jsonl", "json", "ris")
FASTA = b">sp|P1|ONE first\nAC\n>NM_2.1\nGT\n>three|\nAA\n"
MAIN = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"


def check_table(data: bytes, folder: Path) -> None:
    """The first byte chooses the flags."""
    _check(_write(folder / "rows.txt", data[1:]), TABLE_OPTIONS[sum(data[:1]) % len(TABLE_OPTIONS)])


def check_records(data: bytes, folder: Path) -> None:
    """The first byte chooses the format, and the length that of the output."""
    extension = {b"@": "arff", b">": "fasta", b"T": "ris", b"[": "json"}.get(data[:1], "jsonl")
    out = f"out.{RECORD_OUTPUTS[len(data) % len(RECORD_OUTPUTS)]}"
    options = Options(multi_label=";" if len(data) % 5 == 0 else None)
    _check(_write(folder / f"rows.{extension}", data), options, out)


def check_svmlight(data: bytes, folder: Path) -> None:
    _check(_write(folder / "rows.svm", data), Options())


def check_binary(data: bytes, folder: Path) -> None:
    """Parquet and NumPy's files. Libraries parse them, but may hand over any damaged array."""
    extension = {b"PA": "parquet", b"PK": "npz"}.get(data[:2], "npy")
    with batches_within(10**9 if len(data) % 2 else 5000):
        _check(_write(folder / f"rows.{extension}", data), Options())


def check_labels(data: bytes, folder: Path) -> None:
    options = Options(labels=_write(folder / "labels.txt", data))
    _check(_write(folder / "rows.fasta", FASTA), options)
    _check(_write(folder / "rows.svm", b"1:1\n2:1\n1:2\n"), options)


def check_sheet(data: bytes, folder: Path) -> None:
    """The bytes are the XML of a sheet, its shared texts and its styles, parted by line ends."""
    sheet, strings, styles = [*data.split(b"\n", 2), b"", b""][:3]
    links = {"worksheet": sheet, "sharedStrings": strings, "styles": styles}
    members = {
        "_rels/.rels": b'<r><l Id="1" Type="officeDocument" Target="book"/></r>',
        "book": b'<w><sheets><sheet name="one" id="worksheet"/></sheets></w>',
        "_rels/book.rels": b"<r>%s</r>"
        % "".join(f'<l Id="{kind}" Type="{kind}" Target="{kind}"/>' for kind in links).encode(),
        **{kind: b'<x xmlns="%s">%s</x>' % (MAIN.encode(), xml) for kind, xml in links.items()},
    }
    with zipfile.ZipFile(folder / "rows.xlsx", "w") as archive:
        for name, contents in members.items():
            archive.writestr(name, contents)
    _check(folder / "rows.xlsx", Options(), out="out.xlsx" if len(data) % 8 == 0 else "out.csv")


def check_numeral(data: bytes, folder: Path) -> None:
    """The grammar, Arrow's fast path and Python's float agree wherever two of them read it."""
    text = data.decode(errors="ignore")
    has_fraction(text)
    assert label_key(escaped(text)) == label_key(text)
    for mark in ".,":
        number = parse_number(text, mark)
        if not math.isnan(number):
            assert resembles_number(text)
            assert Cells(text_column([text])).numbers(mark)[0] == number
            with suppress(ValueError):
                assert mark == "," or float(text) == number


def _write(path: Path, data: bytes) -> Path:
    path.write_bytes(data)
    return path


def _check(path: Path, options: Options, out: str = "out.csv") -> None:
    try:
        data = read_dataset(path, options)
        lines = data.rows.lines
        assert len(lines) == len(data.labels.y) == np.shape(data.X)[0]
        assert np.concatenate([b.lines for b in data.source.batches]).tolist() == lines.tolist()
        predicted = np.resize(np.array(list(data.labels.counts), object), len(lines))
        style = Style(data.source, path.suffix, None, data.layout.decimal, data.labels.are_integers)
        style = replace(style, separator=data.labels.separator, target_index=data.target_index)
        part = Predictions(data.rows.columns, predicted, np.ones(len(lines)), given=data.labels.y)
        write_file(io.BytesIO(), Path(out), style, [part])
    except ValueError as error:
        # A library's own error would not name the cause. csfm's are sentences.
        is_sentence = str(error).endswith(".") or "cannot be read as" in str(error)
        if type(error) is not ValueError or not is_sentence:
            raise


def table_seeds() -> list[bytes]:
    return [
        b'\0id,size,town,class\n1,1.5,"a,b",yes\n2,$1200,Bern,no\n3,#REF!,Bern,\nTotal,1201.5,,\n',
        b"\0Title\n\nin;;out;\nw;h;w;class\n1,5;2;1.200,5;1\n2,5;3;5%;-1\n3;4;5;0\n",
        b"\0sep=|\nat|wait|ok|class\n2024-01-31|1:30:00|true|a\n2024-02-01T10:00|0:00:05|false|b\n",
        b"\0 size     town class\n----- -------- -----\n  1.5 New York     a\n"
        b" 22.5     Bern     b\n  3.5     Bern\n",
        b"\0x\ty\tclass\ncm\tkg\t\n1\t2\ta\n3\t-9\tb\n",
        b'\0text\tclass\n"it is late\ta\nno fee came"\tb\n"why" not now\t\n',
        b"\0x,class,,\n1.5,['a'],,\n2.5,[],,z\n3.5,['b'],,\n",
        b'\1# 1.5 "a b" a\n2.5 c b\n3.5 c ?\n',
    ]


def record_seeds() -> list[bytes]:
    return [
        b'{"x": 1, "at": {"y": [1, 2.5]}, "t": "\\u00e9", "class": "a"}\n'
        b'{"x": 2.5, "t": true, "class": 2}\n',
        b"@relation r\n@attribute 'x y' real\n@attribute d date\n@attribute c {a,b}\n"
        b"@data\n1,?,a\n{0 2,2 b}\n",
        b">one|a\nACGT\nac*\n; note\n>two|b\nGG-T\n",
        b'[{"id": 1, "data": {"text": "it is late"}, "annotations": [{"result": [{"from_name": "c",'
        b'"value": {"choices": ["a"]}}]}]}, {"data": {"text": "no fee"}, "predictions": [3],'
        b'"annotations": [{"result": [{"from_name": "c", "value": {"taxonomy": [["b", "c"]]}}]}]}]',
        b'{"text": "it is late", "label": "A", "answer": "reject", "_input_hash": 1}\n'
        b'{"text": "no fee came", "accept": ["B"], "answer": "accept"}\n',
        b"TY  - JOUR\nTI  - it is\nlate\nN1  - csfm label: a\nER  - \n"
        b"TY  - BOOK\nAB  - no fee came\nKW  - fee\nN1  - ASReview_relevant\nER  -\n",
        b"@relation r\n@attribute d date dd/MM/yy\n@attribute c {a,b} % c\n@data\n"
        b"01/02/03\ta,{2}\n13/02/03 b\n",
    ]


def binary_seeds() -> list[bytes]:
    columns = {"x": [1.5, 2, None], "at": np.arange(3).astype("M8[s]"), "class": ["é", "b", None]}
    files = [io.BytesIO() for _ in range(5)]
    pq.write_table(pa.table(columns), files[0], compression=None, store_schema=False)
    pq.write_table(pa.table(columns), files[1], use_dictionary=False, data_page_version="2.0")
    np.save(files[2], np.array([(1.5, "a"), (2, "b")], [("x", "f4"), ("class", "U1")]))
    np.savez(files[3], X=np.eye(2), y=[0, 1])
    sparse = {"format": "csr", "shape": [2, 2], "data": [1], "indices": [1], "indptr": [0, 1, 1]}
    np.savez(files[4], y=[0, 1], **sparse)
    return [file.getvalue() for file in files]


def svmlight_seeds() -> list[bytes]:
    return [b"+1 1:1 3:2.5 # note\n-1 qid:2 4:1e3 2:1\n 2:1\n? 0:1\n", b"spam 1:1\nham\n"]


def label_seeds() -> list[bytes]:
    return [b"a\n\nb\n", b"name,label\nP1,a\n>NM_2,b\n", b"three  1\nsp|P1|ONE  yes\n"]


def numeral_seeds() -> list[bytes]:
    return [text.encode() for text in ("-1,234.5e3", "1.234,5 €", "$ 12", "50%", "1'000", "'=A")]


def sheet_seeds() -> list[bytes]:
    return [
        b'<sheetData><row r="1"><c r="A1" t="s"><v>0</v></c><c t="inlineStr"><is><t>w</t></is></c>'
        b'<c t="str"><v>class</v></c></row><row><c><v>1.5</v></c><c s="1"><v>45000</v></c>'
        b'<c t="b"><v>1</v></c></row><row><c s="2"><f>1</f><v>2</v></c><c t="d">'
        b'<v>2024-01-31</v></c></row><row><c t="e"><v>#REF!</v></c><c s="3"><v>0.5</v></c>'
        b"<c><v>7</v></c></row></sheetData>"
        b'<mergeCells><mergeCell ref="C2:C3"/></mergeCells>\n'
        b"<si><r><t>x_x000D_</t></r></si>\n"
        b'<numFmts><numFmt numFmtId="164" formatCode="000"/></numFmts>'
        b'<cellXfs><xf/><xf numFmtId="14"/><xf numFmtId="164"/><xf numFmtId="46"/></cellXfs>'
    ]
