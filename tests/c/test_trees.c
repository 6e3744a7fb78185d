#include "floats.h"
#include "trees/trees.h"

#include <string.h>

enum { N_FOLDS = 2, N_ROUNDS = 12, N_TREES = N_FOLDS * N_ROUNDS };

/* The class is the interval in which the last column lies. Cells are coarse, so rows repeat. */
static csfm_examples new_examples(int64_t n, int64_t d, int64_t n_classes, bool is_noise) {
    float *table = random_floats(1, n * d), *weights = random_floats(2, n);
    float *targets = calloc((size_t)(n_classes * n_classes), sizeof(float));
    int32_t *codes = malloc((size_t)n * sizeof(int32_t));
    for (int64_t i = 0; i < n * d; i++)
        table[i] = floorf((table[i] + 1) * 0.499f * (float)n_classes);
    for (int64_t i = 0; i < n; i++) {
        codes[i] = (int32_t)(is_noise ? i / 2 % n_classes : (int64_t)table[i * d + d - 1]);
        weights[i] += 1.5f;
    }
    for (int64_t c = 0; c < n_classes; c++)
        targets[c * n_classes + c] = 1;
    return (csfm_examples){n, d, n_classes, n_classes, table, weights, targets, codes};
}

static void free_examples(csfm_examples examples) {
    free((void *)examples.table), free((void *)examples.weights);
    free((void *)examples.targets), free((void *)examples.codes);
}

static void sum_trees(csfm_context *ctx, const csfm_examples *examples, const csfm_tree *trees,
                      float *scores) {
    int64_t n_nodes = 0, n_values = examples->n_targets;
    for (int i = 0; i < N_TREES; i++)
        n_nodes += trees[i].n_nodes, n_values += trees[i].n_values;
    int32_t roots[N_TREES];
    csfm_node *nodes = malloc((size_t)n_nodes * sizeof(csfm_node));
    float *values = malloc((size_t)(n_values * examples->n_outputs) * sizeof(float));
    csfm_join_trees(examples, trees, N_TREES, roots, nodes, values);
    csfm_matrix rows = {examples->n_rows, examples->n_columns, .values = examples->table};
    csfm_trees joined = {nodes, roots, N_TREES, values, examples->n_outputs};
    CHECK(!csfm_sum_trees(ctx, &joined, &rows, NULL, 0, scores));
    free(nodes), free(values);
}

/* Writes the held-out values and, if `scores` is given, adds the trees' sums to it. */
static csfm_status grow(csfm_context *ctx, const csfm_examples *examples, bool is_boosted,
                        float *held_out, float *scores) {
    csfm_tree trees[N_TREES] = {{0}};
    csfm_growth growth = {N_FOLDS, N_ROUNDS, .n_tried = 6, .max_rows = 150, .seed = 7};
    csfm_status status =
        is_boosted ? csfm_boost(ctx, examples, growth, (csfm_boosting){8, 1, 0.9f}, trees, held_out)
                   : csfm_grow_forest(ctx, examples, growth, trees, held_out);
    if (!status && scores)
        sum_trees(ctx, examples, trees, scores);
    csfm_free_trees(ctx, trees, N_TREES);
    CHECK(ctx->held == 0);
    return status;
}

static void test_growth(int64_t n, int64_t d, int64_t n_classes, bool is_boosted, bool is_noise) {
    csfm_examples examples = new_examples(n, d, n_classes, is_noise);
    size_t count = (size_t)(n * n_classes);
    float *first = calloc(2 * count, sizeof(float)), *held_out = malloc(count * sizeof(float));
    csfm_context ctx;
    start_context(&ctx, 1, CSFM_ISA_BASELINE);
    CHECK(!grow(&ctx, &examples, is_boosted, first, first + count));
    FOR_EACH_ISA(isa) {
        float *scores = calloc(count, sizeof(float));
        start_context(&ctx, 3, isa);
        CHECK(!grow(&ctx, &examples, is_boosted, held_out, scores));
        CHECK(!memcmp(held_out, first, count * sizeof(float)));
        CHECK(!memcmp(scores, first + count, count * sizeof(float)));
        free(scores);
    }
    double right = 0, n_summed = is_boosted ? N_FOLDS : N_TREES;
    for (int64_t i = 0; i < n; i++) {
        double total = 0;
        for (int64_t c = 0; c < n_classes; c++)
            total += first[(n + i) * n_classes + c];
        CHECK_NEAR(total / n_summed, 1, 1e-4);
        right += held_out[i * n_classes + examples.codes[i]] / (double)n;
    }
    if (n > 100)
        CHECK(is_noise ? right < 1.0 / (double)n_classes + 0.15 : right > 0.75);
    free(first), free(held_out), free_examples(examples);
}

static int cancel(void *data) {
    return (void)data, 1;
}

static void test_failures_free_everything(bool is_boosted) {
    csfm_examples examples = new_examples(60, 3, 3, true);
    float held_out[60 * 3];
    csfm_context ctx;
    int64_t limit = 0;
    for (csfm_status status = CSFM_OVER_LIMIT; status; limit += 128) {
        CHECK(status == CSFM_OVER_LIMIT);
        csfm_context_init(&ctx, 2, limit);
        status = grow(&ctx, &examples, is_boosted, held_out, NULL);
    }
    CHECK(limit > 10000);
    start_context(&ctx, 1, CSFM_ISA_BASELINE);
    ctx.poll = cancel, ctx.next_poll = 0;
    CHECK(grow(&ctx, &examples, is_boosted, held_out, NULL) == CSFM_CANCELLED);
    free_examples(examples);
}

int main(void) {
    const int64_t sizes[][3] = {{2, 1, 1},  {3, 2, 2},   {64, 4, 4},
                                {65, 9, 3}, {128, 1, 2}, {700, 7, 5}};
    for (int is_boosted = 0; is_boosted < 2; is_boosted++) {
        for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++)
            for (int is_noise = 0; is_noise < 2; is_noise++)
                test_growth(sizes[i][0], sizes[i][1], sizes[i][2], is_boosted, is_noise);
        test_failures_free_everything(is_boosted);
    }
    return 0;
}
