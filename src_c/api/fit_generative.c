/* Fitting a mixture, an ensemble of them, LDA or an HMM for a native caller. */
#include "api/fit_sfm.h"
#include "gmm/scales.h"
#include "hmm/fit.h"
#include "lda/fit.h"
#include "risk/tilt.h"

#include <math.h>
#include <string.h>

enum { MAX_COMPONENTS = 10000, MAX_SYMBOLS = 100000, MAX_POSSIBLE_SYMBOLS = 1 << 21 };

static const csfm_model_kind KINDS[] = {[CSFM_GMM_ENSEMBLE] = CSFM_SFM_ENSEMBLE,
                                        [CSFM_GMM] = CSFM_SFM_GMM,
                                        [CSFM_LDA] = CSFM_SFM_LDA,
                                        [CSFM_HMM] = CSFM_SFM_HMM};

static const csfm_generative_settings DEFAULTS[] = {
    [CSFM_GMM_ENSEMBLE] = {.n_hidden = {2, 4, 8, 16}, .max_iter = 200, .tol = 1e-2},
    [CSFM_GMM] = {.n_hidden = {4}, .max_iter = 200, .tol = 1e-3},
    [CSFM_LDA] = {.n_hidden = {10}, .max_iter = 300, .topic_prior = 0.1, .word_prior = 0.05},
    [CSFM_HMM] = {.n_hidden = {4}, .max_iter = 1000, .tol = 1e-5},
};

static int64_t n_sizes(const csfm_generative_settings *settings) {
    int64_t count = 0;
    while (count < CSFM_MAX_HIDDEN_SIZES && settings->n_hidden[count] != 0)
        count++;
    return count;
}

static csfm_generative_settings with_defaults(csfm_generative_settings settings) {
    const csfm_generative_settings *usual = DEFAULTS + settings.kind;
    if (n_sizes(&settings) == 0)
        memcpy(settings.n_hidden, usual->n_hidden, sizeof settings.n_hidden);
    settings.max_iter = settings.max_iter ? settings.max_iter : usual->max_iter;
    settings.tol = csfm_setting(settings.tol, usual->tol);
    settings.topic_prior = csfm_setting(settings.topic_prior, usual->topic_prior);
    settings.word_prior = csfm_setting(settings.word_prior, usual->word_prior);
    return settings;
}

static bool is_prior(double prior) {
    return prior >= CSFM_LDA_MIN_PRIOR && prior <= CSFM_LDA_MAX_PRIOR;
}

static bool settings_valid(const csfm_generative_settings *settings) {
    int64_t largest = settings->kind == CSFM_HMM ? CSFM_HMM_MAX_STATES : MAX_COMPONENTS;
    bool valid = settings->kind == CSFM_GMM_ENSEMBLE || n_sizes(settings) == 1;
    for (int64_t i = 0; i < n_sizes(settings); i++)
        valid &= settings->n_hidden[i] >= (i ? settings->n_hidden[i - 1] : 1) &&
                 settings->n_hidden[i] <= largest;
    if (settings->kind == CSFM_LDA)
        valid &= is_prior(settings->topic_prior) && is_prior(settings->word_prior);
    return valid && settings->max_iter >= 1 && settings->max_iter <= INT32_MAX &&
           settings->tol >= 0 && isfinite(settings->tol) && settings->seed <= UINT32_MAX;
}

static void release(csfm_context *ctx, csfm_model *model) {
    csfm_sfm_fit *fit = model->trained;
    csfm_gmm_free_members(ctx, fit->mixtures.members, fit->mixtures.n_members);
    const void *blocks[] = {fit->mixtures.center,    fit->mixtures.axes.variances,
                            fit->lda.topics,         fit->lda.source.topics,
                            fit->hmm.alphabet,       fit->hmm.source.model.table,
                            fit->hmm.source.center,  fit->classifier.u,
                            fit->classifier.history, fit->label_counts,
                            fit->transduction};
    for (size_t i = 0; i < sizeof blocks / sizeof *blocks; i++)
        csfm_free(ctx, (void *)blocks[i]);
}

