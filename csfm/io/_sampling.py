"""The rows that a fit holds: all of them if they fit, or else the labeled ones and a sample.

What a label means depends on the whole file, so a file that does not fit is read twice here: once
to count its labels, and once to draw the rows.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import scipy.sparse as sp

from csfm._base import MAX_CLASSES, Array, Floats, Indices, Mask
from csfm.io._added_columns import find_run_of_labels, given_labels
from csfm.io._cells import Cells, Missing
from csfm.io._label_files import read_labels_by_name, read_labels_in_order
from csfm.io._labels import FileLabels, read_file_labels
from csfm.io._options import Options
from csfm.io._source import SHEET_CELL, ArrowArray, Batch, Source, join, text_bytes

# What a held row costs on its way to features: copies of its bytes, and more for each cell and row.
COPIES, CELL_BYTES, ROW_BYTES = 3, 24, 200
MAX_SPELLINGS = 20 * MAX_CLASSES
LABELED_SHARE = 0.8  # the most of the memory that they may take while other rows want some
SMALL_PART = 200  # rows


class LabeledRowsDoNotFit(MemoryError):
    def __init__(self, n_rows: int, nbytes: float) -> None:
        super().__init__(n_rows, nbytes)
        self.n_rows, self.nbytes = n_rows, nbytes  # the least `max_held_bytes` that would do


@dataclass(frozen=True)
class RowSample:
    positions: Indices  # of the held rows among the file's, from 0
    labels_of: Callable[[Batch, int], Array]  # y for any batch, given its first row's position


@dataclass(frozen=True)
class HeldRows:
    batch: Batch
    labels: FileLabels  # `y` is of the held rows, and the counts are of the whole file
    sample: RowSample | None  # None if all the rows are held
    nbytes: int


def hold_rows(
    source: Source, target: int | None, options: Options, refuse: Callable[[str], ValueError]
) -> HeldRows:
    """``target`` is the column of labels, if any. ``refuse`` words what is wrong with them."""
    run = None if target is None else find_run_of_labels(source.names, target)

    def batch_labels(batch: Batch) -> ArrowArray:
        if run:
            return given_labels(batch.columns, run)
        column = batch.labels if target is None else batch.columns[target]
        return pa.nulls(len(batch.lines), pa.large_string()) if column is None else column

    def interpret(column: ArrowArray, sizes: Indices | None = None) -> FileLabels:
        is_svmlight, separator = (
            source.kind == "sparse" and not source.declared_classes,
            options.multi_label,
        )
        return read_file_labels(
            column,
            options.unlabeled,
            sizes,
            is_svmlight=is_svmlight,
            separator=separator,
            declared=source.declared_classes,
        )

    tally, held, names = _Tally(refuse), [], []
    n_rows = nbytes = 0
    for batch in source.batches:
        held.append(batch)
        n_rows, nbytes = n_rows + len(batch.lines), nbytes + int(row_costs(batch).sum())
        if options.labels and source.kind == "sequences":
            names += batch.columns[0].to_pylist()
        while held and nbytes > options.max_held_bytes:
            passed = held.pop(0)
            if not options.labels:
                tally.add(batch_labels(passed), row_costs(passed))

    given = _read_label_file(options, n_rows, names)
    if held:
        rows = join(held)
        return HeldRows(
            rows, interpret(batch_labels(rows) if given is None else given), None, nbytes
        )

    if given is not None:
        tally.add(given, np.broadcast_to(nbytes / n_rows, n_rows))
    distinct = interpret(pa.concat_arrays(tally.values), tally.sizes)

    def codes_of(batch: Batch, start: int) -> Indices:
        size = len(batch.lines)
        return tally.codes(batch_labels(batch) if given is None else given.slice(start, size))

    rates = _sampling_rates(tally, distinct, options.max_held_bytes)
    rows, codes, positions = _draw(source, codes_of, rates, options.seed)
    labels = replace(distinct, y=distinct.y[codes], is_labeled=distinct.is_labeled[codes])
    sample = RowSample(positions, lambda batch, start: distinct.y[codes_of(batch, start)])
    return HeldRows(rows, labels, sample, int(row_costs(rows).sum()))


def row_costs(batch: Batch) -> Floats:
    """Return the bytes that each row would take. They are not averaged, since rows are uneven."""
    sizes, shared = np.zeros(len(batch.lines)), 0
    for column in batch.columns:
        shared += _fixed_bytes(column)
        sizes += text_bytes(column)
    if sp.issparse(batch.features):
        sizes += 12 * np.diff(batch.features.indptr)
    elif batch.features is not None:
        sizes += list(map(len, batch.features))
    return COPIES * (sizes + shared) + CELL_BYTES * len(batch.columns) + ROW_BYTES


def _fixed_bytes(column: ArrowArray) -> int:
    if column.type == SHEET_CELL:
        return 48
    if pa.types.is_nested(column.type) or column.type in (pa.binary(), pa.large_binary()):
        return int(column.nbytes // len(column))
    return 8


class _Tally:
    """The distinct labels, with the number of rows and of bytes that each has."""

    def __init__(self, refuse: Callable[[str], ValueError]) -> None:
        self.values: list[ArrowArray] = []  # in pieces, and of the file's own type
        self.sizes: Indices = np.zeros(0, np.int64)
        self.nbytes: Floats = np.zeros(0)
        self._codes: dict[str, int] = {}
        self._refuse = refuse

    def add(self, column: ArrowArray, costs: Floats) -> None:
        n_known = len(self._codes)
        codes = self.codes(column)
        n_values = len(self._codes)
        if n_values > MAX_SPELLINGS:
            raise self._refuse(f"have over {MAX_SPELLINGS:,} values, too many for classes")
        if n_new := n_values - n_known:
            first_rows = np.unique(codes, return_index=True)[1]
            self.values.append(column.take(first_rows[-n_new:]))
        self.sizes = np.pad(self.sizes, (0, n_new)) + np.bincount(codes, None, n_values)
        self.nbytes = np.pad(self.nbytes, (0, n_new)) + np.bincount(codes, costs, n_values)

    def codes(self, column: ArrowArray) -> Indices:
        """Return each row's index among the distinct labels."""
        cells = Cells(column, Missing(()))
        codes = [self._codes.setdefault(text, len(self._codes)) for text in cells.texts]
        return np.array(codes)[cells.codes]


