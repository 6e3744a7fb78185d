/* Preparing the rows, the labels and the solver that the fits at every C share. */
#include "margin/training.h"

#define MAX_KERNEL_VALUE 1e30
/* Labels are too few to give up for a heavy tail. One is dropped only this much further out. */
#define LABEL_ALLOWANCE 10.0
/* Unlabeled rows beyond this many a label raise their total cost, up to MAX_PLENTY times. */
#define ROWS_WORTH_A_LABEL 1000.0
#define MAX_PLENTY 30.0

bool csfm_check_kernel_size(const csfm_training *training, double size) {
    if (!(size < MAX_KERNEL_VALUE) && !csfm_failure(training->ctx)) {
        training->overflow->kernel_size = size;
        csfm_fail(training->ctx, CSFM_BAD_ARGUMENT);
    }
    return !csfm_failure(training->ctx);
}

bool csfm_check_cost(const csfm_training *training, double cost) {
    if (!isfinite(cost) && !csfm_failure(training->ctx)) {
        training->overflow->cost = true;
        csfm_fail(training->ctx, CSFM_BAD_ARGUMENT);
    }
    return !csfm_failure(training->ctx);
}

bool csfm_rescale_trace(const csfm_training *training, csfm_trace *trace, double factor) {
    for (int64_t i = 0; i < trace->n_costs; i++)
        csfm_check_cost(training, trace->costs[i] /= factor);
    return !csfm_failure(training->ctx);
}

static bool weigh_counts(csfm_training *t) {
    csfm_rows *rows = &t->source.rows;
    double *idf = csfm_scope_doubles(t->scope, rows->n_columns);
    float *values = csfm_scope_alloc(t->scope, csfm_count_entries(rows), sizeof(float));
    if (!values)
        return false;
    csfm_measure_idf(rows, idf);
    t->idf = idf;
    *rows = csfm_weigh_counts(t->ctx, idf, rows, values);
    return !csfm_failure(t->ctx);
}

/* Takes every labeled row, and as many others as the plan allows. */
static bool take_planned_rows(csfm_training *t) {
    const csfm_margin_data *source = &t->source;
    int64_t n_rows = source->rows.n_rows, count = t->plan.n_rows, n_labeled = 0;
    for (int64_t i = 0; i < n_rows; i++)
        n_labeled += source->codes[i] >= 0;
    /* The caller's rows are counted, so that a subsample estimates the same cost. */
    double plenty = (double)(n_rows - n_labeled) / (ROWS_WORTH_A_LABEL * (double)n_labeled);
    t->plenty = csfm_is_paper(&t->settings) ? 1 : csfm_clip(plenty, 1, MAX_PLENTY);
    t->X = source->rows;
    if (count < n_rows) {
        bool is_square = t->settings.kernel == CSFM_KERNEL_PRECOMPUTED;
        t->source_rows =
            csfm_draw_rows(t->scope, source->codes, n_rows, n_labeled, count, t->settings.seed);
        if (!t->source_rows ||
            !csfm_take_rows(t->scope, &source->rows, t->source_rows, count, is_square, &t->X))
            return false;
    }
    return csfm_take_labels(t->scope, source->codes, source->weights, t->source_rows, count,
                            &t->labels);
}

