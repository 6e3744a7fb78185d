/* Gamma draws a vector at a time, in single precision. For lda_kernels.c. */
#ifndef CSFM_LDA_GAMMA_H
#define CSFM_LDA_GAMMA_H

#include "runtime/simd_math.h"
#include "runtime/simd_random.h"

/* Vectors that are drawn together. Each step is a loop of its own over them, since it is a long
 * chain that the processor can overlap only with its like. */
enum { GAMMA_VECTORS = 32 };

/* Box and Muller's method, on the half circle where a short series gives the sine. */
ALWAYS_INLINE vf normal_from(vf uniform, vf log_uniform) {
    vf angle = (uniform - 0.5f) * 3.14159265f, square = angle * angle;
    vf series = (square * (-1 / 39916800.f) + 1 / 362880.f) * square - 1 / 5040.f;
    series = ((series * square + 1 / 120.f) * square - 1 / 6.f) * square + 1;
    return vf_sqrt(-2 * log_uniform) * angle * series;
}

/* log(1 + y) less the first three terms of its series. Near 0 that difference would be mostly
 * rounding, so the next terms stand for it. */
ALWAYS_INLINE vf log_remainder(vf y) {
    vf square = y * y;
    vf near = square * square * (((y * (1 / 7.f) - 1 / 6.f) * y + 1 / 5.f) * y - 1 / 4.f);
    vf far = vf_log(vf_max(1 + y, vf_splat(1e-30f))) - y + square * (0.5f - y * (1 / 3.f));
    return vf_select(vf_abs(y) < 0.1f, near, far);
}

ALWAYS_INLINE vf shapes_at(const uint32_t *counts, double prior) {
    return __builtin_convertvector((vf_mask)vf_load((const float *)counts), vf) + (float)prior;
}

/* One try of Marsaglia and Tsang's method for Gamma(shape + 1), in the vectors at the given
 * offsets. It fills the lanes of `out` that are not above 0; a refused one stays so. */
static void try_gammas(const uint32_t *counts, double prior, const int64_t *offsets, int n,
                       csfm_stream *shared_stream, float *out) {
    csfm_stream stream = *shared_stream;
    vf uniforms[GAMMA_VECTORS][3], y[GAMMA_VECTORS];
    for (int v = 0; v < n; v++)
        for (int i = 0; i < 3; i++)
            uniforms[v][i] = vf_next_uniform(&stream);
    for (int v = 0; v < n; v++)
        for (int i = 1; i < 3; i++)
            uniforms[v][i] = vf_log(uniforms[v][i]);
    for (int v = 0; v < n; v++)
        y[v] = normal_from(uniforms[v][0], uniforms[v][1]) /
               vf_sqrt(9 * (shapes_at(counts + offsets[v], prior) + 2.f / 3));
    for (int v = 0; v < n; v++) {
        vf d = shapes_at(counts + offsets[v], prior) + 2.f / 3, root = 1 + y[v];
        /* NaN is not refused, so that no shape can make the tries endless. */
        vf_mask is_refused = uniforms[v][2] >= 3 * d * log_remainder(y[v]);
        vf draw = vf_select(is_refused, (vf){0}, d * root * root * root);
        vf earlier = vf_load(out + offsets[v]);
        vf_store(out + offsets[v], vf_select(earlier > 0, earlier, draw));
    }
    *shared_stream = stream;
}

/* Gamma(shape) is Gamma(shape + 1) times U^(1 / shape). */
static void draw_gammas(const uint32_t *counts, double prior, int64_t n_counts, csfm_stream *stream,
                        float *out) {
    for (int64_t k = 0; k < n_counts; k += VF_LANES)
        vf_store(out + k, vf_select(vf_first(n_counts - k), (vf){0}, vf_splat(1)));
    for (bool is_done = false; !is_done;) {
        is_done = true;
        for (int64_t k = 0; k < n_counts;) {
            int64_t offsets[GAMMA_VECTORS];
            int n = 0;
            for (; k < n_counts && n < GAMMA_VECTORS; k += VF_LANES) {
                offsets[n] = k;
                n += vf_count_at_most(vf_load(out + k), 0) > 0;
            }
            try_gammas(counts, prior, offsets, n, stream, out);
            is_done &= n == 0;
        }
    }
    for (int64_t first = 0; first < n_counts; first += GAMMA_VECTORS * VF_LANES) {
        int64_t n = csfm_min(GAMMA_VECTORS, csfm_groups(n_counts - first, VF_LANES));
        vf powers[GAMMA_VECTORS];
        for (int64_t v = 0; v < n; v++)
            powers[v] = vf_next_uniform(stream);
        for (int64_t v = 0; v < n; v++)
            powers[v] = vf_log(powers[v]) / shapes_at(counts + first + v * VF_LANES, prior);
        for (int64_t v = 0, k = first; v < n; v++, k += VF_LANES) {
            vf draw = vf_load(out + k) * vf_exp(vf_max(powers[v], vf_splat(-60)));
            vf_store(out + k,
                     vf_select(vf_first(n_counts - k), vf_max(draw, vf_splat(1e-18f)), (vf){0}));
        }
    }
}

