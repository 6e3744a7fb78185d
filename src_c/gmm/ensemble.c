#include "gmm/ensemble.h"
#include "gmm/em_kernels.h"
#include "gmm/map_kernels.h"
#include "runtime/math_kernels.h"

#include <math.h>
#include <string.h>

enum { TILES_PER_GRAIN = 2 };

/* Smaller weights become 0, to keep clear of subnormal floats. */
static const double MIN_WEIGHT = 1e-12;

static int64_t columns_of(const csfm_gmm_ensemble *ensemble, const csfm_gmm_member *member) {
    return member->n_axes ? member->n_axes : ensemble->data.rows.n_columns;
}

static int64_t n_latent(const csfm_gmm_ensemble *ensemble) {
    return ensemble->n_axes + ensemble->n_components;
}

/* One tile of rows, and a walk through the components of all members in the order of u. */
typedef struct {
    const csfm_gmm_ensemble *ensemble;
    const csfm_gmm_map_kernels *kernels;
    csfm_gmm_tile x, latent;
    const csfm_gmm_member *member;
    csfm_gmm_tile view;    /* the member's own columns */
    int64_t first, offset; /* its first component among all, and its first feature */
} walk;

static walk start_walk(csfm_context *ctx, const csfm_gmm_ensemble *ensemble, int64_t count,
                       double *scratch) {
    int64_t d = ensemble->data.rows.n_columns;
    return (walk){
        ensemble, CSFM_PICK(ctx, csfm_gmm_map_kernels), .x = csfm_gmm_tile_at(d, count, scratch),
        .latent = csfm_gmm_tile_at(n_latent(ensemble), count, scratch + csfm_gmm_tile_bytes(d) / 8),
        .offset = 1 + d};
}

static int64_t block_size(const walk *w) {
    return 1 + 2 * w->view.n_columns;
}

/* Steps to the next member, or returns false after the last. */
static bool next_member(walk *w) {
    if (w->member) {
        w->first += w->member->model.n_components;
        w->offset += w->member->model.n_components * block_size(w);
        (w->member->n_axes ? &w->latent : &w->x)->ahead = w->view.ahead;
    }
    w->member = w->member ? w->member + 1 : w->ensemble->members;
    if (w->member == w->ensemble->members + w->ensemble->n_members)
        return false;
    w->view = w->member->n_axes ? w->latent : w->x;
    w->view.n_columns = columns_of(w->ensemble, w->member);
    return true;
}

static csfm_gmm_block block_of(const walk *w, int64_t k) {
    return csfm_gmm_block_of(w->member->blocks, w->view.n_columns, k);
}

static double *weights_of(const walk *w, int64_t k) {
    return w->latent.by_column + (w->ensemble->n_axes + w->first + k) * CSFM_TILE;
}

static walk load_rows(const csfm_gmm_ensemble *ensemble, csfm_tile *tile) {
    walk w = start_walk(tile->ctx, ensemble, tile->count, tile->scratch);
    csfm_gmm_data latent = {.rows = {ensemble->base.n_rows, n_latent(ensemble), ensemble->latent,
                                     .is_float32 = true, .row_stride = n_latent(ensemble),
                                     .column_stride = 1}};
    CSFM_PICK(tile->ctx, csfm_gmm_tile_kernels)->load(&ensemble->data, tile->rows, 0, &w.x);
    CSFM_PICK(tile->ctx, csfm_gmm_tile_kernels)->load(&latent, tile->rows, 0, &w.latent);
    return w;
}

/* Adds component k's part to the margins, with its own weights or with ones. */
static void add_block(walk *w, int64_t k, bool is_weighted, const double *u, int64_t n_outputs,
                      double *margins) {
    w->kernels->margins(&w->view, block_of(w, k), is_weighted ? weights_of(w, k) : NULL,
                        u + (w->offset + k * block_size(w)) * n_outputs, n_outputs, margins);
}

