#include "qp/smo.h"
#include "pairwise/dot_kernels.h"
#include "qp/smo_kernels.h"

#include <string.h>

enum {
    MIN_STEP_CAP = 2000000,
    STEPS_PER_ROW = 200,
    STEPS_PER_ROUND = 256,
    MIN_TO_SHRINK = 128,
    DOUBLES_PER_ROW = 11
};

/* One solve. The solution always holds a dual and its own K x dual; `dual` runs ahead of it. */
typedef struct {
    csfm_context *ctx;
    const csfm_smo_kernels *vector;
    csfm_gram *gram;
    const csfm_qp *problem;
    csfm_solution *solution;
    double *dual, *change;
    csfm_box *boxes;
    csfm_smo_rows active; /* all rows, until shrinking sets some aside */
    int64_t *row_at;      /* the row at each index of `active` */
    float *gathered[2];
    csfm_smo_extremes extremes;
    double min_curvature;
} smo_state;

static bool reserve(smo_state *s) {
    int64_t stride = s->gram->stride;
    double *block = csfm_alloc(s->ctx, stride, DOUBLES_PER_ROW * sizeof(double));
    if (!block)
        return false;
    s->dual = block;
    s->change = block + stride;
    s->active.gradient = block + 2 * stride;
    s->active.up = block + 3 * stride;
    s->active.down = block + 4 * stride;
    s->active.diagonal = block + 5 * stride;
    s->boxes = (csfm_box *)(block + 6 * stride);
    s->row_at = (int64_t *)(block + 9 * stride);
    s->gathered[0] = (float *)(block + 10 * stride);
    s->gathered[1] = s->gathered[0] + stride;
    return true;
}

static double coupled_entry(const csfm_qp *problem, double entry) {
    return entry + problem->coupling * (entry + problem->coupling_offset);
}

/* Fetches a missing row with those likeliest to be needed next: the worst missing violators. */
static void fetch_with_violators(smo_state *s, int64_t row) {
    const csfm_smo_rows *active = &s->active;
    double middle = s->problem->intercept_is_fixed ? -s->problem->intercept
                                                   : (s->extremes.lowest + s->extremes.highest) / 2;
    int64_t group[CSFM_GRAM_GROUP] = {row}, count = 1;
    double violations[CSFM_GRAM_GROUP] = {INFINITY};
    for (int64_t k = 0; k < active->count; k++) {
        double gap = active->gradient[k] - middle;
        double violation = csfm_greater(-gap - active->up[k], gap + active->down[k]);
        int64_t other = s->row_at[k], at = CSFM_GRAM_GROUP - 1;
        if (!(violation > violations[at]) || other == row ||
            s->gram->slot_of_row[other] != CSFM_NOT_CACHED)
            continue;
        for (; violation > violations[at - 1]; at--)
            group[at] = group[at - 1], violations[at] = violations[at - 1];
        group[at] = other, violations[at] = violation;
        count = csfm_min(count + 1, CSFM_GRAM_GROUP);
    }
    csfm_gram_fetch(s->ctx, s->gram, group, count);
}

/* The problem's kernel values between one active row and all of them. */
static const float *active_row(smo_state *s, int64_t index, int buffer) {
    const bool *coupled = s->problem->coupled;
    if (csfm_gram_wants_group(s->gram, s->row_at[index]))
        fetch_with_violators(s, s->row_at[index]);
    const float *row = csfm_gram_row(s->ctx, s->gram, s->row_at[index]);
    bool is_coupled = coupled && coupled[s->row_at[index]];
    if (!is_coupled && s->active.count == s->gram->n_rows)
        return row;
    float *out = s->gathered[buffer];
    for (int64_t k = 0; k < s->active.count; k++)
        out[k] = row[s->row_at[k]];
    for (int64_t k = 0; k < s->active.count && is_coupled; k++)
        if (coupled[s->row_at[k]])
            out[k] = (float)coupled_entry(s->problem, out[k]);
    return out;
}

