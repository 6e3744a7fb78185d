"""Finding out how a fitted model, or a Pipeline that ends in one, reads its columns."""

from typing import Any

import pandas as pd
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from csfm.auto import find_guess_columns
from csfm.encoders import LEFT_OUT, Pretrained, TableEncoder, list_models


def find_kinds(model: Any, table: pd.DataFrame, is_list: bool) -> dict[Any, str]:
    """Return the kind of each column that the model uses."""
    return _find_features(model, table, is_list) | _find_guesses(model, table)


def _find_features(model: Any, table: pd.DataFrame, is_list: bool) -> dict[Any, str]:
    """The kinds are the teacher's if it names these columns, and are otherwise worked out anew."""
    kinds = find_attribute(model, "column_kinds_") or {}
    if not isinstance(table.columns[0], str) and len(kinds) == table.shape[1]:
        kinds = dict(enumerate(kinds.values()))
    used = {key: kind for key, kind in kinds.items() if kind not in LEFT_OUT}
    if is_list and len(used) == 1:
        return {0: next(iter(used.values()))}
    if used and used.keys() <= set(table.columns):
        return used
    if hasattr(model, "feature_names_in_") and set(model.feature_names_in_) <= set(table.columns):
        table = table[list(model.feature_names_in_)]
    if is_list and table[0].dtype.kind == "O":
        return {0: "prose" if table[0].str.contains(" ").any() else "sequence"}
    if all(dtype.kind in "biuf" for dtype in table.dtypes):
        return dict.fromkeys(table.columns, "number")
    kinds = TableEncoder().fit(table).column_kinds_
    return {key: kind for key, kind in kinds.items() if kind not in LEFT_OUT}


def _find_guesses(model: Any, table: pd.DataFrame) -> dict[Any, str]:
    """Other sources' answers are categories to the student, and their confidence is a number."""
    pairs = find_guess_columns(find_attribute(model, "guesses"), table)
    confidences = {table.columns[index]: "number" for index in pairs.values() if index >= 0}
    return dict.fromkeys(table.columns[list(pairs)], "category") | confidences


def find_embedders(model: Any, kinds: dict[Any, str]) -> dict[Any, list[Pretrained]]:
    embedders = {}
    for key, kind in kinds.items():
        if kind in ("prose", "image"):
            medium: Any = "text" if kind == "prose" else "image"
            named = list_models(f"{medium}_model", find_attribute(model, f"{medium}_model"))
            if named:
                embedders[key] = [Pretrained.find(medium, name) for name in named]
            elif kind == "image":
                raise ValueError(
                    "Only csfm can read images without a pretrained model. Fit with image_model, "
                    "and the distilled model takes its embeddings."
                )
    return embedders


def takes_gaps(model: Any) -> bool:
    if find_attribute(model, "column_kinds_") or not hasattr(model, "__sklearn_tags__"):
        return bool(find_attribute(model, "column_kinds_"))
    return bool(get_tags(model).input_tags.allow_nan)


def find_attribute(model: Any, name: str) -> Any:
    """Return it from the first step that has it, or None."""
    if not isinstance(model, Pipeline):
        return getattr(model, name, None)
    found = (find_attribute(step, name) for _, step in model.steps)
    return next((value for value in found if value is not None), None)
