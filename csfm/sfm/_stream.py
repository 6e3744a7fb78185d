"""Learning from a stream of batches, in bounded memory.

The past is held in three ways. The generative model takes each batch by online EM. A few recent
rows are kept and trained on again, with the labeled ones first. Labels that are no longer kept
become the prior on the weights, which stays near where they left it.
"""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from csfm._base import UNLABELED, Codes, Floats, Indices, Labels, Matrix, Plan, Stored
from csfm._native.risk import PSEUDO_LABELS
from csfm._native.runtime import Context
from csfm.generative import GenerativeModel
from csfm.sfm._planning import plan_batch
from csfm.sfm._recipes import Settings
from csfm.sfm._training import GibbsClassifier, fit_and_train, train, training_rows

MAX_KEPT_ROWS = 2048
# While every row so far is kept, the model is fitted afresh whenever they have grown this much. So
# it is for a new class, whose unlabeled rows the old weights would hold in the old classes.
REFIT_GROWTH = 1.25
# The prior's precision is sqrt(1 + labels / LABELS_PER_PRECISION). Each label adds MEAN_PRECISION
# along the labeled rows' mean, without which a class that a batch favours would take the old rows.
# Both were chosen on public tables and documents, where a factor of ten changed little.
LABELS_PER_PRECISION, MEAN_PRECISION = 100, 0.3


@dataclass(frozen=True)
class Anchor(Stored):
    """What stands for the labels that are no longer kept."""

    u: Floats
    label_weight: float
    mean_features: Floats

    @property
    def precision(self) -> float:
        return math.sqrt(1 + self.label_weight / LABELS_PER_PRECISION)

    @property
    def prior(self) -> tuple[Floats, Floats]:
        """Its mean and direction, for an objective that is divided by the precision."""
        length = math.sqrt(MEAN_PRECISION * self.label_weight / self.precision)
        return self.u, length * self.mean_features[None]


