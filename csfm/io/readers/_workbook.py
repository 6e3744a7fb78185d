"""The cells of an Excel workbook (ECMA-376, transitional or strict), a row at a time.

openpyxl's streaming mode reads no strict workbook, hides merged cells and formulas that have no
value, and has no limits. So the XML is read here, and openpyxl only interprets formats and dates.
"""

import datetime
import posixpath
import re
import zipfile
from collections.abc import Iterator
from functools import cached_property
from typing import Any, BinaryIO, NamedTuple
from xml.etree.ElementTree import Element, TreeBuilder, XMLParser

from openpyxl.styles.numbers import BUILTIN_FORMATS, is_date_format, is_timedelta_format
from openpyxl.utils import column_index_from_string, range_boundaries
from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH, from_excel, from_ISO8601, to_excel

from csfm.io import _limits as limits
from csfm.io.readers._headers import Row

BLOCK_BYTES = 2**16
# How a sheet stores what XML cannot, such as _x000D_ for a carriage return.
ESCAPE = re.compile(r"_x([0-9A-Fa-f]{4})_")
# Formats that are built in for East Asia and Thailand (ECMA-376, 18.8.30), and that openpyxl lacks.
ASIAN_FORMATS = dict.fromkeys([*range(27, 37), *range(50, 59), *range(71, 75), 81], "yyyy-mm-dd")
ASIAN_FORMATS |= dict.fromkeys([32, 33, 75, 76, 78, 79, 80], "h:mm:ss") | {77: "yyyy-mm-dd h:mm"}
MAX_CLOCK_DAYS = 1000  # A larger value that is shown as a time of day is a date.


class SheetCell(str):
    """The text of a cell that is more than plain text, with the other fields of SHEET_CELL."""

    __slots__ = ("fields",)
    fields: tuple[float | None, str | None, str | None, str | None]


class Sheet(NamedTuple):
    title: str
    member: str
    is_visible: bool


class _Style(NamedTuple):
    number_format: str | None = None
    is_time: bool = False
    is_duration: bool = False
    shows_day: bool = False


_GENERAL = _Style()


