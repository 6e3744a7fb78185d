/* The steps by which the joint model of joint.h is fitted. Their constants were chosen on the
 * benchmarks' 26 sets. */
#include "margin/joint.h"
#include "margin/training.h"

/* Annealing gives the unlabeled rows these parts of their cost in turn. Given all of it at once,
 * they would fix whatever the few labels first made of them. */
static const double STAGES[] = {0.1, 0.3, 1};
enum { N_STAGES = sizeof STAGES / sizeof *STAGES };

/* The balance penalty's weight, over the unlabeled rows' total cost. Under 0.3 classes die out. */
#define BALANCE 0.7
/* C is divided by this x the root of the kernel's dimension: more directions can fit more noise.
 * Two classes keep their C: they want a stiffer fit, which looks beyond the nearest labels. */
#define PENALTY 0.02
/* The margin of a row's class over each rival that the rounded hinge and psi ask for. */
#define MARGIN 2.0
/* Self-training leaves softmax(f) too sure of itself. */
#define SELF_TRAINED_SLOPE 0.6
/* The cost of a label in logistic regression, over C x the number of classes. */
#define LOGISTIC_COST 0.25
/* L-BFGS's steps for each that max_iter allows, and its tolerance over tol. */
#define STEPS_PER_ITERATION 20
#define TOLERANCE 0.03

bool csfm_joint_begin(csfm_scope *scope, const csfm_training *training, double C,
                      csfm_joint_model *model) {
    const csfm_geometry *geometry = &training->geometry;
    int64_t n_classes = training->source.n_classes;
    *model = (csfm_joint_model){training, C, geometry->factor, .slope = 1,
                                .max_steps = STEPS_PER_ITERATION * training->settings.max_iter};
    if (geometry->dimension > 0 && n_classes > 2)
        model->factor /= PENALTY * sqrt(geometry->dimension);
    int64_t n_columns = training->columns.features.rows.n_columns;
    model->weights = csfm_scope_doubles(scope, (n_columns + 1) * n_classes);
    return model->weights != NULL;
}

typedef struct {
    double labeled, unlabeled;
    bool follows_shares; /* whether each class's labels weigh as its expected share */
} row_costs;

/* Descends on `rows`, which is the model's training or a sample of it. */
static void descend(csfm_joint_model *model, const csfm_training *rows, row_costs kinds,
                    csfm_joint_problem problem) {
    const csfm_row_labels *labels = &rows->labels;
    const csfm_balance *balance = &rows->balance;
    csfm_scope scope = {.ctx = rows->ctx};
    double *costs = csfm_scope_doubles(&scope, labels->n_rows), n_labels = 0;
    if (!costs)
        return;
    for (int64_t c = 0; c < balance->n_classes; c++)
        n_labels += balance->counts[c];
    for (int64_t i = 0; i < labels->n_rows; i++) {
        int32_t code = labels->codes[i];
        costs[i] = labels->weights[i] * (code < 0 ? kinds.unlabeled : kinds.labeled);
        if (code >= 0 && kinds.follows_shares)
            costs[i] *= balance->expected[code] * n_labels / balance->counts[code];
    }
    problem.n_classes = balance->n_classes;
    problem.codes = problem.codes ? problem.codes : labels->codes;
    problem.costs = costs;
    problem.shares = balance->expected;
    csfm_lbfgs_limits limits = {model->max_steps, TOLERANCE * rows->settings.tol};
    if (!csfm_fit_joint(rows->ctx, &rows->columns.features, rows->columns.variances, &problem,
                        limits, model->weights, &model->trace, &model->gap))
        csfm_check_cost(rows, model->trace.costs[0] + model->gap);
    csfm_scope_free(&scope);
}

void csfm_joint_supervised(csfm_joint_model *model, bool uses_psi) {
    double cost = model->C * model->factor;
    descend(model, model->training, (row_costs){.labeled = cost},
            (csfm_joint_problem){.margin = MARGIN});
    if (uses_psi)
        descend(model, model->training, (row_costs){.labeled = 2 * cost},
                (csfm_joint_problem){.margin = MARGIN, .levels_off = true});
}

