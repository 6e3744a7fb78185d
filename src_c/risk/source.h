/* The tilted E-step where hidden values can only be drawn, as topic assignments and paths are. */
#ifndef CSFM_SOURCE_H
#define CSFM_SOURCE_H

#include "risk/sampler.h"
#include "risk/table.h"

/* A thread's place in a source. */
typedef struct {
    csfm_context *ctx;
    int64_t row;
    csfm_stream stream;
    void *workspace;
} csfm_cursor;

/* A generative model on some rows. A draw is whatever counts the model keeps of one hidden value.
 */
typedef struct csfm_source {
    int64_t n_rows, n_features, n_statistics;
    int64_t max_entries; /* in a feature vector */
    bool is_sparse;
    int64_t draw_bytes, workspace_bytes;
    /* A hash of the row's content. */
    uint64_t (*fingerprint)(const struct csfm_source *, int64_t row);
    /* The entries in each of the row's feature vectors. */
    int64_t (*n_entries)(const struct csfm_source *, int64_t row);
    void (*start_row)(const struct csfm_source *, csfm_cursor *);
    void (*propose)(const struct csfm_source *, csfm_cursor *, void *draw);
    /* Writes the draw's unit feature vector. */
    void (*map)(const struct csfm_source *, csfm_cursor *, const void *draw, csfm_vector out);
    /* Adds the draw's counts to the statistics of the M-step. */
    void (*add)(const struct csfm_source *, csfm_cursor *, const void *draw, double weight,
                double *statistics);
} csfm_source;

/* Whether the table has exactly the room for n_draws of the source's vectors a row. */
bool csfm_table_suits(const csfm_table *table, const csfm_source *source, int64_t n_draws);

/* Samples every row's tilted posterior, and writes n_statistics sums followed by the diagnostics.
 * Given a table of tilt->n_draws vectors a row, it also fills in those and their weights.
 *
 * With tilt->u NULL the draws are untilted and depend on each row's content rather than its place,
 * so that a prediction does not depend on the other rows in the call. */
csfm_status csfm_sample_source(csfm_context *ctx, const csfm_source *source, const csfm_tilt *tilt,
                               csfm_table *table, double *weights, double *sums);

/* The most that it allocates for n_slots slots (see csfm_n_slots). This reads only the sizes. */
int64_t csfm_sample_source_bytes(const csfm_source *source, int64_t n_outputs, int64_t n_slots);

#endif
