#include "qp/descent.h"
#include "qp/descent_kernels.h"
#include "runtime/parallel.h"
#include "runtime/random.h"

#include <string.h>

enum { ROWS_PER_GRAIN = 512, MAX_ROUNDS = 500, MAX_EPOCHS = 2000, VISITS_PER_ROUND = 6 };
enum { PREFETCH_BYTES = 2048, LONGEST_RUN = 16 };

/* A sum of multiples of centred rows. For sparse rows it is `weights` less total x centre. */
typedef struct {
    double *weights;
    double total, centre_dot; /* of the multiples; weights.centre */
} row_sum;

typedef struct {
    csfm_box box;
    int64_t row;
} active_row;

typedef struct {
    csfm_context *ctx;
    const csfm_descent *descent;
    const csfm_descent_kernels *vector;
    const csfm_qp *problem;
    csfm_solution *solution;
    row_sum all, coupled;
    double total, coupled_total; /* sums of B */
    double stiffness;            /* of the penalty that stands in for sum B = 0 */
    active_row *active;
    int64_t n_active;
} descent_state;

static double dot_row(const descent_state *s, const row_sum *sum, int64_t row) {
    const csfm_descent *descent = s->descent;
    double dot = s->vector->dot(&descent->features, row, sum->weights);
    if (!descent->sizes.centre_dots)
        return dot;
    return dot - sum->centre_dot -
           sum->total * (descent->sizes.centre_dots[row] - descent->sizes.centre_norm);
}

static void add_row(const descent_state *s, row_sum *sum, int64_t row, double factor) {
    s->vector->add(&s->descent->features, row, factor, sum->weights);
    if (s->descent->sizes.centre_dots) {
        sum->total += factor;
        sum->centre_dot += factor * s->descent->sizes.centre_dots[row];
    }
}

static bool is_coupled(const descent_state *s, int64_t row) {
    return s->problem->coupled && s->problem->coupled[row];
}

static double value_at(const descent_state *s, int64_t row) {
    const csfm_qp *problem = s->problem;
    double value = dot_row(s, &s->all, row) + s->solution->intercept;
    if (!is_coupled(s, row))
        return value;
    return value + problem->coupling *
                       (dot_row(s, &s->coupled, row) + problem->coupling_offset * s->coupled_total);
}

static void add_coupled(descent_state *s, int64_t row, double change) {
    if (is_coupled(s, row)) {
        add_row(s, &s->coupled, row, change);
        s->coupled_total += change;
    }
}

static void set_dual(descent_state *s, int64_t row, double dual) {
    double change = dual - s->solution->dual[row];
    if (change == 0)
        return;
    s->solution->dual[row] = dual;
    s->total += change;
    add_row(s, &s->all, row, change);
    add_coupled(s, row, change);
}

static void write_values(void *data, int64_t begin, int64_t end, double *sums, void *scratch) {
    (void)sums, (void)scratch;
    const descent_state *s = data;
    for (int64_t row = begin; row < end; row++)
        s->solution->values[row] = value_at(s, row);
}

static void refresh_values(descent_state *s) {
    csfm_loop loop = {.n_items = s->descent->solver.n_rows, .grain = ROWS_PER_GRAIN};
    csfm_parallel_sum(s->ctx, loop, write_values, s, NULL);
}

/* How far f lies outside the range that B allows; negative inside it. */
static double violation(csfm_box box, double dual, double value) {
    double least = dual >= box.high ? -INFINITY : dual >= box.mid ? -1 : 1;
    double most = dual <= box.low ? INFINITY : dual <= box.mid ? 1 : -1;
    return csfm_greater(least - value, value - most);
}

/* Lists the rows that violate or nearly do, and returns how near that is. */
static double choose_active(descent_state *s) {
    const csfm_solution *solution = s->solution;
    int64_t n = s->descent->solver.n_rows;
    double band = 0.02 + 2 * fabs(s->stiffness * s->total);
    for (int64_t i = 0; i < n; i++)
        band = csfm_greater(
            band, violation(csfm_box_at(s->problem, i), solution->dual[i], solution->values[i]));
    s->n_active = 0;
    for (int64_t i = 0; i < n; i++) {
        csfm_box box = csfm_box_at(s->problem, i);
        s->active[s->n_active] = (active_row){box, i};
        s->n_active += violation(box, solution->dual[i], solution->values[i]) > -band;
    }
    return band;
}

/* Many rows are shuffled in short runs, which the memory serves far faster than single rows. */
static void shuffle_active(descent_state *s) {
    csfm_stream stream = csfm_stream_at(0, (uint64_t)s->solution->n_steps, 0);
    int64_t run = csfm_min(1 + s->n_active / 2048, LONGEST_RUN);
    for (int64_t k = s->n_active / run - 1; k > 0; k--) {
        active_row *one = s->active + k * run;
        active_row *other = s->active + csfm_next_below(&stream, k + 1) * run;
        for (int64_t j = 0; j < run; j++) {
            active_row held = one[j];
            one[j] = other[j];
            other[j] = held;
        }
    }
}

