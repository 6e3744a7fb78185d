"""Reading Weka's ARFF, dense or sparse, with the copy of liac-arff that scikit-learn carries.

SciPy's reader has neither text nor sparse rows, and holds the whole file.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from csfm.io._limits import check_width
from csfm.io._options import Options
from csfm.io._source import ArrowArray, Batch, Source, in_groups, rows_per_batch, text_column
from csfm.io.readers._lines import read_filled_lines

# The library has no dates, and would round a long integer or cut off a fraction.
_READ_AS_TEXT = re.compile(
    r"""(?i)^(@attribute (?:"[^"]*"|'[^']*'|[^\s'"]+))\s+(?:integer\b|date\b).*"""
)


class _Lines:
    """Feeds the parser, and knows which line it has reached."""

    def __init__(self, path: Path, encoding: str | None) -> None:
        self.line_number = self.size = 0
        self.error: ValueError | None = None
        self._lines = read_filled_lines(path, encoding)

    def __iter__(self) -> Iterator[str]:
        is_header, n_declarations = True, 0
        try:
            for self.line_number, text in self._lines:  # noqa: B020
                self.size = len(text)
                if is_header and text.startswith("@"):
                    is_header, n_declarations = text[:5].lower() != "@data", n_declarations + 1
                    check_width(n_declarations - 2)  # besides @relation and @data
                    text = _READ_AS_TEXT.sub(r"\1 string", " ".join(text.split(None, 1)))
                if not text.startswith("%"):
                    yield text
        except ValueError as error:
            self.error = error
            raise

    @contextmanager
    def blamed(self) -> Iterator[None]:
        try:
            yield
        except (MemoryError, OSError):
            raise
        except Exception as error:
            if error is self.error:
                raise
            # The library's own text has its own count of lines, and breaks on a percent sign.
            cause = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", type(error).__name__).lower()
            raise ValueError(f"Line {self.line_number} is not valid ARFF ({cause}).") from None


def read_arff(path: Path, options: Options) -> Source:
    from sklearn.externals import _arff as arff  # Here, so that no other format depends on it.

    lines = _Lines(path, options.encoding)
    with lines.blamed():
        contents = arff.load(lines, return_type=arff.DENSE_GEN)
    names, kinds = zip(*contents["attributes"], strict=True)

    def batches() -> Iterator[Batch]:
        rows = ((lines.line_number, lines.size, values) for values in contents["data"])
        with lines.blamed():
            for group in in_groups(rows, rows_per_batch(len(names)), lambda row: row[1]):
                numbers, _, values = zip(*group, strict=True)
                yield Batch(np.array(numbers), list(map(_column, zip(*values, strict=True), kinds)))

    return Source("table", "line", list(names), batches())


def _column(values: tuple[Any, ...], kind: str | list[str]) -> ArrowArray:
    if isinstance(kind, list):  # the categories of a nominal attribute
        return text_column(values).dictionary_encode()
    return text_column(values) if kind == "STRING" else pa.array(values, pa.float64())
