#include "risk/source.h"
#include "risk/loss_kernels.h"

enum { LANES = CSFM_MAX_DOUBLE_LANES, ROWS_PER_GRAIN = 4 };

typedef struct {
    csfm_context *ctx;
    const csfm_source *source;
    const csfm_tilt *tilt;
    csfm_table *table;
    double *weights;
} sampling;

typedef struct {
    const sampling *job;
    csfm_cursor cursor;
    csfm_vector phi;
    double *margins, *probabilities, *slot_weights, *statistics;
    char *slots;
    int64_t slot_bytes;
} row_sampler;

/* Points the sampler into a thread's scratch, and returns the bytes needed. */
static int64_t lay_out(const sampling *job, void *scratch, row_sampler *sampler) {
    const csfm_source *source = job->source;
    int64_t n_classes = csfm_n_classes(job->tilt->n_outputs), n_slots = csfm_n_slots(job->tilt);
    csfm_arena arena = {scratch, 0};
    *sampler = (row_sampler){.job = job, .cursor.ctx = job->ctx};
    sampler->slot_bytes = csfm_groups(source->draw_bytes, 64) * 64;
    sampler->cursor.workspace = csfm_carve(&arena, source->workspace_bytes, 1);
    sampler->slots = csfm_carve(&arena, n_slots, sampler->slot_bytes);
    sampler->slot_weights = csfm_carve(&arena, n_slots, sizeof(double));
    sampler->margins = csfm_carve(&arena, n_classes * LANES, sizeof(double));
    sampler->probabilities = csfm_carve(&arena, 2 * n_classes * LANES, sizeof(double));
    sampler->phi.values = csfm_carve(&arena, source->max_entries, sizeof(float));
    if (source->is_sparse)
        sampler->phi.columns = csfm_carve(&arena, source->max_entries, sizeof(int32_t));
    return arena.used;
}

static double propose_draw(void *state, int64_t slot) {
    row_sampler *sampler = state;
    const sampling *job = sampler->job;
    const csfm_tilt *tilt = job->tilt;
    void *draw = sampler->slots + slot * sampler->slot_bytes;
    /* A loss of 0 is accepted at once, which ends the row quickly after a cancellation. */
    if (csfm_should_stop(job->ctx))
        return 0;
    job->source->propose(job->source, &sampler->cursor, draw);
    if (!tilt->u)
        return 0;
    job->source->map(job->source, &sampler->cursor, draw, sampler->phi);
    CSFM_PICK(job->ctx, csfm_table_kernels)
        ->dot(sampler->phi, tilt->u, tilt->n_outputs, sampler->margins, LANES);
    CSFM_PICK(job->ctx, csfm_loss_kernels)
        ->probabilities(sampler->margins, tilt->n_outputs, LANES, 1, sampler->probabilities);
    return csfm_tilt_loss(tilt, sampler->cursor.row, sampler->probabilities, LANES);
}

static void keep_draw(void *state, int64_t slot, int64_t number, double weight) {
    row_sampler *sampler = state;
    const sampling *job = sampler->job;
    const void *draw = sampler->slots + slot * sampler->slot_bytes;
    int64_t row = sampler->cursor.row;
    if (csfm_failure(job->ctx) != CSFM_OK)
        return;
    job->source->add(job->source, &sampler->cursor, draw, weight, sampler->statistics);
    if (job->table) {
        job->source->map(job->source, &sampler->cursor, draw,
                         csfm_table_vector(job->table, row, number));
        job->weights[row * job->tilt->n_draws + number] = weight;
    }
}

static void sample_rows(void *data, int64_t begin, int64_t end, double *sums, void *scratch) {
    const sampling *job = data;
    const csfm_source *source = job->source;
    const csfm_tilt *tilt = job->tilt;
    row_sampler sampler;
    lay_out(job, scratch, &sampler);
    sampler.statistics = sums;
    for (int64_t row = begin; row < end; row++) {
        uint64_t item = tilt->u ? (uint64_t)row : source->fingerprint(source, row);
        sampler.cursor.row = row;
        sampler.cursor.stream = csfm_stream_at(tilt->seed, tilt->round, item);
        sampler.phi.count = source->n_entries(source, row);
        source->start_row(source, &sampler.cursor);
        csfm_sample_row(job->ctx, tilt, (csfm_proposals){&sampler, propose_draw, .keep = keep_draw},
                        &sampler.cursor.stream, sampler.slot_weights, sums + source->n_statistics);
    }
}

bool csfm_table_suits(const csfm_table *table, const csfm_source *source, int64_t n_draws) {
    if (table->base.n_rows != source->n_rows || table->base.n_draws != n_draws ||
        table->base.n_features != source->n_features || !table->columns == source->is_sparse)
        return false;
    for (int64_t row = 0; row < source->n_rows; row++)
        for (int64_t draw = 0; draw < n_draws; draw++)
            if (csfm_table_vector(table, row, draw).count != source->n_entries(source, row))
                return false;
    return true;
}

static csfm_loop loop_of(const sampling *job) {
    return (csfm_loop){job->source->n_rows, ROWS_PER_GRAIN,
                       job->source->n_statistics + CSFM_N_DIAGNOSTICS,
                       lay_out(job, NULL, &(row_sampler){0})};
}

int64_t csfm_sample_source_bytes(const csfm_source *source, int64_t n_outputs, int64_t n_slots) {
    csfm_tilt tilt = {.n_outputs = n_outputs, .sampler = CSFM_IMPORTANCE, .n_draws = n_slots};
    return csfm_loop_bytes(loop_of(&(sampling){.source = source, .tilt = &tilt}));
}

csfm_status csfm_sample_source(csfm_context *ctx, const csfm_source *source, const csfm_tilt *tilt,
                               csfm_table *table, double *weights, double *sums) {
    if (tilt->sampler == CSFM_EXACT || (table && !csfm_table_suits(table, source, tilt->n_draws)))
        return csfm_fail(ctx, CSFM_BAD_ARGUMENT);
    sampling job = {ctx, source, tilt, table, weights};
    return csfm_parallel_sum(ctx, loop_of(&job), sample_rows, &job, sums);
}
