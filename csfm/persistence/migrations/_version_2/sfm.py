"""From format version 2: sfm."""

from collections.abc import Callable

from csfm._base import State

MIGRATIONS: dict[str, Callable[[State], State]] = {}
