/* Convolution in 8 bits, with nothing to calibrate. A task rounds the input that its block needs to
 * bytes, once, and the product reads its patches there in place.
 *
 * Values that meet in one sum share a scale, which spans their range: each pixel has its own under
 * a 1 x 1 kernel, and otherwise each block. Those blocks are the same for any number of threads. */
#pragma once

#include "kernels/patches.h"
#include "kernels/quantised_weights.h"

enum { PIXELS_AT_ONCE = 4 };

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

/* Lane i is the largest of rows[i]. */
INLINE vec largest_of_each(const vec rows[PIXELS_AT_ONCE]) {
#define PAIRS(a, b) larger(SHUFFLE(a, b, EVEN), SHUFFLE(a, b, ODD))
    const vec low = PAIRS(rows[0], rows[1]), high = PAIRS(rows[2], rows[3]);
    vec all = PAIRS(low, high);
    UNROLL for (int left = LANES; left > PIXELS_AT_ONCE; left /= 2) all = PAIRS(all, all);
    return all;
#undef PAIRS
}

/* The scratch memory of a task. */
typedef struct {
    float *units, *origins;
    int32_t * starts; /* these three: for each output pixel */
    float * words;
} quantised_block;

/* For a 1 x 1 kernel: the pixels that `s` reads, each with a scale of its own. `before`, if there
 * is one, includes the gains. */
INLINE void quantise_pixels(const vd_conv_job * job, span s, vd_affine before, quantised_block q) {
    const vd_geometry * g = &job->filter.geometry;
    const int64_t inputs = g->inputs, step = pixel_words(g);
    const float * gains = job->filter.gains;
    int64_t frame = s.first / job->out.bands, band = s.first % job->out.bands;
    for (int64_t first = 0; first < s.count; first += PIXELS_AT_ONCE) {
#define EACH_OF_THEM UNROLL for (int i = 0; i < PIXELS_AT_ONCE; i++)
#define INPUT                                                                                      \
    (before.scale ? load_through(before, rows[i], c, n)                                            \
                  : load(rows[i] + c, n) * load(gains + c, LANES))
        const float * rows[PIXELS_AT_ONCE];
        vec lows[PIXELS_AT_ONCE], highs[PIXELS_AT_ONCE];
        EACH_OF_THEM {
            rows[i] = pixel(&job->in, s.clip, frame * g->stride.frames, band * g->stride.bands);
            if (first + i + 1 < s.count && ++band == job->out.bands) band = 0, frame++;
            lows[i] = highs[i] = splat(0);
            q.starts[first + i] = (first + i) * step;
        }
        EACH_VECTOR(
            c, n, inputs, EACH_OF_THEM {
                const vec x = INPUT;
                highs[i] = larger(highs[i], x);
                if (!before.scale) lows[i] = larger(lows[i], -x);
            });
        const byte_scale b =
            spanning(before.scale ? splat(0) : largest_of_each(lows), largest_of_each(highs));
        store(q.units + first, b.unit, LANES);
        store(q.origins + first, b.origin, LANES);
        EACH_VECTOR(c, n, inputs, {
            vec x[PIXELS_AT_ONCE];
            EACH_OF_THEM x[i] = INPUT;
            EACH_OF_THEM store_bytes(q.words + (first + i) * step, c,
                                     madd(x[i], splat(b.scale[i]), splat(b.shift[i])));
        });
#undef INPUT
#undef EACH_OF_THEM
    }
}

INLINE int64_t padded_bands(const vd_conv_job * job) {
    const vd_geometry * g = &job->filter.geometry;
    return g->pad_before.bands + job->in.bands + g->pad_after.bands;
}

/* The input frames, padding included, that so many output pixels in whole frames read. */
INLINE int64_t frames_read(const vd_conv_job * job, int64_t pixels) {
    const vd_geometry * g = &job->filter.geometry;
    return (pixels / job->out.bands - 1) * g->stride.frames + (g->kernel.frames - 1) * g->dilation +
           1;
}

