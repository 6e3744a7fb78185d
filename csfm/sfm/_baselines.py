"""The methods that the SFM paper compares itself with, on the same generative models."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from csfm._base import (
    Array,
    Classifier,
    Floats,
    LabelsLike,
    Matrix,
    Stored,
    Transformed,
    draw_seed,
    is_partitioned,
    measured,
    open_context,
    over_partitions,
)
from csfm._native.runtime import Context
from csfm.generative import GMM, Samples, StandaloneModel


class _OnModel(Stored, BaseEstimator):
    """The model's own n_threads, memory_limit and random_state apply."""

    model: StandaloneModel | None

    def _new_model(self) -> StandaloneModel:
        if not isinstance(self.model, StandaloneModel | None):
            raise ValueError(f"model must be csfm.GMM(), LDA() or HMM(); got {self.model!r}.")
        return GMM() if self.model is None else clone(self.model)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags = self._new_model().__sklearn_tags__().input_tags
        return tags


class _ScoreSpace(TransformerMixin, _OnModel):
    def __init__(self, model: StandaloneModel | None = None) -> None:
        self.model = model

    def fit(self, X: Samples, y: ArrayLike | None = None) -> Self:
        """Fit the generative model.

        Parameters
        ----------
        X : array-like, sparse matrix or list of sequences
            The rows, in the form that the model takes.
        y : ignored
            Accepted for pipelines.

        Returns
        -------
        self
            The fitted transformer.
        """
        self.model_ = self._new_model().fit(X)
        return self

    def transform(self, X: Samples) -> Transformed:
        """Return each row's scores.

        Parameters
        ----------
        X : array-like, sparse matrix or list of sequences
            The rows, in the form that ``fit`` took.

        Returns
        -------
        ndarray or sparse matrix of shape (n_rows, n_scores)
            Sparse with LDA.
        """
        check_is_fitted(self)
        return self.model_._by_blocks(self._scores, X, written_out=True)

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> Array:
        """Return a name for each column of ``transform``.

        Parameters
        ----------
        input_features : ignored
            Accepted for pipelines.

        Returns
        -------
        ndarray of str
            The class's name in lower case, and the column's number.
        """
        check_is_fitted(self)
        with open_context(self.model_) as context:
            width = self._scores(context, self.model_._blank_row()).shape[1]
        return np.array([f"{type(self).__name__.lower()}{n}" for n in range(width)], dtype=object)

    @property
    def n_features_in_(self) -> int:
        return int(self.model_.n_features_in_)

    @property
    def feature_names_in_(self) -> Array:
        return np.asarray(self.model_.feature_names_in_)

    def _scores(self, context: Context, data: Any) -> Matrix:
        raise NotImplementedError


class FisherScores(_ScoreSpace):
    """The gradient of a row's log-likelihood, scaled by the diagonal Fisher information.

    Parameters
    ----------
    model : GMM, GMMEnsemble, LDA or HMM, default=None
        None is ``GMM()``.

    References
    ----------
    T. S. Jaakkola and D. Haussler, "Exploiting generative models in discriminative classifiers",
    Advances in Neural Information Processing Systems 11 (1999).

    Examples
    --------
    >>> from csfm import GMM, FisherScores
    >>> FisherScores(GMM(2)).fit_transform([[0.0], [1.0], [5.0]]).shape
    (3, 6)
    """

    def _scores(self, context: Context, data: Any) -> Matrix:
        return self.model_._fisher_scores(context, data)


