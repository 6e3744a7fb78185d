"""What every reader gives: the file's own columns as Arrow arrays, a batch of rows at a time."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any, Literal, TypeAlias, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp

from csfm._base import Indices
from csfm.io._formulas import unescaped

# A batch ends at whichever of these it reaches first.
BATCH_ROWS, BATCH_CELLS, BATCH_CHARACTERS = 10_000, 2_000_000, 20_000_000
ROW_CELLS = 4  # What a row itself costs, in cells.
# The most that such a batch takes between the parser and the writer.
BATCH_BYTES = 400_000_000
_room: ContextVar[float] = ContextVar("room", default=math.inf)

# A spreadsheet's column may mix types, so each of its cells is one of these.
SHEET_CELL = pa.struct(
    {
        "text": pa.large_string(),
        "number": pa.float64(),  # if it is a number, or the seconds of a duration
        "stored": pa.string(),  # as the sheet stores it, if it is not text
        "stored_type": pa.string(),  # "n" for a number, date or duration, "b" for true or false
        "number_format": pa.string(),
    }
)

IDENTIFIER = "an identifier"  # a reason to leave a column out

SourceKind: TypeAlias = Literal["table", "sparse", "sequences"]
ArrowArray: TypeAlias = Any  # an Arrow array
Item = TypeVar("Item")


@dataclass(frozen=True)
class Batch:
    lines: Indices  # the line, row or record at which the user finds each row, from 1
    columns: list[ArrowArray]  # exactly as in the file, and of the same types in every batch
    features: Any = None  # a sparse matrix or a list of sequences; a table's are in its columns
    labels: ArrowArray = None  # when the format has a place for them


@dataclass(frozen=True)
class Source:
    kind: SourceKind
    unit: str  # what `Batch.lines` counts
    header: list[str]  # as in the file
    batches: Iterable[Batch]
    is_named: bool = True  # False if the header is made up from the columns' positions
    has_header_row: bool = False  # whether it was taken from among the rows
    label_index: int | None = None  # the column that the format sets aside for labels
    fixes_labels: bool = False  # whether no other column can hold them
    left_out: Mapping[str, str] = field(default_factory=dict)  # what is no feature, and why
    kinds: Mapping[str, str] = field(default_factory=dict)  # of the columns that the format knows
    declared_classes: Collection[str] = ()
    # Yields each row as its format holds it, for an output that keeps what no column has.
    records: Callable[[], Iterator[Any]] | None = None
    questions: Mapping[str, str] = field(default_factory=dict)  # Label Studio's, and their subjects
    format: str = ""
    delimiter: str | None = None  # of a CSV file
    has_byte_order_mark: bool = False
    schema_metadata: dict[bytes, bytes] = field(default_factory=dict)
    folder: Path | None = None  # from which the paths in its cells start
    first_batch: Callable[[], Batch] = field(default=lambda: Batch(np.zeros(0, np.int64), []))

    @cached_property
    def names(self) -> list[str]:
        """The names by which columns are known: without padding, never blank, and all different.

        A repeated name is numbered as pandas does it, so that a model from Python finds it.
        """
        pairs = zip(self.header, numbered_names(len(self.header)), strict=True)
        names = [" ".join(unescaped(written).split()) or name for written, name in pairs]
        taken, repeats = set(names), Counter[str]()
        for index, name in enumerate(names):
            while repeats[name] and names[index] in taken:
                names[index] = f"{name}.{repeats[name]}"
                repeats[name] += 1
            repeats[name] = repeats[name] or 1
            taken.add(names[index])
        return names


def numbered_names(count: int) -> list[str]:
    return [f"column {index + 1}" for index in range(count)]


@contextmanager
def batches_within(nbytes: int) -> Iterator[None]:
    """Have every reader and writer make its batches small enough for so much memory."""
    token = _room.set(nbytes)
    try:
        yield
    finally:
        _room.reset(token)


def room_for_batches() -> float:
    return _room.get()


def batch_bytes() -> int:
    return int(min(_room.get(), BATCH_BYTES))


def rows_per_batch(n_columns: int, row_size: float = 0) -> int:
    """``row_size`` is the characters or bytes of a typical row, where that is known."""
    max_count = min(BATCH_CELLS / (n_columns + ROW_CELLS), BATCH_CHARACTERS / max(row_size, 1))
    return max(1, min(BATCH_ROWS, int(max_count * batch_bytes() / BATCH_BYTES)))


def next_group(
    items: Iterator[Item], max_count: int, size_of: Callable[[Item], int], share: float = 1.0
) -> list[Item]:
    """Take so many items, or fewer if their sizes add up to that share of BATCH_CHARACTERS."""
    group, total, max_size = [], 0, share * BATCH_CHARACTERS
    for item in items:
        group.append(item)
        total += size_of(item)
        if len(group) == max_count or total >= max_size:
            break
    return group


def in_groups(
    items: Iterable[Item], max_count: int, size_of: Callable[[Item], int]
) -> Iterator[list[Item]]:
    remaining = iter(items)
    while group := next_group(remaining, max_count, size_of, batch_bytes() / BATCH_BYTES):
        yield group


def text_column(texts: Iterable[str | None]) -> ArrowArray:
    return pa.array(texts, pa.large_string())


def text_bytes(column: ArrowArray) -> Any:
    """Return the bytes of each row's text, which a dictionary stores once for all its rows."""
    if pa.types.is_dictionary(column.type):
        lengths = pa.array(np.zeros(len(column.dictionary)) + text_bytes(column.dictionary))
        return lengths.take(column.indices).fill_null(0).to_numpy()
    texts = column.field("text") if column.type == SHEET_CELL else column
    is_text = texts.type in (pa.string(), pa.large_string())
    return pc.binary_length(texts).fill_null(0).to_numpy() if is_text else 0


def join(batches: Sequence[Batch]) -> Batch:
    """Return all the rows as one batch."""
    return Batch(
        np.concatenate([batch.lines for batch in batches]),
        [_join_parts(parts) for parts in zip(*(batch.columns for batch in batches), strict=True)],
        _join_parts([batch.features for batch in batches]),
        _join_parts([batch.labels for batch in batches]),
    )


def _join_parts(parts: Sequence[Any]) -> Any:
    if parts[0] is None or len(parts) == 1:
        return parts[0]
    if isinstance(parts[0], list):
        return list(chain.from_iterable(parts))
    if not sp.issparse(parts[0]):
        return pa.concat_arrays(parts)
    width = max(part.shape[1] for part in parts)
    for part in parts:
        part.resize(part.shape[0], width)
    return sp.vstack(parts, format="csr")


@contextmanager
def reading_as(description: str) -> Iterator[None]:
    """Blame the file for whatever a library raises on it; each has many kinds of error."""
    try:
        yield
    except (MemoryError, Warning):
        raise
    except Exception as error:
        raise ValueError(f"The file cannot be read as {description}: {error}") from None
