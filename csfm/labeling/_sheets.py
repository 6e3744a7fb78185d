"""The small sheets of rows that people fill in, and what they typed there."""

import csv
import hashlib
import io
import re
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO, TypeAlias

from csfm._base import plain, silenced
from csfm.io import (
    ArrowArray,
    Options,
    Workbook,
    as_text,
    escaped,
    extension_of,
    is_gzipped,
    join,
    open_source,
    reading_as,
    unescaped,
    write_sheet,
)

KEY, NOTE = "csfm_row", "csfm_note"
DELIMITERS = {".csv": ",", ".tsv": "\t", ".xlsx": None}

Tab: TypeAlias = list[tuple[str, list[str]]]  # where each line is, and its cells


@dataclass
class FilledSheet:
    """Rows are known by their numbers in the project."""

    answers: dict[int, str] = field(default_factory=dict)
    cells: list[tuple[int, str, str]] = field(default_factory=list)  # row, data's column, text
    extras: list[str] = field(default_factory=list)  # in words, whatever else was typed


def check_sheet_name(path: Path) -> None:
    if extension_of(path) not in DELIMITERS or is_gzipped(path):
        raise ValueError(f"--out names {path}, and a sheet must end in .csv, .tsv or .xlsx.")


def key_of(number: int, salt: str) -> str:
    """The check digits tie it to one project, and the letter keeps it from becoming a date."""
    return f"r{number}-{hashlib.sha256(f'{salt} {number}'.encode()).hexdigest()[:6]}"


def write_rows(
    file: BinaryIO, path: Path, header: list[str], columns: list[ArrowArray], delimiter: str | None
) -> None:
    """A CSV sheet keeps the semicolons of its data, which are what that user's Excel expects."""
    if (default := DELIMITERS[extension_of(path)]) is None:
        write_sheet(file, header, [columns])
        return
    text = io.StringIO()
    writer = csv.writer(text, delimiter=";" if delimiter == ";" and default == "," else default)
    for cells in [header, *zip(*(as_text(c).to_pylist() for c in columns), strict=True)]:
        writer.writerow(escaped(cell or "") for cell in cells)
    # Excel takes a file without the mark for its own code page.
    file.write(text.getvalue().encode("utf-8" if text.getvalue().isascii() else "utf-8-sig"))


def read_filled(path: Path, salt: str, names: Sequence[str], label_name: str) -> FilledSheet:
    """Read every tab. ``names`` are those of the data's columns, which come before the label."""
    sheet, data_names, is_sheet = FilledSheet(), {_loose(name): name for name in names}, False
    label_names = [f"new_{_loose(label_name)}", _loose(label_name), "label"]
    for tab in _read_tabs(path, sheet):
        start = next((i for i, (_, cells) in enumerate(tab) if KEY in map(_loose, cells)), len(tab))
        header = list(map(_loose, tab[start][1])) if start < len(tab) else []
        found = [header.index(n) for n in label_names if n in header and n not in data_names]
        if start > 0 or (tab and not found):
            sheet.extras.append(f"text outside the table, at {tab[0][0]}")
        is_sheet |= bool(found)
        for where, cells in tab[start + 1 :] if found else ():
            typed = {
                column: unescaped(cell).strip() for column, cell in enumerate(cells) if cell.strip()
            }
            key, answer = typed.pop(header.index(KEY), ""), typed.pop(found[0], "")
            row = _number_of(key, salt)
            if answer and row is None:
                raise ValueError(
                    f"At {where}, the key {key!r:.40} names no row of this project. Put the "
                    f"column {KEY!r} back as it was, or delete that line."
                )
            if answer and row is not None and sheet.answers.setdefault(row, answer) != answer:
                raise ValueError(f"At {where}, {key} is given a second, different label.")
            for column, text in typed.items():
                name = header[column] if column < len(header) else ""
                if name in data_names and row is not None:
                    sheet.cells.append((row, data_names[name], text))
                elif name != NOTE:
                    sheet.extras.append(f"text in the column {name!r}, at {where}")
    if not is_sheet:
        raise ValueError(
            f"It lacks the column {KEY!r} or {label_name!r}, so it is not a sheet from "
            "`csfm suggest`, and is left as it is. Choose another name with --out."
        )
    return sheet


def _read_tabs(path: Path, sheet: FilledSheet) -> list[Tab]:
    if extension_of(path) == ".xlsx":
        with path.open("rb") as file, reading_as("an xlsx workbook"):
            if any("comment" in name.lower() for name in zipfile.ZipFile(file).namelist()):
                sheet.extras.append("comments")
            book = Workbook(file)
            return [
                [(f"row {n} of {tab.title!r}", cells) for n, cells in book.rows(tab) if any(cells)]
                for tab in book.sheets
            ]
    try:
        with silenced():
            source = open_source(path, Options(header_row=1))
            batch = join(list(source.batches))
    except ValueError as error:
        # The reader's advice names flags, which are for the data and not for the sheet.
        cause = re.split(r"[.;:,] [^.;]*--", str(error))[0].rstrip(".")
        remedy = "Save the sheet as CSV UTF-8" if "--encoding" in str(error) else "Mend it"
        raise ValueError(f"{cause}. {remedy}, or move it away.") from None
    rows = zip(
        *(as_text(column).fill_null("").to_pylist() for column in batch.columns), strict=True
    )
    lines = [(f"line {line}", list(cells)) for line, cells in zip(batch.lines, rows, strict=True)]
    return [[("line 1", source.names), *lines]]


def _loose(name: str) -> str:
    return plain(unescaped(name)).casefold().replace(" ", "_")


def _number_of(key: str, salt: str) -> int | None:
    found = re.fullmatch(r"r([0-9]{1,18})-\w+", key := key.lower())
    return int(found[1]) if found and key == key_of(int(found[1]), salt) else None
