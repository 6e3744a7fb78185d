"""The large-margin algorithms: whole fits and their functions, and the steps within them."""

from collections import namedtuple

import numpy as np
from scipy.sparse import csr_array

from csfm._native.errors import MemoryLimitError
from csfm._native.qp import KERNELS

cimport cython
from libc.stdint cimport int8_t, int32_t, int64_t, uint64_t, uintptr_t
from libc.string cimport memcpy

from csfm._native.qp cimport (
    Solver, call_external, copied, csfm_features, csfm_kernel, csfm_kernel_release, csfm_smo,
    csfm_smo_init, csfm_solution, csfm_solver, describe, gram_array,
)
from csfm._native.runtime cimport (
    Context, Rows, address, csfm_context, csfm_rows, csfm_status, output, required,
)


cdef extern from "margin/margin.h" nogil:
    enum: CSFM_MAX_ITERATIONS

    ctypedef struct csfm_costs:
        double positive, negative, unlabeled

    ctypedef struct csfm_start_settings:
        int method
        csfm_costs costs
        bint intercept_is_fixed
        double intercept, coupling, coupling_offset

    ctypedef struct csfm_bracket_settings:
        double total_cost
        bint is_balanced, uses_psi

    ctypedef struct csfm_efficient_settings:
        csfm_costs costs
        csfm_bracket_settings brackets
        int64_t max_iterations
        bint refuses_collapse

    ctypedef struct csfm_trace:
        double *costs
        int64_t n_costs, n_problems, n_steps, n_capped
        int stop

    ctypedef struct csfm_learner:
        csfm_solver *solver
        const int8_t *labels
        const double *row_weights
        double tolerance
        int64_t n_brackets
        csfm_solution model
        csfm_trace trace

    void csfm_learner_release(csfm_context *ctx, csfm_learner *learner)
    csfm_status csfm_fit_start(
        csfm_context *ctx, csfm_learner *learner, csfm_start_settings settings
    )
    csfm_status csfm_fit_brackets(
        csfm_context *ctx, csfm_learner *learner, csfm_bracket_settings settings,
        const double *scores, double *probabilities,
    )
    csfm_status csfm_fit_efficient(
        csfm_context *ctx, csfm_learner *learner, csfm_efficient_settings settings,
        const double *scores, double *probabilities,
    )


cdef extern from "margin/joint.h" nogil:
    ctypedef struct csfm_lbfgs_limits:
        int64_t max_iterations
        double tolerance

    ctypedef struct csfm_joint_problem:
        int64_t n_classes
        const int32_t *codes
        const double *costs
        double margin
        bint levels_off
        const double *shares
        double balance_cost
        const double *offsets
        const double *stiffness

    csfm_status csfm_fit_joint(
        csfm_context *ctx, const csfm_features *features, const double *variances,
        const csfm_joint_problem *problem, csfm_lbfgs_limits limits, double *weights,
        csfm_trace *trace, double *gap,
    )


cdef extern from "api/margin_fit.h" nogil:
    enum:
        CSFM_SOLVER_QUADPROG, CSFM_START_IMPUTED, CSFM_RBF, CSFM_PRECOMPUTED

    ctypedef struct csfm_margin_settings:
        int64_t method, start, kernel, solver, recipe, keeps_scale, probability, max_iter
        double C, C_unlabeled, gamma, tol
        uint64_t seed

    ctypedef struct csfm_margin_data:
        csfm_rows rows
        int64_t n_classes
        const int32_t *codes
        const double *weights
        const double *prior
        const int32_t *imputed

    ctypedef struct csfm_margin_plan:
        int64_t solver, n_rows, cache_rows, n_landmarks, bytes
        bint is_subsample

    ctypedef struct csfm_overflow:
        double kernel_size
        bint cost

    ctypedef struct csfm_training

    ctypedef struct csfm_margin_model:
        csfm_margin_settings settings
        csfm_margin_plan plan
        int64_t n_rows, n_columns, n_classes, n_outputs, n_traces
        const double *idf
        csfm_basis basis
        csfm_functions functions
        double slope
        csfm_trace *traces
        double *gaps
        int32_t *predicted

    ctypedef struct csfm_trained_margin:
        csfm_margin_model model
        const double *prior
        const double *label_counts
        int64_t peak_bytes

    bint csfm_plan_margin(
        const csfm_margin_data *, const csfm_margin_settings *, int64_t n_models,
        int64_t memory_limit, csfm_margin_plan *,
    )
    csfm_training *csfm_prepare_margin(
        csfm_context *, const csfm_margin_data *, const csfm_margin_settings *,
        const csfm_margin_plan *, csfm_overflow *,
    )
    void csfm_training_free(csfm_training *)
    csfm_smo *csfm_training_smo(csfm_training *)
    int64_t csfm_margin_steps(const csfm_margin_plan *, int64_t n_classes)
    csfm_status csfm_fit_margin(const csfm_training *, double C, csfm_margin_model *)
    void csfm_margin_model_release(csfm_context *, csfm_margin_model *)

    csfm_status csfm_scope_free(csfm_scope *)
    bint csfm_open_kernel(csfm_scope *, const csfm_basis *, const csfm_rows *points, csfm_kernel *)
    csfm_status csfm_function_values(
        csfm_context *, const csfm_functions *, const csfm_basis *, const csfm_kernel *,
        const csfm_rows *, double *values,
    )
    csfm_rows csfm_weigh_counts(csfm_context *, const double *idf, const csfm_rows *, float *values)


