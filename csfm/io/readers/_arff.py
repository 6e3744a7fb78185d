"""Reading Weka's ARFF, dense or sparse, with the copy of liac-arff that scikit-learn carries.

SciPy's reader has neither text nor sparse rows, and holds the whole file.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from itertools import dropwhile, islice
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import scipy.sparse as sp

from csfm._base import warn
from csfm.io._limits import check_width
from csfm.io._options import Options
from csfm.io._source import ArrowArray, Batch, Source, in_groups, rows_per_batch, text_column
from csfm.io.readers._lines import read_filled_lines

AttributeType: TypeAlias = str | list[str]  # such as "NUMERIC", or a nominal one's categories

MIN_SPARSE_ATTRIBUTES = 500  # A narrower file is read as a table, however it is written.
_QUOTED = r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'"""
_BEFORE_COMMENT = re.compile(rf"""(?:[^%"']++|{_QUOTED}|["'])*+""")
_SPACES_BETWEEN_VALUES = re.compile(rf"({_QUOTED})|\s*,\s*|\s+")
_WEIGHT = re.compile(r"[,\s]\s*\{\s*[\d.]+(?:[eE][-+]?\d+)?\s*\}$")
# The library has no dates, and would round a long integer or cut off a fraction.
_READ_AS_TEXT = re.compile(rf"(?i)(@attribute (?:{_QUOTED}|\S+))\s+(?:integer\b.*|date\b(.*))")
_JAVA_FIELDS = {"yyyy": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "MM": "%m", "M": "%m"}
_JAVA_FIELDS |= {"dd": "%d", "d": "%d", "HH": "%H", "H": "%H", "hh": "%I", "h": "%I", "a": "%p"}
_JAVA_FIELDS |= {"mm": "%M", "ss": "%S", "SSS": "%f", "EEE": "%a", "Z": "%z", "XXX": "%z"}


class _Lines:
    """Feeds the parser those parts of the format that it knows, and keeps the others."""

    def __init__(self, path: Path, encoding: str | None) -> None:
        self.number, self.text = 0, ""
        self.date_formats: dict[int, str | None] = {}  # by the attribute's index
        self.error: ValueError | None = None
        self._lines = read_filled_lines(path, encoding)

    def __iter__(self) -> Iterator[str]:
        is_header, n_attributes, has_warned = True, 0, False
        try:
            for self.number, line in self._lines:  # noqa: B020
                text = _BEFORE_COMMENT.findall(line)[0].strip() if "%" in line else line
                if is_header and text.startswith("@"):
                    text = self._declaration(" ".join(text.split(None, 1)), n_attributes)
                    is_header = text[:5].lower() != "@data"
                    check_width(n_attributes := n_attributes + (text[:2].lower() == "@a"))
                elif text.endswith("}") and (weight := _WEIGHT.search(text[-100:])):
                    text = text[: -len(weight[0])].rstrip(", \t")
                    if not has_warned:
                        warn(f"The rows' weights, as in line {self.number}, are ignored.")
                    has_warned = True
                if not (is_header or text.startswith(("{", "@"))) and len(text.split()) > 1:
                    text = _SPACES_BETWEEN_VALUES.sub(lambda found: found[1] or ",", text)
                if text:
                    self.text = text
                    yield text
        except ValueError as error:
            self.error = error
            raise

    def _declaration(self, text: str, index: int) -> str:
        if re.fullmatch(r"(?i)@attribute .*\srelational", text):
            raise ValueError(f"Line {self.number} declares a relational attribute; flatten it.")
        if not (found := _READ_AS_TEXT.fullmatch(text)):
            return text
        if pattern := (found[2] or "").strip():
            self.date_formats[index] = _as_strptime(re.sub(r"""^(["'])(.*)\1$""", r"\2", pattern))
        return f"{found[1]} string"

    @contextmanager
    def blamed(self) -> Iterator[None]:
        try:
            yield
        except (MemoryError, OSError, Warning):
            raise
        except Exception as error:
            if error is self.error:
                raise
            # The library's own text has its own count of lines, and breaks on a percent sign.
            cause = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", type(error).__name__).lower()
            raise ValueError(f"Line {self.number} is not valid ARFF ({cause}).") from None


