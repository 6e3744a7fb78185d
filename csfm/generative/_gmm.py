"""A mixture of Gaussians, for tables."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.utils import Tags

from csfm._base import (
    Codes,
    Floats,
    Matrix,
    RandomState,
    check_integer,
    check_matrix,
    is_partitioned,
    open_context,
)
from csfm._native import gmm, risk
from csfm._native.runtime import Context, Rows
from csfm.generative._footprint import Footprint, MapShape, RowBytes
from csfm.generative._gmm_map import Mixture, MixtureMap, Scales
from csfm.generative._partitions import Partitions, on_rows, sample_for
from csfm.generative._protocol import Defaults, MapChoice, Samples, Tilt, TiltedStep
from csfm.generative._standalone import StandaloneModel

MAX_COMPONENTS = 10_000


class GMM(StandaloneModel):
    """A mixture of Gaussians with diagonal covariances, fitted by EM from k-means cells.

    Columns need no scaling. Each variance is shrunk towards its column's by one imaginary row,
    and raised by 1% of it. Constant columns are ignored. X may be a Dask array.

    Parameters
    ----------
    n_components : int, default=4
        At most 10,000.
    max_iter : int, default=200
        The most EM iterations.
    tol : float, default=1e-3
        Stop when the mean log-likelihood changes by less. 0 runs every iteration.
    n_threads : int, optional
        By default ``OMP_NUM_THREADS``, or else the cores that this process may use.
    memory_limit : int or str, optional
        Bytes, or text such as "512MB". By default half of the machine's memory.
    random_state : int, RandomState or Generator, optional
        With a seed, results are the same for any ``n_threads``.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    weights_ : ndarray of shape (n_components,)
    means_, variances_ : ndarray of shape (n_components, n_features)
        In the units of X.
    n_iter_ : int
    converged_ : bool

    References
    ----------
    A. P. Dempster, N. M. Laird and D. B. Rubin, "Maximum likelihood from incomplete data via the EM
    algorithm", Journal of the Royal Statistical Society B 39 (1977).

    Examples
    --------
    >>> from csfm import GMM
    >>> X = [[0.0], [0.2], [9.8], [10.0]] * 20
    >>> sorted(GMM(2, random_state=0).fit(X).means_.round(1).ravel().tolist())
    [0.1, 9.9]
    """

    _stored_as = {"mixture": "_mixture", "feature_map": "_map"}

    _defaults = {
        "default": Defaults(n_rounds=5, sampler="exact"),
        "paper": Defaults(
            loss="joint", n_restarts=3, n_rounds=20, sampler="rejection", unlabeled_weight=1
        ),
    }

    def __init__(
        self,
        n_components: int = 4,
        *,
        max_iter: int = 200,
        tol: float = 1e-3,
        n_threads: int | None = None,
        memory_limit: int | str | None = None,
        random_state: RandomState = None,
        verbose: bool = False,
    ) -> None:
        self.n_components = n_components
        self.max_iter = max_iter
        self.tol = tol
        self.n_threads = n_threads
        self.memory_limit = memory_limit
        self.random_state = random_state
        self.verbose = verbose

    @property
    def weights_(self) -> Floats:
        return self._mixture.weights

    @property
    def means_(self) -> Floats:
        mixture, d = self._mixture, self.n_features_in_
        return mixture.center[:d] + mixture.means[:, :d] * mixture.deviations(d)

    @property
    def variances_(self) -> Floats:
        mixture, d = self._mixture, self.n_features_in_
        return mixture.variances[:, :d] * mixture.deviations(d) ** 2

    def sample_hidden(
        self, X: Samples, n_draws: int = 1, random_state: RandomState = None
    ) -> Codes:
        """Draw components from each row's posterior.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_rows, n_features)
            The rows.
        n_draws : int, default=1
            The draws for each row.
        random_state : int, RandomState or Generator, default=None
            None takes the model's own.

        Returns
        -------
        ndarray of shape (n_rows, n_draws)
            The components' numbers.
        """
        data, seed = self._start_sampling(X, n_draws, random_state)
        with open_context(self) as context:
            return gmm.draw(context, self._shares(context, data), n_draws, seed)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _check_size(self) -> None:
        check_integer("n_components", self.n_components, 1, MAX_COMPONENTS)

    def _read(self, X: Samples, *, reset: bool) -> Any:
        self._check_size()
        self._check_iteration_arguments()
        if reset and is_partitioned(X):
            return Partitions.read(self, X, reset=True)
        return check_matrix(self, X, reset=reset)

    def _footprint(self, data: Matrix, choice: MapChoice | None, n_outputs: int = 1) -> Footprint:
        n, (n_rows, d) = self.n_components, data.shape
        model_bytes, em_bytes = 32 * (n + 1) * gmm.width(d), gmm.fit_bytes(n_rows, d, n)
        footprint = Footprint(
            model_bytes + gmm.posterior_bytes(n_rows, d, n),
            held=RowBytes(8 * (2 * n + 1)),
            copied=RowBytes(8 * d),
            written_out=RowBytes(64 * n * d),
            fit_bytes=em_bytes,
            model_bytes=model_bytes,
        )
        if choice is None:
            return footprint
        n_features = n * (2 * d + 2) if choice.is_raw else 1 + d + n * (2 * d + 1)
        shape = MapShape(n_features, n, gmm.tile_bytes(d))
        return replace(
            footprint,
            held=RowBytes(8 * (3 * n + 1)),
            written_out=RowBytes(32 * n_features),
            feedback_bytes=max(risk.tilt_bytes(n_rows, shape, n_outputs, choice.n_draws), em_bytes),
            fed_back=RowBytes(8 * n * (1 + 2 * choice.is_raw)),
            shape=shape,
        )

    def _fit(self, context: Context, data: Matrix, seed: int) -> None:
        self._share_scales(context, data)
        if isinstance(data, Partitions):
            self._fit_on_partitions(context, data, seed)
        else:
            self._fit_part(context, data, seed)

    def _share_scales(self, context: Context, data: Matrix) -> None:
        self._mixture = Mixture.zeros(self.n_components, self._measure_columns(context, data)[0])

    def _measure_columns(self, context: Context, data: Matrix) -> tuple[Scales, Floats]:
        """Return the columns' scales, and the share of each that is not zero."""
        parts, nonzero_shares = zip(*on_rows(context, self, GMM._moments_of, data), strict=True)
        shares = np.divide(getattr(data, "sizes", data.shape[:1]), data.shape[0])
        scales = Scales.pooled(parts, shares)
        gmm.discount_outliers(context, Rows(sample_for(data, gmm.rows_for_outliers)), scales)
        return scales, shares @ np.array(nonzero_shares)

    def _moments_of(self, context: Context, data: Matrix) -> tuple[Scales, Floats]:
        scales = Scales(*np.zeros((2, gmm.width(data.shape[1]))))
        return scales, gmm.standardize(context, Rows(data), scales)

    def _fit_part(self, context: Context, data: Matrix, seed: int) -> None:
        rows = Rows(data)
        gmm.start(context, rows, self._mixture, seed)
        outcome = gmm.fit(context, rows, self._mixture, self.max_iter, self.tol)
        self._record_iterations(context, *outcome)

    def _fit_on_partitions(self, context: Context, X: Partitions, seed: int) -> None:
        """Follow csfm_gmm_fit, adding up the statistics of the partitions."""
        n_rows, sample = X.shape[0], sample_for(X, gmm.rows_for_start, self.n_components, seed)
        gmm.start(context, Rows(sample), self._mixture, seed)
        previous, n_iter, converged = -np.inf, 0, False
        while n_iter < self.max_iter and not converged:
            statistics = np.sum(on_rows(context, self, GMM._expect, X), axis=0)
            self._maximize(context, statistics)
            converged = bool(abs(statistics[-1] / n_rows - previous) < self.tol)
            previous, n_iter = statistics[-1] / n_rows, n_iter + 1
            context.advance()
        self._record_iterations(context, n_iter, converged)

    def _expect(self, context: Context, data: Matrix) -> Floats:
        return gmm.expect(context, Rows(data), self._mixture)

    def _maximize(self, context: Context, statistics: Floats, n_past_rows: int = 0) -> None:
        gmm.maximize(statistics, self.n_features_in_, self._mixture, n_past_rows)

    def _update(self, context: Context, data: Matrix, n_past_rows: int, seed: int) -> None:
        self._maximize(context, self._expect(context, data), n_past_rows)

    def _coarsen(self, data: Matrix) -> Matrix:
        return self._mixture.coarsen(data)

    def _adopt(self, parts: dict[str, Any]) -> None:
        [(_, mixture, blocks, _)] = parts["members"]
        self._mixture = Mixture(*parts["scales"], *mixture)
        self._map = MixtureMap.of_residuals(blocks)

    def _shares(self, context: Context, data: Matrix) -> Floats:
        return gmm.posterior(context, Rows(data), self._mixture)[0]

    def _log_likelihoods(self, context: Context, data: Matrix) -> Floats:
        return gmm.posterior(context, Rows(data), self._mixture)[2] - self._mixture.log_volume()

    def _fix_map(self, context: Context, data: Matrix, choice: MapChoice) -> None:
        if choice.is_raw:
            self._map = MixtureMap.of_raw_statistics(self._mixture)
        else:
            self._map = MixtureMap.of_residuals(gmm.residual_blocks(self._mixture, data.shape[1]))

    def _fixed_choice(self) -> MapChoice:
        return MapChoice(is_raw=self._map.has_log_posterior)

    def _encode(self, context: Context, data: Matrix) -> gmm.MixtureFeatures:
        rows = Rows(data)
        weights, logs, _ = gmm.posterior(context, rows, self._mixture)
        return gmm.MixtureFeatures(context, rows, self._mixture, self._map, weights, logs)

    def _mean_features(self, context: Context, data: Matrix) -> Floats:
        return self._map.write_out(self._mixture.standardize(data), self._encode(context, data))

    def _expect_tilted(
        self, context: Context, data: Matrix, features: gmm.MixtureFeatures, tilt: Tilt
    ) -> TiltedStep:
        rows, logs = Rows(data), features.log_posterior
        tilted, diagnostics = features.tilt(context, tilt, logs)
        step = TiltedStep(gmm.expect(context, rows, self._mixture, tilted), diagnostics)
        if not tilt.keeps_features:
            return step
        kept = gmm.MixtureFeatures(context, rows, self._mixture, self._map, tilted, logs)
        return replace(step, features=kept)

    def _fisher_scores(self, context: Context, data: Matrix) -> Floats:
        return self._mixture.fisher_scores(context, data)

    def _free_energy_terms(self, context: Context, data: Matrix) -> Floats:
        return self._mixture.free_energy_terms(context, data)
