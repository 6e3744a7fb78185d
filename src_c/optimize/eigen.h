/* Eigenvectors of a small symmetric matrix. */
#ifndef CSFM_EIGEN_H
#define CSFM_EIGEN_H

#include "runtime/context.h"

/* Writes the n eigenvalues, largest first, and their unit eigenvectors as the rows of `vectors`.
 * Both matrices are [n][n], and the first is destroyed. It allocates 2 n doubles. */
csfm_status csfm_symmetric_eigen(csfm_context *ctx, double *matrix, int64_t n, double *values,
                                 double *vectors);

#endif