METHODS = ("svm", "psi", "tsvm", "ssvm", "spsi")
FIT_METHODS, STARTS = ("efficient", *METHODS), ("auto", *METHODS, "imputed")
SOLVERS, RECIPES = ("auto", "smo", "cd", "quadprog", "newton", "lbfgs"), ("default", "paper")
STOPS = ("solved", "signs settled", "cost settled", "cost rose", "collapsed", "iteration cap")
MAX_ITERATIONS = CSFM_MAX_ITERATIONS

Costs = namedtuple("Costs", "positive negative unlabeled")
Bracketing = namedtuple("Bracketing", "total_cost is_balanced uses_psi")
Trace = namedtuple("Trace", "costs stop n_problems n_steps n_capped")
JointProblem = namedtuple(
    "JointProblem", "codes costs margin levels_off shares balance_cost offsets stiffness",
    defaults=(None, None),
)
Settings = namedtuple(
    "Settings",
    "method start kernel solver recipe standardize probability max_iter C C_unlabeled gamma tol "
    "seed",
)
Route = namedtuple("Route", "solver n_rows cache_rows n_landmarks is_subsample nbytes")
Fit = namedtuple(
    "Fit",
    "settings route n_columns idf coefficients intercepts n_outputs kernel points columns slope "
    "traces gaps predicted",
)


cdef object read_trace(const csfm_trace *trace):
    return Trace(
        copied(trace.costs, trace.n_costs), STOPS[trace.stop], trace.n_problems, trace.n_steps,
        trace.n_capped,
    )


