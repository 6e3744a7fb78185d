/* The balance rule: how far a few labels may move a fit from classes of equal size.
 * Its constants were chosen on the benchmarks' 26 sets. */
#include "margin/training.h"

/* Imagined labels for each class. The shares are either near even or could be anything. */
#define NEAR_EVEN 20.0
#define ANYTHING 1.0
/* Labels' worth of belief in even shares, when they are taken to be near even. */
#define EVEN_LABELS 20.0
/* Against many classes a mean near -1 is met by a constant f, so the start keeps this part. */
#define ONE_AGAINST_REST 0.7
/* Among very uneven classes, one with a single label was probably sought out, and counts as this.
 */
#define SOUGHT_OUT 0.1

/* The last cut applies when the rarer of two classes has too few labels to place a boundary. */
#define MAX_RARE_LABELS 10
/* That class is predicted for at least this multiple of its share. */
#define MIN_PREDICTED 0.3
/* If it is clearly rare and overlaps the other, it is best predicted for less than its share. */
#define MAX_PREDICTED 0.7
#define MAX_RARE_SHARE 0.3
#define CLEAR_SKEW 0.7
#define SEPARATED                                                                                  \
    0.7 /* of f's variance lies between its signs, when the classes do not overlap                 \
         */

/* Stirling's series, less its constant, which cancels. The library's lgamma writes to a global. */
static double log_gamma(double x) {
    double product = 1;
    for (; x < 10; x++)
        product *= x;
    return (x - 0.5) * log(x) - x + (1 - 1 / (30 * x * x)) / (12 * x) - log(product);
}

static double total_count(const csfm_balance *balance) {
    double total = 0;
    for (int64_t c = 0; c < balance->n_classes; c++)
        total += balance->counts[c];
    return total;
}

/* The log probability of the labels, if the shares are Dirichlet with this concentration. */
static double log_evidence(const csfm_balance *balance, double imagined) {
    double all = imagined * (double)balance->n_classes;
    double sum = log_gamma(all) - log_gamma(all + total_count(balance));
    for (int64_t c = 0; c < balance->n_classes; c++)
        sum += log_gamma(balance->counts[c] + imagined) - log_gamma(imagined);
    return sum;
}

/* Averages the smoothed counts over concentrations from a half to 64, by their evidence. */
static void expect_shares(const csfm_balance *balance, double *expected) {
    enum { N_LEVELS = 8 };
    int64_t n_classes = balance->n_classes;
    double evidence[N_LEVELS], highest = -INFINITY, total_belief = 0;
    for (int level = n_classes == 2; level < N_LEVELS; level++)
        highest = fmax(highest, evidence[level] = log_evidence(balance, ldexp(0.5, level)));
    for (int level = n_classes == 2; level < N_LEVELS; level++) {
        double imagined = ldexp(0.5, level), belief = exp(evidence[level] - highest), total = 0;
        double single = n_classes > 2 && imagined <= ANYTHING ? 1.5 : 0;
        const double *counts = balance->counts;
        for (int64_t c = 0; c < n_classes; c++)
            total += counts[c] < single ? SOUGHT_OUT : counts[c] + imagined;
        for (int64_t c = 0; c < n_classes; c++)
            expected[c] +=
                belief * (counts[c] < single ? SOUGHT_OUT : counts[c] + imagined) / total;
        total_belief += belief;
    }
    for (int64_t c = 0; c < n_classes; c++)
        expected[c] /= total_belief;
}

bool csfm_read_balance(csfm_training *training) {
    const csfm_row_labels *labels = &training->labels;
    int64_t n_classes = training->source.n_classes, n_counted = 0;
    double *counts = csfm_scope_doubles(training->scope, 3 * n_classes);
    if (!counts)
        return false;
    double *shares = counts + n_classes, *expected = shares + n_classes;
    for (int64_t i = 0; i < labels->n_rows; i++)
        if (labels->codes[i] >= 0 && labels->weights[i] > 0) {
            shares[labels->codes[i]] += labels->weights[i];
            n_counted++;
        }
    for (int64_t c = 0; c < n_classes; c++) {
        shares[c] /= labels->labeled_weight;
        counts[c] = shares[c] * (double)n_counted;
    }
    csfm_balance *balance = &training->balance;
    *balance = (csfm_balance){n_classes, counts, shares, .expected = expected};
    balance->skew =
        1 / (1 + exp(log_evidence(balance, NEAR_EVEN) - log_evidence(balance, ANYTHING)));
    expect_shares(balance, expected);
    if (training->source.prior)
        csfm_assume_shares(balance, training->source.prior);
    return true;
}

