#include "ensemble/term.h"
#include "runtime/parallel.h"

#include <math.h>
#include <string.h>

enum { ROWS_A_GRAIN = 2048, ROWS_A_MIXTURE_BLOCK = 4096 };

typedef struct {
    const csfm_projection *projection;
    const float *rows;
    float *points;
} shifting;

static void shift_range(void *data, int64_t begin, int64_t end, double *sums, void *scratch) {
    (void)sums, (void)scratch;
    const shifting *job = data;
    int64_t n_axes = job->projection->n_axes;
    for (int64_t row = begin; row < end; row++) {
        float *point = job->points + row * n_axes, norm = 1e-30f;
        for (int64_t j = 0; job->projection->is_diagonal && j < n_axes; j++)
            point[j] = job->rows[row * n_axes + j] * job->projection->axes[j];
        for (int64_t j = 0; j < n_axes; j++)
            point[j] += job->projection->origin[j];
        if (!job->projection->is_unit)
            continue;
        for (int64_t j = 0; j < n_axes; j++)
            norm += point[j] * point[j];
        float scale = 1 / sqrtf(norm);
        for (int64_t j = 0; j < n_axes; j++)
            point[j] *= scale;
    }
}

csfm_status csfm_project(csfm_context *ctx, const csfm_projection *projection,
                         const csfm_matrix *rows, float *points) {
    if (!projection->is_diagonal)
        csfm_multiply(ctx, rows, projection->axes, projection->n_axes, points);
    csfm_loop loop = {.n_items = rows->n_rows, .grain = ROWS_A_GRAIN};
    return csfm_parallel_sum(ctx, loop, shift_range, &(shifting){projection, rows->values, points},
                             NULL);
}

static csfm_neighbours new_lists(csfm_context *ctx, int64_t n_rows, int64_t k) {
    return (csfm_neighbours){n_rows, k, csfm_alloc_dirty(ctx, n_rows, k * 4),
                             csfm_alloc_dirty(ctx, n_rows, k * 4)};
}

static void free_lists(csfm_context *ctx, csfm_neighbours lists) {
    csfm_free(ctx, lists.numbers);
    csfm_free(ctx, lists.distances);
}

static void sum_cell(csfm_context *ctx, const csfm_term *term, int64_t cell, csfm_points queries,
                     float *scores) {
    const int32_t *start = term->index.cell_starts + cell;
    csfm_points points = csfm_dense_rows(&term->index.points);
    csfm_compare_and_sum(ctx, term->kernel, queries,
                         csfm_some_points(points, start[0], start[1] - start[0]),
                         term->values + start[0] * term->n_classes, term->n_classes, scores);
}

static void sum_kernels(csfm_context *ctx, const csfm_term *term, csfm_points queries,
                        float *scores) {
    int64_t n = queries.n_rows, d = queries.n_columns, n_cells = term->index.centres.n_rows;
    if (n_cells == 1) {
        sum_cell(ctx, term, 0, queries, scores);
        return;
    }
    csfm_neighbours cells = new_lists(ctx, n, 1);
    int32_t *order = csfm_alloc_dirty(ctx, n + n_cells + 1, sizeof(int32_t));
    float *gathered = csfm_alloc_dirty(ctx, n, (d + term->n_classes) * (int64_t)sizeof(float));
    if (!csfm_failure(ctx) && !csfm_search_all(ctx, term->index.centres, queries, &cells)) {
        int32_t *starts = order + n;
        float *sums = gathered + n * d;
        csfm_group_by_key(cells.numbers, n, 1, n_cells, starts, order);
        for (int64_t at = 0; at < starts[n_cells]; at++)
            memcpy(gathered + at * d, queries.values + order[at] * d, (size_t)d * sizeof(float));
        for (int64_t cell = 0; cell < n_cells; cell++) {
            int64_t first = starts[cell], count = starts[cell + 1] - first;
            sum_cell(ctx, term, cell, csfm_points_at(gathered + first * d, count, d),
                     sums + first * term->n_classes);
        }
        for (int64_t at = 0; at < starts[n_cells]; at++)
            memcpy(scores + order[at] * term->n_classes, sums + at * term->n_classes,
                   (size_t)term->n_classes * sizeof(float));
    }
    free_lists(ctx, cells);
    csfm_free(ctx, order);
    csfm_free(ctx, gathered);
}

