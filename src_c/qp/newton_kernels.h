/* A tile of rows' share of the rounded primal and its derivatives. */
#ifndef CSFM_NEWTON_KERNELS_H
#define CSFM_NEWTON_KERNELS_H

#include "qp/features.h"
#include "qp/qp.h"
#include "runtime/dispatch.h"

enum { CSFM_TILE = 128 };

/* A problem's sums over the rows z: these three; then sum B z; then the lower triangle of the
 * Hessian. Vectors and Hessian rows are `stride` long. */
enum { CSFM_LOSS, CSFM_ROUNDED_LOSS, CSFM_ROUNDING_GAP, CSFM_FIRST_VECTOR = 8 };

typedef struct {
    int64_t first, count;    /* the rows held */
    int64_t size, stride;    /* columns plus one for the intercept; that, padded to whole vectors */
    int64_t max_curved;      /* rows to put in the Hessian; they stand for any others */
    double *columns;         /* size x CSFM_TILE, centred and scaled */
    double *row;             /* scratch, `stride` long */
    double share[CSFM_TILE]; /* a factor on each row's loss */
} csfm_tile;

typedef struct {
    void (*load)(const csfm_features *features, csfm_tile *tile);
    /* Writes values[first...] at the given point, and adds to the sums. */
    void (*add)(const csfm_tile *tile, const csfm_qp *problem, const double *point, double width,
                double *values, double *sums);
} csfm_newton_kernels;

CSFM_DECLARE_KERNELS(csfm_newton_kernels);

#endif
