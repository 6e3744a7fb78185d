"""Choosing the rows that are most worth labeling.

The rows are points of a Gaussian process, and each pick is the one that most lowers its variance
where that matters. The variance does not depend on what the labels turn out to be, so each pick
can allow for those before it.
"""

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from csfm._base import Array, Indices, Mask, row_slices
from csfm.auto.views._regression import NOISE

MIN_CANDIDATES, MAX_CANDIDATES, MAX_KNOWN, MAX_PICKS = 100, 3000, 1000, 300
BLOCK_ROWS = 128  # of the kernel at a time, so that it is never held twice
WIDTH = 0.4  # of the kernel, in median squared distances
MIN_UNCERTAINTY = 0.1  # in a row that is unlike any labeled one, however sure the model is
EXPLORING_TURN = 10  # One label in so many looks for classes that have none.


def suggest_first(
    rows: Indices, features: Array, is_labeled: Mask, is_free: Mask, count: int, limit: int
) -> Indices:
    """Before there is a model. ``rows`` are in a random order, and the masks are over all of X."""
    candidates = np.flatnonzero(is_free[rows])[:MAX_CANDIDATES]
    known = np.flatnonzero(is_labeled[rows])[:MAX_KNOWN]
    candidates, known = thin_to_fit(candidates, known, features.shape[1], limit)
    # A class that the typical rows missed lies where the rows are thin.
    density = similarities(features[candidates]).mean(axis=1) if len(known) else 1
    covariance = posterior_covariance(features[candidates], features[known])
    weights = covariance.diagonal() ** 2 / density
    return rows[candidates[choose_queries(covariance, weights, count)]]


def thin_to_fit(
    candidates: Indices, known: Indices, width: int, limit: int
) -> tuple[Indices, Indices]:
    """Leave out candidates and labeled rows evenly, until their kernel fits in half the limit."""
    while len(candidates) > MIN_CANDIDATES:
        n_points = len(candidates) + len(known)
        a_point = 4 * (n_points + 3 * (len(known) + width) + MAX_PICKS + 2 * BLOCK_ROWS)
        if n_points * a_point <= limit // 2:
            break
        candidates, known = (np.delete(part, np.s_[7::8]) for part in (candidates, known))
    return candidates, known


def similarities(points: Array) -> Array:
    """Return the Gaussian kernel of points in a random order."""
    norms = np.vecdot(points, points)
    kernel = points @ (2 * points.T)
    kernel -= norms
    kernel -= norms[:, None]
    distinct = kernel[:100][kernel[:100] < -1e-4]
    kernel /= -WIDTH * np.median(distinct) if distinct.size else 1
    kernel.clip(-20, 0, out=kernel)  # The products of smaller values would be subnormal, and slow.
    return np.asarray(np.exp(kernel, out=kernel))


def posterior_covariance(candidates: Array, labeled: Array) -> Array:
    kernel, n = similarities(np.vstack([candidates, labeled])), len(candidates)
    if len(labeled):
        root = cholesky(
            kernel[n:, n:] + NOISE * np.eye(len(labeled), dtype=kernel.dtype), lower=True
        )
        explained = solve_triangular(root, kernel[n:, :n], lower=True)
        for block in row_slices(n, BLOCK_ROWS):
            kernel[block, :n] -= explained[:, block].T @ explained
    return np.asarray(kernel[:n, :n])


def choose_queries(covariance: Array, uncertainty: Array, count: int, n_labels: int = 0) -> Indices:
    """Pick uncertain rows whose labels most lower the variance at the uncertain rows.

    Exploring picks instead weigh the rows by how unlike the labeled ones they are.
    """
    novelty = covariance.diagonal() ** 2
    weights = np.stack([uncertainty + MIN_UNCERTAINTY * novelty, novelty]).astype(covariance.dtype)
    # For each row, the weighted sums of its squared covariances with all the rows.
    sums, variances = np.zeros_like(weights), covariance.diagonal() + NOISE
    for block in row_slices(len(uncertainty), BLOCK_ROWS):
        sums += weights[:, block] @ np.square(covariance[block])
    picks = np.empty(min(count, len(uncertainty), MAX_PICKS), dtype=np.int64)
    # The covariance given the picks so far is the first one less taken' taken.
    taken = np.zeros((len(picks), len(uncertainty)), dtype=covariance.dtype)
    for turn in range(len(picks)):
        aim = int((n_labels + turn + 1) % EXPLORING_TURN == 0)
        gains = weights[aim] * sums[aim] / variances
        gains[picks[:turn]] = -np.inf
        pick = picks[turn] = gains.argmax()
        column = (covariance[pick] - taken[:, pick] @ taken) / np.sqrt(variances[pick])
        weighted = weights * column
        products = weighted @ covariance - weighted @ taken.T @ taken
        sums += column * (np.outer(weighted @ column, column) - 2 * products)
        variances -= column**2
        taken[turn] = column
    by_uncertainty = np.argsort(-uncertainty, kind="stable")
    return np.concatenate([picks, by_uncertainty[~np.isin(by_uncertainty, picks)]])[:count]
