"""Reading JSON: an array of objects, or an object on each line. Their keys are the columns.

pyarrow's reader would refuse a key whose type varies, as 1.5 and "NA" do, and would rewrite text
that looks like a date.
"""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from csfm.io import _limits as limits
from csfm.io._options import Options
from csfm.io._source import ArrowArray, Batch, Source, in_groups, rows_per_batch, text_column
from csfm.io.readers._annotations import ANSWERS, DATA, Export, is_task
from csfm.io.readers._lines import BYTE_ORDER_MARK, open_text, read_filled_lines

# The first type that holds every kind of value that a key has. Any other mixture is text.
_TYPES = [
    ({"bool"}, pa.bool_()),
    ({"int", "long"}, pa.int64()),
    ({"int", "float"}, pa.float64()),
    ({"ints"}, pa.large_list(pa.int64())),
    ({"ints", "numbers"}, pa.large_list(pa.float64())),
]
BLOCK_CHARACTERS = 2**20
# An object with more keys than this, of which a row has under this share, is keyed by its data.
MAX_RARE_KEYS, MIN_FILLED = 200, 0.05
_NOT_SPACE = re.compile(r"\S")


class _Record(NamedTuple):
    line: int
    size: int
    values: dict[str, Any]


def read_json(path: Path, options: Options, *, is_by_line: bool) -> Source:
    if not path.is_file():
        raise ValueError("JSON is read twice, since any row may add a key. Give it as a file.")
    with open_text(path, options.encoding) as file:
        is_array = file.read(BLOCK_CHARACTERS).lstrip(BYTE_ORDER_MARK + " \t\r\n").startswith("[")
    read = _read_lines if is_by_line and not is_array else _read_document
    records, export = partial(read, path, options.encoding), Export()

    def rows(whole: Collection[str]) -> Iterator[_Record]:
        for line, size, values in records():
            try:
                row = export.as_row(values)
                if dict in map(type, row.values()):
                    row = _without_repeats(list(_flattened(row, "", whole)))
            except (ValueError, RecursionError) as error:
                raise _refusal(line, error) from None
            yield _Record(line, size, row)

    # A model's columns stay as they were in its training file.
    whole = set(options.wanted_columns) - {DATA, ANSWERS}
    types, counts, n_rows = _find_columns(rows(whole))
    if maps := _find_maps(counts, n_rows, options.wanted_columns):
        whole, export = whole | maps, Export()
        types, counts, n_rows = _find_columns(rows(whole))
    if _are_rare(counts.values(), n_rows) and len(counts) * n_rows > limits.MAX_EMPTY_CELLS:
        raise ValueError(
            f"Its {n_rows:,} rows have {len(counts):,} different keys, nearly all of them rare. "
            "Put those keys within one object, or write the rows as svmlight."
        )
    groups = in_groups(rows(whole), rows_per_batch(len(types)), lambda record: record.size)
    source = Source(
        "table",
        "line" if read is _read_lines else "record",
        list(types),
        (_as_batch(group, types) for group in groups),
        records=lambda: (record.values for record in records()),
    )
    return export.describe(source, options)


def _read_lines(path: Path, encoding: str | None) -> Iterator[_Record]:
    decoder = json.JSONDecoder(object_pairs_hook=_without_repeats)
    for line, text in read_filled_lines(path, encoding):
        try:
            values = decoder.decode(text)
            _check_record(values, text)
        except (ValueError, RecursionError) as error:
            raise _refusal(line, error) from None
        yield _Record(line, len(text), values)


def _read_document(path: Path, encoding: str | None) -> Iterator[_Record]:
    """Yield the objects of an array, of a series, or of the only array in a lone object."""
    items = _read_items(path, encoding)
    first = list(islice(items, 2))
    if len(first) == 1 and not is_task(lone := first[0].values):
        arrays = [v for v in lone.values() if type(v) is list and {*map(type, v)} == {dict}]
        if len(arrays) == 1 and len(arrays[0]) > 1:
            size = first[0].size // len(arrays[0])
            yield from (_Record(n, size, values) for n, values in enumerate(arrays[0], 1))
            return
        if all(type(value) in (dict, list) for value in lone.values()):
            raise ValueError(
                "It is one object, and not an array with an object for each row. pandas writes "
                "such an array with orient='records'."
            )
    yield from chain(first, items)


