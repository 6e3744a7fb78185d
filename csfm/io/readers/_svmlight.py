"""Reading svmlight files, whose labels may be any word, or absent."""

import io
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from sklearn.datasets import load_svmlight_file

from csfm._base import Matrix
from csfm.io._options import Options
from csfm.io._source import Batch, Source, in_groups, text_column
from csfm.io.readers._lines import read_filled_lines

BATCH_LINES = 2000
# A label is a first word that has no colon.
_LINE = re.compile(r"(?:([^\s:#]+)(?=[\s#]|$))?\s*(.*)", re.DOTALL)


class _Line(NamedTuple):
    number: int
    label: str
    features: str


def read_svmlight(path: Path, options: Options) -> Source:
    lines = _lines(path, options)
    batches = map(_as_batch, in_groups(lines, BATCH_LINES, lambda line: len(line.features)))
    return Source("sparse", "line", ["label", "features"], batches, label_index=0)


def _lines(path: Path, options: Options) -> Iterator[_Line]:
    for number, text in read_filled_lines(path, options.encoding):
        if not text.startswith("#") and (parts := _LINE.match(text)):
            if "," in (parts[1] or "") and options.multi_label != ",":
                raise ValueError(f"Line {number} lists several labels; pass --multi-label ','.")
            yield _Line(number, parts[1] or "", parts[2])


def _as_batch(lines: list[_Line]) -> Batch:
    try:
        matrix = _parse(line.features for line in lines)
    except (ValueError, OverflowError):
        matrix = _parse_in_any_order(lines)
    numbers, labels, features = zip(*lines, strict=True)
    columns = [text_column(labels), text_column(features)]
    return Batch(np.array(numbers), columns, matrix, columns[0])


def _parse(rows: Iterable[str]) -> Matrix:
    """Index i becomes column i, whether the file counts from 0 or from 1."""
    text = "".join(f"0 {features}\n" for features in rows)
    return sp.csr_array(load_svmlight_file(io.BytesIO(text.encode()), zero_based=True)[0])


def _parse_in_any_order(lines: list[_Line]) -> Matrix:
    """scikit-learn wants rising indices, and its errors lack the line's number."""
    with suppress(ValueError, OverflowError):
        return _parse(_sorted(line.features) for line in lines)
    for line in lines:
        try:
            _parse([_sorted(line.features)])
        except (ValueError, OverflowError) as error:
            raise ValueError(
                f"Line {line.number} is not a label followed by index:value pairs, each index once "
                f"({str(error).rstrip('.'):.80})."
            ) from None
    raise ValueError(f"Lines {lines[0].number} to {lines[-1].number} cannot be read as svmlight.")


def _sorted(features: str) -> str:
    pairs = [pair for pair in features.partition("#")[0].split() if not pair.startswith("qid:")]
    return " ".join(sorted(pairs, key=lambda pair: int(pair.partition(":")[0])))