class Workbook:
    FORMAT = "an xlsx workbook"

    def __init__(self, file: BinaryIO) -> None:
        self._archive = zipfile.ZipFile(file)
        limits.check_archive(self._archive, file.seek(0, 2))
        main = next((m for kind, m in self._related("").values() if kind == "officeDocument"), None)
        if main is None:
            raise ValueError("it is a zip archive, but holds no workbook")
        related = self._related(main)
        self._parts = dict(related.values())
        self._epoch, self._is_stale = WINDOWS_EPOCH, False
        self.sheets: list[Sheet] = []
        # Of the formulas that were read and have no value: the first one's row, and their count.
        self.uncalculated: tuple[int, int] | None = None
        for _, element in self._elements(main, depth=1):
            if element.get("date1904") in ("1", "true"):
                self._epoch = MAC_EPOCH
            self._is_stale |= element.get("fullCalcOnLoad") in ("1", "true")
            for sheet in element.findall("{*}sheet"):
                fields = {_local(key): value for key, value in sheet.items()}
                kind, member = related.get(fields["id"], ("", ""))
                if kind == "worksheet":
                    is_visible = fields.get("state", "visible") == "visible"
                    self.sheets.append(Sheet(_unescaped(fields["name"]), member, is_visible))

    def rows(self, sheet: Sheet) -> Iterator[Row]:
        """Yield the rows that hold something, each up to its last such cell."""
        row_number, self.uncalculated = 0, None
        rows = (row for parent, row in self._elements(sheet.member, 2) if parent == "sheetData")
        for count, row in enumerate(rows, 1):
            row_number = int(float(row.get("r", row_number + 1)))
            cells = self._cells(row, row_number)
            if max(count, row_number if cells else 0) > limits.SHEET_ROWS:
                raise ValueError(f"a sheet has more than {limits.SHEET_ROWS:,} rows, the limit")
            if cells:
                yield row_number, cells

    def width(self, sheet: Sheet) -> int:
        """Return the last column that the sheet says it uses, or 0."""
        with self._archive.open(sheet.member) as file:
            found = re.search(rb'dimension ref="\w*:([A-Z]{1,3})', file.read(BLOCK_BYTES))
        return int(column_index_from_string(found[1].decode())) if found else 0

    def merged_ranges(self, sheet: Sheet) -> list[tuple[int, int, int]]:
        """Return the first row, last row and first column, from 1, of each merged range."""
        # They are listed after the rows, and most sheets have none.
        with self._archive.open(sheet.member) as file:
            text = b""
            while b"mergeCell" not in text:
                if not (block := file.read(BLOCK_BYTES)):
                    return []
                text = text[-10:] + block
        elements = self._elements(sheet.member, 2)
        ranges = [
            range_boundaries(e.get("ref")) for parent, e in elements if parent == "mergeCells"
        ]
        return [(top, bottom, left) for left, top, _, bottom in ranges if left and top and bottom]

    def _cells(self, row: Element, row_number: int) -> list[str]:
        space = row.tag[: -len("row")]
        cells: list[str] = []
        column = 0
        for cell in row.findall(space + "c"):
            name = cell.get("r")
            column = column_index_from_string(name.rstrip("0123456789")) if name else column + 1
            text = self._cell(cell, space, row_number)
            if text or getattr(text, "fields", (None, None))[1]:
                if column > limits.SHEET_COLUMNS:
                    raise ValueError(f"row {row_number} has over {limits.SHEET_COLUMNS:,} columns")
                if column > len(cells):
                    cells += [""] * (column - len(cells))
                cells[column - 1] = text
        return cells

    def _cell(self, cell: Element, space: str, row_number: int) -> str:
        kind, stored = cell.get("t", "n"), cell.findtext(space + "v")
        # Programs that cannot calculate store nothing, or store 0 and ask Excel to calculate.
        is_blank = stored is None or (kind != "str" and not stored)
        if (is_blank or (self._is_stale and stored == "0")) and cell.find(space + "f") is not None:
            first, count = self.uncalculated or (row_number, 0)
            self.uncalculated = first, count + 1
        style = self._styles.get(cell.get("s", "0"), _GENERAL)
        if kind == "inlineStr":
            text = "".join(map(_rich_text, cell.findall(space + "is")))
        elif not stored:
            return ""
        elif kind == "n" and not style.is_time:
            return number_cell(stored, style.number_format)
        elif kind in ("n", "d"):
            return self._time_cell(stored, kind, style)
        elif kind == "b":
            is_true = stored.strip() in ("1", "true")
            return sheet_cell(str(is_true), None, str(int(is_true)), "b", style.number_format)
        else:
            text = self._strings[int(stored)] if kind == "s" else _unescaped(stored)
        return (
            sheet_cell(text, None, None, None, style.number_format) if style.number_format else text
        )

    def _time_cell(self, stored: str, kind: str, style: _Style) -> str:
        number_format = style.number_format if style.is_time else "yyyy-mm-dd h:mm:ss"
        try:
            if kind == "d":
                value = from_ISO8601(stored)
            elif style.shows_day and float(stored) == 0:  # what a formula makes of an empty cell
                return sheet_cell("", None, stored, "n", number_format)
            elif not (style.shows_day or style.is_duration) and 1 <= float(stored) < MAX_CLOCK_DAYS:
                minutes, seconds = divmod(round(86_400 * float(stored)), 60)
                text = f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"  # past midnight
                return sheet_cell(text, None, stored, "n", number_format)
            else:
                value = from_excel(float(stored), self._epoch, timedelta=style.is_duration)
        except (OverflowError, ValueError):
            return "#VALUE!"  # as Excel shows a date that is out of its range
        return time_cell(value, number_format)

    @cached_property
    def _strings(self) -> list[str]:
        return [_rich_text(item) for _, item in self._elements(self._parts["sharedStrings"], 1)]

    @cached_property
    def _styles(self) -> dict[str, _Style]:
        """By the index that a cell gives."""
        formats, used = BUILTIN_FORMATS | ASIAN_FORMATS, []
        for parent, item in (
            self._elements(self._parts["styles"], 2) if "styles" in self._parts else ()
        ):
            if parent == "numFmts":
                formats[int(item.attrib["numFmtId"])] = item.attrib["formatCode"]
            elif parent == "cellXfs":
                used.append(int(item.get("numFmtId", "0")))
        styles = {
            number: _Style(code, is_date_format(code), is_timedelta_format(code), _shows_day(code))
            for number, code in formats.items()
            if code != "General" and len(code) <= 255  # Excel's limit
        }
        return {str(index): styles[number] for index, number in enumerate(used) if number in styles}

    def _related(self, member: str) -> dict[str, tuple[str, str]]:
        """Return the kind and the member of each part to which one refers, by its id."""
        folder, name = posixpath.split(member)
        return {
            link.attrib["Id"]: (
                link.attrib["Type"].rpartition("/")[2],
                posixpath.normpath(posixpath.join("/", folder, link.attrib["Target"])).lstrip("/"),
            )
            for _, link in self._elements(posixpath.join(folder, "_rels", f"{name}.rels"), 1)
        }

    def _elements(self, member: str, depth: int) -> Iterator[tuple[str, Element]]:
        """Yield each element that lies ``depth`` below the root, with its parent's name."""
        builder = TreeBuilder()
        top = builder.start("top", {})  # so that the tree can be reached while it grows
        parser, n_pending = XMLParser(target=builder), 0
        with self._archive.open(member) as file:
            while block := file.read(BLOCK_BYTES):
                if b"<!ENTITY" in block:
                    raise ValueError("it declares XML entities, which no workbook does")
                parser.feed(block)
                n_pending += len(block)
                for found in _detach(top, depth, is_whole=False):
                    n_pending = 0
                    yield found
                if n_pending > limits.MAX_CHARACTERS:
                    raise ValueError(
                        f"a row or a text takes over {limits.MAX_CHARACTERS:,} bytes, the limit"
                    )
        parser.close()
        yield from _detach(top, depth, is_whole=True)


