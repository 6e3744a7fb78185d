#include "margin/joint.h"
#include "margin_sample.h"

enum { N_CLASSES = 3 };

/* Fits the sample's two groups and a third class of one row. Writes the cost if it succeeds. */
static csfm_status fit(csfm_context *ctx, solver_kind kind, double *cost) {
    int32_t codes[N_ROWS];
    double costs[N_ROWS], variances[N_COLUMNS], weights[(N_COLUMNS + 1) * N_CLASSES] = {0}, gap;
    for (int i = 0; i < N_ROWS; i++) {
        codes[i] = i < 20 ? i % 2 : i == 20 ? 2 : -1;
        costs[i] = codes[i] < 0 ? 0.05 : 1;
    }
    for (int j = 0; j < N_COLUMNS; j++)
        variances[j] = 1;
    csfm_joint_problem problem = {
        N_CLASSES, codes, costs, 1, false, (double[]){.45, .45, .1}, .balance_cost = 5};
    csfm_trace trace;
    sample s;
    if (open_sample(ctx, &s, kind) &&
        !csfm_fit_joint(ctx, &(csfm_features){s.rows, s.centre, s.scale}, variances, &problem,
                        (csfm_lbfgs_limits){500, 1e-12}, weights, &trace, &gap)) {
        CHECK(trace.stop == CSFM_COST_SETTLED && gap < 1e-6);
        CHECK(weights[1] - weights[0] > 1); /* The first column tells the groups apart. */
        *cost = trace.costs[trace.n_costs - 1];
    }
    close_sample(ctx, &s);
    return csfm_failure(ctx);
}

static void test_every_layout_and_instruction_set_finds_one_minimum(void) {
    csfm_context ctx;
    double first = 0;
    FOR_EACH_ISA(isa) {
        for (solver_kind kind = DESCENT; kind <= SPARSE_DESCENT; kind++) {
            double cost = 0;
            start_context(&ctx, 3, isa);
            CHECK(fit(&ctx, kind, &cost) == CSFM_OK);
            first = first ? first : cost;
            CHECK_NEAR(cost, first, 1e-6);
        }
    }
}

static void test_a_refused_allocation_leaks_nothing(void) {
    csfm_context ctx;
    int n_refusals = 0;
    for (int64_t limit = 0;; limit = ctx.refused, n_refusals++) {
        double cost;
        csfm_context_init(&ctx, 1, limit);
        csfm_status status = fit(&ctx, DESCENT, &cost);
        if (status == CSFM_OK)
            break;
        CHECK(status == CSFM_OVER_LIMIT && ctx.refused > limit);
    }
    CHECK(n_refusals > 3);
}

int main(void) {
    test_every_layout_and_instruction_set_finds_one_minimum();
    test_a_refused_allocation_leaks_nothing();
    return 0;
}
