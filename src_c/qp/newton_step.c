#include "qp/newton_step.h"

enum { MAX_EPOCHS = 2000 };

static double dot(const double *x, const double *y, int64_t count) {
    double total = 0;
#pragma omp simd reduction(+ : total)
    for (int64_t j = 0; j < count; j++)
        total += x[j] * y[j];
    return total;
}

static void add_multiple(double *to, double factor, const double *x, int64_t count) {
    for (int64_t j = 0; j < count; j++)
        to[j] += factor * x[j];
}

/* out = L^-1 x, which may be in place. */
static void solve_lower(const double *lower, int64_t stride, int64_t size, const double *x,
                        double *out) {
    for (int64_t j = 0; j < size; j++)
        out[j] = (x[j] - dot(lower + j * stride, out, j)) / lower[j * stride + j];
}

/* x = L'^-1 x */
static void solve_upper(const double *lower, int64_t stride, int64_t size, double *x) {
    for (int64_t j = size - 1; j >= 0; j--) {
        x[j] /= lower[j * stride + j];
        add_multiple(x, -x[j], lower + j * stride, j);
    }
}

/* Cholesky's L, in place, with pivots that rounding has eaten kept above zero. */
static void factorise(double *matrix, int64_t stride, int64_t size) {
    for (int64_t j = 0; j < size; j++) {
        double *row = matrix + j * stride;
        solve_lower(matrix, stride, j, row, row);
        row[j] = sqrt(csfm_greater(row[j] - dot(row, row, j), 1e-13 * row[j]));
    }
}

/* In coordinates where the Hessian is the identity the step is one more instance of the QP, on the
 * heavy rows alone. `step` comes in as the step without them. */
static void fit_heavy_rows(const csfm_qp *problem, const csfm_heavy_rows *heavy,
                           const double *values, double *duals, int64_t size, double *step) {
    double norms[CSFM_MAX_HEAVY], worst = INFINITY;
    for (int64_t k = 0; k < heavy->count; k++) {
        const double *point = heavy->whitened + k * heavy->stride;
        norms[k] = dot(point, point, size) + 1e-150;
        add_multiple(step, duals[k], point, size);
    }
    for (int epoch = 0; epoch < MAX_EPOCHS && worst > problem->relative_gap / 100; epoch++) {
        worst = 0;
        for (int64_t k = 0; k < heavy->count; k++) {
            const double *point = heavy->whitened + k * heavy->stride;
            double value = values[heavy->rows[k]] + dot(point, step, size);
            double dual =
                csfm_row_optimum(csfm_box_at(problem, heavy->rows[k]), duals[k], value, norms[k]);
            add_multiple(step, dual - duals[k], point, size);
            worst = csfm_greater(worst, fabs(dual - duals[k]) * norms[k]);
            duals[k] = dual;
        }
    }
}

void csfm_take_newton_step(const csfm_qp *problem, const csfm_heavy_rows *heavy,
                           const double *values, double *duals, csfm_newton_step *model) {
    int64_t size = model->size, stride = heavy->stride;
    factorise(model->hessian, stride, size);
    solve_lower(model->hessian, stride, size, model->gradient, model->step);
    for (int64_t j = 0; j < size; j++)
        model->step[j] = -model->step[j];
    for (int64_t k = 0; k < heavy->count; k++)
        solve_lower(model->hessian, stride, size, heavy->points + k * stride,
                    heavy->whitened + k * stride);
    fit_heavy_rows(problem, heavy, values, duals, size, model->step);
    solve_upper(model->hessian, stride, size, model->step);

    model->slope = dot(model->gradient, model->step, size);
    model->heavy_gap = 0;
    for (int64_t k = 0; k < heavy->count; k++) {
        const double *point = heavy->points + k * stride;
        csfm_box box = csfm_box_at(problem, heavy->rows[k]);
        double value = values[heavy->rows[k]];
        model->slope +=
            csfm_row_loss(box, value + dot(point, model->step, size)) - csfm_row_loss(box, value);
        model->heavy_gap += csfm_row_gap(box, duals[k], value);
        add_multiple(model->gradient, -duals[k], point, size);
    }
}
