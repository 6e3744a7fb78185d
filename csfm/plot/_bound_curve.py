"""The certified bound and the error, against the number of labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import BaseEstimator

from csfm._base import Data, Floats, LabelsLike
from csfm.evaluation import bound_curve
from csfm.plot._display import Display, pyplot

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(eq=False)
class BoundCurveDisplay(Display):
    """The mean bound and the mean test error, each in a band from the least repeat to the most.

    Parameters
    ----------
    n_labels : sequence of int
    bounds, errors : ndarray of shape (len(n_labels), n_repeats)

    Attributes
    ----------
    ax_, figure_, lines_ : matplotlib's objects
        What was drawn, and where.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from csfm import SFMClassifier
    >>> from csfm.plot import BoundCurveDisplay
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> display = BoundCurveDisplay.from_estimator(SFMClassifier(), X, y, [20, 100, 400])
    """

    n_labels: Sequence[int]
    bounds: Floats
    errors: Floats

    @classmethod
    def from_estimator(
        cls,
        estimator: BaseEstimator,
        X: Data,
        y: LabelsLike,
        n_labels: Sequence[int],
        *,
        ax: "Axes | None" = None,
        **options: Any,
    ) -> Self:
        """Compute ``csfm.evaluation.bound_curve``, and draw it.

        Parameters
        ----------
        estimator : classifier or Pipeline
            It is cloned.
        X, y : array-like
            As for the estimator's ``fit``.
        n_labels : sequence of int
            The numbers of labels to try.
        ax : matplotlib Axes, optional
            Where to draw. By default in a new figure.
        **options : dict
            Passed to ``csfm.evaluation.bound_curve``.

        Returns
        -------
        BoundCurveDisplay
            Already drawn.
        """
        pyplot()  # so that a missing extra is reported before the fits
        return cls(n_labels, *bound_curve(estimator, X, y, n_labels, **options)).plot(ax)

    def _draw(self, ax: Any) -> None:
        order = np.argsort(self.n_labels)
        counts, self.lines_ = np.asarray(self.n_labels)[order], []
        for name, style, shares in ("bound", "s--", self.bounds), ("test error", "o-", self.errors):
            percent = 100 * np.asarray(shares)[order]
            (line,) = ax.plot(counts, percent.mean(axis=1), style, label=name)
            least, most = percent.min(axis=1), percent.max(axis=1)
            ax.fill_between(counts, least, most, color=line.get_color(), alpha=0.15, linewidth=0)
            self.lines_.append(line)
        ax.set(xscale="log", xlabel="Labeled rows", ylabel="Error (%)", ylim=(0, None))
        ax.set_xticks(counts, [f"{count:,}" for count in counts])
        ax.set_xticks([], minor=True)
        ax.legend()
