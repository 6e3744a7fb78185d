"""Reading RIS, in which reference managers and literature databases export references."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import rispy

from csfm.io import _limits as limits
from csfm.io._options import Options
from csfm.io._source import (
    IDENTIFIER,
    Batch,
    Source,
    in_groups,
    rows_per_batch,
    text_column,
)
from csfm.io.readers._lines import read_filled_lines

LABEL = "label"
PROSE = ("title", "abstract", "keywords")
# Databases differ in the tags that they use for these. The first is the one that is written.
TAGS = {
    "title": ("TI", "T1"),
    "abstract": ("AB", "N2"),
    "keywords": ("KW",),
    "authors": ("AU", "A1"),
    "year": ("PY", "Y1"),
    "journal": ("T2", "JF", "JO", "JA"),
    "doi": ("DO",),
}
# The notes and the keyword that csfm writes. Zotero puts a note in a paragraph.
CSFM_LINE = re.compile(r"(?:N1|KW)  - (?:<p>)?csfm\s(\w+):\s(.*?)(?:</p>)?")
_ASREVIEW_NOTE = re.compile(r"N1  - .*ASReview_(relevant|irrelevant)\b.*")
_TAGGED = re.compile(r"([A-Z][A-Z0-9])(?:\s\s[-\u2013]|\s-(?!\S))\s?(.*)")
_NAMES = rispy.TAG_KEY_MAPPING | {"LB": "reference_label"}
# Every tag may repeat, or rispy would keep only the first paragraph of an abstract.
_PARSER = rispy.RisParser(
    mapping={tag: tag for tag in _NAMES},
    list_tags=[tag for tag in _NAMES if tag != "TY"],
    delimiter_tags_mapping={},
    skip_unknown_tags=True,
)


def is_ris(path: Path, options: Options) -> bool:
    with suppress(ValueError):  # The reader of tables will name the cause.
        lines = islice(read_filled_lines(path, options.encoding), 10)
        return any(text.startswith("TY  - ") for _, text in lines)
    return False


def read_ris(path: Path, options: Options) -> Source:
    if not path.is_file():
        raise ValueError("RIS is read twice, since any record may add a tag. Give it as a file.")
    records = partial(_records, path, options.encoding)
    found = {name: None for record in records() for name in _fields(record)}
    if not found:
        raise ValueError("It holds no RIS record, which begins with a line such as 'TY  - JOUR'.")
    header = [name for name in TAGS if name in found]
    header += [name for name in found if name not in (*TAGS, LABEL)] + [LABEL]

    def batches() -> Iterator[Batch]:
        start = 0
        for group in in_groups(records(), rows_per_batch(len(header)), lambda r: sum(map(len, r))):
            rows = list(map(_fields, group))
            columns = [text_column([row.get(name) for row in rows]) for name in header]
            yield Batch(np.arange(start, start := start + len(rows)) + 1, columns)

    details = {name: "a bibliographic detail" for name in header if name not in PROSE}
    return Source(
        "table",
        "record",
        header,
        batches(),
        label_index=len(header) - 1,
        left_out=details | dict.fromkeys(details.keys() & {"id", "accession_number"}, IDENTIFIER),
        kinds=dict.fromkeys(PROSE, "prose"),
        records=records,
    )


def _records(path: Path, encoding: str | None) -> Iterator[list[str]]:
    """Yield each record's lines but its end. rispy would drop or join records that lack one."""
    record: list[str] = []
    size = 0
    for number, text in read_filled_lines(path, encoding):
        tagged = _TAGGED.fullmatch(text)
        tag = tagged[1] if tagged else None
        if tag in ("TY", "ER") and record:
            yield record
            record, size = [], 0
        if tag == "TY" or record:
            record.append(f"{tag}  - {tagged[2]}" if tagged else text)
        elif tag not in (None, "ER"):
            raise ValueError(f"Line {number} is outside any RIS record, which begins with TY.")
        if (size := size + len(text)) > limits.MAX_CHARACTERS:
            raise ValueError(
                f"At line {number} a record passes {limits.MAX_CHARACTERS:,} characters, the limit."
            )
    if record:
        yield record


def _fields(record: list[str]) -> dict[str, str]:
    lines = [line for line in record if not CSFM_LINE.fullmatch(line)]
    (tags,) = _PARSER.parse_lines(iter([*lines, "ER  - "]))
    tags["TY"] = [tags["TY"]]
    fields = {}
    for name, synonyms in TAGS.items():
        if values := next(filter(any, [tags.pop(tag, ()) for tag in synonyms]), None):
            fields[name] = ("; " if name in ("keywords", "authors") else " ").join(values)
    fields |= {_NAMES[tag]: "; ".join(values) for tag, values in tags.items() if any(values)}
    # Only this one of csfm's notes is a person's answer. It is later than ASReview's.
    labels = [found[1] for line in record if (found := _ASREVIEW_NOTE.fullmatch(line))]
    labels += [f[2] for line in record if (f := CSFM_LINE.fullmatch(line)) and f[1] == LABEL]
    return fields | ({LABEL: labels[-1]} if labels else {})
