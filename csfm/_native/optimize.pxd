from libc.stdint cimport int64_t, uint64_t

from csfm._native.runtime cimport CSFM_CANCELLED, Context, csfm_context, csfm_status


cdef extern from "optimize/lbfgs.h" nogil:
    ctypedef struct csfm_lbfgs_limits:
        int64_t max_iterations
        double tolerance

    ctypedef struct csfm_lbfgs_result:
        double value
        int64_t n_evaluations
        bint converged


cdef extern from "optimize/em.h" nogil:
    ctypedef struct csfm_em_settings:
        int64_t max_iterations
        double tolerance
        uint64_t seed

    ctypedef struct csfm_em_result:
        int64_t n_iterations
        bint converged

    csfm_status csfm_fail(csfm_context *, csfm_status)


cdef inline csfm_status interrupt(Context context, object error) noexcept:
    """Stop the core, from a Python function that it called. Context.check raises the error."""
    context.interruption = error
    return csfm_fail(&context.native, CSFM_CANCELLED)
