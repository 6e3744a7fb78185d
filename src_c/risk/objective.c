#include "risk/objective.h"
#include "risk/loss_kernels.h"

typedef struct {
    const csfm_objective *objective;
    int64_t size;
    double *sums; /* the gradient of the sums over rows, then their value */
    double
        *share_slopes; /* [n_classes]: d J / d (a row's weight x its probability of each class) */
} evaluation;

static void describe_rows(const csfm_objective *objective, const csfm_tile *tile,
                          csfm_row_costs *costs) {
    bool all_disagree = objective->loss == CSFM_LOSS_JOINT;
    for (int64_t i = 0; i < tile->width; i++) {
        int64_t row = tile->rows[i < tile->count ? i : 0];
        double weight = objective->row_weights ? objective->row_weights[row] : 1;
        bool is_labeled = objective->codes[row] >= 0;
        costs->weight[i] = i < tile->count ? weight : 0;
        costs->code[i] = objective->codes[row];
        costs->labeled[i] = is_labeled * objective->labeled_cost;
        costs->disagreement[i] = (all_disagree | !is_labeled) * objective->disagreement_cost;
    }
}

static void add_shares(void *data, csfm_tile *tile, double *sums, void *costs) {
    const csfm_objective *objective = data;
    describe_rows(objective, tile, costs);
    CSFM_PICK(tile->ctx, csfm_loss_kernels)
        ->shares(tile, objective->features->n_draws, costs, sums);
}

static void add_risk(void *data, csfm_tile *tile, double *sums, void *costs) {
    const evaluation *job = data;
    const csfm_feature_map *features = job->objective->features;
    const csfm_loss_kernels *kernels = CSFM_PICK(tile->ctx, csfm_loss_kernels);
    describe_rows(job->objective, tile, costs);
    sums[job->size] += kernels->risk(tile, features->n_draws, job->objective->loss, costs,
                                     job->objective->shares ? job->share_slopes : NULL);
    kernels->normalise(tile, features->n_draws);
    features->accumulate(features, tile, sums);
}

static csfm_pass pass_of(const csfm_objective *objective, const double *u) {
    return (csfm_pass){objective->features, u, objective->n_outputs, objective->rows,
                       objective->rows ? objective->n_rows : objective->features->n_rows};
}

csfm_status csfm_sum_shares(csfm_context *ctx, const csfm_objective *objective, const double *u,
                            double *sums) {
    return csfm_for_each_tile(ctx, pass_of(objective, u), add_shares, (void *)objective,
                              sizeof(csfm_row_costs), csfm_n_classes(objective->n_outputs), sums);
}

/* The share term couples all rows, so it takes a pass of its own before the gradient's. */
static double share_penalty(csfm_context *ctx, evaluation *job, const double *u) {
    const csfm_objective *objective = job->objective;
    int64_t n_classes = csfm_n_classes(objective->n_outputs);
    double *slopes = job->share_slopes, total = 0, part_total = 0, penalty = 0;
    csfm_sum_shares(ctx, objective, u, slopes);
    const double *sums = objective->predicted_shares ? objective->predicted_shares : slopes;
    for (int64_t c = 0; c < n_classes; c++) {
        part_total += slopes[c];
        total += sums[c];
    }
    for (int64_t c = 0; c < n_classes && total > 0; c++) {
        double excess = sums[c] / total - objective->shares[c];
        penalty += part_total / total * objective->share_cost * excess * excess / 2;
        slopes[c] = objective->share_cost * excess / total;
    }
    return penalty;
}

/* Returns |D (u - u0)|^2, and adds half its gradient. */
static double narrow_prior(const csfm_objective *objective, const double *u, double *gradient) {
    const csfm_prior *prior = &objective->prior;
    int64_t n_features = objective->features->n_features, n_outputs = objective->n_outputs;
    double total = 0;
    for (int64_t d = 0; d < prior->n_directions; d++)
        for (int64_t c = 0; c < n_outputs; c++) {
            const double *direction = prior->directions + d * n_features;
            double along = 0;
            for (int64_t j = 0, at = c; j < n_features; j++, at += n_outputs)
                along += direction[j] * (prior->mean ? u[at] - prior->mean[at] : u[at]);
            for (int64_t j = 0, at = c; j < n_features; j++, at += n_outputs)
                gradient[at] += along * direction[j];
            total += along * along;
        }
    return total;
}

static csfm_status evaluate(csfm_context *ctx, void *data, const double *u, double *value,
                            double *gradient) {
    evaluation *job = data;
    const csfm_objective *objective = job->objective;
    csfm_pass pass = pass_of(objective, u);
    double penalty = objective->shares ? share_penalty(ctx, job, u) : 0, squared_distance = 0;
    csfm_for_each_tile(ctx, pass, add_risk, job, sizeof(csfm_row_costs), job->size + 1, job->sums);
#pragma omp simd reduction(+ : squared_distance)
    for (int64_t i = 0; i < job->size; i++) {
        double distance = objective->prior.mean ? u[i] - objective->prior.mean[i] : u[i];
        squared_distance += distance * distance;
        gradient[i] = job->sums[i] + distance;
    }
    squared_distance += narrow_prior(objective, u, gradient);
    *value = squared_distance / 2 + job->sums[job->size] + penalty;
    return csfm_failure(ctx);
}

static evaluation start_evaluation(csfm_context *ctx, const csfm_objective *objective) {
    evaluation job = {objective, objective->features->n_features * objective->n_outputs, NULL,
                      NULL};
    if (!objective->features->accumulate) {
        csfm_fail(ctx, CSFM_BAD_ARGUMENT);
        return job;
    }
    job.sums = csfm_alloc(ctx, job.size + 1 + csfm_n_classes(objective->n_outputs), sizeof(double));
    job.share_slopes = job.sums ? job.sums + job.size + 1 : NULL;
    return job;
}

csfm_status csfm_evaluate_objective(csfm_context *ctx, const csfm_objective *objective,
                                    const double *u, double *value, double *gradient) {
    evaluation job = start_evaluation(ctx, objective);
    if (job.sums)
        evaluate(ctx, &job, u, value, gradient);
    csfm_free(ctx, job.sums);
    return csfm_failure(ctx);
}

csfm_status csfm_minimize_objective(csfm_context *ctx, const csfm_objective *objective,
                                    csfm_lbfgs_limits limits, double *u,
                                    csfm_lbfgs_result *result) {
    evaluation job = start_evaluation(ctx, objective);
    if (job.sums)
        csfm_lbfgs(ctx, evaluate, &job, job.size, limits, u, result);
    csfm_free(ctx, job.sums);
    return csfm_failure(ctx);
}

int64_t csfm_minimize_bytes(const csfm_feature_map *features, int64_t n_outputs) {
    int64_t size = features->n_features * n_outputs;
    return 8 * ((CSFM_LBFGS_VECTORS + 1) * size + 1 + csfm_n_classes(n_outputs)) +
           csfm_tiles_bytes(features, n_outputs, sizeof(csfm_row_costs), size + 1);
}
