/* The two scans of an SMO step. */
#ifndef CSFM_SMO_KERNELS_H
#define CSFM_SMO_KERNELS_H

#include "runtime/dispatch.h"

/* The rows in play. Raising B_i changes the dual at the rate gradient + up, and lowering it at
 * minus (gradient + down); up is +infinity and down -infinity where a bound forbids the move.
 * The arrays are padded to whole vectors with rows that cannot move. */
typedef struct {
    int64_t count;
    double *gradient, *up, *down, *diagonal;
} csfm_smo_rows;

typedef struct {
    double lowest, highest; /* of gradient + up, and of gradient + down */
    int64_t lowest_at;
} csfm_smo_extremes;

typedef struct {
    /* Adds two multiples of kernel rows to the gradient, and finds its new extremes. */
    csfm_smo_extremes (*update)(const csfm_smo_rows *rows, const float *first, double first_step,
                                const float *second, double second_step);
    /* The row whose lowering gains most beside raising `lowest_at`, whose kernel row is given. */
    int64_t (*partner)(const csfm_smo_rows *rows, csfm_smo_extremes extremes, const float *row,
                       double min_curvature);
} csfm_smo_kernels;

CSFM_DECLARE_KERNELS(csfm_smo_kernels);

#endif
