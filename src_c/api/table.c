/* The table of functions, and what each call does first and last. */
#include "api/api.h"

#include <math.h>

/* Set once, when the module is imported. */
static struct csfm_pool *shared_pool;
static csfm_isa chosen_isa;

void csfm_start_call(csfm_call *call, const csfm_options *options) {
    *call = (csfm_call){.n_blocks = 0};
    bool has_limit = options && options->memory_limit > 0;
    csfm_context_init(&call->ctx, options ? (int)csfm_min(options->n_threads, INT32_MAX) : 1,
                      has_limit ? options->memory_limit : INT64_MAX);
    call->ctx.pool = shared_pool;
    call->ctx.isa = chosen_isa;
    csfm_require(call, !options || (options->n_threads >= 1 && options->memory_limit >= 0));
}

bool csfm_require(csfm_call *call, bool condition) {
    if (!condition)
        csfm_fail(&call->ctx, CSFM_BAD_ARGUMENT);
    return csfm_failure(&call->ctx) == CSFM_OK;
}

void *csfm_call_alloc(csfm_call *call, int64_t count, int64_t size) {
    return call->blocks[call->n_blocks++] = csfm_alloc(&call->ctx, count, size);
}

void csfm_free_blocks(csfm_call *call, int n_kept) {
    while (call->n_blocks > n_kept)
        csfm_free(&call->ctx, call->blocks[--call->n_blocks]);
}

int csfm_end_call(csfm_call *call) {
    csfm_free_blocks(call, 0);
    return (int)csfm_failure(&call->ctx);
}

static bool starts_rise(const csfm_batch *batch) {
    bool valid = batch->indices && batch->starts[0] == 0;
    for (int64_t row = 0; row < batch->n_rows; row++)
        valid &= batch->starts[row] <= batch->starts[row + 1];
    return valid;
}

static bool columns_rise(const csfm_batch *batch, int64_t n_columns) {
    for (int64_t row = 0; row < batch->n_rows; row++)
        for (int64_t e = batch->starts[row], least = 0; e < batch->starts[row + 1]; e++) {
            if (batch->indices[e] < least || batch->indices[e] >= n_columns)
                return false;
            least = batch->indices[e] + 1;
        }
    return true;
}

static bool values_valid(const double *values, int64_t count, bool allows_missing) {
    bool valid = true;
    for (int64_t e = 0; e < count; e++)
        valid &= fabs(values[e]) <= 1e100 || (allows_missing && isnan(values[e]));
    return valid;
}

static bool are_counts(const double *values, int64_t count) {
    double total = 0;
    bool valid = true;
    for (int64_t e = 0; e < count; e++) {
        valid &= values[e] >= 1 && values[e] == floor(values[e]);
        total += values[e];
    }
    return valid && total <= INT32_MAX;
}

static bool batch_suits(csfm_model_kind kind, int64_t n_columns, bool allows_missing,
                        const csfm_batch *batch) {
    if (kind == CSFM_SFM_HMM)
        return !batch->values && batch->starts && starts_rise(batch);
    if (!batch->values)
        return false;
    if (!batch->starts)
        return kind != CSFM_SFM_LDA && !batch->indices && batch->n_rows <= INT64_MAX / n_columns &&
               values_valid(batch->values, batch->n_rows * n_columns, allows_missing);
    if (!starts_rise(batch) || !columns_rise(batch, n_columns))
        return false;
    int64_t n_entries = batch->starts[batch->n_rows];
    return kind == CSFM_SFM_LDA ? are_counts(batch->values, n_entries)
                                : values_valid(batch->values, n_entries, allows_missing);
}

bool csfm_read_batch(csfm_call *call, csfm_model_kind kind, int64_t n_columns, bool allows_missing,
                     const csfm_batch *batch) {
    if (!csfm_require(call, batch && batch->n_rows >= 1 && n_columns >= 1 &&
                                batch_suits(kind, n_columns, allows_missing, batch)))
        return false;
    call->batch = batch;
    call->rows = (csfm_rows){batch->n_rows,
                             n_columns,
                             batch->values,
                             .row_stride = n_columns,
                             .column_stride = 1,
                             .starts = batch->starts,
                             .columns = batch->indices,
                             .wide_indices = true};
    return true;
}

bool csfm_start_model_call(csfm_call *call, const csfm_options *options, const csfm_model *model,
                           const csfm_batch *batch) {
    csfm_start_call(call, options);
    call->model = model;
    return csfm_require(call, model) && csfm_read_batch(call, model->kind, model->shape.n_columns,
                                                        model->automatic.numbers != NULL, batch);
}

static int get_shape(const csfm_model *model, csfm_model_shape *shape) {
    if (!model || !shape)
        return CSFM_BAD_ARGUMENT;
    *shape = model->shape;
    return CSFM_OK;
}

static int predict_proba(const csfm_options *options, const csfm_model *model,
                         const csfm_batch *batch, double *probabilities) {
    csfm_call call;
    if (!csfm_start_model_call(&call, options, model, batch) || !csfm_require(&call, probabilities))
        return csfm_end_call(&call);
    if (model->kind == CSFM_AUTO)
        csfm_auto_probabilities(&call, probabilities);
    else if (model->kind == CSFM_MARGIN)
        csfm_margin_probabilities(&call, probabilities);
    else
        csfm_sfm_probabilities(&call, probabilities);
    return csfm_end_call(&call);
}

const csfm_api *csfm_api_table(const csfm_context *prototype) {
    static const csfm_api table = {
        .abi_version = CSFM_ABI_VERSION,
        .size = sizeof(csfm_api),
        .solve_qp = csfm_api_solve_qp,
        .get_shape = get_shape,
        .predict_proba = predict_proba,
        .risk_and_gradient = csfm_api_risk,
        .sample_hidden = csfm_api_sample_hidden,
        .sample_tilted = csfm_api_sample_tilted,
        .free_model = csfm_api_free_model,
        .fit_margin = csfm_api_fit_margin,
        .fit_generative = csfm_api_fit_generative,
        .fit_sfm = csfm_api_fit_sfm,
    };
    shared_pool = prototype->pool;
    chosen_isa = prototype->isa;
    return &table;
}