static void write_margins(walk w, const double *u, int64_t n_outputs, double *margins) {
    memset(margins, 0, (size_t)(n_outputs * CSFM_TILE) * sizeof(double));
    w.kernels->margins(&w.x, w.ensemble->shared, NULL, u, n_outputs, margins);
    while (next_member(&w))
        for (int64_t k = 0; k < w.member->model.n_components; k++)
            add_block(&w, k, true, u, n_outputs, margins);
}

static void map_margins(const csfm_feature_map *features, csfm_tile *tile, const double *u) {
    write_margins(load_rows((const csfm_gmm_ensemble *)features, tile), u, tile->n_outputs,
                  tile->margins);
}

static void map_accumulate(const csfm_feature_map *features, csfm_tile *tile, double *gradient) {
    walk w = start_walk(tile->ctx, (const csfm_gmm_ensemble *)features, tile->count, tile->scratch);
    int64_t n_outputs = tile->n_outputs;
    w.kernels->accumulate(&w.x, w.ensemble->shared, NULL, tile->margins, n_outputs, gradient);
    while (next_member(&w))
        for (int64_t k = 0; k < w.member->model.n_components; k++)
            w.kernels->accumulate(&w.view, block_of(&w, k), weights_of(&w, k), tile->margins,
                                  n_outputs,
                                  gradient + (w.offset + k * block_size(&w)) * n_outputs);
}

static void drawn_margins(const csfm_feature_map *features, csfm_tile *tile, const double *u) {
    walk w = load_rows(((const csfm_gmm_ensemble_draws *)features)->ensemble, tile);
    int64_t n_outputs = tile->n_outputs, size = n_outputs * CSFM_TILE;
    /* The probabilities are not in use yet, and have room for two sets of margins. */
    double *whole = tile->probabilities, *of_member = whole + size;
    write_margins(w, u, n_outputs, whole);
    while (next_member(&w)) {
        memset(of_member, 0, (size_t)size * sizeof(double));
        for (int64_t k = 0; k < w.member->model.n_components; k++)
            add_block(&w, k, true, u, n_outputs, of_member);
        for (int64_t k = 0; k < w.member->model.n_components; k++) {
            double *margins = tile->margins + (w.first + k) * size;
            for (int64_t at = 0; at < size; at++)
                margins[at] = whole[at] - of_member[at];
            add_block(&w, k, false, u, n_outputs, margins);
        }
    }
}

csfm_gmm_ensemble_draws csfm_gmm_draws_of(const csfm_gmm_ensemble *ensemble,
                                          csfm_gmm_inference inferred) {
    csfm_feature_map base = ensemble->base;
    base.n_draws = ensemble->n_components;
    base.weights = inferred.posterior;
    base.inverse_norms = inferred.drawn_inverse_norms;
    base.margins = drawn_margins;
    base.accumulate = NULL;
    return (csfm_gmm_ensemble_draws){base, ensemble};
}

void csfm_gmm_ensemble_init(csfm_gmm_ensemble *ensemble) {
    int64_t d = ensemble->data.rows.n_columns, n_features = 1 + d;
    ensemble->n_components = 0;
    for (int64_t m = 0; m < ensemble->n_members; m++) {
        const csfm_gmm_member *member = ensemble->members + m;
        ensemble->n_components += member->model.n_components;
        n_features += member->model.n_components * (1 + 2 * columns_of(ensemble, member));
    }
    ensemble->base = (csfm_feature_map){
        .n_rows = ensemble->data.rows.n_rows,
        .n_draws = 1,
        .n_features = n_features,
        .scratch_bytes = csfm_gmm_tile_bytes(d) + csfm_gmm_tile_bytes(n_latent(ensemble)),
        .entries_per_row = n_features,
        .margins = map_margins,
        .accumulate = map_accumulate,
    };
}

typedef struct {
    csfm_context *ctx;
    const csfm_gmm_ensemble *ensemble;
    const csfm_gmm_density *densities;
    csfm_gmm_inference out;
} inference_pass;

