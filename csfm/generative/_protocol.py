"""What SFMClassifier asks of a generative model."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any, ClassVar, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import sparray, spmatrix
from sklearn.base import BaseEstimator, clone
from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import check_is_fitted

from csfm._base import Codes, Floats, Mask, Matrix, Stored
from csfm._native.risk import MAX_TRIES, Features
from csfm._native.runtime import Context
from csfm.generative._footprint import Footprint

# A table, counts or sequences. Data frames and Dask arrays count as array-like.
Samples: TypeAlias = ArrayLike | sparray | spmatrix | Sequence[str] | Sequence[ArrayLike]


@dataclass(frozen=True, kw_only=True)
class Defaults:
    """What SFMClassifier's arguments are, for one model under one recipe, unless they are given."""

    cost: float = 10
    # Whether the cost grows as the root of (classes - 1), as more classes need finer boundaries.
    scales_cost: bool = False
    loss: str = "gibbs"
    n_restarts: int = 0
    n_rounds: int = 0
    sampler: str = "importance"
    unlabeled_weight: float = 0.3
    # How firmly the predicted class shares are held near the labels'. Where all rows' features
    # point much the same way, naming one class for all is the cheapest way to end disagreement.
    share_stiffness: float = 0
    model_arguments: Mapping[str, object] = field(default_factory=dict)


@dataclass(frozen=True)
class MapChoice(Stored):
    is_raw: bool = False  # the paper's Eq. 5: the raw sufficient statistics of each hidden value
    n_draws: int = 10  # for a raw map whose hidden values can only be drawn
    seed: int = 0

    @property
    def n_vectors(self) -> int:
        """For each row, in a model whose hidden values can only be drawn."""
        return self.n_draws if self.is_raw else 1

    @property
    def n_slots(self) -> int:
        """The most proposals that any sampler holds at once."""
        return max(self.n_draws, 2)


@dataclass(frozen=True)
class Tilt:
    """A tilted E-step; see csfm_tilt in src_c/risk/sampler.h. With u None there is no tilt."""

    u: Floats | None
    codes: Codes | None
    beta: float
    sampler: str
    n_draws: int
    seed: int
    round: int = 0
    max_tries: int = MAX_TRIES
    joint: bool = False
    disagreement_share: float = 0
    keeps_features: bool = False


@dataclass(frozen=True)
class TiltedStep:
    statistics: Any  # for the model's M-step; an array of them adds up over rows
    diagnostics: Floats
    features: Features | None = None  # those of the tilted draws, if the tilt keeps them


class GenerativeModel(Stored, BaseEstimator, ABC):
    """A model of the rows with hidden variables, which owns its feature map.

    ``data`` below is whatever ``_read`` returns. It has ``shape[0]`` rows, and indexing it with
    a slice or with row numbers gives more of its kind. Only ``_fit`` and ``_fix_map`` may be
    given ``Partitions``.
    """

    # By the name of the recipe.
    _defaults: ClassVar[Mapping[str, Defaults]]
    _samplers: ClassVar[tuple[str, ...]] = ("exact", "rejection", "importance")

    @abstractmethod
    def _read(self, X: Any, *, reset: bool) -> Any:
        """Check the arguments and X. With ``reset``, learn its columns or alphabet."""

    @abstractmethod
    def _footprint(self, data: Any, choice: MapChoice | None, n_outputs: int = 1) -> Footprint:
        """The memory needed for these rows: with a feature map, or by the model alone."""

    def _is_empty(self, data: Any) -> Mask:
        """Which rows hold no evidence at all. Their features must be zero."""
        return np.zeros(data.shape[0], dtype=bool)

    def _n_steps(self) -> int:
        """The most that ``_fit`` advances the progress bar."""
        return 0

    @abstractmethod
    def _fit(self, context: Context, data: Any, seed: int) -> None:
        """Fit the model without labels."""

    @abstractmethod
    def _fix_map(self, context: Context, data: Any, choice: MapChoice) -> None:
        """Freeze whatever the feature map takes from the fitted model and its training rows."""

    def _fixed_choice(self) -> MapChoice:
        """What ``_fix_map`` was given, as far as the model's footprint depends on it."""
        return MapChoice()

    @abstractmethod
    def _encode(self, context: Context, data: Any) -> Features:
        """Return the rows' features under the untilted posterior."""

    @abstractmethod
    def _mean_features(self, context: Context, data: Any) -> Matrix:
        """Return each row's expected unit feature vector."""

    @abstractmethod
    def _expect_tilted(self, context: Context, data: Any, features: Any, tilt: Tilt) -> TiltedStep:
        """Run a tilted E-step, given what ``_encode`` last returned."""

    @abstractmethod
    def _maximize(self, context: Context, statistics: Any) -> None:
        """Run the M-step."""

    def _update(self, context: Context, data: Any, n_past_rows: int, seed: int) -> None:
        """Run a step of online EM, in which the parameters as they are stand for the past rows."""

    def _coarsen(self, data: Any) -> Matrix | None:
        """Return the rows, rounded so that a model may keep them; or None if it may not."""
        return None


def is_frozen(model: object) -> bool:
    return isinstance(model, FrozenEstimator)


def copy_model(given: Any) -> GenerativeModel:
    """Return a copy to train: an unfitted one, unless the model is frozen."""
    model = given.estimator if is_frozen(given) else given
    if not isinstance(model, GenerativeModel):
        raise ValueError(
            "model must be csfm.GMMEnsemble(), GMM(), LDA(), HMM() or a CustomModel; "
            f"got {given!r}."
        )
    if is_frozen(given):
        check_is_fitted(model)
    copy: GenerativeModel = deepcopy(model) if is_frozen(given) else clone(model)
    return copy
