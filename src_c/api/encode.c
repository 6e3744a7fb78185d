/* A caller's rows under each generative model, as the models' Python classes encode them. */
#include "api/api.h"

#include <stdlib.h>

static bool encode_mixture(csfm_call *call, csfm_encoding *out) {
    const csfm_model *model = call->model;
    int64_t n_rows = call->rows.n_rows, n_cells = n_rows * model->shape.n_hidden;
    double *weights = csfm_call_alloc(call, 3 * n_cells + n_rows, sizeof(double));
    if (!weights)
        return false;
    out->log_posterior = weights + n_cells;
    out->mixture = *(const csfm_gmm_map *)model->mixture_map;
    out->mixture.data.rows = call->rows;
    out->mixture.base.weights = weights;
    if (out->mixture.log_posterior)
        out->mixture.log_posterior = out->log_posterior;
    out->features = out->listed = &out->mixture.base;
    return !csfm_gmm_posterior(&call->ctx, &out->mixture.data, &model->mixture, weights,
                               out->log_posterior, weights + 3 * n_cells) &&
           !csfm_gmm_map_init(&call->ctx, &out->mixture, weights + 2 * n_cells);
}

static bool encode_ensemble(csfm_call *call, bool wants_features, csfm_encoding *out) {
    csfm_gmm_ensemble *ensemble = &out->ensemble;
    *ensemble = *(const csfm_gmm_ensemble *)call->model->mixture_map;
    ensemble->data.rows = call->rows;
    int64_t n_rows = call->rows.n_rows, n = ensemble->n_components;
    csfm_gmm_inference inferred = {
        .latent = csfm_call_alloc(call, n_rows * (ensemble->n_axes + n), sizeof(float)),
        .inverse_norms = csfm_call_alloc(call, n_rows, sizeof(double)),
    };
    if (!wants_features) {
        inferred.posterior = csfm_call_alloc(call, n_rows * n, sizeof(double));
        inferred.log_posterior = csfm_call_alloc(call, n_rows * n, sizeof(double));
        inferred.drawn_inverse_norms = csfm_call_alloc(call, n_rows * n, sizeof(double));
        inferred.log_likelihoods = csfm_call_alloc(call, n_rows, ensemble->n_members * 8);
    }
    if (csfm_failure(&call->ctx) || csfm_gmm_ensemble_infer(&call->ctx, ensemble, inferred))
        return false;
    out->ensemble_draws = csfm_gmm_draws_of(ensemble, inferred);
    out->features = &ensemble->base;
    out->listed = &out->ensemble_draws.base;
    out->log_posterior = inferred.log_posterior;
    return true;
}

static bool make_table(csfm_call *call, int64_t n_draws, csfm_encoding *out) {
    const csfm_source *source = out->source;
    int64_t n_vectors = source->n_rows * n_draws;
    int64_t *starts = csfm_call_alloc(call, n_vectors + 1, sizeof(int64_t));
    if (!starts)
        return false;
    for (int64_t i = 0; i < n_vectors; i++)
        starts[i + 1] = starts[i] + source->n_entries(source, i / n_draws);
    int64_t n_entries = starts[n_vectors];
    out->table = (csfm_table){
        .base = {.n_rows = source->n_rows, .n_draws = n_draws, .n_features = source->n_features},
        .starts = starts,
        .values = csfm_call_alloc(call, n_entries, sizeof(float)),
        .columns = source->is_sparse ? csfm_call_alloc(call, n_entries, sizeof(int32_t)) : NULL,
    };
    out->features = &out->table.base;
    return csfm_failure(&call->ctx) == CSFM_OK &&
           csfm_require(call, csfm_table_init(&out->table, n_entries));
}

/* The paper's features are those of draws from the posterior. */
static bool draw_features(csfm_call *call, csfm_encoding *out) {
    csfm_tilt untilted = {.n_outputs = 1,
                          .sampler = CSFM_REJECTION,
                          .n_draws = call->model->n_draws,
                          .max_tries = 1,
                          .seed = call->model->seed};
    double *weights = csfm_call_alloc(call, call->batch->n_rows, untilted.n_draws * 8);
    double *sums = csfm_call_alloc(call, out->source->n_statistics + CSFM_N_DIAGNOSTICS, 8);
    if (!weights || !sums || !make_table(call, untilted.n_draws, out))
        return false;
    out->table.base.weights = weights;
    return !csfm_sample_source(&call->ctx, out->source, &untilted, &out->table, weights, sums);
}