@cython.no_gc_clear
cdef class Learner:
    """Labels of +1, -1 or 0 (unlabeled) on a solver's rows."""

    cdef csfm_learner native
    cdef Context context
    cdef object inputs

    def __init__(
        self, Solver solver not None, labels not None, row_weights not None, double tolerance,
        int64_t n_brackets,
    ):
        shape = (solver.native.n_rows,)
        self.context, self.inputs = solver.context, (solver, labels, row_weights)
        self.native.solver = solver.native
        self.native.labels = <int8_t *>address(labels, np.int8, shape)
        self.native.row_weights = <double *>address(row_weights, np.float64, shape)
        self.native.tolerance, self.native.n_brackets = tolerance, n_brackets

    def __dealloc__(self):
        if self.context is not None:
            csfm_learner_release(&self.context.native, &self.native)

    def fit_start(self, str method, costs, intercept=None, coupling=0.0, coupling_offset=0.0):
        """Fit one of METHODS, with a free intercept or the one given."""
        cdef csfm_start_settings settings = csfm_start_settings(
            METHODS.index(method), costs._asdict(), intercept is not None, intercept or 0,
            coupling, coupling_offset,
        )
        cdef csfm_status status
        with nogil:
            status = csfm_fit_start(&self.context.native, &self.native, settings)
        self.context.check(status)

    def fit_brackets(self, bracketing, scores not None):
        """Run Algorithm 0 from the signs of the scores, and return its probabilities."""
        cdef csfm_bracket_settings settings = bracketing._asdict()
        probabilities = np.empty(self.native.solver.n_rows)
        cdef double *signs = <double *>address(scores, np.float64, probabilities.shape)
        cdef double *out = <double *>output(probabilities, np.float64, probabilities.shape)
        cdef csfm_status status
        with nogil:
            status = csfm_fit_brackets(&self.context.native, &self.native, settings, signs, out)
        self.context.check(status)
        return probabilities

    def fit_efficient(
        self, costs, bracketing, scores not None, int64_t max_iterations, bint refuses_collapse
    ):
        """Run Algorithm 1 from the signs of the scores, and return its last probabilities."""
        cdef csfm_efficient_settings settings = csfm_efficient_settings(
            costs._asdict(), bracketing._asdict(), max_iterations, refuses_collapse
        )
        probabilities = np.empty(self.native.solver.n_rows)
        cdef double *signs = <double *>address(scores, np.float64, probabilities.shape)
        cdef double *out = <double *>output(probabilities, np.float64, probabilities.shape)
        cdef csfm_status status
        with nogil:
            status = csfm_fit_efficient(&self.context.native, &self.native, settings, signs, out)
        self.context.check(status)
        return probabilities

    @property
    def model(self):
        return describe(self.native.solver, &self.native.model)

    @property
    def trace(self):
        return read_trace(&self.native.trace)


def fit_joint(
    Context context not None, X, centre, scale, variances, problem, weights, max_iterations,
    tolerance,
):
    """Improve the joint model's weights in place, and return the trace and the gap."""
    cdef Rows rows = Rows(X)
    n_rows, n_columns = X.shape
    n_classes = len(problem.shares)
    cdef csfm_features features = csfm_features(
        rows.native,
        <double *>required(centre, np.float64, (n_columns,)),
        <double *>required(scale, np.float64, (n_columns,)),
    )
    cdef csfm_joint_problem native = csfm_joint_problem(
        n_classes,
        <int32_t *>required(problem.codes, np.int32, (n_rows,)),
        <double *>required(problem.costs, np.float64, (n_rows,)),
        problem.margin,
        problem.levels_off,
        <double *>required(problem.shares, np.float64, (n_classes,)),
        problem.balance_cost,
        <double *>address(problem.offsets, np.float64, (n_rows, n_classes)),
        <double *>address(problem.stiffness, np.float64, (n_columns + 1, n_classes)),
    )
    if problem.codes.max() >= n_classes:
        raise ValueError("A row's class is beyond those that the shares list.")
    cdef double *spreads = <double *>required(variances, np.float64, (n_columns,))
    cdef double *point = <double *>output(weights, np.float64, (n_columns + 1, n_classes))
    cdef csfm_lbfgs_limits limits = csfm_lbfgs_limits(max_iterations, tolerance)
    cdef csfm_trace trace
    cdef double gap = 0
    cdef csfm_status status
    with nogil:
        status = csfm_fit_joint(
            &context.native, &features, spreads, &native, limits, point, &trace, &gap
        )
    context.check(status)
    return read_trace(&trace), gap