def _detach(parent: Element, depth: int, *, is_whole: bool) -> Iterator[tuple[str, Element]]:
    """Remove the children that the parser has finished, which is all but the last."""
    children, n_finished = list(parent), max(len(parent) - (not is_whole), 0)
    del parent[:n_finished]
    name = _local(parent.tag)
    for number, child in enumerate(children):
        if depth:
            yield from _detach(child, depth - 1, is_whole=number < n_finished)
        elif number < n_finished:
            yield name, child


def _local(tag: str) -> str:
    """Drop the namespace, which is all that tells a strict workbook from another."""
    return tag.rpartition("}")[2]


def _rich_text(item: Element) -> str:
    """Join the runs of a text, without its phonetic guides."""
    name = item.tag[: -len(_local(item.tag))] + "t"
    parts = (
        child.text if child.tag == name else child.findtext(name)
        for child in item
        if _local(child.tag) in ("t", "r")
    )
    return _unescaped("".join(filter(None, parts)))


def _unescaped(text: str) -> str:
    if "_x" not in text:
        return text
    text = ESCAPE.sub(lambda escape: chr(int(escape[1], 16)), text)
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")  # Each is a half.


def _shows_day(number_format: str) -> bool:
    code = re.sub(r'"[^"]*"|\[[^]]*\]|\\.', "", number_format).lower()
    return not re.search("[hs]", code) or bool(re.search("[dy]", code))


def time_cell(value: Any, number_format: str | None) -> str:
    """Return the cell of a date, a time of day or a duration."""
    text = str(value).removesuffix(" 00:00:00")
    if isinstance(value, datetime.date) and value.year < WINDOWS_EPOCH.year + 1:
        return text
    seconds = value.total_seconds() if isinstance(value, datetime.timedelta) else None
    return sheet_cell(text, seconds, repr(to_excel(value)), "n", number_format)


def number_cell(stored: str, number_format: str | None) -> SheetCell:
    number = float(stored)
    if stored.lstrip("+-").isdecimal():
        # A format such as 000 puts zeros before a code.
        n_digits = len(number_format) if number_format and not number_format.strip("0") else 0
        text = str(int(stored)).zfill(n_digits)
    else:
        text = repr(number)
    return sheet_cell(text, number, stored, "n", number_format)


def sheet_cell(text: str, *fields: Any) -> SheetCell:
    cell = SheetCell(text)
    cell.fields = fields
    return cell
