/* 3 x 3 convolution by Winograd's rules in 8 bits: a third of the products of direct sums.
 *
 * A tile is 4 frames by 2 bands, as 4 by 4 would nearly treble the squared error. Five tiles side
 * by side are a strip, whose every point is rounded with one scale and is the rows of one GEMM
 * tile. Each point of an output's filter has its own scale. */
#pragma once

#include "kernels/int8.h"
#include "kernels/quantised_weights.h"
#include "kernels/winograd.h"

enum { POINTS = STRIDE_1 * PAIR, SUM_POINT = 1 };
/* Models of 80 mel bands halve them down to ten. */
enum { STRIP_TILES = 5, STRIP_BANDS = 2 * STRIP_TILES, STRIP_INPUTS = STRIP_BANDS + 2 };

enum { FEW_STRIPS = 4, MAX_STRIPS = 16 }; /* in a block */

/* On fewer channels the transforms cost nearly all that the rules save. */
static bool suits_quantised_winograd(const vd_filter * f) {
    return f->method == VD_WINOGRAD_2D && f->geometry.stride.frames == 1 &&
           f->geometry.inputs >= 32;
}

static void pack_quantised_winograd(vd_filter * f, const float * weights, const rounding * r,
                                    vd_arena * keep, vd_arena * temporary, vd_escape * escape) {
    const vd_geometry g = vd_linear(f->geometry.inputs, f->geometry.outputs);
    float * packed = vd_alloc_zeros(keep, escape, POINTS * quantised_floats(&g) * sizeof(float));
    *f = (vd_filter){
        f->geometry, VD_QUANTISED_WINOGRAD, {packed, g.outputs, g.inputs, VD_INT8}, r->gains};
    float * transformed =
        vd_alloc(temporary, escape, (int64_t)g.outputs * g.inputs * sizeof(float));
    for (int point = 0; point < POINTS; point++, packed += quantised_floats(&g)) {
        transform_filter(f, weights, point, transformed);
        find_units(&g, transformed, (vec *)r->gains, r->units);
        round_matrix(&g, (vd_coefficients){transformed}, r, NULL, packed);
    }
}

typedef struct {
    float units[POINTS + LANES], origins[POINTS + LANES];
    float words[]; /* [point][tile] */
} rounded_strip;

INLINE int64_t strip_floats(const vd_geometry * g) {
    return vd_round_up(
        sizeof(rounded_strip) / sizeof(float) + POINTS * STRIP_TILES * pixel_words(g), LANES);
}

/* At first a strip's input bands, transformed along time, as [vector][point][band]. Later its sums,
 * transformed back along the bands, as [tile][point][band][output]. */
INLINE int64_t spare_floats(const vd_geometry * g) {
    return vd_max(STRIP_INPUTS * STRIDE_1 * 4 * pixel_words(g), STRIP_BANDS * STRIDE_1 * PANEL);
}

/* A tiling that counts strips as its tiles. */
INLINE tiling strips_of(const vd_conv_job * job) {
    tiling t = tiling_of(job);
    t.tiles /= t.band_tiles;
    t.tiles *= t.band_tiles = vd_ceil_div(t.band_tiles, STRIP_TILES);
    return t;
}

static vd_plan plan_quantised_winograd(vd_conv_job * job, int threads) {
    const vd_geometry * g = &job->filter.geometry;
    const tiling t = strips_of(job);
    const int64_t parts =
        job->out.clips * share_outputs(job, vd_ceil_div(t.tiles, FEW_STRIPS), threads);
    const int64_t needed = vd_ceil_div(t.tiles, MAX_STRIPS);
    job->blocks = vd_min(vd_round_up(needed, vd_ceil_div(threads, parts)), t.tiles);
    job->block = vd_ceil_div(t.tiles, job->blocks);
    return (vd_plan){parts * job->blocks, t.zeros + spare_floats(g) + job->block * strip_floats(g)};
}

#define EACH_POINT UNROLL for (int j = 0; j < PAIR; j++)
#define EACH_STRIP_TILE UNROLL for (int tile = 0; tile < STRIP_TILES; tile++)

/* Widens the ranges of one point in time by a vector of its bands. Of the four points across the
 * bands only the sum has a mean: the differences are rounded evenly around zero. */
