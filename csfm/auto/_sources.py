"""Reading ``guesses``: the answers of other sources, and what they say together without labels."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self, TypeAlias

import numpy as np
import scipy.sparse as sp

from csfm._base import Array, Floats, Indices, Matrix, Stored, class_key, row_slices
from csfm.auto._targets import softmax
from csfm.encoders import as_numbers, as_texts, column_of, name_of, take

GuessColumns: TypeAlias = Any  # a column's name, a list of names, or a dict of pairs of names

# Before any label, an answer is taken to close this share of the gap from chance to certainty,
# as firmly as if so many answers had shown it.
EXPECTED_SKILL, PRIOR_ANSWERS = 0.7, 20
N_EM_STEPS, N_KNOTS = 10, 21
# A rarer answer, such as a model's refusal, names no class unless a label does too.
MIN_ANSWERS, MIN_ANSWER_SHARE = 3, 0.02
MIN_TELLING_LABELS = 10  # If the guesses name the class of none of so many, the spellings differ.


@dataclass(frozen=True)
class SourceColumns:
    """Where the sources' columns lie in X, and the classes that they name."""

    columns: Indices
    confidence_columns: Indices  # or -1
    names: list[str]  # each in its commonest spelling
    is_text: bool
    answers_a_row: float

    @classmethod
    def read(cls, X: Any, pairs: dict[int, int]) -> Self:
        counts: Counter[str] = Counter()
        has_strings = False
        for block in row_slices(X.shape[0]):
            rows = take(X, block)
            for column in pairs:
                cells = np.asarray(column_of(rows, column), dtype=object)
                counts.update(as_texts(cells))
                has_strings = has_strings or any(isinstance(cell, str) for cell in cells)
        del counts[""]
        spellings: dict[str, str] = {}
        totals: Counter[str] = Counter()
        for text, count in counts.most_common():
            spellings.setdefault(class_key(text), text)
            totals[class_key(text)] += count
        del totals["-1"]  # It is how rules abstain, unless a label says that it is a class.
        min_count = min(MIN_ANSWERS, MIN_ANSWER_SHARE * totals.total())
        keys = [key for key, total in totals.items() if total >= min_count]
        is_text = has_strings or not all(key.removeprefix("-").isdecimal() for key in keys)
        names = [spellings[key] if is_text else key for key in keys]
        return cls(
            np.array(list(pairs)),
            np.array(list(pairs.values())),
            names,
            is_text,
            totals.total() / X.shape[0],
        )

    def new_classes(self, known: list[Any], n_labels: int) -> list[Any]:
        """Return the classes that the answers add to the known ones, in the type of those."""
        keys = {class_key(str(name)) for name in known}
        new = [name for name in self.names if class_key(name) not in keys]
        is_telling = n_labels >= MIN_TELLING_LABELS and self.answers_a_row > 0.5
        if is_telling and len(new) == len(self.names) > 1:
            raise ValueError(
                f"The guesses, such as {new[0]!r}, name none of the classes, such as {known[0]!r}. "
                "Spell them alike, or leave the column out of guesses and let it be a category."
            )
        if isinstance(known[0], str) if known else self.is_text:
            return new
        if known and isinstance(known[0], bool):
            return [name.lower() == "true" for name in new if name.lower() in ("true", "false")]
        return [int(key) for key in map(class_key, new) if key.removeprefix("-").isdecimal()]


def find_guess_columns(guesses: GuessColumns, X: Any) -> dict[int, int]:
    """Return the position in X of each source's column, with that of its confidence or -1."""
    if guesses is None:
        return {}
    if not isinstance(guesses, Mapping):
        is_several = np.iterable(guesses) and not isinstance(guesses, str)
        guesses = dict.fromkeys(guesses if is_several else [guesses])
    shape = getattr(X, "shape", None) or (len(X), *np.shape(X[0]))
    if len(shape) != 2 or sp.issparse(X):
        raise ValueError("guesses names columns of X, so X must be a data frame or a dense table.")
    names = list(getattr(X, "column_names", getattr(X, "columns", range(shape[1]))))
    for name in [*guesses, *(name for name in guesses.values() if name is not None)]:
        if name not in names:
            raise ValueError(f"guesses names {name!r}, which is not a column of X.")
    return {
        names.index(column): -1 if confidence is None else names.index(confidence)
        for column, confidence in guesses.items()
    }


