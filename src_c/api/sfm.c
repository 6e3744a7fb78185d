#include "api/api.h"
#include "risk/objective.h"
#include "risk/tilt.h"

#include <math.h>
#include <string.h>

static const double LARGEST_COST = 1e12;
enum { MAX_DRAWS = 1000000 };

static bool is_zero(csfm_vector phi) {
    for (int64_t e = 0; e < phi.count; e++)
        if (phi.values[e] != 0)
            return false;
    return true;
}

void csfm_sfm_probabilities(csfm_call *call, double *probabilities) {
    const csfm_model *model = call->model;
    int64_t n_classes = model->shape.n_classes;
    csfm_encoding rows;
    if (!csfm_encode(call, true, &rows) ||
        csfm_vote(&call->ctx, rows.features, model->u, model->shape.n_outputs, probabilities))
        return;
    for (int64_t row = 0; rows.source && row < call->batch->n_rows; row++)
        if (is_zero(csfm_table_vector(&rows.table, row, 0)))
            memcpy(probabilities + row * n_classes, model->class_shares, (size_t)n_classes * 8);
}

static bool codes_valid(const csfm_call *call, const int32_t *codes) {
    for (int64_t row = 0; codes && row < call->batch->n_rows; row++)
        if (codes[row] < -1 || codes[row] >= call->model->shape.n_classes)
            return false;
    return codes != NULL;
}

static bool is_cost(double cost) {
    return cost >= 0 && cost <= LARGEST_COST;
}

static bool weights_valid(const csfm_model_shape *shape, const double *u) {
    for (int64_t at = 0; u && at < shape->n_features * shape->n_outputs; at++)
        if (!(fabs(u[at]) <= 1e100))
            return false;
    return true;
}

int csfm_api_risk(const csfm_options *options, const csfm_model *model, const csfm_batch *batch,
                  const int32_t *codes, double labeled_cost, double disagreement_cost,
                  const double *u, double *value, double *gradient) {
    csfm_call call;
    csfm_encoding rows;
    if (csfm_start_model_call(&call, options, model, batch) &&
        csfm_require(&call, codes_valid(&call, codes) && is_cost(labeled_cost) &&
                                is_cost(disagreement_cost) && weights_valid(&model->shape, u) &&
                                value && gradient) &&
        csfm_encode(&call, true, &rows)) {
        csfm_objective objective = {rows.features, model->shape.n_outputs, .codes = codes,
                                    .labeled_cost = labeled_cost,
                                    .disagreement_cost = disagreement_cost};
        csfm_evaluate_objective(&call.ctx, &objective, u ? u : model->u, value, gradient);
    }
    return csfm_end_call(&call);
}

static void draw_paths(csfm_call *call, const csfm_hmm_source *source, int64_t n_draws,
                       uint64_t seed, int32_t *draws) {
    int64_t n_entries = source->rows.starts[source->rows.n_rows];
    uint8_t *paths = csfm_call_alloc(call, n_entries, n_draws);
    if (paths && !csfm_hmm_draw(&call->ctx, &source->model, &source->rows, n_draws, seed, paths))
        for (int64_t i = 0; i < n_entries * n_draws; i++)
            draws[i] = paths[i];
}

int csfm_api_sample_hidden(const csfm_options *options, const csfm_model *model,
                           const csfm_batch *batch, int64_t n_draws, uint64_t seed,
                           int32_t *draws) {
    csfm_call call;
    csfm_encoding rows;
    if (!csfm_start_model_call(&call, options, model, batch) ||
        !csfm_require(&call, n_draws >= 1 && n_draws <= MAX_DRAWS && draws) ||
        !csfm_encode(&call, false, &rows))
        return csfm_end_call(&call);
    if (rows.listed)
        csfm_gmm_draw(&call.ctx, rows.listed->weights, batch->n_rows, model->shape.n_hidden,
                      n_draws, seed, draws);
    else if (model->kind == CSFM_SFM_LDA)
        csfm_lda_draw(&call.ctx, &rows.documents, n_draws, seed, draws);
    else
        draw_paths(&call, &rows.sequences, n_draws, seed, draws);
    return csfm_end_call(&call);
}

/* Samples a source, and copies out its statistics without their padding. */
static void tilt_source(csfm_call *call, const csfm_source *source, const csfm_tilt *tilt,
                        double *statistics, double *diagnostics) {
    const csfm_model_shape *shape = &call->model->shape;
    bool is_hmm = call->model->kind == CSFM_SFM_HMM;
    int64_t width = is_hmm ? csfm_hmm_width(shape->n_hidden) : shape->n_hidden;
    double *sums = csfm_call_alloc(call, source->n_statistics + CSFM_N_DIAGNOSTICS, sizeof(double));
    if (!sums || csfm_sample_source(&call->ctx, source, tilt, NULL, NULL, sums))
        return;
    for (int64_t row = 0; row < shape->n_columns + (is_hmm ? 1 + shape->n_hidden : 0); row++)
        memcpy(statistics + row * shape->n_hidden, sums + row * width, (size_t)shape->n_hidden * 8);
    memcpy(diagnostics, sums + source->n_statistics, CSFM_N_DIAGNOSTICS * sizeof(double));
}

static bool settings_valid(const csfm_tilt_settings *settings) {
    return settings && settings->sampler >= CSFM_SAMPLER_EXACT &&
           settings->sampler <= CSFM_SAMPLER_IMPORTANCE && settings->n_draws >= 1 &&
           settings->n_draws <= MAX_DRAWS && settings->max_tries >= 1 && is_cost(settings->beta);
}

int csfm_api_sample_tilted(const csfm_options *options, const csfm_model *model,
                           const csfm_batch *batch, const int32_t *codes,
                           const csfm_tilt_settings *settings, double *statistics,
                           csfm_tilt_diagnostics *diagnostics) {
    csfm_call call;
    csfm_encoding rows;
    if (!csfm_start_model_call(&call, options, model, batch) ||
        !csfm_require(&call, codes_valid(&call, codes) && settings_valid(settings) && statistics &&
                                 diagnostics) ||
        !csfm_encode(&call, false, &rows))
        return csfm_end_call(&call);
    csfm_tilt tilt = {model->u,
                      model->shape.n_outputs,
                      codes,
                      settings->beta,
                      .sampler = (csfm_sampler)settings->sampler,
                      .n_draws = settings->n_draws,
                      .max_tries = settings->max_tries,
                      .seed = settings->seed};
    double sums[CSFM_N_DIAGNOSTICS] = {0};
    if (rows.source)
        tilt_source(&call, rows.source, &tilt, statistics, sums);
    else
        csfm_tilt_listed(&call.ctx, rows.listed, &tilt, rows.log_posterior, statistics, sums);
    *diagnostics = (csfm_tilt_diagnostics){sums[CSFM_PROPOSED], sums[CSFM_ACCEPTED],
                                           sums[CSFM_CAPPED_ROWS], sums[CSFM_EFFECTIVE_SIZE]};
    return csfm_end_call(&call);
}
