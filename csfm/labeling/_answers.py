"""The labels given so far, and which of them train the model and which test it."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from csfm._base.arrays import Array, Codes, Indices, Mask
from csfm._base.labels import MAX_CLASSES, UNLABELED
from csfm._base.state import Stored
from csfm.labeling._audit import Acceptance, Audit


@dataclass
class Answers(Stored):
    """All that a labeling job knows besides X and the model, so that it changes in no time."""

    classes: list[Any]  # in the order in which they came, so that a code never changes
    codes: Codes  # for each row, an index into classes or UNLABELED
    turns: Indices  # for each row, how many answers had been given before its own
    is_skipped: Mask
    n_answers: int = 0
    n_initial: int = 0  # of those, the labels that came with the data
    audit: Audit | None = None
    frozen_codes: Codes | None = None  # the training labels of the audited model
    n_audits: int = 0

    @classmethod
    def empty(cls, n_rows: int) -> Self:
        codes = np.full(n_rows, UNLABELED, dtype=np.int32)
        return cls([], codes, np.zeros(n_rows, dtype=np.int64), np.zeros(n_rows, dtype=bool))

    def code_classes(self, names: list[Any]) -> Codes:
        """Return the code of each name, adding those that are new. None is no class."""
        classes = [name for name in dict.fromkeys([*self.classes, *names]) if name is not None]
        if len({isinstance(name, str) for name in classes}) > 1:
            raise ValueError("The labels mix text with other values; give them all one type.")
        if len(classes) > MAX_CLASSES:
            raise ValueError(f"That makes {len(classes):,} classes; the limit is {MAX_CLASSES:,}.")
        self.classes = classes
        codes = {None: UNLABELED} | {name: code for code, name in enumerate(classes)}
        return np.array([codes[name] for name in names], dtype=np.int32)

    def record(self, rows: Indices, names: list[Any]) -> None:
        """Label rows, or with None take their labels away."""
        self.codes[rows] = self.code_classes(names)
        self.turns[rows] = self.n_answers + np.arange(len(rows))
        self.is_skipped[rows] = False
        self.n_answers += len(rows)

    def names(self, codes: Codes) -> Array:
        """Return the class of each code, and None for UNLABELED."""
        names: Array = np.array([*self.classes, None], dtype=object)[codes]
        return names

    @property
    def drawn(self) -> Indices:
        return self.audit.drawn if self.audit else np.empty(0, dtype=np.int64)

    @property
    def pending(self) -> Indices:
        """The audit's rows that have no answer yet."""
        rows: Indices = self.drawn[self.codes[self.drawn] == UNLABELED]
        return rows

    @property
    def were_suggested(self) -> bool:
        """Whether a good part of the training labels came through the loop, not with the data."""
        turns = self.turns[self.training_codes != UNLABELED]
        return bool(4 * np.count_nonzero(turns >= self.n_initial) > len(turns))

    @property
    def training_codes(self) -> Codes:
        codes = self.codes.copy()
        codes[self.drawn] = UNLABELED
        return codes

    @property
    def may_be_suggested(self) -> Mask:
        is_free: Mask = (self.codes == UNLABELED) & ~self.is_skipped
        is_free[self.drawn] = False
        return is_free

    @property
    def is_audit_current(self) -> bool:
        """Whether there is an audit, and of the model that the training labels give now."""
        return self.frozen_codes is not None and np.array_equal(
            self.frozen_codes, self.training_codes
        )

    def is_later_draw(self, number: int, step: int) -> bool:
        """Whether this step of this audit may come next. No share of delta is used twice."""
        if number > self.n_audits:
            return step > 0
        return self.audit is not None and number == self.audit.number and step > self.audit.step

    def start_audit(self, audit: Audit) -> None:
        """Put this audit in place of any other, whose answers then train the model."""
        # A row that was skipped earlier is asked again, since with no answer it counts as wrong.
        n_asked = len(self.drawn) if audit.number == self.n_audits else 0
        self.is_skipped[audit.drawn[n_asked:]] = False
        self.audit, self.n_audits = audit, audit.number
        self.frozen_codes = self.training_codes

    def end_audit(self) -> None:
        self.audit = self.frozen_codes = None

    def accept(self, max_error: float, delta: float, only: int | None = None) -> Acceptance:
        return self.open_audit.accept(self.codes, np.array(self.classes), max_error, delta, only)

    @property
    def open_audit(self) -> Audit:
        if self.audit is None:
            raise ValueError("No audit is open. Call audit(n), and label the rows that it returns.")
        return self.audit
