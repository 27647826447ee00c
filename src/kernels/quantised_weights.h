/* Which filters get 8-bit weights, and their rounding. It causes most of the error of VD_INT8, and
 * has no audio to go by.
 *
 * The matrix is one chunk, whose words are four channels of one tap, with zeros up to a whole
 * vector of channels. A panel starts with a row of scales and a row of the sums of its integers. */
#pragma once

#include "kernels/gemm.h"

enum { MIN_QUANTISED_DEPTH = 64, MAX_QUANTISED_DEPTH = 8192, LARGEST_WEIGHT = 127 };

/* An output's largest weight, over its root mean square, sets its relative error: 1.5% at this. */
#define MAX_CREST 6.5f

INLINE int64_t pixel_words(const vd_geometry * g) {
    return vd_round_up(g->inputs, LANES) / 4;
}

INLINE int64_t taps_of(const vd_geometry * g) {
    return g->kernel.bands * g->kernel.frames;
}

static bool suits_quantised(const vd_geometry * g) {
    if (g->sensitive) return false;
    /* Strides along time alone shorten a waveform's features, whose level no one scale can span. */
    if (g->stride.frames > 1 && g->kernel.bands == 1 && taps_of(g) > 1) return false;
    if (taps_of(g) == 1 && (g->pad_before.bands || g->pad_before.frames)) return false;
    return g->groups == 1 && g->inputs >= 16 && g->outputs >= 16 &&
           vd_filter_depth(g) >= MIN_QUANTISED_DEPTH && vd_filter_depth(g) <= MAX_QUANTISED_DEPTH;
}

/* Runs the statements with `w`, each vector of one output's weights, from the channel `c`. */
#define EACH_WEIGHT(output, ...)                                                                   \
    for (int64_t tap = 0; tap < taps_of(g); tap++)                                                 \
    EACH_VECTOR(c, n, g->inputs,                                                                   \
                const vec w = load(weights + ((output)*taps_of(g) + tap) * g->inputs + c, n);      \
                __VA_ARGS__)

/* A channel whose weights are small for every output would use few of the 8 bits. Its weights are
 * divided by a gain below 1, and its inputs multiplied by it. */
static void find_gains(const vd_geometry * g, const float * weights, vec * gains) {
    for (int64_t c = 0; c < g->inputs; c += LANES) gains[c / LANES] = splat(1e-3f);
    for (int64_t output = 0; output < g->outputs; output++) {
        vec peaks = splat(1e-30f);
        EACH_WEIGHT(output, peaks = larger_magnitude(peaks, w));
        const float scale = 1 / largest_lane(peaks);
        EACH_WEIGHT(output, gains[c / LANES] = larger(gains[c / LANES], magnitude(w) * scale));
    }
}

/* What a 1 stands for in each output. Returns the root mean square of their crests. */
static float find_units(const vd_geometry * g, const float * weights, const vec * gains,
                        float * units) {
    float crests = 0;
    for (int64_t output = 0; output < g->outputs; output++) {
        vec peaks = splat(1e-18f), squares = splat(1e-36f);
        EACH_WEIGHT(output, const vec x = w / gains[c / LANES]; peaks = larger_magnitude(peaks, x);
                    squares = madd(x, x, squares));
        const float peak = largest_lane(peaks);
        units[output] = peak / LARGEST_WEIGHT;
        if (peak > 1e-18f) crests += peak * peak / sum_lanes(squares) * vd_filter_depth(g);
    }
    return sqrtf(crests / g->outputs);
}
#undef EACH_WEIGHT

/* The mean of each input, if it is a normal variable behind a ReLU. `norm` is a `before`. */
static void expect_means(const float * norm, int64_t inputs, vec * means) {
    EACH_VECTOR(c, n, inputs, {
        const vec deviation = magnitude(load(norm + 2 * inputs + c, n)) + 1e-15f;
        const vec z = load(norm + 3 * inputs + c, n) / deviation;
        means[c / LANES] =
            deviation * madd(exponential(-0.5f * z * z), splat(0.39894228f), gelu(z));
    });
}

/* Fills a panel from weights [taps][inputs][vectors], an output in each lane. Gives what the
 * rounding takes from the outputs, if the inputs have these `means`.
 *
 * Neighbouring taps see similar inputs, and after a ReLU all channels have a positive mean, which
 * no pooling removes. So each rounding makes up for a part of the error so far, of its channel and
 * of all: that leaves a third of the squared error of rounding to the nearest. */
