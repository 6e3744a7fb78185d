#include "risk/tilt.h"
#include "risk/loss_kernels.h"
#include "runtime/math_kernels.h"

#include <string.h>

typedef struct {
    const csfm_tilt *tilt;
    int64_t n_values;
    const double *log_posterior;
    double *tilted;
} tilt_job;

/* One row as a source of proposals. Its posterior, losses and exact Q are lanes of the tile. */
typedef struct {
    int64_t n_values;
    const double *posterior, *losses, *exact;
    csfm_stream stream;
    int64_t *slots;
    double *tilted;
} listed_row;

static double propose_value(void *state, int64_t slot) {
    listed_row *row = state;
    row->slots[slot] =
        csfm_next_category(&row->stream, row->posterior, row->n_values, CSFM_TILE, 1);
    return row->losses[row->slots[slot] * CSFM_TILE];
}

static void keep_value(void *state, int64_t slot, int64_t draw, double weight) {
    (void)draw;
    listed_row *row = state;
    row->tilted[row->slots[slot]] += weight;
}

static void draw_exactly(void *state, int64_t slot) {
    listed_row *row = state;
    row->slots[slot] = csfm_next_category(&row->stream, row->exact, row->n_values, CSFM_TILE, 1);
}

/* The envelope must cover every value that Q can give, even one whose posterior rounds to 0. */
static double least_loss(const listed_row *row) {
    double least = __builtin_inf();
    for (int64_t at = 0; at < row->n_values * CSFM_TILE; at += CSFM_TILE)
        if (row->exact[at] > 0 && row->losses[at] < least)
            least = row->losses[at];
    return least;
}

static void sample_tile(const tilt_job *job, csfm_tile *tile, const double *losses, double *exact,
                        double *diagnostics) {
    const csfm_tilt *tilt = job->tilt;
    double *scratch = exact + job->n_values * CSFM_TILE;
    listed_row row = {.n_values = job->n_values, .slots = (void *)(scratch + csfm_n_slots(tilt))};
    for (int64_t i = 0; i < tile->count; i++) {
        row.posterior = tile->weights + i;
        row.losses = losses + i;
        row.exact = exact + i;
        row.stream = csfm_stream_at(tilt->seed, tilt->round, (uint64_t)tile->rows[i]);
        row.tilted = job->tilted + tile->rows[i] * job->n_values;
        memset(row.tilted, 0, (size_t)job->n_values * sizeof(double));
        csfm_proposals proposals = {&row, propose_value, keep_value, least_loss(&row),
                                    draw_exactly};
        csfm_sample_row(tile->ctx, tilt, proposals, &row.stream, scratch, diagnostics);
    }
}

/* Works in logarithms, because the paper's beta is in the thousands. */
static void enumerate_tile(const tilt_job *job, csfm_tile *tile, const double *losses,
                           double *exact) {
    int64_t n_values = job->n_values;
    for (int64_t i = 0; i < tile->count; i++) {
        const double *log_posterior = job->log_posterior + tile->rows[i] * n_values;
        double highest = -__builtin_inf();
        for (int64_t k = 0, at = i; k < n_values; k++, at += CSFM_TILE) {
            exact[at] = log_posterior[k] - job->tilt->beta * losses[at];
            highest = exact[at] > highest ? exact[at] : highest;
        }
        for (int64_t k = 0; k < n_values; k++)
            exact[k * CSFM_TILE + i] -= highest;
    }
    CSFM_PICK(tile->ctx, csfm_math_kernels)->exp(exact, n_values * CSFM_TILE);
    for (int64_t i = 0; i < tile->count; i++) {
        double total = 0;
        for (int64_t k = 0; k < n_values; k++)
            total += exact[k * CSFM_TILE + i];
        for (int64_t k = 0; k < n_values; k++)
            job->tilted[tile->rows[i] * n_values + k] = exact[k * CSFM_TILE + i] /= total;
    }
}

static void tilt_tile(void *data, csfm_tile *tile, double *diagnostics, void *scratch) {
    const tilt_job *job = data;
    double *losses = scratch, *exact = losses + job->n_values * CSFM_TILE;
    for (int64_t k = 0; k < job->n_values; k++) {
        csfm_tile_probabilities(tile, k);
        for (int64_t i = 0; i < tile->count; i++)
            losses[k * CSFM_TILE + i] =
                csfm_tilt_loss(job->tilt, tile->rows[i], tile->probabilities + i, CSFM_TILE);
    }
    enumerate_tile(job, tile, losses, exact);
    if (job->tilt->sampler != CSFM_EXACT)
        sample_tile(job, tile, losses, exact, diagnostics);
}

static int64_t scratch_bytes(int64_t n_values, int64_t n_slots) {
    return 2 * (n_values * CSFM_TILE + n_slots) * 8;
}

int64_t csfm_tilt_listed_bytes(const csfm_feature_map *features, int64_t n_outputs,
                               int64_t n_draws) {
    return csfm_tiles_bytes(features, n_outputs, scratch_bytes(features->n_draws, n_draws + 1),
                            CSFM_N_DIAGNOSTICS);
}

csfm_status csfm_tilt_listed(csfm_context *ctx, const csfm_feature_map *features,
                             const csfm_tilt *tilt, const double *log_posterior, double *tilted,
                             double *diagnostics) {
    tilt_job job = {tilt, features->n_draws, log_posterior, tilted};
    csfm_pass pass = {features, tilt->u, tilt->n_outputs, NULL, features->n_rows};
    return csfm_for_each_tile(ctx, pass, tilt_tile, &job,
                              scratch_bytes(job.n_values, csfm_n_slots(tilt)), CSFM_N_DIAGNOSTICS,
                              diagnostics);
}
