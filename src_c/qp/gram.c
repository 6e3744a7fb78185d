#include "qp/gram.h"
#include "pairwise/dot_kernels.h"
#include "runtime/parallel.h"
#include "runtime/random.h"

#include <math.h>
#include <string.h>

enum { MIN_GROUP_COLUMNS = 16, PRODUCT_COLUMNS = 1024, POWER_STEPS = 40 };

static void store_centred(const csfm_gram *gram, int64_t row, const double *values, float *out) {
    double offset = gram->grand_mean - gram->means[row];
    for (int64_t j = 0; j < gram->n_rows; j++)
        out[j] = (float)(values[j] - gram->means[j] + offset);
}

typedef struct {
    csfm_context *ctx;
    csfm_gram *gram;
    const double *factors;
    double *out;
} gram_job;

/* The first column of a row that is computed. With packed points, the rest is mirrored. */
static int64_t first_computed(const csfm_gram *gram, int64_t row) {
    return gram->kernel->panels ? row - row % CSFM_PANEL : 0;
}

static void fill_rows(void *data, int64_t begin, int64_t end, double *sums, void *scratch) {
    (void)sums;
    const gram_job *job = data;
    const csfm_gram *gram = job->gram;
    int64_t first = first_computed(gram, begin);
    csfm_kernel later_points = *gram->kernel;
    if (first > 0) {
        later_points.panels += first * later_points.n_columns;
        later_points.norms += first;
        later_points.stride -= first;
    }
    csfm_kernel_block(job->ctx, &later_points, gram->rows, begin, end - begin, scratch);
    for (int64_t row = begin; row < end; row++)
        CSFM_PICK(job->ctx, csfm_dot_kernels)
            ->narrow((double *)scratch + (row - begin) * later_points.stride, gram->n_rows - first,
                     gram->store + row * gram->stride + first);
}

/* Fills in one panel of rows, a square at a time. */
static void mirror_rows(void *data, int64_t begin, int64_t end, double *sums, void *scratch) {
    (void)sums, (void)scratch;
    const csfm_gram *gram = data;
    int64_t stride = gram->stride;
    for (int64_t left = 0; left < first_computed(gram, begin); left += CSFM_PANEL) {
        float square[CSFM_PANEL][CSFM_PANEL];
        for (int64_t j = 0; j < CSFM_PANEL; j++)
            memcpy(square[j], gram->store + (left + j) * stride + begin, sizeof square[j]);
        for (int64_t row = begin; row < end; row++)
            for (int64_t j = 0; j < CSFM_PANEL; j++)
                gram->store[row * stride + left + j] = square[j][row - begin];
    }
}

static csfm_status fill_whole(csfm_context *ctx, csfm_gram *gram) {
    csfm_loop loop = {.n_items = gram->n_rows,
                      .grain = gram->kernel->block_rows,
                      .scratch_bytes = csfm_kernel_scratch_bytes(gram->kernel)};
    csfm_parallel_sum(ctx, loop, fill_rows, &(gram_job){.ctx = ctx, .gram = gram}, NULL);
    loop = (csfm_loop){.n_items = gram->n_rows, .grain = CSFM_PANEL};
    return csfm_parallel_sum(ctx, loop, mirror_rows, gram, NULL);
}

csfm_status csfm_gram_create(csfm_context *ctx, csfm_gram *gram, const csfm_kernel *kernel,
                             const csfm_rows *rows, int64_t cache_rows) {
    int64_t n = rows->n_rows;
    *gram = (csfm_gram){.kernel = kernel, .rows = rows, .n_rows = n, .stride = kernel->stride};
    gram->is_whole = cache_rows == 0;
    gram->capacity = gram->is_whole ? n : csfm_max(2, csfm_min(cache_rows, n));
    gram->store = csfm_alloc(ctx, gram->capacity, gram->stride * (int64_t)sizeof(float));
    gram->diagonal = csfm_alloc(ctx, n, sizeof(double));
    gram->means = csfm_alloc(ctx, n, sizeof(double));
    if (!gram->is_whole) {
        gram->slot_of_row = csfm_alloc(ctx, n, sizeof(int64_t));
        gram->row_in_slot = csfm_alloc(ctx, gram->capacity, sizeof(int64_t));
        gram->last_use = csfm_alloc(ctx, gram->capacity, sizeof(int64_t));
        gram->scratch = csfm_alloc(ctx, csfm_kernel_scratch_bytes(kernel), 1);
    }
    if (csfm_failure(ctx))
        return csfm_failure(ctx);

    for (int64_t i = 0; i < n; i++)
        gram->diagonal[i] = csfm_kernel_diagonal(kernel, rows, i);
    if (gram->is_whole)
        return fill_whole(ctx, gram);
    for (int64_t i = 0; i < n; i++)
        gram->slot_of_row[i] = CSFM_NOT_CACHED;
    return CSFM_OK;
}

