/* Choosing a solver and what it holds, from the data's shape and the memory limit. */
#include "margin/joint.h"
#include "margin/training.h"

enum {
    MAX_LINEAR_SMO_ROWS = 1000,
    MIN_NEWTON_ROWS = 500,
    MAX_NEWTON_COLUMNS = 128,
    /* Beyond these rows an RBF kernel matrix takes far longer than Nystroem features. One problem
     * reads few of its rows, again and again. Algorithm 0 reads them all, for each problem. */
    MAX_ROWS_OF_ONE_PROBLEM = 30000,
    MAX_MATRIX_ROWS = 8000,
    /* Beyond this, a fit of one problem computes only the rows that it reads. */
    MAX_EAGER_ROWS = 3000,
    /* There are two landmarks a label, within the last two. A tight limit may leave fewer. */
    MIN_LANDMARKS = 128,
    USUAL_LANDMARKS = 512,
    MAX_LANDMARKS = 1024,
    /* Scratch is reserved for this many threads, so that the plan does not depend on them. */
    RESERVED_THREADS = 8,
    N_LENGTH_BINS = 64,
    MAX_ROUTES = 3,
};

/* All that the choice depends on. */
typedef struct {
    const csfm_margin_settings *settings;
    int64_t limit, n_models;
    int64_t n_input_rows, n_labeled, n_columns, n_classes;
    int64_t n_rows; /* that the method can use */
    bool is_sparse, weighs_counts;
    /* Sparse rows, binned by the number of binary digits in their length. */
    struct {
        int64_t n_rows, n_entries, longest;
    } bins[N_LENGTH_BINS];
} workload;

typedef csfm_margin_plan route;

/* ---- The memory of a route. It leaves room for Python's labels and its copy of the model. ---- */

/* At least the values that any n_rows of the rows store. */
static int64_t max_entries(const workload *work, int64_t n_rows) {
    if (!work->is_sparse)
        return n_rows * work->n_columns;
    int64_t total = 0;
    for (int bin = N_LENGTH_BINS - 1; bin >= 0; bin--) {
        int64_t taken = csfm_min(n_rows, work->bins[bin].n_rows);
        total += csfm_min(taken * work->bins[bin].longest, work->bins[bin].n_entries);
        n_rows -= taken;
    }
    return total;
}

static int64_t rows_bytes(const workload *work, int64_t n_rows) {
    if (work->settings->kernel == CSFM_KERNEL_PRECOMPUTED)
        return 8 * n_rows * n_rows;
    return work->is_sparse ? 8 * n_rows + 16 * max_entries(work, n_rows)
                           : 8 * max_entries(work, n_rows);
}

/* Dense points are packed, and sparse ones transposed. */
static int64_t kernel_bytes(const workload *work, int64_t n_points) {
    bool is_packed = !work->is_sparse && work->settings->kernel != CSFM_KERNEL_PRECOMPUTED;
    return csfm_kernel_bytes(n_points, work->n_columns, is_packed, RESERVED_THREADS) +
           (work->is_sparse ? rows_bytes(work, n_points) + 8 * work->n_columns : 0);
}

static int64_t measuring_bytes(const workload *work, int64_t n_rows) {
    int64_t n_sampled = csfm_min(n_rows, CSFM_EIGENVALUE_ROWS);
    int64_t n_measured = csfm_min(n_rows, CSFM_DISTANCE_ROWS + 1);
    return csfm_gram_bytes(n_sampled, 0) + kernel_bytes(work, n_sampled) +
           rows_bytes(work, n_sampled) + 12 * n_measured * n_measured +
           csfm_column_moments_bytes(n_rows, work->n_columns);
}

/* The copy of the rows on which a start, or the companion, is fitted. */
static int64_t sample_bytes(const workload *work, route r) {
    int64_t n_rows = work->n_labeled + CSFM_START_ROWS;
    if (n_rows >= r.n_rows)
        n_rows = work->n_labeled < r.n_rows ? csfm_min(work->n_labeled, CSFM_START_ROWS) : 0;
    return 32 * n_rows + (r.n_landmarks ? 4 * n_rows * r.n_landmarks : rows_bytes(work, n_rows));
}

