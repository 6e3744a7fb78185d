/* With A the transitions, e_t the emission probabilities of step t's symbol, and * a product state
 * by state, the scaled forward-backward recursions are
 *
 *   forward    f_t = (f_t-1 A) * e_t / c_t, from the start in place of f_-1 A, where c_t makes f_t
 *              add up to 1. So f_t = P(state_t | symbols to t), and log P(symbols) = sum log c_t.
 *   backward   b_t-1 = A (b_t * e_t / c_t), from b = 1 at the last step.
 *   counts     P(state_t | symbols) = f_t * b_t, and
 *              P(state_t-1 = i, state_t = j | symbols) = f_t-1[i] A[i][j] (b_t * e_t / c_t)[j].
 *   sampling   state_t is drawn in proportion to f_t * A[.][state_t+1], from the last step back.
 *
 * Each costs n_states^2 multiplications a step. */
#include "hmm/hmm_kernels.h"
#include "runtime/simd_math.h"
#include "runtime/simd_random.h"

/* Up to MAX_SUMS states are summed at once. Eight scale factors of 1e-30 still multiply to a
 * normal number. Transitions are counted after every few steps, while those are in the cache. */
enum { MAX_SUMS = 8, STEPS_PER_LOG = 8, STEPS_PER_COUNT = 16 };

/* An array of `n` vectors holds one value for each state in each lane. */
typedef struct {
    csfm_context *ctx;
    csfm_hmm_lane *lanes;
    int64_t n, group, width, missing, longest, segment;
    const double *start, *transitions, *emissions;
    vd lengths;
    vd *forward;  /* [steps + 1][n]: f, after that of the step before */
    vd *evidence; /* [steps][n]: e / c, which the backward pass multiplies by b */
    vd *checkpoints, *backward, *pairs;
    double *reversed; /* the transitions into each state, then ones */
} recursion;

static recursion start_recursion(csfm_context *ctx, const csfm_hmm *model, csfm_hmm_lane *lanes,
                                 vd *workspace) {
    recursion r = {.ctx = ctx, .lanes = lanes, .n = model->n_states};
    r.group = csfm_groups(r.n, csfm_groups(r.n, MAX_SUMS));
    r.width = csfm_hmm_width(r.n);
    r.missing = model->n_symbols;
    r.start = model->table;
    r.transitions = r.start + r.width;
    r.emissions = r.transitions + r.n * r.width;
    for (int lane = 0; lane < VD_LANES; lane++) {
        r.lengths[lane] = (double)lanes[lane].length;
        r.longest = csfm_max(r.longest, lanes[lane].length);
    }
    /* The workspace would hold the widest vectors for each of `width` states, so here it holds more
     * steps. The number stays a multiple of STEPS_PER_COUNT. */
    r.segment = CSFM_HMM_SEGMENT * (r.width * CSFM_MAX_DOUBLE_LANES / (r.n * VD_LANES));
    int64_t steps = csfm_min(r.longest, r.segment);
    r.forward = workspace;
    r.evidence = r.forward + (steps + 1) * r.n;
    r.checkpoints = r.evidence + steps * r.n;
    r.backward = r.checkpoints + (r.longest / r.segment + 1) * r.n;
    r.pairs = r.backward + r.n;
    r.reversed = (double *)(r.pairs + r.n * r.n);
    memset(r.checkpoints, 0, (size_t)r.n * sizeof(vd));
    return r;
}

/* Runs the statement that follows for each group of states from j, with its size as a constant. */
#define FOR_STATE_GROUPS(r, j, size)                                                               \
    for (int64_t j = 0; j < (r).n; j += (r).group)                                                 \
    _Pragma("GCC unroll 8") for (int size = 1; size <= MAX_SUMS;                                   \
                                 size++) if (size == csfm_min((r).group, (r).n - j))

/* Runs a statement on `r`, a copy of the recursion. With only a few states their number is then a
 * constant, so that no loop over them is left. */