/* Arrays of lanes: [n_components][CSFM_TILE], and one more for the log-likelihoods. */
typedef struct {
    double *posterior, *log_posterior, *squared_norms;
} member_lanes;

static void weigh_components(csfm_context *ctx, const walk *w, const double *log_posterior) {
    int64_t n = w->member->model.n_components;
    double *weights = weights_of(w, 0), scales[CSFM_TILE] = {0};
    for (int64_t at = 0; at < n * CSFM_TILE; at++)
        weights[at] = w->member->sharpness * log_posterior[at];
    CSFM_PICK(ctx, csfm_math_kernels)->exp(weights, n * CSFM_TILE);
    for (int64_t k = 0; k < n; k++)
        for (int64_t i = 0; i < CSFM_TILE; i++) {
            double *weight = weights + k * CSFM_TILE + i;
            *weight = *weight < MIN_WEIGHT ? 0 : *weight;
            scales[i] += *weight * *weight;
        }
    for (int64_t i = 0; i < CSFM_TILE; i++)
        scales[i] = 1 / sqrt(scales[i]);
    for (int64_t k = 0; k < n; k++)
        for (int64_t i = 0; i < CSFM_TILE; i++)
            weights[k * CSFM_TILE + i] *= scales[i];
}

/* Writes the member's optional outputs. In place of each inverse norm it leaves the change in the
 * squared norm, since the whole is not known yet. */
static void report_member(const inference_pass *pass, const walk *w, int64_t begin,
                          member_lanes lanes, const double *member_squares) {
    int64_t n = w->member->model.n_components, stride = w->ensemble->n_components;
    int64_t n_members = w->ensemble->n_members, at = begin * stride + w->first;
    double log_members = log((double)n_members);
    for (int64_t k = 0; k < n; k++) {
        double *change = lanes.squared_norms + k * CSFM_TILE;
        for (int64_t i = 0; i < CSFM_TILE; i++) {
            change[i] = -member_squares[i];
            lanes.posterior[k * CSFM_TILE + i] /= (double)n_members;
            lanes.log_posterior[k * CSFM_TILE + i] -= log_members;
        }
        w->kernels->squared_norms(&w->view, block_of(w, k), NULL, change);
    }
    const csfm_gmm_inference out = pass->out;
    csfm_lanes_to_rows(lanes.posterior, n, w->x.count, out.posterior + at, stride);
    csfm_lanes_to_rows(lanes.log_posterior, n, w->x.count, out.log_posterior + at, stride);
    csfm_lanes_to_rows(lanes.squared_norms, n, w->x.count, out.drawn_inverse_norms + at, stride);
    csfm_lanes_to_rows(lanes.posterior + n * CSFM_TILE, 1, w->x.count,
                       out.log_likelihoods + begin * n_members + (w->member - w->ensemble->members),
                       n_members);
}

static void infer_tile(const inference_pass *pass, walk w, int64_t begin, member_lanes lanes) {
    const csfm_gmm_ensemble *ensemble = pass->ensemble;
    _Alignas(64) double squares[CSFM_TILE] = {0};
    CSFM_PICK(pass->ctx, csfm_gmm_tile_kernels)->load(&ensemble->data, NULL, begin, &w.x);
    w.kernels->squared_norms(&w.x, ensemble->shared, NULL, squares);
    memset(w.latent.by_column, 0, (size_t)(ensemble->n_axes * CSFM_TILE) * sizeof(double));
    w.kernels->project(&w.x, ensemble->axes, ensemble->n_axes, w.latent.by_column);

    for (const csfm_gmm_density *density = pass->densities; next_member(&w); density++) {
        _Alignas(64) double member_squares[CSFM_TILE] = {0};
        CSFM_PICK(pass->ctx, csfm_gmm_em_kernels)
            ->expect(&w.view, density, lanes.posterior, lanes.log_posterior,
                     lanes.posterior + density->n_components * CSFM_TILE);
        weigh_components(pass->ctx, &w, lanes.log_posterior);
        for (int64_t k = 0; k < density->n_components; k++)
            w.kernels->squared_norms(&w.view, block_of(&w, k), weights_of(&w, k), member_squares);
        for (int64_t i = 0; i < CSFM_TILE; i++)
            squares[i] += member_squares[i];
        if (pass->out.posterior)
            report_member(pass, &w, begin, lanes, member_squares);
    }

    for (int64_t i = 0, row = begin; i < w.x.count; i++, row++) {
        pass->out.inverse_norms[row] = 1 / sqrt(squares[i]);
        for (int64_t j = 0; j < n_latent(ensemble); j++)
            pass->out.latent[row * n_latent(ensemble) + j] =
                (float)w.latent.by_column[j * CSFM_TILE + i];
        for (int64_t k = 0; pass->out.posterior && k < ensemble->n_components; k++) {
            double *norm = pass->out.drawn_inverse_norms + row * ensemble->n_components + k;
            *norm = 1 / sqrt(squares[i] + *norm);
        }
    }
}

