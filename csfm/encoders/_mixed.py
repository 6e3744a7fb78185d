"""Encoding a table that has columns of prose, images, sequences or vectors."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from csfm._base import Array, Indices, Matrix, Stored
from csfm._native.runtime import Context
from csfm.encoders._embeddings import EmbeddingEncoder
from csfm.encoders._encoding import Encoding, take, unit_rows
from csfm.encoders._prose import ProseEncoder
from csfm.encoders._sequences import SequenceEncoder
from csfm.encoders._tables import SCALED, ColumnsEncoder, column_of, name_of
from csfm.encoders._vectors import VectorEncoder

JOINT = Encoding("all the columns", "embedding")
MAX_WATCHED_ROWS = 200


@dataclass(frozen=True)
class Part(Stored):
    """One way to encode one column."""

    column: int
    suffix: str  # names the column in the names of its encodings
    encoder: ProseEncoder | EmbeddingEncoder | SequenceEncoder | VectorEncoder

    _stored_as = {"place": "column"}

    def read(self, X: Any) -> list[Any]:
        return self.encoder.read(column_of(X, self.column))

    def summarise(self, context: Context, X: Any) -> Array:
        """Return the one dense encoding that best stands for the column."""
        encoded: Matrix = self.encoder.encode(context, self.read(X), self.encoder.summary)
        return np.asarray(encoded.toarray() if sp.issparse(encoded) else encoded)


@dataclass(frozen=True)
class MixedEncoder(Stored):
    """Has the encodings of the plain columns, those of each part, and one of them all."""

    table: ColumnsEncoder
    parts: tuple[Part, ...]

    _caches = ("_routes",)

    @property
    def encodings(self) -> tuple[Encoding, ...]:
        return tuple(encoding for encoding, _, _ in self._routes)

    @property
    def kinds(self) -> list[str]:
        return self.table.kinds

    def row_bytes(self, X: Any) -> Indices:
        of_parts = (part.encoder.row_bytes(part.read(X)) for part in self.parts)
        return sum(of_parts, self.table.row_bytes(X))

    def encode(self, context: Context, X: Any, index: int) -> Matrix:
        encoding, part, inner_index = self._routes[index]
        if part:
            return part.encoder.encode(context, part.read(X), inner_index)
        if encoding != JOINT:
            return self.table.encode(context, X, inner_index)
        # Each part weighs as much as all the plain columns.
        blocks = []
        for part in self._last_parts():
            summary = part.summarise(context, X)
            # A vector's length is data.
            blocks.append(
                summary if isinstance(part.encoder, VectorEncoder) else unit_rows(summary)
            )
        if n_plain := self._count_plain():
            blocks.append(self.table.encode(context, X, SCALED) / np.float32(n_plain**0.5))
        return np.hstack(blocks)

    def encode_as_prose(self, context: Context, texts: list[str]) -> dict[int, Array]:
        """Encode texts like the summary of each column of prose, by that encoding's index."""
        lasts = [part for part in self._last_parts() if self.kinds[part.column] == "prose"]
        return {
            index: part.encoder.encode(context, texts, inner_index)
            for index, (_, part, inner_index) in enumerate(self._routes)
            if part and any(part is last for last in lasts) and inner_index == part.encoder.summary
        }

    def summarise(self, context: Context, X: Any) -> Array:
        """Return the scaled plain columns, and after them the summary of each other column."""
        blocks = [self.table.encode(context, X, SCALED)] if self._count_plain() else []
        return np.hstack(blocks + [part.summarise(context, X) for part in self._last_parts()])

    def name_outputs(self, names: Sequence[Any]) -> list[str]:
        outputs = self.table.name_outputs(names) if self._count_plain() else []
        for part in self._last_parts():
            outputs += [f"{names[part.column]}_{n}" for n in range(part.encoder.summary_width)]
        return outputs

    def describe_changes(self, X: Any) -> Iterator[str]:
        yield from self.table.describe_changes(X)
        watched = take(X, slice(None, None, X.shape[0] // MAX_WATCHED_ROWS + 1))
        for part in self.parts:
            if isinstance(part.encoder, SequenceEncoder):
                yield from part.encoder.describe_changes(part.read(watched))
            if isinstance(part.encoder, ProseEncoder) and part.encoder.has_moved(
                part.read(watched)
            ):
                yield (
                    f"The texts of column {name_of(X, part.column)!r} have few of the words of the "
                    "fit. Check their language, and trust the predictions less."
                )

    def find_blank_rows(self, X: Any) -> Indices:
        rows = self.table.find_blank_rows(X)
        for part in self._last_parts():
            if len(rows):
                rows = rows[part.encoder.find_blank_rows(part.read(take(X, rows)))]
        return rows

    def _last_parts(self) -> list[Part]:
        """A column's pretrained models come after its words, and stand for it better."""
        return list({part.column: part for part in self.parts}.values())

    def _count_plain(self) -> int:
        return sum(column.width > 0 for column in self.table.columns)

    @cached_property
    def _routes(self) -> list[tuple[Encoding, Part | None, int]]:
        """For each encoding, the part that makes it and its index there. Models store the order."""
        plain = self.table.encodings if self._count_plain() else ()
        routes: list[tuple[Encoding, Part | None, int]]
        routes = [(encoding, None, index) for index, encoding in enumerate(plain)]
        for part in self.parts:
            for index, encoding in enumerate(part.encoder.encodings):
                routes.append((replace(encoding, name=encoding.name + part.suffix), part, index))
        return routes + [(JOINT, None, 0)] * (bool(plain) + len(self._last_parts()) > 1)
