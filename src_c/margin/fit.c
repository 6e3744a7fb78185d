/* What each method does with a prepared training, as binary tasks or as one joint model. */
#include "margin/training.h"

/* A named start's C, over Algorithm 1's. The paper's is the same as Algorithm 1's. */
#define START_COST 0.5

static const csfm_basis ON_COLUMNS = {.kind = CSFM_LINEAR};

/* The annealed joint model's functions of the columns, from a sample of the rows. */
static csfm_functions anneal(csfm_scope *scope, const csfm_training *training, double C) {
    csfm_training sample = *training;
    csfm_scope inner = {.ctx = scope->ctx};
    csfm_joint_model model;
    csfm_functions functions = {0};
    sample.settings.max_iter = CSFM_DEFAULT_MAX_ITER; /* The caller's is for Algorithm 1. */
    if (csfm_subsample_columns(&inner, &sample, CSFM_START_ROWS) &&
        csfm_joint_begin(&inner, &sample, C, &model)) {
        csfm_joint_transductive(&model, true);
        functions = csfm_joint_functions(scope, &model);
    }
    csfm_scope_free(&inner);
    return functions;
}

/* Lets two classes take any `shares` that the start's values show, and says whether they did. */
static bool learn_shares(csfm_training *training, const csfm_functions *start, double shares[2]) {
    /* A column of categories makes groups of its own, whatever the classes are. */
    if (start->count != 1 || training->balance.is_known || training->geometry.indicator_share > 0)
        return false;
    csfm_scope scope = {.ctx = training->ctx};
    const csfm_rows *columns = &training->columns.features.rows;
    double *values = csfm_scope_doubles(&scope, columns->n_rows);
    if (values && !csfm_linear_values(scope.ctx, start, NULL, columns, values) &&
        csfm_find_evener_shares(&training->balance, values,
                                csfm_keep_unlabeled(&training->labels, values), shares))
        csfm_assume_shares(&training->balance, shares);
    csfm_scope_free(&scope);
    return training->balance.is_known;
}

static void impute_by_annealing(csfm_training *training, double C, double shares[2],
                                int32_t *imputed) {
    csfm_scope scope = {.ctx = training->ctx};
    csfm_functions start = anneal(&scope, training, C);
    if (learn_shares(training, &start, shares))
        start = anneal(&scope, training, C);
    if (!csfm_failure(scope.ctx))
        csfm_classify(scope.ctx, &start, &ON_COLUMNS, &training->columns.features.rows, imputed);
    csfm_scope_free(&scope);
}

/* Each training row's class under Algorithm 1's initial classifier. */
static const int32_t *impute(csfm_scope *scope, csfm_training *training, double C) {
    const csfm_margin_settings *settings = &training->settings;
    if (training->labels.unlabeled_weight == 0)
        return training->labels.codes;
    double *shares = csfm_scope_doubles(scope, 2);
    int32_t *imputed = csfm_scope_alloc(scope, training->labels.n_rows, sizeof(int32_t));
    if (!imputed)
        return NULL;
    if (settings->start == CSFM_START_IMPUTED)
        for (int64_t i = 0; i < training->labels.n_rows; i++)
            imputed[i] =
                training->source.imputed[training->source_rows ? training->source_rows[i] : i];
    else if (csfm_anneals_start(settings))
        impute_by_annealing(training, C, shares, imputed);
    else
        csfm_impute_by_tasks(training, settings->start ? settings->start : CSFM_METHOD_TSVM,
                             csfm_is_paper(settings) ? C : START_COST * C, imputed);
    return imputed;
}

static void fit_as_tasks(csfm_scope *scope, csfm_training *training, double C,
                         csfm_margin_model *model) {
    bool is_efficient = training->settings.method == CSFM_METHOD_EFFICIENT;
    const int32_t *imputed = is_efficient ? impute(scope, training, C) : NULL;
    csfm_companion companion = csfm_fit_companion(scope, training, C);
    csfm_advance(scope->ctx, 1);
    if (!csfm_should_stop(scope->ctx))
        csfm_fit_tasks(training, C, imputed, &companion, model);
}

