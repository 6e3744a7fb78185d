/* With phi the topics, theta a document's shares and n the counts of the last sweep, a Gibbs sweep
 * draws, in turn,
 *
 *   phi_k      from Dirichlet(n_kv + eta), for each topic, as normalised Gamma draws;
 *   theta      from Dirichlet(n_k + alpha), for each document, likewise;
 *   a token's  topic k in proportion to theta_k phi_kv, where v is its word.
 *
 * Folding a document in repeats, for all its words at once and from q = 0,
 *
 *   q_vk       in proportion to (n_k - q_vk + alpha) phi_kv, where n_k = sum_v count_v q_vk.
 *
 * A sweep costs n_topics multiplications a token, and a step of folding in as many a word. */
#include "lda/lda_kernels.h"
#include "lda/binomial.h"
#include "lda/gamma.h"

enum {
    FOLD_IN_SWEEPS = 20,
    /* A word's tokens are drawn one by one; from this many, against the word's running sums; and
     * from this many for each topic, as a binomial count for each. */
    MANY_TOKENS = 6,
    TOKENS_PER_BINOMIAL = 1024,
    TARGETS = 256,
    BATCH = 64,
    COPIES = 4,
    TOKENS_AT_ONCE = 4,
    ENTRIES_AHEAD = 24,
    CACHED_CELLS = 1 << 16, /* A smaller table of topics stays near, and needs no prefetching. */
};

/* x moved up by `shift` lanes, with zeros below. */
#if VF_LANES == 16
#define MOVED_UP(x, shift) (vf) _mm512_alignr_epi32((__m512i)x, (__m512i){0}, 16 - shift)
#elif VF_LANES == 8
#define MOVED_UP(x, s)                                                                             \
    SHUFFLE(vf_mask, (vf){0}, x, 8 - s, 9 - s, 10 - s, 11 - s, 12 - s, 13 - s, 14 - s, 15 - s)
#else
#define MOVED_UP(x, s) SHUFFLE(vf_mask, (vf){0}, x, 4 - s, 5 - s, 6 - s, 7 - s)
#endif

/* Replaces each lane of x by the combination of all lanes up to it. */
#define SCAN(x, combine)                                                                           \
    do {                                                                                           \
        x = combine(x, MOVED_UP(x, 1));                                                            \
        x = combine(x, MOVED_UP(x, 2));                                                            \
        if (VF_LANES > 4)                                                                          \
            x = combine(x, MOVED_UP(x, 4 % VF_LANES));                                             \
        if (VF_LANES > 8)                                                                          \
            x = combine(x, MOVED_UP(x, 8 % VF_LANES));                                             \
    } while (0)
#define ADD(a, b) (a + b)

/* One document's tokens that wait for their topics, and where those are counted. */
typedef struct {
    int64_t n_topics;
    const float *shares;
    uint32_t *topic_counts;
    double *log_total;
    const float *topics[BATCH]; /* for each token, its word's row of topics */
    uint32_t *counts[BATCH];    /* and of counts */
    /* Counts are raised a batch later, by when they have come from memory. */
    uint32_t *waiting[BATCH];
    int64_t n_waiting;
} batch;

/* With a token in each lane: draws the lane that holds its topic, and writes how far into that
 * lane's weight the draw fell. Returns the total weights. */
ALWAYS_INLINE vf draw_lanes(const batch *tokens, int64_t first, vf uniform, int32_t *lanes,
                            float *rests) {
    vf sums[VF_LANES];
#pragma GCC unroll 16
    for (int t = 0; t < VF_LANES; t++)
        sums[t] = vf_load(tokens->shares) * vf_load(tokens->topics[first + t]);
    for (int64_t k = VF_LANES; k < tokens->n_topics; k += VF_LANES)
#pragma GCC unroll 16
        for (int t = 0; t < VF_LANES; t++)
            sums[t] += vf_load(tokens->shares + k) * vf_load(tokens->topics[first + t] + k);
    vf_transpose(sums);
#pragma GCC unroll 16
    for (int lane = 1; lane < VF_LANES; lane++)
        sums[lane] += sums[lane - 1];
    vf target = sums[VF_LANES - 1] * uniform;
    vf before = {0};
    vf_mask passed = {0};
#pragma GCC unroll 16
    for (int lane = 0; lane < VF_LANES - 1; lane++) {
        passed -= sums[lane] < target;
        before = vf_max(before, (vf)((vf_mask)sums[lane] & (sums[lane] < target)));
    }
    memcpy(lanes, &passed, sizeof passed);
    vf_store(rests, target - before);
    return sums[VF_LANES - 1];
}

