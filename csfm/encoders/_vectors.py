"""Encoding a column whose cells are equally long lists of numbers, such as embeddings."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from csfm._base import LARGEST_FEATURE, Array, Floats, Indices, Stored
from csfm._native.runtime import Context
from csfm.encoders._encoding import EncodedSizes, Encoding, Size, equal_rows
from csfm.encoders._values import as_cells, as_vector

MAX_LEARNED_ROWS, BYTES_A_COORDINATE = 1000, 32
# A short list may hold measurements in several units. A long one is an embedding, whose
# coordinates share a scale.
MAX_MEASUREMENTS = 32
MAX_DEVIATIONS = 100


@dataclass(frozen=True)
class VectorEncoder(Stored):
    """Centres the vectors, and scales them to a mean squared length of 1."""

    centre: Floats
    scales: Floats

    encodings = (Encoding("vectors", "embedding"),)
    summary = 0
    read = staticmethod(as_cells)

    @property
    def summary_width(self) -> int:
        return len(self.centre)

    @classmethod
    def fit(cls, cells: list[Any]) -> Self:
        """Learn from the first cells that are filled."""
        filled = (cell for cell in cells if not _is_empty(cell))
        first = [cell for cell, _ in zip(filled, range(MAX_LEARNED_ROWS), strict=False)]
        vectors = np.ma.masked_invalid(_stack(first, _find_width(first)))
        variances = vectors.var(axis=0).filled(0)
        if len(variances) > MAX_MEASUREMENTS:
            variances[:] = variances.mean()
        scales = np.sqrt(len(variances) * np.where(variances > 0, variances, np.inf))
        return cls(vectors.mean(axis=0).filled(0), scales)

    @staticmethod
    def footprint(cells: list[Any]) -> EncodedSizes:
        width = _find_width(cells)
        row_bytes = equal_rows(len(cells), BYTES_A_COORDINATE * width)
        return EncodedSizes((Size("embedding", width),), row_bytes)

    def row_bytes(self, cells: list[Any]) -> Indices:
        return equal_rows(len(cells), BYTES_A_COORDINATE * len(self.centre))

    def encode(self, context: Context, cells: list[Any], index: int) -> Array:
        scaled = np.nan_to_num((_stack(cells, len(self.centre)) - self.centre) / self.scales)
        return np.asarray(scaled.clip(-MAX_DEVIATIONS, MAX_DEVIATIONS), np.float32)

    def find_blank_rows(self, cells: list[Any]) -> Indices:
        return np.flatnonzero([_is_empty(cell) for cell in cells])


def _is_empty(cell: Any) -> bool:
    if isinstance(cell, str) and len(cell) > 100:  # Spares the parsing.
        return False
    vector = as_vector(cell)
    return vector is not None and bool(np.isnan(vector).all())


def _find_width(cells: list[Any]) -> int:
    first = next((cell for cell in cells if not _is_empty(cell)), "nothing")
    if (vector := as_vector(first)) is None:
        raise ValueError(f"A column of vectors should hold lists of numbers, not {first!r:.40}.")
    return len(vector)


def _stack(cells: list[Any], width: int) -> Floats:
    """Return a row for each cell, with NaN for what is missing."""
    vectors = np.full((len(cells), width), np.nan)
    for row, cell in enumerate(cells):
        vector = as_vector(cell)
        if vector is None or len(vector) not in (0, width):
            found = f"{cell!r:.40}" if vector is None else f"one of {len(vector):,}"
            raise ValueError(
                f"A column of vectors should hold lists of {width:,} numbers, but has {found}."
            )
        vectors[row, : len(vector)] = vector
    if (np.abs(vectors) > LARGEST_FEATURE).any():
        raise ValueError(f"A column of vectors has infinity or values beyond {LARGEST_FEATURE:g}.")
    return vectors