static void descend_jointly(csfm_scope *scope, csfm_training *training, csfm_joint_model *joint) {
    int64_t method = training->settings.method, start = training->settings.start;
    if (csfm_is_supervised(method)) {
        csfm_joint_supervised(joint, method == CSFM_METHOD_PSI);
        return;
    }
    if (start == CSFM_METHOD_SVM)
        csfm_joint_supervised(joint, false);
    const int32_t *imputed = start == CSFM_START_IMPUTED ? impute(scope, training, joint->C) : NULL;
    if (imputed && training->labels.unlabeled_weight > 0)
        csfm_joint_imputed(joint, imputed);
    csfm_joint_transductive(joint, start == CSFM_START_AUTO || start == CSFM_METHOD_TSVM);
}

static void fit_jointly(csfm_scope *scope, csfm_training *training, double C,
                        csfm_margin_model *model) {
    csfm_companion companion = csfm_fit_companion(scope, training, C);
    csfm_joint_model joint;
    csfm_advance(scope->ctx, 1);
    if (!csfm_joint_begin(scope, training, C, &joint))
        return;
    descend_jointly(scope, training, &joint);
    csfm_functions solved = csfm_joint_functions(scope, &joint);
    if (!solved.intercepts || !csfm_export_functions(training, &solved, model))
        return;
    csfm_mix_in(&companion, &model->functions);
    model->slope = joint.slope + companion.share * (1 - joint.slope);
    model->traces[0] = joint.trace;
    model->gaps[0] = joint.gap / joint.factor;
    csfm_rescale_trace(training, model->traces, joint.factor);
    csfm_advance(scope->ctx, 1);
}

static int64_t count_traces(const csfm_margin_plan *plan, int64_t n_classes) {
    return plan->solver == CSFM_SOLVER_LBFGS || n_classes == 2 ? 1 : n_classes;
}

int64_t csfm_margin_steps(const csfm_margin_plan *plan, int64_t n_classes) {
    return 1 + count_traces(plan, n_classes);
}

static bool begin_model(const csfm_training *training, double C, csfm_margin_model *model) {
    const csfm_margin_data *source = &training->source;
    *model = (csfm_margin_model){{.ctx = training->ctx},
                                 training->settings,
                                 training->plan,
                                 source->rows.n_rows,
                                 source->rows.n_columns,
                                 source->n_classes,
                                 .n_outputs = source->n_classes == 2 ? 1 : source->n_classes,
                                 .is_joint = training->plan.solver == CSFM_SOLVER_LBFGS,
                                 .n_traces = count_traces(&training->plan, source->n_classes)};
    model->settings.C = C;
    model->idf = csfm_scope_copy(&model->scope, training->idf, model->n_columns);
    model->traces = csfm_scope_alloc(&model->scope, model->n_traces, sizeof(csfm_trace));
    model->gaps = csfm_scope_doubles(&model->scope, model->n_traces);
    model->predicted = csfm_scope_alloc(&model->scope, model->n_rows, sizeof(int32_t));
    return model->predicted != NULL;
}

csfm_status csfm_fit_margin(const csfm_training *shared, double C, csfm_margin_model *model) {
    csfm_training training = *shared;
    csfm_scope scope = {.ctx = training.ctx};
    if (begin_model(&training, C, model))
        (model->is_joint ? fit_jointly : fit_as_tasks)(&scope, &training, C, model);
    if (csfm_scope_free(&scope))
        return csfm_failure(scope.ctx);
    /* Rows that are all labeled need only the tasks' own values, which spares a kernel's time. */
    if (!model->is_joint && !training.source_rows && training.labels.n_labeled == model->n_rows)
        return CSFM_OK;
    csfm_functions f = model->functions;
    f.count = model->n_outputs;
    return csfm_classify(scope.ctx, &f, &model->basis, &training.source.rows, model->predicted);
}

void csfm_margin_model_release(csfm_context *ctx, csfm_margin_model *model) {
    model->scope.ctx = ctx;
    csfm_scope_free(&model->scope);
}
