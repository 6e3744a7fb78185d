"""Each class's share of all the rows, with an interval."""

from typing import Any

import numpy as np
import pandas as pd

from csfm._base import UNLABELED, Floats, Mask
from csfm.labeling._asking import Asking
from csfm.labeling._auditing import Audited
from csfm.labeling._goals import Find, Finish
from csfm.labeling._proof import Proof
from csfm.project import Answers
from csfm.stats import count_from_draws, sum_counts


def estimate_shares(asking: Asking, delta: float) -> pd.DataFrame:
    """Use whichever of the latest audit and the goal's draws gives the narrower intervals."""
    project, model = asking.project, asking.model
    prediction = model.predict(model.fit(project.answers()))
    with project.reading() as ledger:
        answers, has_audit = project.answers(), ledger.audit is not None
        proof = Proof.of(asking.goal or Finish(), ledger, answers)
        columns = {name: column for column, name in enumerate(prediction.classes)}
    classes = sorted({*answers.classes_in(answers.codes), *columns} - {None})

    def count_unsampled(is_left: Mask) -> Floats:
        """Of rows that no draw could reach, any number may have a class."""
        sums = np.append(prediction.probabilities[is_left].sum(axis=0), 0)
        estimates = sums[[columns.get(name, -1) for name in classes]]
        return np.column_stack(np.broadcast_arrays(estimates, 0, is_left.sum()))

    tables = [count_unsampled(answers.is_open)]
    if has_audit and classes:
        audited, is_left = Audited.of(project, may_have_ended=True), answers.is_open.copy()
        audit, codes, is_open = audited.audit, audited.codes, audited.is_open
        is_left[answers.positions(audit.pool[is_open[audit.pool]])] = False
        sampled = [
            audit.count(codes, is_open, member, delta) for member in answers.members(classes).T
        ]
        tables.append(count_unsampled(is_left) + sampled)
    if proof.round and proof.round.rows and classes:
        is_left = answers.is_open & (proof.guesses == UNLABELED)
        tables.append(count_unsampled(is_left) + _count_by_draws(proof, answers, classes, delta))
    counts = min(tables, key=lambda table: np.sum(table[:, 2] - table[:, 1])).clip(0, proof.n_open)
    shares = (answers.counts(classes, answers.codes)[:, None] + counts) / len(answers.codes)
    return pd.DataFrame(shares, pd.Index(classes, name="class"), ["estimate", "low", "high"])


def _count_by_draws(proof: Proof, answers: Answers, classes: list[Any], delta: float) -> Floats:
    """Count the guesses of each class, and correct that by the errors among the blind draws."""
    played, members = proof.round, answers.members(classes)
    assert played
    rows, firsts = np.unique(played.rows, return_index=True)
    guessed = answers.merged[played.guesses[played.pool.searchsorted(rows)]]
    codes, guesses = answers.codes_by_number[rows], proof.guesses[proof.guesses != UNLABELED]
    if isinstance(proof.goal, Find):  # Its guess is the commonest other class.
        is_other = ~answers.members([proof.goal.label])[:-1, 0]
        counts = np.bincount(answers.codes + 1, minlength=len(is_other) + 1)[1:] * is_other
        guessed[:], guesses[:] = (counts.argmax() if counts.any() else UNLABELED,) * 2

    # How often each row would have been drawn if it had stayed, as the pool shrank.
    batches = np.array(played.batches)
    sizes = len(played.pool) - np.sort(played.left).searchsorted(
        np.arange(batches[-1] + 1), "right"
    )
    exposures = (
        np.sum(1 / sizes[batches]) * sizes[batches[firsts]] * np.array(played.chances)[firsts]
    )
    weights = 1 / np.expm1(exposures)
    max_weight = 1 / np.expm1(np.sum(sizes[-1] / sizes[batches]) * played.min_chance)

    def count(is_found: Mask, n_rows: int) -> Floats:
        most = min(n_rows, proof.n_allowed) if proof.holds and is_proved else n_rows
        found = count_from_draws(weights[is_found & (codes != UNLABELED)], max_weight, most, delta)
        found[2] = min(found[2] + weights[codes == UNLABELED].sum(), most)
        return found

    table = []
    for name, member in zip(classes, members.T, strict=True):
        is_proved = isinstance(proof.goal, Finish) or name == proof.goal.label
        n_guessed = int(member[guesses].sum())
        hidden = count(member[codes] & ~member[guessed], len(guesses) - n_guessed)
        false = count(member[guessed] & ~member[codes], n_guessed)
        table.append(n_guessed + sum_counts(hidden, -false[[0, 2, 1]]))
    return np.array(table)
