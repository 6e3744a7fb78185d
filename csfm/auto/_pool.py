"""The pool: the rows that a fit learns from, and all that it learns from them without labels."""

from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from csfm._base import Array, Indices, Mask, Matrix, join_blocks
from csfm._native.runtime import Context
from csfm.auto._sources import Sources
from csfm.auto._space import Space
from csfm.auto.views._view import Budget, EncodedRows, FeatureView, View
from csfm.auto.views._views import views_of
from csfm.encoders import ENCODINGS, RANKS, Encoder, EncodingSpec, are_equal, cut_blocks, take

N_FEATURES_A_VIEW = 32
# A table counts as wholly noisy once flags hold this share of its variance, unless it is far
# wider than a survey.
NOISY_FLAG_SHARE, WIDEST_NOISY_TABLE = 0.6, 60


@dataclass(frozen=True)
class PoolMember:
    view: View
    encoding: int
    description: str
    log_prior: float
    noisiness: float = 0  # of the table that it reads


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
        self.sources: Sources | None = None
        self.extended: tuple[Any, Any] | None = None  # what the last fit added to it, by a key
        self.spaces: list[Space] = []
        self.views: list[PoolMember] = []
        for index, encoding in enumerate(self.encoder.encodings):
            encoded = self._encode(context, X, rows, row_bytes, index)
            space = Space(context, encoded, budget.n_axes, seed)
            for view in views_of(encoding.kind, space.is_sparse):
                description = view.description.format(encoding.name)
                built = view(context, space, budget, seed)
                self.views.append(PoolMember(built, index, description, view.log_prior))
                context.advance()
            self.spaces.append(space.settled())
        self._allow_for_noise()

    def with_views(self, views: list[PoolMember]) -> Self:
        extended = copy(self)
        extended.views, extended.extended = self.views + views, None
        return extended

    def with_sources(self, context: Context, X: Any, sources: Sources, row_bytes: Indices) -> Self:
        """Return a copy whose last encoding is that of the guesses."""
        extended = self.with_views([])
        extended.sources = sources
        encoded = extended._encode(context, X, self.rows, row_bytes, len(self.spaces))
        extended.spaces = [*self.spaces, Space(context, encoded, 0, self.seed).settled()]
        return extended

    @property
    def row_bytes(self) -> int:
        """What a copy of the mean row takes, in all the encodings."""
        cells = [2 * s.encoded.nnz if s.is_sparse else s.encoded.size for s in self.spaces]
        return 4 * sum(cells) // len(self.rows)

    def find(self, rows: Indices) -> Indices:
        """Return where rows of X lie in the pool, or -1."""
        nearest = self.rows.searchsorted(rows, sorter=self._by_row).clip(max=len(self.rows) - 1)
        indices = self._by_row[nearest]
        return np.where(self.rows[indices] == rows, indices, -1)

    def batches_at(self, indices: Indices | slice) -> list[EncodedRows]:
        """Return some of the pool's rows, in each encoding."""
        return [EncodedRows(space.encoded[indices], indices) for space in self.spaces]

    def batches_of(
        self, context: Context, X: Any, rows: Indices, row_bytes: Indices
    ) -> list[EncodedRows]:
        """Return any rows of X, in each encoding."""
        if (found := self.find(rows)).min(initial=0) >= 0:
            return self.batches_at(found)
        indices = range(len(self.spaces))
        return [EncodedRows(self._encode(context, X, rows, row_bytes, index)) for index in indices]

    def embed(
        self, context: Context, batches: list[EncodedRows], weights: dict[str, float] | None = None
    ) -> Array:
        """Return features of the rows that mix the views, by their weights and also equally."""
        parts, shares = [], []
        for member in self.views:
            if isinstance(member.view, FeatureView):
                features = member.view.features(context, batches[member.encoding])
                parts.append(features[:, :N_FEATURES_A_VIEW].copy())
                shares.append((weights or {}).get(member.description, 0) + 1 / len(self.views))
        for part, share in zip(parts, shares, strict=True):
            part *= np.sqrt(share / sum(shares))
        return np.hstack(parts)

    def embed_finely(
        self, context: Context, batches: list[EncodedRows], weights: dict[str, float] | None = None
    ) -> Array:
        """Add the topics and embeddings themselves, which tell many small classes apart.

        Texts could be read back from these features, so no model stores them.
        """
        features, encodings = self.embed(context, batches, weights), self.encoder.encodings
        if not self.fine_encodings:
            return features
        views = [member for member in self.views if encodings[member.encoding] not in ENCODINGS]
        share = sum((weights or {}).get(p.description, 0) + 1 / len(self.views) for p in views)
        parts = [features]
        for index in self.fine_encodings:
            space = self.spaces[index]
            variance = space.variances.sum() * len(self.fine_encodings)
            points = (batches[index].rows - space.mean) @ space.axes
            parts.append(points * np.float32(np.sqrt(share / (variance + 1e-9))))
        return np.hstack(parts)

    @property
    def fine_encodings(self) -> list[int]:
        kinds = [encoding.kind for encoding in self.encoder.encodings]
        return [index for index, kind in enumerate(kinds) if kind in ("topics", "embedding")]

    def _allow_for_noise(self) -> None:
        """Surveys and customer records have many flags, overlapping classes and little geometry.

        Few labels cannot show that, so it moves the prior among the table's views.
        """
        if ENCODINGS[RANKS] not in (encodings := self.encoder.encodings):
            return
        noisiness = measure_noisiness(self.spaces[RANKS].encoded[:1000])
        views = [member for member in self.views if encodings[member.encoding] in ENCODINGS]
        before = np.exp([member.log_prior for member in views])
        after = before * np.exp([noisiness * member.view.noisy_log_prior for member in views])
        self.views[: len(views)] = [
            replace(member, log_prior=float(log_prior), noisiness=noisiness)
            for member, log_prior in zip(
                views, np.log(after * before.sum() / after.sum()), strict=True
            )
        ]

    def _encode(
        self, context: Context, X: Any, rows: Indices, row_bytes: Indices, index: int
    ) -> Matrix:
        def blocks() -> Iterator[Matrix]:
            for block in cut_blocks(row_bytes[rows], self._block_bytes):
                encoded = encode(context, self.encoder, self.sources, take(X, rows[block]), index)
                # A sparse block's arrays have room for entries that were dropped.
                yield encoded.copy() if sp.issparse(encoded) else encoded

        return join_blocks(blocks(), len(rows))


def encode(
    context: Context, encoder: Encoder, sources: Sources | None, X: Any, index: int
) -> Matrix:
    """The guesses' encoding comes after those of the other columns."""
    if sources is not None and index == len(encoder.encodings):
        return sources.encode(X)
    return encoder.encode(context, X, index)


def measure_noisiness(ranks: Array) -> float:
    """Return a number from 0, for a table of measurements, to 1, for one that is mostly flags."""
    variances = ranks.var(axis=0, dtype=np.float64) + 1e-12
    is_flag = ((ranks == ranks.min(axis=0)) | (ranks == ranks.max(axis=0))).all(axis=0)
    width = variances.sum() ** 2 / (variances @ variances)
    share = variances[is_flag].sum() / variances.sum()
    return float(min(share / NOISY_FLAG_SHARE, 1) / (1 + (width / WIDEST_NOISY_TABLE) ** 4))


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
