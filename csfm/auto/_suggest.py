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
LEAST_DOUBT = 0.1  # in a row that is unlike any labeled one, however sure the model is
EXPLORING_TURN = 10  # One label in so many looks for classes that have none.


def suggest_first(
    rows: Indices, features: Array, is_labeled: Mask, is_free: Mask, count: int, limit: int
) -> Indices:
    """Before there is a model. ``rows`` are in a random order, and the masks are over all of X."""
    places = np.flatnonzero(is_free[rows])[:MAX_CANDIDATES]
    known = np.flatnonzero(is_labeled[rows])[:MAX_KNOWN]
    places, known = thin_to_fit(places, known, features.shape[1], limit)
    # A class that the typical rows missed lies where the rows are thin.
    density = similarities(features[places]).mean(axis=1) if len(known) else 1
    covariance = posterior_covariance(features[places], features[known])
    weights = covariance.diagonal() ** 2 / density
    return rows[places[choose_queries(covariance, weights, count)]]


def thin_to_fit(places: Indices, known: Indices, width: int, limit: int) -> tuple[Indices, Indices]:
    """Leave out candidates and labeled rows evenly, until their kernel fits in half the limit."""
    while len(places) > MIN_CANDIDATES:
        n_points = len(places) + len(known)
        a_point = 4 * (n_points + 3 * (len(known) + width) + MAX_PICKS + 2 * BLOCK_ROWS)
        if n_points * a_point <= limit // 2:
            break
        places, known = (np.delete(own, np.s_[7::8]) for own in (places, known))
    return places, known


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


def choose_queries(covariance: Array, doubts: Array, count: int, n_labels: int = 0) -> Indices:
    """Pick doubtful rows whose labels most lower the variance at the doubtful rows.

    Exploring picks instead weigh the rows by how unlike the labeled ones they are.
    """
    novelty = covariance.diagonal() ** 2
    weights = np.stack([doubts + LEAST_DOUBT * novelty, novelty]).astype(covariance.dtype)
    # For each row, the weighted sums of its squared covariances with all the rows.
    sums, variances = np.zeros_like(weights), covariance.diagonal() + NOISE
    for block in row_slices(len(doubts), BLOCK_ROWS):
        sums += weights[:, block] @ np.square(covariance[block])
    picks = np.empty(min(count, len(doubts), MAX_PICKS), dtype=np.int64)
    # The covariance given the picks so far is the first one less taken' taken.
    taken = np.zeros((len(picks), len(doubts)), dtype=covariance.dtype)
    for turn in range(len(picks)):
        aim = int((n_labels + turn + 1) % EXPLORING_TURN == 0)
        gains = weights[aim] * sums[aim] / variances
        gains[picks[:turn]] = -np.inf
        pick = picks[turn] = gains.argmax()
        own = (covariance[pick] - taken[:, pick] @ taken) / np.sqrt(variances[pick])
        weighted = weights * own
        products = weighted @ covariance - weighted @ taken.T @ taken
        sums += own * (np.outer(weighted @ own, own) - 2 * products)
        variances -= own**2
        taken[turn] = own
    by_doubt = np.argsort(-doubts, kind="stable")
    return np.concatenate([picks, by_doubt[~np.isin(by_doubt, picks)]])[:count]
