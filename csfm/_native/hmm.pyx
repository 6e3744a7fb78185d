"""Sequences under a hidden Markov model, whose parameters are one table (see src_c/hmm/hmm.h)."""

import numpy as np

from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memcpy

from csfm._native.optimize cimport csfm_em_result, csfm_em_settings, interrupt
from csfm._native.risk cimport Source, Table, csfm_sample_source_bytes, csfm_source, csfm_table
from csfm._native.runtime cimport (
    CSFM_OK,
    Context,
    address,
    csfm_context,
    csfm_status,
    output,
    required,
)


cdef extern from "hmm/hmm.h" nogil:
    ctypedef struct csfm_hmm:
        int64_t n_states, n_symbols
        const double *table

    ctypedef struct csfm_sequences:
        int64_t n_rows
        const int64_t *starts
        const int32_t *symbols
        const int64_t *order

    ctypedef struct csfm_hmm_source:
        csfm_source base
        csfm_hmm model
        csfm_sequences rows
        int64_t n_pairs
        const double *center
        const double *scale
        double bias
        const double *expected_counts

    int CSFM_HMM_MAX_STATES
    int64_t csfm_hmm_width(int64_t n_states)
    bint csfm_sequences_valid(const csfm_sequences *, int64_t n_entries, int64_t n_symbols)
    csfm_status csfm_hmm_expect(csfm_context *, const csfm_hmm *, const csfm_sequences *, double *)
    csfm_status csfm_hmm_score(
        csfm_context *, const csfm_hmm *, const csfm_sequences *, double *, double *counts)
    csfm_status csfm_hmm_draw(
        csfm_context *, const csfm_hmm *, const csfm_sequences *, int64_t, uint64_t, uint8_t *)
    void csfm_hmm_source_init(csfm_hmm_source *)
    csfm_status csfm_hmm_map_counts(
        csfm_context *, const csfm_hmm_source *, const double *counts, csfm_table *)
    int64_t csfm_hmm_pass_bytes(const csfm_hmm *, int64_t n_rows, int64_t longest)
    csfm_source csfm_hmm_source_base(const csfm_hmm_source *, bint is_raw, int64_t longest)
    int64_t csfm_hmm_map_counts_bytes(const csfm_source *)

cdef extern from "hmm/fit.h" nogil:
    const double CSFM_MIN_PROBABILITY, CSFM_HMM_PSEUDO_COUNT, CSFM_HMM_PAIR_WEIGHT

    ctypedef struct csfm_hmm_data:
        const double *symbol_counts
        csfm_status (*expect)(csfm_context *, void *, const csfm_hmm *, double *) noexcept nogil
        void *data

    csfm_status csfm_hmm_expect_rows(csfm_context *, void *, const csfm_hmm *, double *) noexcept
    csfm_status csfm_hmm_fit(
        csfm_context *, csfm_hmm_data, csfm_em_settings, const csfm_hmm *, csfm_em_result *)
    void csfm_hmm_maximize(const double *counts, const csfm_hmm *)
    csfm_hmm_source csfm_hmm_default_map(csfm_hmm)
    void csfm_hmm_add_moments(const csfm_table *, double *moments)
    void csfm_hmm_scale_map(const double *, int64_t, int64_t n_pairs, double, double *, double *)

MAX_STATES, MIN_PROBABILITY = CSFM_HMM_MAX_STATES, CSFM_MIN_PROBABILITY
PSEUDO_COUNT, PAIR_WEIGHT = CSFM_HMM_PSEUDO_COUNT, CSFM_HMM_PAIR_WEIGHT


def width(int64_t n_states):
    return csfm_hmm_width(n_states)


def pass_bytes(int64_t n_rows, int64_t longest, int64_t n_states, int64_t n_symbols):
    """Return the most that Paths' expect, score or draw allocates."""
    cdef csfm_hmm model = csfm_hmm(n_states, n_symbols, NULL)
    return csfm_hmm_pass_bytes(&model, n_rows, longest)