static bool encode_documents(csfm_call *call, bool wants_features, csfm_encoding *out) {
    out->documents = *(const csfm_lda_source *)call->model->source;
    out->documents.rows = call->rows;
    out->source = &out->documents.base;
    if (!csfm_require(call, csfm_lda_source_init(&out->documents)))
        return false;
    if (wants_features && call->model->n_draws)
        return draw_features(call, out);
    return !wants_features || (make_table(call, 1, out) &&
                               !csfm_lda_fold_in(&call->ctx, &out->documents,
                                                 (csfm_lda_outputs){.features = &out->table}));
}

static int compare_integers(const void *a, const void *b) {
    int64_t left = *(const int64_t *)a, right = *(const int64_t *)b;
    return (left > right) - (left < right);
}

/* Compares (minus the length, row) pairs. */
static int compare_pairs(const void *a, const void *b) {
    int order = compare_integers(a, b);
    return order ? order : compare_integers((const int64_t *)a + 1, (const int64_t *)b + 1);
}

bool csfm_read_sequences(csfm_call *call, csfm_sequences *out) {
    const csfm_batch *batch = call->batch;
    const int64_t *alphabet = call->model->alphabet;
    int64_t n_symbols = call->model->shape.n_columns, n_entries = batch->starts[batch->n_rows];
    int32_t *symbols = csfm_call_alloc(call, n_entries, sizeof(int32_t));
    int64_t *order = csfm_call_alloc(call, batch->n_rows, 2 * sizeof(int64_t));
    if (!symbols || !order)
        return false;
    for (int64_t e = 0; e < n_entries; e++) {
        const int64_t *found = bsearch(batch->indices + e, alphabet, (size_t)n_symbols,
                                       sizeof(int64_t), compare_integers);
        symbols[e] = (int32_t)(found ? found - alphabet : n_symbols);
    }
    for (int64_t row = 0; row < batch->n_rows; row++) {
        order[2 * row] = batch->starts[row] - batch->starts[row + 1];
        order[2 * row + 1] = row;
    }
    qsort(order, (size_t)batch->n_rows, 2 * sizeof(int64_t), compare_pairs);
    for (int64_t i = 0; i < batch->n_rows; i++)
        order[i] = order[2 * i + 1];
    *out = (csfm_sequences){batch->n_rows, batch->starts, symbols, order};
    return true;
}

static bool encode_sequences(csfm_call *call, bool wants_features, csfm_encoding *out) {
    csfm_hmm_source *sequences = &out->sequences;
    *sequences = *(const csfm_hmm_source *)call->model->source;
    if (!csfm_read_sequences(call, &sequences->rows))
        return false;
    csfm_hmm_source_init(sequences);
    out->source = &sequences->base;
    bool is_drawn = call->model->n_draws > 0;
    if (!wants_features && !is_drawn)
        return true;
    double *counts = csfm_call_alloc(call, call->batch->n_rows, 8 * sequences->base.n_statistics);
    if (!counts || csfm_hmm_score(&call->ctx, &sequences->model, &sequences->rows, NULL, counts))
        return false;
    if (is_drawn) {
        sequences->expected_counts = counts;
        return !wants_features || draw_features(call, out);
    }
    return make_table(call, 1, out) &&
           !csfm_hmm_map_counts(&call->ctx, sequences, counts, &out->table);
}

bool csfm_encode(csfm_call *call, bool wants_features, csfm_encoding *out) {
    *out = (csfm_encoding){.features = NULL};
    switch (call->model->kind) {
    case CSFM_SFM_GMM:
        return encode_mixture(call, out);
    case CSFM_SFM_ENSEMBLE:
        return encode_ensemble(call, wants_features, out);
    case CSFM_SFM_LDA:
        return encode_documents(call, wants_features, out);
    case CSFM_SFM_HMM:
        return encode_sequences(call, wants_features, out);
    default:
        return csfm_require(call, false);
    }
}
