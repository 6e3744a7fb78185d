from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from csfm._native.runtime import Context

_Floats: TypeAlias = NDArray[np.float64]

MAX_ITERATIONS: int
MAX_TRIES: int
PSEUDO_LABELS: int
STAGE_TOLERANCE: float
LOSSES: tuple[str, ...]
SAMPLERS: tuple[str, ...]

def minimize_bytes(n_rows: int, shape: Any, n_outputs: int) -> int: ...
def vote_bytes(n_rows: int, shape: Any, n_outputs: int) -> int: ...
def tilt_bytes(n_rows: int, shape: Any, n_outputs: int, n_draws: int) -> int: ...

class Features:
    @property
    def weights(self) -> _Floats: ...
    @property
    def shape(self) -> tuple[int, int]: ...
    def evaluate(self, context: Context, objective: Any, u: _Floats) -> tuple[float, _Floats]: ...
    def sum_shares(self, context: Context, objective: Any, u: _Floats) -> _Floats: ...
    def minimize(
        self, context: Context, objective: Any, u: _Floats, max_iterations: int, tolerance: float
    ) -> tuple[float, bool, int]: ...
    def vote(self, context: Context, u: _Floats) -> _Floats: ...
    def tilt(
        self, context: Context, tilt: Any, log_posterior: _Floats
    ) -> tuple[_Floats, _Floats]: ...

class Table(Features):
    def __init__(
        self,
        weights: _Floats,
        n_features: int,
        starts: NDArray[np.int64],
        values: NDArray[np.float32],
        columns: NDArray[np.int32] | None = None,
    ) -> None: ...
    @property
    def starts(self) -> NDArray[np.int64]: ...
    @property
    def values(self) -> NDArray[np.float32]: ...
    @property
    def columns(self) -> NDArray[np.int32] | None: ...
    def drop_zeros(self) -> None: ...

class Source:
    def empty_table(self, n_draws: int) -> Table: ...
    def sample(
        self, context: Context, tilt: Any, table: Table | None = None
    ) -> tuple[_Floats, _Floats]: ...

def train(
    context: Context,
    model: Any,
    labels: tuple[NDArray[np.int32], _Floats | None, _Floats | None],
    settings: Any,
    seed: int,
    u: _Floats,
    prior: tuple[_Floats | None, _Floats | None] = ...,
) -> tuple[list[tuple[float, list[float]]], _Floats, bool, bool]: ...
