"""Regressing the labels on a view by a Gaussian process, whose leave-one-out has a closed form.

With K the kernel on the labeled rows and N their noise, all of it follows from P = (K + N)^-1:
the dual coefficients are P Y, and label i is predicted from the others as Y_i - (P Y)_i / P_ii.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from scipy.linalg import lapack
from scipy.special import expit

from csfm._base import Array, Floats
from csfm.auto._targets import Targets

NOISE = 0.3  # beside a kernel whose variance is 1
OTHER_NOISES = (0.03, 3.0)
MIN_LABELS_FOR_CHOICE = 150

# P times a matrix, and the diagonal of P.
Solution: TypeAlias = tuple[Floats, Floats]


@dataclass(frozen=True)
class Regression:
    dual: Floats
    intercept: Floats
    held_out: Floats
    noise: float


def solve_kernel(kernel: Array, noises: Floats, right: Floats) -> Solution:
    system = kernel.copy()
    system[np.diag_indices_from(system)] += noises
    factor, failure = lapack.spotrf(system.T, overwrite_a=True)
    if failure:  # Rounding outweighs the noise.
        return solve_kernel(kernel, 10 * noises, right)
    root = lapack.strtri(factor, overwrite_c=True)[0]
    product = root @ (root.T @ right.astype(np.float32))
    return product.astype(np.float64), np.einsum("ij,ij->i", root, root).astype(np.float64)


def regress_on_features(features: Array, targets: Targets) -> tuple[Floats, Regression]:
    """Return the features' coefficients too. The cost is linear in the labels."""
    weights = targets.trust[:, None]
    if len(features) < features.shape[1]:
        kernel = features @ features.T
        fitted = regress(lambda noise, Y: solve_kernel(kernel, noise / targets.trust, Y), targets)
        return features.T @ fitted.dual, fitted
    turned = features * np.sqrt(weights)
    spreads, turn = np.linalg.eigh(turned.T @ turned)
    turned = (turned @ turn) * np.sqrt(weights)

    def solve(noise: float, right: Floats) -> Solution:
        gains = 1 / (np.maximum(spreads, 0) + noise)
        product = weights * right - turned @ (gains[:, None] * (turned.T @ right))
        diagonal = targets.trust - np.einsum("ij,ij,j->i", turned, turned, gains)
        return product / noise, diagonal / noise

    fitted = regress(solve, targets)
    return features.T @ fitted.dual, fitted


def regress(
    solve: Callable[[float, Floats], Solution], targets: Targets, noise: float | None = None
) -> Regression:
    """Choose the noise by the held-out labels, if it is not given and there are enough of them."""
    right = np.column_stack([targets.indicators, np.ones(len(targets))])
    noises = [noise or NOISE]
    if noise is None and len(targets) >= MIN_LABELS_FOR_CHOICE:
        noises += OTHER_NOISES
    fits = (_add_intercept(*solve(noise, right), targets, noise) for noise in noises)
    return next(fits) if len(noises) == 1 else max(fits, key=lambda f: targets.evidence(f.held_out))


def _add_intercept(product: Floats, diagonal: Floats, targets: Targets, noise: float) -> Regression:
    """Average two models by their marginal likelihoods: with the expected shares, and with any.

    A few labels' own shares are mostly chance, and a free intercept would follow them. It adds a
    constant v to the kernel, which is an update of rank one to P.
    """
    Y, n_classes = targets.indicators, targets.n_classes
    dual, ones = product[:, :-1], product[:, -1]
    variance = targets.intercept_variance
    growth = 1 + variance * max(ones.sum(), 0)
    intercept = variance / growth * (ones @ Y)
    free_dual = dual - np.outer(ones, intercept)
    free_diagonal = diagonal - variance / growth * ones**2

    # The scale of the kernel and the noise is integrated out.
    misfits = np.maximum([np.vdot(Y, dual), np.vdot(Y, free_dual)], 1e-12)
    freedom = expit(
        (n_classes - 1) / 2 * (len(Y) * np.log(misfits[0] / misfits[1]) - np.log(growth))
    )
    errors = (1 - freedom) * dual / diagonal[:, None] + freedom * free_dual / free_diagonal[:, None]
    return Regression(dual + freedom * (free_dual - dual), freedom * intercept, Y - errors, noise)
