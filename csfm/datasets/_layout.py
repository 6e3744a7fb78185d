"""Reading new rows as the training rows were read."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from csfm._base.arrays import Matrix
from csfm._base.validation import LARGEST_FEATURE
from csfm._base.warnings import warn
from csfm.datasets._columns import NUMBER, Feature, find_column, read_features
from csfm.datasets._reader import TableReader
from csfm.io._cells import Cells
from csfm.io._source import Batch, Column, Kind, Source


@dataclass(frozen=True)
class Layout:
    """All that is needed to read new rows as the training rows were read."""

    kind: Kind
    features: list[Feature] = field(default_factory=list)
    categories: dict[str, list[str]] = field(default_factory=dict)  # of the columns that have few
    missing: list[str] = field(default_factory=list)
    decimal: str | None = None
    widths: list[int] = field(default_factory=list)  # allowed, if columns are known by position
    indices: tuple[int, int] = (0, 0)  # the range of a sparse file's
    percentages: list[str] = field(default_factory=list)  # the columns written with a sign
    alphabet: str = ""  # of sequences


def read_new_rows(reader: TableReader, layout: Layout) -> Iterator[tuple[Batch, Any]]:
    """Yield each batch of the reader's file, with its X."""
    source = reader.source
    if source.kind != layout.kind:
        kinds = {"table": "a table", "sparse": "sparse rows", "sequences": "sequences"}
        raise ValueError(
            f"The model was fitted to {kinds[layout.kind]}, not to {kinds[source.kind]}."
        )
    places = match_columns(source, layout)
    unwarned = {
        f.column: layout.categories[f.name] for f in layout.features if f.name in layout.categories
    }
    for number, batch in enumerate(source.batches):
        if source.kind == "table":
            columns = [
                reader.cells(_in_fitted_unit(batch.columns[place], feature))
                for place, feature in zip(places, layout.features, strict=True)
            ]
            X = read_features(reader, layout.features, columns, batch.places)
            for name, known in list(unwarned.items()):
                if len(new := np.flatnonzero(~X[name].isin(["", *known]))):
                    del unwarned[name]
                    warn(
                        f"Column {name!r} has categories that the model never saw, such as "
                        f"{X[name][new[0]]!r:.40} in {source.unit} {batch.places[new[0]]}."
                    )
            if number == 0:
                _warn_of_changes(layout, columns)
            yield batch, X
        elif source.kind == "sparse":
            yield batch, sparse_rows(source, batch, layout)
        else:
            _warn_of_new_letters(layout.alphabet, "".join(batch.features))
            yield batch, batch.features


def _in_fitted_unit(column: Column, feature: Feature) -> Column:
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
    width = len(source.header) - (source.label_place is not None)
    if layout.widths and not source.is_named and width not in layout.widths:
        raise ValueError(
            f"Columns without names are matched by position. The model was fitted to a file of "
            f"{layout.widths[0]}, and this one has {width}."
        )
    names = source.names
    repeats = Counter(names)
    exact = {name: place for place, name in enumerate(names) if repeats[name] == 1}
    wanted_by = (
        "The model was fitted with --no-header, and needs" if layout.widths else "The model needs"
    )
    return [
        exact[f.column] if f.column in exact else find_column(f.column, names, wanted_by)
        for f in layout.features
    ]


def sparse_rows(source: Source, batch: Batch, layout: Layout) -> Matrix:
    X, (first, end) = batch.features, layout.indices
    if len(strays := np.flatnonzero(~(np.abs(X.data) <= LARGEST_FEATURE))):
        place = batch.places[X.indptr.searchsorted(strays[0], "right") - 1]
        raise ValueError(
            f"{source.unit.capitalize()} {place} has the value {X.data[strays[0]]}; sparse rows "
            f"must hold finite numbers of at most {LARGEST_FEATURE:g} in size."
        )
    if X.nnz and not first <= X.indices.min() <= X.indices.max() < end:
        warn(
            f"The model knows the indices from {first} to {end - 1}, and others are ignored. Check "
            "that both files number their features alike."
        )
    X.resize(X.shape[0], end)
    return X[:, first:]