class FreeEnergyScores(_ScoreSpace):
    """The free-energy score space (FESS): the terms that add up to a row's free energy.

    Parameters
    ----------
    model : GMM, GMMEnsemble, LDA or HMM, default=None
        None is ``GMM()``.

    References
    ----------
    A. Perina, M. Cristani, U. Castellani, V. Murino and N. Jojic, "Free energy score spaces", IEEE
    Transactions on Pattern Analysis and Machine Intelligence 34 (2012).

    Examples
    --------
    >>> from csfm import HMM, FreeEnergyScores
    >>> scores = FreeEnergyScores(HMM(2, random_state=0)).fit(["abab", "aabb"])
    >>> bool(abs(scores.transform(["ab"]).sum() + scores.model_.score(["ab"])) < 1e-9)
    True
    """

    def _scores(self, context: Context, data: Any) -> Matrix:
        return self.model_._free_energy_terms(context, data)


class MAPClassifier(Classifier, _OnModel):
    """One generative model for each class's labeled rows, and Bayes' rule between them.

    Unlabeled rows are not trained on.

    Parameters
    ----------
    model : GMM, GMMEnsemble, LDA or HMM, default=None
        None is ``GMM()``. Its ``n_threads``, ``memory_limit`` and ``random_state`` apply.
    unlabeled : "auto", None or a value of y, default="auto"
        What marks an unlabeled row. "auto" takes None, NaN or NA if y has any, and otherwise -1.
    class_prior : array-like or dict, optional
        The class shares, if they are known.

    Attributes
    ----------
    models_ : list
        The fitted model of each class.

    References
    ----------
    X. Li, B. Wang, Y. Liu and T. S. Lee, "Stochastic feature mapping for PAC-Bayes
    classification", Machine Learning 101 (2015), where it is a comparison method.

    Examples
    --------
    >>> from csfm import HMM, MAPClassifier
    >>> classifier = MAPClassifier(HMM(1)).fit(["aaab", "bbba"], ["x", "y"])
    >>> classifier.predict(["bb"]).tolist()
    ['y']
    """

    _stored_as = {"log_prior": "_log_prior"}

    def __init__(
        self,
        model: StandaloneModel | None = None,
        *,
        unlabeled: object = "auto",
        class_prior: ArrayLike | Mapping[Any, float] | None = None,
    ) -> None:
        self.model = model
        self.unlabeled = unlabeled
        self.class_prior = class_prior

    @measured
    def fit(self, X: Samples, y: LabelsLike) -> Self:
        """Fit a model to the labeled rows of each class.

        Parameters
        ----------
        X : array-like, sparse matrix or list of sequences
            The rows, in the form that the model takes.
        y : array-like of shape (n_rows,)
            The classes, with a marker for each unlabeled row.

        Returns
        -------
        self
            The fitted classifier.
        """
        self._start_fit()
        template = self._new_model()
        if is_partitioned(X):
            raise TypeError("MAPClassifier cannot fit on a Dask array; pass X.compute().")
        data = template._read(X, reset=True)
        labels = self._read_labels(y, data.shape[0])
        seed = draw_seed(template.random_state)
        with open_context(template) as context:
            template._share_scales(context, data)
            self.models_ = [deepcopy(template) for _ in labels.classes]
            for code, model in enumerate(self.models_):
                model._fit_part(context, data[np.flatnonzero(labels.codes == code)], seed)
        self._log_prior = np.log(labels.shares)
        self._finish_fit(labels, self._probabilities(X).argmax(axis=1))
        return self

    @over_partitions
    def predict_proba(self, X: Samples) -> Floats:
        """Return the posterior probability of each class.

        Parameters
        ----------
        X : array-like, sparse matrix, list of sequences or Dask array
            The rows, in the form that ``fit`` took.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            In the order of ``classes_``.
        """
        self._check_fitted()
        return self._probabilities(X)

    @property
    def n_features_in_(self) -> int:
        return int(self.models_[0].n_features_in_)

    @property
    def feature_names_in_(self) -> Array:
        return np.asarray(self.models_[0].feature_names_in_)

    def _probabilities(self, X: Any) -> Floats:
        scores = np.column_stack([model.score_samples(X) for model in self.models_])
        return np.asarray(softmax(scores + self._log_prior, axis=1))
