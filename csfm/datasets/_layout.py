"""Reading new rows as the training rows were read."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import scipy.sparse as sp

from csfm._base import LARGEST_FEATURE, Matrix, warn
from csfm.datasets._columns import NUMBER, Feature, find_column, read_features
from csfm.datasets._reader import TableReader
from csfm.io import ArrowArray, Batch, Cells, Source, SourceKind


@dataclass(frozen=True)
class Layout:
    """All that is needed to read new rows as the training rows were read."""

    kind: SourceKind
    features: list[Feature] = field(default_factory=list)
    categories: dict[str, list[str]] = field(default_factory=dict)  # the classes of each guess
    missing: list[str] = field(default_factory=list)
    decimal: str | None = None
    widths: list[int] = field(default_factory=list)  # allowed, if columns are known by position
    indices: tuple[int, int] = (0, 0)  # the range of a sparse file's
    percentages: list[str] = field(default_factory=list)  # the columns written with a sign
    alphabet: str = ""  # of sequences

    @property
    def subject(self) -> str:
        """The column that a person would read or look at."""
        return next((f.column for f in self.features if f.role in ("prose", "image")), "text")


def read_new_rows(reader: TableReader, layout: Layout) -> Iterator[tuple[Batch, Any]]:
    """Yield each batch of the reader's file with its X, and warn of what the fit did not see."""
    source = reader.source
    if source.kind != layout.kind:
        kinds = {"table": "a table", "sparse": "sparse rows", "sequences": "sequences"}
        raise ValueError(
            f"The model was fitted to {kinds[layout.kind]}, not to {kinds[source.kind]}."
        )
    for number, (batch, columns, X) in enumerate(read_batches(reader, layout)):
        if source.kind == "sequences":
            _warn_of_new_letters(layout.alphabet, "".join(X))
        elif source.kind == "sparse":
            _warn_of_new_indices(batch.features, layout)
        elif number == 0:
            _warn_of_changes(layout, columns)
        yield batch, X


def read_batches(reader: TableReader, layout: Layout) -> Iterator[tuple[Batch, list[Cells], Any]]:
    """Yield each batch of the reader's file, with the cells of its features and its X."""
    source = reader.source
    indices = match_columns(source, layout)
    for batch in source.batches:
        columns = [
            reader.cells(_in_fitted_unit(batch.columns[index], feature))
            for index, feature in zip(indices, layout.features, strict=True)
        ]
        if source.kind == "table":
            X = read_features(reader, layout.features, columns, batch.lines, layout.categories)
        else:
            X = sparse_rows(source, batch, layout) if source.kind == "sparse" else batch.features
        yield batch, columns, X


def _in_fitted_unit(column: ArrowArray, feature: Feature) -> ArrowArray:
    if not pa.types.is_duration(column.type) or feature.name != feature.column:
        return column
    warn(
        f"Column {feature.column!r} is read as a count of {column.type.unit}, since the model does "
        "not record its unit. Check that the training file had the same."
    )
    return column.cast(pa.int64())


def _warn_of_changes(layout: Layout, columns: list[Cells]) -> None:
    for feature, cells in zip(layout.features, columns, strict=True):
        if feature.role != NUMBER:
            continue
        if cells.is_missing.all():
            message = f"Column {feature.column!r} is empty in the first {len(cells.codes):,} rows."
            warn(message)
        elif cells.has_percent_signs != (feature.name in layout.percentages):
            warn(
                f"Column {feature.column!r} has percent signs in only one of this file and the "
                "training file, and 5% is read as 0.05. Check that their scales agree."
            )


def _warn_of_new_letters(alphabet: str, letters: str) -> None:
    if alphabet and sum(map(letters.count, alphabet)) < 0.9 * len(letters):
        message = f"Over a tenth of the letters are not among the model's, {alphabet}."
        warn(message)


def match_columns(source: Source, layout: Layout) -> list[int]:
    width = len(source.header) - (source.label_index is not None)
    if layout.widths and not source.is_named and width not in layout.widths:
        raise ValueError(
            f"Columns without names are matched by position. The model was fitted to a file of "
            f"{layout.widths[0]}, and this one has {width}."
        )
    names = source.names
    exact = {name: index for index, name in enumerate(names)}
    wanted_by = (
        "The model was fitted with --no-header, and needs" if layout.widths else "The model needs"
    )
    return [
        exact[f.column] if f.column in exact else find_column(f.column, names, wanted_by)
        for f in layout.features
    ]


def sparse_rows(source: Source, batch: Batch, layout: Layout) -> Matrix:
    X, (first, end) = batch.features, layout.indices
    if len(invalid := np.flatnonzero(~(np.abs(X.data) <= LARGEST_FEATURE))):
        line = batch.lines[X.indptr.searchsorted(invalid[0], "right") - 1]
        raise ValueError(
            f"{source.unit.capitalize()} {line} has the value {X.data[invalid[0]]}; sparse rows "
            f"must hold finite numbers of at most {LARGEST_FEATURE:g} in size."
        )
    X = X[:, :end] if X.shape[1] > end else X
    return sp.csr_array((X.data, X.indices, X.indptr), (X.shape[0], end))[:, first:]


def _warn_of_new_indices(X: Matrix, layout: Layout) -> None:
    first, end = layout.indices
    if X.nnz and not first <= X.indices.min() <= X.indices.max() < end:
        warn(
            f"The model knows the indices from {first} to {end - 1}, and others are ignored. Check "
            "that both files number their features alike."
        )
