"""Where a goal's test stands, worked out anew from the draws and the answers as they now are."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from csfm._base import UNLABELED, Codes, Floats, Indices, Mask
from csfm.labeling._goals import Find, Goal, count_allowed
from csfm.project import Answers, DrawRound, Ledger
from csfm.stats import Draws, capital_after


@dataclass(frozen=True)
class Proof:
    goal: Goal
    n_allowed: int
    n_open: int
    guesses: Codes  # frozen, for the open rows that the latest round covers; else UNLABELED
    pending: Indices  # drawn rows that lack an answer
    log_next_capital: float = math.log(capital_after([]))  # with which a new round would start
    round: DrawRound | None = None
    draws: Draws | None = None
    is_awaited: Mask | None = None  # for each draw
    log_capital: float = 0.0

    @classmethod
    def of(cls, goal: Goal, ledger: Ledger, answers: Answers) -> Self:
        guesses = np.full(len(answers.codes), UNLABELED, dtype=np.int32)
        n_open, nothing = int(answers.is_open.sum()), np.empty(0, dtype=np.int64)
        proof = cls(goal, count_allowed(goal, answers), n_open, guesses, nothing)
        rounds = rounds_of(goal, ledger)
        if not rounds:
            return proof
        *closed, draws = (_replay(each, goal, ledger, answers) for each in rounds)
        latest = rounds[-1]
        rows = answers.positions_by_number[latest.pool]
        is_covered = (latest.left >= len(draws.found)) & (rows >= 0) & answers.is_open[rows]
        is_covered &= ledger.edited_at[latest.pool] < latest.event
        guesses[rows[is_covered]] = answers.merged[latest.guesses[is_covered]]
        drawn = answers.positions_by_number[latest.rows]
        is_awaited = (drawn >= 0) & answers.is_open[drawn] & ~answers.is_skipped[drawn]
        return replace(
            proof,
            pending=drawn[is_awaited],
            log_next_capital=math.log(capital_after([*closed, _hoped(draws, is_awaited)])),
            round=latest,
            draws=draws,
            is_awaited=is_awaited,
            log_capital=math.log(capital_after(closed)),
        )

    @property
    def n_uncovered(self) -> int:
        """The open rows that the draws say nothing of. They all count as wrong."""
        return self.n_open - int(np.count_nonzero(self.guesses != UNLABELED))

    @property
    def n_excluded(self) -> int:
        """The number of wrong guesses among the covered rows that would be too many."""
        return self.n_allowed + 1 - self.n_uncovered

    @property
    def holds(self) -> bool:
        if self.n_open <= self.n_allowed:
            return True
        if self.draws is None or self.n_excluded < self.draws.target:
            return False
        if isinstance(self.goal, Find) and self.goal.recall is None:
            return False
        return self.log_capital + self.draws.log_gain(self.n_excluded) >= -math.log(self.goal.delta)

    def log_needed(self, n_found: Floats) -> Floats:
        """Return how far the round must still rise, if the awaited draws are right."""
        assert self.draws
        assert self.is_awaited is not None
        draws = _hoped(self.draws, self.is_awaited)
        factors = draws.factors(max(self.n_excluded, draws.target)) + np.outer(
            n_found, draws.stakes
        )
        return np.asarray(-math.log(self.goal.delta) - self.log_capital - np.log(factors).sum(1))


def _hoped(draws: Draws, is_awaited: Mask) -> Draws:
    """For planning alone. In a proof, a draw with no answer is wrong."""
    return replace(draws, is_wrong=draws.is_wrong & ~is_awaited)


def rounds_of(goal: Goal, ledger: Ledger) -> list[DrawRound]:
    sought = goal.label if isinstance(goal, Find) else None
    return [
        r
        for r in ledger.rounds
        if sought == (None if r.sought is None else ledger.labels[r.sought])
    ]


def _replay(played: DrawRound, goal: Goal, ledger: Ledger, answers: Answers) -> Draws:
    codes = answers.codes_by_number[played.pool]
    if isinstance(goal, Find):
        is_wrong = answers.members([goal.label])[codes, 0]
    else:
        is_wrong = (codes != UNLABELED) & (codes != answers.merged[played.guesses])
    drawn, batches = played.pool.searchsorted(played.rows), np.array(played.batches, dtype=np.int64)
    n_batches = int(batches.max(initial=-1)) + 1
    # An edited row's answer may not be the one that it would have had.
    is_found = is_wrong & (ledger.edited_at[played.pool] < played.event)
    is_unknown = (codes == UNLABELED) | ledger.is_answered_anew(played.event)[played.pool]
    n_leaving = np.bincount(np.minimum(played.left[is_found], n_batches), minlength=n_batches + 1)
    return Draws(
        target=played.target,
        batches=batches,
        stakes=np.array(played.stakes),
        chances=np.array(played.chances),
        is_wrong=(is_wrong | is_unknown)[drawn],
        found=(n_leaving.sum() - n_leaving.cumsum())[:n_batches],
    )
