"""The classifier that chooses for its user."""

from collections.abc import Callable, Hashable, Mapping
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral
from typing import Any, Literal, Self, cast

import joblib
import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone

from csfm._base.arrays import (
    Array,
    ClassPrior,
    Codes,
    Data,
    Floats,
    Indices,
    LabelsLike,
    RandomState,
    row_slices,
)
from csfm._base.classifier import Classifier
from csfm._base.context import open_context
from csfm._base.labels import Labels
from csfm._base.memory import Plan, measured, read_memory_limit
from csfm._base.partitions import gather_rows, is_partitioned, over_partitions, partition_sizes
from csfm._base.validation import check_flag, check_integer, draw_seed
from csfm._native.runtime import Context
from csfm.auto._class_names import ClassNames, read_named_labels
from csfm.auto._class_weights import read_class_weight
from csfm.auto._diagnostics import Diagnostics
from csfm.auto._learning import Blend, choose_labeled, learn
from csfm.auto._partitions import choose_gathered
from csfm.auto._plan import LARGEST_BLOCK, make_plan, scored_row_bytes
from csfm.auto._pool import Pool, choose_rows
from csfm.auto._targets import Targets, best_and_lead
from csfm.auto.views._names import add_name_views
from csfm.auto.views._view import Budget
from csfm.auto.views._views import views_of
from csfm.encoders._encoding import EncodedSizes, count_rows, cut_blocks, take
from csfm.encoders._inputs import (
    allow_for_labeling,
    describe_columns,
    read_new_input,
    read_training_input,
)
from csfm.encoders._kinds import Kind
from csfm.encoders._pretrained import Models, advise_on_images, advise_on_prose
from csfm.encoders._spec import EncodingSpec


@dataclass(frozen=True)
class Input:
    """X, checked, and how it will be encoded."""

    X: Any
    spec: EncodingSpec
    footprint: EncodedSizes


@dataclass(frozen=True)
class Job(Input):
    """A fit's input, and its plan."""

    plan: Plan
    budget: Budget
    class_names: list[str] | None = None


@dataclass(frozen=True)
class EmbeddedRows:
    rows: Indices  # the positions in X of the rows that a fit learns from
    features: Array


