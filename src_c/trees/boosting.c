/* Boosted trees with exact thresholds. Each column is sorted once. A node marks its rows' ranks in
 * a set of bits, and reading those back gives its rows in the column's order. */
#include "runtime/parallel.h"
#include "trees/tree.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    float value;
    int32_t row;
} cell;

typedef struct {
    csfm_context *ctx;
    const csfm_examples *examples;
    csfm_growth growth;
    csfm_boosting boosting;
    int64_t n_quads; /* that hold a row of outputs */
    cell *sorted;    /* [n_columns][n_rows], from the greatest value down */
    int32_t *ranks;  /* [n_columns][n_rows], each row's index there */
    csfm_tree *trees;
    float *held_out;
} booster;

typedef struct {
    int32_t column;
    float threshold;
    double gain; /* the fall in squared error; 0 means no split */
} split;

/* One thread's scratch. */
typedef struct {
    csfm_stream stream;
    int32_t *rows, *columns;
    quad *residuals;  /* [n_rows][n_quads] */
    quad *deviations; /* the same less the node's mean, times the row's weight */
    quad *sum;        /* [n_quads] */
    uint64_t *marks;  /* a bit for each rank; zero between uses */
    csfm_node *nodes; /* and for each node: */
    csfm_members *members;
    split *splits;
    quad *means;
} grower;

static grower carve_grower(const booster *job, csfm_arena *arena) {
    int64_t n_rows = job->examples->n_rows, max_nodes = 2 * job->boosting.max_leaves;
    grower scratch = {0};
    scratch.rows = csfm_carve(arena, n_rows, sizeof(int32_t));
    scratch.columns = csfm_carve(arena, job->examples->n_columns, sizeof(int32_t));
    scratch.residuals = csfm_carve(arena, n_rows * job->n_quads, sizeof(quad));
    scratch.deviations = csfm_carve(arena, n_rows * job->n_quads, sizeof(quad));
    scratch.sum = csfm_carve(arena, job->n_quads, sizeof(quad));
    scratch.marks = csfm_carve(arena, csfm_groups(n_rows, 64), sizeof(uint64_t));
    scratch.nodes = csfm_carve(arena, max_nodes, sizeof(csfm_node));
    scratch.members = csfm_carve(arena, max_nodes, sizeof(csfm_members));
    scratch.splits = csfm_carve(arena, max_nodes, sizeof(split));
    scratch.means = csfm_carve(arena, max_nodes * job->n_quads, sizeof(quad));
    return scratch;
}

static int greater_first(const void *first, const void *second) {
    const cell *a = first, *b = second;
    return a->value > b->value ? -1 : a->value < b->value ? 1 : a->row - b->row;
}

static void sort_column(void *data, int64_t column, int worker) {
    (void)worker;
    const booster *job = data;
    const csfm_examples *examples = job->examples;
    int64_t n_rows = examples->n_rows;
    cell *sorted = job->sorted + column * n_rows;
    for (int32_t row = 0; row < n_rows; row++)
        sorted[row] = (cell){examples->table[row * examples->n_columns + column], row};
    qsort(sorted, (size_t)n_rows, sizeof(cell), greater_first);
    for (int32_t rank = 0; rank < n_rows; rank++)
        job->ranks[column * n_rows + sorted[rank].row] = rank;
}

/* Writes the members' mean residual and their deviations from it. Returns their weight. */
static double centre(const booster *job, grower *scratch, csfm_members members, quad *mean) {
    const float *weights = job->examples->weights;
    int64_t n_quads = job->n_quads;
    double total = 0;
    memset(mean, 0, (size_t)n_quads * sizeof(quad));
    for (const int32_t *row = members.rows; row < members.rows + members.count; row++) {
        total += weights[*row];
        for (int64_t q = 0; q < n_quads; q++)
            mean[q] += weights[*row] * scratch->residuals[*row * n_quads + q];
    }
    for (int64_t q = 0; q < n_quads; q++)
        mean[q] /= (float)total;
    for (const int32_t *row = members.rows; row < members.rows + members.count; row++)
        for (int64_t q = 0, at = *row * n_quads; q < n_quads; q++, at++)
            scratch->deviations[at] = weights[*row] * (scratch->residuals[at] - mean[q]);
    return total;
}

