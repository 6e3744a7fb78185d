/* Latent Dirichlet allocation on CSR rows of whole counts.
 *
 * The Gibbs sampler draws the topics and each document's shares explicitly. Given those, tokens are
 * independent, so the chain is exact on any number of threads, and its state is counts alone:
 * nothing is kept for a token. */
#ifndef CSFM_LDA_H
#define CSFM_LDA_H

#include "risk/source.h"
#include "runtime/rows.h"

/* Every array over topics is padded with zeros to this width. */
static inline int64_t csfm_lda_width(int64_t n_topics) {
    return csfm_groups(n_topics, CSFM_MAX_FLOAT_LANES) * CSFM_MAX_FLOAT_LANES;
}

typedef struct {
    int64_t n_topics;
    double topic_prior, word_prior; /* alpha and eta */
    uint64_t seed;
    int64_t n_sweeps;       /* done so far; the first assigns tokens uniformly at random */
    int64_t first_document; /* the number of the rows' first, when they are a part of the corpus */
    uint32_t *word_counts;  /* [n_words][n_topics], and then 2 x width spare zeros */
    uint32_t *document_counts; /* [n_documents][width] */
} csfm_lda_chain;

/* Runs n_sweeps more sweeps, and writes the log-likelihood of the tokens under the last one's
 * draws. If `summed`, [n_words][n_topics], is given, adds each sweep's word counts to it. The rows
 * must hold fewer than 2^31 tokens.
 *
 * One sweep over a part of the corpus, from the word counts of the whole, leaves that part's. */
csfm_status csfm_lda_sweep(csfm_context *ctx, const csfm_rows *rows, csfm_lda_chain *chain,
                           int64_t n_sweeps, double *summed, double *log_likelihood);

/* The most that csfm_lda_sweep allocates. */
int64_t csfm_lda_sweep_bytes(int64_t n_rows, int64_t n_words, int64_t n_topics);

/* Documents under fixed topics. A draw is the counts n_kv of a document, [its entries][width].
 * Its statistics are [n_words][n_topics]. With unit() scaling to length 1, the features are
 *
 *   ours:   unit[ bias | topic unit(sqrt n_k) | pair unit(sqrt n_kv) | word unit(sqrt n_v) ]
 *   paper:  unit[ 0    | n_k                  | n_kv                 | sum_v n_kv log P(k | v) ]
 *
 * where each word keeps only its topics_per_word largest n_kv. An empty document maps to zero. */
typedef struct {
    csfm_source base;
    csfm_rows rows;
    int64_t n_topics, topics_per_word;
    const float *topics; /* [n_words][width]: P(word | topic), above 0 */
    double topic_prior;
    bool is_raw;
    double bias, topic_weight, pair_weight, word_weight;
} csfm_lda_source;

/* Completes `base` from the other fields, or returns false if they are out of range. */
bool csfm_lda_source_init(csfm_lda_source *source);

/* What can be had from each document's expected counts. Any may be NULL. */
typedef struct {
    double *shares;          /* [n_rows][n_topics] */
    double *log_likelihoods; /* [n_rows], under those shares */
    double *counts;          /* [all entries][n_topics] */
    csfm_table *features;
} csfm_lda_outputs;

/* Infers expected counts by a fixed number of deterministic sweeps (CVB0). */
csfm_status csfm_lda_fold_in(csfm_context *ctx, const csfm_lda_source *source,
                             csfm_lda_outputs out);

/* Draws each document's topic counts from its posterior, [n_rows][n_draws][n_topics]. */
csfm_status csfm_lda_draw(csfm_context *ctx, const csfm_lda_source *source, int64_t n_draws,
                          uint64_t seed, int32_t *draws);

/* For plans: `base` as it would be if the longest document had so many distinct words, from the
 * sizes alone; and the most that csfm_lda_fold_in or csfm_lda_draw then allocates. */
csfm_source csfm_lda_source_base(const csfm_lda_source *source, int64_t max_words);
int64_t csfm_lda_fold_in_bytes(const csfm_source *base);

#endif
