/* What comes before EM: the columns' scales, and a first mixture from k-means. */
#include "gmm/gmm.h"
#include "runtime/random.h"

#include <math.h>
#include <string.h>

enum { ENTRIES_PER_GRAIN = 50000, SAMPLE_ROWS = 2048, SAMPLE_ENTRIES = 1 << 18 };

/* EM does the rest, so k-means need not converge. */
enum { MAX_LLOYD_STEPS = 5 };

typedef struct {
    const csfm_rows *rows;
    const double *center;
} deviation_pass;

static void add_deviations(void *data, int64_t begin, int64_t end, double *sums, void *scratch) {
    const deviation_pass *pass = data;
    int64_t d = pass->rows->n_columns;
    double *x = scratch;
    for (int64_t row = begin; row < end; row++) {
        csfm_read_row(pass->rows, row, x);
#pragma omp simd
        for (int64_t j = 0; j < d; j++) {
            double deviation = x[j] - pass->center[j];
            sums[j] += deviation;
            sums[d + j] += deviation * deviation;
            sums[2 * d + j] += x[j] != 0 ? 1.0 : 0.0;
        }
    }
}

static csfm_loop deviation_loop(int64_t n_rows, int64_t d) {
    return (csfm_loop){n_rows, ENTRIES_PER_GRAIN / d, 3 * d, d * (int64_t)sizeof(double)};
}

csfm_status csfm_gmm_standardize(csfm_context *ctx, const csfm_rows *rows, double *center,
                                 double *inverse_scale, double *nonzero_shares) {
    int64_t d = rows->n_columns;
    double *sums = csfm_alloc(ctx, 3 * d, sizeof(double));
    /* Deviations from the first row, which are small even when the mean is far from zero. */
    csfm_read_row(rows, 0, center);
    deviation_pass pass = {rows, center};
    csfm_loop loop = deviation_loop(rows->n_rows, d);
    if (sums && csfm_parallel_sum(ctx, loop, add_deviations, &pass, sums) == CSFM_OK)
        for (int64_t j = 0; j < d; j++) {
            double shift = sums[j] / (double)rows->n_rows;
            double deviation = sqrt(fmax(0, sums[d + j] / (double)rows->n_rows - shift * shift));
            center[j] += shift;
            inverse_scale[j] = deviation > 1e-14 * fabs(center[j]) + 1e-150 ? 1 / deviation : 0;
            nonzero_shares[j] = sums[2 * d + j] / (double)rows->n_rows;
        }
    csfm_free(ctx, sums);
    return csfm_failure(ctx);
}

typedef struct {
    int64_t count, n_columns;
    double *points;
    double *nearest; /* each point's squared distance to the closest mean so far */
    int64_t *cells;  /* and that mean's number */
} sample;

static double squared_distance(const sample *s, int64_t i, const double *mean) {
    const double *point = s->points + i * s->n_columns;
    double distance = 0;
#pragma omp simd reduction(+ : distance)
    for (int64_t j = 0; j < s->n_columns; j++)
        distance += (point[j] - mean[j]) * (point[j] - mean[j]);
    return distance;
}

/* The sum of `nearest` if the candidate became a mean. */
static double try_mean(const sample *s, int64_t candidate) {
    double total = 0;
    for (int64_t i = 0; i < s->count; i++) {
        double distance = squared_distance(s, i, s->points + candidate * s->n_columns);
        total += distance < s->nearest[i] ? distance : s->nearest[i];
    }
    return total;
}

/* Gives mean k the points that are closer to it than to any before. Returns the sum of `nearest`.
 */
static double claim_points(sample *s, int64_t k, const double *mean) {
    double total = 0;
    for (int64_t i = 0; i < s->count; i++) {
        double distance = squared_distance(s, i, mean);
        if (k == 0 || distance < s->nearest[i]) {
            s->nearest[i] = distance;
            s->cells[i] = k;
        }
        total += s->nearest[i];
    }
    return total;
}

static int64_t choose_mean(sample *s, double total, int n_trials, csfm_stream *stream) {
    int64_t best = 0;
    double least = INFINITY;
    for (int trial = 0; trial < n_trials; trial++) {
        int64_t candidate = csfm_next_category(stream, s->nearest, s->count, 1, total);
        double remaining = try_mean(s, candidate);
        if (remaining < least) {
            least = remaining;
            best = candidate;
        }
    }
    return best;
}

