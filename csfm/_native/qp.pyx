"""Kernel functions, kernel matrices and the solvers of the large-margin QP."""

from collections import namedtuple

import numpy as np

cimport cython
from libc.stdint cimport int64_t
from libc.string cimport memcpy

from csfm._native.runtime cimport (
    Context, Rows, address, csfm_context, csfm_rows, csfm_status, output, required,
)


cdef extern from "qp/features.h" nogil:
    csfm_status csfm_column_moments(
        csfm_context *ctx, const csfm_rows *rows, const double *weights, double *means,
        double *variances,
    )


cdef extern from "qp/descent.h" nogil:
    ctypedef struct csfm_descent:
        csfm_solver solver

    csfm_status csfm_descent_create(
        csfm_context *ctx, csfm_descent *descent, csfm_features features
    )
    void csfm_descent_release(csfm_context *ctx, csfm_descent *descent)


cdef extern from "qp/newton.h" nogil:
    ctypedef struct csfm_newton:
        csfm_solver solver

    void csfm_newton_init(csfm_newton *newton, csfm_features features)


KERNELS = ("linear", "rbf", "precomputed")

Problem = namedtuple(
    "Problem", "a b c intercept coupled coupling coupling_offset", defaults=(None, None, None, 0, 0)
)
Solution = namedtuple(
    "Solution", "values dual weights intercept squared_norm objective gap n_steps hit_cap"
)


cdef const double *doubles(object array, tuple shape) except NULL:
    return <const double *>required(array, np.float64, shape)


cdef object copied(const double *values, int64_t count):
    if values == NULL:
        return None
    array = np.empty(count)
    memcpy(output(array, np.float64, (count,)), values, count * sizeof(double))
    return array


cdef object describe(const csfm_solver *solver, const csfm_solution *solution):
    return Solution(
        copied(solution.values, solver.n_rows), copied(solution.dual, solver.n_rows),
        copied(solution.weights, solver.n_weights), solution.intercept, solution.squared_norm,
        solution.objective, solution.gap, solution.n_steps, solution.hit_cap,
    )


cdef object gram_array(Context context, csfm_gram *gram):
    cdef int64_t n = gram.n_rows, row
    array = np.empty((n, n), dtype=np.float32)
    cdef float *out = <float *>output(array, np.float32, (n, n))
    for row in range(n):
        memcpy(out + row * n, csfm_gram_row(&context.native, gram, row), 4 * n)
    return array


def column_moments(Context context not None, X, weights):
    """Return the weighted mean and variance of each column."""
    cdef Rows rows = Rows(X)
    cdef const double *row_weights = doubles(weights, (X.shape[0],))
    moments = np.empty((2, X.shape[1]))
    cdef double *means = <double *>output(moments, np.float64, moments.shape)
    cdef csfm_status status
    with nogil:
        status = csfm_column_moments(
            &context.native, &rows.native, row_weights, means, means + rows.native.n_columns
        )
    context.check(status)
    return moments[0], moments[1]


@cython.no_gc_clear
cdef class Kernel:
    """A kernel function against fixed points. Only dense points are shifted and scaled."""

    cdef csfm_kernel native
    cdef Context context
    cdef object inputs

    def __init__(self, Context context not None, str kind, points, double gamma, shift, scale):
        is_dense = isinstance(points, np.ndarray)
        cdef Rows rows = Rows(points)  # Checks the indices, which SciPy's transposition trusts.
        self.context = context
        self.native.kind = KERNELS.index(kind)
        self.native.gamma = gamma
        self.native.n_points, self.native.n_columns = points.shape
        if kind == "precomputed" and not (is_dense and len(points) == points.shape[1]):
            raise ValueError("A precomputed kernel matrix must be dense and square.")
        if kind != "precomputed":
            self.native.shift = doubles(shift, (points.shape[1],))
            self.native.scale = doubles(scale, (points.shape[1],))
        if not is_dense:  # Only now, since this takes memory for as many columns as are claimed.
            rows = Rows(points.T.tocsr())
        self.inputs = rows, shift, scale
        cdef csfm_status status
        with nogil:
            status = csfm_kernel_prepare(&context.native, &self.native, &rows.native)
        context.check(status)

    def __dealloc__(self):
        if self.context is not None:
            csfm_kernel_release(&self.context.native, &self.native)

    cdef Rows view(self, X):
        if X.shape[1] != self.native.n_columns:
            raise ValueError(f"Expected {self.native.n_columns} columns, got {X.shape[1]}.")
        return Rows(X)

    def product(self, X, coefficients=None, Context context=None):
        """Return K(X, points) @ coefficients.T, or K(X, points) itself.

        Given contexts of their own, several threads may call it at once.
        """
        context = context or self.context
        cdef Rows rows = self.view(X)
        cdef int64_t width = self.native.n_points if coefficients is None else len(coefficients)
        cdef void *factors = address(coefficients, np.float64, (width, self.native.n_points))
        result = np.empty((X.shape[0], width))
        cdef double *out = <double *>output(result, np.float64, result.shape)
        cdef csfm_status status
        with nogil:
            status = csfm_kernel_product(
                &context.native, &self.native, &rows.native, <double *>factors, width, out
            )
        context.check(status)
        return result


