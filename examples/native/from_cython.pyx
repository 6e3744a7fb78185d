"""A Cython module that trains with csfm, by a whole fit or by its QP solver, without the GIL."""

import numpy as np

from csfm.capi import to_estimator

from csfm_api cimport (
    CSFM_METHOD_PSI, CSFM_OK, csfm_api, csfm_batch, csfm_dataset, csfm_import,
    csfm_margin_settings, csfm_model, csfm_qp_problem, csfm_qp_result,
)
from libc.stdint cimport int32_t, int64_t, uintptr_t
from libc.string cimport memset

cdef const csfm_api *csfm = csfm_import()


def fit_psi(X, y):
    """Return psi-learning fitted to a CSR matrix, every row of which has a label."""
    if X.shape[0] != len(y):
        raise ValueError("X must have a row for each label.")
    classes, inverse = np.unique(y, return_inverse=True)
    cdef const int32_t[::1] codes = inverse.astype(np.int32)
    cdef const double[::1] values = X.data.astype(np.float64)
    cdef const int64_t[::1] starts = X.indptr.astype(np.int64), columns = X.indices.astype(np.int64)
    cdef csfm_batch rows = csfm_batch(len(y), &values[0], &starts[0], &columns[0])
    cdef csfm_dataset data = csfm_dataset(rows, X.shape[1], len(classes), &codes[0], NULL, NULL)
    cdef csfm_margin_settings settings
    memset(&settings, 0, sizeof(settings))
    settings.method = CSFM_METHOD_PSI
    cdef csfm_model *model
    with nogil:
        status = csfm.fit_margin(NULL, &data, &settings, &model)
    if status != CSFM_OK:
        raise ValueError(f"csfm returned status {status}")
    try:
        return to_estimator(<uintptr_t>model, classes)
    finally:
        csfm.free_model(model)


def fit_svm(const double[:, ::1] kernel, y, double C):
    """Return the dual and the intercept, for labels of -1 and +1."""
    if not kernel.shape[0] == kernel.shape[1] == len(y):
        raise ValueError("The kernel matrix must have a row and a column for each label.")
    cdef double[::1] a = C * (y > 0), b = C * (y < 0), dual = np.empty(len(y))
    cdef csfm_qp_problem problem = csfm_qp_problem(
        len(y), &kernel[0, 0], &a[0], &b[0], NULL, NULL, 1e-6)
    cdef csfm_qp_result result
    with nogil:
        status = csfm.solve_qp(NULL, &problem, &dual[0], &result)
    if status != CSFM_OK:
        raise ValueError(f"csfm returned status {status}")
    return np.asarray(dual), result.intercept
