"""Fitting the labels in each view, and weighing the fits together."""

from dataclasses import dataclass

import numpy as np

from csfm._base import Array, Floats
from csfm._native.runtime import Context
from csfm.auto._calibration import Link
from csfm.auto._ensemble import Ensemble, weighted_sum
from csfm.auto._label_sets import SetLink, SetTargets, weigh_for_sets
from csfm.auto._plan import scored_row_bytes
from csfm.auto._pool import Pool, PoolMember
from csfm.auto._targets import Targets
from csfm.auto._weighing import drop_light, weigh
from csfm.auto.views._view import Budget, EncodedRows, FittedView
from csfm.encoders import cut_blocks, equal_rows


@dataclass(frozen=True)
class Blend:
    """The views that have weight, fitted. With several labels a row, each class has its weights."""

    views: list[PoolMember]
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
            member.description: float(total / totals.sum())
            for member, total in zip(self.views, totals, strict=True)
        }

    def score(self, context: Context, pool: Pool, n_rows: int, budget: Budget) -> Array:
        """Return the scores of the pool's first rows, without the intercept."""
        n_classes = len(self.fits[0].intercept)
        scores = np.empty((n_rows, n_classes), np.float32)
        row_bytes = equal_rows(n_rows, scored_row_bytes(n_classes) + pool.row_bytes)
        for block in cut_blocks(row_bytes, budget.block_bytes):
            scores[block] = self.score_batches(context, pool.batches_at(block))
        return scores

    def score_batches(self, context: Context, batches: list[EncodedRows]) -> Array:
        each = zip(self.views, self.fits, strict=True)
        parts = (p.view.scores(context, fit.term, batches[p.encoding]) for p, fit in each)
        return weighted_sum(self._factors, parts)

    def ensemble(self, link: Link | SetLink) -> Ensemble:
        terms, encodings = [fit.term for fit in self.fits], [p.encoding for p in self.views]
        order = np.argsort(encodings, kind="stable")
        return Ensemble(
            tuple(terms[i] for i in order), self._factors[order], np.sort(encodings), link
        )

    @property
    def _factors(self) -> Array:
        return np.asarray(self.weights * self.factor, np.float32)


def fit_views(
    context: Context,
    views: list[PoolMember],
    labeled: list[EncodedRows],
    targets: Targets,
    budget: Budget,
) -> tuple[list[PoolMember], list[FittedView]]:
    """Return the views for which there are enough labels, and their fits."""
    fits, views = [], [member for member in views if len(targets) >= member.view.min_labels]
    for member in views:
        fits.append(member.view.fit(context, labeled[member.encoding], targets, budget))
        context.advance()
    return views, fits


def fit_and_weigh(
    context: Context,
    views: list[PoolMember],
    labeled: list[EncodedRows],
    targets: Targets,
    budget: Budget,
) -> Blend:
    views, fits = fit_views(context, views, labeled, targets, budget)
    if not views:
        return Blend([], [], np.zeros(0))
    held_out, log_priors = [fit.held_out for fit in fits], np.array([p.log_prior for p in views])
    if isinstance(targets, SetTargets):
        weights = weigh_for_sets(held_out, targets)
    else:
        weights = weigh(held_out, log_priors, targets) if len(targets) else np.zeros(len(views))
        # Only the views that need no label know the classes that have none, and no held-out label
        # can speak for that.
        priors = np.exp(log_priors) * [member.view.min_labels == 0 for member in views]
        if priors.any():
            unseen = np.mean(np.bincount(targets.codes, minlength=targets.n_classes) == 0) ** 0.5
            weights = (1 - unseen) * weights + unseen * priors / priors.sum()
        weights = drop_light(weights)
    kept = np.flatnonzero(weights.reshape(len(views), -1).any(axis=1))
    return Blend(
        [views[i] for i in kept], [fits[i] for i in kept], weights[kept].astype(np.float32)
    )
