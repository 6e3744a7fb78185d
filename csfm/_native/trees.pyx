"""Growing forests and boosted trees. src_c/trees/trees.h describes the arguments."""

import numpy as np

from libc.stdint cimport int32_t, int64_t, uint64_t

from csfm._native.pairwise cimport require
from csfm._native.runtime cimport Context, csfm_context, csfm_status, output, required


cdef extern from "trees/trees.h" nogil:
    ctypedef struct csfm_node:
        pass

    ctypedef struct csfm_examples:
        int64_t n_rows, n_columns, n_targets, n_outputs
        const float *table
        const float *weights
        const float *targets
        const int32_t *codes

    ctypedef struct csfm_growth:
        int64_t n_folds, n_rounds, n_tried, max_rows
        uint64_t seed

    ctypedef struct csfm_boosting:
        int64_t max_leaves, min_leaf_rows
        float learning_rate

    ctypedef struct csfm_tree:
        int64_t n_nodes, n_values

    csfm_status csfm_grow_forest(
        csfm_context *, const csfm_examples *, csfm_growth, csfm_tree *, float *)
    csfm_status csfm_boost(
        csfm_context *, const csfm_examples *, csfm_growth, csfm_boosting, csfm_tree *, float *)
    void csfm_join_trees(
        const csfm_examples *, const csfm_tree *, int64_t, int32_t *, csfm_node *, float *)
    void csfm_free_trees(csfm_context *, csfm_tree *, int64_t)


cdef csfm_examples read_examples(table, weights, targets, codes) except *:
    (n_rows, n_columns), (n_targets, n_outputs) = table.shape, targets.shape
    require(all([0 < size < 2**30 for size in table.shape + targets.shape]))
    require(all([np.isfinite(array).all() for array in (table, weights, targets)]))
    require(weights.min() > 0 and 0 <= codes.min() and codes.max() < n_targets)
    return csfm_examples(
        n_rows, n_columns, n_targets, n_outputs,
        <float *>required(table, np.float32, table.shape),
        <float *>required(weights, np.float32, (n_rows,)),
        <float *>required(targets, np.float32, targets.shape),
        <int32_t *>required(codes, np.int32, (n_rows,)),
    )


cdef tuple join(const csfm_examples *examples, const csfm_tree *trees, int64_t n_trees):
    cdef int64_t n_nodes = 0, n_values = examples.n_targets
    for tree in trees[:n_trees]:
        n_nodes += tree.n_nodes
        n_values += tree.n_values
    require(max(n_nodes, n_values) < 2**31)
    roots, nodes = np.empty(n_trees, np.int32), np.empty((n_nodes, 4), np.int32)
    values = np.empty((n_values, examples.n_outputs), np.float32)
    csfm_join_trees(
        examples, trees, n_trees,
        <int32_t *>output(roots, np.int32, roots.shape),
        <csfm_node *>output(nodes, np.int32, nodes.shape),
        <float *>output(values, np.float32, values.shape),
    )
    return roots, nodes, values


def grow(Context context not None, table, weights, targets, codes, growth, boosting=None):
    """Return the roots, the nodes as rows of four int32, their values and the held-out values."""
    cdef csfm_examples examples = read_examples(table, weights, targets, codes)
    cdef csfm_growth how
    cdef csfm_boosting steps
    cdef bint is_boosted = boosting is not None
    how.n_folds, how.n_rounds, how.n_tried, how.max_rows, how.seed = growth
    steps.max_leaves, steps.min_leaf_rows, steps.learning_rate = boosting or (1, 1, 0)
    require(2 <= how.n_folds <= min(255, examples.n_rows) and 0 < how.n_rounds < 2**20)
    require(how.max_rows > 0 and 0 < steps.max_leaves < 2**20 and 0 < steps.min_leaf_rows < 2**30)

    cdef int64_t n_trees = how.n_folds * how.n_rounds
    room = np.zeros(n_trees * sizeof(csfm_tree) // 8 + 1, np.int64)
    held_out = np.empty((examples.n_rows, examples.n_outputs), np.float32)
    cdef csfm_tree *trees = <csfm_tree *>output(room, np.int64, room.shape)
    cdef float *out = <float *>output(held_out, np.float32, held_out.shape)
    try:
        with nogil:
            if is_boosted:
                status = csfm_boost(&context.native, &examples, how, steps, trees, out)
            else:
                status = csfm_grow_forest(&context.native, &examples, how, trees, out)
        context.check(status)
        return *join(&examples, trees, n_trees), held_out
    finally:
        csfm_free_trees(&context.native, trees, n_trees)
