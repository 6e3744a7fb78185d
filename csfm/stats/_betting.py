"""A test, by betting, that few guesses are wrong. docs/proofs.md proves it.

A round freezes a guess for each row of a pool, and draws rows from the pool in batches. Each draw
multiplies the wealth by 1 + stake * (R - Z), where R is the number of wrong guesses in the pool,
and Z is 1 / chance if the drawn guess is wrong and otherwise 0. That factor has mean 1, so the
wealth reaches 1 / delta with probability at most delta. R is not known, but a lower bound on it
gives a lower bound on the wealth.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from csfm._base import Array, Floats, Indices, Mask

FIRST_DEPOSIT = 0.95
# Each row is drawn as if its chance of being wrong were higher by this part of the allowed rate,
# since errors that the model cannot see must be found too.
FLOOR = 0.5


@dataclass(frozen=True)
class Draws:
    """The draws of one round, in their order."""

    target: int  # The round bets only while its pool holds so many wrong guesses.
    batches: Indices  # of each draw
    stakes: Floats
    chances: Floats
    is_wrong: Mask  # as is a draw with no answer
    found: Indices  # for each batch, the guesses in its pool that are now known to be wrong

    def factors(self, n_wrong: int) -> Floats:
        """Bound each draw's factor from below, if ``n_wrong`` guesses are still wrong."""
        bounds = n_wrong + self.found[self.batches]
        return np.asarray(1 + self.stakes * (bounds - self.is_wrong / self.chances))

    def log_gain(self, n_wrong: int) -> float:
        """Bound the most that the round has gained, if ``n_wrong`` >= ``target`` are wrong."""
        return float(np.log(self.factors(n_wrong)).cumsum().max(initial=0))

    def log_floor(self) -> float:
        """Bound what the round ends with, whichever batch was the last to meet the target."""
        ends = np.searchsorted(self.batches, np.arange(len(self.found)), "right")
        each = (
            np.log(self.factors(self.target - int(found))[:end]).sum()
            for found, end in zip(self.found, ends, strict=True)
        )
        return min(0.0, float(min(each, default=0)))


def capital_after(closed: Sequence[Draws]) -> float:
    """Return the wealth with which the next round starts. The deposits add up to 1."""
    capital = FIRST_DEPOSIT
    for number, draws in enumerate(closed, 1):
        deposit = (1 - FIRST_DEPOSIT) / (number * (number + 1))
        capital = capital * float(np.exp(draws.log_floor())) + deposit
    return capital


def draw_weights(error_rates: Array, allowed_rate: Array | float) -> Floats:
    """The square root gives the estimate of the errors its least variance."""
    return np.asarray(np.sqrt(error_rates + FLOOR * allowed_rate))


def draw_rows(
    rng: np.random.Generator, error_rates: Floats, n_wrong: int, target: int, risk: float, n: int
) -> tuple[Indices, Floats, float]:
    """Draw n times with replacement. Return the rows, their chances, and the stake.

    ``risk``, below 1, is the part of the wealth that the worst draw would lose.
    """
    weights = draw_weights(error_rates, n_wrong / len(error_rates))
    chances = weights / weights.sum()
    rows = rng.choice(len(chances), n, p=chances)
    return rows, chances[rows], risk / max(1 / float(chances.min()) - target, 1)


def keyed_generator(seed: int, *state: Array | int) -> np.random.Generator:
    """Return a stream of its own for each state.

    A seed alone would draw the same positions again, beside rows that have since trained the model.
    """
    digest = hashlib.sha256()
    for part in state:
        digest.update(np.asarray(part, dtype="<i8").tobytes())
    return np.random.default_rng([seed, *digest.digest()])