INLINE void widen_ranges(const vec * bands, vec * highs, vec * low) {
    vec high[PAIR], least = *low, x[PAIR];
    EACH_POINT high[j] = highs[j];
    EACH_STRIP_TILE {
        to_points(PAIR, bands + 2 * tile, x);
        EACH_POINT high[j] =
            j == SUM_POINT ? (vec)larger(high[j], x[j]) : (vec)larger_magnitude(high[j], x[j]);
        least = smaller(least, x[SUM_POINT]);
    }
    EACH_POINT highs[j] = high[j];
    *low = least;
}

/* Transforms and rounds the bands from `first`, which may be padding, times the gains. */
static APART void round_strip(const vd_conv_job * job, const float * const * frames, int64_t first,
                              vec * spare, rounded_strip * to, lookahead * ahead) {
    const int64_t band_step = job->in.band_step, step = pixel_words(&job->filter.geometry);
    const uint64_t bands = job->in.bands;
    const float * from[STRIDE_1];
    UNROLL for (int i = 0; i < STRIDE_1; i++) from[i] = frames[i];
    vec highs[POINTS] = {0}, lows[STRIDE_1] = {0}, *along_time = spare;
    EACH_VECTOR(c, n, job->in.channels, {
        const vec gain = load(job->filter.gains + c, LANES);
        advance(ahead);
        for (int64_t band = 0; band < STRIP_INPUTS; band++) {
            vec d[MAX_POINTS] = {0}, v[MAX_POINTS];
            int64_t offset = (first + band) * band_step + c;
            OPAQUE(offset);
            if ((uint64_t)(first + band) < bands)
                UNROLL for (int i = 0; i < STRIDE_1; i++) d[i] = load(from[i] + offset, n) * gain;
            to_points(STRIDE_1, d, v);
            UNROLL for (int i = 0; i < STRIDE_1; i++) along_time[i * STRIP_INPUTS + band] = v[i];
        }
        advance(ahead);
        for (int i = 0; i < STRIDE_1; i++, along_time += STRIP_INPUTS)
            widen_ranges(along_time, highs + i * PAIR, lows + i);
    });
    float scales[POINTS + LANES], shifts[POINTS + LANES];
    UNROLL for (int i = 0; i < POINTS; i += ROWS_AT_ONCE) {
        vec depths[ROWS_AT_ONCE];
        UNROLL for (int j = 0; j < ROWS_AT_ONCE; j++) depths[j] =
            j % PAIR == SUM_POINT ? -lows[(i + j) / PAIR] : highs[i + j];
        const byte_scale b = spanning(largest_of_each(depths), largest_of_each(highs + i));
        store(to->units + i, b.unit, LANES), store(to->origins + i, b.origin, LANES);
        store(scales + i, b.scale, LANES), store(shifts + i, b.shift, LANES);
    }
    for (int64_t c = 0; c < 4 * step; c += LANES) {
        float * words = to->words + c / 4;
        advance(ahead);
        for (int i = 0; i < POINTS; i += PAIR, spare += STRIP_INPUTS) {
            vec x[STRIP_TILES][PAIR];
            EACH_STRIP_TILE to_points(PAIR, spare + 2 * tile, x[tile]);
            EACH_POINT {
                const vec scale = splat(scales[i + j]), shift = splat(shifts[i + j]);
                EACH_STRIP_TILE {
                    OPAQUE(words);
                    store_bytes(words, 0, madd(x[tile][j], scale, shift));
                    words += step;
                }
            }
        }
    }
}
#undef EACH_STRIP_TILE
#undef EACH_POINT

/* One GEMM tile at every point. */
typedef struct {
    const rounded_strip * in;
    const float * weights; /* the first point's panel */
    int64_t words, matrix_floats;
    int64_t next;   /* bytes from a panel to this tile's share of the next one */
    int64_t stride; /* bytes of that to prefetch for each word */
    vec * out;
    lookahead * ahead;
} point_products;

/* The four points across the bands become two outputs as they come, by the rule of from_points. The
 * adders are idle meanwhile. */
INLINE void add_point(const int point, vec m, vec * left, vec * right) {
    if (point == 0) *left = m;
    if (point == 1) *right = m;
    if (point == 2) *left += *right + m, *right -= m;
    if (point == 3) *right += m;
}

