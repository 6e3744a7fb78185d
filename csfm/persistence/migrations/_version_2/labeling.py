"""From format version 2: a labeler's answers become the events of a project."""

import json
from collections.abc import Callable
from typing import Any

import numpy as np

from csfm._base import State, Stored


class Answers(Stored):
    """Holds the fields that the schema names."""


class Audit(Stored):
    """Holds the fields that the schema names."""


def _migrate_labeler(state: State) -> State:
    answers, fitted_codes = state.pop("answers"), state.pop("fitted_codes")
    codes, classes, audit = answers.codes, list(answers.classes), answers.audit
    events: list[tuple[str, dict[str, Any]]] = [("class", {"name": name}) for name in classes]
    rows = np.flatnonzero(codes >= 0)
    rows = rows[np.argsort(answers.turns[rows], kind="stable")]
    is_initial = answers.turns[rows] < answers.n_initial
    for kind, part in (("data", rows[is_initial]), ("answer", rows[~is_initial])):
        events.append((kind, {"rows": part, "labels": [classes[code] for code in codes[part]]}))
    training = codes.copy()
    if audit is None:
        events.append(("end_audit", {"n_audits": answers.n_audits}))
    else:
        training[audit.drawn] = -1
        is_stale = not np.array_equal(training, answers.frozen_codes)
        events.append(
            ("audit", vars(audit) | {"labels": classes, "delta": 0.05, "is_stale": is_stale})
        )
    events.append(("skip", {"rows": np.flatnonzero(answers.is_skipped)}))
    return state | {
        "author": None,
        "overlap": 0.0,
        "multi_label": False,
        "numbers": None,
        "fitted": state["fitted"] if np.array_equal(training, fitted_codes) else None,
        # The first event, which names the rows, is made when X is at hand.
        "events": [
            (number, 0.0, "(data)" if kind == "data" else "(earlier)", kind, _as_json(fields))
            for number, (kind, fields) in enumerate(events, 2)
        ],
    }


def _as_json(fields: dict[str, Any]) -> str:
    return json.dumps(fields, default=lambda values: values.tolist())


MIGRATIONS: dict[str, Callable[[State], State]] = {"Labeler": _migrate_labeler}
