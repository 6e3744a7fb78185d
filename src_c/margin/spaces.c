/* The training rows as a solver sees them, and the way back from its answers to functions. */
#include "margin/training.h"
#include "pairwise/dot_kernels.h"
#include "runtime/parallel.h"

#include <string.h>

/* A landmark is dropped if the others explain all but this share of the largest K(x, x). */
#define MIN_RESIDUAL 1e-6

/* ---- Nystroem features: L^-1 K(landmarks, x), where L L' is the landmarks' kernel matrix ---- */

typedef struct {
    const csfm_dot_kernels *vector;
    int64_t count, rank;
    double *matrix;  /* [count][count]; each row of L takes the place of that landmark's row */
    int64_t *pivots; /* the landmarks, with the kept ones first and in their order */
    double *inverse; /* [rank][rank] */
} cholesky;

/* Each step keeps the landmark that the earlier ones explain least. */
static void factor_with_pivoting(csfm_scope *scope, cholesky *c) {
    int64_t n = c->count, *pivots = c->pivots;
    double *residuals = csfm_scope_doubles(scope, n), largest = 0;
    double *lower = csfm_scope_doubles(scope, n * n);
    if (!lower)
        return;
    for (int64_t i = 0; i < n; i++) {
        pivots[i] = i;
        largest = fmax(largest, residuals[i] = c->matrix[i * n + i]);
    }
    for (int64_t k = 0; k < n && !csfm_should_stop(scope->ctx); c->rank = ++k) {
        int64_t best = k;
        for (int64_t i = k + 1; i < n; i++)
            best = residuals[pivots[i]] > residuals[pivots[best]] ? i : best;
        int64_t pivot = pivots[best];
        if (!(residuals[pivot] > MIN_RESIDUAL * largest))
            break;
        pivots[best] = pivots[k];
        pivots[k] = pivot;
        double root = lower[pivot * n + k] = sqrt(residuals[pivot]);
        for (int64_t i = k + 1; i < n; i++) {
            double *row = lower + pivots[i] * n;
            row[k] =
                (c->matrix[pivot * n + pivots[i]] - c->vector->dot(row, lower + pivot * n, k)) /
                root;
            residuals[pivots[i]] -= row[k] * row[k];
        }
    }
    c->matrix = lower;
}

static void invert_columns(void *data, int64_t begin, int64_t end, double *sums, void *scratch) {
    (void)sums;
    const cholesky *c = data;
    double *column = scratch;
    for (int64_t j = begin; j < end; j++)
        for (int64_t i = j; i < c->rank; i++) {
            const double *row = c->matrix + c->pivots[i] * c->count;
            column[i] = ((i == j) - c->vector->dot(row + j, column + j, i - j)) / row[i];
            c->inverse[i * c->rank + j] = column[i];
        }
}

/* The same rows on every call. Labeled ones get up to half of the places, or more if they must. */
static const int64_t *draw_landmarks(csfm_scope *scope, const csfm_row_labels *labels,
                                     int64_t count) {
    int64_t n_unlabeled = labels->n_rows - labels->n_labeled;
    int64_t in_proportion =
        (int64_t)((double)count * (double)labels->n_labeled / (double)labels->n_rows);
    int64_t n_labeled = csfm_min(labels->n_labeled, csfm_max(count / 2, in_proportion));
    n_labeled = csfm_max(n_labeled, count - n_unlabeled);
    return csfm_draw_rows(scope, labels->codes, labels->n_rows, n_labeled, count, 0);
}

/* Writes the kernel between some rows and the landmarks. Only an RBF `kernel` is open. */
static csfm_status landmark_values(csfm_context *ctx, const csfm_kernel *kernel,
                                   const int64_t *landmarks, int64_t count, const csfm_rows *rows,
                                   double *values) {
    if (kernel->kind == CSFM_RBF)
        return csfm_kernel_product(ctx, kernel, rows, NULL, count, values);
    for (int64_t i = 0; i < rows->n_rows; i++)
        for (int64_t k = 0; k < count; k++)
            values[i * count + k] =
                csfm_entry_value(rows, i * rows->row_stride + landmarks[k] * rows->column_stride);
    return csfm_failure(ctx);
}

