"""The classes: their names and weights, and those that only a name or a guess brings in."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, TypeAlias

import numpy as np

from csfm._base import (
    Array,
    Floats,
    Labels,
    check_number,
    find_unlabeled,
    read_labels,
    read_weights,
)
from csfm.auto._sources import SourceColumns
from csfm.encoders import EncodingSpec

ClassNames: TypeAlias = bool | Sequence[str] | Mapping[Any, str]


def read_named_labels(
    estimator: Any,
    spec: EncodingSpec,
    answers: SourceColumns | None,
    y: Any,
    n_rows: int,
    sample_weight: Any,
) -> tuple[Labels, list[str] | None]:
    """Return the labels, and the words for each of their classes if the names count."""
    if is_named(estimator) and "prose" not in spec.kinds and not answers:
        raise ValueError("class_names is for prose, and X has none.")
    y = np.full(n_rows, None) if y is None else y
    values, is_unlabeled, marker = find_unlabeled(y, n_rows, estimator.unlabeled)
    given = _as_dict(estimator.class_names, values[~is_unlabeled]) if is_named(estimator) else {}
    known = list(dict.fromkeys([*values[~is_unlabeled].tolist(), *given]))
    known = [name.item() if isinstance(name, np.generic) else name for name in known]
    if answers and not given:
        known += answers.new_classes(known, int(np.count_nonzero(~is_unlabeled)))
        if len(known) < 2:
            raise ValueError(f"The labels and the guesses name fewer than two classes: {known}.")
    if is_unlabeled.all() and len(known) < 2:
        raise ValueError("With no labels, class_names must be a list or a dict of the classes.")

    # One more label for each class lets read_labels know of them all.
    labeled = np.where(is_unlabeled, np.array(None), values.astype(object))
    extended = np.append(labeled, np.array(known, dtype=object))
    weights = np.append(read_weights(sample_weight, n_rows), np.ones(len(known)))
    labels = read_labels(extended, len(extended), None, weights, estimator.class_prior)
    labels = replace(labels, codes=labels.codes[:n_rows], weights=weights[:n_rows], marker=marker)
    if not is_named(estimator) or "prose" not in spec.kinds:
        return labels, None
    classes = labels.classes.tolist()
    if nameless := [c for c in classes if c not in given and not isinstance(c, str)]:
        raise ValueError(f"class_names must say in words what the class {nameless[0]!r} is.")
    return labels, [_as_words(given.get(c, c)) for c in classes]


def is_named(estimator: Any) -> bool:
    return estimator.class_names is not False and estimator.class_names is not None


def read_class_weight(class_weight: Any, classes: Array) -> Floats | Literal["balanced"] | None:
    if class_weight is None:
        return None
    if isinstance(class_weight, str) and class_weight == "balanced":
        return "balanced"
    if not isinstance(class_weight, Mapping):
        raise ValueError(f"class_weight must be None, 'balanced' or a dict; got {class_weight!r}.")
    names = classes.tolist()
    unknown = [name for name in class_weight if name not in names]
    # As in scikit-learn, a fold may lack a class, so long as all that it has are named.
    if unknown and not all(name in class_weight for name in names):
        raise ValueError(f"class_weight names {unknown[0]!r}, but the classes are {names}.")
    weights = [
        check_number(f"class_weight[{c!r}]", class_weight.get(c, 1), zero_allowed=True)
        for c in names
    ]
    if not any(weights):
        raise ValueError("class_weight is zero for every class.")
    return np.array(weights)


def _as_dict(class_names: Any, labeled: Array) -> dict[Any, str]:
    if isinstance(class_names, bool | np.bool_):
        return {}
    listed = class_names.values() if isinstance(class_names, Mapping) else class_names
    texts = list(listed) if np.iterable(listed) and not isinstance(listed, str) else []
    if not (texts and all(isinstance(text, str) and text.strip() for text in texts)):
        raise ValueError(
            "class_names must be True, False, a list of names or a dict from each class to its "
            f"name; got {class_names!r:.60}."
        )
    if isinstance(class_names, Mapping):
        return dict(class_names)
    if len(labeled) == 0 or isinstance(labeled[0], str):
        return {str(text): str(text) for text in texts}
    return dict(enumerate(texts))


def _as_words(name: str) -> str:
    """Write card_arrival and CardArrival as people would."""
    return re.sub(r"_+|(?<=[a-z])(?=[A-Z][a-z])", " ", name).strip() or name
