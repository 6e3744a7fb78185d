"""Adding to a pool the views that need no label: those of the guesses and of the classes' names."""

from dataclasses import replace
from typing import Any

import numpy as np

from csfm._base.arrays import Array, Indices
from csfm._native.runtime import Context
from csfm.auto._learning import fit_and_weigh
from csfm.auto._plan import MAX_TAUGHT_ROWS
from csfm.auto._pool import PlacedView, Pool
from csfm.auto._sources import Answers, Sources
from csfm.auto._targets import Targets, best_and_margin
from csfm.auto.views._guesses import Guesses, Taught
from csfm.auto.views._names import Names
from csfm.auto.views._view import Budget
from csfm.encoders._encoding import take
from csfm.encoders._mixed import MixedEncoder

MIN_TAUGHT_ROWS = 50
MAX_SOLVED_GUESSES = 1000
TAUGHT_LOG_PRIOR = 2.0  # of the taught views together


def name_views(context: Context, pool: Pool, names: list[str]) -> list[PlacedView]:
    """Return a view of the names in each column of prose."""
    assert isinstance(pool.encoder, MixedEncoder)
    return [
        PlacedView(
            Names(context, pool.spaces[index], encoded),
            index,
            Names.description.format(pool.encoder.encodings[index].name),
            Names.log_prior,
        )
        for index, encoded in pool.encoder.encode_as_prose(context, names).items()
    ]


def add_guesses(
    context: Context,
    pool: Pool,
    X: Any,
    answers: Answers,
    classes: Array,
    row_bytes: Indices,
    budget: Budget,
) -> Pool:
    """Return a copy of the pool that has the guesses as an encoding, and the views they teach."""
    sources = Sources.fit(answers, take(X, pool.rows[:MAX_TAUGHT_ROWS]), classes)
    guessed = pool.with_sources(context, X, sources, row_bytes)
    encoded = guessed.spaces[-1].encoded
    views = [PlacedView(Guesses(), len(pool.spaces), Guesses.description, Guesses.log_prior)]

    codes, margins = best_and_margin(encoded[:MAX_TAUGHT_ROWS, : len(classes)].toarray())
    indices = np.flatnonzero(margins > 1e-3)
    if len(indices) >= MIN_TAUGHT_ROWS and np.ptp(codes[indices]):
        weights = margins[indices] / margins[indices].mean(dtype=float)
        targets = Targets(codes[indices].astype(np.int32), weights, len(classes), None)
        budget = replace(budget, max_solved=min(budget.max_solved, MAX_SOLVED_GUESSES))
        pupils = [placed for placed in pool.views if not placed.view.memorises]
        blend = fit_and_weigh(context, pupils, pool.batches_at(indices), targets, budget)
        for placed, fitted, weight in zip(blend.views, blend.fits, blend.weights, strict=True):
            description = f"{placed.description}, taught by the guesses"
            log_prior = TAUGHT_LOG_PRIOR + np.log(weight)
            views.append(
                PlacedView(Taught(placed.view, fitted), placed.encoding, description, log_prior)
            )
    return guessed.with_views(views)
