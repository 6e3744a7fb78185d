#include "encode/encode.h"
#include "runtime/parallel.h"

#include <math.h>

/* A block of rows is encoded column by column, while that column's knots are in the cache. */
enum { BLOCK = CSFM_MAX_FLOAT_LANES, CELLS_A_GRAIN = 1 << 14 };
static const double FARTHEST = 5e5; /* from the median, in twice the scale */

typedef struct {
    const csfm_encode_kernels *kernels;
    const csfm_numbers *numbers;
    const csfm_rows *rows;
    bool as_ranks;
    float *out;
    int64_t width;
} encoding;

static void rank_block(const double *knots, const double *ranks, const double x[BLOCK],
                       float out[BLOCK]) {
    int64_t low[BLOCK] = {0};
    for (int64_t step = (CSFM_KNOTS - 1) / 2; step > 0; step /= 2)
        for (int i = 0; i < BLOCK; i++)
            low[i] += step & -(int64_t)(knots[low[i] + step] <= x[i]);
    for (int i = 0; i < BLOCK; i++) {
        double share = (x[i] - knots[low[i]]) / (knots[low[i] + 1] - knots[low[i]]);
        share = share > 0 ? (share < 1 ? share : 1) : 0; /* NaN, between equal knots, gives 0 */
        out[i] = (float)(ranks[low[i]] + share * (ranks[low[i] + 1] - ranks[low[i]]));
    }
}

static void scale_block(const encoding *job, int64_t j, const double x[BLOCK], float out[BLOCK]) {
    double median = job->numbers->medians[j], span = 2 * job->numbers->scales[j];
    for (int i = 0; i < BLOCK; i++) {
        double z = span > 0 ? (x[i] - median) / span : 0;
        out[i] = (float)(z > -FARTHEST ? (z < FARTHEST ? z : FARTHEST) : -FARTHEST);
    }
    job->kernels->soften(out, BLOCK);
}

static void encode_range(void *data, int64_t begin, int64_t end, double *sums, void *scratch) {
    (void)sums;
    const encoding *job = data;
    const csfm_numbers *numbers = job->numbers;
    int64_t d = job->rows->n_columns;
    double *cells = scratch, x[BLOCK];
    float encoded[BLOCK];
    for (int64_t first = begin; first < end; first += BLOCK) {
        int64_t count = csfm_min(BLOCK, end - first);
        float *out = job->out + first * job->width;
        for (int64_t i = 0; i < count; i++)
            csfm_read_row(job->rows, first + i, cells + i * d);
        for (int64_t j = 0; j < numbers->count; j++) {
            const double *column = cells + numbers->sources[j];
            for (int i = 0; i < BLOCK; i++)
                x[i] = isnan(column[i * d]) ? numbers->medians[j] : column[i * d];
            if (job->as_ranks)
                rank_block(numbers->knots + j * CSFM_KNOTS, numbers->ranks + j * CSFM_KNOTS, x,
                           encoded);
            else
                scale_block(job, j, x, encoded);
            for (int64_t i = 0; i < count; i++)
                out[i * job->width + numbers->targets[j]] = encoded[i];
            /* A flag is as high as the gap between the values of a column that has two. */
            for (int64_t i = 0; numbers->gap_targets[j] >= 0 && i < count; i++)
                out[i * job->width + numbers->gap_targets[j]] =
                    isnan(column[i * d]) ? (job->as_ranks ? 0.5f : 1) : 0;
        }
    }
}

csfm_status csfm_encode_numbers(csfm_context *ctx, const csfm_numbers *numbers,
                                const csfm_rows *rows, bool as_ranks, float *out, int64_t width) {
    encoding job = {CSFM_PICK(ctx, csfm_encode_kernels), numbers, rows, as_ranks, out, width};
    csfm_loop loop = {.n_items = rows->n_rows,
                      .grain = BLOCK * csfm_groups(CELLS_A_GRAIN, BLOCK * (rows->n_columns + 1)),
                      .scratch_bytes = BLOCK * rows->n_columns * (int64_t)sizeof(double)};
    return csfm_parallel_sum(ctx, loop, encode_range, &job, NULL);
}

/* The term's index among those that are kept, or -1. */
static int64_t find_term(const csfm_counts *counts, int64_t term) {
    int64_t low = 0;
    for (int64_t size = counts->count; size > 1; size -= size / 2)
        low += counts->terms[low + size / 2] <= term ? size / 2 : 0;
    return counts->count && counts->terms[low] == term ? low : -1;
}

static double damp(double size, double power) {
    double root = sqrt(size);
    return power == 0.5 ? root : power == 0.75 ? root * sqrt(root) : pow(size, power);
}

/* Returns the number of entries that it wrote. */
static int32_t encode_row(const csfm_counts *counts, const csfm_rows *rows, int64_t row,
                          int32_t *columns, float *values) {
    bool is_sparse = csfm_is_sparse(rows);
    int64_t first = is_sparse ? csfm_row_start(rows, row) : 0;
    int64_t end = is_sparse ? csfm_row_start(rows, row + 1) : rows->n_columns;
    int64_t offset = is_sparse ? 0 : row * rows->row_stride;
    int64_t stride = is_sparse ? 1 : rows->column_stride;
    /* Dividing by the largest value keeps the rest within single precision. */
    double largest = 0, norm = 0;
    for (int64_t e = first; e < end; e++) {
        double size = fabs(csfm_entry_value(rows, offset + e * stride));
        largest = size > largest ? size : largest; /* GCC 12 for Arm crashes on fmax here */
    }
    int32_t count = 0;
    for (int64_t e = first; e < end; e++) {
        double value = csfm_entry_value(rows, offset + e * stride);
        int64_t index = value ? find_term(counts, is_sparse ? csfm_entry_column(rows, e) : e) : -1;
        if (index < 0)
            continue;
        double size = damp(fabs(value) / largest * counts->weights[index], counts->power);
        columns[count] = (int32_t)index;
        values[count++] = (float)copysign(size, value);
        norm += size * size;
    }
    for (int32_t e = 0; norm > 0 && e < count; e++)
        values[e] = (float)(values[e] / sqrt(norm));
    return count;
}

void csfm_encode_counts(const csfm_counts *counts, const csfm_rows *rows, int32_t *starts,
                        int32_t *columns, float *values) {
    starts[0] = 0;
    for (int64_t row = 0; row < rows->n_rows; row++)
        starts[row + 1] = starts[row] + encode_row(counts, rows, row, columns + starts[row],
                                                   values + starts[row]);
}