/* For a few tokens: turns each one's lane into the topic, among those in the lane, at which their
 * running sum reaches its rest. */
ALWAYS_INLINE void find_in_lanes(const batch *tokens, int64_t first, const float *rests,
                                 int32_t *lanes) {
    const int64_t n_topics = tokens->n_topics;
    vf left[TOKENS_AT_ONCE];
    vf_mask passed[TOKENS_AT_ONCE] = {0};
    for (int t = 0; t < TOKENS_AT_ONCE; t++)
        left[t] = vf_splat(rests[t]);
    for (int64_t k = 0; k + VF_LANES < n_topics; k += VF_LANES)
        for (int t = 0; t < TOKENS_AT_ONCE; t++) {
            left[t] -= vf_load(tokens->shares + k) * vf_load(tokens->topics[first + t] + k);
            passed[t] -= left[t] > 0;
        }
    for (int t = 0; t < TOKENS_AT_ONCE; t++) {
        vf_mask in_lanes = passed[t];
        int32_t topic = lanes[t] + VF_LANES * in_lanes[lanes[t]];
        lanes[t] = topic < n_topics ? topic : topic - VF_LANES; /* rounding can overshoot */
    }
}

ALWAYS_INLINE void add_counts(uint32_t *counts, vf_mask more) {
    vf_store((float *)counts, (vf)((vf_mask)vf_load((const float *)counts) + more));
}

ALWAYS_INLINE void raise_counts(const batch *tokens) {
    for (int64_t t = 0; t < tokens->n_waiting; t++)
        ++*tokens->waiting[t];
}

/* Counting in registers spares each token a wait for the store of the one before. */
ALWAYS_INLINE void count_topics(const batch *tokens, const int32_t *topics, int64_t count) {
    if (tokens->n_topics > 4 * VF_LANES) {
        for (int64_t t = 0; t < count; t++)
            tokens->topic_counts[topics[t]]++;
        return;
    }
    vf_mask numbers = {0};
    for (int lane = 0; lane < VF_LANES; lane++)
        numbers[lane] = lane;
    for (int64_t k = 0; k < tokens->n_topics; k += VF_LANES, numbers += VF_LANES) {
        vf_mask counted = {0};
        for (int64_t t = 0; t < count; t++)
            counted -= numbers == topics[t];
        add_counts(tokens->topic_counts + k, counted);
    }
}

/* A topic is found in two steps, so that one transposition serves any number of topics: first its
 * lane, and then its vector. */
static void assign_batch(batch *restrict tokens, int64_t count, csfm_stream *stream) {
    int32_t topics[BATCH];
    float uniforms[BATCH], rests[BATCH];
    for (int64_t t = count; t % VF_LANES != 0; t++)
        tokens->topics[t] = tokens->topics[0];
    /* They stay below 1, so that no draw falls in the padding. */
    for (int64_t first = 0; first < count; first += VF_LANES)
        vf_store(uniforms + first, vf_min(vf_next_uniform(stream), vf_splat(1 - 0x1p-23f)));
    for (int64_t first = 0; first < count; first += VF_LANES) {
        vf totals =
            draw_lanes(tokens, first, vf_load(uniforms + first), topics + first, rests + first);
        vf_mask is_token = vf_first(count - first);
        if (tokens->log_total)
            *tokens->log_total += vf_sum(vf_select(is_token, vf_log(totals), (vf){0}));
    }
    raise_counts(tokens);
    tokens->n_waiting = count;
    if (tokens->n_topics > 2 * VF_LANES)
        for (int64_t t = 0; t < count; t += TOKENS_AT_ONCE)
            find_in_lanes(tokens, t, rests + t, topics + t);
    else if (tokens->n_topics > VF_LANES)
        for (int64_t t = 0; t < count; t++) {
            int32_t topic = topics[t];
            topics[t] += VF_LANES * ((rests[t] > tokens->shares[topic] * tokens->topics[t][topic]) &
                                     (topic + VF_LANES < tokens->n_topics));
        }
    for (int64_t t = 0; t < count; t++)
        __builtin_prefetch(tokens->waiting[t] = tokens->counts[t] + topics[t], 1);
    count_topics(tokens, topics, count);
}