class AutoClassifier(Classifier):
    """A classifier for few labels that needs no tuning.

    It builds several views of the data without the labels (linear, smooth, neighbour graphs,
    clusters), fits the labels in each and in randomised trees, and weighs them all by how well they
    predict each label from the others.

    X may be a table (an array or a data frame, in any units, with categories, dates, prose, paths
    of images and missing cells), a sparse matrix of counts or tf-idf, or a list of texts, of paths
    or of sequences.

    Parameters
    ----------
    warm_start : bool, default=False
        Keep the views, so that fitting the same X again with more labels reuses them.
    max_rows : int or None, default=100_000
        The most rows that the views are built on, drawn at random; None is all of them. Time and
        memory grow about linearly with it. The other rows are predicted.
    class_weight : dict or "balanced", optional
        How much each class matters: its odds are multiplied by its weight. "balanced" weighs each
        class by the inverse of its share. The probabilities then no longer estimate frequencies.
    column_kinds : dict, optional
        Overrules what the columns that it names are taken for. ``TableEncoder`` lists the kinds.
    text_model, image_model : str, path, callable or a list of those, optional
        A pretrained model for the prose or the images: its name on the Hugging Face hub, its
        folder, or a function from a list of texts or paths to an array with a row for each.
    class_names : bool, list or dict, default=False
        For prose, let the classes' names count as weak labels: True for the labels as they are
        written, a list of all the classes, or a dict from each class to a few words about it. With
        a ``text_model``, a named class needs no label, and y may be None.
    both_strands : bool, default=False
        Take DNA and its reverse complement for the same.
    unlabeled : "auto", None or a value of y, default="auto"
        What marks an unlabeled row. "auto" takes None, NaN or NA if y has any, and otherwise -1,
        unless y holds exactly -1 and +1.
    class_prior : array-like or dict, optional
        The class shares, if they are known. Otherwise they are estimated.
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
    classes_ : ndarray
        The classes, sorted.
    transduction_ : ndarray
        For each training row, its label if it has one and otherwise its prediction.
    column_kinds_ : dict
        What each column was taken for, or why it is left out.
    view_weights_ : dict
        Each view's description and its weight, heaviest first. The weights add up to 1.
    plan_ : Plan
        The plan that the fit followed.
    peak_memory_ : int
        The most bytes that the fit held.
    unlabeled_ : object
        The marker of unlabeled rows that was used.

    References
    ----------
    C. E. Rasmussen and C. K. I. Williams, "Gaussian Processes for Machine Learning" (2006), section
    5.4.2, for leave-one-out in closed form. D. H. Wolpert, "Stacked generalization", Neural
    Networks 5 (1992), for weighing models by held-out predictions.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.datasets import make_moons
    >>> from csfm import AutoClassifier
    >>> X, truth = make_moons(400, noise=0.06, random_state=0)
    >>> y = np.where(np.arange(400) < 20, truth, -1)
    >>> model = AutoClassifier(random_state=0).fit(X, y)
    >>> model.score(X, truth) > 0.97
    True
    >>> model.suggest(3).shape
    (3,)
    """

    _stored_as = {name: f"_{name}" for name in ("encoder", "ensemble", "diagnostics")}
    _caches = ("_kept",)
    _diagnostics: Diagnostics
    _were_suggested = False  # Set before a fit by callers who know where the labels came from.

    def __init__(
        self,
        *,
        warm_start: bool = False,
        max_rows: int | None = 100_000,
        class_weight: Mapping[Any, float] | Literal["balanced"] | None = None,
        column_kinds: Mapping[Any, Kind] | None = None,
        text_model: Models = None,
        image_model: Models = None,
        class_names: ClassNames = False,
        both_strands: bool = False,
        unlabeled: Hashable = "auto",
        class_prior: ClassPrior = None,
        n_threads: int | None = None,
        memory_limit: int | str | None = None,
        random_state: RandomState = None,
        verbose: bool = False,
    ) -> None:
        self.warm_start = warm_start
        self.max_rows = max_rows
        self.class_weight = class_weight
        self.column_kinds = column_kinds
        self.text_model = text_model
        self.image_model = image_model
        self.class_names = class_names
        self.both_strands = both_strands
        self.unlabeled = unlabeled
        self.class_prior = class_prior
        self.n_threads = n_threads
        self.memory_limit = memory_limit
        self.random_state = random_state
        self.verbose = verbose

    def plan(
        self, X: Data, y: LabelsLike | None = None, sample_weight: ArrayLike | None = None
    ) -> Plan:
        """Return how ``fit`` would go about these data, and the memory that it would hold.

        Parameters
        ----------
        X, y, sample_weight : array-like
            As for ``fit``.

        Returns
        -------
        Plan
            Its ``n_rows`` is the number of rows that the views would be built on.
        """
        planner: AutoClassifier = clone(self)
        if is_partitioned(X):
            return planner._gather(X, y, sample_weight)[1].plan
        return planner._prepare(planner._read_input(X), y, sample_weight)[0].plan

    @measured
    def fit(
        self,
        X: Data,
        y: LabelsLike | None = None,
        sample_weight: ArrayLike | None = None,
        *,
        suggested: bool = False,
    ) -> Self:
        """Fit on all rows of X, of which y labels some.

        Parameters
        ----------
        X : table, sparse matrix, or list of texts, paths or sequences
            The rows, labeled and unlabeled. A table may be a Dask array or frame.
        y : array-like of shape (n_rows,)
            Each row's class, or the marker of an unlabeled row. ``class_names`` may stand in.
        sample_weight : array-like of shape (n_rows,), optional
            How far each label is trusted, beside the others. A row of weight zero, labeled or not,
            is left out.
        suggested : bool, default=False
            Whether the labeled rows were chosen by ``suggest``. Such rows lie near the boundaries,
            and say little of the classes' shares. Otherwise the fit infers how they were chosen.

        Returns
        -------
        AutoClassifier
            This estimator.
        """
        self._start_fit()
        check_flag("suggested", suggested)
        suggested = suggested or self._were_suggested
        if is_partitioned(X):
            self._fit_partitions(X, y, sample_weight, suggested)
        else:
            job, labels = self._prepare(self._read_input(X), y, sample_weight)
            codes, _ = self._learn(job, labels, suggested, self._build_pool)
            self._finish_fit(labels, codes, job.X)
        return self

    @over_partitions
    def predict_proba(self, X: Data) -> Floats:
        """Return each row's probability of each class.

        Parameters
        ----------
        X : table, sparse matrix, or list of texts, paths or sequences
            Rows of the kind that the fit had.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            In the order of ``classes_``.
        """
        self._check_fitted()
        X = read_new_input(self, X, self._encoder)
        probabilities = np.empty((count_rows(X), len(self.classes_)))
        with open_context(self) as context:
            block_bytes = min(LARGEST_BLOCK, context.memory_limit // 8)
            for block in self._blocks(self._encoder.row_bytes(X), block_bytes):
                probabilities[block] = self._probabilities(context, take(X, block))
        return self._answer_blank_rows(X, probabilities)

    def summary(self) -> str:
        """Say in plain words which views counted, and what the unlabeled rows changed.

        Returns
        -------
        str
            A few lines of text.
        """
        self._check_fitted()
        lines, kinds = [self._diagnostics.summary(self.view_weights_)], self.column_kinds_.values()
        if "prose" in kinds and not self.text_model:
            lines.append(advise_on_prose("text_model="))
        if "image" in kinds and not self.image_model:
            lines.append(advise_on_images("image_model="))
        return "\n".join(lines)

    def suggest(self, n: int = 10) -> Indices:
        """Return the unlabeled rows that are most worth labeling.

        Parameters
        ----------
        n : int, default=10
            How many. Fewer are returned if fewer are unlabeled, and never more than 3,000, or
            than half of ``memory_limit`` has room to compare.

        Returns
        -------
        ndarray of int
            Their positions in the training X, the best first.
        """
        self._check_fitted()
        with open_context(self) as context:
            return self._diagnostics.suggest(check_integer("n", n, 0), context.memory_limit)

    @property
    def column_kinds_(self) -> dict[Any, str]:
        self._check_fitted()
        return describe_columns(self, self._encoder)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _find_blank_rows(self, X: Any) -> Indices:
        return self._encoder.find_blank_rows(X)

    def _describe_fit(self) -> list[str]:
        return [*super()._describe_fit(), self.summary()]

    def _fit_partitions(self, X: Any, y: Any, sample_weight: Any, suggested: bool) -> None:
        """Learn from the labeled rows and a sample, here, and predict the rest where they lie."""
        rows, job, labels = self._gather(X, y, sample_weight)
        self._learn(job, labels.take(rows), suggested, self._build_pool)
        self._diagnostics = self._diagnostics.among(rows, labels)
        predictor = copy(self)  # This one stays unfitted until the partitions have answered.
        predictor.classes_, predictor.transduction_ = labels.classes, labels.classes[:0]
        codes = predictor.predict_proba(X).argmax(axis=1).astype(np.int32)
        self._finish_fit(labels, cast(Any, codes).compute())

    def _gather(self, X: Any, y: Any, sample_weight: Any) -> tuple[Indices, Job, Labels]:
        if self.class_names is not False and self.class_names is not None:
            raise ValueError("class_names cannot be used on Dask partitions; compute X first.")
        self._check_arguments()
        sizes = partition_sizes(X)
        labels, limit = (
            self._read_labels(y, sum(sizes), sample_weight),
            read_memory_limit(self.memory_limit),
        )
        rows = choose_gathered(X, labels, self.max_rows, limit, draw_seed(self.random_state))
        gathered = self._read_input(gather_rows(X, sizes, rows))
        return rows, self._plan_job(gathered, labels.take(rows)), labels

    def _learn(
        self,
        job: Job,
        labels: Labels,
        suggested: bool,
        build_pool: Callable[[Context, Job, Labels], Pool],
    ) -> tuple[Codes, Array]:
        """Set the fitted state. Return each row's predicted class, and the pool's scores."""
        class_weights = read_class_weight(self.class_weight, labels.classes)
        n_views = sum(len(views_of(size.kind, False)) for size in job.footprint.sizes)
        with open_context(self, 2 * n_views + 1) as context:
            pool = build_pool(context, job, labels)
            if job.class_names:
                pool = add_name_views(context, pool, job.class_names)
            rows = choose_labeled(labels, job.budget.n_labels, pool.seed)
            labeled = pool.batches_of(context, job.X, rows, job.footprint.row_bytes)
            targets = Targets.from_labels(labels.take(rows))
            blend = learn(context, pool, rows, labeled, targets, job.budget, suggested)

            self.plan_, self._encoder, self._ensemble = job.plan, pool.encoder, blend.ensemble
            if class_weights is not None:
                link = blend.ensemble.link.weighted(class_weights(blend.shares))
                self._ensemble = replace(blend.ensemble, link=link)
            heaviest_first = np.argsort(-blend.weights, kind="stable")
            self.view_weights_ = {
                pool.views[v].description: float(blend.weights[v]) for v in heaviest_first
            }

            predicted, doubts = self._predict_pool(context, blend, job.budget)
            self._diagnostics = Diagnostics.gather(
                context, pool, labels, rows, labeled, blend, predicted, doubts, job.budget
            )
            codes = np.full(len(labels.codes), -1, np.int32)
            codes[pool.rows] = predicted
            scores = blend.scores
            del pool, labeled, blend
            self._predict_the_rest(context, job, codes)
        return codes, scores

    def _prepare_views(self, X: Any) -> EmbeddedRows:
        """Build the views before there are labels. With ``warm_start`` the next fit reuses them."""
        job = self._plan_job(self._read_input(X), None)
        with open_context(self) as context:
            pool = self._build_pool(context, job, None)
            blocks = row_slices(len(pool.rows), 4096)
            parts = [pool.embed(context, pool.batches_at(block)) for block in blocks]
        return EmbeddedRows(pool.rows, np.concatenate(parts))

    def _read_input(self, X: Any) -> Input:
        X, spec = read_training_input(self, X)
        return Input(X, spec, spec.footprint(X))

    def _prepare(self, data: Input, y: Any, sample_weight: Any) -> tuple[Job, Labels]:
        n_rows = count_rows(data.X)
        if self.class_names is not False and self.class_names is not None:
            labels, names = read_named_labels(self, data.spec, y, n_rows, sample_weight)
            return replace(self._plan_job(data, labels), class_names=names), labels
        labels = self._read_labels(y, n_rows, sample_weight)
        return self._plan_job(data, labels), labels

    def _check_arguments(self) -> None:
        check_flag("warm_start", self.warm_start)
        if self.max_rows is not None:
            check_integer("max_rows", self.max_rows, 2, 2**62)

    def _plan_job(self, data: Input, labels: Labels | None) -> Job:
        self._check_arguments()
        if labels is not None:
            spec = allow_for_labeling(self, data.X, data.spec, labels.is_labeled)
            data = data if spec is data.spec else Input(data.X, spec, spec.footprint(data.X))
        limit = read_memory_limit(self.memory_limit)
        plan, budget = make_plan(data.footprint, labels, self.max_rows, limit)
        return Job(data.X, data.spec, data.footprint, plan, budget)

    def _build_pool(self, context: Context, job: Job, labels: Labels | None) -> Pool:
        """Choose the rows and build their views, unless the last fit kept the same."""
        kept_key, kept = self.__dict__.pop("_kept", (None, None))
        follows_last_fit = self.warm_start and kept and not isinstance(self.random_state, Integral)
        seed = kept.seed if follows_last_fit else draw_seed(self.random_state)
        row_bytes, budget = job.footprint.row_bytes, job.budget
        is_usable = None if labels is None or labels.weights.all() else labels.weights > 0
        rows = choose_rows(row_bytes, is_usable, budget.n_rows, seed)
        key = ""
        if self.warm_start:
            key = joblib.hash(
                (job.X, rows, repr(job.spec), seed, budget.n_axes, budget.block_bytes)
            )
        if key == kept_key:
            context.advance(len(kept.views))
        else:
            del kept  # Frees its views before the new ones are made.
            kept = Pool(context, job.X, job.spec, rows, row_bytes, budget, seed)
        if self.warm_start:
            self._kept = key, kept
        return cast(Pool, kept)

    def _predict_pool(self, context: Context, blend: Blend, budget: Budget) -> tuple[Codes, Array]:
        """Return each row's likeliest class, and how close the next is, from 0 to 1."""
        n_rows, n_classes = blend.scores.shape
        predicted, doubts = np.empty(n_rows, np.int32), np.empty(n_rows, np.float32)
        for block in row_slices(n_rows, budget.block_bytes // (32 * n_classes) + 1):
            probabilities = self._ensemble.link(context, blend.scores[block])
            predicted[block], leads = best_and_lead(probabilities)
            doubts[block] = 1 - leads
        return predicted, doubts

    def _predict_the_rest(self, context: Context, job: Job, codes: Codes) -> None:
        for block in self._blocks(job.footprint.row_bytes, job.budget.block_bytes):
            if len(rows := block.start + np.flatnonzero(codes[block] < 0)):
                codes[rows] = self._probabilities(context, take(job.X, rows)).argmax(axis=1)

    def _blocks(self, row_bytes: Indices, block_bytes: int) -> list[slice]:
        return cut_blocks(row_bytes, block_bytes, scored_row_bytes(self._ensemble.n_classes))

    def _probabilities(self, context: Context, X: Any) -> Floats:
        return self._ensemble.probabilities(context, partial(self._encoder.encode, context, X))
