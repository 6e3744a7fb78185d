from collections.abc import Callable
from typing import NamedTuple

from csfm._base import Array, Floats, Mask, Matrix
from csfm._native.runtime import Context

KERNELS: tuple[str, ...]

class Problem(NamedTuple):
    a: Floats
    b: Floats
    c: Floats | None = None
    intercept: float | None = None
    coupled: Mask | None = None
    coupling: float = 0
    coupling_offset: float = 0

class Solution(NamedTuple):
    values: Floats
    dual: Floats | None
    weights: Floats | None
    intercept: float
    squared_norm: float
    objective: float
    gap: float
    n_steps: int
    hit_cap: bool

def column_moments(context: Context, X: Matrix, weights: Floats) -> tuple[Floats, Floats]: ...

class Kernel:
    def __init__(
        self,
        context: Context,
        kind: str,
        points: Matrix,
        gamma: float,
        shift: Floats | None,
        scale: Floats | None,
    ) -> None: ...
    def product(
        self, X: Matrix, coefficients: Floats | None = None, context: Context | None = None
    ) -> Floats: ...

class Gram:
    def __init__(
        self, kernel: Kernel, X: Matrix, shares: Floats | None = None, cache_rows: int = 0
    ) -> None: ...
    @property
    def diagonal(self) -> Floats: ...
    @property
    def means(self) -> Floats: ...
    def to_array(self) -> Array: ...
    def top_eigenvalue(self) -> float: ...

class Solver:
    def solve(self, problem: Problem, tolerance: float = 1e-3, warm: bool = False) -> Solution: ...

class SMO(Solver):
    def __init__(
        self, gram: Gram, external: Callable[[Problem], tuple[Floats, float]] | None = None
    ) -> None: ...

class Descent(Solver):
    def __init__(self, context: Context, X: Matrix, centre: Floats, scale: Floats) -> None: ...

class Newton(Solver):
    def __init__(self, context: Context, X: Matrix, centre: Floats, scale: Floats) -> None: ...
