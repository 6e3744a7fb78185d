"""The large-margin solvers' speed beside their peers, on one thread unless a row says otherwise."""

import os
from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from typing import Any
from unittest import mock

import numpy as np
import scipy.sparse as sp
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from bench.report import command_line, median_seconds, print_table
from bench.speed.machine import side_by_side
from bench.speed.margin_size import timed, two_gaussians
from csfm import EfficientMarginClassifier, MarginClassifier
from csfm._native.qp import SMO, Gram, Kernel, Newton, Problem
from csfm._native.runtime import INSTRUCTION_SETS, Context
from csfm.margin._quadprog import QuadprogSolver

Row = list[object]
Run = Callable[[], Any]


def optional(module: str) -> Any:
    try:
        return import_module(module)
    except ImportError:
        return None


def race(
    work: str, peer: str, ours: Run, theirs: Run | None, compare: Callable[[Any, Any], str]
) -> Row:
    """Time both, and check through `compare` that they gave the same answer."""
    if theirs is None:
        return [work, peer, 1e3 * median_seconds(ours, repeats=3)[0], "missing", "-", "-"]
    (own_answer, own), (other_answer, other) = timed(ours), timed(theirs)
    agreement = compare(own_answer, other_answer)
    if repeats := min(9, int(8 / (own + other))):
        own, other = median_seconds(ours, theirs, repeats=repeats)
    return [work, peer, 1e3 * own, 1e3 * other, other / own, agreement]


def same_values(ours: np.ndarray, theirs: np.ndarray, most: float = 0.02) -> str:
    difference = np.abs(ours - theirs).max()
    if not difference <= most:
        raise SystemExit(f"The decision values differ by {difference:.3g}.")
    return f"f within {difference:.0e}"


def svm(**arguments: Any) -> MarginClassifier:
    return MarginClassifier("hinge", standardize=False, **arguments)


def dual_rows() -> Iterator[Row]:
    X, y, _ = two_gaussians(400, 20)
    context = Context(1, 2**32, INSTRUCTION_SETS[-1])
    gram = Gram(Kernel(context, "rbf", X, 1 / 20, np.zeros(20), np.ones(20)), X)
    problem = Problem(1.0 * y, 1.0 - y)
    ours, exact = SMO(gram), SMO(gram, QuadprogSolver(gram.to_array()))
    yield race(
        "SVM dual, n = 400",
        "quadprog",
        lambda: ours.solve(problem).values,
        lambda: exact.solve(problem).values,
        same_values,
    )


def kernel_rows(n_rows: int, peer: str, peer_class: Any) -> Iterator[Row]:
    X, y, _ = two_gaussians(n_rows, 50)
    ours, theirs = svm(kernel="rbf", gamma=1 / 50), peer_class and peer_class(gamma=1 / 50)
    yield race(
        f"RBF SVM fit, {n_rows:,} x 50",
        peer,
        lambda: ours.fit(X, y),
        theirs and (lambda: theirs.fit(X, y)),
        lambda a, b: same_values(a.decision_function(X[:500]), b.decision_function(X[:500])),
    )
    if n_rows == 10_000:
        yield race(
            f"RBF prediction, {n_rows:,} rows",
            peer,
            lambda: ours.decision_function(X),
            theirs and (lambda: theirs.decision_function(X)),
            same_values,
        )


