"""LDA's Gibbs chain, and documents under fixed topics. Arrays over topics are padded to `width`."""

import numpy as np

from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t

from csfm._native.optimize cimport csfm_em_result, csfm_em_settings, interrupt
from csfm._native.risk cimport Source, Table, csfm_sample_source_bytes, csfm_source, csfm_table
from csfm._native.runtime cimport (
    CSFM_OK,
    Context,
    Rows,
    address,
    csfm_context,
    csfm_rows,
    csfm_status,
    output,
    required,
)


cdef extern from "lda/lda.h" nogil:
    ctypedef struct csfm_lda_chain:
        int64_t n_topics, n_sweeps, first_document
        double topic_prior, word_prior
        uint64_t seed
        uint32_t *word_counts
        uint32_t *document_counts

    ctypedef struct csfm_lda_source:
        csfm_source base
        csfm_rows rows
        int64_t n_topics, topics_per_word
        const float *topics
        bint is_raw
        double topic_prior, bias, topic_weight, pair_weight, word_weight

    ctypedef struct csfm_lda_outputs:
        double *shares
        double *log_likelihoods
        double *counts
        csfm_table *features

    int64_t csfm_lda_width(int64_t n_topics)
    int64_t csfm_row_start(const csfm_rows *, int64_t row)
    csfm_status csfm_lda_sweep(
        csfm_context *, const csfm_rows *, csfm_lda_chain *, int64_t, double *, double *)
    bint csfm_lda_source_init(csfm_lda_source *)
    csfm_status csfm_lda_fold_in(csfm_context *, const csfm_lda_source *, csfm_lda_outputs)
    csfm_status csfm_lda_draw(
        csfm_context *, const csfm_lda_source *, int64_t n_draws, uint64_t seed, int32_t *)
    int64_t csfm_lda_sweep_bytes(int64_t n_rows, int64_t n_words, int64_t n_topics)
    csfm_source csfm_lda_source_base(const csfm_lda_source *, int64_t max_words)
    int64_t csfm_lda_fold_in_bytes(const csfm_source *)

cdef extern from "lda/fit.h" nogil:
    const double CSFM_LDA_MIN_PRIOR, CSFM_LDA_MAX_PRIOR

    ctypedef struct csfm_corpus:
        int64_t n_words
        double n_tokens
        csfm_status (*sweep)(
            csfm_context *, void *, csfm_lda_chain *, int64_t, double *, double *) noexcept nogil
        void *data

    csfm_corpus csfm_lda_corpus(const csfm_rows *)
    csfm_status csfm_lda_fit(
        csfm_context *, csfm_corpus, csfm_em_settings, bint learns_word_prior, csfm_lda_chain *,
        double *topics, csfm_em_result *)
    csfm_status csfm_lda_maximize(csfm_context *, int64_t, int64_t, double word_prior, double *)
    void csfm_lda_pad_topics(const double *topics, int64_t n_words, int64_t n_topics, float *)
    csfm_lda_source csfm_lda_default_map(int64_t n_topics)

PRIOR_RANGE = CSFM_LDA_MIN_PRIOR, CSFM_LDA_MAX_PRIOR


def default_map():
    """Return the topics that a word keeps, the bias, and the weights of the three blocks."""
    cdef csfm_lda_source form = csfm_lda_default_map(2**31)
    return form.topics_per_word, form.bias, form.topic_weight, form.pair_weight, form.word_weight


def width(int64_t n_topics):
    return csfm_lda_width(n_topics)


def sweep_bytes(int64_t n_rows, int64_t n_words, int64_t n_topics):
    return csfm_lda_sweep_bytes(n_rows, n_words, n_topics)


def source_sizes(shape, int64_t longest, n_topics, form, int64_t n_outputs, int64_t n_slots):
    """Return the number of features, and the bytes that Documents' fold_in and sample allocate."""
    cdef csfm_lda_source source
    source.rows.n_rows, source.rows.n_columns = shape
    source.n_topics, source.is_raw = n_topics, form.is_raw
    source.topics_per_word = min(form.topics_per_word, n_topics)
    cdef csfm_source base = csfm_lda_source_base(&source, longest)
    sample_bytes = csfm_sample_source_bytes(&base, n_outputs, n_slots)
    return base.n_features, csfm_lda_fold_in_bytes(&base), sample_bytes


cdef csfm_lda_chain read_chain(chain, int64_t n_documents, int64_t n_words) except *:
    cdef csfm_lda_chain native
    native.n_topics, native.seed = chain.n_topics, chain.seed
    native.topic_prior, native.word_prior = chain.topic_prior, chain.word_prior
    native.n_sweeps, native.first_document = chain.n_sweeps, chain.first_document
    if not (native.n_topics >= 1 and native.topic_prior > 0 and 0 < native.word_prior < 1e30):
        raise ValueError("LDA needs a topic and positive priors.")
    shape = (n_words * native.n_topics + 2 * width(native.n_topics),)
    native.word_counts = <uint32_t *>output(chain.word_cells, np.uint32, shape)
    shape = (n_documents, width(native.n_topics))
    native.document_counts = <uint32_t *>output(chain.document_counts, np.uint32, shape)
    return native


