/* Fitting LDA's topics: a burn-in of the Gibbs chain, and then an average over its sweeps. */
#ifndef CSFM_LDA_FIT_H
#define CSFM_LDA_FIT_H

#include "lda/lda.h"
#include "optimize/em.h"

#define CSFM_LDA_MIN_PRIOR 1e-4
#define CSFM_LDA_MAX_PRIOR 1e4

typedef struct {
    int64_t n_words;
    double n_tokens;
    /* Runs csfm_lda_sweep on all the documents, wherever they lie. */
    csfm_status (*sweep)(csfm_context *ctx, void *data, csfm_lda_chain *chain, int64_t n_sweeps,
                         double *summed, double *log_likelihood);
    void *data;
} csfm_corpus;

/* The corpus of these rows, which must outlive it. */
csfm_corpus csfm_lda_corpus(const csfm_rows *rows);

/* Runs a new chain, and writes P(word | topic) to the zeroed `topics`, [n_words][n_topics]. The
 * seed is the chain's. Progress advances with each sweep. */
csfm_status csfm_lda_fit(csfm_context *ctx, csfm_corpus corpus, csfm_em_settings settings,
                         bool learns_word_prior, csfm_lda_chain *chain, double *topics,
                         csfm_em_result *result);

/* The M-step: turns counts, [n_words][n_topics], into P(word | topic) in place. */
csfm_status csfm_lda_maximize(csfm_context *ctx, int64_t n_words, int64_t n_topics,
                              double word_prior, double *counts);

/* Writes the topics as csfm_lda_source takes them, to zeroed floats. */
void csfm_lda_pad_topics(const double *topics, int64_t n_words, int64_t n_topics, float *padded);

/* A source with our feature map, and as yet no rows, topics or prior. */
csfm_lda_source csfm_lda_default_map(int64_t n_topics);

#endif
