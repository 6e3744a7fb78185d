"""The state that an object stores, under the names of the schema in csfm/persistence/schema/."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar, TypeAlias

State: TypeAlias = dict[str, Any]

FORMAT_VERSION = 3
_VERSION_KEY = "_csfm_format"


class Stored:
    """Exports and imports its state by name, for model files and pickles alike.

    Arguments, public attributes and a dataclass's fields keep their own names. Anything else is
    declared in ``_stored_as``, so an attribute can be renamed without changing the format.
    """

    # The name in the schema -> the attribute that holds it.
    _stored_as: ClassVar[Mapping[str, str]] = {}
    # Attributes that only speed up later work, and are left out of pickles and copies too.
    _caches: ClassVar[tuple[str, ...]] = ()
    # Set by csfm._old_pickles, since the migrations know every layer and this one knows none.
    _migrate_pickle: ClassVar[Callable[[type, State, int], State]]

    def _export_state(self) -> State:
        """Return the arguments and the fitted state, under their stored names."""
        return {name: value for name, value in self._renamed().items() if name[0] != "_"}

    def _import_state(self, state: State) -> None:
        vars(self).update({self._stored_as.get(name, name): value for name, value in state.items()})

    def __getstate__(self) -> State:
        # A pickle also keeps the private attributes of subclasses and of scikit-learn.
        return self._renamed() | {_VERSION_KEY: FORMAT_VERSION}

    def __setstate__(self, state: State) -> None:
        state = dict(state)
        version = state.pop(_VERSION_KEY, 1)
        if version != FORMAT_VERSION:
            state = Stored._migrate_pickle(type(self), state, version)
        self._import_state(state)

    def _renamed(self) -> State:
        names = {attribute: name for name, attribute in self._stored_as.items()}
        return {
            names.get(attribute, attribute): value
            for attribute, value in vars(self).items()
            if attribute not in self._caches
        }
