"""Encoding texts or images by the vectors that one or more models give them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, TypeAlias

import numpy as np

from csfm._base import Array, Indices, Stored, row_slices
from csfm._native.runtime import Context
from csfm.encoders._encoding import EncodedSizes, Encoding, Size, equal_rows, unit_rows
from csfm.encoders._images import as_images, find_levels
from csfm.encoders._pixels import Pixels
from csfm.encoders._pretrained import Pretrained
from csfm.encoders._values import as_texts

Embedder: TypeAlias = Pretrained | Pixels

MAX_CENTRED_ROWS, BYTES_A_COORDINATE = 1000, 32


@dataclass(frozen=True)
class EmbeddingEncoder(Stored):
    """Each model's directions from the sample's centre; with several models, also all at once."""

    models: tuple[Embedder, ...]
    centres: tuple[Array, ...]  # Most models put all their vectors in one narrow cone.

    @property
    def encodings(self) -> tuple[Encoding, ...]:
        names = [model.short_name for model in self.models]
        if len(set(names)) < len(names):
            names = [f"{name} ({number})" for number, name in enumerate(names, 1)]
        names += ["all the models"] * (len(names) > 1)
        return tuple(Encoding(name, "embedding") for name in names)

    @property
    def summary(self) -> int:
        return len(self.encodings) - 1

    @property
    def summary_width(self) -> int:
        return sum(map(len, self.centres))

    @classmethod
    def fit(cls, context: Context, models: Sequence[Embedder], items: list[Any]) -> Self:
        first = [item for item in items if item][:MAX_CENTRED_ROWS]
        if models[0].medium == "image":
            levels = find_levels(first)
            models = [replace(model, levels=levels) for model in models]
        centres = []
        for model in models:
            vectors = _embed_some(model, first, context.n_threads)
            centres.append(unit_rows(np.array(vectors)).mean(axis=0))
        return cls(tuple(models), tuple(centres))

    @classmethod
    def footprint(cls, models: Sequence[Embedder], items: list[Any]) -> EncodedSizes:
        widths = [_find_width(model, items) for model in models]
        sizes = [Size("embedding", width) for width in widths + [sum(widths)] * (len(widths) > 1)]
        return EncodedSizes(tuple(sizes), equal_rows(len(items), BYTES_A_COORDINATE * sum(widths)))

    def read(self, column: Any) -> list[Any]:
        return as_images(column) if self.models[0].medium == "image" else as_texts(column)

    def find_blank_rows(self, items: list[Any]) -> Indices:
        return np.flatnonzero([not item for item in items])

    def row_bytes(self, items: list[Any]) -> Indices:
        return equal_rows(len(items), BYTES_A_COORDINATE * self.summary_width)

    def encode(self, context: Context, items: list[Any], index: int) -> Array:
        if index == len(self.models):
            return np.hstack([self.encode(context, items, model) for model in range(index)])
        model, centre = self.models[index], self.centres[index]
        vectors = model.embed(items, context.n_threads)
        encoded = np.zeros((len(items), len(centre)), np.float32)  # What is missing stays there.
        if rows := [row for row, item in enumerate(items) if item in vectors]:
            found = np.array([vectors[items[row]] for row in rows])
            if found.shape[1] != len(centre):
                raise ValueError(
                    f"{model.short_name} gave {len(centre)} numbers an item in the fit, and now "
                    f"gives {found.shape[1]}."
                )
            encoded[rows] = unit_rows(unit_rows(found) - centre)
        return encoded


def _find_width(model: Embedder, items: list[Any]) -> int:
    filled = [item for item in items if item]
    for block in row_slices(len(filled), 4):
        if vectors := model.embed(filled[block], 1):
            return len(next(iter(vectors.values())))
    return len(_embed_some(model, [], 1))


def _embed_some(model: Embedder, items: list[Any], n_threads: int) -> list[Array]:
    if vectors := list(model.embed(items, n_threads).values()):
        return vectors
    raise ValueError(f"A column of {model.medium}s has none that can be read.")
