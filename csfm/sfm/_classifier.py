"""The estimator for stochastic feature mapping."""

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike
from sklearn.base import TransformerMixin
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Tags, get_tags

from csfm._base import (
    Array,
    Classifier,
    FitWarning,
    Floats,
    Labels,
    LabelsLike,
    Matrix,
    Plan,
    RandomState,
    Transformed,
    draw_seed,
    extend_columns,
    is_partitioned,
    join_blocks,
    measured,
    open_context,
    over_partitions,
    read_memory_limit,
    warn,
)
from csfm._native.errors import MemoryLimitError
from csfm._native.risk import Features
from csfm._native.runtime import Context
from csfm.generative import (
    GMM,
    GenerativeModel,
    GMMEnsemble,
    Partitions,
    Samples,
    copy_model,
    is_frozen,
    on_rows,
)
from csfm.sfm._planning import plan_fit
from csfm.sfm._recipes import Settings, read_recipe, read_settings
from csfm.sfm._stream import Anchor, Stream, StreamBatch, learn_batch, widen
from csfm.sfm._training import GibbsClassifier, Round, fit_and_train, training_rows
from csfm.sfm._voting import Voters, as_coef

# Stands for the number of labels in a model from before they were counted.
GUESSED_LABELS = 100


@dataclass(frozen=True)
class _Job:
    """A fit's checked input, with a copy of the model to train."""

    model: GenerativeModel
    settings: Settings
    data: Any
    labels: Labels
    plan: Plan


