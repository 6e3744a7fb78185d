/* Elementary functions on vectors. The polynomials are Chebyshev fits, highest power first. */
#ifndef CSFM_SIMD_MATH_H
#define CSFM_SIMD_MATH_H

#include "runtime/simd.h"

ALWAYS_INLINE vd vd_polynomial(vd x, const double *coefficients, int count) {
    vd value = vd_splat(coefficients[0]);
#pragma GCC unroll 32
    for (int i = 1; i < count; i++)
        value = value * x + coefficients[i];
    return value;
}

/* (exp(r) - 1) / r, for r within log(2) / 2 of 0. */
static const double EXPM1_OVER_R[] = {2.5105214474751413e-08,
                                      2.7626367775723217e-07,
                                      2.7557255406285044e-06,
                                      2.4801504321690158e-05,
                                      0.00019841269874815834,
                                      0.0013888888932508548,
                                      0.008333333333326136,
                                      0.041666666666573086,
                                      0.1666666666666667,
                                      0.5000000000000006,
                                      1.0};

/* exp(x) to a few ulp; exactly 0 below -708, so never subnormal; x above 709 counts as 709. */
ALWAYS_INLINE vd vd_exp(vd x) {
    /* Adding 1.5 x 2^52 rounds to an integer and leaves it in the low bits. */
    const double rounder = 0x1.8p52;
    vd clamped = vd_min(vd_splat(709), vd_max(vd_splat(-708), x));
    vd rounded = clamped * 1.4426950408889634 + rounder;
    vd power = rounded - rounder;
    vd r = clamped - power * 0x1.62e42fefa0000p-1 - power * 0x1.cf79abc9e3b3ap-40;
    vd scale = (vd)(((vd_bits)rounded + 1023) << 52);
    return vd_select(x < -708, vd_splat(0), scale * (r * vd_polynomial(r, EXPM1_OVER_R, 11) + 1));
}

/* The same in single precision, with limits of -87 and 88. */
ALWAYS_INLINE vf vf_exp(vf x) {
    const float rounder = 0x1.8p23f;
    vf clamped = vf_min(vf_splat(88), vf_max(vf_splat(-87), x));
    vf rounded = clamped * 1.44269504f + rounder;
    vf power = rounded - rounder;
    vf r = clamped - power * 0.693359375f + power * 2.12194440e-4f;
    vf series = ((0.00139336479f * r + 0.00836915396f) * r + 0.0416664649f) * r + 0.166665052f;
    vf scale = (vf)(((vf_bits)rounded + 127) << 23);
    return vf_select(x < -87, vf_splat(0), scale * (((series * r + 0.5f) * r + 1) * r + 1));
}

/* log(x) for positive, normal, finite x: x = 2^e m with m near 1, and log m = 2 atanh(s). */
ALWAYS_INLINE vd vd_log(vd x) {
    static const double atanh_over_s[] = {1. / 19, 1. / 17, 1. / 15, 1. / 13, 1. / 11,
                                          1. / 9,  1. / 7,  1. / 5,  1. / 3,  1};
    const uint64_t root_half = UINT64_C(0x3fe6a09e667f3bcd), one = UINT64_C(0x3ff0000000000000);
    vd_bits shifted = (vd_bits)x + (one - root_half);
    vd exponent = (vd)((shifted >> 52) | (vd_bits)vd_splat(0x1p52)) - (0x1p52 + 1023);
    vd m = (vd)((shifted & ((UINT64_C(1) << 52) - 1)) + root_half);
    vd s = (m - 1) / (m + 1);
    return exponent * 0.6931471805599453 + 2 * s * vd_polynomial(s * s, atanh_over_s, 10);
}

/* The same in single precision. */
ALWAYS_INLINE vf vf_log(vf x) {
    const uint32_t root_half = 0x3f3504f3, one = 0x3f800000;
    vf_bits shifted = (vf_bits)x + (one - root_half);
    vf exponent = __builtin_convertvector((vf_mask)(shifted >> 23) - 127, vf);
    vf m = (vf)((shifted & ((1u << 23) - 1)) + root_half);
    vf s = (m - 1) / (m + 1), square = s * s;
    vf series = (((square * (2.f / 9) + 2.f / 7) * square + 2.f / 5) * square + 2.f / 3) * square;
    return exponent * 0.693147181f + s * (series + 2);
}

/* The standard normal distribution at a: T(a) = erfc(a / sqrt 2) / 2, T(-a), and the density. */
typedef struct {
    vd upper, lower, density;
} vd_normal;

/* Each to a relative 1e-12. The small tail is the density times Mills' ratio, which after
 * multiplying by |a| + 4 is nearly a polynomial in (|a| - 4) / (|a| + 4). */
ALWAYS_INLINE vd_normal vd_normal_at(vd a) {
    static const double scaled_mills_ratio[] = {
        -1.057004722275659e-07, -2.7333851348004866e-07, 5.671238838907006e-07,
        2.4091928671396637e-06, -1.5106300707701158e-06, -1.4732393120057022e-05,
        1.7718515660432038e-06, 8.804981882268409e-05,   -4.7774436412696195e-06,
        -0.0005792578659704117, 0.00033424361078726014,  0.0040878540301911015,
        -0.008722295142699283,  -0.018900450736532716,   0.15139176230161486,
        -0.4675409630023691,    0.9704095548679631,      -1.523770910819951,
        1.893219063308483};
    /* Beyond 25 the tail is below 1e-137. Stopping there keeps its products clear of subnormal
     * numbers, which are slow. */
    vd size = vd_min(vd_splat(25), vd_abs(a));
    vd density = 0.3989422804014327 * vd_exp(-0.5 * size * size);
    vd inverse = 1 / (size + 4);
    vd small = density * inverse * vd_polynomial((size - 4) * inverse, scaled_mills_ratio, 19);
    vd_mask negative = a < 0;
    return (vd_normal){vd_select(negative, 1 - small, small), vd_select(negative, small, 1 - small),
                       density};
}

#endif
