"""The base class for generative models that users write in Python."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from sklearn.preprocessing import normalize
from sklearn.utils import check_array

from csfm._base import Array, Floats, Indices, Matrix
from csfm._native.risk import Features, Table
from csfm._native.runtime import Context
from csfm.generative._footprint import Footprint, RowBytes
from csfm.generative._protocol import Defaults, GenerativeModel, MapChoice, Tilt, TiltedStep
from csfm.generative._sampled import average_draws

# Stands in for the size of a row's features, which is not known before the model is fitted.
GUESSED_ROW_BYTES = 4096


@dataclass(frozen=True)
class Items:
    """A user's X, unchanged but for the indexing that the protocol needs."""

    X: Any

    @property
    def shape(self) -> tuple[int]:
        return (self.X.shape[0] if hasattr(self.X, "shape") else len(self.X),)

    def __getitem__(self, rows: slice | Indices) -> Self:
        if hasattr(self.X, "shape"):
            return type(self)(getattr(self.X, "iloc", self.X)[rows])
        return type(self)([self.X[row] for row in np.arange(len(self.X))[rows]])


class CustomModel(GenerativeModel):
    """Derive from this, and write its four methods, to give SFMClassifier a model of your own.

    As in any scikit-learn estimator, ``__init__`` only stores its arguments. X reaches the methods
    as it was passed, or as a selection of its rows. docs/sfm.md has a whole example.

    References
    ----------
    X. Li, B. Wang, Y. Liu and T. S. Lee, "Stochastic feature mapping for PAC-Bayes
    classification", Machine Learning 101 (2015), section 5.

    Examples
    --------
    >>> import numpy as np
    >>> from csfm import CustomModel, SFMClassifier
    >>> class Sides(CustomModel):
    ...     "The hidden value is the side of the mean on which the first column lies."
    ...     def fit(self, X):
    ...         self.mean_ = X[:, 0].mean()
    ...         return self
    ...     def posterior(self, X):
    ...         above = 1 / (1 + np.exp(self.mean_ - X[:, 0]))
    ...         return np.tile([0, 1], (len(X), 1)), np.column_stack([1 - above, above])
    ...     def features(self, X, hidden):
    ...         return np.eye(2)[hidden]
    ...     def maximize(self, X, hidden, weights):
    ...         pass
    >>> X = np.array([[0.0], [1.0], [9.0], [10.0]])
    >>> SFMClassifier(Sides()).fit(X, [0, -1, -1, 1]).transduction_.tolist()
    [0, 0, 1, 1]
    """

    _defaults = {
        "default": Defaults(sampler="exact", share_stiffness=10),
        "paper": Defaults(
            loss="joint", n_restarts=3, n_rounds=30, sampler="rejection", unlabeled_weight=1
        ),
    }

    @abstractmethod
    def fit(self, X: Any) -> Self:
        """Fit the model without labels.

        Parameters
        ----------
        X : array-like, sparse matrix or list
            The rows, as the classifier was given them.

        Returns
        -------
        CustomModel
            This model.
        """

    @abstractmethod
    def posterior(self, X: Any) -> tuple[Array, Floats]:
        """Return hidden values for each row, and their posterior weights.

        List all the values if they are few; otherwise draw some, and weigh them equally.

        Parameters
        ----------
        X : array-like, sparse matrix or list
            The rows, as the classifier was given them.

        Returns
        -------
        hidden : ndarray of shape (n_rows, n_values, ...)
            The hidden values.
        weights : ndarray of shape (n_rows, n_values)
            Their probabilities, up to a factor for each row.
        """

    @abstractmethod
    def features(self, X: Any, hidden: Array) -> Matrix:
        """Return the features of each row, given its hidden value.

        Parameters
        ----------
        X : array-like, sparse matrix or list
            The rows, as the classifier was given them.
        hidden : ndarray of shape (n_rows, ...)
            One hidden value of each row.

        Returns
        -------
        ndarray or sparse matrix of shape (n_rows, n_features)
            Each row is then scaled to length 1.
        """

    @abstractmethod
    def maximize(self, X: Any, hidden: Array, weights: Floats) -> None:
        """Refit the parameters to hidden values from ``posterior``, under new weights.

        Parameters
        ----------
        X : array-like, sparse matrix or list
            The rows, as the classifier was given them.
        hidden : ndarray of shape (n_rows, n_values, ...)
            As ``posterior`` returned them.
        weights : ndarray of shape (n_rows, n_values)
            The tilted posterior.
        """

    def _read(self, X: Any, *, reset: bool) -> Items:
        data = Items(X.tocsr() if sp.issparse(X) else X)
        if data.shape[0] == 0:
            raise ValueError("X has no rows.")
        return data

    def _footprint(self, data: Items, choice: MapChoice | None, n_outputs: int = 1) -> Footprint:
        return Footprint(0, RowBytes(GUESSED_ROW_BYTES))

    def _fit(self, context: Context, data: Items, seed: int) -> None:
        self.fit(data.X)

    def _fix_map(self, context: Context, data: Items, choice: MapChoice) -> None:
        """The map is the user's own, under either recipe."""

    def _encode(self, context: Context, data: Items) -> Table:
        return self._tabulate(data)[1]

    def _mean_features(self, context: Context, data: Items) -> Matrix:
        return average_draws(self._encode(context, data))

    def _expect_tilted(
        self, context: Context, data: Items, features: Features, tilt: Tilt
    ) -> TiltedStep:
        hidden, table = self._tabulate(data)
        with np.errstate(divide="ignore"):
            tilted, diagnostics = table.tilt(context, tilt, np.log(table.weights))
        kept = Table(tilted, table.shape[1], table.starts, table.values, table.columns)
        return TiltedStep(
            (data.X, hidden, tilted), diagnostics, kept if tilt.keeps_features else None
        )

    def _maximize(self, context: Context, statistics: tuple[Any, Array, Floats]) -> None:
        self.maximize(*statistics)

    def _tabulate(self, data: Items) -> tuple[Array, Table]:
        name, n_rows = type(self).__name__, data.shape[0]
        hidden, weights = map(np.asarray, self.posterior(data.X))
        if weights.ndim != 2 or len(weights) != n_rows or hidden.shape[:2] != weights.shape:
            raise ValueError(
                f"{name}.posterior must return two arrays of {n_rows} rows x values; "
                f"got shapes {hidden.shape} and {weights.shape}."
            )
        totals = weights.sum(axis=1, keepdims=True, dtype=np.float64)
        if not (np.all(weights >= 0) and np.all(totals > 0) and np.isfinite(totals).all()):
            raise ValueError(f"{name}.posterior gave negative, infinite, NaN or all-zero weights.")
        weights = np.ascontiguousarray(weights / totals)

        blocks = [self._unit_features(data, hidden[:, value]) for value in range(hidden.shape[1])]
        n_features = blocks[0].shape[1]
        if not sp.issparse(blocks[0]):
            values = np.stack(blocks, axis=1, dtype=np.float32).ravel()
            starts = np.arange(weights.size + 1) * n_features
            return hidden, Table(weights, n_features, starts, values)
        by_row = np.arange(weights.size).reshape(-1, n_rows).T.ravel()
        rows = sp.vstack(blocks, format="csr", dtype=np.float32)[by_row]
        starts, columns = rows.indptr.astype(np.int64), rows.indices.astype(np.int32)
        return hidden, Table(weights, n_features, starts, rows.data, columns)

    def _unit_features(self, data: Items, hidden: Array) -> Matrix:
        name = f"{type(self).__name__}.features"
        block = check_array(self.features(data.X, hidden), accept_sparse="csr", input_name=name)
        if block.shape[0] != data.shape[0]:
            raise ValueError(f"{name} gave {block.shape[0]} rows for {data.shape[0]}.")
        return normalize(block)
