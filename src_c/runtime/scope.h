/* Blocks that are freed together, and copies of rows that live in them. */
#ifndef CSFM_SCOPE_H
#define CSFM_SCOPE_H

#include "runtime/rows.h"

/* Start one as {ctx}. */
typedef struct {
    csfm_context *ctx;
    void *newest; /* each block begins with a pointer to the one before */
} csfm_scope;

/* csfm_alloc, until the scope is freed. NULL after any failure of the context, so that testing the
 * last of several allocations tests them all. */
void *csfm_scope_alloc(csfm_scope *scope, int64_t count, int64_t size);

/* Frees every block, and returns the context's status. The scope may then be used again. */
csfm_status csfm_scope_free(csfm_scope *scope);

static inline double *csfm_scope_doubles(csfm_scope *scope, int64_t count) {
    return csfm_scope_alloc(scope, count, sizeof(double));
}

/* A copy of `count` doubles, or NULL if `values` is. */
double *csfm_scope_copy(csfm_scope *scope, const double *values, int64_t count);

/* Copies the listed rows, in their own form and type. With `is_square`, the rows are dense and
 * only the listed columns are kept too. False on failure. */
bool csfm_take_rows(csfm_scope *scope, const csfm_rows *rows, const int64_t *listed, int64_t count,
                    bool is_square, csfm_rows *out);

/* The transpose of sparse rows. False on failure. */
bool csfm_transpose_rows(csfm_scope *scope, const csfm_rows *rows, csfm_rows *out);

/* A view of contiguous doubles. */
static inline csfm_rows csfm_rows_of_doubles(const double *values, int64_t n_rows,
                                             int64_t n_columns) {
    return (csfm_rows){n_rows, n_columns, values, .row_stride = n_columns, .column_stride = 1};
}

/* A view of `count` rows from `first` on. A sparse one's starts need not begin at 0. */
static inline csfm_rows csfm_slice_rows(csfm_rows rows, int64_t first, int64_t count) {
    rows.n_rows = count;
    if (csfm_is_sparse(&rows))
        rows.starts = (const char *)rows.starts + first * (rows.wide_indices ? 8 : 4);
    else
        rows.values =
            (const char *)rows.values + first * rows.row_stride * (rows.is_float32 ? 4 : 8);
    return rows;
}

#endif
