/* A first mixture, from k-means on a sample of the rows. */
#include "gmm/gmm.h"
#include "gmm/start_kernels.h"
#include "runtime/random.h"

#include <math.h>
#include <string.h>

enum { SAMPLE_ROWS = 2048, SAMPLE_ENTRIES = 1 << 18 };

/* EM does the rest, so k-means need not converge. */
enum { MAX_LLOYD_STEPS = 5 };

typedef struct {
    csfm_context *ctx;
    csfm_points points;
    double *row, *statistics;
} clustering;

int64_t csfm_gmm_sample_size(int64_t n_rows, int64_t n_columns, int64_t n_components) {
    int64_t wanted = csfm_min(SAMPLE_ROWS, SAMPLE_ENTRIES / n_columns);
    return csfm_min(n_rows, csfm_max(8 * n_components, wanted));
}

int64_t csfm_gmm_sample_row(int64_t n_rows, int64_t sample_size, uint64_t seed, int64_t i) {
    csfm_stream stream = csfm_stream_at(seed, 1, (uint64_t)i);
    return sample_size == n_rows ? i : csfm_next_below(&stream, n_rows);
}

static void read_sample(clustering *job, const csfm_gmm_data *data, uint64_t seed) {
    const csfm_points *points = &job->points;
    for (int64_t i = 0; i < points->count; i++) {
        csfm_read_row(&data->rows, csfm_gmm_sample_row(data->rows.n_rows, points->count, seed, i),
                      job->row);
        for (int64_t j = 0; j < points->n_columns; j++)
            points->columns[j * points->n_lanes + i] =
                data->center ? (job->row[j] - data->center[j]) * data->inverse_scale[j]
                             : job->row[j];
    }
}

static void empty_cells(const csfm_points *points) {
    for (int64_t i = 0; i < points->count; i++)
        points->nearest[i] = INFINITY;
}

static double try_mean(const clustering *job, const double *mean, int64_t cell) {
    return CSFM_PICK(job->ctx, csfm_gmm_start_kernels)->try_mean(&job->points, mean, cell);
}

static double try_point(const clustering *job, int64_t point, int64_t cell) {
    for (int64_t j = 0; j < job->points.n_columns; j++)
        job->row[j] = job->points.columns[j * job->points.n_lanes + point];
    return try_mean(job, job->row, cell);
}

static int64_t choose_mean(const clustering *job, double total, int n_trials, csfm_stream *stream) {
    int64_t best = 0;
    double least = INFINITY;
    for (int trial = 0; trial < n_trials; trial++) {
        int64_t point =
            csfm_next_category(stream, job->points.nearest, job->points.count, 1, total);
        double remaining = try_point(job, point, -1);
        /* Two points that serve only each other tie, and rounding must not choose between them. */
        if (remaining < (1 - 1e-12) * least) {
            least = remaining;
            best = point;
        }
    }
    return best;
}

/* Greedy k-means++. Returns the sum of the squared distances. */
static double seed_cells(const clustering *job, int64_t n_cells, uint64_t seed) {
    csfm_stream stream = csfm_stream_at(seed, 0, 0);
    empty_cells(&job->points);
    double total = try_point(job, csfm_next_below(&stream, job->points.count), 0);
    for (int64_t k = 1; k < n_cells && !csfm_should_stop(job->ctx); k++)
        total = try_point(job, choose_mean(job, total, 2 + (int)log((double)n_cells), &stream), k);
    return total;
}

/* An M-step in which each point belongs wholly to its cell. */
static void describe_cells(const clustering *job, csfm_gmm *model) {
    const csfm_points *points = &job->points;
    int64_t n = model->n_components, d = points->n_columns, width = csfm_gmm_width(d);
    memset(job->statistics, 0, (size_t)csfm_gmm_n_statistics(n, d) * sizeof(double));
    for (int64_t i = 0; i < points->count; i++) {
        int64_t cell = (int64_t)points->cells[i];
        double *first = job->statistics + 2 * cell * width, *second = first + width;
        for (int64_t j = 0; j < d; j++) {
            double x = points->columns[j * points->n_lanes + i];
            first[j] += x;
            second[j] += x * x;
        }
        job->statistics[2 * n * width + cell]++;
    }
    csfm_gmm_maximize(job->statistics, d, model);
}

static int64_t lay_out(clustering *job, int64_t n_rows, int64_t d, int64_t n, void *block) {
    csfm_arena arena = {block, 0};
    csfm_points *points = &job->points;
    points->n_columns = d;
    points->count = csfm_gmm_sample_size(n_rows, d, n);
    points->n_lanes = csfm_groups(points->count, CSFM_POINTS_STEP) * CSFM_POINTS_STEP;
    /* Columns that lie a multiple of 4 kB apart would all share one set of the cache. */
    points->n_lanes += points->n_lanes % 512 == 0 ? CSFM_POINTS_STEP : 0;
    points->columns = csfm_carve(&arena, d * points->n_lanes, sizeof(double));
    points->nearest = csfm_carve(&arena, points->n_lanes, sizeof(double));
    points->cells = csfm_carve(&arena, points->n_lanes, sizeof(double));
    job->row = csfm_carve(&arena, d, sizeof(double));
    job->statistics = csfm_carve(&arena, csfm_gmm_n_statistics(n, d), sizeof(double));
    return arena.used;
}

int64_t csfm_gmm_start_bytes(int64_t n_rows, int64_t d, int64_t n) {
    return lay_out(&(clustering){0}, n_rows, d, n, NULL);
}

csfm_status csfm_gmm_start(csfm_context *ctx, const csfm_gmm_data *data, uint64_t seed,
                           csfm_gmm *model) {
    int64_t d = data->rows.n_columns, n = model->n_components, width = csfm_gmm_width(d);
    void *block = csfm_alloc(ctx, csfm_gmm_start_bytes(data->rows.n_rows, d, n), 1);
    if (!block)
        return csfm_failure(ctx);
    clustering job = {.ctx = ctx};
    lay_out(&job, data->rows.n_rows, d, n, block);
    read_sample(&job, data, seed);
    double total = seed_cells(&job, n, seed), previous = INFINITY;
    describe_cells(&job, model);
    for (int step = 0; step < MAX_LLOYD_STEPS && total < previous; step++) {
        previous = total;
        empty_cells(&job.points);
        for (int64_t k = 0; k < n && !csfm_should_stop(ctx); k++)
            total = try_mean(&job, model->means + k * width, k);
        describe_cells(&job, model);
    }
    csfm_free(ctx, block);
    return csfm_failure(ctx);
}
