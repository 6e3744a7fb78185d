"""``csfm fit``."""

import math
from argparse import Namespace
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import clone

from csfm._base import Array, FitWarning, Floats, Indices, silenced, warn
from csfm.auto import AutoClassifier
from csfm.cli import _reports as reports
from csfm.cli._arguments import options_of
from csfm.cli._budget import room_for_rows, small_batches, within_the_rest
from csfm.cli._delivery import deliver
from csfm.cli._messages import blaming, saying_warnings
from csfm.cli._methods import apply_resources, check_resources, choose_estimator, set_on_steps
from csfm.cli._models import FileModel
from csfm.cli._outputs import check_distinct, check_writable
from csfm.cli._projects import FileProject, has_project
from csfm.datasets import Dataset, is_target_guessed, read_dataset
from csfm.encoders import take
from csfm.io import check_classes, format_of
from csfm.labeling import Result
from csfm.persistence import as_private_as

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
    privacy = as_private_as([arguments.file, arguments.labels])
    with saying_warnings(prefix) as said, small_batches(arguments), privacy:
        project = FileProject.open(arguments, writes=False) if has_project(arguments) else None
        if project:
            check_distinct(project.inputs, [arguments.out, arguments.save])
            arguments, data = project.arguments, _read_answered(project)
        else:
            data = read_training_file(arguments, room_for_rows(arguments))
        unfitted = choose_estimator(arguments, data)
        apply_resources(unfitted, arguments)
        fit_params = {}
        if project and isinstance(unfitted, AutoClassifier):
            fit_params["suggested"] = project.labeler.project.answers().were_suggested
        within_limit = partial(within_the_rest, arguments, data.held_bytes)
        # A goal's reviews may well leave only rows of one class.
        with silenced(FitWarning) if project else nullcontext():
            y = data.labels.for_fit()
            estimator = within_limit(lambda: fit(unfitted, data.X, y, **fit_params))
        model = FileModel.of(estimator, data)
        # These formats hold people's labels apart from the guesses, with or without --final.
        is_final = arguments.final or (
            arguments.out and format_of(arguments.out) in ("json", "ris")
        )
        result = project.labeler.result() if project and is_final else None
        delivery = within_limit(lambda: deliver(arguments, data, model, *_settled_labels(result)))
        predicted, confidence = delivery.predicted, delivery.confidence
        report = {
            **reports.describe_data(arguments, data),
            **reports.describe_predictions(data, predicted, estimator),
            "predicted": dict.fromkeys(data.labels.counts, 0)
            | dict(sorted(delivery.counts.items())),
            "missing_cells": delivery.n_missing,
            "statement": result and reports.with_flags(result.statement),
        }
        if "name" not in arguments:
            effect = within_limit(lambda: _compare_with_labels_only(data, model, predicted))
            suggested = within_limit(lambda: _suggest(data, estimator, confidence))
            report |= {"unlabeled_effect": effect, "label_next": reports.locate(data, suggested)}
        if result and result.is_done:
            report |= {"label_next": [], "advice": []}
        report |= {"out": arguments.out and str(arguments.out), "warnings": said}
    return report


def read_training_file(arguments: Namespace, max_held_bytes: float = math.inf) -> Dataset:
    """Read the file's own labels alone. A project's are no random sample, as `certify` needs."""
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


def write_labeled(project: FileProject, out: Path) -> None:
    """Write the rows with their final labels, as ``csfm fit --final`` does."""
    labeler, data = project.labeler, _read_answered(project)
    model = FileModel.of(labeler.classifier_, data)
    arguments = Namespace(**vars(project.arguments) | {"out": out, "final": True})
    check_distinct(project.inputs, [out])
    with as_private_as([arguments.file, arguments.labels]):
        deliver(arguments, data, model, *_settled_labels(labeler.result()))


def _read_answered(project: FileProject) -> Dataset:
    data = project.answered()
    if not data.guesses:
        with blaming(project.arguments.file):
            check_classes(data.labels, data.target, "name the column of labels with --target")
    return data


def _settled_labels(result: Result | None) -> list[Array]:
    """Return each row's given label and its accepted one, or None."""
    if result is None:
        return []
    labels = result.labels.astype(object)
    return [
        np.where(is_kept, labels, np.array(None))
        for is_kept in (result.is_given, result.is_accepted)
    ]


def _compare_with_labels_only(data: Dataset, model: FileModel, predicted: Array) -> Any:
    """Count the unlabeled rows on which the same method, given only the labeled ones, differs."""
    labeled, others = (
        np.flatnonzero(data.labels.is_labeled),
        np.flatnonzero(~data.labels.is_labeled),
    )
    if len(others) == 0 or len(data.labels.counts) < 2 or data.labels.separator:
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
