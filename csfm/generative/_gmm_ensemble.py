"""Several mixtures of Gaussians at once: SFM's default model for tables."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.special import logsumexp

from csfm._base import Floats, Matrix, RandomState, Stored, check_integer
from csfm._native import gmm, risk
from csfm._native.runtime import Context, Rows
from csfm.generative._footprint import Footprint, MapShape, RowBytes
from csfm.generative._gmm import GMM, MAX_COMPONENTS
from csfm.generative._gmm_map import Mixture, MixtureMap, Scales
from csfm.generative._partitions import sample_for
from csfm.generative._protocol import Defaults, MapChoice, Tilt, TiltedStep

# The least variance in a direction away from a mixture's axes.
MIN_RESIDUAL_VARIANCE = 0.01


@dataclass(frozen=True)
class Member(Stored):
    """One mixture, and its part of the feature map: csfm_gmm_member in src_c/gmm/ensemble.h."""

    mixture: Mixture
    n_axes: int  # the leading axes on which it lies, or 0 if it lies on the columns
    residual_variance: float  # in each direction away from those axes
    blocks: MixtureMap
    sharpness: float


@dataclass(frozen=True)
class MixtureSet(Scales):
    total_variance: float  # of the standardised columns
    axes: Floats  # a standardised row's coordinates, of variance 1, are x @ axes
    axis_variances: Floats
    members: list[Member]
    bias: float  # these two make the map's shared block
    linear: float

    @classmethod
    def without_members(cls, scales: Scales, axes: tuple[float, Floats, Floats]) -> Self:
        shared = gmm.shared_block(len(axes[1]), axes[0])
        return cls(scales.center, scales.inverse_scale, *axes, [], *shared)

    def with_members(self, fitted: list[Any]) -> Self:
        """Each is as the core's fit gives it."""
        members, n_varied = [], int(np.count_nonzero(self.inverse_scale))
        explained = [0.0, *self.axis_variances.cumsum().tolist()]
        for n_axes, parameters, blocks, sharpness in fitted:
            scales = Scales.identity(n_axes) if n_axes else self
            mixture = Mixture(scales.center, scales.inverse_scale, *parameters)
            residual = max(self.total_variance - explained[n_axes], 0) / max(n_varied - n_axes, 1)
            residual += MIN_RESIDUAL_VARIANCE
            members.append(
                Member(mixture, n_axes, residual, MixtureMap.of_residuals(blocks), sharpness)
            )
        return replace(self, members=members)


