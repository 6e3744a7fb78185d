/* Takes the HMM through every entry point on awkward sizes, for the sanitizers. */
#include "check_source.h"
#include "hmm/hmm.h"

enum { N_ROWS = 19, N_SYMBOLS = 5 };

static double run(csfm_isa isa, int n_threads, int64_t n_states, bool is_raw) {
    csfm_context ctx;
    start_context(&ctx, n_threads, isa);
    int64_t starts[N_ROWS + 1] = {0}, order[N_ROWS], width = csfm_hmm_width(n_states);
    for (int row = 0; row < N_ROWS; row++) {
        starts[row + 1] = starts[row] + (row == N_ROWS - 1 ? 4097 : row == N_ROWS - 2 ? 512 : row);
        order[row] = N_ROWS - 1 - row;
    }
    int64_t n_entries = starts[N_ROWS];
    int32_t *symbols = malloc((size_t)n_entries * 4);
    for (int64_t e = 0; e < n_entries; e++)
        symbols[e] = (int32_t)(csfm_mix((uint64_t)e) % (N_SYMBOLS + 1));
    csfm_sequences rows = {N_ROWS, starts, symbols, order};
    CHECK(csfm_sequences_valid(&rows, n_entries, N_SYMBOLS));
    CHECK(!csfm_sequences_valid(&rows, n_entries, N_SYMBOLS - 1));

    csfm_hmm model = {n_states, N_SYMBOLS, NULL};
    int64_t size = csfm_hmm_table_size(&model);
    double *parameters = random_doubles(0, size, 0.1, 1);
    for (int64_t at = 0; at < size; at++)
        parameters[at] *= at % width < n_states;
    model.table = parameters;

    double *sums = calloc(size + 1, 8), *counts = calloc(N_ROWS * size, 8), scores[N_ROWS];
    uint8_t *paths = malloc((size_t)n_entries * 3);
    CHECK(!csfm_hmm_expect(&ctx, &model, &rows, sums));
    CHECK(!csfm_hmm_score(&ctx, &model, &rows, scores, NULL));
    CHECK(!csfm_hmm_score(&ctx, &model, &rows, scores, counts));
    CHECK(!csfm_hmm_draw(&ctx, &model, &rows, 3, 0, paths));
    for (int64_t e = 0; e < 3 * n_entries; e++)
        CHECK(paths[e] < n_states);

    csfm_hmm_source source = {
        .model = model, rows, is_raw ? 0 : 7, .expected_counts = is_raw ? counts : NULL};
    csfm_hmm_source_init(&source);
    csfm_table table = table_for(&source.base, 1);
    CHECK(!csfm_hmm_map_counts(&ctx, &source, counts, &table));
    double result = sums[size] + sample_every_way(&ctx, &source.base, 2.0 * (double)n_entries);

    free_table(table);
    free(symbols), free(parameters), free(sums), free(counts), free(paths);
    return result;
}

int main(void) {
    const int64_t states[] = {1, 4, 9};
    FOR_EACH_ISA(isa) {
        for (int i = 0; i < 3; i++)
            CHECK(run(isa, 1, states[i], i == 1) == run(isa, 3, states[i], i == 1));
    }
    return 0;
}
