/* The large-margin methods of Wang, Shen and Pan (2009) for two classes, over any QP solver. */
#ifndef CSFM_MARGIN_H
#define CSFM_MARGIN_H

#include "qp/qp.h"

typedef enum { CSFM_SVM, CSFM_PSI, CSFM_TSVM, CSFM_SSVM, CSFM_SPSI } csfm_margin_method;

/* The weight of a row's loss is its row_weight times the cost for its kind. */
typedef struct {
    double positive, negative, unlabeled;
} csfm_costs;

typedef struct {
    csfm_margin_method method;
    csfm_costs costs;
    bool intercept_is_fixed;
    double intercept;
    double coupling, coupling_offset; /* of the labeled rows, in SSVM and SPSI: see csfm_qp */
} csfm_start_settings;

/* Algorithm 0. */
typedef struct {
    double total_cost; /* shared among all rows */
    bool is_balanced;  /* whether each imputed class gets half of it */
    bool uses_psi;     /* rather than the hinge */
} csfm_bracket_settings;

/* Algorithm 1. */
typedef struct {
    csfm_costs costs;
    csfm_bracket_settings brackets;
    int64_t max_iterations;
    bool refuses_collapse; /* whether to stop short of an iterate that names one class only */
} csfm_efficient_settings;

typedef enum {
    CSFM_SOLVED,         /* a convex problem */
    CSFM_SIGNS_SETTLED,  /* no sign of f changed */
    CSFM_COST_SETTLED,   /* the cost fell by less than the tolerance */
    CSFM_COST_ROSE,      /* the last iterate was dropped */
    CSFM_COLLAPSED,      /* likewise */
    CSFM_ITERATIONS_USED /* the cap was reached, or the solver's on the final problem */
} csfm_stop;

enum { CSFM_MAX_ITERATIONS = 200 };

typedef struct {
    double costs[CSFM_MAX_ITERATIONS + 1]; /* of each iterate that was kept */
    int64_t n_costs;
    csfm_stop stop;
    int64_t n_problems, n_steps, n_capped; /* QPs solved; their steps; those that hit their cap */
} csfm_trace;

/* One binary task and the solutions that its steps keep, each as the warm start of the next. Zero
 * it, set the first five fields, and release it. */
typedef struct {
    csfm_solver *solver;
    const int8_t *labels;      /* +1, -1, or 0 for an unlabeled row */
    const double *row_weights; /* not negative */
    double tolerance;          /* of SMO; a tenth of it is the other solvers' relative gap */
    int64_t n_brackets;        /* Algorithm 0's m - 1 */

    csfm_solution model;                      /* the last fit's f */
    csfm_solution *brackets;                  /* Algorithm 0's f at pi = 1/m, 2/m, ... */
    csfm_trace trace;                         /* of the last fit */
    csfm_solution start_seed, efficient_seed; /* the convex first steps */
} csfm_learner;

void csfm_learner_release(csfm_context *ctx, csfm_learner *learner);

/* The most that a learner's fits allocate, beyond what their solver does. With psi in Algorithm 0,
 * `n_sequences` of its problems may run at once; with the hinge it is 1. */
int64_t csfm_learner_bytes(const csfm_solver *solver, int64_t n_brackets, int64_t n_sequences);

/* Fits one of the five starting methods into learner->model. Use one method for one learner. */
csfm_status csfm_fit_start(csfm_context *ctx, csfm_learner *learner, csfm_start_settings settings);

/* Algorithm 0, with unlabeled rows imputed by the sign of `scores`. Fits learner->brackets and
 * writes each row's probability of +1. */
csfm_status csfm_fit_brackets(csfm_context *ctx, csfm_learner *learner,
                              csfm_bracket_settings settings, const double *scores,
                              double *probabilities);

/* Algorithm 1, from the signs of `scores`, into learner->model. Writes the final probabilities. */
csfm_status csfm_fit_efficient(csfm_context *ctx, csfm_learner *learner,
                               csfm_efficient_settings settings, const double *scores,
                               double *probabilities);

/* A model that the solver left unfinished has not settled, whatever the steps around it did. */
static inline void csfm_note_solver_cap(csfm_learner *learner) {
    if (learner->model.hit_cap)
        learner->trace.stop = CSFM_ITERATIONS_USED;
}

/* The problem whose losses are scale x a and scale x b, at the learner's tolerance. */
static inline csfm_qp csfm_learner_problem(const csfm_learner *learner, const double *a,
                                           const double *b, double scale) {
    return (csfm_qp){.a = a,
                     .b = b,
                     .a_scale = scale,
                     .b_scale = scale,
                     .tolerance = learner->tolerance,
                     .relative_gap = learner->tolerance / 10};
}

static inline double csfm_row_cost(const csfm_learner *learner, csfm_costs costs, int64_t row) {
    int8_t label = learner->labels[row];
    return learner->row_weights[row] * (label > 0   ? costs.positive
                                        : label < 0 ? costs.negative
                                                    : costs.unlabeled);
}

#endif
