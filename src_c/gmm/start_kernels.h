/* The distances of k-means, with a point in each lane. */
#ifndef CSFM_GMM_START_KERNELS_H
#define CSFM_GMM_START_KERNELS_H

#include "runtime/dispatch.h"

/* The multiple to which the points are padded. */
enum { CSFM_POINTS_STEP = 4 * CSFM_MAX_DOUBLE_LANES };

typedef struct {
    int64_t count, n_lanes, n_columns;
    double *columns; /* [n_columns][n_lanes] */
    double *nearest; /* each point's squared distance to the closest mean so far; 0 past `count` */
    double *cells;   /* and that mean's number */
} csfm_points;

typedef struct {
    /* Returns what the sum of `nearest` would be with this mean too. Unless `cell` is negative, it
     * also gives that cell the points that are closer to the mean than to any before. */
    double (*try_mean)(const csfm_points *, const double *mean, int64_t cell);
} csfm_gmm_start_kernels;

CSFM_DECLARE_KERNELS(csfm_gmm_start_kernels);

#endif
