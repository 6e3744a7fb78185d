"""From a pool and some labels to an ensemble."""

from dataclasses import dataclass

import numpy as np

from csfm._base.arrays import Array, Floats, Indices
from csfm._base.labels import Labels
from csfm._native.runtime import Context
from csfm.auto._calibration import Link, calibrate, guess_link
from csfm.auto._ensemble import Ensemble, weighted_sum
from csfm.auto._plan import calibration_rows, scored_row_bytes
from csfm.auto._pool import Pool
from csfm.auto._self_training import MAX_LABELS_A_CLASS, n_self_training_rows, self_train
from csfm.auto._shares import Sampling, estimate_shares
from csfm.auto._targets import Targets
from csfm.auto._weighing import weigh
from csfm.auto.views._view import Budget, EncodedRows, FittedView
from csfm.encoders._encoding import cut_blocks, equal_rows


@dataclass(frozen=True)
class Blend:
    ensemble: Ensemble
    weights: Floats  # of all the pool's views
    shares: Floats
    scores: Array  # of the pool's rows, for the ensemble's link
    held_out: Floats  # of the labeled rows, likewise
    sampling: Sampling


def choose_labeled(labels: Labels, most: int, seed: int) -> Indices:
    """Return labeled rows in a random order. If there are too many, rare classes keep theirs."""
    rows = np.flatnonzero(labels.is_labeled & (labels.weights > 0))
    np.random.default_rng(seed).shuffle(rows)
    if len(rows) <= most:
        return rows
    is_kept = np.zeros(len(rows), dtype=bool)
    is_kept[np.unique(labels.codes[rows], return_index=True)[1]] = True
    is_kept[np.flatnonzero(~is_kept)[: most - is_kept.sum()]] = True
    return rows[is_kept]


def learn(
    context: Context,
    pool: Pool,
    rows: Indices,
    labeled: list[EncodedRows],
    targets: Targets,
    budget: Budget,
    were_suggested: bool,
) -> Blend:
    """Fit the labels of these rows in each view, weigh the views, and calibrate their blend."""
    weights, fits = _fit_and_weigh(context, pool, labeled, targets, budget)
    views = [pool.views[number] for number in np.flatnonzero(weights)]
    factors, places = weights[weights > 0].astype(np.float32), pool.places(rows)
    intercept = weighted_sum(factors, (fit.intercept for fit in fits))
    held_out = weighted_sum(factors, (fit.held_out for fit in fits))

    def score(count: int) -> Array:
        scores = np.empty((count, targets.n_classes), np.float32)
        row_bytes = equal_rows(count, scored_row_bytes(targets.n_classes) + pool.row_bytes)
        for block in cut_blocks(row_bytes, budget.block_bytes):
            batches, each = pool.batches_at(block), zip(views, fits, strict=True)
            parts = (p.view.scores(context, fit.term, batches[p.encoding]) for p, fit in each)
            scores[block] = weighted_sum(factors, parts)
        return scores

    def link_for(scores: Array) -> tuple[Link, Floats, Sampling]:
        # A labeled row's own score has seen its label, and is surer than those of the others.
        unseen = scores[: calibration_rows(targets.n_classes)] + intercept.astype(np.float32)
        is_among = (places >= 0) & (places < len(unseen))
        unseen[places[is_among]] = held_out[is_among]
        if not len(targets):
            return guess_link(unseen, targets.prior), targets.centre, Sampling(0, 0)
        # Suggested labels can pass for a sample by class, whose correction would then drive the
        # boundary, and with it the next suggestions, ever further into one class.
        sampling = Sampling(1.0, 0.0) if were_suggested else Sampling.infer(unseen, held_out)
        shares = estimate_shares(unseen, held_out, targets, sampling)
        return calibrate(unseen, held_out, targets, shares).shifted(intercept), shares, sampling

    most_labels = min(MAX_LABELS_A_CLASS * targets.n_classes, len(pool.rows))
    if 0 < len(targets) < most_labels and not were_suggested:
        scores = score(n_self_training_rows(budget))
        link, shares, sampling = link_for(scores)
        codes, is_among = np.full(len(scores), -1, np.int32), (places >= 0) & (places < len(scores))
        codes[places[is_among]] = targets.codes[is_among]
        batches, logits = pool.batches_at(slice(len(scores))), link.slope * scores + link.offsets
        fits, factor = self_train(
            context,
            views,
            fits,
            factors,
            batches,
            logits,
            link.slope,
            codes,
            shares,
            sampling.at_random,
        )
        factors *= factor
        intercept = intercept + (1 - factor) * scores.mean(axis=0, dtype=np.float64)
        del batches, logits
    scores = score(len(pool.rows))
    link, shares, sampling = link_for(scores)

    encodings = np.array([placed.encoding for placed in views])
    ensemble = Ensemble(tuple(fit.term for fit in fits), factors, encodings, link)
    return Blend(ensemble, weights, shares, scores, held_out - intercept, sampling)


def _fit_and_weigh(
    context: Context, pool: Pool, labeled: list[EncodedRows], targets: Targets, budget: Budget
) -> tuple[Floats, list[FittedView]]:
    """Return every view's weight, and the fits of those that have any."""
    is_complete, fits = len(np.unique(targets.codes)) == targets.n_classes, {}
    for number, placed in enumerate(pool.views):
        view = placed.view
        if len(targets) >= view.fewest_labels and (is_complete or not view.needs_every_class):
            fits[number] = view.fit(context, labeled[placed.encoding], targets, budget)
        context.advance()
    weights, numbers = np.zeros(len(pool.views)), list(fits)
    weights[numbers] = 1 / len(numbers)
    if len(targets):
        log_priors = [pool.views[number].view.log_prior for number in numbers]
        weights[numbers] = weigh([fit.held_out for fit in fits.values()], log_priors, targets)
    return weights, [fit for number, fit in fits.items() if weights[number]]
