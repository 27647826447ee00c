/* Rounding rows to int16. Each row is padded with zeros to whole runs of 2 * LANES values, and a
 * word holds values i and i + LANES of a run.
 *
 * NEON multiplies int16 no faster than floats, but bytes four times as fast. With SPLIT_INT16 a row
 * is all its high bytes and then all its low ones, and three products of those take the place of
 * one. The fourth, of low by low, is no larger than the rounding.
 *
 * A CPU with SPARE_ADDERS can trade a product for two sums (Winograd, 1968):
 *     x0 w0 + x1 w1 = (x0 + w1) (x1 + w0) - x0 x1 - w0 w1,
 * where the last terms belong to one row each. In `paired` rows the first two of every three words
 * go that way, which keeps all units busy. In integers the result is exactly the same. */
#pragma once

#include "kernels/functions.h"

/* row[c...], or with an affine relu(affine(row))[c...]. */
INLINE vec load_through(vd_affine before, const float * row, int64_t c, int64_t n) {
    const vec x = load(row + c, n);
    if (!before.scale) return x;
    return larger(madd(x, load(before.scale + c, n), load(before.shift + c, n)), splat(0));
}

#if SPLIT_INT16
INLINE void to_int16_through(vd_affine before, const float * rows, int64_t step, int64_t count,
                             int64_t depth, bool paired, float * words, float * units) {
    (void)paired;
    const int64_t padded = vd_round_up(depth, 2 * LANES);
    store(units + (count - 1) / LANES * LANES, splat(0), LANES);
    for (int64_t i = 0; i < count; i++, rows += step, words += padded / 2) {
        vec peaks = splat(1e-30f);
        EACH_VECTOR(c, n, depth,
                    peaks = larger(peaks, magnitude(load_through(before, rows, c, n))));
        units[i] = largest_lane(peaks) * (1.f / 127); /* of a high byte */
        const vec scale = splat(256 / units[i]);
        bytes *highs = (bytes *)words, *lows = highs + padded / LANES;
        highs[padded / LANES - 1] = lows[padded / LANES - 1] = (bytes){0};
        EACH_VECTOR(c, n, depth, {
            const uvec whole = (uvec)madd(load_through(before, rows, c, n), scale, splat(ROUNDER));
            *highs++ = low_bytes((whole + 128) >> 8); /* the low byte is signed too */
            *lows++ = low_bytes(whole);
        });
    }
}
#else
/* Rows are scaled to this norm. With rounding it stays below 2^15, so every value fits an int16,
 * and by Cauchy-Schwarz every sum of products an int32. */
#define INT16_NORM 32700.f

INLINE void to_int16_through(vd_affine before, const float * rows, int64_t step, int64_t count,
                             int64_t depth, bool paired, float * words, float * units) {
    for (int64_t first = 0; first < count; first += LANES) {
        const int64_t group = vd_min(LANES, count - first);
        vec squares[LANES];
        UNROLL for (int i = 0; i < LANES; i++) squares[i] = splat(0);
        EACH_VECTOR(
            c, n, depth, const float * row = rows + first * step; OPAQUE(row);
            UNROLL for (int i = 0; i < LANES; i++) {
                const vec x = load_through(before, row, c, n);
                row += i + 1 < group ? step : 0;
                squares[i] = madd(x, x, squares[i]);
            });
        vec norms = fold_each(SUM, squares, LANES); /* squared */
        if (paired)
            norms = larger(norms, 4 * fold_each(LARGEST, squares,
                                                LANES)); /* so that two values' sum fits too */
        const vec unit = root(norms + 1e-30f) * (1 / INT16_NORM), scales = 1 / unit;
        store(units + first, unit, LANES);

        for (int64_t i = 0; i < group; i++) {
            const float * row = rows + (first + i) * step;
            const vec scale = splat(scales[i]);
#define ROUND(left)                                                                                \
    const vec second =                                                                             \
        (left) > LANES ? load_through(before, row, c + LANES, (left)-LANES) : splat(0);            \
    const uvec low = (uvec)madd(load_through(before, row, c, left), scale, splat(ROUNDER));        \
    const uvec high = (uvec)madd(second, scale, splat(ROUNDER));                                   \
    store(words, (vec)((low & 0xffff) | high << 16), LANES);                                       \
    words += LANES
            int64_t c = 0;
            for (; c + 2 * LANES <= depth; c += 2 * LANES) {
                ROUND(2 * LANES);
            }
            if (c < depth) {
                ROUND(depth - c);
            }
#undef ROUND
        }
    }
}
#endif

/* What pairing adds to each row's products, negated. */
static void pair_terms(const float * rows, int64_t count, int64_t words, float * terms) {
    enum { RUN = (LANES - 1) / 3 * 3 };
#define IS_FIRST(lane) -(lane % 3 == 0)
    const int64_t end = words / 3 * 3;
    for (int64_t first = 0; first < count; first += LANES) {
        vec sums[LANES] = {0};
        for (int64_t k = 0; k < end; k += RUN) {
            const int64_t n = vd_min(RUN, end - k);
            const float * row = rows + first * words + k;
            OPAQUE(row);
            UNROLL for (int i = 0; i < LANES; i++) {
                sums[i] =
                    dot16(sums[i], (vec)((ivec)load_part(row, n) & (ivec){EACH_LANE(IS_FIRST)}),
                          load_part(row + 1, n - 1));
                row += first + i + 1 < count ? words : 0;
            }
        }
        store(terms + first, (vec) - (uvec)fold_each(INTEGER_SUM, sums, LANES), LANES);
    }
#undef IS_FIRST
}

INLINE int64_t int16_words(int64_t depth) {
    return vd_ceil_div(depth, 2 * LANES) * LANES;
}

/* Writes the rows' words, to `units` what a 1 stands for in each, and if they are to be paired
 * their `terms`. The last two take whole vectors. */
static void to_int16(vd_affine before, const float * rows, int64_t step, int64_t count,
                     int64_t depth, float * words, float * units, float * terms) {
    const bool paired = SPARE_ADDERS && terms;
    if (before.scale)
        to_int16_through(before, rows, step, count, depth, paired, words, units);
    else
        to_int16_through((vd_affine){0}, rows, step, count, depth, paired, words, units);
    if (paired) pair_terms(words, count, int16_words(depth), terms);
}
