#include "qp/newton.h"
#include "qp/heavy_rows.h"
#include "qp/newton_kernels.h"
#include "qp/newton_step.h"
#include "runtime/parallel.h"

#include <string.h>

enum { MAX_PASSES = 400, SAMPLE_TILES = 128, CURVED_PER_COLUMN = 200 };

/* One problem's progress. A point is w on the scaled columns, then the intercept. */
typedef struct {
    const csfm_qp *problem;
    csfm_solution *solution;
    double *point, *step, *sums;
    double heavy_duals[CSFM_MAX_HEAVY];
    double width, damping;
    /* The line search: point is `fraction` of `step` from where the rounded objective was `base`.
     */
    double base, slope, fraction;
    bool is_done;
} search;

typedef struct {
    csfm_context *ctx;
    const csfm_features *features;
    int64_t size, stride, n_sums; /* of a point; padded; of one problem */
    int64_t spacing;              /* a pass reads one tile in so many */
    search *searches;
    int64_t count;
    csfm_heavy_rows heavy;
    double *totals;
} batch;

static void set_shares(const batch *job, csfm_tile *tile) {
    for (int64_t i = 0; i < CSFM_TILE; i++)
        tile->share[i] = i < tile->count ? (double)job->spacing : 0;
    for (int64_t k = 0; k < job->heavy.count; k++)
        if ((uint64_t)(job->heavy.rows[k] - tile->first) < CSFM_TILE)
            tile->share[job->heavy.rows[k] - tile->first] = 0;
}

static int64_t tiles_in_pass(const batch *job) {
    return csfm_groups(job->features->rows.n_rows, CSFM_TILE * job->spacing);
}

static void lay_out(batch *job, int64_t n_columns) {
    job->size = n_columns + 1;
    job->stride = csfm_groups(job->size, CSFM_MAX_DOUBLE_LANES) * CSFM_MAX_DOUBLE_LANES;
    job->n_sums = CSFM_FIRST_VECTOR + (1 + job->size) * job->stride;
}

static int64_t tile_bytes(const batch *job) {
    return (CSFM_TILE + 1) * job->stride * (int64_t)sizeof(double);
}

static void add_tiles(void *data, int64_t begin, int64_t end, double *sums, void *scratch) {
    const batch *job = data;
    const csfm_newton_kernels *vector = CSFM_PICK(job->ctx, csfm_newton_kernels);
    csfm_tile tile = {.size = job->size, .stride = job->stride, .columns = scratch};
    tile.row = tile.columns + job->stride * CSFM_TILE;
    tile.max_curved = 2 + CURVED_PER_COLUMN * job->size / tiles_in_pass(job);
    for (int64_t index = begin; index < end; index++) {
        tile.first = index * job->spacing * CSFM_TILE;
        tile.count = csfm_min(CSFM_TILE, job->features->rows.n_rows - tile.first);
        set_shares(job, &tile);
        vector->load(job->features, &tile);
        double *search_sums = sums;
        for (const search *s = job->searches; s < job->searches + job->count; s++) {
            if (s->is_done)
                continue;
            vector->add(&tile, s->problem, s->point, s->width, s->solution->values, search_sums);
            search_sums += job->n_sums;
        }
    }
}

/* Fills the sums of every unfinished search. False if there are none, or on failure. */
static bool pass_over_rows(batch *job) {
    csfm_loop loop = {.n_items = tiles_in_pass(job),
                      .grain = csfm_max(16, csfm_min(tiles_in_pass(job) / 32, 256)),
                      .scratch_bytes = tile_bytes(job)};
    for (search *s = job->searches; s < job->searches + job->count; s++) {
        s->sums = job->totals + loop.n_sums;
        loop.n_sums += s->is_done ? 0 : job->n_sums;
    }
    return loop.n_sums && csfm_parallel_sum(job->ctx, loop, add_tiles, job, job->totals) == CSFM_OK;
}

