"""What a labeling job is for, and how many labels it still needs."""

import math
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np

from csfm.project import Answers
from csfm.stats import check_delta, check_share

# So that 5% of 3,000 rows is 150, whichever way the product is rounded.
ROUNDING = 1e-9


@dataclass(frozen=True)
class Finish:
    """The goal of labeling every row, with a proof that few of the labels are wrong.

    With probability ``1 - delta``, at most a share ``max_error`` of all the final labels is wrong.
    People's answers count as right. The labeler also goes on asking while it estimates that a class
    is being missed, however small the class is.

    Parameters
    ----------
    max_error : float, default=0.05
    delta : float, default=0.05
        The chance that the guarantee fails.
    """

    max_error: float = 0.05
    delta: float = 0.05

    def __post_init__(self) -> None:
        object.__setattr__(self, "max_error", check_share("max_error", self.max_error))
        object.__setattr__(self, "delta", check_delta(self.delta))


@dataclass(frozen=True)
class Find:
    """The goal of finding the rows of one class, with a proof that few are left.

    The likeliest rows are asked for first. With probability ``1 - delta``, the rows that people
    have given this class by the end are at least a share ``recall`` of all that have it.

    Parameters
    ----------
    label : a class
    recall : float or None, default=0.95
        With None the rows are only ranked, and the search ends when you stop.
    delta : float, default=0.05
        The chance that the guarantee fails.
    """

    label: Hashable
    recall: float | None = 0.95
    delta: float = 0.05

    def __post_init__(self) -> None:
        label = self.label.item() if isinstance(self.label, np.generic) else self.label
        if not isinstance(label, str | int | float):
            raise ValueError(f"label must be one class; got {label!r:.60}.")
        object.__setattr__(self, "label", label)
        if self.recall is not None:
            object.__setattr__(self, "recall", check_share("recall", self.recall))
        object.__setattr__(self, "delta", check_delta(self.delta))


Goal: TypeAlias = Finish | Find


def read_goal(fields: dict[str, Any] | None) -> Goal | None:
    if not fields:
        return None
    return Find(**fields) if "label" in fields else Finish(**fields)


def count_allowed(goal: Goal, answers: Answers) -> int:
    """Return how many guesses may be wrong. A search guesses that no open row has its class."""
    if isinstance(goal, Finish):
        return math.floor(goal.max_error * len(answers.codes) + ROUNDING)
    n_found = int(answers.counts([goal.label], answers.codes)[0])
    return math.floor(n_found * (1 / (goal.recall or 1) - 1) + ROUNDING)


class Forecast(int):
    """About how many more labels a goal needs. It is a number, which ``str`` puts in words.

    Parameters
    ----------
    n : int
        The number of labels.
    text : str
        The same as a sentence.
    recall : float or None
        In a search, the estimated share of the class that has been found.
    advice : str
        A sentence, if a pretrained model would probably save many labels.
    """

    recall: float | None
    advice: str
    _text: str

    def __new__(cls, n: int, text: str = "", recall: float | None = None, advice: str = "") -> Self:
        forecast = super().__new__(cls, n)
        forecast._text, forecast.recall, forecast.advice = text, recall, advice
        return forecast

    def __str__(self) -> str:
        return f"{self._text} {self.advice}".strip()

    def __format__(self, specification: str) -> str:
        return format(int(self), specification)
