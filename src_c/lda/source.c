/* Documents under fixed topics: their expected counts, and a Gibbs chain over their drawn ones. */
#include "lda/lda_kernels.h"
#include "lda/map.h"

#include <math.h>
#include <string.h>

/* The chain starts from the expected counts, so it needs little time to settle. */
enum { BURN_IN_SWEEPS = 5, ROWS_PER_GRAIN = 8 };

typedef struct {
    const csfm_lda_source *source;
    csfm_lda_view view;
    int64_t first, n_words;
    float *expected_topics, *shares, *probabilities; /* the first is followed by scratch */
    uint32_t *topic_counts, *counts;
} document;

static int64_t n_words_in(const csfm_lda_source *source, int64_t row) {
    return csfm_row_start(&source->rows, row + 1) - csfm_row_start(&source->rows, row);
}

static document document_at(const csfm_source *base, const csfm_cursor *cursor) {
    const csfm_lda_source *source = (const csfm_lda_source *)base;
    int64_t width = csfm_lda_width(source->n_topics);
    document d = {.source = source,
                  .view = {&source->rows, source->n_topics, width, source->topics, width, false}};
    d.first = csfm_row_start(&source->rows, cursor->row);
    d.n_words = n_words_in(source, cursor->row);
    d.expected_topics = cursor->workspace;
    d.shares = d.expected_topics + 2 * width;
    d.probabilities = d.shares + width;
    d.topic_counts = (uint32_t *)(d.probabilities + d.n_words * width);
    d.counts = d.topic_counts + width;
    return d;
}

static void fold_in(const document *d, const csfm_cursor *cursor) {
    CSFM_PICK(cursor->ctx, csfm_lda_kernels)
        ->fold_in(&d->view, cursor->row, (float)d->source->topic_prior, d->probabilities,
                  d->expected_topics);
}

static void sweep(const document *d, csfm_cursor *cursor) {
    const csfm_lda_kernels *kernels = CSFM_PICK(cursor->ctx, csfm_lda_kernels);
    kernels->draw_gammas(d->topic_counts, d->source->topic_prior, d->view.n_topics, &cursor->stream,
                         d->shares);
    memset(d->counts, 0, (size_t)(d->n_words * d->view.width) * sizeof(uint32_t));
    kernels->assign(cursor->ctx, &d->view, cursor->row, d->shares, &cursor->stream, d->topic_counts,
                    d->counts, NULL);
}

static void start_row(const csfm_source *source, csfm_cursor *cursor) {
    document d = document_at(source, cursor);
    fold_in(&d, cursor);
    for (int64_t k = 0; k < d.view.width; k++)
        d.topic_counts[k] = (uint32_t)fminf(d.expected_topics[k] + 0.5f, 2e9f);
    for (int i = 0; i < BURN_IN_SWEEPS; i++)
        sweep(&d, cursor);
}

static void propose(const csfm_source *source, csfm_cursor *cursor, void *draw) {
    document d = document_at(source, cursor);
    sweep(&d, cursor);
    for (int64_t at = 0; at < d.n_words * d.view.width; at++)
        ((float *)draw)[at] = (float)(int32_t)d.counts[at];
}

static void map(const csfm_source *source, csfm_cursor *cursor, const void *draw, csfm_vector out) {
    document d = document_at(source, cursor);
    csfm_lda_map(d.source, cursor->row, draw, d.probabilities, out);
}

static void add(const csfm_source *source, csfm_cursor *cursor, const void *draw, double weight,
                double *statistics) {
    document d = document_at(source, cursor);
    for (int64_t e = 0; e < d.n_words; e++) {
        double *sums = statistics + csfm_entry_column(d.view.rows, d.first + e) * d.view.n_topics;
        for (int64_t k = 0; k < d.view.n_topics; k++)
            sums[k] += weight * ((const float *)draw)[e * d.view.width + k];
    }
}

static uint64_t fingerprint(const csfm_source *source, int64_t row) {
    const csfm_rows *rows = &((const csfm_lda_source *)source)->rows;
    uint64_t hash = 0;
    for (int64_t e = csfm_row_start(rows, row); e < csfm_row_start(rows, row + 1); e++)
        hash = csfm_mix(csfm_mix(hash + (uint64_t)csfm_entry_column(rows, e)) +
                        (uint64_t)csfm_entry_value(rows, e));
    return hash;
}

static int64_t n_entries(const csfm_source *base, int64_t row) {
    const csfm_lda_source *source = (const csfm_lda_source *)base;
    return csfm_lda_n_entries(source, n_words_in(source, row));
}

csfm_source csfm_lda_source_base(const csfm_lda_source *source, int64_t max_words) {
    int64_t row_bytes = csfm_lda_width(source->n_topics) * 4;
    return (csfm_source){
        .n_rows = source->rows.n_rows,
        .n_features = csfm_lda_n_features(source),
        .n_statistics = source->rows.n_columns * source->n_topics,
        .max_entries = csfm_lda_n_entries(source, max_words),
        .is_sparse = true,
        .draw_bytes = max_words * row_bytes,
        .workspace_bytes = (2 * max_words + 4) * row_bytes,
        .fingerprint = fingerprint,
        .n_entries = n_entries,
        .start_row = start_row,
        .propose = propose,
        .map = map,
        .add = add,
    };
}

