#include "qp/heavy_rows.h"
#include "runtime/parallel.h"

#include <stdlib.h>

enum { HEAVY_FACTOR = 16 };

typedef struct {
    const double *a, *b;
    double threshold;
    int64_t *rows;
    _Atomic int64_t count;
} survey;

static void add_weights(void *data, int64_t begin, int64_t end, double *sums, void *scratch) {
    (void)scratch;
    const survey *job = data;
    double total = 0;
#pragma omp simd reduction(+ : total)
    for (int64_t i = begin; i < end; i++)
        total += job->a[i] + job->b[i];
    *sums += total;
}

static void list_rows(void *data, int64_t begin, int64_t end, double *sums, void *scratch) {
    (void)sums, (void)scratch;
    survey *job = data;
    for (int64_t i = begin; i < end; i++) {
        if (job->a[i] + job->b[i] <= job->threshold)
            continue;
        int64_t index = job->count++;
        if (index >= CSFM_MAX_HEAVY)
            return;
        job->rows[index] = i;
    }
}

static int compare_rows(const void *a, const void *b) {
    int64_t first = *(const int64_t *)a, second = *(const int64_t *)b;
    return (first > second) - (first < second);
}

double csfm_find_heavy_rows(csfm_context *ctx, const csfm_qp *problem, int64_t n_rows,
                            csfm_heavy_rows *heavy) {
    survey job = {.a = problem->a, .b = problem->b, .rows = heavy->rows};
    double total = 0;
    csfm_parallel_sum(ctx, (csfm_loop){n_rows, CSFM_LIGHT_GRAIN, 1, 0}, add_weights, &job, &total);
    job.threshold = HEAVY_FACTOR * (total / (double)n_rows);
    csfm_parallel_sum(ctx, (csfm_loop){n_rows, CSFM_LIGHT_GRAIN, 0, 0}, list_rows, &job, NULL);
    heavy->count = job.count <= CSFM_MAX_HEAVY ? job.count : 0;
    qsort(heavy->rows, (size_t)heavy->count, sizeof *heavy->rows, compare_rows);
    return total;
}
