#include "gmm/map_kernels.h"

#include <math.h>
#include <string.h>

csfm_gmm_block csfm_gmm_residual_blocks(const csfm_gmm *model, int64_t n_columns,
                                        csfm_gmm_lengths lengths, double *storage) {
    int64_t width = csfm_gmm_width(n_columns);
    double *slopes = storage, *offsets = storage + model->n_components * width;
    for (int64_t k = 0; k < model->n_components; k++)
        for (int64_t at = k * width; at < k * width + n_columns; at++) {
            slopes[at] = 1 / sqrt(model->variances[at]);
            offsets[at] = -model->means[at] * slopes[at];
        }
    return (csfm_gmm_block){slopes,
                            offsets,
                            .clip = 3,
                            .bias = lengths.bias,
                            .linear = lengths.residuals / sqrt((double)n_columns),
                            .quadratic = lengths.squares / sqrt(2 * (double)n_columns),
                            .square_mean = 1};
}

/* In u, the shared block is [bias, x] and each component's is [bias, r, r^2, log a]. */
static int64_t shared_size(const csfm_gmm_map *map) {
    return map->log_posterior ? 0 : 1 + map->data.rows.n_columns;
}

static int64_t block_size(const csfm_gmm_map *map) {
    return 1 + 2 * map->data.rows.n_columns + (map->log_posterior != NULL);
}

static csfm_gmm_block shared_block(const csfm_gmm_map *map) {
    return (csfm_gmm_block){.bias = map->blocks.bias, .linear = map->blocks.linear};
}

static csfm_gmm_block block_of(const csfm_gmm_map *map, int64_t k) {
    return csfm_gmm_block_of(map->blocks, map->data.rows.n_columns, k);
}

static double log_posterior_at(const csfm_gmm_map *map, int64_t row, int64_t k) {
    return map->log_posterior[row * map->base.n_draws + k];
}

static void map_margins(const csfm_feature_map *features, csfm_tile *tile, const double *u) {
    const csfm_gmm_map *map = (const csfm_gmm_map *)features;
    const csfm_gmm_map_kernels *kernels = CSFM_PICK(tile->ctx, csfm_gmm_map_kernels);
    int64_t n_outputs = tile->n_outputs;
    csfm_gmm_tile rows = csfm_gmm_tile_at(map->data.rows.n_columns, tile->count, tile->scratch);
    CSFM_PICK(tile->ctx, csfm_gmm_tile_kernels)->load(&map->data, tile->rows, 0, &rows);

    /* The shared part goes to the first draw, and the others start from a copy of it. */
    size_t draw_bytes = (size_t)(n_outputs * CSFM_TILE) * sizeof(double);
    memset(tile->margins, 0, draw_bytes);
    if (shared_size(map) > 0)
        kernels->margins(&rows, shared_block(map), NULL, u, n_outputs, tile->margins);
    for (int64_t k = features->n_draws - 1; k >= 0; k--) {
        double *margins = tile->margins + k * n_outputs * CSFM_TILE;
        const double *of_block = u + (shared_size(map) + k * block_size(map)) * n_outputs;
        if (k > 0)
            memcpy(margins, tile->margins, draw_bytes);
        kernels->margins(&rows, block_of(map, k), NULL, of_block, n_outputs, margins);
        const double *last = of_block + (block_size(map) - 1) * n_outputs;
        for (int64_t c = 0; map->log_posterior && c < n_outputs; c++)
            for (int64_t i = 0; i < tile->count; i++)
                margins[c * CSFM_TILE + i] += last[c] * log_posterior_at(map, tile->rows[i], k);
    }
}

static void map_accumulate(const csfm_feature_map *features, csfm_tile *tile, double *gradient) {
    const csfm_gmm_map *map = (const csfm_gmm_map *)features;
    const csfm_gmm_map_kernels *kernels = CSFM_PICK(tile->ctx, csfm_gmm_map_kernels);
    int64_t n_outputs = tile->n_outputs;
    csfm_gmm_tile rows = csfm_gmm_tile_at(map->data.rows.n_columns, tile->count, tile->scratch);

    /* The first draw's coefficients, once used, collect the sum that the shared block needs. */
    double *summed = tile->margins;
    for (int64_t k = 0; k < features->n_draws; k++) {
        const double *coefficients = tile->margins + k * n_outputs * CSFM_TILE;
        double *of_block = gradient + (shared_size(map) + k * block_size(map)) * n_outputs;
        kernels->accumulate(&rows, block_of(map, k), NULL, coefficients, n_outputs, of_block);
        double *last = of_block + (block_size(map) - 1) * n_outputs;
        for (int64_t c = 0; map->log_posterior && c < n_outputs; c++)
            for (int64_t i = 0; i < tile->count; i++)
                last[c] +=
                    coefficients[c * CSFM_TILE + i] * log_posterior_at(map, tile->rows[i], k);
        for (int64_t at = 0; k > 0 && at < n_outputs * CSFM_TILE; at++)
            summed[at] += coefficients[at];
    }
    if (shared_size(map) > 0)
        kernels->accumulate(&rows, shared_block(map), NULL, summed, n_outputs, gradient);
}

typedef struct {
    csfm_context *ctx;
    const csfm_gmm_map *map;
    double *inverse_norms;
} norm_pass;

static void measure_rows(void *data, int64_t begin, int64_t end, double *sums, void *scratch) {
    (void)sums;
    const norm_pass *pass = data;
    const csfm_gmm_map *map = pass->map;
    const csfm_gmm_map_kernels *kernels = CSFM_PICK(pass->ctx, csfm_gmm_map_kernels);
    for (; begin < end; begin += CSFM_TILE) {
        _Alignas(64) double shared[CSFM_TILE] = {0}, squares[CSFM_TILE];
        csfm_gmm_tile rows =
            csfm_gmm_tile_at(map->data.rows.n_columns, csfm_min(CSFM_TILE, end - begin), scratch);
        CSFM_PICK(pass->ctx, csfm_gmm_tile_kernels)->load(&map->data, NULL, begin, &rows);
        if (shared_size(map) > 0)
            kernels->squared_norms(&rows, shared_block(map), NULL, shared);
        for (int64_t k = 0; k < map->base.n_draws; k++) {
            memcpy(squares, shared, sizeof squares);
            kernels->squared_norms(&rows, block_of(map, k), NULL, squares);
            for (int64_t i = 0; i < rows.count; i++) {
                double last = map->log_posterior ? log_posterior_at(map, begin + i, k) : 0;
                pass->inverse_norms[(begin + i) * map->base.n_draws + k] =
                    1 / sqrt(squares[i] + last * last);
            }
        }
    }
}

csfm_status csfm_gmm_map_init(csfm_context *ctx, csfm_gmm_map *map, double *inverse_norms) {
    csfm_feature_map *base = &map->base;
    base->n_rows = map->data.rows.n_rows;
    base->entries_per_row = base->n_features = shared_size(map) + base->n_draws * block_size(map);
    base->inverse_norms = inverse_norms;
    base->scratch_bytes = csfm_gmm_tile_bytes(map->data.rows.n_columns);
    base->margins = map_margins;
    base->accumulate = map_accumulate;
    norm_pass pass = {ctx, map, inverse_norms};
    csfm_loop loop = {base->n_rows, 2 * CSFM_TILE, 0, base->scratch_bytes};
    return csfm_parallel_sum(ctx, loop, measure_rows, &pass, NULL);
}