/* Sets the landmarks and the whitening, and returns their number, or 0 on failure. */
static int64_t choose_landmarks(csfm_training *training) {
    const csfm_basis *shape = &training->geometry.shape;
    csfm_scope scope = {.ctx = training->ctx};
    int64_t n = csfm_min(training->plan.n_landmarks, training->X.n_rows);
    const int64_t *drawn = draw_landmarks(&scope, &training->labels, n);
    cholesky c = {CSFM_PICK(scope.ctx, csfm_dot_kernels), n,
                  .matrix = csfm_scope_doubles(&scope, n * n)};
    c.pivots = csfm_scope_alloc(&scope, n, sizeof(int64_t));
    csfm_kernel kernel = {0};
    csfm_rows points;
    if (c.pivots &&
        csfm_take_rows(&scope, &training->X, drawn, n, shape->kind != CSFM_RBF, &points) &&
        csfm_open_kernel(&scope, shape, &points, &kernel) &&
        !csfm_kernel_product(scope.ctx, &kernel, &points, NULL, n, c.matrix))
        factor_with_pivoting(&scope, &c);
    csfm_kernel_release(scope.ctx, &kernel);

    int64_t rank = csfm_max(c.rank, 1); /* A kernel of zeros gets one column of zeros. */
    int64_t *landmarks = csfm_scope_alloc(training->scope, rank, sizeof(int64_t));
    if ((c.inverse = csfm_scope_doubles(training->scope, rank * rank))) {
        for (int64_t k = 0; k < rank; k++)
            landmarks[k] = drawn[c.pivots[k]];
        csfm_loop loop = {c.rank, 8, 0, rank * (int64_t)sizeof(double)};
        csfm_parallel_sum(scope.ctx, loop, invert_columns, &c, NULL);
    }
    training->columns.landmarks = landmarks;
    training->columns.whitening = c.inverse;
    return csfm_scope_free(&scope) ? 0 : rank;
}

static bool map_to_features(csfm_training *training, int64_t rank) {
    csfm_columns *columns = &training->columns;
    const csfm_rows *X = &training->X;
    csfm_scope scope = {.ctx = training->ctx};
    int64_t size = csfm_min(X->n_rows, CSFM_NYSTROEM_BLOCK_ROWS);
    float *features = csfm_scope_alloc(training->scope, X->n_rows, rank * (int64_t)sizeof(float));
    double *ones = csfm_scope_doubles(training->scope, rank);
    double *zeros = csfm_scope_doubles(&scope, rank);
    double *values = csfm_scope_doubles(&scope, size * rank);
    double *whitened = csfm_scope_doubles(&scope, size * rank);
    for (int64_t k = 0; k < rank && ones; k++)
        ones[k] = 1;
    csfm_kernel kernel = {.kind = CSFM_PRECOMPUTED}, whitening = {0};
    csfm_rows points, inverse = csfm_rows_of_doubles(columns->whitening, rank, rank);
    if (training->geometry.shape.kind == CSFM_RBF &&
        csfm_take_rows(&scope, X, columns->landmarks, rank, false, &points))
        csfm_open_kernel(&scope, &training->geometry.shape, &points, &kernel);
    csfm_open_kernel(&scope, &(csfm_basis){CSFM_LINEAR, .shift = zeros, .scale = ones}, &inverse,
                     &whitening);
    for (int64_t first = 0; first < X->n_rows && !csfm_failure(scope.ctx); first += size) {
        csfm_rows block = csfm_slice_rows(*X, first, csfm_min(size, X->n_rows - first));
        csfm_rows near = csfm_rows_of_doubles(values, block.n_rows, rank);
        if (!landmark_values(scope.ctx, &kernel, columns->landmarks, rank, &block, values) &&
            !csfm_kernel_product(scope.ctx, &whitening, &near, NULL, rank, whitened))
            for (int64_t at = 0; at < block.n_rows * rank; at++)
                features[first * rank + at] = (float)whitened[at];
    }
    csfm_kernel_release(scope.ctx, &kernel);
    csfm_kernel_release(scope.ctx, &whitening);
    columns->features.rows = (csfm_rows){X->n_rows, rank, features, true, rank, .column_stride = 1};
    columns->features.scale = ones;
    return !csfm_scope_free(&scope);
}

