/* Losses of margins, with lanes across rows. They know nothing of the feature map. */
#ifndef CSFM_LOSS_KERNELS_H
#define CSFM_LOSS_KERNELS_H

#include "risk/objective.h"
#include "runtime/dispatch.h"

typedef struct {
    double weight[CSFM_TILE], code[CSFM_TILE], labeled[CSFM_TILE], disagreement[CSFM_TILE];
} csfm_row_costs;

typedef struct {
    /* Multiplies the margins, or the coefficients, by the inverse norms. */
    void (*normalise)(csfm_tile *tile, int64_t n_draws);
    /* Returns the tile's part of J, and replaces each margin by J's derivative in it. */
    double (*risk)(csfm_tile *tile, int64_t n_draws, csfm_loss loss, const csfm_row_costs *costs,
                   const double *share_slopes);
    /* Adds the rows' weighted probabilities of each class to sums. */
    void (*shares)(csfm_tile *tile, int64_t n_draws, const csfm_row_costs *costs, double *sums);
    /* From margins [n_outputs][stride], writes to probabilities [2 x n_classes][stride] the
     * probability that each class wins once unit normal noise is added; the second half is scratch.
     * Both are aligned to 64, and `count` lanes are done, rounded up to whole vectors. */
    void (*probabilities)(const double *margins, int64_t n_outputs, int64_t stride, int64_t count,
                          double *probabilities);
} csfm_loss_kernels;

CSFM_DECLARE_KERNELS(csfm_loss_kernels);

/* Fills tile->probabilities for one draw of every row. */
static inline void csfm_tile_probabilities(csfm_tile *tile, int64_t draw) {
    const double *margins = tile->margins + draw * tile->n_outputs * CSFM_TILE;
    CSFM_PICK(tile->ctx, csfm_loss_kernels)
        ->probabilities(margins, tile->n_outputs, CSFM_TILE, tile->count, tile->probabilities);
}

#endif
