#include "gmm/em_kernels.h"
#include "runtime/simd_math.h"

/* Vectors of rows in flight, to hide the latency of each sum; and the most components whose two
 * moments fit in 16 registers. */
enum { DEPTH = 4, MAX_MOMENTS = 6, TILE_VECTORS = CSFM_TILE / VD_LANES };

enum { MIN_SPARSE_COLUMNS = 32, SAMPLED_ROWS = 8 };

/* A row's weights add up to 1, so one below this is lost in the rounding of the others. */
static const double NEGLIGIBLE = 1e-20;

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

/* Replaces DEPTH vectors, none above 0, by their exponentials. Negligible ones become 0, to keep
 * later products clear of subnormal numbers. In so narrow a range, this needs less than vd_exp. */
ALWAYS_INLINE void exponentiate(vd x[DEPTH]) {
    const double rounder = 0x1.8p52;
    vd rounded[DEPTH], r[DEPTH], value[DEPTH];
    for (int v = 0; v < DEPTH; v++) {
        rounded[v] = x[v] * 1.4426950408889634 + rounder;
        r[v] = x[v] - (rounded[v] - rounder) * 0.6931471805599453;
        value[v] = vd_splat(EXPM1_OVER_R[0]);
    }
#pragma GCC unroll 11
    for (int i = 1; i <= 11; i++)
        for (int v = 0; v < DEPTH; v++)
            value[v] = value[v] * r[v] + (i < 11 ? EXPM1_OVER_R[i] : 1);
    for (int v = 0; v < DEPTH; v++)
        x[v] = (vd)(((vd_bits)value[v] + ((vd_bits)rounded[v] << 52)) & ~(vd_bits)(x[v] < -80));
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
        for (int64_t first = 0; first < n_vectors; first += DEPTH) {
            vd weights[DEPTH];
            for (int v = 0; v < DEPTH; v++)
                weights[v] = logs[k][first + v] - top[first + v];
            exponentiate(weights);
            for (int v = 0; v < DEPTH; v++)
                total[first + v] += posterior[k][first + v] = weights[v];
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

/* The same for one component and the listed rows, on `depth` vectors of columns from j. */
ALWAYS_INLINE void add_listed_moments(const csfm_gmm_tile *tile, const double *weights,
                                      const int *rows, int count, int64_t j, const int depth,
                                      double *out) {
    vd first[DEPTH] = {0}, second[DEPTH] = {0};
    for (int i = 0; i < count; i++)
        for (int v = 0; v < depth; v++) {
            vd x = vd_load(tile->by_row + rows[i] * tile->width + j + v * VD_LANES);
            vd weighted = weights[rows[i]] * x;
            first[v] += weighted;
            second[v] += weighted * x;
        }
    for (int v = 0; v < depth; v++) {
        ((vd *)(out + j))[v] += first[v];
        ((vd *)(out + tile->width + j))[v] += second[v];
    }
}

/* Where components lie apart, as they do in many columns, each row counts for only a few. */
static void add_sparse_moments(const csfm_gmm_tile *tile, const double *weights, double *out) {
    int rows[CSFM_TILE], count = 0;
    for (int i = 0; i < tile->count; i++) {
        rows[count] = i;
        count += weights[i] > NEGLIGIBLE;
    }
    int64_t j = 0;
    for (; j + DEPTH * VD_LANES <= tile->width; j += DEPTH * VD_LANES)
        add_listed_moments(tile, weights, rows, count, j, DEPTH, out);
    for (; j < tile->n_columns; j += VD_LANES)
        add_listed_moments(tile, weights, rows, count, j, 1, out);
}

/* Judges by the first few rows whether add_sparse_moments is the quicker. */
static bool are_sparse(const csfm_gmm_tile *tile, const double *weights, int64_t n_components) {
    if (tile->n_columns < MIN_SPARSE_COLUMNS || tile->count < SAMPLED_ROWS)
        return false;
    int64_t count = 0;
    for (int64_t k = 0; k < n_components; k++)
        for (int i = 0; i < SAMPLED_ROWS; i++)
            count += weights[k * CSFM_TILE + i] > NEGLIGIBLE;
    return 3 * count <= n_components * SAMPLED_ROWS;
}

static void add_statistics(const csfm_gmm_tile *shared, const double *weights, int64_t n_components,
                           double *statistics) {
    const csfm_gmm_tile tile = *shared;
    /* Groups of about one size, since a small one is as slow as one of four. */
    int64_t size = csfm_groups(n_components, csfm_groups(n_components, MAX_MOMENTS));
    bool is_sparse = are_sparse(&tile, weights, n_components);
    for (int64_t k = 0; is_sparse && k < n_components; k++)
        add_sparse_moments(&tile, weights + k * CSFM_TILE, statistics + 2 * k * tile.width);
    for (int64_t j = 0; !is_sparse && j < tile.n_columns; j += VD_LANES)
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