def source_sizes(n_rows, longest, n_states, n_symbols, n_pairs, n_outputs, n_slots):
    """Return the number of features, and the bytes that Paths' map_counts and sample allocate.

    The paper's map has no pairs.
    """
    cdef csfm_hmm_source source
    source.model = csfm_hmm(n_states, n_symbols, NULL)
    source.rows.n_rows, source.n_pairs = n_rows, n_pairs
    cdef csfm_source base = csfm_hmm_source_base(&source, n_pairs == 0, longest)
    sample_bytes = csfm_sample_source_bytes(&base, n_outputs, n_slots)
    return base.n_features, csfm_hmm_map_counts_bytes(&base), sample_bytes


def default_map(int64_t n_symbols):
    """Return the number of 2-gram features, and the bias."""
    cdef csfm_hmm_source form = csfm_hmm_default_map(csfm_hmm(1, n_symbols, NULL))
    return form.n_pairs, form.bias


cdef csfm_hmm writable_model(table, int64_t n_states) except *:
    if not (1 <= n_states <= MAX_STATES and len(table) > n_states + 2):
        raise ValueError("The table does not fit its states.")
    cdef double *cells = <double *>output(table, np.float64, (len(table), width(n_states)))
    return csfm_hmm(n_states, len(table) - n_states - 2, cells)


def maximize(counts not None, int64_t n_states):
    """Return the table that the M-step makes of these counts."""
    table = np.zeros(counts.shape)
    cdef csfm_hmm model = writable_model(table, n_states)
    csfm_hmm_maximize(<const double *>required(counts, np.float64, table.shape), &model)
    return table


cdef csfm_status call_expect(
    csfm_context *ctx, void *data, const csfm_hmm *model, double *sums
) noexcept with gil:
    context, expect, table = <tuple>data
    try:
        counts, sums[table.size] = expect(table)
        memcpy(sums, required(counts, np.float64, table.shape), table.nbytes)
    except BaseException as error:
        return interrupt(context, error)
    return CSFM_OK


def fit(Context context not None, rows, symbol_counts, n_states, max_iter, tol, seed):
    """Return the fitted table, the iterations, and whether they converged.

    The rows are Paths or, where they lie elsewhere, a function like Paths.expect of a table.
    """
    table = np.zeros((2 + n_states + len(symbol_counts), width(n_states)))
    cdef csfm_hmm model = writable_model(table, n_states)
    cdef tuple remote = (context, rows, table)
    cdef csfm_hmm_data data = csfm_hmm_data(NULL, call_expect, <void *>remote)
    data.symbol_counts = <const double *>required(symbol_counts, np.float64, (model.n_symbols,))
    if isinstance(rows, Paths):
        if (<Paths>rows).source.model.n_symbols != model.n_symbols:
            raise ValueError("The sequences and the model's table do not fit together.")
        data.expect, data.data = csfm_hmm_expect_rows, &(<Paths>rows).source.rows
    cdef csfm_em_settings settings = csfm_em_settings(max_iter, tol, seed)
    cdef csfm_em_result result
    with nogil:
        status = csfm_hmm_fit(&context.native, data, settings, &model, &result)
    context.check(status)
    return table, result.n_iterations, result.converged


def moments(Table features not None):
    """Return the sums and the sums of squares of features that are not scaled yet."""
    if features.columns is not None or features.ready().n_features < 1:
        raise ValueError("The features are not an HMM's.")
    sums = np.zeros((2, features.shape[1]))
    csfm_hmm_add_moments(&features.table, <double *>output(sums, np.float64, sums.shape))
    return sums


def scale_map(sums not None, int64_t n_pairs, double pair_weight):
    """Return the map's center and scale, given the moments of all the rows."""
    n = sums.shape[1] - 1
    center, scale = np.empty(n), np.empty(n)
    csfm_hmm_scale_map(
        <const double *>required(sums, np.float64, (2, n + 1)), n + 1, n_pairs, pair_weight,
        <double *>output(center, np.float64, (n,)), <double *>output(scale, np.float64, (n,)))
    return center, scale


