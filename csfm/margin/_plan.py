"""Choosing a solver and what it holds, from the data's shape and the memory limit."""

from bisect import bisect_right
from collections.abc import Callable, Iterator
from dataclasses import replace

from csfm._base.memory import Plan
from csfm._native.errors import MemoryLimitError
from csfm.margin._workload import SAMPLE_ROWS, Route, Workload, count_bytes

SOLVER_NAMES = {
    "lbfgs": "L-BFGS",
    "smo": "SMO",
    "quadprog": "quadprog",
    "cd": "coordinate descent",
    "newton": "Newton",
}

MAX_LINEAR_SMO_ROWS = 1000
LEAST_NEWTON_ROWS = 500
MAX_NEWTON_COLUMNS = 128
# Beyond these rows an RBF kernel matrix takes far longer than Nyström features. One problem reads
# few of the matrix's rows, again and again. Algorithm 0 reads them all, for each of its problems.
MAX_ROWS_OF_ONE_PROBLEM, MAX_MATRIX_ROWS = 30_000, 8_000
# Beyond this, a fit of one problem computes only the rows that it reads.
MAX_EAGER_ROWS = 3000
# Nyström features have two landmarks a label, within the last two. A tight limit may leave fewer.
LEAST_LANDMARKS, USUAL_LANDMARKS, MAX_LANDMARKS = 128, 512, 1024


def choose_route(work: Workload, limit: int) -> tuple[Route, Plan]:
    """Return the first route that fits, or else the last on as many rows as fit."""
    routes = []
    for route in _routes(work, limit):
        routes.append(route)
        if (nbytes := count_bytes(work, route)) <= limit:
            return route, Plan(_describe(work, route), nbytes, route.n_rows)

    def on_rows(n_rows: int) -> Route:
        return replace(routes[-1], n_rows=n_rows, n_landmarks=min(routes[-1].n_landmarks, n_rows))

    sizes = range(min(routes[-1].n_rows, 2 * work.n_labeled), routes[-1].n_rows + 1)
    route = _largest(work, limit, sizes, on_rows)
    if (nbytes := count_bytes(work, route)) > limit:
        raise MemoryLimitError(limit, min(count_bytes(work, each) for each in [*routes, route]))
    return route, Plan(_describe(work, route), nbytes, route.n_rows)


def _routes(work: Workload, limit: int) -> Iterator[Route]:
    """Yield the routes to try, best first."""
    if work.solver == "quadprog":
        yield _on_matrix(work, "quadprog")
    elif work.solver == "smo":
        yield from _matrix_routes(work, limit, least_cache_rows=2)
    elif work.kernel == "linear":
        yield from _linear_routes(work)
    elif work.solver == "cd":
        yield _on_landmarks(work, limit, "cd", work.n_rows)
    else:
        yield from _kernel_routes(work, limit)


def _may_be_joint(work: Workload) -> bool:
    is_allowed = work.solver == "auto" and work.recipe.allows_joint
    return is_allowed and work.needs.has_joint_form and work.n_classes > 2


def _linear_routes(work: Workload) -> Iterator[Route]:
    n, is_auto = work.n_rows, work.solver == "auto"
    is_tall = n > LEAST_NEWTON_ROWS and work.n_columns <= min(MAX_NEWTON_COLUMNS, n // 50)
    if _may_be_joint(work):
        yield Route("lbfgs", n)
    elif is_auto and work.row_starts is None and is_tall and not work.needs.needs_dual:
        yield Route("newton", n)
    else:
        if is_auto and n <= MAX_LINEAR_SMO_ROWS:
            yield Route("smo", n)
        yield Route("cd", n)


def _kernel_routes(work: Workload, limit: int) -> Iterator[Route]:
    """A kernel masks no class, so a fit that labels decide keeps its exact, binary tasks."""
    n, is_one_problem = work.n_rows, not work.needs.runs_algorithm_0
    is_joint = _may_be_joint(work) and work.n_labeled < n
    if not is_joint and work.kernel == "precomputed":
        yield from _matrix_routes(work, limit, least_cache_rows=2)
        return
    is_small = n <= (MAX_ROWS_OF_ONE_PROBLEM if is_one_problem else MAX_MATRIX_ROWS)
    if is_small and (not is_joint or work.n_labeled > MAX_LANDMARKS):
        least = n // 50 if is_one_problem else n // 2
        yield from _matrix_routes(work, limit, least_cache_rows=max(2, least))
    n_rows = min(n, work.n_labeled + SAMPLE_ROWS)
    yield _on_landmarks(work, limit, "lbfgs" if is_joint else "cd", n_rows)


def _matrix_routes(work: Workload, limit: int, least_cache_rows: int) -> Iterator[Route]:
    n = work.n_rows
    is_lazy = not work.needs.runs_algorithm_0 and n > MAX_EAGER_ROWS
    yield _on_matrix(work, "smo", n if is_lazy else 0)
    sizes = range(least_cache_rows, n + 1)
    yield _largest(work, limit, sizes, lambda size: _on_matrix(work, "smo", size))


def _on_matrix(work: Workload, solver: str, cache_rows: int = 0) -> Route:
    n_landmarks = 0
    if work.needs.anneals_start and work.kernel != "linear":
        n_landmarks = LEAST_LANDMARKS if cache_rows else USUAL_LANDMARKS
    return Route(solver, work.n_rows, cache_rows, min(n_landmarks, work.n_rows))


def _on_landmarks(work: Workload, limit: int, solver: str, n_rows: int) -> Route:
    most = min(max(2 * work.n_labeled, USUAL_LANDMARKS), MAX_LANDMARKS)
    ranks = range(min(n_rows, LEAST_LANDMARKS), min(n_rows, most) + 1)
    return _largest(work, limit, ranks, lambda rank: Route(solver, n_rows, n_landmarks=rank))


def _largest(work: Workload, limit: int, sizes: range, make: Callable[[int], Route]) -> Route:
    """Return the route of the largest size that fits, or of the smallest if none does."""
    n_fitting = bisect_right(sizes, limit, key=lambda size: count_bytes(work, make(size)))
    return make(sizes[max(n_fitting - 1, 0)])


def _describe(work: Workload, route: Route) -> str:
    if route.is_in_place:
        held = "the rows in place"
    elif not route.is_on_matrix:
        held = f"{route.n_landmarks:,} Nyström features"
    elif route.cache_rows in (0, route.n_rows):
        held = "a full kernel matrix"
    else:
        held = f"a cache of {route.cache_rows:,} kernel rows"
    subsample = f", a subsample of {route.n_rows:,} rows" if route.n_rows < work.n_rows else ""
    return f"{SOLVER_NAMES[route.solver]} on {held}{subsample}"
