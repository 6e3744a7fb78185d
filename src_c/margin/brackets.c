/* Algorithm 0: probabilities from the signs of classifiers with unequal class weights. */
#include "margin/sequential.h"
#include "runtime/parallel.h"

enum { ROWS_PER_GRAIN = 2048 };

/* Sets a on the rows imputed +1 and b on the others, adding up to twice the total cost. */
static void weigh_rows(const csfm_learner *learner, csfm_bracket_settings settings,
                       const double *scores, double *a, double *b) {
    int64_t n = learner->solver->n_rows;
    double positive = 0, negative = 0;
    for (int64_t i = 0; i < n; i++) {
        double is_positive = learner->labels[i] ? learner->labels[i] > 0 : scores[i] >= 0;
        positive += a[i] = is_positive * learner->row_weights[i];
        negative += b[i] = (1 - is_positive) * learner->row_weights[i];
    }
    double half = (positive + negative) / 2;
    double a_factor =
        settings.total_cost / (settings.is_balanced && positive > 0 ? positive : half);
    double b_factor =
        settings.total_cost / (settings.is_balanced && negative > 0 ? negative : half);
    for (int64_t i = 0; i < n; i++) {
        a[i] *= a_factor;
        b[i] *= b_factor;
    }
}

static csfm_qp problem_at(const csfm_learner *learner, csfm_bracket_settings settings,
                          const double *a, const double *b, double pi) {
    csfm_qp problem = csfm_learner_problem(learner, a, b, pi);
    problem.a_scale = 1 - pi;
    return settings.uses_psi ? problem : csfm_for_signs_only(problem);
}

typedef struct {
    csfm_context *ctx;
    csfm_learner *learner;
    const csfm_qp *problems;
    csfm_trace *traces;
} psi_batch;

static void minimise_one(void *data, int64_t k, int worker) {
    (void)worker;
    const psi_batch *job = data;
    csfm_solution *bracket = &job->learner->brackets[k];
    csfm_minimise_psi(job->ctx, job->learner->solver, job->problems[k], bracket, bracket,
                      &job->traces[k]);
}

static void minimise_psi_for_each(csfm_context *ctx, csfm_learner *learner,
                                  const csfm_qp *problems) {
    psi_batch job = {ctx, learner, problems,
                     csfm_alloc(ctx, learner->n_brackets, sizeof(csfm_trace))};
    if (!job.traces)
        return;
    if (learner->solver->is_reentrant)
        csfm_parallel_for(ctx, learner->n_brackets, minimise_one, &job);
    else
        for (int64_t k = 0; k < learner->n_brackets; k++)
            minimise_one(&job, k, 0);
    for (int64_t k = 0; k < learner->n_brackets; k++)
        csfm_add_counts(&learner->trace, &job.traces[k]);
    csfm_free(ctx, job.traces);
}

typedef struct {
    const csfm_learner *learner;
    double *probabilities;
} bracketing;

/* p = (the last pi with f >= 0 + the first with f < 0) / 2, where f is +1 at 0 and -1 at 1. */
static void bracket_rows(void *data, int64_t begin, int64_t end, double *sums, void *scratch) {
    (void)sums;
    const bracketing *job = data;
    double m = (double)job->learner->n_brackets + 1;
    double *restrict last = job->probabilities + begin, *restrict first = scratch;
    for (int64_t i = 0; i < end - begin; i++) {
        last[i] = 0;
        first[i] = m;
    }
    for (int64_t k = 0; k < job->learner->n_brackets; k++) {
        const double *values = job->learner->brackets[k].values + begin;
        double level = (double)k + 1;
        for (int64_t i = 0; i < end - begin; i++) {
            last[i] = csfm_greater(last[i], values[i] >= 0 ? level : 0);
            first[i] = csfm_lesser(first[i], values[i] >= 0 ? m : level);
        }
    }
    for (int64_t i = 0; i < end - begin; i++)
        last[i] = (last[i] + first[i]) / (2 * m);
}

csfm_status csfm_fit_brackets(csfm_context *ctx, csfm_learner *learner,
                              csfm_bracket_settings settings, const double *scores,
                              double *probabilities) {
    int64_t n = learner->solver->n_rows, count = learner->n_brackets;
    if (count < 1)
        return csfm_fail(ctx, CSFM_BAD_ARGUMENT);
    if (!learner->brackets)
        learner->brackets = csfm_alloc(ctx, count, sizeof(csfm_solution));
    double *a = csfm_alloc(ctx, n, sizeof(double)), *b = csfm_alloc(ctx, n, sizeof(double));
    csfm_qp *problems = csfm_alloc(ctx, count, sizeof(csfm_qp));
    if (!csfm_failure(ctx)) {
        weigh_rows(learner, settings, scores, a, b);
        for (int64_t k = 0; k < count; k++)
            problems[k] =
                problem_at(learner, settings, a, b, (double)(k + 1) / (double)(count + 1));
        if (settings.uses_psi)
            minimise_psi_for_each(ctx, learner, problems);
        else
            csfm_solve_counted(ctx, learner->solver, problems, learner->brackets, count,
                               &learner->trace);
    }
    csfm_free(ctx, a);
    csfm_free(ctx, b);
    csfm_free(ctx, problems);
    if (csfm_failure(ctx))
        return csfm_failure(ctx);
    csfm_loop loop = {
        .n_items = n, .grain = ROWS_PER_GRAIN, .scratch_bytes = ROWS_PER_GRAIN * sizeof(double)};
    return csfm_parallel_sum(ctx, loop, bracket_rows, &(bracketing){learner, probabilities}, NULL);
}
