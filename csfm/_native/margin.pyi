from typing import NamedTuple

from csfm._base.arrays import Array, Codes, Floats, Matrix
from csfm._native.qp import Solution, Solver
from csfm._native.runtime import Context

METHODS: tuple[str, ...]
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
    def functions(self) -> tuple[Floats, Floats]: ...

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
def learner_bytes(
    n_rows: int, n_weights: int, keeps_dual: bool, n_brackets: int, n_sequences: int
) -> int: ...
def joint_bytes(
    n_rows: int, n_columns: int, n_entries: int, is_sparse: bool, n_classes: int
) -> int: ...
