#include "gmm/em_kernels.h"
#include "runtime/random.h"

#include <math.h>
#include <string.h>

enum { ENTRIES_PER_GRAIN = 100000 };

/* Each variance gets one imaginary row at the data's own variance, and a floor. Without them a
 * component shrinks onto a few rows, and their residuals swamp the features. */
static const double PSEUDO_ROWS = 1, VARIANCE_FLOOR = 0.01;

typedef struct {
    csfm_context *ctx;
    const csfm_gmm_data *data;
    const csfm_gmm *model;
    const double *responsibilities;                      /* given in place of the E-step, or NULL */
    double *posterior, *log_posterior, *log_likelihoods; /* outputs, or all NULL */
    double *statistics;                                  /* followed by the density's terms */
    csfm_gmm_density density;
} em_pass;

static void run_rows(void *data, int64_t begin, int64_t end, double *sums, void *scratch) {
    const em_pass *pass = data;
    const csfm_gmm_em_kernels *kernels = CSFM_PICK(pass->ctx, csfm_gmm_em_kernels);
    int64_t n = pass->model->n_components, d = pass->data->rows.n_columns;
    /* The log-likelihoods follow the posterior, as their sum follows the counts. */
    double *posterior = scratch, *log_likelihoods = posterior + n * CSFM_TILE;
    double *log_posterior = log_likelihoods + CSFM_TILE;
    for (; begin < end; begin += CSFM_TILE) {
        int64_t count = csfm_min(CSFM_TILE, end - begin);
        csfm_gmm_tile tile = csfm_gmm_tile_at(d, count, log_posterior + n * CSFM_TILE);
        CSFM_PICK(pass->ctx, csfm_gmm_tile_kernels)->load(pass->data, NULL, begin, &tile);
        if (!pass->responsibilities)
            kernels->expect(&tile, &pass->density, posterior, log_posterior, log_likelihoods);
        for (int64_t i = 0; pass->responsibilities && i < count; i++)
            for (int64_t k = 0; k < n; k++)
                posterior[k * CSFM_TILE + i] = pass->responsibilities[(begin + i) * n + k];

        if (pass->posterior) {
            csfm_lanes_to_rows(posterior, n, count, pass->posterior + begin * n, n);
            csfm_lanes_to_rows(log_posterior, n, count, pass->log_posterior + begin * n, n);
            csfm_lanes_to_rows(log_likelihoods, 1, count, pass->log_likelihoods + begin, 1);
        } else {
            kernels->add_statistics(&tile, posterior, n, sums);
        }
    }
}

static csfm_loop loop_over(int64_t n_rows, int64_t d, int64_t n, bool is_summed) {
    return (csfm_loop){
        .n_items = n_rows,
        .grain =
            CSFM_TILE * csfm_groups(ENTRIES_PER_GRAIN, CSFM_TILE * (n + 1) * csfm_gmm_width(d)),
        .n_sums = is_summed ? csfm_gmm_n_statistics(n, d) : 0,
        .scratch_bytes = (2 * n + 1) * CSFM_TILE * 8 + csfm_gmm_tile_bytes(d),
    };
}

int64_t csfm_gmm_pass_bytes(int64_t n_rows, int64_t d, int64_t n, bool is_summed) {
    return 2 * csfm_gmm_n_statistics(n, d) * 8 +
           csfm_loop_bytes(loop_over(n_rows, d, n, is_summed));
}

static int64_t n_statistics(const em_pass *pass) {
    return csfm_gmm_n_statistics(pass->model->n_components, pass->data->rows.n_columns);
}

/* The pass's arrays are one block, which starts at `statistics` and is NULL after a failure. */
static em_pass start_pass(csfm_context *ctx, const csfm_gmm_data *data, const csfm_gmm *model) {
    em_pass pass = {.ctx = ctx, .data = data, .model = model};
    pass.statistics = csfm_alloc(ctx, 2 * n_statistics(&pass), sizeof(double));
    return pass;
}

static csfm_status run_pass(em_pass *pass) {
    const csfm_rows *rows = &pass->data->rows;
    if (!pass->statistics)
        return csfm_failure(pass->ctx);
    pass->density = csfm_gmm_density_of(pass->model, rows->n_columns, pass->data->inverse_scale,
                                        pass->statistics + n_statistics(pass));
    csfm_loop loop =
        loop_over(rows->n_rows, rows->n_columns, pass->model->n_components, !pass->posterior);
    return csfm_parallel_sum(pass->ctx, loop, run_rows, pass, pass->statistics);
}

csfm_gmm_density csfm_gmm_density_of(const csfm_gmm *model, int64_t n_columns,
                                     const double *inverse_scale, double *storage) {
    int64_t n = model->n_components, width = csfm_gmm_width(n_columns);
    csfm_gmm_density density = {n, width, storage, storage + n, storage + n + n * width};
    for (int64_t k = 0; k < n; k++) {
        density.constants[k] = log(model->weights[k]);
        for (int64_t j = 0, at = k * width; j < n_columns; j++, at++) {
            /* A constant column says nothing of the component, but its shrunken variances would. */
            if (inverse_scale && inverse_scale[j] == 0)
                continue;
            density.constants[k] -= log(6.283185307179586 * model->variances[at]) / 2;
            density.slopes[at] = sqrt(1 / (2 * model->variances[at]));
            density.offsets[at] = -model->means[at] * density.slopes[at];
        }
    }
    return density;
}

