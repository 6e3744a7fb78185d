"""The objective over the course of a fit."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from csfm._base import Floats
from csfm.certificates import final_step
from csfm.plot._display import Display
from csfm.sfm import SFMClassifier

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(eq=False)
class TraceDisplay(Display):
    """SFM's objective after each round of feedback, or a margin classifier's cost at each iterate.

    Parameters
    ----------
    traces : dict of str to ndarray
        One curve, or one for each class that was trained against the rest.
    step_name : str

    Attributes
    ----------
    ax_, figure_, lines_ : matplotlib's objects
        What was drawn, and where.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from csfm import SFMClassifier
    >>> from csfm.plot import TraceDisplay
    >>> display = TraceDisplay.from_estimator(SFMClassifier().fit(*load_wine(return_X_y=True)))
    """

    traces: dict[str, Floats]
    step_name: str

    @classmethod
    def from_estimator(cls, estimator: BaseEstimator, *, ax: "Axes | None" = None) -> Self:
        """Draw the trace of a fitted classifier, alone or at the end of a Pipeline.

        Parameters
        ----------
        estimator : classifier or Pipeline
            A fitted SFMClassifier or margin classifier.
        ax : matplotlib Axes, optional
            Where to draw. By default in a new figure.

        Returns
        -------
        TraceDisplay
            Already drawn.
        """
        classifier = final_step(estimator)
        check_is_fitted(classifier)
        name = type(classifier).__name__
        if isinstance(classifier, SFMClassifier):
            curves = [[step.objective for step in history] for history in classifier.histories_]
            step_name = "Rounds of feedback"
        elif hasattr(classifier, "costs_"):
            curves, step_name = classifier.costs_, "Iteration"
        else:
            raise ValueError(
                f"{name} keeps no trace; pass an SFMClassifier or a margin classifier."
            )
        names = (
            [name] if len(curves) == 1 else [f"{c} against the rest" for c in classifier.classes_]
        )
        return cls(dict(zip(names, map(np.asarray, curves), strict=True)), step_name).plot(ax)

    def _draw(self, ax: Any) -> None:
        self.lines_ = [ax.plot(curve, "o-", label=name)[0] for name, curve in self.traces.items()]
        ax.locator_params(axis="x", integer=True, min_n_ticks=1)
        ax.set(xlabel=self.step_name, ylabel="Objective")
        ax.margins(y=0.2)
        ax.legend()
