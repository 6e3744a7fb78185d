/* Fitting an HMM by Baum-Welch, and the scales of its feature map. */
#ifndef CSFM_HMM_FIT_H
#define CSFM_HMM_FIT_H

#include "hmm/hmm.h"
#include "optimize/em.h"

typedef struct {
    const double *symbol_counts; /* [n_symbols] */
    /* Runs csfm_hmm_expect on all the sequences, wherever they lie. */
    csfm_status (*expect)(csfm_context *ctx, void *data, const csfm_hmm *model, double *sums);
    void *data;
} csfm_hmm_data;

/* The `expect` of data that is a csfm_sequences. */
csfm_status csfm_hmm_expect_rows(csfm_context *ctx, void *rows, const csfm_hmm *model,
                                 double *sums);

/* Runs EM from a random start, and from others while it stalls. It writes the model's zeroed table.
 * The result is the last start's. Progress advances with each iteration. */
csfm_status csfm_hmm_fit(csfm_context *ctx, csfm_hmm_data data, csfm_em_settings settings,
                         const csfm_hmm *model, csfm_em_result *result);

/* The M-step: writes the model's table from counts in the same layout, with this added to each. */
#define CSFM_HMM_PSEUDO_COUNT 0.1
void csfm_hmm_maximize(const double *counts, const csfm_hmm *model);

/* A source with our feature map, not yet scaled, and as yet no rows. */
csfm_hmm_source csfm_hmm_default_map(csfm_hmm model);

/* Given the features of a map that is not scaled, adds up those of the rows that are not empty, and
 * then their squares. Each is [n_features], and in the first the bias's entry counts those rows. */
void csfm_hmm_add_moments(const csfm_table *features, double *moments);

/* The length of the 2-gram block, against that of the model's own features. */
#define CSFM_HMM_PAIR_WEIGHT 0.5

/* Writes the map's center and scale, each [n_features - 1], from those moments. */
void csfm_hmm_scale_map(const double *moments, int64_t n_features, int64_t n_pairs,
                        double pair_weight, double *center, double *scale);

#endif
