/* What is measured before a fit: the columns' scales, gamma, the centre and the kernel's size. */
#include "margin/training.h"

#include <float.h>

/* Sets the shift and the scale, which leave sparse rows as they are. */
static bool scale_columns(csfm_training *training, const csfm_row_labels *labels) {
    const csfm_margin_settings *settings = &training->settings;
    int64_t n_columns = training->X.n_columns;
    bool is_sparse = csfm_is_sparse(&training->X);
    /* These hold the means and the variances at first. */
    double *shift = csfm_scope_doubles(training->scope, n_columns);
    double *scale = csfm_scope_doubles(training->scope, n_columns), size = 0;
    if (!scale || csfm_column_moments(training->ctx, &training->X, labels->weights, shift, scale))
        return false;
    for (int64_t j = 0; j < n_columns; j++) {
        double mean = shift[j], variance = scale[j], spread = sqrt(variance);
        /* At unit variance a rare category's column of 0 and 1 would outweigh all else. */
        bool is_indicator = fabs(variance - mean * (1 - mean)) < 1e-9 * variance;
        training->geometry.indicator_share += is_indicator / (double)n_columns;
        if (is_sparse || settings->keeps_scale || (is_indicator && !csfm_is_paper(settings)))
            scale[j] = 1;
        else /* A column whose spread is only the rounding of its values is constant. */
            scale[j] = spread > 4 * DBL_EPSILON * fabs(mean) + 1e-140 ? 1 / spread : 0;
        shift[j] = is_sparse ? 0 : mean;
        size += variance * scale[j] * scale[j] + (is_sparse ? mean * mean : 0);
    }
    training->geometry.shape.shift = shift;
    training->geometry.shape.scale = scale;
    return csfm_check_kernel_size(training, size);
}

/* The median squared distance among the listed rows, or given `codes`, between their classes.
 * Repeated rows, whose distance is zero but for rounding, are left out. */
static double median_squared_distance(const csfm_training *training, const int64_t *rows,
                                      int64_t count, const int32_t *codes) {
    csfm_scope scope = {.ctx = training->ctx};
    csfm_basis linear = training->geometry.shape;
    linear.kind = CSFM_LINEAR;
    csfm_kernel kernel = {0};
    csfm_rows sample;
    double *products = csfm_scope_doubles(&scope, count * count), largest = 1e-200, median = 1;
    double *distances = csfm_scope_doubles(&scope, count * count / 2);
    if (csfm_take_rows(&scope, &training->X, rows, count, false, &sample) &&
        csfm_open_kernel(&scope, &linear, &sample, &kernel) &&
        !csfm_kernel_product(scope.ctx, &kernel, &sample, NULL, count, products)) {
        int64_t n_pairs = 0, n_apart = 0;
        for (int64_t i = 0; i < count; i++)
            for (int64_t k = 0; k < i; k++)
                if (!codes || codes[rows[i]] != codes[rows[k]]) {
                    double norms = products[i * count + i] + products[k * count + k];
                    distances[n_pairs] = norms - 2 * products[i * count + k];
                    largest = csfm_greater(distances[n_pairs++], largest);
                }
        for (int64_t pair = 0; pair < n_pairs; pair++)
            if (distances[pair] > 1e-12 * largest)
                distances[n_apart++] = distances[pair];
        median = n_apart ? csfm_select(distances, n_apart, n_apart / 2) : 1;
    }
    csfm_kernel_release(scope.ctx, &kernel);
    csfm_scope_free(&scope);
    return median;
}

/* The paper's: one over the median squared distance between the classes. */
static double gamma_between_classes(csfm_scope *scope, const csfm_training *training,
                                    const csfm_row_labels *labels) {
    double *is_labeled = csfm_scope_doubles(scope, labels->n_rows);
    if (!is_labeled)
        return 1;
    for (int64_t i = 0; i < labels->n_rows; i++)
        is_labeled[i] = labels->codes[i] >= 0;
    int64_t rows[CSFM_DISTANCE_ROWS + 1], other = 0;
    int64_t count = csfm_spread_rows(is_labeled, labels->n_rows, CSFM_DISTANCE_ROWS, rows);
    if (count < labels->n_labeled) { /* The sample might hold one class only. */
        while (labels->codes[other] < 0 || labels->codes[other] == labels->codes[rows[0]])
            other++;
        rows[count++] = other;
    }
    return 1 / median_squared_distance(training, rows, count, labels->codes);
}