bool csfm_lda_source_init(csfm_lda_source *source) {
    if (!csfm_is_sparse(&source->rows) || source->topics_per_word < 1 ||
        source->topics_per_word > source->n_topics || csfm_lda_n_features(source) > INT32_MAX)
        return false;
    int64_t max_words = 0;
    for (int64_t row = 0; row < source->rows.n_rows; row++)
        max_words = csfm_max(max_words, n_words_in(source, row));
    source->base = csfm_lda_source_base(source, max_words);
    return true;
}

typedef struct {
    csfm_context *ctx;
    const csfm_lda_source *source;
    csfm_lda_outputs out;
    int64_t n_draws;
    uint64_t seed;
    int32_t *draws;
} document_job;

static void write_shares(const document *d, int64_t row, csfm_lda_outputs out) {
    int64_t n_topics = d->view.n_topics;
    double total = 0, prior = d->source->topic_prior, log_likelihood = 0;
    for (int64_t k = 0; k < n_topics; k++)
        total += d->expected_topics[k] + prior;
    for (int64_t k = 0; out.shares && k < n_topics; k++)
        out.shares[row * n_topics + k] = (d->expected_topics[k] + prior) / total;
    if (!out.log_likelihoods)
        return;
    for (int64_t e = d->first; e < d->first + d->n_words; e++) {
        const float *topics = d->view.topics + csfm_entry_column(d->view.rows, e) * d->view.width;
        double probability = 0;
        for (int64_t k = 0; k < n_topics; k++)
            probability += (d->expected_topics[k] + prior) * topics[k];
        log_likelihood += csfm_entry_value(d->view.rows, e) * log(probability / total);
    }
    out.log_likelihoods[row] = log_likelihood;
}

static void fold_in_rows(void *data, int64_t begin, int64_t end, double *sums, void *scratch) {
    (void)sums;
    const document_job *job = data;
    float *counts = (float *)((char *)scratch + job->source->base.workspace_bytes);
    for (csfm_cursor cursor = {job->ctx, begin, {0}, scratch}; cursor.row < end; cursor.row++) {
        document d = document_at(&job->source->base, &cursor);
        fold_in(&d, &cursor);
        write_shares(&d, cursor.row, job->out);
        for (int64_t e = 0; e < d.n_words; e++) {
            float count = (float)csfm_entry_value(d.view.rows, d.first + e);
            for (int64_t at = e * d.view.width; at < (e + 1) * d.view.width; at++)
                counts[at] = count * d.probabilities[at];
            for (int64_t k = 0; job->out.counts && k < d.view.n_topics; k++)
                job->out.counts[(d.first + e) * d.view.n_topics + k] = counts[e * d.view.width + k];
        }
        if (job->out.features)
            csfm_lda_map(d.source, cursor.row, counts, d.probabilities,
                         csfm_table_vector(job->out.features, cursor.row, 0));
    }
}

static csfm_loop fold_in_loop(const csfm_source *base) {
    return (csfm_loop){base->n_rows, ROWS_PER_GRAIN, 0, base->workspace_bytes + base->draw_bytes};
}

int64_t csfm_lda_fold_in_bytes(const csfm_source *base) {
    return csfm_loop_bytes(fold_in_loop(base));
}

csfm_status csfm_lda_fold_in(csfm_context *ctx, const csfm_lda_source *source,
                             csfm_lda_outputs out) {
    const csfm_source *base = &source->base;
    if (out.features && !csfm_table_suits(out.features, base, 1))
        return csfm_fail(ctx, CSFM_BAD_ARGUMENT);
    document_job job = {.ctx = ctx, .source = source, .out = out};
    return csfm_parallel_sum(ctx, fold_in_loop(base), fold_in_rows, &job, NULL);
}

static void draw_rows(void *data, int64_t begin, int64_t end, double *sums, void *scratch) {
    (void)sums;
    const document_job *job = data;
    for (csfm_cursor cursor = {job->ctx, begin, {0}, scratch}; cursor.row < end; cursor.row++) {
        cursor.stream = csfm_stream_at(job->seed, 0, (uint64_t)cursor.row);
        start_row(&job->source->base, &cursor);
        document d = document_at(&job->source->base, &cursor);
        for (int64_t draw = 0; draw < job->n_draws && !csfm_should_stop(job->ctx); draw++) {
            sweep(&d, &cursor);
            memcpy(job->draws + (cursor.row * job->n_draws + draw) * d.view.n_topics,
                   d.topic_counts, (size_t)d.view.n_topics * sizeof(int32_t));
        }
    }
}

csfm_status csfm_lda_draw(csfm_context *ctx, const csfm_lda_source *source, int64_t n_draws,
                          uint64_t seed, int32_t *draws) {
    document_job job = {ctx, source, .n_draws = n_draws, .seed = seed, .draws = draws};
    csfm_loop loop = {source->base.n_rows, ROWS_PER_GRAIN, 0, source->base.workspace_bytes};
    return csfm_parallel_sum(ctx, loop, draw_rows, &job, NULL);
}
