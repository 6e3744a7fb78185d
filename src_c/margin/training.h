/* What the steps of a whole fit share. docs/margin.md gives the reason for each step.
 *
 * A step that fails leaves the status in the context, and returns false if it returns anything. */
#ifndef CSFM_TRAINING_H
#define CSFM_TRAINING_H

#include "margin/fit.h"
#include "qp/descent.h"
#include "qp/newton.h"

enum {
    /* This many unlabeled rows place a start, or a kernel's boundary, about as well as all do. */
    CSFM_START_ROWS = 20000,
    /* The samples from which distances and spreads, and the top eigenvalue, are measured. */
    CSFM_DISTANCE_ROWS = 200,
    CSFM_EIGENVALUE_ROWS = 512,
    CSFM_NYSTROEM_BLOCK_ROWS = 384,
};

/* ---- What the settings ask for ---- */

static inline bool csfm_is_paper(const csfm_margin_settings *settings) {
    return settings->recipe == CSFM_RECIPE_PAPER;
}

/* Whether counts are weighted, outliers set aside and the kernel rescaled. */
static inline bool csfm_adapts_scale(const csfm_margin_settings *settings) {
    return !settings->keeps_scale && !csfm_is_paper(settings);
}

static inline bool csfm_is_supervised(int64_t method) {
    return method == CSFM_METHOD_SVM || method == CSFM_METHOD_PSI;
}

/* These tie two functions together. They need a dual, and have no joint form. */
static inline bool csfm_is_coupled(int64_t method) {
    return method == CSFM_METHOD_SSVM || method == CSFM_METHOD_SPSI;
}

/* Whether Algorithm 1 starts from the annealed joint model. */
static inline bool csfm_anneals_start(const csfm_margin_settings *settings) {
    return settings->method == CSFM_METHOD_EFFICIENT && settings->start == CSFM_START_AUTO &&
           !csfm_is_paper(settings);
}

/* The number of Algorithm 0's classifiers, m - 1, or 0 if it does not run. */
static inline int64_t csfm_count_brackets(const csfm_margin_settings *settings, int64_t n_rows) {
    if (csfm_is_supervised(settings->method) && !settings->probability)
        return 0;
    int64_t levels = csfm_max(2, (int64_t)sqrt((double)n_rows));
    return (csfm_is_paper(settings) ? levels : csfm_min(levels, 16)) - 1;
}

static inline bool csfm_is_on_matrix(const csfm_margin_plan *plan) {
    return plan->solver == CSFM_SOLVER_SMO || plan->solver == CSFM_SOLVER_QUADPROG;
}

static inline bool csfm_is_in_place(const csfm_margin_plan *plan) {
    return !csfm_is_on_matrix(plan) && plan->n_landmarks == 0;
}

/* ---- The training ---- */

typedef struct {
    int64_t n_rows, n_labeled;
    const int32_t *codes;
    const double *weights;
    double labeled_weight, unlabeled_weight; /* the totals */
} csfm_row_labels;

/* How far a few labels may move a fit from classes of equal size. Each array has one a class. */
typedef struct {
    int64_t n_classes;
    const double *counts;   /* of labels */
    const double *shares;   /* among the labels, or as the caller gave them */
    const double *expected; /* the posterior mean of the shares */
    double skew;            /* the probability that the classes are not near even */
    bool is_known;
} csfm_balance;

typedef struct {
    csfm_basis shape;             /* the kernel function, without points */
    const double *centre_weights; /* one a row, adding up to 1; their mean row is the origin */
    double factor;    /* on the kernel. It is applied to the costs instead, which is the same. */
    double dimension; /* the kernel's trace over its top eigenvalue; 0 if it is not rescaled */
    double indicator_share; /* of the columns: those that hold only 0 and 1 */
} csfm_geometry;

/* Columns for a linear model: those of the rows, or Nystroem features of their kernel. */
typedef struct {
    csfm_features features;
    const double *variances;
    const int64_t *landmarks; /* NULL for the rows' columns */
    const double *whitening;  /* [n_columns][n_columns], from kernel values to features */
} csfm_columns;

/* One of these solves the binary tasks. */
typedef struct {
    csfm_solver *chosen;
    csfm_kernel kernel;
    csfm_gram gram;
    bool is_centred;
    csfm_smo smo;
    csfm_descent descent;
    csfm_newton newton;
} csfm_solvers;

/* A step may copy this by value, to work on fewer rows or under other shares. */
struct csfm_training {
    csfm_context *ctx;
    csfm_scope *scope;
    csfm_overflow *overflow;
    csfm_margin_data source; /* its counts are weighted */
    csfm_margin_settings settings;
    csfm_margin_plan plan;
    const double *idf;
    double plenty; /* a factor on the unlabeled rows' cost in binary tasks, if they are very many */

    const int64_t *source_rows; /* which of the source's rows are used; NULL for all */
    csfm_rows X;
    csfm_row_labels labels;
    csfm_balance balance;
    csfm_geometry geometry;
    csfm_columns columns; /* unset beside a kernel matrix, unless the start needs them */
    csfm_solvers *solvers;
};

/* An unlabeled row's cost over a labeled row's. They share the labels' total weight, but by default
 * none may outweigh one label. */
static inline double csfm_unlabeled_cost(const csfm_training *training) {
    double labeled = training->labels.labeled_weight, total = training->labels.unlabeled_weight;
    return labeled /
           (csfm_is_paper(&training->settings) && total > 0 ? total : fmax(total, labeled));
}

/* Each fails the fit if its number is too large. Kernel matrices are held in single precision. */
bool csfm_check_kernel_size(const csfm_training *training, double size);
bool csfm_check_cost(const csfm_training *training, double cost);