@cython.no_gc_clear
cdef class Functions:
    """The core's view of csfm.margin's Functions, on rows of n_columns."""

    def __init__(self, Context context not None, functions, int64_t n_columns):
        shape, points, columns = functions.kernel, functions.points, functions.columns
        cdef int64_t count = len(functions.intercepts), width = n_columns
        cdef Rows rows
        self.context, self.scope.ctx, self.kept = context, &context.native, [functions]
        if shape is not None:
            rows = Rows(points)
            if points.shape[1] != n_columns:
                raise ValueError("The model's arrays do not fit together.")
            self.kept.append(rows)
            self.basis.kind, self.basis.gamma, width = CSFM_RBF, shape.gamma, points.shape[0]
            self.basis.shift = <double *>required(shape.shift, np.float64, (n_columns,))
            self.basis.scale = <double *>required(shape.scale, np.float64, (n_columns,))
            csfm_open_kernel(&self.scope, &self.basis, &rows.native, &self.kernel)
            context.check(<csfm_status>context.native.failure)
        elif columns is not None:
            columns = np.ascontiguousarray(columns, np.int64)
            if not 0 <= columns.min() <= columns.max() < n_columns:
                raise ValueError("The model's arrays do not fit together.")
            self.kept.append(columns)
            self.basis.kind, width = CSFM_PRECOMPUTED, len(columns)
            self.basis.support = <int64_t *>required(columns, np.int64, (width,))
        coefficients = np.ascontiguousarray(functions.coefficients)
        self.kept.append(coefficients)
        self.functions = csfm_functions(
            count,
            width,
            <double *>required(coefficients, np.float64, (count, width)),
            <double *>required(functions.intercepts, np.float64, (count,)),
        )
        self.n_columns = n_columns

    def __dealloc__(self):
        if self.context is not None:
            csfm_kernel_release(&self.context.native, &self.kernel)
            csfm_scope_free(&self.scope)

    def values(self, Context context not None, X):
        """Given contexts of their own, several threads may call it at once."""
        if X.shape[1] != self.n_columns:
            raise ValueError(f"Expected {self.n_columns} columns, got {X.shape[1]}.")
        cdef Rows rows = Rows(X)
        values = np.empty((X.shape[0], self.functions.count))
        cdef double *out = <double *>output(values, np.float64, values.shape)
        cdef csfm_status status
        with nogil:
            status = csfm_function_values(
                &context.native, &self.functions, &self.basis, &self.kernel, &rows.native, out
            )
        context.check(status)
        return values


def weigh_counts(Context context not None, X, idf):
    """Return the weighted values of a CSR matrix's entries."""
    if isinstance(X, np.ndarray):
        raise TypeError("Expected a CSR matrix.")
    cdef Rows rows = Rows(X)
    cdef const double *weights = <double *>required(idf, np.float64, (X.shape[1],))
    values = np.empty(X.nnz, np.float32)
    cdef float *out = <float *>output(values, np.float32, (X.nnz,))
    with nogil:
        csfm_weigh_counts(&context.native, weights, &rows.native, out)
    context.check(<csfm_status>context.native.failure)
    return values


cdef csfm_margin_settings native_settings(object s) except *:
    return csfm_margin_settings(
        FIT_METHODS.index(s.method), STARTS.index(s.start), KERNELS.index(s.kernel),
        SOLVERS.index(s.solver), RECIPES.index(s.recipe), not s.standardize, s.probability,
        s.max_iter, s.C, s.C_unlabeled or 0, s.gamma or 0, s.tol, s.seed,
    )


cdef object read_settings(csfm_margin_settings s):
    return Settings(
        FIT_METHODS[s.method], STARTS[s.start], KERNELS[s.kernel], SOLVERS[s.solver],
        RECIPES[s.recipe], not s.keeps_scale, s.probability != 0, s.max_iter, s.C,
        s.C_unlabeled or None, s.gamma or None, s.tol, s.seed,
    )


cdef object read_route(csfm_margin_plan plan):
    return Route(
        SOLVERS[plan.solver], plan.n_rows, plan.cache_rows, plan.n_landmarks, plan.is_subsample,
        plan.bytes,
    )


cdef object copied_as(const void *values, object dtype, tuple shape):
    array = np.empty(shape, dtype)
    memcpy(output(array, dtype, shape), values, array.nbytes)
    return array


cdef object copied_rows(const csfm_rows *rows):
    """Contiguous or CSR rows, as csfm_take_rows makes them."""
    dtype, shape = np.float32 if rows.is_float32 else np.float64, (rows.n_rows, rows.n_columns)
    if rows.starts == NULL:
        return copied_as(rows.values, dtype, shape)
    index_type = np.int64 if rows.wide_indices else np.int32
    starts = copied_as(rows.starts, index_type, (rows.n_rows + 1,))
    size = (int(starts[rows.n_rows]),)
    entries = copied_as(rows.values, dtype, size), copied_as(rows.columns, index_type, size)
    return csr_array((*entries, starts), shape=shape)