static int64_t count_columns(const workload *work, route r) {
    return r.n_landmarks ? r.n_landmarks : work->n_columns;
}

static int64_t joint_bytes(const workload *work, route r, int64_t n_rows) {
    int64_t width = count_columns(work, r);
    bool is_sparse = work->is_sparse && !r.n_landmarks;
    int64_t n_entries = is_sparse ? max_entries(work, n_rows) : n_rows * width;
    return csfm_joint_bytes(n_rows, width, n_entries, is_sparse, work->n_classes) +
           24 * width * work->n_classes + sample_bytes(work, r);
}

static int64_t tasks_bytes(const workload *work, route r, int64_t n_brackets) {
    int64_t n = r.n_rows, width = count_columns(work, r);
    bool is_serial = r.solver == CSFM_SOLVER_QUADPROG || r.cache_rows > 0;
    int64_t n_at_once = is_serial ? 1 : csfm_max(1, n_brackets);
    csfm_solver solver = {n, csfm_is_on_matrix(&r) ? 0 : width,
                          .keeps_dual = r.solver != CSFM_SOLVER_NEWTON};
    int64_t learner =
        csfm_learner_bytes(&solver, n_brackets, csfm_is_paper(work->settings) ? n_at_once : 1);
    int64_t n_sampled = csfm_min(n, work->n_labeled + CSFM_START_ROWS);
    if (csfm_anneals_start(work->settings))
        learner = csfm_max(learner,
                           joint_bytes(work, r, work->n_labeled > CSFM_START_ROWS ? n : n_sampled));
    if (r.solver == CSFM_SOLVER_NEWTON) /* A start that needs a dual descends on the sample. */
        return learner + sample_bytes(work, r) + csfm_descent_bytes(n_sampled, width, 1) +
               48 * n_sampled + csfm_newton_bytes(width, n_at_once, RESERVED_THREADS);
    if (r.solver == CSFM_SOLVER_CD)
        return learner + csfm_descent_bytes(n, width, n_at_once);
    return learner + csfm_gram_bytes(n, r.cache_rows) + kernel_bytes(work, n) +
           n_at_once * csfm_smo_bytes(n) + (r.solver == CSFM_SOLVER_QUADPROG ? 400 * n * n : 0);
}

static int64_t nystroem_bytes(const workload *work, route r) {
    int64_t rank = r.n_landmarks;
    return 4 * r.n_rows * rank + 24 * rank * rank +
           csfm_kernel_bytes(rank, rank, true, RESERVED_THREADS) + rows_bytes(work, rank) +
           kernel_bytes(work, rank) + 16 * csfm_min(r.n_rows, CSFM_NYSTROEM_BLOCK_ROWS) * rank;
}

static int64_t count_bytes(const workload *work, route r) {
    int64_t kernel = work->settings->kernel, n = r.n_rows, n_models = work->n_models;
    bool is_joint = r.solver == CSFM_SOLVER_LBFGS, is_on_matrix = csfm_is_on_matrix(&r);
    int64_t n_outputs = work->n_classes == 2 ? 1 : work->n_classes;
    int64_t n_brackets = is_joint ? 0 : csfm_count_brackets(work->settings, n);

    int64_t vectors = (16 + 8 * (n_models - 1)) * work->n_input_rows + (is_joint ? 72 : 104) * n +
                      128 * work->n_columns + 40000 * n_outputs * n_models;
    bool may_drop_outliers = !csfm_is_in_place(&r) && kernel != CSFM_KERNEL_PRECOMPUTED;
    int64_t copies = ((n < work->n_input_rows) + may_drop_outliers) * rows_bytes(work, n) +
                     (work->weighs_counts ? 4 * max_entries(work, work->n_input_rows) : 0);
    /* The functions and the kernel's points as they are solved, exported and kept. */
    int64_t width = csfm_max(is_on_matrix ? n : count_columns(work, r),
                             kernel == CSFM_KERNEL_LINEAR ? work->n_columns : 0);
    int64_t n_points = kernel != CSFM_KERNEL_RBF ? 0 : is_on_matrix ? n : r.n_landmarks;
    int64_t models = (n_models + 2) * 8 * n_outputs * (1 + n_brackets) * width +
                     (n_models + 1) * rows_bytes(work, n_points);

    int64_t solving = (is_joint ? joint_bytes(work, r, n) : tasks_bytes(work, r, n_brackets)) +
                      (r.n_landmarks ? nystroem_bytes(work, r) : 0);
    int64_t predicting = csfm_min(CSFM_CLASSIFY_BYTES, 8 * n_outputs * work->n_input_rows) +
                         (n_points ? kernel_bytes(work, n_points) : 0);
    /* What Python takes to read a block of labels, or to profile a block of cells. */
    int64_t reading = 40 * csfm_min(work->n_input_rows * work->n_columns, 1 << 14);
    return vectors + copies + models + reading +
           csfm_max(measuring_bytes(work, n), solving + predicting);
}

