"""The memory that a model needs for some rows, and cutting rows into blocks that fit a limit."""

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

from csfm._base import Array
from csfm._native.errors import MemoryLimitError

# Larger blocks of rows gain no speed.
BLOCK_BYTES = 32 * 2**20


@dataclass(frozen=True)
class RowBytes:
    """Bytes for each row, and for each of its entries: a document's words, a sequence's symbols."""

    row: int = 0
    entry: int = 0

    def __add__(self, other: Self) -> Self:
        return type(self)(self.row + other.row, self.entry + other.entry)

    def of(self, n_rows: int, n_entries: int) -> int:
        return self.row * n_rows + self.entry * n_entries


@dataclass(frozen=True)
class MapShape:
    """The sizes of a csfm_feature_map, from which the core tells what its passes allocate."""

    n_features: int = 0
    n_draws: int = 1
    scratch_bytes: int = 0


@dataclass(frozen=True)
class Footprint:
    fixed_bytes: int  # the parameters, and the buffers of a pass over any block of the rows
    held: RowBytes  # while the rows are encoded
    copied: RowBytes = RowBytes()  # for a copy of their data
    written_out: RowBytes = RowBytes()  # while their expected features or scores are written out
    fit_bytes: int = 0  # more, while the model is fitted and no row is encoded
    fitted: RowBytes = RowBytes()
    model_bytes: int = 0  # for another copy of the fitted model
    feedback_bytes: int = 0  # more, in a round of feedback
    fed_back: RowBytes = RowBytes()
    shape: MapShape = MapShape()
    starts: Array | None = None  # of each row's entries, and their end; None for a table

    def n_entries(self, first_row: int, end_row: int) -> int:
        return 0 if self.starts is None else int(self.starts[end_row] - self.starts[first_row])


def row_blocks(
    data: Any, footprint: Footprint, memory_limit: int, extra: RowBytes, extra_bytes: int = 0
) -> Iterator[Any]:
    """Cut data into blocks of rows that fit the limit, by each row's own size."""
    cost, n_rows = footprint.held + footprint.copied + extra, data.shape[0]
    fixed_bytes = footprint.fixed_bytes + extra_bytes
    room = memory_limit - fixed_bytes

    def bytes_before(row: int) -> int:
        return cost.of(row, footprint.n_entries(0, row))

    # The other half is left for the caller's own arrays.
    block_bytes, start = min(room // 2, BLOCK_BYTES), 0
    if bytes_before(n_rows) <= block_bytes:
        yield data
        return
    longest = 0 if footprint.starts is None else longest_row(footprint.starts)
    if room < cost.of(1, longest):
        raise MemoryLimitError(memory_limit, fixed_bytes + cost.of(1, longest))
    while start < n_rows:
        ends = range(start + 1, n_rows + 1)
        end = start + max(
            1, bisect_right(ends, bytes_before(start) + block_bytes, key=bytes_before)
        )
        yield data[start:end]
        start = end


def longest_row(starts: Array) -> int:
    return int((starts[1:] - starts[:-1]).max(initial=0))
