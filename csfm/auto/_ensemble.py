"""The fitted predictor: a weighted sum of the views' terms, and a link to probabilities."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from csfm._base import Array, Floats, Indices, Matrix, Stored
from csfm._native.runtime import Context
from csfm.auto._calibration import Link
from csfm.auto._label_sets import SetLink
from csfm.auto._terms import Term


@dataclass(frozen=True)
class Ensemble(Stored):
    terms: tuple[Term, ...]
    weights: Array  # With several labels a row, a term has one for each class.
    encodings: Indices  # that each term reads, rising
    link: Link | SetLink

    @property
    def n_classes(self) -> int:
        return len(self.link.offsets)

    def probabilities(self, context: Context, encode: Callable[[int], Matrix]) -> Floats:
        """`encode` gives the rows in an encoding. Only those that have weight are asked for."""

        def each_term() -> Iterable[Array]:
            for encoding in np.unique(self.encodings):
                rows = encode(int(encoding))
                for index in np.flatnonzero(self.encodings == encoding):
                    yield self.terms[index](context, rows)

        return self.link(context, weighted_sum(self.weights, each_term()))


def weighted_sum(weights: Array, scores: Iterable[Array]) -> Array:
    return np.asarray(sum(weight * part for weight, part in zip(weights, scores, strict=True)))
