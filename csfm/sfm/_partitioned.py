"""SFM's objective and feedback on a Dask array, as sums over its partitions."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from csfm._base import Codes, Floats, Indices, Labels
from csfm._native.risk import Features
from csfm._native.runtime import Context
from csfm.generative import GenerativeModel, Partitions, Task, Tilt, TiltedStep, delay
from csfm.sfm._objective import Objective, weights_of


@dataclass
class _Part:
    """A partition on its worker. Its features are made again if Dask moves it."""

    model: GenerativeModel
    data: Any
    codes: Codes
    weights: Floats | None
    number: int
    features: Features | None = None

    def __reduce__(self) -> tuple[type[Self], tuple[Any, ...]]:
        return type(self), (self.model, self.data, self.codes, self.weights, self.number)

    def __sizeof__(self) -> int:
        """Dask leaves it on its worker only if it knows that moving it is costly."""
        from dask.sizeof import sizeof

        return int(sizeof(self.data))

    @cached_property
    def labeled_rows(self) -> Indices:
        return np.flatnonzero(self.codes >= 0)

    def encode(self, context: Context) -> Features:
        if self.features is None:
            self.features = self.model._encode(context, self.data)
        return self.features


class PartitionedFeatures:
    """Stands in for the rows' features, which stay with each partition."""

    def __init__(self, model: GenerativeModel, data: Partitions, labels: tuple[Any, ...]) -> None:
        import dask

        self._runner = _Runner(model.memory_limit)
        numbers = range(len(data.sizes))
        self._parts = dask.persist(*delay(_make_part, model, (), data.parts, labels, numbers))
        self.shape = data.shape[0], self.run(_count_features)[0]

    def evaluate(self, u: Floats, only_labeled: bool, **terms: Any) -> tuple[float, Floats]:
        # Each part puts in its labels. Measuring u from itself leaves its penalty out of the parts.
        objective = Objective(np.empty(0, np.int32), prior_mean=u, **terms)
        if objective.shares is not None:
            sums = np.sum(self.run(_objective_of, "sum_shares", objective, only_labeled), axis=0)
            objective = replace(objective, predicted_shares=sums)
        parts = self.run(_objective_of, "evaluate", objective, only_labeled)
        values, gradients = zip(*parts, strict=True)
        return sum(values) + float(np.sum(u**2)) / 2, sum(gradients) + u

    def run(self, task: Task, *shared: Any) -> Any:
        import dask

        return dask.compute(*delay(task, self._runner, shared, self._parts))


class PartitionedModel:
    """Stands in for a fitted model, whose training rows are encoded and fed back where they lie."""

    def __init__(self, model: GenerativeModel, data: Partitions, labels: Labels) -> None:
        import dask

        self._model, codes, weights = model, data.split(labels.codes), weights_of(labels)
        parts = zip(
            codes, [None] * len(codes) if weights is None else data.split(weights), strict=True
        )
        # Sent to the workers once, rather than with every task.
        self._labels = dask.persist(*(dask.delayed(part, traverse=False) for part in parts))

    def _encode(self, context: Context, data: Partitions) -> PartitionedFeatures:
        return PartitionedFeatures(self._model, data, self._labels)

    def _expect_tilted(
        self, context: Context, data: Partitions, features: PartitionedFeatures, tilt: Tilt
    ) -> TiltedStep:
        steps = features.run(_tilted_step_of, replace(tilt, codes=None))
        return TiltedStep(
            np.sum([step.statistics for step in steps], axis=0),
            np.sum([step.diagnostics for step in steps], axis=0),
        )


@dataclass
class _Runner:
    """What a task needs in place of the model, which its part holds already."""

    memory_limit: int | str | None


def _make_part(model: Any, context: Context, data: Any, labels: Any, number: int) -> _Part:
    return _Part(model, data, labels[0], labels[1], number)


def _count_features(runner: _Runner, context: Context, part: _Part) -> int:
    return part.encode(context).shape[1]


def _objective_of(
    runner: _Runner,
    context: Context,
    part: _Part,
    method: str,
    terms: Objective,
    only_labeled: bool,
) -> Any:
    rows = part.labeled_rows if only_labeled else None
    objective = replace(terms, codes=part.codes, weights=part.weights, rows=rows)
    return getattr(part.encode(context), method)(context, objective, terms.prior_mean)


def _tilted_step_of(runner: _Runner, context: Context, part: _Part, tilt: Tilt) -> TiltedStep:
    # Rows are numbered within their partition, so each partition needs streams of its own.
    tilt = replace(tilt, codes=part.codes, seed=tilt.seed + (part.number << 32))
    return part.model._expect_tilted(context, part.data, part.encode(context), tilt)
