/* The joint model: one linear function a class, all fitted at once under smooth losses.
 *
 * With f_c = w_c.x + b_c and p = softmax(f), the cost is |W|^2/2 plus each row's cost times
 *
 *   labeled    log(1 + sum_{c != y} exp(margin + f_c - f_y))    a rounded hinge on the rivals
 *              or that less its value at margin 0, -log p_y     a rounded psi, which levels off
 *   unlabeled  -log(sum p_c^2) / 2                              a rounded hat, highest at a tie
 *
 * plus balance_cost x KL(shares, the unlabeled rows' mean q), where q = p^2 / sum p^2. The
 * unlabeled loss has the gradient of the paper's U(f) = sum q_c L(f, c) with the logistic loss for
 * L. */
#ifndef CSFM_JOINT_H
#define CSFM_JOINT_H

#include "margin/margin.h"
#include "optimize/lbfgs.h"
#include "qp/features.h"

typedef struct {
    int64_t n_classes;
    const int32_t *codes; /* each row's class, or -1 */
    const double *costs;  /* each row's; not negative */
    double margin;
    bool levels_off;
    const double *shares; /* positive, and adding up to 1 */
    double balance_cost;
    /* For a change to an earlier model; either may be NULL. Its f [n_rows][n_classes] is added to
     * this one's, and each squared weight, intercepts too, has its own factor in the penalty. */
    const double *offsets, *stiffness;
} csfm_joint_problem;

/* Descends from `weights` to a local minimum, by L-BFGS. `weights` is (n_columns + 1) x n_classes:
 * those of the columns less their centre, then the intercepts. `variances` are the columns', before
 * scaling. `gap` becomes half the squared length of the gradient in the scaled columns' weights,
 * which is their duality gap where the cost is convex. */
csfm_status csfm_fit_joint(csfm_context *ctx, const csfm_features *features,
                           const double *variances, const csfm_joint_problem *problem,
                           csfm_lbfgs_limits limits, double *weights, csfm_trace *trace,
                           double *gap);

/* The most that it allocates. `n_entries` is the count of values that the rows store. */
int64_t csfm_joint_bytes(int64_t n_rows, int64_t n_columns, int64_t n_entries, bool is_sparse,
                         int64_t n_classes);

#endif
