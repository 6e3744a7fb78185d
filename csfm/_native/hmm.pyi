from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from csfm._native.risk import Source, Table
from csfm._native.runtime import Context

_Floats: TypeAlias = NDArray[np.float64]

MAX_STATES: int
MIN_PROBABILITY: float
PSEUDO_COUNT: float
PAIR_WEIGHT: float

def width(n_states: int) -> int: ...
def pass_bytes(n_rows: int, longest: int, n_states: int, n_symbols: int) -> int: ...
def source_sizes(
    n_rows: int,
    longest: int,
    n_states: int,
    n_symbols: int,
    n_pairs: int,
    n_outputs: int,
    n_slots: int,
) -> tuple[int, int, int]: ...
def default_map(n_symbols: int) -> tuple[int, float]: ...
def maximize(counts: _Floats, n_states: int) -> _Floats: ...
def fit(
    context: Context,
    rows: Any,
    symbol_counts: _Floats,
    n_states: int,
    max_iter: int,
    tol: float,
    seed: int,
) -> tuple[_Floats, int, bool]: ...
def moments(features: Table) -> _Floats: ...
def scale_map(sums: _Floats, n_pairs: int, pair_weight: float) -> tuple[_Floats, _Floats]: ...

class Paths(Source):
    def __init__(
        self, starts: NDArray[np.int64], symbols: NDArray[np.int32], table: _Floats, n_states: int
    ) -> None: ...
    def expect(self, context: Context) -> tuple[_Floats, float]: ...
    def score(self, context: Context, counts: _Floats | None = None) -> _Floats: ...
    def expected_counts(self, context: Context) -> _Floats: ...
    def draw(self, context: Context, n_draws: int, seed: int) -> NDArray[np.uint8]: ...
    def set_map(self, form: Any, expected_counts: _Floats | None = None) -> None: ...
    def map_counts(self, context: Context, counts: _Floats) -> Table: ...
