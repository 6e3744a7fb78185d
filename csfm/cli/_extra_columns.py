"""The columns of --final and --probabilities."""

from dataclasses import replace
from typing import Any

import numpy as np

from csfm._base.arrays import Array
from csfm.cli._models import FileModel
from csfm.cli._projects import AnsweredDataset
from csfm.datasets._dataset import Dataset
from csfm.io.writers._predictions import Predictions, Style


def add_columns(
    part: Predictions, style: Style, model: FileModel, X: Any, given: Array, accepted: Any = None
) -> Predictions:
    """``given`` and ``accepted`` hold a label or None for each row."""
    if style.has_final:
        is_given = given.astype(bool)
        is_accepted = np.broadcast_to(np.asarray(accepted, dtype=object).astype(bool), len(given))
        # An accepted row keeps the label that was audited, even where a newer model differs.
        labels = np.where(is_given, given, np.where(is_accepted, accepted, part.labels))
        sources = np.where(is_given, "given", np.where(is_accepted, "accepted", "to review"))
        part = replace(part, final=(labels, sources.astype(object)))
    if style.classes:
        part = replace(part, probabilities=model.estimator.predict_proba(X))
    return part


def settled_labels(data: Dataset) -> tuple[Array, Array]:
    """Return each row's given label and its accepted one, or None."""
    accepted = np.full(len(data.labels.y), None)
    if not isinstance(data, AnsweredDataset):
        return data.labels.y, accepted
    if data.accepted:
        accepted[data.accepted.rows] = data.accepted.labels.tolist()
    return data.answers.names(data.answers.codes), accepted
