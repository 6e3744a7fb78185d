#include "risk/features.h"
#include "risk/loss_kernels.h"

#include <string.h>

typedef struct {
    int64_t n_draws;
    double *votes;
} ballot;

static void vote_on_tile(void *data, csfm_tile *tile, double *sums, void *scratch) {
    (void)sums, (void)scratch;
    const ballot *job = data;
    int64_t n_classes = csfm_n_classes(tile->n_outputs);
    double *votes = job->votes + tile->rows[0] * n_classes;
    memset(votes, 0, (size_t)(tile->count * n_classes) * sizeof(double));
    for (int64_t draw = 0; draw < job->n_draws; draw++) {
        csfm_tile_probabilities(tile, draw);
        const double *weights = tile->weights + draw * CSFM_TILE;
        for (int64_t i = 0; i < tile->count; i++)
            for (int64_t c = 0; c < n_classes; c++)
                votes[i * n_classes + c] += weights[i] * tile->probabilities[c * CSFM_TILE + i];
    }
    /* The weights add up to 1 only to rounding, and a probability may not pass 1. */
    for (int64_t i = 0; i < tile->count * n_classes; i++)
        votes[i] = votes[i] > 1 ? 1 : votes[i];
}

csfm_status csfm_vote(csfm_context *ctx, const csfm_feature_map *features, const double *u,
                      int64_t n_outputs, double *votes) {
    ballot job = {features->n_draws, votes};
    csfm_pass pass = {features, u, n_outputs, NULL, features->n_rows};
    return csfm_for_each_tile(ctx, pass, vote_on_tile, &job, 0, 0, NULL);
}
