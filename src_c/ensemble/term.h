/* The terms whose weighted sum is AutoClassifier's score for each class. A row's score depends on
 * that row alone, to the bit. */
#ifndef CSFM_TERM_H
#define CSFM_TERM_H

#include "gmm/gmm.h"
#include "graph/graph.h"
#include "trees/trees.h"

/* Takes an encoded row x to the point x axes + origin, which `is_unit` then scales to length 1.
 * Without axes the point is the row itself. Diagonal axes take dense rows only. */
typedef struct {
    int64_t n_axes;
    const float *axes, *origin; /* [n_columns][n_axes], or its diagonal, and [n_axes] */
    bool is_diagonal, is_unit;
} csfm_projection;

/* Writes [n_rows][n_axes]. */
csfm_status csfm_project(csfm_context *ctx, const csfm_projection *projection,
                         const csfm_matrix *rows, float *points);

typedef enum {
    CSFM_LINEAR_TERM, /* the point itself */
    CSFM_KERNEL_TERM, /* sum_j kernel(point, points_j) values_j, over the nearest cell's points */
    CSFM_NEIGHBOUR_TERM, /* the mean of the nearest points' values */
    CSFM_MIXTURE_TERM,   /* over the mixtures, the mean of values_k by sqrt(posterior_k(point)) */
    CSFM_TREE_TERM       /* the sum of the leaves' values; a tree sees the row, then the point */
} csfm_term_kind;

typedef struct {
    csfm_term_kind kind;
    int64_t n_columns, n_classes;
    csfm_projection projection;
    const float *values; /* [][n_classes] */

    csfm_index index; /* kernel and neighbour terms */
    csfm_comparison kernel;
    int64_t n_neighbours;

    const csfm_gmm *mixtures;
    const double *center, *inverse_scale; /* which the mixtures share */
    int64_t n_mixtures;

    const csfm_node *nodes;
    const int32_t *roots;
    int64_t n_trees;
} csfm_term;

/* Writes the term's scores for the rows, [n_rows][n_classes]. */
csfm_status csfm_evaluate_term(csfm_context *ctx, const csfm_term *term, const csfm_matrix *rows,
                               float *scores);

/* From scores to probabilities: floor + (1 - sum floor) softmax(slope x scores + offsets). */
typedef struct {
    int64_t n_classes;
    double slope;
    const double *offsets, *floor;
} csfm_link;

csfm_status csfm_apply_link(csfm_context *ctx, const csfm_link *link, const float *scores,
                            int64_t n_rows, double *probabilities);

#endif
