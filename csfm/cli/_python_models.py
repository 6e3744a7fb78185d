"""Working out how to read a file for a model that was saved from Python."""

from typing import Any

import pandas as pd

from csfm.auto import find_guess_columns
from csfm.cli._methods import steps_of
from csfm.datasets import IN_SECONDS, NUMBER, Feature, Layout
from csfm.encoders import LEFT_OUT
from csfm.io import Source


def infer_layout(estimator: Any, source: Source, *, counts_from_one: bool) -> Layout:
    """Columns are matched by name if the fit saw names, and otherwise by position."""
    first = steps_of(estimator)[0]
    kinds = getattr(first, "column_kinds_", {})
    n_columns = getattr(first, "n_features_in_", None)
    if n_columns is None and not kinds:
        return Layout("sequences")
    if n_columns is None:
        return Layout("table", [Feature(_only_column(source), kinds[0])])
    if source.kind == "sparse":
        return Layout("sparse", indices=(int(counts_from_one), n_columns + counts_from_one))
    if hasattr(first, "feature_names_in_"):
        named = kinds or dict.fromkeys(first.feature_names_in_, NUMBER)
        named = named | _guess_kinds(first, source)
        used = [(name, kind) for name, kind in named.items() if kind not in LEFT_OUT]
    else:
        names = _first_columns(source, n_columns)
        used = list(zip(names, kinds.values() or [NUMBER] * n_columns, strict=True))
    seconds = (NUMBER, "duration")
    return Layout("table", [Feature(n + IN_SECONDS * (k in seconds), k) for n, k in used])


def _guess_kinds(estimator: Any, source: Source) -> dict[str, str]:
    """Return those of the file's columns that hold other sources' answers, or their confidence."""
    names = estimator.feature_names_in_
    pairs = find_guess_columns(getattr(estimator, "guesses", None), pd.DataFrame(columns=names))
    kinds = {names[index]: "category" for index in pairs}
    kinds |= {names[index]: NUMBER for index in pairs.values() if index >= 0}
    return {name: kind for name, kind in kinds.items() if name in source.names}


def _without_labels(source: Source) -> list[str]:
    names = enumerate(source.names)
    return [n for index, n in names if index != source.label_index and n not in source.left_out]


def _only_column(source: Source) -> str:
    """Return the column for a model of a list of texts or images."""
    names = _without_labels(source)
    known = [name for name in names if name.lower() in ("text", "image")]
    if len(found := known or names) != 1:
        raise ValueError(
            "The model was fitted to a list, so it needs a folder, a file of one column, or a "
            "column named text or image."
        )
    return found[0]


def _first_columns(source: Source, count: int) -> list[str]:
    names = _without_labels(source)
    if source.kind == "table" and len(names) not in (count, count + 1):
        raise ValueError(
            f"The model was fitted to {count} columns without names, which are matched by "
            f"position, and this file has {len(names)}."
        )
    return names[:count] if source.kind == "table" else [""] * count
