"""The PAC-Bayes bound for SFM: a posterior over its weights, and the bound on their vote."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

import numpy as np

from csfm._base import UNLABELED, Array, Codes, Floats, open_context
from csfm._native.risk import MAX_ITERATIONS, STAGE_TOLERANCE
from csfm._native.runtime import Context
from csfm.certificates._theorems import kl_bound
from csfm.sfm import Objective, SFMClassifier, Voters, as_coef
from csfm.stats import kl_inverse

# The priors are N(scale x fitted weights, I). Each takes an equal part of delta.
PRIOR_SCALES = (1, 2, 4, 8, 16)
# Posteriors cost nothing to try, since the theorem holds for all of them at once.
COSTS = (0.3, 1, 3, 10)
# Ten times the error of a computed vote, from its quadrature and from float32 features.
VOTE_ERROR = 1e-5


@dataclass(frozen=True)
class Posterior:
    """N(u, I) for each of a classifier's models."""

    means: list[Floats]
    divergence: float
    gibbs_bound: float


def best_posterior(
    classifier: SFMClassifier, X: Any, y: Array, delta: float, scales: Sequence[int] = PRIOR_SCALES
) -> Posterior:
    """Return the posterior with the least bound on labeled rows that the classifier never saw."""
    data, codes = classifier.model_._read(X, reset=False), _codes(classifier.classes_, y)
    candidates = []
    with open_context(classifier) as context:
        voters = Voters.of(classifier)
        rows = _MappedRows(context, voters, data)
        for scale in scales:
            priors = [scale * u for u in voters.means]
            candidates.append(_best_for_prior(rows, codes, priors, delta / len(scales)))
    return min(candidates, key=attrgetter("gibbs_bound"))


def adopt(classifier: SFMClassifier, posterior: Posterior) -> None:
    """Make the classifier's predictions the posterior's vote."""
    classifier.coef_ = as_coef(posterior.means)


def runner_up_bound(classifier: SFMClassifier, X: Any, delta: float) -> float:
    """Bound the mean vote for the second-placed class, from rows that nothing was fitted to."""
    data = classifier.model_._read(X, reset=False)
    voters, n_rows, total = Voters.of(classifier), data.shape[0], 0.0
    with open_context(classifier) as context:
        for block in voters.blocks(context, data):
            probabilities = _MappedRows(context, voters, block).class_probabilities(voters.means)
            total += np.partition(probabilities, -2)[:, -2].sum()
    # Twice that vote lies in [0, 1], so Hoeffding's bound applies in its kl form.
    return kl_inverse(min(1, 2 * total / n_rows), -math.log(delta) / n_rows) / 2 + VOTE_ERROR


class _MappedRows:
    """Rows under a classifier's feature maps, to be voted on by any weights."""

    def __init__(self, context: Context, voters: Voters, data: Any) -> None:
        self.context = context
        self.features = [model._encode(context, data) for model in voters.models]
        self.is_empty = voters.models[0]._is_empty(data)
        self.shares = voters.class_shares

    def class_probabilities(self, means: list[Floats]) -> Floats:
        """Return the probability that a drawn classifier names each class.

        With one model for each class, it names a class when that model alone says yes. These
        probabilities rank the classes as ``predict_proba`` does.
        """
        votes = [rows.vote(self.context, u) for rows, u in zip(self.features, means, strict=True)]
        probabilities = votes[0]
        if len(votes) > 1:
            no, yes = np.transpose(votes)
            others_say_no = [np.delete(no, code, axis=1).prod(axis=1) for code in range(len(votes))]
            probabilities = yes * np.transpose(others_say_no)
        probabilities[self.is_empty] = self.shares
        return probabilities


def _best_for_prior(
    rows: _MappedRows, codes: Codes, priors: list[Floats], delta: float
) -> Posterior:
    """Move away from the prior in steps, each starting where the last one ended."""
    is_known = codes != UNLABELED
    targets = [codes]
    if len(priors) > 1:
        targets = [np.where(is_known, codes == code, codes) for code in range(len(priors))]
    means, steps = priors, []
    for cost in COSTS:
        means = [u.copy() for u in means]
        for features, target, prior, u in zip(rows.features, targets, priors, means, strict=True):
            objective = Objective(target, cost, prior_mean=prior)
            features.minimize(rows.context, objective, u, MAX_ITERATIONS, STAGE_TOLERANCE)
        # A class that the classifier never saw is never named, so its rows count as errors.
        right = rows.class_probabilities(means)[is_known, codes[is_known]].sum() / len(codes)
        risk = min(1.0, float(1 - right) + VOTE_ERROR)
        divergence = float(np.square(np.subtract(means, priors)).sum()) / 2
        steps.append(Posterior(means, divergence, kl_bound(risk, divergence, len(codes), delta)))
    return min(steps, key=attrgetter("gibbs_bound"))


def _codes(classes: Array, y: Array) -> Codes:
    code_of = {name: code for code, name in enumerate(classes.tolist())}
    return np.array([code_of.get(name, UNLABELED) for name in y.tolist()], dtype=np.int32)
