#include "margin/joint.h"
#include "margin/joint_kernels.h"
#include "runtime/parallel.h"

enum { TILE = CSFM_JOINT_TILE, MIN_GRAIN_ENTRIES = 16384, MAX_GRAIN_TILES = 512 };

/* The loss's curvature in f, x the classes, as guessed for the preconditioner. */
#define CURVATURE 0.2

/* L-BFGS moves a point whose row j, times steps[j], is the weights of scaled column j. */
typedef struct {
    const csfm_features *features;
    const csfm_joint_problem *problem;
    const csfm_joint_kernels *vector;
    int64_t n_columns, width;
    csfm_loop loop; /* over tiles, for the gradient */
    double *steps, *weights, *gradient, *probabilities, *sums, *pulls;
    csfm_trace *trace;
    double gap;
} joint_fit;

/* A grain reads several entries for each sum that it must clear and merge. */
static csfm_loop tile_loop(int64_t n_rows, int64_t n_columns, int64_t n_entries, bool is_sparse,
                           int64_t width) {
    int64_t n_tiles = csfm_groups(n_rows, TILE), per_tile = n_entries / csfm_max(n_tiles, 1) + TILE;
    int64_t grain = csfm_groups(csfm_max(MIN_GRAIN_ENTRIES, 16 * n_columns), per_tile);
    int64_t scratch = TILE * width + (is_sparse ? 0 : CSFM_JOINT_GROUP * n_columns);
    return (csfm_loop){n_tiles, csfm_min(grain, MAX_GRAIN_TILES), (n_columns + 1) * width,
                       scratch * (int64_t)sizeof(double)};
}

/* Points the fit's arrays into the arena, and returns the point that L-BFGS moves. */
static double *carve(joint_fit *fit, csfm_arena *arena, int64_t n_classes) {
    fit->steps = csfm_carve(arena, fit->n_columns + 1, sizeof(double));
    fit->weights = csfm_carve(arena, fit->loop.n_sums, sizeof(double));
    fit->gradient = csfm_carve(arena, fit->loop.n_sums, sizeof(double));
    fit->probabilities = csfm_carve(arena, fit->loop.n_items * TILE * n_classes, sizeof(double));
    fit->sums = csfm_carve(arena, 1 + n_classes, sizeof(double));
    fit->pulls = csfm_carve(arena, n_classes, sizeof(double));
    return csfm_carve(arena, (fit->n_columns + 1) * n_classes, sizeof(double));
}

static csfm_joint_tile tile_at(const joint_fit *fit, int64_t index, double *scratch) {
    int64_t first = index * TILE;
    return (csfm_joint_tile){.first = first,
                             .count = csfm_min(TILE, fit->features->rows.n_rows - first),
                             .width = fit->width,
                             .by_row = scratch,
                             .by_class = fit->probabilities + first * fit->problem->n_classes,
                             .group = scratch + TILE * fit->width};
}

static void add_losses(void *data, int64_t begin, int64_t end, double *sums, void *scratch) {
    const joint_fit *fit = data;
    for (int64_t index = begin; index < end; index++) {
        csfm_joint_tile tile = tile_at(fit, index, scratch);
        fit->vector->add_losses(fit->features, fit->problem, fit->weights, &tile, sums);
    }
}

static void add_gradient(void *data, int64_t begin, int64_t end, double *sums, void *scratch) {
    const joint_fit *fit = data;
    for (int64_t index = begin; index < end; index++) {
        csfm_joint_tile tile = tile_at(fit, index, scratch);
        fit->vector->add_gradient(fit->features, fit->problem, fit->pulls, &tile, sums);
    }
}

/* The centre that the kernels leave to the intercepts: that of sparse rows. */
static double left_centre(const joint_fit *fit, int64_t column) {
    return csfm_is_sparse(&fit->features->rows) ? fit->features->centre[column] : 0;
}

/* The penalty's factor on row j of the scaled weights, for class c. */
static inline double stiffness_at(const joint_fit *fit, int64_t j, int64_t c) {
    const double *stiffness = fit->problem->stiffness;
    return stiffness ? stiffness[j * fit->problem->n_classes + c] : j < fit->n_columns;
}

