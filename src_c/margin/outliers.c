/* Finding rows so far from the others, such as rows of sentinels, that they would set the scale. */
#include "margin/training.h"
#include "runtime/parallel.h"

enum { MIN_DISTANCES = 10, LABELS_A_CLASS = 25 };

/* An outlier is this many spreads out in some column: 23 standard deviations, if that is normal. */
#define OUTLYING_SPREADS 20.0
/* A class may truly lie far out, so an outlier is also this many times as far as any class. */
#define OUTLYING_CLASS_DISTANCES 3.0

typedef struct {
    csfm_rows cells; /* the dense rows, or one column of the sparse rows' lengths */
    double *medians;
    double *reaches; /* one over each column's greatest allowed distance from its median */
    double *excess;
} screening;

static double cell_at(const screening *s, int64_t row, int64_t column) {
    return csfm_entry_value(&s->cells, row * s->cells.row_stride + column * s->cells.column_stride);
}

static csfm_rows row_lengths(csfm_scope *scope, const csfm_rows *X) {
    double *lengths = csfm_scope_doubles(scope, X->n_rows);
    for (int64_t i = 0; i < X->n_rows && lengths; i++) {
        for (int64_t e = csfm_row_start(X, i); e < csfm_row_start(X, i + 1); e++)
            lengths[i] += csfm_entry_value(X, e) * csfm_entry_value(X, e);
        lengths[i] = sqrt(lengths[i]);
    }
    return csfm_rows_of_doubles(lengths, X->n_rows, 1);
}

/* A column's spread is the upper quartile of its non-zero distances from its median. One that
 * seldom leaves its median has no spread to judge by. */
static void measure_columns(screening *s, const csfm_row_labels *labels, bool is_centred) {
    int64_t rows[CSFM_DISTANCE_ROWS];
    int64_t count = csfm_spread_rows(labels->weights, labels->n_rows, CSFM_DISTANCE_ROWS, rows);
    double sample[CSFM_DISTANCE_ROWS];
    for (int64_t j = 0; j < s->cells.n_columns; j++) {
        int64_t n_apart = 0;
        for (int64_t i = 0; i < count; i++)
            sample[i] = cell_at(s, rows[i], j);
        s->medians[j] = is_centred ? csfm_select(sample, count, (count - 1) / 2) : 0;
        for (int64_t i = 0; i < count; i++) {
            sample[n_apart] = fabs(sample[i] - s->medians[j]);
            n_apart += sample[n_apart] > 0;
        }
        if (n_apart >= MIN_DISTANCES)
            s->reaches[j] =
                1 / (OUTLYING_SPREADS * csfm_select(sample, n_apart, n_apart - 1 - n_apart / 4));
    }
}

static void measure_rows(void *data, int64_t begin, int64_t end, double *n_outliers,
                         void *scratch) {
    const screening *s = data;
    const double *medians = s->medians, *reaches = s->reaches;
    double *row = scratch;
    for (int64_t i = begin; i < end; i++) {
        double excess = 0;
        csfm_read_row(&s->cells, i, row);
#pragma omp simd reduction(max : excess)
        for (int64_t j = 0; j < s->cells.n_columns; j++)
            excess = csfm_greater(fabs(row[j] - medians[j]) * reaches[j], excess);
        s->excess[i] = excess;
        *n_outliers += excess > 1;
    }
}

static bool has_outliers(csfm_context *ctx, screening *s) {
    double n_outliers = 0;
    csfm_loop loop = {s->cells.n_rows, csfm_groups(CSFM_LIGHT_GRAIN, s->cells.n_columns), 1,
                      s->cells.n_columns * (int64_t)sizeof(double)};
    return !csfm_parallel_sum(ctx, loop, measure_rows, s, &n_outliers) && n_outliers > 0;
}

/* Widens the limits to the median distance of each class's first labels. */
static void allow_for_classes(csfm_scope *scope, screening *s, const csfm_row_labels *labels,
                              int64_t n_classes) {
    int64_t *counts = csfm_scope_alloc(scope, n_classes, sizeof(int64_t));
    int64_t (*rows)[LABELS_A_CLASS] = csfm_scope_alloc(scope, n_classes, sizeof *rows);
    if (!rows)
        return;
    for (int64_t i = 0; i < labels->n_rows; i++) {
        int32_t code = labels->codes[i];
        if (code >= 0 && labels->weights[i] > 0 && counts[code] < LABELS_A_CLASS)
            rows[code][counts[code]++] = i;
    }
    for (int64_t c = 0; c < n_classes && !csfm_should_stop(scope->ctx); c++)
        for (int64_t j = 0; j < s->cells.n_columns; j++) {
            double distances[LABELS_A_CLASS];
            for (int64_t i = 0; i < counts[c]; i++)
                distances[i] = fabs(cell_at(s, rows[c][i], j) - s->medians[j]);
            double median = csfm_select(distances, counts[c], (counts[c] - 1) / 2);
            if (median > 0)
                s->reaches[j] = fmin(s->reaches[j], 1 / (OUTLYING_CLASS_DISTANCES * median));
        }
}

static void keep_a_label_of_each_class(csfm_scope *scope, double *excess,
                                       const csfm_row_labels *labels, int64_t n_classes) {
    double **least = csfm_scope_alloc(scope, n_classes, sizeof(double *));
    for (int64_t i = 0; i < labels->n_rows && least; i++) {
        int32_t code = labels->codes[i];
        if (code >= 0 && labels->weights[i] > 0 && (!least[code] || excess[i] < *least[code]))
            least[code] = excess + i;
    }
    for (int64_t c = 0; c < n_classes && least; c++)
        *least[c] = fmin(*least[c], 1);
}

const double *csfm_find_outliers(csfm_scope *scope, const csfm_training *training) {
    bool is_sparse = csfm_is_sparse(&training->X);
    screening s = {.cells = is_sparse ? row_lengths(scope, &training->X) : training->X};
    s.medians = csfm_scope_doubles(scope, s.cells.n_columns);
    s.reaches = csfm_scope_doubles(scope, s.cells.n_columns);
    if (!(s.excess = csfm_scope_doubles(scope, s.cells.n_rows)))
        return NULL;
    measure_columns(&s, &training->labels, !is_sparse);
    if (!has_outliers(scope->ctx, &s))
        return NULL;
    allow_for_classes(scope, &s, &training->labels, training->source.n_classes);
    if (!has_outliers(scope->ctx, &s))
        return NULL;
    keep_a_label_of_each_class(scope, s.excess, &training->labels, training->source.n_classes);
    return csfm_failure(scope->ctx) ? NULL : s.excess;
}
