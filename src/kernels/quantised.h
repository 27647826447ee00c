/* Convolution in 8 bits, with nothing to calibrate. A task rounds the input that its block needs to
 * bytes, once, and the product reads its patches there in place.
 *
 * Values that meet in one sum share a scale, which spans their range: each pixel has its own under
 * a 1 x 1 kernel, and otherwise each block. Those blocks are the same for any number of threads. */
#pragma once

#include "kernels/int8.h"
#include "kernels/patches.h"
#include "kernels/quantised_weights.h"

/* The scratch memory of a task. */
typedef struct {
    float *units, *origins;
    int32_t * starts; /* these three: for each output pixel */
    float * words;
} quantised_block;

/* For a 1 x 1 kernel: the pixels that `s` reads, each with a scale of its own. */
static void quantise_pixels(const vd_conv_job * job, span s, quantised_block q) {
    const vd_geometry * g = &job->filter.geometry;
    const int64_t step = pixel_words(g);
    int64_t frame = s.first / job->out.bands, band = s.first % job->out.bands;
    for (int64_t first = 0; first < s.count; first += PIXELS_AT_ONCE) {
        const float * rows[PIXELS_AT_ONCE];
        UNROLL for (int i = 0; i < PIXELS_AT_ONCE; i++) {
            rows[i] = pixel(&job->in, s.clip, frame * g->stride.frames, band * g->stride.bands);
            if (first + i + 1 < s.count && ++band == job->out.bands) band = 0, frame++;
            q.starts[first + i] = (first + i) * step;
        }
        float *words = q.words + first * step, *units = q.units + first,
              *origins = q.origins + first;
        const int64_t ahead = PIXELS_AT_ONCE * pitch(&job->in);
        if (job->before.scale) /* it includes the gains */
            to_int8(true, rows, ahead, g->inputs, job->before, words, step, units, origins);
        else
            to_int8(false, rows, ahead, g->inputs, (vd_affine){job->filter.gains}, words, step,
                    units, origins);
    }
}

/* The input frames, padding included, that so many output pixels in whole frames read. */
INLINE int64_t frames_read(const vd_conv_job * job, int64_t pixels) {
    const vd_geometry * g = &job->filter.geometry;
    return (pixels / job->out.bands - 1) * g->stride.frames + (g->kernel.frames - 1) * g->dilation +
           1;
}

/* The scale for `count` pixels, `step` floats apart, times the gains. */
static APART byte_scale scale_of_pixels(const vd_filter * f, const float * from, int64_t step,
                                        int64_t count) {
    enum { TOGETHER = 4 };
    vec low = splat(0), high = splat(0);
    for (int64_t first = 0; first < count; first += TOGETHER) {
        const float * rows[TOGETHER];
        UNROLL for (int i = 0; i < TOGETHER; i++) rows[i] =
            from + vd_min(first + i, count - 1) * step;
#define ALL(pick) (pick(pick(x[0], x[1]), pick(x[2], x[3])) * load(f->gains + c, LANES))
        EACH_VECTOR(c, n, f->geometry.inputs, {
            vec x[TOGETHER];
            UNROLL for (int i = 0; i < TOGETHER; i++) x[i] = load(rows[i] + c, n);
            low = smaller(low, ALL(smaller)), high = larger(high, ALL(larger));
        });
#undef ALL
    }
    return spanning(splat(largest_lane(-low)), splat(largest_lane(high)));
}

/* For a larger kernel: the frames that `s` reads, with their padding and with one scale. */
static void quantise_frames(const vd_conv_job * job, span s, quantised_block q) {
    const vd_geometry g = job->filter.geometry;
    const int64_t top = s.first / job->out.bands * g.stride.frames - g.pad_before.frames;
    const int64_t frames = frames_read(job, s.count), words = pixel_words(&g);
    const int64_t frame_words = padded_bands(job) * words, step = pitch(&job->in);
    const int64_t bands = job->in.bands, last = job->in.frames - 1;
    const float * gains = job->filter.gains;

    int64_t first = top, end = top + frames;
    if (g.reflect) first = vd_min(top, 2 * last - (end - 1)), end = vd_max(end, 1 - top);
    first = vd_min(vd_max(first, 0), last), end = vd_min(end, last + 1);
    const byte_scale b = scale_of_pixels(&job->filter, pixel(&job->in, s.clip, first, 0), step,
                                         (end - first) * bands);

    for (int64_t t = 0, run; t < frames; t += run) {
        const float * from = padded_pixel(job, s.clip, top + t, 0);
        float * to = q.words + t * frame_words;
        /* Without padding between them, the frames inside the clip are one run of pixels. */
        run = padded_bands(job) == bands && top + t >= 0
                  ? vd_max(1, vd_min(frames - t, end - top - t))
                  : 1;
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
            _Pragma("GCC unroll 4") for (int64_t i = 0; i < run * bands; i++)
                store_bytes(to + i * words, c, madd(load(from + i * step + c, n), scale, b.shift));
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
        share_outputs(job, vd_ceil_div(rows, job->block), threads);
        words = frames_read(job, job->block) * padded_bands(job) * pixel_words(g);
    }
    return (vd_plan){job->slices * job->out.clips * vd_ceil_div(rows, job->block),
                     3 * list_floats(job) + words};
}

static void quantised_task(const vd_conv_job * job, int64_t index, float * scratch) {
    const vd_geometry * g = &job->filter.geometry;
    const vd_matrix * m = &job->filter.matrix;
    const span s = span_of(index, pixels(&job->out), job->block);
    const int64_t list = list_floats(job);
    const quantised_block q = {scratch, scratch + list, (int32_t *)scratch + 2 * list,
                               scratch + 3 * list};
    (taps_of(g) > 1 ? quantise_frames : quantise_pixels)(job, s, q);

    lookahead ahead = look_past(job, s, tiles_in(m, s.count));
    product p = product_into(job, s, 0, &ahead);
    p.in = q.words;
    const panel w = {m->packed,
                     .words = g->kernel.bands * pixel_words(g),
                     .runs = g->kernel.frames,
                     .run_step = g->dilation * padded_bands(job) * pixel_words(g),
                     .row_starts = q.starts,
                     .row_units = q.units,
                     .row_origins = job->before.scale && !LOWEST_BYTE ? NULL : q.origins};
    multiply_chunk(m, p, w, header_rows(VD_INT8) + w.runs * w.words);
    finish_block(job, s);
}
