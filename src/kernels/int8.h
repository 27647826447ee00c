/* Rounding rows to bytes, each row with a scale of its own. */
#pragma once

#include "kernels/int16.h"

enum {
    ROWS_AT_ONCE = LANES < 8 ? LANES : 8,
    PIXELS_AT_ONCE = LANES < TILE_ROWS ? LANES : TILE_ROWS
};

/* x = unit * (byte + origin), in each lane. Zero is exact, as padding and ReLU make many. */
typedef struct {
    vec unit, origin;
    vec scale, shift; /* the byte is the lowest of x * scale + shift */
} byte_scale;

/* For values from -depths to heights, neither of which is negative. One step is spare, for rounding
 * the origin. */
INLINE byte_scale spanning(vec depths, vec heights) {
    const vec unit = (depths + heights + 1e-30f) * (1 / 254.f), scale = 1 / unit;
    const vec shift = madd(depths, scale, splat(0.5f + LOWEST_BYTE)) + ROUNDER;
    return (byte_scale){unit, ROUNDER - shift, scale, shift};
}

INLINE void store_bytes(float * words, int64_t channel, vec shifted) {
    *(bytes *)((char *)words + channel) = low_bytes(shifted);
}

INLINE vec largest_of_each(const vec rows[ROWS_AT_ONCE]) {
    return fold_each(LARGEST, rows, ROWS_AT_ONCE);
}

/* Writes each row's bytes, `step` words apart, and whole vectors of `units` and `origins`. The
 * values are x * by.scale, or if `rectified` relu(by(x)). The next rows lie `ahead` floats on. */
INLINE void to_int8(const bool rectified, const float * const rows[PIXELS_AT_ONCE], int64_t ahead,
                    int64_t depth, vd_affine by, float * words, int64_t step, float * units,
                    float * origins) {
#define EACH_ROW UNROLL for (int i = 0; i < PIXELS_AT_ONCE; i++)
#define INPUT                                                                                      \
    (rectified ? madd(load(rows[i] + c, n), load(by.scale + c, n), load(by.shift + c, n))          \
               : load(rows[i] + c, n) * load(by.scale + c, n))
    vec lows[ROWS_AT_ONCE] = {0}, highs[ROWS_AT_ONCE] = {0};
    EACH_VECTOR(
        c, n, depth, EACH_ROW {
            const vec x = INPUT;
            highs[i] = larger(highs[i], x);
            if (!rectified) lows[i] = smaller(lows[i], x);
        });
    EACH_ROW lows[i] = -lows[i];
    byte_scale b = spanning(rectified ? splat(0) : largest_of_each(lows), largest_of_each(highs));
    if (rectified) b.origin = splat(-LOWEST_BYTE), b.shift = splat(ROUNDER + LOWEST_BYTE);
    store(units, b.unit, LANES), store(origins, b.origin, LANES);
    EACH_VECTOR(c, n, depth, {
        vec x[PIXELS_AT_ONCE];
        EACH_ROW x[i] = rectified ? (vec)larger(INPUT, splat(0)) : INPUT;
        uintptr_t next = (c + ahead) * sizeof(float);
        OPAQUE(next);
        EACH_ROW __builtin_prefetch((const void *)((uintptr_t)rows[i] + next));
        float * to = words;
        OPAQUE(to);
        EACH_ROW store_bytes(
            to, c, madd(x[i], splat(b.scale[i]), rectified ? b.shift : splat(b.shift[i]))),
            to += step;
    });
#undef INPUT
#undef EACH_ROW
}
