"""Opening a file with the reader for its format."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from csfm._base import silenced
from csfm.io._options import (
    EXTENSIONS,
    TEXT_FORMATS,
    WORKBOOK_FORMATS,
    Options,
    extension_of,
    format_of,
    is_gzipped,
)
from csfm.io._source import Batch, Source
from csfm.io.readers._annotations import describe_flat_export
from csfm.io.readers._arff import read_arff
from csfm.io.readers._delimited import read_delimited
from csfm.io.readers._fasta import read_fasta
from csfm.io.readers._folders import read_folder
from csfm.io.readers._json import read_json
from csfm.io.readers._numpy_files import read_npy, read_npz
from csfm.io.readers._other_workbooks import OtherWorkbook
from csfm.io.readers._parquet import find_parts, read_parquet
from csfm.io.readers._ris import is_ris, read_ris
from csfm.io.readers._spreadsheet import read_spreadsheet
from csfm.io.readers._svmlight import read_svmlight
from csfm.io.readers._workbook import Workbook

READERS: dict[str, Callable[[Path, Options], Source]] = {
    "csv": read_delimited,
    "xlsx": partial(read_spreadsheet, Workbook),
    "xls": partial(read_spreadsheet, OtherWorkbook),
    "ods": partial(read_spreadsheet, OtherWorkbook),
    "json": partial(read_json, is_by_line=False),
    "jsonl": partial(read_json, is_by_line=True),
    "ris": read_ris,
    "arff": read_arff,
    "parquet": read_parquet,
    "svmlight": read_svmlight,
    "fasta": read_fasta,
    "npy": read_npy,
    "npz": read_npz,
    "folder": read_folder,
}
FORMATS_BY_FLAG = {
    "encoding": (*TEXT_FORMATS, "folder"),
    **dict.fromkeys(["delimiter", "quotes"], ("csv",)),
    **dict.fromkeys(["header_row", "no_header"], ("csv", *WORKBOOK_FORMATS)),
    "sheet": WORKBOOK_FORMATS,
    **dict.fromkeys(
        ["target", "guesses", "decimal", "missing", "ignore", "text", "number", "prose"],
        tuple(READERS.keys() - {"svmlight", "fasta", "folder"}),
    ),
}


def open_source(path: Path, options: Options) -> Source:
    """Return a file that has at least one row. Each loop over its batches reads it anew."""
    path.stat()  # A file that is not there is the first thing to say.
    name = options.format or _find_format(path, options)
    if is_gzipped(path) and name not in TEXT_FORMATS:
        raise ValueError(f"Only text formats are read gzipped; unpack this {name} file first.")
    for flag, formats in FORMATS_BY_FLAG.items():
        is_for_labels = flag == "encoding" and options.labels
        if getattr(options, flag) and name not in formats and not is_for_labels:
            raise ValueError(f"--{flag.replace('_', '-')} does not apply to {name} files.")
    stamp = _stamp(path)
    source = describe_flat_export(READERS[name](path, options))
    rest = iter(source.batches)
    first = next(rest, None)
    if first is None or not source.header:
        raise ValueError("The file has no rows of data.")

    def check_unchanged() -> None:
        if not (path.is_file() or path.is_dir()):
            raise ValueError("The rows must be read twice, which a pipe does not allow.")
        if _stamp(path) != stamp:
            raise ValueError("The file changed while it was being read.")

    def read_again() -> Iterator[Batch]:
        check_unchanged()
        return iter(READERS[name](path, options).batches)

    def records() -> Iterator[Any]:
        check_unchanged()
        return read_records() if read_records else iter(())

    batches, read_records = _Batches(first, rest, read_again), source.records
    return replace(
        source,
        batches=batches,
        records=read_records and records,
        format=name,
        folder=None if name == "folder" else path.parent,
        first_batch=batches.first,
        fixes_labels=source.kind != "table" or name in ("npz", "folder"),
    )


def _find_format(path: Path, options: Options) -> str:
    if path.is_dir():
        return "parquet" if find_parts(path) else "folder"
    if extension_of(path) == ".txt" and path.is_file() and is_ris(path, options):
        return "ris"  # as EndNote and Web of Science name it
    if name := format_of(path):
        return name
    if extension_of(path) in (".bib", ".nbib", ".enw", ".ciw"):
        raise ValueError("References are read as RIS; export them so from a reference manager.")
    raise ValueError(
        f"The name does not tell the format; pass --format with one of {', '.join(EXTENSIONS)}."
    )


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


class _Batches:
    """The first loop goes on from the opening, so a pipe will do. Later ones repeat no warning."""

    def __init__(
        self, first: Batch, rest: Iterator[Batch], read_again: Callable[[], Iterator[Batch]]
    ) -> None:
        self._unread, self._rest, self._read_again = [first], rest, read_again

    def first(self) -> Batch:
        return self._unread[0] if self._unread else next(iter(self))

    def __iter__(self) -> Iterator[Batch]:
        if self._unread:
            yield self._unread.pop()
            yield from self._rest
            return
        with silenced():
            batches = self._read_again()
        while True:
            with silenced():
                batch = next(batches, None)
            if batch is None:
                return
            yield batch
