"""Writing a file's own columns, untouched, with the predictions after them."""

import codecs
import csv
import gzip
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from csfm._base import Array, Floats
from csfm.io._added_columns import (
    CONFIDENCE,
    FINAL,
    PREDICTED,
    PROBABILITY_PREFIX,
    SOURCE,
    without_clashes,
)
from csfm.io._cells import as_text
from csfm.io._formulas import escaped
from csfm.io._labels import as_cell
from csfm.io._options import extension_of, format_of, is_gzipped
from csfm.io._source import SHEET_CELL, ArrowArray, Source, batch_bytes, text_column
from csfm.io.writers._records import Row, json_values, write_json_lines, write_ris, write_tasks
from csfm.io.writers._workbook import write_sheet

CONFIDENCE_DECIMALS = 4
EXTENSIONS = (".xlsx", ".parquet", ".jsonl", ".ndjson", ".json", ".ris")  # besides those of CSV
ARRAY_BYTES = 500  # What an Arrow array takes besides its values.


@dataclass(frozen=True)
class Predictions:
    columns: list[ArrowArray]  # the file's own
    labels: Array  # as text, or as tuples of classes
    confidence: Floats
    final: tuple[Array, Array] | None = None  # each row's final label, and its source
    probabilities: Floats | None = None
    given: Array | None = None  # each row's label from a person, or None


@dataclass(frozen=True)
class Style:
    """How the input was written, which the output follows where it can."""

    source: Source
    extension: str
    encoding: str | None
    decimal: str | None
    has_integer_labels: bool
    has_final: bool = False
    classes: Sequence[str] = ()  # whose probabilities are written
    separator: str | None = None  # between the classes of a row that has several
    target_index: int | None = None  # the column of labels
    subject: str = "text"  # the column that a person would read or look at

    @property
    def added(self) -> list[str]:
        added = [PREDICTED, CONFIDENCE, *([FINAL, SOURCE] if self.has_final else [])]
        return added + [PROBABILITY_PREFIX + name for name in self.classes]

    @property
    def header(self) -> list[str]:
        return [*self.source.header, *without_clashes(self.added, self.source.names)]


def check_output_name(path: Path) -> None:
    name = format_of(path)
    is_plain = not is_gzipped(path) and extension_of(path) in EXTENSIONS
    if not (name == "csv" or is_plain):
        raise ValueError(
            f"--out names {path}, and must end in .csv or .tsv (with or without .gz), .xlsx, "
            ".parquet, .jsonl, .ris or, for Label Studio, .json."
        )


def write_file(file: BinaryIO, path: Path, style: Style, parts: Iterable[Predictions]) -> None:
    """Write in the format that ``path`` names."""
    source = style.source
    target = None if style.target_index is None else source.names[style.target_index]
    match format_of(path):
        case "parquet":
            _write_parquet(file, style, parts)
        case "xlsx":
            write_sheet(file, style.header, (p.columns + _added_columns(style, p) for p in parts))
        case "jsonl":
            write_json_lines(file, source, style.header[len(source.header) :], _rows(style, parts))
        case "json":
            write_tasks(file, source, target, style.subject, _rows(style, parts))
        case "ris":
            write_ris(file, source, target, style.subject, style.separator, _rows(style, parts))
        case _ if is_gzipped(path):
            with gzip.GzipFile("", "wb", 6, file, mtime=0) as packed:
                write_delimited(packed, extension_of(path), style, parts)
        case _:
            write_delimited(file, extension_of(path), style, parts)


def _rows(style: Style, parts: Iterable[Predictions]) -> Iterator[Row]:
    names, added_names = style.source.names, style.added
    for part in parts:
        cells = zip(*map(json_values, part.columns), strict=True)
        added = zip(*map(json_values, _added_columns(style, part)), strict=True)
        given = [None] * len(part.labels) if part.given is None else part.given
        guesses = part.labels if part.final is None else part.final[0]
        for row in zip(cells, added, given, guesses, strict=True):
            yield Row(
                dict(zip(names, row[0], strict=True)),
                dict(zip(added_names, row[1], strict=True)),
                *row[2:],
            )


