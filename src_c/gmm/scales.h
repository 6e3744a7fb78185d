/* How a table's columns are standardised. Arrays over columns are padded to csfm_gmm_width. */
#ifndef CSFM_GMM_SCALES_H
#define CSFM_GMM_SCALES_H

#include "gmm/gmm.h"

/* Writes the columns' means; their inverse standard deviations, or 0 for a constant one; and the
 * share of each that is not zero. */
csfm_status csfm_gmm_standardize(csfm_context *ctx, const csfm_rows *rows, double *center,
                                 double *inverse_scale, double *nonzero_shares);

/* Standardises a column by its middle 90% where a few values, such as -9999, swamp the rest. It
 * reads csfm_gmm_spread_size of the rows: those of csfm_gmm_sample_row under the seed 0. */
csfm_status csfm_gmm_discount_outliers(csfm_context *ctx, const csfm_rows *rows, double *center,
                                       double *inverse_scale);
int64_t csfm_gmm_spread_size(int64_t n_rows, int64_t n_columns);

/* Gives one scale to the flags and the columns that are mostly zero, since by its own deviation a
 * rare category, word or pixel would count as much as a common one. Writes the total variance of
 * the columns as they are then standardised. */
csfm_status csfm_gmm_share_sparse_scale(csfm_context *ctx, int64_t n_columns, const double *center,
                                        const double *nonzero_shares, double *inverse_scale,
                                        double *total_variance);

/* The most that any of these allocates. */
int64_t csfm_gmm_scales_bytes(int64_t n_rows, int64_t n_columns);

#endif
