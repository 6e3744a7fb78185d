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
from csfm.cli._delivery import deliver
from csfm.cli._messages import blaming, saying_warnings
from csfm.cli._methods import apply_resources, check_resources, choose_estimator, set_on_steps
from csfm.cli._models import FileModel
from csfm.cli._outputs import check_distinct, check_writable
from csfm.cli._projects import AnsweredDataset, read_answered
from csfm.datasets._dataset import Dataset, read_dataset
from csfm.datasets._target import is_target_guessed
from csfm.encoders._encoding import take
from csfm.labeling._journal import journal_path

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
        delivery = within_limit(lambda: deliver(arguments, data, model, *settled_labels(data)))
        predicted, confidence = delivery.predicted, delivery.confidence
        report = {
            **reports.describe_data(arguments, data),
            **reports.describe_predictions(data, predicted, estimator),
            "predicted": {name: delivery.counts[name] for name in data.labels.counts},
            "missing_cells": delivery.n_missing,
        }
        if "name" not in arguments:
            effect = within_limit(lambda: _compare_with_labels_only(data, model, predicted))
            suggested = within_limit(lambda: _suggest(data, estimator, confidence))
            report |= {"unlabeled_effect": effect, "label_next": reports.locate(data, suggested)}
        report |= {"out": arguments.out and str(arguments.out), "warnings": said}
    return report


def read_training_file(arguments: Namespace, max_held_bytes: float = math.inf) -> Dataset:
    # `csfm certify` has no --final. It needs labels drawn at random, which a journal's are not.
    if "final" in arguments and journal_path(arguments.file).exists():
        return read_answered(arguments)
    with blaming(arguments.file):
        options = replace(options_of(arguments), max_held_bytes=max_held_bytes)
        data = read_dataset(arguments.file, options)
    is_guessed = data.source.kind == "table" and is_target_guessed(data.source, options)
    if "final" in arguments and is_guessed and not data.labels.unlabeled:
        warn(
            f"The labels are taken from {data.target}, which has no unlabeled row. If "
            "they are elsewhere, pass --target; if there are none yet, start with `csfm suggest`."
        )
    return data


def settled_labels(data: Dataset) -> tuple[Array | None, Array | None]:
    """Return each row's given label and its accepted one, if the file has a journal."""
    if not isinstance(data, AnsweredDataset):
        return None, None
    accepted = np.full(len(data.labels.y), None)
    if data.accepted:
        accepted[data.accepted.rows] = data.accepted.labels.tolist()
    return data.answers.names(data.answers.codes), accepted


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
