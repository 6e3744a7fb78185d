/* fit_margin: the checks that Python's estimators make, around the fit that they run. */
#include "api/margin_fit.h"
#include "api/api.h"

#include <float.h>

/* A blank row's probabilities weigh the classes' shares as this many labeled blank rows. */
#define SHARES_WEIGHT 5.0

static bool is_between(double value, double low, double high) {
    return value >= low && value <= high;
}

static csfm_margin_settings with_defaults(const csfm_margin_settings *given) {
    csfm_margin_settings settings = given ? *given : (csfm_margin_settings){0};
    settings.C = settings.C == 0 ? 1 : settings.C;
    settings.tol = settings.tol == 0 ? 1e-3 : settings.tol;
    settings.max_iter = settings.max_iter == 0 ? CSFM_DEFAULT_MAX_ITER : settings.max_iter;
    return settings;
}

static bool settings_valid(const csfm_margin_settings *s) {
    bool is_efficient = s->method == CSFM_METHOD_EFFICIENT;
    bool is_transductive = s->method >= CSFM_METHOD_TSVM;
    return (uint64_t)s->method <= CSFM_METHOD_SPSI &&
           (uint64_t)s->start <= (is_efficient ? CSFM_METHOD_SPSI : 0u) &&
           s->start != CSFM_METHOD_PSI && (uint64_t)s->kernel <= CSFM_KERNEL_PRECOMPUTED &&
           (uint64_t)s->solver <= CSFM_SOLVER_CD && (uint64_t)s->recipe <= CSFM_RECIPE_PAPER &&
           s->max_iter >= 1 && s->max_iter <= CSFM_MAX_ITERATIONS && is_between(s->C, 0, DBL_MAX) &&
           is_between(s->C_unlabeled, 0, is_transductive ? DBL_MAX : 0) &&
           is_between(s->gamma, 0, DBL_MAX) && is_between(s->tol, 1e-12, 0.1);
}

static bool is_kernel_matrix(const csfm_rows *rows) {
    int64_t n = rows->n_rows;
    if (csfm_is_sparse(rows) || n != rows->n_columns)
        return false;
    const double *values = rows->values;
    double largest = 0, asymmetry = 0;
    for (int64_t i = 0; i < n; i++)
        for (int64_t j = 0; j <= i; j++) {
            largest = csfm_greater(largest, fabs(values[i * n + j]));
            asymmetry = csfm_greater(asymmetry, fabs(values[i * n + j] - values[j * n + i]));
        }
    return largest < 1e30 && asymmetry <= 1e-4 * largest;
}

static void release(csfm_context *ctx, csfm_model *model) {
    csfm_kernel_release(ctx, &model->margin.kernel);
    csfm_margin_model_release(ctx, &((csfm_trained_margin *)model->trained)->model);
}

/* Counts the labels, and returns the probabilities of a row that holds no evidence. */
static const double *record_labels(const csfm_margin_data *data, csfm_trained_margin *trained) {
    int64_t n_classes = data->n_classes, likeliest = 0;
    csfm_scope *scope = &trained->model.scope;
    trained->prior = csfm_scope_copy(scope, data->prior, n_classes);
    double *counts = csfm_scope_doubles(scope, 3 * n_classes), total = 0, blank_total = 0;
    if (!(trained->label_counts = counts))
        return NULL;
    double *blank_counts = counts + n_classes, *probabilities = blank_counts + n_classes;
    for (int64_t i = 0; i < data->rows.n_rows; i++) {
        double weight = data->codes[i] < 0 ? 0 : data->weights ? data->weights[i] : 1;
        double blank_weight = csfm_is_blank_row(&data->rows, i) ? weight : 0;
        counts[csfm_max(data->codes[i], 0)] += weight;
        blank_counts[csfm_max(data->codes[i], 0)] += blank_weight;
        total += weight;
        blank_total += blank_weight;
    }
    for (int64_t c = 0; c < n_classes; c++) {
        double share = data->prior ? data->prior[c] : counts[c] / total;
        probabilities[c] =
            (blank_counts[c] + SHARES_WEIGHT * share) / (blank_total + SHARES_WEIGHT);
        likeliest = probabilities[c] > probabilities[likeliest] ? c : likeliest;
    }
    for (int64_t i = 0; i < data->rows.n_rows; i++)
        if (data->codes[i] >= 0 || csfm_is_blank_row(&data->rows, i))
            trained->model.predicted[i] = data->codes[i] >= 0 ? data->codes[i] : (int32_t)likeliest;
    return probabilities;
}

static void make_predictor(const csfm_margin_data *data, csfm_model *model) {
    csfm_trained_margin *trained = model->trained;
    csfm_margin_model *fitted = &trained->model;
    model->shape =
        (csfm_model_shape){data->n_classes, fitted->n_columns, .n_outputs = fitted->n_outputs};
    model->margin = (csfm_margin_predictor){fitted->functions, fitted->basis, fitted->idf,
                                            fitted->slope, .is_joint = fitted->is_joint};
    model->margin.functions.count = fitted->n_outputs;
    model->margin.blank_probabilities = record_labels(data, trained);
    if (fitted->basis.kind == CSFM_RBF)
        csfm_open_kernel(&fitted->scope, &fitted->basis, &fitted->basis.points,
                         &model->margin.kernel);
    trained->peak_bytes = fitted->scope.ctx->peak;
}

int csfm_api_fit_margin(const csfm_fit_options *options, const csfm_dataset *dataset,
                        const csfm_margin_settings *given, csfm_model **out) {
    csfm_call call;
    csfm_margin_settings settings = with_defaults(given);
    if (!csfm_start_fit(&call, options, CSFM_MARGIN, dataset, true, out) ||
        !csfm_require(&call, settings_valid(&settings)) ||
        !csfm_require(&call,
                      settings.kernel != CSFM_KERNEL_PRECOMPUTED ||
                          (settings.solver != CSFM_SOLVER_CD && is_kernel_matrix(&call.rows))))
        return csfm_end_fit(&call, NULL, out);
    csfm_margin_data data = {call.rows, dataset->n_classes, dataset->codes, dataset->weights,
                             .prior = dataset->class_prior};
    csfm_margin_plan plan;
    if (!csfm_plan_margin(&data, &settings, 1, call.ctx.memory_limit, &plan))
        csfm_fail(&call.ctx, CSFM_OVER_LIMIT);
    if (!csfm_expect_steps(&call, csfm_margin_steps(&plan, data.n_classes)))
        return csfm_end_fit(&call, NULL, out);

    csfm_overflow overflow = {0};
    csfm_model *model = csfm_new_model(&call, CSFM_MARGIN, sizeof(csfm_trained_margin), release);
    csfm_training *training =
        model ? csfm_prepare_margin(&call.ctx, &data, &settings, &plan, &overflow) : NULL;
    if (training)
        csfm_fit_margin(training, settings.C, &((csfm_trained_margin *)model->trained)->model);
    csfm_training_free(training);
    if (!csfm_failure(&call.ctx))
        make_predictor(&data, model);
    return csfm_end_fit(&call, model, out);
}
