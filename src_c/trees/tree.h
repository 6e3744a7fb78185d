/* What the two growers share. */
#ifndef CSFM_TREE_H
#define CSFM_TREE_H

#include "runtime/random.h"
#include "trees/trees.h"

#include <math.h>

/* Four floats, which every instruction set has, so that all of them grow the same trees. */
typedef float quad __attribute__((vector_size(16), may_alias));
typedef int32_t quad_mask __attribute__((vector_size(16), may_alias));

/* A node's rows: a stretch of the array of its tree's rows. */
typedef struct {
    int32_t *rows;
    int64_t count;
} csfm_members;

static inline csfm_node csfm_leaf(int64_t node, int64_t row_of_values) {
    return (csfm_node){0, INFINITY, {(int32_t)node, (int32_t)row_of_values}};
}

/* One step of a shuffle: swaps a random item of those from `index` on to there, and returns it. */
static inline int32_t csfm_draw(csfm_stream *stream, int32_t *items, int64_t index, int64_t count) {
    int64_t other = index + csfm_next_below(stream, count - index);
    int32_t item = items[other];
    items[other] = items[index];
    return items[index] = item;
}

void csfm_count_up(int32_t *items, int64_t count);

/* Reorders the members so that those that go left come first, and writes the two sides. */
void csfm_partition(const csfm_examples *examples, csfm_members members, int32_t column,
                    float threshold, csfm_members sides[2]);

/* The values of the leaf that a row of the examples reaches. */
const float *csfm_leaf_values(const csfm_examples *examples, const csfm_tree *tree, int64_t row);

/* Copies the nodes into the tree, and allocates its values. Returns false on failure. */
bool csfm_keep_tree(csfm_context *ctx, const csfm_node *nodes, int64_t n_outputs, csfm_tree *tree);

#endif