static void prefetch(const void *array, int64_t first, int64_t count, int64_t size) {
    for (int64_t byte = 0; byte < csfm_min(count * size, PREFETCH_BYTES); byte += 64)
        __builtin_prefetch((const char *)array + first * size + byte);
}

/* Rows are visited in random order, which the processor cannot foresee. */
static void prefetch_row(const descent_state *s, int64_t row) {
    const csfm_rows *rows = &s->descent->features.rows;
    int64_t first = row * rows->row_stride, count = rows->column_stride == 1 ? rows->n_columns : 0;
    if (csfm_is_sparse(rows)) {
        first = csfm_row_start(rows, row);
        count = csfm_row_start(rows, row + 1) - first;
        __builtin_prefetch(&s->descent->sizes.centre_dots[row]);
        prefetch(rows->columns, first, count, rows->wide_indices ? 8 : 4);
    }
    prefetch(rows->values, first, count, rows->is_float32 ? 4 : 8);
    __builtin_prefetch(&s->solution->dual[row]);
    __builtin_prefetch(&s->descent->sizes.norms[row]);
}

/* Optimises each active row in turn, and drops those that are safe by more than *band, which then
 * becomes the worst violation met. Returns the sum of the rows' gaps as they were met. */
static double run_epoch(descent_state *s, double *band) {
    const csfm_qp *problem = s->problem;
    double gap = 0, worst = 0;
    int64_t n_kept = 0;
    shuffle_active(s);
    for (int64_t k = 0; k < s->n_active; k++) {
        if (k % 4096 == 4095 && csfm_should_stop(s->ctx))
            break;
        prefetch_row(s, s->active[csfm_min(k + 3, s->n_active - 1)].row);
        active_row at = s->active[k];
        double dual = s->solution->dual[at.row], norm = s->descent->sizes.norms[at.row];
        double value = value_at(s, at.row) + s->stiffness * s->total;
        double amiss = violation(at.box, dual, value);
        if (amiss > -*band)
            s->active[n_kept++] = at;
        if (amiss <= 0)
            continue;
        if (is_coupled(s, at.row))
            norm += problem->coupling * (norm + problem->coupling_offset);
        gap += csfm_row_gap(at.box, dual, value);
        worst = csfm_greater(worst, amiss);
        set_dual(s, at.row, csfm_row_optimum(at.box, dual, value, norm + s->stiffness + 1e-150));
    }
    s->n_active = n_kept;
    s->solution->n_steps++;
    s->solution->intercept += s->stiffness * s->total;
    *band = csfm_greater(worst, 0.02) + fabs(s->stiffness * s->total);
    return gap;
}

/* While sum B is not 0 the gap understates the error, by about that sum x the intercept's error. */
static double imbalance(const descent_state *s) {
    return s->problem->intercept_is_fixed ? 0 : fabs(s->total);
}

/* Epochs on the rows near the margins, until their gap is well below the whole problem's. */
static void run_round(descent_state *s, double target) {
    double band = choose_active(s), first_band = band, first_intercept = s->solution->intercept;
    int64_t visits = VISITS_PER_ROUND * csfm_max(s->descent->solver.n_rows, 4096);
    target = csfm_greater(target / 2, (s->solution->gap + imbalance(s)) / 1000);
    for (int epoch = 0; epoch < MAX_EPOCHS && visits > 0 && !csfm_should_stop(s->ctx); epoch++) {
        visits -= s->n_active;
        if (run_epoch(s, &band) + imbalance(s) <= target ||
            fabs(s->solution->intercept - first_intercept) > first_band)
            break;
    }
}

static void start_from_earlier_answer(descent_state *s) {
    const csfm_descent *descent = s->descent;
    csfm_solution *solution = s->solution;
    for (int64_t j = 0; j < descent->solver.n_weights && descent->sizes.centre_dots; j++)
        s->all.centre_dot += solution->weights[j] * descent->features.centre[j];
    for (int64_t i = 0; i < descent->solver.n_rows; i++) {
        s->total += solution->dual[i];
        add_coupled(s, i, solution->dual[i]);
        set_dual(s, i,
                 csfm_row_guess(csfm_box_at(s->problem, i), solution->dual[i], solution->values[i],
                                0.02));
    }
}

static void centre_weights(descent_state *s) {
    for (int64_t j = 0; j < s->descent->solver.n_weights; j++)
        s->all.weights[j] -= s->all.total * s->descent->features.centre[j];
}

