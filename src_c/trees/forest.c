/* Extremely randomised trees. A node tries one random threshold in each of a few columns, a column
 * to a lane. Only the targets' nonzero entries are read, so many classes cost little more than 2.
 */
#include "runtime/parallel.h"
#include "trees/tree.h"

#include <string.h>

enum { LANES = 4, HELD_OUT_GRAIN = 256 };

typedef struct {
    csfm_context *ctx;
    const csfm_examples *examples;
    csfm_growth growth;
    int64_t max_rows;
    int64_t *starts;  /* [n_targets + 1], where each target's entries begin in... */
    int32_t *outputs; /* ...the outputs at which it is not zero */
    uint8_t *folds;   /* [n_rounds][n_rows] */
    csfm_tree *trees;
    float *held_out;
} forest;

/* One thread's scratch. */
typedef struct {
    csfm_stream stream;
    int32_t *shuffled, *rows, *columns;
    csfm_node *nodes;
    csfm_members *members; /* of each node */
    quad *cells;           /* the node's rows, in the tried columns */
    quad (*sums)[2];       /* for each output and side, of weight x target; zero between uses */
    int32_t *present;      /* the outputs at which some row of the node is not zero */
    int64_t n_present;
    bool *is_present; /* false between uses */
} grower;

typedef struct {
    int32_t column;
    float threshold, score; /* a score of -1 means no split */
} split;

static grower carve_grower(const forest *job, csfm_arena *arena) {
    const csfm_examples *examples = job->examples;
    grower scratch = {0};
    scratch.shuffled = csfm_carve(arena, examples->n_rows, sizeof(int32_t));
    scratch.rows = csfm_carve(arena, job->max_rows, sizeof(int32_t));
    scratch.columns = csfm_carve(arena, examples->n_columns, sizeof(int32_t));
    scratch.nodes = csfm_carve(arena, 2 * job->max_rows, sizeof(csfm_node));
    scratch.members = csfm_carve(arena, 2 * job->max_rows, sizeof(csfm_members));
    scratch.cells = csfm_carve(arena, job->max_rows, sizeof(quad));
    scratch.sums = csfm_carve(arena, examples->n_outputs, 2 * sizeof(quad));
    scratch.present = csfm_carve(arena, examples->n_outputs, sizeof(int32_t));
    scratch.is_present = csfm_carve(arena, examples->n_outputs, sizeof(bool));
    return scratch;
}

static bool is_pure(const csfm_examples *examples, csfm_members members) {
    for (int64_t i = 1; i < members.count; i++)
        if (examples->codes[members.rows[i]] != examples->codes[members.rows[0]])
            return false;
    return true;
}

static void list_present_outputs(const forest *job, grower *scratch, csfm_members members) {
    scratch->n_present = 0;
    for (int64_t i = 0; i < members.count && scratch->n_present < job->examples->n_outputs; i++) {
        const int64_t *start = job->starts + job->examples->codes[members.rows[i]];
        for (int64_t entry = start[0]; entry < start[1]; entry++) {
            int32_t output = job->outputs[entry];
            scratch->present[scratch->n_present] = output;
            scratch->n_present += !scratch->is_present[output];
            scratch->is_present[output] = true;
            if (scratch->n_present == job->examples->n_outputs)
                break;
        }
    }
    for (int64_t i = 0; i < scratch->n_present; i++)
        scratch->is_present[scratch->present[i]] = false;
}

static quad choose(quad_mask mask, quad yes, quad no) {
    return (quad)((mask & (quad_mask)yes) | (~mask & (quad_mask)no));
}

/* Gathers the members' cells, and draws a threshold in [least, greatest) for each lane. Returns
 * the lanes that are not constant. */
static quad_mask draw_thresholds(const csfm_examples *examples, grower *scratch,
                                 csfm_members members, const int32_t columns[LANES],
                                 quad *thresholds) {
    quad greatest = (quad){0} - INFINITY, least = -greatest, shares;
    for (int64_t i = 0; i < members.count; i++) {
        const float *row = examples->table + members.rows[i] * examples->n_columns;
        quad cells = {row[columns[0]], row[columns[1]], row[columns[2]], row[columns[3]]};
        least = choose(cells < least, cells, least);
        greatest = choose(cells > greatest, cells, greatest);
        scratch->cells[i] = cells;
    }
    uint64_t bits = csfm_next_bits(&scratch->stream);
    for (int lane = 0; lane < LANES; lane++)
        shares[lane] = (float)(bits >> 16 * lane & 0xffff) * 0x1p-16f;
    quad drawn = least + shares * (greatest - least);
    *thresholds = choose(drawn < greatest, drawn, least);
    return least < greatest;
}

