"""The cells of an .xls, .xlsb or .ods workbook, from calamine, which holds a sheet whole."""

import datetime
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, BinaryIO

from csfm.io._limits import check_archive
from csfm.io.readers._headers import Row, extent
from csfm.io.readers._workbook import BLOCK_BYTES, Sheet, number_cell, sheet_cell, time_cell

TIME_FORMATS = {
    datetime.date: "yyyy-mm-dd",
    datetime.datetime: "yyyy-mm-dd h:mm:ss",
    datetime.time: "h:mm:ss",
    datetime.timedelta: "[h]:mm:ss",
}
_MERGED_DOWN = re.compile(rb'number-rows-spanned="(?!1")\d+"')


class OtherWorkbook:
    FORMAT = "an xls or ods workbook (a spreadsheet can save it again as xlsx or CSV)"
    uncalculated: tuple[int, int] | None = None

    def __init__(self, file: BinaryIO) -> None:
        from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

        self._is_ods = zipfile.is_zipfile(file) and _check_zipped(file)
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

    def merged_ranges(self, sheet: Sheet) -> list[tuple[int, int, int]]:
        """Return the first row, last row and first column, from 1, of each merged range."""
        ranges = [] if self._is_ods else self._load(sheet).merged_cell_ranges
        return [(top + 1, bottom + 1, left + 1) for (top, left), (bottom, _) in ranges]

    def _load(self, sheet: Sheet) -> Any:
        with _without_panics():
            return self._book.get_sheet_by_name(sheet.title, load_merged_cells=not self._is_ods)


def _check_zipped(file: BinaryIO) -> bool:
    """Refuse what calamine would misread or could not hold, and return whether it is ods."""
    archive = zipfile.ZipFile(file)
    check_archive(archive, file.seek(0, 2))
    if "content.xml" not in archive.namelist():
        return False
    with archive.open("content.xml") as content:
        text = b""
        for block in iter(partial(content.read, BLOCK_BYTES), b""):
            if _MERGED_DOWN.search(text := text[-40:] + block):
                raise ValueError("it has cells merged across rows, which are read only in xlsx.")
    return True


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
