#include "gmm/axes.h"
#include "gmm/map_kernels.h"
#include "optimize/eigen.h"
#include "runtime/random.h"

#include <math.h>
#include <string.h>

/* The sample has fewer rows if they are wide. */
enum { MIN_ROWS = 2048, MAX_ROWS = 10000, MAX_ENTRIES = 1 << 21 };

/* Up to this many columns the covariance is formed. Beyond, a few more vectors than are wanted are
 * multiplied by it this many times. */
enum { MAX_EXACT_COLUMNS = 256, SPARE_VECTORS = 16, N_ITERATIONS = 5 };

/* A row counts as no farther out than this, squared, in units of the rows' usual distance. */
static const double MAX_SQUARED_DISTANCE = 4;
/* Axes with less than this share of the first one's variance are rounding error. */
static const double MIN_VARIANCE = 1e-8;

static const csfm_gmm_block PLAIN_ROW = {.linear = 1};

int64_t csfm_gmm_ensemble_sample_size(int64_t n_rows, int64_t n_columns) {
    return csfm_min(n_rows, csfm_max(MIN_ROWS, csfm_min(MAX_ROWS, MAX_ENTRIES / n_columns)));
}

int64_t csfm_gmm_ensemble_sample_row(int64_t n_rows, int64_t sample_size, int64_t i) {
    csfm_stream stream = csfm_stream_at(0, 2, (uint64_t)i);
    int64_t begin = i * n_rows / sample_size, end = (i + 1) * n_rows / sample_size;
    return begin + csfm_next_below(&stream, end - begin);
}

typedef struct {
    csfm_context *ctx;
    const csfm_gmm_data *data;
    int64_t n_vectors;
    const double *basis; /* [n_columns][n_vectors]; NULL stands for the identity */
    double total_variance;
    double *coordinates; /* if set, these are written in place of the sums */
} sample_pass;

/* Adds x' (x basis) over the tile's rows to the sums, which start with a spare row. */
static void add_products(const sample_pass *pass, const csfm_gmm_tile *tile, double *lanes,
                         double *sums) {
    const csfm_gmm_map_kernels *kernels = CSFM_PICK(pass->ctx, csfm_gmm_map_kernels);
    _Alignas(64) double weights[CSFM_TILE] = {0};
    kernels->squared_norms(tile, PLAIN_ROW, NULL, weights);
    for (int64_t i = 0; i < CSFM_TILE; i++) {
        double excess = weights[i] / (MAX_SQUARED_DISTANCE * pass->total_variance);
        weights[i] = i < tile->count ? 1 / fmax(excess, 1) : 0;
    }
    kernels->accumulate(tile, PLAIN_ROW, weights, lanes, pass->n_vectors, sums);
}

static void run_tile(void *data, int64_t begin, int64_t end, double *sums, void *scratch) {
    const sample_pass *pass = data;
    int64_t n_rows = pass->data->rows.n_rows, d = pass->data->rows.n_columns, n = pass->n_vectors;
    int64_t rows[CSFM_TILE], sample_size = csfm_gmm_ensemble_sample_size(n_rows, d);
    for (int64_t i = begin; i < end; i++)
        rows[i - begin] = csfm_gmm_ensemble_sample_row(n_rows, sample_size, i);
    double *lanes = scratch;
    csfm_gmm_tile tile = csfm_gmm_tile_at(d, end - begin, lanes + n * CSFM_TILE);
    CSFM_PICK(pass->ctx, csfm_gmm_tile_kernels)->load(pass->data, rows, 0, &tile);
    if (pass->basis) {
        memset(lanes, 0, (size_t)(n * CSFM_TILE) * sizeof(double));
        CSFM_PICK(pass->ctx, csfm_gmm_map_kernels)->project(&tile, pass->basis, n, lanes);
    }
    if (pass->coordinates)
        csfm_lanes_to_rows(lanes, n, tile.count, pass->coordinates + begin * n, n);
    else
        add_products(pass, &tile, pass->basis ? lanes : tile.by_column, sums);
}

static csfm_loop sample_loop(int64_t n_rows, int64_t d, int64_t n_vectors, bool is_summed) {
    return (csfm_loop){csfm_gmm_ensemble_sample_size(n_rows, d), CSFM_TILE,
                       is_summed ? (1 + d) * n_vectors : 0,
                       n_vectors * CSFM_TILE * 8 + csfm_gmm_tile_bytes(d)};
}

static csfm_status run_pass(sample_pass pass, double *sums) {
    const csfm_rows *rows = &pass.data->rows;
    csfm_loop loop = sample_loop(rows->n_rows, rows->n_columns, pass.n_vectors, sums != NULL);
    return csfm_parallel_sum(pass.ctx, loop, run_tile, &pass, sums);
}

csfm_status csfm_gmm_project_sample(csfm_context *ctx, const csfm_gmm_data *data,
                                    const csfm_gmm_axes *axes, double *coordinates) {
    return run_pass((sample_pass){ctx, data, axes->count, axes->directions, 0, coordinates}, NULL);
}

