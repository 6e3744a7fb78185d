"""Which labels look wrong, and which labels a prediction rests on."""

from typing import Any

import numpy as np

from csfm._base.arrays import Indices
from csfm._base.context import open_context
from csfm.auto._classifier import AutoClassifier
from csfm.auto._diagnostics import Diagnostics
from csfm.auto._pool import Pool
from csfm.auto._suggest import MAX_CANDIDATES, similarities
from csfm.auto.views._regression import NOISE
from csfm.encoders._inputs import read_new_input

# Suggested rows lie near a boundary, so the other labels often lean against a right one.
DISPUTED_BELOW = 0.1


def rank_mistakes(classifier: AutoClassifier, below: float = np.inf) -> Indices:
    """Order labeled rows by the held-out odds of their own class against the likeliest other."""
    found = classifier._diagnostics
    is_own = found.codes[:, None] == np.arange(found.held_out.shape[1])
    odds = found.held_out[is_own] / np.where(is_own, 1e-30, found.held_out).max(axis=1)
    # No other label can speak for the only one of its class.
    odds[np.bincount(found.codes)[found.codes] == 1] = 1
    order = np.argsort(odds, kind="stable")
    return np.asarray(found.labeled[order[odds[order] < below]])


def find_reasons(
    classifier: AutoClassifier, pool: Pool, X: Any, rows: Indices, predicted: Indices, n: int
) -> list[Indices]:
    """Return the labels of each row's predicted class that weigh most in its estimate.

    A Gaussian process estimates a weighted sum of the labels. This one is on the mix of the views.
    """
    found, X = classifier._diagnostics, read_new_input(classifier, X, pool.encoder)
    labeled, codes = found.labeled[:MAX_CANDIDATES], found.codes[:MAX_CANDIDATES]
    weights = classifier.view_weights_
    with open_context(classifier) as context:
        chosen = np.concatenate([labeled, rows])
        batches = pool.batches_of(context, X, chosen, pool.encoder.row_bytes(X))
        kernel = similarities(pool.embed(context, batches, weights))
        kernel = kernel[: len(labeled)]
        system = kernel[:, : len(labeled)] + NOISE * np.eye(len(labeled))
        shares = np.linalg.solve(system, kernel[:, len(labeled) :]).T
    reasons = []
    for row, code, own in zip(rows, predicted, shares, strict=True):
        places = np.flatnonzero((codes == code) & (labeled != row))
        reasons.append(labeled[places[np.argsort(-own[places], kind="stable")[:n]]])
    return reasons


def find_disputed(classifier: AutoClassifier) -> Indices:
    """Return the labeled rows that the other labels speak clearly against, the worst first."""
    if not isinstance(classifier._diagnostics, Diagnostics):  # Format version 1 held none out.
        return np.empty(0, dtype=np.int64)
    return rank_mistakes(classifier, DISPUTED_BELOW)
