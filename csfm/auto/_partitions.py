"""The rows that an AutoClassifier brings together from Dask partitions."""

from typing import Any

import numpy as np

from csfm._base import Indices, Labels, first_row
from csfm._native.errors import MemoryLimitError
from csfm.auto._learning import choose_labeled
from csfm.auto._plan import FULL_SCALE, MIN_ROWS

SHARE_OF_LIMIT = 0.25


def choose_gathered(X: Any, labels: Labels, max_rows: int | None, limit: int, seed: int) -> Indices:
    """Return, in order, the labeled rows and a sample of the others."""
    row = first_row(X)
    if hasattr(row, "memory_usage"):
        row_bytes = row.memory_usage(deep=True).sum()
    else:
        row_bytes = row.nbytes if isinstance(row, np.ndarray) else 12 * row.nnz
    room = max(int(SHARE_OF_LIMIT * limit / (row_bytes + 8)), MIN_ROWS, 2 * labels.n_classes)
    wanted = max_rows or room
    labeled = choose_labeled(labels, max(max_rows or len(labels.codes), FULL_SCALE), seed)
    if len(labeled) > room // 2:  # A label is never left out to meet the limit.
        raise MemoryLimitError(
            limit, int(2 * (len(labeled) + 1) * (row_bytes + 8) / SHARE_OF_LIMIT)
        )
    others = np.flatnonzero(~labels.is_labeled & (labels.weights > 0))
    count = min(len(others), wanted, room - len(labeled))
    return np.union1d(labeled, np.random.default_rng(seed).choice(others, count, replace=False))