@dataclass(frozen=True)
class Sources(Stored):
    """Encodes a row's answers: the classes' probabilities by them alone, and then each vote."""

    columns: Indices
    confidence_columns: Indices
    keys: tuple[str, ...]  # of the classes
    knots: Floats  # quantiles of each source's confidence
    log_odds: Floats  # that each source's vote for each class adds

    _caches = ("_codes",)

    @classmethod
    def fit(cls, answers: SourceColumns, X: Any, classes: Array) -> Self:
        """Estimate each source's precision for each class from where they agree, by EM."""
        keys = tuple(class_key(str(name)) for name in classes.tolist())
        n_sources, n_classes = len(answers.columns), len(keys)
        knots = np.zeros((n_sources, N_KNOTS))
        for source in np.flatnonzero(answers.confidence_columns >= 0):
            values = _read_confidence(X, answers.confidence_columns[source])
            if len(values := values[np.isfinite(values)]):
                knots[source] = np.quantile(values, np.linspace(0, 1, N_KNOTS))
        expected = (1 + EXPECTED_SKILL * (n_classes - 1)) / n_classes
        precisions = np.full((n_sources, n_classes), expected)
        fitted = cls(answers.columns, answers.confidence_columns, keys, knots, precisions)
        votes = fitted.votes(X)
        n_votes = np.bincount(votes.col, minlength=precisions.size) + PRIOR_ANSWERS
        for _ in range(N_EM_STEPS if n_sources > 1 else 1):
            odds = precisions * (n_classes - 1) / (1 - precisions)
            fitted = replace(fitted, log_odds=np.log(odds).clip(0.1))
            is_right = fitted.probabilities(votes)[votes.row, votes.col % n_classes]
            n_right = np.bincount(votes.col, is_right, precisions.size) + PRIOR_ANSWERS * expected
            precisions = (n_right / n_votes).reshape(precisions.shape)
        return fitted

    def votes(self, X: Any) -> Matrix:
        """Return a column for each source and class. A vote is from 0.75 to 1.25, by confidence."""
        found = []
        for source, column in enumerate(self.columns):
            texts = as_texts(column_of(X, column))
            known = {text: self._codes.get(class_key(text), -1) for text in set(texts)}
            codes = np.array([known[text] for text in texts], np.int32)
            rows = np.flatnonzero(codes >= 0).astype(np.int32)
            strengths = np.ones(len(rows), np.float32)
            if self.confidence_columns[source] >= 0:
                values = _read_confidence(X, self.confidence_columns[source])[rows]
                ranks = sum(
                    self.knots[source].searchsorted(values, side) for side in ("left", "right")
                )
                strengths[:] = np.where(np.isnan(values), 1, 0.75 + ranks / (4 * N_KNOTS))
            found.append((strengths, rows, source * len(self.keys) + codes[rows]))
        strengths, rows, columns = map(np.concatenate, zip(*found, strict=True))
        return sp.coo_array((strengths, (rows, columns)), (X.shape[0], self.log_odds.size))

    def probabilities(self, votes: Matrix) -> Floats:
        logits = np.zeros((votes.shape[0], len(self.keys)))
        evidence = votes.data * self.log_odds.ravel()[votes.col]
        np.add.at(logits, (votes.row, votes.col % len(self.keys)), evidence)
        return softmax(logits)

    def encode(self, X: Any) -> Matrix:
        votes = self.votes(X)
        centred = (self.probabilities(votes) - 1 / len(self.keys)).astype(np.float32)
        return sp.hstack([sp.csr_array(centred), votes.tocsr()], "csr")

    def reliability(self, encoded: Matrix, probabilities: Floats) -> Floats:
        """Return the mean probability of each source's votes for each class, or NaN if none."""
        votes = encoded[:, len(self.keys) :].tocoo()
        is_right = probabilities[votes.row, votes.col % len(self.keys)]
        n_right, n_votes = (np.bincount(votes.col, w, votes.shape[1]) for w in (is_right, None))
        return np.asarray(n_right / np.where(n_votes, n_votes, np.nan)).reshape(self.log_odds.shape)

    @cached_property
    def _codes(self) -> dict[str, int]:
        return {key: code for code, key in enumerate(self.keys)}


def _read_confidence(X: Any, column: int) -> Floats:
    return as_numbers(column_of(X, column), name_of(X, column))
