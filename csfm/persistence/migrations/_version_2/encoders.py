"""From format version 2: encoders."""

from collections.abc import Callable

from csfm._base.state import State

MIGRATIONS: dict[str, Callable[[State], State]] = {
    "encoders.ProseEncoder": lambda state: state | {"reads_whole": False},
}
