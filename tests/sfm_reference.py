"""Plain NumPy statements of SFM's formulas, against which the C core is tested."""

import numpy as np
from scipy.integrate import quad
from scipy.special import ndtr, softmax
from scipy.stats import chi2, norm

from csfm._native.risk import Table


def mixture_vectors(model, X, is_raw):
    """Return the unit vector of every row under every component, rows x components x features."""
    x = (X - X.mean(axis=0)) / X.std(axis=0)
    (n_rows, d), n = x.shape, model.n_components
    log_posterior = mixture_log_posterior(model, X)
    blocks = []
    for k in range(n):
        r = np.clip((X - model.means_[k]) / np.sqrt(model.variances_[k]), -3, 3)
        if is_raw:
            own = np.c_[np.ones(n_rows), x, x**2, log_posterior[:, k]]
        else:
            own = np.c_[np.full(n_rows, 0.3), r / np.sqrt(d), 0.5 * (r**2 - 1) / np.sqrt(2 * d)]
        shared = [] if is_raw else [np.full((n_rows, 1), 0.3), x / np.sqrt(d)]
        blocks.append(np.hstack([*shared, *(own * (other == k) for other in range(n))]))
    vectors = np.stack(blocks, axis=1)
    return vectors / np.linalg.norm(vectors, axis=2, keepdims=True)


def mixture_log_joint(model, X):
    densities = norm.logpdf(X[:, None], model.means_, np.sqrt(model.variances_))
    return np.log(model.weights_) + densities.sum(axis=2)


def mixture_log_posterior(model, X):
    joint = mixture_log_joint(model, X)
    return joint - np.logaddexp.reduce(joint, axis=1, keepdims=True)


def table_of(vectors, weights, sparse=False):
    n_features = vectors.shape[2]
    kept = vectors != 0 if sparse else np.ones(vectors.shape, bool)
    starts = np.r_[0, kept.sum(axis=2).cumsum()]
    columns = np.nonzero(kept)[2].astype(np.int32) if sparse else None
    return Table(weights, n_features, starts, vectors[kept].astype(np.float32), columns)


def objective_value(vectors, weights, objective, u):
    margins = vectors @ u
    if u.shape[1] == 1:
        margins = np.concatenate([-margins, margins], axis=2) / np.sqrt(2)
    row_weights = np.ones(len(vectors)) if objective.weights is None else objective.weights
    moved = u - (0 if objective.prior_mean is None else objective.prior_mean)
    value = np.sum(moved**2) / 2
    if objective.prior_directions is not None:
        value += np.sum((objective.prior_directions @ moved) ** 2) / 2
    for row in range(len(vectors)) if objective.rows is None else objective.rows:
        code = objective.codes[row]
        for a, weight in zip(margins[row], row_weights[row] * weights[row], strict=True):
            reference = code if code >= 0 else a.argmax()
            z = (a[reference] - np.delete(a, reference)) / np.sqrt(2)
            tail = ndtr(-z)
            convex = np.where(z < 0, 0.5 - z / np.sqrt(2 * np.pi), tail)
            if code >= 0:
                loss = {"gibbs": tail, "convex": convex, "joint": tail**2}[objective.loss]
                value += weight * objective.labeled_cost * loss.sum()
            if code < 0 or objective.loss == "joint":
                value += weight * objective.disagreement_cost * np.sum(tail * (1 - tail))
    if objective.shares is not None:
        votes = norm.cdf(margins * np.sqrt(2)) if u.shape[1] == 1 else softmax(1.2 * margins, 2)
        shares = np.einsum("i,ik,ikc->c", row_weights, weights, votes) / row_weights.sum()
        value += objective.share_cost * np.sum((shares - objective.shares) ** 2) / 2
    return value


def class_chances(margins, n_wanted=None):
    """The chance of each class, or of the first few, for one draw, by adaptive quadrature."""
    if len(margins) == 1:
        return np.array([norm.sf(margins[0]), norm.cdf(margins[0])])

    def chance(c):
        gaps = margins[c] - np.delete(margins, c)
        return quad(lambda t: np.exp(-t * t / 2) * ndtr(t + gaps).prod(), -10, 10)[0] / np.sqrt(
            2 * np.pi
        )

    return np.array([chance(c) for c in range(n_wanted or len(margins))])


def tilt_loss(margins, code):
    chances = class_chances(margins)
    return 1 - chances[code] if code >= 0 else (1 - np.sum(chances**2)) / 2


def frequencies_match(counts, probabilities):
    """Pearson's test at the 0.01% level, with rare cells pooled."""
    expected = np.ravel(probabilities) * np.sum(counts)
    counts, rare = np.ravel(counts), expected < 5
    if rare.any():
        counts = np.r_[counts[~rare], counts[rare].sum()]
        expected = np.r_[expected[~rare], max(expected[rare].sum(), 1)]
    return np.sum((counts - expected) ** 2 / expected) < chi2.isf(1e-4, max(len(counts) - 1, 1))