INLINE void round_panel(const int vectors, const vd_geometry * g, const vec * weights,
                        const vec * units, const float * gains, const float * means, vec * panel,
                        vec * lost) {
#define EACH_COLUMN UNROLL for (int j = 0; j < vectors; j++)
    const int64_t taps = taps_of(g), words = pixel_words(g);
    vec sum[TILE_VECTORS] = {0}, all_error[TILE_VECTORS] = {0};
    for (int64_t c = 0; c < g->inputs; c++) {
        vec scale[TILE_VECTORS], error[TILE_VECTORS] = {0};
        EACH_COLUMN scale[j] = 1 / (units[j] * gains[c]);
        for (int64_t tap = 0; tap < taps; tap++) EACH_COLUMN {
                const vec w = weights[(tap * g->inputs + c) * vectors + j] * scale[j];
                const vec shifted = clamp(w + 0.6f * error[j] + 0.08f * all_error[j],
                                          -LARGEST_WEIGHT, LARGEST_WEIGHT) +
                                    ROUNDER;
                const vec whole = shifted - ROUNDER;
                error[j] += w - whole, all_error[j] += w - whole, sum[j] += whole;
                vec * word = panel + (header_rows(VD_INT8) + tap * words + c / 4) * vectors + j;
                *word = (vec)((uvec)*word | ((uvec)shifted & 0xff) << (int)(c % 4 * 8));
            }
        if (means) EACH_COLUMN lost[j] += error[j] * (means[c] * gains[c]);
    }
    EACH_COLUMN panel[j] = units[j], panel[vectors + j] = sum[j], lost[j] *= units[j];
#undef EACH_COLUMN
}

INLINE int64_t quantised_height(const vd_geometry * g) {
    return header_rows(VD_INT8) + taps_of(g) * pixel_words(g);
}

INLINE int64_t quantised_floats(const vd_geometry * g) {
    return quantised_height(g) * vd_round_up(g->outputs, LANES);
}

/* What rounding a filter needs beside its weights. */
typedef struct {
    float *gains, *units;
    vec * columns;
} rounding;

/* Returns false for a filter that would gain nothing from 8 bits, or suffer. */
static bool plan_rounding(const vd_geometry * g, const float * weights, rounding * r,
                          vd_arena * keep, vd_arena * temporary, vd_escape * escape) {
    if (!suits_quantised(g)) return false;
    const int64_t padded = vd_round_up(g->outputs, LANES);
    *r = (rounding){vd_alloc(keep, escape, vd_round_up(g->inputs, LANES) * sizeof(float)),
                    vd_alloc(temporary, escape, padded * sizeof(float)),
                    vd_alloc(temporary, escape, vd_filter_depth(g) * PANEL * sizeof(float))};
    for (int64_t output = g->outputs; output < padded; output++) r->units[output] = 1;
    find_gains(g, weights, (vec *)r->gains);
    return find_units(g, weights, (vec *)r->gains, r->units) <= MAX_CREST;
}

/* To `packed`, which holds zeros. With `means`, the bias makes up for their share of the error. */
static void round_matrix(const vd_geometry * g, vd_coefficients from, const rounding * r,
                         const float * means, float * packed) {
    const int64_t depth = vd_filter_depth(g);
    for (int64_t first = 0; first < g->outputs; first += PANEL) {
        const int64_t count = vd_min(PANEL, g->outputs - first);
        EACH_VECTOR(i, n, count,
                    pack_columns(from.weights + (first + i) * depth, depth, n, depth,
                                 (float *)r->columns + i, vd_round_up(count, LANES)));
        vec lost[TILE_VECTORS] = {0};
        WITH_VECTORS(count,
                     round_panel(vectors, g, r->columns, (const vec *)(r->units + first), r->gains,
                                 means, (vec *)(packed + first * quantised_height(g)), lost));
        if (means)
            EACH_VECTOR(
                i, n, count,
                store(from.bias + first + i, load(from.bias + first + i, n) + lost[i / LANES], n));
    }
}

static void pack_quantised(vd_filter * f, vd_coefficients from, const rounding * r, vd_arena * keep,
                           vd_arena * temporary, vd_escape * escape) {
    const vd_geometry * g = &f->geometry;
    float * packed = vd_alloc_zeros(keep, escape, quantised_floats(g) * sizeof(float));
    *f = (vd_filter){*g, VD_QUANTISED, {packed, g->outputs, vd_filter_depth(g), VD_INT8}, r->gains};
    vec * means = NULL;
    if (from.before) {
        means = vd_alloc(temporary, escape, vd_ceil_div(g->inputs, LANES) * sizeof(vec));
        expect_means(from.before, g->inputs, means);
        /* The gains are positive, so they can go before the ReLU. */
        for (int64_t c = 0; c < g->inputs; c++)
            from.before[c] *= r->gains[c], from.before[g->inputs + c] *= r->gains[c];
    }
    round_matrix(g, from, r, (float *)means, packed);
}