bool csfm_build_columns(csfm_training *training) {
    csfm_columns *columns = &training->columns;
    columns->features = (csfm_features){training->X, .scale = training->geometry.shape.scale};
    if (training->geometry.shape.kind != CSFM_LINEAR) {
        int64_t rank = choose_landmarks(training);
        if (!rank || !map_to_features(training, rank))
            return false;
    }
    double *centre = csfm_scope_doubles(training->scope, columns->features.rows.n_columns);
    double *variances = csfm_scope_doubles(training->scope, columns->features.rows.n_columns);
    columns->features.centre = centre;
    columns->variances = variances;
    return variances && !csfm_column_moments(training->ctx, &columns->features.rows,
                                             training->geometry.centre_weights, centre, variances);
}

/* ---- The solvers ---- */

static bool open_matrix(csfm_scope *scope, csfm_training *training) {
    csfm_solvers *solvers = training->solvers;
    csfm_gram *gram = &solvers->gram;
    /* Without unlabeled rows no intercept is fixed, and centring would read every row in vain. */
    solvers->is_centred = training->labels.n_labeled < training->labels.n_rows;
    if (!csfm_open_kernel(scope, &training->geometry.shape, &training->X, &solvers->kernel) ||
        csfm_gram_create(scope->ctx, gram, &solvers->kernel, &training->X,
                         training->plan.cache_rows) ||
        (solvers->is_centred &&
         csfm_gram_centre(scope->ctx, gram, training->geometry.centre_weights)))
        return false;
    csfm_smo_init(&solvers->smo, gram, NULL, NULL);
    solvers->chosen = &solvers->smo.solver;
    for (int64_t i = 0; i < gram->n_rows; i++)
        if (!csfm_check_kernel_size(training, fabs(gram->diagonal[i])))
            return false;
    return true;
}

bool csfm_open_solver(csfm_scope *scope, csfm_training *training, int64_t solver) {
    csfm_solvers *solvers = training->solvers = csfm_scope_alloc(scope, 1, sizeof(csfm_solvers));
    if (!solvers)
        return false;
    if (solver == CSFM_SOLVER_NEWTON) {
        csfm_newton_init(&solvers->newton, training->columns.features);
        solvers->chosen = &solvers->newton.solver;
        return true;
    }
    if (solver == CSFM_SOLVER_CD) {
        solvers->chosen = &solvers->descent.solver;
        return !csfm_descent_create(scope->ctx, &solvers->descent, training->columns.features);
    }
    return open_matrix(scope, training);
}

void csfm_close_solver(csfm_training *training) {
    if (!training->solvers)
        return;
    csfm_descent_release(training->ctx, &training->solvers->descent);
    csfm_gram_release(training->ctx, &training->solvers->gram);
    csfm_kernel_release(training->ctx, &training->solvers->kernel);
}

/* ---- From a solver's answers to a model ---- */

static double dot(const double *x, const double *y, int64_t count) {
    double sum = 0;
    for (int64_t i = 0; i < count; i++)
        sum += x[i] * y[i];
    return sum;
}

static void add_multiple(double *restrict to, double factor, const double *from, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        to[i] += factor * from[i];
}

static void subtract_origin(csfm_functions *f, const double *origin) {
    for (int64_t k = 0; k < f->count; k++)
        f->intercepts[k] -= dot(f->coefficients + k * f->width, origin, f->width);
}

void csfm_uncentre(const csfm_columns *columns, csfm_functions *functions) {
    subtract_origin(functions, columns->features.centre);
}

static void uncentre_duals(const csfm_training *training, csfm_functions *f) {
    const csfm_gram *gram = &training->solvers->gram;
    subtract_origin(f, gram->means);
    for (int64_t k = 0; k < f->count; k++) {
        double *duals = f->coefficients + k * f->width, total = 0, size = 0;
        for (int64_t i = 0; i < f->width; i++) {
            total += duals[i];
            size += fabs(duals[i]);
        }
        f->intercepts[k] += total * gram->grand_mean;
        /* A free intercept makes the total zero but for rounding, which must not add support. */
        if (fabs(total) >= 1e-10 * size)
            add_multiple(duals, -total, training->geometry.centre_weights, f->width);
    }
}

