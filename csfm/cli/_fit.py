"""``csfm fit``."""

import math
from argparse import Namespace
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone

from csfm._base.arrays import Array, Floats, Indices
from csfm._base.warnings import silenced, warn
from csfm.auto import AutoClassifier
from csfm.cli import _reports as reports
from csfm.cli._arguments import options_of
from csfm.cli._budget import room_for_rows, small_batches, within_the_rest
from csfm.cli._extra_columns import add_columns, settled_labels
from csfm.cli._messages import blaming, saying_warnings
from csfm.cli._methods import apply_resources, check_resources, choose_estimator, set_on_steps
from csfm.cli._models import FileModel
from csfm.cli._outputs import check_distinct, check_writable
from csfm.cli._projects import AnsweredDataset, read_answered
from csfm.cli._streaming import label_every_row
from csfm.datasets._dataset import Dataset, is_target_guessed, read_dataset
from csfm.encoders._encoding import take
from csfm.io._options import extension_of
from csfm.io._source import rows_per_batch
from csfm.io.writers._predictions import Predictions, Style, write_file
from csfm.labeling._journal import journal_path
from csfm.persistence._atomic import replacing

N_SUGGESTIONS = 10
MAX_COMPARED = 10_000


def run(arguments: Namespace) -> int:
    check_distinct([arguments.file, arguments.labels], [arguments.out, arguments.save])
    check_resources(arguments)
    reports.show(fit_file(arguments), reports.fit_lines, as_json=arguments.json)
    return 0


def plain_fit(estimator: Any, X: Any, y: Any, **fit_params: Any) -> Any:
    return estimator.fit(X, y, **fit_params)


def fit_file(
    arguments: Namespace, *, fit: Callable[..., Any] = plain_fit, prefix: str = ""
) -> reports.Report:
    """Read, fit and write, and return the report. ``prefix`` goes before each warning.

    ``fit`` returns the fitted estimator, which a batch may take from its checkpoint. A batch's
    job has a ``name``, shows no progress bar, and fits nothing else for its report.
    """
    check_writable(arguments.out, arguments.save)
    with saying_warnings(prefix) as said, small_batches(arguments):
        data = read_training_file(arguments, room_for_rows(arguments))
        unfitted = choose_estimator(arguments, data)
        apply_resources(unfitted, arguments)
        if isinstance(unfitted, AutoClassifier) and isinstance(data, AnsweredDataset):
            unfitted._were_suggested = data.answers.were_suggested
        within_limit = partial(within_the_rest, arguments, data.held_bytes)
        estimator = within_limit(lambda: fit(unfitted, data.X, data.labels.y))
        model = FileModel(estimator, data.layout, data.labels.are_integers)
        predicted, confidence = within_limit(lambda: deliver(arguments, data, model))
        report = {
            **reports.describe_data(arguments, data),
            **reports.describe_predictions(data, predicted, estimator),
        }
        if "name" not in arguments:
            effect = within_limit(lambda: _compare_with_labels_only(data, model, predicted))
            suggested = within_limit(lambda: _suggest(data, estimator, confidence))
            report |= {"unlabeled_effect": effect, "label_next": reports.locate(data, suggested)}
        report |= {"out": arguments.out and str(arguments.out), "warnings": said}
        if data.sample:
            style = _style(arguments, data, model)
            report |= within_limit(lambda: label_every_row(arguments, data, model, style))
    return report


def read_training_file(arguments: Namespace, most_held_bytes: float = math.inf) -> Dataset:
    # `csfm certify` has no --final. It needs labels drawn at random, which a journal's are not.
    if "final" in arguments and journal_path(arguments.file).exists():
        return read_answered(arguments)
    with blaming(arguments.file):
        options = replace(options_of(arguments), most_held_bytes=most_held_bytes)
        data = read_dataset(arguments.file, options)
    is_guessed = data.source.kind == "table" and is_target_guessed(data.source, options)
    if "final" in arguments and is_guessed and not data.labels.unlabeled:
        warn(
            f"The labels are taken from the last {data.target}, which has no unlabeled row. If "
            "they are elsewhere, pass --target; if there are none yet, start with `csfm suggest`."
        )
    return data


def deliver(arguments: Namespace, data: Dataset, model: FileModel) -> tuple[Array, Floats]:
    """Write --save, and --out if all rows are held. Return their predictions and confidence."""
    if arguments.save:
        model.save(arguments.save)
    predicted, confidence = model.predict(data.X)
    if arguments.out and not data.sample:
        style = _style(arguments, data, model)
        size = rows_per_batch(len(data.source.header))
        blocks = (slice(start, start + size) for start in range(0, len(predicted), size))
        given, accepted = settled_labels(data)
        parts = (
            add_columns(
                Predictions([c[b] for c in data.rows.columns], predicted[b], confidence[b]),
                style,
                model,
                take(data.X, b),
                given[b],
                accepted[b],
            )
            for b in blocks
        )
        with replacing(arguments.out) as file:
            write_file(file, arguments.out, style, parts)
    return predicted, confidence


def _style(arguments: Namespace, data: Dataset, model: FileModel) -> Style:
    extension, decimal = extension_of(arguments.file), data.layout.decimal
    return Style(
        data.source,
        extension,
        arguments.encoding,
        decimal,
        model.has_integer_labels,
        has_final=getattr(arguments, "final", False),
        classes=model.estimator.classes_.tolist()
        if getattr(arguments, "probabilities", False)
        else (),
    )


def _compare_with_labels_only(data: Dataset, model: FileModel, predicted: Array) -> Any:
    """Count the unlabeled rows on which the same method, given only the labeled ones, differs."""
    labeled, others = (
        np.flatnonzero(data.labels.is_labeled),
        np.flatnonzero(~data.labels.is_labeled),
    )
    if len(others) == 0:
        return None
    others = np.sort(np.random.default_rng(0).permutation(others)[:MAX_COMPARED])
    baseline = set_on_steps(clone(model.estimator), verbose=False)
    try:
        with silenced():
            baseline.fit(take(data.X, labeled), data.labels.y[labeled])
            alone = baseline.predict(take(data.X, others))
    except ValueError as error:
        warn(f"No model could be fitted to the labels alone: {error}")
        return None
    return {"compared": len(others), "changed": int(np.count_nonzero(alone != predicted[others]))}


def _suggest(data: Dataset, classifier: Any, confidence: Floats) -> Indices:
    if isinstance(classifier, AutoClassifier):
        return classifier.suggest(N_SUGGESTIONS)
    unlabeled = np.flatnonzero(~data.labels.is_labeled)
    return unlabeled[np.argsort(confidence[unlabeled], kind="stable")[:N_SUGGESTIONS]]
