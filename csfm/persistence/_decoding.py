"""From JSON and arrays back to a model, trusting nothing in either."""

from types import SimpleNamespace
from typing import Any

import numpy as np
import scipy.sparse as sp

from csfm._base import FORMAT_VERSION, Array, State
from csfm.persistence._pipelines import import_foreign, import_requests
from csfm.persistence._schema import record_named
from csfm.persistence.migrations._steps import RETIRED, migrate

_SPARSE_CLASSES = {
    "csr_array": sp.csr_array,
    "csr_matrix": sp.csr_matrix,
    "csc_array": sp.csc_array,
    "csc_matrix": sp.csc_matrix,
}


class Deserializer:
    """Undoes Serializer. Each array is used once, so a small file cannot become a large model."""

    def __init__(self, arrays: dict[str, Array], version: int) -> None:
        self._unused = arrays
        self._version = version
        self._by_first_member: dict[str, Any] = {}

    def decode(self, node: Any) -> Any:
        if isinstance(node, list):
            return [self.decode(item) for item in node]
        if not isinstance(node, dict):
            return node
        match list(node.items()):
            case [("float", "nan" | "inf" | "-inf" as text)]:
                return float(text)
            case [("bytes", str(text))]:
                return bytes.fromhex(text)
            case [("tuple", list(items))]:
                return tuple(self.decode(items))
            case [("dict", dict(items))]:
                return {key: self.decode(item) for key, item in items.items()}
            case [("pairs", list(pairs))]:
                return dict(self.decode(pairs))
            case [("scalar", str(member))]:
                return self._take(member).reshape(())[()]
            case [("array", str(member))]:
                return self._remember(member, self._take(member))
            case [("objects", [list(distinct), str(member)])]:
                values = np.fromiter(self.decode(distinct), object, len(distinct))
                hash(tuple(values))  # They are labels or names, never lists or arrays.
                return self._remember(member, values.take(self._take(member)))
            case [("sparse", [str(kind), [int(), int()] as shape, str(member), *indices])]:
                parts = [self._take(name) for name in (member, *indices)]
                return self._remember(member, _build_sparse(kind, tuple(shape), *parts))
            case [("same", str(member))] if member in self._by_first_member:
                return self._by_first_member[member]
            case [("object", [str(name), dict(attributes)])]:
                state = {key: self.decode(item) for key, item in attributes.items()}
                return _build_object(name, state, self._version)
            case [("object", stored), ("requests", dict(requests))]:
                return import_requests(self.decode({"object": stored}), requests)
        raise ValueError(f"it has an entry that the format does not know, {node!r:.60}")

    def _take(self, member: str) -> Array:
        if member not in self._unused:
            raise ValueError(f"the array {member!r} is missing")
        return self._unused.pop(member)

    def _remember(self, member: str, value: Any) -> Any:
        self._by_first_member[member] = value
        return value


def _build_sparse(
    kind: str, shape: tuple[int, ...], values: Array, indices: Array, starts: Array
) -> Any:
    """SciPy's routines trust the indices, and its own check skips them if the last start is 0."""
    if kind not in _SPARSE_CLASSES or not indices.dtype.kind == starts.dtype.kind == "i":
        raise ValueError("a sparse matrix has the wrong type")
    matrix = _SPARSE_CLASSES[kind]((values, indices, starts), shape=shape)
    if np.any(matrix.indptr[1:] < matrix.indptr[:-1]):
        raise ValueError("a sparse matrix has its rows out of order")
    matrix.check_format(full_check=True)
    return matrix


def _build_object(name: str, state: State, version: int) -> Any:
    """Fill in a blank instance, without running its constructor."""
    if version < FORMAT_VERSION and name in RETIRED:
        return SimpleNamespace(**state)
    record = record_named(name)
    state = migrate(record, state, version)
    record.check(state)
    if record.is_foreign:
        return import_foreign(record.cls, state)
    instance = object.__new__(record.cls)
    instance._import_state(state)
    return instance
