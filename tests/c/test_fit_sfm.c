/* Takes fit_sfm and fit_generative through every model and sampler, and stops them at every point.
 * The leak sanitizer sees whatever a stopped fit keeps. The Python tests check the values. */
#include "api/api.h"
#include "check.h"
#include "optimize/eigen.h"

#include <string.h>

enum { N_ROWS = 70, N_CLASSES = 3, LENGTH = 5, WIDE = 260 };

static const csfm_api *api;
static int32_t codes[N_ROWS];
static double weights[N_ROWS], counts[N_ROWS * LENGTH];
static int64_t starts[N_ROWS + 1], words[N_ROWS * LENGTH];

/* Rows of 0 to LENGTH entries, which serve as documents, as sequences and as a sparse table. */
static void make_rows(void) {
    csfm_stream stream = csfm_stream_at(0, 0, 0);
    for (int64_t row = 0, e = 0; row < N_ROWS; starts[++row] = e) {
        codes[row] = (int32_t)(row % (N_CLASSES + 2) < N_CLASSES ? row % (N_CLASSES + 2) : -1);
        weights[row] = (double)(row % 7);
        for (int64_t i = 0; i < row % (LENGTH + 1); i++, e++) {
            words[e] = 2 * i + csfm_next_below(&stream, 2);
            counts[e] = (double)(1 + csfm_next_below(&stream, row == 5 ? 3000 : 4));
        }
    }
}

static csfm_dataset dataset_for(int64_t kind) {
    csfm_batch rows = {N_ROWS, kind == CSFM_HMM ? NULL : counts, starts, words};
    return (csfm_dataset){rows, 2 * LENGTH + 1, N_CLASSES, codes, weights, NULL};
}

static csfm_sfm_settings settings_for(int64_t kind, int64_t sampler) {
    return (csfm_sfm_settings){
        .model = {kind, {2, kind == CSFM_GMM_ENSEMBLE ? 3 : 0}, 3, .learn_word_prior = 1},
        .C = 0.1,
        .sampler = sampler,
        .n_draws = 2,
        .n_rounds = 1,
        .n_restarts = sampler == CSFM_SAMPLER_REJECTION,
    };
}

/* Frees the model, and returns one of its probabilities. */
static double use_and_free(csfm_model *model, const csfm_dataset *data) {
    csfm_model_shape shape;
    CHECK(!api->get_shape(model, &shape));
    double *probabilities = malloc((size_t)(data->rows.n_rows * shape.n_classes) * sizeof(double));
    CHECK(!api->predict_proba(NULL, model, &data->rows, probabilities));
    double total = 0, one = probabilities[shape.n_classes];
    for (int64_t at = 0; at < data->rows.n_rows * shape.n_classes; at++)
        total += probabilities[at];
    CHECK_NEAR(total, (double)data->rows.n_rows, 1e-4);
    free(probabilities);
    CHECK(!api->free_model(model));
    return one;
}

static double fit(const csfm_dataset *data, csfm_sfm_settings settings, int64_t n_threads) {
    csfm_model *model;
    CHECK(!api->fit_sfm(&(csfm_fit_options){.n_threads = n_threads}, data, &settings, &model));
    return use_and_free(model, data);
}

static int cancel_at(void *data, int64_t done, int64_t total) {
    CHECK(done >= 0 && done <= total);
    return done >= *(int64_t *)data;
}

static void stop_everywhere(const csfm_dataset *data, csfm_sfm_settings settings) {
    csfm_model *model;
    int status;
    int64_t step = 0, limit = 1;
    csfm_fit_options options = {1, 0, cancel_at, &step};
    for (; (status = api->fit_sfm(&options, data, &settings, &model)); step++)
        CHECK(status == CSFM_CANCELLED && !model);
    CHECK(step > 3 && !api->free_model(model));
    for (; (status = api->fit_sfm(&(csfm_fit_options){.n_threads = 1, .memory_limit = limit}, data,
                                  &settings, &model));
         limit += 64 + limit / 16)
        CHECK(status == CSFM_OVER_LIMIT && !model);
    use_and_free(model, data);
}

/* Past the columns whose covariance is formed, and past the rows that are all sampled. */
static void fit_large_tables(void) {
    double *values = random_doubles(1, 10100, -1, 1);
    csfm_dataset wide = {{30, values, NULL, NULL}, WIDE, N_CLASSES, codes, NULL, NULL};
    fit(&wide, settings_for(CSFM_GMM_ENSEMBLE, CSFM_SAMPLER_EXACT), 2);
    csfm_dataset tall = {.rows = {10100, values, NULL, NULL}, .n_columns = 1};
    csfm_generative_settings settings = {.n_hidden = {2}, .max_iter = 1};
    csfm_model *model;
    CHECK(!api->fit_generative(NULL, &tall, &settings, &model));
    use_and_free(model, &tall);
    free(values);
}

static void check_eigenvectors(csfm_context *ctx, int64_t n, bool is_diagonal) {
    double *matrix = random_doubles(2, n * n, -1, 1), *copy = malloc((size_t)(n * n) * 8);
    double *values = malloc((size_t)n * 8), *vectors = malloc((size_t)(n * n) * 8);
    for (int64_t i = 0; i < n; i++)
        for (int64_t j = 0; j < i; j++)
            matrix[i * n + j] = matrix[j * n + i] = is_diagonal ? 0 : matrix[j * n + i];
    memcpy(copy, matrix, (size_t)(n * n) * 8);
    CHECK(!csfm_symmetric_eigen(ctx, copy, n, values, vectors));
    for (int64_t i = 0; i < n; i++)
        for (int64_t j = 0; j < n; j++) {
            double rebuilt = 0, dot = 0;
            for (int64_t k = 0; k < n; k++) {
                rebuilt += vectors[k * n + i] * values[k] * vectors[k * n + j];
                dot += vectors[i * n + k] * vectors[j * n + k];
            }
            CHECK_NEAR(rebuilt, matrix[i * n + j], 1e-12);
            CHECK_NEAR(dot, i == j, 1e-12);
            CHECK(j < i || values[i] >= values[j]);
        }
    free(matrix), free(copy), free(values), free(vectors);
}

int main(void) {
    csfm_context ctx;
    start_context(&ctx, 1, csfm_best_isa());
    for (int64_t n = 1; n < 40; n += 1 + n / 2) {
        check_eigenvectors(&ctx, n, false);
        check_eigenvectors(&ctx, n, true);
    }
    make_rows();
    FOR_EACH_ISA(isa) {
        ctx.isa = isa;
        api = csfm_api_table(&ctx);
        fit_large_tables();
        for (int64_t kind = CSFM_GMM_ENSEMBLE; kind <= CSFM_HMM; kind++) {
            csfm_dataset data = dataset_for(kind);
            csfm_sfm_settings settings = settings_for(kind, (kind + isa) % 3);
            CHECK(fit(&data, settings, 1) == fit(&data, settings, 3));
            if (isa == csfm_best_isa())
                stop_everywhere(&data, settings);
            csfm_model *model;
            data.weights = NULL;
            CHECK(!api->fit_generative(NULL, &data, &settings.model, &model));
            use_and_free(model, &data);
        }
    }
    return 0;
}
