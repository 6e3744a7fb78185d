"""Dividing --memory-limit among the batch in hand, the rows that are held, and the model."""

import math
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import pyarrow as pa

from csfm._base import memory_share, read_memory_limit
from csfm._native.errors import MemoryLimitError
from csfm.io import LabeledRowsDoNotFit, batch_bytes, batches_within

Result = TypeVar("Result")

BATCH_SHARE, ROWS_SHARE = 0.25, 0.3
SMALLEST_PART = 8_000_000  # Less would only be slow, and would sample small files.


@contextmanager
def small_batches(arguments: Namespace) -> Iterator[None]:
    limit = read_memory_limit(arguments.memory_limit)
    with batches_within(max(int(BATCH_SHARE * limit), SMALLEST_PART)):
        try:
            yield
        except LabeledRowsDoNotFit as error:
            needed = math.ceil(error.nbytes / ROWS_SHARE / 10**6)
            raise ValueError(
                f"The {error.n_rows:,} labeled rows do not fit in the memory limit, and none is "
                f"ever left out. Pass --memory-limit {needed}MB or more."
            ) from None


def room_for_rows(arguments: Namespace) -> float:
    if not (arguments.file.is_file() or arguments.file.is_dir()):
        return math.inf  # A pipe cannot be read again.
    return max(ROWS_SHARE * read_memory_limit(arguments.memory_limit), SMALLEST_PART)


def within_the_rest(arguments: Namespace, held_bytes: int, work: Callable[[], Result]) -> Result:
    """Run a model in what the file leaves of the limit, or in all of it if it needs that."""
    limit = read_memory_limit(arguments.memory_limit)
    pa.default_memory_pool().release_unused()
    # The allocators keep much of what a batch frees. A small file is a small batch.
    rest = limit - held_bytes - min(batch_bytes(), held_bytes)
    token = memory_share.set(max(rest, math.ceil((1 - BATCH_SHARE - ROWS_SHARE) * limit)))
    try:
        return work()
    except MemoryLimitError:
        pass
    finally:
        memory_share.reset(token)
    return work()