@dataclass(frozen=True)
class Stream(Stored):
    """What partial_fit remembers, beside the model and its weights."""

    n_rows: int = 0  # seen so far
    n_refitted_rows: int = 0  # when the model was last fitted afresh
    anchor: Anchor | None = None
    rows: Matrix | None = None  # the kept ones, rounded; and their labels
    codes: Codes | None = None
    weights: Floats | None = None

    def with_classes(self, old_codes: Indices, n_classes: int) -> Self:
        """Move each old class to its code among the new ones."""
        anchor, codes = self.anchor, self.codes
        if anchor is not None:
            anchor = replace(anchor, u=widen(anchor.u, old_codes, n_classes))
        if codes is not None:
            codes = np.append(old_codes, UNLABELED).astype(np.int32)[codes]
        return replace(self, anchor=anchor, codes=codes)

    def join(self, data: Any, labels: Labels) -> tuple[Any, Labels]:
        """Return the kept rows followed by the batch."""
        if self.rows is None or self.codes is None or self.weights is None:
            return data, labels
        if sp.issparse(data):
            data = sp.vstack([self.rows, data], format="csr")
        else:
            data = np.vstack([self.rows.toarray(), data])
        codes, weights = (
            np.append(self.codes, labels.codes),
            np.append(self.weights, labels.weights),
        )
        return data, replace(labels, codes=codes, weights=weights)

    def wants_refit(self, n_new_rows: int, has_new_class: bool) -> bool:
        n_kept = 0 if self.rows is None else self.rows.shape[0]
        is_whole = n_kept == self.n_rows and self.anchor is None
        has_grown = self.n_rows + n_new_rows >= REFIT_GROWTH * self.n_refitted_rows
        return is_whole and (has_grown or has_new_class)

    def after(self, trained: GibbsClassifier, data: Any, labels: Labels, memory_limit: int) -> Self:
        """Keep what there is room for of the rows that were just trained on, the latest first."""
        row_bytes = 12 * math.prod(data.shape[1:]) + 16
        room = min(MAX_KEPT_ROWS, memory_limit // (16 * row_bytes))
        is_kept = np.ones(data.shape[0], bool)
        if data.shape[0] > room:
            is_kept = labels.is_labeled & (labels.n_labeled <= room // 2)
            unlabeled = np.flatnonzero(~labels.is_labeled)[::-1]
            is_kept[unlabeled[: room // 2]] = True
        kept = np.flatnonzero(is_kept)
        rows = trained.model._coarsen(data[kept]) if len(kept) else None
        stream = replace(self, rows=None, codes=None, weights=None)
        if rows is not None:
            stream = replace(
                self, rows=rows, codes=labels.codes[kept], weights=labels.weights[kept]
            )
        if labels.n_labeled and (rows is None or not is_kept[labels.is_labeled].all()):
            stream = replace(stream, anchor=self._absorb(trained, float(labels.counts.sum())))
        return stream

    def _absorb(self, trained: GibbsClassifier, label_weight: float) -> Anchor:
        if self.anchor is None:
            return Anchor(trained.u, label_weight, trained.mean_features)
        weights = [self.anchor.label_weight, label_weight]
        mean = np.average([self.anchor.mean_features, trained.mean_features], 0, weights)
        return Anchor(trained.u, sum(weights), mean)


@dataclass(frozen=True)
class StreamBatch:
    data: Any
    labels: Labels
    label_counts: Floats  # of each class, in the stream up to the end of this batch
    seed: int

    @property
    def has_new_class(self) -> bool:
        counts = self.labels.counts
        return bool(np.any((counts > 0) & (counts == self.label_counts)))

    @property
    def class_shares(self) -> Floats:
        counts = self.label_counts + 1e-9  # A class may be named before it has a label.
        return counts / counts.sum() if self.labels.prior is None else self.labels.prior


def learn_batch(
    context: Context,
    model: GenerativeModel,
    start: Floats | None,
    stream: Stream,
    batch: StreamBatch,
    settings: Settings,
) -> tuple[GibbsClassifier, Plan, Stream]:
    """Train the model in place, and the weights from ``start``. Return the stream as it is then."""
    n_rows, (data, labels) = batch.data.shape[0], stream.join(batch.data, batch.labels)
    labels = labels if labels.n_classes > 1 else replace(labels, prior=None)
    plan = plan_batch(model, data, labels, settings, context.memory_limit)
    data, labels = training_rows(data, labels, plan, batch.seed)
    if stream.wants_refit(n_rows, batch.has_new_class):
        [trained] = fit_and_train(context, model, data, labels, settings, batch.seed)
        stream = replace(stream, n_refitted_rows=stream.n_rows + n_rows)
    else:
        if not settings.is_frozen:
            model._update(context, data[-n_rows:], stream.n_rows, batch.seed)
        # Feedback is left out, since its M-step would forget the past rows.
        anchor, cost = (
            stream.anchor,
            settings.cost / (stream.anchor.precision if stream.anchor else 1),
        )
        resumed = replace(settings, cost=cost, n_rounds=0, n_restarts=0, share_stiffness=0)
        targets = _with_shares(labels, batch.label_counts) if settings.share_stiffness else labels
        prior = anchor.prior if anchor else (None, None)
        trained = train(context, model, data, targets, resumed, batch.seed, start, prior)
    trained = trained._replace(features=None)
    stream = stream.after(trained, data, labels, context.memory_limit)
    return trained, plan, replace(stream, n_rows=stream.n_rows + n_rows)


def _with_shares(labels: Labels, label_counts: Floats) -> Labels:
    """Guess the shares of rows that are mostly unlabeled from all the stream's labels."""
    if labels.prior is not None or labels.n_classes < 2 or labels.is_labeled.mean() > 0.5:
        return labels
    counts = label_counts + PSEUDO_LABELS
    return replace(labels, prior=counts / counts.sum())


def widen(u: Floats, old_codes: Indices, n_classes: int) -> Floats:
    """Return the weights for more classes, under which each old class fares as before.

    A single class is trained as the first of two, and new classes start as that second one.
    Otherwise they start from zero, which is the mean of the old ones.
    """
    if len(old_codes) == n_classes:
        return u
    columns = np.hstack([-u, u]) / math.sqrt(2) if u.shape[1] == 1 else u
    wide = np.zeros((len(u), max(n_classes, 2)))
    if len(old_codes) == 1:
        wide[:] = columns[:, 1:]
    wide[:, old_codes] = columns[:, : len(old_codes)]
    return wide if n_classes > 2 else np.diff(wide) / math.sqrt(2)