csfm_model *csfm_start_generative(csfm_call *call, const csfm_fit_options *options,
                                  const csfm_dataset *data, const csfm_generative_settings *given,
                                  bool needs_labels, csfm_model **out) {
    csfm_generative_settings settings = given ? *given : (csfm_generative_settings){0};
    bool is_known = settings.kind >= CSFM_GMM_ENSEMBLE && settings.kind <= CSFM_HMM;
    csfm_model_kind kind = KINDS[is_known ? settings.kind : 0];
    if (!csfm_start_fit(call, options, kind, data, needs_labels, out) ||
        !csfm_require(call, is_known))
        return NULL;
    settings = with_defaults(settings);
    if (!csfm_require(call, settings_valid(&settings)))
        return NULL;
    csfm_model *model = csfm_new_model(call, kind, sizeof(csfm_sfm_fit), release);
    if (model) {
        ((csfm_sfm_fit *)model->trained)->settings = settings;
        model->shape.n_columns = data->n_columns;
        model->shape.n_hidden = settings.n_hidden[0];
    }
    call->model = model;
    return model;
}

int64_t csfm_generative_steps(const csfm_generative_settings *settings) {
    return settings->max_iter * (settings->kind == CSFM_GMM_ENSEMBLE ? 2 * n_sizes(settings) : 1);
}

static csfm_em_settings em_settings(const csfm_sfm_fit *fit) {
    return (csfm_em_settings){fit->settings.max_iter, fit->settings.tol, fit->settings.seed};
}

/* Returns the share of each column that is not zero. */
static const double *measure_columns(csfm_call *call, csfm_fitted_mixtures *fitted) {
    int64_t width = csfm_gmm_width(call->rows.n_columns);
    double *center = fitted->center = csfm_alloc(&call->ctx, 3 * width, sizeof(double));
    if (!center)
        return NULL;
    fitted->inverse_scale = center + width;
    double *nonzero_shares = center + 2 * width;
    if (csfm_gmm_standardize(&call->ctx, &call->rows, center, center + width, nonzero_shares) ||
        csfm_gmm_discount_outliers(&call->ctx, &call->rows, center, center + width))
        return NULL;
    return nonzero_shares;
}

static void fit_mixture(csfm_call *call, csfm_model *model, csfm_sfm_fit *fit) {
    csfm_fitted_mixtures *fitted = &fit->mixtures;
    csfm_gmm_member *member = fitted->members;
    int64_t d = call->rows.n_columns, n = member->model.n_components = model->shape.n_hidden;
    fitted->n_members = 1;
    double *storage = csfm_gmm_allocate_member(&call->ctx, d, member);
    if (!storage || !measure_columns(call, fitted))
        return;
    csfm_gmm_data data = {call->rows, fitted->center, fitted->inverse_scale};
    csfm_gmm_result result;
    if (csfm_gmm_start(&call->ctx, &data, fit->settings.seed, &member->model) ||
        csfm_gmm_fit(&call->ctx, &data, fit->settings.max_iter, fit->settings.tol, &member->model,
                     &result))
        return;
    fit->em = (csfm_em_result){result.n_iterations, result.converged};
    member->blocks = csfm_gmm_residual_blocks(&member->model, d, CSFM_GMM_LENGTHS, storage);
    fitted->map = (csfm_gmm_map){{.n_draws = n}, data, member->blocks, NULL};
    model->mixture = member->model;
    model->mixture_map = &fitted->map.base;
}

static void fit_ensemble(csfm_call *call, csfm_model *model, csfm_sfm_fit *fit) {
    csfm_fitted_mixtures *fitted = &fit->mixtures;
    csfm_gmm_axes *axes = &fitted->axes;
    const int64_t *sizes = fit->settings.n_hidden, count = n_sizes(&fit->settings);
    int64_t d = call->rows.n_columns;
    axes->count = csfm_gmm_axes_wanted(sizes[count - 1], d);
    axes->variances = csfm_alloc(&call->ctx, axes->count, (1 + d) * (int64_t)sizeof(double));
    const double *nonzero_shares = axes->variances ? measure_columns(call, fitted) : NULL;
    if (!nonzero_shares)
        return;
    axes->directions = axes->variances + axes->count;
    csfm_gmm_data data = {call->rows, fitted->center, fitted->inverse_scale};
    if (csfm_gmm_share_sparse_scale(&call->ctx, d, fitted->center, nonzero_shares,
                                    fitted->inverse_scale, &fitted->total_variance) ||
        csfm_gmm_find_axes(&call->ctx, &data, fitted->total_variance, axes))
        return;
    fitted->n_members = csfm_gmm_choose_members(sizes, count, d, axes->count, fitted->members);
    if (csfm_gmm_fit_members(&call->ctx, &data, axes, em_settings(fit), fitted->members,
                             fitted->n_members, &fit->em))
        return;
    fitted->ensemble =
        (csfm_gmm_ensemble){.data = data,
                            .shared = csfm_gmm_shared_block(d, fitted->total_variance),
                            .n_axes = axes->count,
                            .n_members = fitted->n_members,
                            .axes = axes->directions,
                            .members = fitted->members};
    csfm_gmm_ensemble_init(&fitted->ensemble);
    model->shape.n_hidden = fitted->ensemble.n_components;
    model->mixture_map = &fitted->ensemble.base;
}

