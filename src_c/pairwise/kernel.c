#include "pairwise/kernel.h"
#include "pairwise/dot_kernels.h"
#include "runtime/parallel.h"

#include <string.h>

/* Blocks of kernel values aim at this many, in 4, 8 or 16 rows, which divide a panel. */
enum { BLOCK_VALUES = 1 << 15, MAX_BLOCK_ROWS = 16 };
/* A product takes up to this many rows through this many points at a time, which stay in cache. */
enum { PRODUCT_ROWS = 48, PRODUCT_POINTS = 256 };

/* Reads a row as the kernel sees it, and returns its squared length. */
static double read_scaled(const csfm_kernel *kernel, const csfm_rows *rows, int64_t row,
                          double *out) {
    double norm = 0;
    csfm_read_row(rows, row, out);
#pragma omp simd reduction(+ : norm)
    for (int64_t j = 0; j < kernel->n_columns; j++) {
        out[j] = (out[j] - kernel->shift[j]) * kernel->scale[j];
        norm += out[j] * out[j];
    }
    return norm;
}

static void pack_points(csfm_context *ctx, csfm_kernel *kernel, const csfm_rows *points) {
    int64_t n_columns = kernel->n_columns;
    kernel->panels = csfm_alloc(ctx, kernel->stride, n_columns * (int64_t)sizeof(double));
    double *point = csfm_alloc(ctx, n_columns, sizeof(double));
    for (int64_t p = 0; p < kernel->n_points && kernel->panels && point; p++) {
        kernel->norms[p] = read_scaled(kernel, points, p, point);
        double *lane = kernel->panels + (p - p % CSFM_PANEL) * n_columns + p % CSFM_PANEL;
        for (int64_t j = 0; j < n_columns; j++)
            lane[j * CSFM_PANEL] = point[j];
    }
    csfm_free(ctx, point);
}

static void lay_out(csfm_kernel *kernel, bool is_packed) {
    kernel->stride = csfm_max(1, csfm_groups(kernel->n_points, CSFM_PANEL)) * CSFM_PANEL;
    int64_t affordable = BLOCK_VALUES / (kernel->stride + kernel->n_columns);
    kernel->block_rows = !is_packed                     ? 1
                         : affordable >= MAX_BLOCK_ROWS ? MAX_BLOCK_ROWS
                         : affordable >= 8              ? 8
                                                        : 4;
}

static int64_t scratch_bytes(const csfm_kernel *kernel, bool is_packed) {
    int64_t per_row = kernel->stride + (is_packed ? kernel->n_columns : 0);
    return kernel->block_rows * per_row * (int64_t)sizeof(double);
}

csfm_status csfm_kernel_prepare(csfm_context *ctx, csfm_kernel *kernel, const csfm_rows *points) {
    lay_out(kernel, kernel->kind != CSFM_PRECOMPUTED && !csfm_is_sparse(points));
    if (kernel->kind == CSFM_PRECOMPUTED)
        return CSFM_OK;
    if (!(kernel->norms = csfm_alloc(ctx, kernel->stride, sizeof(double))))
        return csfm_failure(ctx);
    if (csfm_is_sparse(points)) {
        kernel->by_column = *points;
        for (int64_t e = 0; e < csfm_row_start(points, points->n_rows); e++) {
            double value = csfm_entry_value(points, e);
            kernel->norms[csfm_entry_column(points, e)] += value * value;
        }
    } else {
        pack_points(ctx, kernel, points);
    }
    return csfm_failure(ctx);
}

void csfm_kernel_release(csfm_context *ctx, csfm_kernel *kernel) {
    csfm_free(ctx, kernel->panels);
    csfm_free(ctx, kernel->norms);
    kernel->panels = kernel->norms = NULL;
}

int64_t csfm_kernel_scratch_bytes(const csfm_kernel *kernel) {
    return scratch_bytes(kernel, kernel->panels != NULL);
}

/* A row's dot products with sparse points, through the points that have each of its columns.
 * Returns its squared length. */
static double dot_sparse_points(const csfm_kernel *kernel, const csfm_rows *rows, int64_t row,
                                double *restrict out) {
    const csfm_rows points = kernel->by_column;
    bool is_sparse = csfm_is_sparse(rows);
    int64_t end = is_sparse ? csfm_row_start(rows, row + 1) : rows->n_columns;
    double norm = 0;
    memset(out, 0, (size_t)kernel->stride * sizeof(double));
    for (int64_t e = is_sparse ? csfm_row_start(rows, row) : 0; e < end; e++) {
        int64_t column = is_sparse ? csfm_entry_column(rows, e) : e;
        double value = csfm_entry_value(
            rows, is_sparse ? e : row * rows->row_stride + e * rows->column_stride);
        int64_t last = value == 0 ? 0 : csfm_row_start(&points, column + 1);
        for (int64_t p = csfm_row_start(&points, column); p < last; p++)
            out[csfm_entry_column(&points, p)] += value * csfm_entry_value(&points, p);
        norm += value * value;
    }
    return norm;
}