void csfm_gram_release(csfm_context *ctx, csfm_gram *gram) {
    void *blocks[] = {gram->store,       gram->diagonal, gram->means,  gram->slot_of_row,
                      gram->row_in_slot, gram->last_use, gram->scratch};
    for (size_t k = 0; k < sizeof blocks / sizeof *blocks; k++)
        csfm_free(ctx, blocks[k]);
    *gram = (csfm_gram){0};
}

int64_t csfm_gram_bytes(int64_t n_rows, int64_t cache_rows) {
    int64_t stride = csfm_groups(n_rows, CSFM_PANEL) * CSFM_PANEL;
    int64_t per_slot = stride * (int64_t)sizeof(float) + 2 * (int64_t)sizeof(int64_t);
    /* The diagonal, the means, the slots of the rows, and two vectors for a product. */
    return (cache_rows ? cache_rows : n_rows) * per_slot + 5 * n_rows * (int64_t)sizeof(double);
}

static void centre_rows(void *data, int64_t begin, int64_t end, double *sums, void *scratch) {
    (void)sums, (void)scratch;
    const csfm_gram *gram = data;
    for (int64_t row = begin; row < end; row++) {
        float *values = gram->store + row * gram->stride;
        for (int64_t j = 0; j < gram->n_rows; j++)
            values[j] = (float)(values[j] - (gram->means[j] + gram->means[row]) + gram->grand_mean);
    }
}

csfm_status csfm_gram_centre(csfm_context *ctx, csfm_gram *gram, const double *shares) {
    if (gram->is_whole ? csfm_gram_add_product(ctx, gram, shares, gram->means)
                       : csfm_kernel_product(ctx, gram->kernel, gram->rows, shares, 1, gram->means))
        return csfm_failure(ctx);
    gram->grand_mean = CSFM_PICK(ctx, csfm_dot_kernels)->dot(shares, gram->means, gram->n_rows);
    for (int64_t i = 0; i < gram->n_rows; i++)
        gram->diagonal[i] += gram->grand_mean - 2 * gram->means[i];
    csfm_loop loop = {.n_items = gram->is_whole ? gram->n_rows : 0, .grain = 64};
    return csfm_parallel_sum(ctx, loop, centre_rows, gram, NULL);
}

/* An unused slot, or else the one that was read longest ago. */
static int64_t vacate_slot(csfm_gram *gram) {
    if (gram->n_used < gram->capacity)
        return gram->n_used++;
    int64_t oldest = 0;
    for (int64_t slot = 1; slot < gram->capacity; slot++)
        if (gram->last_use[slot] < gram->last_use[oldest])
            oldest = slot;
    gram->slot_of_row[gram->row_in_slot[oldest]] = CSFM_NOT_CACHED;
    return oldest;
}

bool csfm_gram_wants_group(const csfm_gram *gram, int64_t row) {
    /* A guess must not push out a row that is known to be needed. */
    return !gram->is_whole && gram->slot_of_row[row] == CSFM_NOT_CACHED &&
           gram->n_used + CSFM_GRAM_GROUP <= gram->capacity &&
           gram->kernel->block_rows >= CSFM_GRAM_GROUP &&
           gram->kernel->n_columns >= MIN_GROUP_COLUMNS;
}

void csfm_gram_fetch(csfm_context *ctx, csfm_gram *gram, const int64_t *rows, int64_t count) {
    csfm_kernel_listed(ctx, gram->kernel, gram->rows, rows, count, gram->scratch);
    for (int64_t q = 0; q < count; q++) {
        int64_t slot = gram->slot_of_row[rows[q]] = vacate_slot(gram);
        gram->row_in_slot[slot] = rows[q];
        gram->last_use[slot] = 0; /* until it is read */
        store_centred(gram, rows[q], gram->scratch + q * gram->stride,
                      gram->store + slot * gram->stride);
    }
    csfm_should_stop(ctx);
}