/* The sum over both sides of |sum of weight x target|^2 / weight. The more, the less is the squared
 * error. An empty side gives NaN. */
static quad score_thresholds(const forest *job, grower *scratch, csfm_members members,
                             quad thresholds) {
    const csfm_examples *examples = job->examples;
    quad weights[2] = {{0}}, squares[2] = {{0}};
    for (int64_t i = 0; i < members.count; i++) {
        int32_t row = members.rows[i], code = examples->codes[row];
        quad weight = (quad){0} + examples->weights[row];
        quad left = choose(scratch->cells[i] <= thresholds, weight, (quad){0});
        quad right = weight - left;
        weights[0] += left, weights[1] += right;
        for (int64_t entry = job->starts[code]; entry < job->starts[code + 1]; entry++) {
            int32_t output = job->outputs[entry];
            float target = examples->targets[code * examples->n_outputs + output];
            scratch->sums[output][0] += left * target;
            scratch->sums[output][1] += right * target;
        }
    }
    for (int64_t i = 0; i < scratch->n_present; i++)
        for (int side = 0; side < 2; side++) {
            quad *sum = &scratch->sums[scratch->present[i]][side];
            squares[side] += *sum * *sum;
            *sum = (quad){0};
        }
    return squares[0] / weights[0] + squares[1] / weights[1];
}

static split find_split(const forest *job, grower *scratch, csfm_members members) {
    int64_t n_columns = job->examples->n_columns, n_tried = job->growth.n_tried;
    split best = {.score = -1};
    list_present_outputs(job, scratch, members);
    for (int64_t first = 0; first < n_columns && (first < n_tried || best.score < 0);
         first += LANES) {
        int64_t n_lanes = csfm_min(LANES, n_columns - first);
        int32_t columns[LANES] = {0};
        for (int lane = 0; lane < n_lanes; lane++)
            columns[lane] = csfm_draw(&scratch->stream, scratch->columns, first + lane, n_columns);
        quad thresholds;
        quad_mask varies = draw_thresholds(job->examples, scratch, members, columns, &thresholds);
        if (!(varies[0] | varies[1] | varies[2] | varies[3]))
            continue;
        quad scores = score_thresholds(job, scratch, members, thresholds);
        for (int lane = 0; lane < n_lanes && (first + lane < n_tried || best.score < 0); lane++)
            if (varies[lane] && scores[lane] > best.score)
                best = (split){columns[lane], thresholds[lane], scores[lane]};
    }
    return best;
}

static void average_targets(const csfm_examples *examples, csfm_members members, float *mean) {
    double total = 0;
    for (int64_t i = 0; i < members.count; i++)
        total += examples->weights[members.rows[i]];
    for (int64_t i = 0; i < members.count; i++) {
        int32_t row = members.rows[i];
        const float *target = examples->targets + examples->codes[row] * examples->n_outputs;
        float share = (float)(examples->weights[row] / total);
        for (int64_t output = 0; output < examples->n_outputs; output++)
            mean[output] += share * target[output];
    }
}

static void grow_tree(const forest *job, grower *scratch, int64_t n_rows, csfm_tree *tree) {
    const csfm_examples *examples = job->examples;
    scratch->members[0] = (csfm_members){scratch->rows, n_rows};
    tree->n_nodes = 1;
    for (int64_t at = 0; at < tree->n_nodes; at++) {
        csfm_members members = scratch->members[at];
        if (is_pure(examples, members)) {
            scratch->nodes[at] = csfm_leaf(at, examples->codes[members.rows[0]]);
            continue;
        }
        split best = find_split(job, scratch, members);
        if (best.score < 0) { /* Equal rows have different targets. */
            scratch->nodes[at] = csfm_leaf(at, examples->n_targets + tree->n_values++);
            continue;
        }
        int32_t child = (int32_t)tree->n_nodes;
        scratch->nodes[at] = (csfm_node){best.column, best.threshold, {child, child + 1}};
        csfm_partition(examples, members, best.column, best.threshold, scratch->members + child);
        tree->n_nodes += 2;
    }
    if (!csfm_keep_tree(job->ctx, scratch->nodes, examples->n_outputs, tree))
        return;
    for (int64_t at = 0; at < tree->n_nodes; at++) {
        int64_t mixed = tree->nodes[at].children[1] - examples->n_targets;
        if (tree->nodes[at].children[0] == at && mixed >= 0)
            average_targets(examples, scratch->members[at],
                            tree->values + mixed * examples->n_outputs);
    }
}

