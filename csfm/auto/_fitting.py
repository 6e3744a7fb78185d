"""The steps of AutoClassifier's fit and prediction."""

from collections.abc import Callable
from copy import copy
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any, Literal, cast

import joblib
import numpy as np

from csfm._base import (
    Array,
    Classifier,
    Codes,
    Floats,
    Indices,
    Labels,
    Plan,
    RandomState,
    check_flag,
    check_integer,
    draw_seed,
    gather_rows,
    open_context,
    partition_sizes,
    read_memory_limit,
    row_slices,
    warn,
)
from csfm._native.ledger import peak_so_far
from csfm._native.runtime import Context
from csfm.auto._classes import is_named, read_class_weight, read_named_labels
from csfm.auto._diagnostics import Diagnostics
from csfm.auto._ensemble import Ensemble
from csfm.auto._label_sets import LabelSets, SetLink, SetTargets, holds_label_sets, read_label_sets
from csfm.auto._learning import choose_labeled, learn
from csfm.auto._partitions import choose_gathered
from csfm.auto._plan import (
    MAX_TAUGHT_ROWS,
    Input,
    Job,
    calibration_rows,
    make_plan,
    scored_row_bytes,
)
from csfm.auto._pool import Pool, choose_rows, encode
from csfm.auto._sources import GuessColumns, SourceColumns, Sources, find_guess_columns
from csfm.auto._stream import Reservoir, Stream
from csfm.auto._targets import Targets, best_and_margin
from csfm.auto._teaching import TaughtViews
from csfm.auto.views._names import name_views
from csfm.auto.views._view import Budget
from csfm.auto.views._views import views_of
from csfm.encoders import (
    Encoder,
    allow_for_labeling,
    count_rows,
    cut_blocks,
    name_of,
    read_training_input,
    take,
)


class AutoBase(Classifier):
    """``AutoClassifier`` without its arguments and public methods."""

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
    _encoder: Encoder
    _ensemble: Ensemble
    plan_: Plan
    view_weights_: dict[str, float]

    warm_start: bool
    max_rows: int | None
    class_weight: Any
    guesses: GuessColumns
    memory_limit: int | str | None
    random_state: RandomState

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
        self.__dict__.pop("label_counts_", None)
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
    ) -> tuple[Pool, TaughtViews | None]:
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
                guesses = TaughtViews(context, extended, labels.n_classes, job.budget)
            pool.extended = key, (extended, guesses)
        return cast(tuple[Pool, TaughtViews | None], pool.extended[1])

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
        self.__dict__.pop("reliability_", None)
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
        return Input(X, spec, spec.footprint(X), SourceColumns.read(X, pairs) if pairs else None)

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