/* One try at Gamma(shape), for a small shape, in each of `n` vectors; 0 where it is refused or the
 * count is not 0. The proposal is x = b / (1 - b) with b = U^(1 / shape). The Gamma density over
 * the proposal's is in proportion to exp(-x) (1 + x)^(1 + shape), which is highest at x = shape. */
static void try_small_gammas(const uint32_t *counts, float shape, int64_t n, csfm_stream *shared,
                             float *out) {
    csfm_stream stream = *shared;
    const float highest = (1 + shape) * __builtin_log1pf(shape) - shape, inverse = 1 / shape;
    vf x[GAMMA_VECTORS], ratios[GAMMA_VECTORS];
    for (int64_t v = 0; v < n; v++)
        x[v] = vf_next_uniform(&stream);
    for (int64_t v = 0; v < n; v++)
        x[v] = vf_max(vf_log(x[v]) * inverse, vf_splat(-60));
    for (int64_t v = 0; v < n; v++) {
        vf b = vf_min(vf_exp(x[v]), vf_splat(1 - 0x1p-23f));
        x[v] = b / (1 - b);
    }
    for (int64_t v = 0; v < n; v++)
        ratios[v] = (1 + shape) * vf_log(1 + x[v]) - x[v] - highest;
    for (int64_t v = 0; v < n; v++)
        ratios[v] = vf_exp(ratios[v]);
    for (int64_t v = 0; v < n; v++) {
        vf_mask is_zero = (vf_mask)vf_load((const float *)counts + v * VF_LANES) == 0;
        vf_mask is_kept = is_zero & (vf_next_uniform(&stream) <= ratios[v]);
        vf_store(out + v * VF_LANES, vf_select(is_kept, vf_max(x[v], vf_splat(1e-18f)), (vf){0}));
    }
    *shared = stream;
}

/* A bit for each lane that is 0, from the lowest. */
ALWAYS_INLINE unsigned zero_lanes(vf x) {
#if VF_LANES == 16
    return _mm512_cmp_ps_mask(x, (vf){0}, _CMP_EQ_OQ);
#elif VF_LANES == 8
    return (unsigned)_mm256_movemask_ps((vf)(x == 0));
#else
    vf_mask bits = (x == 0) & (vf_mask){1, 2, 4, 8};
    return (unsigned)(bits[0] | bits[1] | bits[2] | bits[3]);
#endif
}

/* Lists where the first n values are 0, and returns how many are. */
static int64_t list_zeros(const float *values, int64_t n, int32_t *indices) {
    int64_t count = 0;
    for (int64_t first = 0; first < n; first += 64) {
        uint64_t bits = 0;
        for (int k = 0; k < 64 && first + k < n; k += VF_LANES)
            bits |= (uint64_t)zero_lanes(vf_load(values + first + k)) << k;
        for (bits &= ~UINT64_C(0) >> csfm_max(0, first + 64 - n); bits; bits &= bits - 1)
            indices[count++] = (int32_t)first + __builtin_ctzll(bits);
    }
    return count;
}

/* draw_gammas for counts that are mostly 0. Those get one cheap try, and the rest are packed into
 * full vectors for the general method. */
static void draw_sparse_gammas(const uint32_t *counts, double prior, int64_t n_counts,
                               csfm_stream *stream, float *out) {
    enum { BLOCK = 2048, STEP = GAMMA_VECTORS * VF_LANES, MIN_COUNTS = 64 };
    if (prior > 0.5 || n_counts < MIN_COUNTS) {
        draw_gammas(counts, prior, n_counts, stream, out);
        return;
    }
    int32_t cells[BLOCK];
    uint32_t packed_counts[BLOCK + VF_LANES];
    float packed[BLOCK];
    for (int64_t first = 0; first < n_counts; first += BLOCK) {
        int64_t end = csfm_min(first + BLOCK, n_counts);
        for (int64_t k = first; k < end; k += STEP)
            try_small_gammas(counts + k, (float)prior,
                             csfm_groups(csfm_min(STEP, end - k), VF_LANES), stream, out + k);
        int64_t n_left = list_zeros(out + first, end - first, cells);
        for (int64_t i = 0; i < n_left; i++)
            packed_counts[i] = counts[first + cells[i]];
        memset(packed_counts + n_left, 0, sizeof(vf));
        draw_gammas(packed_counts, prior, n_left, stream, packed);
        for (int64_t i = 0; i < n_left; i++)
            out[first + cells[i]] = packed[i];
    }
    for (int64_t k = n_counts; k % VF_LANES != 0; k++)
        out[k] = 0;
}

#endif