static void fit_topics(csfm_call *call, csfm_model *model, csfm_sfm_fit *fit) {
    csfm_fitted_topics *fitted = &fit->lda;
    int64_t n_words = call->rows.n_columns, n = model->shape.n_hidden, width = csfm_lda_width(n);
    csfm_lda_chain chain = {
        n,
        fit->settings.topic_prior,
        fit->settings.word_prior,
        fit->settings.seed,
        .word_counts = csfm_call_alloc(call, n_words * n + 2 * width, sizeof(uint32_t)),
        .document_counts = csfm_call_alloc(call, call->rows.n_rows, width * 4),
    };
    fitted->topics = csfm_alloc(&call->ctx, n_words * n, sizeof(double));
    float *padded = csfm_alloc(&call->ctx, n_words * width, sizeof(float));
    fitted->source = csfm_lda_default_map(n);
    fitted->source.topics = padded;
    fitted->source.topic_prior = chain.topic_prior;
    model->source = &fitted->source.base;
    if (csfm_failure(&call->ctx) ||
        csfm_lda_fit(&call->ctx, csfm_lda_corpus(&call->rows), em_settings(fit),
                     fit->settings.learn_word_prior != 0, &chain, fitted->topics, &fit->em))
        return;
    fitted->word_prior = chain.word_prior;
    csfm_lda_pad_topics(fitted->topics, n_words, n, padded);
}

/* The alphabet is the symbols that occur. Returns their counts. */
static const double *learn_alphabet(csfm_call *call, csfm_model *model, csfm_fitted_hmm *fitted) {
    const csfm_batch *batch = call->batch;
    int64_t n_possible = model->shape.n_columns, n_symbols = 0;
    if (!csfm_require(call, n_possible <= MAX_POSSIBLE_SYMBOLS))
        return NULL;
    double *counts = csfm_call_alloc(call, n_possible, sizeof(double));
    for (int64_t e = 0; counts && e < batch->starts[batch->n_rows]; e++) {
        int64_t symbol = batch->indices[e];
        if (!csfm_require(call, symbol >= 0 && symbol < n_possible))
            return NULL;
        n_symbols += counts[symbol]++ == 0;
    }
    if (!csfm_require(call, n_symbols >= 1 && n_symbols <= MAX_SYMBOLS) ||
        !(model->alphabet = fitted->alphabet = csfm_alloc(&call->ctx, n_symbols, sizeof(int64_t))))
        return NULL;
    for (int64_t symbol = 0, i = 0; symbol < n_possible; symbol++)
        if (counts[symbol] > 0) {
            fitted->alphabet[i] = symbol;
            counts[i++] = counts[symbol];
        }
    model->shape.n_columns = n_symbols;
    return counts;
}

static void fit_hmm(csfm_call *call, csfm_model *model, csfm_sfm_fit *fit) {
    csfm_sequences rows;
    const double *counts = learn_alphabet(call, model, &fit->hmm);
    if (!counts || !csfm_read_sequences(call, &rows))
        return;
    csfm_hmm chain = {model->shape.n_hidden, model->shape.n_columns, NULL};
    chain.table = csfm_alloc(&call->ctx, csfm_hmm_table_size(&chain), sizeof(double));
    fit->hmm.source = csfm_hmm_default_map(chain);
    model->source = &fit->hmm.source.base;
    if (chain.table)
        csfm_hmm_fit(&call->ctx, (csfm_hmm_data){counts, csfm_hmm_expect_rows, &rows},
                     em_settings(fit), &chain, &fit->em);
}

static void scale_hmm_map(csfm_call *call, csfm_hmm_source *source) {
    csfm_encoding rows;
    if (!csfm_encode(call, true, &rows))
        return;
    int64_t n = rows.features->n_features;
    double *moments = csfm_call_alloc(call, 2 * n, sizeof(double));
    double *center = moments ? csfm_alloc(&call->ctx, 2 * n, sizeof(double)) : NULL;
    if (!center)
        return;
    csfm_hmm_add_moments(&rows.table, moments);
    csfm_hmm_scale_map(moments, n, source->n_pairs, CSFM_HMM_PAIR_WEIGHT, center, center + n);
    source->center = center;
    source->scale = center + n;
}