static void grow_round(void *data, int64_t round, int64_t end, double *sums, void *memory) {
    (void)end, (void)sums;
    const forest *job = data;
    int64_t n_rows = job->examples->n_rows, n_folds = job->growth.n_folds;
    uint8_t *folds = job->folds + round * n_rows;
    grower scratch = carve_grower(job, &(csfm_arena){memory, 0});
    scratch.stream = csfm_stream_at(job->growth.seed, 0, (uint64_t)round);
    csfm_count_up(scratch.columns, job->examples->n_columns);
    csfm_count_up(scratch.shuffled, n_rows);
    for (int64_t i = 0; i < n_rows; i++)
        folds[csfm_draw(&scratch.stream, scratch.shuffled, i, n_rows)] = (uint8_t)(i % n_folds);
    for (int64_t fold = 0; fold < n_folds && !csfm_should_stop(job->ctx); fold++) {
        int64_t count = 0;
        for (int64_t i = 0; i < n_rows && count < job->max_rows; i++)
            if (folds[scratch.shuffled[i]] != fold)
                scratch.rows[count++] = scratch.shuffled[i];
        grow_tree(job, &scratch, count, job->trees + round * n_folds + fold);
    }
}

static void predict_held_out(void *data, int64_t begin, int64_t end, double *sums, void *memory) {
    (void)sums, (void)memory;
    const forest *job = data;
    const csfm_examples *examples = job->examples;
    int64_t n_outputs = examples->n_outputs, n_rounds = job->growth.n_rounds;
    float *held_out = job->held_out, share = 1 / (float)n_rounds;
    memset(held_out + begin * n_outputs, 0, (size_t)((end - begin) * n_outputs) * sizeof(float));
    for (int64_t round = 0; round < n_rounds; round++)
        for (int64_t row = begin; row < end; row++) {
            int64_t tree = round * job->growth.n_folds + job->folds[round * examples->n_rows + row];
            const float *values = csfm_leaf_values(examples, job->trees + tree, row);
            for (int64_t output = 0; output < n_outputs; output++)
                held_out[row * n_outputs + output] += share * values[output];
        }
}

static void list_nonzero_outputs(forest *job) {
    const csfm_examples *examples = job->examples;
    int64_t n_entries = 0;
    for (int64_t code = 0; code < examples->n_targets; code++) {
        for (int32_t output = 0; output < examples->n_outputs; output++)
            if (examples->targets[code * examples->n_outputs + output] != 0)
                job->outputs[n_entries++] = output;
        job->starts[code + 1] = n_entries;
    }
}

csfm_status csfm_grow_forest(csfm_context *ctx, const csfm_examples *examples, csfm_growth growth,
                             csfm_tree *trees, float *held_out) {
    forest job = {ctx,
                  examples,
                  growth,
                  csfm_min(growth.max_rows, examples->n_rows),
                  .trees = trees,
                  .held_out = held_out};
    job.starts = csfm_alloc(ctx, examples->n_targets + 1, sizeof(int64_t));
    job.outputs = csfm_alloc_dirty(ctx, examples->n_targets * examples->n_outputs, sizeof(int32_t));
    job.folds = csfm_alloc_dirty(ctx, growth.n_rounds, examples->n_rows);
    csfm_arena measured = {0};
    carve_grower(&job, &measured);
    if (!csfm_failure(ctx)) {
        list_nonzero_outputs(&job);
        csfm_loop rounds = {growth.n_rounds, .grain = 1, .scratch_bytes = measured.used};
        csfm_parallel_sum(ctx, rounds, grow_round, &job, NULL);
    }
    if (!csfm_failure(ctx)) {
        csfm_loop rows = {examples->n_rows, .grain = HELD_OUT_GRAIN};
        csfm_parallel_sum(ctx, rows, predict_held_out, &job, NULL);
    }
    csfm_free(ctx, job.starts);
    csfm_free(ctx, job.outputs);
    csfm_free(ctx, job.folds);
    return csfm_failure(ctx);
}
