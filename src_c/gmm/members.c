#include "gmm/members.h"
#include "runtime/scope.h"

#include <math.h>

/* With more columns, mixtures on them cost much and add nothing to those on the axes. */
enum { MAX_COLUMNS = 64, AXES_PER_COMPONENT = 2 };

/* The lengths of the map's parts before the whole is scaled to 1: the bias, the row itself, and the
 * blocks of all the members together. bench/sfm_few_labels.py names the sets that chose them. */
static const double BIAS = 0.3, ROW = 1;
static const csfm_gmm_lengths BLOCKS = {.bias = 1, .residuals = 1, .squares = 0.3};

/* A few labels can fit a plane in few columns, so there the row itself counts for more. */
static const double NARROW_ROW = 1.4;
enum { MAX_NARROW_COLUMNS = 32 };

/* A posterior sharpens with the columns. The map raises it to this over their square root. */
static const double SHARPNESS = 0.75;

int64_t csfm_gmm_axes_wanted(int64_t largest_size, int64_t n_columns) {
    return csfm_min(AXES_PER_COMPONENT * largest_size, n_columns);
}

int64_t csfm_gmm_choose_members(const int64_t *sizes, int64_t n_sizes, int64_t n_columns,
                                int64_t n_axes, csfm_gmm_member *members) {
    int64_t count = 0;
    for (int64_t i = 0; i < n_sizes && (n_columns <= MAX_COLUMNS || n_axes == 0); i++)
        members[count++] = (csfm_gmm_member){.model.n_components = sizes[i]};
    /* Of the mixtures that would have all the axes, only the smallest is kept. */
    for (int64_t i = 0, n_used = 0; i < n_sizes && n_used < n_axes; i++) {
        n_used = csfm_gmm_axes_wanted(sizes[i], n_axes);
        members[count++] = (csfm_gmm_member){.model.n_components = sizes[i], .n_axes = n_used};
    }
    return count;
}

double *csfm_gmm_allocate_member(csfm_context *ctx, int64_t n_columns, csfm_gmm_member *member) {
    csfm_gmm *model = &member->model;
    int64_t n_cells = model->n_components * csfm_gmm_width(n_columns);
    int64_t n_weights = csfm_gmm_width(model->n_components);
    model->weights = csfm_alloc(ctx, n_weights + 4 * n_cells, sizeof(double));
    if (!model->weights)
        return NULL;
    model->means = model->weights + n_weights;
    model->variances = model->means + n_cells;
    return model->variances + n_cells;
}

void csfm_gmm_free_members(csfm_context *ctx, csfm_gmm_member *members, int64_t n_members) {
    for (int64_t m = 0; m < n_members; m++)
        csfm_free(ctx, members[m].model.weights);
}

csfm_gmm_block csfm_gmm_shared_block(int64_t n_columns, double total_variance) {
    double length = n_columns <= MAX_NARROW_COLUMNS ? NARROW_ROW : ROW;
    return (csfm_gmm_block){.bias = BIAS, .linear = length / sqrt(total_variance)};
}

static csfm_gmm_result fit_member(csfm_context *ctx, const csfm_gmm_data *data,
                                  csfm_em_settings settings, int64_t n_members,
                                  csfm_gmm_member *member) {
    int64_t d = data->rows.n_columns;
    csfm_gmm_result result = {0};
    double *storage = csfm_gmm_allocate_member(ctx, d, member), share = 1 / sqrt((double)n_members);
    if (!storage || csfm_gmm_start(ctx, data, settings.seed, &member->model) ||
        csfm_gmm_fit(ctx, data, settings.max_iterations, settings.tolerance, &member->model,
                     &result))
        return result;
    csfm_gmm_lengths lengths = {share * BLOCKS.bias, share * BLOCKS.residuals,
                                share * BLOCKS.squares};
    member->blocks = csfm_gmm_residual_blocks(&member->model, d, lengths, storage);
    member->sharpness = fmin(0.5, SHARPNESS / sqrt((double)d));
    csfm_advance(ctx, settings.max_iterations - result.n_iterations);
    return result;
}

/* Points the data to the sample, and returns the copy of it if one is needed. */
static double *take_sample(csfm_context *ctx, csfm_gmm_data *data, int64_t size) {
    csfm_rows all = data->rows;
    int64_t d = all.n_columns;
    data->rows.n_rows = size;
    /* Wider columns have mixtures only if they are all constant, and then any rows will do. */
    if (size == all.n_rows || d > MAX_COLUMNS)
        return NULL;
    double *copy = csfm_alloc_dirty(ctx, size * d, sizeof(double));
    for (int64_t i = 0; copy && i < size; i++)
        csfm_read_row(&all, csfm_gmm_ensemble_sample_row(all.n_rows, size, i), copy + i * d);
    data->rows = csfm_rows_of_doubles(copy, size, d);
    return copy;
}

