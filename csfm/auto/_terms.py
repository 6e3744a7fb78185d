"""What a fitted view needs for scoring rows. src_c/ensemble/term.h does the arithmetic."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from csfm._base import Array, Codes, Matrix, Stored
from csfm._native import ensemble
from csfm._native.runtime import Context
from csfm.auto._neighbours import CellIndex, InvertedIndex


@dataclass(frozen=True)
class Projection(Stored):
    """Takes an encoded row x to the point x axes + origin, or leaves it as it is without axes."""

    n_columns: int
    axes: Array | None = None  # a matrix, or its diagonal
    origin: Array | None = None
    is_unit: bool = False  # whether the point is then scaled to length 1

    def __call__(self, context: Context, rows: Matrix) -> Matrix:
        return rows if self.axes is None else self.start_term().evaluate(context, rows)

    def start_term(self) -> ensemble.Term:
        return ensemble.Term(self.n_columns, self.axes, self.origin, self.is_unit)


@dataclass(frozen=True)
class Term(Stored):
    """A score for each class, which depends on one row alone. Here it is the point itself."""

    projection: Projection

    _caches = ("native",)

    def __call__(self, context: Context, rows: Matrix) -> Array:
        return self.native.evaluate(context, rows)

    def times(self, matrix: Array) -> Self:
        """Return the term whose scores are this one's times the matrix."""
        matrix, changes = matrix.astype(np.float32), dict[str, Any]()
        if (values := getattr(self, "values", None)) is not None:
            changes["values"] = values @ matrix
        else:
            old = self.projection
            changes["projection"] = replace(old, axes=old.axes @ matrix, origin=old.origin @ matrix)
        return replace(self, **changes)

    @cached_property
    def native(self) -> ensemble.Term:
        native = self.projection.start_term()
        self._complete(native)
        return native

    def _complete(self, native: ensemble.Term) -> None:
        pass


@dataclass(frozen=True)
class KernelTerm(Term):
    """The sum of kernel(point, other) x its values, over the points of the nearest cell."""

    index: CellIndex
    kernel: str
    values: Array

    def _complete(self, native: ensemble.Term) -> None:
        native.set_kernel(self.index.native, self.kernel, self.values)


@dataclass(frozen=True)
class NeighbourTerm(Term):
    """The weighted mean of the nearest points' values."""

    index: CellIndex | InvertedIndex
    n_neighbours: int
    values: Array

    def _complete(self, native: ensemble.Term) -> None:
        native.set_neighbours(self.index.native, self.n_neighbours, self.values)


@dataclass(frozen=True)
class MixtureTerm(Term):
    """Over several mixtures, the mean of the components' values by the root of their posterior."""

    mixtures: tuple[Any, ...]
    values: Array

    def _complete(self, native: ensemble.Term) -> None:
        native.set_mixtures(self.mixtures, self.values)


@dataclass(frozen=True)
class TreeTerm(Term):
    """The sum of the leaves' values. A tree sees the row's columns, and then the point's."""

    roots: Codes
    columns: Codes
    thresholds: Array
    children: Codes  # A leaf is its own first child, and its second is its row of values.
    values: Array

    def _complete(self, native: ensemble.Term) -> None:
        native.set_trees(self.roots, self.columns, self.thresholds, self.children, self.values)
