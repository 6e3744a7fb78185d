"""The balance rule: how far a few labels may move a fit from classes of equal size."""

from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln, softmax

from csfm._base.arrays import Floats
from csfm._base.labels import Labels

# Imagined labels for each class. The shares are either near even or could be anything.
NEAR_EVEN, ANYTHING = 20.0, 1.0
# Labels' worth of belief in even shares, when they are taken to be near even.
EVEN_LABELS = 20.0
# Against many classes a mean near -1 is met by a constant f, so the start keeps this part of it.
ONE_AGAINST_REST = 0.7
# The joint model weighs all of these numbers of imagined labels.
CONCENTRATIONS = np.array([1.0, 2, 4, 8, 16, 32, 64])

# The last cut applies when the rarer of two classes has too few labels to place a boundary.
MAX_RARE_LABELS = 10
# That class is predicted for at least this multiple of its share.
LEAST_PREDICTED = 0.3
# If it is clearly rare and overlaps the other, it is right to predict it for less than its share.
MAX_PREDICTED = 0.7
MAX_RARE_SHARE, CLEAR_SKEW = 0.3, 0.7
SEPARATED = 0.7  # of f's variance lies between its signs, when the classes do not overlap


@dataclass(frozen=True)
class Balance:
    counts: Floats  # labels in each class
    shares: Floats  # among the labels, or as the user gave them
    skew: float  # the probability that the classes are not near even
    is_known: bool

    @property
    def start_shares(self) -> Floats:
        """The shares that a transductive fit is held to."""
        if self.is_known:
            return self.shares
        trust = self.skew + (1 - self.skew) * self.counts.sum() / (self.counts.sum() + EVEN_LABELS)
        return np.asarray(trust * self.shares + (1 - trust) / len(self.shares))

    @property
    def expected_shares(self) -> Floats:
        """The posterior mean of the shares, toward which the joint model is drawn."""
        if self.is_known:
            return self.shares
        beliefs = softmax(_log_evidence(self.counts, CONCENTRATIONS))
        smoothed = self.counts + CONCENTRATIONS[:, None]
        return np.asarray(beliefs / smoothed.sum(axis=1) @ smoothed)

    def start_intercept(self, positive: int) -> float:
        """Return the mean of f over the unlabeled rows at which a transductive fit is held."""
        intercept = 2 * float(self.start_shares[positive]) - 1
        return intercept if len(self.counts) == 2 else ONE_AGAINST_REST * intercept

    def label_weights(self, positive: int) -> tuple[float, float]:
        """Return factors on the start's positive and negative labels, with a mean of 1.

        Under skew they even the classes out, or the rare one could not turn the boundary.
        """
        share = self.counts[positive] / self.counts.sum()
        power = self.skew if len(self.counts) == 2 else 1
        factors = share**-power, (1 - share) ** -power
        mean = share * factors[0] + (1 - share) * factors[1]
        return factors[0] / mean, factors[1] / mean

    def threshold(self, values: Floats) -> float:
        """Return where a binary f should be cut, given its values on the unlabeled rows."""
        rare = int(self.shares.argmin())
        share = self.shares[rare]
        if self.counts[rare] > MAX_RARE_LABELS or share * len(values) < MAX_RARE_LABELS:
            return 0.0
        side = 1 if rare else -1
        scores = side * values
        predicted = np.count_nonzero(scores > 0) / len(scores)
        if predicted < LEAST_PREDICTED * share:
            return side * _cut_below(scores, LEAST_PREDICTED * share)
        is_rare = share <= MAX_RARE_SHARE and (self.is_known or self.skew >= CLEAR_SKEW)
        if is_rare and predicted > MAX_PREDICTED * share and _separation(scores) < SEPARATED:
            return side * _cut_below(scores, MAX_PREDICTED * share)
        return 0.0


def read_balance(labels: Labels) -> Balance:
    is_labeled = labels.is_labeled
    weights = labels.weights[is_labeled]
    totals = np.bincount(labels.codes[is_labeled], weights, labels.n_classes)
    shares = totals / totals.sum()
    counts = shares * np.count_nonzero(weights)
    skew = float(softmax(_log_evidence(counts, np.array([ANYTHING, NEAR_EVEN])))[0])
    if labels.prior is None:
        return Balance(counts, shares, skew, is_known=False)
    return Balance(counts, labels.prior, skew, is_known=True)


def _log_evidence(counts: Floats, imagined: Floats) -> Floats:
    """The log probability of the labels if the shares are Dirichlet with each concentration."""
    totals = imagined * len(counts)
    per_class = gammaln(counts[:, None] + imagined) - gammaln(imagined)
    return np.asarray(per_class.sum(axis=0) + gammaln(totals) - gammaln(totals + counts.sum()))


def _separation(scores: Floats) -> float:
    """The share of the variance that lies between the two signs: 0.64 at most for one Gaussian."""
    is_above = scores > 0
    share = is_above.mean()
    if share in (0, 1):
        return 0.0
    distance = scores[is_above].mean() - scores[~is_above].mean()
    return float(share * (1 - share) * distance**2 / scores.var())


def _cut_below(scores: Floats, share: float) -> float:
    """Return a point between two scores, with about this share of them above it."""
    place = len(scores) - max(1, round(share * len(scores)))
    lowest_above = np.partition(scores, place)[place]
    below = scores[scores < lowest_above - 1e-6]
    return float(lowest_above + below.max()) / 2 if len(below) else 0.0