static int64_t lanes_size(const csfm_gmm_ensemble *ensemble) {
    return (ensemble->n_components + 1) * CSFM_TILE;
}

static void infer_rows(void *data, int64_t begin, int64_t end, double *sums, void *scratch) {
    (void)sums;
    const inference_pass *pass = data;
    int64_t size = lanes_size(pass->ensemble);
    double *arrays = scratch;
    member_lanes lanes = {arrays, arrays + size, arrays + 2 * size};
    for (; begin < end; begin += CSFM_TILE) {
        int64_t count = csfm_min(CSFM_TILE, end - begin);
        infer_tile(pass, start_walk(pass->ctx, pass->ensemble, count, arrays + 3 * size), begin,
                   lanes);
    }
}

static csfm_loop inference_loop(const csfm_gmm_ensemble *ensemble) {
    return (csfm_loop){ensemble->base.n_rows, TILES_PER_GRAIN * CSFM_TILE, 0,
                       ensemble->base.scratch_bytes + 3 * lanes_size(ensemble) * 8};
}

/* Lays out every member's density, and returns the first; or only measures, given no block. */
static csfm_gmm_density *lay_out_densities(const csfm_gmm_ensemble *ensemble, csfm_arena *arena) {
    csfm_gmm_density *densities = csfm_carve(arena, ensemble->n_members, sizeof *densities);
    for (int64_t m = 0; m < ensemble->n_members; m++) {
        const csfm_gmm_member *member = ensemble->members + m;
        int64_t d = columns_of(ensemble, member);
        double *terms = csfm_carve(arena, csfm_gmm_n_statistics(member->model.n_components, d), 8);
        if (densities)
            densities[m] = csfm_gmm_density_of(
                &member->model, d, member->n_axes ? NULL : ensemble->data.inverse_scale, terms);
    }
    return densities;
}

static int64_t density_bytes(const csfm_gmm_ensemble *ensemble) {
    csfm_arena arena = {NULL, 0};
    lay_out_densities(ensemble, &arena);
    return arena.used;
}

int64_t csfm_gmm_ensemble_bytes(const csfm_gmm_ensemble *ensemble) {
    return density_bytes(ensemble) + csfm_loop_bytes(inference_loop(ensemble));
}

csfm_status csfm_gmm_ensemble_infer(csfm_context *ctx, csfm_gmm_ensemble *ensemble,
                                    csfm_gmm_inference out) {
    csfm_gmm_ensemble_init(ensemble);
    ensemble->latent = out.latent;
    ensemble->base.inverse_norms = out.inverse_norms;
    csfm_arena arena = {csfm_alloc(ctx, density_bytes(ensemble), 1), 0};
    if (arena.start) {
        inference_pass pass = {ctx, ensemble, lay_out_densities(ensemble, &arena), out};
        csfm_parallel_sum(ctx, inference_loop(ensemble), infer_rows, &pass, NULL);
    }
    csfm_free(ctx, arena.start);
    return csfm_failure(ctx);
}
