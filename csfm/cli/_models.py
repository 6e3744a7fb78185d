"""A classifier with the preprocessing of its file, and its form in a model file."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.pipeline import make_pipeline

from csfm._base import Array, Floats, row_slices
from csfm.cli._methods import steps_of
from csfm.datasets import ROLES, Dataset, Feature, Layout
from csfm.encoders import Encoder, TableEncoder, count_rows, take
from csfm.io import BATCH_ROWS
from csfm.persistence import load, save

# The metadata is a promise for good, and so is the way in which cells become X. A change to either
# takes a new version, and `load` goes on reading the old ones.
KEY, VERSION = "command_line", 2
DEFAULT_SEPARATOR = "|"  # for a model of several labels a row that was saved from Python


@dataclass(frozen=True)
class FileModel:
    estimator: Any  # a classifier, or a pipeline that ends in one
    layout: Layout | None  # None if it was saved from Python
    has_integer_labels: bool
    separator: str | None = None  # between a row's classes, if it may have several

    @classmethod
    def of(cls, estimator: Any, data: Dataset) -> Self:
        return cls(estimator, data.layout, data.labels.are_integers, data.labels.separator)

    def predict(self, X: Any) -> tuple[Array, Floats]:
        """Return each row's likeliest class, as text, or tuple of classes, and its probability."""
        X = self.as_fitted(X)
        blocks = row_slices(count_rows(X), BATCH_ROWS)
        answers = (self._choose(self.estimator.predict_proba(take(X, rows))) for rows in blocks)
        labels, confidence = map(np.concatenate, zip(*answers, strict=True))
        return labels, confidence

    def _choose(self, probabilities: Floats) -> tuple[Array, Floats]:
        classes = self.estimator.classes_.astype(str).astype(object)
        if not self.separator:
            return classes[probabilities.argmax(axis=1)], probabilities.max(axis=1)
        sets = (tuple(sorted(classes[row > 0.5])) for row in probabilities)
        chances = np.maximum(probabilities, 1 - probabilities)
        return np.fromiter(sets, object, len(probabilities)), chances.prod(axis=1)

    def as_fitted(self, X: Any) -> Any:
        """Drop a frame's names if the fit saw none."""
        is_named = hasattr(steps_of(self.estimator)[0], "feature_names_in_")
        return X.to_numpy() if hasattr(X, "columns") and not is_named else X

    def save(self, path: Path) -> None:
        layout = self.layout
        assert layout is not None
        fields = {
            "version": VERSION,
            "kind": layout.kind,
            "columns": {feature.name: feature.role for feature in layout.features},
            "categories": layout.categories,
            "missing": layout.missing,
            "decimal": layout.decimal,
            "widths": layout.widths,
            "indices": list(layout.indices),
            "percentages": layout.percentages,
            "alphabet": layout.alphabet,
            "integer_labels": self.has_integer_labels,
            "separator": self.separator,
        }
        save(self.estimator, path, metadata={KEY: fields})

    @classmethod
    def load(cls, path: Path) -> Self:
        estimator, metadata = load(path, return_metadata=True)
        if not (hasattr(estimator, "predict_proba") and hasattr(estimator, "classes_")):
            name = type(steps_of(estimator)[-1]).__name__
            raise ValueError(f"{path} holds a {name}, which gives no probabilities of classes.")
        if not (isinstance(metadata, dict) and KEY in metadata):
            if np.ndim(getattr(steps_of(estimator)[-1], "transduction_", 0)) == 2:
                return cls(estimator, None, False, DEFAULT_SEPARATOR)
            return cls(estimator, None, estimator.classes_.dtype.kind in "iu")
        match metadata[KEY]:
            case {"version": int(version)} if version > VERSION:
                raise ValueError(f"{path} was saved by a newer csfm. Upgrade csfm.")
            case {
                "version": 1 | 2,
                "kind": "table" | "sparse" | "sequences" as kind,
                "columns": dict(columns),
                "categories": dict(categories),
                "missing": list(missing),
                "decimal": None | "." | "," as decimal,
                "widths": [] | [int(), int()] as widths,
                "indices": [0 | 1 as first, int(end)],
                "percentages": list(percentages),
                "alphabet": str(alphabet),
                "integer_labels": bool(has_integer_labels),
            } if (
                all(isinstance(text, str) for text in [*columns, *missing])
                and all(role in ROLES for role in columns.values())
                and all(name in columns and type(c) is list for name, c in categories.items())
                and isinstance(encoder := metadata[KEY].get("encoder"), Encoder | None)
                and isinstance(separator := metadata[KEY].get("separator"), str | None)
            ):
                features = [Feature(name, role) for name, role in columns.items()]
                layout = Layout(
                    kind,
                    features,
                    categories,
                    missing,
                    decimal,
                    list(widths),
                    (first, end),
                    percentages,
                    alphabet,
                )
                if encoder:
                    estimator = make_pipeline(_as_step(encoder, layout), estimator)
                return cls(estimator, layout, has_integer_labels, separator)
        raise ValueError(f"The model file {path} is damaged: it does not say how to read a file.")


def _as_step(encoder: Encoder, layout: Layout) -> TableEncoder:
    """Version 1 kept the encoder beside the classifier."""
    step = TableEncoder()
    step._import_state({"encoder": encoder})
    if layout.kind == "table":
        step.feature_names_in_ = np.array([f.column for f in layout.features], dtype=object)
    return step
