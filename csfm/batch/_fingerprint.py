"""A digest of a job that is the same in every process, on every run and in later releases."""

import hashlib
import inspect
import os
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from itertools import chain
from typing import Any

import joblib
import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator

from csfm.encoders import find_revision

BLOCK_BYTES = 2**20
DIGEST_BYTES = 12
# These never change a result.
UNCOUNTED = ("n_threads", "verbose")
_PLAIN = (type(None), bool, int, float, str, bytes)


def fingerprint(estimator: Any, data: Sequence[Any], fit_params: Mapping[str, Any]) -> str:
    """Digest an unfitted estimator, its X and y, the files that X names, and fit's arguments.

    Arguments left at their defaults do not count, so a release may add or change a default.
    """
    values = [estimator, *data, *(item for pair in sorted(fit_params.items()) for item in pair)]
    digest = hashlib.sha256()
    for part in chain(*map(_parts, values), map(_file_digest, _named_files(data[0]))):
        digest.update(b"%d:" % len(part))
        digest.update(part)
    return digest.hexdigest()[: 2 * DIGEST_BYTES]


def _parts(value: Any) -> Iterator[bytes]:
    """Describe the values alone. A pickle would also count strides, cached flags and the like."""
    if type(value) in _PLAIN:
        yield repr(value).encode()
    elif hasattr(value, "get_params") and not isinstance(value, type):
        yield from _estimator_parts(value)
    elif sp.issparse(value):
        rows = value.tocsr()
        yield f"sparse {tuple(map(int, rows.shape))}".encode()
        yield from _array_parts(rows.data)
        for indices in (rows.indices, rows.indptr):  # Their width changes with the libraries.
            yield from _array_parts(indices.astype(np.int64, copy=False))
    elif hasattr(value, "columns") and hasattr(value, "items"):  # a pandas data frame
        for name, column in value.items():
            yield repr((name, str(column.dtype))).encode()
            yield from _parts(column)
    elif not hasattr(value, "__array__"):
        yield joblib.hash(value).encode()
    else:
        # Those of Polars and Arrow are frames too, whose names an array would lose.
        yield repr(getattr(value, "schema", None) if hasattr(value, "columns") else None).encode()
        yield from _array_parts(np.atleast_1d(np.asarray(value)))
        if np.ma.isMaskedArray(value):
            yield np.ma.getmaskarray(value).tobytes()


def _estimator_parts(estimator: Any) -> Iterator[bytes]:
    cls: type = type(estimator)
    yield cls.__qualname__.encode()
    for name, default in _defaults(cls):
        value = getattr(estimator, name, default)
        if not (type(value) is type(default) and type(value) in _PLAIN and value == default):
            yield name.encode()
            yield from _argument_parts(name, value)
    # One that clones itself in its own way, as FrozenEstimator does, may keep an earlier fit.
    if getattr(cls, "__sklearn_clone__", None) not in (None, BaseEstimator.__sklearn_clone__):
        yield joblib.hash(estimator).encode()
    yield b"end"


def _argument_parts(name: str, value: Any) -> Iterator[bytes]:
    is_pretrained = name in ("text_model", "image_model")
    if isinstance(value, list | tuple) and (is_pretrained or name == "steps"):
        for item in value:
            yield from _argument_parts(name, item)
    elif is_pretrained and isinstance(value, str | os.PathLike):
        yield find_revision(os.path.expanduser(value)).encode()
        yield from _parts(os.fspath(value))
    else:
        # A Series of class shares names the classes in its index.
        yield from _parts(value.to_dict() if hasattr(value, "iloc") else value)


def _named_files(X: Any) -> list[str]:
    """Return the cells of X that are the paths of files, as those of images are."""
    if hasattr(X, "columns") and hasattr(X, "items"):
        return [path for _, column in X.items() for path in _named_files(column)]
    if not isinstance(X, list | tuple):
        array = np.asarray(X)
        X = array.flat if array.dtype.kind in "OUT" else ()
    paths = set()
    for cell in X:
        if isinstance(cell, str | os.PathLike):
            paths.add(os.fspath(cell))
        elif isinstance(cell, list | tuple | np.ndarray):
            paths.update(_named_files(cell))
    return sorted(filter(os.path.isfile, paths))


def _file_digest(path: str) -> bytes:
    try:
        with open(path, "rb") as file:
            return hashlib.file_digest(file, "sha256").digest()
    except OSError:  # The fit says so, if it needs the file.
        return b""


def _array_parts(array: Any) -> Iterator[bytes]:
    yield repr((array.shape, array.dtype.descr if array.dtype.names else array.dtype.str)).encode()
    step = max(1, BLOCK_BYTES // max(1, array[:1].nbytes))
    for block in (array[start : start + step] for start in range(0, len(array), step)):
        if not block.dtype.hasobject:
            yield block.tobytes()
        elif all(type(item) in _PLAIN for item in block.flat):
            yield repr(block.tolist()).encode()
        else:
            yield joblib.hash(block.tolist()).encode()


@cache
def _defaults(cls: type) -> list[tuple[str, Any]]:
    arguments = inspect.signature(cls).parameters.items()
    return sorted((name, item.default) for name, item in arguments if name not in UNCOUNTED)