/* ---- The routes ---- */

typedef route (*resizer)(const workload *work, route r, int64_t size);

static route with_cache(const workload *work, route r, int64_t cache_rows) {
    r.cache_rows = cache_rows;
    if (csfm_anneals_start(work->settings) && work->settings->kernel != CSFM_KERNEL_LINEAR)
        r.n_landmarks = csfm_min(cache_rows ? MIN_LANDMARKS : USUAL_LANDMARKS, r.n_rows);
    return r;
}

static route with_landmarks(const workload *work, route r, int64_t n_landmarks) {
    (void)work;
    r.n_landmarks = n_landmarks;
    return r;
}

static route with_rows(const workload *work, route r, int64_t n_rows) {
    r.n_rows = n_rows;
    return with_landmarks(work, r, csfm_min(r.n_landmarks, n_rows));
}

/* The route of the largest size that fits, or of the smallest if none does. */
static route largest(const workload *work, route r, resizer resize, int64_t low, int64_t high) {
    while (low < high) {
        int64_t middle = high - (high - low) / 2;
        if (count_bytes(work, resize(work, r, middle)) <= work->limit)
            low = middle;
        else
            high = middle - 1;
    }
    return resize(work, r, low);
}

static bool is_one_problem(const workload *work) {
    return csfm_count_brackets(work->settings, work->n_rows) == 0;
}

static bool may_be_joint(const workload *work) {
    const csfm_margin_settings *settings = work->settings;
    return settings->solver == CSFM_SOLVER_AUTO && !csfm_is_paper(settings) &&
           work->n_classes > 2 && !csfm_is_coupled(settings->method) &&
           !csfm_is_coupled(settings->start);
}

/* Each of these four lists routes, best first, and returns their number. */

static int list_matrices(const workload *work, int64_t min_cache_rows, route *routes) {
    int64_t n = work->n_rows;
    route smo = {CSFM_SOLVER_SMO, .n_rows = n};
    routes[0] = with_cache(work, smo, is_one_problem(work) && n > MAX_EAGER_ROWS ? n : 0);
    routes[1] = largest(work, smo, with_cache, csfm_max(2, min_cache_rows), n);
    return 2;
}

static int list_landmarks(const workload *work, int64_t solver, int64_t n_rows, route *routes) {
    int64_t wanted = csfm_min(csfm_max(2 * work->n_labeled, USUAL_LANDMARKS), MAX_LANDMARKS);
    routes[0] = largest(work, (route){solver, .n_rows = n_rows}, with_landmarks,
                        csfm_min(n_rows, MIN_LANDMARKS), csfm_min(n_rows, wanted));
    return 1;
}

