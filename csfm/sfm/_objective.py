"""The terms of the objective J(u), as the core takes them."""

from dataclasses import dataclass

import numpy as np

from csfm._base import Codes, Floats, Indices, Labels


@dataclass(frozen=True)
class Objective:
    """csfm_objective in src_c/risk/objective.h."""

    codes: Codes
    labeled_cost: float
    loss: str = "gibbs"
    weights: Floats | None = None
    rows: Indices | None = None
    disagreement_cost: float = 0
    share_cost: float = 0
    shares: Floats | None = None
    predicted_shares: Floats | None = None
    prior_mean: Floats | None = None
    prior_directions: Floats | None = None


def weights_of(labels: Labels) -> Floats | None:
    """None stands for the default weights, which take no memory."""
    return (
        None
        if labels.weights.strides == (0,) and labels.weights[0] == 1
        else np.ascontiguousarray(labels.weights)
    )