bool csfm_fit_generative(csfm_call *call, csfm_model *model, bool wants_map) {
    static void (*const FITS[])(csfm_call *, csfm_model *, csfm_sfm_fit *) = {
        [CSFM_GMM_ENSEMBLE] = fit_ensemble,
        [CSFM_GMM] = fit_mixture,
        [CSFM_LDA] = fit_topics,
        [CSFM_HMM] = fit_hmm,
    };
    csfm_sfm_fit *fit = model->trained;
    int n_kept = call->n_blocks;
    FITS[fit->settings.kind](call, model, fit);
    csfm_free_blocks(call, n_kept);
    if (wants_map && model->kind == CSFM_SFM_HMM && !csfm_failure(&call->ctx))
        scale_hmm_map(call, &fit->hmm.source);
    csfm_free_blocks(call, n_kept);
    call->ctx.progress = csfm_max(call->ctx.progress, csfm_generative_steps(&fit->settings));
    return !csfm_failure(&call->ctx);
}

static void refit_mixtures(csfm_call *call, const csfm_encoding *rows, const double *tilted) {
    csfm_gmm mixture = call->model->mixture;
    int64_t d = call->rows.n_columns;
    bool is_single = call->model->kind == CSFM_SFM_GMM;
    int64_t count = is_single ? csfm_gmm_n_statistics(mixture.n_components, d)
                              : csfm_gmm_ensemble_n_statistics(&rows->ensemble);
    double *statistics = csfm_call_alloc(call, count, sizeof(double));
    if (!statistics)
        return;
    if (!is_single && !csfm_gmm_ensemble_expect(&call->ctx, &rows->ensemble, tilted, statistics))
        csfm_gmm_ensemble_maximize(statistics, 0, &rows->ensemble);
    if (is_single &&
        !csfm_gmm_expect(&call->ctx, &rows->mixture.data, &mixture, tilted, statistics))
        csfm_gmm_maximize(statistics, d, &mixture);
}

static void refit_topics(csfm_call *call, const double *counts, csfm_fitted_topics *fitted) {
    int64_t n_words = call->rows.n_columns, n = fitted->source.n_topics;
    memcpy(fitted->topics, counts, (size_t)(n_words * n) * sizeof(double));
    if (!csfm_lda_maximize(&call->ctx, n_words, n, fitted->word_prior, fitted->topics))
        csfm_lda_pad_topics(fitted->topics, n_words, n, (float *)fitted->source.topics);
}

bool csfm_feed_back(csfm_call *call, const csfm_tilt *tilt, double *diagnostics) {
    csfm_sfm_fit *fit = call->model->trained;
    csfm_encoding rows;
    if (!csfm_encode(call, false, &rows))
        return false;
    if (rows.listed) {
        double *tilted = csfm_call_alloc(call, call->rows.n_rows, rows.listed->n_draws * 8);
        if (tilted && !csfm_tilt_listed(&call->ctx, rows.listed, tilt, rows.log_posterior, tilted,
                                        diagnostics))
            refit_mixtures(call, &rows, tilted);
        return !csfm_failure(&call->ctx);
    }
    int64_t count = rows.source->n_statistics;
    double *sums = csfm_call_alloc(call, count + CSFM_N_DIAGNOSTICS, sizeof(double));
    if (!sums || csfm_sample_source(&call->ctx, rows.source, tilt, NULL, NULL, sums))
        return false;
    memcpy(diagnostics, sums + count, CSFM_N_DIAGNOSTICS * sizeof(double));
    if (call->model->kind == CSFM_SFM_LDA)
        refit_topics(call, sums, &fit->lda);
    else
        csfm_hmm_maximize(sums, &fit->hmm.source.model);
    return !csfm_failure(&call->ctx);
}

int csfm_api_fit_generative(const csfm_fit_options *options, const csfm_dataset *data,
                            const csfm_generative_settings *settings, csfm_model **out) {
    csfm_call call;
    csfm_model *model = csfm_start_generative(&call, options, data, settings, false, out);
    csfm_sfm_fit *fit = model ? model->trained : NULL;
    if (fit && csfm_require(&call, !data->weights) &&
        csfm_expect_steps(&call, csfm_generative_steps(&fit->settings)) &&
        csfm_fit_generative(&call, model, false)) {
        model->shape.n_classes = model->shape.n_hidden;
        fit->peak_memory = call.ctx.peak;
    }
    return csfm_end_fit(&call, model, out);
}
