"""Letting the unlabeled rows' predicted classes sharpen the views that are linear in features.

With few labels, each view's plane is mostly noise. The blend is right more often than any one view,
so each is pulled towards the blend's predictions, as in a step of EM.
"""

from dataclasses import replace

import numpy as np

from csfm._base import Array, Codes, Floats
from csfm._native.runtime import Context
from csfm.auto._calibration import balance
from csfm.auto._pool import PoolMember
from csfm.auto._space import gram, single
from csfm.auto._targets import softmax
from csfm.auto.views._regression import NOISE
from csfm.auto.views._view import Budget, EncodedRows, FeatureView, FittedView

N_STEPS, STRENGTH, SHARPNESS = 3, 2.0, 3.0
WORTH_IN_LABELS = 300  # of all the predictions together, which sets the ridge
MAX_ROWS = 2000
# The strength falls to 0 at so many. Beyond, it gains little and spoils the calibration.
MAX_LABELS_A_CLASS = 50


def n_self_training_rows(budget: Budget) -> int:
    return min(budget.n_rows, MAX_ROWS, budget.max_solved)


def self_training_bytes(budget: Budget, n_views: int) -> float:
    width, n_rows = max(budget.n_axes, 52), n_self_training_rows(budget)
    return n_rows * (4 * width * (n_views + 2) + 64 * budget.n_classes) + 8 * n_views * width**2


def self_train(
    context: Context,
    views: list[PoolMember],
    fits: list[FittedView],
    weights: Array,
    batches: list[EncodedRows],
    logits: Array,
    slope: float,
    codes: Codes,
    shares: Floats,
    trust: float,
) -> tuple[list[FittedView], float]:
    """Return the new fits, and the factor that leaves their blend as confident as it was.

    `logits` are the blend's on the batches' rows, and `codes` those rows' classes or -1.
    `trust`, from 0 to 1, is the chance that the labels are a random sample. If they are not, the
    shares are too rough to impose.
    """
    features = {
        number: member.view.features(context, batches[member.encoding])
        for number, member in enumerate(views)
        if isinstance(member.view, FeatureView)
    }
    ridge, inverses = NOISE * len(logits) / WORTH_IN_LABELS, {}
    for number, matrix in features.items():
        penalised = gram(context, matrix) + ridge * np.eye(matrix.shape[1])
        inverses[number] = single(np.linalg.inv(penalised))
    strength = trust * STRENGTH * (1 - len(fits[0].held_out) / (MAX_LABELS_A_CLASS * len(shares)))
    offsets = logits.mean(axis=0)
    logits = single(logits - offsets)
    current, factor, changes = logits, 1.0, {}
    for _ in range(N_STEPS):
        guesses = softmax(SHARPNESS * current + balance(SHARPNESS * current, shares, 10))
        guesses[codes >= 0] = codes[codes >= 0, None] == np.arange(len(shares))
        guesses -= guesses.mean(axis=0)
        guesses = single(guesses * strength * _spread(logits) / _spread(guesses))
        changes = {n: inverses[n] @ (matrix.T @ guesses) for n, matrix in features.items()}
        current = logits + sum(weights[n] * (features[n] @ changes[n]) for n in features)
        factor = _spread(logits) / _spread(current)
        current = current * np.float32(factor)

    # The steps part the classes further than they lower the error, so they must not add confidence.
    def confidence(centred: Array) -> float:
        return float(softmax(centred + offsets).max(axis=1).mean())

    trials = np.linspace(0.6, 1.1, 6)
    confidences = [confidence(t * current) for t in trials]
    # Beside a rare class's offset, steeper scores can be less confident, and no factor is implied.
    if np.all(np.diff(confidences) > 0):
        factor *= np.interp(confidence(logits), confidences, trials)
    fits = list(fits)
    for number, change in changes.items():
        view, coefficients = views[number].view, fits[number].coefficients
        assert isinstance(view, FeatureView)
        fits[number] = replace(fits[number], term=view.term(context, coefficients + change / slope))
    return fits, factor


def _spread(scores: Array) -> float:
    return float(np.sqrt(scores.var(axis=0, dtype=np.float64).sum())) + 1e-9
