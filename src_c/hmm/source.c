/* The HMM's feature maps, and its paths as proposals for the tilted E-step. */
#include "hmm/hmm_kernels.h"

#include <math.h>
#include <string.h>

enum { ROWS_PER_GRAIN = 16 };

typedef struct {
    const csfm_hmm_source *source;
    const int32_t *symbols;
    int64_t row, length;
    int64_t *n_known, *n_waiting; /* symbols; and paths drawn but not yet proposed */
    double *pairs, *counts;
    uint8_t *paths;
    void *recursion;
} sequence;

static int64_t lay_out(const csfm_hmm_source *source, int64_t length, void *workspace,
                       sequence *s) {
    csfm_arena arena = {workspace, 0};
    s->n_known = csfm_carve(&arena, 1, sizeof(int64_t));
    s->n_waiting = csfm_carve(&arena, 1, sizeof(int64_t));
    s->pairs = csfm_carve(&arena, source->n_pairs, sizeof(double));
    s->counts = csfm_carve(&arena, csfm_hmm_table_size(&source->model), sizeof(double));
    s->paths = csfm_carve(&arena, CSFM_MAX_DOUBLE_LANES, length);
    s->recursion = csfm_carve(&arena, csfm_hmm_workspace_bytes(&source->model, length), 1);
    return arena.used;
}

static sequence sequence_at(const csfm_source *base, const csfm_cursor *cursor) {
    const csfm_hmm_source *source = (const csfm_hmm_source *)base;
    const int64_t *start = source->rows.starts + cursor->row;
    sequence s = {source, source->rows.symbols + start[0], cursor->row,
                  .length = start[1] - start[0]};
    lay_out(source, s.length, cursor->workspace, &s);
    return s;
}

/* Counts the row's 2-grams, which no path changes. */
static void start_row(const csfm_source *source, csfm_cursor *cursor) {
    sequence s = sequence_at(source, cursor);
    int64_t n_symbols = s.source->model.n_symbols, n_pairs = s.source->n_pairs, n_known = 0;
    memset(s.pairs, 0, (size_t)n_pairs * sizeof(double));
    for (int64_t t = 0; t < s.length; t++) {
        n_known += s.symbols[t] < n_symbols;
        if (t == 0 || n_pairs == 0 || s.symbols[t - 1] == n_symbols || s.symbols[t] == n_symbols)
            continue;
        uint64_t pair = (uint64_t)(s.symbols[t - 1] * n_symbols + s.symbols[t]);
        s.pairs[n_pairs < n_symbols * n_symbols ? csfm_mix(pair) % (uint64_t)n_pairs : pair]++;
    }
    *s.n_known = n_known;
    *s.n_waiting = 0;
}

/* Every lane draws a path of the same sequence, and they are handed out in turn. */
static void propose(const csfm_source *source, csfm_cursor *cursor, void *path) {
    sequence s = sequence_at(source, cursor);
    if (*s.n_waiting == 0) {
        const csfm_hmm_kernels *kernels = CSFM_PICK(cursor->ctx, csfm_hmm_kernels);
        csfm_hmm_lane lanes[CSFM_MAX_DOUBLE_LANES];
        for (int64_t i = 0; i < kernels->n_lanes; i++)
            lanes[i] = (csfm_hmm_lane){s.symbols, s.length, .path = s.paths + i * s.length,
                                       .stream = {csfm_next_bits(&cursor->stream)}};
        kernels->sample(cursor->ctx, &s.source->model, lanes, s.recursion);
        if (csfm_failure(cursor->ctx) != CSFM_OK)
            return; /* the paths are unfinished; the slot keeps an earlier one's valid states */
        *s.n_waiting = kernels->n_lanes;
    }
    memcpy(path, s.paths + --*s.n_waiting * s.length, (size_t)s.length);
}

static void add(const csfm_source *source, csfm_cursor *cursor, const void *draw, double weight,
                double *counts) {
    sequence s = sequence_at(source, cursor);
    const uint8_t *path = draw;
    int64_t n_states = s.source->model.n_states, width = csfm_hmm_width(n_states);
    for (int64_t t = 0; t < s.length; t++) {
        counts[(t == 0 ? 0 : 1 + path[t - 1]) * width + path[t]] += weight;
        counts[(1 + n_states + s.symbols[t]) * width + path[t]] += weight;
    }
}

static void finish_papers_map(const sequence *s, const double *counts, float *out) {
    const csfm_hmm *model = &s->source->model;
    int64_t n_states = model->n_states, width = csfm_hmm_width(n_states);
    const double *expected = s->source->expected_counts + s->row * csfm_hmm_table_size(model);
    for (int64_t i = 1; i <= n_states; i++) {
        double total = 1e-30;
        for (int64_t j = 0; j < n_states; j++)
            total += expected[i * width + j];
        for (int64_t j = 0; j < n_states; j++)
            *out++ = (float)(counts[i * width + j] * log(expected[i * width + j] / total + 1e-30));
    }
}