/* Gram-Schmidt on the n columns of [d][n]. One that the earlier ones span becomes zero. */
static void orthonormalize(double *basis, int64_t d, int64_t n, double *dots) {
    double longest = 0;
    for (int64_t c = 0; c < n; c++) {
        memset(dots, 0, (size_t)n * sizeof(double));
        for (double *row = basis; row < basis + d * n; row += n)
            for (int64_t k = c; k < n; k++)
                dots[k] += row[c] * row[k];
        longest = fmax(longest, dots[c]);
        double scale = dots[c] > 1e-20 * longest ? 1 / sqrt(dots[c]) : 0;
        for (double *row = basis; row < basis + d * n; row += n) {
            row[c] *= scale;
            double factor = row[c] * scale;
            for (int64_t k = c + 1; k < n; k++)
                row[k] -= factor * dots[k];
        }
    }
}

typedef struct {
    int64_t n_vectors;
    double *basis, *sums, *product; /* [n_columns][n_vectors]; no basis stands for the identity */
    double *matrix, *rotation;      /* [n_vectors][n_vectors] */
    double *variances;
} subspace;

static int64_t lay_out(subspace *space, int64_t d, int64_t n_axes, void *block) {
    csfm_arena arena = {block, 0};
    bool is_exact = d <= csfm_max(MAX_EXACT_COLUMNS, n_axes + SPARE_VECTORS);
    int64_t n = space->n_vectors = is_exact ? d : n_axes + SPARE_VECTORS;
    space->sums = csfm_carve(&arena, (1 + d) * n, sizeof(double));
    space->product = block ? space->sums + n : NULL;
    space->basis = is_exact ? NULL : csfm_carve(&arena, d * n, sizeof(double));
    space->matrix = is_exact ? space->product : csfm_carve(&arena, n * n, sizeof(double));
    space->rotation = csfm_carve(&arena, n * n, sizeof(double));
    space->variances = csfm_carve(&arena, n, sizeof(double));
    return arena.used;
}

/* Subspace iteration from random vectors. Leaves the scatter matrix as the last basis sees it. */
static void iterate(sample_pass pass, const subspace *space) {
    int64_t d = pass.data->rows.n_columns, n = space->n_vectors;
    csfm_stream stream = csfm_stream_at(0, 3, 0);
    for (int64_t at = 0; at < d * n; at++)
        space->product[at] = csfm_next_uniform(&stream) - 0.5;
    for (int step = 0; step < N_ITERATIONS && !csfm_failure(pass.ctx); step++) {
        memcpy(space->basis, space->product, (size_t)(d * n) * sizeof(double));
        orthonormalize(space->basis, d, n, space->variances);
        run_pass(pass, space->sums);
    }
    for (int64_t j = 0; j < d; j++)
        for (int64_t c = 0; c < n; c++)
            for (int64_t k = 0; k < n; k++)
                space->matrix[c * n + k] += space->basis[j * n + c] * space->product[j * n + k];
}

static void keep_leading(const subspace *space, int64_t d, int64_t n_rows, csfm_gmm_axes *axes) {
    int64_t n = space->n_vectors, count = 0;
    while (count < csfm_min(axes->count, n) &&
           space->variances[count] > MIN_VARIANCE * space->variances[0] + 1e-200)
        count++;
    axes->count = count;
    for (int64_t c = 0; c < count; c++) {
        const double *vector = space->rotation + c * n;
        axes->variances[c] = space->variances[c] / (double)n_rows;
        for (int64_t j = 0; j < d; j++) {
            double entry = space->basis ? 0 : vector[j];
            for (int64_t k = 0; space->basis && k < n; k++)
                entry += space->basis[j * n + k] * vector[k];
            axes->directions[j * count + c] = entry / sqrt(axes->variances[c]);
        }
    }
}

csfm_status csfm_gmm_find_axes(csfm_context *ctx, const csfm_gmm_data *data, double total_variance,
                               csfm_gmm_axes *axes) {
    int64_t d = data->rows.n_columns;
    subspace space;
    void *block = csfm_alloc(ctx, lay_out(&space, d, axes->count, NULL), 1);
    if (!block)
        return csfm_failure(ctx);
    lay_out(&space, d, axes->count, block);
    sample_pass pass = {ctx, data, space.n_vectors, space.basis, total_variance, NULL};
    if (space.basis)
        iterate(pass, &space);
    else
        run_pass(pass, space.sums);
    if (!csfm_failure(ctx) &&
        !csfm_symmetric_eigen(ctx, space.matrix, space.n_vectors, space.variances, space.rotation))
        keep_leading(&space, d, csfm_gmm_ensemble_sample_size(data->rows.n_rows, d), axes);
    csfm_free(ctx, block);
    return csfm_failure(ctx);
}

int64_t csfm_gmm_axes_bytes(int64_t n_rows, int64_t d, int64_t n_axes) {
    subspace space;
    int64_t held = lay_out(&space, d, n_axes, NULL);
    return held + csfm_loop_bytes(sample_loop(n_rows, d, space.n_vectors, true));
}
