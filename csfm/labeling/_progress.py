"""What the latest labels changed."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from csfm._base import UNLABELED
from csfm.labeling._model import Refitter
from csfm.project import Answers

# The model counts as settled once its latest labels change fewer predictions than this.
SETTLED_BELOW = 0.02
MIN_RECENT, MAX_COMPARED = 10, 5000


@dataclass(frozen=True)
class Progress:
    """How the latest labels changed the model, as ``Labeler.progress`` returns it.

    None of this is the model's accuracy. Suggested rows are no fair sample, so only an audit can
    measure that. ``print`` says it in words.

    Parameters
    ----------
    counts : dict
        The number of training labels of each class.
    n_recent : int
        How many labels count as the latest: ten, or a quarter if that is more.
    new_classes : list
        The classes that only the latest labels have.
    changed : float or None
        The share of the other rows whose prediction they changed. None until the labels before
        them hold two classes.
    confidence : float or None
        The mean probability of the predicted class on the other rows: the model's own opinion.
    """

    counts: dict[Any, int]
    n_recent: int
    new_classes: list[Any]
    changed: float | None
    confidence: float | None

    @property
    def is_settled(self) -> bool:
        """Whether the latest labels changed little. A rare class may be missing all the same."""
        return self.changed is not None and self.changed < SETTLED_BELOW and not self.new_classes

    def __str__(self) -> str:
        if not self.counts:
            return "No row is labeled yet. The first suggestions are typical of the data."
        if len(self.counts) == 1:
            return "The labels hold one class so far. The next suggestions look for another."
        if self.changed is None:
            return "It is too early to tell how the model is doing. Label more rows."
        found = f"The last {self.n_recent:,} labels changed {self.changed:.1%} of the predictions"
        if not self.new_classes:
            return f"{found}."
        names = [*map(str, self.new_classes[:5]), *(["..."] if len(self.new_classes) > 5 else [])]
        return f"{found}, and were the first of {', '.join(names)}."


def measure_progress(model: Refitter, answers: Answers) -> Progress:
    """Compare the model with one that is fitted without the latest labels."""
    codes = answers.training_codes
    labeled = np.flatnonzero(codes != UNLABELED)
    # A fixed number of labels would change less and less, whether or not learning goes on.
    n_recent = min(len(labeled), max(MIN_RECENT, len(labeled) // 4))
    turns, earlier = answers.turns[labeled], codes.copy()
    earlier[labeled[np.lexsort((np.abs(turns), turns > 0))[len(labeled) - n_recent :]]] = UNLABELED
    classes, earlier_classes = answers.classes_in(codes), answers.classes_in(earlier)
    rows = np.random.default_rng(model.seed).permutation(np.flatnonzero(codes == UNLABELED))
    rows, changed, confidence = rows[:MAX_COMPARED], None, None
    if len(rows) and (now := model.fit(answers)).classifier:
        confidence = float(1 - model.predict(now, rows).uncertainty.mean())
        if (before := model.fit_apart(answers, earlier)).classifier:
            guesses = [model.predict(fit, rows).guessed_labels() for fit in (before, now)]
            changed = float(np.mean(guesses[0] != guesses[1]))
    return Progress(
        counts=dict(zip(classes, answers.counts(classes, codes).tolist(), strict=True)),
        n_recent=n_recent,
        new_classes=[name for name in classes if name not in earlier_classes],
        changed=changed,
        confidence=confidence,
    )
