/* The objective of stochastic feature mapping, with T the normal upper tail and a = u . phi/|phi|:
 *
 *   J(u) = (|u - u0|^2 + |D (u - u0)|^2) / 2 + sum over rows of weight x E_h [ labeled_cost x
 *          loss(y a) + disagreement_cost x T(a) T(-a) ] + share_cost x |predicted - shares|^2 / 2
 *
 * With several classes, a row's terms are added up over the pairs (a_y - a_c) / sqrt 2, where y is
 * its class or, if it has none, its highest output. */
#ifndef CSFM_OBJECTIVE_H
#define CSFM_OBJECTIVE_H

#include "optimize/lbfgs.h"
#include "risk/features.h"

typedef enum {
    CSFM_LOSS_GIBBS,  /* T(z) */
    CSFM_LOSS_CONVEX, /* T(z) for z >= 0, and its tangent at 0 below that */
    CSFM_LOSS_JOINT,  /* T(z)^2, the paper's; labeled rows then count in the disagreement too */
} csfm_loss;

/* The Gaussian prior on u. Zeroed, it is the standard one. */
typedef struct {
    const double *mean; /* u0, or NULL for zero */
    int64_t n_directions;
    const double *directions; /* D, [n_directions][n_features]: along these it is narrower */
} csfm_prior;

typedef struct {
    const csfm_feature_map *features;
    int64_t n_outputs;
    const int64_t *rows; /* the rows that count, or NULL for all */
    int64_t n_rows;
    const int32_t *codes;      /* a class for each row of `features`, negative if unlabeled */
    const double *row_weights; /* likewise, or NULL for ones */
    csfm_loss loss;
    double labeled_cost, disagreement_cost, share_cost;
    const double *shares; /* [n_classes], or NULL */
    /* When these rows are a part of the data: csfm_sum_shares added up over all of its parts. J
     * then holds this part of the share term. Otherwise NULL. */
    const double *predicted_shares;
    csfm_prior prior;
} csfm_objective;

/* Writes the rows' weighted probabilities of each class, added up. */
csfm_status csfm_sum_shares(csfm_context *ctx, const csfm_objective *objective, const double *u,
                            double *sums);

csfm_status csfm_evaluate_objective(csfm_context *ctx, const csfm_objective *objective,
                                    const double *u, double *value, double *gradient);

/* Descends from u to a local minimum, in place. */
csfm_status csfm_minimize_objective(csfm_context *ctx, const csfm_objective *objective,
                                    csfm_lbfgs_limits limits, double *u, csfm_lbfgs_result *result);

/* The most that it allocates. This reads only the sizes of the features. */
int64_t csfm_minimize_bytes(const csfm_feature_map *features, int64_t n_outputs);

#endif
