"""Calls of the C API through ctypes."""

import ctypes

import numpy as np
import scipy.sparse as sp

import csfm

OK, OVER_LIMIT, BAD_ARGUMENT = 0, 2, 4


def call(name, *arguments):
    """Arrays and models go as pointers, floats as doubles and integers as 64 bits."""

    def convert(argument):
        if isinstance(argument, np.ndarray):
            return ctypes.c_void_p(argument.ctypes.data)
        if isinstance(argument, csfm.capi.Model):
            return ctypes.c_void_p(argument.address)
        return (
            ctypes.c_double(argument) if isinstance(argument, float) else ctypes.c_int64(argument)
        )

    converted = [convert(argument) for argument in arguments]
    signature = ctypes.CFUNCTYPE(ctypes.c_int, *map(type, converted))
    return signature(csfm.capi.function_address(name))(*converted)


class Batch:
    def __init__(self, X):
        if isinstance(X, list):
            symbols = np.array([ord(letter) for letter in "".join(X)])
            self.arrays = None, np.cumsum([0, *map(len, X)]), symbols
        elif sp.issparse(X):
            self.arrays = X.data.astype(float), X.indptr.astype(int), X.indices.astype(int)
        else:
            self.arrays = np.ascontiguousarray(X), None, None
        n_rows = len(X) if isinstance(X, list) else X.shape[0]
        self.struct = np.array([n_rows, *(0 if a is None else a.ctypes.data for a in self.arrays)])


def predict(classifier, X, options=0):
    batch, model = Batch(X), csfm.capi.Model(classifier)
    out = np.empty((batch.struct[0], len(classifier.classes_)))
    return call("predict_proba", options, model, batch.struct, out), out
