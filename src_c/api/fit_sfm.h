/* What fit_generative and fit_sfm leave in a model's `trained`. */
#ifndef CSFM_API_FIT_SFM_H
#define CSFM_API_FIT_SFM_H

#include "api/api.h"
#include "gmm/members.h"
#include "risk/train.h"

typedef struct {
    double *center, *inverse_scale, total_variance;
    csfm_gmm_axes axes;
    int64_t n_members;
    csfm_gmm_member members[2 * CSFM_MAX_HIDDEN_SIZES]; /* a single mixture is the first */
    csfm_gmm_map map;
    csfm_gmm_ensemble ensemble;
} csfm_fitted_mixtures;

typedef struct {
    double *topics; /* [n_words][n_topics] */
    double word_prior;
    csfm_lda_source source;
} csfm_fitted_topics;

typedef struct {
    int64_t *alphabet;
    csfm_hmm_source source;
} csfm_fitted_hmm;

typedef struct {
    csfm_generative_settings settings; /* with the defaults filled in */
    csfm_em_result em;
    csfm_fitted_mixtures mixtures;
    csfm_fitted_topics lda;
    csfm_fitted_hmm hmm;

    /* The rest is fit_sfm's. */
    csfm_sfm_settings sfm_settings; /* likewise */
    csfm_trained classifier;
    double *label_counts, *class_shares; /* [n_classes] */
    bool has_class_prior;
    int64_t n_rows, n_trained_rows, peak_memory;
    int32_t *transduction; /* [n_rows] */
} csfm_sfm_fit;

/* The steps that the two fits share. Each returns false or NULL on failure. */

/* Checks everything, fills in the settings' defaults, and returns a model that is not fitted. */
csfm_model *csfm_start_generative(csfm_call *call, const csfm_fit_options *options,
                                  const csfm_dataset *data, const csfm_generative_settings *given,
                                  bool needs_labels, csfm_model **out);

int64_t csfm_generative_steps(const csfm_generative_settings *settings);

/* Fits the model to the call's rows, and gives it its feature map. */
bool csfm_fit_generative(csfm_call *call, csfm_model *model, bool wants_map);

/* The tilted E-step on the call's rows, and the M-step. */
bool csfm_feed_back(csfm_call *call, const csfm_tilt *tilt, double *diagnostics);

/* 0 stands for the default, and CSFM_ZERO for 0. */
static inline double csfm_setting(double given, double usual) {
    return given == 0 ? usual : given == CSFM_ZERO ? 0 : given;
}

#endif
