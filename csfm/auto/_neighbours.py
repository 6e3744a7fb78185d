"""Indexes for finding nearest neighbours among dense or sparse points."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import scipy.sparse as sp

from csfm._base import Array, Codes, Indices, Matrix, Stored
from csfm._native import pairwise
from csfm._native.runtime import Context

MAX_EXACT_POINTS = 4096
CELLS_A_QUERY = 10
ENTRIES_A_QUERY = 8000
N_LLOYD_STEPS, POINTS_A_CENTRE = 4, 40


@dataclass(frozen=True)
class CellIndex(Stored):
    """Dense points, sorted by their nearest centre. A query searches `effort` of these cells."""

    points: Array
    centres: Array
    starts: Codes
    effort: int

    _caches = ("native",)

    @classmethod
    def sort(
        cls, context: Context, points: Array, n_cells: int, max_size: int | None = None
    ) -> tuple[Self, Indices]:
        """Return the index and the points' numbers in its order, keeping at most `max_size` a cell.

        The points must come in a random order.
        """
        centres = find_centres(context, points[: POINTS_A_CENTRE * n_cells + 1000], n_cells)
        cells = pairwise.search_all(context, centres, points, 1)[0].ravel()
        order, sizes = np.argsort(cells, kind="stable"), np.bincount(cells, minlength=len(centres))
        if max_size is not None:
            order = order[
                np.arange(len(order)) - np.repeat(sizes.cumsum() - sizes, sizes) < max_size
            ]
            sizes = sizes.clip(max=max_size)
        starts = np.cumsum([0, *sizes], dtype=np.int32)
        return cls(points[order], centres, starts, CELLS_A_QUERY), order

    @cached_property
    def native(self) -> pairwise.Index:
        return pairwise.Index.of_cells(self.points, self.centres, self.starts, self.effort)


@dataclass(frozen=True)
class InvertedIndex(Stored):
    """Sparse points. A query reads about `effort` of the largest entries in its own columns."""

    points: Matrix
    effort: int

    _caches = ("native",)

    @cached_property
    def native(self) -> pairwise.Index:
        points = self.points
        squares = type(points)((points.data**2, points.indices, points.indptr), points.shape)
        squared_norms = squares @ np.ones(points.shape[1], np.float32)
        del squares
        lists = points.T.tocsr()
        # Two stable sorts of small integers, which NumPy does by radix.
        scale = 65535 / max(np.abs(lists.data).max(initial=0), 1e-30)
        order = np.argsort(~(np.abs(lists.data) * scale).astype(np.uint16), kind="stable")
        numbers = np.arange(lists.shape[0], dtype=np.min_scalar_type(lists.shape[0]))
        order = order[np.argsort(np.repeat(numbers, np.diff(lists.indptr))[order], kind="stable")]
        lists.data, lists.indices = lists.data[order], lists.indices[order]
        return pairwise.Index.of_columns(points, lists, squared_norms, self.effort)


def build_index(context: Context, points: Matrix) -> tuple[CellIndex | InvertedIndex, Indices]:
    """Return an index of points that come in a random order, and their numbers in its order."""
    n_points = points.shape[0]
    if sp.issparse(points):
        return InvertedIndex(points, ENTRIES_A_QUERY), np.arange(n_points)
    n_cells = 1 if n_points <= MAX_EXACT_POINTS else round(1.5 * n_points**0.5)
    return CellIndex.sort(context, points, n_cells)


def find_centres(context: Context, points: Array, count: int) -> Array:
    """Run a few steps of k-means from the first points, and drop the centres that none is near."""
    centres = points[:count].copy()
    for _ in range(N_LLOYD_STEPS if count > 1 else 0):
        nearest = pairwise.search_all(context, centres, points, 1)[0].ravel()
        _, cells, sizes = np.unique(nearest, return_inverse=True, return_counts=True)
        shares = (1 / sizes[cells]).astype(np.float32)
        centres = pairwise.multiply(
            context, sp.csr_array((shares, (cells, np.arange(len(cells))))), points
        )
    return centres
