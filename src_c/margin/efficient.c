/* Algorithm 1: efficient semisupervised learning. */
#include "margin/sequential.h"

typedef struct {
    double *a, *b; /* Algorithm 2's weights; `a` is free between its runs */
    bool *imputed; /* the signs that Algorithm 0 last saw */
    csfm_solution next;
} workspace;

/* An unlabeled row counts as +1 with weight p and as -1 with weight 1 - p. */
static void weigh_rows(const csfm_learner *learner, csfm_costs costs, const double *probabilities,
                       workspace *work) {
    for (int64_t i = 0; i < learner->solver->n_rows; i++) {
        double p = learner->labels[i] ? learner->labels[i] > 0 : probabilities[i];
        double cost = csfm_row_cost(learner, costs, i);
        work->a[i] = cost * p;
        work->b[i] = cost * (1 - p);
    }
}

/* Records the imputed labels, and says whether any changed. */
static bool impute(const csfm_learner *learner, const double *values, bool *imputed) {
    bool changed = false;
    for (int64_t i = 0; i < learner->solver->n_rows; i++) {
        bool is_positive = (learner->labels[i] == 0) & (values[i] >= 0);
        changed |= is_positive != imputed[i];
        imputed[i] = is_positive;
    }
    return changed;
}

static bool has_one_sign(const csfm_learner *learner, const csfm_solution *iterate) {
    for (int64_t i = 1; i < learner->solver->n_rows; i++)
        if ((iterate->values[i] >= 0) != (iterate->values[0] >= 0))
            return false;
    return true;
}

/* Algorithm 0's classifier at pi = 1/2 stands in for the initial one, of which only signs came. */
static void keep_middle_bracket(csfm_context *ctx, csfm_learner *learner, const csfm_qp *problem) {
    const csfm_solution *middle = &learner->brackets[learner->n_brackets / 2];
    double cost = middle->squared_norm / 2;
    for (int64_t i = 0; i < learner->solver->n_rows; i++)
        cost += problem->a_scale * problem->a[i] * csfm_clip(1 - middle->values[i], 0, 1) +
                problem->b_scale * problem->b[i] * csfm_clip(1 + middle->values[i], 0, 1);
    learner->trace.costs[learner->trace.n_costs++] = cost;
    csfm_solution_copy(ctx, learner->solver, &learner->model, middle);
}

/* Each p may only move further to the side that f gives its row. */
static void sharpen(const csfm_learner *learner, const double *fresh, double *probabilities) {
    for (int64_t i = 0; i < learner->solver->n_rows; i++) {
        double side = copysign(1, learner->model.values[i] + 0.0);
        probabilities[i] = side * csfm_greater(side * probabilities[i], side * fresh[i]);
    }
}

static csfm_stop iterate(csfm_context *ctx, csfm_learner *learner, csfm_efficient_settings settings,
                         double *probabilities, workspace *work) {
    csfm_trace *trace = &learner->trace;
    csfm_qp problem = csfm_learner_problem(learner, work->a, work->b, 2);
    for (double last_cost = INFINITY;;) {
        csfm_trace inner = {0};
        weigh_rows(learner, settings.costs, probabilities, work);
        if (csfm_minimise_psi(ctx, learner->solver, problem, &learner->efficient_seed, &work->next,
                              &inner))
            return CSFM_ITERATIONS_USED;
        csfm_add_counts(trace, &inner);

        double cost = inner.costs[inner.n_costs - 1];
        if (cost > last_cost)
            return CSFM_COST_ROSE;
        if (settings.refuses_collapse && has_one_sign(learner, &work->next)) {
            if (trace->n_costs == 0)
                keep_middle_bracket(ctx, learner, &problem);
            return CSFM_COLLAPSED;
        }
        csfm_swap_solutions(&learner->model, &work->next);
        trace->costs[trace->n_costs++] = cost;
        if (!impute(learner, learner->model.values, work->imputed))
            return CSFM_SIGNS_SETTLED;
        if (cost >= (1 - CSFM_COST_PRECISION) * last_cost)
            return CSFM_COST_SETTLED;
        if (trace->n_costs >= csfm_min(settings.max_iterations, CSFM_MAX_ITERATIONS) ||
            csfm_fit_brackets(ctx, learner, settings.brackets, learner->model.values, work->a))
            return CSFM_ITERATIONS_USED;
        sharpen(learner, work->a, probabilities);
        last_cost = cost;
    }
}

csfm_status csfm_fit_efficient(csfm_context *ctx, csfm_learner *learner,
                               csfm_efficient_settings settings, const double *scores,
                               double *probabilities) {
    int64_t n = learner->solver->n_rows;
    workspace work = {.a = csfm_alloc(ctx, n, sizeof(double)),
                      .b = csfm_alloc(ctx, n, sizeof(double)),
                      .imputed = csfm_alloc(ctx, n, sizeof(bool))};
    learner->trace = (csfm_trace){0};
    if (!csfm_fit_brackets(ctx, learner, settings.brackets, scores, probabilities)) {
        impute(learner, scores, work.imputed);
        learner->trace.stop = iterate(ctx, learner, settings, probabilities, &work);
        csfm_note_solver_cap(learner);
    }
    csfm_solution_release(ctx, &work.next);
    csfm_free(ctx, work.a);
    csfm_free(ctx, work.b);
    csfm_free(ctx, work.imputed);
    return csfm_failure(ctx);
}

void csfm_learner_release(csfm_context *ctx, csfm_learner *learner) {
    csfm_solution_release(ctx, &learner->model);
    csfm_solution_release(ctx, &learner->start_seed);
    csfm_solution_release(ctx, &learner->efficient_seed);
    for (int64_t k = 0; k < learner->n_brackets && learner->brackets; k++)
        csfm_solution_release(ctx, &learner->brackets[k]);
    csfm_free(ctx, learner->brackets);
    learner->brackets = NULL;
}

int64_t csfm_learner_bytes(const csfm_solver *solver, int64_t n_brackets, int64_t n_sequences) {
    int64_t solution = solver->n_rows * (1 + solver->keeps_dual) + solver->n_weights;
    /* The model, its two seeds, the next iterate and the brackets; a and b, twice; the imputed
     * signs; and for each sequence a trial and its c. */
    int64_t n_doubles = (4 + n_brackets) * solution + 4 * solver->n_rows + solver->n_rows / 8 +
                        n_sequences * (solution + solver->n_rows);
    int64_t per_bracket = sizeof(csfm_solution) + sizeof(csfm_qp) + sizeof(csfm_trace);
    return n_doubles * (int64_t)sizeof(double) + n_brackets * per_bracket;
}
