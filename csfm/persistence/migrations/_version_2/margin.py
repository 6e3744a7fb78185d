"""From format version 2: margin."""

from collections.abc import Callable

from csfm._base import State


def _read_rows_as_given(state: State) -> State:
    return state | {"idf_": None} if "functions_" in state else state


MIGRATIONS: dict[str, Callable[[State], State]] = dict.fromkeys(
    ("MarginClassifier", "TransductiveClassifier", "EfficientMarginClassifier"), _read_rows_as_given
)
