#include "gmm/scales.h"

#include <math.h>
#include <stdlib.h>

enum { ENTRIES_PER_GRAIN = 50000, MAX_SPREAD_ROWS = 512 };

/* The middle 90% of a normal distribution, in standard deviations. */
static const double NORMAL_SPREAD = 3.29;
/* How far a sparse column's values may be from the usual size before it keeps a scale of its own.
 */
static const double SPARSE_SIZE_RANGE = 4;

typedef struct {
    const csfm_rows *rows;
    const double *center;
} deviation_pass;

static void add_deviations(void *data, int64_t begin, int64_t end, double *sums, void *scratch) {
    const deviation_pass *pass = data;
    int64_t d = pass->rows->n_columns;
    double *x = scratch;
    for (int64_t row = begin; row < end; row++) {
        csfm_read_row(pass->rows, row, x);
#pragma omp simd
        for (int64_t j = 0; j < d; j++) {
            double deviation = x[j] - pass->center[j];
            sums[j] += deviation;
            sums[d + j] += deviation * deviation;
            sums[2 * d + j] += x[j] != 0 ? 1.0 : 0.0;
        }
    }
}

static csfm_loop deviation_loop(int64_t n_rows, int64_t d) {
    return (csfm_loop){n_rows, ENTRIES_PER_GRAIN / d, 3 * d, d * (int64_t)sizeof(double)};
}

csfm_status csfm_gmm_standardize(csfm_context *ctx, const csfm_rows *rows, double *center,
                                 double *inverse_scale, double *nonzero_shares) {
    int64_t d = rows->n_columns;
    double *sums = csfm_alloc(ctx, 3 * d, sizeof(double));
    /* Deviations from the first row, which are small even when the mean is far from zero. */
    csfm_read_row(rows, 0, center);
    deviation_pass pass = {rows, center};
    csfm_loop loop = deviation_loop(rows->n_rows, d);
    if (sums && csfm_parallel_sum(ctx, loop, add_deviations, &pass, sums) == CSFM_OK)
        for (int64_t j = 0; j < d; j++) {
            double shift = sums[j] / (double)rows->n_rows;
            double deviation = sqrt(fmax(0, sums[d + j] / (double)rows->n_rows - shift * shift));
            center[j] += shift;
            inverse_scale[j] = deviation > 1e-14 * fabs(center[j]) + 1e-150 ? 1 / deviation : 0;
            nonzero_shares[j] = sums[2 * d + j] / (double)rows->n_rows;
        }
    csfm_free(ctx, sums);
    return csfm_failure(ctx);
}

static int compare_doubles(const void *a, const void *b) {
    double left = *(const double *)a, right = *(const double *)b;
    return (left > right) - (left < right);
}

static void discount_in_column(double *values, int64_t count, double *center,
                               double *inverse_scale) {
    /* Most columns need no sorting, as their middle 90% reaches past one deviation. */
    int64_t n_near = 0;
    for (int64_t i = 0; i < count; i++)
        n_near += fabs(values[i] - *center) * *inverse_scale < 1;
    if (*inverse_scale == 0 || n_near < count - count / 10)
        return;
    qsort(values, (size_t)count, sizeof(double), compare_doubles);
    double low = values[count / 20], spread = values[count - 1 - count / 20] - low;
    if (spread > 1e-14 * fabs(low) + 1e-150 && 10 * spread * *inverse_scale < 1) {
        *center = values[count / 2];
        *inverse_scale = NORMAL_SPREAD / spread;
    }
}

int64_t csfm_gmm_spread_size(int64_t n_rows, int64_t n_columns) {
    return csfm_min(MAX_SPREAD_ROWS, csfm_gmm_sample_size(n_rows, n_columns, 1));
}

csfm_status csfm_gmm_discount_outliers(csfm_context *ctx, const csfm_rows *rows, double *center,
                                       double *inverse_scale) {
    int64_t d = rows->n_columns, count = csfm_gmm_spread_size(rows->n_rows, d);
    double *columns = csfm_alloc_dirty(ctx, d * (count + 1), sizeof(double));
    if (!columns)
        return csfm_failure(ctx);
    double *row = columns + d * count;
    for (int64_t i = 0; i < count; i++) {
        csfm_read_row(rows, csfm_gmm_sample_row(rows->n_rows, count, 0, i), row);
        for (int64_t j = 0; j < d; j++)
            columns[j * count + i] = row[j];
    }
    for (int64_t j = 0; j < d; j++)
        discount_in_column(columns + j * count, count, center + j, inverse_scale + j);
    csfm_free(ctx, columns);
    return csfm_failure(ctx);
}

/* Whether a column's values are 0 and one other. Only then is its mean this large. */
static bool is_flag(double center, double inverse_scale, double nonzero_share) {
    double root_mean_square = hypot(center, 1 / inverse_scale);
    return nonzero_share < 1 && fabs(center) > (1 - 1e-9) * sqrt(nonzero_share) * root_mean_square;
}

/* The root mean square of the values that are not zero, in a flag or a column that is mostly zero.
 * 0 for any other column. */
static double sparse_size(double center, double inverse_scale, double nonzero_share) {
    bool is_sparse = inverse_scale > 0 && nonzero_share > 0 &&
                     (nonzero_share < 0.5 || is_flag(center, inverse_scale, nonzero_share));
    return is_sparse ? hypot(center, 1 / inverse_scale) / sqrt(nonzero_share) : 0;
}

csfm_status csfm_gmm_share_sparse_scale(csfm_context *ctx, int64_t n_columns, const double *center,
                                        const double *nonzero_shares, double *inverse_scale,
                                        double *total_variance) {
    double *sorted = csfm_alloc(ctx, n_columns, sizeof(double));
    if (!sorted)
        return csfm_failure(ctx);
    int64_t n_sparse = 0;
    for (int64_t j = 0; j < n_columns; j++) {
        sorted[n_sparse] = sparse_size(center[j], inverse_scale[j], nonzero_shares[j]);
        n_sparse += sorted[n_sparse] > 0;
    }
    qsort(sorted, (size_t)n_sparse, sizeof(double), compare_doubles);
    double usual = sorted[n_sparse / 2], total = 0;
    for (int64_t j = 0; j < n_columns; j++) {
        double before = inverse_scale[j], size = sparse_size(center[j], before, nonzero_shares[j]);
        /* A column that is filled in half the rows gets a variance near 1. A flag gets half that
         * scale, since a change of category moves two of them. */
        if (size > 0)
            inverse_scale[j] =
                (is_flag(center[j], before, nonzero_shares[j]) ? 1 : 2) /
                fmin(fmax(usual, size / SPARSE_SIZE_RANGE), size * SPARSE_SIZE_RANGE);
        double deviation = before > 0 ? inverse_scale[j] / before : 0;
        total += deviation * deviation;
    }
    *total_variance = fmax(total, 1e-6);
    csfm_free(ctx, sorted);
    return csfm_failure(ctx);
}

int64_t csfm_gmm_scales_bytes(int64_t n_rows, int64_t d) {
    return csfm_max(3 * d * 8 + csfm_loop_bytes(deviation_loop(n_rows, d)),
                    8 * d * (csfm_gmm_spread_size(n_rows, d) + 1));
}
