/* Whole fits through csfm.h. The leak sanitizer is what tells that a failed one freed all. */
#include "api/api.h"
#include "check.h"
#include "margin/fit.h"

#include <string.h>

enum { N_COLUMNS = 6, MAX_ROWS = 600 };

typedef enum { DENSE, COUNTS, KERNEL } form;

typedef struct {
    form form;
    int64_t n_rows, n_classes;
    csfm_margin_settings settings;
} example;

static const example EXAMPLES[] = {
    {DENSE, 50, 2, {0}},
    {DENSE, 50, 3, {0}},
    {DENSE, 50, 2, {.kernel = CSFM_KERNEL_RBF}},
    {DENSE, 50, 3, {.kernel = CSFM_KERNEL_RBF}},
    {DENSE, 50, 2, {.kernel = CSFM_KERNEL_RBF, .recipe = CSFM_RECIPE_PAPER}},
    {DENSE, 50, 3, {.method = CSFM_METHOD_PSI}},
    {DENSE, MAX_ROWS, 2, {.start = CSFM_METHOD_SSVM, .tol = 0.1}},
    {COUNTS, 50, 2, {.solver = CSFM_SOLVER_CD}},
    {COUNTS, 50, 3, {.method = CSFM_METHOD_SPSI, .kernel = CSFM_KERNEL_RBF}},
    {COUNTS, 50, 2, {.method = CSFM_METHOD_SVM, .kernel = CSFM_KERNEL_RBF, .keeps_scale = 1}},
    {KERNEL, 50, 2, {.start = CSFM_METHOD_TSVM, .kernel = CSFM_KERNEL_PRECOMPUTED}},
    {KERNEL, 50, 3, {.kernel = CSFM_KERNEL_PRECOMPUTED}},
};

static const csfm_api *api;
static double values[MAX_ROWS * N_COLUMNS];
static int64_t starts[MAX_ROWS + 1], columns[2 * MAX_ROWS];
static int32_t codes[MAX_ROWS];

/* Row i is of class i % n_classes, and the first 12 are labeled. Dense rows end in an outlier. */
static csfm_dataset make_rows(example e) {
    int64_t n = e.n_rows, width = e.form == KERNEL ? n : N_COLUMNS;
    double *noise = random_doubles(0, n * N_COLUMNS, 0, 1);
    for (int64_t i = 0; i < n; i++) {
        int64_t code = i % e.n_classes;
        codes[i] = i < 12 ? (int32_t)code : -1;
        starts[i + 1] = 2 * (i + 1);
        columns[2 * i] = code, columns[2 * i + 1] = 3 + i / 6 % 3;
        for (int64_t j = 0; j < 2 && e.form == COUNTS; j++)
            values[2 * i + j] = j ? 1 : 4 + floor(5 * noise[i]);
        for (int64_t j = 0; j < width && e.form != COUNTS; j++)
            values[i * width + j] = e.form == KERNEL ? (j % e.n_classes == code) + (i == j)
                                                     : noise[i * width + j] + 3 * (j == code);
    }
    if (e.form == DENSE)
        values[n * width - 1] = 1e6;
    free(noise);
    csfm_batch rows = {n, values, e.form == COUNTS ? starts : NULL,
                       e.form == COUNTS ? columns : NULL};
    return (csfm_dataset){rows, width, e.n_classes, .codes = codes};
}

static void fit_and_predict(example e, int64_t n_threads, double *probabilities) {
    csfm_dataset data = make_rows(e);
    csfm_model *model;
    CHECK(
        !api->fit_margin(&(csfm_fit_options){.n_threads = n_threads}, &data, &e.settings, &model));
    CHECK(!api->predict_proba(NULL, model, &data.rows, probabilities));
    CHECK(!api->free_model(model));
}

static void test_it_learns_with_the_same_bits_on_any_threads(example e) {
    static double alone[MAX_ROWS * 3], together[MAX_ROWS * 3];
    fit_and_predict(e, 1, alone);
    fit_and_predict(e, 3, together);
    CHECK(!memcmp(alone, together, (size_t)(e.n_rows * e.n_classes) * sizeof(double)));
    for (int64_t i = 0; i < e.n_rows - 1; i++)
        CHECK(alone[i * e.n_classes + i % e.n_classes] > 0.5);
}

