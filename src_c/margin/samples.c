/* Choosing some of the rows. */
#include "margin/training.h"
#include "runtime/random.h"

/* Cuts a run of candidates into as many equal strata as are wanted, and picks one from each. */
typedef struct {
    csfm_stream stream;
    int64_t n_candidates, n_wanted;
    int64_t n_seen, n_picked, next;
} picker;

static void aim(picker *p) {
    p->next = -1;
    if (p->n_picked == p->n_wanted)
        return;
    int64_t size = p->n_candidates / p->n_wanted, extra = p->n_candidates % p->n_wanted;
    int64_t begin = p->n_picked * size + p->n_picked * extra / p->n_wanted;
    int64_t end = (p->n_picked + 1) * size + (p->n_picked + 1) * extra / p->n_wanted;
    p->next = begin + csfm_next_below(&p->stream, end - begin);
}

static picker start_picker(int64_t n_candidates, int64_t n_wanted, uint64_t seed) {
    picker p = {csfm_stream_at(seed, 0, 0), n_candidates, .n_wanted = n_wanted};
    aim(&p);
    return p;
}

static inline bool picks_next(picker *p) {
    if (p->n_seen++ != p->next)
        return false;
    p->n_picked++;
    aim(p);
    return true;
}

int64_t csfm_spread_rows(const double *weights, int64_t n_rows, int64_t max_count, int64_t *rows) {
    int64_t n_candidates = 0, count = 0;
    for (int64_t i = 0; i < n_rows; i++)
        n_candidates += weights[i] > 0;
    picker p = start_picker(n_candidates, csfm_min(n_candidates, max_count), 0);
    for (int64_t i = 0; i < n_rows; i++)
        if (weights[i] > 0 && picks_next(&p))
            rows[count++] = i;
    return count;
}

static int64_t count_labeled(const int32_t *codes, int64_t n_rows) {
    int64_t count = 0;
    for (int64_t i = 0; i < n_rows; i++)
        count += codes[i] >= 0;
    return count;
}

int64_t *csfm_draw_rows(csfm_scope *scope, const int32_t *codes, int64_t n_rows, int64_t n_labeled,
                        int64_t count, uint64_t seed) {
    int64_t *rows = csfm_scope_alloc(scope, count, sizeof(int64_t));
    int64_t all_labeled = count_labeled(codes, n_rows);
    picker labeled = start_picker(all_labeled, n_labeled, seed);
    picker unlabeled = start_picker(n_rows - all_labeled, count - n_labeled, seed);
    for (int64_t i = 0, at = 0; i < n_rows && rows; i++)
        if (codes[i] >= 0 ? picks_next(&labeled) : picks_next(&unlabeled))
            rows[at++] = i;
    return rows;
}

bool csfm_take_labels(csfm_scope *scope, const int32_t *codes, const double *weights,
                      const int64_t *listed, int64_t count, csfm_row_labels *out) {
    int32_t *taken_codes = listed ? csfm_scope_alloc(scope, count, sizeof(int32_t)) : NULL;
    double *taken_weights = listed || !weights ? csfm_scope_doubles(scope, count) : NULL;
    if (csfm_failure(scope->ctx))
        return false;
    for (int64_t i = 0; i < count && listed; i++)
        taken_codes[i] = codes[listed[i]];
    for (int64_t i = 0; i < count && taken_weights; i++)
        taken_weights[i] = weights ? weights[listed[i]] : 1;
    csfm_row_labels labels = {count, .codes = listed ? taken_codes : codes,
                              .weights = taken_weights ? taken_weights : weights};
    labels.n_labeled = count_labeled(labels.codes, count);
    for (int64_t i = 0; i < count; i++) {
        labels.labeled_weight += labels.codes[i] >= 0 ? labels.weights[i] : 0;
        labels.unlabeled_weight += labels.codes[i] >= 0 ? 0 : labels.weights[i];
    }
    *out = labels;
    return true;
}

bool csfm_subsample_columns(csfm_scope *scope, csfm_training *training, int64_t n_unlabeled) {
    const csfm_row_labels all = training->labels;
    const csfm_rows columns = training->columns.features.rows;
    int64_t count = all.n_labeled + n_unlabeled;
    if (all.n_rows <= count)
        return !csfm_failure(scope->ctx);
    const int64_t *rows =
        csfm_draw_rows(scope, all.codes, all.n_rows, all.n_labeled, count, training->settings.seed);
    return rows &&
           csfm_take_labels(scope, all.codes, all.weights, rows, count, &training->labels) &&
           csfm_take_rows(scope, &columns, rows, count, false, &training->columns.features.rows);
}

/* Moves the values below `bound` to the front, without a branch, and returns their number. */
static int64_t partition_below(double *values, int64_t count, double bound) {
    int64_t n_below = 0;
    for (int64_t i = 0; i < count; i++) {
        double value = values[i];
        values[i] = values[n_below];
        values[n_below] = value;
        n_below += value < bound;
    }
    return n_below;
}

double csfm_select(double *values, int64_t count, int64_t rank) {
    csfm_stream stream = csfm_stream_at(0, 0, 0);
    for (;;) {
        double pivot = values[csfm_next_below(&stream, count)];
        int64_t n_lower = partition_below(values, count, pivot);
        if (n_lower == 0) /* The pivot is the least, and its ties go at once. */
            n_lower = partition_below(values, count, nextafter(pivot, INFINITY));
        else if (rank < n_lower) {
            count = n_lower;
            continue;
        }
        if (rank < n_lower || n_lower == 0)
            return pivot;
        values += n_lower;
        count -= n_lower;
        rank -= n_lower;
    }
}
