/* The paper's binary tasks: the one of two classes, or each class against the rest. */
#include "margin/training.h"

#include <string.h>

/* SSVM's and SPSI's C3, which ties the labeled rows' function to the unlabeled rows'. */
#define TIE 10.0
#define MIN_SLOPE 0.05
#define MAX_SLOPE 30.0
enum { SLOPE_ROWS = 1000 };

/* One class as +1 and the others as -1, at one C. Its steps share warm starts. */
typedef struct {
    const csfm_training *training;
    int64_t positive;
    double cost; /* of one labeled row */
    csfm_scope scope;
    csfm_learner learner;
    double *probabilities; /* Algorithm 0's */
} binary_task;

/* The task needs end_task even after a failure. */
static bool begin_task(binary_task *task, const csfm_training *training, int64_t index, double C) {
    const csfm_row_labels *labels = &training->labels;
    *task = (binary_task){training, training->source.n_classes == 2 ? 1 : index,
                          C * training->geometry.factor, .scope.ctx = training->ctx};
    task->probabilities = csfm_scope_doubles(&task->scope, labels->n_rows);
    int8_t *signs = csfm_scope_alloc(&task->scope, labels->n_rows, 1);
    for (int64_t i = 0; i < labels->n_rows && signs; i++)
        signs[i] = (int8_t)(2 * (labels->codes[i] == task->positive) - (labels->codes[i] >= 0));
    task->learner = (csfm_learner){
        training->solvers->chosen, signs, labels->weights, training->settings.tol,
        .n_brackets = csfm_count_brackets(&training->settings, training->plan.n_rows)};
    return signs && csfm_check_cost(training, task->cost * labels->labeled_weight);
}

static void end_task(binary_task *task) {
    csfm_learner_release(task->scope.ctx, &task->learner);
    csfm_scope_free(&task->scope);
}

/* Whether the balance rule holds the start, and, among two classes, may overrule the boundary. */
static bool is_balanced(const csfm_training *training) {
    return !csfm_is_paper(&training->settings) && training->labels.unlabeled_weight > 0;
}

static bool is_overruled(const csfm_training *training) {
    return is_balanced(training) && training->source.n_classes == 2;
}

/* How many times fewer labels a class has than it would among two. */
static double class_factor(const csfm_training *training) {
    return csfm_is_paper(&training->settings) ? 1 : (double)training->source.n_classes / 2;
}

static double unlabeled_cost(const binary_task *task) {
    return task->cost * csfm_unlabeled_cost(task->training) * task->training->plenty;
}

/* Fits any method of csfm.h but the efficient one. */
static bool fit_start(binary_task *task, int64_t method) {
    const csfm_training *training = task->training;
    double factor = training->geometry.factor, given = training->settings.C_unlabeled;
    csfm_start_settings settings = {(csfm_margin_method)(method - CSFM_METHOD_SVM + CSFM_SVM),
                                    .costs = {task->cost, task->cost, 0}};
    if (!csfm_is_supervised(method)) {
        settings.costs.unlabeled =
            given > 0 ? given * factor : unlabeled_cost(task) / class_factor(training);
        settings.coupling = 1 / TIE;
        settings.coupling_offset = 1 / factor;
        if ((settings.intercept_is_fixed = is_balanced(training))) {
            settings.intercept = csfm_start_intercept(&training->balance, task->positive);
            csfm_even_out_labels(&training->balance, task->positive, &settings.costs);
        }
    }
    return !csfm_fit_start(training->ctx, &task->learner, settings);
}

static csfm_bracket_settings bracket_settings(const binary_task *task) {
    const csfm_margin_settings *settings = &task->training->settings;
    bool is_paper = csfm_is_paper(settings);
    return (csfm_bracket_settings){task->cost * task->training->labels.labeled_weight,
                                   !is_paper && !csfm_is_supervised(settings->method), is_paper};
}

/* Runs Algorithm 1 from each row's class under the initial classifier. */
static bool fit_efficient(binary_task *task, const int32_t *imputed) {
    const csfm_training *training = task->training;
    double labeled = task->cost * class_factor(training);
    csfm_efficient_settings settings = {{labeled, labeled, unlabeled_cost(task)},
                                        bracket_settings(task),
                                        training->settings.max_iter,
                                        is_overruled(training)};
    double *signs = csfm_scope_doubles(&task->scope, training->labels.n_rows);
    for (int64_t i = 0; i < training->labels.n_rows && signs; i++)
        signs[i] = imputed[i] == task->positive ? 1 : -1;
    return signs &&
           !csfm_fit_efficient(training->ctx, &task->learner, settings, signs, task->probabilities);
}

