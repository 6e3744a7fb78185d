#include "margin/joint_kernels.h"
#include "runtime/simd_math.h"

enum { TILE = CSFM_JOINT_TILE, GROUP = CSFM_JOINT_GROUP };

/* Centres the tile's rows from `start` on. Past its end the last row stands in, at no cost. */
static void load_group(const csfm_features *features, const csfm_joint_tile *tile, int64_t start) {
    const csfm_rows rows = features->rows;
    const double *restrict centre = features->centre;
    for (int64_t r = 0; r < GROUP; r++) {
        int64_t at = (tile->first + csfm_min(start + r, tile->count - 1)) * rows.row_stride, j = 0;
        double *restrict out = tile->group + r * rows.n_columns;
        for (; rows.column_stride == 1 && j + VD_LANES <= rows.n_columns; j += VD_LANES) {
            vd x = rows.is_float32 ? vd_load_floats((const float *)rows.values + at + j)
                                   : vd_load((const double *)rows.values + at + j);
            vd_store(out + j, x - vd_load(centre + j));
        }
        for (; j < rows.n_columns; j++)
            out[j] = csfm_entry_value(&rows, at + j * rows.column_stride) - centre[j];
    }
}

static void multiply_dense(const csfm_features *features, const double *weights,
                           const csfm_joint_tile *tile) {
    int64_t n_columns = features->rows.n_columns, width = tile->width;
    const double *group = tile->group;
    for (int64_t start = 0; start < tile->count; start += GROUP) {
        load_group(features, tile, start);
        for (int64_t c = 0; c < width; c += VD_LANES) {
            vd sums[GROUP] = {0};
            for (int64_t j = 0; j < n_columns; j++)
#pragma GCC unroll 8
                for (int r = 0; r < GROUP; r++)
                    sums[r] += group[r * n_columns + j] * vd_load(weights + j * width + c);
#pragma GCC unroll 8
            for (int r = 0; r < GROUP; r++)
                vd_store(tile->by_row + (start + r) * width + c, sums[r]);
        }
    }
}

static void add_dense(const csfm_features *features, const csfm_joint_tile *tile,
                      double *restrict gradient) {
    int64_t n_columns = features->rows.n_columns, width = tile->width;
    const double *group = tile->group;
    for (int64_t start = 0; start < tile->count; start += GROUP) {
        load_group(features, tile, start);
        for (int64_t c = 0; c < width; c += VD_LANES) {
            vd slopes[GROUP];
#pragma GCC unroll 8
            for (int r = 0; r < GROUP; r++)
                slopes[r] = vd_load(tile->by_row + (start + r) * width + c);
            for (int64_t j = 0; j < n_columns; j++) {
                vd sum = vd_load(gradient + j * width + c);
#pragma GCC unroll 8
                for (int r = 0; r < GROUP; r++)
                    sum += group[r * n_columns + j] * slopes[r];
                vd_store(gradient + j * width + c, sum);
            }
        }
    }
}

static void multiply_sparse(const csfm_rows rows, const double *weights,
                            const csfm_joint_tile *tile) {
    int64_t width = tile->width;
    for (int64_t r = 0; r < tile->count; r++) {
        int64_t end = csfm_row_start(&rows, tile->first + r + 1);
        double *restrict out = tile->by_row + r * width;
        memset(out, 0, (size_t)width * sizeof(double));
        for (int64_t e = csfm_row_start(&rows, tile->first + r); e < end; e++) {
            const double *column = weights + csfm_entry_column(&rows, e) * width;
            double value = csfm_entry_value(&rows, e);
            for (int64_t c = 0; c < width; c += VD_LANES)
                vd_store(out + c, vd_load(out + c) + value * vd_load(column + c));
        }
    }
}

static void add_sparse(const csfm_rows rows, const csfm_joint_tile *tile,
                       double *restrict gradient) {
    int64_t width = tile->width;
    for (int64_t r = 0; r < tile->count; r++) {
        int64_t end = csfm_row_start(&rows, tile->first + r + 1);
        const double *slopes = tile->by_row + r * width;
        for (int64_t e = csfm_row_start(&rows, tile->first + r); e < end; e++) {
            double *column = gradient + csfm_entry_column(&rows, e) * width;
            double value = csfm_entry_value(&rows, e);
            for (int64_t c = 0; c < width; c += VD_LANES)
                vd_store(column + c, vd_load(column + c) + value * vd_load(slopes + c));
        }
    }
}

/* A vector of rows: their classes and costs, and the sums over p that both passes need. */
typedef struct {
    vd code, cost, p_y, squares;
} row_vector;

ALWAYS_INLINE row_vector read_rows(const csfm_joint_problem *problem, const csfm_joint_tile *tile,
                                   int64_t start) {
    row_vector rows = {0};
    for (int lane = 0; lane < VD_LANES && start + lane < tile->count; lane++) {
        rows.code[lane] = problem->codes[tile->first + start + lane];
        rows.cost[lane] = problem->costs[tile->first + start + lane];
    }
    for (int64_t c = 0; c < problem->n_classes; c++) {
        vd p = vd_load(tile->by_class + c * TILE + start);
        rows.p_y = vd_select(rows.code == (double)c, p, rows.p_y);
        rows.squares += p * p;
    }
    return rows;
}