/* Brings the solution's dual and values (without the intercept) up to s->dual. */
static void catch_up(smo_state *s) {
    int64_t n = s->gram->n_rows;
    const bool *coupled = s->problem->coupled;
    for (int64_t i = 0; i < n; i++) {
        s->change[i] = s->dual[i] - s->solution->dual[i];
        s->solution->dual[i] = s->dual[i];
    }
    csfm_gram_add_product(s->ctx, s->gram, s->change, s->solution->values);
    for (int64_t i = 0; i < n && coupled && !csfm_failure(s->ctx); i++) {
        if (!coupled[i] || s->change[i] == 0)
            continue;
        const float *row = csfm_gram_row(s->ctx, s->gram, i);
        for (int64_t j = 0; j < n; j++)
            if (coupled[j])
                s->solution->values[j] +=
                    s->change[i] * (coupled_entry(s->problem, row[j]) - row[j]);
    }
}

static void set_slopes(smo_state *s, int64_t index) {
    csfm_box box = s->boxes[s->row_at[index]];
    double dual = s->dual[s->row_at[index]];
    s->active.up[index] = dual >= box.high ? INFINITY : dual >= box.mid ? 1 : -1;
    s->active.down[index] = dual <= box.low ? -INFINITY : dual <= box.mid ? -1 : 1;
}

static void set_active_count(smo_state *s, int64_t count) {
    s->active.count = count;
    for (int64_t k = count; k % CSFM_MAX_DOUBLE_LANES; k++) {
        s->active.up[k] = INFINITY;
        s->active.down[k] = -INFINITY;
    }
    s->extremes = s->vector->update(&s->active, s->gathered[0], 0, s->gathered[0], 0);
}

static void activate_all(smo_state *s) {
    const bool *coupled = s->problem->coupled;
    double largest = 0;
    catch_up(s);
    for (int64_t i = 0; i < s->gram->n_rows; i++) {
        double diagonal = s->gram->diagonal[i];
        s->row_at[i] = i;
        s->active.gradient[i] = s->solution->values[i];
        s->active.diagonal[i] =
            coupled && coupled[i] ? coupled_entry(s->problem, diagonal) : diagonal;
        largest = csfm_greater(largest, diagonal);
        set_slopes(s, i);
    }
    s->min_curvature = 1e-12 * largest + 1e-150;
    set_active_count(s, s->gram->n_rows);
}

/* Sets aside the rows that cannot be part of a violating pair, if they are at least half. */
static void shrink(smo_state *s) {
    csfm_smo_rows *rows = &s->active;
    double lowest = s->extremes.lowest, highest = s->extremes.highest;
    if (s->problem->intercept_is_fixed) {
        lowest = csfm_lesser(lowest, -s->problem->intercept);
        highest = csfm_greater(highest, -s->problem->intercept);
    }
    int64_t n_kept = 0;
    for (int64_t k = 0; k < rows->count; k++) {
        s->change[k] = (rows->gradient[k] + rows->up[k] <= highest) |
                       (rows->gradient[k] + rows->down[k] >= lowest);
        n_kept += s->change[k] != 0;
    }
    if (2 * n_kept > rows->count)
        return;
    n_kept = 0;
    for (int64_t k = 0; k < rows->count; k++) {
        if (s->change[k] == 0)
            continue;
        s->row_at[n_kept] = s->row_at[k];
        rows->gradient[n_kept] = rows->gradient[k];
        rows->diagonal[n_kept] = rows->diagonal[k];
        set_slopes(s, n_kept++);
    }
    set_active_count(s, n_kept);
}

/* The next point at which the dual's slope changes, going up (+1) or down (-1) from a row's B. */
static double breakpoint(const smo_state *s, int64_t index, double direction) {
    csfm_box box = s->boxes[s->row_at[index]];
    double dual = s->dual[s->row_at[index]];
    return direction * (box.mid - dual) > 0 ? box.mid : direction > 0 ? box.high : box.low;
}