void csfm_assume_shares(csfm_balance *balance, const double *shares) {
    balance->shares = balance->expected = shares;
    balance->is_known = true;
}

double csfm_start_intercept(const csfm_balance *balance, int64_t positive) {
    double n = total_count(balance), skew = balance->skew;
    double trust = balance->is_known ? 1 : skew + (1 - skew) * n / (n + EVEN_LABELS);
    double share = trust * balance->shares[positive] + (1 - trust) / (double)balance->n_classes;
    return (balance->n_classes == 2 ? 1 : ONE_AGAINST_REST) * (2 * share - 1);
}

/* Under skew the classes are evened out, or the rare one could not turn the boundary. */
void csfm_even_out_labels(const csfm_balance *balance, int64_t positive, csfm_costs *costs) {
    double share = csfm_clip(balance->counts[positive] / total_count(balance), 1e-15, 1 - 1e-15);
    double power = balance->n_classes == 2 ? balance->skew : 1;
    double on_positive = pow(share, -power), on_negative = pow(1 - share, -power);
    double mean = share * on_positive + (1 - share) * on_negative;
    costs->positive *= on_positive / mean;
    costs->negative *= on_negative / mean;
}

int64_t csfm_keep_unlabeled(const csfm_row_labels *labels, double *values) {
    int64_t count = 0;
    for (int64_t i = 0; i < labels->n_rows; i++)
        if (labels->codes[i] < 0 && labels->weights[i] > 0)
            values[count++] = values[i];
    return count;
}

/* The share of the variance that lies between the two signs: 0.64 at most for one Gaussian. */
static double separation(const double *scores, int64_t count) {
    double n = (double)count, n_above = 0, above = 0, sum = 0, squares = 0;
    for (int64_t i = 0; i < count; i++) {
        n_above += scores[i] > 0;
        above += csfm_greater(scores[i], 0);
        sum += scores[i];
        squares += scores[i] * scores[i];
    }
    if (n_above == 0 || n_above == n)
        return 0;
    double distance = above / n_above - (sum - above) / (n - n_above);
    return n_above * (n - n_above) * distance * distance / (n * squares - sum * sum);
}

/* A point between two scores, with about this share of them above it. */
static double cut_below(double *scores, int64_t count, double share) {
    int64_t n_above = csfm_max(1, llround(share * (double)count));
    double lowest_above = csfm_select(scores, count, count - n_above), below = -INFINITY;
    for (int64_t i = 0; i < count; i++)
        if (scores[i] < lowest_above - 1e-6)
            below = csfm_greater(below, scores[i]);
    return below > -INFINITY ? (lowest_above + below) / 2 : 0;
}

double csfm_choose_threshold(const csfm_balance *balance, double *values, int64_t count) {
    int rare = balance->shares[1] < balance->shares[0];
    double share = balance->shares[rare], side = rare ? 1 : -1;
    if (balance->counts[rare] > MAX_RARE_LABELS + 1e-9 || share * (double)count < MAX_RARE_LABELS)
        return 0;
    int64_t n_predicted = 0;
    for (int64_t i = 0; i < count; i++)
        n_predicted += (values[i] *= side) > 0;
    double predicted = (double)n_predicted / (double)count;
    if (predicted < MIN_PREDICTED * share)
        return side * cut_below(values, count, MIN_PREDICTED * share);
    bool is_rare =
        share <= MAX_RARE_SHARE + 1e-9 && (balance->is_known || balance->skew >= CLEAR_SKEW);
    if (is_rare && predicted > MAX_PREDICTED * share && separation(values, count) < SEPARATED)
        return side * cut_below(values, count, MAX_PREDICTED * share);
    return 0;
}
