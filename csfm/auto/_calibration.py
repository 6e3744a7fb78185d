"""From scores to probabilities that mean what they say."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import Self

import numpy as np

from csfm._base import Array, Floats, Stored
from csfm._native.ensemble import apply_link
from csfm._native.runtime import Context
from csfm.auto._space import single
from csfm.auto._targets import Targets, softmax

# The log of the slope on standardised scores is about normal. Its mean is linear in the logs of
# how much of the labels' deviation the scores show and of the number of classes, and in a table's
# noisiness. The coefficients were fitted to the best slopes on the benchmarks' design sets.
SLOPE_PRIOR, SLOPE_DEVIATION = (0.95, 1.86, 0.62, -0.5), 0.45
SLOPE_STEP, MAX_SLOPE_STEPS = 0.25, 12
UNSEEN_ERRORS = 0.2
GUESSED_SLOPE, GUESSED_ERRORS = 1.6, 0.1


@dataclass(frozen=True)
class Link(Stored):
    """p = floor + (1 - sum of floor) softmax(slope x scores + offsets)."""

    slope: float
    offsets: Floats
    floor: Floats

    def __call__(self, context: Context, scores: Array) -> Floats:
        return apply_link(context, self, single(scores))

    def shifted(self, intercept: Floats) -> Self:
        """Return the link for scores that lack this intercept."""
        return replace(self, offsets=self.offsets + self.slope * intercept)

    def weighted(self, class_weights: Floats) -> Self:
        """Return the link at which each class's odds are multiplied by its weight."""
        floor = self.floor * class_weights
        return replace(
            self,
            offsets=self.offsets + np.log(np.maximum(class_weights, 1e-300)),
            floor=floor * (self.floor.sum() / floor.sum()),
        )


def calibrate(
    scores: Array, held_out: Floats, targets: Targets, shares: Floats, noisiness: float = 0
) -> Link:
    """Return a link as steep as the held-out labels allow, whose mean result is the shares."""
    mean = scores.mean(axis=0, dtype=np.float64)
    deviation = max(float(np.sqrt(scores.var(axis=0, dtype=np.float64).sum())), 1e-3)
    shown = min(deviation / float(1 - shares @ shares + 1e-12) ** 0.5, 1.0)
    expected = np.dot(SLOPE_PRIOR, [1, np.log(shown), np.log(targets.n_classes), noisiness])
    validation = targets.take(slice(targets.n_validation))
    label_shares = validation.shares
    standardised = single((held_out[: len(validation)] - mean) / deviation)

    def loss(log_slope: float) -> float:
        logits = standardised * np.float32(np.exp(log_slope))
        logits += balance(logits, label_shares, 8)
        misfit = -validation.log_likelihood(logits, UNSEEN_ERRORS / len(targets))
        return float(misfit + ((log_slope - expected) / SLOPE_DEVIATION) ** 2 / 2)

    slope = float(np.exp(_minimise(loss, expected))) / deviation
    offsets = balance(single(slope * (scores - mean)), shares, 50) - slope * mean
    # So many labels cannot show that errors are much rarer than one in their number.
    return Link(slope, offsets, UNSEEN_ERRORS / len(targets) * shares)


def _minimise(loss: Callable[[float], float], start: float) -> float:
    """Walk downhill until three points enclose the minimum, and return that of their parabola."""
    middle, loss = 0, cache(loss)
    for _ in range(MAX_SLOPE_STEPS):
        left, centre, right = (loss(start + SLOPE_STEP * (middle + side)) for side in (-1, 0, 1))
        if centre <= min(left, right):
            vertex = (left - right) / (2 * (left + right - 2 * centre) + 1e-12)
            return start + SLOPE_STEP * (middle + vertex)
        middle += 1 if right < left else -1
    return start + SLOPE_STEP * middle


def guess_link(scores: Array, prior: Floats | None) -> Link:
    """Return a cautious link, for when there is no label to calibrate by."""
    n_classes = scores.shape[1]
    slope = GUESSED_SLOPE * np.log(n_classes + 1) / max(float(scores.max(axis=1).mean()), 1e-3)
    offsets = np.zeros(n_classes) if prior is None else balance(single(slope * scores), prior, 50)
    return Link(float(slope), offsets, np.full(n_classes, GUESSED_ERRORS / n_classes))


def balance(logits: Array, shares: Floats, n_steps: int) -> Floats:
    """Return the offsets at which the mean probabilities are the shares (Sinkhorn's iteration)."""
    odds, factors = softmax(logits.astype(np.float64)) + 1e-100, shares + 1e-12
    totals, inverses = len(odds) * factors, np.empty(len(odds))
    for step in range(n_steps):
        factors, before = totals / np.reciprocal(odds.dot(factors, inverses)).dot(odds), factors
        if step % 8 == 7 and abs(factors / before - 1).max() < 1e-7:
            break
    return np.asarray(np.log(factors))