/* The running sums of shares x topics in the vector at k, after those before it. */
ALWAYS_INLINE vf running_sums(const batch *tokens, const float *topics, int64_t k, float before) {
    vf sums = vf_load(tokens->shares + k) * vf_load(topics + k);
    SCAN(sums, ADD);
    return sums + before;
}

/* With a topic in each lane: counts the draws that lie beyond each topic's running sum. */
static void split_tokens(const batch *tokens, const float *topics, float total, int32_t n_tokens,
                         uint32_t *counts, csfm_stream *stream) {
    float targets[TARGETS], sum = 0, limit = 0; /* the targets are uniform on [1, 2) */
    for (int32_t t = 0; t < n_tokens; t += VF_LANES)
        vf_store(targets + t, (vf)((vf_bits)vd_next_bits(stream) >> 9 | (vf_bits)vf_splat(1)));
    int32_t n_left = n_tokens;
    for (int64_t k = 0; k < tokens->n_topics; k += VF_LANES) {
        vf sums = running_sums(tokens, topics, k, sum),
           limits = vf_max(sums / total + 1, vf_splat(limit));
        /* Rounding can make the sums dip, which would give a negative count. */
        SCAN(limits, vf_max);
        sum = sums[VF_LANES - 1], limit = limits[VF_LANES - 1];
        limits = vf_select(vf_first(tokens->n_topics - 1 - k), limits, vf_splat(3));
        vf_mask beyond = {0};
        for (int32_t t = 0; t < n_tokens; t++)
            beyond -= limits <= targets[t];
        vf_mask split = ((vf_mask)MOVED_UP((vf)beyond, 1) | (vf_mask){n_left}) - beyond;
        add_counts(counts + k, split);
        add_counts(tokens->topic_counts + k, split);
        n_left = beyond[VF_LANES - 1];
    }
}

/* Each topic takes a binomial part of the tokens that the later ones left. */
static void split_by_binomials(const batch *tokens, const float *topics, int64_t n_tokens,
                               uint32_t *counts, csfm_stream *stream) {
    double rest = 0;
    for (int64_t k = 0; k < tokens->n_topics; k++)
        rest += (double)tokens->shares[k] * topics[k];
    for (int64_t k = tokens->n_topics - 1; k >= 0; k--) {
        double weight = (double)tokens->shares[k] * topics[k];
        int64_t taken =
            k > 0 && weight < rest ? binomial_draw(n_tokens, weight / rest, stream) : n_tokens;
        counts[k] += (uint32_t)taken;
        tokens->topic_counts[k] += (uint32_t)taken;
        n_tokens -= taken, rest -= weight;
    }
}

static void assign_repeated(const batch *tokens, const float *topics, int64_t n_tokens,
                            uint32_t *counts, csfm_stream *stream) {
    float total = 0;
    for (int64_t k = 0; k < tokens->n_topics; k += VF_LANES)
        total = running_sums(tokens, topics, k, total)[VF_LANES - 1];
    if (tokens->log_total)
        *tokens->log_total += (double)n_tokens * __builtin_logf(total);
    if (n_tokens >= TOKENS_PER_BINOMIAL * tokens->n_topics)
        split_by_binomials(tokens, topics, n_tokens, counts, stream);
    else
        for (; n_tokens > 0; n_tokens -= TARGETS)
            split_tokens(tokens, topics, total, (int32_t)csfm_min(n_tokens, TARGETS), counts,
                         stream);
}