static float between(float low, float high) {
    float middle = low / 2 + high / 2;
    return low <= middle && middle < high ? middle : low;
}

/* Moves the members to the right side one by one, and keeps the best split. Deviations sum to zero,
 * so the gain is |right sum|^2 x total / (right weight x left weight). Returns whether the column
 * varies among the members. */
static bool try_column(const booster *job, grower *scratch, csfm_members members, double total,
                       int32_t column, split *best) {
    int64_t n_rows = job->examples->n_rows, n_quads = job->n_quads, last = 0;
    const cell *sorted = job->sorted + column * n_rows;
    for (int64_t i = 0; i < members.count; i++) {
        uint32_t rank = (uint32_t)job->ranks[column * n_rows + members.rows[i]];
        scratch->marks[rank / 64] |= UINT64_C(1) << rank % 64;
        last = csfm_max(last, rank);
    }
    memset(scratch->sum, 0, (size_t)n_quads * sizeof(quad));
    int64_t n_right = 0, min_rows = job->boosting.min_leaf_rows;
    float least = sorted[last].value, previous = INFINITY;
    double weight = 0, squares = 0;
    /* The rows at the least value stay on the left, and in a sparse column those are most. */
    for (int64_t word = 0; previous != least; word++)
        for (uint64_t bits = scratch->marks[word]; bits && previous != least; bits &= bits - 1) {
            cell next = sorted[64 * word + __builtin_ctzll(bits)];
            double spread = weight * (total - weight);
            if ((squares * total > best->gain * spread) & (next.value < previous) & (spread > 0) &
                (n_right >= min_rows) & (members.count - n_right >= min_rows))
                *best = (split){column, between(next.value, previous), squares * total / spread};
            quad parts = {0};
            for (int64_t q = 0; q < n_quads; q++) {
                quad sum = scratch->sum[q] += scratch->deviations[next.row * n_quads + q];
                parts += sum * sum;
            }
            squares = (parts[0] + parts[1]) + (parts[2] + parts[3]);
            weight += job->examples->weights[next.row];
            previous = next.value;
            n_right++;
        }
    memset(scratch->marks, 0, (size_t)(last / 64 + 1) * sizeof(uint64_t));
    return n_right > 1;
}

/* Makes the node a leaf, with its mean and, if it may yet be split, its best split. */
static void start_leaf(const booster *job, grower *scratch, int64_t at, bool may_split) {
    csfm_members members = scratch->members[at];
    int64_t n_columns = job->examples->n_columns;
    double total = centre(job, scratch, members, scratch->means + at * job->n_quads);
    scratch->nodes[at] = csfm_leaf(at, 0);
    scratch->splits[at] = (split){0};
    if (!may_split || members.count < 2 * job->boosting.min_leaf_rows)
        return;
    bool varies = false;
    for (int64_t i = 0; i < n_columns && (i < job->growth.n_tried || !varies); i++) {
        int32_t column = csfm_draw(&scratch->stream, scratch->columns, i, n_columns);
        varies |= try_column(job, scratch, members, total, column, scratch->splits + at);
    }
}

