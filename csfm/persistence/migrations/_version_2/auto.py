"""From format version 2: auto."""

from collections.abc import Callable

from csfm._base import State


def _diagnostics(state: State) -> State:
    """The comparison with a model of the labels alone is gone."""
    return {name: value for name, value in state.items() if name not in ("n_compared", "n_changed")}


MIGRATIONS: dict[str, Callable[[State], State]] = {"auto.Diagnostics": _diagnostics}