static void finish_our_map(const sequence *s, int64_t n_counts, csfm_vector out) {
    const csfm_hmm_source *source = s->source;
    int64_t n_roots = n_counts + source->n_pairs;
    int64_t n_unobserved = (1 + source->model.n_states) * source->model.n_states;
    float per_step = 1 / (float)s->length, per_symbol = 1 / (float)*s->n_known;
    for (int64_t i = 0; i < source->n_pairs; i++)
        out.values[n_counts + i] = (float)s->pairs[i];
#pragma omp simd
    for (int32_t i = 0; i < (int32_t)n_roots; i++)
        out.values[i] = sqrtf(out.values[i] * (i < (int32_t)n_unobserved ? per_step : per_symbol));
    out.values[n_roots] = 0.1f * logf((float)s->length);
    out.values[n_roots + 1] = (float)source->bias;
    for (int64_t i = 0; source->center && i <= n_roots; i++)
        out.values[i] = (float)((out.values[i] - source->center[i]) * source->scale[i]);
}

static void map_counts(const sequence *s, const double *counts, csfm_vector out) {
    if (*s->n_known == 0) {
        memset(out.values, 0, (size_t)out.count * sizeof(float));
        return;
    }
    int64_t n_states = s->source->model.n_states, width = csfm_hmm_width(n_states);
    int64_t n_table_rows = 1 + n_states + s->source->model.n_symbols;
    for (int64_t row = 0; row < n_table_rows; row++)
        for (int64_t j = 0; j < n_states; j++)
            out.values[row * n_states + j] = (float)counts[row * width + j];
    if (s->source->expected_counts)
        finish_papers_map(s, counts, out.values + n_table_rows * n_states);
    else
        finish_our_map(s, n_table_rows * n_states, out);
    if (s->source->expected_counts || s->source->center)
        csfm_make_unit(out);
}

static void map(const csfm_source *source, csfm_cursor *cursor, const void *path, csfm_vector out) {
    sequence s = sequence_at(source, cursor);
    memset(s.counts, 0, (size_t)source->n_statistics * sizeof(double));
    add(source, cursor, path, 1, s.counts);
    map_counts(&s, s.counts, out);
}

static uint64_t fingerprint(const csfm_source *source, int64_t row) {
    const csfm_sequences *rows = &((const csfm_hmm_source *)source)->rows;
    uint64_t hash = 0;
    for (int64_t e = rows->starts[row]; e < rows->starts[row + 1]; e++)
        hash = csfm_mix(hash + 1 + (uint64_t)rows->symbols[e]);
    return hash;
}

static int64_t n_entries(const csfm_source *source, int64_t row) {
    (void)row;
    return source->n_features;
}

csfm_source csfm_hmm_source_base(const csfm_hmm_source *source, bool is_raw, int64_t longest) {
    int64_t n_states = source->model.n_states;
    int64_t n_features = (1 + n_states + source->model.n_symbols) * n_states +
                         (is_raw ? n_states * n_states : source->n_pairs + 2);
    return (csfm_source){
        .n_rows = source->rows.n_rows,
        .n_features = n_features,
        .n_statistics = csfm_hmm_table_size(&source->model),
        .max_entries = n_features,
        .draw_bytes = longest,
        .workspace_bytes = lay_out(source, longest, NULL, &(sequence){0}),
        .fingerprint = fingerprint,
        .n_entries = n_entries,
        .start_row = start_row,
        .propose = propose,
        .map = map,
        .add = add,
    };
}

void csfm_hmm_source_init(csfm_hmm_source *source) {
    int64_t longest = 0;
    for (int64_t row = 0; row < source->rows.n_rows; row++)
        longest = csfm_max(longest, source->rows.starts[row + 1] - source->rows.starts[row]);
    source->base = csfm_hmm_source_base(source, source->expected_counts != NULL, longest);
}

typedef struct {
    csfm_context *ctx;
    const csfm_source *source;
    const double *counts;
    csfm_table *features;
} mapping;

static void map_rows(void *data, int64_t begin, int64_t end, double *sums, void *scratch) {
    (void)sums;
    const mapping *job = data;
    for (csfm_cursor cursor = {job->ctx, begin, {0}, scratch}; cursor.row < end; cursor.row++) {
        start_row(job->source, &cursor);
        sequence s = sequence_at(job->source, &cursor);
        map_counts(&s, job->counts + cursor.row * job->source->n_statistics,
                   csfm_table_vector(job->features, cursor.row, 0));
    }
}

static csfm_loop mapping_loop(const csfm_source *base) {
    return (csfm_loop){base->n_rows, ROWS_PER_GRAIN, 0, base->workspace_bytes};
}

int64_t csfm_hmm_map_counts_bytes(const csfm_source *base) {
    return csfm_loop_bytes(mapping_loop(base));
}

csfm_status csfm_hmm_map_counts(csfm_context *ctx, const csfm_hmm_source *source,
                                const double *counts, csfm_table *features) {
    if (!csfm_table_suits(features, &source->base, 1))
        return csfm_fail(ctx, CSFM_BAD_ARGUMENT);
    mapping job = {ctx, &source->base, counts, features};
    return csfm_parallel_sum(ctx, mapping_loop(&source->base), map_rows, &job, NULL);
}
