#include "lda/fit.h"

#include <math.h>

/* The first sweeps gain little too, until the topics begin to differ. */
enum { SWEEPS_BETWEEN_CHECKS = 10, MIN_SWEEPS = 50 };

/* Steps of the word prior's fixed point, and the counts whose terms are gathered by value. */
enum { PRIOR_STEPS = 20, SMALL_COUNTS = 256 };

static csfm_status sweep_rows(csfm_context *ctx, void *rows, csfm_lda_chain *chain,
                              int64_t n_sweeps, double *summed, double *log_likelihood) {
    return csfm_lda_sweep(ctx, rows, chain, n_sweeps, summed, log_likelihood);
}

csfm_corpus csfm_lda_corpus(const csfm_rows *rows) {
    csfm_corpus corpus = {rows->n_columns, 0, sweep_rows, (void *)rows};
    for (int64_t e = 0; e < csfm_row_start(rows, rows->n_rows); e++)
        corpus.n_tokens += csfm_entry_value(rows, e);
    return corpus;
}

/* By its recurrence up to 10, and its asymptotic series from there. */
static double digamma(double x) {
    double sum = 0;
    for (; x < 10; x++)
        sum -= 1 / x;
    double f = 1 / (x * x);
    return sum + log(x) - 0.5 / x - f * (1. / 12 - f * (1. / 120 - f * (1. / 252 - f / 240)));
}

/* Minka's fixed-point iteration for a symmetric Dirichlet prior. */
static void refit_word_prior(csfm_context *ctx, int64_t n_words, csfm_lda_chain *chain) {
    int64_t n_topics = chain->n_topics, n_cells = n_words * n_topics, n_large = 0;
    double repeats[SMALL_COUNTS] = {0};
    for (int64_t at = 0; at < n_cells; at++)
        if (chain->word_counts[at] < SMALL_COUNTS)
            repeats[chain->word_counts[at]]++;
        else
            n_large++;
    double *totals = csfm_alloc(ctx, n_topics + n_large, sizeof(double));
    if (!totals)
        return;
    double *large = totals + n_topics;
    for (int64_t at = 0, i = 0; at < n_cells; at++) {
        totals[at % n_topics] += chain->word_counts[at];
        if (chain->word_counts[at] >= SMALL_COUNTS)
            large[i++] = chain->word_counts[at];
    }
    for (int step = 0; step < PRIOR_STEPS && repeats[0] < (double)n_cells; step++) {
        double prior = chain->word_prior, mass = (double)n_words * prior, above = 0, below = 0;
        double at_zero = digamma(prior);
        for (int count = 1; count < SMALL_COUNTS; count++)
            above += repeats[count] * (digamma(count + prior) - at_zero);
        for (int64_t i = 0; i < n_large; i++)
            above += digamma(large[i] + prior) - at_zero;
        for (int64_t k = 0; k < n_topics; k++)
            below += digamma(totals[k] + mass) - digamma(mass);
        prior *= above / ((double)n_words * below);
        chain->word_prior = fmin(fmax(prior, CSFM_LDA_MIN_PRIOR), CSFM_LDA_MAX_PRIOR);
    }
    csfm_free(ctx, totals);
}

/* Returns whether the log-likelihood levelled off within n_sweeps. */
static bool burn_in(csfm_context *ctx, csfm_corpus corpus, int64_t n_sweeps, double tolerance,
                    bool learns_word_prior, csfm_lda_chain *chain) {
    for (double previous = -INFINITY, current; chain->n_sweeps < n_sweeps; previous = current) {
        int64_t step = csfm_min(SWEEPS_BETWEEN_CHECKS, n_sweeps - chain->n_sweeps);
        if (corpus.sweep(ctx, corpus.data, chain, step, NULL, &current))
            break;
        if (learns_word_prior)
            refit_word_prior(ctx, corpus.n_words, chain);
        bool is_level = current - previous < tolerance * fmax(corpus.n_tokens, 1);
        if (tolerance > 0 && is_level && chain->n_sweeps - step >= MIN_SWEEPS)
            return true;
    }
    return false;
}

csfm_status csfm_lda_fit(csfm_context *ctx, csfm_corpus corpus, csfm_em_settings settings,
                         bool learns_word_prior, csfm_lda_chain *chain, double *topics,
                         csfm_em_result *result) {
    int64_t n_averaged = csfm_max(1, settings.max_iterations / 5);
    double log_likelihood;
    result->converged = burn_in(ctx, corpus, settings.max_iterations - n_averaged,
                                settings.tolerance, learns_word_prior, chain);
    if (csfm_failure(ctx) ||
        corpus.sweep(ctx, corpus.data, chain, n_averaged, topics, &log_likelihood))
        return csfm_failure(ctx);
    result->n_iterations = chain->n_sweeps;
    for (int64_t at = 0; at < corpus.n_words * chain->n_topics; at++)
        topics[at] /= (double)n_averaged;
    return csfm_lda_maximize(ctx, corpus.n_words, chain->n_topics, chain->word_prior, topics);
}

csfm_status csfm_lda_maximize(csfm_context *ctx, int64_t n_words, int64_t n_topics,
                              double word_prior, double *counts) {
    double *totals = csfm_alloc(ctx, n_topics, sizeof(double));
    for (int64_t word = 0; totals && word < n_words; word++)
        for (int64_t k = 0; k < n_topics; k++)
            totals[k] += counts[word * n_topics + k] += word_prior;
    for (int64_t word = 0; totals && word < n_words; word++)
        for (int64_t k = 0; k < n_topics; k++)
            counts[word * n_topics + k] /= totals[k];
    csfm_free(ctx, totals);
    return csfm_failure(ctx);
}

void csfm_lda_pad_topics(const double *topics, int64_t n_words, int64_t n_topics, float *padded) {
    int64_t width = csfm_lda_width(n_topics);
    for (int64_t word = 0; word < n_words; word++)
        for (int64_t k = 0; k < n_topics; k++) {
            double probability = topics[word * n_topics + k];
            padded[word * width + k] =
                (float)(probability > CSFM_MIN_PROBABILITY ? probability : CSFM_MIN_PROBABILITY);
        }
}

csfm_lda_source csfm_lda_default_map(int64_t n_topics) {
    return (csfm_lda_source){.n_topics = n_topics,
                             .topics_per_word = csfm_min(3, n_topics),
                             .bias = 0.3,
                             .topic_weight = 0.5,
                             .pair_weight = 1,
                             .word_weight = 1};
}
