from libc.stdint cimport int64_t

from csfm._native.runtime cimport Context, csfm_context, csfm_rows, csfm_status


cdef extern from "qp/qp.h" nogil:
    ctypedef struct csfm_qp:
        const double *a
        const double *b
        const double *c
        double a_scale, b_scale
        bint intercept_is_fixed
        double intercept
        const void *coupled
        double coupling, coupling_offset, tolerance, relative_gap

    ctypedef struct csfm_solution:
        double *values
        double *dual
        double *weights
        double intercept, squared_norm, objective, gap
        int64_t n_steps
        bint hit_cap

    ctypedef struct csfm_solver:
        int64_t n_rows, n_weights
        bint keeps_dual

    void csfm_solution_release(csfm_context *ctx, csfm_solution *solution)
    csfm_status csfm_qp_solve(
        csfm_context *ctx, csfm_solver *solver, const csfm_qp *problems,
        csfm_solution *solutions, int64_t count,
    )


cdef extern from "qp/features.h" nogil:
    ctypedef struct csfm_features:
        csfm_rows rows
        const double *centre
        const double *scale


cdef extern from "pairwise/kernel.h" nogil:
    ctypedef struct csfm_kernel:
        int kind
        double gamma
        const double *shift
        const double *scale
        int64_t n_points, n_columns

    csfm_status csfm_kernel_prepare(csfm_context *ctx, csfm_kernel *kernel, const csfm_rows *points)
    void csfm_kernel_release(csfm_context *ctx, csfm_kernel *kernel)
    csfm_status csfm_kernel_product(
        csfm_context *ctx, const csfm_kernel *kernel, const csfm_rows *rows,
        const double *coefficients, int64_t n_outputs, double *out,
    )


cdef extern from "qp/gram.h" nogil:
    ctypedef struct csfm_gram:
        int64_t n_rows
        double *diagonal
        double *means
        double grand_mean

    csfm_status csfm_gram_create(
        csfm_context *ctx, csfm_gram *gram, const csfm_kernel *kernel, const csfm_rows *rows,
        int64_t cache_rows,
    )
    void csfm_gram_release(csfm_context *ctx, csfm_gram *gram)
    csfm_status csfm_gram_centre(csfm_context *ctx, csfm_gram *gram, const double *shares)
    const float *csfm_gram_row(csfm_context *ctx, csfm_gram *gram, int64_t row)
    csfm_status csfm_gram_top_eigenvalue(csfm_context *ctx, csfm_gram *gram, double *eigenvalue)


cdef extern from "qp/smo.h" nogil:
    ctypedef int (*csfm_external_solver)(void *, const csfm_qp *, double *, double *) noexcept
    ctypedef struct csfm_smo:
        csfm_solver solver
        csfm_gram *gram

    void csfm_smo_init(csfm_smo *smo, csfm_gram *gram, csfm_external_solver external, void *data)


cdef class Solver:
    cdef csfm_solver *native
    cdef Context context
    cdef object inputs
    cdef csfm_solution last


cdef object copied(const double *values, int64_t count)
cdef object gram_array(Context context, csfm_gram *gram)
cdef int call_external(
    void *data, const csfm_qp *qp, double *dual, double *intercept
) noexcept with gil
cdef object describe(const csfm_solver *solver, const csfm_solution *solution)
