#include "gmm/start_kernels.h"
#include "runtime/simd.h"

enum { DEPTH = CSFM_POINTS_STEP / CSFM_MAX_DOUBLE_LANES };

static double try_mean(const csfm_points *shared, const double *mean, int64_t cell) {
    const csfm_points points = *shared;
    vd total = {0};
    for (int64_t i = 0; i < points.n_lanes; i += DEPTH * VD_LANES) {
        vd distances[DEPTH] = {0};
        for (int64_t j = 0; j < points.n_columns; j++)
            for (int v = 0; v < DEPTH; v++) {
                vd gap = vd_load(points.columns + j * points.n_lanes + i + v * VD_LANES) - mean[j];
                distances[v] += gap * gap;
            }
        for (int v = 0; v < DEPTH; v++) {
            double *nearest = points.nearest + i + v * VD_LANES;
            double *cells = points.cells + i + v * VD_LANES;
            vd_mask is_closer = distances[v] < vd_load(nearest);
            vd least = vd_select(is_closer, distances[v], vd_load(nearest));
            total += least;
            if (cell >= 0) {
                vd_store(nearest, least);
                vd_store(cells, vd_select(is_closer, vd_splat((double)cell), vd_load(cells)));
            }
        }
    }
    return vd_sum(total);
}

CSFM_DEFINE_KERNELS(csfm_gmm_start_kernels) = {try_mean};