#define WITH_STATES(n_states, shared, statement)                                                   \
    case n_states: {                                                                               \
        const recursion r = with_states(*shared, n_states);                                        \
        statement;                                                                                 \
    } break;
#define UNROLLED(shared, statement)                                                                \
    switch (shared->n) {                                                                           \
        WITH_STATES(2, shared, statement)                                                          \
        WITH_STATES(3, shared, statement)                                                          \
        WITH_STATES(4, shared, statement)                                                          \
        WITH_STATES(5, shared, statement)                                                          \
        WITH_STATES(6, shared, statement)                                                          \
    default: {                                                                                     \
        const recursion r = *shared;                                                               \
        statement;                                                                                 \
    }                                                                                              \
    }

ALWAYS_INLINE recursion with_states(recursion r, const int n) {
    r.n = r.group = n;
    r.width = csfm_hmm_width(n);
    return r;
}

/* sums = in x the first `size` columns of a matrix with the table's width. */
ALWAYS_INLINE void multiply(const recursion *r, const vd *in, const double *matrix, const int size,
                            vd sums[MAX_SUMS]) {
    for (int b = 0; b < size; b++)
        sums[b] = in[0] * matrix[b];
    for (int64_t i = 1; i < r->n; i++)
        for (int b = 0; b < size; b++)
            sums[b] += in[i] * matrix[i * r->width + b];
}

ALWAYS_INLINE int64_t symbol_at(const recursion *r, int lane, int64_t t) {
    return t < r->lanes[lane].length ? r->lanes[lane].symbols[t] : r->missing;
}

/* Turns one row of a table for each lane into one vector for each state. */
ALWAYS_INLINE void gather(const double *rows[VD_LANES], int64_t n, vd *out) {
    for (int64_t j = 0; j < n; j += VD_LANES) {
        vd square[VD_LANES];
        for (int lane = 0; lane < VD_LANES; lane++)
            square[lane] = vd_load(rows[lane] + j);
        vd_transpose(square);
        for (int state = 0; state < VD_LANES; state++)
            if (j + state < n)
                out[j + state] = square[state];
    }
}

/* Fills `forward` and `evidence` from the segment's checkpoint. Returns the sum of log c.
 * A step is divided by its c only after the next has used it, so that none waits for a division. */
ALWAYS_INLINE vd filter_steps(const recursion r, int64_t first) {
    memcpy(r.forward, r.checkpoints + first / r.segment * r.n, (size_t)r.n * sizeof(vd));
    vd log_scale = {0}, scales = vd_splat(1), inverse = vd_splat(1);
    const int64_t end = csfm_min(first + r.segment, r.longest);
    for (int64_t t = first; t < end; t++) {
        vd *before = r.forward + (t - first) * r.n;
        vd *now = r.forward + (t - first + 1) * r.n, *evidence = r.evidence + (t - first) * r.n;
        const double *rows[VD_LANES];
        for (int lane = 0; lane < VD_LANES; lane++)
            rows[lane] = r.emissions + symbol_at(&r, lane, t) * r.width;
        gather(rows, r.n, evidence);

        vd total = {0};
        for (int64_t j = 0; t == 0 && j < r.n; j++)
            total += now[j] = r.start[j] * evidence[j];
        if (t > 0)
            FOR_STATE_GROUPS(r, j, size) {
                vd sums[MAX_SUMS], parts[2] = {0};
                multiply(&r, before, r.transitions + j, size, sums);
                for (int b = 0; b < size; b++)
                    parts[b % 2] += now[j + b] = sums[b] * (evidence[j + b] * inverse);
                total += parts[0] + parts[1];
            }
        vd previous_inverse = inverse;
        inverse = 1 / total;
        for (int64_t j = 0; j < r.n; j++) {
            before[j] *= previous_inverse;
            evidence[j] *= inverse;
        }
        scales *= vd_select(r.lengths > (double)t, total, vd_splat(1));
        if (t % STEPS_PER_LOG == STEPS_PER_LOG - 1 || t == r.longest - 1) {
            log_scale += vd_log(scales);
            scales = vd_splat(1);
        }
    }
    for (int64_t j = 0; j < r.n; j++)
        r.forward[(end - first) * r.n + j] *= inverse;
    return log_scale;
}