/* Returns false on failure. */
static bool grow_tree(const booster *job, grower *scratch, int64_t n_rows, csfm_tree *tree) {
    const csfm_examples *examples = job->examples;
    int64_t max_leaves = job->boosting.max_leaves;
    scratch->members[0] = (csfm_members){scratch->rows, n_rows};
    start_leaf(job, scratch, 0, max_leaves > 1);
    for (tree->n_nodes = tree->n_values = 1;; tree->n_nodes += 2) {
        int64_t at = 0;
        for (int64_t other = 1; other < tree->n_nodes; other++)
            if (scratch->splits[other].gain > scratch->splits[at].gain)
                at = other;
        split best = scratch->splits[at];
        if (best.gain == 0 || tree->n_values == max_leaves)
            break;
        int32_t child = (int32_t)tree->n_nodes;
        scratch->nodes[at] = (csfm_node){best.column, best.threshold, {child, child + 1}};
        scratch->splits[at].gain = 0;
        csfm_partition(examples, scratch->members[at], best.column, best.threshold,
                       scratch->members + child);
        tree->n_values++;
        for (int side = 0; side < 2; side++)
            start_leaf(job, scratch, child + side, tree->n_values < max_leaves);
    }
    if (!csfm_keep_tree(job->ctx, scratch->nodes, examples->n_outputs, tree))
        return false;
    for (int64_t at = 0, leaf = 0; at < tree->n_nodes; at++) {
        if (tree->nodes[at].children[0] != at)
            continue;
        const float *mean = (const float *)(scratch->means + at * job->n_quads);
        for (int64_t output = 0; output < examples->n_outputs; output++)
            tree->values[leaf * examples->n_outputs + output] =
                job->boosting.learning_rate * mean[output];
        tree->nodes[at] = csfm_leaf(at, examples->n_targets + leaf++);
    }
    return true;
}

static void boost_fold(void *data, int64_t fold, int64_t end, double *sums, void *memory) {
    (void)end, (void)sums;
    const booster *job = data;
    const csfm_examples *examples = job->examples;
    int64_t n_rows = examples->n_rows, n_outputs = examples->n_outputs;
    int64_t n_folds = job->growth.n_folds, stride = 4 * job->n_quads, n_seen = 0;
    grower scratch = carve_grower(job, &(csfm_arena){memory, 0});
    float *residuals = (float *)scratch.residuals;
    scratch.stream = csfm_stream_at(job->growth.seed, 1, (uint64_t)fold);
    csfm_count_up(scratch.columns, examples->n_columns);
    for (int32_t row = 0; row < n_rows; row++) {
        memcpy(residuals + row * stride, examples->targets + examples->codes[row] * n_outputs,
               (size_t)n_outputs * sizeof(float));
        if (row % n_folds != fold)
            scratch.rows[n_seen++] = row;
    }
    int64_t count = csfm_min(n_seen, job->growth.max_rows);
    for (int64_t round = 0; round < job->growth.n_rounds; round++) {
        csfm_tree *tree = job->trees + round * n_folds + fold;
        for (int64_t i = 0; count < n_seen && i < count; i++)
            csfm_draw(&scratch.stream, scratch.rows, i, n_seen);
        if (csfm_should_stop(job->ctx) || !grow_tree(job, &scratch, count, tree))
            return;
        for (int64_t row = 0; row < n_rows; row++) {
            const float *values = csfm_leaf_values(examples, tree, row);
            for (int64_t output = 0; output < n_outputs; output++)
                residuals[row * stride + output] -= values[output];
        }
    }
    for (int64_t row = fold; row < n_rows; row += n_folds)
        for (int64_t output = 0; output < n_outputs; output++)
            job->held_out[row * n_outputs + output] =
                examples->targets[examples->codes[row] * n_outputs + output] -
                residuals[row * stride + output];
}

csfm_status csfm_boost(csfm_context *ctx, const csfm_examples *examples, csfm_growth growth,
                       csfm_boosting boosting, csfm_tree *trees, float *held_out) {
    booster job = {ctx,
                   examples,
                   growth,
                   boosting,
                   csfm_groups(examples->n_outputs, 4),
                   .trees = trees,
                   .held_out = held_out};
    job.sorted = csfm_alloc_dirty(ctx, examples->n_rows * examples->n_columns, sizeof(cell));
    job.ranks = csfm_alloc_dirty(ctx, examples->n_rows * examples->n_columns, sizeof(int32_t));
    csfm_arena measured = {0};
    carve_grower(&job, &measured);
    if (!csfm_failure(ctx) && !csfm_parallel_for(ctx, examples->n_columns, sort_column, &job)) {
        csfm_loop folds = {growth.n_folds, .grain = 1, .scratch_bytes = measured.used};
        csfm_parallel_sum(ctx, folds, boost_fold, &job, NULL);
    }
    csfm_free(ctx, job.sorted);
    csfm_free(ctx, job.ranks);
    return csfm_failure(ctx);
}