@cython.no_gc_clear
cdef class Gram:
    """The kernel matrix of the kernel's own points X, centred on their mean under `shares`."""

    cdef csfm_gram native
    cdef Context context
    cdef object inputs

    def __init__(self, Kernel kernel not None, X, shares=None, int64_t cache_rows=0):
        cdef Rows rows = kernel.view(X)
        is_precomputed = KERNELS[kernel.native.kind] == "precomputed"
        if X.shape[0] != kernel.native.n_points or (is_precomputed and rows.native.starts != NULL):
            raise ValueError("X must be the kernel's points.")
        self.context = kernel.context
        self.inputs = kernel, rows
        cdef csfm_context *ctx = &self.context.native
        cdef const double *weights = <double *>address(shares, np.float64, (X.shape[0],))
        cdef csfm_status status
        with nogil:
            status = csfm_gram_create(ctx, &self.native, &kernel.native, &rows.native, cache_rows)
            if weights and not status:
                status = csfm_gram_centre(ctx, &self.native, weights)
        self.context.check(status)

    def __dealloc__(self):
        if self.context is not None:
            csfm_gram_release(&self.context.native, &self.native)

    @property
    def diagonal(self):
        return copied(self.native.diagonal, self.native.n_rows)

    @property
    def means(self):
        """Each row's mean kernel value under the shares, before centring."""
        return copied(self.native.means, self.native.n_rows)

    def to_array(self):
        return gram_array(self.context, &self.native)

    def top_eigenvalue(self):
        cdef double eigenvalue = 0
        cdef csfm_status status
        with nogil:
            status = csfm_gram_top_eigenvalue(&self.context.native, &self.native, &eigenvalue)
        self.context.check(status)
        return eigenvalue


@cython.no_gc_clear
cdef class Solver:
    """A solver of the QP, bound to its rows."""

    def __init__(self):
        raise TypeError("Use SMO, Descent or Newton.")

    def __dealloc__(self):
        if self.context is not None:
            csfm_solution_release(&self.context.native, &self.last)

    def solve(self, problem, double tolerance=1e-3, bint warm=False):
        """Solve one problem. A warm start needs the same coupling as the last call."""
        shape = (self.native.n_rows,)
        cdef csfm_qp qp
        qp.a, qp.b = doubles(problem.a, shape), doubles(problem.b, shape)
        qp.c = <double *>address(problem.c, np.float64, shape)
        qp.a_scale = qp.b_scale = 1
        qp.intercept_is_fixed, qp.intercept = problem.intercept is not None, problem.intercept or 0
        qp.coupled = address(problem.coupled, np.bool_, shape)
        qp.coupling, qp.coupling_offset = problem.coupling, problem.coupling_offset
        qp.tolerance, qp.relative_gap = tolerance, tolerance / 10
        if not warm:
            csfm_solution_release(&self.context.native, &self.last)
        cdef csfm_status status
        with nogil:
            status = csfm_qp_solve(&self.context.native, self.native, &qp, &self.last, 1)
        self.context.check(status)
        return describe(self.native, &self.last)


cdef int call_external(
    void *data, const csfm_qp *qp, double *dual, double *intercept
) noexcept with gil:
    """`data` is a tuple of the context, the number of rows and the solver."""
    cdef Context context
    cdef int64_t n
    context, n, external = <tuple>data
    try:
        marks = (<const char *>qp.coupled)[:n] if qp.coupled else None
        problem = Problem(
            qp.a_scale * copied(qp.a, n), qp.b_scale * copied(qp.b, n), copied(qp.c, n),
            qp.intercept if qp.intercept_is_fixed else None,
            marks and np.frombuffer(marks, np.bool_), qp.coupling, qp.coupling_offset,
        )
        answer, intercept[0] = external(problem)
        memcpy(dual, doubles(answer, (n,)), n * sizeof(double))
    except BaseException as error:
        context.interruption = error
        return 1
    return 0


@cython.no_gc_clear
cdef class SMO(Solver):
    """SMO on a kernel matrix; or, in its place, external(problem) -> (dual, intercept)."""

    cdef csfm_smo smo
    cdef object external

    def __init__(self, Gram gram not None, external=None):
        self.context, self.inputs = gram.context, gram
        self.external = self.context, gram.native.n_rows, external
        cdef csfm_external_solver callback = NULL
        if external is not None:
            callback = call_external
        csfm_smo_init(&self.smo, &gram.native, callback, <void *>self.external)
        self.native = &self.smo.solver


cdef csfm_features bind_features(Solver solver, Context context, X, centre, scale) except *:
    cdef Rows rows = Rows(X)
    solver.context, solver.inputs = context, (rows, centre, scale)
    shape = (X.shape[1],)
    return csfm_features(rows.native, doubles(centre, shape), doubles(scale, shape))


@cython.no_gc_clear
cdef class Descent(Solver):
    """Coordinate descent on the columns (X - centre) * scale. Sparse columns are not scaled."""

    cdef csfm_descent descent

    def __init__(self, Context context not None, X, centre, scale):
        cdef csfm_features features = bind_features(self, context, X, centre, scale)
        cdef csfm_status status
        with nogil:
            status = csfm_descent_create(&context.native, &self.descent, features)
        context.check(status)
        self.native = &self.descent.solver

    def __dealloc__(self):
        if self.context is not None:
            csfm_descent_release(&self.context.native, &self.descent)


@cython.no_gc_clear
cdef class Newton(Solver):
    """Newton's method on the dense columns (X - centre) * scale."""

    cdef csfm_newton newton

    def __init__(self, Context context not None, X, centre, scale):
        if not isinstance(X, np.ndarray):
            raise TypeError("Newton's method needs dense rows.")
        csfm_newton_init(&self.newton, bind_features(self, context, X, centre, scale))
        self.native = &self.newton.solver
