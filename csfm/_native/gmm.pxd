from libc.stdint cimport int64_t


cdef extern from "gmm/members.h" nogil:
    ctypedef struct csfm_gmm:
        int64_t n_components
        double *weights
        double *means
        double *variances

    ctypedef struct csfm_gmm_block:
        const double *slopes
        const double *offsets
        double clip, bias, linear, quadratic, square_mean

    ctypedef struct csfm_gmm_member:
        csfm_gmm model
        int64_t n_axes
        csfm_gmm_block blocks
        double sharpness

    ctypedef struct csfm_gmm_axes:
        int64_t count
        double *directions
        double *variances

    int64_t csfm_gmm_width(int64_t n_columns)


cdef object copy_doubles(const double *values, tuple shape)
cdef tuple copy_member(const csfm_gmm_member *member, int64_t n_columns)