ALWAYS_INLINE void assign_rows_of(csfm_context *ctx, const csfm_lda_view view, const csfm_rows rows,
                                  int64_t row, batch *tokens, uint32_t *counts,
                                  csfm_stream *stream) {
    const int64_t first = csfm_row_start(&rows, row), end = csfm_row_start(&rows, row + 1);
    const int64_t last_entry = csfm_row_start(&rows, rows.n_rows) - 1;
    /* Stored models predict from their documents' draws, so the way to those must stay. */
    const int64_t many = view.is_training || view.n_topics <= VF_LANES
                             ? MANY_TOKENS
                             : TOKENS_PER_BINOMIAL * view.n_topics;
    const bool is_far = rows.n_columns * view.stride > CACHED_CELLS;
    int64_t count = 0;
    for (int64_t e = first; e < end; e++) {
        int64_t ahead = csfm_entry_column(&rows, csfm_min(e + ENTRIES_AHEAD, last_entry));
        for (int64_t k = 0; is_far && k < view.n_topics; k += 16)
            __builtin_prefetch(view.topics + ahead * view.stride + k);
        if (is_far)
            __builtin_prefetch(view.topics + ahead * view.stride + view.n_topics - 1);

        int64_t word = csfm_entry_column(&rows, e), n_tokens = (int64_t)csfm_entry_value(&rows, e);
        const float *topics = view.topics + word * view.stride;
        uint32_t *word_row = counts + (view.is_training ? word : e - first) * view.stride;
        if (__builtin_expect(n_tokens >= many, 0)) {
            assign_repeated(tokens, topics, n_tokens, word_row, stream);
            if (n_tokens > BATCH && csfm_should_stop(ctx))
                return;
            continue;
        }
        /* Writing more copies than are needed costs less than a mispredicted loop. */
        for (; n_tokens > 0; n_tokens -= COPIES) {
            for (int copy = 0; copy < COPIES; copy++)
                tokens->topics[count + copy] = topics, tokens->counts[count + copy] = word_row;
            count += csfm_min(n_tokens, COPIES);
            if (__builtin_expect(count > BATCH - COPIES, 0)) {
                assign_batch(tokens, count, stream);
                count = 0;
                if (n_tokens > BATCH && csfm_should_stop(ctx))
                    return;
            }
        }
    }
    assign_batch(tokens, count, stream);
}

static void assign(csfm_context *ctx, const csfm_lda_view *view, int64_t row, const float *shares,
                   csfm_stream *stream, uint32_t *topic_counts, uint32_t *counts,
                   double *log_total) {
    batch tokens; /* an initialiser would clear the arrays too */
    tokens.n_topics = view->n_topics, tokens.shares = shares;
    tokens.topic_counts = topic_counts, tokens.log_total = log_total;
    memset(topic_counts, 0, (size_t)view->width * sizeof(uint32_t));
    tokens.n_waiting = 0;
    /* The usual form of the rows is compiled apart, without the tests of it. */
    csfm_rows rows = *view->rows;
    csfm_lda_view usual = *view;
    if (view->is_training && !rows.is_float32) {
        usual.is_training = true, rows.is_float32 = false;
        assign_rows_of(ctx, usual, rows, row, &tokens, counts, stream);
    } else {
        assign_rows_of(ctx, *view, rows, row, &tokens, counts, stream);
    }
    raise_counts(&tokens);
}

/* Every entry is updated from the previous sweep's counts, less the token's own share of them, so
 * the result does not depend on the order of the words. */
static void fold_in(const csfm_lda_view *view, int64_t row, float topic_prior, float *probabilities,
                    float *topic_counts) {
    const csfm_rows rows = *view->rows;
    const int64_t n_topics = view->n_topics, width = view->width;
    const int64_t first = csfm_row_start(&rows, row), end = csfm_row_start(&rows, row + 1);
    float *previous = topic_counts + width;
    memset(probabilities, 0, (size_t)((end - first) * width) * sizeof(float));
    memset(topic_counts, 0, (size_t)width * sizeof(float));
    for (int sweep = 0; sweep < FOLD_IN_SWEEPS; sweep++) {
        for (int64_t k = 0; k < n_topics; k += VF_LANES) {
            vf_store(previous + k, vf_load(topic_counts + k));
            vf_store(topic_counts + k, vf_splat(0));
        }
        for (int64_t e = first; e < end; e++) {
            const float *topics = view->topics + csfm_entry_column(&rows, e) * width;
            float *word_row = probabilities + (e - first) * width,
                  count = (float)csfm_entry_value(&rows, e);
            vf total = {0};
            for (int64_t k = 0; k < n_topics; k += VF_LANES) {
                vf others = vf_max(vf_load(previous + k) - vf_load(word_row + k), vf_splat(0));
                vf weight = (others + topic_prior) * vf_load(topics + k);
                vf_store(word_row + k, weight);
                total += weight;
            }
            float inverse = 1 / vf_sum(total);
            for (int64_t k = 0; k < n_topics; k += VF_LANES) {
                vf probability = vf_load(word_row + k) * inverse;
                vf_store(word_row + k, probability);
                vf_store(topic_counts + k, vf_load(topic_counts + k) + count * probability);
            }
        }
    }
}

CSFM_DEFINE_KERNELS(csfm_lda_kernels) = {draw_gammas, draw_sparse_gammas, assign, fold_in};
