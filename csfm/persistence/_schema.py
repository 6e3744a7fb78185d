"""Reading the schema in schema/, and checking stored state against it.

docs/model-format.md explains how records and types are written.
"""

import inspect
import re
import tomllib
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

from csfm._base import State

_SIMPLE_TYPES: dict[str, Any] = {
    "any": object,
    "none": type(None),
    "bool": bool | np.bool_,
    "int": Integral,
    "float": Real,
    "str": str,
    "dict": dict,
    "array": np.ndarray,
}


@dataclass(frozen=True)
class Record:
    name: str
    path: str  # of the class that holds it in memory
    types: dict[str, str]  # by field

    @property
    def cls(self) -> Any:
        """Imported on demand, so that loading one family of models does not pay for the others."""
        module, _, name = self.path.rpartition(".")
        return getattr(import_module(module), name)

    @property
    def is_foreign(self) -> bool:
        return not self.path.startswith("csfm.")

    def check(self, state: State) -> None:
        """Raise ValueError unless the state has this record's fields, each of its type."""
        is_estimator = hasattr(self.cls, "get_params") and not self.is_foreign
        types = dict.fromkeys(arguments_of(self.cls) if is_estimator else (), "any")
        # An estimator that is another's argument is not fitted, and has its arguments alone.
        if not is_estimator or state.keys() & self.types.keys():
            types |= self.types
        for field, kind in types.items():
            if field not in state and "absent" not in _alternatives(kind):
                raise ValueError(f"its {self.name} lacks {field!r}")
            if field in state and not _is_of_type(state[field], kind):
                raise ValueError(f"its {self.name}'s {field!r} is not of the type {kind}")
        for field in state.keys() - types.keys():
            # Users may leave notes of their own on an estimator.
            if not is_estimator or field.startswith("_") or hasattr(self.cls, field):
                raise ValueError(f"its {self.name} has a stray attribute {field!r}")


@cache
def records() -> dict[str, Record]:
    tables: dict[str, Any] = {}
    groups: dict[str, Any] = {}
    for path in sorted(Path(__file__).with_name("schema").glob("*.toml")):
        tables |= tomllib.loads(path.read_text("utf-8"))
        groups |= tables.pop("groups", {})
    found = {}
    for name, types in tables.items():
        for group in types.pop("groups", ()):
            types = groups[group] | types
        found[name] = Record(name, types.pop("class"), types)
    return found


def record_named(name: str) -> Record:
    if name not in records():
        raise ValueError(f"it names a class {name!r} that csfm does not have")
    return records()[name]


def record_of(cls: type) -> Record | None:
    module = cls.__module__
    if module.startswith("sklearn."):  # It moves its classes between private modules.
        module = module.partition("._")[0]
    return _records_by_path().get(f"{module}.{cls.__qualname__}")


@cache
def _records_by_path() -> dict[str, Record]:
    return {record.path: record for record in records().values()}


@cache
def arguments_of(cls: type) -> dict[str, Any]:
    """Return the constructor's arguments and their defaults."""
    return {name: item.default for name, item in inspect.signature(cls).parameters.items()}


@cache
def _alternatives(kind: str) -> list[str]:
    return re.findall(r"list\(.*\)|[^ |]+", kind)


def _is_of_type(value: Any, kind: str) -> bool:
    return any(_matches(value, alternative) for alternative in _alternatives(kind))


def _matches(value: Any, kind: str) -> bool:
    if kind in _SIMPLE_TYPES:
        return isinstance(value, _SIMPLE_TYPES[kind])
    if kind == "sparse":
        return bool(sp.issparse(value))
    if kind.startswith("list("):
        return isinstance(value, list | tuple) and all(_is_of_type(v, kind[5:-1]) for v in value)
    if kind.endswith("]"):
        dtype, n_axes = kind[:-1].split("[")
        return isinstance(value, np.ndarray) and value.dtype == dtype and value.ndim == int(n_axes)
    record = record_of(type(value))
    return record is not None and record.name == kind
