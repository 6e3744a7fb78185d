/* SFM's whole fit for a native caller. */
#include "api/fit_sfm.h"

#include <math.h>
#include <string.h>

/* The rows that are voted on at once, so that the votes take little memory. */
enum { VOTED_ROWS = 4096 };

typedef struct {
    double cost, unlabeled_weight, share_stiffness;
    int64_t sampler, n_rounds;
} model_defaults;

/* As each model's `_defaults` in csfm/generative, which say why. */
static model_defaults defaults_for(int64_t kind, int64_t n_classes) {
    switch (kind) {
    case CSFM_GMM_ENSEMBLE:
        return (model_defaults){15 * sqrt((double)(n_classes - 1)), 0.3, 0, CSFM_SAMPLER_EXACT, 0};
    case CSFM_GMM:
        return (model_defaults){10, 0.3, 0, CSFM_SAMPLER_EXACT, 5};
    default:
        return (model_defaults){kind == CSFM_LDA ? 30 : 10, 0.3, 10, CSFM_SAMPLER_IMPORTANCE, 0};
    }
}

static csfm_sfm_settings with_defaults(csfm_sfm_settings settings, model_defaults usual) {
    settings.C = csfm_setting(settings.C, usual.cost);
    settings.unlabeled_weight = csfm_setting(settings.unlabeled_weight, usual.unlabeled_weight);
    settings.beta = csfm_setting(settings.beta, 3);
    settings.sampler = settings.sampler ? settings.sampler : usual.sampler;
    settings.n_draws = settings.n_draws ? settings.n_draws : 10;
    if (settings.n_rounds == 0 || settings.n_rounds == CSFM_ZERO)
        settings.n_rounds = settings.n_rounds == 0 ? usual.n_rounds : 0;
    return settings;
}

static bool is_within(int64_t value, int64_t low, int64_t high) {
    return value >= low && value <= high;
}

static bool settings_valid(const csfm_sfm_settings *settings) {
    bool can_list = settings->model.kind == CSFM_GMM_ENSEMBLE || settings->model.kind == CSFM_GMM;
    return settings->C > 0 && csfm_is_cost(settings->C) &&
           csfm_is_cost(settings->unlabeled_weight) && csfm_is_cost(settings->beta) &&
           is_within(settings->loss, CSFM_SFM_LOSS_GIBBS, CSFM_SFM_LOSS_JOINT) &&
           is_within(settings->sampler, !can_list, CSFM_SAMPLER_IMPORTANCE) &&
           is_within(settings->n_draws, 1, CSFM_MAX_DRAWS) &&
           is_within(settings->n_rounds, 0, INT32_MAX) &&
           is_within(settings->n_restarts, 0, INT32_MAX);
}

static csfm_training training_of(const csfm_sfm_settings *settings, model_defaults usual) {
    return (csfm_training){
        .loss = (csfm_loss)settings->loss,
        .cost = settings->C,
        .unlabeled_weight = settings->unlabeled_weight,
        .share_stiffness = usual.share_stiffness,
        .n_restarts = settings->n_restarts,
        .n_rounds = settings->n_rounds,
        .tilt = {.beta = settings->beta,
                 .sampler = (csfm_sampler)settings->sampler,
                 .n_draws = settings->n_draws,
                 .max_tries = CSFM_MAX_TRIES,
                 .seed = settings->model.seed},
    };
}

/* Replaces the data by a copy without the rows of zero weight, if it has any. */
static bool drop_weightless_rows(csfm_call *call, csfm_dataset *data) {
    const csfm_batch all = data->rows;
    int64_t n_rows = 0, n_entries = 0;
    for (int64_t row = 0; data->weights && row < all.n_rows; row++)
        if (data->weights[row] > 0) {
            n_rows++;
            n_entries += all.starts ? all.starts[row + 1] - all.starts[row] : data->n_columns;
        }
    if (!data->weights || n_rows == all.n_rows)
        return true;
    double *values = csfm_call_alloc(call, all.values ? n_entries : 0, sizeof(double));
    int64_t *indices = csfm_call_alloc(call, all.starts ? n_entries : 0, sizeof(int64_t));
    int64_t *starts = csfm_call_alloc(call, n_rows + 1, sizeof(int64_t));
    double *weights = csfm_call_alloc(call, n_rows, sizeof(double));
    int32_t *codes = csfm_call_alloc(call, n_rows, sizeof(int32_t));
    if (csfm_failure(&call->ctx))
        return false;
    for (int64_t row = 0, i = 0; row < all.n_rows; row++) {
        if (data->weights[row] == 0)
            continue;
        int64_t first = all.starts ? all.starts[row] : row * data->n_columns;
        int64_t count = all.starts ? all.starts[row + 1] - first : data->n_columns;
        if (all.values)
            memcpy(values + starts[i], all.values + first, (size_t)count * sizeof(double));
        if (all.starts)
            memcpy(indices + starts[i], all.indices + first, (size_t)count * sizeof(int64_t));
        starts[i + 1] = starts[i] + count;
        weights[i] = data->weights[row];
        codes[i++] = data->codes[row];
    }
    data->rows = (csfm_batch){n_rows, all.values ? values : NULL, all.starts ? starts : NULL,
                              all.starts ? indices : NULL};
    data->weights = weights;
    data->codes = codes;
    return csfm_read_batch(call, call->model->kind, data->n_columns, false, &data->rows);
}

typedef struct {
    csfm_call *call;
    int n_kept_blocks;
    csfm_encoding rows;
} training_rows;

static csfm_status encode_again(csfm_generative *model) {
    training_rows *job = model->data;
    csfm_free_blocks(job->call, job->n_kept_blocks);
    if (csfm_encode(job->call, true, &job->rows)) {
        model->features = job->rows.features;
        model->n_features = model->features->n_features;
    }
    return csfm_failure(&job->call->ctx);
}

