"""Reading JSON Lines: an object on each line, whose keys are the columns.

pyarrow's reader would refuse a key whose type varies, as 1.5 and "NA" do, and would rewrite text
that looks like a date.
"""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from csfm.io._limits import check_width
from csfm.io._options import Options
from csfm.io._source import ArrowArray, Batch, Source, in_groups, rows_per_batch, text_column
from csfm.io.readers._lines import read_filled_lines

# The first type that holds every kind of value that a key has. Any other mixture is text.
_TYPES = [
    ({"bool"}, pa.bool_()),
    ({"int", "long"}, pa.int64()),
    ({"int", "float"}, pa.float64()),
    ({"numbers"}, pa.large_list(pa.float64())),
]


class _Record(NamedTuple):
    line_number: int
    size: int
    values: dict[str, Any]


def read_json_lines(path: Path, options: Options) -> Source:
    if not path.is_file():
        raise ValueError(
            "JSON Lines is read twice, since any line may add a key. Give it as a file."
        )
    types = _find_columns(_records(path, options.encoding))
    records = _records(path, options.encoding)
    groups = in_groups(records, rows_per_batch(len(types)), lambda record: record.size)
    return Source("table", "line", list(types), (_as_batch(group, types) for group in groups))


def _records(path: Path, encoding: str | None) -> Iterator[_Record]:
    decoder = json.JSONDecoder(object_pairs_hook=_without_repeats)
    for line_number, text in read_filled_lines(path, encoding):
        try:
            values = decoder.decode(text)
            if not isinstance(values, dict):
                raise ValueError("it does not begin with {")
            if dict in map(type, values.values()):
                values = _without_repeats(list(_flattened(values, "")))
            if "\\ud" in text or "\\uD" in text:  # Half of a surrogate pair is no character.
                json.dumps(values, ensure_ascii=False).encode()
        except (ValueError, RecursionError) as error:
            cause = getattr(error, "msg", None) or getattr(error, "reason", error)
            raise ValueError(
                f"Line {line_number} is not one whole JSON object, as each line must be ({cause})."
            ) from None
        yield _Record(line_number, len(text), values)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    values = dict(pairs)
    if len(values) < len(pairs):
        raise ValueError("it has a key twice")
    return values


def _flattened(values: dict[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for key, value in values.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _find_columns(records: Iterator[_Record]) -> dict[str, Any]:
    """Return each key's type. A new key follows its neighbour, so a last label stays last."""
    kinds: dict[str, set[str]] = {}
    following: dict[str | None, str | None] = {None: None}
    for record in records:
        previous = None
        for key, value in record.values.items():
            if key not in kinds:
                kinds[key] = set()
                following[key], following[previous] = following[previous], key
            if value is not None:
                kinds[key].add(_kind_of(value))
            previous = key
        check_width(len(kinds))

    # A null in place of an object is no column of its own.
    objects = {key.rpartition(".")[0] for key in kinds}
    types, name = {}, following[None]
    while name is not None:
        if found := kinds[name]:
            types[name] = next(
                (type_ for held, type_ in _TYPES if found <= held), pa.large_string()
            )
        elif name not in objects:
            types[name] = pa.large_string()
        name = following[name]
    return types


def _kind_of(value: Any) -> str:
    if type(value) is int and abs(value) > 2**53:  # A float would lose digits.
        return "long" if abs(value) < 2**63 else "str"
    if type(value) is list:
        is_numbers = all(
            type(item) is not list and _kind_of(item) in ("int", "float") for item in value
        )
        return "numbers" if is_numbers else "list"
    return type(value).__name__


def _as_batch(records: list[_Record], types: dict[str, Any]) -> Batch:
    columns = [_column([r.values.get(key) for r in records], type_) for key, type_ in types.items()]
    return Batch(np.array([record.line_number for record in records]), columns)


def _column(values: list[Any], type_: Any) -> ArrowArray:
    if type_ != pa.large_string():
        return pa.array(values, type_)
    return text_column(
        [v if v is None or type(v) is str else json.dumps(v, ensure_ascii=False) for v in values]
    )
