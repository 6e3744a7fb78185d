/* A mixture of Gaussians with diagonal covariances, on standardised columns. */
#ifndef CSFM_GMM_H
#define CSFM_GMM_H

#include "risk/features.h"
#include "runtime/dispatch.h"
#include "runtime/rows.h"

/* Every array over columns is padded with zeros to this width. */
static inline int64_t csfm_gmm_width(int64_t n_columns) {
    return csfm_groups(n_columns, CSFM_MAX_DOUBLE_LANES) * CSFM_MAX_DOUBLE_LANES;
}

/* Rows that are read as (x - center) x inverse_scale. */
typedef struct {
    csfm_rows rows;
    const double *center, *inverse_scale; /* [width]; NULL leaves the values as they are */
} csfm_gmm_data;

typedef struct {
    int64_t n_components;
    double *weights;           /* [n_components] */
    double *means, *variances; /* [n_components][width] */
} csfm_gmm;

typedef struct {
    int64_t n_iterations;
    double log_likelihood; /* the mean over rows, before the last M-step */
    bool converged;
} csfm_gmm_result;

/* How many rows the start looks at, and which is the i-th. It reads all rows if given that many. */
int64_t csfm_gmm_sample_size(int64_t n_rows, int64_t n_columns, int64_t n_components);
int64_t csfm_gmm_sample_row(int64_t n_rows, int64_t sample_size, uint64_t seed, int64_t i);

/* One component for each cell of k-means on a sample of the rows: its share, mean and variances. */
csfm_status csfm_gmm_start(csfm_context *ctx, const csfm_gmm_data *data, uint64_t seed,
                           csfm_gmm *model);

/* EM, until the mean log-likelihood changes by less than `tolerance`. */
csfm_status csfm_gmm_fit(csfm_context *ctx, const csfm_gmm_data *data, int64_t max_iterations,
                         double tolerance, csfm_gmm *model, csfm_gmm_result *result);

/* The statistics of an E-step add up over rows: the sums of x and x^2, [n_components][2][width];
 * each component's count; and the log-likelihood. */
static inline int64_t csfm_gmm_n_statistics(int64_t n_components, int64_t n_columns) {
    return n_components * (2 * csfm_gmm_width(n_columns) + 1) + 1;
}

/* Writes the statistics under the model's posterior or, unless NULL, under the responsibilities,
 * [n_rows][n_components]. */
csfm_status csfm_gmm_expect(csfm_context *ctx, const csfm_gmm_data *data, const csfm_gmm *model,
                            const double *responsibilities, double *statistics);

void csfm_gmm_maximize(const double *statistics, int64_t n_columns, csfm_gmm *model);

/* For online EM: adds the statistics of n_rows rows from which the M-step would give the model. */
void csfm_gmm_add_past(const csfm_gmm *model, int64_t n_columns, double n_rows, double *statistics);

/* Writes the posterior and its log, [n_rows][n_components], and the rows' log-likelihoods. */
csfm_status csfm_gmm_posterior(csfm_context *ctx, const csfm_gmm_data *data, const csfm_gmm *model,
                               double *posterior, double *log_posterior, double *log_likelihoods);

/* The most that csfm_gmm_start allocates, and the most that any other function here does. */
int64_t csfm_gmm_start_bytes(int64_t n_rows, int64_t n_columns, int64_t n_components);
int64_t csfm_gmm_pass_bytes(int64_t n_rows, int64_t n_columns, int64_t n_components,
                            bool is_summed);

/* Draws components from a posterior, [n_rows][n_draws]. */
csfm_status csfm_gmm_draw(csfm_context *ctx, const double *posterior, int64_t n_rows,
                          int64_t n_components, int64_t n_draws, uint64_t seed, int32_t *draws);

#endif
