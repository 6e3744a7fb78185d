#include "runtime/scope.h"

#include <string.h>

enum { HEADER_BYTES = 64 }; /* which keeps csfm_alloc's alignment */

void *csfm_scope_alloc(csfm_scope *scope, int64_t count, int64_t size) {
    int64_t bytes;
    if (count < 0 || size < 0)
        csfm_fail(scope->ctx, CSFM_BAD_ARGUMENT);
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > INT64_MAX - HEADER_BYTES)
        csfm_fail(scope->ctx, CSFM_NO_MEMORY);
    void **block =
        csfm_failure(scope->ctx) ? NULL : csfm_alloc(scope->ctx, HEADER_BYTES + bytes, 1);
    if (!block)
        return NULL;
    *block = scope->newest;
    scope->newest = block;
    return (char *)block + HEADER_BYTES;
}

csfm_status csfm_scope_free(csfm_scope *scope) {
    while (scope->newest) {
        void **block = scope->newest;
        scope->newest = *block;
        csfm_free(scope->ctx, block);
    }
    return csfm_failure(scope->ctx);
}

double *csfm_scope_copy(csfm_scope *scope, const double *values, int64_t count) {
    double *copy = values ? csfm_scope_doubles(scope, count) : NULL;
    return copy ? memcpy(copy, values, (size_t)count * sizeof(double)) : NULL;
}

static void copy_value(const csfm_rows *rows, int64_t from, void *values, int64_t to) {
    if (rows->is_float32)
        ((float *)values)[to] = ((const float *)rows->values)[from];
    else
        ((double *)values)[to] = ((const double *)rows->values)[from];
}

static void set_index(void *indices, bool is_wide, int64_t at, int64_t index) {
    if (is_wide)
        ((int64_t *)indices)[at] = index;
    else
        ((int32_t *)indices)[at] = (int32_t)index;
}

static bool take_dense(csfm_scope *scope, const csfm_rows *rows, const int64_t *listed,
                       int64_t count, bool is_square, csfm_rows *out) {
    int64_t width = is_square ? count : rows->n_columns;
    void *values = csfm_scope_alloc(scope, count, width * (rows->is_float32 ? 4 : 8));
    if (!values)
        return false;
    for (int64_t i = 0; i < count; i++)
        for (int64_t j = 0; j < width; j++) {
            int64_t column = is_square ? listed[j] : j;
            copy_value(rows, listed[i] * rows->row_stride + column * rows->column_stride, values,
                       i * width + j);
        }
    *out = (csfm_rows){count, width, values, rows->is_float32, width, .column_stride = 1};
    return true;
}

bool csfm_take_rows(csfm_scope *scope, const csfm_rows *rows, const int64_t *listed, int64_t count,
                    bool is_square, csfm_rows *out) {
    if (!csfm_is_sparse(rows))
        return take_dense(scope, rows, listed, count, is_square, out);
    int64_t n_entries = 0, index_bytes = rows->wide_indices ? 8 : 4;
    for (int64_t i = 0; i < count; i++)
        n_entries += csfm_row_start(rows, listed[i] + 1) - csfm_row_start(rows, listed[i]);
    void *starts = csfm_scope_alloc(scope, count + 1, index_bytes);
    void *columns = csfm_scope_alloc(scope, n_entries, index_bytes);
    void *values = csfm_scope_alloc(scope, n_entries, rows->is_float32 ? 4 : 8);
    if (!values)
        return false;
    for (int64_t i = 0, at = 0; i < count; i++) {
        int64_t end = csfm_row_start(rows, listed[i] + 1);
        for (int64_t e = csfm_row_start(rows, listed[i]); e < end; e++, at++) {
            set_index(columns, rows->wide_indices, at, csfm_entry_column(rows, e));
            copy_value(rows, e, values, at);
        }
        set_index(starts, rows->wide_indices, i + 1, at);
    }
    *out = (csfm_rows){count,
                       rows->n_columns,
                       values,
                       rows->is_float32,
                       .starts = starts,
                       .columns = columns,
                       .wide_indices = rows->wide_indices};
    return true;
}

bool csfm_transpose_rows(csfm_scope *scope, const csfm_rows *rows, csfm_rows *out) {
    int64_t n_entries = csfm_row_start(rows, rows->n_rows);
    /* Counted two places on, each start is in its own place once its column is filled. */
    int64_t *starts = csfm_scope_alloc(scope, rows->n_columns + 2, sizeof(int64_t));
    int64_t *columns = csfm_scope_alloc(scope, n_entries, sizeof(int64_t));
    void *values = csfm_scope_alloc(scope, n_entries, rows->is_float32 ? 4 : 8);
    if (!values)
        return false;
    for (int64_t e = 0; e < n_entries; e++)
        starts[csfm_entry_column(rows, e) + 2]++;
    for (int64_t j = 0; j < rows->n_columns; j++)
        starts[j + 2] += starts[j + 1];
    for (int64_t i = 0; i < rows->n_rows; i++)
        for (int64_t e = csfm_row_start(rows, i); e < csfm_row_start(rows, i + 1); e++) {
            int64_t at = starts[csfm_entry_column(rows, e) + 1]++;
            columns[at] = i;
            copy_value(rows, e, values, at);
        }
    *out = (csfm_rows){rows->n_columns,     rows->n_rows,     values,
                       rows->is_float32,    .starts = starts, .columns = columns,
                       .wide_indices = true};
    return true;
}
