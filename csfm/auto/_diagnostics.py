"""What a fitted model keeps, to tell its user how it decided and what to label next."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from csfm._base import Array, Codes, Floats, Indices, Labels, Mask, Stored
from csfm._native.runtime import Context
from csfm.auto._pool import N_FEATURES_A_VIEW, Pool
from csfm.auto._suggest import (
    MAX_CANDIDATES,
    MAX_KNOWN,
    choose_queries,
    posterior_covariance,
    thin_to_fit,
)
from csfm.auto._targets import Targets
from csfm.auto.views._view import Budget, EncodedRows

MIN_WITNESSES = 10  # other labels of its class, for the odds against a label to count in full


@dataclass(frozen=True)
class Diagnostics(Stored):
    n_rows: int
    n_labeled: int
    n_pool_rows: int
    labeled: Indices  # the labeled rows of X that the fit used
    codes: Codes  # their classes, or their cells if a row has several labels
    held_out: Array  # their probabilities, each from the other labels alone
    is_random: bool  # whether they look like a random sample
    candidates: Indices  # unlabeled rows of X: the most doubtful, and others at random
    doubts: Array  # for each, how close its two likeliest classes are, from 0 to 1
    features: Array  # of the candidates and then of some labeled rows, from the weighted views

    @classmethod
    def gather(
        cls,
        context: Context,
        pool: Pool,
        labels: Labels,
        rows: Indices,
        labeled: list[EncodedRows],
        targets: Targets,
        view_weights: dict[str, float],
        held_out: Floats,
        is_random: bool,
        uncertainty: Array,
        budget: Budget,
    ) -> Self:
        """`uncertainty` is that of the pool's rows."""
        unlabeled = np.flatnonzero(~labels.is_labeled[pool.rows])
        at_random, others = np.split(unlabeled, [_n_candidates(budget) // 2])
        uncertain = others[np.argsort(-uncertainty[others], kind="stable")[: len(at_random)]]
        indices = np.concatenate([at_random, uncertain])
        candidates = pool.batches_at(indices)

        n_known = min(len(rows), _n_candidates(budget), MAX_KNOWN)
        known = [batch.head(n_known) for batch in labeled]
        features = np.zeros((0, 1), np.float32)
        if len(indices):
            features = np.vstack(
                [pool.embed(context, b, view_weights) for b in (candidates, known)]
            )

        return cls(
            n_rows=len(labels.codes),
            n_labeled=labels.n_labeled,
            n_pool_rows=len(pool.rows),
            labeled=rows,
            codes=targets.codes.astype(np.int32),
            held_out=held_out.astype(np.float32),
            is_random=is_random,
            candidates=pool.rows[indices],
            doubts=uncertainty[indices],
            features=features,
        )

    def among(self, rows: Indices, labels: Labels) -> Self:
        """Return it for all the labels' rows, of which the fit was given these."""
        return replace(
            self,
            n_rows=len(labels.codes),
            n_labeled=labels.n_labeled,
            labeled=rows[self.labeled],
            candidates=rows[self.candidates],
        )

    def odds_of_labels(self) -> Array:
        """Return each label's held-out odds against the likeliest other class.

        Of a row with several labels, they are the lowest odds of any of its cells.
        """
        if self.codes.ndim == 2:
            odds = self.held_out / (1 - self.held_out).clip(1e-9)
            is_alone = np.count_nonzero(self.codes > 0, axis=0) == 1
            odds = np.where(self.codes > 0, np.where(is_alone, 1, odds), 1 / odds.clip(1e-9))
            return np.asarray(np.where(self.codes < 0, np.inf, odds).min(axis=1))
        is_given = self.codes[:, None] == np.arange(self.held_out.shape[1])
        odds = self.held_out[is_given] / np.where(is_given, 1e-30, self.held_out).max(axis=1)
        # A class of few labels has few to speak for each, and its only label has none.
        return np.asarray(
            odds ** np.minimum((np.bincount(self.codes) - 1) / MIN_WITNESSES, 1)[self.codes]
        )

    def suggest(self, count: int, limit: int, is_free: Mask | None = None) -> Indices:
        """`is_free` tells which rows of X may be suggested."""
        kept = slice(None) if is_free is None else is_free[self.candidates]
        indices, known = np.split(np.arange(len(self.features)), [len(self.candidates)])
        indices, known = thin_to_fit(indices[kept], known, self.features.shape[1], limit)
        covariance = posterior_covariance(self.features[indices], self.features[known])
        picks = choose_queries(covariance, self.doubts[indices], count, self.n_labeled)
        return self.candidates[indices[picks]]

    def summary(self, view_weights: dict[str, float]) -> str:
        lines = [f"Fitted on {self.n_rows:,} rows, {self.n_labeled:,} of them labeled."]
        if self.n_pool_rows < self.n_rows:
            lines.append(f"The views were built on a sample of {self.n_pool_rows:,} rows.")
        if not len(self.codes):
            lines.append("There is no label to check by, so the probabilities are only a guess.")
            return "\n".join(lines)
        lines.append("Views of the data, weighted by how well they predict held-out labels:")
        lines += [f"  {weight:4.0%}  {name}" for name, weight in view_weights.items() if weight]
        # With its only label held out, a class is unknown.
        is_counted = np.full(len(self.codes), True)
        if self.codes.ndim == 1:
            is_counted = np.bincount(self.codes)[self.codes] > 1
        n_right = np.count_nonzero(self.odds_of_labels()[is_counted] >= 1)
        caveat = "That is optimistic, since the same labels weighed the views."
        if not self.is_random:
            caveat = "These rows are not like the others, so that is not the model's accuracy."
        if is_counted.any():
            lines.append(
                f"Held out one at a time, {n_right:,} of {is_counted.sum():,} labels are predicted "
                f"rightly. {caveat}"
            )
        return "\n".join(lines)


def diagnostics_bytes(budget: Budget, n_views: int) -> float:
    width, n_rows = N_FEATURES_A_VIEW * n_views * 5 // 8, min(budget.n_rows, _n_candidates(budget))
    return n_rows * (16 * width + 8 * budget.n_axes + 1000) + 24 * width**2


def _n_candidates(budget: Budget) -> int:
    return min(MAX_CANDIDATES, 2 * budget.max_solved)
