"""The pool: the rows that a fit learns from, and all that it learns from them without labels."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from csfm._base.arrays import Array, Floats, Indices, Mask, Matrix, join_blocks
from csfm._native.runtime import Context
from csfm.auto._space import Space
from csfm.auto.views._view import Budget, EncodedRows, FeatureView, View
from csfm.auto.views._views import views_of
from csfm.encoders._encoding import are_equal, cut_blocks, take
from csfm.encoders._spec import EncodingSpec

N_FEATURES_A_VIEW = 32


@dataclass(frozen=True)
class PlacedView:
    view: View
    encoding: int
    description: str


class Pool:
    """It depends on no label, so a refit with more of them can use it again."""

    def __init__(
        self,
        context: Context,
        X: Any,
        spec: EncodingSpec,
        rows: Indices,
        row_bytes: Indices,
        budget: Budget,
        seed: int,
    ) -> None:
        self.rows, self.seed = rows, seed
        self._by_row = np.argsort(rows)
        self._block_bytes = budget.block_bytes
        self.encoder = spec.fit(context, X, rows, row_bytes, budget.block_bytes)
        self.spaces: list[Space] = []
        self.views: list[PlacedView] = []
        for index, encoding in enumerate(self.encoder.encodings):
            encoded = self._encode(context, X, rows, row_bytes, index)
            space = Space(context, encoded, budget.n_axes, seed)
            for view in views_of(encoding.kind, space.is_sparse):
                description = view.description.format(encoding.name)
                self.views.append(
                    PlacedView(view(context, space, budget, seed), index, description)
                )
                context.advance()
            self.spaces.append(space.settled())

    @property
    def row_bytes(self) -> int:
        """What a copy of the mean row takes, in all the encodings."""
        cells = [2 * s.encoded.nnz if s.is_sparse else s.encoded.size for s in self.spaces]
        return 4 * sum(cells) // len(self.rows)

    def places(self, rows: Indices) -> Indices:
        """Return where rows of X lie in the pool, or -1."""
        nearest = self.rows.searchsorted(rows, sorter=self._by_row).clip(max=len(self.rows) - 1)
        places = self._by_row[nearest]
        return np.where(self.rows[places] == rows, places, -1)

    def batches_at(self, places: Indices | slice) -> list[EncodedRows]:
        """Return some of the pool's rows, in each encoding."""
        return [EncodedRows(space.encoded[places], places) for space in self.spaces]

    def batches_of(
        self, context: Context, X: Any, rows: Indices, row_bytes: Indices
    ) -> list[EncodedRows]:
        """Return any rows of X, in each encoding."""
        if (places := self.places(rows)).min(initial=0) >= 0:
            return self.batches_at(places)
        indices = range(len(self.spaces))
        return [EncodedRows(self._encode(context, X, rows, row_bytes, index)) for index in indices]

    def embed(
        self, context: Context, batches: list[EncodedRows], weights: Floats | None = None
    ) -> Array:
        """Return features of the rows that mix the views, equally unless weights are given."""
        parts, shares = [], []
        for number, placed in enumerate(self.views):
            if isinstance(placed.view, FeatureView):
                features = placed.view.features(context, batches[placed.encoding])
                parts.append(features[:, :N_FEATURES_A_VIEW].copy())
                shares.append(1.0 if weights is None else weights[number])
        for part, share in zip(parts, shares, strict=True):
            part *= np.sqrt(share / sum(shares))
        return np.hstack(parts)

    def _encode(
        self, context: Context, X: Any, rows: Indices, row_bytes: Indices, index: int
    ) -> Matrix:
        def blocks() -> Iterator[Matrix]:
            for block in cut_blocks(row_bytes[rows], self._block_bytes):
                encoded = self.encoder.encode(context, take(X, rows[block]), index)
                # A sparse block's arrays have room for entries that were dropped.
                yield encoded.copy() if sp.issparse(encoded) else encoded

        return join_blocks(blocks(), len(rows))


def choose_rows(row_bytes: Indices, is_usable: Mask | None, count: int, seed: int) -> Indices:
    """Return rows at random and in a random order, with their share of the long ones."""
    rng = np.random.default_rng(seed)
    rows = rng.permutation(len(row_bytes))
    if is_usable is not None:
        rows = rows[is_usable[rows]]
    if count == len(rows) or are_equal(row_bytes):
        return rows[:count].copy()
    rows = rows[np.argsort(row_bytes[rows], kind="stable")]
    return rng.permutation(rows[((np.arange(count) + 0.5) * (len(rows) / count)).astype(int)])
