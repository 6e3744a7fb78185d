"""Standing in for the rows that a fitted model would otherwise have to store."""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from csfm._base import Array, Codes, Matrix, row_slices
from csfm.auto._neighbours import CellIndex
from csfm.encoders import MIN_SHARING_ROWS

N_DROPPED_BITS = 16  # of a float's 24, which leaves two or three digits


def round_coarsely(points: Array) -> Array:
    """Round most coarsely far from the centre, so that no cell can be worked out."""
    bits = points.view(np.uint32) + np.uint32(1 << (N_DROPPED_BITS - 1))
    bits &= np.uint32(2**32 - 2**N_DROPPED_BITS)
    return bits.view(np.float32)


def blur(index: CellIndex) -> CellIndex:
    return replace(index, points=round_coarsely(index.points))


def cover_with_groups(neighbours: Codes, seed: int) -> sp.csr_array:
    """Return a matrix that averages groups of neighbours, in a random order. Each row is in one."""
    n_rows, nearest = len(neighbours), neighbours[:, :MIN_SHARING_ROWS]
    is_covered, leaders = bytearray(n_rows + 1), []  # The last entry takes the -1 of "none".
    for row in np.random.default_rng(seed).permutation(n_rows).tolist():
        if not is_covered[row]:
            leaders.append(row)
            for member in nearest[row].tolist():
                is_covered[member] = True
    # Late leaders are the odd rows, which an index must not take for a sample.
    return averaging_matrix(nearest[np.random.default_rng(seed).permutation(leaders)], n_rows)


def averaging_matrix(members: Codes, n_rows: int) -> sp.csr_array:
    """Return the matrix that takes rows to the means of these groups, in which -1 is no member."""
    sizes = np.count_nonzero(members >= 0, axis=1)
    weights = np.repeat(1 / sizes.clip(1), sizes).astype(np.float32)
    starts = np.cumsum([0, *sizes], dtype=np.int32)
    return sp.csr_array((weights, members[members >= 0], starts), (len(members), n_rows))


def merge_points(groups: sp.csr_array, points: Matrix) -> Matrix:
    """Return each group's mean. Of sparse points, only the terms that two members have are kept."""
    if not sp.issparse(points):
        return groups @ points
    has_term, is_member = _as_flags(points), _as_flags(groups)
    blocks = [
        (groups[block] @ points).multiply(is_member[block] @ has_term > 1)
        for block in row_slices(groups.shape[0], 64 + groups.shape[0] // 16)
    ]
    return sp.vstack(blocks, "csr")


def match_lengths(means: Matrix, points: Matrix) -> Matrix:
    """Lengthen the means of points that are equally long, or the vaguest would be near them all."""
    lengths, wanted = _lengths(means), _lengths(points[:1000]).mean()
    factors = (wanted / np.maximum(lengths, 1e-6)).astype(np.float32)
    return sp.diags_array(factors) @ means


def _as_flags(matrix: sp.csr_array) -> sp.csr_array:
    flags = np.ones(matrix.nnz, np.int8)
    return sp.csr_array((flags, matrix.indices[: matrix.nnz], matrix.indptr), matrix.shape)


def _lengths(rows: Matrix) -> Array:
    return np.asarray(np.sqrt((rows * rows).sum(axis=1)))
