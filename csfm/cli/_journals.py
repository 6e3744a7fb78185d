"""Finding the rows that a journal's answers were given for. It knew them by position alone."""

import hashlib
import os
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from csfm.datasets import Dataset
from csfm.io import ArrowArray, as_text, text_column
from csfm.project import Project, Table, import_journal

# The journal's readers could drop a first row as a header or the last as totals, and cut the texts
# of a folder. Its rows are also found when others have been appended since.
MAX_DROPPED_FIRST, MAX_DROPPED_LAST, MAX_HASHED_CELLS, CUT_TEXTS_AT = 1, 1000, 5_000_000, 10_000


def journal_path(data: Path) -> Path:
    if data.name in ("", ".."):
        data = data.resolve()
    return data.with_name(f"{data.name}.csfm-journal")


def migrate_journal(
    arguments: Namespace, data: Dataset, table: Table, fingerprint: str, project: Project
) -> None:
    """Begin the project with the journal's rows, labels and answers. The journal stays as it is."""
    path = journal_path(arguments.file)
    columns = _hashed_columns(arguments.file, data)
    rows = next(
        (r for r in _windows(table.n_rows, len(columns)) if _hash(columns, r) == fingerprint), None
    )
    if rows is None and getattr(arguments, "trust_journal", False):
        rows = slice(0, table.n_rows)
    if rows is None:
        raise ValueError(
            f"{path.name} holds answers by position, and the rows are not as they were. Put the "
            "data back, with the flags that read them, for one run of `csfm suggest`; or pass it "
            "--trust-journal if no row has moved; or move the journal away to start anew."
        )
    cells = {name: column[rows] for name, column in table.columns.items()}
    ids = None if table.ids is None else table.ids[rows]
    project.attach(
        replace(table, n_rows=rows.stop - rows.start, columns=cells, ids=ids), fingerprint
    )
    project.note_data_labels(data.labels.y[rows].tolist())
    import_journal(path, project)


def _hashed_columns(file: Path, data: Dataset) -> list[ArrowArray]:
    columns = [c for index, c in enumerate(data.rows.columns) if index != data.target_index]
    if not file.is_dir():
        return columns
    names = (Path(os.path.relpath(name, file)).as_posix() for name in columns[0].to_pylist())
    return [text_column(names), *(pc.utf8_slice_codeunits(c, 0, CUT_TEXTS_AT) for c in columns[1:])]


def _windows(n_rows: int, n_columns: int) -> Iterator[slice]:
    n_tries = min(max(MAX_HASHED_CELLS // (n_rows * n_columns), 3), MAX_DROPPED_LAST, n_rows - 1)
    for dropped, start in product(range(n_tries + 1), range(MAX_DROPPED_FIRST + 1)):
        yield slice(start, n_rows - dropped)


def _hash(columns: list[ArrowArray], rows: slice) -> str:
    digest = hashlib.sha256()
    for column in (column[rows] for column in columns):
        if pa.types.is_floating(column.type):
            digest.update(column.to_numpy(zero_copy_only=False).astype("<f8").tobytes())
        else:
            digest.update("".join(f"{t or ''}\0" for t in as_text(column).to_pylist()).encode())
    return digest.hexdigest()
