"""The view in which each class lies where its name does, until labels say otherwise."""

import numpy as np

from csfm._base import Array
from csfm._native import pairwise
from csfm._native.runtime import Context
from csfm.auto._pool import Pool, PoolMember
from csfm.auto._space import MAX_SAMPLE_ROWS, Space, head, single
from csfm.auto._targets import Targets, softmax
from csfm.auto._terms import Projection, Term
from csfm.auto.views._regression import solve_kernel
from csfm.auto.views._view import Budget, EncodedRows, FittedView, View, unit_scale
from csfm.encoders import MixedEncoder, unit_rows

N_STEPS, SHARPNESS, PULL_OF_ROWS = 3, 4.0, 2.0
# How far the names alone are taken to predict a row's indicators.
EXPECTED_FIT = 0.5
NOISE = 2.0
MAX_LABELS = 500  # More leave the names nothing to add.


class Names(View):
    """A Gaussian process on a linear kernel, whose prior mean is the likeness to each name."""

    description = "class names on {}"
    log_prior = 1.5
    min_labels = 0

    def __init__(self, context: Context, space: Space, names: Array) -> None:
        rows = head(space.encoded, MAX_SAMPLE_ROWS) - space.mean
        self._mean, self._scale = space.mean, unit_scale(rows)
        self._prior = find_prototypes(context, rows * np.float32(self._scale), names)

    def fit(
        self, context: Context, labeled: EncodedRows, targets: Targets, budget: Budget
    ) -> FittedView:
        coefficients, held_out = self._prior, np.empty((0, targets.n_classes))
        if n := min(len(targets), budget.max_solved, MAX_LABELS):
            held_out = self._scores(context, labeled.rows[:n], self._prior)
            features, indicators = (
                (labeled.rows[:n] - self._mean) * self._scale,
                targets.indicators[:n],
            )
            dual, diagonal = solve_kernel(
                single(features @ features.T), NOISE / targets.trust[:n], indicators - held_out
            )
            coefficients = coefficients + features.T @ dual
            held_out = self._scores(context, labeled.rows, coefficients)
            held_out[:n] = indicators - dual / diagonal[:, None]
        return FittedView(self._term(coefficients), np.zeros(targets.n_classes), held_out)

    def _term(self, coefficients: Array) -> Term:
        axes = single(coefficients * self._scale)
        return Term(Projection(len(axes), axes, -(self._mean @ axes)))

    def _scores(self, context: Context, rows: Array, coefficients: Array) -> Array:
        return self._term(coefficients)(context, rows).astype(np.float64)


def name_views(context: Context, pool: Pool, names: list[str]) -> list[PoolMember]:
    """Return a view of the names in each column of prose."""
    assert isinstance(pool.encoder, MixedEncoder)
    views = []
    for index, encoded in pool.encoder.encode_as_prose(context, names).items():
        view, name = Names(context, pool.spaces[index], encoded), pool.encoder.encodings[index].name
        views.append(PoolMember(view, index, view.description.format(name), view.log_prior))
    return views


def find_prototypes(context: Context, rows: Array, names: Array) -> Array:
    """Return a column for each class: its name, drawn towards the rows that are most like it.

    A name is shorter and barer than a row, and only how it differs from the other names counts.
    """
    prototypes = names = unit_rows(names - names.mean(axis=0))
    for _ in range(N_STEPS):
        scores = pairwise.multiply(context, rows, single(prototypes.T))
        shares = softmax(scores * (SHARPNESS / (scores.std() + 1e-9)))
        prototypes = unit_rows(names + PULL_OF_ROWS * unit_rows(shares.T @ rows))
    axes = single((prototypes - prototypes.mean(axis=0)).T)
    highest = pairwise.multiply(context, rows, axes).max(axis=1).mean()
    return np.asarray(axes * (EXPECTED_FIT * (1 - 1 / len(names)) / max(highest, 1e-6)))