/* Leaves far outliers out of the fit, and all outliers out of `typical`, which sets the scales. */
static bool set_aside(csfm_training *t, const double *excess, csfm_row_labels *typical) {
    const csfm_row_labels all = t->labels;
    const csfm_rows X = t->X;
    double *weights = csfm_scope_doubles(t->scope, 2 * all.n_rows);
    /* A weight of zero will do for rows that are read in place, but not in a kernel matrix. */
    int64_t *kept = NULL, count = all.n_rows;
    if (!csfm_is_in_place(&t->plan))
        kept = csfm_scope_alloc(t->scope, all.n_rows, sizeof(int64_t)), count = 0;
    if (csfm_failure(t->ctx))
        return false;
    double *typical_weights = weights + all.n_rows;
    for (int64_t i = 0; i < all.n_rows; i++) {
        bool is_kept = excess[i] <= (all.codes[i] < 0 ? 1 : LABEL_ALLOWANCE);
        weights[i] = is_kept ? all.weights[i] : 0;
        typical_weights[i] = excess[i] <= 1 ? all.weights[i] : 0;
        if (kept && is_kept)
            kept[count++] = i;
    }
    if (!csfm_take_labels(t->scope, all.codes, weights, kept, count, &t->labels) ||
        !csfm_take_labels(t->scope, all.codes, typical_weights, kept, count, typical) ||
        (kept && !csfm_take_rows(t->scope, &X, kept, count, false, &t->X)))
        return false;
    for (int64_t i = 0; i < count && kept && t->source_rows; i++)
        kept[i] = t->source_rows[kept[i]];
    t->source_rows = kept ? kept : t->source_rows;
    return true;
}

static bool screen_rows(csfm_training *t, csfm_row_labels *typical) {
    *typical = t->labels;
    if (!csfm_adapts_scale(&t->settings) || t->settings.kernel == CSFM_KERNEL_PRECOMPUTED)
        return true;
    csfm_scope scope = {.ctx = t->ctx};
    const double *excess = csfm_find_outliers(&scope, t);
    if (excess)
        set_aside(t, excess, typical);
    return !csfm_scope_free(&scope);
}

/* Makes the classes of a supervised fit weigh as the prior says. */
static bool weigh_to_prior(csfm_training *t) {
    const csfm_row_labels given = t->labels;
    double *totals = csfm_scope_doubles(t->scope, t->source.n_classes);
    double *weights = csfm_scope_doubles(t->scope, given.n_rows);
    if (!weights)
        return false;
    for (int64_t i = 0; i < given.n_rows; i++)
        totals[given.codes[i]] += given.weights[i];
    for (int64_t i = 0; i < given.n_rows; i++)
        weights[i] = given.weights[i] / totals[given.codes[i]] * t->source.prior[given.codes[i]] *
                     given.labeled_weight;
    return csfm_take_labels(t->scope, given.codes, weights, NULL, given.n_rows, &t->labels);
}

static bool prepare(csfm_training *t) {
    csfm_row_labels typical;
    if ((t->plan.weighs_counts && !weigh_counts(t)) || !take_planned_rows(t) ||
        !screen_rows(t, &typical) || !csfm_measure_geometry(t, &typical))
        return false;
    if (csfm_is_supervised(t->settings.method) && t->source.prior && !weigh_to_prior(t))
        return false;
    bool needs_columns = !csfm_is_on_matrix(&t->plan) ||
                         (csfm_anneals_start(&t->settings) && t->labels.unlabeled_weight > 0);
    return csfm_read_balance(t) && (!needs_columns || csfm_build_columns(t)) &&
           (t->plan.solver == CSFM_SOLVER_LBFGS || csfm_open_solver(t->scope, t, t->plan.solver));
}

csfm_training *csfm_prepare_margin(csfm_context *ctx, const csfm_margin_data *data,
                                   const csfm_margin_settings *settings,
                                   const csfm_margin_plan *plan, csfm_overflow *overflow) {
    struct {
        csfm_training training;
        csfm_scope scope;
    } *both = csfm_alloc(ctx, 1, sizeof *both);
    if (!both)
        return NULL;
    both->scope.ctx = ctx;
    both->training = (csfm_training){ctx, &both->scope, overflow, *data, *settings, .plan = *plan};
    if (prepare(&both->training))
        return &both->training;
    csfm_training_free(&both->training);
    return NULL;
}

void csfm_training_free(csfm_training *training) {
    if (!training)
        return;
    csfm_close_solver(training);
    csfm_scope_free(training->scope);
    csfm_free(training->ctx, training);
}

csfm_smo *csfm_training_smo(csfm_training *training) {
    return &training->solvers->smo;
}
