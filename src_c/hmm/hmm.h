/* A hidden Markov model over discrete symbols. */
#ifndef CSFM_HMM_H
#define CSFM_HMM_H

#include "risk/source.h"

enum { CSFM_HMM_MAX_STATES = 255 };

/* Every array over states is padded with zeros to this width. */
static inline int64_t csfm_hmm_width(int64_t n_states) {
    return csfm_groups(n_states, CSFM_MAX_DOUBLE_LANES) * CSFM_MAX_DOUBLE_LANES;
}

/* The parameters are one table of `width` columns, one for each state. Its rows are: the start;
 * the transitions from each state; the emission of each symbol; and ones, for the symbol number
 * n_symbols, which is missing evidence. All are at least 1e-30. Counts have the same layout. */
typedef struct {
    int64_t n_states, n_symbols;
    const double *table;
} csfm_hmm;

static inline int64_t csfm_hmm_table_size(const csfm_hmm *model) {
    return (2 + model->n_states + model->n_symbols) * csfm_hmm_width(model->n_states);
}

typedef struct {
    int64_t n_rows;
    const int64_t *starts; /* [n_rows + 1] */
    const int32_t *symbols;
    const int64_t *order; /* the rows, longest first, so that a vector's lanes end together */
} csfm_sequences;

/* Whether the indices and symbols are all in range, and `order` is in order. */
bool csfm_sequences_valid(const csfm_sequences *sequences, int64_t n_entries, int64_t n_symbols);

/* The E-step: writes the expected counts summed over the rows, then their log-likelihood. */
csfm_status csfm_hmm_expect(csfm_context *ctx, const csfm_hmm *model, const csfm_sequences *rows,
                            double *sums);

/* Writes each row's log-likelihood and, unless NULL, adds its expected counts to its own table. */
csfm_status csfm_hmm_score(csfm_context *ctx, const csfm_hmm *model, const csfm_sequences *rows,
                           double *log_likelihoods, double *counts);

/* Draws posterior paths. Those of a row are [n_draws][its length], from n_draws x its start. */
csfm_status csfm_hmm_draw(csfm_context *ctx, const csfm_hmm *model, const csfm_sequences *rows,
                          int64_t n_draws, uint64_t seed, uint8_t *paths);

/* The most that any of those three allocates, on any instruction set. */
int64_t csfm_hmm_pass_bytes(const csfm_hmm *model, int64_t n_rows, int64_t longest);

/* Sequences under a fixed model. A draw is a path. With n its start, transition and emission counts
 * and L its length, the features are
 *
 *   ours:   unit[ ([sqrt(n / L), sqrt(2-grams / L), log L / 10] - center) x scale | bias ]
 *   paper:  unit[ n | transition counts x log of the row's own expected transition shares ]
 *
 * 2-grams are hashed if n_pairs is below n_symbols^2. A row with no known symbol maps to zero. */
typedef struct {
    csfm_source base;
    csfm_hmm model;
    csfm_sequences rows;
    int64_t n_pairs;
    const double *center, *scale; /* if NULL, the features are left raw and not normalised */
    double bias;
    const double *expected_counts; /* each row's, for the paper's map; NULL for ours */
} csfm_hmm_source;

/* Completes `base` from the other fields. */
void csfm_hmm_source_init(csfm_hmm_source *source);

/* Writes the features of each row's given counts. */
csfm_status csfm_hmm_map_counts(csfm_context *ctx, const csfm_hmm_source *source,
                                const double *counts, csfm_table *features);

/* For plans: `base` as it would be if the longest sequence had this length, from the sizes alone;
 * and the most that csfm_hmm_map_counts then allocates. */
csfm_source csfm_hmm_source_base(const csfm_hmm_source *source, bool is_raw, int64_t longest);
int64_t csfm_hmm_map_counts_bytes(const csfm_source *base);

#endif
