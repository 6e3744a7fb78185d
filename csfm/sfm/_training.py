"""Training the classifier on a fitted generative model: the Python side of src_c/risk/train.h."""

from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from csfm._base import (
    FitWarning,
    Floats,
    Labels,
    Plan,
    Stored,
    draw_seed,
    subsample_unlabeled,
    warn,
)
from csfm._native import risk
from csfm._native.runtime import Context
from csfm.generative import GenerativeModel, Partitions, Tilt
from csfm.sfm._objective import weights_of
from csfm.sfm._partitioned import PartitionedFeatures, PartitionedModel
from csfm.sfm._recipes import Settings

# At the paper's beta, a row that fails 10 tries mostly fails thousands.
MAX_STEEP_TRIES = 10


@dataclass(frozen=True)
class Round(Stored):
    """The state after one round. Figures that the round's sampler lacks are None."""

    objective: float
    n_proposed: int | None = None
    acceptance_rate: float | None = None
    n_capped_rows: int | None = None
    effective_sample_size: float | None = None  # the mean over rows

    @classmethod
    def of(cls, objective: float, diagnostics: list[float], sampler: str, n_rows: int) -> Self:
        n_proposed, n_accepted, n_capped_rows, effective_size = diagnostics
        if sampler == "exact" or n_proposed == 0:
            return cls(objective)
        if sampler == "rejection":
            return cls(objective, int(n_proposed), n_accepted / n_proposed, int(n_capped_rows))
        return cls(objective, int(n_proposed), effective_sample_size=effective_size / n_rows)


class GibbsClassifier(NamedTuple):
    """It draws weights from N(u, I), and a hidden value from the model's posterior."""

    model: GenerativeModel
    u: Floats  # features x outputs
    history: list[Round]
    mean_features: Floats  # of the labeled rows; zeros if they lie in partitions
    features: risk.Features | None = None  # of the training rows, if they are at hand


class _EncodedModel:
    """A model with its training rows' features, as csfm_train calls on it."""

    def __init__(
        self,
        context: Context,
        model: GenerativeModel,
        data: Any,
        labels: Labels,
        settings: Settings,
        seed: int,
    ) -> None:
        self._context, self._data, self._tilt = context, data, (labels, settings, seed)
        self._is_partitioned, self._may_undo = (
            isinstance(data, Partitions),
            settings.stops_without_gain,
        )
        self._encoder: Any = (
            PartitionedModel(model, data, labels) if self._is_partitioned else model
        )
        self.model = self.model_before = model
        self.encoded: risk.Features | PartitionedFeatures = self._encoder._encode(context, data)
        self.tilted: risk.Features | None = None

    @property
    def features(self) -> Any:
        return None if self._is_partitioned else self.encoded

    @property
    def evaluate(self) -> Any:
        return self.encoded.evaluate

    def feed_back(self, u: Floats, number: int) -> Floats:
        if self._may_undo:
            self.model_before = deepcopy(self.model)
        self.tilted, tilt = None, tilt_of(u, *self._tilt, number)
        step = self._encoder._expect_tilted(self._context, self._data, self.encoded, tilt)
        self.model._maximize(self._context, step.statistics)
        del self.encoded  # so that two encodings are not held at once
        self.encoded, self.tilted = self._encoder._encode(self._context, self._data), step.features
        return np.asarray(step.diagnostics)


def training_rows(data: Any, labels: Labels, plan: Plan, seed: int) -> tuple[Any, Labels]:
    """Leave out the rows that the plan has no room for, and those of no weight."""
    if plan.n_rows == data.shape[0] and labels.weights.all():
        return data, labels
    rows = subsample_unlabeled(labels, plan.n_rows, seed)
    rows = rows[labels.weights[rows] > 0]
    return data[rows], labels.take(rows)


def fit_and_train(
    context: Context,
    model: GenerativeModel,
    data: Any,
    labels: Labels,
    settings: Settings,
    seed: int,
) -> list[GibbsClassifier]:
    """Fit the generative model, unless it is frozen, and then the weights of each problem."""
    if not settings.is_frozen:
        model_state = getattr(model, "random_state", None)
        model._fit(context, data, seed if model_state is None else draw_seed(model_state))
    model._fix_map(context, data, settings.map_choice(seed))
    if settings.n_problems(labels.n_classes) == 1:
        return [train(context, model, data, labels, settings, seed)]
    problems = (_against_rest(labels, code) for code in range(labels.n_classes))
    return [
        train(context, deepcopy(model), data, problem, settings, seed)._replace(features=None)
        for problem in problems
    ]


def _against_rest(labels: Labels, code: int) -> Labels:
    prior = labels.prior
    return replace(
        labels,
        classes=np.array([False, True]),
        codes=np.where(labels.is_labeled, labels.codes == code, labels.codes),
        prior=None if prior is None else np.array([1 - prior[code], prior[code]]),
    )


def train(
    context: Context,
    model: GenerativeModel,
    data: Any,
    labels: Labels,
    settings: Settings,
    seed: int,
    start: Floats | None = None,
    prior: tuple[Floats | None, Floats | None] = (None, None),
) -> GibbsClassifier:
    """Fit u on the features of a model whose map is fixed, then feed u back into the model.

    ``prior`` is that on u: the mean and the directions of csfm_prior.
    """
    rows = _EncodedModel(context, model, data, labels, settings, seed)
    n_outputs = 1 if labels.n_classes <= 2 else labels.n_classes
    u = np.zeros((rows.encoded.shape[1], n_outputs)) if start is None else start.copy(order="C")
    targets = labels.codes, weights_of(labels), labels.prior
    records, mean_features, converged, is_undone = risk.train(
        context, rows, targets, settings, seed, u, prior
    )
    if not converged:
        warn(
            f"SFM's weights had not converged after {risk.MAX_ITERATIONS} iterations; lower C.",
            FitWarning,
        )
    history = [Round.of(*record, settings.sampler, len(labels.codes)) for record in records]
    if is_undone:
        return GibbsClassifier(rows.model_before, u, history, mean_features)
    return GibbsClassifier(model, u, history, mean_features, rows.features)


def tilt_of(u: Floats, labels: Labels, settings: Settings, seed: int, number: int) -> Tilt:
    n_rows = len(labels.codes)
    return Tilt(
        u,
        labels.codes,
        2 * settings.cost * n_rows if settings.beta is None else settings.beta,
        settings.sampler,
        settings.n_draws,
        seed,
        number,
        MAX_STEEP_TRIES if settings.beta is None else risk.MAX_TRIES,
        joint=settings.recipe.tilts_by_joint_error,
        disagreement_share=labels.n_labeled / n_rows,
        keeps_features=settings.recipe.trains_on_tilted_features,
    )
