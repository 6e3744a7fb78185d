/* What every fit does first and last: its checks, its reports of progress, and its model. */
#include "api/api.h"

#include <math.h>

enum { MAX_CLASSES = 1000, BYTES_PER_THREAD = 8000000 };

static bool prior_valid(const csfm_dataset *data) {
    double total = 0;
    bool valid = true;
    for (int64_t c = 0; c < data->n_classes; c++) {
        valid &= data->class_prior[c] > 0;
        total += data->class_prior[c];
    }
    return valid && fabs(total - 1) < 1e-6;
}

static bool weights_valid(const csfm_dataset *data) {
    bool valid = true, is_any_positive = false;
    for (int64_t row = 0; row < data->rows.n_rows; row++) {
        valid &= data->weights[row] >= 0 && data->weights[row] <= 1e50;
        is_any_positive |= data->weights[row] > 0;
    }
    return valid && is_any_positive;
}

static bool labels_valid(const csfm_dataset *data) {
    if (!data->codes || data->n_classes < 2 || data->n_classes > MAX_CLASSES)
        return false;
    bool has_label[MAX_CLASSES] = {false}, valid = !data->class_prior || prior_valid(data);
    for (int64_t row = 0; row < data->rows.n_rows; row++) {
        int32_t code = data->codes[row];
        if (code < -1 || code >= data->n_classes)
            return false;
        if (code >= 0 && (!data->weights || data->weights[row] > 0))
            has_label[code] = true;
    }
    for (int64_t c = 0; c < data->n_classes; c++)
        valid &= has_label[c];
    return valid;
}

bool csfm_start_fit(csfm_call *call, const csfm_fit_options *options, csfm_model_kind kind,
                    const csfm_dataset *data, bool needs_labels, csfm_model **out) {
    csfm_fit_options given = options ? *options : (csfm_fit_options){.n_threads = 1};
    /* Plans may not depend on the thread count, so a tight limit caps the threads and scratch. */
    if (given.memory_limit > 0)
        given.n_threads =
            csfm_min(given.n_threads, csfm_max(4, given.memory_limit / BYTES_PER_THREAD));
    csfm_start_call(call, &(csfm_options){given.n_threads, given.memory_limit});
    call->fit_options = given;
    if (out)
        *out = NULL;
    return csfm_require(call, out && data && data->n_columns <= INT32_MAX) &&
           csfm_read_batch(call, kind, data->n_columns, false, &data->rows) &&
           csfm_require(call, (!data->weights || weights_valid(data)) &&
                                  (!needs_labels || labels_valid(data)));
}

/* Only the end of the fit reports that all the steps are done. */
static int report_progress(void *data) {
    const csfm_call *call = data;
    return call->fit_options.on_progress(call->fit_options.progress_data,
                                         csfm_min(call->ctx.progress, call->n_steps - 1),
                                         call->n_steps);
}

bool csfm_expect_steps(csfm_call *call, int64_t n_steps) {
    call->n_steps = csfm_max(n_steps, 1);
    if (call->fit_options.on_progress) {
        call->ctx.poll = report_progress;
        call->ctx.poll_data = call;
        call->ctx.polls_each_step = true;
        call->ctx.next_poll = 0;
    }
    return !csfm_should_stop(&call->ctx);
}

csfm_model *csfm_new_model(csfm_call *call, csfm_model_kind kind, int64_t trained_bytes,
                           void (*release)(csfm_context *, csfm_model *)) {
    csfm_model *model = csfm_alloc(&call->ctx, 1, sizeof(csfm_model));
    void *trained = model ? csfm_alloc(&call->ctx, 1, trained_bytes) : NULL;
    if (!trained) {
        csfm_free(&call->ctx, model);
        return NULL;
    }
    *model = (csfm_model){kind, .trained = trained, .release = release};
    return model;
}

static void free_model(csfm_context *ctx, csfm_model *model) {
    if (!model)
        return;
    model->release(ctx, model);
    csfm_free(ctx, model->trained);
    csfm_free(ctx, model);
}

int csfm_end_fit(csfm_call *call, csfm_model *model, csfm_model **out) {
    const csfm_fit_options *options = &call->fit_options;
    if (!csfm_failure(&call->ctx) && options->on_progress &&
        options->on_progress(options->progress_data, call->n_steps, call->n_steps))
        csfm_fail(&call->ctx, CSFM_CANCELLED);
    if (csfm_failure(&call->ctx))
        free_model(&call->ctx, model);
    else
        *out = model;
    return csfm_end_call(call);
}

int csfm_api_free_model(csfm_model *model) {
    if (model && !model->trained)
        return CSFM_BAD_ARGUMENT;
    csfm_call call;
    csfm_start_call(&call, NULL);
    free_model(&call.ctx, model);
    return csfm_end_call(&call);
}
