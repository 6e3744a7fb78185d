"""The view in which rows of one Gaussian cluster share a class."""

import numpy as np

from csfm._base import Array, Floats
from csfm._native import gmm
from csfm._native.runtime import Context, Rows
from csfm.auto._space import MAX_SAMPLE_ROWS, Space, head, single
from csfm.auto._terms import MixtureTerm, Projection, Term
from csfm.auto.views._view import Budget, EncodedRows, FeatureView, unit_scale
from csfm.encoders import Size
from csfm.generative import Mixture, Scales

SIZES = (2, 3, 4, 6, 8, 12, 16)
MIN_ROWS = 30  # in the mean cluster of the larger mixtures
WIDEST_UNTURNED, N_AXES = 64, 16
MAX_FITTED_ROWS, MAX_EM_STEPS, EM_TOLERANCE = 10_000, 30, 1e-2


class Clusters(FeatureView):
    """The features are the posteriors of mixtures of several sizes."""

    description = "clusters on {}"
    noisy_log_prior = -0.3

    def __init__(self, context: Context, space: Space, budget: Budget, seed: int) -> None:
        self._projection = Projection(space.width)
        if space.is_sparse or space.width > WIDEST_UNTURNED:
            self._projection = space.projection(space.leading(N_AXES))
        points = self._projection(context, head(space.encoded, MAX_FITTED_ROWS))
        rows, scales = Rows(points), Scales.identity(points.shape[1])
        gmm.standardize(context, rows, scales)
        # One scale for all the columns keeps the encoding's distances.
        if (is_varied := scales.inverse_scale > 0).any():
            scales.inverse_scale[is_varied] = np.mean(scales.inverse_scale[is_varied] ** -2) ** -0.5
        sizes = [
            min(size, len(points)) for size in SIZES if size <= max(len(points) // MIN_ROWS, 4)
        ]
        self._mixtures = tuple(Mixture.zeros(size, scales) for size in sizes)
        for number, mixture in enumerate(self._mixtures):
            gmm.start(context, rows, mixture, seed + number)
            gmm.fit(context, rows, mixture, MAX_EM_STEPS, EM_TOLERANCE)

        self._map = np.eye(sum(sizes))
        sample = self.term(context, self._map)(context, head(space.encoded, MAX_SAMPLE_ROWS))
        # Each mixture's posterior adds up to 1, so a linear map can take the mean away.
        self._map -= sample.mean(axis=0, dtype=np.float64) / len(sizes)
        self._map *= unit_scale(sample)
        self._features = self.term(context, np.eye(len(self._map)))

    @classmethod
    def nbytes(cls, size: Size, budget: Budget) -> tuple[float, float]:
        width, n_features = min(size.width, WIDEST_UNTURNED) + 8, sum(SIZES)
        fitting = min(budget.n_rows, MAX_FITTED_ROWS) * (20 * width + 16 * n_features) + 2**19
        kept = 4 * size.width * N_AXES + 8 * n_features * (2 * width + n_features)
        return kept, max(fitting, cls.solving_bytes(n_features, budget))

    def features(self, context: Context, batch: EncodedRows) -> Array:
        return self._features(context, batch.rows)

    def term(self, context: Context, coefficients: Floats) -> Term:
        values = single(self._map @ coefficients)
        return MixtureTerm(self._projection, self._mixtures, values)
