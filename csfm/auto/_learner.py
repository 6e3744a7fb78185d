"""Many fits to the same rows, as labels come in."""

from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Any
from weakref import ref

import numpy as np
from sklearn.base import clone

from csfm._base import (
    Array,
    Floats,
    Indices,
    Labels,
    Mask,
    class_key,
    draw_seed,
    measured,
    open_context,
    row_slices,
)
from csfm._native.runtime import Context
from csfm.auto._classifier import AutoClassifier
from csfm.auto._diagnostics import Diagnostics
from csfm.auto._plan import LARGEST_BLOCK, MAX_TAUGHT_ROWS, Job
from csfm.auto._pool import Pool, choose_rows
from csfm.auto._ranking import WEIGHT_OF_GUESSES, fit_planes
from csfm.auto._sources import Sources
from csfm.auto._suggest import MAX_CANDIDATES, MAX_KNOWN, similarities, suggest_first
from csfm.auto.views._regression import NOISE
from csfm.encoders import ENCODINGS, cut_blocks, take

# Suggested rows lie near a boundary, so the other labels often lean against a right one.
DISPUTED_BELOW = 0.1
BLOCK_ROWS = 4096


class Learner:
    """Fits classifiers with the given settings to X, and builds the views of X only once.

    Rows are positions in X, which must not change. A learner is a cache, and is never stored.
    """

    def __init__(self, settings: AutoClassifier, X: Any) -> None:
        self._seed = draw_seed(settings.random_state)
        self._unfitted: AutoClassifier = clone(settings).set_params(random_state=self._seed)
        self._data = self._unfitted._read_input(X)
        self._built: tuple[tuple[Any, ...], Pool] | None = None
        self._latest: tuple[ref[AutoClassifier], Pool, Array] | None = None

    @property
    def needs_labels(self) -> bool:
        """Whether a fit needs labels of two classes. Guesses, or a list of names, stand in."""
        return self._data.answers is None and np.isscalar(self._unfitted.class_names or False)

    @measured
    def fit(self, y: Array, *, suggested: bool, classes: Any = None) -> AutoClassifier:
        """Return a new classifier. In y, None marks an unlabeled row.

        For several labels a row, y has a column of 0, 1 and -1 for each of the ``classes``.
        """
        classifier = copy(self._unfitted)
        job, labels = classifier._prepare(self._data, y, None, classes)
        codes, scores = classifier._learn(job, labels, suggested, self._build_pool)
        classifier._finish_fit(labels, codes, job.X)
        self._latest = ref(classifier), self._pool, scores
        return classifier

    def probabilities(self, classifier: AutoClassifier, rows: Indices) -> Floats:
        """Return what ``predict_proba`` would. The latest fit has scored the pool already."""
        rows = np.asarray(rows, dtype=np.int64)
        probabilities = np.empty((len(rows), len(classifier.classes_)))
        is_left = np.full(len(rows), True)
        with open_context(classifier) as context:
            if self._latest and self._latest[0]() is classifier:
                _, pool, scores = self._latest
                indices = pool.find(rows)
                if not (is_left := indices < 0).all():
                    link = classifier._ensemble.link
                    probabilities[~is_left] = link(context, scores[indices[~is_left]])
            left = np.flatnonzero(is_left)
            row_bytes = self._data.footprint.row_bytes[rows[left]]
            block_bytes = min(LARGEST_BLOCK, context.memory_limit // 8)
            for block in classifier._blocks(row_bytes, block_bytes) if len(left) else []:
                X = take(self._data.X, rows[left[block]])
                probabilities[left[block]] = classifier._probabilities(context, X)
        if len(rows):
            probabilities = classifier._answer_blank_rows(take(self._data.X, rows), probabilities)
        return probabilities

    def guesses(self, classifier: AutoClassifier, rows: Indices) -> Array:
        """Return the sources' joint answer for each row, or None where they give none."""
        answers, sources = np.full(len(rows), None), classifier._sources
        if sources is not None and len(rows):
            votes = sources.votes(take(self._data.X, np.asarray(rows)))
            codes = sources.probabilities(votes).argmax(axis=1)[votes.row]
            answers[votes.row] = classifier.classes_.astype(object)[codes]
        return answers

    def suggest(
        self, classifier: AutoClassifier | None, is_labeled: Mask, is_free: Mask, n: int
    ) -> Indices:
        """Return n of the free rows, or all if there are fewer, the most worth labeling first."""
        n = min(n, int(np.count_nonzero(is_free)))
        if n == 0:
            return np.empty(0, dtype=np.int64)
        with open_context(self._unfitted) as context:
            if classifier is None:
                rows = self._pool.rows
                rows = np.append(
                    rows[is_free[rows]][:MAX_CANDIDATES], rows[is_labeled[rows]][:MAX_KNOWN]
                )
                if len(rows):
                    features = self._embed(context, rows)
                    rows = suggest_first(
                        rows, features, is_labeled, is_free, n, context.memory_limit
                    )
            else:
                found = classifier._diagnostics
                if isinstance(found, Diagnostics) and self._pool.fine_encodings:
                    rows = np.append(found.candidates, found.labeled)[: len(found.features)]
                    features = self._embed(context, rows, classifier.view_weights_)
                    found = replace(found, features=features)
                rows = found.suggest(n, context.memory_limit, is_free)
        # The model offers only so many, and the rest come at random.
        others = np.setdiff1d(np.flatnonzero(is_free), rows, assume_unique=True)
        others = np.random.default_rng(self._seed).choice(others, n - len(rows), replace=False)
        return np.concatenate([rows, others])

    @staticmethod
    def held_out(classifier: AutoClassifier) -> tuple[Indices, Floats]:
        """Return the labeled rows, and their probabilities, each from the other labels alone."""
        found = classifier._diagnostics
        return found.labeled, found.held_out.astype(np.float64)

    @staticmethod
    def mistakes(classifier: AutoClassifier, below: float = np.inf) -> Indices:
        """Order labeled rows by the held-out odds of their label against the likeliest other.

        The other labels speak clearly against those below DISPUTED_BELOW.
        """
        found = classifier._diagnostics
        if not isinstance(found, Diagnostics):  # Format version 1 held no label out.
            return np.empty(0, dtype=np.int64)
        odds = found.odds_of_labels()
        order = np.argsort(odds, kind="stable")
        return np.asarray(found.labeled[order[odds[order] < below]])

    def reasons(self, classifier: AutoClassifier, rows: Indices, n: int) -> list[Indices]:
        """Return the labels of each row's predicted class that weigh most in its estimate.

        A Gaussian process estimates a weighted sum of the labels. This one is on the views' mix.
        """
        found, rows = classifier._diagnostics, np.asarray(rows, dtype=np.int64)
        labeled, codes = found.labeled[:MAX_CANDIDATES], found.codes[:MAX_CANDIDATES]
        if not len(labeled):
            return [labeled] * len(rows)
        with open_context(classifier) as context:
            features = self._embed(context, np.append(labeled, rows), classifier.view_weights_)
            kernel = similarities(features)[: len(labeled)]
            system = kernel[:, : len(labeled)] + NOISE * np.eye(len(labeled))
            influences = np.linalg.solve(system, kernel[:, len(labeled) :]).T
        predicted, reasons = classifier._decide(self.probabilities(classifier, rows))[0], []
        for row, code, influence in zip(rows, predicted, influences, strict=True):
            is_alike = codes == code
            if codes.ndim == 2:  # They share a label, or neither has any.
                is_alike = (is_alike & code).any(axis=1) if code.any() else codes.max(axis=1) == 0
            alike = np.flatnonzero(is_alike & (labeled != row))
            reasons.append(labeled[alike[np.argsort(-influence[alike], kind="stable")[:n]]])
        return reasons

    def similar(self, row: int, n: int) -> Indices:
        """Return the other rows of the pool that are most like this one, the nearest first."""
        rows, features = self._embedded_pool
        with open_context(self._unfitted) as context:
            point = self._embed(context, np.array([row]))[0]
            distances = np.vecdot(features, features) - 2 * (features @ point)
        nearest = np.argpartition(distances, min(n, len(rows) - 1))[: n + 1]
        nearest = rows[nearest[np.argsort(distances[nearest], kind="stable")]]
        return np.asarray(nearest[nearest != row][:n])

    def ranking(self, y: Array, label: Any) -> Floats:
        """Score every row, higher if it is likelier to be of this class. y holds another too."""
        pool, (X, answers) = self._pool, (self._data.X, self._data.answers)
        if answers is None and all(encoding in ENCODINGS for encoding in pool.encoder.encodings):
            classifier = self.fit(y, suggested=True)  # A table seldom suits one plane.
            probabilities = self.probabilities(classifier, np.arange(len(y)))
            return probabilities[:, classifier.classes_.tolist().index(label)]

        rows, row_bytes = (
            np.flatnonzero(np.not_equal(y, np.array(None))),
            self._data.footprint.row_bytes,
        )
        with open_context(self._unfitted) as context:
            pool = self._guessed_pool if answers else pool
            labeled = [batch.rows for batch in pool.batches_of(context, X, rows, row_bytes)]
            planes = fit_planes(pool.spaces, labeled, y[rows] == label)
            if pool.sources and (key := class_key(str(label))) in pool.sources.keys:
                planes[-1][pool.sources.keys.index(key)] += WEIGHT_OF_GUESSES
            scores, others = np.empty(len(y)), np.delete(np.arange(len(y)), pool.rows)
            scores[pool.rows] = sum(s.encoded @ w for s, w in zip(pool.spaces, planes, strict=True))
            block_bytes = min(LARGEST_BLOCK, context.memory_limit // 8)
            for block in cut_blocks(row_bytes[others], block_bytes) if len(others) else []:
                batches = pool.batches_of(context, X, others[block], row_bytes)
                scores[others[block]] = sum(
                    b.rows @ w for b, w in zip(batches, planes, strict=True)
                )
        return scores

    @cached_property
    def _guessed_pool(self) -> Pool:
        pool, (X, answers) = self._pool, (self._data.X, self._data.answers)
        assert answers
        # A class that no guess names leaves room for sources that give only one answer.
        classes = np.array([*answers.names, "another class"])
        sources = Sources.fit(answers, take(X, pool.rows[:MAX_TAUGHT_ROWS]), classes)
        with open_context(self._unfitted) as context:
            return pool.with_sources(context, X, sources, self._data.footprint.row_bytes)

    @property
    def _pool(self) -> Pool:
        if self._built:
            return self._built[1]
        with open_context(self._unfitted) as context:
            return self._build_pool(context, self._unfitted._plan_job(self._data, None), None)

    @cached_property
    def _embedded_pool(self) -> tuple[Indices, Array]:
        rows = self._pool.rows
        with open_context(self._unfitted) as context:
            parts = [self._embed(context, rows[b]) for b in row_slices(len(rows), BLOCK_ROWS)]
        return rows, np.concatenate(parts)

    def _build_pool(self, context: Context, job: Job, labels: Labels | None) -> Pool:
        """The views are built anew only if more labels leave less memory for them."""
        budget, row_bytes = job.budget, job.footprint.row_bytes
        sizes = budget.n_rows, budget.n_axes, budget.block_bytes, job.spec
        if self._built is None or self._built[0] != sizes:
            self._built = self._latest = None  # Frees the old views first.
            for name in ("_embedded_pool", "_guessed_pool"):
                vars(self).pop(name, None)
            rows = choose_rows(row_bytes, None, budget.n_rows, self._seed)
            self._built = sizes, Pool(context, job.X, job.spec, rows, row_bytes, budget, self._seed)
        return self._built[1]

    def _embed(
        self, context: Context, rows: Indices, weights: dict[str, float] | None = None
    ) -> Array:
        batches = self._pool.batches_of(context, self._data.X, rows, self._data.footprint.row_bytes)
        return self._pool.embed_finely(context, batches, weights)
