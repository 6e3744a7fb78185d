#include "risk/loss_kernels.h"
#include "runtime/simd_math.h"

/* Vectors from one output's lanes to the next one's. */
enum { NEXT = CSFM_TILE / VD_LANES };

static const double ROOT_HALF = 0.7071067811865476;
/* softmax(1.2 a) is within 0.01 of the vote for two classes, at a thirtieth of its cost for more.
 */
static const double SOFTMAX_SLOPE = 1.2;

static vd *lanes(const double *array, int64_t row, int64_t lane) {
    return (vd *)(array + row * CSFM_TILE + lane);
}

static void normalise(csfm_tile *tile, int64_t n_draws) {
    for (int64_t draw = 0; draw < n_draws; draw++)
        for (int64_t c = 0; c < tile->n_outputs; c++)
            for (int64_t i = 0; i < tile->width; i += VD_LANES)
                *lanes(tile->margins, draw * tile->n_outputs + c, i) *=
                    *lanes(tile->inverse_norms, draw, i);
}

typedef struct {
    vd value, slope, density;
} pair_terms;

/* A row's loss at z, the margin by which its reference class leads another. */
ALWAYS_INLINE pair_terms pair_loss(vd z, csfm_loss loss, vd labeled, vd disagreement) {
    vd_normal at = vd_normal_at(z);
    vd value = at.upper, slope = -at.density;
    if (loss == CSFM_LOSS_CONVEX) {
        slope = vd_select(z < 0, vd_splat(-0.3989422804014327), slope);
        value = vd_select(z < 0, 0.5 + slope * z, value);
    } else if (loss == CSFM_LOSS_JOINT) {
        slope *= 2 * value;
        value *= value;
    }
    return (pair_terms){labeled * value + disagreement * at.upper * at.lower,
                        labeled * slope + disagreement * at.density * (at.upper - at.lower),
                        at.density};
}

ALWAYS_INLINE vd highest(const vd *a, int64_t n_outputs, int64_t next) {
    vd top = a[0];
    for (int64_t c = 1; c < n_outputs; c++)
        top = vd_max(top, a[c * next]);
    return top;
}

static void softmax(const vd *a, int64_t n_outputs, vd *out) {
    vd top = highest(a, n_outputs, NEXT), total = {0};
    for (int64_t c = 0; c < n_outputs; c++)
        total += out[c] = vd_exp(vd_max(vd_splat(-200), SOFTMAX_SLOPE * (a[c * NEXT] - top)));
    for (int64_t c = 0; c < n_outputs; c++)
        out[c] /= total;
}

static vd risk_of_two(csfm_tile *tile, int64_t draw, csfm_loss loss, const csfm_row_costs *costs,
                      const double *share_slopes) {
    double share_slope = share_slopes ? share_slopes[1] - share_slopes[0] : 0;
    vd total = {0};
    for (int64_t i = 0; i < tile->width; i += VD_LANES) {
        vd *a = lanes(tile->margins, draw, i);
        vd sign = vd_select(vd_load(costs->code + i) == 0, vd_splat(-1), vd_splat(1));
        vd weight = *lanes(tile->weights, draw, i) * vd_load(costs->weight + i);
        pair_terms terms = pair_loss(sign * *a, loss, vd_load(costs->labeled + i),
                                     vd_load(costs->disagreement + i));
        total += weight * terms.value;
        *a = weight * (sign * terms.slope + share_slope * terms.density);
    }
    return total;
}

/* Replaces the probabilities of each class by the derivatives of slopes . probabilities in the
 * margins. */
static void differentiate_shares(vd *probabilities, int64_t n_outputs, const double *slopes) {
    vd mean_slope = {0};
    for (int64_t c = 0; c < n_outputs; c++)
        mean_slope += slopes[c] * probabilities[c];
    for (int64_t c = 0; c < n_outputs; c++)
        probabilities[c] *= SOFTMAX_SLOPE * (slopes[c] - mean_slope);
}

