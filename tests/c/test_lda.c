/* Takes LDA through every entry point on awkward sizes, for the sanitizers. */
#include "check_source.h"
#include "lda/lda_kernels.h"

enum { N_ROWS = 50, N_WORDS = 300 };

static double run(csfm_isa isa, int n_threads, int64_t n_topics, bool is_raw) {
    csfm_context ctx;
    start_context(&ctx, n_threads, isa);
    int32_t starts[N_ROWS + 1] = {0}, words[N_ROWS * 8];
    float counts[N_ROWS * 8];
    int64_t n_tokens = 0, width = csfm_lda_width(n_topics);
    for (int row = 0; row < N_ROWS; row++) {
        starts[row + 1] = starts[row] + row % 8;
        for (int e = starts[row]; e < starts[row + 1]; e++) {
            words[e] = (e - starts[row]) * 41 + row;
            n_tokens += (int64_t)(counts[e] = (float)(e == 9 ? 30000 : 1 + e % 5 * 5));
        }
    }
    csfm_rows rows = {N_ROWS, N_WORDS, counts, true, .starts = starts, .columns = words};
    csfm_lda_chain chain = {n_topics, 0.1, 0.05,
                            .word_counts = calloc(N_WORDS * n_topics + 2 * width, 4),
                            .document_counts = calloc(N_ROWS * width, 4)};
    double *summed = calloc(N_WORDS * n_topics, 8), log_likelihood, total = 0;
    CHECK(!csfm_lda_sweep(&ctx, &rows, &chain, 3, summed, &log_likelihood));
    float *topics = calloc(N_WORDS * width, 4);
    for (int64_t at = 0; at < N_WORDS * n_topics; at++) {
        total += summed[at];
        topics[at / n_topics * width + at % n_topics] = (float)summed[at] + 0.05f;
    }
    CHECK(total == 3 * n_tokens);

    csfm_lda_source source = {
        .rows = rows, n_topics, csfm_min(n_topics, 3), topics, 0.1, is_raw, 1, 1, 1, 1};
    CHECK(csfm_lda_source_init(&source));
    csfm_table table = table_for(&source.base, 1);
    double *shares = calloc(N_ROWS * n_topics, 8), scores[N_ROWS];
    double *expected = calloc(starts[N_ROWS] * n_topics, 8);
    CHECK(!csfm_lda_fold_in(&ctx, &source, (csfm_lda_outputs){shares, scores, expected, &table}));
    int32_t *draws = calloc(N_ROWS * 2 * n_topics, 4);
    CHECK(!csfm_lda_draw(&ctx, &source, 2, 0, draws));
    double result = log_likelihood + sample_every_way(&ctx, &source.base, (double)n_tokens);

    free_table(table);
    free(chain.word_counts), free(chain.document_counts), free(summed), free(topics);
    free(shares), free(expected), free(draws);
    return result;
}

/* The regularised incomplete gamma function, by its series. */
static double gamma_below(double shape, double x) {
    double total = 0, term = exp(shape * log(x) - x - lgamma(shape + 1));
    for (int n = 1; term > 1e-12 * total; term *= x / (shape + n++))
        total += term;
    return total;
}

static void test_gamma_draws(csfm_isa isa, uint32_t count, double prior, bool is_sparse) {
    enum { N_DRAWS = 200000 };
    csfm_context ctx;
    start_context(&ctx, 1, isa);
    static uint32_t counts[N_DRAWS];
    static float draws[N_DRAWS];
    for (int i = 0; i < N_DRAWS; i++)
        counts[i] = count;
    csfm_stream stream = csfm_stream_at(count, 0, 0);
    const csfm_lda_kernels *kernels = CSFM_PICK(&ctx, csfm_lda_kernels);
    (is_sparse ? kernels->draw_sparse_gammas : kernels->draw_gammas)(counts, prior, N_DRAWS,
                                                                     &stream, draws);
    double shape = count + prior;
    for (double z = -3; z <= 3; z += 0.5) {
        double x = fmin(shape * exp(z / sqrt(shape)), 20 * shape);
        double expected = gamma_below(shape, x), seen = 0;
        for (int i = 0; i < N_DRAWS; i++)
            seen += draws[i] <= x;
        CHECK_NEAR(seen, N_DRAWS * expected,
                   1 + 4.5 * sqrt(N_DRAWS * expected * fabs(1 - expected)));
    }
}

int main(void) {
    const int64_t topics[] = {1, 16, 21, 70};
    const uint32_t counts[] = {0, 1, 12, 400, 3000000};
    FOR_EACH_ISA(isa) {
        for (int i = 0; i < 5; i++)
            test_gamma_draws(isa, counts[i], 0.05, false);
        for (int i = 0; i < 3; i++) {
            test_gamma_draws(isa, 0, (double[]){0.05, 0.2, 0.5}[i], true);
            test_gamma_draws(isa, counts[i], 0.1, true);
        }
        for (int i = 0; i < 4; i++)
            CHECK(run(isa, 1, topics[i], i == 1) == run(isa, 3, topics[i], i == 1));
    }
    return 0;
}
