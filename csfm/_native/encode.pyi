from csfm._base import Array, Floats, Indices, Matrix
from csfm._native.runtime import Context, Rows

N_KNOTS: int

class Numbers:
    def __init__(
        self,
        n_columns: int,
        width: int,
        sources: Indices,
        targets: Indices,
        gap_targets: Indices,
        medians: Floats,
        scales: Floats,
        knots: Floats,
        ranks: Floats,
    ) -> None: ...
    def encode(self, context: Context, rows: Rows, as_ranks: bool) -> Array: ...

class Counts:
    def __init__(self, terms: Indices, weights: Floats, power: float) -> None: ...
    def encode(self, X: Matrix) -> Matrix: ...
