/* SFM's training on a fitted generative model: the weights u, and then rounds of feedback. */
#ifndef CSFM_TRAIN_H
#define CSFM_TRAIN_H

#include "risk/objective.h"
#include "risk/sampler.h"

enum { CSFM_MAX_DESCENT_STEPS = 2000 };

/* Earlier stages, and rounds before the last, only have to find the right basin. */
#define CSFM_STAGE_TOLERANCE 1e-3
#define CSFM_FINAL_TOLERANCE 1e-6

/* At the default beta a proposal is accepted at least once in 20 tries on average. */
enum { CSFM_MAX_TRIES = 100 };

/* Added to each class's labels when its share is guessed from them. */
enum { CSFM_PSEUDO_LABELS = 5 };

typedef struct {
    int64_t n_rows, n_classes;
    const int32_t *codes;  /* a class for each row, negative if unlabeled */
    const double *weights; /* [n_rows], or NULL for ones */
    const double *prior;   /* [n_classes], or NULL if the shares are not known */
} csfm_labels;

typedef struct {
    csfm_loss loss;
    double cost, unlabeled_weight;
    double share_stiffness; /* holds the predicted shares near the labels', if there is no prior */
    int64_t n_restarts, n_rounds;
    bool stops_without_gain;
    csfm_tilt tilt;   /* training fills in its u, outputs, codes and round */
    csfm_prior prior; /* on u */
} csfm_training;

/* The generative model on the training rows. */
typedef struct csfm_generative {
    int64_t n_features;
    /* The rows' features; NULL if they lie elsewhere, and `evaluate` then sums J over them. */
    const csfm_feature_map *features;
    csfm_status (*evaluate)(csfm_context *ctx, struct csfm_generative *model,
                            const csfm_objective *objective, const double *u, double *value,
                            double *gradient);
    /* Runs the tilted E-step and the M-step, and sets `features` anew. If u is to be trained on the
     * tilted draws, as in the paper, it also sets `tilted`. */
    csfm_status (*feed_back)(csfm_context *ctx, struct csfm_generative *model,
                             const csfm_tilt *tilt, double *diagnostics);
    const csfm_feature_map *tilted;
    void *data;
} csfm_generative;

typedef struct {
    double objective;
    double diagnostics[CSFM_N_DIAGNOSTICS];
} csfm_round;

/* The arrays are the caller's. */
typedef struct {
    double *u;             /* [n_features][n_outputs]; it holds the start, which may be zeros */
    double *mean_features; /* [n_features]: those of the labeled rows, if `features` is set */
    csfm_round *history;   /* [1 + n_rounds] */
    int64_t n_records;
    bool converged;
    bool is_last_round_undone; /* It gained nothing, and u is from before it, as the model must be.
                                */
} csfm_trained;

/* Progress advances by 1 + n_rounds. */
csfm_status csfm_train(csfm_context *ctx, csfm_generative *model, const csfm_labels *labels,
                       const csfm_training *settings, csfm_trained *out);

#endif
