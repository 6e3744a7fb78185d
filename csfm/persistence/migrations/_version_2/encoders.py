"""From format version 2: encoders."""

from collections.abc import Callable

import numpy as np

from csfm._base import State

# Each deep image was stretched from 0 to its brightest level.
LEVELS = (0.0, np.inf)
# It was not recorded. With this, a batch of unknown categories is named, and one row is not.
RARE_SHARE = 0.1


def _time_column(state: State) -> State:
    """A format was one of strptime's, which dropped the time of day."""
    date_format = state["date_format"]
    if is_pattern := date_format is not None and "%" in date_format:
        date_format = "dmy" if date_format.startswith("%d") else "mdy"
    return state | {"date_format": date_format, "with_clock": not is_pattern, "skips_words": False}


MIGRATIONS: dict[str, Callable[[State], State]] = {
    "auto.SequenceEncoder": lambda state: state | {"forward_kmers": np.empty(0, np.int64)},
    "auto.TextColumn": lambda state: state | {"rare_share": RARE_SHARE},
    "encoders.CategoryColumn": lambda state: state | {"rare_share": RARE_SHARE},
    "encoders.Pixels": lambda state: state | {"levels": LEVELS},
    "encoders.Pretrained": lambda state: state | {"levels": LEVELS, "reads_whole": False},
    "encoders.ProseEncoder": lambda state: state | {"reads_whole": False},
    "encoders.TimeColumn": _time_column,
    "encoders.Vocabulary": lambda state: state | {"length": 1.0},
}