/* Sets p for a vector of rows, and returns log(sum exp f). */
ALWAYS_INLINE vd softmax(const csfm_joint_tile *tile, int64_t n_classes, const double *intercepts,
                         int64_t start) {
    vd highest = vd_splat(-INFINITY), total = {0};
    double *p = tile->by_class + start;
    for (int64_t c = 0; c < n_classes; c++) {
        vd f;
#pragma GCC unroll 8
        for (int lane = 0; lane < VD_LANES; lane++)
            f[lane] = tile->by_row[(start + lane) * tile->width + c];
        vd_store(p + c * TILE, f + intercepts[c]);
        highest = vd_max(highest, f + intercepts[c]);
    }
    for (int64_t c = 0; c < n_classes; c++) {
        /* The floor keeps the squares clear of subnormal numbers, which are slow. */
        vd odds = vd_exp(vd_max(vd_load(p + c * TILE) - highest, vd_splat(-100)));
        vd_store(p + c * TILE, odds);
        total += odds;
    }
    vd inverse = 1 / total;
    for (int64_t c = 0; c < n_classes; c++)
        vd_store(p + c * TILE, vd_load(p + c * TILE) * inverse);
    return highest + vd_log(total);
}

static void add_losses(const csfm_features *features, const csfm_joint_problem *problem,
                       const double *weights, const csfm_joint_tile *tile, double *sums) {
    const double *intercepts = weights + features->rows.n_columns * tile->width;
    double boost = exp(problem->margin);
    if (csfm_is_sparse(&features->rows))
        multiply_sparse(features->rows, weights, tile);
    else
        multiply_dense(features, weights, tile);
    for (int64_t r = 0; r < tile->count && problem->offsets; r++)
        for (int64_t c = 0; c < problem->n_classes; c++)
            tile->by_row[r * tile->width + c] +=
                problem->offsets[(tile->first + r) * problem->n_classes + c];
    for (int64_t start = 0; start < tile->count; start += VD_LANES) {
        vd log_total = softmax(tile, problem->n_classes, intercepts, start);
        row_vector rows = read_rows(problem, tile, start);
        vd_mask is_labeled = rows.code >= 0;
        vd loss = vd_log(vd_select(is_labeled, boost - (boost - 1) * rows.p_y, rows.squares));
        loss = vd_select(is_labeled, loss, -0.5 * loss);
        for (int lane = 0; lane < VD_LANES && !problem->levels_off; lane++)
            if (is_labeled[lane]) {
                int64_t y = (int64_t)rows.code[lane];
                loss[lane] += log_total[lane] - tile->by_row[(start + lane) * tile->width + y] -
                              intercepts[y];
            }
        sums[0] += vd_sum(vd_select(rows.cost > 0, rows.cost * loss, vd_splat(0)));
        vd share = vd_select(is_labeled, vd_splat(0), rows.cost / rows.squares);
        for (int64_t c = 0; c < problem->n_classes; c++) {
            vd p = vd_load(tile->by_class + c * TILE + start);
            sums[1 + c] += vd_sum(share * p * p);
        }
    }
}

/* A labeled row's slope in f_c is a multiple of p_c - [c = y]. An unlabeled row's is p_c - q_c, and
 * through the balance penalty 2 q_c (pull_c - sum q pull). */
static void write_slopes(const csfm_joint_problem *problem, const double *pulls,
                         const csfm_joint_tile *tile, double *intercept_slopes) {
    double boost = exp(problem->margin);
    memset(tile->by_row, 0, (size_t)(TILE * tile->width) * sizeof(double));
    for (int64_t start = 0; start < tile->count; start += VD_LANES) {
        row_vector rows = read_rows(problem, tile, start);
        vd inverse = 1 / rows.squares, mean_pull = {0};
        vd steepness = (boost - 1) * rows.p_y / (boost - (boost - 1) * rows.p_y) +
                       (problem->levels_off ? 0.0 : 1.0);
        for (int64_t c = 0; c < problem->n_classes; c++) {
            vd p = vd_load(tile->by_class + c * TILE + start);
            mean_pull += pulls[c] * inverse * p * p;
        }
        for (int64_t c = 0; c < problem->n_classes; c++) {
            vd p = vd_load(tile->by_class + c * TILE + start), q = inverse * p * p;
            vd labeled = steepness * vd_select(rows.code == (double)c, p - 1, p);
            vd unlabeled = p - q + 2 * q * (pulls[c] - mean_pull);
            vd slope = rows.cost * vd_select(rows.code >= 0, labeled, unlabeled);
            intercept_slopes[c] += vd_sum(slope);
#pragma GCC unroll 8
            for (int lane = 0; lane < VD_LANES; lane++)
                tile->by_row[(start + lane) * tile->width + c] = slope[lane];
        }
    }
}

static void add_gradient(const csfm_features *features, const csfm_joint_problem *problem,
                         const double *pulls, const csfm_joint_tile *tile, double *gradient) {
    write_slopes(problem, pulls, tile, gradient + features->rows.n_columns * tile->width);
    if (csfm_is_sparse(&features->rows))
        add_sparse(features->rows, tile, gradient);
    else
        add_dense(features, tile, gradient);
}

CSFM_DEFINE_KERNELS(csfm_joint_kernels) = {VD_LANES, add_losses, add_gradient};
