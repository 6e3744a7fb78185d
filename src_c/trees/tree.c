#include "trees/tree.h"

#include <string.h>

void csfm_count_up(int32_t *items, int64_t count) {
    for (int32_t i = 0; i < count; i++)
        items[i] = i;
}

void csfm_partition(const csfm_examples *examples, csfm_members members, int32_t column,
                    float threshold, csfm_members sides[2]) {
    int64_t n_left = 0;
    /* Every row is swapped, since a branch here would be taken at random. */
    for (int64_t i = 0; i < members.count; i++) {
        int32_t row = members.rows[i];
        members.rows[i] = members.rows[n_left];
        members.rows[n_left] = row;
        n_left += examples->table[row * examples->n_columns + column] <= threshold;
    }
    sides[0] = (csfm_members){members.rows, n_left};
    sides[1] = (csfm_members){members.rows + n_left, members.count - n_left};
}

const float *csfm_leaf_values(const csfm_examples *examples, const csfm_tree *tree, int64_t row) {
    const float *cells = examples->table + row * examples->n_columns;
    const csfm_node *node = tree->nodes;
    while (tree->nodes + node->children[0] != node)
        node = tree->nodes + node->children[cells[node->column] > node->threshold];
    int64_t number = node->children[1];
    return number < examples->n_targets
               ? examples->targets + number * examples->n_outputs
               : tree->values + (number - examples->n_targets) * examples->n_outputs;
}

bool csfm_keep_tree(csfm_context *ctx, const csfm_node *nodes, int64_t n_outputs, csfm_tree *tree) {
    tree->nodes = csfm_alloc_dirty(ctx, tree->n_nodes, sizeof *nodes);
    tree->values = csfm_alloc(ctx, tree->n_values * n_outputs, sizeof(float));
    if (!tree->nodes || !tree->values)
        return false;
    memcpy(tree->nodes, nodes, (size_t)tree->n_nodes * sizeof *nodes);
    return true;
}

void csfm_join_trees(const csfm_examples *examples, const csfm_tree *trees, int64_t n_trees,
                     int32_t *roots, csfm_node *nodes, float *values) {
    size_t row_bytes = (size_t)examples->n_outputs * sizeof(float);
    memcpy(values, examples->targets, (size_t)examples->n_targets * row_bytes);
    values += examples->n_targets * examples->n_outputs;
    int32_t root = 0, n_values = 0;
    for (const csfm_tree *tree = trees; tree < trees + n_trees; tree++) {
        for (int32_t at = 0; at < tree->n_nodes; at++) {
            csfm_node node = tree->nodes[at];
            if (node.children[0] != at)
                node.children[1] += root;
            else if (node.children[1] >= examples->n_targets)
                node.children[1] += n_values;
            node.children[0] += root;
            nodes[root + at] = node;
        }
        memcpy(values + n_values * examples->n_outputs, tree->values,
               (size_t)tree->n_values * row_bytes);
        *roots++ = root;
        root += (int32_t)tree->n_nodes;
        n_values += (int32_t)tree->n_values;
    }
}

void csfm_free_trees(csfm_context *ctx, csfm_tree *trees, int64_t n_trees) {
    for (int64_t i = 0; i < n_trees; i++) {
        csfm_free(ctx, trees[i].nodes);
        csfm_free(ctx, trees[i].values);
    }
}
