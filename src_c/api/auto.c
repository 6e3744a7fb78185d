#include "api/api.h"

#include <string.h>

/* Rows are encoded and scored this many at a time, or fewer if they are long. */
enum { BLOCK_ROWS = 16384, BLOCK_ENTRIES = 1 << 21 };

static csfm_rows some_rows(csfm_rows rows, int64_t first, int64_t count) {
    rows.n_rows = count;
    if (rows.starts)
        rows.starts = (const int64_t *)rows.starts + first;
    else
        rows.values = (const double *)rows.values + first * rows.row_stride;
    return rows;
}

static void add_encoding(csfm_context *ctx, const csfm_auto *model, int encoding,
                         const csfm_rows *rows, float *scores) {
    int64_t n = rows->n_rows, n_entries = n * model->width;
    if (!model->numbers)
        n_entries =
            rows->starts ? csfm_row_start(rows, n) - csfm_row_start(rows, 0) : n * rows->n_columns;
    float *values = csfm_alloc(ctx, n_entries, sizeof(float));
    int32_t *starts = model->numbers ? NULL : csfm_alloc(ctx, n + 1 + n_entries, sizeof(int32_t));
    csfm_matrix encoded = {n, model->width, starts, starts ? starts + n + 1 : NULL, values};
    if (!csfm_failure(ctx) && model->numbers)
        csfm_encode_numbers(ctx, model->numbers, rows, encoding == 1, values, model->width);
    else if (!csfm_failure(ctx))
        csfm_encode_counts(model->counts[encoding], rows, starts, starts + n + 1, values);
    int64_t n_scores = n * model->link.n_classes;
    float *term_scores = csfm_alloc_dirty(ctx, n_scores, sizeof(float));
    for (int64_t t = 0; t < model->n_terms && !csfm_failure(ctx); t++)
        if (model->encodings[t] == encoding &&
            !csfm_evaluate_term(ctx, model->terms[t], &encoded, term_scores))
            for (int64_t at = 0; at < n_scores; at++)
                scores[at] += model->weights[t] * term_scores[at];
    csfm_free(ctx, term_scores);
    csfm_free(ctx, values);
    csfm_free(ctx, starts);
}

void csfm_auto_probabilities(csfm_call *call, double *probabilities) {
    const csfm_auto *model = &call->model->automatic;
    int64_t n = call->rows.n_rows, n_classes = call->model->shape.n_classes;
    int64_t length = model->numbers || !call->rows.starts
                         ? csfm_max(model->width, call->rows.n_columns)
                         : csfm_row_start(&call->rows, n) / n;
    int64_t affordable = csfm_min(BLOCK_ENTRIES, call->ctx.memory_limit / 32);
    int64_t size = csfm_min(csfm_min(n, BLOCK_ROWS), 1 + affordable / (length + n_classes + 128));
    float *scores = csfm_call_alloc(call, size, n_classes * (int64_t)sizeof(float));
    for (int64_t first = 0; first < n && !csfm_failure(&call->ctx); first += size) {
        csfm_rows rows = some_rows(call->rows, first, csfm_min(size, n - first));
        memset(scores, 0, (size_t)(size * n_classes) * sizeof(float));
        for (int encoding = 0; encoding < 2; encoding++)
            add_encoding(&call->ctx, model, encoding, &rows, scores);
        csfm_apply_link(&call->ctx, &model->link, scores, rows.n_rows,
                        probabilities + first * n_classes);
    }
}
