from libc.stdint cimport int64_t

from csfm._native.qp cimport csfm_kernel
from csfm._native.runtime cimport Context, csfm_context, csfm_rows


cdef extern from "margin/functions.h" nogil:
    ctypedef struct csfm_scope:
        csfm_context *ctx

    ctypedef struct csfm_functions:
        int64_t count, width
        double *coefficients
        double *intercepts

    ctypedef struct csfm_basis:
        int kind
        double gamma
        const double *shift
        const double *scale
        const int64_t *support
        csfm_rows points


cdef class Functions:
    cdef csfm_functions functions
    cdef csfm_basis basis
    cdef csfm_kernel kernel
    cdef csfm_scope scope
    cdef int64_t n_columns
    cdef Context context
    cdef list kept
