/* What stands behind the public header, csfm/capi/csfm.h. */
#ifndef CSFM_API_H
#define CSFM_API_H

#include "csfm.h"
#include "encode/encode.h"
#include "ensemble/term.h"
#include "gmm/ensemble.h"
#include "hmm/hmm.h"
#include "lda/lda.h"
#include "margin/functions.h"

typedef enum {
    CSFM_MARGIN,
    CSFM_SFM_GMM,
    CSFM_SFM_ENSEMBLE,
    CSFM_SFM_LDA,
    CSFM_SFM_HMM,
    CSFM_AUTO
} csfm_model_kind;

/* AutoClassifier: the link of a weighted sum of terms. */
typedef struct {
    const csfm_numbers *numbers; /* for a table; NULL for counts */
    const csfm_counts *counts[2];
    int64_t width; /* of the encoded rows */
    int64_t n_terms;
    const csfm_term *const *terms;
    const float *weights;
    const int64_t *encodings; /* which of the two each term reads */
    csfm_link link;
} csfm_auto;

typedef struct {
    csfm_functions functions;
    csfm_basis basis;
    const double *idf; /* if rows are weighted as counts first */
    double slope;
    bool is_joint; /* whether the probabilities are softmax(slope f) rather than sigmoids */
    const double *blank_probabilities; /* of a sparse row with no entry; may be NULL */
    csfm_kernel kernel;                /* against an RBF basis's points */
} csfm_margin_predictor;

static inline bool csfm_is_blank_row(const csfm_rows *rows, int64_t row) {
    return csfm_is_sparse(rows) && csfm_row_start(rows, row) == csfm_row_start(rows, row + 1);
}

struct csfm_model {
    csfm_model_kind kind;
    csfm_model_shape shape;

    csfm_margin_predictor margin;

    const double *u, *class_shares;      /* NULL in a generative model alone */
    const csfm_feature_map *mixture_map; /* a csfm_gmm_map or an ensemble; calls replace its rows */
    csfm_gmm mixture;
    const csfm_source *source; /* likewise a csfm_lda_source or a csfm_hmm_source */
    const int64_t *alphabet;   /* sorted */
    /* Under the paper's recipe: the untilted draws that LDA's and the HMM's features take; and,
     * with over two classes, a model for each against the rest, in place of all the fields above.
     */
    int64_t n_draws;
    uint64_t seed;
    const struct csfm_model *const *against_rest;

    csfm_auto automatic;

    /* Set if a fit made the model: what the fit found, and how to free all that it points to. */
    void *trained;
    void (*release)(csfm_context *ctx, csfm_model *model);
};

/* Returns the table. Its calls use the pool and the instruction set of this context. */
const csfm_api *csfm_api_table(const csfm_context *prototype);

/* One call: its context, its checked rows, and the blocks to free at its end. */
typedef struct {
    csfm_context ctx;
    const csfm_model *model;
    const csfm_batch *batch;
    csfm_rows rows;
    void *blocks[24];
    int n_blocks;
    csfm_fit_options fit_options;
    int64_t n_steps;
} csfm_call;

void csfm_start_call(csfm_call *call, const csfm_options *options);

/* Also checks the model and the rows. False on failure. */
bool csfm_start_model_call(csfm_call *call, const csfm_options *options, const csfm_model *model,
                           const csfm_batch *batch);

/* Fails the call with CSFM_BAD_ARGUMENT unless the condition holds. False after any failure. */
bool csfm_require(csfm_call *call, bool condition);

void *csfm_call_alloc(csfm_call *call, int64_t count, int64_t size);
/* Frees the call's blocks but for the first n_kept. */
void csfm_free_blocks(csfm_call *call, int n_kept);
int csfm_end_call(csfm_call *call);

/* Starts a fit of a model of this kind: checks the options, the rows and, unless the fit needs
 * none, the labels, and sets *out to NULL. False on failure. */
bool csfm_start_fit(csfm_call *call, const csfm_fit_options *options, csfm_model_kind kind,
                    const csfm_dataset *data, bool needs_labels, csfm_model **out);

/* Starts reporting progress toward this many steps of csfm_advance. False if it is cancelled. */
bool csfm_expect_steps(csfm_call *call, int64_t n_steps);

/* A zeroed model, whose `trained` points to that many zeroed bytes; NULL on failure. `release`
 * frees what they point to, however far the fit came. */
csfm_model *csfm_new_model(csfm_call *call, csfm_model_kind kind, int64_t trained_bytes,
                           void (*release)(csfm_context *, csfm_model *));

/* Ends the call. Hands the model, which may be NULL, to the caller, or frees it after a failure. */
int csfm_end_fit(csfm_call *call, csfm_model *model, csfm_model **out);

/* The call's rows under an SFM model. */
typedef struct {
    const csfm_feature_map *features;
    const csfm_feature_map *listed; /* a mixture's components, as draws; or NULL */
    const csfm_source *source;      /* where hidden values are drawn instead */
    csfm_gmm_map mixture;
    csfm_gmm_ensemble ensemble;
    csfm_gmm_ensemble_draws ensemble_draws;
    double *log_posterior;
    csfm_lda_source documents;
    csfm_hmm_source sequences;
    csfm_table table;
} csfm_encoding;

/* Makes the features if they are wanted, and otherwise what sampling needs. False on failure. */
bool csfm_encode(csfm_call *call, bool wants_features, csfm_encoding *out);

/* Codes the call's symbols by the model's alphabet. False on failure. */
bool csfm_read_sequences(csfm_call *call, csfm_sequences *out);

/* Larger costs would overflow the objective's sums. */
static inline bool csfm_is_cost(double cost) {
    return cost >= 0 && cost <= 1e12;
}

enum { CSFM_MAX_DRAWS = 1000000 };

void csfm_auto_probabilities(csfm_call *call, double *probabilities);
void csfm_margin_probabilities(csfm_call *call, double *probabilities);
void csfm_sfm_probabilities(csfm_call *call, double *probabilities);

/* Checks rows for a model of this kind and width, and sets call->rows. False on failure. */
bool csfm_read_batch(csfm_call *call, csfm_model_kind kind, int64_t n_columns, bool allows_missing,
                     const csfm_batch *batch);

int csfm_api_free_model(csfm_model *);
int csfm_api_fit_margin(const csfm_fit_options *, const csfm_dataset *,
                        const csfm_margin_settings *, csfm_model **);
int csfm_api_fit_generative(const csfm_fit_options *, const csfm_dataset *,
                            const csfm_generative_settings *, csfm_model **);
int csfm_api_fit_sfm(const csfm_fit_options *, const csfm_dataset *, const csfm_sfm_settings *,
                     csfm_model **);
int csfm_api_solve_qp(const csfm_options *, const csfm_qp_problem *, double *, csfm_qp_result *);
int csfm_api_risk(const csfm_options *, const csfm_model *, const csfm_batch *, const int32_t *,
                  double, double, const double *, double *, double *);
int csfm_api_sample_hidden(const csfm_options *, const csfm_model *, const csfm_batch *, int64_t,
                           uint64_t, int32_t *);
int csfm_api_sample_tilted(const csfm_options *, const csfm_model *, const csfm_batch *,
                           const int32_t *, const csfm_tilt_settings *, double *,
                           csfm_tilt_diagnostics *);

#endif
