"""What the page asks of the model. Any of these calls may refit, so they run in the background."""

import re
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from csfm._base import Array, Floats, Indices, row_slices, silenced
from csfm.io import classes_of
from csfm.labeling import Find, Finish, Labeler
from csfm.page._document import Document
from csfm.page._words import WordFinder

Json: TypeAlias = dict[str, Any]
Answer: TypeAlias = str | tuple[str, ...]

MIN_QUEUED, MAX_QUEUED, N_HELD = 12, 96, 3
N_LIKELIEST, N_REASONS, N_ALIKE = 10, 3, 12
N_DOUBTFUL, N_POINTS = 50, 120
OTHER_ERRORS = (0.01, 0.02, 0.05, 0.1)
SHARES_DELTA = 0.05


@dataclass(frozen=True)
class Guess:
    label: Answer
    likeliest: list[tuple[str, float]]


@dataclass(frozen=True)
class Queue:
    rows: list[int]
    guesses: dict[int, Guess]
    is_exhaustive: bool  # The goal wants no other row for now.


@dataclass(frozen=True)
class Explanation:
    guess: Guess
    words: list[str]
    reasons: list[int]


@dataclass(frozen=True)
class Guesses:
    """For every row, its guess as an index into ``labels`` or else -1, and how sure that is."""

    labels: list[Answer]
    codes: Indices
    confidence: Floats


class Advisor:
    def __init__(self, labeler: Labeler, document: Document) -> None:
        self._labeler, self._n_rows = labeler, len(labeler.labels_)
        self._word_finder = WordFinder(document, self._n_rows)
        self._n_queued = MIN_QUEUED
        self.was_outrun = False
        self.upcoming: list[int] = []  # the rows that the page means to show next

    def queue(self) -> Queue:
        if self.was_outrun:  # The rows must last through a refit.
            self._n_queued, self.was_outrun = min(2 * self._n_queued, MAX_QUEUED), False
        suggested = self._labeler.suggest(self._n_queued).tolist()
        # The next few rows stay, so that their words are found before they are shown.
        rows = list(dict.fromkeys(self.upcoming + suggested))
        return Queue(rows, self._guess(rows), len(suggested) < self._n_queued)

    def explain(self, row: int, label: Answer | None) -> Explanation | None:
        """``label`` is the guess on the screen, if there is one yet."""
        guess, classifier = self._guess([row]).get(row), self._labeler.latest_classifier
        if guess is None or classifier is None or label not in (None, guess.label):
            return None
        column = classifier.classes_.tolist().index(guess.likeliest[0][0])
        alike = self._labeler.reasons(row, N_ALIKE).tolist()
        with silenced():
            words = self._word_finder.find(
                row, alike, lambda X: classifier.predict_proba(X)[:, column]
            )
        return Explanation(guess, words, alike[:N_REASONS])

    def progress(self) -> Json:
        labeler, goal = self._labeler, self._labeler.goal
        if goal is None:
            return {"is_done": labeler.is_done}
        remaining, points = labeler.remaining(), labeler.forecasts()
        if isinstance(goal, Find):
            rows = labeler.history()["row"].drop_duplicates().to_numpy()
            given = [label for label in labeler.labels_[rows] if label is not None]
            found = np.cumsum([0] + [goal.label in classes_of(label) for label in given])
            points = list(enumerate(found.tolist()))
        shown = np.unique(np.linspace(0, len(points) - 1, min(len(points), N_POINTS), dtype=int))
        return {
            "is_done": labeler.is_done,
            "remaining": int(remaining),
            "sentence": re.sub(r"(text|image)_model=", r"--\1-model ", str(remaining)),
            "points": [[int(value) for value in points[index]] for index in shown],
        }

    def alternatives(self) -> list[tuple[float, int]]:
        """Forecast the labels that other limits on the error would still take."""
        if not isinstance(self._labeler.goal, Finish):
            return []
        return [(error, int(self._labeler.remaining(error))) for error in OTHER_ERRORS]

    def doubtful(self) -> dict[int, Guess]:
        # A row that was answered twice has had its second look.
        rows = self._labeler.history()["row"]
        checked = set(rows[rows.duplicated()])
        ranked = self._labeler.doubtful(N_DOUBTFUL + len(checked)).tolist()
        return self._guess([row for row in ranked if row not in checked][:N_DOUBTFUL])

    def guesses(self) -> Guesses:
        rows = np.flatnonzero(pd.isna(self._labeler.labels_))
        codes, confidence = np.full(self._n_rows, -1), np.zeros(self._n_rows)
        known: dict[Answer, int] = {}
        for block in row_slices(len(rows)):
            frame = self._labeler.probabilities(rows[block])
            if not frame.empty:
                labels, confidence[rows[block]] = self._decide(frame)
                codes[rows[block]] = [known.setdefault(label, len(known)) for label in labels]
        return Guesses(list(known), codes, confidence)

    def result(self) -> Json:
        labeler = self._labeler
        result = labeler.result()
        shares = labeler.shares(SHARES_DELTA) if result.is_done else pd.DataFrame()
        return {
            "statement": str(result),
            "is_done": result.is_done,
            "shares": [[name, *row] for name, *row in shares.itertuples()],
            "shares_delta": SHARES_DELTA,
        }

    def _guess(self, rows: list[int]) -> dict[int, Guess]:
        frame = self._labeler.probabilities(rows) if rows else pd.DataFrame()
        if frame.empty:
            return {}
        names, guesses = frame.columns.tolist(), {}
        for row, label, values in zip(rows, self._decide(frame)[0], frame.to_numpy(), strict=True):
            order = np.argsort(-values, kind="stable")[:N_LIKELIEST]
            guesses[row] = Guess(label, [(names[i], float(values[i])) for i in order])
        return guesses

    def _decide(self, frame: pd.DataFrame) -> tuple[list[Answer], Array]:
        """Return each row's likeliest answer, and its probability."""
        names, values = frame.columns.to_numpy(object), frame.to_numpy()
        if self._labeler.multi_label:
            labels = [tuple(names[is_likely]) for is_likely in values > 0.5]
            return list(labels), np.maximum(values, 1 - values).prod(axis=1)
        return names[values.argmax(axis=1)].tolist(), values.max(axis=1)
