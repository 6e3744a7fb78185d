#ifndef CSFM_WALK_KERNELS_H
#define CSFM_WALK_KERNELS_H

#include "runtime/dispatch.h"
#include "trees/trees.h"

enum { CSFM_TREE_TILE = 64 };

typedef struct {
    /* The size of tree up to which a sweep is quicker than walking each row down. */
    int32_t max_swept_nodes;
    /* Finds the leaves of a tile of rows, [width][CSFM_TREE_TILE], in the tree of these nodes. */
    void (*sweep)(const csfm_node *nodes, int32_t root, int32_t end, const float *tile,
                  int32_t leaves[CSFM_TREE_TILE]);
} csfm_walk_kernels;

CSFM_DECLARE_KERNELS(csfm_walk_kernels);

#endif
