#include "qp/newton_kernels.h"
#include "runtime/simd.h"

enum { GROUP = 8 }; /* vectors of rows whose sums stay in registers */

ALWAYS_INLINE void load_square(const csfm_features *features, const csfm_tile *tile, int64_t row,
                               int64_t column) {
    const csfm_rows *rows = &features->rows;
    vd square[VD_LANES];
    vd centre = vd_load(features->centre + column), scale = vd_load(features->scale + column);
#pragma GCC unroll 8
    for (int k = 0; k < VD_LANES; k++) {
        int64_t at = (tile->first + row + k) * rows->row_stride + column;
        int64_t ahead = (at + CSFM_TILE * rows->row_stride) * (rows->is_float32 ? 4 : 8);
        __builtin_prefetch((const void *)((uintptr_t)rows->values + (uintptr_t)ahead), 0, 2);
        vd x = rows->is_float32 ? vd_load_floats((const float *)rows->values + at)
                                : vd_load((const double *)rows->values + at);
        square[k] = (x - centre) * scale;
    }
    vd_transpose(square);
#pragma GCC unroll 8
    for (int k = 0; k < VD_LANES; k++)
        vd_store(tile->columns + (column + k) * CSFM_TILE + row, square[k]);
}

static void load(const csfm_features *in, csfm_tile *tile) {
    const csfm_features features = *in;
    const csfm_rows *rows = &features.rows;
    int64_t n_columns = rows->n_columns, done = 0;
    if (rows->column_stride == 1 && n_columns >= VD_LANES)
        for (; done + VD_LANES <= tile->count; done += VD_LANES)
            for (int64_t j = 0; j < n_columns; j += VD_LANES)
                load_square(&features, tile, done, csfm_min(j, n_columns - VD_LANES));
    for (int64_t j = 0; j < n_columns; j++) {
        int64_t top = tile->first * rows->row_stride + j * rows->column_stride;
        for (int64_t i = done; i < tile->count; i++)
            tile->columns[j * CSFM_TILE + i] =
                (csfm_entry_value(rows, top + i * rows->row_stride) - features.centre[j]) *
                features.scale[j];
    }
    for (int64_t i = 0; i < CSFM_TILE; i++)
        tile->columns[n_columns * CSFM_TILE + i] = 1;
}

static void evaluate(const csfm_tile *tile, const double *point, double *values) {
    for (int64_t i = 0; i < CSFM_TILE; i += GROUP * VD_LANES) {
        vd sums[GROUP] = {0};
        for (int64_t j = 0; j < tile->size; j++)
#pragma GCC unroll 8
            for (int v = 0; v < GROUP; v++)
                sums[v] += point[j] * vd_load(tile->columns + j * CSFM_TILE + i + v * VD_LANES);
#pragma GCC unroll 8
        for (int v = 0; v < GROUP; v++)
            vd_store(values + i + v * VD_LANES, sums[v]);
    }
}

/* A hinge (z)+ rounded over |z| < width / 2, where its slope runs from 0 to 1. */
typedef struct {
    vd exact, slope, linear, bend;
} rounded_hinge;

ALWAYS_INLINE rounded_hinge round_hinge(vd z, double inverse_width) {
    vd slope = vd_min(vd_max(z * inverse_width + 0.5, vd_splat(0)), vd_splat(1));
    return (rounded_hinge){vd_max(z, vd_splat(0)), slope, slope * z, slope * (1 - slope)};
}

/* A tile's part of one of the problem's arrays, copied only if it is short or absent. */
static const double *whole_tile(const csfm_tile *tile, const double *array, double *spare) {
    if (array && tile->count == CSFM_TILE)
        return array + tile->first;
    memset(spare, 0, CSFM_TILE * sizeof(double));
    if (array)
        memcpy(spare, array + tile->first, (size_t)tile->count * sizeof(double));
    return spare;
}

