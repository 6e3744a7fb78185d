"""From a file to X and y for a fit."""

from collections import Counter
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from csfm._base.arrays import Matrix
from csfm._base.warnings import warn
from csfm.datasets._columns import (
    IN_SECONDS,
    TEXT,
    Feature,
    find_column,
    preview,
    read_features,
    warn_of_numbers_in_text,
)
from csfm.datasets._layout import Layout, sparse_rows
from csfm.datasets._reader import TableReader
from csfm.encoders._kinds import LEFT_OUT, choose_kinds
from csfm.encoders._sequences import count_strands
from csfm.io._cells import Cells, as_text, holds_values, is_duration
from csfm.io._labels import (
    FileLabels,
    check_classes,
    check_guessed_labels,
)
from csfm.io._limits import MAX_SPARSE_COLUMNS
from csfm.io._options import Options
from csfm.io._sampling import HeldRows, RowSample, hold_rows
from csfm.io._source import SHEET_CELL, Batch, Source
from csfm.io.readers._folders import CONTENTS
from csfm.io.readers._formats import open_source
from csfm.io.readers._headers import check_has_header
from csfm.io.writers._predictions import find_added_columns

MAX_REMEMBERED = 100  # In a column with more categories, new ones are to be expected.
IDENTIFIER = LEFT_OUT["identifier"]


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

    @property
    def kinds(self) -> dict[str, str]:
        """The kind of each column of X."""
        return {f.column: "category" if f.role == TEXT else f.role for f in self.layout.features}

    def identify(self, row: int) -> str | None:
        """Return the name that the file gives a row, if it has a column of names."""
        if self.source.kind == "sequences" or self.source.folder is None:
            place = 0
        elif names := [name for name, reason in self.left_out.items() if reason == IDENTIFIER]:
            place = self.source.names.index(names[0])
        else:
            return None
        return (as_text(self.rows.columns[place][row : row + 1])[0].as_py() or "").strip("| ")


def read_dataset(path: Path, options: Options) -> Dataset:
    source = open_source(
        path, replace(options, wanted_columns=[options.target] if options.target else [])
    )
    target = find_target(source, options)
    held, where = _read_rows(source, target, options)
    rows, labels = held.batch, held.labels
    dataset = partial(Dataset, source, rows, sample=held.sample, held_bytes=held.nbytes)
    if source.kind == "sequences":
        letters = set().union(*rows.features, "TU" if count_strands(rows.features) else "")
        layout = Layout("sequences", alphabet="".join(sorted(letters)))
        return dataset(rows.features, labels, where, layout)
    if source.kind == "sparse":
        layout = Layout("sparse", indices=_used_indices(rows.features))
        return dataset(sparse_rows(source, rows, layout), labels, where, layout)

    reader = TableReader(source, options)
    features, columns, left_out = _choose_features(reader, rows, target, options)
    X = read_features(reader, features, columns, rows.places)
    width = len(source.header) - (source.label_place is not None)
    widths = [] if source.is_named else [width, width + (-1 if target == width - 1 else 1)]
    found = {f.name: sorted(X[f.column].unique()) for f in features if f.role == TEXT}
    categories = {name: known for name, known in found.items() if len(known) <= MAX_REMEMBERED}
    percentages = [f.name for f, c in zip(features, columns, strict=True) if c.has_percent_signs]
    missing = list(options.missing)
    layout = Layout(
        "table", features, categories, missing, reader.decimal, widths, percentages=percentages
    )
    if is_target_guessed(source, options):
        _warn_of_likelier_target(features, columns, where)
    return dataset(X, labels, where, layout, left_out)


def find_target(source: Source, options: Options) -> int | None:
    """Return the place of a table's column of labels."""
    if source.kind != "table" or source.label_place is not None or options.labels:
        return source.label_place
    if options.target is not None:
        return find_column(options.target, source.names, "--target names")
    if options.may_lack_labels:
        return None
    return max(set(range(len(source.header))) - set(_not_the_users(source)), default=0)


def is_target_guessed(source: Source, options: Options) -> bool:
    """Whether neither the user nor the format says where the labels are."""
    is_told = options.labels or options.target or options.may_lack_labels
    return not (is_told or source.label_place is not None)


def _warn_of_likelier_target(features: list[Feature], columns: list[Cells], where: str) -> None:
    for feature, cells in zip(features, columns, strict=True):
        is_sparse = cells.counts.sum() < len(cells.codes) / 2
        if is_sparse and 2 <= np.count_nonzero(cells.counts) <= cells.counts.sum() / 2:
            warn(
                f"The labels are taken from {where}, but {feature.column!r} is mostly empty and "
                "looks like labels too. --target settles it."
            )
            return