static csfm_status feed_back(csfm_context *ctx, csfm_generative *model, const csfm_tilt *tilt,
                             double *diagnostics) {
    training_rows *job = model->data;
    csfm_free_blocks(job->call, job->n_kept_blocks);
    return csfm_feed_back(job->call, tilt, diagnostics) ? encode_again(model) : csfm_failure(ctx);
}

static bool train(csfm_call *call, csfm_model *model, const csfm_dataset *data,
                  csfm_training training) {
    csfm_trained *out = &((csfm_sfm_fit *)model->trained)->classifier;
    training_rows job = {call, .n_kept_blocks = call->n_blocks};
    csfm_generative generative = {.feed_back = feed_back, .data = &job};
    if (encode_again(&generative))
        return false;
    int64_t n_features = model->shape.n_features = generative.n_features;
    model->shape.n_classes = data->n_classes;
    model->shape.n_outputs = data->n_classes == 2 ? 1 : data->n_classes;
    model->u = out->u = csfm_alloc(&call->ctx, n_features, (model->shape.n_outputs + 1) * 8);
    out->history = csfm_alloc(&call->ctx, 1 + training.n_rounds, sizeof(csfm_round));
    if (!out->u || !out->history)
        return false;
    out->mean_features = out->u + n_features * model->shape.n_outputs;
    csfm_labels labels = {data->rows.n_rows, data->n_classes, data->codes, data->weights,
                          data->class_prior ? model->class_shares : NULL};
    return !csfm_train(&call->ctx, &generative, &labels, &training, out);
}

static bool count_labels(csfm_call *call, csfm_model *model, const csfm_dataset *data) {
    csfm_sfm_fit *fit = model->trained;
    double *counts = fit->label_counts = csfm_alloc(&call->ctx, 2 * data->n_classes, 8), total = 0;
    if (!counts)
        return false;
    for (int64_t row = 0; row < data->rows.n_rows; row++)
        if (data->codes[row] >= 0)
            counts[data->codes[row]] += data->weights ? data->weights[row] : 1;
    const double *sizes = data->class_prior ? data->class_prior : counts;
    for (int64_t c = 0; c < data->n_classes; c++)
        total += sizes[c];
    model->class_shares = fit->class_shares = counts + data->n_classes;
    fit->has_class_prior = data->class_prior != NULL;
    for (int64_t c = 0; c < data->n_classes; c++)
        fit->class_shares[c] = sizes[c] / total;
    return true;
}

static int32_t most_probable(const double *probabilities, int64_t n_classes) {
    int32_t best = 0;
    for (int32_t c = 1; c < n_classes; c++)
        best = probabilities[c] > probabilities[best] ? c : best;
    return best;
}

/* Gives every row its own label, or else the predicted one. */
static void label_rows(csfm_call *call, csfm_sfm_fit *fit, const csfm_dataset *data) {
    const csfm_batch all = data->rows;
    csfm_free_blocks(call, 0);
    fit->n_rows = all.n_rows;
    fit->transduction = csfm_alloc(&call->ctx, all.n_rows, sizeof(int32_t));
    int64_t size = csfm_min(all.n_rows, VOTED_ROWS);
    double *votes = csfm_call_alloc(call, size * data->n_classes, sizeof(double));
    int64_t *starts = csfm_call_alloc(call, size + 1, sizeof(int64_t));
    for (int64_t begin = 0; begin < all.n_rows && !csfm_failure(&call->ctx); begin += size) {
        int64_t count = csfm_min(size, all.n_rows - begin);
        int64_t first = all.starts ? all.starts[begin] : begin * data->n_columns;
        for (int64_t i = 0; all.starts && i <= count; i++)
            starts[i] = all.starts[begin + i] - first;
        csfm_batch block = {count, all.values ? all.values + first : NULL,
                            all.starts ? starts : NULL, all.starts ? all.indices + first : NULL};
        int n_kept = call->n_blocks;
        if (csfm_read_batch(call, call->model->kind, data->n_columns, false, &block))
            csfm_sfm_probabilities(call, votes);
        csfm_free_blocks(call, n_kept);
        for (int64_t i = 0, row = begin; i < count; i++, row++)
            fit->transduction[row] =
                data->codes[row] >= 0 ? data->codes[row]
                                      : most_probable(votes + i * data->n_classes, data->n_classes);
    }
}

int csfm_api_fit_sfm(const csfm_fit_options *options, const csfm_dataset *data,
                     const csfm_sfm_settings *given, csfm_model **out) {
    csfm_call call;
    csfm_sfm_settings settings = given ? *given : (csfm_sfm_settings){.C = 0};
    csfm_model *model = csfm_start_generative(&call, options, data, &settings.model, true, out);
    if (!model)
        return csfm_end_fit(&call, NULL, out);
    csfm_sfm_fit *fit = model->trained;
    model_defaults usual = defaults_for(settings.model.kind, data->n_classes);
    settings = fit->sfm_settings = with_defaults(settings, usual);
    csfm_dataset kept = *data;
    if (csfm_require(&call, settings_valid(&settings)) &&
        csfm_expect_steps(&call, csfm_generative_steps(&fit->settings) + 2 + settings.n_rounds) &&
        drop_weightless_rows(&call, &kept) && csfm_fit_generative(&call, model, true) &&
        count_labels(&call, model, data) &&
        train(&call, model, &kept, training_of(&settings, usual)))
        label_rows(&call, fit, data);
    fit->n_trained_rows = kept.rows.n_rows;
    fit->peak_memory = call.ctx.peak;
    return csfm_end_fit(&call, model, out);
}