int64_t csfm_gmm_sample_size(int64_t n_rows, int64_t n_columns, int64_t n_components) {
    int64_t wanted = csfm_min(SAMPLE_ROWS, SAMPLE_ENTRIES / n_columns);
    return csfm_min(n_rows, csfm_max(8 * n_components, wanted));
}

int64_t csfm_gmm_sample_row(int64_t n_rows, int64_t sample_size, uint64_t seed, int64_t i) {
    csfm_stream stream = csfm_stream_at(seed, 1, (uint64_t)i);
    return sample_size == n_rows ? i : csfm_next_below(&stream, n_rows);
}

static void read_sample(const csfm_gmm_data *data, uint64_t seed, sample *s) {
    for (int64_t i = 0; i < s->count; i++) {
        double *point = s->points + i * s->n_columns;
        csfm_read_row(&data->rows, csfm_gmm_sample_row(data->rows.n_rows, s->count, seed, i),
                      point);
        for (int64_t j = 0; j < s->n_columns; j++)
            point[j] = (point[j] - data->center[j]) * data->inverse_scale[j];
    }
}

/* Greedy k-means++. Returns the sum of the squared distances. */
static double seed_cells(csfm_context *ctx, sample *s, int64_t n_cells, uint64_t seed) {
    csfm_stream stream = csfm_stream_at(seed, 0, 0);
    double total = 0;
    for (int64_t k = 0; k < n_cells && !csfm_should_stop(ctx); k++) {
        int64_t chosen = k == 0 ? csfm_next_below(&stream, s->count)
                                : choose_mean(s, total, 2 + (int)log((double)n_cells), &stream);
        total = claim_points(s, k, s->points + chosen * s->n_columns);
    }
    return total;
}

/* An M-step in which each point belongs wholly to its cell. */
static void describe_cells(const sample *s, double *statistics, csfm_gmm *model) {
    int64_t n = model->n_components, width = csfm_gmm_width(s->n_columns);
    memset(statistics, 0, (size_t)csfm_gmm_n_statistics(n, s->n_columns) * sizeof(double));
    for (int64_t i = 0; i < s->count; i++) {
        const double *point = s->points + i * s->n_columns;
        double *first = statistics + 2 * s->cells[i] * width, *second = first + width;
        for (int64_t j = 0; j < s->n_columns; j++) {
            first[j] += point[j];
            second[j] += point[j] * point[j];
        }
        statistics[2 * n * width + s->cells[i]]++;
    }
    csfm_gmm_maximize(statistics, s->n_columns, model);
}

int64_t csfm_gmm_start_bytes(int64_t n_rows, int64_t d, int64_t n) {
    int64_t scales = 3 * d * 8 + csfm_loop_bytes(deviation_loop(n_rows, d));
    return csfm_max(
        scales, 8 * (csfm_gmm_sample_size(n_rows, d, n) * (d + 2) + csfm_gmm_n_statistics(n, d)));
}

csfm_status csfm_gmm_start(csfm_context *ctx, const csfm_gmm_data *data, uint64_t seed,
                           csfm_gmm *model) {
    int64_t d = data->rows.n_columns, n = model->n_components, width = csfm_gmm_width(d);
    sample s = {.count = csfm_gmm_sample_size(data->rows.n_rows, d, n), .n_columns = d};
    s.points = csfm_alloc(ctx, s.count, (d + 1) * (int64_t)sizeof(double));
    s.cells = csfm_alloc(ctx, s.count, sizeof(int64_t));
    double *statistics = csfm_alloc(ctx, csfm_gmm_n_statistics(n, d), sizeof(double));
    if (s.points && s.cells && statistics) {
        s.nearest = s.points + s.count * d;
        read_sample(data, seed, &s);
        double total = seed_cells(ctx, &s, n, seed), previous = INFINITY;
        describe_cells(&s, statistics, model);
        for (int step = 0; step < MAX_LLOYD_STEPS && total < previous; step++) {
            previous = total;
            for (int64_t k = 0; k < n && !csfm_should_stop(ctx); k++)
                total = claim_points(&s, k, model->means + k * width);
            describe_cells(&s, statistics, model);
        }
    }
    csfm_free(ctx, s.points);
    csfm_free(ctx, s.cells);
    csfm_free(ctx, statistics);
    return csfm_failure(ctx);
}
