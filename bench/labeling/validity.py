"""How often a goal's guarantee fails, when the errors are just too many and no model can see them.

People here skip, undo, correct, answer out of order and leave sheets half filled; rows arrive, and
the work is started again with the same seed. A stand-in for the classifier keeps the runs quick.
"""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

import numpy as np
from scipy.stats import binomtest

from bench.report import command_line, print_table
from csfm import Find, Finish, Labeler
from csfm.labeling import _model, _plan
from csfm.project import Project, Table
from csfm.stats import Draws

N_ROWS, N_LATE, DELTA = 400, 20, 0.2
GOALS = {"Finish": Finish(0.05, DELTA), "Find": Find(1, 0.9, DELTA)}


class StandIn:
    """Predicts X's first column with confidence, and errs on the rows that the truth flips."""

    needs_labels = True
    classes_ = np.array([0, 1])

    def __init__(self, _: object, X: np.ndarray) -> None:
        self.guesses = X[:, 0].astype(int)

    def fit(self, y: np.ndarray, suggested: bool) -> Any:
        return self

    def probabilities(self, _: object, rows: np.ndarray) -> np.ndarray:
        return np.where(self.guesses[rows, None] == [0, 1], 0.998, 0.002)

    def ranking(self, y: np.ndarray, label: int) -> np.ndarray:
        return self.guesses.astype(float)

    def suggest(self, _: object, is_labeled: object, is_free: np.ndarray, n: int) -> np.ndarray:
        return np.flatnonzero(is_free)[:n]


class Fickle(StandIn):
    """Its first models know the truth, in X's last column. Later ones err on every eleventh row."""

    def __init__(self, settings: object, X: np.ndarray) -> None:
        self.truth = self.guesses = X[:, 2].astype(int)

    def fit(self, y: np.ndarray, suggested: bool) -> Any:
        is_late = np.count_nonzero(np.not_equal(y, None)) >= 40
        self.guesses = self.truth ^ (is_late & (np.arange(len(y)) % 11 == 0))
        return self


def make_rows(goal: Finish | Find, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The first rows are right, so that learning from them finds no error."""
    n = N_ROWS + N_LATE
    guesses = np.arange(n) % 2 if isinstance(goal, Finish) else (np.arange(n) % 3 == 0).astype(int)
    hidden = np.flatnonzero((np.arange(n) >= 60) & ((guesses == 0) | isinstance(goal, Finish)))
    truth = guesses.copy()
    truth[rng.choice(hidden, 24 if isinstance(goal, Finish) else 18, replace=False)] ^= 1
    return np.column_stack([guesses, np.arange(n), truth]).astype(float), truth


def open_labelers(X: np.ndarray, y: Any, goal: Finish | Find, project: Project, seed: int) -> list:
    project.attach(Table(len(X), {"X": X}))
    settings = {"goal": goal, "store": project, "random_state": seed}
    return [Labeler(X, y, author=author, **settings) for author in ("north", "south")]


def answer_untidily(
    labeler: Labeler, rows: np.ndarray, truth: np.ndarray, rng: np.random.Generator
) -> None:
    """Only an answer that stands when the work ends must be right."""
    rows = rng.permutation(rows)
    if len(rows) > 1 and rng.random() < 0.3:  # The hard rows are the ones left blank.
        rows = rows[np.argsort(truth[rows] != labeler._model.X[rows, 0], kind="stable")]
        rows = rows[: len(rows) // 2]
    if len(rows) and rng.random() < 0.1:
        labeler.skip(rows[-1:])
        rows = rows[:-1]
    if len(rows) and rng.random() < 0.2:
        labeler.label(rows[:1], 1 - truth[rows[:1]])
        if rng.random() < 0.5:
            labeler.undo()
    labeler.label(rows, truth[rows])


def run_once(goal: Finish | Find, seed: int, *, is_tidy: bool = False) -> bool:
    """Return whether the goal was declared met and is not."""
    rng = np.random.default_rng(seed)
    X, truth = make_rows(goal, rng)
    project, n_rows = Project(), len(X) if is_tidy else N_ROWS
    labelers = open_labelers(X[:n_rows], None, goal, project, seed)
    grows_at, restarts_at = (-1, -1) if is_tidy else rng.integers([1, 1], [12, 30])
    held: list[tuple[Labeler, np.ndarray]] = []
    for turn in range(10**4):
        if labelers[0].is_done and turn > grows_at:
            break
        if turn == restarts_at:
            labelers = open_labelers(
                X[:n_rows], labelers[0].labels_, goal, project := Project(), seed
            )
            held = []
        if turn == grows_at:
            n_rows, held = len(X), []
            y = None if restarts_at > turn else np.append(labelers[0].labels_, [None] * N_LATE)
            labelers = open_labelers(X, y, goal, project, seed)
        labeler = labelers[0 if is_tidy else turn % 2]
        held.append((labeler, labeler.suggest(10)))
        if is_tidy:
            labeler.label(held[-1][1], truth[held.pop()[1]])
        elif len(held) > 1:
            answer_untidily(*held.pop(rng.integers(len(held))), truth, rng)
            held = held[-1:]
    result = labelers[0].result()
    if isinstance(goal, Finish):
        return bool(np.mean(result.labels != truth) > goal.max_error)
    return bool(truth[result.is_given].sum() < goal.recall * truth.sum())


@contextmanager
def standing_in(learner: type = StandIn) -> Iterator[None]:
    with patch.object(_model, "Learner", learner), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield


@contextmanager
def refitting(*, keeps_wealth: bool) -> Iterator[None]:
    """Start a round whenever the guesses change, and if told to, carry the wealth into it."""

    def newest(plan: _plan.GoalPlan) -> _plan.Option:
        first, fresh = plan._options[0], plan._options[-1]
        return first if np.array_equal(first.guesses, fresh.guesses) else fresh

    floor = (lambda draws: draws.log_gain(draws.target)) if keeps_wealth else Draws.log_floor
    choice = patch.object(_plan.GoalPlan, "best", property(newest))
    with standing_in(Fickle), choice, patch.object(Draws, "log_floor", floor):
        yield


def count_failures(goal: Finish | Find, n_runs: int, **options: bool) -> tuple[int, float]:
    """Also return the p-value of so many, if they came at the rate delta."""
    n_failures = sum(run_once(goal, seed, **options) for seed in range(n_runs))
    return n_failures, float(binomtest(n_failures, n_runs, DELTA, "greater").pvalue)


def main() -> None:
    parser = command_line(__doc__, needs_data=False)
    parser.add_argument("--runs", type=int, default=500)
    n_runs, rows = parser.parse_args().runs, []
    for name, goal in GOALS.items():
        with standing_in():
            rows.append([f"{name}, untidy", *count_failures(goal, n_runs)])
    for name, keeps in (("Finish, refitted", False), ("The same, keeping its wealth", True)):
        with refitting(keeps_wealth=keeps):
            rows.append([name, *count_failures(GOALS["Finish"], n_runs, is_tidy=True)])
    print_table(f"Of {n_runs} runs at delta = {DELTA}", ["Case", "Failures", "p"], rows, 3)


if __name__ == "__main__":
    main()
