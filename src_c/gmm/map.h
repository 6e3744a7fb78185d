/* The feature map of one mixture. A row has one draw for each component k, and with
 * r = clip(x slopes_k + offsets_k) its vector is, before normalising,
 *
 *   [ bias, linear x | in block k only: bias, linear r, quadratic (r^2 - square_mean), log a_k ]
 *
 * The paper's map has the log posterior a_k and no shared block; ours is the reverse. */
#ifndef CSFM_GMM_MAP_H
#define CSFM_GMM_MAP_H

#include "gmm/gmm.h"

/* The features [bias, linear r, quadratic (r^2 - square_mean)]; or, if slopes is NULL, just
 * [bias, linear x]. */
typedef struct {
    const double *slopes, *offsets; /* [width] for this block, and then for each later one */
    double clip, bias, linear, quadratic, square_mean;
} csfm_gmm_block;

/* The block of component k, given the first. */
static inline csfm_gmm_block csfm_gmm_block_of(csfm_gmm_block first, int64_t n_columns, int64_t k) {
    first.slopes += k * csfm_gmm_width(n_columns);
    first.offsets += k * csfm_gmm_width(n_columns);
    return first;
}

/* The usual lengths of a block's three parts. */
typedef struct {
    double bias, residuals, squares;
} csfm_gmm_lengths;

/* Those in the map of a single mixture. */
#define CSFM_GMM_LENGTHS ((csfm_gmm_lengths){0.3, 1, 0.5})

/* Returns blocks in which r is the residual in a component's own deviations. They refer to
 * `storage`, [2][n_components][width], which must be zeroed. */
csfm_gmm_block csfm_gmm_residual_blocks(const csfm_gmm *model, int64_t n_columns,
                                        csfm_gmm_lengths lengths, double *storage);

typedef struct {
    csfm_feature_map base;
    csfm_gmm_data data;
    csfm_gmm_block blocks;
    const double *log_posterior; /* [n_rows][n_components] for the paper's map, else NULL */
} csfm_gmm_map;

/* Completes a map whose own fields, base.n_draws and base.weights are set, and writes the
 * [n_rows][n_components] inverse norms to which it will refer. */
csfm_status csfm_gmm_map_init(csfm_context *ctx, csfm_gmm_map *map, double *inverse_norms);

#endif
