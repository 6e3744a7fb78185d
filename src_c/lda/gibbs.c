#include "lda/lda_kernels.h"

#include <math.h>
#include <string.h>

enum { DOCUMENTS_PER_TASK = 16, WORD_CELLS_PER_GRAIN = 2048 };

typedef struct {
    csfm_context *ctx;
    csfm_lda_chain *chain;
    csfm_lda_view view;
    int n_workers;
    /* Each further thread counts in a table of its own. Integers add up alike in any order. */
    uint32_t *spare_counts;
    float *topics, *scratch;
    double *topic_totals, *summed, *task_likelihoods;
    bool wants_likelihood, is_last;
} sweeper;

/* The cells of a table of words x topics. A whole vector can be read at any word. */
static int64_t table_size(int64_t n_words, int64_t n_topics) {
    return csfm_lda_width(n_words * n_topics) + csfm_lda_width(n_topics);
}

static uint32_t *counts_of(const sweeper *s, int worker) {
    int64_t size = table_size(s->view.rows->n_columns, s->view.n_topics);
    return worker == 0 ? s->chain->word_counts : s->spare_counts + (worker - 1) * size;
}

/* A grain's cells are whole vectors, so that no thread writes in another's. */
static csfm_loop loop_over_words(int64_t n_words, int64_t n_topics) {
    return (csfm_loop){n_words, csfm_lda_width(csfm_groups(WORD_CELLS_PER_GRAIN, n_topics)),
                       n_topics, 0};
}

/* Completes the previous sweep's counts and, unless the run is over, draws topics from them. */
static void draw_topics(void *data, int64_t begin, int64_t end, double *totals, void *scratch) {
    (void)scratch;
    const sweeper *s = data;
    int64_t n_topics = s->view.n_topics, first = begin * n_topics,
            n_cells = (end - begin) * n_topics;
    uint32_t *counts = s->chain->word_counts + first;
    for (int worker = 1; worker < s->n_workers; worker++) {
        uint32_t *spare = counts_of(s, worker) + first;
#pragma omp simd
        for (int64_t at = 0; at < n_cells; at++)
            counts[at] += spare[at];
        memset(spare, 0, (size_t)n_cells * sizeof(uint32_t));
    }
    for (int64_t at = 0; s->summed && at < n_cells; at++)
        s->summed[first + at] += (int32_t)counts[at];
    if (s->is_last)
        return;

    csfm_stream stream =
        csfm_stream_at(s->chain->seed, 2 * (uint64_t)s->chain->n_sweeps, (uint64_t)begin);
    /* A prior this strong makes every topic and every document's shares uniform. */
    double prior = s->chain->n_sweeps == 0 ? 1e6 : s->chain->word_prior;
    float *topics = s->topics + first;
    CSFM_PICK(s->ctx, csfm_lda_kernels)
        ->draw_sparse_gammas(counts, prior, n_cells, &stream, topics);
    for (int64_t at = 0; at < n_cells; at += n_topics)
#pragma omp simd
        for (int64_t k = 0; k < n_topics; k++)
            totals[k] += topics[at + k];
    memset(counts, 0, (size_t)n_cells * sizeof(uint32_t));
}

static void draw_documents(void *data, int64_t task, int worker) {
    const sweeper *s = data;
    const csfm_lda_kernels *kernels = CSFM_PICK(s->ctx, csfm_lda_kernels);
    const csfm_lda_chain *chain = s->chain;
    int64_t width = s->view.width, begin = task * DOCUMENTS_PER_TASK;
    float *shares = s->scratch + worker * width;
    double log_likelihood = 0, prior = chain->n_sweeps == 0 ? 1e6 : chain->topic_prior;
    for (int64_t row = begin; row < csfm_min(begin + DOCUMENTS_PER_TASK, s->view.rows->n_rows);
         row++) {
        if (csfm_should_stop(s->ctx))
            return;
        uint32_t *topic_counts = chain->document_counts + row * width;
        csfm_stream stream = csfm_stream_at(chain->seed, 2 * (uint64_t)chain->n_sweeps + 1,
                                            (uint64_t)(chain->first_document + row));
        kernels->draw_sparse_gammas(topic_counts, prior, chain->n_topics, &stream, shares);
        double total = 0;
#pragma omp simd reduction(+ : total)
        for (int64_t k = 0; k < chain->n_topics; k++)
            total += shares[k];
        /* The topics' normalisers go into the shares. The floor keeps products from underflowing.
         */
        for (int64_t k = 0; k < chain->n_topics; k++) {
            double share = shares[k] / (total * s->topic_totals[k]);
            shares[k] = (float)(share > 1e-19 ? share : 1e-19);
        }
        kernels->assign(s->ctx, &s->view, row, shares, &stream, topic_counts, counts_of(s, worker),
                        s->wants_likelihood ? &log_likelihood : NULL);
    }
    s->task_likelihoods[task] = log_likelihood;
}

int64_t csfm_lda_sweep_bytes(int64_t n_rows, int64_t n_words, int64_t n_topics) {
    int64_t n_tasks = csfm_groups(n_rows, DOCUMENTS_PER_TASK);
    return 4 * csfm_min(n_tasks, 4) * (table_size(n_words, n_topics) + csfm_lda_width(n_topics)) +
           8 * (n_topics + n_tasks) + csfm_loop_bytes(loop_over_words(n_words, n_topics));
}

csfm_status csfm_lda_sweep(csfm_context *ctx, const csfm_rows *rows, csfm_lda_chain *chain,
                           int64_t n_sweeps, double *summed, double *log_likelihood) {
    int64_t width = csfm_lda_width(chain->n_topics), n_words = rows->n_columns;
    int64_t n_tasks = csfm_groups(rows->n_rows, DOCUMENTS_PER_TASK);
    int64_t size = table_size(n_words, chain->n_topics);
    sweeper s = {.ctx = ctx, .chain = chain};
    s.n_workers = csfm_affordable_workers(ctx, n_tasks, size * 4);
    s.spare_counts = csfm_alloc(ctx, s.n_workers - 1, size * 4);
    s.topics = csfm_alloc(ctx, size + s.n_workers * width, 4);
    s.topic_totals = csfm_alloc(ctx, chain->n_topics + n_tasks, sizeof(double));
    if (s.spare_counts && s.topics && s.topic_totals) {
        s.scratch = s.topics + size;
        s.task_likelihoods = s.topic_totals + chain->n_topics;
        s.view = (csfm_lda_view){rows, chain->n_topics, width, s.topics, chain->n_topics, true};
    }

    csfm_loop words = loop_over_words(n_words, chain->n_topics);
    for (int64_t sweep = 0; sweep <= n_sweeps && csfm_failure(ctx) == CSFM_OK; sweep++) {
        s.is_last = sweep == n_sweeps;
        s.wants_likelihood = sweep == n_sweeps - 1;
        s.summed = sweep > 0 ? summed : NULL;
        if (csfm_parallel_sum(ctx, words, draw_topics, &s, s.topic_totals) || s.is_last)
            break;
        csfm_parallel_for_on(ctx, s.n_workers, n_tasks, draw_documents, &s);
        chain->n_sweeps++;
        csfm_advance(ctx, 1);
    }
    *log_likelihood = 0;
    for (int64_t task = 0; task < n_tasks && csfm_failure(ctx) == CSFM_OK; task++)
        *log_likelihood += s.task_likelihoods[task];
    csfm_free(ctx, s.spare_counts);
    csfm_free(ctx, s.topics);
    csfm_free(ctx, s.topic_totals);
    return csfm_failure(ctx);
}