/* Adds the losses, and writes each row's B and curvature. */
static void add_losses(const csfm_tile *tile, const csfm_qp *problem, double width,
                       const double *values, double *duals, double *curvatures, double *sums) {
    _Alignas(64) double spare[3][CSFM_TILE];
    const double *as = whole_tile(tile, problem->a, spare[0]);
    const double *bs = whole_tile(tile, problem->b, spare[1]);
    const double *cs = whole_tile(tile, problem->c, spare[2]);
    double inverse = 1 / width, a_scale = problem->a_scale, b_scale = problem->b_scale;
    vd loss = {0}, gap = {0}, bend = {0}, zero = {0};
    for (int64_t i = 0; i < CSFM_TILE; i += VD_LANES) {
        vd share = vd_load(tile->share + i), value = vd_load(values + i),
           c = share * vd_load(cs + i);
        vd a = share * a_scale * vd_load(as + i), b = share * b_scale * vd_load(bs + i);
        rounded_hinge below = round_hinge(1 - value, inverse),
                      above = round_hinge(1 + value, inverse);
        loss += a * below.exact + b * above.exact + c * value;
        gap += a * (below.exact - below.linear) + b * (above.exact - above.linear);
        bend += a * below.bend + b * above.bend;
        vd_store(duals + i, a * below.slope - b * above.slope - c);
        vd_store(curvatures + i, inverse * (vd_select(below.bend > 0, a, zero) +
                                            vd_select(above.bend > 0, b, zero)));
    }
    sums[CSFM_LOSS] += vd_sum(loss);
    sums[CSFM_ROUNDED_LOSS] += vd_sum(loss - gap + width / 2 * bend);
    sums[CSFM_ROUNDING_GAP] += vd_sum(gap);
}

/* sums += columns x duals, VD_LANES columns at a time so that one transposition adds their lanes.
 */
static void add_gradient(const csfm_tile *tile, const double *duals, double *sums) {
    for (int64_t j = 0; j < tile->size; j += VD_LANES) {
        vd square[VD_LANES] = {0}, total = vd_load(sums + j);
        for (int64_t i = 0; i < CSFM_TILE; i += VD_LANES)
#pragma GCC unroll 8
            for (int k = 0; k < VD_LANES; k++)
                square[k] += vd_load(duals + i) * vd_load(tile->columns + (j + k) * CSFM_TILE + i);
        vd_transpose(square);
#pragma GCC unroll 8
        for (int k = 0; k < VD_LANES; k++)
            total += square[k];
        vd_store(sums + j, total);
    }
}

static void add_hessian(const csfm_tile *tile, const double *curvatures, double *hessian) {
    int curved[CSFM_TILE + 1], n_curved = 0;
    for (int i = 0; i < CSFM_TILE; i++) {
        curved[n_curved] = i;
        n_curved += curvatures[i] > 0;
    }
    int64_t n_used = csfm_min(n_curved, tile->max_curved), size = tile->size, stride = tile->stride;
    double *row = tile->row;
    for (int64_t k = 0; k < n_used; k++) {
        double weight = curvatures[curved[k]] * n_curved / (double)n_used;
        for (int64_t j = 0; j < size; j++)
            row[j] = tile->columns[j * CSFM_TILE + curved[k]];
        for (int64_t l = 0; l < size; l += VD_LANES) {
            vd weighted = weight * vd_load(row + l);
            for (int64_t j = l; j < size; j++)
                vd_store(hessian + j * stride + l,
                         vd_load(hessian + j * stride + l) + row[j] * weighted);
        }
    }
}

static void add(const csfm_tile *tile, const csfm_qp *problem, const double *point, double width,
                double *values, double *sums) {
    _Alignas(64) double tile_values[CSFM_TILE], duals[CSFM_TILE], curvatures[CSFM_TILE];
    evaluate(tile, point, tile_values);
    memcpy(values + tile->first, tile_values, (size_t)tile->count * sizeof(double));
    add_losses(tile, problem, width, tile_values, duals, curvatures, sums);
    add_gradient(tile, duals, sums + CSFM_FIRST_VECTOR);
    add_hessian(tile, curvatures, sums + CSFM_FIRST_VECTOR + tile->stride);
}

CSFM_DEFINE_KERNELS(csfm_newton_kernels) = {load, add};
