"""The directions in which a table's standardised rows vary most."""

from collections.abc import Iterator

import numpy as np

from csfm._base.arrays import Floats, Matrix, row_slices
from csfm.generative._gmm_map import Scales

BLOCK_ENTRIES = 2**16
MIN_BLOCK_ROWS = 32
# Up to this many columns the covariance is formed. Beyond, a few more vectors than are wanted are
# multiplied by it this many times.
MAX_EXACT_COLUMNS = 256
SPARE_VECTORS = 16
N_ITERATIONS = 5
# A row counts as no farther out than this, squared, in units of the rows' usual distance.
MAX_SQUARED_DISTANCE = 4
# Axes with less than this share of the first one's variance are rounding error.
LEAST_VARIANCE = 1e-8


def principal_axes(
    X: Matrix, scales: Scales, total_variance: float, n_wanted: int
) -> tuple[Floats, Floats]:
    """Return up to n_wanted orthonormal axes, as columns, and the variance along each."""
    n_rows, d = X.shape

    def covariance_times(basis: Floats | None) -> Floats:
        product = np.zeros((d, d if basis is None else basis.shape[1]))
        for x in standardized_blocks(X, scales):
            excess = np.einsum("ij,ij->i", x, x) / (MAX_SQUARED_DISTANCE * total_variance)
            product += x.T @ ((x if basis is None else x @ basis) / np.maximum(excess, 1)[:, None])
        return np.asarray(product / n_rows)

    if d <= MAX_EXACT_COLUMNS:
        variances, axes = np.linalg.eigh(covariance_times(None))
    else:
        product = np.random.default_rng(0).normal(size=(d, n_wanted + SPARE_VECTORS))
        for _ in range(N_ITERATIONS):
            basis = np.linalg.qr(product).Q
            product = covariance_times(basis)
        variances, rotation = np.linalg.eigh(basis.T @ product)
        axes = basis @ rotation
    n_kept = min(n_wanted, int(np.count_nonzero(variances > LEAST_VARIANCE * variances[-1])))
    return axes[:, ::-1][:, :n_kept], variances[::-1][:n_kept]


def principal_axes_bytes(n_rows: int, d: int, n_wanted: int) -> int:
    n_vectors = d if d <= MAX_EXACT_COLUMNS else n_wanted + SPARE_VECTORS
    return 8 * d * (5 * n_vectors + 4 * min(n_rows, _block_rows(d)))


def standardized_blocks(X: Matrix, scales: Scales) -> Iterator[Floats]:
    return (scales.standardize(X[rows]) for rows in row_slices(X.shape[0], _block_rows(X.shape[1])))


def _block_rows(d: int) -> int:
    return max(MIN_BLOCK_ROWS, BLOCK_ENTRIES // d)
