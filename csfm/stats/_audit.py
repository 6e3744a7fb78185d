"""A frozen model's predictions, a random sample of them, and what its answers prove."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import ndtri

from csfm._base import UNLABELED, Array, Codes, Floats, Indices, Mask
from csfm.stats._betting import keyed_generator
from csfm.stats._limits import error_limits
from csfm.stats._shares import count_from_sample, sum_counts
from csfm.stats._tails import hypergeometric_bound

FIRST_SHARE = 0.9
GROWTH = 1.5


def share_of_delta(number: int, step: int) -> float:
    """Return the part of delta for one step of one audit, both from 1. The parts add up to 1."""
    first = math.sqrt(FIRST_SHARE)
    return math.prod(first if k == 1 else (1 - first) / (k * (k - 1)) for k in (number, step))


@dataclass(frozen=True)
class Acceptance:
    """The unlabeled rows that need no review, as ``Labeler.accept`` returns them.

    With probability ``1 - delta`` over the draw of the audit, at most ``most_wrong`` of ``rows``
    have a wrong label, which is a share of at most ``max_error``. ``print`` says so in words.

    Parameters
    ----------
    rows : ndarray
        Positions in X, the most confident first.
    labels : ndarray
        Their classes, as the frozen model predicted them.
    most_wrong : int
    max_error, delta : float
        As they were asked for.
    n_candidates : int
        The unlabeled rows that could have been accepted.
    n_audited, n_wrong, n_unanswered : int
        The audit's rows, those that the model got wrong, and those that count as wrong for want
        of an answer.
    audit_size : int or None
        If no row is accepted, about how many audited rows in all would do. None if some are
        accepted, if answers are missing, or if the model looks too often wrong for any audit.
    n_held_back : int
        The rows that are not accepted since they may hide a class that the model misses.
    """

    rows: Indices
    labels: Array
    most_wrong: int
    max_error: float
    delta: float
    n_candidates: int
    n_audited: int
    n_wrong: int
    n_unanswered: int
    audit_size: int | None
    n_held_back: int = 0

    def __str__(self) -> str:
        found = f"The model got {self.n_wrong:,} of {self.n_audited:,} audited rows wrong"
        if self.n_unanswered:
            found += f", and {self.n_unanswered:,} with no answer count as wrong too"
        if self.n_held_back:
            found += f". {self.n_held_back:,} rows are held back, since they may hide a small class"
        if len(self.rows):
            return (
                f"{len(self.rows):,} of {self.n_candidates:,} unlabeled rows are accepted. With "
                f"{100 * (1 - self.delta):g}% confidence, at most {self.most_wrong:,} of them "
                f"({100 * self.max_error:g}% or less) are wrong. {found}."
            )
        if self.n_candidates == 0:
            advice = "No unlabeled row is left to accept."
        elif self.n_unanswered:
            advice = "Answer the rest of the audit."
        elif self.n_held_back:
            advice = "Label more rows, so that the model learns that class."
        elif self.audit_size:
            advice = f"An audit of about {self.audit_size:,} rows in all would probably do."
        else:
            advice = "A larger audit is unlikely to help: label more rows, or allow more errors."
        return f"No row can be accepted at {100 * self.max_error:g}% error. {found}. {advice}"


@dataclass(frozen=True)
class Audit:
    """Rows index ``codes``, the answers so far, and ``is_open``, the rows to speak of.

    ``is_member`` marks the codes of a class, and ends with False for UNLABELED.
    """

    pool: Indices  # the rows that were unlabeled at the freeze, the most confident first
    predicted: Codes  # for each of those
    drawn: Indices  # rows of the pool, in the order of the draw
    max_error: float  # for which the limits are tightest
    number: int  # how many models have been audited, this one included
    step: int  # 0 before the first draw, 1 after it, and one more for each growth by GROWTH

    def enlarged(self, n: int, seed: int) -> Self:
        """Return the audit with n rows at first, later with n or more besides, or with all."""
        wanted = min(len(self.drawn) + n, len(self.pool))
        steps = self._later_steps() if self.step else [(1, wanted)]
        step, size = next((step, size) for step, size in steps if size >= wanted)
        rng = keyed_generator(seed, self.number, step, self.pool, self.predicted)
        more = rng.choice(np.setdiff1d(self.pool, self.drawn), size - len(self.drawn), False)
        return replace(self, drawn=np.concatenate([self.drawn, more]), step=step)

    def accept(
        self,
        codes: Codes,
        is_open: Mask,
        max_error: float,
        delta: float,
        only: int | None = None,
        is_held: Mask | None = None,
    ) -> Acceptance:
        """Accept the longest head of the pool, or of its class ``only``, that the limits allow.

        Rows of the pool that are held leave the head, whose limit on wrong rows stays.
        """
        is_kept = np.full(len(self.pool), True) if only is None else self.predicted == only
        rows, predicted, is_drawn = (
            a[is_kept] for a in (self.pool, self.predicted, self._is_drawn)
        )
        is_wrong = is_drawn & (codes[rows] != predicted)  # as is a row with no answer
        is_candidate = ~is_drawn & is_open[rows]

        n_drawn, level = int(is_drawn.sum()), delta * share_of_delta(self.number, self.step)
        most_wrong = error_limits(len(rows), n_drawn, level, self.max_error)[np.cumsum(is_wrong)]

        def longest_head(is_offered: Mask) -> Indices:
            offered = np.flatnonzero(is_offered)
            is_allowed = most_wrong[offered] <= max_error * np.arange(1, len(offered) + 1)
            return offered[: int(np.flatnonzero(is_allowed).max(initial=-1)) + 1]

        head = unguarded = longest_head(is_candidate)
        if is_held is not None:
            head = longest_head(is_candidate & ~is_held[is_kept])
        n_unanswered = int(np.count_nonzero(is_drawn & (codes[rows] == UNLABELED)))
        size = None
        if len(unguarded) == 0 and n_unanswered == 0:
            size = self._size_needed(is_drawn, is_wrong, max_error, delta)
        return Acceptance(
            rows=rows[head],
            labels=predicted[head],
            most_wrong=int(most_wrong[head[-1]]) if len(head) else 0,
            max_error=max_error,
            delta=delta,
            n_candidates=int(is_candidate.sum()),
            n_audited=n_drawn,
            n_wrong=int(is_wrong.sum()) - n_unanswered,
            n_unanswered=n_unanswered,
            audit_size=size,
            n_held_back=len(unguarded) - len(head),
        )

    def find_hiding(self, codes: Codes, members: Mask, max_lost: float) -> Mask:
        """Mark the pool's rows to hold back, so that no class loses about over ``max_lost``.

        ``members`` has a row for each code and a column for each class.
        """
        answers, is_held = codes[self.pool], np.full(len(self.pool), False)
        answered = np.flatnonzero(self._is_drawn & (answers != UNLABELED))
        errors = answered[answers[answered] != self.predicted[answered]]
        scale = np.count_nonzero(answers == UNLABELED) / max(len(answered), 1)
        totals = np.bincount(codes[codes != UNLABELED], minlength=len(members)) @ members
        totals = totals + scale * members[answers[answered]].sum(axis=0)
        is_lost = members[answers[errors]] & ~members[self.predicted[errors]]
        for column in np.flatnonzero(scale * is_lost.sum(axis=0) > max_lost * totals):
            lost = errors[is_lost[:, column]]
            affordable = max_lost * totals[column] / (scale * len(lost))
            # A class has few errors, so all the errors help to tell where in the order they lie.
            start = np.quantile(np.append(0, errors), affordable)
            start = min(int(start), lost[int(affordable * len(lost))])
            is_held[start:] |= np.isin(self.predicted[start:], self.predicted[lost])
        return is_held

    def error_bound(self, codes: Codes, is_open: Mask, delta: float) -> float:
        """Bound the share of wrong predictions among the pool's rows that are still open."""
        is_wrong = codes[self.pool] != self.predicted
        most_wrong = self._most(np.full(len(self.pool), True), is_wrong, delta)
        return min(1.0, most_wrong / max(int(np.sum(is_open[self.pool] & ~self._is_drawn)), 1))

    def recall_bound(self, codes: Codes, is_open: Mask, is_member: Mask, delta: float) -> float:
        """Bound from below the recall of a class's open rows."""
        answers, is_named = codes[self.pool], is_member[self.predicted]
        is_unanswered = answers == UNLABELED
        most_false = self._most(is_named, ~is_member[answers], delta / 2)
        most_missed = self._most(~is_named, is_member[answers] | is_unanswered, delta / 2)
        fewest_found = int(np.sum(is_named & is_open[self.pool] & ~self._is_drawn)) - most_false
        return fewest_found / (fewest_found + most_missed) if fewest_found > 0 else 0.0

    def count(self, codes: Codes, is_open: Mask, is_member: Mask, delta: float) -> Floats:
        """Count a class among the pool's open rows, in those predicted as it and in the others."""
        answers, is_named, counts = codes[self.pool], is_member[self.predicted], []
        for is_in, guess in ((is_named, 1), (~is_named, 0)):
            drawn, others = answers[is_in & self._is_drawn], answers[is_in & ~self._is_drawn]
            n_unanswered, n_known = np.sum(drawn == UNLABELED), np.sum(others != UNLABELED)
            sample = is_member[drawn].sum(), n_unanswered, len(drawn), len(others) + n_unanswered
            found = count_from_sample(*sample, guess, delta)
            rates = (found - is_member[others].sum()) / max(sample[-1] - n_known, 1)
            counts.append(rates.clip(0, 1) * np.sum(is_in & is_open[self.pool]))
        return sum_counts(*counts)

    @cached_property
    def _is_drawn(self) -> Mask:
        return np.isin(self.pool, self.drawn)

    def _later_steps(self) -> Iterator[tuple[int, int]]:
        """Yield each later step and its size, up to the first that takes the whole pool.

        The first draw fixes them all, since a size chosen from the answers would void the limits.
        """
        step, size = self.step, max(len(self.drawn), 1)
        while True:
            step, size = step + 1, min(math.ceil(GROWTH * size), len(self.pool))
            yield step, size
            if size == len(self.pool):
                return

    def _most(self, is_member: Mask, is_counted: Mask, delta: float) -> int:
        """Bound how many undrawn members are counted, given the drawn members that are."""
        is_drawn = is_member & self._is_drawn
        n_drawn, n_others = int(is_drawn.sum()), int(is_member.sum() - is_drawn.sum())
        if n_drawn == 0 or n_others == 0:
            return n_others
        level = delta * share_of_delta(self.number, self.step)
        n_counted = int(is_counted[is_drawn].sum())
        return round(n_others * hypergeometric_bound(n_counted, n_drawn, n_others, level))

    def _size_needed(
        self, is_drawn: Mask, is_wrong: Mask, max_error: float, delta: float
    ) -> int | None:
        """Return the size at which an enlarged audit that erred at these rates would accept."""
        heads = np.unique(np.linspace(1, len(is_drawn), min(len(is_drawn), 100), dtype=int))
        # Half an error is added, since a short run without one proves little.
        rates = (np.cumsum(is_wrong)[heads - 1] + 0.5) / (np.cumsum(is_drawn)[heads - 1] + 1)
        for step, size in list(self._later_steps())[:-1]:
            # Each limit is given about a quarter of the audit's delta.
            z = -ndtri(delta * share_of_delta(self.number, step) / 4)
            share = size / len(self.pool)
            # The square root of a count is nearly normal, with a deviation of 1/2.
            limits = (np.sqrt(rates * heads * share + 1) + z / 2 / np.sqrt(1 - share)) ** 2
            if np.any(limits <= max_error * heads * share):
                return size
        return None
