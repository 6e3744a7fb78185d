#include "margin/sequential.h"
#include "runtime/parallel.h"

bool csfm_solve_counted(csfm_context *ctx, csfm_solver *solver, const csfm_qp *problems,
                        csfm_solution *solutions, int64_t count, csfm_trace *trace) {
    if (csfm_qp_solve(ctx, solver, problems, solutions, count))
        return false;
    trace->n_problems += count;
    for (int64_t k = 0; k < count; k++) {
        trace->n_steps += solutions[k].n_steps;
        trace->n_capped += solutions[k].hit_cap;
    }
    return true;
}

typedef struct {
    const csfm_sequence *sequence;
    const double *values;
    double *c;
} linearising;

static void linearise_rows(void *data, int64_t begin, int64_t end, double *sums, void *scratch) {
    (void)scratch;
    const linearising *job = data;
    const csfm_qp problem = job->sequence->problem;
    const int8_t *keeps_hinge = job->sequence->keeps_hinge;
    double *restrict c = job->c, loss = 0, change = 0;
    for (int64_t i = begin; i < end; i++) {
        double a = problem.a_scale * problem.a[i], b = problem.b_scale * problem.b[i];
        double value = job->values[i], is_positive = value >= 0;
        bool levels_off = !keeps_hinge || !keeps_hinge[i];
        double slope = levels_off ? (1 - is_positive) * a - is_positive * b : 0;
        loss += a * csfm_greater(0, 1 - value) + b * csfm_greater(0, 1 + value) + slope * value;
        change += fabs(slope - c[i]);
        c[i] = slope;
    }
    sums[0] += loss;
    sums[1] += change;
}

/* Returns an iterate's cost, sets c for the QP that follows it, and says whether c changed. */
static double linearise(csfm_context *ctx, const csfm_sequence *sequence,
                        const csfm_solution *iterate, int64_t n_rows, double *c, bool *changed) {
    double sums[2] = {0};
    csfm_loop loop = {.n_items = n_rows, .grain = CSFM_LIGHT_GRAIN, .n_sums = 2};
    csfm_parallel_sum(ctx, loop, linearise_rows, &(linearising){sequence, iterate->values, c},
                      sums);
    *changed = sums[1] > 0;
    return iterate->squared_norm / 2 + sums[0] - sequence->constant;
}

csfm_status csfm_run_sequence(csfm_context *ctx, csfm_solver *solver, csfm_sequence sequence,
                              csfm_solution *best, csfm_trace *trace) {
    double *c = csfm_alloc(ctx, solver->n_rows, sizeof(double));
    if (!c)
        return csfm_failure(ctx);
    sequence.problem.c = c;
    csfm_solution trial = {0};
    bool changed;
    double cost = trace->costs[0] = linearise(ctx, &sequence, best, solver->n_rows, c, &changed);
    trace->n_costs = 1;
    trace->stop = CSFM_ITERATIONS_USED;
    while (trace->stop == CSFM_ITERATIONS_USED && trace->n_costs <= CSFM_MAX_ITERATIONS &&
           csfm_solution_copy(ctx, solver, &trial, best) &&
           csfm_solve_counted(ctx, solver, &sequence.problem, &trial, 1, trace)) {
        double last_cost = cost;
        cost = linearise(ctx, &sequence, &trial, solver->n_rows, c, &changed);
        if (cost < last_cost) {
            csfm_swap_solutions(best, &trial);
            trace->costs[trace->n_costs++] = cost;
        }
        if (!changed)
            trace->stop = CSFM_SIGNS_SETTLED;
        else if (!(last_cost - cost > sequence.precision * fabs(last_cost)))
            trace->stop = CSFM_COST_SETTLED;
    }
    csfm_solution_release(ctx, &trial);
    csfm_free(ctx, c);
    return csfm_failure(ctx);
}

csfm_status csfm_minimise_psi(csfm_context *ctx, csfm_solver *solver, csfm_qp problem,
                              csfm_solution *seed, csfm_solution *best, csfm_trace *trace) {
    csfm_qp hinge = csfm_for_signs_only(problem);
    if (!csfm_solve_counted(ctx, solver, &hinge, seed, 1, trace) ||
        (best != seed && !csfm_solution_copy(ctx, solver, best, seed)))
        return csfm_failure(ctx);
    csfm_sequence sequence = {.problem = problem, .precision = CSFM_COST_PRECISION};
    return csfm_run_sequence(ctx, solver, sequence, best, trace);
}
