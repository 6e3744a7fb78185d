"""From a file to X and y for a fit."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from csfm._base import Array, Matrix, row_slices, warn
from csfm.datasets._columns import CATEGORY, GUESS, GUESS_CONFIDENCE, read_features
from csfm.datasets._features import Choice, choose_features
from csfm.datasets._layout import Layout, read_batches, sparse_rows
from csfm.datasets._reader import TableReader
from csfm.datasets._target import find_guesses, find_id, find_target, is_target_guessed
from csfm.encoders import count_strands, take
from csfm.io import (
    IDENTIFIER,
    MAX_SPARSE_COLUMNS,
    ArrowArray,
    Batch,
    FileLabels,
    HeldRows,
    Options,
    RowSample,
    Source,
    as_text,
    check_classes,
    check_guessed_labels,
    check_has_header,
    check_single_labels,
    hold_rows,
    open_source,
    rows_per_batch,
)


@dataclass(frozen=True)
class Dataset:
    source: Source
    rows: Batch
    X: Any
    labels: FileLabels
    target: str  # where the labels were, in words
    layout: Layout
    left_out: dict[str, str] = field(default_factory=dict)  # with the reason for each
    sample: RowSample | None = None  # if `rows`, X and y hold only some of the file's rows
    held_bytes: int = 0
    target_index: int | None = None  # of the column of labels, if there is one
    id_column: str | None = None  # as --id names it
    guesses: dict[str, str | None] = field(default_factory=dict)  # each with its confidence

    @property
    def kinds(self) -> dict[str, str]:
        """The kind of each column of X, but for the guesses and their confidences."""
        features = (f for f in self.layout.features if f.role not in (GUESS, GUESS_CONFIDENCE))
        return {f.column: "category" if f.role == CATEGORY else f.role for f in features}

    @property
    def identifiers(self) -> list[str]:
        """The columns that seem to name the rows, from the likeliest."""
        if self.id_column:
            return [self.id_column]
        if self.source.kind == "sequences" or self.source.folder is None:
            return self.source.names[:1]
        return [name for name, reason in self.left_out.items() if reason == IDENTIFIER]

    def identify(self, row: int) -> str | None:
        """Return the name that the file gives a row, if it has a column of names."""
        if not (names := self.identifiers):
            return None
        column = self.rows.columns[self.source.names.index(names[0])]
        return (as_text(column[row : row + 1])[0].as_py() or "").strip("| ")

    def every_row(self) -> Iterator[tuple[list[ArrowArray], Any, Array]]:
        """Yield the columns, X and y of all the file's rows, a batch at a time."""
        if self.sample is None:
            for rows in row_slices(len(self.labels.y), rows_per_batch(len(self.rows.columns))):
                yield [c[rows] for c in self.rows.columns], take(self.X, rows), self.labels.y[rows]
            return
        options = Options(decimal=self.layout.decimal, missing=self.layout.missing)
        start = 0
        for batch, _, X in read_batches(TableReader(self.source, options), self.layout):
            yield batch.columns, X, self.sample.labels_of(batch, start)
            start += len(batch.lines)


def read_dataset(path: Path, options: Options) -> Dataset:
    wanted = [name for name in (options.target, options.id) if name]
    source = open_source(path, replace(options, wanted_columns=wanted))
    if source.has_header_row and not options.header_row:
        check_has_header(source, source.first_batch())
    target, id_index = find_target(source, options), find_id(source, options)
    held, where = _read_rows(source, target, options)
    rows, labels, names = held.batch, held.labels, source.names
    dataset = partial(
        Dataset,
        source,
        rows,
        sample=held.sample,
        held_bytes=held.nbytes,
        target_index=target,
        id_column=None if id_index is None else names[id_index],
    )
    if source.kind == "sequences":
        letters = set().union(*rows.features, "TU" if count_strands(rows.features) else "")
        layout = Layout("sequences", alphabet="".join(sorted(letters)))
        return dataset(rows.features, labels, where, layout)
    if source.kind == "sparse":
        layout = Layout("sparse", indices=_used_indices(rows.features))
        return dataset(sparse_rows(source, rows, layout), labels, where, layout)

    reader = TableReader(source, options)
    choice = choose_features(reader, rows, target, labels, options)
    X = read_features(reader, choice.features, choice.columns, rows.lines, choice.guessed_classes)
    if target is not None and is_target_guessed(source, options):
        _warn_of_likelier_target(choice, where)
    pairs = find_guesses(source, options).items()
    guesses = {names[guess]: None if sure is None else names[sure] for guess, sure in pairs}
    layout = _table_layout(reader, choice, target, options)
    return dataset(X, labels, where, layout, choice.left_out, guesses=guesses)


def _read_rows(source: Source, target: int | None, options: Options) -> tuple[HeldRows, str]:
    """Return the rows with their labels, and where those were."""
    remedy = "name a file of labels with --labels"
    if options.labels:
        where = options.labels.name
    elif target is None:
        where = "no column" if source.kind == "table" else "the headers, after the last '|'"
    else:
        where = f"column {source.names[target]!r}"
        if not source.fixes_labels:
            remedy = "name the column of labels with --target"
    held = hold_rows(
        source, target, options, lambda flaw: ValueError(f"The labels in {where} {flaw}; {remedy}.")
    )
    if len(held.labels.counts) > 1 or not (options.may_lack_labels or options.guesses):
        check_classes(held.labels, where, remedy)
    if is_target_guessed(source, options):
        check_guessed_labels(held.labels, where, remedy)
    if options.multi_label is None:
        check_single_labels(held.labels)
    return held, where


def _table_layout(
    reader: TableReader, choice: Choice, target: int | None, options: Options
) -> Layout:
    source, features = reader.source, choice.features
    width = len(source.header) - (source.label_index is not None)
    pairs = zip(features, choice.columns, strict=True)
    return Layout(
        "table",
        features,
        choice.guessed_classes,
        list(options.missing),
        reader.decimal,
        widths=[] if source.is_named else [width, width + (-1 if target == width - 1 else 1)],
        percentages=[feature.name for feature, cells in pairs if cells.has_percent_signs],
    )


def _warn_of_likelier_target(choice: Choice, where: str) -> None:
    for feature, cells in zip(choice.features, choice.columns, strict=True):
        is_sparse = feature.role != GUESS and cells.counts.sum() < len(cells.codes) / 2
        if is_sparse and 2 <= np.count_nonzero(cells.counts) <= cells.counts.sum() / 2:
            warn(
                f"The labels are taken from {where}, but {feature.column!r} is mostly empty and "
                "looks like labels too. --target settles it."
            )
            return


def _used_indices(X: Matrix) -> tuple[int, int]:
    if X.nnz == 0:
        raise ValueError("No row has a feature.")
    end = int(X.indices.max()) + 1
    if end > MAX_SPARSE_COLUMNS + 1:
        raise ValueError(f"The largest index is {end - 1:,}; the limit is {MAX_SPARSE_COLUMNS:,}.")
    return min(int(X.indices.min()), 1), end
