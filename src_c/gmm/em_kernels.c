#include "gmm/em_kernels.h"
#include "runtime/simd_math.h"

/* Vectors of rows in flight, to hide the latency of each sum; and the most components whose two
 * moments fit in 16 registers. */
enum { DEPTH = 4, MAX_MOMENTS = 6, TILE_VECTORS = CSFM_TILE / VD_LANES };

/* log P(x, k) for `group` components from k, on DEPTH vectors of rows from i. */
ALWAYS_INLINE void log_joint(csfm_gmm_tile *restrict tile, const csfm_gmm_density *density,
                             int64_t k, const int group, int64_t i, double *out) {
    const int64_t width = density->width;
    const double *slopes = density->slopes + k * width, *offsets = density->offsets + k * width;
    vd sums[2][DEPTH] = {0};
    for (int64_t j = 0; j < tile->n_columns; j++) {
        csfm_gmm_prefetch(tile);
        const vd *x = (const vd *)(tile->by_column + j * CSFM_TILE + i);
        for (int g = 0; g < group; g++)
            for (int v = 0; v < DEPTH; v++) {
                vd r = x[v] * slopes[g * width + j] + offsets[g * width + j];
                sums[g][v] += r * r;
            }
    }
    for (int g = 0; g < group; g++)
        for (int v = 0; v < DEPTH; v++)
            vd_store(out + (k + g) * CSFM_TILE + i + v * VD_LANES,
                     density->constants[k + g] - sums[g][v]);
}

/* Each step is a loop of its own over the lanes, so that its long chains overlap. */
static void normalise(int64_t n_components, int64_t n_vectors, vd (*posterior)[TILE_VECTORS],
                      vd (*logs)[TILE_VECTORS], vd *log_likelihoods) {
    vd top[TILE_VECTORS], total[TILE_VECTORS];
    for (int64_t v = 0; v < n_vectors; v++) {
        top[v] = logs[0][v];
        total[v] = vd_splat(0);
    }
    for (int64_t k = 1; k < n_components; k++)
        for (int64_t v = 0; v < n_vectors; v++)
            top[v] = vd_max(top[v], logs[k][v]);
    for (int64_t k = 0; k < n_components; k++)
        for (int64_t v = 0; v < n_vectors; v++) {
            vd relative = logs[k][v] - top[v];
            /* Negligible weights become 0, to keep later products clear of subnormal numbers. */
            total[v] += posterior[k][v] = vd_select(relative < -80, vd_splat(0), vd_exp(relative));
        }
    for (int64_t v = 0; v < n_vectors; v++) {
        log_likelihoods[v] = top[v] + vd_log(total[v]);
        total[v] = 1 / total[v];
    }
    for (int64_t k = 0; k < n_components; k++)
        for (int64_t v = 0; v < n_vectors; v++) {
            posterior[k][v] *= total[v];
            logs[k][v] -= log_likelihoods[v];
        }
}

static void expect(csfm_gmm_tile *shared, const csfm_gmm_density *density, double *posterior,
                   double *log_posterior, double *log_likelihoods) {
    csfm_gmm_tile tile = *shared;
    for (int64_t i = 0; i < tile.n_lanes; i += DEPTH * VD_LANES) {
        int64_t k = 0;
        for (; k + 2 <= density->n_components; k += 2)
            log_joint(&tile, density, k, 2, i, log_posterior);
        if (k < density->n_components)
            log_joint(&tile, density, k, 1, i, log_posterior);
    }
    shared->ahead = tile.ahead;
    normalise(density->n_components, tile.n_lanes / VD_LANES, (void *)posterior,
              (void *)log_posterior, (vd *)log_likelihoods);
}

/* The weighted sums of x and x^2 for `group` components, on the vector of columns at j. */
ALWAYS_INLINE void add_moments(const csfm_gmm_tile *tile, const double *weights, const int group,
                               int64_t j, double *out) {
    vd first[MAX_MOMENTS] = {0}, second[MAX_MOMENTS] = {0};
    for (int64_t i = 0; i < tile->count; i++) {
        vd x = vd_load(tile->by_row + i * tile->width + j), square = x * x;
        for (int k = 0; k < group; k++) {
            first[k] += weights[k * CSFM_TILE + i] * x;
            second[k] += weights[k * CSFM_TILE + i] * square;
        }
    }
    for (int k = 0; k < group; k++) {
        *(vd *)(out + 2 * k * tile->width + j) += first[k];
        *(vd *)(out + (2 * k + 1) * tile->width + j) += second[k];
    }
}

static void add_statistics(const csfm_gmm_tile *shared, const double *weights, int64_t n_components,
                           double *statistics) {
    const csfm_gmm_tile tile = *shared;
    /* Groups of about one size, since a small one is as slow as one of four. */
    int64_t size = csfm_groups(n_components, csfm_groups(n_components, MAX_MOMENTS));
    for (int64_t j = 0; j < tile.n_columns; j += VD_LANES)
        for (int64_t k = 0; k < n_components; k += size)
#pragma GCC unroll 6
            for (int group = 1; group <= MAX_MOMENTS; group++)
                if (group == csfm_min(size, n_components - k))
                    add_moments(&tile, weights + k * CSFM_TILE, group, j,
                                statistics + 2 * k * tile.width);
    double *counts = statistics + 2 * n_components * tile.width;
    for (int64_t k = 0; k <= n_components; k++)
        counts[k] += csfm_sum_lanes(weights + k * CSFM_TILE, tile.count);
}

CSFM_DEFINE_KERNELS(csfm_gmm_em_kernels) = {expect, add_statistics};