static row_costs full_costs(const csfm_joint_model *model) {
    const csfm_training *training = model->training;
    double given = training->settings.C_unlabeled;
    double unlabeled = given > 0 ? given : model->C * csfm_unlabeled_cost(training);
    return (row_costs){model->C * model->factor, unlabeled * model->factor, true};
}

static double semisupervised_margin(const csfm_joint_model *model) {
    return model->training->source.n_classes == 2 ? MARGIN : 0;
}

void csfm_joint_imputed(csfm_joint_model *model, const int32_t *imputed) {
    const csfm_row_labels *labels = &model->training->labels;
    csfm_scope scope = {.ctx = model->training->ctx};
    int32_t *codes = csfm_scope_alloc(&scope, labels->n_rows, sizeof(int32_t));
    for (int64_t i = 0; i < labels->n_rows && codes; i++)
        codes[i] = labels->codes[i] < 0 ? imputed[i] : labels->codes[i];
    descend(model, model->training, full_costs(model),
            (csfm_joint_problem){.codes = codes, .margin = semisupervised_margin(model)});
    csfm_scope_free(&scope);
}

/* The unlabeled rows of a sample together weigh as all of them would. */
static void run_stage(csfm_joint_model *model, const csfm_training *rows, double part) {
    row_costs costs = full_costs(model);
    double total = part * costs.unlabeled * model->training->labels.unlabeled_weight;
    costs.unlabeled = total > 0 ? total / rows->labels.unlabeled_weight : 0;
    descend(model, rows, costs,
            (csfm_joint_problem){.margin = semisupervised_margin(model),
                                 .balance_cost = BALANCE * total});
}

void csfm_joint_transductive(csfm_joint_model *model, bool anneals) {
    const csfm_training *training = model->training;
    csfm_scope scope = {.ctx = training->ctx};
    csfm_training sample = *training;
    if (anneals && csfm_subsample_columns(&scope, &sample, CSFM_START_ROWS) &&
        sample.labels.unlabeled_weight > 0) {
        /* On a sample the last stage is cheap too, and leaves few steps for all the rows. */
        int n_stages = N_STAGES - (sample.labels.n_rows == training->labels.n_rows);
        for (int stage = 0; stage < n_stages; stage++)
            run_stage(model, &sample, STAGES[stage]);
    }
    csfm_scope_free(&scope);
    run_stage(model, training, 1);
    model->slope = training->labels.unlabeled_weight > 0 ? SELF_TRAINED_SLOPE : 1;
}

void csfm_joint_logistic(csfm_joint_model *model) {
    csfm_training labeled = *model->training;
    csfm_scope scope = {.ctx = labeled.ctx};
    double cost = LOGISTIC_COST * (double)labeled.source.n_classes * labeled.geometry.factor;
    /* Many labeled rows are read in place, among unlabeled ones that cost nothing. */
    if (labeled.labels.n_labeled <= CSFM_START_ROWS)
        csfm_subsample_columns(&scope, &labeled, 0);
    descend(model, &labeled, (row_costs){.labeled = model->C * cost},
            (csfm_joint_problem){.margin = 0});
    csfm_scope_free(&scope);
}

csfm_functions csfm_joint_functions(csfm_scope *scope, const csfm_joint_model *model) {
    const csfm_columns *columns = &model->training->columns;
    int64_t n_classes = model->training->source.n_classes, width = columns->features.rows.n_columns;
    csfm_functions f = csfm_new_functions(scope, n_classes == 2 ? 1 : n_classes, width);
    if (!f.intercepts)
        return f;
    for (int64_t j = 0; j <= width; j++) {
        const double *weights = model->weights + j * n_classes;
        for (int64_t k = 0; k < f.count; k++)
            *(j < width ? &f.coefficients[k * width + j] : &f.intercepts[k]) =
                n_classes == 2 ? weights[1] - weights[0] : weights[k];
    }
    csfm_uncentre(columns, &f);
    return f;
}