/* Records the point in the solution, and returns its rounded objective. */
static double record_point(const batch *job, search *s) {
    csfm_solution *solution = s->solution;
    solution->squared_norm = 0;
    for (int64_t j = 0; j < job->size - 1; j++) {
        solution->weights[j] = s->point[j] * job->features->scale[j];
        solution->squared_norm += s->point[j] * s->point[j];
    }
    double exact_part = solution->squared_norm / 2;
    for (int64_t k = 0; k < job->heavy.count; k++) {
        double value = 0;
        for (int64_t j = 0; j < job->size; j++)
            value += job->heavy.points[k * job->stride + j] * s->point[j];
        solution->values[job->heavy.rows[k]] = value;
        exact_part += csfm_row_loss(csfm_box_at(s->problem, job->heavy.rows[k]), value);
    }
    solution->intercept = s->point[job->size - 1];
    solution->objective = exact_part + s->sums[CSFM_LOSS];
    solution->smoothing = s->width;
    solution->n_steps++;
    return exact_part + s->sums[CSFM_ROUNDED_LOSS];
}

/* Finds the next step, and with it the duality gap at the present point. */
static void plan_step(const batch *job, search *s) {
    int64_t last = job->size - 1;
    bool is_fixed = s->problem->intercept_is_fixed;
    csfm_newton_step model = {.size = job->size - is_fixed, .step = s->step};
    model.gradient = s->sums + CSFM_FIRST_VECTOR;
    model.hessian = model.gradient + job->stride;
    for (int64_t j = 0; j <= last; j++) {
        model.gradient[j] = (j < last ? s->point[j] : 0) - model.gradient[j];
        model.hessian[j * job->stride + j] += j < last ? 1 : s->damping;
    }
    csfm_take_newton_step(s->problem, &job->heavy, s->solution->values, s->heavy_duals, &model);
    s->slope = model.slope;

    /* While sum B is not 0 the gap understates the error by that sum x the intercept's error. */
    double gap =
        is_fixed ? 0 : fabs(model.gradient[last]) * csfm_lesser(1, 100 * fabs(s->step[last]));
    for (int64_t j = 0; j < last; j++)
        gap += model.gradient[j] * model.gradient[j] / 2;
    s->solution->gap = csfm_greater(0, gap + model.heavy_gap + s->sums[CSFM_ROUNDING_GAP]);
}

static void move_to_fraction(const batch *job, search *s, double fraction) {
    for (int64_t j = 0; j < job->size; j++)
        s->point[j] += (fraction - s->fraction) * s->step[j];
    s->fraction = fraction;
}

/* After a pass: backs off from a step that went too far, or stops, or takes the next one. */
static void advance(const batch *job, search *s) {
    double rounded = record_point(job, s), expected = s->fraction * s->slope;
    if (rounded > s->base + 1e-3 * expected + 1e-12 * fabs(rounded) && s->fraction > 1e-12) {
        double least_of_parabola = -expected / (2 * (rounded - s->base - expected));
        move_to_fraction(job, s, s->fraction * csfm_clip(least_of_parabola, 0.1, 0.5));
        return;
    }
    plan_step(job, s);
    double target = s->problem->relative_gap * s->solution->objective;
    double rounding_gap = s->sums[CSFM_ROUNDING_GAP];
    s->is_done = !(s->solution->gap > target);
    s->base = rounded;
    s->fraction = 0;
    if (s->is_done)
        return;
    move_to_fraction(job, s, 1);
    /* Narrower rounding only lowers the objective, so `base` stays a fair bar for the step. */
    if (rounding_gap > target / 2 && -s->slope < rounding_gap)
        s->width *= csfm_clip(sqrt(target / 4 / rounding_gap), 0.25, 0.7);
}

static void run_passes(batch *job, int64_t spacing, int max_passes) {
    job->spacing = spacing;
    for (search *s = job->searches; s < job->searches + job->count; s++) {
        s->base = INFINITY;
        s->is_done = false;
    }
    for (int pass = 0; pass < max_passes && pass_over_rows(job); pass++)
        for (search *s = job->searches; s < job->searches + job->count; s++)
            if (!s->is_done)
                advance(job, s);
}

