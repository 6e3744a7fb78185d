#include "hmm/fit.h"

#include <math.h>

/* EM can stall with all states alike. While it ends within this many nats a symbol of a model with
 * one state, it starts again, from emissions that are scattered more widely. */
static const double MIN_GAIN = 1e-3;
enum { MAX_STARTS = 6, FIRST_SHAPE = 20 };

/* The 2-grams of alphabets of over 32 symbols are hashed into this many columns. */
enum { MAX_PAIRS = 1024 };

csfm_status csfm_hmm_expect_rows(csfm_context *ctx, void *rows, const csfm_hmm *model,
                                 double *sums) {
    return csfm_hmm_expect(ctx, model, rows, sums);
}

static void normalize(const double *counts, int64_t n, int64_t stride, double prior, double *out) {
    double total = 0;
    for (int64_t i = 0; i < n; i++)
        total += counts[i * stride] + prior;
    for (int64_t i = 0; i < n; i++)
        out[i * stride] = fmax((counts[i * stride] + prior) / total, CSFM_MIN_PROBABILITY);
}

static void write_table(const double *counts, double prior, const csfm_hmm *model) {
    int64_t n = model->n_states, width = csfm_hmm_width(n), emissions = (1 + n) * width;
    double *table = (double *)model->table;
    for (int64_t row = 0; row <= n; row++)
        normalize(counts + row * width, n, 1, prior, table + row * width);
    for (int64_t k = 0; k < n; k++) {
        normalize(counts + emissions + k, model->n_symbols, width, prior, table + emissions + k);
        table[emissions + model->n_symbols * width + k] = 1;
    }
}

void csfm_hmm_maximize(const double *counts, const csfm_hmm *model) {
    write_table(counts, CSFM_HMM_PSEUDO_COUNT, model);
}

static double next_gamma(csfm_stream *stream, int shape) {
    double sum = 0x1p-60;
    for (int i = 0; i < shape; i++)
        sum -= log(1 - csfm_next_uniform(stream));
    return sum;
}

/* Random transitions, and emissions scattered about the symbols' overall frequencies. */
static void start(const double *symbol_counts, csfm_stream stream, int shape, double *counts,
                  const csfm_hmm *model) {
    int64_t n = model->n_states, width = csfm_hmm_width(n);
    for (int64_t k = 0; k < n; k++) {
        counts[k] = 1;
        for (int64_t from = 0; from < n; from++)
            counts[(1 + from) * width + k] = next_gamma(&stream, 1);
        for (int64_t symbol = 0; symbol < model->n_symbols; symbol++)
            counts[(1 + n + symbol) * width + k] =
                (symbol_counts[symbol] + CSFM_HMM_PSEUDO_COUNT) * next_gamma(&stream, shape);
    }
    write_table(counts, 0, model);
}

/* Returns the log-likelihood before the last M-step. */
static double climb(csfm_context *ctx, csfm_hmm_data data, int64_t max_iterations,
                    double min_change, double *sums, const csfm_hmm *model,
                    csfm_em_result *result) {
    double previous = -INFINITY, *current = sums + csfm_hmm_table_size(model);
    *result = (csfm_em_result){0};
    while (result->n_iterations < max_iterations && !result->converged &&
           !data.expect(ctx, data.data, model, sums)) {
        csfm_hmm_maximize(sums, model);
        result->converged = fabs(*current - previous) < min_change;
        previous = *current;
        result->n_iterations++;
        csfm_advance(ctx, 1);
    }
    return previous;
}

csfm_status csfm_hmm_fit(csfm_context *ctx, csfm_hmm_data data, csfm_em_settings settings,
                         const csfm_hmm *model, csfm_em_result *result) {
    double length = 0, with_one_state = 0;
    for (int64_t symbol = 0; symbol < model->n_symbols; symbol++)
        length += data.symbol_counts[symbol];
    length = fmax(length, 1);
    for (int64_t symbol = 0; symbol < model->n_symbols; symbol++)
        if (data.symbol_counts[symbol] > 0)
            with_one_state += data.symbol_counts[symbol] * log(data.symbol_counts[symbol] / length);

    double *sums = csfm_alloc(ctx, csfm_hmm_table_size(model) + 1, sizeof(double));
    for (int number = 0; sums && number < MAX_STARTS; number++) {
        csfm_stream stream = csfm_stream_at(settings.seed, (uint64_t)number, 0);
        start(data.symbol_counts, stream, number == 0 ? FIRST_SHAPE : 1, sums, model);
        double log_likelihood = climb(ctx, data, settings.max_iterations,
                                      settings.tolerance * length, sums, model, result);
        if (!result->converged || log_likelihood - with_one_state > MIN_GAIN * length)
            break;
    }
    csfm_free(ctx, sums);
    return csfm_failure(ctx);
}

csfm_hmm_source csfm_hmm_default_map(csfm_hmm model) {
    return (csfm_hmm_source){.model = model,
                             .n_pairs = csfm_min(model.n_symbols * model.n_symbols, MAX_PAIRS),
                             .bias = 0.3};
}

void csfm_hmm_add_moments(const csfm_table *features, double *moments) {
    int64_t bias = features->base.n_features - 1;
    double *squares = moments + bias + 1;
    for (int64_t row = 0; row < features->base.n_rows; row++) {
        const float *values = csfm_table_vector(features, row, 0).values;
        for (int64_t j = 0; j < bias; j++) {
            moments[j] += values[j];
            squares[j] += (double)values[j] * values[j];
        }
        moments[bias] += values[bias] != 0;
    }
}

/* Turns the deviations of the features that are 2-grams, or of the others, into factors that even
 * them out and give that block this root mean square length. */
static void even_out(double *scale, int64_t n, int64_t n_pairs, bool of_pairs, double length) {
    int64_t first_pair = n - 1 - n_pairs, count = of_pairs ? n_pairs : n - n_pairs;
    double mean = 0, squared_norm = 0;
    for (int pass = 0; pass < 3; pass++)
        for (int64_t j = 0; j < n; j++) {
            if ((j >= first_pair && j < n - 1) != of_pairs)
                continue;
            /* The floor is above float32's rounding, so a constant feature stays near zero. */
            double factor = 1 / (scale[j] + 0.1 * mean + 1e-3);
            if (pass == 0)
                mean += scale[j] / (double)count;
            else if (pass == 1)
                squared_norm += factor * scale[j] * factor * scale[j];
            else
                scale[j] = length * factor / fmax(sqrt(squared_norm), 1);
        }
}

void csfm_hmm_scale_map(const double *moments, int64_t n_features, int64_t n_pairs,
                        double pair_weight, double *center, double *scale) {
    int64_t n = n_features - 1;
    double n_rows = fmax(moments[n], 1);
    for (int64_t j = 0; j < n; j++) {
        center[j] = moments[j] / n_rows;
        scale[j] = sqrt(fmax(moments[n_features + j] / n_rows - center[j] * center[j], 0));
    }
    even_out(scale, n, n_pairs, false, 1 / hypot(1, pair_weight));
    even_out(scale, n, n_pairs, true, pair_weight / hypot(1, pair_weight));
}