static int count_down(void *left) {
    return --*(int64_t *)left < 0;
}

/* Runs the steps of a fit in a context of the test's own, since csfm.h's would refuse a small limit
 * by its plan, before anything was allocated. */
static csfm_status fit_in(csfm_context *ctx, example e) {
    csfm_dataset given = make_rows(e);
    csfm_call call;
    csfm_start_call(&call, NULL);
    CHECK(csfm_read_batch(&call, CSFM_MARGIN, given.n_columns, false, &given.rows));
    csfm_margin_data data = {call.rows, e.n_classes, .codes = codes};
    e.settings.tol = 0.1, e.settings.max_iter = 5;
    csfm_margin_plan plan;
    csfm_overflow overflow = {0};
    csfm_margin_model model = {0};
    CHECK(csfm_plan_margin(&data, &e.settings, 1, INT64_MAX, &plan));
    csfm_training *training = csfm_prepare_margin(ctx, &data, &e.settings, &plan, &overflow);
    if (training)
        csfm_fit_margin(training, 1, &model);
    csfm_training_free(training);
    csfm_margin_model_release(ctx, &model);
    CHECK(ctx->held == 0 && ctx->peak <= plan.bytes);
    return csfm_failure(ctx);
}

static void test_a_refused_allocation_frees_everything(example e) {
    csfm_context ctx;
    int n_refusals = 0;
    for (int64_t limit = 0;; limit = ctx.refused, n_refusals++) {
        csfm_context_init(&ctx, 1, limit);
        csfm_status status = fit_in(&ctx, e);
        if (status == CSFM_OK)
            break;
        CHECK(status == CSFM_OVER_LIMIT && ctx.refused > limit);
    }
    CHECK(n_refusals > 5);
}

typedef struct {
    csfm_context *ctx;
    int64_t left;
} countdown;

/* Keeps a poll always due, so that the fit can be stopped at every point where it asks. */
static int poll_again(void *data) {
    countdown *c = data;
    c->ctx->progress++;
    return count_down(&c->left);
}

static void test_a_cancelled_fit_frees_everything(example e) {
    for (int64_t n_polls = 0;; n_polls += 1 + n_polls / 16) {
        csfm_context ctx;
        csfm_context_init(&ctx, 1, INT64_MAX);
        countdown c = {&ctx, n_polls};
        ctx.poll = poll_again, ctx.poll_data = &c, ctx.polls_each_step = true, ctx.progress = 1;
        csfm_status status = fit_in(&ctx, e);
        CHECK(status == (c.left < 0 ? CSFM_CANCELLED : CSFM_OK));
        if (status == CSFM_OK) {
            CHECK(n_polls > 5);
            return;
        }
    }
}

static int cancel_in_turn(void *left, int64_t done, int64_t total) {
    CHECK(done >= 0 && done <= total);
    return count_down(left);
}

static void test_the_table_s_failures_leave_no_model(example e) {
    csfm_dataset data = make_rows(e);
    csfm_model *model;
    csfm_fit_options tight = {1, .memory_limit = 1000};
    CHECK(api->fit_margin(&tight, &data, &e.settings, &model) == CSFM_OVER_LIMIT && !model);
    for (int64_t n_calls = 0; n_calls < 3; n_calls++) {
        csfm_fit_options options = {2, 0, cancel_in_turn, &(int64_t){n_calls}};
        CHECK(api->fit_margin(&options, &data, &e.settings, &model) == CSFM_CANCELLED && !model);
    }
}

int main(void) {
    csfm_context prototype;
    csfm_context_init(&prototype, 1, 0);
    api = csfm_api_table(&prototype);
    for (size_t k = 0; k < sizeof EXAMPLES / sizeof *EXAMPLES; k++) {
        test_it_learns_with_the_same_bits_on_any_threads(EXAMPLES[k]);
        test_a_refused_allocation_frees_everything(EXAMPLES[k]);
        test_a_cancelled_fit_frees_everything(EXAMPLES[k]);
        test_the_table_s_failures_leave_no_model(EXAMPLES[k]);
    }
    return 0;
}
