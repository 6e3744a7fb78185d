"""Learning batch by batch.

Each batch's labels correct the model at once, by a plane over each encoding. The views are also
built anew whenever the stream has grown by a fixed share, for as long as every label can be kept.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self, TypeAlias, cast

import numpy as np
import scipy.sparse as sp
from scipy.linalg import cho_factor, cho_solve

from csfm._base import Array, Codes, Floats, Indices, Labels, Matrix, Stored, row_slices
from csfm._native.runtime import Context
from csfm.auto._calibration import Link
from csfm.auto._ensemble import Ensemble
from csfm.auto._landmarks import round_coarsely
from csfm.auto._space import Space, single
from csfm.auto._targets import softmax
from csfm.auto._terms import Projection, Term
from csfm.encoders import ENCODINGS, EncodedSizes, Size, equal_rows

Encode: TypeAlias = Callable[[Indices], list[Array]]  # some rows of a batch, in each encoding

GROWTH = 1.2  # of the labels or of the sample, at which the views are built anew
MAX_UNLABELED_ROWS, MAX_LABELED_ROWS, MAX_BYTES, SHARE_OF_LIMIT = 2000, 4000, 2**23, 1 / 32
# The columns are read anew, from the rows as they came, until there have been so many.
SETTLING_ROWS, SETTLING_ROWS_OF_NUMBERS = 3000, 100
BLOCK_ROWS, N_NEWTON_STEPS = 256, 20
# A correction's prior variance in logits, and what a label tells of one direction.
FIRST_VARIANCE, INFORMATION, INTERCEPT_SHARE = 10.0, 0.1, 0.05


@dataclass(frozen=True)
class Reservoir(Stored):
    """Every labeled row of a table and a sample of the others, encoded and coarsely rounded.

    It stands in for its own encoder, and for that encoder's specification.
    """

    rows: Array  # both encodings, side by side
    codes: Codes
    weights: Floats
    keys: Array  # random numbers, of which the unlabeled rows with the lowest are kept

    encodings = ENCODINGS[:2]

    @classmethod
    def empty(cls, width: int) -> Self:
        return cls(np.empty((0, 2 * width), np.float16), np.empty(0, np.int32), *np.empty((2, 0)))

    def add(self, encode: Encode, labels: Labels, nbytes: float, seed: list[int]) -> Self | None:
        """Return it with a batch's rows, or None if the labels outgrow it."""
        room = int(min(MAX_BYTES, nbytes) / (2 * self.rows.shape[1] + 20))
        n_labeled = np.count_nonzero(self.codes >= 0) + labels.n_labeled
        if n_labeled > min(MAX_LABELED_ROWS, room * 2 // 3):
            return None
        # Only the batch's lowest keys can matter, and they are drawn without the others.
        rng, n_rows = np.random.default_rng(seed), len(labels.codes)
        sample = rng.choice(n_rows, min(n_rows, MAX_UNLABELED_ROWS), replace=False)
        lowest = np.cumsum(rng.exponential(size=len(sample)) / (n_rows - np.arange(len(sample))))
        labeled, is_new = np.flatnonzero(labels.is_labeled), labels.codes[sample] < 0
        rows = np.append(labeled, sample[is_new])
        keys = np.append(np.full(len(labeled), -1.0), lowest[is_new])[labels.weights[rows] > 0]
        rows, keys = rows[labels.weights[rows] > 0], np.append(self.keys, keys)

        kept = np.sort(np.argsort(keys, kind="stable")[: min(n_labeled + MAX_UNLABELED_ROWS, room)])
        old, new = kept[kept < len(self.keys)], rows[kept[kept >= len(self.keys)] - len(self.keys)]
        blocks = [new[block] for block in row_slices(len(new), BLOCK_ROWS)] if len(new) else []
        parts = (round_coarsely(np.hstack(encode(block))).astype(np.float16) for block in blocks)
        codes = np.append(self.codes[old], labels.codes[new]).astype(np.int32)
        weights = np.append(self.weights[old], labels.weights[new])
        return type(self)(np.vstack([self.rows[old], *parts]), codes, weights, keys[kept])

    @property
    def footprint(self) -> EncodedSizes:
        n_rows, width = self.rows.shape
        sizes = tuple(Size(encoding.kind, width // 2) for encoding in self.encodings)
        return EncodedSizes(sizes, equal_rows(n_rows, 8 * width), 4 * self.rows.nbytes)

    def fit(self, *_: Any) -> Self:
        return self

    def encode(self, context: Context, rows: Array, index: int) -> Array:
        return single(np.hsplit(rows, 2)[index])


@dataclass(frozen=True)
class Stream(Stored):
    """What ``partial_fit`` needs beyond the fitted model."""

    means: tuple[Array, ...]  # of each encoding
    precisions: Floats
    class_weights: Floats  # that the link applies, and that a correction must not undo
    n_rows: int  # so far
    n_labeled: int
    n_fitted_labels: int  # when the views were last built
    seed: int
    reservoir: Reservoir | None

    @classmethod
    def start(
        cls,
        spaces: list[Space],
        is_table: bool,
        class_weights: Floats,
        n_rows: int,
        n_labeled: int,
        seed: int,
    ) -> Self:
        """Only a plain table's rows are kept. A text could be read back from its encoding."""
        means, precisions = zip(*((space.mean, space.precision) for space in spaces), strict=True)
        kept = Reservoir.empty(spaces[0].width) if is_table else None
        return cls(
            means, np.array(precisions), class_weights, n_rows, n_labeled, n_labeled, seed, kept
        )

    def keep(self, encode: Encode, labels: Labels, nbytes: float) -> Self:
        """Return it with a batch added to the reservoir, if there is one."""
        kept, seed = self.reservoir, [self.seed, self.n_rows]
        return replace(self, reservoir=kept and kept.add(encode, labels, nbytes, seed))

    def is_due(self, n_kept_rows: int, n_fitted_rows: int) -> bool:
        """Whether to build the views anew. Fewer rows than last time take twice the labels."""
        growth = GROWTH if 2 * n_kept_rows > n_fitted_rows else 2
        has_grown = n_kept_rows >= GROWTH * n_fitted_rows
        return has_grown or self.n_labeled >= growth * self.n_fitted_labels

    def correct(
        self,
        ensemble: Ensemble,
        encoded: list[Matrix],
        probabilities: Floats,
        labels: Labels,
        n_earlier: int,
    ) -> Ensemble:
        """Fit a logistic regression on top of the ensemble, held more tightly as labels add up."""
        variances = 1 / (1 / FIRST_VARIANCE + INFORMATION * n_earlier / self._widths)
        factors, intercept = variances * self.precisions, INTERCEPT_SHARE * variances.min()
        kernel = np.full((len(probabilities),) * 2, intercept)
        for rows, mean, factor in zip(encoded, self.means, factors, strict=True):
            products, shifts = rows @ rows.T, rows @ mean - mean @ mean / 2
            products = products.toarray() if sp.issparse(products) else products
            kernel += factor * (products - shifts - shifts[:, None])

        # Newton's method, with Böhning's bound of 1/2 on the curvature.
        trust = (labels.weights / labels.weights.max()).clip(1e-6)
        system = cho_factor(kernel + np.diag(2 / trust))
        wanted, logits = np.eye(labels.n_classes)[labels.codes], np.log(probabilities + 1e-12)
        dual = np.zeros_like(logits)
        for _ in range(N_NEWTON_STEPS):
            change = kernel @ dual
            dual = cho_solve(system, change + 2 * (wanted - softmax(logits + change)))

        link = cast(Link, ensemble.link)
        for index, (rows, mean, factor) in enumerate(
            zip(encoded, self.means, factors, strict=True)
        ):
            axes = (rows.T @ single(dual) - np.outer(mean, dual.sum(axis=0))) * (
                factor / link.slope
            )
            ensemble = _add_plane(ensemble, index, single(axes), single(-(mean @ axes)))
        return replace(ensemble, link=link.shifted(intercept * dual.sum(axis=0) / link.slope))

    @property
    def _widths(self) -> Indices:
        return np.array([len(mean) for mean in self.means])


def blank_ensemble(width: int, n_classes: int) -> Ensemble:
    """Return one that gives all classes the same probability."""
    zeros = np.zeros((width + 1, n_classes), np.float32)
    link = Link(1.0, np.zeros(n_classes), np.zeros(n_classes))
    term = Term(Projection(width, zeros[1:], zeros[0]))
    return Ensemble((term,), np.ones(1, np.float32), np.zeros(1, np.int64), link)


def add_classes(ensemble: Ensemble, old_codes: Indices, n_classes: int) -> Ensemble:
    """Move the classes to these codes. The new ones start out less likely than the average."""
    link = cast(Link, ensemble.link)
    offsets, floor = np.full(n_classes, link.offsets.mean() - 1), np.zeros(n_classes)
    offsets[old_codes], floor[old_codes] = link.offsets, link.floor
    terms = tuple(term.times(np.eye(n_classes)[old_codes]) for term in ensemble.terms)
    return replace(ensemble, terms=terms, link=Link(link.slope, offsets, floor))


def join_batches(first: Any, second: Any) -> Any:
    """Return a copy of two batches as one."""
    if sp.issparse(first):
        return sp.vstack([first, sp.csr_array(second)], "csr")
    if isinstance(first, list):
        return first + list(second)
    if not hasattr(first, "iloc"):
        return np.concatenate([first, second.toarray() if sp.issparse(second) else second])
    import pandas as pd

    second = pd.DataFrame(second).set_axis(first.columns, axis=1)
    return pd.concat([first, second], ignore_index=True)


def _add_plane(ensemble: Ensemble, encoding: int, axes: Array, origin: Array) -> Ensemble:
    """Add it to the encoding's linear term if there is one, so that the model does not grow."""
    terms = list(ensemble.terms)
    for index in np.flatnonzero(ensemble.encodings == encoding):
        if type(terms[index]) is Term:
            old, weight = terms[index].projection, ensemble.weights[index]
            axes, origin = old.axes + axes / weight, old.origin + origin / weight
            terms[index] = Term(replace(old, axes=axes, origin=origin))
            return replace(ensemble, terms=tuple(terms))
    index = ensemble.encodings.searchsorted(encoding)
    terms.insert(index, Term(Projection(len(axes), axes, origin)))
    weights = np.insert(ensemble.weights, index, 1)
    return Ensemble(
        tuple(terms), weights, np.insert(ensemble.encodings, index, encoding), ensemble.link
    )
