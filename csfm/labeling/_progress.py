"""What the latest labels changed, and whether more are likely to help."""

from dataclasses import dataclass
from typing import Any

# The model counts as settled once its latest labels change fewer predictions than this.
SETTLED_BELOW = 0.02
MIN_RECENT = 10


def count_recent(n_labels: int) -> int:
    """A fixed number of labels would change less and less, whether or not learning goes on."""
    return min(n_labels, max(MIN_RECENT, n_labels // 4))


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
        """Whether more labels are unlikely to help much."""
        return self.changed is not None and self.changed < SETTLED_BELOW and not self.new_classes

    def __str__(self) -> str:
        if not self.counts:
            return "No row is labeled yet. The first suggestions are typical of the data."
        if len(self.counts) == 1:
            return "The labels hold one class so far. The next suggestions look for another."
        if self.changed is None:
            return "It is too early to tell how the model is doing. Label more rows."
        found = f"The last {self.n_recent:,} labels changed {self.changed:.1%} of the predictions"
        if self.new_classes:
            names = ", ".join(map(str, self.new_classes[:5])) + ", ..." * (
                len(self.new_classes) > 5
            )
            return f"{found}, and were the first of {names}. More labels are likely to help."
        if self.is_settled:
            return f"{found}. More are unlikely to help much; an audit can show what to accept."
        return f"{found}. More labels are likely to help."
