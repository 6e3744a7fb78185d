"""Sequences under a hidden Markov model, whose parameters are one table (see src_c/hmm/hmm.h)."""

import numpy as np

from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t

from csfm._native.risk cimport Source, Table, csfm_sample_source_bytes, csfm_source, csfm_table
from csfm._native.runtime cimport Context, address, csfm_context, csfm_status, output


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

    int CSFM_HMM_MOST_STATES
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

MAX_STATES = CSFM_HMM_MOST_STATES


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


cdef class Paths(Source):
    """Sequences under a table, which may be changed in place between calls."""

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