/* scikit-learn's "scale": one over the number of columns x the variance of all the cells. */
static double gamma_of_cells(csfm_scope *scope, const csfm_rows *X) {
    double *ones = csfm_scope_doubles(scope, X->n_rows);
    double *means = csfm_scope_doubles(scope, X->n_columns);
    double *variances = csfm_scope_doubles(scope, X->n_columns), grand_mean = 0, total = 0;
    for (int64_t i = 0; i < X->n_rows && variances; i++)
        ones[i] = 1;
    if (!variances || csfm_column_moments(scope->ctx, X, ones, means, variances))
        return 1;
    for (int64_t j = 0; j < X->n_columns; j++)
        grand_mean += means[j] / (double)X->n_columns;
    for (int64_t j = 0; j < X->n_columns; j++)
        total += variances[j] + (means[j] - grand_mean) * (means[j] - grand_mean);
    return total > 0 ? 1 / total : 1;
}

static double choose_gamma(const csfm_training *training, const csfm_row_labels *labels) {
    const csfm_margin_settings *settings = &training->settings;
    csfm_scope scope = {.ctx = training->ctx};
    double gamma;
    if (settings->gamma > 0) {
        gamma = settings->gamma;
    } else if (csfm_is_paper(settings)) {
        gamma = gamma_between_classes(&scope, training, labels);
    } else if (settings->keeps_scale) {
        gamma = gamma_of_cells(&scope, &training->X);
    } else {
        int64_t rows[CSFM_DISTANCE_ROWS];
        int64_t count = csfm_spread_rows(labels->weights, labels->n_rows, CSFM_DISTANCE_ROWS, rows);
        gamma = 0.5 / median_squared_distance(training, rows, count, NULL);
    }
    csfm_scope_free(&scope);
    return fmin(gamma, 1e300);
}

/* The origin is the unlabeled rows' mean, if they are most. */
static const double *weigh_centre(csfm_scope *scope, const csfm_row_labels *labels) {
    double *weights = csfm_scope_doubles(scope, labels->n_rows);
    bool uses_all = labels->unlabeled_weight < labels->labeled_weight;
    double total = labels->unlabeled_weight + (uses_all ? labels->labeled_weight : 0);
    for (int64_t i = 0; i < labels->n_rows && weights; i++)
        weights[i] = uses_all || labels->codes[i] < 0 ? labels->weights[i] / total : 0;
    return weights;
}

static void read_spectrum(csfm_training *training, csfm_gram *gram) {
    double trace = 0, largest = 0, eigenvalue = 0;
    for (int64_t i = 0; i < gram->n_rows; i++) {
        trace += gram->diagonal[i];
        largest = csfm_greater(largest, fabs(gram->diagonal[i]));
    }
    if (csfm_check_kernel_size(training, largest) &&
        !csfm_gram_top_eigenvalue(training->ctx, gram, &eigenvalue) && eigenvalue > 1e-30) {
        training->geometry.factor = (double)gram->n_rows / eigenvalue;
        training->geometry.dimension = fmax(trace / eigenvalue, 1);
    }
}

/* Scales the kernel to a top eigenvalue of 1 a row, on a sample. */
static void rescale_kernel(csfm_training *training, const csfm_row_labels *labels) {
    const csfm_geometry *geometry = &training->geometry;
    int64_t rows[CSFM_EIGENVALUE_ROWS];
    int64_t count = csfm_spread_rows(labels->weights, labels->n_rows, CSFM_EIGENVALUE_ROWS, rows);
    double shares[CSFM_EIGENVALUE_ROWS], total = 0;
    for (int64_t i = 0; i < count; i++)
        total += shares[i] = geometry->centre_weights[rows[i]];
    for (int64_t i = 0; i < count; i++)
        shares[i] = total > 0 ? shares[i] / total : 1 / (double)count;

    csfm_scope scope = {.ctx = training->ctx};
    csfm_kernel kernel = {0};
    csfm_gram gram = {0};
    csfm_rows sample;
    bool is_square = geometry->shape.kind == CSFM_PRECOMPUTED;
    if (csfm_take_rows(&scope, &training->X, rows, count, is_square, &sample) &&
        csfm_open_kernel(&scope, &geometry->shape, &sample, &kernel) &&
        !csfm_gram_create(scope.ctx, &gram, &kernel, &sample, 0) &&
        !csfm_gram_centre(scope.ctx, &gram, shares))
        read_spectrum(training, &gram);
    csfm_gram_release(scope.ctx, &gram);
    csfm_kernel_release(scope.ctx, &kernel);
    csfm_scope_free(&scope);
}

bool csfm_measure_geometry(csfm_training *training, const csfm_row_labels *labels) {
    csfm_geometry *geometry = &training->geometry;
    *geometry = (csfm_geometry){.shape.kind = (csfm_kernel_kind)training->settings.kernel,
                                .centre_weights = weigh_centre(training->scope, labels),
                                .factor = 1};
    if (!geometry->centre_weights ||
        (geometry->shape.kind != CSFM_PRECOMPUTED && !scale_columns(training, labels)))
        return false;
    if (geometry->shape.kind == CSFM_RBF)
        geometry->shape.gamma = choose_gamma(training, labels);
    if (csfm_adapts_scale(&training->settings))
        rescale_kernel(training, labels);
    return !csfm_failure(training->ctx);
}