cdef const csfm_rows *read_documents(Rows rows) except NULL:
    if not rows.native.starts:
        raise ValueError("LDA needs sparse rows.")
    return &rows.native


def sweep(Context context not None, Rows rows not None, chain, int64_t n_sweeps):
    """Advance the chain in place, and return the last sweep's log-likelihood."""
    cdef const csfm_rows *documents = read_documents(rows)
    cdef csfm_lda_chain native = read_chain(chain, documents.n_rows, documents.n_columns)
    cdef double log_likelihood = 0
    with nogil:
        status = csfm_lda_sweep(
            &context.native, documents, &native, n_sweeps, NULL, &log_likelihood)
    context.check(status)
    chain.n_sweeps = native.n_sweeps
    return log_likelihood


cdef csfm_status call_sweep(
    csfm_context *ctx, void *data, csfm_lda_chain *native, int64_t n_sweeps, double *summed,
    double *log_likelihood,
) noexcept with gil:
    context, corpus, chain, topics = <tuple>data
    try:
        chain.word_prior = native.word_prior
        log_likelihood[0] = corpus.sweep(chain, n_sweeps, topics if summed else None)
        native.n_sweeps = chain.n_sweeps
    except BaseException as error:
        return interrupt(context, error)
    return CSFM_OK


def fit(Context context not None, corpus, chain, max_iter, tol, bint learns_word_prior):
    """Run a new chain. Return the topics as words x topics, the sweeps, and whether it converged.

    The corpus is Rows or, for documents that lie elsewhere, anything with `shape`, `n_tokens` and
    a `sweep(chain, n_sweeps, summed)` that changes the chain's arrays in place.
    """
    cdef csfm_lda_chain native = read_chain(chain, corpus.shape[0], corpus.shape[1])
    topics = np.zeros((corpus.shape[1], native.n_topics))
    cdef double *out = <double *>output(topics, np.float64, topics.shape)
    cdef tuple data = (context, corpus, chain, topics)
    cdef csfm_corpus documents
    if isinstance(corpus, Rows):
        documents = csfm_lda_corpus(read_documents(corpus))
    else:
        documents = csfm_corpus(len(topics), corpus.n_tokens, call_sweep, <void *>data)
    cdef csfm_em_settings settings = csfm_em_settings(max_iter, tol, 0)
    cdef csfm_em_result result
    with nogil:
        status = csfm_lda_fit(
            &context.native, documents, settings, learns_word_prior, &native, out, &result)
    context.check(status)
    chain.word_prior = native.word_prior
    return topics, result.n_iterations, result.converged


def maximize(Context context not None, counts not None, double word_prior):
    """Turn counts, words x topics, into each topic's probabilities of the words, in place."""
    cdef double *cells = <double *>output(counts, np.float64, counts.shape)
    n_words, n_topics = counts.shape
    context.check(csfm_lda_maximize(&context.native, n_words, n_topics, word_prior, cells))


cdef class Documents(Source):
    """Documents under topics given as words x topics."""

    cdef csfm_lda_source source
    cdef object arrays

    def __init__(self, Rows rows not None, topics not None, topic_prior, form):
        n_words, n_topics = rows.native.n_columns, topics.shape[1]
        padded = np.zeros((n_words, width(n_topics)), np.float32)
        csfm_lda_pad_topics(
            <const double *>required(topics, np.float64, (n_words, n_topics)), n_words, n_topics,
            <float *>output(padded, np.float32, padded.shape))
        self.arrays = rows, padded
        self.source.rows = rows.native
        self.source.n_topics, self.source.topic_prior = n_topics, topic_prior
        self.source.topics = <const float *>address(padded, np.float32, padded.shape)
        self.source.topics_per_word = min(form.topics_per_word, n_topics)
        self.source.is_raw, self.source.bias = form.is_raw, form.bias
        self.source.topic_weight = form.topic_weight
        self.source.pair_weight, self.source.word_weight = form.pair_weight, form.word_weight
        if not csfm_lda_source_init(&self.source):
            raise ValueError("Words times topics must be below 2^31, in sparse rows.")
        self.native = &self.source.base

    def fold_in(
        self, Context context not None, *, shares=None, log_likelihoods=None, counts=None,
        Table features=None,
    ):
        """Fill in whichever outputs are given."""
        cdef int64_t n_rows = self.source.rows.n_rows, n_topics = self.source.n_topics
        cdef int64_t n_entries = csfm_row_start(&self.source.rows, n_rows)
        cdef csfm_lda_outputs out
        out.shares = <double *>output(shares, np.float64, (n_rows, n_topics))
        out.log_likelihoods = <double *>output(log_likelihoods, np.float64, (n_rows,))
        out.counts = <double *>output(counts, np.float64, (n_entries, n_topics))
        out.features = NULL if features is None else &features.table
        with nogil:
            status = csfm_lda_fold_in(&context.native, &self.source, out)
        context.check(status)

    def draw(self, Context context not None, int64_t n_draws, uint64_t seed):
        draws = np.empty((self.source.rows.n_rows, n_draws, self.source.n_topics), np.int32)
        cdef int32_t *out = <int32_t *>output(draws, np.int32, draws.shape)
        with nogil:
            status = csfm_lda_draw(&context.native, &self.source, n_draws, seed, out)
        context.check(status)
        return draws
