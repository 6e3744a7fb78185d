"""From a pool and some labels to an ensemble."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from csfm._base import Array, Floats, Indices, Labels
from csfm._native.runtime import Context
from csfm.auto._blend import Blend, fit_and_weigh
from csfm.auto._calibration import Link, calibrate, guess_link
from csfm.auto._label_sets import SetLink, SetTargets, calibrate_sets
from csfm.auto._plan import calibration_rows
from csfm.auto._pool import Pool
from csfm.auto._self_training import MAX_LABELS_A_CLASS, n_self_training_rows, self_train
from csfm.auto._shares import Sampling, estimate_shares
from csfm.auto._targets import Targets, softmax
from csfm.auto._teaching import TaughtViews
from csfm.auto.views._view import Budget, EncodedRows

MIN_UNLABELED_ROWS = 200  # Fewer teach too little for self-training to repay its time.


@dataclass(frozen=True)
class Calibration:
    link: Link | SetLink  # for scores without the intercept
    shares: Floats
    sampling: Sampling

    @classmethod
    def fit(
        cls, blend: Blend, scores: Array, indices: Indices, targets: Targets, were_suggested: bool
    ) -> Self:
        """`scores` are of the pool's first rows, and `indices` tell where the labeled ones lie."""
        intercept, held_out = blend.intercept, blend.held_out
        # A labeled row's score has seen its label, and is surer than those of the others.
        unseen = scores[: calibration_rows(targets.n_classes)] + intercept.astype(np.float32)
        is_among = (indices >= 0) & (indices < len(unseen))
        unseen[indices[is_among]] = held_out[is_among]
        # Suggested labels can pass for a sample by class, whose correction would then drive the
        # boundary, and with it the next suggestions, ever further into one class.
        sampling = Sampling(float(were_suggested), 0.0)
        link: Link | SetLink
        if isinstance(targets, SetTargets):
            link, shares = calibrate_sets(unseen, held_out, targets), targets.shares
        elif not len(targets):
            link = guess_link(unseen, targets.prior)
            shares = softmax(link.slope * unseen + link.offsets).mean(axis=0)
        else:
            sampling = sampling if were_suggested else Sampling.infer(unseen, held_out)
            shares = estimate_shares(unseen, held_out, targets, sampling)
            noisiness = float(blend.weights @ [member.noisiness for member in blend.views])
            link = calibrate(unseen, held_out, targets, shares, noisiness)
        return cls(link.shifted(intercept), shares, sampling)


def choose_labeled(labels: Labels, count: int, seed: int) -> Indices:
    """Return labeled rows in a random order. If there are too many, rare classes keep theirs."""
    rows = np.flatnonzero(labels.is_labeled & (labels.weights > 0))
    np.random.default_rng(seed).shuffle(rows)
    if len(rows) <= count:
        return rows
    codes, is_kept = labels.codes[rows], np.zeros(len(rows), dtype=bool)
    is_kept[codes.argmax(axis=0) if codes.ndim == 2 else np.unique(codes, True)[1]] = True
    is_kept[np.flatnonzero(~is_kept)[: count - is_kept.sum()]] = True
    return rows[is_kept]


def learn(
    context: Context,
    pool: Pool,
    rows: Indices,
    labeled: list[EncodedRows],
    targets: Targets,
    budget: Budget,
    were_suggested: bool,
    guesses: TaughtViews | None,
) -> tuple[Blend, Array, Calibration]:
    """Fit the labels of these rows in each view, weigh the views, and calibrate their blend.

    Return also the scores of the pool's rows.
    """
    make_blend, indices = guesses.blend if guesses else fit_and_weigh, pool.find(rows)
    blend = make_blend(context, pool.views, labeled, targets, budget)
    max_labels = min(MAX_LABELS_A_CLASS * targets.n_classes, len(pool.rows) - MIN_UNLABELED_ROWS)
    if 0 < len(targets) < max_labels and not (
        isinstance(targets, SetTargets) or were_suggested or guesses
    ):
        scores = blend.score(context, pool, n_self_training_rows(budget), budget)
        first = Calibration.fit(blend, scores, indices, targets, were_suggested)
        assert isinstance(first.link, Link)
        codes, is_among = np.full(len(scores), -1), (indices >= 0) & (indices < len(scores))
        codes[indices[is_among]] = targets.codes[is_among]
        fits, factor = self_train(
            context,
            blend.views,
            blend.fits,
            blend.weights,
            pool.batches_at(slice(len(scores))),
            first.link.slope * scores + first.link.offsets,
            first.link.slope,
            codes,
            first.shares,
            first.sampling.at_random,
        )
        shift = (1 - factor) * scores.mean(axis=0, dtype=np.float64)
        blend = replace(blend, fits=fits, factor=factor, shift=shift)
    scores = blend.score(context, pool, len(pool.rows), budget)
    return blend, scores, Calibration.fit(blend, scores, indices, targets, were_suggested)
