from typing import Any

import numpy as np
from numpy.typing import NDArray

from csfm._native.risk import Source, Table
from csfm._native.runtime import Context, Rows

PRIOR_RANGE: tuple[float, float]

def width(n_topics: int) -> int: ...
def sweep_bytes(n_rows: int, n_words: int, n_topics: int) -> int: ...
def source_sizes(
    shape: tuple[int, int], longest: int, n_topics: int, form: Any, n_outputs: int, n_slots: int
) -> tuple[int, int, int]: ...
def default_map() -> tuple[int, float, float, float, float]: ...
def sweep(context: Context, rows: Rows, chain: Any, n_sweeps: int) -> float: ...
def fit(
    context: Context, corpus: Any, chain: Any, max_iter: int, tol: float, learns_word_prior: bool
) -> tuple[NDArray[np.float64], int, bool]: ...
def maximize(context: Context, counts: NDArray[np.float64], word_prior: float) -> None: ...

class Documents(Source):
    def __init__(
        self, rows: Rows, topics: NDArray[np.float64], topic_prior: float, form: Any
    ) -> None: ...
    def fold_in(
        self,
        context: Context,
        *,
        shares: NDArray[np.float64] | None = None,
        log_likelihoods: NDArray[np.float64] | None = None,
        counts: NDArray[np.float64] | None = None,
        features: Table | None = None,
    ) -> None: ...
    def draw(self, context: Context, n_draws: int, seed: int) -> NDArray[np.int32]: ...