static bool read_heavy_rows(batch *job) {
    csfm_heavy_rows *heavy = &job->heavy;
    heavy->stride = job->stride;
    if (!(heavy->points = csfm_alloc(job->ctx, 2 * heavy->count * job->stride, sizeof(double))))
        return false;
    heavy->whitened = heavy->points + heavy->count * job->stride;
    for (int64_t k = 0; k < heavy->count; k++) {
        double *point = heavy->points + k * job->stride;
        csfm_read_row(&job->features->rows, heavy->rows[k], point);
        for (int64_t j = 0; j < job->size - 1; j++)
            point[j] = (point[j] - job->features->centre[j]) * job->features->scale[j];
        point[job->size - 1] = 1;
    }
    return true;
}

static void begin_search(const batch *job, search *s, double total_weight) {
    const csfm_qp *problem = s->problem;
    const csfm_solution *earlier = s->solution;
    for (int64_t j = 0; j < job->size - 1; j++)
        s->point[j] = job->features->scale[j] ? earlier->weights[j] / job->features->scale[j] : 0;
    s->point[job->size - 1] = problem->intercept_is_fixed ? problem->intercept : earlier->intercept;
    s->width = earlier->is_warm ? csfm_greater(earlier->smoothing, 0.02) : 2.5;
    /* The intercept has no curvature of its own while no row is near a margin. */
    s->damping = 1e-3 * total_weight * csfm_greater(problem->a_scale, problem->b_scale) + 1e-150;
}

static void solve_batch(batch *job, const csfm_qp *problems, csfm_solution *solutions,
                        double *points) {
    int64_t n = job->features->rows.n_rows;
    double total_weight = csfm_find_heavy_rows(job->ctx, problems, n, &job->heavy);
    if (csfm_failure(job->ctx) || !read_heavy_rows(job))
        return;
    for (int64_t k = 0; k < job->count; k++) {
        search *s = &job->searches[k];
        *s = (search){.problem = &problems[k], .solution = &solutions[k]};
        s->point = points + 2 * k * job->stride;
        s->step = s->point + job->stride;
        begin_search(job, s, total_weight);
    }
    int64_t spacing = n / (SAMPLE_TILES * CSFM_TILE);
    if (spacing >= 4 && !solutions->is_warm) {
        run_passes(job, spacing, 30);
        for (search *s = job->searches; s < job->searches + job->count; s++)
            s->width = csfm_greater(s->width, 0.02);
    }
    run_passes(job, 1, MAX_PASSES);
    for (int64_t k = 0; k < job->count; k++)
        solutions[k].hit_cap = !job->searches[k].is_done;
}

static void solve(csfm_context *ctx, csfm_solver *solver, const csfm_qp *problems,
                  csfm_solution *solutions, int64_t count) {
    for (int64_t k = 0; k < count; k++)
        if (problems[k].coupled)
            csfm_fail(ctx, CSFM_BAD_ARGUMENT);
    batch job = {.ctx = ctx, .features = &((csfm_newton *)solver)->features, .count = count};
    lay_out(&job, solver->n_weights);
    job.searches = csfm_alloc(ctx, count, sizeof(search));
    job.totals = csfm_alloc(ctx, count * job.n_sums, sizeof(double));
    double *points = csfm_alloc(ctx, 2 * count * job.stride, sizeof(double));
    if (count > 0 && !csfm_failure(ctx))
        solve_batch(&job, problems, solutions, points);
    csfm_free(ctx, job.heavy.points);
    csfm_free(ctx, job.searches);
    csfm_free(ctx, job.totals);
    csfm_free(ctx, points);
}

void csfm_newton_init(csfm_newton *newton, csfm_features features) {
    csfm_solver solver = {
        .n_rows = features.rows.n_rows, .n_weights = features.rows.n_columns, .solve = solve};
    *newton = (csfm_newton){solver, features};
}

int64_t csfm_newton_bytes(int64_t n_columns, int64_t n_problems, int n_threads) {
    batch job;
    lay_out(&job, n_columns);
    int64_t sums = n_problems * job.n_sums * (int64_t)sizeof(double);
    int64_t partials = csfm_min(csfm_max(4 * sums, CSFM_PARTIAL_BYTES), CSFM_MAX_PARTIALS * sums);
    int64_t points = 2 * (n_problems + CSFM_MAX_HEAVY) * job.stride * (int64_t)sizeof(double);
    return n_problems * (int64_t)sizeof(search) + sums + partials + points +
           n_threads * tile_bytes(&job);
}
