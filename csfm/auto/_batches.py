"""The steps of ``AutoClassifier.partial_fit``. They work on a copy, which a failure discards."""

from dataclasses import replace
from functools import partial
from typing import Any, cast

import numpy as np

from csfm._base import (
    Array,
    Indices,
    Labels,
    draw_seed,
    open_context,
    read_memory_limit,
    row_slices,
)
from csfm._native.runtime import Context
from csfm.auto._classes import is_named
from csfm.auto._ensemble import Ensemble
from csfm.auto._fitting import AutoBase
from csfm.auto._label_sets import holds_label_sets
from csfm.auto._plan import LARGEST_BLOCK, Input, Job, make_plan
from csfm.auto._pool import choose_rows
from csfm.auto._space import MAX_SAMPLE_ROWS, Space
from csfm.auto._stream import (
    BLOCK_ROWS,
    SETTLING_ROWS,
    SETTLING_ROWS_OF_NUMBERS,
    SHARE_OF_LIMIT,
    Stream,
    add_classes,
    blank_ensemble,
    join_batches,
)
from csfm.encoders import count_rows, cut_blocks, read_new_input, take


def learn_batch(model: AutoBase, X: Any, y: Any, classes: Any, sample_weight: Any) -> None:
    is_first = model._stream is None and not model.__sklearn_is_fitted__()
    if holds_label_sets(y) or (model.__sklearn_is_fitted__() and model._has_label_sets):
        raise ValueError("partial_fit takes one label a row; for several, call fit.")
    if is_first and (is_named(model) or model.guesses is not None):
        cast(Any, model).fit(X, y, sample_weight)
        return
    if not (is_first or isinstance(getattr(model, "_ensemble", None), Ensemble | None)):
        raise ValueError("This AutoClassifier is from format version 1; fit it again first.")
    data = model._read_input(X) if is_first else None
    checked = data.X if data else read_new_input(model, X, model._encoder)
    labels = model._read_batch_labels(y, count_rows(checked), classes, sample_weight)
    # A list of texts must be read as a list again.
    given = list(X) if len(getattr(X, "shape", "1")) == 1 and _is_spread(checked) else checked
    with open_context(model) as context:
        if model._stream is None:
            _start(context, model, data, checked, labels)
        has_new_class = _adopt_classes(model, labels)
        _keep(context, model, checked, given, labels)
        if not _refit(model, labels, has_new_class):
            _correct(context, model, checked, labels)
        codes = np.full(len(labels.codes), -1, np.int32)
        if labels.n_classes:
            block_bytes = min(LARGEST_BLOCK, context.memory_limit // 8)
            model._predict_the_rest(
                context, checked, model._encoder.row_bytes(checked), block_bytes, codes
            )
    model._finish_batch(labels, codes, checked)


def _is_spread(X: Any) -> bool:
    return isinstance(X, np.ndarray) and X.strides[-1] == 0


def _start(context: Context, model: AutoBase, data: Input | None, X: Any, labels: Labels) -> None:
    """Begin a stream with its first batch, or with a model that was saved before version 3."""
    seed, block_bytes = draw_seed(model.random_state), context.memory_limit // 8
    row_bytes = data.footprint.row_bytes if data else model._encoder.row_bytes(X)
    rows = choose_rows(row_bytes, None, min(len(row_bytes), MAX_SAMPLE_ROWS), seed)
    if data:
        for name in ("classes_", "label_counts_", "reliability_", "_sources", "_shares"):
            model.__dict__.pop(name, None)  # of a fit that failed
        model.plan_ = model._plan_job(data, None).plan
        model._encoder = data.spec.fit(context, X, rows, row_bytes, block_bytes)
        model._first_rows = take(X, slice(0)), labels.take(rows[:0])
        model.view_weights_ = {}
    sample = take(X, rows[cut_blocks(row_bytes[rows], block_bytes)[0]])
    indices = range(len(model._encoder.encodings))
    spaces = [Space(context, model._encoder.encode(context, sample, i), 0, seed) for i in indices]
    counts = (0, 0) if data else (model._diagnostics.n_rows, model._diagnostics.n_labeled)
    is_table, class_weights = (
        bool(data) and model._is_plain_table,
        np.ones(len(getattr(model, "classes_", ()))),
    )
    model._stream = Stream.start(spaces, is_table, class_weights, *counts, seed)


def _adopt_classes(model: AutoBase, labels: Labels) -> bool:
    """Make room for new classes. Return whether the batch has the first label of any."""
    stream = model._stream
    assert stream
    if not model.__sklearn_is_fitted__():
        if labels.n_classes:
            model._ensemble = blank_ensemble(len(stream.means[0]), labels.n_classes)
            model._stream = replace(stream, class_weights=np.ones(labels.n_classes))
        return labels.n_labeled > 0
    old_codes = np.searchsorted(labels.classes, model.classes_)
    if len(old_codes) < labels.n_classes:
        model._ensemble = add_classes(model._ensemble, old_codes, labels.n_classes)
        model._shares, recode = None, np.append(old_codes, -1).astype(np.int32)
        class_weights = np.ones(labels.n_classes)
        class_weights[old_codes] = stream.class_weights
        kept = stream.reservoir and replace(stream.reservoir, codes=recode[stream.reservoir.codes])
        model._stream = replace(stream, class_weights=class_weights, reservoir=kept)
        if model._first_rows:
            X, earlier = model._first_rows
            model._first_rows = X, replace(earlier, codes=recode[earlier.codes])
    counts = np.zeros(labels.n_classes)
    counts[old_codes] = getattr(model, "label_counts_", [1])[0]
    return bool(np.any((counts == 0) & (labels.counts > 0)))


def _keep(context: Context, model: AutoBase, X: Any, given: Any, labels: Labels) -> None:
    def encode(rows: Indices) -> list[Array]:
        return [model._encoder.encode(context, take(X, rows), index) for index in range(2)]

    stream = model._stream
    assert stream
    n_rows, n_labeled = stream.n_rows + len(labels.codes), stream.n_labeled + labels.n_labeled
    stream = replace(stream, n_rows=n_rows, n_labeled=n_labeled)
    model._stream = stream.keep(encode, labels, SHARE_OF_LIMIT * context.memory_limit)
    if model._first_rows:
        rows, earlier = model._first_rows
        rows = rows if len(earlier.codes) else take(given, slice(0))
        codes, weights = (
            np.append(getattr(earlier, n), getattr(labels, n)) for n in ("codes", "weights")
        )
        model._first_rows = join_batches(rows, given), replace(labels, codes=codes, weights=weights)


def _refit(model: AutoBase, batch: Labels, has_new_class: bool) -> bool:
    """Build the views anew if that is due, and all the labels are at hand."""
    stream, encoder = model._stream, model._encoder
    assert stream
    if model._first_rows:
        X, labels = model._first_rows
        is_numbers = set(getattr(encoder, "kinds", ())) == {"number"}
        room = SHARE_OF_LIMIT * read_memory_limit(model.memory_limit)
        is_settled = stream.n_rows >= (SETTLING_ROWS_OF_NUMBERS if is_numbers else SETTLING_ROWS)
        if is_settled := is_settled or sum(map(np.size, stream.means)) * stream.n_rows > 64 * room:
            model._first_rows = None
        is_due = has_new_class or is_settled or stream.is_due(stream.n_rows, model.plan_.n_rows)
        if not is_due or np.count_nonzero(labels.counts) < 2:
            return False
        model._learn(
            model._plan_job(model._read_input(X), labels), labels, False, model._build_pool
        )
        return True
    if (kept := stream.reservoir) is None:
        return False
    labels = replace(batch, codes=kept.codes, weights=kept.weights)
    is_due = has_new_class or stream.is_due(len(kept.codes), model.plan_.n_rows)
    if not is_due or np.count_nonzero(labels.counts) < 2:
        return False
    plan = make_plan(kept.footprint, labels, model.max_rows, read_memory_limit(model.memory_limit))
    job = Job(kept.rows, cast(Any, kept), kept.footprint, None, *plan)
    model._learn(job, labels, False, model._build_pool)
    assert model._stream
    model._encoder = encoder
    model._stream = replace(model._stream, n_rows=stream.n_rows, seed=stream.seed, reservoir=kept)
    return True


def _correct(context: Context, model: AutoBase, X: Any, labels: Labels) -> None:
    stream = model._stream
    assert stream
    rows = np.flatnonzero(labels.is_labeled & (labels.weights > 0))
    # A batch may be sorted by class.
    rows = np.random.default_rng([stream.seed, stream.n_rows]).permutation(rows)
    class_weights = stream.class_weights.clip(1e-12)
    for block in row_slices(len(rows), BLOCK_ROWS) if len(rows) and labels.n_classes > 1 else []:
        part = take(X, rows[block])
        encoded = list(map(partial(model._encoder.encode, context, part), range(len(stream.means))))
        probabilities = model._probabilities(context, part) / class_weights
        n_earlier = stream.n_labeled - labels.n_labeled + block.start
        model._ensemble = stream.correct(
            model._ensemble, encoded, probabilities, labels.take(rows[block]), n_earlier
        )