static vd filter_segment(const recursion *shared, int64_t first) {
    vd log_scale;
    UNROLLED(shared, log_scale = filter_steps(r, first))
    return log_scale;
}

/* The whole forward pass. It leaves the last segment in place. */
static void filter(const recursion *r) {
    vd log_likelihood = {0};
    for (int64_t first = 0; first < r->longest && !(first && csfm_should_stop(r->ctx));
         first += r->segment) {
        if (first > 0)
            memcpy(r->checkpoints + first / r->segment * r->n, r->forward + r->segment * r->n,
                   (size_t)r->n * sizeof(vd));
        log_likelihood += filter_segment(r, first);
    }
    for (int lane = 0; lane < VD_LANES; lane++)
        r->lanes[lane].log_likelihood = log_likelihood[lane];
}

/* Calls `visit` on each segment from the last to the first, with its forward pass in place. */
static void walk_back(const recursion *r, void (*visit)(const recursion *, int64_t, int64_t)) {
    for (int64_t end = r->longest; end > 0 && csfm_failure(r->ctx) == CSFM_OK;) {
        int64_t first = (end - 1) / r->segment * r->segment;
        if (end < r->longest && !csfm_should_stop(r->ctx))
            filter_segment(r, first);
        visit(r, first, end);
        end = first;
    }
}

/* Adds the posterior of step t's state to one row of each lane's counts. */
ALWAYS_INLINE void scatter(const recursion *r, const vd *filtered, int64_t t, bool to_start) {
    for (int64_t j = 0; j < r->n; j += VD_LANES) {
        vd square[VD_LANES];
        for (int state = 0; state < VD_LANES; state++) {
            square[state] = vd_splat(0);
            if (j + state < r->n)
                square[state] = filtered[j + state] * r->backward[j + state];
        }
        vd_transpose(square);
        for (int lane = 0; lane < VD_LANES; lane++)
            if (t < r->lanes[lane].length) {
                int64_t row = to_start ? 0 : 1 + r->n + r->lanes[lane].symbols[t];
                double *counts = r->lanes[lane].counts + row * r->width + j;
                vd_store(counts, vd_load(counts) + square[lane]);
            }
    }
}

/* pairs[i][j] += the sum over some steps of f_t-1[i] (b_t * e_t / c_t)[j]. */
ALWAYS_INLINE void count_pairs(const recursion r, int64_t first_step, int64_t n_steps) {
    const vd *before = r.forward + first_step * r.n, *ahead = r.evidence + first_step * r.n;
    FOR_STATE_GROUPS(r, j, size) {
        for (int64_t i = 0; i < r.n; i++) {
            vd sums[MAX_SUMS];
            for (int b = 0; b < size; b++)
                sums[b] = r.pairs[i * r.n + j + b];
            for (int64_t at = (n_steps - 1) * r.n; at >= 0; at -= r.n)
                for (int b = 0; b < size; b++)
                    sums[b] += before[at + i] * ahead[at + j + b];
            for (int b = 0; b < size; b++)
                r.pairs[i * r.n + j + b] = sums[b];
        }
    }
}

