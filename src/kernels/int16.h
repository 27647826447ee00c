/* Rounding rows to int16. Each row is padded with zeros to whole runs of 2 * LANES values, and a
 * word holds values i and i + LANES of a run.
 *
 * NEON multiplies int16 no faster than floats, but bytes four times as fast. With SPLIT_INT16 a row
 * is all its high bytes and then all its low ones, and three products of those take the place of
 * one. The fourth, of low by low, is no larger than the rounding.
 *
 * A CPU with SPARE_ADDERS can trade a product for two sums (Winograd, 1968):
 *     x0 w0 + x1 w1 = (x0 + w1) (x1 + w0) - x0 x1 - w0 w1,
 * where the last terms belong to one row each. In `paired` rows the last two of every three words
 * go that way, which keeps all units busy. In integers the result is exactly the same. */
#pragma once

#include "kernels/functions.h"

/* row[c...], or with an affine relu(affine(row))[c...]. */
INLINE vec load_through(vd_affine before, const float * row, int64_t c, int64_t n) {
    const vec x = load(row + c, n);
    if (!before.scale) return x;
    return larger(madd(x, load(before.scale + c, n), load(before.shift + c, n)), splat(0));
}

INLINE int64_t int16_words(int64_t depth) {
    return vd_ceil_div(depth, 2 * LANES) * LANES;
}

#if SPLIT_INT16
INLINE void to_int16_through(vd_affine before, const float * rows, int64_t step, int64_t count,
                             int64_t depth, bool paired, float * words, float * units,
                             float * terms) {
    (void)paired, (void)terms;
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

/* Of up to LANES rows. */
INLINE vec int16_units(vd_affine before, const float * rows, int64_t step, int64_t count,
                       int64_t depth, bool paired) {
    vec squares[LANES];
    UNROLL for (int i = 0; i < LANES; i++) squares[i] = splat(0);
    EACH_VECTOR(
        c, n, depth, const float * row = rows; OPAQUE(row); UNROLL for (int i = 0; i < LANES; i++) {
            const vec x = load_through(before, row, c, n);
            row += i + 1 < count ? step : 0;
            squares[i] = madd(x, x, squares[i]);
        });
    vec norms = fold_each(SUM, squares, LANES); /* squared */
    if (paired)                                 /* so that two values' sum fits too */
        norms = larger(norms, 4 * fold_each(LARGEST, squares, LANES));
    return root(norms + 1e-30f) * (1 / INT16_NORM);
}

/* Returns the products of the row's pairs, spread over the lanes. */
INLINE vec round_row(vd_affine before, const float * row, int64_t depth, vec scale,
                     const bool paired, float * words) {
#define PREVIOUS(lane) lane + LANES - 1
#define ENDS_PAIR(lane) -(lane % 3 == 2)
#define RUN_LATER(lane) (lane + LANES) % 3
#define SCALED(c, n) (uvec) madd(load_through(before, row, c, n), scale, splat(ROUNDER))
#define ROUND(left)                                                                                \
    const uvec high = (left) > LANES ? SCALED(c + LANES, (left)-LANES) << 16 : (uvec){0};          \
    const vec run = (vec)((SCALED(c, left) & 0xffff) | high);                                      \
    store(words, run, LANES);                                                                      \
    if (paired) pairs = dot16(pairs, (vec)((ivec)run & ends), SHUFFLE(last, run, PREVIOUS))
    vec pairs = splat(0), last = splat(0);
    ivec ends = {EACH_LANE(ENDS_PAIR)};
    int64_t c = 0;
    for (; c + 2 * LANES <= depth; c += 2 * LANES, words += LANES) {
        ROUND(2 * LANES);
        last = run, ends = SHUFFLE(ends, ends, RUN_LATER);
    }
    if (c < depth) {
        ROUND(depth - c);
    }
    return pairs;
#undef ROUND
#undef SCALED
#undef RUN_LATER
#undef ENDS_PAIR
#undef PREVIOUS
}

INLINE void to_int16_through(vd_affine before, const float * rows, int64_t step, int64_t count,
                             int64_t depth, const bool paired, float * words, float * units,
                             float * terms) {
    vec scales = splat(0), pairs[LANES];
    UNROLL for (int i = 0; i < LANES; i++) pairs[i] = splat(0);
    /* Units are found one group ahead, as their root and division take long. */
    for (int64_t next = 0; next < count + LANES; next += LANES) {
        const vec scale = scales;
        if (next < count) {
            const vec unit =
                count - next >= LANES
                    ? int16_units(before, rows + next * step, step, LANES, depth, paired)
                    : int16_units(before, rows + next * step, step, count - next, depth, paired);
            store(units + next, unit, LANES), scales = 1 / unit;
        }
        if (!next) continue;
        const int64_t first = next - LANES;
        for (int64_t i = 0; i < vd_min(LANES, count - first); i++, words += int16_words(depth))
            pairs[i] =
                round_row(before, rows + (first + i) * step, depth, splat(scale[i]), paired, words);
        if (paired) store(terms + first, (vec) - (uvec)fold_each(INTEGER_SUM, pairs, LANES), LANES);
    }
}
#endif

/* Writes the rows' words, to `units` what a 1 stands for in each, and if they are to be paired
 * their `terms`: what pairing adds to their products, negated. The last two take whole vectors. */
static void to_int16(vd_affine before, const float * rows, int64_t step, int64_t count,
                     int64_t depth, float * words, float * units, float * terms) {
    const bool paired = SPARE_ADDERS && terms;
    const vd_affine none = {0};
    /* Short rows are compiled apart, as their loops would cost as much as their arithmetic. */
#define THROUGH(before, depth, paired)                                                             \
    to_int16_through(before, rows, step, count, depth, paired, words, units, terms)
    if (before.scale)
        THROUGH(before, depth, paired);
    else if (paired && depth == 4 * LANES)
        THROUGH(none, 4 * LANES, true);
    else if (paired)
        THROUGH(none, depth, true);
    else if (depth == 2 * LANES)
        THROUGH(none, 2 * LANES, false);
    else if (depth == 4 * LANES)
        THROUGH(none, 4 * LANES, false);
    else
        THROUGH(none, depth, false);
#undef THROUGH
}
