"""New rows between the real ones, on which the teacher shows where its boundaries run.

It is the idea of MUNGE: C. Bucila, R. Caruana and A. Niculescu-Mizil, "Model compression" (2006).
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from csfm._base import Indices, Matrix
from csfm.distillation._features import TEXT_KINDS

SWAPPED_SHARE, BLANKED_ROWS_SHARE, LONGEST_PIECE = 0.2, 0.04, 80


def mix_table(
    table: pd.DataFrame,
    kinds: Mapping[Any, str],
    n_rows: int,
    has_gaps: bool,
    rng: np.random.Generator,
) -> pd.DataFrame:
    """Each new row is a real one, moved part of the way to another and with some of its cells."""
    first, second = rng.integers(len(table), size=(2, n_rows))
    distances = rng.uniform(0, 0.7, n_rows) ** 2
    # A few rows lose some or all of their cells, to learn what the teacher makes of gaps.
    gap_shares = rng.choice([0.1, 0.3, 1], n_rows) * (rng.random(n_rows) < BLANKED_ROWS_SHARE)
    columns = {}
    for key, column in table.items():
        rows = np.where(rng.random(n_rows) < SWAPPED_SHARE, second, first)
        cells = column.iloc[rows].reset_index(drop=True)
        if kinds.get(key) == "number" and column.dtype.kind in "iuf":
            values = column.to_numpy(float, na_value=np.nan)
            moved = values[rows] + distances * np.nan_to_num(values[second] - values[rows])
            cells = pd.Series(moved if np.nansum(values % 1) else moved.round())
        elif kinds.get(key) in TEXT_KINDS:
            joint = " " if kinds[key] == "prose" else ""
            texts = column.astype("string").fillna("").tolist()
            spliced = zip(_cut(texts, first, rng), _cut(texts, second, rng), strict=True)
            cells = pd.Series(map(joint.join, spliced), dtype=object).mask(cells.isna())
        if has_gaps and key in kinds:
            cells = cells.mask(rng.random(n_rows) < gap_shares)
        columns[key] = cells
    return pd.DataFrame(columns)


def mix_counts(X: Matrix, n_rows: int, rng: np.random.Generator) -> Matrix:
    """Each new row has about half the entries of each of two real ones."""
    halves = [X[rng.integers(X.shape[0], size=n_rows)] for _ in range(2)]
    for half in halves:
        half.data *= rng.random(half.nnz) < 0.5
    return sp.csr_array(halves[0] + halves[1])


def _cut(texts: list[str], rows: Indices, rng: np.random.Generator) -> list[str]:
    """Return a piece of each text, before or after a point in it."""
    pieces = []
    for row, share, is_before in zip(
        rows, rng.random(len(rows)), rng.random(len(rows)) < 0.5, strict=True
    ):
        point = int(share * (len(texts[row]) + 1))
        start, end = (
            (max(point - LONGEST_PIECE, 0), point) if is_before else (point, point + LONGEST_PIECE)
        )
        pieces.append(texts[row][start:end])
    return pieces