class SFMClassifier(TransformerMixin, Classifier):
    """A PAC-Bayes linear classifier on features drawn from a generative model's posterior.

    The model is fitted without the labels. The classifier is then fitted to the labels, and pushed
    away from the unlabeled rows. Each round of feedback tilts the posterior towards hidden values
    that classify well, and refits both.

    Parameters
    ----------
    model : GMMEnsemble, GMM, LDA, HMM or CustomModel, default=None
        LDA is for counts and HMM for sequences. None, for tables, is ``GMMEnsemble()``; or
        ``GMM()`` under the paper's recipe, or if ``memory_limit`` has room for no more. A fitted
        model in ``sklearn.frozen.FrozenEstimator`` is used as it is.
    C : float, default=None
        The weight of one labeled row. None takes the model's default.
    loss : {"auto", "gibbs", "convex", "joint"}, default="auto"
        The risk of the stochastic classifier, which "auto" means; its convex surrogate; or the
        paper's, the joint error of two drawn classifiers plus half their disagreement.
    sampler : {"auto", "exact", "rejection", "importance"}, default="auto"
        How feedback treats the tilted posterior. "auto" is exact where the model allows it, and
        importance weights elsewhere.
    n_draws : int, default=10
        The draws kept for each row by a sampler.
    beta : float, default=None
        The strength of the tilt. None is 3.
    n_rounds : int, default=None
        Rounds of feedback. None is 5 for a GMM, and for ``model=None`` if ``sampler`` or ``beta``
        is given; otherwise 0. Under the paper's recipe, None stops at the first that gains nothing.
    unlabeled_weight : float, default=None
        The weight of all the unlabeled rows' disagreement, against that of all the labels.
        None takes the model's default.
    n_restarts : int, default=None
        Further starts from random weights. None is 0.
    recipe : {"default", "paper"}, default="default"
        "paper" is the published method: its feature maps, objective and tilt, and one binary
        problem for each class. Arguments left at None or "auto" then take the paper's values,
        except that LDA and HMM keep the convex loss and one start.
    unlabeled : "auto", None or a value of y, default="auto"
        What marks an unlabeled row. "auto" takes None, NaN or NA if y has any, and otherwise -1.
    class_prior : array-like or dict, optional
        The class shares, if they are known.
    n_threads : int, optional
        By default ``OMP_NUM_THREADS``, or else the cores that this process may use.
    memory_limit : int or str, optional
        Bytes, or text such as "512MB". By default half of the machine's memory.
    random_state : int, RandomState or Generator, optional
        With a seed, results are the same for any ``n_threads``.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    classes_, transduction_, unlabeled_
        The classes, a label for every training row, and the value of y that meant unlabeled.
    class_shares_ : ndarray of shape (n_classes,)
        The probabilities that a row with no evidence gets.
    model_ : generative model
        The fitted model.
    coef_ : ndarray of shape (1 or n_classes, n_mapped_features)
        The mean of the stochastic classifier, on the features that ``transform`` gives.
    history_ : list
        One record for the first fit and one for each round, with ``objective`` and the sampler's
        ``n_proposed``, ``acceptance_rate``, ``n_capped_rows`` or ``effective_sample_size``.
    models_, histories_ : list
        Just those two; but with ``recipe="paper"`` and over two classes, each class has its own.
        ``model_`` and ``history_`` are then the first class's, and ``transform`` joins the features
        of all.
    plan_, peak_memory_
        The plan that the fit followed, and the most bytes that it held.

    References
    ----------
    X. Li, B. Wang, Y. Liu and T. S. Lee, "Stochastic feature mapping for PAC-Bayes
    classification", Machine Learning 101 (2015).

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.datasets import load_wine
    >>> from csfm import SFMClassifier
    >>> X, y = load_wine(return_X_y=True)
    >>> few = np.where(np.arange(len(y)) % 12 == 0, y, -1)
    >>> SFMClassifier(random_state=0).fit(X, few).score(X, y) > 0.9
    True
    """

    _stored_as = {"mean_features": "_mean_features", "stream": "_stream"}

    def __init__(
        self,
        model: GenerativeModel | FrozenEstimator | None = None,
        *,
        C: float | None = None,
        loss: Literal["auto", "gibbs", "convex", "joint"] = "auto",
        sampler: Literal["auto", "exact", "rejection", "importance"] = "auto",
        n_draws: int = 10,
        beta: float | None = None,
        n_rounds: int | None = None,
        unlabeled_weight: float | None = None,
        n_restarts: int | None = None,
        recipe: Literal["default", "paper"] = "default",
        unlabeled: object = "auto",
        class_prior: ArrayLike | Mapping[Any, float] | None = None,
        n_threads: int | None = None,
        memory_limit: int | str | None = None,
        random_state: RandomState = None,
        verbose: bool = False,
    ) -> None:
        self.model = model
        self.C = C
        self.loss = loss
        self.sampler = sampler
        self.n_draws = n_draws
        self.beta = beta
        self.n_rounds = n_rounds
        self.unlabeled_weight = unlabeled_weight
        self.n_restarts = n_restarts
        self.recipe = recipe
        self.unlabeled = unlabeled
        self.class_prior = class_prior
        self.n_threads = n_threads
        self.memory_limit = memory_limit
        self.random_state = random_state
        self.verbose = verbose

    def plan(self, X: Samples, y: LabelsLike, sample_weight: ArrayLike | None = None) -> Plan:
        """Tell how ``fit`` would go about its work, without fitting.

        Parameters
        ----------
        X, y, sample_weight : array-like
            As for ``fit``.

        Returns
        -------
        Plan
            The strategy, the bytes and the number of rows that the fit would use.
        """
        return self._read_job(X, y, sample_weight).plan

    @measured
    def fit(self, X: Samples, y: LabelsLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit to the rows of X, of which y labels some or all.

        Parameters
        ----------
        X : array-like, sparse matrix, list of sequences or Dask array
            The rows, in the form that the model takes.
        y : array-like of shape (n_rows,)
            The classes, with a marker for each unlabeled row.
        sample_weight : array-like of shape (n_rows,), default=None
            The rows' weights in the classifier's objective. The generative model counts alike all
            the rows whose weight is not zero.

        Returns
        -------
        self
            The fitted classifier.
        """
        self._start_fit()
        self.__dict__.pop("_stream", None)
        job = self._read_job(X, y, sample_weight)
        n_rounds = job.settings.n_problems(job.labels.n_classes) * (1 + job.settings.n_rounds)
        with open_context(self, job.model._n_steps() + n_rounds) as context:
            seed = draw_seed(self.random_state)
            rows = training_rows(job.data, job.labels, job.plan, seed)
            trained = fit_and_train(context, job.model, *rows, job.settings, seed)
            # The features that were trained on serve again, if they are those of all the rows.
            features = trained[0].features if rows[0] is job.data and len(trained) == 1 else None
            trained = [part._replace(features=None) for part in trained]
            del rows
            predicted = _predict_codes(context, trained, job.labels.shares, job.data, features)
        self._set_trained(trained, job.labels.shares, job.plan)
        _warn_of_capped_rows(job.model, self.histories_)
        self._finish_fit(job.labels, predicted)
        return self

    @measured
    def partial_fit(
        self,
        X: Samples,
        y: LabelsLike | None = None,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Learn from one more batch of rows, in time and memory that do not grow with the stream.

        The generative model takes a step of online EM, and the weights go on from where they were.
        It may follow ``fit``. ``transduction_`` becomes that of the batch.

        Parameters
        ----------
        X : array-like, sparse matrix or list of sequences
            The batch, in the form that the model takes.
        y : array-like of shape (n_rows,), default=None
            The classes, which may be new, with a marker for each unlabeled row. None labels no row.
        classes : array-like, default=None
            Classes to expect, beside those that are met.
        sample_weight : array-like of shape (n_rows,), default=None
            As for ``fit``.

        Returns
        -------
        self
            The classifier. It can predict once it knows a class.
        """
        if self.recipe == "paper":
            raise ValueError("recipe='paper' has no partial_fit; use the default recipe.")
        if is_partitioned(X):
            raise TypeError("partial_fit takes a batch in memory; call it on each partition.")
        stream, model = self._stream_so_far(), self._model_for_batch()
        data = model._read(X, reset=stream.n_rows == 0 and not is_frozen(self.model))
        labels = self._read_batch_labels(y, data.shape[0], classes, sample_weight)
        if stream.n_rows:
            extend_columns(model, data)
        is_fitted, counts = self.__sklearn_is_fitted__(), labels.counts
        old_codes = np.searchsorted(labels.classes, self.classes_) if is_fitted else np.arange(0)
        counts[old_codes] += self._label_counts()[0] if is_fitted else 0
        stream = stream.with_classes(old_codes, labels.n_classes)
        start = widen(self.coef_.T, old_codes, labels.n_classes) if stream.n_rows else None
        batch = StreamBatch(data, labels, counts, draw_seed(self.random_state))
        settings = read_settings(self, model, labels.n_classes)
        with open_context(self) as context:
            trained, plan, stream = learn_batch(context, model, start, stream, batch, settings)
            predicted = _predict_codes(context, [trained], batch.class_shares, data)
        if is_fitted:
            self.label_counts_ = self._label_counts()
        self._set_trained([trained], batch.class_shares, plan)
        self._stream = stream
        self._finish_batch(labels, predicted, None)
        return self

    @over_partitions
    def predict_proba(self, X: Samples) -> Floats:
        """Return the probability that a classifier drawn from the posterior names each class.

        Parameters
        ----------
        X : array-like, sparse matrix, list of sequences or Dask array
            The rows, in the form that ``fit`` took.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            In the order of ``classes_``.
        """
        data, voters = self.model_._read(X, reset=False), Voters.of(self)
        with open_context(self) as context:
            votes = (voters.probabilities(context, rows) for rows in voters.blocks(context, data))
            return np.asarray(join_blocks(votes, data.shape[0]))

    def transform(self, X: Samples) -> Transformed:
        """Return each row's expected feature vector, for use by other estimators.

        Parameters
        ----------
        X : array-like, sparse matrix or list of sequences
            The rows, in the form that ``fit`` took.

        Returns
        -------
        ndarray or sparse matrix of shape (n_rows, n_mapped_features)
            Sparse with LDA.
        """
        data = self.model_._read(X, reset=False)
        with open_context(self) as context:
            blocks = Voters.of(self).blocks(context, data, written_out=True)
            return join_blocks((self._write_out(context, block) for block in blocks), data.shape[0])

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> Array:
        """Return a name for each column of ``transform``.

        Parameters
        ----------
        input_features : ignored
            Accepted for pipelines.

        Returns
        -------
        ndarray of str
            "sfm0", "sfm1" and so on.
        """
        self._check_fitted()
        n_columns = len(self.models_) * self.coef_.shape[1]
        return np.array([f"sfm{column}" for column in range(n_columns)], dtype=object)

    def set_params(self, **params: object) -> Self:
        """Set arguments, as in scikit-learn.

        Parameters
        ----------
        **params
            By name. If ``model`` is None, its arguments go to a new ``GMM``; or to a new
            ``GMMEnsemble``, if ``model__sizes`` is among them.

        Returns
        -------
        self
            The classifier.
        """
        if self.model is None and any(name.startswith("model__") for name in params):
            self.model = GMMEnsemble() if "model__sizes" in params else GMM()
        super().set_params(**params)
        return self

    @property
    def model_(self) -> GenerativeModel:
        self._check_fitted()
        return self.models_[0]

    @property
    def history_(self) -> list[Round]:
        self._check_fitted()
        return self.histories_[0]

    @property
    def n_features_in_(self) -> int:
        return int(self.model_.n_features_in_)

    @property
    def feature_names_in_(self) -> Array:
        return np.asarray(self.model_.feature_names_in_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        model = self.model.estimator if isinstance(self.model, FrozenEstimator) else self.model
        if isinstance(model, GenerativeModel):
            tags.input_tags = get_tags(model).input_tags
        return tags

    def _read_job(self, X: Samples, y: LabelsLike, sample_weight: ArrayLike | None) -> _Job:
        """Check the input, and plan for the first of the possible models that fits the limit."""
        recipe, least_bytes = read_recipe(self.recipe), []
        if is_partitioned(X) and not recipe.fits_on_partitions:
            raise ValueError(
                f"recipe={self.recipe!r} cannot fit on a Dask array; pass X.compute()."
            )
        limit = read_memory_limit(self.memory_limit)
        for given in recipe.table_models if self.model is None else [self.model]:
            model = given() if self.model is None else copy_model(given)
            if is_frozen(given) and is_partitioned(X):
                data = Partitions.read(model, X, reset=False)
            else:
                data = model._read(X, reset=not is_frozen(given))
            labels = self._read_labels(y, data.shape[0], sample_weight)
            settings = read_settings(self, model, labels.n_classes)
            try:
                plan = plan_fit(model, data, labels, settings, limit)
            except MemoryLimitError as error:
                least_bytes.append(error.required)
            else:
                return _Job(model, settings, data, labels, plan)
        raise MemoryLimitError(limit, min(least_bytes))

    def _set_trained(self, trained: list[GibbsClassifier], shares: Floats, plan: Plan) -> None:
        self.models_: list[GenerativeModel] = [part.model for part in trained]
        self.histories_: list[list[Round]] = [part.history for part in trained]
        self.coef_ = as_coef([part.u for part in trained])
        self.class_shares_, self.plan_ = shares, plan
        self._mean_features = trained[0].mean_features.astype(np.float32)

    def _stream_so_far(self) -> Stream:
        """After ``fit`` no row is kept, so its weights stand for all its labels."""
        if hasattr(self, "_stream") or not self.__sklearn_is_fitted__():
            return getattr(self, "_stream", Stream())
        mean = getattr(self, "_mean_features", np.zeros(self.coef_.shape[1])).astype(np.float64)
        u, n_labels = np.ascontiguousarray(self.coef_.T), float(self._label_counts()[0].sum())
        return Stream(self.plan_.n_rows, self.plan_.n_rows, Anchor(u, n_labels, mean))

    def _label_counts(self) -> Floats:
        guess = np.outer([GUESSED_LABELS, 0], self.class_shares_)
        return getattr(self, "label_counts_", guess)

    def _model_for_batch(self) -> GenerativeModel:
        """Return a copy, so that a batch that fails leaves the classifier as it was."""
        if hasattr(self, "_stream") or self.__sklearn_is_fitted__():
            return deepcopy(self.models_[0])
        return GMMEnsemble() if self.model is None else copy_model(self.model)

    def _write_out(self, context: Context, data: Any) -> Matrix:
        parts = [model._mean_features(context, data) for model in self.models_]
        return sp.hstack(parts, format="csr") if sp.issparse(parts[0]) else np.hstack(parts)


def _predict_codes(
    context: Context,
    trained: list[GibbsClassifier],
    class_shares: Floats,
    data: Any,
    features: Features | None = None,
) -> Array:
    if len(class_shares) < 2:
        return np.zeros(data.shape[0], np.int16)
    voters = Voters([part.model for part in trained], [part.u for part in trained], class_shares)
    if features is not None:
        return np.asarray(voters.probabilities(context, data, [features]).argmax(axis=1))
    return np.concatenate(on_rows(context, voters.models[0], _codes_of, data, voters))


def _codes_of(model: GenerativeModel, context: Context, data: Any, voters: Voters) -> Array:
    votes = (voters.probabilities(context, rows) for rows in voters.blocks(context, data))
    codes = (vote.argmax(axis=1).astype(np.int16) for vote in votes)
    return np.asarray(join_blocks(codes, data.shape[0]))


def _warn_of_capped_rows(model: GenerativeModel, histories: list[list[Round]]) -> None:
    """Where hidden values can be listed, a row that reaches the cap is drawn exactly instead."""
    n_capped = max(step.n_capped_rows or 0 for history in histories for step in history)
    if n_capped and "exact" not in model._samplers:
        warn(
            f"The rejection sampler reached its cap of tries on up to {n_capped:,} rows in a "
            "round. They got the best of their proposals by weight, which only approximates the "
            "tilted posterior; lower beta for exact draws.",
            FitWarning,
        )
