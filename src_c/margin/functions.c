#include "margin/functions.h"
#include "pairwise/dot_kernels.h"
#include "runtime/parallel.h"

#include <math.h>

csfm_functions csfm_new_functions(csfm_scope *scope, int64_t count, int64_t width) {
    double *coefficients = csfm_scope_alloc(scope, count, width * (int64_t)sizeof(double));
    return (csfm_functions){count, width, coefficients, csfm_scope_doubles(scope, count)};
}

bool csfm_open_kernel(csfm_scope *scope, const csfm_basis *basis, const csfm_rows *points,
                      csfm_kernel *kernel) {
    *kernel = (csfm_kernel){basis->kind,  basis->gamma,   basis->shift,
                            basis->scale, points->n_rows, .n_columns = points->n_columns};
    csfm_rows prepared = *points;
    return !csfm_failure(scope->ctx) &&
           (!csfm_is_sparse(points) || csfm_transpose_rows(scope, points, &prepared)) &&
           !csfm_kernel_prepare(scope->ctx, kernel, &prepared);
}

typedef struct {
    const csfm_dot_kernels *vector;
    const csfm_functions *functions;
    const int64_t *columns;
    const csfm_rows *rows;
    double *values;
} linear_job;

static double sparse_dot(const csfm_rows rows, int64_t row, const double *coefficients) {
    double sum = 0;
    for (int64_t e = csfm_row_start(&rows, row), end = csfm_row_start(&rows, row + 1); e < end; e++)
        sum += csfm_entry_value(&rows, e) * coefficients[csfm_entry_column(&rows, e)];
    return sum;
}

static void evaluate_rows(void *data, int64_t begin, int64_t end, double *sums, void *scratch) {
    (void)sums;
    const linear_job *job = data;
    const csfm_functions f = *job->functions;
    bool is_read = job->columns || !csfm_is_sparse(job->rows);
    double *row = scratch, *basis = job->columns ? row + job->rows->n_columns : row;
    for (int64_t i = begin; i < end; i++) {
        if (is_read)
            csfm_read_row(job->rows, i, row);
        for (int64_t j = 0; job->columns && j < f.width; j++)
            basis[j] = row[job->columns[j]];
        for (int64_t k = 0; k < f.count; k++) {
            const double *coefficients = f.coefficients + k * f.width;
            job->values[i * f.count + k] =
                f.intercepts[k] + (is_read ? job->vector->dot(basis, coefficients, f.width)
                                           : sparse_dot(*job->rows, i, coefficients));
        }
    }
}

csfm_status csfm_linear_values(csfm_context *ctx, const csfm_functions *functions,
                               const int64_t *columns, const csfm_rows *rows, double *values) {
    int64_t n_read = columns                ? rows->n_columns + functions->width
                     : csfm_is_sparse(rows) ? 0
                                            : rows->n_columns;
    int64_t work = csfm_max(n_read, 32) * functions->count;
    csfm_loop loop = {.n_items = rows->n_rows,
                      .grain = csfm_groups(4 * CSFM_LIGHT_GRAIN, work),
                      .scratch_bytes = n_read * (int64_t)sizeof(double)};
    linear_job job = {CSFM_PICK(ctx, csfm_dot_kernels), functions, columns, rows, values};
    return csfm_parallel_sum(ctx, loop, evaluate_rows, &job, NULL);
}

csfm_status csfm_function_values(csfm_context *ctx, const csfm_functions *functions,
                                 const csfm_basis *basis, const csfm_kernel *kernel,
                                 const csfm_rows *rows, double *values) {
    if (basis->kind != CSFM_RBF)
        return csfm_linear_values(ctx, functions, basis->support, rows, values);
    if (!csfm_kernel_product(ctx, kernel, rows, functions->coefficients, functions->count, values))
        for (int64_t i = 0; i < rows->n_rows; i++)
            for (int64_t k = 0; k < functions->count; k++)
                values[i * functions->count + k] += functions->intercepts[k];
    return csfm_failure(ctx);
}

static int32_t choose_class(const double *values, int64_t count) {
    int32_t best = count == 1 && values[0] > 0;
    for (int32_t k = 1; k < count; k++)
        best = values[k] > values[best] ? k : best;
    return best;
}