def _sampling_rates(tally: _Tally, labels: FileLabels, max_bytes: float) -> Floats:
    """Return the share of the rows to keep, for each distinct label."""
    is_labeled: Mask = labels.is_labeled
    labeled, unlabeled = tally.nbytes[is_labeled].sum(), tally.nbytes[~is_labeled].sum()
    if (needed := min(labeled + unlabeled, labeled / LABELED_SHARE)) > max_bytes:
        raise LabeledRowsDoNotFit(labels.n_labeled, needed)
    return np.where(is_labeled, 1.0, (max_bytes - labeled) / max(unlabeled, 1))


def _read_label_file(options: Options, n_rows: int, names: list[str]) -> ArrowArray:
    if options.labels is None:
        return None
    if names:
        return read_labels_by_name(options.labels, options.encoding, names)
    return read_labels_in_order(options.labels, options.encoding, n_rows)


def _draw(
    source: Source, codes_of: Callable[[Batch, int], Indices], rates: Floats, seed: int
) -> tuple[Batch, Indices, Indices]:
    """Return the rows drawn, their labels' codes and their positions."""
    rng, start = np.random.default_rng(seed), 0
    parts: list[Batch] = []
    codes, positions = [], []
    for batch in source.batches:
        batch_codes = codes_of(batch, start)
        if len(kept := np.flatnonzero(rng.random(len(batch_codes)) < rates[batch_codes])):
            parts.append(_take(batch, kept))
            codes.append(batch_codes[kept])
            positions.append(start + kept)
        # An Arrow array takes half a kilobyte, however few rows it has.
        if len(parts) > 1 and len(parts[-2].lines) < SMALL_PART:
            parts[-2:] = [join(parts[-2:])]
        start += len(batch_codes)
    return join(parts), np.concatenate(codes), np.concatenate(positions)


def _take(batch: Batch, rows: Indices) -> Batch:
    features, indices = batch.features, pa.array(rows)
    if features is not None:
        features = features[rows] if sp.issparse(features) else [features[row] for row in rows]
    labels = None if batch.labels is None else batch.labels.take(indices)
    return Batch(batch.lines[rows], [c.take(indices) for c in batch.columns], features, labels)
