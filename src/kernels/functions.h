/* Elementary functions on vectors, each accurate to a few float32 roundings. */
#pragma once

#include "kernels/simd.h"

/* Adding this rounds a float to an integer, which then stands in the sum's low bits. */
#define ROUNDER 0x1.8p23f

/* Coefficients from the highest power down. */
#define POLYNOMIAL(x, ...)                                                                         \
    polynomial(x, (const float[]){__VA_ARGS__}, VD_COUNT(((const float[]){__VA_ARGS__})))

INLINE vec polynomial(vec x, const float * coefficients, int count) {
    vec sum = splat(coefficients[0]);
    UNROLL for (int i = 1; i < count; i++) sum = madd(sum, x, splat(coefficients[i]));
    return sum;
}

INLINE vec clamp(vec x, float low, float high) {
    return smaller(larger(x, splat(low)), splat(high));
}

#ifndef fraction
#define within(x, bound) clamp(x, -(bound), bound)
#define FLOOR_BITS(x) ((x)-0.5f + ROUNDER) /* of a whole number, maybe the one before */
#define fraction(x) ((x) - (FLOOR_BITS(x) - ROUNDER))
#define times_power(v, x) (vec)((uvec)(v) + ((uvec)FLOOR_BITS(x) << 23))
#endif

/* e^x = 2^n e^r, with |r| <= ln(2) / 2. The clamp keeps later products from being denormal. */
INLINE vec exponential(vec x) {
    x = clamp(x, -60, 60);
    const vec rounded = madd(x, splat(1.44269504f), splat(ROUNDER)), n = rounded - ROUNDER;
    const vec r = madd(n, splat(-1.42860682e-6f), madd(n, splat(-0.693145752f), x));
    const vec series =
        POLYNOMIAL(r, 1 / 5040.f, 1 / 720.f, 1 / 120.f, 1 / 24.f, 1 / 6.f, .5f, 1, 1);
    return (vec)((uvec)series + ((uvec)rounded << 23));
}

/* e^(rate x) within 5e-6, in half the multiplications: 2^n 2^r, with 0 <= r < 1. */
INLINE vec rough_exponential(vec x, float rate) {
    x = within(x * (rate * 1.44269504f), 60);
    return times_power(
        POLYNOMIAL(fraction(x), 0.013426684f, 0.052242474f, 0.24128022f, 0.69304484f, 1), x);
}

INLINE vec exponential_at(const bool rough, vec x, float rate) {
    return rough ? rough_exponential(x, rate) : exponential(x * rate);
}

/* For normal x > 0: x = 2^n m with m in [sqrt(1/2), sqrt(2)), and ln m = 2 atanh((m-1) / (m+1)). */
INLINE vec logarithm(vec x) {
    const ivec n = ((ivec)x - (ivec)splat(0.70710678f)) >> 23;
    const vec m = (vec)((uvec)x - ((uvec)n << 23)), s = (m - 1) / (m + 1);
    return madd(__builtin_convertvector(n, vec), splat(0.69314718f),
                s * POLYNOMIAL(s * s, 2 / 9.f, 2 / 7.f, 2 / 5.f, 2 / 3.f, 2));
}

INLINE vec sigmoid(vec x) {
    return 1 / (1 + exponential(-x));
}

INLINE vec hyperbolic_tangent(vec x) {
    const vec e = exponential(x + x);
    return (e - 1) / (e + 1);
}

INLINE vec rough_tanh(vec x) {
    return 1 - 2 / (1 + rough_exponential(x, 2));
}

/* erfc is formula 7.1.26 of Abramowitz and Stegun, within 1.5e-7. */
INLINE vec gelu(vec x) {
    const vec z = magnitude(x) * 0.70710678f, t = 1 / madd(z, splat(0.3275911f), splat(1));
    const vec erfc =
        t * exponential(-z * z) *
        POLYNOMIAL(t, 1.061405429f, -1.453152027f, 1.421413741f, -0.284496736f, 0.254829592f);
    return madd(z * -0.70710678f, erfc, larger(x, splat(0)));
}

/* The logit of the normal distribution is close to an odd polynomial. */
INLINE vec rough_gelu(vec x) {
    const vec square = smaller(x * x, splat(50));
    return x / (1 + rough_exponential(x * POLYNOMIAL(square, -7.0303e-4f, 0.07401129f, 1.5950158f),
                                      -1));
}

INLINE vec selu(vec x) {
    const vec negative = exponential(smaller(x, splat(0))) - 1;
    return 1.05070099f * madd(negative, splat(1.67326324f), larger(x, splat(0)));
}

static void activate(float * row, int64_t count, vd_activation activation) {
#define APPLY(value)                                                                               \
    EACH_VECTOR(c, n, count, const vec x = load(row + c, n); store(row + c, value, n));            \
    return
    switch (activation.function) {
    case VD_IDENTITY: return;
    case VD_CLAMP: APPLY(clamp(x, 0, activation.parameter));
    case VD_LEAKY: APPLY(larger(x, x * activation.parameter));
    case VD_SIGMOID: APPLY(sigmoid(x));
    case VD_TANH: APPLY(activation.rough ? rough_tanh(x) : hyperbolic_tangent(x));
    case VD_SILU: APPLY(activation.rough ? x / (1 + rough_exponential(x, -1)) : x * sigmoid(x));
    case VD_GELU: APPLY(activation.rough ? rough_gelu(x) : gelu(x));
    case VD_GELU_TANH: APPLY(x * sigmoid(x * POLYNOMIAL(x * x, 0.0713548163f, 1.59576912f)));
    case VD_SELU: APPLY(selu(x));
    }
#undef APPLY
}