def dense_rows(n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Rows of about unit length: on longer ones liblinear stops at its iteration cap."""
    X, y, _ = two_gaussians(n_rows, 50)
    return X / np.sqrt(50), y


def sparse_rows(n_rows: int, n_columns: int, per_row: int = 50) -> tuple[Any, np.ndarray]:
    """Unit-length rows, labeled by a noisy hyperplane."""
    random = np.random.default_rng(0)
    columns = random.integers(n_columns, size=n_rows * per_row, dtype=np.int32)
    values = random.normal(size=len(columns)) / np.sqrt(per_row)
    starts = np.arange(0, len(columns) + 1, per_row, dtype=np.int32)
    X = sp.csr_matrix((values, columns, starts), (n_rows, n_columns))
    X.sum_duplicates()
    scores = X @ random.normal(size=n_columns) + 0.5 * random.normal(size=n_rows)
    return X, (scores > 0).astype(int)


def linear_row(work: str, X: Any, y: np.ndarray) -> Row:
    """liblinear runs at its own tolerance, and csfm at the loosest that reaches its objective."""
    liblinear, signs = optional("liblinear.liblinearutil"), 2.0 * y - 1

    def objective(weights: np.ndarray, intercept: float) -> float:
        return weights @ weights / 2 + np.maximum(0, 1 - signs * (X @ weights + intercept)).sum()

    if liblinear is None:
        return race(work, "liblinear", lambda: svm().fit(X, y), None, same_values)
    problem = liblinear.problem(signs, sp.csr_matrix(X))  # its conversion is not timed

    def theirs() -> Any:
        return liblinear.train(problem, liblinear.parameter("-s 3 -c 1 -B 1 -q"))

    weights, intercept = theirs().get_decfun()
    target = min(objective(side * np.array(weights), side * intercept) for side in (1, -1))
    for tol in (1e-1, 3e-2, 1e-2, 3e-3, 1e-3, 1e-4, 1e-5):
        model = svm(tol=tol).fit(X, y)
        if (reached := objective(model.coef_[0], model.intercept_[0])) <= target:
            break
    else:
        raise SystemExit(f"csfm's objective, {reached}, does not reach liblinear's, {target}.")
    agreement = f"objective {1 - reached / target:.0e} lower, at tol={tol:g}"
    return race(work, "liblinear", lambda: model.fit(X, y), theirs, lambda *_: agreement)


def variant_row(work: str, n_rows: int, kernel: str) -> Row:
    X, _, few = two_gaussians(n_rows, 20)
    single = X.astype(np.float32)

    def fit(X: np.ndarray, n_threads: int = 1) -> None:
        EfficientMarginClassifier(kernel=kernel, n_threads=n_threads, random_state=0).fit(X, few)

    def on_avx2() -> None:
        with mock.patch.dict(os.environ, CSFM_ISA=INSTRUCTION_SETS[:2][-1]):
            fit(X)

    alone = partial(fit, X)
    runs = alone, partial(fit, X, 2), partial(side_by_side, alone, alone), partial(fit, single)
    one, two, both, float32, avx2 = median_seconds(*runs, on_avx2, repeats=3)
    return [work, one, one / two, 2 * one / both, float32, avx2]


def growth_rows() -> Iterator[Row]:
    def few(n_rows: int) -> tuple[Any, np.ndarray]:
        return two_gaussians(n_rows, 20)[::2]

    works: list[tuple[str, Any, Callable[[int], Any], int]] = [
        ("RBF SVM", svm(kernel="rbf", gamma=1.0), dense_rows, 2_000),
        ("RBF SVM", svm(kernel="rbf", gamma=1.0), dense_rows, 10_000),
        ("Linear SVM, dense", svm(), dense_rows, 200_000),
        ("Linear SVM, sparse", svm(), lambda n_rows: sparse_rows(n_rows, 50_000), 200_000),
        ("Efficient, RBF", EfficientMarginClassifier(kernel="rbf"), few, 400),
        ("Efficient, linear", EfficientMarginClassifier(), few, 1_000_000),
    ]
    for work, model, make, n_rows in works:
        row: Row = [work, f"{n_rows:,}"]
        for size in (n_rows, 10 * n_rows):
            row += [timed(model.fit, *make(size))[1], model.peak_memory_ / 1e6]
        yield row


def ceiling_rows() -> Iterator[Row]:
    """The hot loops against a matrix product in BLAS, and against NumPy reading the same rows."""
    context = Context(1, 2**33, INSTRUCTION_SETS[-1])
    square = np.random.default_rng(0).normal(size=(1500, 1500))
    X, y, _ = two_gaussians(8000, 50)
    kernel = Kernel(context, "rbf", X, 1 / 50, np.zeros(50), np.ones(50))
    ours, blas = median_seconds(
        lambda: kernel.product(X, np.ones((1, len(X)))), lambda: square @ square
    )
    rates = 2e-9 * X.size * len(X) / ours, 2e-9 * len(square) ** 3 / blas
    yield ["RBF values, 50 columns (GFLOP/s, exp not counted)", *rates, 100 * rates[0] / rates[1]]

    X, y, _ = two_gaussians(1_000_000, 20)
    solver = Newton(context, X, np.zeros(20), np.ones(20))
    problem = Problem(1e-5 * y, 1e-5 * (1 - y))
    solver.solve(problem)
    n_passes = solver.solve(problem, warm=True).n_steps
    ours, reading = median_seconds(lambda: solver.solve(problem, warm=True), X.max)
    rates = 1e-9 * n_passes * (X.nbytes + 24 * len(X)) / ours, 1e-9 * X.nbytes / reading
    yield ["Newton pass, 1,000,000 x 20 (GB/s)", *rates, 100 * rates[0] / rates[1]]


def small_fit_row() -> Row:
    X, _, few = two_gaussians(200, 10)
    model, peer, labeled = EfficientMarginClassifier(), LogisticRegression(), few >= 0
    seconds = median_seconds(
        lambda: [model.fit(X, few) for _ in range(50)],
        lambda: [peer.fit(X[labeled], few[labeled]) for _ in range(50)],
    )
    return ["200 x 10, 20 labels", 20 * seconds[0], 20 * seconds[1], seconds[0] / seconds[1]]


def print_peers() -> None:
    intelex = optional("sklearnex.svm")
    if intelex:
        import_module("daal4py").daalinit(1)
    rows = [*dual_rows()]
    for n_rows in (2_000, 10_000):
        rows += kernel_rows(n_rows, "SVC", SVC)
        rows += kernel_rows(n_rows, "scikit-learn-intelex", intelex and intelex.SVC)
    rows.append(linear_row("Linear SVM, dense 200,000 x 50", *dense_rows(200_000)))
    rows.append(linear_row("Linear SVM, sparse 200,000 x 50,000", *sparse_rows(200_000, 50_000)))
    header = ["Work", "Peer", "csfm, ms", "Peer, ms", "Ratio", "Agreement"]
    print_table("Beside the peers", header, rows, digits=2)


def print_threads() -> None:
    rows = [
        variant_row("Linear, 500,000 x 20", 500_000, "linear"),
        variant_row("RBF, 4,000 x 20", 4_000, "rbf"),
    ]
    header = ["Fit", "Seconds", "Two threads, x", "Two fits at once, x", "float32, s", "AVX2, s"]
    print_table("Whole efficient fits with 20 labels", header, rows, digits=2)


def print_growth() -> None:
    header = ["Fit", "Rows", "Seconds", "MB", "10x rows: seconds", "MB"]
    print_table("At ten times the rows", header, growth_rows(), digits=2)


def print_loops() -> None:
    print_table("The hot loops", ["Loop", "csfm", "NumPy's product or read", "%"], ceiling_rows())


def print_small() -> None:
    header = ["Fit", "csfm, ms", "LogisticRegression on the labeled rows, ms", "Ratio"]
    print_table("A small fit", header, [small_fit_row()], digits=2)


def main() -> None:
    parts = {
        "peers": print_peers,
        "small": print_small,
        "threads": print_threads,
        "growth": print_growth,
        "loops": print_loops,
    }
    parser = command_line(__doc__, needs_data=False)
    parser.add_argument("--parts", nargs="+", choices=parts, default=[*parts])
    with threadpool_limits(1):
        for name in parser.parse_args().parts:
            parts[name]()


if __name__ == "__main__":
    main()
