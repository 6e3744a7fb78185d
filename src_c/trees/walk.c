/* Small trees are swept by vectors of rows. In large ones, and for wide rows, several rows walk
 * down together and without branches, so that their loads overlap. */
#include "runtime/parallel.h"
#include "trees/walk_kernels.h"

#include <string.h>

enum { TOGETHER = 8, BLOCK_FLOATS = 1 << 13, MAX_BLOCK_ROWS = 256, WIDEST_TILE = 256 };

typedef struct {
    const csfm_trees *trees;
    const csfm_matrix *rows;
    const float *points;
    int64_t width; /* the row's columns, then the point's */
    float *scores;
    const csfm_walk_kernels *kernels; /* NULL if the rows are too wide for tiles */
    int64_t grain;
} walk;

/* Writes a row to `out` or, if it is sparse, can set its entries there back to zero. */
static void copy_row(const walk *job, int64_t row, bool is_clearing, float *out) {
    const csfm_matrix *rows = job->rows;
    int64_t d = rows->n_columns, n_axes = job->width - d;
    if (rows->starts)
        for (int64_t e = rows->starts[row]; e < rows->starts[row + 1]; e++)
            out[rows->columns[e]] = is_clearing ? 0 : rows->values[e];
    else
        memcpy(out, rows->values + row * d, (size_t)d * sizeof(float));
    if (n_axes)
        memcpy(out + d, job->points + row * n_axes, (size_t)n_axes * sizeof(float));
}

static void find_leaves(const csfm_node *nodes, int32_t root, const float *rows, int64_t width,
                        int32_t at[TOGETHER]) {
    for (int i = 0; i < TOGETHER; i++)
        at[i] = root;
    for (int32_t moved = 1; moved;) {
        moved = 0;
#pragma GCC unroll 8
        for (int i = 0; i < TOGETHER; i++) {
            const csfm_node *node = nodes + at[i];
            int32_t next = node->children[rows[i * width + node->column] > node->threshold];
            moved |= next ^ at[i];
            at[i] = next;
        }
    }
}

/* Returns the number past the tree's last node, or 0 if it is too large to sweep. */
static int32_t end_of_small_tree(const walk *job, int32_t root) {
    int32_t end = root + 1;
    for (int32_t at = root; at < end; at++) {
        const int32_t *children = job->trees->nodes[at].children;
        if (children[0] != at)
            end = (int32_t)csfm_max(end, csfm_max(children[0], children[1]) + 1);
        if (end - root > job->kernels->max_swept_nodes)
            return 0;
    }
    return end;
}

static void add_leaves(const csfm_trees *trees, const int32_t *leaves, int64_t count,
                       float *restrict scores) {
    int64_t n_outputs = trees->n_outputs;
    for (int64_t i = 0; i < count; i++, scores += n_outputs) {
        const float *values = trees->values + trees->nodes[leaves[i]].children[1] * n_outputs;
        for (int64_t c = 0; c < n_outputs; c++)
            scores[c] += values[c];
    }
}

static void walk_block(void *data, int64_t begin, int64_t end, double *sums, void *scratch) {
    (void)sums;
    const walk *job = data;
    const csfm_trees *trees = job->trees;
    int64_t count = end - begin, width = job->width;
    float *rows = scratch, *tiles = rows + job->grain * width;
    for (int64_t i = 0; i < count; i++) {
        copy_row(job, begin + i, false, rows + i * width);
        int64_t lane = i % CSFM_TREE_TILE;
        for (int64_t j = 0; job->kernels && j < width; j++)
            tiles[(i - lane) * width + j * CSFM_TREE_TILE + lane] = rows[i * width + j];
    }
    for (int64_t tree = 0; tree < trees->n_trees; tree++) {
        int32_t root = trees->roots[tree], leaves[MAX_BLOCK_ROWS];
        int32_t last = job->kernels && count > TOGETHER ? end_of_small_tree(job, root) : 0;
        for (int64_t first = 0; first < count; first += last ? CSFM_TREE_TILE : TOGETHER)
            if (last)
                job->kernels->sweep(trees->nodes, root, last, tiles + first * width,
                                    leaves + first);
            else
                find_leaves(trees->nodes, root, rows + first * width, width, leaves + first);
        add_leaves(trees, leaves, count, job->scores + begin * trees->n_outputs);
    }
    for (int64_t i = 0; job->rows->starts && i < count; i++)
        copy_row(job, begin + i, true, rows + i * width);
}

csfm_status csfm_sum_trees(csfm_context *ctx, const csfm_trees *trees, const csfm_matrix *rows,
                           const float *points, int64_t n_axes, float *scores) {
    int64_t width = rows->n_columns + n_axes;
    bool has_tiles = width <= WIDEST_TILE;
    int64_t unit = has_tiles ? CSFM_TREE_TILE : TOGETHER;
    int64_t n_rows = csfm_min(MAX_BLOCK_ROWS, csfm_groups(BLOCK_FLOATS, width));
    walk job = {trees,
                rows,
                points,
                width,
                scores,
                has_tiles ? CSFM_PICK(ctx, csfm_walk_kernels) : NULL,
                unit * csfm_groups(n_rows, unit)};
    csfm_loop loop = {rows->n_rows, job.grain,
                      .scratch_bytes = (1 + has_tiles) * job.grain * width * 4};
    return csfm_parallel_sum(ctx, loop, walk_block, &job, NULL);
}