static descent_state new_state(csfm_context *ctx, const csfm_solver *solver, const csfm_qp *problem,
                               csfm_solution *solution) {
    const csfm_descent *descent = (const csfm_descent *)solver;
    return (descent_state){.ctx = ctx,
                           .descent = descent,
                           .vector = CSFM_PICK(ctx, csfm_descent_kernels),
                           .problem = problem,
                           .solution = solution,
                           .all = {.weights = solution->weights}};
}

/* When the best f is constant, every row of a class sits on the margin, and the primal objective
 * lags far behind the dual. So f = 1 and f = -1 are tried against the dual bound directly. */
static bool settle_on_constant(descent_state *s) {
    csfm_solution *solution = s->solution;
    int64_t n = s->descent->solver.n_rows;
    if (s->problem->intercept_is_fixed || solution->squared_norm > 0.01 * solution->objective)
        return false;
    double value = copysign(1, solution->intercept), objective = 0;
    for (int64_t i = 0; i < n; i++)
        objective += csfm_row_loss(csfm_box_at(s->problem, i), value);
    double gap = objective - (solution->objective - solution->gap);
    if (gap > s->problem->relative_gap * objective)
        return false;
    for (int64_t i = 0; i < n; i++) {
        solution->values[i] = value;
        solution->dual[i] = 0;
    }
    memset(solution->weights, 0, (size_t)s->descent->solver.n_weights * sizeof(double));
    solution->intercept = value;
    solution->squared_norm = 0;
    solution->objective = objective;
    solution->gap = csfm_greater(0, gap);
    return true;
}

/* The intercept moves by stiffness x sum B an epoch, so small weights need a stiffer penalty. */
static double choose_stiffness(const descent_state *s) {
    double total_weight = 1e-150, total_norm = 0;
    for (int64_t i = 0; i < s->descent->solver.n_rows; i++) {
        csfm_box box = csfm_box_at(s->problem, i);
        total_weight += box.high - box.low;
        total_norm += (box.high - box.low) * s->descent->sizes.norms[i];
    }
    return csfm_greater(0.03 * total_norm, 1) / total_weight;
}

static void optimise(descent_state *s) {
    csfm_solution *solution = s->solution;
    if (s->problem->intercept_is_fixed)
        solution->intercept = s->problem->intercept;
    else
        s->stiffness = choose_stiffness(s);
    if (solution->is_warm)
        start_from_earlier_answer(s);
    for (int round = 0; !csfm_should_stop(s->ctx); round++) {
        refresh_values(s);
        csfm_qp_measure(s->problem, s->descent->solver.n_rows, solution);
        solution->gap += imbalance(s);
        double target = s->problem->relative_gap * solution->objective;
        if (!(solution->gap > target) || (solution->hit_cap = round == MAX_ROUNDS))
            break;
        if (settle_on_constant(s))
            return;
        run_round(s, target);
    }
    centre_weights(s);
}

static void solve_one(csfm_context *ctx, csfm_solver *solver, const csfm_qp *problem,
                      csfm_solution *solution) {
    descent_state s = new_state(ctx, solver, problem, solution);
    s.active = csfm_alloc(ctx, solver->n_rows, sizeof *s.active);
    s.coupled.weights = csfm_alloc(ctx, problem->coupled ? solver->n_weights : 0, sizeof(double));
    if (s.active && s.coupled.weights)
        optimise(&s);
    csfm_free(ctx, s.active);
    csfm_free(ctx, s.coupled.weights);
}

static void solve(csfm_context *ctx, csfm_solver *solver, const csfm_qp *problems,
                  csfm_solution *solutions, int64_t count) {
    csfm_qp_solve_each(ctx, solver, solve_one, problems, solutions, count);
}

static void expand(csfm_context *ctx, csfm_solver *solver, csfm_solution *solution) {
    descent_state s = new_state(ctx, solver, &(csfm_qp){0}, solution);
    memset(solution->weights, 0, (size_t)solver->n_weights * sizeof(double));
    for (int64_t i = 0; i < solver->n_rows; i++)
        add_row(&s, &s.all, i, solution->dual[i]);
    refresh_values(&s);
    centre_weights(&s);
}

csfm_status csfm_descent_create(csfm_context *ctx, csfm_descent *descent, csfm_features features) {
    int64_t n = features.rows.n_rows;
    *descent =
        (csfm_descent){.solver = {n, features.rows.n_columns, true, true, solve, expand}, features};
    return csfm_measure_rows(ctx, &features, &descent->sizes);
}

void csfm_descent_release(csfm_context *ctx, csfm_descent *descent) {
    csfm_row_sizes_release(ctx, &descent->sizes);
}

int64_t csfm_descent_bytes(int64_t n_rows, int64_t n_columns, int64_t n_problems) {
    return (2 * n_rows + n_columns) * (int64_t)sizeof(double) +
           n_problems * n_rows * (int64_t)sizeof(active_row);
}
