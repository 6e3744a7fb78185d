"""What LDA and HMM share: hidden values too many to list, which are drawn instead."""

from abc import abstractmethod
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from csfm._base import Floats, Matrix
from csfm._native.risk import Features, Source, Table
from csfm._native.runtime import Context
from csfm.generative._footprint import Footprint, MapShape, RowBytes
from csfm.generative._protocol import Defaults, MapChoice, Tilt, TiltedStep
from csfm.generative._standalone import StandaloneModel

# Raw counts give nearly parallel features. They need a large C, and the paper's bounded loss gives
# up on most of a class that stands against the rest.
PAPER_DEFAULTS = Defaults(
    cost=3000, loss="convex", n_rounds=30, sampler="rejection", unlabeled_weight=1
)


class SampledModel(StandaloneModel):
    """Our map takes a row's expected counts, and the paper's takes draws of them."""

    _samplers = ("importance", "rejection")
    _choice: MapChoice

    @abstractmethod
    def _source(self, context: Context, data: Any) -> Source:
        """The rows under the fitted model and its feature map."""

    @abstractmethod
    def _expected_features(self, context: Context, data: Any) -> Table: ...

    def _fixed_choice(self) -> MapChoice:
        return self._choice

    def _encode(self, context: Context, data: Any) -> Table:
        choice = self._choice
        if not choice.is_raw:
            return self._expected_features(context, data)
        untilted = Tilt(None, None, 0, "rejection", choice.n_draws, choice.seed)
        return self._draw_features(context, data, untilted)[2]

    def _mean_features(self, context: Context, data: Any) -> Matrix:
        return average_draws(self._encode(context, data))

    def _expect_tilted(
        self, context: Context, data: Any, features: Features, tilt: Tilt
    ) -> TiltedStep:
        if tilt.keeps_features:
            return TiltedStep(*self._draw_features(context, data, tilt))
        return TiltedStep(*self._source(context, data).sample(context, tilt))

    def _draw_features(
        self, context: Context, data: Any, tilt: Tilt
    ) -> tuple[Floats, Floats, Table]:
        source = self._source(context, data)
        table = source.empty_table(tilt.n_draws)
        statistics, diagnostics = source.sample(context, tilt, table)
        table.drop_zeros()  # a draw gives a word's tokens to few of the topics
        return statistics, diagnostics, table


def with_past(counts: Floats, probabilities: Floats, prior: float, ratio: float) -> Floats:
    """Add to a batch's counts those of ``ratio`` times as many past rows, for online EM.

    Each row of both arrays is a distribution, which an M-step smoothed by the prior.
    """
    total = ratio * counts.sum(axis=-1).mean() + prior * counts.shape[-1]
    return np.asarray(counts + total * probabilities - prior)


def with_map(
    alone: Footprint, choice: MapChoice, n_features: int, vectors: RowBytes, sample_bytes: int
) -> Footprint:
    """Add a table of feature vectors to a model's own footprint, and a sampler where it draws."""
    return replace(
        alone,
        fixed_bytes=alone.fixed_bytes + sample_bytes * choice.is_raw,
        held=alone.held + vectors,
        written_out=RowBytes(4 * vectors.row, 4 * vectors.entry),
        feedback_bytes=sample_bytes * (not choice.is_raw),
        fed_back=vectors if choice.is_raw else RowBytes(),
        shape=MapShape(n_features, choice.n_vectors),
    )


def average_draws(table: Table) -> Matrix:
    """Return each row's weighted mean vector, sparse if the table is."""
    weights, n_features = table.weights, table.shape[1]
    if table.columns is None:
        return np.einsum("id,idf->if", weights, table.values.reshape(*weights.shape, n_features))
    starts = table.starts[:: weights.shape[1]]
    values = table.values * weights.ravel().repeat(np.diff(table.starts))
    index_type = sp.get_index_dtype(maxval=max(len(values), n_features))
    indices = table.columns.astype(index_type), starts.astype(index_type)
    mean = sp.csr_array((values, *indices), shape=table.shape)
    mean.sum_duplicates()
    mean.eliminate_zeros()
    return mean
