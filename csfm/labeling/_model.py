"""The classifier behind a labeler, refitted when it is needed."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from csfm._base import UNLABELED, Array, Codes, FitWarning, Floats, Indices, Mask, silenced
from csfm.auto import AutoClassifier, Learner
from csfm.project import Answers, Label

BLOCK_ROWS = 2**16


@dataclass(frozen=True, eq=False)
class Fitted:
    labels: list[Label]
    codes: Codes  # that it was trained on
    classes: list[Any]
    classifier: AutoClassifier | None  # None while the labels cannot train one
    columns: Indices | None = None  # the class of each of its columns, if some have merged

    @classmethod
    def of(cls, classifier: AutoClassifier, answers: Answers, codes: Codes) -> Self:
        """Guesses and the settings' class names may still use a class's former name."""
        names = [answers.former_names.get(name, name) for name in classifier.classes_.tolist()]
        classes = list(dict.fromkeys(names))
        columns = np.array(list(map(classes.index, names))) if classes != names else None
        return cls(answers.labels, codes, classes, classifier, columns)

    def by_class(self, probabilities: Array) -> Array:
        if self.columns is None:
            return probabilities
        return np.asarray(probabilities @ np.eye(len(self.classes))[self.columns])

    def count_changes(self, answers: Answers) -> float:
        """A new or renamed class counts as infinitely many."""
        is_renamed = answers.labels[: len(self.labels)] != self.labels
        if is_renamed or not set(answers.classes_in(answers.training_codes)) <= set(self.classes):
            return np.inf
        return int(np.count_nonzero(answers.training_codes != self.codes))


@dataclass(frozen=True)
class Prediction:
    classes: list[Any]
    probabilities: Array  # a row for each row, and a column for each class
    is_multi_label: bool

    @cached_property
    def guesses(self) -> tuple[list[Label], Indices]:
        """The likeliest labels, and each row's index among them."""
        if not self.is_multi_label:
            return self.classes, self.probabilities.argmax(axis=1)
        packed = np.packbits(self.probabilities > 0.5, axis=1)
        _, firsts, indices = np.unique(packed, return_index=True, return_inverse=True, axis=0)
        names = np.array(self.classes, dtype=object)
        return [tuple(names[row > 0.5]) for row in self.probabilities[firsts]], indices.ravel()

    @cached_property
    def uncertainty(self) -> Floats:
        """The model's own chance that each guess is wrong."""
        if self.is_multi_label:
            return np.asarray(1 - np.maximum(self.probabilities, 1 - self.probabilities).prod(1))
        return np.asarray(1 - self.probabilities.max(axis=1))

    def guessed_labels(self) -> Array:
        labels, indices = self.guesses
        return np.asarray(np.fromiter(labels, dtype=object)[indices])

    def uncertainty_of(self, rows: Indices, members: Mask, codes: Codes) -> Floats:
        """Return the chance that other guesses are wrong. ``members`` has each code's classes."""
        if self.is_multi_label:
            chances = np.where(
                members[codes], self.probabilities[rows], 1 - self.probabilities[rows]
            )
            return np.asarray(1 - chances.prod(axis=1))
        chances = self.probabilities[rows, members.argmax(axis=1)[codes]]
        return np.asarray(1 - chances * (members.sum(axis=1) > 0)[codes])


