/* The layout of packed weights, and the narrowing of rows to int16.
 *
 * The depth is cut into chunks and the outputs into panels, stored in the order of their use as
 * [chunk][panel][word][output]. A word is one float, or in a narrow matrix two int16: values i and
 * i + LANES of each run of 2 * LANES. A narrow panel starts with a row of scales. */
#pragma once

#include "kernels/functions.h"

enum { PANEL = TILE_VECTORS * LANES, MAX_CHUNK = 1024 };

/* Rows are scaled to this norm. With rounding it stays below 2^15, so every value fits an int16,
 * and by Cauchy-Schwarz every sum of products an int32. */
#define NARROW_NORM 32700.f

INLINE int64_t chunk_depth(int64_t depth) {
    return depth <= MAX_CHUNK ? depth
                              : vd_round_up(vd_ceil_div(depth, vd_ceil_div(depth, MAX_CHUNK)), 32);
}

INLINE int64_t words_in(int64_t depth, bool narrow) {
    return narrow ? vd_ceil_div(depth, 2 * LANES) * LANES : depth;
}

static int64_t packed_floats(const vd_matrix * m) {
    const int64_t chunks = vd_ceil_div(m->depth, chunk_depth(m->depth));
    return (words_in(m->depth, m->narrow) + m->narrow * chunks) * vd_round_up(m->outputs, LANES);
}

/* Narrowing a row must cost less than its products save. */
INLINE bool worth_narrowing(int64_t outputs, int64_t depth) {
    return outputs >= 2 * LANES && depth >= 2 * LANES && outputs * depth >= 8 * LANES * LANES;
}

/* row[c...], or with an affine relu(affine(row))[c...]. */
INLINE vec load_through(vd_affine before, const float * row, int64_t c, int64_t n) {
    const vec x = load(row + c, n);
    if (!before.scale) return x;
    return larger(madd(x, load(before.scale + c, n), load(before.shift + c, n)), splat(0));
}

/* Writes words_in(depth) words for each row, and to `units` (whole vectors) what a 1 stands for. */
INLINE void narrow_through(vd_affine before, const float * rows, int64_t step, int64_t count,
                           int64_t depth, float * words, float * units) {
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
        const vec unit = root(sum_each(squares) + 1e-30f) * (1 / NARROW_NORM), scales = 1 / unit;
        store(units + first, unit, LANES);

        for (int64_t i = 0; i < group; i++) {
            const float * row = rows + (first + i) * step;
            const vec scale = splat(scales[i]);
#define NARROW(left)                                                                               \
    const vec second =                                                                             \
        (left) > LANES ? load_through(before, row, c + LANES, (left)-LANES) : splat(0);            \
    const uvec low = (uvec)madd(load_through(before, row, c, left), scale, splat(ROUNDER));        \
    const uvec high = (uvec)madd(second, scale, splat(ROUNDER));                                   \
    store(words, (vec)((low & 0xffff) | high << 16), LANES);                                       \
    words += LANES
            int64_t c = 0;
            for (; c + 2 * LANES <= depth; c += 2 * LANES) {
                NARROW(2 * LANES);
            }
            if (c < depth) {
                NARROW(depth - c);
            }
#undef NARROW
        }
    }
}

static void narrow_rows(vd_affine before, const float * rows, int64_t step, int64_t count,
                        int64_t depth, float * words, float * units) {
    if (before.scale)
        narrow_through(before, rows, step, count, depth, words, units);
    else
        narrow_through((vd_affine){0}, rows, step, count, depth, words, units);
}

/* Transposes up to LANES rows into one vector's columns of a panel that is `width` wide. */
static void pack_columns(const float * rows, int64_t step, int64_t count, int64_t words,
                         float * panel, int64_t width) {
    EACH_VECTOR(word, n, words, {
        vec block[LANES];
        UNROLL for (int i = 0; i < LANES; i++) block[i] =
            i < count ? load(rows + i * step + word, n) : splat(0);
        transpose(block);
        UNROLL for (int i = 0; i < LANES; i++) if (i < n)
            store(panel + (word + i) * width, block[i], LANES);
    });
}

/* From weights [outputs][depth] whose rows are `step` apart, or if `transposed`,
 * from [depth][outputs]. */
static void pack(const vd_matrix * m, const float * weights, int64_t step, bool transposed) {
    float * panel = m->packed;
    const int64_t chunk = chunk_depth(m->depth);
    for (int64_t k = 0; k < m->depth; k += chunk) {
        const int64_t depth = vd_min(chunk, m->depth - k), words = words_in(depth, m->narrow);
        for (int64_t first = 0; first < m->outputs; first += PANEL) {
            const int64_t width = vd_min(PANEL, vd_round_up(m->outputs - first, LANES));
            for (int64_t column = 0; column < width; column += LANES) {
                const int64_t output = first + column, count = vd_min(LANES, m->outputs - output);
                float columns[LANES * MAX_CHUNK], narrowed[LANES * MAX_CHUNK / 2];
                const float * rows = transposed ? columns : weights + output * step + k;
                if (transposed) {
                    for (int64_t i = 0; i < depth; i += LANES)
                        pack_columns(weights + (k + i) * step + output, step,
                                     vd_min(LANES, depth - i), count, columns + i, MAX_CHUNK);
                }
                const int64_t row_step = transposed ? MAX_CHUNK : step;
                if (m->narrow) {
                    narrow_rows((vd_affine){0}, rows, row_step, count, depth, narrowed,
                                panel + column);
                    pack_columns(narrowed, words, count, words, panel + width + column, width);
                } else {
                    pack_columns(rows, row_step, count, words, panel + column, width);
                }
            }
            panel += (words + m->narrow) * width;
        }
    }
}

/* Room for `count` matrices of one shape, one after the other. */
static vd_matrix new_matrices(int64_t count, int64_t outputs, int64_t depth, bool narrow,
                              vd_arena * keep, vd_escape * escape) {
    vd_matrix m = {NULL, outputs, depth, narrow && worth_narrowing(outputs, depth)};
    m.packed = vd_alloc(keep, escape, count * packed_floats(&m) * sizeof(float));
    return m;
}

static vd_matrix pack_matrix(int64_t outputs, int64_t depth, const float * weights, bool narrow,
                             vd_arena * keep, vd_escape * escape) {
    const vd_matrix m = new_matrices(1, outputs, depth, narrow, keep, escape);
    pack(&m, weights, depth, false);
    return m;
}
