"""From format version 2: margin."""

from collections.abc import Callable

from csfm._base.state import State

MIGRATIONS: dict[str, Callable[[State], State]] = {}
