#include "trees/walk_kernels.h"

#include "runtime/simd.h"

enum { N_VECTORS = CSFM_TREE_TILE / VF_LANES };

/* Children follow their parents, so one pass over the nodes takes every lane to its leaf. */
static void sweep(const csfm_node *nodes, int32_t root, int32_t end, const float *tile,
                  int32_t leaves[CSFM_TREE_TILE]) {
    vf_mask at[N_VECTORS];
    for (int v = 0; v < N_VECTORS; v++)
        at[v] = (vf_mask){0} + root;
    for (int32_t number = root; number < end; number++) {
        csfm_node node = nodes[number];
        int32_t left = node.children[0] - number, right = node.children[1] - node.children[0];
        if (left == 0)
            continue;
        const float *column = tile + (int64_t)node.column * CSFM_TREE_TILE;
#pragma GCC unroll 16
        for (int v = 0; v < N_VECTORS; v++) {
            vf_mask goes_right = vf_load(column + v * VF_LANES) > node.threshold;
            at[v] += (at[v] == number) & (left + (goes_right & right));
        }
    }
    memcpy(leaves, at, sizeof at);
}

CSFM_DEFINE_KERNELS(csfm_walk_kernels) = {40 * VF_LANES, sweep};
