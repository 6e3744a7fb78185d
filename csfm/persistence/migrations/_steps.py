"""The steps that bring stored state up to the current format."""

import pickle
from collections.abc import Callable
from types import SimpleNamespace

from csfm._base import FORMAT_VERSION, State
from csfm.persistence._schema import Record, arguments_of, record_named, record_of
from csfm.persistence.migrations import _version_1
from csfm.persistence.migrations._version_2 import MIGRATIONS as FROM_VERSION_2

# By the version that they read, then by stored name. Each is given one object's state, in which
# the objects that it holds are up to date already, and returns it as the next version has it.
MIGRATIONS: dict[int, dict[str, Callable[[State], State]]] = {
    1: _version_1.MIGRATIONS,
    2: FROM_VERSION_2,
}
# Stored names that have no class now. They are read as plain namespaces, from which the migration
# of the object that holds them takes what it needs.
RETIRED = {"auto.Report", "auto.Extension", "auto.Placement", "sfm.Machine"}


def class_named(name: str) -> type:
    cls: type = SimpleNamespace if name in RETIRED else record_named(name).cls
    return cls


def migrate(record: Record, state: State, version: int) -> State:
    for old in range(version, FORMAT_VERSION):
        if step := MIGRATIONS[old].get(record.name):
            state = step(state)
    if version < FORMAT_VERSION and hasattr(record.cls, "get_params") and not record.is_foreign:
        return arguments_of(record.cls) | state  # Arguments that came later take their defaults.
    return state


def migrate_pickle(cls: type, state: State, version: int) -> State:
    """Unlike a file, a pickle may hold a subclass, or an estimator that is not fitted."""
    if version > FORMAT_VERSION:
        raise pickle.UnpicklingError(
            f"This {cls.__name__} was pickled by a newer csfm, in format {version}. Upgrade csfm."
        )
    record = next(filter(None, map(record_of, cls.__mro__)), None)
    return migrate(record, state, version) if record else state
