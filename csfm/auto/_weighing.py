"""Weighing the views by the labels that they predict unseen."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import minimize, nnls
from scipy.special import log_softmax

from csfm._base import Array, Floats
from csfm.auto._targets import MISLABELED_SHARE, Targets, softmax

TEMPERING, SLOPES = 1.4, (2, 5, 12)
STIFFNESS = 6.0
OFFSET_PRECISION = 0.3
ERROR_FLOOR = 0.05  # in a label, so that among nearly perfect views none takes all
MIN_WEIGHT = 0.02
MIN_LABELS_FOR_STACKING = 50


def weigh(held_out: Sequence[Floats], log_priors: ArrayLike, targets: Targets) -> Floats:
    """Start from how well each view does alone, and move towards the blend that does best.

    The noise in a log-likelihood grows as the root of the number of labels, and so does the
    temperature: a view takes over only when its advantage is more than luck.
    """
    validation = targets.take(slice(targets.n_validation))
    scores = np.array([each[: len(validation)] for each in held_out], dtype=np.float32)
    errors = np.square(scores - validation.indicators).sum(axis=2) @ validation.weights
    # The squared error is the steadier witness, and the likelihood the better among many classes.
    evidence = -len(validation) / 2 * np.log(errors + ERROR_FLOOR * validation.weights.sum())
    evidence += _balanced_evidence(scores, validation)
    logs = log_softmax(evidence / (TEMPERING * np.sqrt(len(validation))) + log_priors)
    if len(validation) < MIN_LABELS_FOR_STACKING:
        return np.asarray(np.exp(logs))
    return _stack(scores - scores.mean(axis=1, keepdims=True, dtype=np.float64), logs, validation)


def pulled_least_squares(
    design: Floats, wanted: Floats, start: Floats, stiffness: Floats | float
) -> Floats:
    """Return the best weights that are not negative, with a penalty for leaving the start."""
    pull = np.sqrt(stiffness) * np.eye(len(start))
    return np.asarray(nnls(np.vstack([design, pull]), np.append(wanted, pull @ start))[0])


def drop_light(weights: Floats) -> Floats:
    """Leave out the views that would cost time, and change little."""
    kept = np.where(weights < min(MIN_WEIGHT, weights.max()), 0, weights)
    return np.asarray(kept / kept.sum())


def _balanced_evidence(held_out: Array, targets: Targets) -> Floats:
    """Return each view's log-likelihood at any slope, with the classes shifted to their shares.

    Least squares puts a rare class's boundary too far out, which calibration will undo.
    """
    found, shares = [], (targets.shares + 1e-9).astype(np.float32)
    for slope in SLOPES:
        odds = np.exp(slope * held_out.clip(-2, 2))
        factors = shares[:, None]
        for _ in range(3):
            factors = shares[:, None] / (odds.mT @ (1 / (odds @ factors)))
        given = odds[:, np.arange(len(targets)), targets.codes] * factors[:, targets.codes, 0]
        given /= (odds @ factors)[..., 0]
        found.append(np.log(given + MISLABELED_SHARE / targets.n_classes) @ targets.weights)
    return np.asarray(np.logaddexp.reduce(found))


def _stack(held_out: Floats, start: Floats, targets: Targets) -> Floats:
    """Maximise the blend's log-likelihood, less STIFFNESS x its divergence from the start.

    The parameters are the weights' logits, the log of the slope, and an offset for each class.
    """
    n_views, codes, trust = len(held_out), targets.codes, targets.weights
    rows, flat = np.arange(len(codes)), held_out.reshape(n_views, -1)
    log_shares = np.log(targets.shares + 1e-12)

    def loss(parameters: Floats) -> tuple[float, Floats]:
        logs, slope = log_softmax(parameters[:n_views]), np.exp(parameters[n_views])
        weights, offsets = np.exp(logs), parameters[n_views + 1 :]
        errors = softmax((slope * weights @ flat).reshape(len(rows), -1) + (log_shares + offsets))
        given = (1 - MISLABELED_SHARE) * errors[rows, codes]
        likelihoods = given + MISLABELED_SHARE / targets.n_classes
        errors[rows, codes] -= 1
        errors *= (trust * given / likelihoods)[:, None]
        by_weight = slope * (flat @ errors.ravel())
        by_slope, drift = weights @ by_weight, logs - start
        by_weight += STIFFNESS * drift
        by_logit = weights * (by_weight - weights @ by_weight)
        by_offset = errors.sum(axis=0) + OFFSET_PRECISION * offsets
        penalty = STIFFNESS * (weights @ drift) + OFFSET_PRECISION / 2 * (offsets @ offsets)
        return penalty - trust @ np.log(likelihoods), np.hstack([by_logit, by_slope, by_offset])

    first = np.hstack([np.maximum(start, -4), np.log(5), np.zeros(targets.n_classes)])
    bounds = [(None, None)] * n_views + [(0, np.log(30))] + [(None, None)] * targets.n_classes
    best = minimize(loss, first, jac=True, method="L-BFGS-B", bounds=bounds, options={"ftol": 1e-5})
    return np.asarray(np.exp(log_softmax(best.x[:n_views])))