def write_delimited(file: Any, extension: str, style: Style, parts: Iterable[Predictions]) -> None:
    original = style.source.delimiter or ","
    if extension in (".tsv", ".tab"):
        delimiter = "\t"
    else:
        delimiter = "," if original == "\t" and extension != style.extension else original
    decimal = "," if style.decimal == "," and style.source.delimiter else "."
    text = codecs.getwriter(style.encoding or "utf-8")(file)
    # Excel takes a file without the mark for its own code page.
    text.write("\ufeff" if style.source.has_byte_order_mark else "")
    writer = csv.writer(_UnixLines(text), delimiter=delimiter)
    # A CSV file's own cells come back as they were; those of other formats were never formulas.
    is_converted = style.source.delimiter is None
    writer.writerow(map(escaped, style.header) if is_converted else style.header)
    for part in parts:
        added = (
            [f"{p:.{CONFIDENCE_DECIMALS}f}".replace(".", decimal) for p in values]
            if kind == "probability"
            else map(cache(escaped), values)
            for kind, values in _added_values(style, part)
        )
        columns = [_texts(column, is_converted) for column in part.columns]
        writer.writerows(zip(*columns, *added, strict=True))


def _texts(column: ArrowArray, is_converted: bool) -> list[str | None]:
    texts: list[str | None] = as_text(column).to_pylist()
    if not is_converted or pa.types.is_floating(column.type) or pa.types.is_integer(column.type):
        return texts
    return [text and escaped(text) for text in texts]


@dataclass(frozen=True)
class _UnixLines:
    """With ``lineterminator="\\n"``, csv would not quote a cell that holds a carriage return."""

    file: codecs.StreamWriter

    def write(self, line: str) -> None:
        self.file.write(line.removesuffix("\r\n") + "\n")


def _added_values(style: Style, part: Predictions) -> list[tuple[str, Any]]:
    def cells(labels: Array) -> list[str | None]:
        return [as_cell(label, style.separator) for label in labels]

    values: list[tuple[str, Any]] = [
        ("label", cells(part.labels)),
        ("probability", part.confidence),
    ]
    if part.final is not None:
        values += [("label", cells(part.final[0])), ("text", part.final[1])]
    if part.probabilities is not None:
        values += [("probability", column) for column in part.probabilities.T]
    return values


def _added_columns(style: Style, part: Predictions) -> list[ArrowArray]:
    def as_column(kind: str, values: Array) -> ArrowArray:
        if kind == "probability":
            return pa.array(np.round(values, CONFIDENCE_DECIMALS))
        texts = text_column(values)
        return texts.cast(pa.int64()) if kind == "label" and style.has_integer_labels else texts

    return [as_column(*added) for added in _added_values(style, part)]


def _write_parquet(file: BinaryIO, style: Style, parts: Iterable[Predictions]) -> None:
    header = style.header
    if len(set(header)) < len(header):  # pandas could not open the file.
        header = [*style.source.names, *header[len(style.source.header) :]]

    def as_rows(part: Predictions) -> Any:
        cells = [as_text(c) if c.type == SHEET_CELL else c for c in part.columns]
        metadata = style.source.schema_metadata
        return pa.record_batch(cells + _added_columns(style, part), header, metadata=metadata)

    with ExitStack() as stack:
        writer = None
        for group in _row_groups(map(as_rows, parts)):
            writer = writer or stack.enter_context(pq.ParquetWriter(file, group.schema))
            writer.write_table(group)
            del group  # before the next is gathered


def _row_groups(batches: Iterable[Any]) -> Iterator[Any]:
    """Join the batches, since the writer keeps a kilobyte for each column of each row group."""
    group, nbytes = [], 0
    for rows in batches:
        group.append(rows)
        nbytes += rows.nbytes + ARRAY_BYTES * rows.num_columns
        if nbytes > batch_bytes() / 4:
            yield pa.Table.from_batches(group)
            group, nbytes = [], 0
    if group:
        yield pa.Table.from_batches(group)
