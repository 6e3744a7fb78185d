from typing import Any, NamedTuple

from csfm._base import Array, Codes, Floats, Indices, Matrix
from csfm._native.qp import Solution, Solver
from csfm._native.runtime import Context

METHODS: tuple[str, ...]
FIT_METHODS: tuple[str, ...]
STARTS: tuple[str, ...]
SOLVERS: tuple[str, ...]
RECIPES: tuple[str, ...]
STOPS: tuple[str, ...]
MAX_ITERATIONS: int

class Costs(NamedTuple):
    positive: float
    negative: float
    unlabeled: float

class Bracketing(NamedTuple):
    total_cost: float
    is_balanced: bool
    uses_psi: bool

class Trace(NamedTuple):
    costs: Floats
    stop: str
    n_problems: int
    n_steps: int
    n_capped: int

class JointProblem(NamedTuple):
    codes: Codes
    costs: Floats
    margin: float
    levels_off: bool
    shares: Floats
    balance_cost: float
    offsets: Floats | None = None
    stiffness: Floats | None = None

class Settings(NamedTuple):
    method: str
    start: str
    kernel: str
    solver: str
    recipe: str
    standardize: bool
    probability: bool
    max_iter: int
    C: float
    C_unlabeled: float | None
    gamma: float | None
    tol: float
    seed: int

class Route(NamedTuple):
    solver: str
    n_rows: int
    cache_rows: int
    n_landmarks: int
    is_subsample: bool
    nbytes: int

class Fit(NamedTuple):
    settings: Settings
    route: Route
    n_columns: int
    idf: Floats | None
    coefficients: Floats
    intercepts: Floats
    n_outputs: int
    kernel: tuple[float, Floats | None, Floats | None]
    points: Matrix | None
    columns: Indices | None
    slope: float
    traces: list[Trace]
    gaps: Floats
    predicted: Codes

class Learner:
    def __init__(
        self, solver: Solver, labels: Array, row_weights: Floats, tolerance: float, n_brackets: int
    ) -> None: ...
    def fit_start(
        self,
        method: str,
        costs: Costs,
        intercept: float | None = None,
        coupling: float = 0.0,
        coupling_offset: float = 0.0,
    ) -> None: ...
    def fit_brackets(self, bracketing: Bracketing, scores: Floats) -> Floats: ...
    def fit_efficient(
        self,
        costs: Costs,
        bracketing: Bracketing,
        scores: Floats,
        max_iterations: int,
        refuses_collapse: bool,
    ) -> Floats: ...
    @property
    def model(self) -> Solution: ...
    @property
    def trace(self) -> Trace: ...

def fit_joint(
    context: Context,
    X: Matrix,
    centre: Floats,
    scale: Floats,
    variances: Floats,
    problem: JointProblem,
    weights: Floats,
    max_iterations: int,
    tolerance: float,
) -> tuple[Trace, float]: ...

class Functions:
    def __init__(self, context: Context, functions: Any, n_columns: int) -> None: ...
    def values(self, context: Context, X: Matrix) -> Floats: ...

def weigh_counts(context: Context, X: Matrix, idf: Floats) -> Array: ...
def read_trained(pointer: int) -> tuple[Fit, Floats | None, Floats, int]: ...

class Training:
    def __init__(
        self, X: Matrix, labels: Any, settings: Settings, n_models: int, memory_limit: int
    ) -> None: ...
    @property
    def route(self) -> Route: ...
    @property
    def n_steps(self) -> int: ...
    def fit(
        self, context: Context, Cs: list[float], imputed: Codes | None, make_solver: Any
    ) -> list[Fit]: ...