/* Sets the weights that the kernels read, and returns their penalty. */
static double set_weights(joint_fit *fit, const double *point) {
    int64_t n_classes = fit->problem->n_classes, last = fit->n_columns;
    double *restrict intercepts = fit->weights + last * fit->width, squared_norm = 0;
    for (int64_t c = 0; c < n_classes; c++) {
        intercepts[c] = point[last * n_classes + c] * fit->steps[last];
        squared_norm += stiffness_at(fit, last, c) * intercepts[c] * intercepts[c];
    }
    for (int64_t j = 0; j < last; j++) {
        double step = fit->steps[j], scale = fit->features->scale[j], centre = left_centre(fit, j);
        double *restrict weights = fit->weights + j * fit->width;
#pragma omp simd reduction(+ : squared_norm)
        for (int64_t c = 0; c < n_classes; c++) {
            double weight = point[j * n_classes + c] * step;
            squared_norm += stiffness_at(fit, j, c) * weight * weight;
            weights[c] = weight * scale;
            intercepts[c] -= weight * scale * centre;
        }
    }
    return squared_norm / 2;
}

/* Returns the balance penalty, and sets its slopes. */
static double weigh_balance(joint_fit *fit) {
    const csfm_joint_problem *problem = fit->problem;
    const double *masses = fit->sums + 1;
    double total = 0, penalty = 0;
    for (int64_t c = 0; c < problem->n_classes; c++)
        total += masses[c];
    for (int64_t c = 0; c < problem->n_classes && total > 0; c++) {
        double ratio = problem->shares[c] / (masses[c] / total + 1e-12);
        penalty += problem->shares[c] * log(ratio);
        fit->pulls[c] = -problem->balance_cost / total * ratio;
    }
    return problem->balance_cost * penalty;
}

/* Writes the gradient in the point, and returns the gap. */
static double chain_gradient(const joint_fit *fit, const double *point, double *restrict out) {
    int64_t n_classes = fit->problem->n_classes, last = fit->n_columns;
    const double *totals = fit->gradient + last * fit->width;
    double squared_length = 0;
    for (int64_t j = 0; j < last; j++) {
        double step = fit->steps[j], scale = fit->features->scale[j], centre = left_centre(fit, j);
#pragma omp simd reduction(+ : squared_length)
        for (int64_t c = 0; c < n_classes; c++) {
            double slope = stiffness_at(fit, j, c) * point[j * n_classes + c] * step +
                           scale * (fit->gradient[j * fit->width + c] - centre * totals[c]);
            squared_length += slope * slope;
            out[j * n_classes + c] = slope * step;
        }
    }
    for (int64_t c = 0; c < n_classes; c++) {
        double intercept = point[last * n_classes + c] * fit->steps[last];
        out[last * n_classes + c] =
            (stiffness_at(fit, last, c) * intercept + totals[c]) * fit->steps[last];
    }
    return squared_length / 2;
}

/* The trace keeps each new lowest cost. When it is full, the last gives way. */
static void record(joint_fit *fit, double cost, double gap) {
    csfm_trace *trace = fit->trace;
    if (trace->n_costs > 0 && !(cost < trace->costs[trace->n_costs - 1]))
        return;
    trace->n_costs = csfm_min(trace->n_costs, CSFM_MAX_ITERATIONS) + 1;
    trace->costs[trace->n_costs - 1] = cost;
    fit->gap = gap;
}

static csfm_status evaluate(csfm_context *ctx, void *data, const double *point, double *cost,
                            double *gradient) {
    joint_fit *fit = data;
    csfm_loop loss_loop = fit->loop;
    loss_loop.n_sums = 1 + fit->problem->n_classes;
    *cost = set_weights(fit, point);
    if (csfm_parallel_sum(ctx, loss_loop, add_losses, fit, fit->sums))
        return csfm_failure(ctx);
    *cost += fit->sums[0] + weigh_balance(fit);
    if (csfm_parallel_sum(ctx, fit->loop, add_gradient, fit, fit->gradient))
        return csfm_failure(ctx);
    record(fit, *cost, chain_gradient(fit, point, gradient));
    return CSFM_OK;
}