csfm_status csfm_classify(csfm_context *ctx, const csfm_functions *functions,
                          const csfm_basis *basis, const csfm_rows *rows, int32_t *codes) {
    csfm_scope scope = {.ctx = ctx};
    csfm_kernel kernel = {0};
    int64_t count = functions->count;
    int64_t size = csfm_min(rows->n_rows, csfm_groups(CSFM_CLASSIFY_BYTES / 8, count));
    double *values = csfm_scope_doubles(&scope, size * count);
    if (basis->kind == CSFM_RBF)
        csfm_open_kernel(&scope, basis, &basis->points, &kernel);
    for (int64_t first = 0; first < rows->n_rows && !csfm_failure(ctx); first += size) {
        csfm_rows block = csfm_slice_rows(*rows, first, csfm_min(size, rows->n_rows - first));
        csfm_function_values(ctx, functions, basis, &kernel, &block, values);
        for (int64_t i = 0; i < block.n_rows; i++)
            codes[first + i] = choose_class(values + i * count, count);
    }
    csfm_kernel_release(ctx, &kernel);
    return csfm_scope_free(&scope);
}

bool csfm_are_counts(const csfm_rows *rows) {
    double n_cells = (double)rows->n_rows * (double)rows->n_columns, first_total = 0;
    if (!csfm_is_sparse(rows) || 2 * (double)csfm_count_entries(rows) > n_cells)
        return false;
    bool totals_differ = false; /* They do not in a table of one-hot categories. */
    for (int64_t i = 0; i < rows->n_rows; i++) {
        double total = 0;
        for (int64_t e = csfm_row_start(rows, i); e < csfm_row_start(rows, i + 1); e++) {
            double value = csfm_entry_value(rows, e);
            if (!(value >= 0 && value <= INT32_MAX && value == (int32_t)value))
                return false;
            total += value;
        }
        first_total = i == 0 ? total : first_total;
        totals_differ |= total != first_total;
    }
    return totals_differ;
}

void csfm_measure_idf(const csfm_rows *rows, double *idf) {
    for (int64_t j = 0; j < rows->n_columns; j++)
        idf[j] = 1;
    for (int64_t e = 0, end = csfm_count_entries(rows); e < end; e++)
        idf[csfm_entry_column(rows, e)] += csfm_entry_value(rows, e) != 0;
    for (int64_t j = 0; j < rows->n_columns; j++)
        idf[j] = 1 + log((double)(rows->n_rows + 1) / idf[j]);
}

typedef struct {
    const double *idf;
    const csfm_rows *rows;
    float *values;
} weighing;

static void weigh_rows(void *data, int64_t begin, int64_t end, double *sums, void *scratch) {
    (void)sums, (void)scratch;
    const weighing *job = data;
    const csfm_rows *rows = job->rows;
    bool is_sparse = csfm_is_sparse(rows);
    for (int64_t i = begin; i < end; i++) {
        int64_t first = is_sparse ? csfm_row_start(rows, i) : i * rows->n_columns;
        int64_t last = is_sparse ? csfm_row_start(rows, i + 1) : first + rows->n_columns;
        double squared_length = 0;
        for (int64_t e = first; e < last; e++) {
            double count = csfm_entry_value(rows, e);
            double idf = job->idf[is_sparse ? csfm_entry_column(rows, e) : e - first];
            job->values[e] = (float)(copysign(log1p(fabs(count)), count) * idf);
            squared_length += (double)job->values[e] * job->values[e];
        }
        for (int64_t e = first; e < last && squared_length > 0; e++)
            job->values[e] = (float)(job->values[e] / sqrt(squared_length));
    }
}

csfm_rows csfm_weigh_counts(csfm_context *ctx, const double *idf, const csfm_rows *rows,
                            float *values) {
    csfm_loop loop = {.n_items = rows->n_rows, .grain = 256};
    csfm_parallel_sum(ctx, loop, weigh_rows, &(weighing){idf, rows, values}, NULL);
    csfm_rows weighted = *rows;
    weighted.values = values;
    weighted.is_float32 = true;
    return weighted;
}
