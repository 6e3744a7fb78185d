"""From decision values to probabilities."""

from typing import Literal

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, log_expit, softmax

from csfm._base.arrays import Floats

Link = Literal["sigmoid", "softmax"]

LEAST_SLOPE, MAX_SLOPE = 0.05, 30.0


def fit_slope(values: Floats, probabilities: Floats) -> float:
    """Return the t > 0 for which sigmoid(t f) has the least cross-entropy against p."""

    def derivative(slope: float) -> float:
        return float((expit(slope * values) - probabilities) @ values)

    if derivative(LEAST_SLOPE) >= 0:
        return LEAST_SLOPE
    if derivative(MAX_SLOPE) <= 0:
        return MAX_SLOPE
    return float(brentq(derivative, LEAST_SLOPE, MAX_SLOPE, rtol=1e-6))


def class_probabilities(values: Floats, slope: float, link: Link) -> Floats:
    """Return exp(t f) or sigmoid(t f) for each class, normalised. One f stands for two classes."""
    if values.shape[1] == 1:
        return np.asarray(expit(values * [-slope, slope]))
    logits = slope * values if link == "softmax" else log_expit(slope * values)
    return np.asarray(softmax(logits, axis=1))


def bracket_probabilities(values: Floats, n_tasks: int) -> Floats:
    """Return Algorithm 0's estimate from its classifiers' values, normalised over the classes."""
    is_positive = values.reshape(len(values), n_tasks, -1) >= 0
    m = is_positive.shape[2] + 1
    places = np.arange(1, m)
    last_positive = np.where(is_positive, places, 0).max(axis=2)
    first_negative = np.where(is_positive, m, places).min(axis=2)
    shares: Floats = (last_positive + first_negative) / (2 * m)
    if n_tasks == 1:
        return np.hstack([1 - shares, shares])
    return np.asarray(shares / shares.sum(axis=1, keepdims=True))
