"""The votes of a fitted SFMClassifier, computed from its public attributes."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from csfm._base import Floats
from csfm._native import risk
from csfm._native.runtime import Context
from csfm.generative import GenerativeModel, RowBytes, row_blocks


@dataclass(frozen=True)
class Voters:
    """One model with its weights or, for one class against the rest, one for each class."""

    models: list[GenerativeModel]
    means: list[Floats]  # of the weights, each features x outputs
    class_shares: Floats

    @classmethod
    def of(cls, classifier: Any) -> Self:
        parts = np.split(classifier.coef_, len(classifier.models_))
        means = [np.ascontiguousarray(part.T) for part in parts]
        return cls(classifier.models_, means, classifier.class_shares_)

    def blocks(self, context: Context, data: Any, *, written_out: bool = False) -> Iterator[Any]:
        """Cut the rows into blocks that can be voted on, or written out, within the limit."""
        model, n_outputs = self.models[0], self.means[0].shape[1]
        footprint = model._footprint(data, model._fixed_choice(), n_outputs)
        extra = RowBytes(32 * len(self.class_shares))
        for _ in self.models if written_out else ():
            extra += footprint.written_out
        vote_bytes = risk.vote_bytes(data.shape[0], footprint.shape, n_outputs)
        return row_blocks(data, footprint, context.memory_limit, extra, vote_bytes)

    def probabilities(
        self, context: Context, data: Any, features: Iterable[risk.Features] = ()
    ) -> Floats:
        """The rows' features under each model may be given."""
        features = iter(features or (model._encode(context, data) for model in self.models))
        votes = [next(features).vote(context, u) for u in self.means]
        probabilities = votes[0]
        if len(votes) > 1:
            probabilities = np.column_stack([vote[:, 1] for vote in votes])
            probabilities /= probabilities.sum(axis=1, keepdims=True)
        # A single class is trained as the first of two.
        probabilities = probabilities if len(self.class_shares) > 1 else np.ones((data.shape[0], 1))
        probabilities[self.models[0]._is_empty(data)] = self.class_shares
        return probabilities


def as_coef(means: list[Floats]) -> Floats:
    """Return the weights as ``coef_`` has them. A view spares each prediction a transposition."""
    return means[0].T if len(means) == 1 else np.vstack([u.T for u in means])
