"""Describing images with no pretrained model: by their edges, and their colours from afar."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from csfm._base import Array, Stored
from csfm.encoders._encoding import unit_rows
from csfm.encoders._images import ImageSource, Levels, each_readable, open_image

SIDE, N_DIRECTIONS = 64, 8
EDGE_GRIDS, COLOUR_GRID = (4, 8), 8  # cells along a side
COLOUR_WEIGHT = 0.3


@dataclass(frozen=True)
class Pixels(Stored):
    """Stands in for a pretrained model."""

    levels: Levels = ()

    medium = "image"
    short_name = "edges and colours"

    def embed(self, sources: Sequence[ImageSource], n_threads: int) -> dict[Any, Array]:
        return each_readable(filter(None, dict.fromkeys(sources)), self._recall)

    def _recall(self, source: ImageSource) -> Array:
        """A fit looks at each image several times."""
        if isinstance(source, str):
            status = os.stat(source)
            slot = _slot(self.levels, os.path.abspath(source), status.st_mtime_ns, status.st_size)
        else:
            slot = _slot(self.levels, source.digest)
        if not slot:
            slot.append(_describe(open_image(source, 4 * SIDE, self.levels)))
        return slot[0]


@lru_cache(maxsize=10_000)
def _slot(*identity: object) -> list[Array]:
    """Return where one image's description is kept. Caching _describe would keep the image too."""
    return []


def _describe(image: Any) -> Array:
    colours = np.asarray(image.resize((SIDE, SIDE)), np.float32) / 255
    down, across = np.gradient(colours.mean(axis=2))
    # Each pixel's gradient is shared between the two nearest directions.
    turns = np.arctan2(down, across)[..., None] / np.pi * N_DIRECTIONS - np.arange(N_DIRECTIONS)
    gaps = np.abs((turns + N_DIRECTIONS / 2) % N_DIRECTIONS - N_DIRECTIONS / 2)
    edges = np.hypot(down, across)[..., None] * np.maximum(1 - gaps, 0)
    parts = [unit_rows(np.sqrt(_cell_means(edges, grid))[None])[0] for grid in EDGE_GRIDS]
    parts.append(COLOUR_WEIGHT / COLOUR_GRID * (2 * _cell_means(colours, COLOUR_GRID) - 1))
    return np.concatenate(parts, dtype=np.float32)


def _cell_means(image: Array, grid: int) -> Array:
    return np.asarray(
        image.reshape(grid, SIDE // grid, grid, SIDE // grid, -1).mean((1, 3)).ravel()
    )