void csfm_kernel_listed(csfm_context *ctx, const csfm_kernel *kernel, const csfm_rows *rows,
                        const int64_t *listed, int64_t count, double *scratch) {
    const csfm_dot_kernels *vector = CSFM_PICK(ctx, csfm_dot_kernels);
    double norms[MAX_BLOCK_ROWS] = {0};
    if (kernel->kind == CSFM_PRECOMPUTED) {
        csfm_read_row(rows, listed[0], scratch);
    } else if (kernel->panels) {
        double *queries = scratch + kernel->block_rows * kernel->stride;
        for (int64_t q = 0; q < count; q++)
            norms[q] = read_scaled(kernel, rows, listed[q], queries + q * kernel->n_columns);
        vector->dot_panels(kernel->panels, kernel->stride, kernel->n_columns, queries, count,
                           scratch);
    } else {
        norms[0] = dot_sparse_points(kernel, rows, listed[0], scratch);
    }
    for (int64_t q = 0; q < count && kernel->kind == CSFM_RBF; q++)
        vector->dots_to_rbf(scratch + q * kernel->stride, kernel->stride, kernel->norms, norms[q],
                            kernel->gamma);
}

void csfm_kernel_block(csfm_context *ctx, const csfm_kernel *kernel, const csfm_rows *rows,
                       int64_t first, int64_t count, double *scratch) {
    int64_t listed[MAX_BLOCK_ROWS];
    for (int64_t q = 0; q < MAX_BLOCK_ROWS; q++)
        listed[q] = first + q;
    csfm_kernel_listed(ctx, kernel, rows, listed, count, scratch);
}

double csfm_kernel_diagonal(const csfm_kernel *kernel, const csfm_rows *rows, int64_t point) {
    if (kernel->kind != CSFM_PRECOMPUTED)
        return kernel->kind == CSFM_RBF ? 1 : kernel->norms[point];
    return csfm_entry_value(rows, point * (rows->row_stride + rows->column_stride));
}

typedef struct {
    csfm_context *ctx;
    const csfm_kernel *kernel;
    const csfm_rows *rows;
    const double *coefficients;
    int64_t n_outputs;
    double *out;
} product;

/* Adds one row's values against points [first, first + count) to its product. */
static void add_values(const product *job, int64_t row, const double *values, int64_t first,
                       int64_t count) {
    const csfm_dot_kernels *vector = CSFM_PICK(job->ctx, csfm_dot_kernels);
    double *out = job->out + row * job->n_outputs;
    if (!job->coefficients) {
        memcpy(out + first, values, (size_t)count * sizeof(double));
        return;
    }
    for (int64_t k = 0; k < job->n_outputs; k++) {
        const double *coefficients = job->coefficients + k * job->kernel->n_points + first;
        out[k] = (first ? out[k] : 0) + vector->dot(values, coefficients, count);
    }
}

static void multiply_row(void *data, int64_t row, int64_t end, double *sums, void *scratch) {
    (void)end, (void)sums;
    const product *job = data;
    csfm_kernel_block(job->ctx, job->kernel, job->rows, row, 1, scratch);
    add_values(job, row, scratch, 0, job->kernel->n_points);
}

static void multiply_packed(void *data, int64_t begin, int64_t end, double *sums, void *scratch) {
    (void)sums;
    const product *job = data;
    const csfm_kernel *kernel = job->kernel;
    const csfm_dot_kernels *vector = CSFM_PICK(job->ctx, csfm_dot_kernels);
    int64_t n_columns = kernel->n_columns, count = end - begin;
    double norms[PRODUCT_ROWS], *values = scratch, *queries = values + count * PRODUCT_POINTS;
    for (int64_t q = 0; q < count; q++)
        norms[q] = read_scaled(kernel, job->rows, begin + q, queries + q * n_columns);
    for (int64_t first = 0; first < kernel->stride; first += PRODUCT_POINTS) {
        int64_t stride = csfm_min(PRODUCT_POINTS, kernel->stride - first);
        vector->dot_panels(kernel->panels + first * n_columns, stride, n_columns, queries, count,
                           values);
        for (int64_t q = 0; q < count; q++) {
            if (kernel->kind == CSFM_RBF)
                vector->dots_to_rbf(values + q * stride, stride, kernel->norms + first, norms[q],
                                    kernel->gamma);
            add_values(job, begin + q, values + q * stride, first,
                       csfm_min(stride, kernel->n_points - first));
        }
    }
}

static csfm_loop product_loop(const csfm_kernel *kernel, bool is_packed, int64_t n_rows) {
    if (!is_packed)
        return (csfm_loop){n_rows, 1, 0, scratch_bytes(kernel, false)};
    int64_t per_row = PRODUCT_POINTS + kernel->n_columns;
    int64_t grain = csfm_max(6, csfm_min(BLOCK_VALUES / per_row / 6 * 6, PRODUCT_ROWS));
    return (csfm_loop){n_rows, grain, 0, csfm_min(grain, n_rows) * per_row * 8};
}

csfm_status csfm_kernel_product(csfm_context *ctx, const csfm_kernel *kernel, const csfm_rows *rows,
                                const double *coefficients, int64_t n_outputs, double *out) {
    product job = {ctx, kernel, rows, coefficients, n_outputs, out};
    bool is_packed = kernel->panels != NULL;
    return csfm_parallel_sum(ctx, product_loop(kernel, is_packed, rows->n_rows),
                             is_packed ? multiply_packed : multiply_row, &job, NULL);
}

int64_t csfm_kernel_bytes(int64_t n_points, int64_t n_columns, bool is_packed, int n_threads) {
    csfm_kernel kernel = {.n_points = n_points, .n_columns = n_columns};
    lay_out(&kernel, is_packed);
    int64_t held = kernel.stride + (is_packed ? (kernel.stride + 1) * n_columns : 0);
    int64_t scratch = csfm_max(scratch_bytes(&kernel, is_packed),
                               product_loop(&kernel, is_packed, PRODUCT_ROWS).scratch_bytes);
    return held * (int64_t)sizeof(double) + n_threads * scratch;
}
