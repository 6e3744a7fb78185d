"""Ranking texts or images for one rare class, from as few as two labels.

A search labels the rows that rank highest, so its labels cannot weigh views or calibrate them.
One heavily penalised plane over all the encodings, with the classes balanced, does better.
"""

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from csfm._base import Array, Floats, Mask, Matrix
from csfm.auto._space import Space

# Chosen on six of the benchmarks' nine reviews. The other rows together count for less than the
# wanted ones, since they were ranked highly too.
NOISE, WEIGHT_OF_OTHERS = 3.0, 0.3
WEIGHT_OF_TERMS = 2.0  # beside a dense encoding
WEIGHT_OF_GUESSES = 0.5  # on their probability of the class, before any label
MAX_STEPS, TOLERANCE = 30, 1e-2


def fit_planes(spaces: list[Space], labeled: list[Matrix], is_wanted: Mask) -> list[Array]:
    """Return coefficients for each encoding: a Gaussian process, solved by conjugate gradients."""
    factors = np.array([WEIGHT_OF_TERMS if space.is_sparse else 1 for space in spaces])
    factors *= [space.precision for space in spaces] / factors.sum()
    roots = np.sqrt(np.where(is_wanted, 1, WEIGHT_OF_OTHERS * is_wanted.sum() / (~is_wanted).sum()))
    parts = list(zip(spaces, labeled, factors.astype(np.float32), strict=True))

    def to_planes(dual: Floats) -> list[Array]:
        dual = (roots * dual).astype(np.float32)
        return [factor * (dual @ rows - dual.sum() * space.mean) for space, rows, factor in parts]

    def multiply(dual: Floats) -> Floats:
        each = zip(parts, to_planes(dual), strict=True)
        scores = sum(rows @ plane - space.mean @ plane for (space, rows, _), plane in each)
        return np.asarray(roots * (scores + roots @ dual) + NOISE * dual)

    system = LinearOperator((len(roots),) * 2, multiply, dtype=float)
    return to_planes(
        cg(system, roots * (2.0 * is_wanted - 1), rtol=TOLERANCE, maxiter=MAX_STEPS)[0]
    )