static void average_neighbours(csfm_context *ctx, const csfm_term *term, const csfm_matrix *points,
                               float *scores) {
    csfm_neighbours lists = new_lists(ctx, points->n_rows, term->n_neighbours);
    if (!csfm_failure(ctx) && !csfm_search(ctx, &term->index, points, &lists))
        csfm_average_neighbours(ctx, &lists, term->values, term->n_classes, scores);
    free_lists(ctx, lists);
}

/* Adds one mixture's share for at most a block of points, given its components' values. */
static void add_mixture(csfm_context *ctx, const csfm_term *term, const csfm_gmm *mixture,
                        const float *values, csfm_points points, float *scores) {
    int64_t n = points.n_rows, k = mixture->n_components, n_classes = term->n_classes;
    csfm_gmm_data data = {
        {n, points.n_columns, points.values, true, points.n_columns, .column_stride = 1},
        term->center,
        term->inverse_scale};
    double *posterior = csfm_alloc_dirty(ctx, n, (2 * k + 1) * (int64_t)sizeof(double));
    bool is_found = posterior && !csfm_gmm_posterior(ctx, &data, mixture, posterior,
                                                     posterior + n * k, posterior + 2 * n * k);
    for (int64_t row = 0; is_found && row < n; row++) {
        double *roots = posterior + row * k, total = 0;
        /* Diagonal mixtures are too sure of themselves. The constant avoids subnormal numbers. */
        for (int64_t j = 0; j < k; j++)
            total += roots[j] = sqrt(roots[j] + 1e-18);
        for (int64_t j = 0; j < k; j++) {
            float share = (float)(roots[j] / total);
            for (int64_t c = 0; c < n_classes; c++)
                scores[row * n_classes + c] += share * values[j * n_classes + c];
        }
    }
    csfm_free(ctx, posterior);
}

static void sum_mixtures(csfm_context *ctx, const csfm_term *term, csfm_points points,
                         float *scores) {
    for (int64_t first = 0; first < points.n_rows; first += ROWS_A_MIXTURE_BLOCK) {
        int64_t count = csfm_min(ROWS_A_MIXTURE_BLOCK, points.n_rows - first);
        const float *values = term->values;
        for (int64_t m = 0; m < term->n_mixtures && !csfm_failure(ctx); m++) {
            add_mixture(ctx, term, term->mixtures + m, values,
                        csfm_some_points(points, first, count), scores + first * term->n_classes);
            values += term->mixtures[m].n_components * term->n_classes;
        }
    }
}

/* Writes the scores over zeros. */
static void evaluate(csfm_context *ctx, const csfm_term *term, const csfm_matrix *rows,
                     const csfm_matrix *points, float *scores) {
    switch (term->kind) {
    case CSFM_LINEAR_TERM:
        memcpy(scores, points->values, (size_t)(rows->n_rows * term->n_classes) * sizeof(float));
        break;
    case CSFM_KERNEL_TERM:
        sum_kernels(ctx, term, csfm_dense_rows(points), scores);
        break;
    case CSFM_NEIGHBOUR_TERM:
        average_neighbours(ctx, term, points, scores);
        break;
    case CSFM_MIXTURE_TERM:
        sum_mixtures(ctx, term, csfm_dense_rows(points), scores);
        break;
    case CSFM_TREE_TERM:
        csfm_sum_trees(
            ctx,
            &(csfm_trees){term->nodes, term->roots, term->n_trees, term->values, term->n_classes},
            rows, points->values, term->projection.n_axes, scores);
    }
}

csfm_status csfm_evaluate_term(csfm_context *ctx, const csfm_term *term, const csfm_matrix *rows,
                               float *scores) {
    int64_t n = rows->n_rows, n_axes = term->projection.n_axes;
    float *projected = csfm_alloc_dirty(ctx, n, n_axes * (int64_t)sizeof(float));
    csfm_matrix points = n_axes ? (csfm_matrix){n, n_axes, .values = projected} : *rows;
    memset(scores, 0, (size_t)(n * term->n_classes) * sizeof(float));
    if (n_axes && !csfm_failure(ctx))
        csfm_project(ctx, &term->projection, rows, projected);
    if (!csfm_failure(ctx))
        evaluate(ctx, term, rows, &points, scores);
    csfm_free(ctx, projected);
    return csfm_failure(ctx);
}
