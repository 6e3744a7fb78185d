"""What a labeler can say of its model."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.exceptions import NotFittedError

from csfm._base import Indices, check_integer
from csfm.auto import AutoClassifier
from csfm.encoders import take
from csfm.labeling._auditing import NO_MODEL
from csfm.labeling._importance import MAX_ROWS, measure_importances
from csfm.labeling._model import Fitted, Refitter
from csfm.labeling._plan import GROWTH
from csfm.labeling._progress import Progress, measure_progress
from csfm.project import Project


class Explaining:
    """Under a goal these use the goal's model, which is refitted only as the labels grow."""

    project: Project
    _model: Refitter

    @property
    def classifier_(self) -> AutoClassifier:
        if (classifier := self._model.fit(self.project.answers()).classifier) is None:
            raise NotFittedError(NO_MODEL)
        return classifier

    @property
    def latest_classifier(self) -> AutoClassifier | None:
        """The last classifier that was fitted, which may lack the latest labels, or None."""
        return self._model.latest.classifier if self._model.latest else None

    def probabilities(self, rows: ArrayLike) -> pd.DataFrame:
        """Return the model's probabilities. A labeled row's come from the other labels alone.

        Parameters
        ----------
        rows : int or array-like of int
            Positions in X.

        Returns
        -------
        DataFrame
            Indexed by row, with a column for each class, or with none if there is no model yet.
        """
        positions, fit = self._check_rows(rows), self._recent_fit()
        if fit.classifier is None:
            return pd.DataFrame(index=positions)
        probabilities = self._model.predict(fit).probabilities[positions]
        labeled, held_out = self._model.learner.held_out(fit.classifier)
        found = pd.Index(labeled).get_indexer(positions)
        probabilities[found >= 0] = fit.by_class(held_out[found[found >= 0]])
        return pd.DataFrame(probabilities, positions, fit.classes)

    def progress(self) -> Progress:
        """Say what the latest labels changed. ``remaining`` says how many more are needed.

        Returns
        -------
        Progress
            From a comparison with a model that is fitted without those labels.
        """
        return measure_progress(self._model, self.project.answers())

    def doubtful(self, n: int = 10, *, odds: float = np.inf) -> Indices:
        """Return the training labels that are likeliest to be mistakes.

        Parameters
        ----------
        n : int, default=10
            How many at most.
        odds : float, optional
            Return only labels whose odds against the likeliest other class are below this.

        Returns
        -------
        ndarray of int
            Positions in X, the likeliest mistake first. Each label is judged by a prediction from
            the others. With fewer than two classes there is none.
        """
        n, fit = check_integer("n", n, 0), self._recent_fit()
        if fit.classifier is None:
            return np.empty(0, dtype=np.int64)
        rows = self._model.learner.mistakes(fit.classifier, odds)
        return np.asarray(rows[fit.codes[rows] == self.project.answers().codes[rows]][:n])

    def reasons(self, row: int, n: int = 3) -> Indices:
        """Return the labeled rows that most decided a row's predicted class.

        Parameters
        ----------
        row : int
            A position in X. If it is labeled, its own label is not among the reasons.
        n : int, default=3
            How many at most.

        Returns
        -------
        ndarray of int
            Positions in X of rows labeled with that class, the strongest reason first.
        """
        rows, n = self._check_rows(check_integer("row", row, 0)), check_integer("n", n, 0)
        classifier = self._recent_fit().classifier or self.classifier_
        with self._model.lock:
            return self._model.learner.reasons(classifier, rows, n)[0]

    def similar(self, row: int, n: int = 10) -> Indices:
        """Return the rows that are most like this one. No label is needed.

        Parameters
        ----------
        row : int
            A position in X.
        n : int, default=10
            How many at most.

        Returns
        -------
        ndarray of int
            Positions in X, the nearest first.
        """
        (row,) = self._check_rows(check_integer("row", row, 0))
        return self._model.learner.similar(int(row), check_integer("n", n, 0))

    def importances(self, n: int = 10) -> dict[object, float]:
        """Return the columns, or for prose the words, that matter most to the model.

        Parameters
        ----------
        n : int, default=10
            How many at most.

        Returns
        -------
        dict
            From a column's name or position, or a word in quotation marks, to how much probability
            moves in the mean row when the column is shuffled or the word deleted. Largest first.
        """
        n, rng = check_integer("n", n, 0), np.random.default_rng(self._model.seed)
        rows = rng.permutation(len(self.project.numbers))[:MAX_ROWS]
        return measure_importances(self.classifier_, take(self._model.X, rows), n)

    def _recent_fit(self) -> Fitted:
        return self._model.fit(self.project.answers(), GROWTH if self.project.ledger.goal else 0)

    def _check_rows(self, rows: ArrayLike) -> Indices:
        positions, n_rows = np.atleast_1d(rows), len(self.project.numbers)
        if positions.size and not (
            positions.ndim == 1
            and positions.dtype.kind in "iu"
            and 0 <= positions.min() <= positions.max() < n_rows
        ):
            raise ValueError(
                f"rows must be positions in X, from 0 to {n_rows - 1}; got {rows!r:.60}."
            )
        return positions.astype(np.int64).ravel()
