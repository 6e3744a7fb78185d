"""Reading the labels from a second file."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from csfm._base import warn
from csfm.io._labels import label_key
from csfm.io._options import Options
from csfm.io._source import ArrowArray, text_column
from csfm.io.readers._delimited import split_lines
from csfm.io.readers._lines import BYTE_ORDER_MARK, read_lines
from csfm.io.readers._numpy_files import array_column, load_npy


def read_labels_in_order(path: Path, encoding: str | None, n_rows: int) -> ArrowArray:
    """Read a NumPy array, or a text file with one label a line, blank for none."""
    if path.suffix.lower() == ".npy":
        column = array_column(load_npy(path).ravel())
    else:
        lines = [line.removeprefix(BYTE_ORDER_MARK).strip() for line in read_lines(path, encoding)]
        column = text_column(lines if any(lines[n_rows:]) else lines[:n_rows])
        if lines and lines.count(lines[0]) == 1 and 2 * len(set(lines)) <= sum(map(bool, lines)):
            warn(
                f"{path.name} begins with {lines[0]!r}, which no other row has. If that is a "
                "header, delete it: it moves every label down a row."
            )
    if len(column) != n_rows:
        raise ValueError(
            f"{path.name} must hold one label for each of the {n_rows:,} rows, with no header, "
            f"but it holds {len(column):,}."
        )
    return column


def read_labels_by_name(path: Path, encoding: str | None, headers: list[str]) -> ArrowArray:
    """Read lines of a sequence's name and its label, which may have a header above them."""
    sequences = _SequenceIndex(headers)
    lines = [
        (
            line_number,
            cells[0].strip().removeprefix(">"),
            [c.strip() for c in cells[1:] if c.strip()],
        )
        for line_number, cells in split_lines(
            path, Options(encoding=encoding), ("\t", ";", ",", " ")
        ).rows
        if "".join(cells).strip()
    ]
    classes = {given[0] for _, name, given in lines if given and sequences.find(name)}

    labels: dict[int, str] = {}
    for line_number, name, given in lines:
        rows, where = sequences.find(name), f"Line {line_number} of {path.name}"
        if classes and not (labels or rows or classes.intersection(given)):
            continue  # The header names neither a sequence nor a class.
        if len(rows) != 1 or len(given) > 1:
            found = f"{len(rows)} sequences are named {name!r}" if len(rows) != 1 else "it has more"
            raise ValueError(f"{where} must hold a sequence's name and its label, but {found}.")
        if given and label_key(labels.setdefault(min(rows), given[0])) != label_key(given[0]):
            raise ValueError(f"{where} gives {name!r} a second, different label.")
    return text_column([labels.get(row, "") for row in range(len(headers))])


class _SequenceIndex:
    """Finds sequences by name or, failing that, by accession."""

    def __init__(self, headers: list[str]) -> None:
        self._by_name: defaultdict[str, set[int]] = defaultdict(set)
        self._by_accession: defaultdict[str, set[int]] = defaultdict(set)
        for row, header in enumerate(headers):
            for name in (header, *header.split()[:1], header.rpartition("|")[0] or header):
                self._by_name[name.strip()].add(row)
            for accession in _accessions(header):
                self._by_accession[accession].add(row)

    def find(self, name: str) -> set[int]:
        if rows := self._by_name.get(name) or self._by_accession.get(name.upper()):
            return rows
        # The name may be the longer one. Two different versions of an accession never match.
        return set().union(*(self._by_name.get(part, ()) for part in _accessions(name)))


def _accessions(header: str) -> Iterator[str]:
    """Yield the fields of sp|P01308|INS_HUMAN or ref|NM_000207.3|, with and without a version."""
    first_word = "".join(header.split()[:1]).upper()
    for field in first_word.split("|"):
        if re.search(r"[\d_]", field):  # unlike a database's name, or most labels
            field = re.sub(r"^UNIREF\d+_|/\d+-\d+$", "", field)  # a cluster, or a range in Pfam
            yield field
            yield re.sub(r"\.\d+$", "", field)
