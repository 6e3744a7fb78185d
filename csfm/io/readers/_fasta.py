"""Reading FASTA, with a label after the last bar of each header."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from Bio.SeqIO.FastaIO import SimpleFastaParser

from csfm.io import _limits as limits
from csfm.io._options import Options
from csfm.io._source import Batch, Source, in_groups, text_column
from csfm.io.readers._lines import read_filled_lines

BATCH_RECORDS = 2000


def read_fasta(path: Path, options: Options) -> Source:
    records = SimpleFastaParser(_lines(path, options.encoding))  # type: ignore[no-untyped-call]
    groups = in_groups(enumerate(records, 1), BATCH_RECORDS, lambda row: sum(map(len, row[1])))
    return Source("sequences", "record", ["header", "sequence"], map(_as_batch, groups))


def _lines(path: Path, encoding: str | None) -> Iterator[str]:
    """Drop comments, and refuse what the parser would skip without a word."""
    n_letters = None  # of the current record
    for number, text in read_filled_lines(path, encoding):
        if text.startswith((";", "#")):
            continue
        if text.startswith(">"):
            n_letters = 0
        elif n_letters is None:
            raise ValueError(f"Line {number} comes before any header, which begins with '>'.")
        elif invalid := re.search(r"[^A-Za-z*.\- ]", text):
            raise ValueError(
                f"Line {number} has {invalid[0]!r} in a sequence, which holds letters."
            )
        elif (n_letters := n_letters + len(text)) > limits.MAX_LETTERS:
            raise ValueError(
                f"At line {number} a sequence passes {limits.MAX_LETTERS:,} letters, the limit."
            )
        yield text + "\n"


def _as_batch(records: list[tuple[int, tuple[str, str]]]) -> Batch:
    lines, pairs = zip(*records, strict=True)
    headers, sequences = zip(*pairs, strict=True)
    return Batch(
        np.array(lines),
        [text_column(headers), text_column(sequences)],
        [sequence.upper().removesuffix("*") for sequence in sequences],
        text_column([header.rpartition("|")[2] if "|" in header else "" for header in headers]),
    )
