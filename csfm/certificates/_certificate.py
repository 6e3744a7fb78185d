"""A bound together with the model that it covers, and its wording."""

from dataclasses import dataclass, field
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from typing import Any, Literal, TypeAlias

from csfm._base import Indices

BoundMethod: TypeAlias = Literal["holdout", "best-of-three", "transductive", "pac-bayes"]


@dataclass(frozen=True, eq=False, kw_only=True)
class Certificate:
    """What ``certify`` returns. Print it for a sentence that can be quoted.

    Parameters
    ----------
    bound : float
        With probability 1 - delta, ``estimator.predict`` errs on at most this share of new rows,
        or of the unlabeled rows of X if the method is "transductive".
    estimator : fitted classifier
        The model that the bound covers. Fitting it again voids the bound.
    delta : float
        As passed to ``certify``.
    method : str
        As passed to ``certify``.
    gibbs_bound : float or None
        For "pac-bayes", the bound on a classifier drawn from the posterior for each prediction.
    assumption : str
        The condition on which the bound rests.
    held_out_error : float
        The error of ``predict`` on the held-out rows. "pac-bayes" fits its posterior to them and
        "best-of-three" chooses by them, so there it flatters.
    guessing_error : float
        The share of the labeled rows that are not of the commonest class.
    training_rows, held_out_rows : ndarray of int
        The rows of X that ``fit`` was given, and the labeled rows that the bound is computed on.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from csfm import SFMClassifier, certify
    >>> certificate = certify(SFMClassifier(), *load_iris(return_X_y=True), random_state=0)
    >>> certificate.beats_guessing, len(certificate.held_out_rows)
    (True, 75)
    """

    bound: float
    estimator: Any
    delta: float
    method: BoundMethod
    gibbs_bound: float | None
    assumption: str = field(repr=False)
    held_out_error: float
    guessing_error: float
    training_rows: Indices = field(repr=False)
    held_out_rows: Indices = field(repr=False)

    @property
    def beats_guessing(self) -> bool:
        """Whether the bound is below the error of always naming the commonest class."""
        return self.bound < self.guessing_error

    def __str__(self) -> str:
        down = Context(prec=12, rounding=ROUND_FLOOR)
        confidence = down.subtract(100, 100 * Decimal(str(self.delta))).normalize()
        rows = "the unlabeled rows" if self.method == "transductive" else "new rows"
        sentence = (
            f"With {confidence:f}% confidence, this model is wrong on at most "
            f"{_percent_rounded_up(self.bound)}% of {rows}, provided that {self.assumption}."
        )
        if self.beats_guessing:
            return sentence
        return (
            f"{sentence} This guarantee is no better than guessing: always naming the commonest "
            f"class is wrong on {self.guessing_error:.1%} of the labeled rows. More labels may "
            "tighten it."
        )


def _percent_rounded_up(share: float) -> str:
    percent = Context(prec=3, rounding=ROUND_CEILING).multiply(Decimal(str(share)), 100)
    return f"{percent.normalize():f}"
