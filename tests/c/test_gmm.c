/* Takes the mixture and the risk through a whole fit on awkward sizes, for the sanitizers.
 * The Python tests compare their values with plain formulas. */
#include "check.h"
#include "gmm/ensemble.h"
#include "gmm/scales.h"
#include "risk/objective.h"
#include "risk/tilt.h"

enum { N_ROWS = 1100, N_COMPONENTS = 5 };

static double *zeros(csfm_context *ctx, int64_t count) {
    double *values = calloc((size_t)count, sizeof(double));
    CHECK(values && ctx->held == 0);
    return values;
}

/* Returns the objective after a round of feedback by each sampler. */
static double feed_back(csfm_context *ctx, csfm_gmm_map *map, csfm_gmm *model, const double *logs,
                        int64_t n_outputs) {
    int64_t n_classes = csfm_n_classes(n_outputs);
    int32_t codes[N_ROWS];
    for (int64_t i = 0; i < N_ROWS; i++)
        codes[i] = (int32_t)(i % (n_classes + 1)) - 1;
    double *u = zeros(ctx, map->base.n_features * n_outputs),
           *votes = zeros(ctx, N_ROWS * n_classes);
    double *shares = random_doubles(1, n_classes, 0, 1),
           *tilted = zeros(ctx, N_ROWS * N_COMPONENTS);
    csfm_objective objective = {
        &map->base,      n_outputs,       .codes = codes, .labeled_cost = 1, .disagreement_cost = 1,
        .share_cost = 1, .shares = shares};
    csfm_lbfgs_result result;
    CHECK(!csfm_minimize_objective(ctx, &objective, (csfm_lbfgs_limits){2, 0}, u, &result));
    CHECK(!csfm_vote(ctx, &map->base, u, n_outputs, votes));
    double total = 0, diagnostics[CSFM_N_DIAGNOSTICS];
    for (int64_t i = 0; i < N_ROWS * n_classes; i++)
        total += votes[i];
    CHECK_NEAR(total, N_ROWS, 1e-9);

    for (csfm_sampler sampler = CSFM_EXACT; n_outputs == 1 && sampler <= CSFM_IMPORTANCE;
         sampler++) {
        csfm_tilt tilt = {u, n_outputs, codes, 3, .sampler = sampler, .n_draws = 3, .max_tries = 2};
        CHECK(!csfm_tilt_listed(ctx, &map->base, &tilt, logs, tilted, diagnostics));
        int64_t d = map->data.rows.n_columns;
        double *statistics = zeros(ctx, csfm_gmm_n_statistics(N_COMPONENTS, d));
        CHECK(!csfm_gmm_expect(ctx, &map->data, model, tilted, statistics));
        csfm_gmm_maximize(statistics, d, model);
        free(statistics);
    }
    free(u), free(votes), free(shares), free(tilted);
    return result.value + model->means[0];
}