static double room(const smo_state *s, int64_t index, double direction) {
    return fabs(breakpoint(s, index, direction) - s->dual[s->row_at[index]]);
}

/* Moves a row's B, landing exactly on its breakpoint if it reaches that, or all but reaches it. */
static void move(smo_state *s, int64_t index, double direction, double step) {
    double *dual = &s->dual[s->row_at[index]];
    bool arrives = step >= (1 - 1e-12) * room(s, index, direction);
    *dual = arrives ? breakpoint(s, index, direction) : *dual + direction * step;
    set_slopes(s, index);
}

/* Raises the most promising B and lowers its best partner by as much, which keeps their sum. */
static void step_pair(smo_state *s) {
    const csfm_smo_rows *rows = &s->active;
    int64_t i = s->extremes.lowest_at;
    const float *row_i = active_row(s, i, 0);
    int64_t j = s->vector->partner(rows, s->extremes, row_i, s->min_curvature);
    const float *row_j = active_row(s, j, 1);
    double slope = csfm_greater(rows->gradient[j] + rows->down[j] - s->extremes.lowest, 0);
    double curvature = rows->diagonal[i] + rows->diagonal[j] - 2.0 * row_i[j];
    double step = csfm_lesser(slope / csfm_greater(curvature, s->min_curvature),
                              csfm_lesser(room(s, i, 1), room(s, j, -1)));
    move(s, i, 1, step);
    move(s, j, -1, step);
    s->extremes = s->vector->update(rows, row_i, step, row_j, -step);
}

/* With a fixed intercept, the worst violator moves alone. */
static void step_single(smo_state *s) {
    const csfm_smo_rows *rows = &s->active;
    double rise = -s->extremes.lowest - s->problem->intercept;
    double fall = s->extremes.highest + s->problem->intercept;
    double direction = rise >= fall ? 1 : -1;
    int64_t i = rise >= fall ? s->extremes.lowest_at : 0;
    while (fall > rise && i + 1 < rows->count &&
           rows->gradient[i] + rows->down[i] != s->extremes.highest)
        i++;
    double curvature = csfm_greater(rows->diagonal[i], s->min_curvature);
    double step = csfm_lesser(csfm_greater(rise, fall) / curvature, room(s, i, direction));
    move(s, i, direction, step);
    const float *row = active_row(s, i, 0);
    s->extremes = s->vector->update(rows, row, direction * step, row, 0);
}

static bool is_violated(const smo_state *s) {
    const csfm_qp *problem = s->problem;
    double lowest = s->extremes.lowest, highest = s->extremes.highest;
    if (!problem->intercept_is_fixed)
        return highest - lowest > problem->tolerance;
    return csfm_greater(-lowest - problem->intercept, highest + problem->intercept) >
           problem->tolerance / 2;
}

static void optimise(smo_state *s) {
    csfm_solution *solution = s->solution;
    int64_t n = s->gram->n_rows, cap = csfm_max(MIN_STEP_CAP, STEPS_PER_ROW * n);
    while (is_violated(s) && !solution->hit_cap && !csfm_failure(s->ctx)) {
        s->problem->intercept_is_fixed ? step_single(s) : step_pair(s);
        solution->hit_cap = ++solution->n_steps >= cap;
        if (solution->n_steps % STEPS_PER_ROUND == 0 && !csfm_should_stop(s->ctx) &&
            s->active.count >= MIN_TO_SHRINK)
            shrink(s);
        if (s->active.count < n && (solution->hit_cap || !is_violated(s)))
            activate_all(s);
    }
    memcpy(solution->dual, s->dual, (size_t)n * sizeof(double));
    memcpy(solution->values, s->active.gradient, (size_t)n * sizeof(double));
}

