/* The directions in which a table's standardised rows vary most. */
#ifndef CSFM_GMM_AXES_H
#define CSFM_GMM_AXES_H

#include "gmm/gmm.h"

/* The rows to which an ensemble's axes and mixtures are fitted: how many, and which is the i-th.
 * One comes from each of that many equal stretches of the table. */
int64_t csfm_gmm_ensemble_sample_size(int64_t n_rows, int64_t n_columns);
int64_t csfm_gmm_ensemble_sample_row(int64_t n_rows, int64_t sample_size, int64_t i);

typedef struct {
    int64_t count;
    double *directions; /* [n_columns][count]: x times this gives coordinates of variance 1 */
    double *variances;  /* [count] */
} csfm_gmm_axes;

/* Finds up to axes->count principal axes of the sample, and lowers the count to those found. */
csfm_status csfm_gmm_find_axes(csfm_context *ctx, const csfm_gmm_data *data, double total_variance,
                               csfm_gmm_axes *axes);

/* Writes the sample's coordinates, [its rows][axes->count]. */
csfm_status csfm_gmm_project_sample(csfm_context *ctx, const csfm_gmm_data *data,
                                    const csfm_gmm_axes *axes, double *coordinates);

/* The most that either allocates. */
int64_t csfm_gmm_axes_bytes(int64_t n_rows, int64_t n_columns, int64_t n_axes);

#endif