static void duals_to_weights(csfm_scope *scope, const csfm_training *training,
                             const csfm_functions *duals, csfm_functions *out) {
    const csfm_rows *X = &training->X;
    const csfm_basis *shape = &training->geometry.shape;
    double *row = csfm_scope_doubles(scope, X->n_columns);
    for (int64_t i = 0; i < X->n_rows && row; i++) {
        if (!csfm_is_sparse(X)) {
            csfm_read_row(X, i, row);
            for (int64_t j = 0; j < X->n_columns; j++)
                row[j] = (row[j] - shape->shift[j]) * shape->scale[j] * shape->scale[j];
        }
        for (int64_t k = 0; k < out->count; k++) {
            double dual = duals->coefficients[k * duals->width + i];
            double *weights = out->coefficients + k * out->width;
            if (dual != 0 && !csfm_is_sparse(X))
                add_multiple(weights, dual, row, X->n_columns);
            else if (dual != 0)
                for (int64_t e = csfm_row_start(X, i); e < csfm_row_start(X, i + 1); e++)
                    weights[csfm_entry_column(X, e)] += dual * csfm_entry_value(X, e);
        }
    }
    subtract_origin(out, shape->shift);
}

/* Lists the rows on which some dual is not zero, or else the first, and returns their number. */
static int64_t find_support(const csfm_functions *duals, int64_t *support) {
    int64_t count = 0;
    for (int64_t i = 0; i < duals->width; i++) {
        bool is_used = false;
        for (int64_t k = 0; k < duals->count && !is_used; k++)
            is_used = duals->coefficients[k * duals->width + i] != 0;
        if (is_used)
            support[count++] = i;
    }
    return csfm_max(count, 1);
}

/* Gives the model its own copy of the kernel function, and of these training rows. */
static void export_basis(const csfm_training *training, const int64_t *rows, int64_t count,
                         csfm_margin_model *model) {
    csfm_basis *basis = &model->basis;
    *basis = training->geometry.shape;
    basis->shift = csfm_scope_copy(&model->scope, basis->shift, training->X.n_columns);
    basis->scale = csfm_scope_copy(&model->scope, basis->scale, training->X.n_columns);
    int64_t *support = csfm_scope_alloc(&model->scope, count, sizeof(int64_t));
    for (int64_t i = 0; i < count && support; i++)
        support[i] = training->source_rows ? training->source_rows[rows[i]] : rows[i];
    basis->support = support;
    if (basis->kind == CSFM_RBF)
        csfm_take_rows(&model->scope, &training->X, rows, count, false, &basis->points);
}

bool csfm_export_functions(const csfm_training *training, csfm_functions *solved,
                           csfm_margin_model *model) {
    csfm_scope scope = {.ctx = training->ctx};
    bool has_duals = csfm_is_on_matrix(&training->plan);
    bool is_linear = training->geometry.shape.kind == CSFM_LINEAR;
    int64_t width = is_linear ? training->X.n_columns : solved->width, *support = NULL;
    if (has_duals && training->solvers->is_centred)
        uncentre_duals(training, solved);
    if (has_duals && !is_linear && (support = csfm_scope_alloc(&scope, width, sizeof(int64_t))))
        width = find_support(solved, support);
    csfm_functions *out = &model->functions;
    if (!(*out = csfm_new_functions(&model->scope, solved->count, width)).intercepts)
        return !csfm_scope_free(&scope);
    memcpy(out->intercepts, solved->intercepts, (size_t)out->count * sizeof(double));

    if (is_linear && has_duals)
        duals_to_weights(&scope, training, solved, out);
    else
        for (int64_t k = 0; k < out->count; k++) {
            const double *from = solved->coefficients + k * solved->width;
            double *to = out->coefficients + k * width;
            for (int64_t i = 0; i < width; i++)
                if (is_linear || has_duals)
                    to[i] = from[has_duals ? support[i] : i];
                else
                    add_multiple(to, from[i], training->columns.whitening + i * width, i + 1);
        }
    if (!is_linear)
        export_basis(training, has_duals ? support : training->columns.landmarks, width, model);
    return !csfm_scope_free(&scope);
}