ALWAYS_INLINE void count_steps(const recursion r, int64_t first, int64_t end) {
    for (int64_t t = end - 1; t >= first; t--) {
        const vd *filtered = r.forward + (t - first + 1) * r.n;
        vd *ahead = r.evidence + (t - first) * r.n;
        scatter(&r, filtered, t, false);
        if (t == 0)
            scatter(&r, filtered, t, true);
        /* 1 in the lanes that have not ended, and 0 in the others, where b stays 1. */
        vd active = vd_min(vd_max(r.lengths - (double)t, vd_splat(0)), vd_splat(1));
        for (int64_t j = 0; j < r.n; j++)
            ahead[j] *= r.backward[j] * active;
        FOR_STATE_GROUPS(r, i, size) {
            vd sums[MAX_SUMS];
            multiply(&r, ahead, r.reversed + i, size, sums);
            for (int b = 0; b < size; b++)
                r.backward[i + b] = sums[b] + (1 - active);
        }
        /* The first step adds nothing, since the checkpoint before it is 0. */
        if (t % STEPS_PER_COUNT == 0)
            count_pairs(r, t - first, csfm_min(STEPS_PER_COUNT, end - t));
    }
}

static void count_segment(const recursion *shared, int64_t first, int64_t end) {
    UNROLLED(shared, count_steps(r, first, end))
}

static void reverse_transitions(const recursion *r) {
    for (int64_t j = 0; j <= r->n; j++)
        for (int64_t i = 0; i < r->width; i++)
            r->reversed[j * r->width + i] = i >= r->n   ? 0
                                            : j == r->n ? 1
                                                        : r->transitions[i * r->width + j];
}

static void score(csfm_context *ctx, const csfm_hmm *model, csfm_hmm_lane *lanes, void *workspace) {
    recursion r = start_recursion(ctx, model, lanes, workspace);
    filter(&r);
}

static void count(csfm_context *ctx, const csfm_hmm *model, csfm_hmm_lane *lanes, void *workspace) {
    recursion r = start_recursion(ctx, model, lanes, workspace);
    filter(&r);
    reverse_transitions(&r);
    memset(r.pairs, 0, (size_t)(r.n * r.n) * sizeof(vd));
    for (int64_t i = 0; i < r.n; i++)
        r.backward[i] = vd_splat(1);
    walk_back(&r, count_segment);
    for (int lane = 0; lane < VD_LANES; lane++)
        for (int64_t i = 0; lanes[lane].length > 0 && i < r.n; i++)
            for (int64_t j = 0; j < r.n; j++)
                lanes[lane].counts[(1 + i) * r.width + j] +=
                    r.pairs[i * r.n + j][lane] * r.transitions[i * r.width + j];
}

static void sample_segment(const recursion *shared, int64_t first, int64_t end) {
    const recursion r = *shared;
    vd_bits keys = {0};
    for (int lane = 0; lane < VD_LANES; lane++)
        keys[lane] = r.lanes[lane].stream.counter;
    for (int64_t t = end - 1; t >= first; t--) {
        const double *rows[VD_LANES];
        for (int lane = 0; lane < VD_LANES; lane++) {
            const csfm_hmm_lane *sequence = r.lanes + lane;
            rows[lane] =
                r.reversed + (t + 1 < sequence->length ? sequence->path[t + 1] : r.n) * r.width;
        }
        gather(rows, r.n, r.backward);
        const vd *filtered = r.forward + (t - first + 1) * r.n;
        vd total = {0};
        for (int64_t i = 0; i < r.n; i++)
            r.backward[i] = total += r.backward[i] * filtered[i];
        vd target = total * vd_uniform(vd_mix(keys + (uint64_t)(t + 1) * CSFM_STREAM_STEP));
        vd_mask state = {0};
        for (int64_t i = 0; i + 1 < r.n; i++)
            state -= r.backward[i] <= target;
        for (int lane = 0; lane < VD_LANES; lane++)
            if (t < r.lanes[lane].length)
                r.lanes[lane].path[t] = (uint8_t)state[lane];
    }
}

static void sample(csfm_context *ctx, const csfm_hmm *model, csfm_hmm_lane *lanes,
                   void *workspace) {
    recursion r = start_recursion(ctx, model, lanes, workspace);
    filter(&r);
    reverse_transitions(&r);
    walk_back(&r, sample_segment);
}

CSFM_DEFINE_KERNELS(csfm_hmm_kernels) = {VD_LANES, score, count, sample};