class Refitter:
    """One fit runs at a time. Each is a new object, so one that the user holds never changes."""

    def __init__(self, settings: AutoClassifier, X: Any, is_multi_label: bool) -> None:
        self.settings, self.X, self.is_multi_label = settings, X, is_multi_label
        self.seed: Any = settings.random_state
        self.latest: Fitted | None = None
        self.lock = threading.RLock()
        self._predicted: tuple[Fitted, Prediction] | None = None
        self._ranked: tuple[Any, Fitted, Floats | None] | None = None

    @cached_property
    def learner(self) -> Learner:
        return Learner(self.settings, self.X)

    def fit(self, answers: Answers, growth: float = 0) -> Fitted:
        """Return the latest fit, unless over that share of the labels has changed since."""
        with self.lock:
            if self.latest is None or self._is_stale(self.latest, answers, growth):
                self.latest = self.fit_apart(answers, answers.training_codes)
            return self.latest

    def fit_apart(self, answers: Answers, codes: Codes) -> Fitted:
        classes = answers.classes_in(codes)
        untrained = Fitted(answers.labels, codes, classes, None)
        with self.lock, silenced(FitWarning):
            if self.is_multi_label and classes:
                y = np.where(
                    codes[:, None] == UNLABELED, np.int8(-1), answers.members(classes)[codes]
                )
                classifier = self.learner.fit(y, suggested=answers.were_suggested, classes=classes)
            elif len(classes) > 1 or not (self.is_multi_label or self.learner.needs_labels):
                classifier = self.learner.fit(
                    answers.names(codes), suggested=answers.were_suggested
                )
            else:
                return untrained
        return Fitted.of(classifier, answers, codes)

    def predict(self, fit: Fitted, rows: Indices | None = None) -> Prediction:
        """With no classifier, every row is guessed to be of the one class, or of none."""
        with self.lock:
            if self._predicted and self._predicted[0] is fit:
                whole = self._predicted[1]
                return (
                    whole
                    if rows is None
                    else replace(whole, probabilities=whole.probabilities[rows])
                )
            wanted = np.arange(len(fit.codes)) if rows is None else rows
            classes: Sequence[Any] = fit.classes or [None]
            probabilities = np.ones((len(wanted), len(classes)), dtype=np.float32)
            for start in range(0, len(wanted) if fit.classifier else 0, BLOCK_ROWS):
                assert fit.classifier
                block = slice(start, start + BLOCK_ROWS)
                found = self.learner.probabilities(fit.classifier, wanted[block])
                probabilities[block] = fit.by_class(found)
            if self.is_multi_label and not fit.classes:
                probabilities[:] = 0
            prediction = Prediction(list(classes), probabilities, self.is_multi_label)
            if rows is None:
                self._predicted = fit, prediction
            return prediction

    def rank(self, answers: Answers, label: Any, growth: float) -> Floats | None:
        """Score each row for a search. Without guesses, rows with and without it must be known."""
        codes = answers.training_codes
        is_found = answers.members([label])[codes, 0]
        has_both = 0 < is_found.sum() < np.count_nonzero(codes != UNLABELED)
        if not (has_both or self.settings.guesses):
            return None
        with self.lock, silenced(FitWarning):
            key, trained_on, scores = self._ranked or (None, None, None)
            is_same_search = key == (label, is_found.sum())
            if not (is_same_search and trained_on) or self._is_stale(trained_on, answers, growth):
                other = f"not {label}" if isinstance(label, str) else type(label)(not label)
                y = np.array([other, label, None], object)[
                    np.where(codes == UNLABELED, 2, is_found)
                ]
                trained_on = Fitted(answers.labels, codes, answers.classes_in(codes), None)
                scores = self.learner.ranking(y, label)
                self._ranked = (label, is_found.sum()), trained_on, scores
            return scores

    def suggest(self, fit: Fitted | None, answers: Answers, is_free: Mask, n: int) -> Indices:
        """Return the free rows that would teach most; with no fit, those least like the labeled."""
        is_labeled = answers.training_codes != UNLABELED
        if (is_useful := is_free & answers.can_teach).any():
            is_free = is_useful
        with self.lock:
            return self.learner.suggest(fit.classifier if fit else None, is_labeled, is_free, n)

    @staticmethod
    def _is_stale(fit: Fitted, answers: Answers, growth: float) -> bool:
        return fit.count_changes(answers) > growth * int(np.sum(fit.codes != UNLABELED))
