/* 3 x 3 convolution by Winograd's rules in 8 bits: a third of the products of direct sums.
 *
 * A tile is 4 frames by 2 bands, as 4 by 4 would nearly treble the squared error. Each point of a
 * tile is rounded with a scale of its own, and so is each point of an output's filter. The sums of
 * one GEMM tile are transformed while they are still in the nearest cache. */
#pragma once

#include "kernels/int8.h"
#include "kernels/quantised_weights.h"
#include "kernels/winograd.h"

enum { POINTS = STRIDE_1 * PAIR, POINT_ORIGIN = -LOWEST_BYTE - 128 };

/* On fewer channels the transforms cost nearly all that the rules save. */
static bool suits_quantised_winograd(const vd_filter * f) {
    return f->method == VD_WINOGRAD_2D && f->geometry.stride.frames == 1 &&
           f->geometry.inputs >= 64;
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

/* A task's scratch memory, after a tiling's zeros. */
typedef struct {
    /* At first some input bands, transformed along time, as [band][vector][point]. Later the
     * sums of a GEMM tile, as [tile][point][output]. */
    float * floats;
    float *units, *scales, *words; /* [tile][point] */
    int64_t size;
} point_memory;

/* So many tiles' bands fit in the nearest cache. */
INLINE int64_t tiles_at_once(const vd_geometry * g) {
    return vd_max(2, 320 / g->inputs);
}

INLINE point_memory point_memory_of(const vd_conv_job * job, const tiling * t, float * scratch) {
    const vd_geometry * g = &job->filter.geometry;
    const int64_t bands = (2 * tiles_at_once(g) + 2) * STRIDE_1 * 4 * pixel_words(g);
    const int64_t units = t->zeros + vd_max(bands, TILE_ROWS * POINTS * PANEL),
                  list = vd_round_up(job->block * POINTS, LANES) + LANES;
    if (!scratch)
        return (point_memory){.size = units + 2 * list + job->block * POINTS * pixel_words(g)};
    return (point_memory){scratch + t->zeros, scratch + units, scratch + units + list,
                          scratch + units + 2 * list};
}

static vd_plan plan_quantised_winograd(vd_conv_job * job, int threads) {
    const tiling t = tiling_of(job);
    const int64_t tasks = split_products(job, t.tiles, MAX_TILES, threads);
    return (vd_plan){tasks, point_memory_of(job, &t, NULL).size};
}

/* The bands from `band`, which may be padding, times the gains. */
static APART void transform_bands(const vd_conv_job * job, const float * const * frames,
                                  int64_t band, int64_t count, float * to) {
    const int64_t channels = job->in.channels, depth = vd_round_up(channels, LANES),
                  band_step = job->in.band_step;
    const uint64_t bands = job->in.bands;
    const float *gains = job->filter.gains, *from[STRIDE_1];
    UNROLL for (int i = 0; i < STRIDE_1; i++) from[i] = frames[i];
    for (const int64_t end = band + count; band < end; band++, to += STRIDE_1 * depth)
        EACH_VECTOR(c, n, channels, {
            vec d[MAX_POINTS] = {0}, v[MAX_POINTS];
            int64_t offset = band * band_step + c;
            float * point = to + c * STRIDE_1;
            OPAQUE(offset);
            if ((uint64_t)band < bands)
                UNROLL for (int i = 0; i < STRIDE_1; i++) d[i] =
                    load(from[i] + offset, n) * load(gains + c, LANES);
            to_points(STRIDE_1, d, v);
            UNROLL for (int i = 0; i < STRIDE_1; i++) store(point + i * LANES, v[i], LANES);
        });
}

/* One vector of ROWS_AT_ONCE of a tile's points, from the `first`. */
INLINE void transform_across(const vec * bands, int64_t band_step, int first, vec * points) {
    UNROLL for (int i = 0; i < ROWS_AT_ONCE / PAIR; i++) {
        vec d[PAIR];
        UNROLL for (int j = 0; j < PAIR; j++) d[j] = bands[j * band_step + first / PAIR + i];
        to_points(PAIR, d, points + i * PAIR);
    }
}

/* Rounds the points of `count` tiles evenly around zero. Each step goes through all of them, so
 * that none waits for the one before. */
static APART void round_points(const vec * bands, int64_t vectors, int64_t count, float * units,
                               float * scales, float * words) {
    const int64_t band_step = vectors * STRIDE_1, step = vectors * LANES / 4;
#define EACH_GROUP                                                                                 \
    for (int64_t tile = 0; tile < count; tile++)                                                   \
    UNROLL for (int first = 0; first < POINTS; first += ROWS_AT_ONCE)
#define EACH_POINTS(...)                                                                           \
    int64_t c = 0;                                                                                 \
    do {                                                                                           \
        vec points[ROWS_AT_ONCE];                                                                  \
        transform_across(bands + 2 * tile * band_step + c * STRIDE_1, band_step, first, points);   \
        UNROLL for (int i = 0; i < ROWS_AT_ONCE; i++) __VA_ARGS__;                                 \
    } while (++c < vectors)
    EACH_GROUP {
        vec peaks[ROWS_AT_ONCE] = {0};
        EACH_POINTS(peaks[i] = larger_magnitude(peaks[i], points[i]));
        store(units + tile * POINTS + first, largest_of_each(peaks), LANES);
    }
    for (int64_t i = 0; i < count * POINTS; i += LANES) {
        const vec unit =
            (keep_first(load(units + i, LANES), count * POINTS - i) + 1e-30f) * (1 / 127.f);
        store(units + i, unit, LANES), store(scales + i, 1 / unit, LANES);
    }
    EACH_GROUP {
        vec scale[ROWS_AT_ONCE];
        UNROLL for (int i = 0; i < ROWS_AT_ONCE; i++) scale[i] =
            splat(scales[tile * POINTS + first + i]);
        float * to = words + (tile * POINTS + first) * step;
        EACH_POINTS(store_bytes(to + i * step, c * LANES,
                                madd(points[i], scale[i], splat(ROUNDER - POINT_ORIGIN))));
    }
#undef EACH_POINTS
#undef EACH_GROUP
}

static void quantise_tiles(const vd_conv_job * job, const tiling * t, span s, float * zeros,
                           const point_memory * m) {
    const vd_geometry * g = &job->filter.geometry;
    const int64_t words = pixel_words(g);
    int64_t step = s.first / t->band_tiles, column = s.first % t->band_tiles;
    for (int64_t done = 0, count; done < s.count; done += count) {
        const float * frames[STRIDE_1];
        count = vd_min(vd_min(tiles_at_once(g), t->band_tiles - column), s.count - done);
        find_frames(STRIDE_1, job, t, s.clip, step, frames, zeros);
        transform_bands(job, frames, 2 * column - g->pad_before.bands, 2 * count + 2, m->floats);
        round_points((vec *)m->floats, 4 * words / LANES, count, m->units + done * POINTS,
                     m->scales, m->words + done * POINTS * words);
        if ((column += count) == t->band_tiles) column = 0, step++;
    }
    const int64_t spare = vd_round_up(s.count, TILE_ROWS) - s.count; /* of the last GEMM tile */
    memset(m->units + s.count * POINTS, 0, spare * POINTS * sizeof(float));
    memset(m->words + s.count * POINTS * words, 0, spare * POINTS * words * sizeof(float));
}

/* One GEMM tile at every point. */
typedef struct {
    const float *in, *units;
    const float * weights; /* the first point's panel */
    int64_t words, matrix_floats;
    int64_t next;   /* bytes from a panel to this tile's share of the next one */
    int64_t stride; /* bytes of that to prefetch for each word */
    float * out;
    lookahead * ahead;
} point_products;

INLINE void multiply_points(const int vectors, point_products p) {
    const int rows = TILE_ROWS, width = vectors * LANES;
    int64_t starts[TILE_ROWS];
    UNROLL for (int i = 0; i < rows; i++) starts[i] = i * POINTS * p.words;
    for (int point = 0; point < POINTS;
         point++, p.in += p.words, p.weights += p.matrix_floats, p.out += width) {
        if (point % PAIR == 0) advance(p.ahead);
        vec sums[TILE_ROWS][TILE_VECTORS], unit[TILE_VECTORS];
        EACH_SUM sums[i][j] = (vec) __builtin_convertvector(
            load(p.weights + width + j * LANES, LANES) * (float)POINT_ORIGIN, ivec);
        uintptr_t ahead = (uintptr_t)p.weights + p.next;
        add_products(rows, vectors, VD_INT8, sums, p.in, starts,
                     p.weights + header_rows(VD_INT8) * width, p.words, &ahead, p.stride);
        UNROLL for (int j = 0; j < vectors; j++) unit[j] = load(p.weights + j * LANES, LANES);
        EACH_SUM sums[i][j] =
            __builtin_convertvector((ivec)sums[i][j], vec) * p.units[i * POINTS + point] * unit[j];
        EACH_SUM store(p.out + i * POINTS * width + j * LANES, sums[i][j], LANES);
    }
}

/* Makes the outputs of `part`, one panel's, for the tiles of `s`, one GEMM tile's. */
static APART void multiply_tiles(const vd_conv_job * part, tiling t, span s,
                                 const point_products * p) {
    WITH_VECTORS(part->out.channels, multiply_points(vectors, *p));
    const int64_t width = vd_round_up(part->out.channels, LANES);
    EACH_TILE(i) {
        const int64_t frame = first_frame(step, part->filter.geometry.dilation);
        if (frame < part->out.frames)
            transform_output(STRIDE_1, PAIR, part, s.clip, frame, 2 * column,
                             p->out + i * POINTS * width, width);
    }
}

static void quantised_winograd_task(const vd_conv_job * job, int64_t index, float * scratch) {
    const tiling t = tiling_of(job);
    const span s = span_of(index, t.tiles, job->block), next = {s.clip, s.first + s.count, s.count};
    const point_memory m = point_memory_of(job, &t, scratch);
    quantise_tiles(job, &t, s, scratch, &m);

    const vd_geometry g = vd_linear(job->filter.geometry.inputs, job->filter.geometry.outputs);
    const int64_t height = quantised_height(&g), words = pixel_words(&g),
                  groups = vd_ceil_div(s.count, TILE_ROWS);
    const int64_t stride = vd_min(LINE, PANEL * sizeof(float) / groups + 1);
    lookahead ahead = look_past_tiles(job, &t, next, next,
                                      groups * vd_ceil_div(job->out.channels, PANEL) * STRIDE_1);
    for (int64_t first = 0; first < job->out.channels; first += PANEL) {
        const vd_conv_job part = part_of(*job, first, vd_min(first + PANEL, job->out.channels));
        const float * weights = job->filter.matrix.packed + part.filter.matrix.skip_before * height;
        for (int64_t i = 0; i < s.count; i += TILE_ROWS)
            multiply_tiles(
                &part, t, (span){s.clip, s.first + i, vd_min(TILE_ROWS, s.count - i)},
                &(point_products){m.words + i * POINTS * words, m.units + i * POINTS, weights,
                                  words, quantised_floats(&g),
                                  height * PANEL * sizeof(float) + i / TILE_ROWS * stride * words,
                                  stride, m.floats, &ahead});
    }
}
