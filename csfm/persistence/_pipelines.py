"""What a model file holds of scikit-learn's: a few classes, and requests for metadata."""

import re
from typing import Any

from sklearn import config_context
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from csfm._base import State

_SCALER_FIELDS = (
    *("with_mean", "with_std", "mean_", "scale_", "var_", "n_samples_seen_"),
    *("n_features_in_", "feature_names_in_"),
)


def export_foreign(estimator: Any) -> State:
    if isinstance(estimator, FrozenEstimator):
        return {"estimator": estimator.estimator}
    if isinstance(estimator, Pipeline):
        steps = estimator.steps
        return {"names": [name for name, _ in steps], "steps": [step for _, step in steps]}
    fields = {name: value for name, value in vars(estimator).items() if name in _SCALER_FIELDS}
    # scikit-learn has no public way to read what `set_output` was told.
    container = getattr(estimator, "_sklearn_output_config", {}).get("transform")
    return fields | ({"output": container} if container else {})


def import_foreign(cls: type, state: State) -> Any:
    if cls is FrozenEstimator:
        if not hasattr(state["estimator"], "fit"):
            raise ValueError("what its FrozenEstimator holds is no estimator")
        return FrozenEstimator(state["estimator"])
    if cls is Pipeline:
        if not all(isinstance(s, str | None) or hasattr(s, "fit") for s in state["steps"]):
            raise ValueError("a step of its Pipeline is no estimator")
        return Pipeline(list(zip(state["names"], state["steps"], strict=True)))
    scaler = StandardScaler().set_output(transform=state.pop("output", None))
    vars(scaler).update(state)
    return scaler


def export_requests(estimator: Any) -> State:
    """Return what ``set_fit_request`` and its like were told, by method."""
    if (requests := getattr(estimator, "_metadata_request", None)) is None:
        return {}
    methods = re.findall(r"\bset_(\w+)_request\b", " ".join(dir(estimator)))
    return {method: dict(getattr(requests, method).requests) for method in methods}


def import_requests(estimator: Any, requests: State) -> Any:
    with config_context(enable_metadata_routing=True):
        for method, aliases in requests.items():
            getattr(estimator, f"set_{method}_request")(**aliases)
    return estimator
