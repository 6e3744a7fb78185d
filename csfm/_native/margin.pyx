"""The large-margin algorithms: those for one binary task, and the joint model."""

from collections import namedtuple

import numpy as np

cimport cython
from libc.stdint cimport int8_t, int32_t, int64_t

from csfm._native.qp cimport Solver, copied, csfm_features, csfm_solution, csfm_solver, describe
from csfm._native.runtime cimport (
    Context, Rows, address, csfm_context, csfm_status, output, required,
)


cdef extern from "margin/margin.h" nogil:
    enum: CSFM_MOST_ITERATIONS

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
        csfm_solution *brackets
        csfm_trace trace

    void csfm_learner_release(csfm_context *ctx, csfm_learner *learner)
    int64_t csfm_learner_bytes(const csfm_solver *solver, int64_t n_brackets, int64_t n_sequences)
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

    csfm_status csfm_fit_joint(
        csfm_context *ctx, const csfm_features *features, const double *variances,
        const csfm_joint_problem *problem, csfm_lbfgs_limits limits, double *weights,
        csfm_trace *trace, double *gap,
    )
    int64_t csfm_joint_bytes(
        int64_t n_rows, int64_t n_columns, int64_t n_entries, bint is_sparse, int64_t n_classes
    )


METHODS = ("svm", "psi", "tsvm", "ssvm", "spsi")
STOPS = ("solved", "signs settled", "cost settled", "cost rose", "collapsed", "iteration cap")
MAX_ITERATIONS = CSFM_MOST_ITERATIONS

Costs = namedtuple("Costs", "positive negative unlabeled")
Bracketing = namedtuple("Bracketing", "total_cost is_balanced uses_psi")
Trace = namedtuple("Trace", "costs stop n_problems n_steps n_capped")
JointProblem = namedtuple("JointProblem", "codes costs margin levels_off shares balance_cost")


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

    def functions(self):
        """Return the coefficients and intercepts of the model, then of Algorithm 0's classifiers.

        Coefficients are on the columns if the solver has any, and otherwise on the rows.
        """
        cdef int64_t n_weights = self.native.solver.n_weights, k
        cdef int64_t width = n_weights or self.native.solver.n_rows
        cdef int64_t count = 1 + (self.native.n_brackets if self.native.brackets else 0)
        cdef csfm_solution *solution
        coefficients, intercepts = np.empty((count, width)), np.empty(count)
        for k in range(count):
            solution = &self.native.brackets[k - 1] if k else &self.native.model
            coefficients[k] = copied(solution.weights if n_weights else solution.dual, width)
            intercepts[k] = solution.intercept
        return coefficients, intercepts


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


# What the core allocates, for plans. The headers say what each covers.

def learner_bytes(n_rows, n_weights, keeps_dual, n_brackets, n_sequences):
    cdef csfm_solver solver
    solver.n_rows, solver.n_weights, solver.keeps_dual = n_rows, n_weights, keeps_dual
    return csfm_learner_bytes(&solver, n_brackets, n_sequences)


def joint_bytes(n_rows, n_columns, n_entries, is_sparse, n_classes):
    return csfm_joint_bytes(n_rows, n_columns, n_entries, is_sparse, n_classes)
