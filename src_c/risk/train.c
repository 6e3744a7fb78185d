#include "risk/train.h"
#include "risk/loss_kernels.h"

#include <math.h>
#include <string.h>

static const double KNOWN_SHARE_STIFFNESS = 10;
/* The share of the objective that a round must gain, where rounds stop without gain. */
static const double MIN_GAIN = 1e-3;

typedef struct {
    csfm_context *ctx;
    csfm_generative *model;
    const csfm_training *settings;
    csfm_trained *out;
    csfm_objective whole, labeled_part;
    int64_t size; /* of u */
    double labeled_weight;
} trainer;

/* Sets the terms of J. Rows are counted by weight, so an integer weight equals a repeated row. */
static void state_objective(trainer *t, const csfm_labels *labels, int64_t *labeled_rows,
                            double *shares) {
    const csfm_training *settings = t->settings;
    int64_t n_labeled = 0;
    double labeled = 0, unlabeled = 0;
    for (int64_t row = 0; row < labels->n_rows; row++) {
        double weight = labels->weights ? labels->weights[row] : 1;
        if (labels->codes[row] >= 0) {
            labeled_rows[n_labeled++] = row;
            shares[labels->codes[row]] += weight;
        }
        *(labels->codes[row] >= 0 ? &labeled : &unlabeled) += weight;
    }
    for (int64_t c = 0; c < labels->n_classes; c++)
        shares[c] = (shares[c] + CSFM_PSEUDO_LABELS) /
                    (labeled + CSFM_PSEUDO_LABELS * (double)labels->n_classes);

    t->labeled_weight = labeled;
    t->whole = t->labeled_part = (csfm_objective){
        .n_outputs = labels->n_classes == 2 ? 1 : labels->n_classes,
        .codes = labels->codes,
        .row_weights = labels->weights,
        .loss = settings->loss,
        .labeled_cost = settings->cost,
        .prior = settings->prior,
    };
    t->labeled_part.rows = labeled_rows;
    t->labeled_part.n_rows = n_labeled;

    double sharing =
        settings->loss == CSFM_LOSS_JOINT ? labeled + unlabeled : fmax(labeled, unlabeled);
    if (labeled > 0)
        t->whole.disagreement_cost =
            settings->unlabeled_weight * settings->cost * labeled / sharing;
    double stiffness = labels->prior ? KNOWN_SHARE_STIFFNESS : settings->share_stiffness;
    if (labels->prior || (stiffness > 0 && settings->unlabeled_weight > 0 && unlabeled > 0)) {
        t->whole.shares = labels->prior ? labels->prior : shares;
        t->whole.share_cost = stiffness * settings->cost * labeled;
    }
}

typedef struct {
    csfm_generative *model;
    const csfm_objective *objective;
} remote_objective;

static csfm_status evaluate_remotely(csfm_context *ctx, void *data, const double *u, double *value,
                                     double *gradient) {
    const remote_objective *job = data;
    return job->model->evaluate(ctx, job->model, job->objective, u, value, gradient);
}

/* Moves u to a local minimum, and returns the objective there. */
static double descend(trainer *t, csfm_objective objective, double tolerance, double *u) {
    csfm_lbfgs_limits limits = {CSFM_MAX_DESCENT_STEPS, tolerance};
    csfm_lbfgs_result result = {0};
    objective.features = t->model->tilted ? t->model->tilted : t->model->features;
    if (objective.features)
        csfm_minimize_objective(t->ctx, &objective, limits, u, &result);
    else if (!csfm_failure(t->ctx))
        csfm_lbfgs(t->ctx, evaluate_remotely, &(remote_objective){t->model, &objective}, t->size,
                   limits, u, &result);
    t->out->converged &= result.converged || objective.rows;
    return result.value;
}

/* J is not convex, so u goes through the convex surrogate and then the labeled part. */
static double descend_in_stages(trainer *t, int64_t n_rows) {
    csfm_objective surrogate = t->labeled_part;
    surrogate.loss = CSFM_LOSS_CONVEX;
    descend(t, surrogate, CSFM_STAGE_TOLERANCE, t->out->u);
    if (t->whole.loss != CSFM_LOSS_CONVEX && t->labeled_part.n_rows < n_rows)
        descend(t, t->labeled_part, CSFM_STAGE_TOLERANCE, t->out->u);
    return descend(t, t->whole, CSFM_FINAL_TOLERANCE, t->out->u);
}

