/* The layout of packed weights.
 *
 * The depth is cut into chunks and the outputs into panels, stored in the order of their use as
 * [chunk][panel][word][output]. A word is one float, or at VD_FAST two int16's worth of int16.h's
 * rows, and then a panel starts with a row of scales and one of pairing terms. quantised_weights.h
 * has the layout at VD_INT8. */
#pragma once

#include "kernels/int16.h"

enum { PANEL = TILE_VECTORS * LANES, MAX_CHUNK = 1024 };
enum { PAIRED_VECTORS = 2 }; /* pairing needs more registers for its operands */

INLINE int64_t panel_width(const vd_matrix * m) {
    return m->paired ? PAIRED_VECTORS * LANES : PANEL;
}

INLINE int64_t chunk_depth(int64_t depth) {
    return depth <= MAX_CHUNK ? depth
                              : vd_round_up(vd_ceil_div(depth, vd_ceil_div(depth, MAX_CHUNK)), 32);
}

INLINE int64_t words_in(int64_t depth, vd_precision precision) {
    return precision == VD_FAST ? int16_words(depth) : depth;
}

/* The rows of a panel that come before its words. */
INLINE int header_rows(vd_precision precision) {
    return precision == VD_EXACT ? 0 : 2;
}

static int64_t packed_floats(const vd_matrix * m) {
    const int64_t chunks = vd_ceil_div(m->depth, chunk_depth(m->depth));
    return (words_in(m->depth, m->precision) + header_rows(m->precision) * chunks) *
           vd_round_up(m->outputs, LANES);
}

/* Of float32 or int16, without its memory. Rounding a row must cost less than its products save. */
INLINE vd_matrix matrix_of(int64_t outputs, int64_t depth, vd_precision precision) {
    const bool pays = outputs >= (SPLIT_INT16 ? 64 : 2 * LANES) && depth >= 2 * LANES;
    if (precision == VD_EXACT || !pays) return (vd_matrix){NULL, outputs, depth, VD_EXACT};
    return (vd_matrix){NULL, outputs, depth, VD_FAST,
                       SPARE_ADDERS && outputs > 3 * LANES && depth >= 4 * LANES};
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
        const int64_t depth = vd_min(chunk, m->depth - k), words = words_in(depth, m->precision);
        for (int64_t first = 0; first < m->outputs; first += panel_width(m)) {
            const int64_t width = vd_min(panel_width(m), vd_round_up(m->outputs - first, LANES));
            for (int64_t column = 0; column < width; column += LANES) {
                const int64_t output = first + column, count = vd_min(LANES, m->outputs - output);
                float columns[LANES * MAX_CHUNK], rounded[LANES * MAX_CHUNK / 2];
                const float * rows = transposed ? columns : weights + output * step + k;
                if (transposed) {
                    for (int64_t i = 0; i < depth; i += LANES)
                        pack_columns(weights + (k + i) * step + output, step,
                                     vd_min(LANES, depth - i), count, columns + i, MAX_CHUNK);
                }
                const int64_t row_step = transposed ? MAX_CHUNK : step;
                if (m->precision == VD_FAST) {
                    to_int16((vd_affine){0}, rows, row_step, count, depth, rounded, panel + column,
                             m->paired ? panel + width + column : NULL);
                    pack_columns(rounded, words, count, words, panel + 2 * width + column, width);
                } else {
                    pack_columns(rows, row_step, count, words, panel + column, width);
                }
            }
            panel += (words + header_rows(m->precision)) * width;
        }
    }
}

/* Room for `count` matrices of one shape, one after the other. */
static vd_matrix new_matrices(int64_t count, int64_t outputs, int64_t depth, vd_precision precision,
                              vd_arena * keep, vd_escape * escape) {
    vd_matrix m = matrix_of(outputs, depth, precision);
    m.packed = vd_alloc(keep, escape, count * packed_floats(&m) * sizeof(float));
    return m;
}
