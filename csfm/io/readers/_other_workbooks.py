"""The cells of an .xls or .ods workbook, from calamine, which holds a sheet whole."""

import datetime
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO, TypeAlias
from xml.parsers import expat

from csfm.io._limits import MAX_EMPTY_CELLS, check_archive
from csfm.io.readers._headers import Row, extent
from csfm.io.readers._workbook import Sheet, number_cell, sheet_cell, time_cell

TIME_FORMATS = {
    datetime.date: "yyyy-mm-dd",
    datetime.datetime: "yyyy-mm-dd h:mm:ss",
    datetime.time: "h:mm:ss",
    datetime.timedelta: "[h]:mm:ss",
}
Ranges: TypeAlias = list[tuple[int, int, int]]
MAX_CELLS_PER_ELEMENT = 20  # in an ods sheet, which writes a run of equal cells once


class OtherWorkbook:
    FORMAT = "an xls or ods workbook (a spreadsheet can save it again as xlsx or CSV)"
    uncalculated: tuple[int, int] | None = None

    def __init__(self, file: BinaryIO) -> None:
        from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

        self._ods = _OdsSurvey(file) if zipfile.is_zipfile(file) else None
        file.seek(0)
        with _without_panics():
            self._book = CalamineWorkbook.from_filelike(file)
        self.sheets = [
            Sheet(sheet.name, sheet.name, sheet.visible == SheetVisibleEnum.Visible)
            for sheet in self._book.sheets_metadata
            if sheet.typ == SheetTypeEnum.WorkSheet
        ]

    def rows(self, sheet: Sheet) -> Iterator[Row]:
        """Yield the rows that hold something, each up to its last such cell."""
        found = self._load(sheet)
        if found.start is None:
            return
        # calamine yields the empty rows above the first cell, but not the columns before it.
        for number, values in enumerate(found.iter_rows(preserve_errors=True), 1):
            cells = [""] * found.start[1] + list(map(_cell, values))
            if end := extent(cells):
                yield number, cells[:end]

    def width(self, sheet: Sheet) -> int:
        return int((self._load(sheet).end or (0, -1))[1]) + 1

    def merged_ranges(self, sheet: Sheet) -> Ranges:
        """Return the first row, last row and first column, from 1, of each merged range."""
        if self._ods:
            return self._ods.merged_ranges.get(sheet.title, [])
        ranges = self._load(sheet).merged_cell_ranges
        return [(top + 1, bottom + 1, left + 1) for (top, left), (bottom, _) in ranges]

    def _load(self, sheet: Sheet) -> Any:
        with _without_panics():
            return self._book.get_sheet_by_name(sheet.title, load_merged_cells=not self._ods)


class _OdsSurvey:
    """Finds merged cells, which calamine does not, and refuses a sheet that it could not hold."""

    def __init__(self, file: BinaryIO) -> None:
        archive = zipfile.ZipFile(file)
        check_archive(archive, file.seek(0, 2))
        if "content.xml" not in archive.namelist():
            raise ValueError("it is another kind of zip archive. Try --format xlsx.")
        self.merged_ranges: dict[str, Ranges] = {}
        self._ranges: Ranges = []
        self._top = self._bottom = self._right = self._width = self._n_elements = 0
        parser = expat.ParserCreate()
        parser.StartElementHandler = self._start
        with archive.open("content.xml") as content:
            parser.ParseFile(content)

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        self._n_elements += 1
        if tag == "table:table":
            self._ranges = self.merged_ranges.setdefault(attributes.get("table:name", ""), [])
            self._bottom = self._width = 0
        elif tag == "table:table-row":
            self._top, self._right = self._bottom + 1, 0
            self._bottom += int(attributes.get("table:number-rows-repeated", 1))
        elif tag in ("table:table-cell", "table:covered-table-cell"):
            if (span := int(attributes.get("table:number-rows-spanned", 1))) > 1:
                self._ranges.append((self._top, self._top + span - 1, self._right + 1))
            self._right += int(attributes.get("table:number-columns-repeated", 1))
            if "office:value-type" in attributes or "table:formula" in attributes:
                self._width = max(self._width, self._right)
                allowed = max(MAX_EMPTY_CELLS, MAX_CELLS_PER_ELEMENT * self._n_elements)
                if self._bottom * self._width > allowed:
                    raise ValueError(
                        f"its cells reach to row {self._bottom:,} and column {self._width:,}, "
                        "which is too far for so few of them."
                    )


@contextmanager
def _without_panics() -> Iterator[None]:
    """Rust's panic on a damaged file is no Exception, and has no class that can be imported."""
    try:
        yield
    except BaseException as error:
        if type(error).__name__ != "PanicException":
            raise
        raise ValueError("it is damaged.") from None


def _cell(value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return sheet_cell(str(value), None, str(int(value)), "b", None)
    if isinstance(value, int | float):
        return number_cell(repr(value).removesuffix(".0"), None)
    if type(value) in TIME_FORMATS:
        return time_cell(value, TIME_FORMATS[type(value)])
    return str(value.value)  # an error, such as #DIV/0!
