"""From a pool and some labels to an ensemble."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from csfm._base.arrays import Array, Floats, Indices
from csfm._base.labels import Labels
from csfm._native.runtime import Context
from csfm.auto._calibration import Link, calibrate, guess_link
from csfm.auto._ensemble import Ensemble, weighted_sum
from csfm.auto._label_sets import SetLink, SetTargets, calibrate_sets, weigh_for_sets
from csfm.auto._plan import calibration_rows, scored_row_bytes
from csfm.auto._pool import PlacedView, Pool
from csfm.auto._self_training import MAX_LABELS_A_CLASS, n_self_training_rows, self_train
from csfm.auto._shares import Sampling, estimate_shares
from csfm.auto._targets import Targets, softmax
from csfm.auto._weighing import drop_light, weigh
from csfm.auto.views._view import Budget, EncodedRows, FittedView
from csfm.encoders._encoding import cut_blocks, equal_rows


@dataclass(frozen=True)
class Blend:
    """The views that have weight, fitted. With several labels a row, each class has its weights."""

    views: list[PlacedView]
    fits: list[FittedView]
    weights: Array
    factor: float = 1  # on the terms, which self-training has lengthened
    shift: Floats | float = 0  # of the intercept, for that factor

    @property
    def intercept(self) -> Floats:
        return weighted_sum(self.weights, (fit.intercept for fit in self.fits)) + self.shift

    @property
    def held_out(self) -> Floats:
        return weighted_sum(self.weights, (fit.held_out for fit in self.fits))

    @property
    def view_weights(self) -> dict[str, float]:
        totals = self.weights.reshape(len(self.views), -1).sum(axis=1, dtype=float)
        return {
            placed.description: float(total / totals.sum())
            for placed, total in zip(self.views, totals, strict=True)
        }

    def score(self, context: Context, pool: Pool, n_rows: int, budget: Budget) -> Array:
        """Return the scores of the pool's first rows, without the intercept."""
        n_classes = len(self.fits[0].intercept)
        scores = np.empty((n_rows, n_classes), np.float32)
        row_bytes = equal_rows(n_rows, scored_row_bytes(n_classes) + pool.row_bytes)
        for block in cut_blocks(row_bytes, budget.block_bytes):
            batches, each = pool.batches_at(block), zip(self.views, self.fits, strict=True)
            parts = (p.view.scores(context, fit.term, batches[p.encoding]) for p, fit in each)
            scores[block] = weighted_sum(self._factors, parts)
        return scores

    def ensemble(self, link: Link | SetLink) -> Ensemble:
        terms, encodings = [fit.term for fit in self.fits], [p.encoding for p in self.views]
        order = np.argsort(encodings, kind="stable")
        return Ensemble(
            tuple(terms[i] for i in order), self._factors[order], np.sort(encodings), link
        )

    @property
    def _factors(self) -> Array:
        return np.asarray(self.weights * self.factor, np.float32)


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
            noisiness = float(blend.weights @ [placed.noisiness for placed in blend.views])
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
) -> tuple[Blend, Array, Calibration]:
    """Fit the labels of these rows in each view, weigh the views, and calibrate their blend.

    Return also the scores of the pool's rows.
    """
    blend, indices = fit_and_weigh(context, pool.views, labeled, targets, budget), pool.find(rows)
    max_labels = min(MAX_LABELS_A_CLASS * targets.n_classes, len(pool.rows))
    if 0 < len(targets) < max_labels and not isinstance(targets, SetTargets) and not were_suggested:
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


def fit_and_weigh(
    context: Context,
    views: list[PlacedView],
    labeled: list[EncodedRows],
    targets: Targets,
    budget: Budget,
) -> Blend:
    fits, views = [], [placed for placed in views if len(targets) >= placed.view.min_labels]
    for placed in views:
        fits.append(placed.view.fit(context, labeled[placed.encoding], targets, budget))
        context.advance()
    held_out, log_priors = [fit.held_out for fit in fits], np.array([p.log_prior for p in views])
    if isinstance(targets, SetTargets):
        weights = weigh_for_sets(held_out, targets)
    else:
        weights = weigh(held_out, log_priors, targets) if len(targets) else np.zeros(len(views))
        # Only the views that need no label know the classes that have none, and no held-out label
        # can speak for that.
        priors = np.exp(log_priors) * [placed.view.min_labels == 0 for placed in views]
        if priors.any():
            unseen = np.mean(np.bincount(targets.codes, minlength=targets.n_classes) == 0) ** 0.5
            weights = (1 - unseen) * weights + unseen * priors / priors.sum()
        weights = drop_light(weights)
    kept = np.flatnonzero(weights.reshape(len(views), -1).any(axis=1))
    return Blend(
        [views[i] for i in kept], [fits[i] for i in kept], weights[kept].astype(np.float32)
    )
