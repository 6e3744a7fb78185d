"""The fixed audit: freezing a model, drawing rows once, and accepting what they prove."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.exceptions import NotFittedError

from csfm._base import UNLABELED, Codes, Indices, Mask
from csfm.labeling._model import Refitter
from csfm.labeling._plan import max_missed
from csfm.project import Answers, Project
from csfm.stats import Acceptance, Audit

NO_MODEL = (
    "There is no model until the training labels hold two classes. Label the rows that suggest() "
    "returns."
)


@dataclass(frozen=True)
class Audited:
    """A project's latest audit, with the answers as they now are."""

    audit: Audit
    delta: float
    answers: Answers
    codes: Codes  # by number, without the answers for rows that were edited first
    is_open: Mask  # by number: the unlabeled rows that are as they were at the freeze

    @classmethod
    def of(cls, project: Project, *, may_have_ended: bool = False) -> Self:
        with project.reading() as ledger:
            record, answers = ledger.audit, project.answers()
            if record is None or not (record.is_open or may_have_ended):
                raise ValueError(
                    "No audit is open. Call audit(n), and label the rows that it returns."
                )
            is_open = np.full(len(ledger.states), False)
            is_open[answers.numbers] = answers.is_open & ~answers.is_conflict & ~answers.is_reopened
            is_open &= ledger.edited_at < record.event
            codes = np.where(
                ledger.is_answered_anew(record.event), UNLABELED, answers.codes_by_number
            )
        audit = replace(record.audit, predicted=answers.merged[record.audit.predicted])
        return cls(audit, record.delta, answers, codes, is_open)

    def accept(self, max_error: float, delta: float, only: int | None = None) -> Acceptance:
        audit, answers, codes = self.audit, self.answers, self.codes
        members = answers.members(answers.classes_in(codes))
        is_held = audit.find_hiding(codes, members, max_missed(max_error))
        found = audit.accept(codes, self.is_open, max_error, delta, only, is_held)
        labels = as_plain_array(answers.names(found.labels))
        return replace(found, rows=answers.positions(found.rows), labels=labels)

    def error_bound(self, delta: float) -> float:
        return self.audit.error_bound(self.codes, self.is_open, delta)

    def recall_bound(self, name: Any, delta: float) -> float:
        codes, is_member = self.codes, self.answers.members([name])[:, 0]
        return self.audit.recall_bound(codes, self.is_open, is_member, delta)


def as_plain_array(labels: Any) -> Any:
    """Give an array of objects its classes' own type, unless it holds None or tuples."""
    is_plain = all(isinstance(label, str | int | float) for label in set(labels.tolist()))
    return np.array(labels.tolist()) if is_plain else labels


def draw_audit(
    project: Project,
    model: Refitter,
    author: str,
    n: int,
    max_error: float,
    delta: float,
    seed: int,
) -> Indices:
    """Enlarge the open audit if it is current, and otherwise begin one. Return the new rows."""
    with project.reading() as ledger:
        answers, record, n_drawn = project.answers(), ledger.audit, ledger.count_current_draws()
        project.check_rows_are_current()
        number, labels = ledger.n_audits + 1, list(ledger.labels)
    if not answers.is_open.any():
        raise ValueError("Every row is labeled, so there is nothing to audit.")
    if record and n_drawn:
        audit, delta = record.audit, record.delta
    else:
        if record and record.is_open and len(answers.classes_in(answers.codes)) > 1:
            project.add("end_audit", author)
            answers = project.answers()
        if (fit := model.fit(answers)).classifier is None:
            raise NotFittedError(NO_MODEL)
        rows = np.flatnonzero(answers.is_open)
        prediction = model.predict(fit, rows)
        order, (labels, indices) = (
            np.argsort(prediction.uncertainty, kind="stable"),
            prediction.guesses,
        )
        predicted = indices[order].astype(np.int32)
        audit = Audit(answers.numbers[rows[order]], predicted, rows[:0], max_error, number, 0)
    audit = audit.enlarged(n, seed)
    names = "number", "step", "max_error", "pool", "predicted", "drawn"
    fields = {name: getattr(audit, name) for name in names}
    project.add("audit", author, delta=delta, labels=labels, **fields)
    answers = project.answers()
    rows = answers.positions(audit.drawn[n_drawn:])
    return answers.without_copies(rows[answers.is_open[rows] | (answers.turns[rows] != 0)])