static bool fit_method(binary_task *task, const int32_t *imputed) {
    csfm_learner *learner = &task->learner;
    int64_t method = task->training->settings.method;
    if (method == CSFM_METHOD_EFFICIENT)
        return fit_efficient(task, imputed);
    return fit_start(task, method) &&
           (learner->n_brackets == 0 ||
            !csfm_fit_brackets(task->scope.ctx, learner, bracket_settings(task),
                               learner->model.values, task->probabilities));
}

/* Functions of the solver's columns, if it has any, and otherwise of its rows. */
static csfm_functions new_solved(csfm_scope *scope, const csfm_solver *solver, int64_t count) {
    return csfm_new_functions(scope, count, solver->n_weights ? solver->n_weights : solver->n_rows);
}

static void keep_solution(const csfm_solution *solution, csfm_functions *solved, int64_t index) {
    memcpy(solved->coefficients + index * solved->width,
           solution->weights ? solution->weights : solution->dual,
           (size_t)solved->width * sizeof(double));
    solved->intercepts[index] = solution->intercept;
}

static int64_t count_tasks(const csfm_training *training) {
    return training->source.n_classes == 2 ? 1 : training->source.n_classes;
}

/* Gives a row to this task's class if its f is the highest yet. Two classes start from 0. */
static void claim_rows(const binary_task *task, double *highest, int32_t *codes) {
    const double *values = task->learner.model.values;
    for (int64_t i = 0; i < task->training->labels.n_rows; i++)
        if (task->positive == 0 || values[i] > highest[i]) {
            highest[i] = values[i];
            codes[i] = (int32_t)task->positive;
        }
}

/* Newton's route has many rows, so its start is fitted to a sample and then predicts them all. */
static void impute_from_sample(csfm_scope *scope, const csfm_training *training, int64_t method,
                               double C, int32_t *imputed) {
    csfm_training sample = *training;
    sample.solvers = NULL;
    csfm_functions solved = new_solved(scope, training->solvers->chosen, count_tasks(training));
    int64_t solver = csfm_is_coupled(method) ? CSFM_SOLVER_CD : CSFM_SOLVER_NEWTON;
    if (csfm_subsample_columns(scope, &sample, CSFM_START_ROWS))
        csfm_open_solver(scope, &sample, solver);
    for (int64_t k = 0; k < solved.count && !csfm_failure(scope->ctx); k++) {
        binary_task task;
        if (begin_task(&task, &sample, k, C) && fit_start(&task, method))
            keep_solution(&task.learner.model, &solved, k);
        end_task(&task);
    }
    csfm_close_solver(&sample);
    if (csfm_failure(scope->ctx))
        return;
    csfm_uncentre(&training->columns, &solved);
    csfm_classify(scope->ctx, &solved, &(csfm_basis){.kind = CSFM_LINEAR}, &training->X, imputed);
}

bool csfm_impute_by_tasks(const csfm_training *training, int64_t method, double C,
                          int32_t *imputed) {
    csfm_scope scope = {.ctx = training->ctx};
    if (training->plan.solver == CSFM_SOLVER_NEWTON) {
        impute_from_sample(&scope, training, method, C, imputed);
        return !csfm_scope_free(&scope);
    }
    double *highest = csfm_scope_doubles(&scope, training->labels.n_rows);
    memset(imputed, 0, (size_t)training->labels.n_rows * sizeof(int32_t));
    for (int64_t k = 0; k < count_tasks(training) && !csfm_failure(scope.ctx); k++) {
        binary_task task;
        if (begin_task(&task, training, k, C) && fit_start(&task, method))
            claim_rows(&task, highest, imputed);
        end_task(&task);
    }
    return !csfm_scope_free(&scope);
}

/* Mixes the companion into the task's values and takes the balance rule's last step on them.
 * Returns the threshold that it took off. */