csfm_status csfm_gmm_fit_members(csfm_context *ctx, const csfm_gmm_data *data,
                                 const csfm_gmm_axes *axes, csfm_em_settings settings,
                                 csfm_gmm_member *members, int64_t n_members,
                                 csfm_em_result *result) {
    int64_t size = csfm_gmm_ensemble_sample_size(data->rows.n_rows, data->rows.n_columns);
    double *coordinates = csfm_alloc_dirty(ctx, size * axes->count, sizeof(double));
    if (coordinates)
        csfm_gmm_project_sample(ctx, data, axes, coordinates);
    csfm_gmm_data on_columns = *data;
    double *copy = take_sample(ctx, &on_columns, size);

    *result = (csfm_em_result){.converged = true};
    for (int64_t m = 0; m < n_members && !csfm_failure(ctx); m++) {
        csfm_gmm_data on_axes = {.rows = csfm_rows_of_doubles(coordinates, size, axes->count)};
        on_axes.rows.n_columns = members[m].n_axes;
        csfm_gmm_result outcome = fit_member(ctx, members[m].n_axes ? &on_axes : &on_columns,
                                             settings, n_members, members + m);
        result->n_iterations = csfm_max(result->n_iterations, outcome.n_iterations);
        result->converged &= outcome.converged;
        settings.seed += UINT64_C(1) << 32;
    }
    csfm_free(ctx, coordinates);
    csfm_free(ctx, copy);
    return csfm_failure(ctx);
}

static int64_t columns_of(const csfm_gmm_ensemble *ensemble, int64_t m) {
    int64_t n_axes = ensemble->members[m].n_axes;
    return n_axes ? n_axes : ensemble->data.rows.n_columns;
}

static int64_t n_statistics_of(const csfm_gmm_ensemble *ensemble, int64_t m) {
    return csfm_gmm_n_statistics(ensemble->members[m].model.n_components, columns_of(ensemble, m));
}

int64_t csfm_gmm_ensemble_n_statistics(const csfm_gmm_ensemble *ensemble) {
    int64_t count = 0;
    for (int64_t m = 0; m < ensemble->n_members; m++)
        count += n_statistics_of(ensemble, m);
    return count;
}

csfm_status csfm_gmm_ensemble_expect(csfm_context *ctx, const csfm_gmm_ensemble *ensemble,
                                     const double *weights, double *statistics) {
    int64_t n_rows = ensemble->base.n_rows, stride = ensemble->n_components;
    for (int64_t m = 0; m < ensemble->n_members && !csfm_failure(ctx); m++) {
        const csfm_gmm_member *member = ensemble->members + m;
        int64_t n = member->model.n_components;
        double *shares = csfm_alloc_dirty(ctx, n_rows, n * (int64_t)sizeof(double));
        if (!shares)
            break;
        for (int64_t row = 0; row < n_rows; row++)
            for (int64_t k = 0; k < n; k++)
                shares[row * n + k] = weights[row * stride + k] * (double)ensemble->n_members;
        csfm_gmm_data on_axes = {.rows = {n_rows, member->n_axes, ensemble->latent, true,
                                          ensemble->n_axes + stride, .column_stride = 1}};
        csfm_gmm_expect(ctx, member->n_axes ? &on_axes : &ensemble->data, &member->model, shares,
                        statistics);
        csfm_free(ctx, shares);
        weights += n;
        statistics += n_statistics_of(ensemble, m);
    }
    return csfm_failure(ctx);
}

void csfm_gmm_ensemble_maximize(double *statistics, double n_past_rows,
                                const csfm_gmm_ensemble *ensemble) {
    for (int64_t m = 0; m < ensemble->n_members; statistics += n_statistics_of(ensemble, m++)) {
        csfm_gmm model = ensemble->members[m].model;
        if (n_past_rows > 0)
            csfm_gmm_add_past(&model, columns_of(ensemble, m), n_past_rows, statistics);
        const double *counts = statistics + n_statistics_of(ensemble, m) - 1 - model.n_components;
        double total = 0;
        for (int64_t k = 0; k < model.n_components; k++)
            total += counts[k];
        if (total > 0)
            csfm_gmm_maximize(statistics, columns_of(ensemble, m), &model);
    }
}