void csfm_gmm_maximize(const double *statistics, int64_t n_columns, csfm_gmm *model) {
    int64_t n = model->n_components, width = csfm_gmm_width(n_columns);
    const double *counts = statistics + 2 * n * width;
    double n_rows = csfm_sum_lanes(counts, n);
    for (int64_t k = 0; k < n; k++) {
        double count = counts[k] + 1e-10; /* a component may be empty */
        const double *first = statistics + 2 * k * width, *second = first + width;
        model->weights[k] = count / n_rows;
        for (int64_t j = 0; j < n_columns; j++) {
            double mean = first[j] / count, scatter = fmax(0, second[j] - first[j] * mean);
            model->means[k * width + j] = mean;
            model->variances[k * width + j] =
                (scatter + PSEUDO_ROWS) / (count + PSEUDO_ROWS) + VARIANCE_FLOOR;
        }
    }
}

void csfm_gmm_add_past(const csfm_gmm *model, int64_t n_columns, double n_rows,
                       double *statistics) {
    int64_t n = model->n_components, width = csfm_gmm_width(n_columns);
    for (int64_t k = 0; k < n; k++) {
        double count = n_rows * model->weights[k];
        double *first = statistics + 2 * k * width, *second = first + width;
        statistics[2 * n * width + k] += count;
        for (int64_t j = 0; j < n_columns; j++) {
            double mean = model->means[k * width + j];
            double variance = model->variances[k * width + j] - VARIANCE_FLOOR;
            first[j] += count * mean;
            second[j] +=
                count * mean * mean + fmax(0, variance * (count + PSEUDO_ROWS) - PSEUDO_ROWS);
        }
    }
}

csfm_status csfm_gmm_fit(csfm_context *ctx, const csfm_gmm_data *data, int64_t max_iterations,
                         double tolerance, csfm_gmm *model, csfm_gmm_result *result) {
    em_pass pass = start_pass(ctx, data, model);
    *result = (csfm_gmm_result){.log_likelihood = -INFINITY};
    while (result->n_iterations < max_iterations && !result->converged && !run_pass(&pass)) {
        csfm_gmm_maximize(pass.statistics, data->rows.n_columns, model);
        double log_likelihood =
            pass.statistics[n_statistics(&pass) - 1] / (double)data->rows.n_rows;
        result->converged = fabs(log_likelihood - result->log_likelihood) < tolerance;
        result->log_likelihood = log_likelihood;
        result->n_iterations++;
        csfm_advance(ctx, 1);
    }
    csfm_free(ctx, pass.statistics);
    return csfm_failure(ctx);
}

csfm_status csfm_gmm_expect(csfm_context *ctx, const csfm_gmm_data *data, const csfm_gmm *model,
                            const double *responsibilities, double *statistics) {
    em_pass pass = start_pass(ctx, data, model);
    pass.responsibilities = responsibilities;
    if (run_pass(&pass) == CSFM_OK)
        memcpy(statistics, pass.statistics, (size_t)n_statistics(&pass) * sizeof(double));
    csfm_free(ctx, pass.statistics);
    return csfm_failure(ctx);
}

csfm_status csfm_gmm_posterior(csfm_context *ctx, const csfm_gmm_data *data, const csfm_gmm *model,
                               double *posterior, double *log_posterior, double *log_likelihoods) {
    em_pass pass = start_pass(ctx, data, model);
    pass.posterior = posterior;
    pass.log_posterior = log_posterior;
    pass.log_likelihoods = log_likelihoods;
    run_pass(&pass);
    csfm_free(ctx, pass.statistics);
    return csfm_failure(ctx);
}

typedef struct {
    const double *posterior;
    int64_t n_components, n_draws;
    uint64_t seed;
    int32_t *draws;
} drawing;

static void draw_rows(void *data, int64_t begin, int64_t end, double *sums, void *scratch) {
    (void)sums, (void)scratch;
    const drawing *job = data;
    for (int64_t row = begin; row < end; row++) {
        csfm_stream stream = csfm_stream_at(job->seed, 0, (uint64_t)row);
        const double *posterior = job->posterior + row * job->n_components;
        for (int64_t draw = 0; draw < job->n_draws; draw++)
            job->draws[row * job->n_draws + draw] =
                (int32_t)csfm_next_category(&stream, posterior, job->n_components, 1, 1);
    }
}

csfm_status csfm_gmm_draw(csfm_context *ctx, const double *posterior, int64_t n_rows,
                          int64_t n_components, int64_t n_draws, uint64_t seed, int32_t *draws) {
    drawing job = {posterior, n_components, n_draws, seed, draws};
    csfm_loop loop = {n_rows, ENTRIES_PER_GRAIN / (n_components * n_draws + 1), 0, 0};
    return csfm_parallel_sum(ctx, loop, draw_rows, &job, NULL);
}
