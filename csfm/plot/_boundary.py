"""The regions of a classifier of two columns, under its labeled and unlabeled rows."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator
from sklearn.utils import check_array

from csfm._base import (
    UNLABELED,
    Array,
    Floats,
    Indices,
    LabelsLike,
    MatrixLike,
    check_integer,
    find_unlabeled,
)
from csfm.certificates import final_step
from csfm.plot._display import Display, pyplot

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MARKERS = "osD^v<>"


@dataclass(eq=False)
class BoundaryDisplay(Display):
    """The decision boundary, with labeled rows in their classes' colours and the others in grey.

    Parameters
    ----------
    xx0, xx1, response : ndarray of shape (grid_resolution, grid_resolution)
        The grid, and the index in ``classes`` of the prediction at each of its points.
    points, codes : ndarray
        The rows, and each one's index in ``classes``, or -1 if it is unlabeled.
    classes : ndarray
    column_names : list of str

    Attributes
    ----------
    ax_, figure_, surface_ : matplotlib's objects
        What was drawn, and where.

    Examples
    --------
    >>> from sklearn.datasets import make_moons
    >>> from csfm import SFMClassifier
    >>> from csfm.plot import BoundaryDisplay
    >>> X, y = make_moons(300, noise=0.1, random_state=0)
    >>> y[20:] = -1
    >>> display = BoundaryDisplay.from_estimator(SFMClassifier(random_state=0).fit(X, y), X, y)
    """

    xx0: Floats
    xx1: Floats
    response: Indices
    points: Floats
    codes: Indices
    classes: Array
    column_names: list[str]

    @classmethod
    def from_estimator(
        cls,
        estimator: BaseEstimator,
        X: MatrixLike,
        y: LabelsLike,
        *,
        grid_resolution: int = 300,
        unlabeled: Hashable = "auto",
        ax: "Axes | None" = None,
    ) -> Self:
        """Draw a fitted classifier over the rows of X, which has two columns.


        Parameters
        ----------
        estimator : classifier or Pipeline
            Fitted to two columns.
        X : array-like of shape (n_rows, 2)
            The rows to draw.
        y : array-like of shape (n_rows,)
            Their classes, or the marker of an unlabeled row.
        grid_resolution : int, default=300
            The points along each side at which to predict.
        unlabeled : default="auto"
            The value of y that means unlabeled. "auto" follows the classifier.
        ax : matplotlib Axes, optional
            Where to draw. By default in a new figure.

        Returns
        -------
        BoundaryDisplay
            Already drawn.
        """
        points = check_array(X, accept_sparse=True)
        if points.shape[1] != 2:
            raise ValueError(
                f"X has {points.shape[1]} columns and a picture has two; fit the classifier to "
                "two columns, or to two principal components."
            )
        points = points.toarray() if sp.issparse(points) else points
        if isinstance(unlabeled, str) and unlabeled == "auto":
            unlabeled = getattr(final_step(estimator), "unlabeled_", "auto")
        values, is_unlabeled, _ = find_unlabeled(y, len(points), unlabeled)

        xx0, xx1 = _grid(points, check_integer("grid_resolution", grid_resolution, 2, 5000))
        grid = np.column_stack([xx0.ravel(), xx1.ravel()])
        frame: Any = X if hasattr(X, "iloc") else None
        rows = grid if frame is None else type(frame)(grid, columns=frame.columns)
        predicted = estimator.predict(rows)
        classes = np.union1d(predicted, values[~is_unlabeled].tolist() or predicted)
        codes = np.full(len(points), UNLABELED)
        codes[~is_unlabeled] = np.searchsorted(classes, values[~is_unlabeled].tolist())
        response = np.searchsorted(classes, predicted).reshape(xx0.shape)
        names = ["Column 0", "Column 1"] if frame is None else list(map(str, frame.columns))
        return cls(xx0, xx1, response, points, codes, classes, names).plot(ax)

    def _draw(self, ax: Any) -> None:
        n_classes = len(self.classes)
        palette = pyplot().colormaps["tab10" if n_classes <= 10 else "turbo"]
        colors = palette(np.arange(n_classes) if n_classes <= 10 else np.linspace(0, 1, n_classes))
        pale = 0.8 + 0.2 * colors[self.response]
        self.surface_ = ax.pcolormesh(self.xx0, self.xx1, pale, rasterized=True)
        for code in np.unique(self.response):
            ax.contour(self.xx0, self.xx1, self.response == code, [0.5], colors="k", linewidths=0.7)

        if len(unlabeled := self.points[self.codes == UNLABELED]):
            ax.scatter(*unlabeled.T, s=8, color="0.45", linewidths=0, label="unlabeled")
        for code, name in enumerate(self.classes.tolist()):
            ax.scatter(
                *self.points[self.codes == code].T,
                s=50,
                color=colors[code],
                marker=MARKERS[code % len(MARKERS)],
                edgecolors="k",
                label=str(name),
                zorder=3,
            )
        ax.set(xlabel=self.column_names[0], ylabel=self.column_names[1])
        ax.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=4, frameon=False)  # off the rows


def _grid(points: Floats, resolution: int) -> tuple[Floats, Floats]:
    low, high = points.min(axis=0), points.max(axis=0)
    margin = np.where(high > low, (high - low) / 10, 1)
    xx0, xx1 = np.meshgrid(*np.linspace(low - margin, high + margin, resolution).T)
    return xx0, xx1