const float *csfm_gram_row(csfm_context *ctx, csfm_gram *gram, int64_t row) {
    if (gram->is_whole)
        return gram->store + row * gram->stride;
    if (gram->slot_of_row[row] == CSFM_NOT_CACHED)
        csfm_gram_fetch(ctx, gram, &row, 1);
    int64_t slot = gram->slot_of_row[row];
    gram->last_use[slot] = ++gram->clock;
    return gram->store + slot * gram->stride;
}

/* Adds the rows of a whole matrix to columns [begin, end) of the product, four at a time. */
static void add_stored_rows(void *data, int64_t begin, int64_t end, double *sums, void *scratch) {
    (void)sums, (void)scratch;
    const gram_job *job = data;
    const csfm_gram *gram = job->gram;
    for (int64_t row = 0; row < gram->n_rows;) {
        const float *rows[4] = {gram->store, gram->store, gram->store, gram->store};
        double factors[4] = {0};
        for (int taken = 0; taken < 4 && row < gram->n_rows; row++) {
            rows[taken] = gram->store + row * gram->stride + begin;
            factors[taken] = job->factors[row];
            taken += factors[taken] != 0;
        }
        CSFM_PICK(job->ctx, csfm_dot_kernels)
            ->add_four_rows(rows, factors, end - begin, job->out + begin);
    }
}

/* Recomputes the matrix in threaded blocks, which beats fetching most of its rows one by one. */
static void add_computed_product(csfm_context *ctx, const csfm_gram *gram, const double *factors,
                                 double *out) {
    double *raw = csfm_alloc(ctx, gram->n_rows, sizeof(double));
    if (raw && csfm_kernel_product(ctx, gram->kernel, gram->rows, factors, 1, raw) == CSFM_OK) {
        double total = 0, on_means = 0;
        for (int64_t i = 0; i < gram->n_rows; i++) {
            total += factors[i];
            on_means += factors[i] * gram->means[i];
        }
        for (int64_t i = 0; i < gram->n_rows; i++)
            out[i] += raw[i] - on_means + total * (gram->grand_mean - gram->means[i]);
    }
    csfm_free(ctx, raw);
}

csfm_status csfm_gram_add_product(csfm_context *ctx, csfm_gram *gram, const double *factors,
                                  double *out) {
    if (gram->is_whole) {
        csfm_loop loop = {.n_items = gram->n_rows, .grain = PRODUCT_COLUMNS};
        return csfm_parallel_sum(ctx, loop, add_stored_rows, &(gram_job){ctx, gram, factors, out},
                                 NULL);
    }
    int64_t n_missing = 0;
    for (int64_t i = 0; i < gram->n_rows; i++)
        n_missing += factors[i] != 0 && gram->slot_of_row[i] == CSFM_NOT_CACHED;
    if (2 * n_missing > gram->n_rows) {
        add_computed_product(ctx, gram, factors, out);
        return csfm_failure(ctx);
    }
    for (int64_t i = 0; i < gram->n_rows && !csfm_failure(ctx); i++) {
        if (factors[i] == 0)
            continue;
        const float *row = csfm_gram_row(ctx, gram, i);
        CSFM_PICK(ctx, csfm_dot_kernels)
            ->add_four_rows((const float *[]){row, row, row, row}, (double[4]){factors[i]},
                            gram->n_rows, out);
    }
    return csfm_failure(ctx);
}

csfm_status csfm_gram_top_eigenvalue(csfm_context *ctx, csfm_gram *gram, double *eigenvalue) {
    const csfm_dot_kernels *vector = CSFM_PICK(ctx, csfm_dot_kernels);
    int64_t n = gram->n_rows;
    double *direction = csfm_alloc(ctx, 2 * n, sizeof(double));
    if (!direction)
        return csfm_failure(ctx);
    double *image = direction + n, previous = 0;
    csfm_stream stream = csfm_stream_at(0, 0, 0);
    for (int64_t i = 0; i < n; i++)
        image[i] = csfm_next_uniform(&stream) - 0.5;
    double length = sqrt(vector->dot(image, image, n));
    for (int step = 0; step < POWER_STEPS && fabs(length - previous) > 1e-4 * length; step++) {
        for (int64_t i = 0; i < n; i++) {
            direction[i] = image[i] / length;
            image[i] = 0;
        }
        csfm_gram_add_product(ctx, gram, direction, image);
        previous = step ? length : 0;
        length = sqrt(vector->dot(image, image, n));
        if (length == 0)
            break;
    }
    *eigenvalue = length;
    csfm_free(ctx, direction);
    return csfm_failure(ctx);
}