static vd risk_of_many(csfm_tile *tile, int64_t draw, csfm_loss loss, const csfm_row_costs *costs,
                       const double *share_slopes) {
    int64_t n_outputs = tile->n_outputs;
    vd total = {0}, *from_shares = (vd *)tile->probabilities;
    for (int64_t i = 0; i < tile->width; i += VD_LANES) {
        vd *a = lanes(tile->margins, draw * n_outputs, i);
        if (share_slopes) {
            softmax(a, n_outputs, from_shares);
            differentiate_shares(from_shares, n_outputs, share_slopes);
        }
        vd code = vd_load(costs->code + i), reference = code,
           top_margin = vd_splat(-__builtin_inf());
        for (int64_t c = 0; c < n_outputs; c++) {
            vd_mask chosen = (code == (double)c) | ((code < 0) & (a[c * NEXT] > top_margin));
            top_margin = vd_select(chosen, a[c * NEXT], top_margin);
            reference = vd_select(chosen, vd_splat((double)c), reference);
        }
        vd weight = *lanes(tile->weights, draw, i) * vd_load(costs->weight + i), top_slope = {0};
        for (int64_t c = 0; c < n_outputs; c++) {
            pair_terms terms =
                pair_loss(ROOT_HALF * (top_margin - a[c * NEXT]), loss, vd_load(costs->labeled + i),
                          vd_load(costs->disagreement + i));
            vd pair_weight = vd_select(reference == (double)c, vd_splat(0), weight);
            total += pair_weight * terms.value;
            top_slope -= a[c * NEXT] = -ROOT_HALF * pair_weight * terms.slope;
        }
        for (int64_t c = 0; c < n_outputs; c++) {
            a[c * NEXT] = vd_select(reference == (double)c, top_slope, a[c * NEXT]);
            if (share_slopes)
                a[c * NEXT] += weight * from_shares[c];
        }
    }
    return total;
}

static double risk(csfm_tile *tile, int64_t n_draws, csfm_loss loss, const csfm_row_costs *costs,
                   const double *share_slopes) {
    vd total = {0};
    for (int64_t draw = 0; draw < n_draws; draw++)
        total += tile->n_outputs == 1 ? risk_of_two(tile, draw, loss, costs, share_slopes)
                                      : risk_of_many(tile, draw, loss, costs, share_slopes);
    return vd_sum(total);
}

static void shares(csfm_tile *tile, int64_t n_draws, const csfm_row_costs *costs, double *sums) {
    vd *probability = (vd *)tile->probabilities;
    for (int64_t draw = 0; draw < n_draws; draw++)
        for (int64_t i = 0; i < tile->width; i += VD_LANES) {
            const vd *a = lanes(tile->margins, draw * tile->n_outputs, i);
            if (tile->n_outputs == 1) {
                vd_normal at = vd_normal_at(*a);
                probability[0] = at.upper;
                probability[1] = at.lower;
            } else {
                softmax(a, tile->n_outputs, probability);
            }
            vd weight = *lanes(tile->weights, draw, i) * vd_load(costs->weight + i);
            for (int64_t c = 0; c < csfm_n_classes(tile->n_outputs); c++)
                sums[c] += vd_sum(weight * probability[c]);
        }
}

/* p_c is the integral over the winning score t of G(t - a_c) x the product over k != c of
 * T(a_k - t). One trapezoid rule around the highest margin serves every class. */
static void probabilities_of_many(const vd *a, int64_t n_outputs, int64_t next, vd *out) {
    const int n_nodes = n_outputs <= 30 ? 32 : 64;
    const double first_node = -5.4, spacing = 12.0 / n_nodes;
    vd top = highest(a, n_outputs, next), *ratio = out + n_outputs * next, total = {0};
    for (int64_t c = 0; c < n_outputs; c++)
        out[c * next] = vd_splat(0);
    for (int node = 0; node < n_nodes; node++) {
        vd all_below = vd_splat(1);
        for (int64_t c = 0; c < n_outputs; c++) {
            vd_normal at = vd_normal_at(top - a[c * next] + (first_node + node * spacing));
            ratio[c * next] = at.density / at.lower;
            all_below = vd_max(vd_splat(1e-100), all_below * at.lower);
        }
        for (int64_t c = 0; c < n_outputs; c++)
            out[c * next] += ratio[c * next] * all_below;
    }
    for (int64_t c = 0; c < n_outputs; c++)
        total += out[c * next];
    for (int64_t c = 0; c < n_outputs; c++)
        out[c * next] /= total;
}

static void probabilities(const double *margins, int64_t n_outputs, int64_t stride, int64_t count,
                          double *out) {
    for (int64_t i = 0; i < count; i += VD_LANES)
        if (n_outputs == 1) {
            vd_normal at = vd_normal_at(vd_load(margins + i));
            vd_store(out + i, at.upper);
            vd_store(out + stride + i, at.lower);
        } else {
            probabilities_of_many((const vd *)(margins + i), n_outputs, stride / VD_LANES,
                                  (vd *)(out + i));
        }
}

CSFM_DEFINE_KERNELS(csfm_loss_kernels) = {normalise, risk, shares, probabilities};
