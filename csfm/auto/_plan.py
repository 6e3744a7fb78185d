"""How many rows a fit can learn from within its memory limit."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from csfm._base import Labels, Plan
from csfm._native.errors import MemoryLimitError
from csfm.auto._diagnostics import diagnostics_bytes
from csfm.auto._self_training import self_training_bytes
from csfm.auto._sources import SourceColumns
from csfm.auto._space import MAX_AXIS_ROWS, MAX_SAMPLE_ROWS, N_SPARE_AXES, WIDEST_COVARIANCE
from csfm.auto.views._view import Budget
from csfm.auto.views._views import views_of
from csfm.encoders import EncodedSizes, EncodingSpec, Size, are_equal

MIN_ROWS, FULL_SCALE = 200, 12_000
LARGEST_BLOCK = 2**28
MAX_ENTRIES = 2**31 - 2**24  # The core numbers a sparse matrix's entries, and a graph's, in int32.
MAX_TAUGHT_ROWS = 10_000  # whose guesses teach the views
BYTES_A_ROW_OF_X = 24  # Its code, its prediction, and the shuffle.


@dataclass(frozen=True)
class Input:
    """X, checked, and how it will be encoded."""

    X: Any
    spec: EncodingSpec
    footprint: EncodedSizes
    answers: SourceColumns | None


@dataclass(frozen=True)
class Job(Input):
    """A fit's input, and its plan."""

    plan: Plan
    budget: Budget
    class_names: list[str] | None = None


def make_plan(
    footprint: EncodedSizes,
    labels: Labels | None,
    max_rows: int | None,
    limit: int,
    n_sources: int = 0,
) -> tuple[Plan, Budget]:
    """Shrink every size together, in coarse steps, so that a few more labels seldom change any.

    The number of labels never shrinks.
    """
    n_all = len(footprint.row_bytes)
    n_usable = n_all if labels is None else int(np.count_nonzero(labels.weights))
    n_labeled, n_classes = (2, 2) if labels is None else (labels.n_labeled, labels.n_classes)
    longest = max(32, *(size.entries or 0 for size in footprint.sizes))
    max_pool = min(n_usable, max_rows or n_usable, int(MAX_ENTRIES / longest))
    largest_row = int(footprint.row_bytes[: 1 if are_equal(footprint.row_bytes) else None].max())
    scale, min_scale = max(max_pool, FULL_SCALE), max(MIN_ROWS, 2 * n_classes)
    all_bytes = (largest_row + 4000) * n_all
    row_bytes = BYTES_A_ROW_OF_X + 4 * n_classes * (labels is not None and labels.codes.ndim == 2)
    while True:
        budget = Budget(
            n_rows=min(max_pool, scale),
            n_labels=min(n_labeled, max(max_rows or n_labeled, FULL_SCALE)),
            n_classes=n_classes,
            n_axes=int(np.clip(scale // 12, 24, 128)),
            max_solved=int(np.clip(scale // 4, 100, 3000)),
            max_in_a_tree=min(2 * scale // 3, 8000),
            block_bytes=max(largest_row, min(LARGEST_BLOCK, 2500 * scale, all_bytes)),
        )
        n_taught = min(budget.n_rows, MAX_TAUGHT_ROWS) if n_sources else 0
        counted = replace(budget, n_labels=budget.n_labels + n_taught)
        guess_bytes = (
            (budget.n_rows + counted.n_labels) * 32 * (n_sources + n_classes) * bool(n_sources)
        )
        nbytes = int(_nbytes(footprint, counted, largest_row) + guess_bytes + row_bytes * n_all)
        if nbytes <= limit:
            rows = "all rows" if budget.n_rows == n_usable else f"{budget.n_rows:,} rows"
            return Plan(f"views on {rows}", nbytes, budget.n_rows), budget
        if scale <= min_scale:
            raise MemoryLimitError(limit, nbytes)
        scale = max(min_scale, int(0.85 * scale))


def scored_row_bytes(n_classes: int) -> int:
    """What scoring a row takes, beyond encoding it: its point, its neighbours and its scores."""
    return 1500 + 28 * n_classes


def _nbytes(footprint: EncodedSizes, budget: Budget, largest_row: int) -> float:
    n, n_labels, n_classes = budget.n_rows, budget.n_labels, budget.n_classes
    kept, passing, n_views = 2.0**20 + 2 * largest_row + footprint.fixed_bytes, 0.0, 0
    for size in footprint.sizes:
        a_row = 4 * size.width if size.entries is None else 8 * size.entries + 4
        n_axes = min(size.width, budget.n_axes)
        kept += (n + n_labels) * a_row + 4 * n_axes * (size.width + min(n, MAX_SAMPLE_ROWS))
        passing = max(passing, n * a_row, _axes_bytes(size, budget, a_row))
        for view in views_of(size.kind, size.entries is not None):
            if n_labels < view.min_labels:
                continue
            view_kept, view_passing = view.nbytes(size, budget)
            kept, passing, n_views = kept + view_kept, max(passing, view_passing), n_views + 1
    kept += n * (24 + 4 * n_classes) + n_labels * (48 + 8 * n_classes * (n_views + 1))
    passing += 64 * n_labels * n_classes
    calibrating = (16 * n_views * n_labels + 40 * min(n, calibration_rows(n_classes))) * n_classes
    finishing = calibrating + self_training_bytes(budget, n_views)
    return kept + max(passing, finishing, diagnostics_bytes(budget, n_views)) + budget.block_bytes


def calibration_rows(n_classes: int) -> int:
    return max(4096, 2**18 // n_classes)


def _axes_bytes(size: Size, budget: Budget, a_row: float) -> float:
    n, n_axes = min(budget.n_rows, MAX_AXIS_ROWS), budget.n_axes + N_SPARE_AXES
    if size.entries is None and size.width <= WIDEST_COVARIANCE:
        return (48 * size.width + 32 * min(n, 512)) * size.width + 20 * min(
            n, MAX_SAMPLE_ROWS
        ) * n_axes
    return 2 * n * a_row + n_axes * (
        12 * n + 8 * size.width + 48 * n_axes + 32 * min(max(n, size.width), 512)
    )
