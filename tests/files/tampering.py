"""Alter every stored value of the sample models in turn, load them, and predict.

Checksums catch accidents, so this stands for a file made on purpose. Any Python exception is a
fine outcome; a crash is not. It runs as a script so that a crash leaves the last alteration on
standard output, and so that it can be run on a build with the address sanitizer.
"""

import json
import os
import resource
import signal
import sys
import warnings
from contextlib import suppress

import numpy as np
from files.samples import METHODS, RECIPES, fitted

from csfm._base.state import FORMAT_VERSION
from csfm.persistence._decoding import Deserializer
from csfm.persistence._encoding import Serializer


def altered_arrays(array):
    for axis in range(array.ndim):
        for size in {0, 1, array.shape[axis] - 1, 2 * array.shape[axis] + 1} - {-1}:
            shape = (*array.shape[:axis], size, *array.shape[axis + 1 :])
            yield f"shape {shape}", np.resize(array, shape)
    yield "one more axis", array[None]
    yield "flattened", array.ravel()
    yield "transposed", array.T
    for dtype in ("?", "i1", "i4", "i8", "f4", "f8", "U1"):
        with suppress(ValueError):
            yield f"type {dtype}", array.astype(dtype)
    values = {"f": (np.nan, np.inf, -1e30, 0), "i": (-1, 2**20, 2**31 - 1), "u": (255,)}
    for value in values.get(array.dtype.kind, ()) if array.size else ():
        yield f"all {value}", np.full(array.shape, value).astype(array.dtype)
        one = array.copy()
        one.flat[array.size // 2] = np.array(value).astype(array.dtype)
        yield f"one {value}", one


def altered_nodes(node):
    match node:
        case bool():
            return [not node, None]
        case int():
            return [-1, 0, node - 1, node + 1, 4 * node + 1, 2**31 - 1, 2**32 + node, 2**61, None]
        case float():
            return [{"float": "nan"}, {"float": "inf"}, -1.0, 0.0, None]
        case str():
            return ["", "linear", "rbf", "precomputed", None]
        case list():
            return [[], node[1:], node[::-1], None]
        case {"array": _} | {"sparse": _} | {"same": _} | {"object": _}:
            return [None, 1.5, {"bytes": "00"}]
    return []


def places(parent, path=""):
    """Yield (path, container, key) for the values in a document."""
    for key in list(parent) if isinstance(parent, dict) else range(min(len(parent), 5)):
        yield f"{path}/{key}", parent, key
        if isinstance(parent[key], dict | list):
            yield from places(parent[key], f"{path}/{key}")


def alterations(model):
    """Yield (description, document, arrays); the last two are changed in place."""
    encoder = Serializer()
    root = json.loads(json.dumps([encoder.encode(model, "model")]))
    arrays = encoder.arrays
    for path, container, key in places(root):
        node = container[key]
        if isinstance(node, str) and node in arrays:
            for what, array in altered_arrays(arrays[node]):
                yield f"{path}: {what}", root[0], {**arrays, node: array}
            continue
        for container[key] in altered_nodes(node):
            yield f"{path}: {container[key]!r:.40}", root[0], arrays
        container[key] = node


def exercise(document, arrays, X):
    """Return whether the model loaded and some method gave an answer."""
    answered = False
    with suppress(Exception):
        copies = {name: array.copy("K") for name, array in arrays.items()}
        model = Deserializer(copies, FORMAT_VERSION).decode(document)
        for method in (*METHODS, "sample_hidden", "suggest"):
            if hasattr(model, method):
                with suppress(Exception):
                    signal.setitimer(signal.ITIMER_VIRTUAL, 0.05)
                    getattr(model, method)(2 if method == "suggest" else X)
                    answered = True
                signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    return answered


def give_up(*_):
    raise TimeoutError


def main(names):
    # An altered count can ask for any amount of time or memory. The sanitizer reserves terabytes.
    if "ASAN_OPTIONS" not in os.environ:
        resource.setrlimit(resource.RLIMIT_DATA, (2**31, 2**31))
    signal.signal(signal.SIGVTALRM, give_up)
    warnings.simplefilter("ignore")
    counts = {"answered": 0, "refused": 0}
    for name in names:
        model, X = fitted(name)
        for description, document, arrays in alterations(model):
            print(name, description, flush=True)
            counts["answered" if exercise(document, arrays, X) else "refused"] += 1
    print(json.dumps(counts))


if __name__ == "__main__":
    main(sys.argv[1:] or RECIPES)
