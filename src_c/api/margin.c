#include "api/api.h"
#include "qp/smo.h"

#include <string.h>

static double log_sigmoid(double x) {
    return fmin(x, 0) - log1p(exp(-fabs(x)));
}

/* exp(t f) or sigmoid(t f) for each class, normalised. With two classes, one f stands for both. */
static void write_probabilities(const csfm_margin_predictor *model, int64_t n_classes,
                                const double *values, double *out) {
    double highest = -INFINITY, total = 0;
    for (int64_t c = 0; c < n_classes; c++) {
        double f = model->slope * (n_classes > 2 ? values[c] : c ? values[0] : -values[0]);
        out[c] = model->is_joint && n_classes > 2 ? f : log_sigmoid(f);
        highest = fmax(highest, out[c]);
    }
    for (int64_t c = 0; c < n_classes; c++)
        total += out[c] = exp(out[c] - highest);
    for (int64_t c = 0; c < n_classes; c++)
        out[c] /= total;
}

void csfm_margin_probabilities(csfm_call *call, double *probabilities) {
    const csfm_margin_predictor *model = &call->model->margin;
    int64_t n_outputs = model->functions.count, n_classes = call->model->shape.n_classes;
    csfm_rows rows = call->rows;
    double *values = csfm_call_alloc(call, rows.n_rows, n_outputs * (int64_t)sizeof(double));
    float *weighted = csfm_call_alloc(call, model->idf ? csfm_count_entries(&rows) : 0, 4);
    if (!values || !weighted)
        return;
    if (model->idf)
        rows = csfm_weigh_counts(&call->ctx, model->idf, &rows, weighted);
    if (csfm_function_values(&call->ctx, &model->functions, &model->basis, &model->kernel, &rows,
                             values))
        return;
    for (int64_t row = 0; row < rows.n_rows; row++) {
        double *out = probabilities + row * n_classes;
        if (model->blank_probabilities && csfm_is_blank_row(&rows, row))
            memcpy(out, model->blank_probabilities, (size_t)n_classes * sizeof(double));
        else
            write_probabilities(model, n_classes, values + row * n_outputs, out);
    }
}

static bool problem_valid(const csfm_qp_problem *p) {
    if (!p || p->n_rows < 1 || !p->kernel || !p->a || !p->b || !(p->tolerance > 0) ||
        (p->fixed_intercept && !isfinite(*p->fixed_intercept)))
        return false;
    bool valid = true;
    for (int64_t i = 0; i < p->n_rows; i++) {
        double c = p->c ? p->c[i] : 0;
        valid &= p->a[i] >= 0 && p->b[i] >= 0 && p->a[i] + p->b[i] <= 1e100;
        valid &= -p->b[i] <= c && c <= p->a[i];
    }
    /* The solver holds K in single precision. */
    for (int64_t at = 0; at < p->n_rows * p->n_rows; at++)
        valid &= fabs(p->kernel[at]) <= 1e30;
    return valid;
}

int csfm_api_solve_qp(const csfm_options *options, const csfm_qp_problem *problem, double *dual,
                      csfm_qp_result *result) {
    csfm_call call;
    csfm_start_call(&call, options);
    if (!csfm_require(&call, problem_valid(problem) && dual && result))
        return csfm_end_call(&call);
    csfm_context *ctx = &call.ctx;
    int64_t n = problem->n_rows;
    csfm_rows rows = {n, n, problem->kernel, .row_stride = n, .column_stride = 1};
    csfm_kernel kernel = {.kind = CSFM_PRECOMPUTED, .n_points = n, .n_columns = n};
    csfm_qp qp = {.a = problem->a,
                  .b = problem->b,
                  .c = problem->c,
                  .a_scale = 1,
                  .b_scale = 1,
                  .intercept_is_fixed = problem->fixed_intercept != NULL,
                  .intercept = problem->fixed_intercept ? *problem->fixed_intercept : 0,
                  .tolerance = problem->tolerance};
    csfm_gram gram = {0};
    csfm_solution solution = {0};
    csfm_smo smo;
    if (!csfm_kernel_prepare(ctx, &kernel, NULL) &&
        !csfm_gram_create(ctx, &gram, &kernel, &rows, 0)) {
        csfm_smo_init(&smo, &gram, NULL, NULL);
        if (!csfm_qp_solve(ctx, &smo.solver, &qp, &solution, 1)) {
            memcpy(dual, solution.dual, (size_t)n * sizeof(double));
            *result = (csfm_qp_result){solution.intercept, solution.objective, solution.gap,
                                       solution.n_steps, solution.hit_cap};
        }
    }
    csfm_solution_release(ctx, &solution);
    csfm_gram_release(ctx, &gram);
    csfm_kernel_release(ctx, &kernel);
    return csfm_end_call(&call);
}
