/* Householder's reduction to a tridiagonal matrix, then implicit QR steps with Wilkinson's shift.
 */
#include "optimize/eigen.h"

#include <math.h>
#include <string.h>

/* An eigenvalue takes two or three steps. The cap only keeps NaN from making them endless. */
enum { MAX_STEPS_PER_VALUE = 30 };

static double dot(const double *x, const double *y, int64_t n) {
    double sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int64_t i = 0; i < n; i++)
        sum += x[i] * y[i];
    return sum;
}

static void add_multiple(double *to, double factor, const double *x, int64_t n) {
#pragma omp simd
    for (int64_t i = 0; i < n; i++)
        to[i] += factor * x[i];
}

/* Reflects the rows and columns after k so that row k keeps one entry past the diagonal, and
 * returns that entry. The reflection I - v v' is applied to the vectors too. */
static double reflect(double *matrix, int64_t n, int64_t k, double *vectors, double *scratch) {
    int64_t m = n - k - 1;
    double *v = matrix + k * n + k + 1, *rest = v + n, *w = scratch;
    double entry = -copysign(sqrt(dot(v, v, m)), v[0]);
    if (fabs(entry) < 1e-150)
        return 0;
    v[0] -= entry;
    double scale = sqrt(2 / dot(v, v, m));
    for (int64_t i = 0; i < m; i++)
        v[i] *= scale;
    for (int64_t i = 0; i < m; i++)
        w[i] = dot(rest + i * n, v, m);
    add_multiple(w, -dot(v, w, m) / 2, v, m);
    for (int64_t i = 0; i < m; i++) {
        add_multiple(rest + i * n, -v[i], w, m);
        add_multiple(rest + i * n, -w[i], v, m);
    }
    memset(w, 0, (size_t)n * sizeof(double));
    for (int64_t i = 0; i < m; i++)
        add_multiple(w, v[i], vectors + (k + 1 + i) * n, n);
    for (int64_t i = 0; i < m; i++)
        add_multiple(vectors + (k + 1 + i) * n, -v[i], w, n);
    return entry;
}

static void rotate(double *first, double *second, int64_t n, double c, double s) {
#pragma omp simd
    for (int64_t i = 0; i < n; i++) {
        double x = first[i], y = second[i];
        first[i] = c * x + s * y;
        second[i] = c * y - s * x;
    }
}

/* One QR step on the rows from `begin` to `end`, whose entries beside the diagonal are not 0. */
static void chase_bulge(double *diagonal, double *beside, int64_t begin, int64_t end,
                        double *vectors, int64_t n) {
    double half = (diagonal[end - 1] - diagonal[end]) / 2, last = beside[end - 1];
    double shift = diagonal[end] - last * last / (half + copysign(hypot(half, last), half));
    double x = diagonal[begin] - shift, bulge = beside[begin];
    for (int64_t k = begin; k < end; k++) {
        double length = hypot(x, bulge), a = diagonal[k], b = beside[k], e = diagonal[k + 1];
        double c = length > 0 ? x / length : 1, s = length > 0 ? bulge / length : 0;
        if (k > begin)
            beside[k - 1] = length;
        diagonal[k] = c * c * a + 2 * c * s * b + s * s * e;
        diagonal[k + 1] = s * s * a - 2 * c * s * b + c * c * e;
        x = beside[k] = c * s * (e - a) + (c * c - s * s) * b;
        if (k + 1 < end) {
            bulge = s * beside[k + 1];
            beside[k + 1] *= c;
        }
        rotate(vectors + k * n, vectors + (k + 1) * n, n, c, s);
    }
}

static void diagonalize(double *diagonal, double *beside, double *vectors, int64_t n) {
    double negligible = 0;
    for (int64_t i = 0; i < n; i++)
        negligible = fmax(negligible, 1e-16 * (fabs(diagonal[i]) + fabs(beside[i])));
    for (int64_t end = n - 1, n_steps = 0; end > 0 && n_steps < MAX_STEPS_PER_VALUE * n;) {
        int64_t begin = end;
        while (begin > 0 && fabs(beside[begin - 1]) > negligible)
            begin--;
        if (begin == end) {
            end--;
        } else {
            chase_bulge(diagonal, beside, begin, end, vectors, n);
            n_steps++;
        }
    }
}

static void sort_descending(double *values, double *vectors, int64_t n) {
    for (int64_t i = 0; i < n; i++) {
        int64_t largest = i;
        for (int64_t j = i + 1; j < n; j++)
            largest = values[j] > values[largest] ? j : largest;
        if (largest == i)
            continue;
        double value = values[i];
        values[i] = values[largest];
        values[largest] = value;
        rotate(vectors + i * n, vectors + largest * n, n, 0, 1); /* a swap, but for one sign */
    }
}

csfm_status csfm_symmetric_eigen(csfm_context *ctx, double *matrix, int64_t n, double *values,
                                 double *vectors) {
    double *beside = csfm_alloc(ctx, 2 * n, sizeof(double));
    if (!beside)
        return csfm_failure(ctx);
    for (int64_t at = 0; at < n * n; at++)
        vectors[at] = at % (n + 1) == 0;
    for (int64_t k = 0; k < n; k++) {
        values[k] = matrix[k * n + k];
        beside[k] = k + 1 < n ? reflect(matrix, n, k, vectors, beside + n) : 0;
    }
    diagonalize(values, beside, vectors, n);
    sort_descending(values, vectors, n);
    csfm_free(ctx, beside);
    return csfm_failure(ctx);
}
