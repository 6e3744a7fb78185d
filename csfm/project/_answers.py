"""The answers at one moment, for the rows of today's table, with copies sharing theirs."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from csfm._base import UNLABELED, Array, Codes, Indices, Mask
from csfm.project._ledger import CONFLICT, REOPENED, Label, Ledger, classes_of

# If equal rows are labeled differently more often than this, their cells do not decide the class.
MAX_DISAGREEMENT = 0.1
# Rows with nothing in them are equal by accident. After so many answers they teach no more.
MIN_BLANK_ANSWERS = 3


@dataclass(frozen=True)
class Answers:
    """Arrays have an entry for each position in the table, unless their names say otherwise."""

    numbers: Indices
    positions_by_number: Indices  # -1 for a row that is gone
    originals: Indices  # the first row that equals each, if they share their answers
    labels: list[Label]
    former_names: dict[Any, Any]
    merged: Codes  # from the ledger's codes to those used here
    codes: Codes
    codes_by_number: Codes
    training_codes: Codes
    is_skipped: Mask
    is_conflict: Mask
    is_reopened: Mask
    is_blank: Mask
    turns: Indices  # in which the answers came; negative for the data's own labels

    @classmethod
    def of(cls, ledger: Ledger, numbers: Indices, originals: Indices, is_blank: Mask) -> Self:
        merged, states = ledger.merged_codes(), ledger.states[numbers]
        by_number = merged[np.maximum(ledger.states, UNLABELED)]
        # An edited row's answer stands, and says nothing of the rows that it has come to equal.
        is_edited = (states >= 0) & (ledger.edited_at > ledger.answered_at)[numbers]
        direct = np.where(is_edited, UNLABELED, by_number[numbers])
        is_skipped = ledger.is_skipped[numbers]
        is_skipped = _with_copies(is_skipped & is_blank, originals) | is_skipped
        codes, originals = _share(direct, originals, states == CONFLICT, is_blank)
        codes = np.where(is_edited, by_number[numbers], codes)
        by_number[numbers] = codes
        positions = np.full(len(by_number), -1)
        positions[numbers] = np.arange(len(numbers))
        return cls(
            numbers=numbers,
            positions_by_number=positions,
            originals=originals,
            labels=list(ledger.labels),
            former_names=dict(ledger.former_names),
            merged=merged,
            codes=codes,
            codes_by_number=by_number,
            training_codes=merged[ledger.training_states()[numbers]],
            is_skipped=_with_copies(is_skipped, originals),
            is_conflict=states == CONFLICT,
            is_reopened=(states == REOPENED) & (codes == UNLABELED),
            is_blank=is_blank,
            turns=ledger.turns[numbers],
        )

    @cached_property
    def is_open(self) -> Mask:
        return np.asarray(self.codes == UNLABELED)

    @cached_property
    def n_given(self) -> int:
        return int(np.count_nonzero(~self.is_open & (self.turns != 0)))

    @property
    def can_teach(self) -> Mask:
        n_blank_answers = np.count_nonzero(self.is_blank & ~self.is_open)
        return np.asarray(~self.is_blank | (n_blank_answers < MIN_BLANK_ANSWERS))

    @property
    def were_suggested(self) -> bool:
        """Whether a good part of the training labels came through the loop, not with the data."""
        turns = self.turns[self.training_codes != UNLABELED]
        return bool(4 * np.count_nonzero(turns > 0) > len(turns))

    def names(self, codes: Codes) -> Array:
        """Return the label of each code, and None for UNLABELED."""
        return np.asarray(np.fromiter([*self.labels, None], dtype=object)[codes])

    def classes_in(self, codes: Codes) -> list[Any]:
        used = np.flatnonzero(np.bincount(codes + 1)[1:])
        return sorted({name for code in used for name in classes_of(self.labels[code])})

    def members(self, classes: Sequence[Any]) -> Mask:
        """Tell for each code, and last for UNLABELED, which of these classes it holds."""
        columns = {name: column for column, name in enumerate(classes)}
        members = np.full((len(self.labels) + 1, len(classes)), False)
        for code, label in enumerate(self.labels):
            members[code, [columns[name] for name in classes_of(label) if name in columns]] = True
        return members

    def counts(self, classes: Sequence[Any], codes: Codes) -> Indices:
        codes = codes[codes != UNLABELED]
        return np.asarray(
            np.bincount(codes, minlength=len(self.labels) + 1) @ self.members(classes)
        )

    def positions(self, numbers: Indices | list[int]) -> Indices:
        """Leave out the rows that are gone."""
        known = np.asarray(numbers, dtype=np.int64)  # Another process may have added some since.
        found = self.positions_by_number[known[known < len(self.positions_by_number)]]
        return np.asarray(found[found >= 0])

    def with_copies(self, rows: Indices) -> Mask:
        is_marked = np.full(len(self.codes), False)
        is_marked[rows] = True
        return _with_copies(is_marked, self.originals)

    def without_copies(self, rows: Indices) -> Indices:
        return np.asarray(rows[np.sort(np.unique(self.originals[rows], return_index=True)[1])])


def _with_copies(is_marked: Mask, originals: Indices) -> Mask:
    is_group_marked = np.full(len(originals), False)
    is_group_marked[originals[is_marked]] = True
    return np.asarray(is_group_marked[originals])


def _share(
    codes: Codes, originals: Indices, is_conflict: Mask, is_blank: Mask
) -> tuple[Codes, Indices]:
    """Give copies their answer. Equal rows with different answers are no copies.

    Neither are blank rows, which may each stand for another thing, unless their class is theirs
    alone, as one named "empty" would be.
    """
    rows = np.flatnonzero(codes != UNLABELED)
    shared = np.full(len(codes), UNLABELED, dtype=np.int32)
    shared[originals[rows]] = codes[rows]
    is_split = _with_copies((codes != UNLABELED) & (codes != shared[originals]), originals)
    if is_split.any():
        n_split = len(np.unique(originals[is_split & ~is_blank]))
        n_compared = np.count_nonzero(np.bincount(originals[rows[~is_blank[rows]]]) > 1)
        is_split |= n_split > max(1, MAX_DISAGREEMENT * n_compared)
    n_answers = np.bincount(originals[rows], minlength=len(codes))[originals]
    is_unsure = is_blank & (n_answers < MIN_BLANK_ANSWERS)
    if is_blank.any():
        is_ordinary = np.isin(shared[originals], codes[rows[~is_blank[rows]]])
        is_split |= is_blank & ~is_unsure & is_ordinary
    originals = np.where(is_split, np.arange(len(codes)), originals)
    is_alone = is_split | is_unsure | _with_copies(is_conflict, originals)
    return np.where(is_alone, codes, shared[originals]), originals
