/* One Newton step: the minimum of a quadratic model plus the exact losses of a few heavy rows.
 *
 * Twenty labeled rows can weigh as much as a million unlabeled ones. The million make a smooth
 * loss, but each of the twenty makes a crease that a quadratic model would keep overshooting. */
#ifndef CSFM_NEWTON_STEP_H
#define CSFM_NEWTON_STEP_H

#include "qp/qp.h"

enum { CSFM_MAX_HEAVY = 256 };

typedef struct {
    int64_t count, stride;
    int64_t rows[CSFM_MAX_HEAVY]; /* in increasing order */
    double *points;               /* count x stride: centred and scaled, then a 1 */
    double *whitened;             /* scratch of the same size */
} csfm_heavy_rows;

typedef struct {
    int64_t size;     /* of the leading part of the point that may move */
    double *gradient; /* becomes the gradient with the heavy rows' B taken in */
    double *hessian;  /* lower triangle, rows heavy->stride apart; overwritten */
    double *step;     /* the result */
    double slope;     /* the result's: gradient.step plus the change in the heavy rows' loss */
    double heavy_gap; /* the heavy rows' share of the duality gap before the step */
} csfm_newton_step;

/* `values` holds the present f of all rows. `duals` holds the heavy rows' B, in and out. */
void csfm_take_newton_step(const csfm_qp *problem, const csfm_heavy_rows *heavy,
                           const double *values, double *duals, csfm_newton_step *model);

#endif