def _not_the_users(source: Source) -> dict[int, str]:
    added = dict.fromkeys(find_added_columns(source.names), "an earlier prediction")
    names = enumerate(source.header)
    return added | {place: IDENTIFIER for place, name in names if name in source.index_names}


def _read_rows(source: Source, target: int | None, options: Options) -> tuple[HeldRows, str]:
    """Return the rows with their labels, and where those were."""
    remedy = "name a file of labels with --labels"
    if options.labels:
        where = options.labels.name
    elif target is None:
        where = "no column" if source.kind == "table" else "the headers, after the last '|'"
    else:
        where = f"column {source.names[target]!r}"
        if source.label_place is None:
            remedy = "name the column of labels with --target"
    held = hold_rows(
        source, target, options, lambda flaw: ValueError(f"The labels in {where} {flaw}; {remedy}.")
    )
    rows, labels = held.batch, held.labels
    if source.has_header_row and not options.header_row:
        check_has_header(source, rows)
    if len(labels.counts) > 1 or not options.may_lack_labels:
        check_classes(labels, where, remedy)
    if is_target_guessed(source, options):
        check_guessed_labels(labels, where, remedy)
    return held, where


def _choose_features(
    reader: TableReader, rows: Batch, target: int | None, options: Options
) -> tuple[list[Feature], list[Cells], dict[str, str]]:
    source, names = reader.source, reader.source.names
    left_out, given = _read_flags(source, options)
    if repeated := [pair for pair in Counter(names).items() if pair[1] > 1]:
        raise ValueError(
            f"{repeated[0][1]} columns are named {repeated[0][0]!r}. Rename them, or pass "
            "--header-row if that row is not the header."
        )
    for place, column in enumerate(rows.columns):
        if not holds_values(column):
            left_out.setdefault(place, LEFT_OUT["nested"])
    places = [place for place in range(len(names)) if place != target and place not in left_out]
    cells = [reader.cells(rows.columns[place]) for place in places]
    kinds = choose_kinds(
        [source.header[place].strip() for place in places],
        lambda number: preview(reader, rows.columns[places[number]], cells[number]),
        {number: given[place] for number, place in enumerate(places) if place in given},
        [medium for medium in ("text", "image") if getattr(options, f"{medium}_model")],
    )

    features, columns = [], []
    for place, own, kind in zip(places, cells, kinds, strict=True):
        name, column = names[place], rows.columns[place]
        if place not in given:
            warn_of_numbers_in_text(name, own, kind)
        if kind not in LEFT_OUT:
            role = TEXT if kind == "category" else kind
            features.append(Feature(name + IN_SECONDS * is_duration(column), role))
            columns.append(own)
        elif kind == "empty" and column.type == SHEET_CELL and source.header[place]:
            left_out[place] = "empty, or formulas that were never calculated"
        else:
            left_out[place] = LEFT_OUT[kind]
    reasons = {names[place]: left_out[place] for place in sorted(left_out) if place != target}
    if not features:
        shown = "".join(f" {name!r}: {reason}." for name, reason in list(reasons.items())[:5])
        flags = "--number, --text or --prose overrules this"
        remedy = flags if reasons else "--delimiter names the separator"
        raise ValueError(f"No column is left to learn from.{shown} {remedy}.")
    return features, columns, reasons


def _read_flags(source: Source, options: Options) -> tuple[dict[int, str], dict[int, str]]:
    """Return why some columns are left out, and the kinds that others are given, by place."""
    left_out, given = _not_the_users(source), {}
    if source.folder is None:
        given = {p: CONTENTS[name] for p, name in enumerate(source.names) if name in CONTENTS}
    for flag, kind in (("number", "number"), ("text", "category"), ("prose", "prose")):
        for name in getattr(options, flag):
            given[place := find_column(name, source.names, f"--{flag} names")] = kind
            left_out.pop(place, None)
    for name in options.ignore:
        left_out[find_column(name, source.names, "--ignore names")] = "named by --ignore"
    return left_out, given


def _used_indices(X: Matrix) -> tuple[int, int]:
    if X.nnz == 0:
        raise ValueError("No row has a feature.")
    end = int(X.indices.max()) + 1
    if end > MAX_SPARSE_COLUMNS + 1:
        raise ValueError(f"The largest index is {end - 1:,}; the limit is {MAX_SPARSE_COLUMNS:,}.")
    return min(int(X.indices.min()), 1), end
