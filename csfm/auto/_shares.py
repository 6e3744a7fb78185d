"""Estimating the classes' shares of all the rows, however the labeled ones were chosen."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit, gammaln

from csfm._base import Array, Floats
from csfm.auto._targets import Targets, best_and_margin

LOG_ODDS_OF_RANDOM = 2.0
N_EM_STEPS = 100
FULL_SKILL = 0.65  # from 0 at chance to 1, at which held-out confusions are believed


@dataclass(frozen=True)
class Sampling:
    """The chances that the labeled rows were not drawn at random, but in one of two other ways."""

    by_uncertainty: float  # near the boundaries, as suggestions are
    by_class: float  # as typical rows of each class, in other shares than the classes have

    @property
    def at_random(self) -> float:
        return 1 - self.by_uncertainty - self.by_class

    @classmethod
    def infer(cls, scores: Array, held_out: Floats) -> Self:
        """Rows drawn at random have held-out scores like the scores of all rows."""
        (predicted, margins), (labeled_predicted, labeled_margins) = map(
            best_and_margin, (scores, held_out)
        )
        n_classes, n = scores.shape[1], len(held_out)
        shares = (np.bincount(predicted, minlength=n_classes) + 0.5) / (len(scores) + n_classes / 2)
        counts = np.bincount(labeled_predicted, minlength=n_classes)
        # The counts under any shares near even ones, against those under the predicted shares.
        each = 4.0
        log_odds = gammaln(each * n_classes) - gammaln(each * n_classes + n)
        log_odds += (gammaln(each + counts) - gammaln(each)).sum() - counts @ np.log(shares)

        ranks = np.empty(n)
        for code in np.flatnonzero(counts):
            others, labeled = (
                np.sort(margins[predicted == code]),
                labeled_margins[labeled_predicted == code],
            )
            below = (others.searchsorted(labeled) + others.searchsorted(labeled, "right")) / 2
            ranks[labeled_predicted == code] = (below + 0.5) / (len(others) + 1)
        # Their mean is about 0.5 for typical rows and 0.3 for doubtful ones.
        by_uncertainty = expit(min(n, 200) * 2.4 * (0.4 - ranks.mean()) - LOG_ODDS_OF_RANDOM)
        return cls(
            float(by_uncertainty),
            float((1 - by_uncertainty) * expit(log_odds - LOG_ODDS_OF_RANDOM)),
        )


def estimate_shares(
    scores: Array, held_out: Floats, targets: Targets, sampling: Sampling
) -> Floats:
    """The mean score corrects the labels' own shares for where the labeled rows happen to lie."""
    if targets.prior is not None:
        return targets.prior
    shares = np.maximum(
        scores.mean(axis=0, dtype=float) + targets.centre, 0.3 * targets.shares + 1e-6
    )
    shares /= shares.sum()
    if sampling.by_class > 0.01:
        confusions = np.eye(targets.n_classes)
        np.add.at(confusions, (targets.codes, held_out.argmax(axis=1)), targets.weights)
        confusions /= confusions.sum(axis=1, keepdims=True)
        # Confusions near chance blow the correction up. Rows near a boundary have them, and the
        # boundary would then move away from those rows, which makes them look sought by class.
        skill = (np.trace(confusions) - 1) / (targets.n_classes - 1)
        trust = sampling.by_class * np.clip(skill / FULL_SKILL, 0, 1) ** 2
        shares += trust * (_adjusted_count(scores, confusions, len(targets)) - shares)
    return np.asarray(shares)


def _adjusted_count(scores: Array, confusions: Floats, n_labels: int) -> Floats:
    """Find the shares that, through the held-out confusions, give the shares that are predicted."""
    n_classes = len(confusions)
    predicted = np.bincount(scores.argmax(axis=1), minlength=n_classes) + 0.5
    predicted /= predicted.sum()
    # Few labels measure the confusions roughly, so they correct only in part.
    pull, shares = n_classes / (n_classes + n_labels), predicted
    for _ in range(N_EM_STEPS):
        expected = shares * (confusions @ (predicted / (shares @ confusions)))
        shares, before = expected + pull * (predicted - expected), shares
        if abs(shares - before).max() < 1e-4:
            break
    return np.asarray(shares)
