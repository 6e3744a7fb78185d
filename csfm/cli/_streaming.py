"""Labeling every row of a training file of which the fit held only a sample."""

from argparse import Namespace
from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from tqdm import tqdm

from csfm._base.warnings import silenced
from csfm.cli._arguments import options_of
from csfm.cli._extra_columns import add_columns
from csfm.cli._messages import blaming
from csfm.cli._models import FileModel
from csfm.cli._reports import Report, count_missing
from csfm.datasets._columns import read_features
from csfm.datasets._dataset import Dataset
from csfm.datasets._layout import Layout, match_columns, sparse_rows
from csfm.datasets._reader import TableReader
from csfm.io._source import Batch
from csfm.io.writers._predictions import Predictions, Style, write_file
from csfm.persistence._atomic import replacing


def label_every_row(arguments: Namespace, data: Dataset, model: FileModel, style: Style) -> Report:
    """Write --out, and return the entries of the report that the sample cannot give."""
    predicted: Counter[str] = Counter()
    n_missing = 0

    def parts() -> Iterator[Predictions]:
        nonlocal n_missing
        assert data.sample
        reader = TableReader(data.source, replace(options_of(arguments), decimal=style.decimal))
        places, start = match_columns(data.source, data.layout), 0
        is_hidden = True if "name" in arguments else None  # None shows it on a terminal only.
        bar = tqdm(total=data.labels.n_rows, unit=" rows", disable=is_hidden, leave=False)
        with blaming(arguments.file), bar:
            for batch in data.source.batches:
                X = _features(reader, data.layout, places, batch)
                given = data.sample.labels_of(batch, start)
                with silenced():  # One batch of a sorted file may well be unlike the whole.
                    part = Predictions(batch.columns, *model.predict(X))
                    part = add_columns(part, style, model, X, given)
                predicted.update(part.labels[~given.astype(bool)].tolist())
                n_missing += count_missing(X, data.layout)
                start += len(given)
                bar.update(len(given))
                yield part

    if arguments.out:
        with replacing(arguments.out) as file:
            write_file(file, arguments.out, style, parts())
    else:
        deque(parts(), maxlen=0)
    counts = {name: predicted[name] for name in data.labels.counts}
    return {"predicted": counts, "missing_cells": n_missing}


def _features(reader: TableReader, layout: Layout, places: list[int], batch: Batch) -> Any:
    if layout.kind == "table":
        columns = [reader.cells(batch.columns[place]) for place in places]
        return read_features(reader, layout.features, columns, batch.places)
    if layout.kind == "sequences":
        return batch.features
    with silenced():  # An index that the sample lacks is no sign of a mistake.
        return sparse_rows(reader.source, batch, layout)
