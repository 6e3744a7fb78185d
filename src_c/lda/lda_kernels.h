/* LDA's work on one document or word, with lanes across topics. */
#ifndef CSFM_LDA_KERNELS_H
#define CSFM_LDA_KERNELS_H

#include "lda/lda.h"

typedef struct {
    const csfm_rows *rows;
    int64_t n_topics, width;
    /* [n_words][stride], up to a factor for each topic. It can be read `width` beyond any word. */
    const float *topics;
    int64_t stride;
    bool is_training; /* counts then have a row for each word, and otherwise for each entry */
} csfm_lda_view;

typedef struct {
    /* out = a Gamma(counts + prior) draw for each count, at least 1e-18; and 0 to a whole vector.
     */
    void (*draw_gammas)(const uint32_t *counts, double prior, int64_t n_counts, csfm_stream *stream,
                        float *out);
    /* The same distribution, sooner where most counts are 0. It is for training: stored models
     * predict from the draws of the other. */
    void (*draw_sparse_gammas)(const uint32_t *counts, double prior, int64_t n_counts,
                               csfm_stream *stream, float *out);
    /* Draws each token's topic in proportion to shares x topics. Replaces topic_counts, and adds to
     * `counts`, which has the topics' stride.
     * If `log_total` is given, adds the log of each token's total weight to it. */
    void (*assign)(csfm_context *, const csfm_lda_view *, int64_t row, const float *shares,
                   csfm_stream *stream, uint32_t *topic_counts, uint32_t *counts,
                   double *log_total);
    /* Writes P(topic | token) for each entry, and the expected topic counts, which are followed by
     * `width` floats of scratch. */
    void (*fold_in)(const csfm_lda_view *, int64_t row, float topic_prior, float *probabilities,
                    float *topic_counts);
} csfm_lda_kernels;

CSFM_DECLARE_KERNELS(csfm_lda_kernels);

#endif
