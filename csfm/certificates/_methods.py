"""``certify``, and the steps of each of its methods."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
from sklearn.base import BaseEstimator

from csfm._base import (
    UNLABELED,
    Classifier,
    Data,
    Indices,
    LabelsLike,
    RandomState,
    check_choice,
    draw_seed,
)
from csfm.certificates import _pac_bayes as pac_bayes
from csfm.certificates._certificate import BoundMethod, Certificate
from csfm.certificates._constant import ConstantClassifier
from csfm.certificates._fitting import final_input, final_step, fit_copy, read_sample
from csfm.certificates._rows import Sample, shuffled
from csfm.sfm import SFMClassifier
from csfm.stats import binomial_bound, check_delta, hypergeometric_bound

# With fewer, even a faultless model could hardly be told from a coin.
MIN_LABELS = {"holdout": 8, "best-of-three": 8, "transductive": 8, "pac-bayes": 16}
# "pac-bayes" measures the closeness of the vote on a third of the unlabeled rows, within these
# limits, and spends this part of delta on it.
MIN_PROBES, MAX_PROBES, PROBES_PART = 20, 10_000, 0.1

RANDOM_LABELS = "the labeled rows were drawn at random from the data to be predicted"
RANDOM_ROWS = f"{RANDOM_LABELS}, as were the unlabeled ones"


def certify(
    estimator: BaseEstimator,
    X: Data,
    y: LabelsLike,
    delta: float = 0.05,
    method: BoundMethod = "holdout",
    *,
    random_state: RandomState = None,
    unlabeled: Hashable = "auto",
    use_unlabeled: bool | Literal["auto"] = "auto",
) -> Certificate:
    """Fit a copy of a classifier, and bound the error of its ``predict``.

    The labeled rows are split at random into rows to fit to and rows to compute the bound on.
    They must be a random draw from the data to be predicted. Choosing the estimator, its
    settings, the method or the seed by their results on these labels voids the bound.

    Parameters
    ----------
    estimator : classifier or Pipeline
        It is cloned. Preprocessing that learns from the data belongs in the Pipeline.
    X, y : array-like
        As for the estimator's ``fit``.
    delta : float, default=0.05
        The chance that the bound is wrong.
    method : {"holdout", "best-of-three", "transductive", "pac-bayes"}, default="holdout"
        "holdout" fits to half the labels and tests on the others. "best-of-three" fits to each
        third in turn and keeps the best, which is mostly tighter when labels are scarce.
        "transductive" is a hold-out that covers exactly the unlabeled rows of X. "pac-bayes"
        needs an SFMClassifier, whose weights then learn from both halves, for a looser bound.
    random_state : int, RandomState or Generator, default=None
        Seeds the split, and every part of the estimator that has no seed of its own.
    unlabeled : default="auto"
        The value of y that means unlabeled. "auto" follows the estimator if it is csfm's.
    use_unlabeled : bool or "auto", default="auto"
        Whether ``fit`` gets the unlabeled rows, marked as in y. "auto" gives them to csfm's
        classifiers, alone or at the end of a Pipeline.

    Returns
    -------
    Certificate
        If the labels that are fitted to hold one class, its estimator always names that class.

    Examples
    --------
    >>> import numpy as np
    >>> from csfm import SFMClassifier, certify
    >>> rng = np.random.default_rng(0)
    >>> y = rng.integers(2, size=500)
    >>> X = rng.normal(size=(500, 2)) + 10 * y[:, None]
    >>> y[40:] = -1
    >>> print(certify(SFMClassifier(), X, y, random_state=0))  # doctest: +NORMALIZE_WHITESPACE
    With 95% confidence, this model is wrong on at most 14% of new rows, provided that the labeled
    rows were drawn at random from the data to be predicted.
    """
    delta, seed = check_delta(delta), draw_seed(random_state)
    check_choice("method", method, MIN_LABELS)
    check_choice("use_unlabeled", use_unlabeled, ("auto", True, False))
    sample = read_sample(estimator, X, y, unlabeled)
    _check_applies(method, estimator, sample)
    if use_unlabeled == "auto":
        use_unlabeled = isinstance(final_step(estimator), Classifier)

    unlabeled_rows = sample.unlabeled if use_unlabeled else sample.unlabeled[:0]
    labeled = shuffled(sample.labeled, seed)
    trial = _Trial(estimator, sample, labeled[1::2], unlabeled_rows, method, delta, seed)
    if method == "best-of-three":
        return _best_of_three(trial, [labeled[start::3] for start in range(3)])
    steps = {"holdout": _holdout, "transductive": _transductive, "pac-bayes": _pac_bayes}
    return steps[method](trial)


def _check_applies(method: str, estimator: Any, sample: Sample) -> None:
    classifier = final_step(estimator)
    if method == "pac-bayes" and not isinstance(classifier, SFMClassifier):
        raise ValueError(
            f"method='pac-bayes' needs an SFMClassifier; for {type(classifier).__name__}, "
            "use method='holdout'."
        )
    if method == "transductive" and len(sample.unlabeled) == 0:
        raise ValueError(
            "method='transductive' bounds the error on the unlabeled rows, and y has none; "
            "add the rows to be labeled, or use method='holdout'."
        )
    if len(sample.labeled) < MIN_LABELS[method]:
        raise ValueError(
            f"method={method!r} needs at least {MIN_LABELS[method]} labeled rows, and y has "
            f"{len(sample.labeled)}; label more rows, chosen at random."
        )


@dataclass(frozen=True)
class _Trial:
    estimator: Any
    sample: Sample
    training: Indices  # the labeled rows to fit to
    unlabeled_rows: Indices  # the unlabeled rows that a fit may use
    method: BoundMethod
    delta: float
    seed: int

    @cached_property
    def held_out(self) -> Indices:
        return np.setdiff1d(self.sample.labeled, self.training)

    def fit(self, unlabeled_rows: Indices) -> tuple[Any, Indices]:
        return fit_copy(self.estimator, self.sample, self.training, unlabeled_rows, self.seed)

    def certificate(
        self,
        model: Any,
        rows: Indices,
        n_errors: int,
        bound: float,
        gibbs_bound: float | None = None,
        assumption: str = RANDOM_LABELS,
    ) -> Certificate:
        counts = np.bincount(self.sample.codes[self.sample.labeled])
        return Certificate(
            bound=bound,
            estimator=model,
            delta=self.delta,
            method=self.method,
            gibbs_bound=gibbs_bound,
            assumption=assumption,
            held_out_error=n_errors / len(self.held_out),
            guessing_error=float(1 - counts.max() / counts.sum()),
            training_rows=rows,
            held_out_rows=self.held_out,
        )


def _holdout(trial: _Trial) -> Certificate:
    model, rows = trial.fit(trial.unlabeled_rows)
    n_errors = trial.sample.count_errors(model, trial.held_out, rows)
    bound = binomial_bound(n_errors, len(trial.held_out), trial.delta)
    return trial.certificate(model, rows, n_errors, bound)


def _best_of_three(trial: _Trial, thirds: list[Indices]) -> Certificate:
    # Each bound takes a third of delta, so all hold together and any one may be chosen.
    tries = (_holdout(replace(trial, training=third, delta=trial.delta / 3)) for third in thirds)
    return replace(min(tries, key=lambda certificate: certificate.bound), delta=trial.delta)


def _transductive(trial: _Trial) -> Certificate:
    # The model must not be able to tell held-out rows from unlabeled ones: it gets both or neither.
    pool = (
        np.union1d(trial.unlabeled_rows, trial.held_out)
        if len(trial.unlabeled_rows)
        else trial.unlabeled_rows
    )
    model, rows = trial.fit(pool)
    n_errors = trial.sample.count_errors(model, trial.held_out, rows)
    n_unlabeled = len(trial.sample.unlabeled)
    bound = hypergeometric_bound(n_errors, len(trial.held_out), n_unlabeled, trial.delta)
    return trial.certificate(model, rows, n_errors, bound)


def _pac_bayes(trial: _Trial) -> Certificate:
    sample, held_out = trial.sample, trial.held_out
    n_probes = min(len(trial.unlabeled_rows) // 3, MAX_PROBES)
    n_probes = n_probes if n_probes >= MIN_PROBES else 0
    probes, unlabeled_rows = np.split(shuffled(trial.unlabeled_rows, trial.seed), [n_probes])
    probes_delta = PROBES_PART * trial.delta if len(probes) else 0
    model, rows = trial.fit(unlabeled_rows)
    if isinstance(model, ConstantClassifier):
        # It has no weights to draw, so it is its own Gibbs classifier.
        n_errors = sample.count_errors(model, held_out, rows)
        bound = binomial_bound(n_errors, len(held_out), trial.delta)
        return trial.certificate(model, rows, n_errors, bound, bound)

    def inputs(chosen: Indices) -> Any:
        return final_input(model, sample.features(chosen, rows))

    classifier = final_step(model)
    posterior = pac_bayes.best_posterior(
        classifier, inputs(held_out), sample.labels(held_out), trial.delta - probes_delta
    )
    pac_bayes.adopt(classifier, posterior)
    if len(unlabeled_rows):
        is_untaught = sample.codes[rows] == UNLABELED
        classifier.transduction_[is_untaught] = classifier.predict(inputs(rows[is_untaught]))

    # The vote errs at most twice as often as a drawn classifier, and less if it is seldom close.
    gibbs_bound = excess = posterior.gibbs_bound
    if len(probes):
        excess = min(excess, pac_bayes.runner_up_bound(classifier, inputs(probes), probes_delta))
    n_errors = sample.count_errors(model, held_out, rows)
    assumption = RANDOM_ROWS if excess < gibbs_bound else RANDOM_LABELS
    bound = min(1.0, gibbs_bound + excess)
    return trial.certificate(model, rows, n_errors, bound, gibbs_bound, assumption)
