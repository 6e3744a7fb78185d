"""What old pickles need: stand-ins for modules that have moved, and their state's migration."""

import sys
from functools import cache, partial
from importlib import import_module
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

from csfm._base import State, Stored


class _OldModules:
    """A finder and loader for ``sys.meta_path``, asked only for modules that do not exist."""

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        if not name.startswith("csfm."):
            return None
        known, loader = [*_moved()["public"], *_moved()["stored"]], self
        is_package = any(module.startswith(f"{name}.") for module in known)
        if is_package or name in known:
            return ModuleSpec(name, loader, is_package=is_package)  # type: ignore[arg-type]
        return None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = partial(_look_up, module.__name__)


def install() -> None:
    sys.meta_path.append(_OldModules())
    Stored._migrate_pickle = _migrate


def _migrate(cls: type, state: State, version: int) -> State:
    from csfm.persistence import migrate_pickle

    return migrate_pickle(cls, state, version)


@cache
def _moved() -> dict[str, Any]:
    import tomllib

    path = Path(__file__).parent / "persistence/migrations/moved.toml"
    return tomllib.loads(path.read_text("utf-8"))


def _look_up(module: str, name: str) -> Any:
    if name in _moved()["stored"].get(module, ()):
        from csfm.persistence import class_named

        return class_named(_moved()["stored"][module][name])
    if module in _moved()["public"] and not name.startswith("__"):
        return getattr(import_module(_moved()["public"][module]), name)
    raise AttributeError(f"module {module!r} has no attribute {name!r}")
