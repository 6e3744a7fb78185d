"""The classifier that chooses for its user."""

from collections.abc import Callable, Hashable, Mapping
from copy import copy
from dataclasses import replace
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
from csfm._base.notebook import list_some
from csfm._base.partitions import gather_rows, is_partitioned, over_partitions, partition_sizes
from csfm._base.validation import check_flag, check_integer, draw_seed
from csfm._base.warnings import warn
from csfm._native.ledger import peak_so_far
from csfm._native.runtime import Context
from csfm.auto._batches import learn_batch
from csfm.auto._classes import ClassNames, is_named, read_class_weight, read_named_labels
from csfm.auto._diagnostics import Diagnostics
from csfm.auto._label_sets import LabelSets, SetLink, SetTargets, holds_label_sets, read_label_sets
from csfm.auto._learning import choose_labeled, learn
from csfm.auto._partitions import choose_gathered
from csfm.auto._plan import (
    LARGEST_BLOCK,
    MAX_TAUGHT_ROWS,
    Input,
    Job,
    calibration_rows,
    make_plan,
    scored_row_bytes,
)
from csfm.auto._pool import Pool, choose_rows, encode
from csfm.auto._sources import Answers, GuessColumns, Sources, find_guess_columns
from csfm.auto._stream import Reservoir, Stream
from csfm.auto._targets import Targets, best_and_margin
from csfm.auto._teaching import Guesses
from csfm.auto.views._names import name_views
from csfm.auto.views._view import Budget
from csfm.auto.views._views import views_of
from csfm.encoders._encoding import count_rows, cut_blocks, take
from csfm.encoders._inputs import (
    allow_for_labeling,
    describe_columns,
    read_new_input,
    read_training_input,
)
from csfm.encoders._kinds import Kind
from csfm.encoders._pretrained import Models, advise_on_images, advise_on_prose
from csfm.encoders._tables import name_of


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
        written, a list of all the classes, or a dict from each class to a few words about it. A
        named class needs no label, and y may be None. Without a ``text_model``, a name helps only
        if the texts use its words.
    guesses : column, list or dict, optional
        The columns of X that hold other sources' answers, such as those of an LLM, an old model or
        keyword rules. A dict maps each to the column of its confidence, or to None. A missing cell
        is no answer. The fit starts from the guesses, so y may be None, and learns from the labels
        how far to trust them.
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
        The classes, sorted. With several labels a row, the names or the numbers of y's columns.
    transduction_ : ndarray
        For each training row, its label if it has one and otherwise its prediction.
    column_kinds_ : dict
        What each column was taken for, or why it is left out.
    view_weights_ : dict
        Each view's description and its weight, heaviest first. The weights add up to 1.
    reliability_ : dict
        With ``guesses``: for each source, and each class that it answers, the estimated share of
        those answers that are right.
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

    _stored_as = {
        name: f"_{name}"
        for name in ("encoder", "sources", "ensemble", "diagnostics", "shares", "stream")
    }
    _caches = ("_kept", "_first_rows")
    _diagnostics: Diagnostics
    _sources: Sources | None = None
    _shares: Floats | None = None
    _stream: Stream | None = None
    _first_rows: tuple[Any, Labels] | None = None  # of a stream, as they came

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
        guesses: GuessColumns = None,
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
        self.guesses = guesses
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
        y : array-like of shape (n_rows,) or (n_rows, n_classes)
            Each row's class, or the marker of an unlabeled row. ``class_names`` or ``guesses`` may
            stand in. For several labels a row, a matrix of 0 and 1, with -1 or NaN where unknown.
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
        self._stream = self._first_rows = None
        check_flag("suggested", suggested)
        if is_partitioned(X):
            self._fit_partitions(X, y, sample_weight, suggested)
        else:
            job, labels = self._prepare(self._read_input(X), y, sample_weight)
            codes, _ = self._learn(job, labels, suggested, self._build_pool)
            self._finish_fit(labels, codes, job.X)
        return self

    @measured
    def partial_fit(
        self,
        X: Data,
        y: LabelsLike | None = None,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Learn from one more batch, after any ``fit`` or earlier batches.

        On average a batch costs by its size, and the model stays within ``memory_limit``.

        Parameters
        ----------
        X : table, sparse matrix, or list of texts, paths or sequences
            The batch's rows.
        y : array-like of shape (n_rows,), optional
            Their classes, which may be new, or the marker of an unlabeled row.
        classes : array-like, optional
            Classes to know of before any row is labeled with them.
        sample_weight : array-like of shape (n_rows,), optional
            As for ``fit``.

        Returns
        -------
        AutoClassifier
            This estimator. Its ``transduction_`` is that of the batch.
        """
        updated = copy(self)
        updated._first_rows = self._first_rows
        learn_batch(updated, X, y, classes, sample_weight)
        self.__dict__ = vars(updated)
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
            In the order of ``classes_``. With several labels a row, they do not add up to 1.
        """
        self._check_fitted()
        if hasattr(X, "columns") and hasattr(self, "feature_names_in_"):
            absent = [name for name in getattr(self, "reliability_", ()) if name not in X.columns]
            if absent:
                warn(f"X lacks the guesses {absent[0]!r}, so the predictions do without them.")
        X = read_new_input(self, X, self._encoder)
        probabilities = np.empty((count_rows(X), len(self.classes_)))
        with open_context(self) as context:
            block_bytes = min(LARGEST_BLOCK, context.memory_limit // 8)
            for block in self._blocks(self._encoder.row_bytes(X), block_bytes):
                probabilities[block] = self._probabilities(context, take(X, block))
        return self._answer_blank_rows(X, probabilities)

    def score(self, X: Data, y: LabelsLike, sample_weight: ArrayLike | None = None) -> float:
        """Return the accuracy on the labeled rows of X.

        Parameters
        ----------
        X, y, sample_weight : array-like
            As for ``fit``. Unlabeled rows are left out.

        Returns
        -------
        float
            The share that is predicted rightly. With several labels, a row is right if all of its
            known cells are.
        """
        self._check_fitted()
        if not self._has_label_sets:
            return super().score(X, y, sample_weight)
        predicted = np.asarray(self.predict(X))
        truth = read_label_sets(y, len(predicted), sample_weight, self.classes_)
        if not (weights := truth.weights * truth.is_labeled).any():
            raise ValueError("y has no labeled row to score on.")
        is_right = ((predicted == truth.codes) | (truth.codes < 0)).all(axis=1)
        return float(np.average(is_right, weights=weights))

    def summary(self) -> str:
        """Say in plain words which views counted, and what the unlabeled rows changed.

        Returns
        -------
        str
            A few lines of text.
        """
        self._check_fitted()
        lines, kinds = [], self.column_kinds_.values()
        if self._stream and self._has_streamed:
            n_rows, n_labeled = self._stream.n_rows, self._stream.n_labeled
            lines.append(f"Its batches have held {n_rows:,} rows, {n_labeled:,} of them labeled.")
        if self.view_weights_:
            lines.append(self._diagnostics.summary(self.view_weights_))
        for source, found in getattr(self, "reliability_", {}).items():
            rates = [f"{name}: {rate:.0%}" for name, rate in found.items()]
            lines.append(f"Estimated share of right guesses in {source!r}: {list_some(rates)}")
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
        if self._has_streamed:
            raise ValueError(
                "suggest chooses among the rows of a fit, and partial_fit has added more."
            )
        with open_context(self) as context:
            return self._diagnostics.suggest(check_integer("n", n, 0), context.memory_limit)

    @property
    def column_kinds_(self) -> dict[Any, str]:
        self._check_fitted()
        return describe_columns(self, self._encoder)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.classifier_tags.multi_label = True
        return tags

    def _find_blank_rows(self, X: Any) -> Indices:
        rows = self._encoder.find_blank_rows(X)
        if self._sources is not None and len(rows):
            return np.delete(rows, self._sources.votes(take(X, rows)).row)
        return rows

    def _describe_fit(self) -> list[str]:
        return [*([] if self._has_label_sets else super()._describe_fit()), self.summary()]

    @property
    def _has_label_sets(self) -> bool:
        return isinstance(getattr(self._ensemble, "link", None), SetLink)

    @property
    def _has_streamed(self) -> bool:
        return (
            self._stream is not None and self._stream.n_rows > len(self.transduction_)
        ) or not self.view_weights_

    def _most_probable(self, X: Any) -> Array:
        if self._has_label_sets:
            return (self.predict_proba(X) > 0.5).astype(np.int64)
        return super()._most_probable(X)

    def _class_shares(self) -> Floats:
        return super()._class_shares() if self._shares is None else self._shares

    def _answer_blank_rows(self, X: Any, probabilities: Floats) -> Floats:
        if self._has_label_sets:
            probabilities[self._find_blank_rows(X)] = self._shares
        return super()._answer_blank_rows(X, probabilities)

    def _finish_fit(self, labels: Labels, predicted_codes: Array, X: Any = None) -> None:
        if not isinstance(labels, LabelSets):
            return super()._finish_fit(labels, predicted_codes, X)
        vars(self).pop("label_counts_", None)
        predicted_codes[self._find_blank_rows(X)] = self._class_shares() > 0.5
        self.classes_, self.unlabeled_ = labels.classes, labels.marker
        self.peak_memory_ = peak_so_far()
        self.transduction_ = np.where(labels.codes < 0, predicted_codes, labels.codes)
        return None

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
        if is_named(self) or self.guesses is not None or holds_label_sets(y):
            raise ValueError(
                "class_names, guesses and several labels a row cannot be used on Dask partitions; "
                "compute X first."
            )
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
        class_weights, budget = read_class_weight(self.class_weight, labels.classes), job.budget
        if budget.n_labels < labels.n_labeled:
            warn(
                f"The fit learns from {budget.n_labels:,} of the {labels.n_labeled:,} labels, "
                "drawn at random. Pass max_rows=None to learn from all."
            )
        n_views = sum(len(views_of(size.kind, False)) for size in job.footprint.sizes)
        with open_context(self, 2 * n_views + 1) as context:
            pool, guesses = self._extend_pool(
                context, build_pool(context, job, labels), job, labels
            )
            rows = choose_labeled(labels, budget.n_labels, pool.seed)
            labeled = pool.batches_of(context, job.X, rows, job.footprint.row_bytes)
            kind = SetTargets if isinstance(labels, LabelSets) else Targets
            targets = kind.from_labels(labels.take(rows))
            blend, scores, calibration = learn(
                context, pool, rows, labeled, targets, budget, suggested, guesses
            )

            self.plan_, self._encoder, self._sources = job.plan, pool.encoder, pool.sources
            self._ensemble, self._shares = blend.ensemble(calibration.link), calibration.shares
            applied = self._weigh_classes(class_weights)
            weights = dict.fromkeys((p.description for p in pool.views), 0.0) | blend.view_weights
            self.view_weights_ = dict(sorted(weights.items(), key=lambda item: -item[1]))
            self._measure_sources(context, pool, job, labels, scores, calibration.link)

            predicted, uncertainty = self._predict_pool(context, scores, budget)
            held_out = calibration.link(context, blend.held_out - blend.intercept)
            self._diagnostics = Diagnostics.gather(
                context,
                pool,
                labels,
                rows,
                labeled,
                targets,
                weights,
                held_out,
                calibration.sampling.at_random > 0.5,
                predicted,
                uncertainty,
                budget,
            )
            self._start_stream(context, pool, job, labels, applied)
            codes = np.full(labels.codes.shape, -1, labels.codes.dtype)
            codes[pool.rows] = predicted
            del pool, labeled, blend
            self._predict_the_rest(
                context, job.X, job.footprint.row_bytes, budget.block_bytes, codes
            )
        return codes, scores

    def _extend_pool(
        self, context: Context, pool: Pool, job: Job, labels: Labels
    ) -> tuple[Pool, Guesses | None]:
        """Add the views that depend on the classes, unless the last fit added the same."""
        if job.answers is None and job.class_names is None:
            return pool, None
        key = labels.classes.tolist(), job.class_names, repr(self.guesses)
        if pool.extended is None or pool.extended[0] != key:
            pool.extended, extended, guesses = None, pool, None
            if job.class_names:
                extended = pool.with_views(name_views(context, pool, job.class_names))
            if job.answers:
                sample = take(job.X, pool.rows[:MAX_TAUGHT_ROWS])
                sources = Sources.fit(job.answers, sample, labels.classes)
                extended = extended.with_sources(context, job.X, sources, job.footprint.row_bytes)
                guesses = Guesses(context, extended, labels.n_classes, job.budget)
            pool.extended = key, (extended, guesses)
        return cast(tuple[Pool, Guesses | None], pool.extended[1])

    def _start_stream(
        self, context: Context, pool: Pool, job: Job, labels: Labels, class_weights: Floats
    ) -> None:
        def encoded(rows: Indices) -> list[Array]:
            batches = pool.batches_of(context, job.X, rows, job.footprint.row_bytes)
            return [batch.rows for batch in batches]

        if not isinstance(labels, LabelSets):
            spaces, counts = (
                pool.spaces[: len(pool.encoder.encodings)],
                (len(labels.codes), labels.n_labeled),
            )
            stream = Stream.start(spaces, self._is_plain_table, class_weights, *counts, pool.seed)
            self._stream = stream.keep(encoded, labels, job.budget.block_bytes / 4)

    @property
    def _is_plain_table(self) -> bool:
        return self._encoder.encodings == Reservoir.encodings and self.guesses is None

    def _weigh_classes(self, class_weights: Floats | Literal["balanced"] | None) -> Floats:
        """Return the weights by which the odds are now multiplied."""
        if class_weights is None:
            return np.ones(self._ensemble.n_classes)
        shares = self._class_shares().clip(1e-12)
        others = 1 - shares if self._has_label_sets else 1
        weights = others / shares if isinstance(class_weights, str) else class_weights
        self._ensemble = replace(self._ensemble, link=self._ensemble.link.weighted(weights))
        shares = shares * weights
        self._shares = shares / (shares + others if self._has_label_sets else shares.sum())
        return weights

    def _measure_sources(
        self, context: Context, pool: Pool, job: Job, labels: Labels, scores: Array, link: Any
    ) -> None:
        vars(self).pop("reliability_", None)
        if pool.sources is None:
            return
        n_rows = min(len(scores), calibration_rows(labels.n_classes))
        probabilities, codes = link(context, scores[:n_rows]), labels.codes[pool.rows[:n_rows]]
        probabilities[codes >= 0] = codes[codes >= 0, None] == np.arange(labels.n_classes)
        rates = pool.sources.reliability(pool.spaces[-1].encoded[:n_rows], probabilities)
        self.reliability_ = {
            name_of(job.X, column): {
                name: rate
                for name, rate in zip(labels.classes.tolist(), row, strict=True)
                if rate >= 0
            }
            for column, row in zip(pool.sources.columns.tolist(), rates.tolist(), strict=True)
        }

    def _read_input(self, X: Any) -> Input:
        pairs = find_guess_columns(self.guesses, X)
        X, spec = read_training_input(self, X, {*pairs, *pairs.values()} - {-1})
        return Input(X, spec, spec.footprint(X), Answers.read(X, pairs) if pairs else None)

    def _prepare(
        self, data: Input, y: Any, sample_weight: Any, classes: Any = None
    ) -> tuple[Job, Labels]:
        """Given ``classes``, y has a column for each, even if there is only one."""
        n_rows, names = count_rows(data.X), None
        labels: Labels
        if classes is not None or holds_label_sets(y):
            if is_named(self) or data.answers or self.class_prior is not None:
                raise ValueError(
                    "class_names, guesses and class_prior need one label a row, not several."
                )
            labels = read_label_sets(y, n_rows, sample_weight, classes)
            cells = labels.codes[labels.is_labeled & (labels.weights > 0)]
            if not len(cells) or (
                classes is None and not ((cells == 0).any() and (cells == 1).any())
            ):
                raise ValueError(
                    "With several labels a row, y needs both a 0 and a 1; -1 is unknown."
                )
        elif is_named(self) or data.answers:
            labels, names = read_named_labels(
                self, data.spec, data.answers, y, n_rows, sample_weight
            )
        else:
            labels = self._read_labels(y, n_rows, sample_weight)
        return replace(self._plan_job(data, labels), class_names=names), labels

    def _check_arguments(self) -> None:
        check_flag("warm_start", self.warm_start)
        if self.max_rows is not None:
            check_integer("max_rows", self.max_rows, 2, 2**62)

    def _plan_job(self, data: Input, labels: Labels | None) -> Job:
        self._check_arguments()
        if labels is not None:
            spec = allow_for_labeling(self, data.X, data.spec, labels.is_labeled)
            data = (
                data
                if spec is data.spec
                else replace(data, spec=spec, footprint=spec.footprint(data.X))
            )
        limit = read_memory_limit(self.memory_limit)
        n_sources = len(data.answers.columns) if data.answers else 0
        plan, budget = make_plan(data.footprint, labels, self.max_rows, limit, n_sources)
        return Job(data.X, data.spec, data.footprint, data.answers, plan, budget)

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

    def _predict_pool(self, context: Context, scores: Array, budget: Budget) -> tuple[Array, Array]:
        blocks = row_slices(len(scores), budget.block_bytes // (64 * scores.shape[1]) + 1)
        parts = [self._decide(self._ensemble.link(context, scores[block])) for block in blocks]
        predicted, uncertainty = map(np.concatenate, zip(*parts, strict=True))
        return predicted, uncertainty

    def _predict_the_rest(
        self, context: Context, X: Any, row_bytes: Indices, block_bytes: int, codes: Codes
    ) -> None:
        first = codes.reshape(len(codes), -1)[:, 0]
        for block in self._blocks(row_bytes, block_bytes):
            if len(rows := block.start + np.flatnonzero(first[block] < 0)):
                codes[rows] = self._decide(self._probabilities(context, take(X, rows)))[0]

    def _decide(self, probabilities: Floats) -> tuple[Array, Array]:
        """Return each row's likeliest answer, and how close the next is, from 0 to 1."""
        if self._has_label_sets:
            predicted, margins = probabilities > 0.5, np.abs(2 * probabilities - 1).prod(axis=1)
        else:
            predicted, margins = best_and_margin(probabilities)
        return predicted, (1 - margins).astype(np.float32)

    def _blocks(self, row_bytes: Indices, block_bytes: int) -> list[slice]:
        return cut_blocks(row_bytes, block_bytes, scored_row_bytes(self._ensemble.n_classes))

    def _probabilities(self, context: Context, X: Any) -> Floats:
        encoded = partial(encode, context, self._encoder, self._sources, X)
        return self._ensemble.probabilities(context, encoded)