def _read_items(path: Path, encoding: str | None) -> Iterator[_Record]:
    """Decode a block at a time, since a whole array is often one line."""
    decoder = json.JSONDecoder(object_pairs_hook=_without_repeats)
    with open_text(path, encoding) as file:
        text, start = file.read(BLOCK_CHARACTERS).removeprefix(BYTE_ORDER_MARK), 0

        def read_more() -> bool:
            nonlocal text, start
            block = file.read(max(BLOCK_CHARACTERS, len(text) - start))
            text, start = text[start:] + block, 0
            return bool(block)

        def take(marks: str) -> str:
            """Skip the spaces, and return the next character if it is one of these."""
            nonlocal start
            while not (found := _NOT_SPACE.search(text, start)):
                start = len(text)
                if not read_more():
                    return ""
            start = found.start()
            mark = found[0] if found[0] in marks else ""
            start += len(mark)
            return mark

        is_array, number = bool(take("[")), 0
        while not (is_array and take("]")):
            number += 1
            if is_array and number > 1 and not take(","):
                raise _refusal(number, ValueError("a comma or ] is missing"), "Record")
            if not take("") and start == len(text) and not is_array:
                return
            while True:
                try:
                    values, end = decoder.raw_decode(text, start)
                    values = {"text": values} if is_array and type(values) is str else values
                    _check_record(values, text[start:end])
                    break
                except json.JSONDecodeError as error:
                    if len(text) - start > limits.MAX_CHARACTERS:
                        cause = (
                            f"{error.msg}, within the limit of {limits.MAX_CHARACTERS:,} characters"
                        )
                        raise _refusal(number, ValueError(cause), "Record") from None
                    if not read_more():
                        raise _refusal(number, error, "Record") from None
                except (ValueError, RecursionError) as error:
                    raise _refusal(number, error, "Record") from None
            yield _Record(number, end - start, values)
            start = end
        if not take("") and start < len(text):
            raise ValueError("More follows the end of its array; join the arrays into one.")


def _check_record(values: Any, text: str) -> None:
    if not isinstance(values, dict):
        raise ValueError("it does not begin with {")
    if "\\ud" in text or "\\uD" in text:  # Half of a surrogate pair is no character.
        json.dumps(values, ensure_ascii=False).encode()


def _refusal(number: int, error: Exception, unit: str = "Line") -> ValueError:
    cause = getattr(error, "msg", None) or getattr(error, "reason", error)
    return ValueError(
        f"{unit} {number} is not one whole JSON object, as each row must be ({cause})."
    )


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    values = dict(pairs)
    if len(values) < len(pairs):
        raise ValueError("it has a key twice")
    return values


def _flattened(
    values: dict[str, Any], prefix: str, whole: Collection[str]
) -> Iterator[tuple[str, Any]]:
    for key, value in values.items():
        if isinstance(value, dict) and prefix + key not in whole:
            yield from _flattened(value, f"{prefix}{key}.", whole)
        else:
            yield prefix + key, value


def _find_columns(records: Iterator[_Record]) -> tuple[dict[str, Any], Counter[str], int]:
    """Return each key's type, the rows that have it, and the number of all rows.

    A new key follows its neighbour, so that a last label stays last.
    """
    kinds: dict[str, set[str]] = {}
    following: dict[str | None, str | None] = {None: None}
    counts, n_rows = Counter[str](), 0
    for record in records:
        previous = None
        for key, value in record.values.items():
            if key not in kinds:
                kinds[key] = set()
                following[key], following[previous] = following[previous], key
            if value is not None:
                kinds[key].add(_kind_of(value))
            previous = key
        counts.update(record.values.keys())
        n_rows += 1
        limits.check_width(len(kinds))

    # A null in place of an object is no column of its own.
    objects = {key.rpartition(".")[0] for key in kinds}
    types, name = {}, following[None]
    while name is not None:
        if found := kinds[name]:
            types[name] = next((t for held, t in _TYPES if found <= held), pa.large_string())
        elif name not in objects:
            types[name] = pa.large_string()
        name = following[name]
    return types, counts, n_rows


def _find_maps(counts: Counter[str], n_rows: int, wanted: Iterable[str]) -> set[str]:
    """Return the objects whose keys are data, such as users' names. Each stays one column."""
    children: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for key, count in counts.items():
        parts = key.split(".")
        for depth in range(1, len(parts)):
            siblings = children[".".join(parts[:depth])]
            siblings[parts[depth]] = max(siblings[parts[depth]], count)
    maps = {name for name, found in children.items() if _are_rare(found.values(), n_rows)}
    return {name for name in maps if not any(w.startswith(f"{name}.") for w in wanted)}


def _are_rare(counts: Collection[int], n_rows: int) -> bool:
    return len(counts) > MAX_RARE_KEYS and sum(counts) < MIN_FILLED * len(counts) * n_rows


def _kind_of(value: Any) -> str:
    if type(value) is int and abs(value) > 2**53:  # A float would lose digits.
        return "long" if abs(value) < 2**63 else "str"
    if type(value) is list:
        kinds = set(map(type, value))
        if not kinds <= {int, float} or any(type(v) is int and abs(v) > 2**53 for v in value):
            return "list"
        return "numbers" if float in kinds else "ints"
    return type(value).__name__


def _as_batch(records: list[_Record], types: dict[str, Any]) -> Batch:
    columns = [_column([r.values.get(key) for r in records], type_) for key, type_ in types.items()]
    return Batch(np.array([record.line for record in records]), columns)


def _column(values: list[Any], type_: Any) -> ArrowArray:
    if type_ != pa.large_string():
        return pa.array(values, type_)
    return text_column(
        [v if v is None or type(v) is str else json.dumps(v, ensure_ascii=False) for v in values]
    )
