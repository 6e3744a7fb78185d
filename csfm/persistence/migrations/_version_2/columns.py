"""From format version 2, in which an encoder's quantiles served to notice other units."""

from collections.abc import Callable

import numpy as np

from csfm._base import MAX_COLUMNS, ColumnProfile, State


def then_add_profile(step: Callable[[State], State] | None) -> Callable[[State], State]:
    return lambda state: _add_profile(step(state) if step else state)


def _add_profile(state: State) -> State:
    encoder = state.get("encoder")
    columns = getattr(getattr(encoder, "table", encoder), "columns", ())
    if not 0 < len(columns) <= MAX_COLUMNS:
        return state
    is_number = np.array([column.kind == "number" for column in columns])
    cells = np.full((128, len(columns)), np.nan)
    for index in np.flatnonzero(is_number):
        n_filled = 64 if columns[index].has_gaps else 128
        levels = np.linspace(0, 1, n_filled)
        cells[:n_filled, index] = np.interp(levels, columns[index].ranks, columns[index].knots)
    return state | {"column_profile_": ColumnProfile.measure(cells, is_number)}