static double settle_boundary(binary_task *task, const csfm_companion *companion) {
    const csfm_training *training = task->training;
    int64_t n_rows = training->labels.n_rows;
    double *values = task->learner.model.values, *other = csfm_scope_doubles(&task->scope, n_rows);
    if (!other || (companion->share > 0 && csfm_linear_values(training->ctx, &companion->functions,
                                                              NULL, &training->X, other)))
        return 0;
    for (int64_t i = 0; i < n_rows; i++)
        other[i] = values[i] += companion->share * (other[i] - values[i]);
    int64_t count = csfm_keep_unlabeled(&training->labels, other);
    double threshold = csfm_choose_threshold(&training->balance, other, count);
    for (int64_t i = 0; i < n_rows && threshold != 0; i++)
        values[i] -= threshold;
    return threshold;
}

/* Pairs of f and of Algorithm 0's p, from a sample of every task's rows. */
typedef struct {
    int64_t stride, count;
    double (*pairs)[2];
} slope_sample;

static void add_to_sample(slope_sample *sample, const binary_task *task) {
    const csfm_row_labels *labels = &task->training->labels;
    for (int64_t i = 0; i < labels->n_rows; i += sample->stride)
        if (labels->weights[i] > 0) {
            sample->pairs[sample->count][0] = task->learner.model.values[i];
            sample->pairs[sample->count++][1] = task->probabilities[i];
        }
}

/* The t for which sigmoid(t f) has the least cross-entropy against p. That cost's derivative is
 * concave, so Newton's steps rise to its root without passing it. */
static double fit_slope(const slope_sample *sample) {
    double slope = MIN_SLOPE, step = INFINITY;
    while (step > 1e-6 * slope && slope < MAX_SLOPE) {
        double derivative = 0, curvature = 0;
        for (int64_t i = 0; i < sample->count; i++) {
            double f = sample->pairs[i][0], q = 1 / (1 + exp(-slope * f));
            derivative += (q - sample->pairs[i][1]) * f;
            curvature += q * (1 - q) * f * f;
        }
        slope += step = derivative < 0 ? -derivative / curvature : 0;
    }
    return fmin(slope, MAX_SLOPE);
}

static void keep_task(const binary_task *task, int64_t index, csfm_functions *solved,
                      csfm_margin_model *model) {
    const csfm_learner *learner = &task->learner;
    double factor = task->training->geometry.factor;
    keep_solution(&learner->model, solved, index);
    for (int64_t k = 0; k < learner->n_brackets; k++)
        keep_solution(&learner->brackets[k], solved,
                      model->n_outputs + index * learner->n_brackets + k);
    model->traces[index] = learner->trace;
    model->gaps[index] = learner->model.gap / factor;
    csfm_check_cost(task->training, learner->model.objective);
    csfm_rescale_trace(task->training, &model->traces[index], factor);
}

bool csfm_fit_tasks(const csfm_training *training, double C, const int32_t *imputed,
                    const csfm_companion *companion, csfm_margin_model *model) {
    csfm_scope scope = {.ctx = training->ctx};
    int64_t n_rows = training->labels.n_rows, n_tasks = count_tasks(training);
    int64_t n_brackets = csfm_count_brackets(&training->settings, training->plan.n_rows);
    csfm_functions solved =
        new_solved(&scope, training->solvers->chosen, n_tasks * (1 + n_brackets));
    slope_sample sample = {.stride = n_rows / SLOPE_ROWS | 1};
    sample.pairs = csfm_scope_alloc(&scope, n_tasks * csfm_groups(n_rows, sample.stride), 16);
    /* Where the tasks see every row of the caller's, their values are the predictions. */
    double *highest = training->source_rows ? NULL : csfm_scope_doubles(&scope, n_rows);
    double threshold = 0;
    for (int64_t k = 0; k < n_tasks && !csfm_failure(scope.ctx); k++) {
        binary_task task;
        if (begin_task(&task, training, k, C) && fit_method(&task, imputed)) {
            keep_task(&task, k, &solved, model);
            if (is_overruled(training))
                threshold = settle_boundary(&task, companion);
            if (highest)
                claim_rows(&task, highest, model->predicted);
            add_to_sample(&sample, &task);
            csfm_advance(scope.ctx, 1);
        }
        end_task(&task);
    }
    if (!csfm_failure(scope.ctx) && !csfm_is_on_matrix(&training->plan))
        csfm_uncentre(&training->columns, &solved);
    if (!csfm_failure(scope.ctx) && csfm_export_functions(training, &solved, model)) {
        csfm_mix_in(companion, &model->functions);
        model->functions.intercepts[0] -= threshold;
        model->slope = n_brackets ? fit_slope(&sample) : 1;
    }
    return !csfm_scope_free(&scope);
}
