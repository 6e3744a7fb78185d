/* Fitted decision functions, f(x) = coefficients . basis(x) + intercept, and their values. */
#ifndef CSFM_FUNCTIONS_H
#define CSFM_FUNCTIONS_H

#include "pairwise/kernel.h"
#include "runtime/scope.h"

typedef struct {
    int64_t count, width;
    double *coefficients; /* [count][width] */
    double *intercepts;
} csfm_functions;

/* Linear: x itself. RBF: the kernel against `points`. Precomputed: the `support` columns of x. */
typedef struct {
    csfm_kernel_kind kind;
    double gamma;
    const double *shift, *scale; /* as in csfm_kernel */
    const int64_t *support;      /* the rows of the fit that the coefficients belong to */
    csfm_rows points;            /* copies of those rows */
} csfm_basis;

/* Zeroed functions. Their intercepts are NULL on failure. */
csfm_functions csfm_new_functions(csfm_scope *scope, int64_t count, int64_t width);

/* Prepares the basis's kernel function against any points. It needs csfm_kernel_release, even
 * after a failure, and the points and the scope must outlive it. False on failure. */
bool csfm_open_kernel(csfm_scope *scope, const csfm_basis *basis, const csfm_rows *points,
                      csfm_kernel *kernel);

/* Writes the values [n_rows][count] of functions of the columns, or of the listed dense columns. */
csfm_status csfm_linear_values(csfm_context *ctx, const csfm_functions *functions,
                               const int64_t *columns, const csfm_rows *rows, double *values);

/* The same on any basis. `kernel` is the RBF kernel against its points, and otherwise unused. */
csfm_status csfm_function_values(csfm_context *ctx, const csfm_functions *functions,
                                 const csfm_basis *basis, const csfm_kernel *kernel,
                                 const csfm_rows *rows, double *values);

/* Writes each row's class: that of the highest f, or for one function, whether it is above 0. */
csfm_status csfm_classify(csfm_context *ctx, const csfm_functions *functions,
                          const csfm_basis *basis, const csfm_rows *rows, int32_t *codes);

/* The most that csfm_classify's block of values takes, unless one row needs more. */
enum { CSFM_CLASSIFY_BYTES = 1 << 20 };

/* Whether the rows look like counts of terms: sparse, whole, mostly zeros and of unequal totals. */
bool csfm_are_counts(const csfm_rows *rows);

/* Writes each column's inverse document frequency, from sparse rows. */
void csfm_measure_idf(const csfm_rows *rows, double *idf);

/* Writes log(1 + count) x idf for each entry, with every row scaled to length 1, and returns the
 * view of those values. Dense rows must be contiguous. */
csfm_rows csfm_weigh_counts(csfm_context *ctx, const double *idf, const csfm_rows *rows,
                            float *values);

/* The number of values that the rows store. */
static inline int64_t csfm_count_entries(const csfm_rows *rows) {
    return csfm_is_sparse(rows) ? csfm_row_start(rows, rows->n_rows)
                                : rows->n_rows * rows->n_columns;
}

#endif