/* For a larger kernel: the frames that `s` reads, with their padding and with one scale. */
static void quantise_frames(const vd_conv_job * job, span s, quantised_block q) {
    const vd_geometry g = job->filter.geometry;
    const int64_t top = s.first / job->out.bands * g.stride.frames - g.pad_before.frames;
    const int64_t frames = frames_read(job, s.count), words = pixel_words(&g);
    const int64_t frame_words = padded_bands(job) * words, band_step = job->in.band_step;
    const int64_t bands = job->in.bands;
    const float * gains = job->filter.gains;

    vec low = splat(0), high = splat(0);
    for (int64_t t = 0; t < frames; t++) {
        const float * from = padded_pixel(job, s.clip, top + t, 0);
        if (from)
            EACH_VECTOR(c, n, g.inputs, {
                vec least = splat(0), most = splat(0);
                for (int64_t band = 0; band < bands; band++) {
                    const vec x = load(from + band * band_step + c, n);
                    least = smaller(least, x), most = larger(most, x);
                }
                low = smaller(low, least * load(gains + c, LANES));
                high = larger(high, most * load(gains + c, LANES));
            });
    }
    const byte_scale b = spanning(splat(largest_lane(-low)), splat(largest_lane(high)));

    for (int64_t t = 0; t < frames; t++) {
        const float * from = padded_pixel(job, s.clip, top + t, 0);
        float * to = q.words + t * frame_words;
#define PAD(at, count)                                                                             \
    for (int64_t c = 0; c < 4 * words * (count); c += LANES)                                       \
    store_bytes(to + words * (at), c, b.shift)
        PAD(0, from ? g.pad_before.bands : padded_bands(job));
        if (!from) continue;
        PAD(g.pad_before.bands + bands, g.pad_after.bands);
#undef PAD
        to += g.pad_before.bands * words;
        EACH_VECTOR(c, n, g.inputs, {
            const vec scale = b.scale * load(gains + c, LANES);
            for (int64_t band = 0; band < bands; band++)
                store_bytes(to + band * words, c,
                            madd(load(from + band * band_step + c, n), scale, b.shift));
        });
    }
    for (int64_t row = 0; row < s.count; row += LANES)
        store(q.units + row, b.unit, LANES), store(q.origins + row, b.origin, LANES);
    for (int64_t t = 0; t < s.count / job->out.bands; t++)
        for (int64_t band = 0; band < job->out.bands; band++)
            *q.starts++ = t * g.stride.frames * frame_words + band * g.stride.bands * words;
}

/* Floats in each list of a quantised_block. */
INLINE int64_t list_floats(const vd_conv_job * job) {
    return vd_round_up(job->block, LANES) + LANES;
}

static vd_plan plan_quantised(vd_conv_job * job, int threads) {
    enum { BLOCK_PIXELS = 384, BLOCK_FRAMES = 96 };
    const vd_geometry * g = &job->filter.geometry;
    const int64_t rows = pixels(&job->out), bands = job->out.bands;
    split_products(job, rows, vd_min(vd_max(BLOCK_FLOATS / pixel_words(g), MIN_BLOCK), MAX_BLOCK),
                   threads);
    int64_t words = (job->block + PIXELS_AT_ONCE) * pixel_words(g);
    if (taps_of(g) > 1) {
        const int64_t most = vd_min(vd_ceil_div(BLOCK_PIXELS, bands), BLOCK_FRAMES);
        job->block = even_block(job->out.frames, 1, most, 1) * bands;
        words = frames_read(job, job->block) * padded_bands(job) * pixel_words(g);
    }
    return (vd_plan){job->slices * job->out.clips * vd_ceil_div(rows, job->block),
                     2 * vd_round_up(g->inputs, LANES) + 3 * list_floats(job) + words};
}

/* The gains are positive, so they can go before the ReLU. */
INLINE vd_affine with_gains(const vd_conv_job * job, float * scale) {
    const int64_t inputs = job->filter.geometry.inputs;
    float * shift = scale + vd_round_up(inputs, LANES);
    scale_row(scale, job->before.scale, inputs, (vd_affine){0}, 1, job->filter.gains, NULL);
    scale_row(shift, job->before.shift, inputs, (vd_affine){0}, 1, job->filter.gains, NULL);
    return (vd_affine){scale, shift};
}

static void quantised_task(const vd_conv_job * job, int64_t index, float * scratch) {
    const vd_geometry * g = &job->filter.geometry;
    const vd_matrix * m = &job->filter.matrix;
    const span s = span_of(index, pixels(&job->out), job->block);
    const int64_t list = list_floats(job);
    float * lists = scratch + 2 * vd_round_up(g->inputs, LANES);
    const quantised_block q = {lists, lists + list, (int32_t *)lists + 2 * list, lists + 3 * list};
    if (taps_of(g) > 1)
        quantise_frames(job, s, q);
    else if (job->before.scale)
        quantise_pixels(job, s, with_gains(job, scratch), q);
    else
        quantise_pixels(job, s, (vd_affine){0}, q);

    lookahead ahead = look_past(job, s, tiles_in(m, s.count));
    product p = product_into(job, s, 0, &ahead);
    p.in = q.words;
    const panel w = {m->packed,
                     .words = g->kernel.bands * pixel_words(g),
                     .runs = g->kernel.frames,
                     .run_step = g->dilation * padded_bands(job) * pixel_words(g),
                     .row_starts = q.starts,
                     .row_units = q.units,
                     .row_origins = q.origins};
    multiply_chunk(m, p, w, header_rows(VD_INT8) + w.runs * w.words);
    if (needs_finish(job))
        EACH_PIXEL (row) finish(job, s.clip, frame, band);
}
