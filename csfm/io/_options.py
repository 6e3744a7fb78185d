"""What a user may say about a file, and the formats that its name can stand for."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

EXTENSIONS = {
    "csv": (".csv", ".tsv", ".tab", ".txt", ".data"),
    "xlsx": (".xlsx", ".xlsm"),
    "xls": (".xls",),
    "ods": (".ods",),
    "json": (".json",),
    "jsonl": (".jsonl", ".ndjson"),
    "ris": (".ris",),
    "arff": (".arff",),
    "parquet": (".parquet", ".pq"),
    "svmlight": (".svm", ".svmlight", ".libsvm"),
    "fasta": (".fasta", ".fa", ".faa", ".fna", ".fas"),
    "npy": (".npy",),
    "npz": (".npz",),
}
TEXT_FORMATS = ("csv", "json", "jsonl", "ris", "arff", "svmlight", "fasta")
WORKBOOK_FORMATS = ("xlsx", "xls", "ods")
# The --delimiter that stands for runs of spaces.
SPACES = "spaces"


@dataclass(frozen=True)
class Options:
    """Each field but the last three is the flag of the same name."""

    format: str | None = None
    encoding: str | None = None
    delimiter: str | None = None
    quotes: str | None = None  # "yes" if they enclose cells, and "no" if they are text
    decimal: str | None = None
    header_row: int | None = None
    no_header: bool = False
    sheet: str | None = None
    missing: Sequence[str] = ()
    target: str | None = None
    labels: Path | None = None
    unlabeled: str | None = None
    multi_label: str | None = None
    guesses: Sequence[str] = ()
    id: str | None = None
    ignore: Sequence[str] = ()
    text: Sequence[str] = ()
    number: Sequence[str] = ()
    prose: Sequence[str] = ()
    text_model: Sequence[str] = ()
    image_model: Sequence[str] = ()
    seed: int = 0
    may_lack_labels: bool = False  # Then no column holds them unless `target` names it.
    wanted_columns: Sequence[str] = ()  # They tell which of a workbook's sheets is meant.
    max_held_bytes: float = math.inf  # Past this, a fit holds only a sample of the rows.


def is_gzipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def extension_of(path: Path) -> str:
    return (path.with_suffix("") if is_gzipped(path) else path).suffix.lower()


def format_of(path: Path) -> str | None:
    return next((name for name, known in EXTENSIONS.items() if extension_of(path) in known), None)
