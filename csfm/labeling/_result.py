"""The final labels, and what is proved of them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from csfm._base import UNLABELED, Array, Mask
from csfm.labeling._asking import Asking
from csfm.labeling._auditing import Audited, as_plain_array
from csfm.labeling._goals import Find, Finish, Goal
from csfm.labeling._plan import MIN_EXAMPLES, GoalPlan, max_missed
from csfm.project import Answers

MAX_NAMED = 8


@dataclass(frozen=True)
class Result:
    """Every row's final label, as ``Labeler.result`` returns it. ``print`` gives the statement.

    Parameters
    ----------
    labels : ndarray
        The given label, or else the guess. It is None while there is no model.
    is_given : ndarray of bool
        The rows that a person or the data labeled, and their copies.
    is_accepted : ndarray of bool
        The guesses that a met goal or an audit covers. The others still need review.
    is_done : bool
        Whether the goal is met.
    most_wrong : int or None
        The proved limit on the wrong guesses among the accepted, or in a search on the missed rows.
    recalls : dict
        Once a goal is met, each class's proved and estimated recall. Either may be None.
    statement : str
    """

    labels: Array
    is_given: Mask
    is_accepted: Mask
    is_done: bool
    most_wrong: int | None
    recalls: dict[Any, tuple[float | None, float | None]]
    statement: str

    def __str__(self) -> str:
        return self.statement


def make_result(asking: Asking) -> Result:
    project, model, goal = asking.project, asking.model, asking.goal
    model.fit(project.answers())
    is_done, plan = asking.is_done(), GoalPlan(project, model, goal or Finish())
    answers, proof = plan.answers, plan.proof
    is_done &= proof.holds  # Another author may have undone an answer meanwhile.
    labels, is_open = answers.names(answers.codes), answers.is_open
    labels[is_open] = _guess(asking, plan)[is_open]
    is_accepted, most_wrong, recalls = np.full(len(labels), False), None, {}
    statement = f"{np.sum(~is_open):,} of {len(labels):,} rows are labeled"
    if not is_open.any():
        most_wrong, statement = 0, f"All {len(labels):,} rows are labeled, and none is a guess."
    elif goal and is_done:
        is_accepted, most_wrong = is_open, min(proof.n_allowed, proof.n_open)
        if isinstance(goal, Finish) and proof.n_open > proof.n_allowed:
            is_frozen = proof.guesses != UNLABELED
            labels[is_frozen] = answers.names(proof.guesses[is_frozen])
        recalls = _find_recalls(plan, most_wrong)
        statement = _state(goal, answers, most_wrong, recalls)
    elif project.ledger.open_audit:
        audited = Audited.of(project)
        max_error = goal.max_error if isinstance(goal, Finish) else audited.audit.max_error
        accepted = audited.accept(max_error, audited.delta)
        labels[accepted.rows], is_accepted[accepted.rows] = accepted.labels, True
        most_wrong, statement = accepted.most_wrong, f"{statement}. {accepted}"
    else:
        statement += ", and nothing is proved yet of the guesses for the others."
        statement += f" {asking.forecast(goal)!s}" if goal else ""
    return Result(
        as_plain_array(labels), ~is_open, is_accepted, is_done, most_wrong, recalls, statement
    )


def _guess(asking: Asking, plan: GoalPlan) -> Array:
    """A search leaves its class to people, so the other rows get the likeliest other class."""
    prediction = asking.model.predict(asking.model.fit(plan.answers))
    if plan.sought in prediction.classes and isinstance(plan.goal, Find):
        others = prediction.probabilities * [name != plan.sought for name in prediction.classes]
        classes = [None if name == plan.sought else name for name in prediction.classes]
        others[:, classes.index(None)] = -1
        prediction = type(prediction)(classes, others, prediction.is_multi_label)
    return prediction.guessed_labels()


def _find_recalls(plan: GoalPlan, most_wrong: int) -> dict[Any, tuple[float | None, float | None]]:
    answers, option = plan.answers, plan.final
    if isinstance(plan.goal, Find):
        n_found = int(answers.counts([plan.sought], answers.codes)[0])
        if n_found == 0:
            return {}
        estimate = n_found / (n_found + min(float(option.rates.sum()), most_wrong))
        return {plan.sought: (n_found / (n_found + most_wrong), estimate)}
    classes, recalls = plan.prediction.classes, {}
    sizes, missed, _ = plan.missed(option)
    given, guessed = (answers.counts(classes, codes) for codes in (answers.codes, option.guesses))
    for name, n_given, n_guessed, size, n_missed in zip(
        classes, given, guessed, sizes, missed, strict=True
    ):
        # At worst all the errors hide the class, or as many as can be are wrongly guessed as it.
        n_false = np.array([0, min(n_guessed, most_wrong)])
        n_right, n_hidden = n_given + n_guessed - n_false, most_wrong - n_false
        proved = float(np.min(n_right / np.maximum(n_right + n_hidden, 1)))
        estimate = max(proved, float(1 - (n_missed + 0.5) / (size + 1)))  # Never quite all.
        recalls[name] = proved, estimate if size >= MIN_EXAMPLES else None
    return dict(recalls)


def _state(goal: Goal, answers: Answers, most_wrong: int, recalls: dict[Any, Any]) -> str:
    n_rows, n_open = len(answers.codes), int(answers.is_open.sum())
    confidence = f"With {100 * (1 - goal.delta):g}% confidence"
    if isinstance(goal, Find):
        n_found = answers.counts([goal.label], answers.codes)[0]
        return (
            f"The search is done: {n_found:,} rows of {goal.label!r} are found, and {n_open:,} of "
            f"{n_rows:,} rows are unread. {confidence}, at most {most_wrong:,} are missed, so the "
            f"recall is {100 * (goal.recall or 1):g}% or more."
        )
    text = (
        f"All {n_rows:,} rows have a final label: {n_rows - n_open:,} are given, and {n_open:,} "
        f"are the model's. {confidence}, at most {most_wrong:,} of them are wrong, which is "
        f"{100 * goal.max_error:g}% of all or less."
    )
    wanted = round(max(0.5, 0.95 - max_missed(goal.max_error)), 2)
    proved = [str(name) for name, (bound, _) in recalls.items() if bound >= wanted]
    others = {str(name): estimate for name, (bound, estimate) in recalls.items() if bound < wanted}
    if proved:
        text += f" That proves a recall of {wanted:.0%} or more for {_list(proved)}."
    if estimated := sorted((estimate, name) for name, estimate in others.items() if estimate):
        shown = _list([f"{name} ({estimate:.0%})" for estimate, name in estimated])
        text += f" The recall is only estimated for {shown}."
    if unknown := [name for name, estimate in others.items() if not estimate]:
        text += f" Too few rows are known to tell the recall of {_list(unknown)}."
    return text


def _list(names: list[str]) -> str:
    more = f" and {len(names) - MAX_NAMED:,} more" if len(names) > MAX_NAMED else ""
    return ", ".join(names[:MAX_NAMED]) + more
