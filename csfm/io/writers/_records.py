"""Writing rows as JSON Lines, as tasks for Label Studio, and as RIS.

A file of the same format keeps its records as they were. A person's label and csfm's guess go to
different places, so that a guess is never read back as a label.
"""

import json
import math
from collections.abc import Iterable, Iterator
from typing import Any, BinaryIO, NamedTuple

import pyarrow as pa

from csfm.io._added_columns import CONFIDENCE, FINAL, PREDICTED, SOURCE
from csfm.io._cells import as_text
from csfm.io._labels import Label, as_cell, classes_of, label_key
from csfm.io._source import SHEET_CELL, ArrowArray, Source
from csfm.io.readers._annotations import ANSWERS, DATA, annotations_of, is_task
from csfm.io.readers._ris import CSFM_LINE, LABEL, TAGS


class Row(NamedTuple):
    cells: dict[str, Any]  # the file's own
    added: dict[str, Any]  # by the names that they have in a file without such columns
    given: Label
    guess: Label


def json_values(column: ArrowArray) -> list[Any]:
    """Keep what JSON has a type for, and turn the rest into text."""
    if column.type == SHEET_CELL:
        return [
            json.loads(cell["text"]) if _is_plain_number(cell) else cell["text"]
            for cell in column.to_pylist()
        ]
    if pa.types.is_floating(column.type):
        values = column.cast(pa.float64()).to_pylist()
        return [value if value is None or math.isfinite(value) else None for value in values]
    is_kept = pa.types.is_integer(column.type) or pa.types.is_boolean(column.type)
    return list(
        (column if is_kept or pa.types.is_nested(column.type) else as_text(column)).to_pylist()
    )


def _is_plain_number(cell: dict[str, Any]) -> bool:
    number = cell["number"]
    return (
        number is not None
        and math.isfinite(number)
        and cell["text"] in (repr(number), f"{number:.0f}")
    )


def write_json_lines(file: BinaryIO, source: Source, added: list[str], rows: Iterable[Row]) -> None:
    for record, row in _with_records(source, rows, "json", "jsonl"):
        values = row.cells if record is None or is_task(record) else record
        file.write(_dumped(values | dict(zip(added, row.added.values(), strict=True))) + b"\n")


def write_tasks(
    file: BinaryIO, source: Source, target: str | None, subject: str, rows: Iterable[Row]
) -> None:
    """``target`` is the column of labels, and ``subject`` the one that a person would read."""
    question = target or next(iter(source.questions), LABEL)

    def result(label: Label) -> list[dict[str, Any]]:
        names = {"from_name": question, "to_name": source.questions.get(question, subject)}
        return [names | {"type": "choices", "value": {"choices": list(classes_of(label))}}]

    file.write(b"[")
    for number, (record, row) in enumerate(_with_records(source, rows, "json", "jsonl")):
        if record is not None and is_task(record):
            data, annotations = record[DATA], annotations_of(record)
            is_known = _is_same(row.cells.get(question), row.given)
        else:
            # Label Studio refuses a task whose text is null.
            data = {k: "" if v is None else v for k, v in row.cells.items() if k != target}
            annotations, is_known = [], False
        if row.given is not None and not is_known:
            settles = {"ground_truth": True} if annotations else {}
            annotations = [*annotations, {"result": result(row.given), **settles}]
        guess = {
            "model_version": "csfm",
            "score": row.added[CONFIDENCE],
            "result": result(row.guess),
        }
        data = data | ({SOURCE: row.added[SOURCE]} if SOURCE in row.added else {})
        task = {DATA: data, ANSWERS: annotations, "predictions": [guess]}
        file.write((b",\n" if number else b"\n") + _dumped(task))
    file.write(b"\n]\n")


def _is_same(cell: Any, given: Label) -> bool:
    classes = classes_of(given)
    spellings = [json.dumps(list(classes), ensure_ascii=False), *classes[: len(classes) == 1]]
    return cell is not None and label_key(str(cell)) in map(label_key, spellings)


def write_ris(
    file: BinaryIO,
    source: Source,
    target: str | None,
    subject: str,
    separator: str | None,
    rows: Iterable[Row],
) -> None:
    """The results go into notes, and the class also into a keyword, by which managers filter."""
    tags = {name: TAGS[name.lower()][0] for name in source.names if name.lower() in TAGS}
    if "TI" not in tags.values() and subject not in tags:
        tags[subject] = "TI"
    for record, row in _with_records(source, rows, "ris"):
        if record is None:
            cells = {name: _one_line(cell) for name, cell in row.cells.items() if name != target}
            record = ["TY  - JOUR"]
            for name, text in filter(all, cells.items()):
                tag = tags.get(name)
                values = text.split(";") if tag in ("AU", "KW") else [text]
                record += [f"{tag}  - {v.strip()}" if tag else f"N1  - {name}: {v}" for v in values]
        in_file = row.cells[LABEL] if source.format == "ris" else None
        notes = {LABEL: as_cell(row.given, separator) or in_file} | row.added
        lines = [line for line in record if not CSFM_LINE.fullmatch(line)]
        lines += [f"KW  - csfm class: {name}" for name in classes_of(row.given or row.guess)]
        lines += [
            f"N1  - csfm {name}: {value}"
            for name in (LABEL, PREDICTED, CONFIDENCE, FINAL, SOURCE)
            if (value := notes.get(name)) is not None
        ]
        file.write("".join(f"{line}\r\n" for line in [*lines, "ER  - ", ""]).encode())


def _with_records(source: Source, rows: Iterable[Row], *formats: str) -> Iterator[tuple[Any, Row]]:
    if source.records and source.format in formats:
        return zip(source.records(), rows, strict=True)
    return ((None, row) for row in rows)


def _one_line(cell: Any) -> str:
    return "" if cell is None else " ".join(str(cell).split())


def _dumped(values: dict[str, Any]) -> bytes:
    return json.dumps(values, ensure_ascii=False, default=str).encode()
