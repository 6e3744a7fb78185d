"""The labels as the views see them, and how well some scores predict them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import logsumexp

from csfm._base import Array, Codes, Floats, Indices, Labels

SLOPES = (1, 2, 3, 5, 8, 12, 20)
MISLABELED_SHARE = 0.02
MAX_VALIDATION_SCORES = 2**17


@dataclass(frozen=True)
class Targets:
    """Labels in a random order."""

    codes: Codes
    weights: Floats  # with a mean of 1
    n_classes: int
    prior: Floats | None

    @classmethod
    def from_labels(cls, labels: Labels) -> Self:
        weights = labels.weights / (labels.weights.mean() if len(labels.weights) else 1)
        return cls(labels.codes, weights, labels.n_classes, labels.prior)

    def __len__(self) -> int:
        return len(self.codes)

    def take(self, rows: Indices | slice) -> Self:
        return replace(self, codes=self.codes[rows], weights=self.weights[rows])

    @property
    def centre(self) -> Floats:
        """The class shares that are expected before any label is seen."""
        return np.full(self.n_classes, 1 / self.n_classes) if self.prior is None else self.prior

    @property
    def intercept_variance(self) -> float:
        """How far the shares may lie from those, if they are not as expected."""
        return 2 / self.n_classes

    @property
    def shares(self) -> Floats:
        totals = np.bincount(self.codes, self.weights, self.n_classes)
        return np.asarray(totals / totals.sum())

    @cached_property
    def indicators(self) -> Floats:
        return np.asarray((self.codes[:, None] == np.arange(self.n_classes)) - self.centre)

    @cached_property
    def trust(self) -> Floats:
        """The weights by which the noise is divided, bounded so that the solves stay sound."""
        return self.weights.clip(1e-6, 10)

    @property
    def n_validation(self) -> int:
        """How many of the labels suffice for comparing models."""
        return min(len(self), max(2000, MAX_VALIDATION_SCORES // self.n_classes))

    def log_likelihood(self, logits: Array, mislabeled_share: float = MISLABELED_SHARE) -> float:
        """Of the first labels, given logits on their rows."""
        given = softmax(logits)[np.arange(len(logits)), self.codes[: len(logits)]]
        given = given + mislabeled_share * (1 / self.n_classes - given.astype(np.float64))
        return float(self.weights[: len(logits)] @ np.log(given + 1e-30))

    def evidence(self, held_out: Array) -> float:
        """Return the log-likelihood of the labels, given their held-out scores at any slope."""
        scores = held_out[: self.n_validation].astype(np.float32)
        return float(logsumexp([self.log_likelihood(slope * scores) for slope in SLOPES]))


def softmax(logits: Array) -> Array:
    """Along rows. NumPy reduces short rows slowly, so those of few classes go column by column."""
    odds = np.array(logits, order="F" if logits.shape[1] <= 32 and len(logits) > 1 else "C")
    odds -= odds.max(axis=1, keepdims=True)
    np.exp(odds, out=odds)
    odds /= odds.sum(axis=1, keepdims=True)
    return odds


def best_and_margin(scores: Array) -> tuple[Array, Array]:
    """Return each row's best class, and its margin over the next."""
    rows, best, rest = np.arange(len(scores)), scores.argmax(axis=1), np.array(scores, order="F")
    rest[rows, best] = -np.inf
    return best, scores[rows, best] - rest.max(axis=1)