/* Restores sum B = 0 as a change of intercept would, through the rows nearest to f = 1 or -1. */
static void restore_sum(smo_state *s, double excess) {
    for (double band = 2 * s->problem->tolerance; excess != 0 && band < INFINITY;) {
        band = band < 1e3 ? 3 * band + 1e-4 : INFINITY;
        for (int64_t i = 0; i < s->gram->n_rows && excess != 0; i++) {
            double wanted = s->dual[i] - excess;
            double allowed = csfm_row_guess(s->boxes[i], wanted, s->solution->values[i], band);
            s->dual[i] = allowed;
            excess = allowed - wanted;
        }
    }
}

/* Sets each B by the optimality conditions at the earlier answer's f. */
static void guess_dual(smo_state *s) {
    double total = 0;
    for (int64_t i = 0; i < s->gram->n_rows; i++) {
        s->dual[i] = csfm_row_guess(s->boxes[i], s->solution->dual[i], s->solution->values[i],
                                    2 * s->problem->tolerance);
        total += s->dual[i];
    }
    if (!s->problem->intercept_is_fixed)
        restore_sum(s, total);
}

/* The middle of the interval that the optimality conditions allow, or its one finite end. */
static double free_intercept(csfm_smo_extremes extremes) {
    bool has_low = isfinite(extremes.lowest), has_high = isfinite(extremes.highest);
    double sum = (has_low ? extremes.lowest : 0) + (has_high ? extremes.highest : 0);
    return has_low && has_high ? -sum / 2 : -sum;
}

static void solve_one(csfm_context *ctx, csfm_solver *solver, const csfm_qp *problem,
                      csfm_solution *solution) {
    const csfm_smo *smo = (const csfm_smo *)solver;
    smo_state s = {.ctx = ctx, .gram = smo->gram, .problem = problem, .solution = solution};
    s.vector = CSFM_PICK(ctx, csfm_smo_kernels);
    if (!reserve(&s))
        return;
    for (int64_t i = 0; i < solver->n_rows; i++)
        s.boxes[i] = csfm_box_at(problem, i);
    if (solution->is_warm)
        guess_dual(&s);
    for (int64_t i = 0; i < solver->n_rows; i++)
        solution->values[i] -= solution->intercept;

    if (!smo->external) {
        activate_all(&s);
        optimise(&s);
        solution->intercept = free_intercept(s.extremes);
    } else if (smo->external(smo->external_data, problem, s.dual, &solution->intercept) == 0) {
        catch_up(&s);
    } else {
        csfm_fail(ctx, CSFM_CANCELLED);
    }

    if (problem->intercept_is_fixed)
        solution->intercept = problem->intercept;
    for (int64_t i = 0; i < solver->n_rows; i++)
        solution->values[i] += solution->intercept;
    csfm_qp_measure(problem, solver->n_rows, solution);
    csfm_free(ctx, s.dual);
}

static void solve(csfm_context *ctx, csfm_solver *solver, const csfm_qp *problems,
                  csfm_solution *solutions, int64_t count) {
    csfm_qp_solve_each(ctx, solver, solve_one, problems, solutions, count);
}

static void expand(csfm_context *ctx, csfm_solver *solver, csfm_solution *solution) {
    for (int64_t i = 0; i < solver->n_rows; i++)
        solution->values[i] = solution->intercept;
    csfm_gram_add_product(ctx, ((csfm_smo *)solver)->gram, solution->dual, solution->values);
}

void csfm_smo_init(csfm_smo *smo, csfm_gram *gram, csfm_external_solver external, void *data) {
    csfm_solver solver = {.n_rows = gram->n_rows,
                          .keeps_dual = true,
                          .is_reentrant = gram->is_whole && !external,
                          .solve = solve,
                          .expand = expand};
    *smo = (csfm_smo){solver, gram, external, data};
}

int64_t csfm_smo_bytes(int64_t n_rows) {
    return csfm_groups(n_rows, CSFM_PANEL) * CSFM_PANEL * DOUBLES_PER_ROW * (int64_t)sizeof(double);
}
