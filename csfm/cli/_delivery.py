"""Labeling every row of a training file, and writing --out and --save."""

from argparse import Namespace
from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from tqdm import tqdm

from csfm._base import Array, Floats, silenced
from csfm.cli._messages import blaming
from csfm.cli._models import FileModel
from csfm.cli._reports import count_missing
from csfm.datasets import Dataset
from csfm.io import (
    ACCEPTED,
    GIVEN,
    TO_REVIEW,
    Predictions,
    Style,
    count_classes,
    extension_of,
    is_label,
    write_file,
)
from csfm.persistence import replacing


@dataclass
class Delivery:
    predicted: Array  # for the rows that the dataset holds
    confidence: Floats
    counts: Counter[str] = field(default_factory=Counter)  # predicted for all the unlabeled rows
    n_missing: int = 0  # cells in the whole file


def deliver(
    arguments: Namespace,
    data: Dataset,
    model: FileModel,
    given: Array | None = None,
    accepted: Array | None = None,
) -> Delivery:
    """``given`` and ``accepted`` hold a label or None for each row of the file, for --final.

    By default the given labels are the dataset's, and none is accepted.
    """
    if arguments.save:
        model.save(arguments.save)
    style = _style(arguments, data, model)
    held = data.sample.positions if data.sample else np.arange(len(data.labels.y))
    delivery = Delivery(np.full(len(held), None), np.zeros(len(held)))

    def parts() -> Iterator[Predictions]:
        # None shows the bar on a terminal only. A job of a batch has a name.
        start, is_quiet = 0, None if data.sample and "name" not in arguments else True
        bar = tqdm(total=data.labels.n_rows, unit=" rows", disable=is_quiet, leave=False)
        with blaming(arguments.file), bar:
            for columns, X, y in data.every_row():
                rows = slice(start, start := start + len(y))
                with silenced():  # One batch of a sorted file may well be unlike the whole.
                    part = Predictions(columns, *model.predict(X))
                    if style.classes:
                        part = replace(part, probabilities=model.estimator.predict_proba(X))
                here = slice(*held.searchsorted([rows.start, rows.stop]))
                delivery.predicted[here] = part.labels[held[here] - rows.start]
                delivery.confidence[here] = part.confidence[held[here] - rows.start]
                delivery.counts += count_classes(part.labels[~is_label(y)])
                delivery.n_missing += count_missing(X, data.layout)
                bar.update(len(y))
                known = y if given is None else given[rows]
                part = replace(part, given=known)
                if style.has_final:
                    audited = np.full(len(y), None) if accepted is None else accepted[rows]
                    part = _with_final(part, known, audited)
                yield part

    if arguments.out:
        with replacing(arguments.out) as file:
            write_file(file, arguments.out, style, parts())
    else:
        deque(parts(), maxlen=0)
    return delivery


def _style(arguments: Namespace, data: Dataset, model: FileModel) -> Style:
    flags: dict[str, Any] = vars(arguments)
    classes = model.estimator.classes_.tolist() if flags.get("probabilities") else ()
    return Style(
        data.source,
        extension_of(arguments.file),
        arguments.encoding,
        data.layout.decimal,
        model.has_integer_labels,
        has_final=flags.get("final", False),
        classes=list(data.labels.counts) if classes and data.labels.separator else classes,
        separator=data.labels.separator,
        target_index=data.target_index,
        subject=data.layout.subject,
    )


def _with_final(part: Predictions, given: Array, accepted: Array) -> Predictions:
    is_given, is_accepted = is_label(given), is_label(accepted)
    # An accepted row keeps the label that was audited, even where a newer model differs.
    labels = np.where(is_given, given, np.where(is_accepted, accepted, part.labels))
    sources = np.where(is_given, GIVEN, np.where(is_accepted, ACCEPTED, TO_REVIEW))
    return replace(part, final=(labels, sources.astype(object)))
