"""The two recipes, and SFMClassifier's arguments with its recipe's choices filled in."""

import math
from dataclasses import dataclass
from typing import Any

from csfm._base import check_choice, check_integer, check_number
from csfm.generative import GMM, MAX_DRAWS, GenerativeModel, GMMEnsemble, MapChoice, is_frozen

# Larger costs would overflow the objective's sums.
MAX_COST = 1e12
# What a model that has no feedback by default gets when a sampler or a tilt is named.
ASKED_ROUNDS = 5


@dataclass(frozen=True)
class Recipe:
    """The choices that do not depend on the model. Each model's ``_defaults`` has the others."""

    table_models: tuple[type[GenerativeModel], ...]  # for model=None: the first that fits in memory
    has_raw_features: bool
    beta: float | None  # None stands for 2 C m
    tilts_by_joint_error: bool
    trains_on_tilted_features: bool
    stops_without_gain: bool
    is_one_against_rest: bool
    fits_on_partitions: bool


RECIPES = {
    "default": Recipe(
        table_models=(GMMEnsemble, GMM),
        has_raw_features=False,
        beta=3,
        tilts_by_joint_error=False,
        trains_on_tilted_features=False,
        stops_without_gain=False,
        is_one_against_rest=False,
        fits_on_partitions=True,
    ),
    "paper": Recipe(
        table_models=(GMM,),
        has_raw_features=True,
        beta=None,
        tilts_by_joint_error=True,
        trains_on_tilted_features=True,
        stops_without_gain=True,
        is_one_against_rest=True,
        fits_on_partitions=False,
    ),
}


@dataclass(frozen=True)
class Settings:
    recipe: Recipe
    cost: float
    loss: str
    sampler: str
    n_draws: int
    beta: float | None
    n_rounds: int
    stops_without_gain: bool
    unlabeled_weight: float
    share_stiffness: float
    n_restarts: int
    is_frozen: bool  # whether the model is fitted already, and stays as it is

    def n_problems(self, n_classes: int) -> int:
        return n_classes if self.recipe.is_one_against_rest and n_classes > 2 else 1

    def map_choice(self, seed: int = 0) -> MapChoice:
        return MapChoice(self.recipe.has_raw_features, self.n_draws, seed)


def read_recipe(name: str) -> Recipe:
    check_choice("recipe", name, RECIPES)
    return RECIPES[name]


def read_settings(classifier: Any, model: GenerativeModel, n_classes: int = 2) -> Settings:
    """Also give the model the arguments that the recipe prescribes."""
    recipe, kind = read_recipe(classifier.recipe), type(model).__name__
    check_choice(f"recipe, for {kind},", classifier.recipe, model._defaults)
    check_choice("loss", classifier.loss, ("auto", "gibbs", "convex", "joint"))
    check_choice(f"sampler, for {kind},", classifier.sampler, ("auto", *model._samplers))
    defaults = model._defaults[classifier.recipe]
    model.set_params(**defaults.model_arguments)

    def given_or(name: str, default: object) -> Any:
        value = getattr(classifier, name)
        return default if value is None or (isinstance(value, str) and value == "auto") else value

    beta, n_rounds = given_or("beta", recipe.beta), defaults.n_rounds
    if classifier.model is None and (classifier.sampler != "auto" or classifier.beta is not None):
        n_rounds = n_rounds or ASKED_ROUNDS
    if is_frozen(classifier.model):
        if classifier.n_rounds:
            raise ValueError("n_rounds must be 0 with a frozen model, which feedback would change.")
        n_rounds = 0
    cost = (
        defaults.cost * math.sqrt(max(n_classes - 1, 1)) if defaults.scales_cost else defaults.cost
    )
    return Settings(
        recipe,
        _check_cost("C", given_or("C", cost), zero_allowed=False),
        given_or("loss", defaults.loss),
        given_or("sampler", defaults.sampler),
        check_integer("n_draws", classifier.n_draws, 1, MAX_DRAWS),
        None if beta is None else _check_cost("beta", beta),
        check_integer("n_rounds", given_or("n_rounds", n_rounds), 0),
        recipe.stops_without_gain and classifier.n_rounds is None,
        _check_cost("unlabeled_weight", given_or("unlabeled_weight", defaults.unlabeled_weight)),
        defaults.share_stiffness,
        check_integer("n_restarts", given_or("n_restarts", defaults.n_restarts), 0),
        is_frozen(classifier.model),
    )


def _check_cost(name: str, value: object, *, zero_allowed: bool = True) -> float:
    number = check_number(name, value, zero_allowed=zero_allowed)
    if number > MAX_COST:
        raise ValueError(f"{name} must be at most {MAX_COST:g}; got {value!r}.")
    return number