INLINE void multiply_points(const int vectors, point_products p) {
    const int rows = STRIP_TILES, width = vectors * LANES;
    int64_t starts[STRIP_TILES];
    UNROLL for (int i = 0; i < rows; i++) starts[i] = i * p.words;
    const float * in = p.in->words;
    for (int first = 0; first < POINTS; first += PAIR, p.out += 2 * vectors) {
        advance(p.ahead);
        UNROLL for (int k = 0; k < PAIR; k++, in += rows * p.words, p.weights += p.matrix_floats) {
            vec sums[STRIP_TILES][TILE_VECTORS];
            EACH_SUM sums[i][j] = splat(0);
            uintptr_t ahead = (uintptr_t)p.weights + p.next;
            add_products(rows, vectors, VD_INT8, sums, in, starts,
                         p.weights + header_rows(VD_INT8) * width, p.words, &ahead, p.stride);
            OPAQUE(p.out);
            UNROLL for (int j = 0; j < vectors; j++) {
                const vec unit = load(p.weights + j * LANES, LANES) * p.in->units[first + k];
                const vec origin =
                    load(p.weights + width + j * LANES, LANES) * p.in->origins[first + k] * unit;
                UNROLL for (int i = 0; i < rows; i++) {
                    vec * to = p.out + i * 2 * STRIDE_1 * vectors + j;
                    add_point(k, madd(__builtin_convertvector((ivec)sums[i][j], vec), unit, origin),
                              to, to + vectors);
                }
            }
        }
    }
}

static APART void multiply_strip(int64_t outputs, const point_products * p) {
    WITH_VECTORS(outputs, multiply_points(vectors, *p));
}

/* Makes the outputs of `part`, one panel's, from (frame, band). */
static APART void transform_strip(const vd_conv_job * part, int64_t clip, int64_t frame,
                                  int64_t band, const float * sums, lookahead * ahead) {
    const int64_t width = vd_round_up(part->out.channels, LANES),
                  end = vd_min(band + STRIP_BANDS, part->out.bands);
    for (; band < end && frame < part->out.frames;
         band += 2, sums += 2 * STRIDE_1 * width, advance(ahead))
        transform_output(STRIDE_1, SOLVED_PAIR, part, clip, frame, band, sums, width);
}

static void quantised_winograd_task(const vd_conv_job * job, int64_t index, float * scratch) {
    const vd_geometry g = vd_linear(job->filter.geometry.inputs, job->filter.geometry.outputs);
    const tiling t = strips_of(job);
    const span s = even_span(index, t.tiles, job->blocks),
               next = {s.clip, s.first + s.count, s.count};
    const int64_t height = quantised_height(&g), words = pixel_words(&g);
    const int64_t turns = 3 * vd_ceil_div(g.inputs, LANES) +
                          (STRIDE_1 + STRIP_TILES) * vd_ceil_div(job->out.channels, PANEL);
    lookahead ahead = look_past_tiles(job, &t, next, next, s.count * turns);
    float * spare = scratch + t.zeros;
#define ROUNDED(i) ((rounded_strip *)(spare + spare_floats(&g) + (i)*strip_floats(&g)))
    const float * frames[STRIDE_1] = {0};
    EACH_TILE(i) {
        if (!i || !column) find_frames(STRIDE_1, job, &t, s.clip, step, frames, scratch);
        round_strip(job, frames, column * STRIP_BANDS - job->filter.geometry.pad_before.bands,
                    (vec *)spare, ROUNDED(i), &ahead);
    }

    const int64_t stride = vd_min(LINE, PANEL * sizeof(float) / s.count + 1);
    for (int64_t first = 0; first < job->out.channels; first += PANEL) {
        const vd_conv_job part = part_of(*job, first, vd_min(first + PANEL, job->out.channels));
        const float * weights = job->filter.matrix.packed + part.filter.matrix.skip_before * height;
        EACH_TILE(i) {
            multiply_strip(part.out.channels,
                           &(point_products){ROUNDED(i), weights, words, quantised_floats(&g),
                                             height * PANEL * sizeof(float) + i * stride * words,
                                             stride, (vec *)spare, &ahead});
            transform_strip(&part, s.clip, first_frame(step, job->filter.geometry.dilation),
                            column * STRIP_BANDS, spare, &ahead);
        }
    }
#undef ROUNDED
}