def read_arff(path: Path, options: Options) -> Source:
    from sklearn.externals import _arff as arff  # Here, so that no other format depends on it.

    is_sparse, lines = _is_for_sparse_rows(path, options), _Lines(path, options.encoding)
    with lines.blamed():
        contents = arff.load(lines, return_type=arff.LOD_GEN if is_sparse else arff.DENSE_GEN)
        names, types = map(list, zip(*contents["attributes"], strict=True))
    if is_sparse:
        return _read_sparse(lines, contents["data"], names, types, options.target)

    def rows() -> Iterator[tuple[int, int, list[Any]]]:
        for values in contents["data"]:
            for index, date_format in lines.date_formats.items():
                if date_format and values[index]:
                    values[index] = _as_iso(values[index], date_format)
            yield lines.number, len(lines.text), values

    def batches() -> Iterator[Batch]:
        with lines.blamed():
            for group in in_groups(rows(), rows_per_batch(len(names)), lambda row: row[1]):
                numbers, _, values = zip(*group, strict=True)
                yield Batch(np.array(numbers), list(map(_column, zip(*values, strict=True), types)))

    declared = {category for type_ in types if isinstance(type_, list) for category in type_}
    return Source("table", "line", names, batches(), declared_classes=declared)


def _column(values: tuple[Any, ...], type_: AttributeType) -> ArrowArray:
    if isinstance(type_, list):
        return text_column(values).dictionary_encode()
    return text_column(values) if type_ == "STRING" else pa.array(values, pa.float64())


def _as_strptime(pattern: str) -> str | None:
    """Translate a pattern of Java's SimpleDateFormat, if Python has all its fields."""
    texts = [found[0] for found in re.finditer(r"'[^']*'|([A-Za-z])\1*|.", pattern)]
    if any(text.isascii() and text.isalpha() and text not in _JAVA_FIELDS for text in texts):
        return None
    return "".join(_JAVA_FIELDS.get(text, text.strip("'").replace("%", "%%")) for text in texts)


class BadDate(Exception):
    """Named like the library's errors, whose names `_Lines.blamed` puts into words."""


def _as_iso(text: str, date_format: str) -> str:
    try:
        return str(datetime.strptime(text, date_format)).removesuffix(" 00:00:00")
    except ValueError:
        raise BadDate from None


def _is_for_sparse_rows(path: Path, options: Options) -> bool:
    """Whether the file is wide and sparse, and nothing asks for its columns by name."""
    named = {*options.wanted_columns, options.id} - {options.target, None}
    flags = (options.guesses, options.ignore, options.text, options.number, options.prose)
    if named or any(flags) or not path.is_file():
        return False
    lines = (text for _, text in read_filled_lines(path, options.encoding) if text[0] != "%")
    first_rows = islice(dropwhile(lambda line: line[1][0] == "@", enumerate(lines)), 1)
    return any(count > MIN_SPARSE_ATTRIBUTES and text[0] == "{" for count, text in first_rows)


def _read_sparse(
    lines: _Lines, data: Iterator[Any], names: list[str], types: list[Any], wanted: str | None
) -> Source:
    """Give each number a feature, and each category but its attribute's first, which is a 0."""
    nominal = [index for index, type_ in enumerate(types) if isinstance(type_, list)]
    if wanted is not None and wanted not in names:
        raise ValueError(f"--target names the attribute {wanted!r}, which the file lacks.")
    # Weka puts the class first when it turns texts into counts of words.
    target = names.index(wanted) if wanted else nominal[0] if len(nominal) == 1 else len(names) - 1
    features: dict[tuple[int, str | None], int] = {}
    for index, type_ in enumerate(types):
        if index != target and type_ != "STRING":
            for category in type_[1:] if isinstance(type_, list) else [None]:
                features[index, category] = len(features)
    if texts := [names[i] for i, type_ in enumerate(types) if type_ == "STRING" and i != target]:
        warn(f"Sparse rows hold only numbers and categories, so {texts[0]!r} is left out.")
    classes = types[target] if isinstance(types[target], list) else []
    zero = classes[0] if classes else None if types[target] == "STRING" else 0.0

    def as_batch(rows: list[tuple[int, str, dict[int, Any]]]) -> Batch:
        numbers, written, records = zip(*rows, strict=True)
        cells = [
            (row, features[key], 1.0 if key[1] else np.nan if value is None else value)
            for row, record in enumerate(records)
            for index, value in record.items()
            if (key := (index, value if isinstance(value, str) else None)) in features
        ]
        row, column, values = np.array(cells).reshape(-1, 3).T
        X = sp.csr_array(
            (values, (row.astype(int), column.astype(int))), (len(rows), len(features))
        )
        labels = _column(tuple(record.get(target, zero) for record in records), types[target])
        return Batch(np.array(numbers), [labels, text_column(written)], X, labels)

    def batches() -> Iterator[Batch]:
        rows = ((lines.number, lines.text, record) for record in data)
        with lines.blamed():  # A value takes some hundred bytes on its way, and ten in the file.
            yield from map(as_batch, in_groups(rows, rows_per_batch(1), lambda r: 10 * len(r[1])))

    header = [names[target], "features"]
    return Source("sparse", "line", header, batches(), label_index=0, declared_classes=classes)