cdef object read_model(const csfm_margin_model *model):
    cdef const csfm_basis *basis = &model.basis
    cdef csfm_functions functions = model.functions
    cdef int64_t width = functions.width
    traces = []
    for k in range(model.n_traces):
        traces.append(read_trace(&model.traces[k]))
    return Fit(
        read_settings(model.settings),
        read_route(model.plan),
        model.n_columns,
        copied(model.idf, model.n_columns),
        copied_as(functions.coefficients, np.float64, (functions.count, width)),
        copied(functions.intercepts, functions.count),
        model.n_outputs,
        (basis.gamma, copied(basis.shift, model.n_columns), copied(basis.scale, model.n_columns)),
        copied_rows(&basis.points) if basis.kind == CSFM_RBF else None,
        copied_as(basis.support, np.int64, (width,)) if basis.kind == CSFM_PRECOMPUTED else None,
        model.slope,
        traces,
        copied(model.gaps, model.n_traces),
        copied_as(model.predicted, np.int32, (model.n_rows,)),
    )


def read_trained(uintptr_t pointer):
    """Return the fit, the prior, the label counts and the peak of a csfm_trained_margin."""
    cdef const csfm_trained_margin *trained = <const csfm_trained_margin *>pointer
    cdef int64_t n_classes = trained.model.n_classes
    counts = copied_as(trained.label_counts, np.float64, (2, n_classes))
    return read_model(&trained.model), copied(trained.prior, n_classes), counts, trained.peak_bytes


@cython.no_gc_clear
cdef class Training:
    """One planned fit of checked rows and labels, at each of n_models values of C."""

    cdef csfm_margin_data data
    cdef csfm_margin_settings settings
    cdef csfm_margin_plan plan
    cdef csfm_overflow overflow
    cdef object inputs

    def __init__(self, X, labels, settings, int64_t n_models, int64_t memory_limit):
        cdef Rows rows = Rows(X)
        shape, weights = (X.shape[0],), labels.weights
        # The default is a view of a single 1.
        is_default = weights.strides == (0,) and weights[0] == 1
        weights = None if is_default else np.ascontiguousarray(weights)
        self.inputs = rows, labels, weights
        self.settings = native_settings(settings)
        self.data = csfm_margin_data(
            rows.native,
            labels.n_classes,
            <int32_t *>required(labels.codes, np.int32, shape),
            <double *>address(weights, np.float64, shape),
            <double *>address(labels.prior, np.float64, (labels.n_classes,)),
            NULL,
        )
        cdef bint fits
        with nogil:
            fits = csfm_plan_margin(&self.data, &self.settings, n_models, memory_limit, &self.plan)
        if not fits:
            raise MemoryLimitError(memory_limit, self.plan.bytes)

    @property
    def route(self):
        return read_route(self.plan)

    @property
    def n_steps(self):
        return csfm_margin_steps(&self.plan, self.data.n_classes)

    def fit(self, Context context not None, Cs, imputed, make_solver):
        """Return a Fit for each C. `make_solver` is given the kernel matrix, for quadprog."""
        cdef csfm_context *ctx = &context.native
        cdef csfm_training *training
        cdef csfm_smo *smo
        cdef csfm_margin_model model
        cdef double C
        if self.settings.start == CSFM_START_IMPUTED:
            self.data.imputed = <int32_t *>required(imputed, np.int32, (self.data.rows.n_rows,))
        with nogil:
            training = csfm_prepare_margin(
                ctx, &self.data, &self.settings, &self.plan, &self.overflow
            )
        fits = []
        try:
            self.check(context)
            if self.plan.solver == CSFM_SOLVER_QUADPROG:
                smo = csfm_training_smo(training)
                external = context, smo.gram.n_rows, make_solver(gram_array(context, smo.gram))
                csfm_smo_init(smo, smo.gram, call_external, <void *>external)
            for C in Cs:
                try:
                    with nogil:
                        csfm_fit_margin(training, C, &model)
                    self.check(context)
                    fits.append(read_model(&model))
                finally:
                    csfm_margin_model_release(ctx, &model)
        finally:
            csfm_training_free(training)
        return fits

    cdef int check(self, Context context) except -1:
        if self.overflow.cost:
            raise ValueError("The cost overflowed; lower C or sample_weight, or rescale X.")
        if self.overflow.kernel_size != 0:
            raise ValueError(
                f"The kernel's values reach {self.overflow.kernel_size:.3g}, which is too large "
                "to train on; rescale X."
            )
        return context.check(<csfm_status>context.native.failure)
