"""Letting many unlabeled rows overrule an unlucky draw of two classes' labels.

Four labels of one class among twenty suggest that it is rare, yet even classes give a draw that
uneven once in 85 times. If f's values are plainly two normal groups, their sizes tell which it was.
"""

import math

import numpy as np
from scipy.special import ndtr, xlogy

from csfm._base.arrays import Floats

# Fewer values show no groups. Among more, the test would notice any departure from normal ones.
LEAST_VALUES, MAX_VALUES = 1000, 20_000
# The mixtures tried: the upper group's share, and the part of f's variance between the groups.
SHARES = np.linspace(0.02, 0.98, 49)
SEPARATIONS = np.linspace(0.0, 0.9, 46)
EDGES = np.r_[-np.inf, np.linspace(-2.5, 2.5, 21), np.inf]  # in standard deviations
# The best mixture must fit this well, in nats a bin. Sampling alone gives about a half.
MAX_MISFIT = 1.5
# And it must beat every mixture that is as uneven as the labels by this many nats.
LEAST_GAIN = 10.0


def find_evener_shares(values: Floats, counts: Floats) -> Floats | None:
    """Return the classes' shares, if f on the unlabeled rows shows them evener than the labels."""
    if len(values) < LEAST_VALUES:
        return None
    values = values[:: math.ceil(len(values) / MAX_VALUES)]
    histogram = np.histogram((values - values.mean()) / (values.std() or 1), EDGES)[0]
    likelihoods = [(_log_bin_probabilities(share) @ histogram).max() for share in SHARES]
    misfits = xlogy(histogram, histogram / len(values)).sum() - np.array(likelihoods)
    scores = counts @ np.log([1 - SHARES, SHARES]) - misfits
    best = scores.argmax()
    is_as_uneven = np.abs(SHARES - 0.5) >= min(counts.max() / counts.sum(), SHARES[-2]) - 0.5
    gain = scores[best] - scores[is_as_uneven].max()
    if misfits[best] > MAX_MISFIT * len(histogram) or gain < LEAST_GAIN:
        return None
    return np.array([1 - SHARES[best], SHARES[best]])


def _log_bin_probabilities(share: float) -> Floats:
    """Separations x bins, for two groups of equal spread whose mixture is standardised."""
    between = SEPARATIONS[:, None]
    distance, spread = np.sqrt(between / (share * (1 - share))), np.sqrt(1 - between)
    upper = ndtr((EDGES - (1 - share) * distance) / spread)
    lower = ndtr((EDGES + share * distance) / spread)
    return np.asarray(np.log(np.diff(share * upper + (1 - share) * lower) + 1e-12))