cdef class Paths(Source):
    """Sequences under a table."""

    cdef csfm_hmm_source source
    cdef object arrays, map_arrays
    cdef tuple table_shape
    cdef int64_t n_entries

    def __init__(self, starts not None, symbols not None, table not None, int64_t n_states):
        cdef csfm_sequences *rows = &self.source.rows
        order = np.argsort(-np.diff(starts), kind="stable")
        self.arrays = starts, symbols, order, table
        self.table_shape = (len(table), width(n_states))
        self.n_entries = len(symbols)
        self.source.model.n_states = n_states
        self.source.model.n_symbols = len(table) - n_states - 2
        self.source.model.table = <const double *>address(table, np.float64, self.table_shape)
        rows.n_rows = len(order)
        rows.starts = <const int64_t *>address(starts, np.int64, (len(order) + 1,))
        rows.symbols = <const int32_t *>address(symbols, np.int32, (len(symbols),))
        rows.order = <const int64_t *>address(order, np.int64, order.shape)
        if not (
            1 <= n_states <= MAX_STATES
            and self.source.model.n_symbols >= 1
            and csfm_sequences_valid(rows, len(symbols), self.source.model.n_symbols)
        ):
            rows.n_rows = 0
            raise ValueError("The sequences and the model's table do not fit together.")

    def expect(self, Context context not None):
        """Return the counts summed over the rows, and their log-likelihood."""
        size = self.table_shape[0] * self.table_shape[1]
        sums = np.empty(size + 1)
        cdef double *out = <double *>output(sums, np.float64, sums.shape)
        with nogil:
            status = csfm_hmm_expect(&context.native, &self.source.model, &self.source.rows, out)
        context.check(status)
        return sums[:size].reshape(self.table_shape), float(sums[size])

    def score(self, Context context not None, counts=None):
        """Return each row's log-likelihood, and add its expected counts to `counts` if given."""
        scores = np.empty(self.source.rows.n_rows)
        cdef double *to_scores = <double *>output(scores, np.float64, scores.shape)
        shape = scores.shape + self.table_shape
        cdef double *to_counts = <double *>output(counts, np.float64, shape)
        with nogil:
            status = csfm_hmm_score(
                &context.native, &self.source.model, &self.source.rows, to_scores, to_counts)
        context.check(status)
        return scores

    def expected_counts(self, Context context not None):
        counts = np.zeros((self.source.rows.n_rows, *self.table_shape))
        self.score(context, counts)
        return counts

    def draw(self, Context context not None, int64_t n_draws, uint64_t seed):
        paths = np.empty((n_draws, self.n_entries), np.uint8).ravel()
        cdef uint8_t *out = <uint8_t *>output(paths, np.uint8, paths.shape)
        with nogil:
            status = csfm_hmm_draw(
                &context.native, &self.source.model, &self.source.rows, n_draws, seed, out)
        context.check(status)
        return paths

    def set_map(self, form, expected_counts=None):
        """Choose our feature map or, given each row's expected counts, the paper's."""
        self.native = NULL
        self.map_arrays = form.center, form.scale, expected_counts
        if not 0 <= form.n_pairs < 2**30 or (form.center is None) != (form.scale is None):
            raise ValueError("The feature map is damaged.")
        self.source.n_pairs, self.source.bias = form.n_pairs, form.bias
        shape = (self.source.rows.n_rows, *self.table_shape)
        self.source.expected_counts = <const double *>address(expected_counts, np.float64, shape)
        csfm_hmm_source_init(&self.source)
        shape = (self.source.base.n_features - 1,)
        self.source.center = <const double *>address(form.center, np.float64, shape)
        self.source.scale = <const double *>address(form.scale, np.float64, shape)
        self.native = &self.source.base

    def map_counts(self, Context context not None, counts not None):
        cdef Table features = self.empty_table(1)
        shape = (self.source.rows.n_rows, *self.table_shape)
        cdef const double *given = <const double *>address(counts, np.float64, shape)
        with nogil:
            status = csfm_hmm_map_counts(&context.native, &self.source, given, &features.table)
        context.check(status)
        return features
