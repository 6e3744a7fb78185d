#include "api/api.h"
#include "risk/objective.h"
#include "risk/tilt.h"

#include <math.h>
#include <string.h>

static bool is_zero(csfm_vector phi) {
    for (int64_t e = 0; e < phi.count; e++)
        if (phi.values[e] != 0)
            return false;
    return true;
}

/* Each row's expected share of its time in each state; an empty row has those of the start. */
static void write_state_shares(csfm_call *call, const csfm_hmm_source *source, double *shares) {
    const csfm_hmm *model = &source->model;
    int64_t n = model->n_states, width = csfm_hmm_width(n), size = csfm_hmm_table_size(model);
    double *counts = csfm_call_alloc(call, source->rows.n_rows, size * 8);
    if (!counts || csfm_hmm_score(&call->ctx, model, &source->rows, NULL, counts))
        return;
    for (int64_t row = 0; row < source->rows.n_rows; row++, counts += size, shares += n) {
        int64_t length = source->rows.starts[row + 1] - source->rows.starts[row];
        for (int64_t k = 0; k < n; k++) {
            double visits = 0;
            for (int64_t at = (1 + n) * width + k; at < size; at += width)
                visits += counts[at];
            shares[k] = length > 0 ? visits / (double)length : model->table[k];
        }
    }
}

static void write_hidden_shares(csfm_call *call, double *shares) {
    csfm_encoding rows;
    if (!csfm_encode(call, false, &rows))
        return;
    if (rows.listed)
        memcpy(shares, rows.listed->weights,
               (size_t)(rows.listed->n_rows * rows.listed->n_draws) * sizeof(double));
    else if (call->model->kind == CSFM_SFM_LDA)
        csfm_lda_fold_in(&call->ctx, &rows.documents, (csfm_lda_outputs){.shares = shares});
    else
        write_state_shares(call, &rows.sequences, shares);
}

/* Writes the votes of the call's model, and marks the rows that hold no evidence. */
static bool vote(csfm_call *call, double *votes, bool *is_blank) {
    const csfm_model *model = call->model;
    int n_kept = call->n_blocks;
    csfm_encoding rows;
    if (csfm_encode(call, true, &rows) &&
        !csfm_vote(&call->ctx, rows.features, model->u, model->shape.n_outputs, votes))
        for (int64_t row = 0; rows.source && row < call->batch->n_rows; row++)
            is_blank[row] = is_zero(csfm_table_vector(&rows.table, row, 0));
    csfm_free_blocks(call, n_kept);
    return !csfm_failure(&call->ctx);
}

static bool vote_against_rest(csfm_call *call, double *probabilities, bool *is_blank) {
    const csfm_model *whole = call->model;
    int64_t n_rows = call->batch->n_rows, n_classes = whole->shape.n_classes;
    double *votes = csfm_call_alloc(call, 3 * n_rows, sizeof(double));
    for (int64_t c = 0; votes && c < n_classes; c++) {
        call->model = whole->against_rest[c];
        if (!vote(call, votes, is_blank))
            break;
        for (int64_t row = 0; row < n_rows; row++)
            votes[2 * n_rows + row] += probabilities[row * n_classes + c] = votes[2 * row + 1];
    }
    call->model = whole;
    for (int64_t at = 0; !csfm_failure(&call->ctx) && at < n_rows * n_classes; at++)
        probabilities[at] /= votes[2 * n_rows + at / n_classes];
    return !csfm_failure(&call->ctx);
}

void csfm_sfm_probabilities(csfm_call *call, double *probabilities) {
    const csfm_model *model = call->model;
    if (!model->class_shares) {
        write_hidden_shares(call, probabilities);
        return;
    }
    int64_t n_classes = model->shape.n_classes;
    bool *is_blank = csfm_call_alloc(call, call->batch->n_rows, sizeof(bool));
    if (!is_blank ||
        !(model->against_rest ? vote_against_rest : vote)(call, probabilities, is_blank))
        return;
    for (int64_t row = 0; row < call->batch->n_rows; row++)
        if (is_blank[row])
            memcpy(probabilities + row * n_classes, model->class_shares, (size_t)n_classes * 8);
}

static bool codes_valid(const csfm_call *call, const int32_t *codes) {
    for (int64_t row = 0; codes && row < call->batch->n_rows; row++)
        if (codes[row] < -1 || codes[row] >= call->model->shape.n_classes)
            return false;
    return codes && call->model->u;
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
        csfm_require(&call, codes_valid(&call, codes) && csfm_is_cost(labeled_cost) &&
                                csfm_is_cost(disagreement_cost) &&
                                weights_valid(&model->shape, u) && value && gradient) &&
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
        !csfm_require(&call,
                      n_draws >= 1 && n_draws <= CSFM_MAX_DRAWS && draws && !model->against_rest) ||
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
           settings->n_draws <= CSFM_MAX_DRAWS && settings->max_tries >= 1 &&
           csfm_is_cost(settings->beta);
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