/* Each step is one over the root of the cost's likely curvature along that column. */
static void precondition(joint_fit *fit, const double *variances) {
    double total_cost = fit->problem->balance_cost / 2;
    for (int64_t i = 0; i < fit->features->rows.n_rows; i++)
        total_cost += fit->problem->costs[i];
    double curvature = CURVATURE * total_cost / (double)fit->problem->n_classes;
    const double *scale = fit->features->scale;
    for (int64_t j = 0; j <= fit->n_columns; j++) {
        double variance = j < fit->n_columns ? variances[j] * scale[j] * scale[j] : 1, penalty = 0;
        for (int64_t c = 0; c < fit->problem->n_classes; c++)
            penalty += stiffness_at(fit, j, c) / (double)fit->problem->n_classes;
        fit->steps[j] = 1 / sqrt(penalty + curvature * variance + 1e-150);
    }
}

/* The factor from row j of the point to the caller's weights. */
static double to_weights(const joint_fit *fit, int64_t j) {
    return fit->steps[j] * (j < fit->n_columns ? fit->features->scale[j] : 1);
}

static void descend(csfm_context *ctx, joint_fit *fit, csfm_lbfgs_limits limits, double *point,
                    double *weights) {
    int64_t n_classes = fit->problem->n_classes, size = (fit->n_columns + 1) * n_classes;
    for (int64_t j = 0, at = 0; j <= fit->n_columns; j++)
        for (int64_t c = 0; c < n_classes; c++, at++)
            point[at] = to_weights(fit, j) > 0 ? weights[at] / to_weights(fit, j) : 0;
    csfm_lbfgs_result result;
    if (csfm_lbfgs(ctx, evaluate, fit, size, limits, point, &result))
        return;
    for (int64_t j = 0, at = 0; j <= fit->n_columns; j++)
        for (int64_t c = 0; c < n_classes; c++, at++)
            weights[at] = point[at] * to_weights(fit, j);
    fit->trace->stop = result.converged ? CSFM_COST_SETTLED : CSFM_ITERATIONS_USED;
    fit->trace->n_problems = 1;
    fit->trace->n_steps = result.n_evaluations;
}

csfm_status csfm_fit_joint(csfm_context *ctx, const csfm_features *features,
                           const double *variances, const csfm_joint_problem *problem,
                           csfm_lbfgs_limits limits, double *weights, csfm_trace *trace,
                           double *gap) {
    const csfm_rows *rows = &features->rows;
    bool is_sparse = csfm_is_sparse(rows);
    joint_fit fit = {features, problem, CSFM_PICK(ctx, csfm_joint_kernels), rows->n_columns,
                     .trace = trace};
    fit.width = csfm_groups(problem->n_classes, fit.vector->lanes) * fit.vector->lanes;
    int64_t n_entries =
        is_sparse ? csfm_row_start(rows, rows->n_rows) : rows->n_rows * rows->n_columns;
    fit.loop = tile_loop(rows->n_rows, rows->n_columns, n_entries, is_sparse, fit.width);
    *trace = (csfm_trace){0};

    csfm_arena arena = {0};
    carve(&fit, &arena, problem->n_classes);
    if (!(arena = (csfm_arena){csfm_alloc(ctx, arena.used, 1), 0}).start)
        return csfm_failure(ctx);
    double *point = carve(&fit, &arena, problem->n_classes);
    precondition(&fit, variances);
    descend(ctx, &fit, limits, point, weights);
    *gap = fit.gap;
    csfm_free(ctx, arena.start);
    return csfm_failure(ctx);
}

int64_t csfm_joint_bytes(int64_t n_rows, int64_t n_columns, int64_t n_entries, bool is_sparse,
                         int64_t n_classes) {
    int64_t width = csfm_groups(n_classes, CSFM_MAX_DOUBLE_LANES) * CSFM_MAX_DOUBLE_LANES;
    joint_fit fit = {.n_columns = n_columns,
                     .loop = tile_loop(n_rows, n_columns, n_entries, is_sparse, width)};
    csfm_arena arena = {0};
    carve(&fit, &arena, n_classes);
    /* Narrower vectors make shorter sums, of which a loop then keeps more, within this bound. */
    int64_t partials = csfm_min(csfm_groups(fit.loop.n_items, fit.loop.grain) * fit.loop.n_sums * 8,
                                CSFM_PARTIAL_BYTES);
    return arena.used + csfm_loop_bytes(fit.loop) + partials / 2 +
           CSFM_LBFGS_VECTORS * (n_columns + 1) * n_classes * (int64_t)sizeof(double);
}
