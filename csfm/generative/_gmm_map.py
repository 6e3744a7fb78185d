"""A table's scales, a mixture's parameters as the C core holds them, and its feature maps."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from csfm._base import Floats, Matrix, Stored
from csfm._native import gmm
from csfm._native.runtime import Context, Rows


@dataclass(frozen=True)
class Scales(Stored):
    """A row x is standardised as (x - center) x inverse_scale. Both are padded with zeros."""

    center: Floats
    inverse_scale: Floats  # 0 for a constant column

    @staticmethod
    def identity(n_columns: int) -> "Scales":
        width = gmm.width(n_columns)
        return Scales(np.zeros(width), (np.arange(width) < n_columns).astype(float))

    @staticmethod
    def pooled(parts: Sequence["Scales"], shares: Floats) -> "Scales":
        """Return the scales of a table from those of its parts, and their shares of the rows."""
        if len(parts) == 1:
            return parts[0]
        centers = np.array([part.center for part in parts])
        within = np.array([part.deviations(len(part.center)) for part in parts]) ** 2
        # Measured from the first part's, so that a constant column stays exactly constant.
        center = centers[0] + shares @ (centers - centers[0])
        deviations = np.sqrt(shares @ (within + (centers - center) ** 2))
        is_varied = deviations > 1e-14 * abs(center)
        return Scales(center, np.divide(1, deviations, np.zeros_like(center), where=is_varied))

    def deviations(self, n_columns: int) -> Floats:
        inverse = self.inverse_scale[:n_columns]
        return np.asarray(np.divide(1, inverse, np.zeros_like(inverse), where=inverse > 0))

    def log_volume(self) -> float:
        """What a log density loses from the standardised columns to the table's own."""
        return float(-np.log(self.inverse_scale[self.inverse_scale > 0]).sum())

    def coarsen(self, X: Matrix) -> Matrix:
        """Round each column to a power of two between an eighth and a quarter of its scale."""
        rows, d = sp.csr_array(X, dtype=np.float64, copy=True), X.shape[1]
        deviations = self.deviations(d)
        sizes = np.where(deviations > 0, deviations, abs(self.center[:d]) / 64 + 1e-100)
        steps = 2 ** np.floor(np.log2(sizes / 4))[rows.indices]
        rows.data = np.rint(rows.data / steps) * steps
        rows.eliminate_zeros()
        return rows

    def standardize(self, X: Matrix) -> Floats:
        d = X.shape[1]
        x = np.subtract(X.toarray() if sp.issparse(X) else X, self.center[:d], order="C")
        x *= self.inverse_scale[:d]
        return np.asarray(np.clip(x, -1e6, 1e6, out=x))


@dataclass(frozen=True)
class Mixture(Scales):
    """Parameters on standardised columns, padded with zeros to the core's width."""

    weights: Floats
    means: Floats
    variances: Floats

    @classmethod
    def zeros(cls, n_components: int, scales: Scales) -> Self:
        means, variances = np.zeros((2, n_components, len(scales.center)))
        return cls(scales.center, scales.inverse_scale, np.zeros(n_components), means, variances)

    def residuals(self, X: Matrix) -> Floats:
        """Return (x - mean) / deviation, as rows x components x columns."""
        d = X.shape[1]
        return (self.standardize(X)[:, None] - self.means[:, :d]) / np.sqrt(self.variances[:, :d])

    def fisher_scores(self, context: Context, X: Matrix) -> Floats:
        shares, r = gmm.posterior(context, Rows(X), self)[0], self.residuals(X)
        root_weights = np.sqrt(self.weights)
        moments = np.concatenate([r, (r * r - 1) / np.sqrt(2)], axis=2)
        moments *= (shares / root_weights)[:, :, None]
        return np.hstack([shares / root_weights - root_weights, moments.reshape(len(r), -1)])

    def free_energy_terms(self, context: Context, X: Matrix) -> Floats:
        shares, logs, _ = gmm.posterior(context, Rows(X), self)
        r, scales = self.residuals(X), self.deviations(X.shape[1])
        variances = np.where(scales > 0, self.variances[:, : len(scales)] * scales**2, 1)
        surprise = (r * r + np.log(2 * np.pi * variances)) / 2
        fit = (shares[:, :, None] * surprise * (scales > 0)).reshape(len(r), -1)
        return np.hstack([shares * logs, -shares * np.log(self.weights), fit])


@dataclass(frozen=True)
class MixtureMap(Stored):
    """The constants of csfm_gmm_block in src_c/gmm/map.h."""

    slopes: Floats
    offsets: Floats
    clip: float = math.inf
    bias: float = 1
    linear: float = 1
    quadratic: float = 1
    square_mean: float = 0
    has_log_posterior: bool = True  # in place of a shared block

    @classmethod
    def of_raw_statistics(cls, mixture: Mixture) -> Self:
        return cls(np.ones_like(mixture.means), np.zeros_like(mixture.means))

    @classmethod
    def of_residuals(cls, fields: tuple[Any, ...]) -> Self:
        return cls(*fields, has_log_posterior=False)  # type: ignore[misc]

    def blocks(self, x: Floats) -> Floats:
        """Return standardised rows' blocks, as rows x components x features."""
        d = x.shape[1]
        r = np.clip(x[:, None] * self.slopes[:, :d] + self.offsets[:, :d], -self.clip, self.clip)
        bias = np.full((*r.shape[:2], 1), self.bias)
        parts = [bias, self.linear * r, self.quadratic * (r * r - self.square_mean)]
        return np.concatenate(parts, axis=2)

    def write_out(self, x: Floats, features: gmm.MixtureFeatures) -> Floats:
        """Return the expected unit vectors of standardised rows, which training never builds."""
        scales, blocks = features.weights * features.inverse_norms, self.blocks(x)
        if self.has_log_posterior:
            blocks = np.concatenate([blocks, features.log_posterior[:, :, None]], axis=2)
            return np.asarray((blocks * scales[:, :, None]).reshape(len(x), -1))
        shared = np.hstack([blocks[:, 0, :1], self.linear * x]) * scales.sum(axis=1, keepdims=True)
        return np.hstack([shared, (blocks * scales[:, :, None]).reshape(len(x), -1)])