class GMMEnsemble(GMM):
    """An average of Gaussian mixtures of several sizes: SFMClassifier's default model.

    For each size k there is a mixture of k components on the 2k leading principal axes and, with
    up to 64 columns, another on the columns themselves. As a density it is their average, so it
    has all of GMM's methods and attributes. The axes and the mixtures are fitted to a sample of up
    to 10,000 rows. X may be a Dask array.

    Parameters
    ----------
    sizes : sequence of int, default=(2, 4, 8, 16)
        The numbers of components.
    max_iter : int, default=200
        The most EM iterations for each mixture.
    tol : float, default=1e-2
        Stop when a mixture's mean log-likelihood changes by less. 0 runs every iteration.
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
    n_components : int
        Those of all the mixtures.
    weights_ : ndarray of shape (n_components,)
    means_, variances_ : ndarray of shape (n_components, n_features)
        In the units of X. A component on the principal axes also has covariances between columns,
        which are not shown.
    n_iter_ : int
        The most that any mixture took.
    converged_ : bool

    References
    ----------
    M. E. Tipping and C. M. Bishop, "Probabilistic principal component analysis", Journal of the
    Royal Statistical Society B 61 (1999), for the density away from the axes.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from csfm import GMMEnsemble
    >>> GMMEnsemble((2, 3), random_state=0).fit(load_wine().data).means_.shape
    (10, 13)
    """

    _stored_as = {"ensemble": "_ensemble"}
    _defaults = {"default": Defaults(cost=15, scales_cost=True, sampler="exact")}

    def __init__(
        self,
        sizes: Sequence[int] = (2, 4, 8, 16),
        *,
        max_iter: int = 200,
        tol: float = 1e-2,
        n_threads: int | None = None,
        memory_limit: int | str | None = None,
        random_state: RandomState = None,
        verbose: bool = False,
    ) -> None:
        self.sizes = sizes
        self.max_iter = max_iter
        self.tol = tol
        self.n_threads = n_threads
        self.memory_limit = memory_limit
        self.random_state = random_state
        self.verbose = verbose

    @property
    def n_components(self) -> int:  # type: ignore[override]
        return len(self.weights_)

    @property
    def weights_(self) -> Floats:
        members = self._ensemble.members
        return np.concatenate([member.mixture.weights for member in members]) / len(members)

    @property
    def means_(self) -> Floats:
        ensemble, d = self._ensemble, self.n_features_in_
        means = [
            member.mixture.means[:, :q] @ self._steps_along_axes()[:q]
            if (q := member.n_axes)
            else member.mixture.means[:, :d]
            for member in ensemble.members
        ]
        return np.asarray(ensemble.center[:d] + np.vstack(means) * ensemble.deviations(d))

    @property
    def variances_(self) -> Floats:
        ensemble, d = self._ensemble, self.n_features_in_
        squares = self._steps_along_axes() ** 2
        shares_along = squares / squares.sum(axis=1, keepdims=True)
        variances = [
            member.mixture.variances[:, :q] @ squares[:q]
            + member.residual_variance * np.maximum(1 - shares_along[:q].sum(axis=0), 0)
            if (q := member.n_axes)
            else member.mixture.variances[:, :d]
            for member in ensemble.members
        ]
        return np.asarray(np.vstack(variances) * ensemble.deviations(d) ** 2)

    def _steps_along_axes(self) -> Floats:
        """How a standardised row moves when each of its coordinates grows by 1."""
        directions = self._ensemble.axes.T
        return np.asarray(directions / np.square(directions).sum(axis=1, keepdims=True))

    def _check_size(self) -> None:
        if not (
            isinstance(self.sizes, Sequence | np.ndarray) and 0 < len(self.sizes) <= gmm.MAX_SIZES
        ):
            raise ValueError(
                f"sizes must list 1 to {gmm.MAX_SIZES} numbers of components; got {self.sizes!r}."
            )
        for size in self.sizes:
            check_integer("sizes, in each entry,", size, 1, MAX_COMPONENTS)

    def _n_steps(self) -> int:
        return 2 * len(self.sizes) * self.max_iter

    def _footprint(self, data: Matrix, choice: MapChoice | None, n_outputs: int = 1) -> Footprint:
        n_rows, d = data.shape
        sizes = gmm.ensemble_sizes(n_rows, d, self.sizes)
        n_axes, n_members, n, n_features, scratch_bytes, inference_bytes, fit_bytes = sizes
        latent, posteriors = RowBytes(4 * (n_axes + n) + 8), RowBytes(8 * (3 * n + n_members))
        model_bytes = 8 * (1 + d) * n_axes + 24 * (n_features + 8 * n)
        footprint = Footprint(
            inference_bytes + model_bytes,
            held=latent + posteriors + RowBytes(32 * (d + n_axes)),
            copied=RowBytes(8 * d),
            written_out=RowBytes(32 * n_features),
            fit_bytes=fit_bytes + model_bytes,
        )
        if choice is None:
            return footprint
        draws = MapShape(n_features, n, scratch_bytes)
        em_bytes = gmm.fit_bytes(n_rows, min(d, 2 * n), int(max(self.sizes))) + model_bytes
        return replace(
            footprint,
            held=latent,
            feedback_bytes=max(risk.tilt_bytes(n_rows, draws, n_outputs, choice.n_draws), em_bytes),
            fed_back=latent + posteriors + RowBytes(16 * n),
            shape=MapShape(n_features, 1, scratch_bytes),
        )

    def _fit(self, context: Context, data: Matrix, seed: int) -> None:
        self._fit_part(context, self._find_axes(context, data), seed)

    def _share_scales(self, context: Context, data: Matrix) -> None:
        self._find_axes(context, data)

    def _find_axes(self, context: Context, data: Matrix) -> Matrix:
        """Start an ensemble with no members, and return the rows from which its axes come."""
        scales, nonzero_shares = self._measure_columns(context, data)
        rows = sample_for(data, gmm.rows_for_ensemble)
        axes = gmm.find_axes(context, Rows(rows), scales, nonzero_shares, self.sizes)
        self._ensemble = MixtureSet.without_members(scales, axes)
        return rows

    def _fit_part(self, context: Context, data: Matrix, seed: int) -> None:
        members, n_iter, converged = gmm.fit_members(
            context, Rows(data), self._ensemble, self.sizes, self.max_iter, self.tol, seed
        )
        self._ensemble = self._ensemble.with_members(members)
        self._record_iterations(context, n_iter, converged, len(members) * self.max_iter)

    def _adopt(self, parts: dict[str, Any]) -> None:
        ensemble = MixtureSet.without_members(Scales(*parts["scales"]), parts["axes"])
        self._ensemble = ensemble.with_members(parts["members"])

    def _fix_map(self, context: Context, data: Matrix, choice: MapChoice) -> None:
        """Each member got its part of the map when it was fitted."""

    def _fixed_choice(self) -> MapChoice:
        return MapChoice()

    def _encode(self, context: Context, data: Matrix) -> gmm.EnsembleFeatures:  # type: ignore[override]
        return gmm.EnsembleFeatures(context, Rows(data), self._ensemble)

    def _draws(self, context: Context, data: Matrix) -> gmm.EnsembleDraws:
        return gmm.EnsembleDraws(context, Rows(data), self._ensemble)

    def _views(self, data: Matrix, latent: Any) -> Iterator[tuple[Member, Matrix, slice]]:
        """Yield each member, the rows as it sees them, and its slice of all the components."""
        end = 0
        for member in self._ensemble.members:
            start, end = end, end + len(member.mixture.weights)
            yield member, latent[:, : member.n_axes] if member.n_axes else data, slice(start, end)

    def _shares(self, context: Context, data: Matrix) -> Floats:
        return self._draws(context, data).weights

    def _log_likelihoods(self, context: Context, data: Matrix) -> Floats:
        ensemble, draws = self._ensemble, self._draws(context, data)
        x, scores = ensemble.standardize(data), draws.log_likelihoods
        units = np.linalg.norm(self._steps_along_axes(), axis=1)
        along = x @ ensemble.axes * units
        for member, score in zip(ensemble.members, scores.T, strict=True):
            if q := member.n_axes:
                away = np.maximum(np.square(x).sum(axis=1) - np.square(along[:, :q]).sum(axis=1), 0)
                n_others = np.count_nonzero(ensemble.inverse_scale) - q
                score -= np.log(units[:q]).sum() + away / (2 * member.residual_variance)
                score -= n_others * math.log(2 * math.pi * member.residual_variance) / 2
        average = logsumexp(scores, axis=1) - math.log(len(ensemble.members))
        return np.asarray(average - ensemble.log_volume())

    def _mean_features(self, context: Context, data: Matrix) -> Floats:
        ensemble, features = self._ensemble, self._encode(context, data)
        weights = features.latent[:, ensemble.axes.shape[1] :]
        parts = [
            np.full((data.shape[0], 1), ensemble.bias),
            ensemble.linear * ensemble.standardize(data),
        ]
        for member, view, components in self._views(data, features.latent):
            blocks = member.blocks.blocks(member.mixture.standardize(view))
            blocks *= weights[:, components, None]
            parts.append(blocks.reshape(data.shape[0], -1))
        return np.asarray(np.hstack(parts) * features.inverse_norms[:, None])

    def _expect_tilted(
        self, context: Context, data: Matrix, features: Any, tilt: Tilt
    ) -> TiltedStep:
        draws = self._draws(context, data)
        tilted, diagnostics = draws.tilt(context, tilt, draws.log_posterior)
        return TiltedStep(draws.expect(context, tilted), diagnostics)

    def _expect(self, context: Context, data: Matrix) -> Floats:
        draws = self._draws(context, data)
        return draws.expect(context, draws.weights)

    def _maximize(self, context: Context, statistics: Floats, n_past_rows: int = 0) -> None:
        gmm.maximize_members(statistics, self.n_features_in_, self._ensemble, n_past_rows)

    def _coarsen(self, data: Matrix) -> Matrix:
        return self._ensemble.coarsen(data)

    def _fisher_scores(self, context: Context, data: Matrix) -> Floats:
        views = self._views(data, self._encode(context, data).latent)
        return np.hstack([member.mixture.fisher_scores(context, view) for member, view, _ in views])

    def _free_energy_terms(self, context: Context, data: Matrix) -> Floats:
        """The members' own terms, averaged, and then whatever they leave of -log P(x)."""
        views = list(self._views(data, self._encode(context, data).latent))
        terms = np.hstack([m.mixture.free_energy_terms(context, view) for m, view, _ in views])
        terms /= len(views)
        return np.column_stack([terms, -self._log_likelihoods(context, data) - terms.sum(axis=1)])