/* Divides a trace's costs by the factor that was put on C. */
bool csfm_rescale_trace(const csfm_training *training, csfm_trace *trace, double factor);

/* ---- samples.c ---- */

/* Writes up to max_count rising rows of those whose weight is above 0, the same on every call, and
 * returns their number. */
int64_t csfm_spread_rows(const double *weights, int64_t n_rows, int64_t max_count, int64_t *rows);

/* Returns `count` rising rows: `n_labeled` of the labeled ones and others, spread at random. */
int64_t *csfm_draw_rows(csfm_scope *scope, const int32_t *codes, int64_t n_rows, int64_t n_labeled,
                        int64_t count, uint64_t seed);

/* The labels of the listed rows, or with NULL, of all. NULL weights are ones. */
bool csfm_take_labels(csfm_scope *scope, const int32_t *codes, const double *weights,
                      const int64_t *listed, int64_t count, csfm_row_labels *out);

/* Leaves a copy of a training with the columns and labels of all its labeled rows and at most
 * `n_unlabeled` others. Its other arrays stay those of all the rows. */
bool csfm_subsample_columns(csfm_scope *scope, csfm_training *training, int64_t n_unlabeled);

/* Returns the value that sorting would put at `rank`. It reorders the values. */
double csfm_select(double *values, int64_t count, int64_t rank);

/* ---- outliers.c ---- */

/* Returns how many times too far out each row is, or NULL if none is over 1. */
const double *csfm_find_outliers(csfm_scope *scope, const csfm_training *training);

/* ---- geometry.c ---- */

/* Sets the geometry from the rows under these labels. Rows of weight zero take no part. */
bool csfm_measure_geometry(csfm_training *training, const csfm_row_labels *labels);

/* ---- balance.c ---- */

bool csfm_read_balance(csfm_training *training);
void csfm_assume_shares(csfm_balance *balance, const double *shares);

/* The mean of f over the unlabeled rows at which a transductive fit of this class is held. */
double csfm_start_intercept(const csfm_balance *balance, int64_t positive);

/* Multiplies the start's costs of positive and negative labels by factors whose mean is 1. */
void csfm_even_out_labels(const csfm_balance *balance, int64_t positive, csfm_costs *costs);

/* Where a binary f should be cut, given its values on the unlabeled rows, which it overwrites. */
double csfm_choose_threshold(const csfm_balance *balance, double *values, int64_t count);

/* Writes two classes' shares, if f on the unlabeled rows shows them evener than the labels. */
bool csfm_find_evener_shares(const csfm_balance *balance, const double *values, int64_t count,
                             double shares[2]);

/* Moves the values of the unlabeled rows that count to the front, and returns their number. */
int64_t csfm_keep_unlabeled(const csfm_row_labels *labels, double *values);

/* ---- spaces.c ---- */

/* Sets training->columns. */
bool csfm_build_columns(csfm_training *training);

/* Sets training->solvers, which need csfm_close_solver even after a failure. */
bool csfm_open_solver(csfm_scope *scope, csfm_training *training, int64_t solver);
void csfm_close_solver(csfm_training *training);

/* Turns functions of the centred columns into functions of the columns as they are. */
void csfm_uncentre(const csfm_columns *columns, csfm_functions *functions);

/* Sets the model's basis and functions from a solver's: duals on the kernel matrix, which it
 * overwrites, or else weights on the uncentred columns. */
bool csfm_export_functions(const csfm_training *training, csfm_functions *solved,
                           csfm_margin_model *model);

/* ---- annealing.c ---- */

/* The joint model's weights at one C, which each step improves. */
typedef struct {
    const csfm_training *training;
    double C, factor, slope;
    int64_t max_steps;
    double *weights; /* as csfm_fit_joint takes them */
    csfm_trace trace;
    double gap;
} csfm_joint_model;

bool csfm_joint_begin(csfm_scope *scope, const csfm_training *training, double C,
                      csfm_joint_model *model);

/* Fits the labeled rows with the rounded hinge, and from there, if asked, with psi. */
void csfm_joint_supervised(csfm_joint_model *model, bool uses_psi);

/* Fits every row, taking another classifier's word for the unlabeled ones. */
void csfm_joint_imputed(csfm_joint_model *model, const int32_t *imputed);

/* Fits all rows at their full costs; if it anneals, by way of smaller ones. */
void csfm_joint_transductive(csfm_joint_model *model, bool anneals);

/* Fits logistic regression to the labeled rows. */
void csfm_joint_logistic(csfm_joint_model *model);

/* Its functions of the uncentred columns: one a class, or for two classes their difference. */
csfm_functions csfm_joint_functions(csfm_scope *scope, const csfm_joint_model *model);

/* ---- companion.c ---- */

/* A linear fit's companion, which sees the labels alone, and its share of the final f. */
typedef struct {
    double share; /* 0 if there is none */
    csfm_functions functions;
} csfm_companion;

csfm_companion csfm_fit_companion(csfm_scope *scope, const csfm_training *training, double C);

/* Mixes the companion into the first of some functions of the columns. */
void csfm_mix_in(const csfm_companion *companion, csfm_functions *functions);

/* ---- tasks.c ---- */

/* Writes each training row's class under a named method: csfm.h's SVM, TSVM, SSVM or SPSI. */
bool csfm_impute_by_tasks(const csfm_training *training, int64_t method, double C,
                          int32_t *imputed);

/* Fits the settings' method as binary tasks. Only Algorithm 1 reads `imputed`. */
bool csfm_fit_tasks(const csfm_training *training, double C, const int32_t *imputed,
                    const csfm_companion *companion, csfm_margin_model *model);

#endif
