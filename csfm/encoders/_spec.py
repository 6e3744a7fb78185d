"""What is settled about the encoding of some input before anything is learned from its rows."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

import numpy as np

from csfm._base import Indices
from csfm._native.runtime import Context
from csfm.encoders._counts import CountEncoder
from csfm.encoders._embeddings import Embedder, EmbeddingEncoder
from csfm.encoders._encoding import EncodedSizes, Size, take
from csfm.encoders._images import as_images
from csfm.encoders._kinds import LEFT_OUT
from csfm.encoders._mixed import MixedEncoder, Part
from csfm.encoders._prose import ProseEncoder
from csfm.encoders._sequences import SequenceEncoder, count_strands
from csfm.encoders._tables import NUMERIC_KINDS, ColumnsEncoder, column_of, name_of
from csfm.encoders._values import as_cells, as_texts
from csfm.encoders._vectors import VectorEncoder

# An encoder has `encodings`, `row_bytes(X)`, `find_blank_rows(X)`, `describe_changes(X)`, and
# `encode(context, X, index)`, whose float32 rows each depend on one row of X alone.
Encoder: TypeAlias = ColumnsEncoder | MixedEncoder | CountEncoder | SequenceEncoder

WIDEST_SUMMARY = 2048  # of sequences
# The kinds of column that have a separate encoder, and how their cells are read.
READERS: dict[str, Callable[[Any], list[Any]]] = {
    "prose": as_texts,
    "sequence": as_texts,
    "image": as_images,
    "vector": as_cells,
}


@dataclass(frozen=True)
class EncodingSpec:
    form: Literal["table", "counts", "sequences"]
    kinds: tuple[str, ...] = ()  # of a table's columns
    models: dict[str, list[Embedder]] = field(default_factory=dict)  # by kind of column
    both_strands: bool = False

    def footprint(self, X: Any) -> EncodedSizes:
        if self.form == "counts":
            return CountEncoder.footprint(X)
        if self.form == "sequences":
            return SequenceEncoder.footprint(X, count_strands(X, self.both_strands))
        table = ColumnsEncoder.footprint(X, self.kinds)
        if not (columns := self._columns_with_parts()):
            return table
        by_column = [self._footprints(X, column) for column in columns]
        parts = [footprint for footprints in by_column for footprint in footprints]
        has_plain = any(kind in (*NUMERIC_KINDS, "category") for kind in self.kinds)
        sizes = [size for part in [table] * has_plain + parts for size in part.sizes]
        if has_plain + len(columns) > 1:
            lasts = (footprints[-1].sizes[-1] for footprints in by_column)
            width = sum(s.width if s.entries is None else WIDEST_SUMMARY for s in lasts)
            sizes.append(Size("embedding", table.sizes[0].width + width))
        row_bytes = sum((part.row_bytes for part in parts), table.row_bytes)
        return EncodedSizes(tuple(sizes), row_bytes, sum(part.fixed_bytes for part in parts))

    def fit(
        self, context: Context, X: Any, rows: Indices, row_bytes: Indices, nbytes: int
    ) -> Encoder:
        """Learn from the first of these rows, which are in a random order, within ``nbytes``."""
        n_sampled = max(2, int(np.cumsum(row_bytes[rows]).searchsorted(nbytes, "right")))
        sample = take(X, rows[:n_sampled])
        if self.form == "counts":
            return CountEncoder.fit(X, sample)
        if self.form == "sequences":
            return SequenceEncoder.fit(X, sample, count_strands(X, self.both_strands))
        if not (columns := self._columns_with_parts()):
            return ColumnsEncoder.fit(X, sample, self.kinds)

        # The plain columns take little room, so they learn from more rows.
        n_plain = nbytes // int(ColumnsEncoder.footprint(sample, self.kinds).row_bytes[0])
        table = ColumnsEncoder.fit(X, take(X, rows[: max(n_sampled, n_plain)]), self.kinds)
        is_alone = sum(kind not in LEFT_OUT for kind in self.kinds) == 1
        parts = []
        for column in columns:
            kind = self.kinds[column]
            cells = READERS[kind](column_of(X, column))
            suffix = "" if is_alone else f" of {name_of(X, column)!r}"
            shuffled = take(cells, rows)
            if kind == "sequence":
                n_strands = count_strands(cells, self.both_strands)
                kmers = SequenceEncoder.fit(cells, shuffled[:n_sampled], n_strands)
                parts.append(Part(column, suffix, kmers))
            if kind == "vector":
                parts.append(Part(column, suffix, VectorEncoder.fit(shuffled)))
            if kind == "prose":
                parts.append(Part(column, suffix, ProseEncoder.fit(context, shuffled, nbytes)))
            if models := self.models.get(kind):
                parts.append(Part(column, suffix, EmbeddingEncoder.fit(context, models, shuffled)))
        return MixedEncoder(table, tuple(parts))

    def _columns_with_parts(self) -> list[int]:
        return [column for column, kind in enumerate(self.kinds) if kind in READERS]

    def _footprints(self, X: Any, column: int) -> list[EncodedSizes]:
        kind = self.kinds[column]
        cells = READERS[kind](column_of(X, column))
        if kind == "vector":
            return [VectorEncoder.footprint(cells)]
        if kind == "sequence":
            return [SequenceEncoder.footprint(cells, count_strands(cells, self.both_strands))]
        of_words = [ProseEncoder.footprint(cells)] if kind == "prose" else []
        models = self.models.get(kind)
        return [*of_words, EmbeddingEncoder.footprint(models, cells)] if models else of_words
