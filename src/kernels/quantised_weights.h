/* Which filters get 8-bit weights, and their rounding. It causes most of the error of VD_INT8, and
 * has no audio to go by.
 *
 * The matrix is one chunk, whose words are four channels of one tap, with zeros up to a whole
 * vector of channels. A panel starts with a row of scales and a row of the sums of its integers. */
#pragma once

#include "kernels/matrix.h"

enum { MIN_QUANTISED_DEPTH = 64, MAX_QUANTISED_DEPTH = 8192, LARGEST_WEIGHT = 127 };

/* An output's largest weight, over its root mean square, sets its relative error: 1.4% at this. */
#define MAX_CREST 6

INLINE int64_t pixel_words(const vd_geometry * g) {
    return vd_round_up(g->inputs, LANES) / 4;
}

INLINE int64_t taps_of(const vd_geometry * g) {
    return g->kernel.bands * g->kernel.frames;
}

static bool suits_quantised(const vd_filter * f) {
    const vd_geometry * g = &f->geometry;
    if (g->sensitive) return false;
    /* Winograd's rules do not survive 8 bits, and at 16 they beat direct sums on many channels. */
    if (f->method == VD_WINOGRAD_2D && g->stride.frames == 1 && g->inputs >= 64) return false;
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
        EACH_WEIGHT(output, peaks = larger(peaks, magnitude(w)));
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
        EACH_WEIGHT(output, const vec x = w / gains[c / LANES]; peaks = larger(peaks, magnitude(x));
                    squares = madd(x, x, squares));
        const float peak = largest_lane(peaks);
        units[output] = peak / LARGEST_WEIGHT;
        if (peak > 1e-18f) crests += peak * peak / sum_lanes(squares) * vd_filter_depth(g);
    }
    return sqrtf(crests / g->outputs);
}
#undef EACH_WEIGHT

/* Fills one vector's columns of a panel from weights [taps][inputs], an output in each lane.
 *
 * Neighbouring taps see similar inputs, and after a ReLU all channels have a positive mean, which
 * no pooling removes. So each rounding makes up for a part of the error so far, of its channel and
 * of all: that leaves a third of the squared error of rounding to the nearest. */
static void round_weights(const vd_filter * f, const vec * weights, vec unit, vec * panel,
                          int64_t width) {
    const int64_t inputs = f->geometry.inputs, taps = taps_of(&f->geometry),
                  words = pixel_words(&f->geometry);
    vec sum = splat(0), all_error = splat(0);
    for (int64_t c = 0; c < inputs; c++) {
        const vec scale = 1 / (unit * f->gains[c]);
        vec error = splat(0);
        for (int64_t tap = 0; tap < taps; tap++) {
            const vec w = weights[tap * inputs + c] * scale;
            const vec shifted =
                clamp(w + 0.6f * error + 0.08f * all_error, -LARGEST_WEIGHT, LARGEST_WEIGHT) +
                ROUNDER;
            const vec whole = shifted - ROUNDER;
            error += w - whole, all_error += w - whole, sum += whole;
            vec * word = panel + (header_rows(VD_INT8) + tap * words + c / 4) * width;
            *word = (vec)((uvec)*word | ((uvec)shifted & 0xff) << (int)(c % 4 * 8));
        }
    }
    panel[0] = unit, panel[width] = sum;
}

/* Returns false for a filter that would gain nothing from 8 bits, or suffer. */
static bool pack_quantised(vd_filter * f, const float * weights, vd_arena * keep,
                           vd_arena * temporary, vd_escape * escape) {
    if (!suits_quantised(f)) return false;
    const vd_geometry * g = &f->geometry;
    const int64_t depth = vd_filter_depth(g), padded = vd_round_up(g->outputs, LANES),
                  height = header_rows(VD_INT8) + taps_of(g) * pixel_words(g);
    vec * gains = vd_alloc(keep, escape, vd_ceil_div(g->inputs, LANES) * sizeof(vec));
    float * units = vd_alloc(temporary, escape, padded * sizeof(float));
    for (int64_t output = g->outputs; output < padded; output++) units[output] = 1;
    find_gains(g, weights, gains);
    if (!(find_units(g, weights, gains, units) <= MAX_CREST)) return false;

    float * packed = vd_alloc_zeros(keep, escape, height * padded * sizeof(float));
    *f = (vd_filter){*g, VD_QUANTISED, {packed, g->outputs, depth, VD_INT8}, (float *)gains};
    vec * columns = vd_alloc(temporary, escape, depth * sizeof(vec));
    for (int64_t output = 0; output < g->outputs; output += LANES) {
        const int64_t first = output / PANEL * PANEL;
        pack_columns(weights + output * depth, depth, vd_min(LANES, g->outputs - output), depth,
                     (float *)columns, LANES);
        round_weights(f, columns, load(units + output, LANES),
                      (vec *)(packed + first * height + output - first),
                      vd_min(PANEL, padded - first) / LANES);
    }
    return true;
}