/* The same mixture serves on the columns and on as many axes. */
static double use_ensemble(csfm_context *ctx, const csfm_gmm_map *map, csfm_gmm model,
                           int64_t n_outputs) {
    enum { N_ALL = 2 * N_COMPONENTS, CELLS = N_ROWS * N_ALL };
    int64_t d = map->data.rows.n_columns;
    csfm_gmm_member members[] = {{model, 0, map->blocks, 0.5}, {model, d, map->blocks, 0.2}};
    double *axes = random_doubles(2, d * d, -1, 1), *cells = zeros(ctx, 6 * CELLS);
    csfm_gmm_ensemble ensemble = {.data = map->data, {.bias = 1, .linear = 1}, d, 2, axes, members};
    csfm_gmm_inference inferred = {calloc(N_ROWS * (d + N_ALL), sizeof(float)),
                                   cells,
                                   cells + CELLS,
                                   cells + 2 * CELLS,
                                   cells + 3 * CELLS,
                                   cells + 4 * CELLS};
    CHECK(!csfm_gmm_ensemble_infer(ctx, &ensemble, inferred));

    static int32_t codes[N_ROWS];
    double *u = zeros(ctx, ensemble.base.n_features * n_outputs), diagnostics[CSFM_N_DIAGNOSTICS];
    csfm_objective objective = {&ensemble.base, n_outputs, .codes = codes, .labeled_cost = 1};
    csfm_lbfgs_result result;
    CHECK(!csfm_minimize_objective(ctx, &objective, (csfm_lbfgs_limits){1, 0}, u, &result));
    csfm_gmm_ensemble_draws draws = csfm_gmm_draws_of(&ensemble, inferred);
    csfm_tilt tilt = {u, n_outputs, codes, 3, .sampler = CSFM_EXACT};
    double *tilted = cells + 5 * CELLS, total = 0;
    CHECK(!csfm_tilt_listed(ctx, &draws.base, &tilt, inferred.log_posterior, tilted, diagnostics));
    for (int64_t at = 0; at < CELLS; at++)
        total += tilted[at];
    CHECK_NEAR(total, N_ROWS, 1e-8);
    free(axes), free(cells), free(inferred.latent), free(u);
    return result.value;
}

static double fit(csfm_isa isa, int n_threads, int64_t d, int64_t n_outputs, bool is_raw) {
    csfm_context context, *ctx = &context;
    start_context(ctx, n_threads, isa);
    int64_t width = csfm_gmm_width(d), cells = N_ROWS * N_COMPONENTS;
    double *x = random_doubles(0, N_ROWS * d, -1, 1), *scales = zeros(ctx, 3 * width);
    csfm_gmm_data data = {
        {N_ROWS, d, x, .row_stride = d, .column_stride = 1}, scales, scales + width};
    csfm_gmm model = {N_COMPONENTS, zeros(ctx, N_COMPONENTS), zeros(ctx, N_COMPONENTS * width),
                      zeros(ctx, N_COMPONENTS * width)};
    csfm_gmm_result result;
    CHECK(!csfm_gmm_standardize(ctx, &data.rows, scales, scales + width, scales + 2 * width));
    CHECK(!csfm_gmm_start(ctx, &data, 0, &model));
    CHECK(!csfm_gmm_fit(ctx, &data, 2, 0, &model, &result) && result.n_iterations == 2);

    double *posterior = zeros(ctx, cells), *logs = zeros(ctx, cells), *norms = zeros(ctx, cells);
    CHECK(!csfm_gmm_posterior(ctx, &data, &model, posterior, logs, norms));
    csfm_gmm_map map = {{.n_draws = N_COMPONENTS, .weights = posterior},
                        data,
                        {model.variances, model.means, 3, 1, 1, 1, 1},
                        is_raw ? logs : NULL};
    CHECK(!csfm_gmm_map_init(ctx, &map, norms));
    double value = feed_back(ctx, &map, &model, logs, n_outputs);
    value += use_ensemble(ctx, &map, model, n_outputs);

    ctx->memory_limit = 3000;
    CHECK(csfm_gmm_fit(ctx, &data, 2, 0, &model, &result) == CSFM_OVER_LIMIT && ctx->held == 0);
    free(x), free(scales), free(posterior), free(logs), free(norms);
    free(model.weights), free(model.means), free(model.variances);
    return value;
}

int main(void) {
    const int64_t columns[] = {1, 8, 13}, outputs[] = {1, 5, 1};
    for (int i = 0; i < 3; i++) {
        double baseline = fit(CSFM_ISA_BASELINE, 1, columns[i], outputs[i], i == 2);
        FOR_EACH_ISA(isa) {
            double value = fit(isa, 1, columns[i], outputs[i], i == 2);
            CHECK_NEAR(value, baseline, 1e-9 * fabs(baseline));
            CHECK(fit(isa, 3, columns[i], outputs[i], i == 2) == value);
        }
    }
    return 0;
}
