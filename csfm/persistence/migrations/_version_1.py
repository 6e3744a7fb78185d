"""From format version 1, which stored each object's attributes as they were in memory."""

from collections.abc import Callable

import numpy as np

from csfm._base import State


def _renaming(**names: str) -> Callable[[State], State]:
    return lambda state: {names.get(name, name): value for name, value in state.items()}


def _margin_classifier(state: State) -> State:
    """Every fitted model was one against the rest."""
    return state | {"link_": "sigmoid"} if "slope_" in state else state


def _sfm_classifier(state: State) -> State:
    """It held a model, weights and a history together for each problem."""
    state = _renaming(_shares="class_shares_")(state)
    state.pop("_map_choice", None)
    if problems := state.pop("_machines", None):
        state["models_"] = [problem.model for problem in problems]
        state["histories_"] = [problem.history for problem in problems]
        state["coef_"] = np.hstack([problem.u for problem in problems]).T
    return state


def _auto_classifier(state: State) -> State:
    from csfm.persistence._schema import record_of
    from csfm.persistence.migrations._auto_1 import Interpolant, LandmarkReport

    if "_extension" not in state:
        return state
    state = dict(state)
    extension, report = dict(vars(state.pop("_extension"))), vars(state.pop("_report"))
    fields = vars(extension.pop("place")) | extension | {"n_labeled": report["n_labeled"]}
    state["encoder"] = state.pop("_encoder")
    state["ensemble"] = Interpolant(state.pop("_encoding"), **fields)
    state["diagnostics"] = LandmarkReport(landmarks=fields["landmarks"], **report)
    for part in (state["ensemble"], state["diagnostics"]):
        record = record_of(type(part))
        assert record is not None
        record.check(dict(vars(part)))
    return state


MIGRATIONS = {
    "MarginClassifier": _margin_classifier,
    "TransductiveClassifier": _margin_classifier,
    "EfficientMarginClassifier": _margin_classifier,
    "GMM": _renaming(_mixture="mixture", _map="feature_map"),
    "LDA": _renaming(_map="feature_map", _choice="map_choice"),
    "HMM": _renaming(_map="feature_map", _choice="map_choice"),
    "gmm.MixtureMap": _renaming(is_paper="has_log_posterior"),
    "lda.TopicMap": _renaming(is_paper="is_raw"),
    "sfm.MapChoice": _renaming(is_paper="is_raw"),
    "SFMClassifier": _sfm_classifier,
    "MAPClassifier": _renaming(_log_prior="log_prior"),
    "AutoClassifier": _auto_classifier,
}
