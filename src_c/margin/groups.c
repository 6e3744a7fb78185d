/* Letting many unlabeled rows overrule an unlucky draw of two classes' labels.
 *
 * Four labels of one class among twenty suggest that it is rare, yet even classes give a draw that
 * uneven once in 85 times. If f's values are plainly two normal groups, their sizes tell which. */
#include "margin/training.h"

enum {
    /* Fewer values show no groups. Among more, any departure from normal ones would be noticed. */
    MIN_VALUES = 1000,
    MAX_VALUES = 20000,
    N_BINS = 22, /* a quarter of a standard deviation wide, and two tails */
    /* The mixtures tried, in steps of STEP: the upper group's share, and the part of f's variance
     * that lies between the groups. */
    N_SHARES = 49,
    N_SEPARATIONS = 46,
};
#define STEP 0.02
/* The best mixture must fit this well, in nats a bin. Sampling alone gives about a half. */
#define MAX_MISFIT 1.5
/* And it must beat every mixture that is as uneven as the labels by this many nats. */
#define MIN_GAIN 10.0

static void fill_histogram(const double *values, int64_t count, double *histogram) {
    int64_t stride = csfm_groups(count, MAX_VALUES);
    double n = (double)csfm_groups(count, stride), mean = 0, variance = 0;
    for (int64_t i = 0; i < count; i += stride)
        mean += values[i] / n;
    for (int64_t i = 0; i < count; i += stride)
        variance += (values[i] - mean) * (values[i] - mean) / n;
    double spread = variance > 0 ? sqrt(variance) : 1;
    for (int64_t i = 0; i < count; i += stride)
        histogram[(int)csfm_clip(4 * (values[i] - mean) / spread + N_BINS / 2, 0, N_BINS - 1)]++;
}

static double normal_below(double x) {
    return erfc(-x / sqrt(2)) / 2;
}

/* The least misfit, in nats, of two groups of equal spread whose mixture is standardised. */
static double least_misfit(const double *histogram, double share) {
    double n = 0, saturated = 0, best = -INFINITY;
    for (int bin = 0; bin < N_BINS; bin++)
        n += histogram[bin];
    for (int bin = 0; bin < N_BINS; bin++)
        saturated += histogram[bin] > 0 ? histogram[bin] * log(histogram[bin] / n) : 0;
    for (int k = 0; k < N_SEPARATIONS; k++) {
        double distance = sqrt(k * STEP / (share * (1 - share))), spread = sqrt(1 - k * STEP);
        double likelihood = 0, below = 0;
        for (int bin = 0; bin < N_BINS; bin++) {
            double edge = bin == N_BINS - 1 ? INFINITY : (bin + 1 - N_BINS / 2) / 4.0;
            double next = share * normal_below((edge - (1 - share) * distance) / spread) +
                          (1 - share) * normal_below((edge + share * distance) / spread);
            likelihood += histogram[bin] * log(next - below + 1e-12);
            below = next;
        }
        best = fmax(best, likelihood);
    }
    return saturated - best;
}

bool csfm_find_evener_shares(const csfm_balance *balance, const double *values, int64_t count,
                             double shares[2]) {
    const double *counts = balance->counts;
    double uneven = fmin(fmax(counts[0], counts[1]) / (counts[0] + counts[1]), 1 - 2 * STEP) - 0.5;
    if (count < MIN_VALUES)
        return false;
    double histogram[N_BINS] = {0}, best = -INFINITY, best_uneven = -INFINITY, misfit = INFINITY;
    fill_histogram(values, count, histogram);
    /* The evener shares go first, since as a rule none of them fits and the rest can be skipped. */
    for (int is_uneven = 0; is_uneven < 2; is_uneven++) {
        for (int k = 1; k <= N_SHARES; k++) {
            double share = k * STEP;
            if ((fabs(share - 0.5) >= uneven - 1e-9) != is_uneven)
                continue;
            double nats = least_misfit(histogram, share);
            double score = counts[0] * log(1 - share) + counts[1] * log(share) - nats;
            if (is_uneven)
                best_uneven = fmax(best_uneven, score);
            else if (score > best)
                best = score, misfit = nats, shares[0] = 1 - share, shares[1] = share;
        }
        if (misfit > MAX_MISFIT * N_BINS)
            return false;
    }
    return best - best_uneven >= MIN_GAIN;
}
