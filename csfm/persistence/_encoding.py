"""From a model to JSON and arrays. docs/model-files.md lists the tags."""

import math
import os
from collections.abc import Mapping
from copy import deepcopy
from typing import Any

import numpy as np
import scipy.sparse as sp

from csfm._base import Array, draw_seed
from csfm.persistence._archive import ARRAY_KINDS
from csfm.persistence._pipelines import export_foreign, export_requests
from csfm.persistence._schema import record_of

_AS_THEY_ARE = frozenset({type(None), bool, int, str})
_GENERATORS = (np.random.RandomState, np.random.Generator)


class Serializer:
    """Turns values into JSON, and collects the arrays that it names."""

    def __init__(self) -> None:
        self.arrays: dict[str, Array] = {}
        # By id. Holding the array keeps its id from being used again.
        self._first_members: dict[int, tuple[str, object]] = {}

    def encode(self, value: Any, path: str) -> Any:
        """``path`` says where the value lies, for error messages."""
        kind = type(value)
        if kind in _AS_THEY_ARE:
            return value
        if kind is np.ndarray:
            return self._array(value, path)
        if kind is float:
            return value if math.isfinite(value) else {"float": str(value)}
        if kind is bytes:
            return {"bytes": value.hex()}
        if kind in (list, tuple):
            items = [self.encode(item, f"{path}[{index}]") for index, item in enumerate(value)]
            return items if kind is list else {"tuple": items}
        if isinstance(value, Mapping):
            return self._mapping(value, path)
        if isinstance(value, np.generic):
            return self._scalar(value, path)
        if isinstance(value, np.ndarray) or sp.issparse(value):
            return self._array(value, path)
        if (record := record_of(kind)) is None:
            raise _refusal(f"a {kind.__qualname__}", path)
        state = export_foreign(value) if record.is_foreign else value._export_state()
        attributes = dict(state)
        for key, item in state.items():
            if type(item) not in _AS_THEY_ARE or key == "init":
                attributes[key] = self.encode(_storable_argument(key, item), f"{path}.{key}")
        node: dict[str, Any] = {"object": [record.name, attributes]}
        if requests := export_requests(value):
            node["requests"] = requests
        return node

    def _mapping(self, value: Mapping[Any, Any], path: str) -> Any:
        items = {key: self.encode(item, f"{path}[{key!r}]") for key, item in value.items()}
        if all(type(key) is str for key in items):
            return {"dict": items}
        return {"pairs": [[self.encode(key, path), item] for key, item in items.items()]}

    def _scalar(self, value: np.generic, path: str) -> Any:
        if isinstance(value, str | bytes):
            return self.encode(value.item(), path)
        return {"scalar": self._add(np.asarray(value), path)}

    def _array(self, value: Any, path: str) -> Any:
        if id(value) in self._first_members:
            return {"same": self._first_members[id(value)][0]}
        node: Any
        if not isinstance(value, np.ndarray):
            if value.format not in ("csr", "csc"):
                raise _refusal(f"a {type(value).__name__}", path)
            members = [self._add(part, path) for part in (value.data, value.indices, value.indptr)]
            first, shape = members[0], [int(size) for size in value.shape]
            node = {"sparse": [type(value).__name__, shape, *members]}
        elif value.dtype.kind in "OT":
            distinct, codes = self._factorize(value, path)
            first = self._add(codes, path)
            node = {"objects": [distinct, first]}
        else:
            first = self._add(value, path)
            node = {"array": first}
        self._first_members[id(value)] = first, value
        return node

    def _factorize(self, array: Array, path: str) -> tuple[list[Any], Array]:
        """Text labels come as one object a row, but few of them differ."""
        code_of: dict[tuple[type, Any], int] = {}
        codes = [code_of.setdefault((type(item), item), len(code_of)) for item in array.flat]
        distinct = [self.encode(item, path) for _, item in code_of]
        return distinct, np.array(codes, np.min_scalar_type(len(code_of))).reshape(array.shape)

    def _add(self, array: Array, path: str) -> str:
        if array.dtype.kind not in ARRAY_KINDS:
            raise _refusal(f"an array of {array.dtype}", path)
        name = f"{len(self.arrays)}.npy"
        self.arrays[name] = np.asarray(array)
        return name


def _storable_argument(name: str, value: Any) -> Any:
    """Replace the foreign objects that estimators take as arguments."""
    if name == "init" and not (isinstance(value, str) or _is_own(value)):
        # Prediction does not need it, and another fit refuses this text.
        return f"{type(value).__name__} (not stored)"
    if type(value) in (float, np.ndarray):  # the commonest, and a batch saves thousands of models
        return value
    if isinstance(value, _GENERATORS):
        return draw_seed(deepcopy(value))
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if name in ("text_model", "image_model") and isinstance(value, list | tuple):
        return [_storable_argument(name, model) for model in value]
    if name == "class_prior" and hasattr(value, "__array__"):
        return np.asarray(value)
    if name == "unlabeled" and type(value).__name__ in ("NAType", "NaTType"):
        return None
    return value


def _is_own(value: Any) -> bool:
    record = record_of(type(value))
    return record is not None and not record.is_foreign


def _refusal(what: str, path: str) -> TypeError:
    return TypeError(
        f"Cannot save {path}, which is {what}: a model file holds only csfm's own classes, "
        "Pipeline, StandardScaler, arrays, numbers and text. Use pickle for anything else."
    )
