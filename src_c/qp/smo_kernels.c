#include "qp/smo_kernels.h"
#include "runtime/simd.h"

#include <math.h>

/* Each lane's least value so far, and the first index at which it stood. */
typedef struct {
    vd value, index;
} running_least;

ALWAYS_INLINE vd first_indices(void) {
    return vd_load((const double[]){0, 1, 2, 3, 4, 5, 6, 7});
}

ALWAYS_INLINE void keep_least(running_least *least, vd value, vd index) {
    least->index = vd_select(value < least->value, index, least->index);
    least->value = vd_min(value, least->value);
}

ALWAYS_INLINE double least_lane(vd x) {
#pragma GCC unroll 3
    for (int width = VD_LANES / 2; width > 0; width /= 2) {
        vd swapped;
#pragma GCC unroll 8
        for (int lane = 0; lane < VD_LANES; lane++)
            swapped[lane] = x[lane ^ width];
        x = vd_min(x, swapped);
    }
    return x[0];
}

ALWAYS_INLINE int64_t index_of(running_least least, double value) {
    return (int64_t)least_lane(vd_select(least.value == value, least.index, vd_splat(INFINITY)));
}

static csfm_smo_extremes update(const csfm_smo_rows *rows, const float *first, double first_step,
                                const float *second, double second_step) {
    const csfm_smo_rows in = *rows;
    running_least lowest = {vd_splat(INFINITY), vd_splat(0)};
    vd highest = vd_splat(-INFINITY), index = first_indices();
    for (int64_t i = 0; i < in.count; i += VD_LANES, index += VD_LANES) {
        vd gradient = vd_load(in.gradient + i) + first_step * vd_load_floats(first + i) +
                      second_step * vd_load_floats(second + i);
        vd_store(in.gradient + i, gradient);
        keep_least(&lowest, gradient + vd_load(in.up + i), index);
        highest = vd_max(gradient + vd_load(in.down + i), highest);
    }
    double least = least_lane(lowest.value);
    return (csfm_smo_extremes){least, -least_lane(-highest), index_of(lowest, least)};
}

static int64_t partner(const csfm_smo_rows *rows, csfm_smo_extremes extremes, const float *row,
                       double min_curvature) {
    const csfm_smo_rows in = *rows;
    running_least best = {vd_splat(INFINITY), vd_splat(0)};
    vd index = first_indices();
    double first_diagonal = in.diagonal[extremes.lowest_at];
    for (int64_t i = 0; i < in.count; i += VD_LANES, index += VD_LANES) {
        vd violation = vd_load(in.gradient + i) + vd_load(in.down + i) - extremes.lowest;
        violation = vd_max(violation, vd_splat(0));
        vd curvature = first_diagonal + vd_load(in.diagonal + i) - 2 * vd_load_floats(row + i);
        keep_least(&best, -violation * violation / vd_max(curvature, vd_splat(min_curvature)),
                   index);
    }
    return index_of(best, least_lane(best.value));
}

CSFM_DEFINE_KERNELS(csfm_smo_kernels) = {update, partner};