static int list_linear(const workload *work, route *routes) {
    int64_t n = work->n_rows;
    bool is_auto = work->settings->solver == CSFM_SOLVER_AUTO;
    bool is_tall = n > MIN_NEWTON_ROWS && work->n_columns <= csfm_min(MAX_NEWTON_COLUMNS, n / 50);
    routes[0] = routes[1] = (route){CSFM_SOLVER_CD, .n_rows = n};
    if (may_be_joint(work))
        routes[0].solver = CSFM_SOLVER_LBFGS;
    else if (is_auto && is_tall && !work->is_sparse && !csfm_is_coupled(work->settings->method))
        routes[0].solver = CSFM_SOLVER_NEWTON;
    else if (is_auto && n <= MAX_LINEAR_SMO_ROWS)
        routes[0].solver = CSFM_SOLVER_SMO;
    return routes[0].solver == CSFM_SOLVER_SMO ? 2 : 1;
}

static int list_routes(const workload *work, route *routes) {
    int64_t n = work->n_rows, solver = work->settings->solver, kernel = work->settings->kernel;
    /* A kernel masks no class, so a fit that labels decide keeps its exact, binary tasks. */
    bool is_joint = may_be_joint(work) && work->n_labeled < n;
    if (solver == CSFM_SOLVER_QUADPROG) {
        routes[0] = with_cache(work, (route){solver, .n_rows = n}, 0);
        return 1;
    }
    if (solver == CSFM_SOLVER_SMO || (kernel == CSFM_KERNEL_PRECOMPUTED && !is_joint))
        return list_matrices(work, 2, routes);
    if (kernel == CSFM_KERNEL_LINEAR)
        return list_linear(work, routes);
    if (solver == CSFM_SOLVER_CD)
        return list_landmarks(work, solver, n, routes);
    int count = 0;
    bool is_small = n <= (is_one_problem(work) ? MAX_ROWS_OF_ONE_PROBLEM : MAX_MATRIX_ROWS);
    if (is_small && (!is_joint || work->n_labeled > MAX_LANDMARKS))
        count = list_matrices(work, is_one_problem(work) ? n / 50 : n / 2, routes);
    return count + list_landmarks(work, is_joint ? CSFM_SOLVER_LBFGS : CSFM_SOLVER_CD,
                                  csfm_min(n, work->n_labeled + CSFM_START_ROWS), routes + count);
}

static void describe_rows(const csfm_margin_data *data, workload *work) {
    const csfm_rows *rows = &data->rows;
    work->n_input_rows = rows->n_rows;
    work->n_columns = rows->n_columns;
    work->n_classes = data->n_classes;
    work->is_sparse = csfm_is_sparse(rows);
    work->weighs_counts = csfm_adapts_scale(work->settings) && csfm_are_counts(rows);
    for (int64_t i = 0; i < rows->n_rows; i++)
        work->n_labeled += data->codes[i] >= 0;
    work->n_rows = csfm_is_supervised(work->settings->method) ? work->n_labeled : rows->n_rows;
    for (int64_t i = 0; i < rows->n_rows && work->is_sparse; i++) {
        int64_t length = csfm_row_start(rows, i + 1) - csfm_row_start(rows, i);
        int bin = 63 - __builtin_clzll((unsigned long long)length | 1);
        work->bins[bin].n_rows++;
        work->bins[bin].n_entries += length;
        work->bins[bin].longest = csfm_max(work->bins[bin].longest, length);
    }
}

bool csfm_plan_margin(const csfm_margin_data *data, const csfm_margin_settings *settings,
                      int64_t n_models, int64_t memory_limit, csfm_margin_plan *plan) {
    workload work = {settings, memory_limit, .n_models = n_models};
    describe_rows(data, &work);
    route routes[MAX_ROUTES + 1];
    int count = list_routes(&work, routes);
    /* The last resort is the last route, on every label and as many other rows as fit. */
    route last = routes[count - 1];
    routes[count++] =
        largest(&work, last, with_rows, csfm_min(last.n_rows, 2 * work.n_labeled), last.n_rows);
    int64_t least = INT64_MAX;
    for (int k = 0; k < count; k++) {
        *plan = routes[k];
        plan->bytes = count_bytes(&work, *plan);
        plan->is_subsample = plan->n_rows < work.n_rows;
        plan->weighs_counts = work.weighs_counts;
        if (plan->bytes <= memory_limit)
            return true;
        least = csfm_min(least, plan->bytes);
    }
    *plan = (csfm_margin_plan){.bytes = least};
    return false;
}
