/* Regression trees with several outputs: growing them, and summing their leaves for rows. */
#ifndef CSFM_TREES_H
#define CSFM_TREES_H

#include "pairwise/products.h"

/* A row goes to children[its value in `column` > threshold]. Children come after their parent,
 * except that a leaf is its own first child; its second is its row of values. */
typedef struct {
    int32_t column;
    float threshold;
    int32_t children[2];
} csfm_node;

/* Trees that share one array of nodes and one of values. */
typedef struct {
    const csfm_node *nodes;
    const int32_t *roots;
    int64_t n_trees;
    const float *values; /* [][n_outputs] */
    int64_t n_outputs;
} csfm_trees;

/* Adds each row's leaves to its scores, [n_rows][n_outputs]. A tree sees the row's columns, and
 * then those of its point in `points`, [n_rows][n_axes]. */
csfm_status csfm_sum_trees(csfm_context *ctx, const csfm_trees *trees, const csfm_matrix *rows,
                           const float *points, int64_t n_axes, float *scores);

/* What trees are grown on. Every size is at least 1 and below 2^30, and every number is finite. */
typedef struct {
    int64_t n_rows, n_columns, n_targets, n_outputs;
    const float *table;   /* [n_rows][n_columns] */
    const float *weights; /* [n_rows], above 0 */
    const float *targets; /* [n_targets][n_outputs], the distinct ones */
    const int32_t *codes; /* [n_rows], each row's number among the targets */
} csfm_examples;

/* The rows are cut into folds, and each tree is grown without one of them. */
typedef struct {
    int64_t n_folds;  /* from 2 to 255, and at most n_rows */
    int64_t n_rounds; /* a round grows one tree for each fold */
    int64_t n_tried;  /* columns that are drawn for a split; more if none of them can split */
    int64_t max_rows; /* in one tree */
    uint64_t seed;
} csfm_growth;

/* One tree, with its root at 0. A leaf's row below n_targets is that target; the rows of
 * `values` follow those. */
typedef struct {
    int64_t n_nodes, n_values;
    csfm_node *nodes;
    float *values;
} csfm_tree;

/* Both growers fill `trees`, [n_rounds x n_folds] and zeroed, which the caller frees even after a
 * failure. They write `held_out`, [n_rows][n_outputs], from the trees that did not see the row. */

/* Extremely randomised trees (Geurts, Ernst and Wehenkel, 2006), grown until their leaves are pure,
 * with new folds in each round. The estimate is the mean of the trees. */
csfm_status csfm_grow_forest(csfm_context *ctx, const csfm_examples *examples, csfm_growth growth,
                             csfm_tree *trees, float *held_out);

typedef struct {
    int64_t max_leaves, min_leaf_rows; /* at least 1 */
    float learning_rate;
} csfm_boosting;

/* Least-squares boosting from zero, of trees that make their best split first. Row i is in fold
 * i mod n_folds. The estimate is the sum of the trees, divided by n_folds. */
csfm_status csfm_boost(csfm_context *ctx, const csfm_examples *examples, csfm_growth growth,
                       csfm_boosting boosting, csfm_tree *trees, float *held_out);

/* Lays the trees end to end as a csfm_trees reads them. The values begin with the targets. */
void csfm_join_trees(const csfm_examples *examples, const csfm_tree *trees, int64_t n_trees,
                     int32_t *roots, csfm_node *nodes, float *values);

void csfm_free_trees(csfm_context *ctx, csfm_tree *trees, int64_t n_trees);

#endif