/* Descends from random weights too, and keeps whichever u is best. Returns its objective. */
static double restart(trainer *t, double least, double *u) {
    for (int64_t number = 0; number < t->settings->n_restarts && !csfm_failure(t->ctx); number++) {
        csfm_stream stream = csfm_stream_at(t->settings->tilt.seed, 0, (uint64_t)number);
        for (int64_t at = 0; at < t->size; at++)
            u[at] = 20 * csfm_next_uniform(&stream) - 10;
        double value = descend(t, t->whole, CSFM_FINAL_TOLERANCE, u);
        if (value < least) {
            least = value;
            memcpy(t->out->u, u, (size_t)t->size * sizeof(double));
        }
    }
    return least;
}

static void run_round(trainer *t, int64_t number, double *spare) {
    const csfm_training *settings = t->settings;
    csfm_round *round = t->out->history + number;
    csfm_tilt tilt = settings->tilt;
    tilt.u = t->out->u;
    tilt.n_outputs = t->whole.n_outputs;
    tilt.codes = t->whole.codes;
    tilt.round = (uint64_t)number;
    if (t->model->feed_back(t->ctx, t->model, &tilt, round->diagnostics))
        return;
    bool is_rough = number < settings->n_rounds && !settings->stops_without_gain;
    round->objective =
        descend(t, t->whole, is_rough ? CSFM_STAGE_TOLERANCE : CSFM_FINAL_TOLERANCE, t->out->u);
    if (t->model->tilted) {
        /* J on tilted draws falls whatever the model learns, since they are chosen to lower it. */
        csfm_objective untilted = t->whole;
        untilted.features = t->model->features;
        csfm_evaluate_objective(t->ctx, &untilted, t->out->u, &round->objective, spare);
    }
}

static void run_rounds(trainer *t, double *before, double *spare) {
    csfm_trained *out = t->out;
    size_t bytes = (size_t)t->size * sizeof(double);
    while (out->n_records <= t->settings->n_rounds && !out->is_last_round_undone) {
        csfm_advance(t->ctx, 1);
        if (csfm_should_stop(t->ctx))
            return;
        memcpy(before, out->u, bytes);
        const csfm_round *round = out->history + out->n_records;
        run_round(t, out->n_records++, spare);
        out->is_last_round_undone = t->settings->stops_without_gain &&
                                    round->objective > (1 - MIN_GAIN) * round[-1].objective;
    }
    if (out->is_last_round_undone)
        memcpy(out->u, before, bytes);
    csfm_advance(t->ctx, 2 + t->settings->n_rounds - out->n_records);
}

static void add_mean_features(void *data, csfm_tile *tile, double *sums, void *scratch) {
    (void)scratch;
    const trainer *t = data;
    const csfm_feature_map *features = t->model->features;
    for (int64_t at = 0; at < features->n_draws * CSFM_TILE; at += CSFM_TILE)
        for (int64_t i = 0; i < tile->width; i++) {
            const double *weights = i < tile->count ? t->whole.row_weights : NULL;
            tile->margins[at + i] =
                tile->weights[at + i] * (weights ? weights[tile->rows[i]] : 1) / t->labeled_weight;
        }
    CSFM_PICK(tile->ctx, csfm_loss_kernels)->normalise(tile, features->n_draws);
    features->accumulate(features, tile, sums);
}

csfm_status csfm_train(csfm_context *ctx, csfm_generative *model, const csfm_labels *labels,
                       const csfm_training *settings, csfm_trained *out) {
    trainer t = {.ctx = ctx, .model = model, .settings = settings, .out = out};
    t.size = model->n_features * (labels->n_classes == 2 ? 1 : labels->n_classes);
    int64_t n_labeled = 0;
    for (int64_t row = 0; row < labels->n_rows; row++)
        n_labeled += labels->codes[row] >= 0;
    int64_t *labeled_rows = csfm_alloc_dirty(ctx, n_labeled, sizeof(int64_t));
    double *spare = csfm_alloc(ctx, 2 * t.size + labels->n_classes, sizeof(double));
    if (labeled_rows && spare) {
        state_objective(&t, labels, labeled_rows, spare + 2 * t.size);
        *out = (csfm_trained){out->u, out->mean_features, out->history, 1, true, false};
        out->history->objective = restart(&t, descend_in_stages(&t, labels->n_rows), spare);
        run_rounds(&t, spare, spare + t.size);
    }
    if (!csfm_failure(ctx) && model->features && t.labeled_weight > 0)
        csfm_for_each_tile(ctx, (csfm_pass){model->features, out->u, 1, labeled_rows, n_labeled},
                           add_mean_features, &t, 0, model->n_features, out->mean_features);
    csfm_free(ctx, labeled_rows);
    csfm_free(ctx, spare);
    return csfm_failure(ctx);
}
