/* A whole large-margin fit, from the caller's rows to a model: plan, prepare, and fit at each C.
 * Python's estimators and csfm.h's fit_margin both run these functions. */
#ifndef CSFM_MARGIN_FIT_H
#define CSFM_MARGIN_FIT_H

#include "csfm.h"
#include "margin/functions.h"
#include "margin/margin.h"
#include "qp/smo.h"

/* These follow csfm.h's solvers. Only Python can supply quadprog, and the plan picks the others. */
enum { CSFM_SOLVER_QUADPROG = CSFM_SOLVER_CD + 1, CSFM_SOLVER_NEWTON, CSFM_SOLVER_LBFGS };

/* Follows csfm.h's methods, as the start whose classes are given in `imputed`. */
enum { CSFM_START_IMPUTED = CSFM_METHOD_SPSI + 1 };

enum { CSFM_DEFAULT_MAX_ITER = 50 };

/* Checked input. Each class has a labeled row whose weight is above 0. */
typedef struct {
    csfm_rows rows;
    int64_t n_classes;
    const int32_t *codes;   /* each row's class, or -1 */
    const double *weights;  /* NULL for ones */
    const double *prior;    /* NULL if the classes' shares are not known */
    const int32_t *imputed; /* each row's class under another classifier, or NULL */
} csfm_margin_data;

typedef struct {
    int64_t solver;
    int64_t n_rows;     /* all the labeled ones, and as many of the rest as it can use */
    int64_t cache_rows; /* 0 for a kernel matrix that is computed whole */
    int64_t
        n_landmarks; /* of Nystroem features; beside a kernel matrix only the start reads them */
    bool is_subsample, weighs_counts;
    int64_t bytes;
} csfm_margin_plan;

/* Chooses the first route that fits the limit, for fits that keep `n_models` models. If none does,
 * it returns false and only `bytes` is set, to the least limit that would do. */
bool csfm_plan_margin(const csfm_margin_data *data, const csfm_margin_settings *settings,
                      int64_t n_models, int64_t memory_limit, csfm_margin_plan *plan);

/* What was too large, when a fit fails with CSFM_BAD_ARGUMENT. Zeros if nothing was. */
typedef struct {
    double kernel_size;
    bool cost;
} csfm_overflow;

/* All that the fits at several values of C share. */
typedef struct csfm_training csfm_training;

/* Returns NULL on failure. The context, the data's arrays and `overflow` must outlive the result.
 */
csfm_training *csfm_prepare_margin(csfm_context *ctx, const csfm_margin_data *data,
                                   const csfm_margin_settings *settings,
                                   const csfm_margin_plan *plan, csfm_overflow *overflow);
void csfm_training_free(csfm_training *training);

/* The solver on the kernel matrix, in which the caller may set an external one. */
csfm_smo *csfm_training_smo(csfm_training *training);

/* It owns all that it points to. */
typedef struct {
    csfm_scope scope;
    csfm_margin_settings settings;
    csfm_margin_plan plan;
    int64_t n_rows, n_columns, n_classes;
    const double *idf; /* of each column, if rows are weighted as counts before all else */
    csfm_basis basis;
    int64_t n_outputs;        /* one for two classes, and otherwise one a class */
    csfm_functions functions; /* those, and then Algorithm 0's for each of them */
    double slope;
    bool is_joint;      /* whether the probabilities are softmax(slope f) rather than sigmoids */
    int64_t n_traces;   /* one for a joint model, and otherwise n_outputs */
    csfm_trace *traces; /* their costs, like the gaps, are in the units of the caller's C */
    double *gaps;
    int32_t *predicted; /* for each of the caller's rows */
} csfm_margin_model;

/* The number of times that a fit calls csfm_advance. */
int64_t csfm_margin_steps(const csfm_margin_plan *plan, int64_t n_classes);

/* The model needs releasing even after a failure. */
csfm_status csfm_fit_margin(const csfm_training *training, double C, csfm_margin_model *model);
void csfm_margin_model_release(csfm_context *ctx, csfm_margin_model *model);

#endif
