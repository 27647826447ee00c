/* Convolution of each channel by itself. Several frames share each load of a weight. */
#pragma once

#include "kernels/conv_edges.h"

enum { DEPTHWISE_FRAMES = 8 };

/* Weights become [taps][channels]. */
static void pack_depthwise(vd_filter * f, const float * weights, vd_arena * keep,
                           vd_escape * escape) {
    const int64_t taps = f->geometry.kernel.bands * f->geometry.kernel.frames,
                  channels = f->geometry.outputs;
    f->matrix.packed = vd_alloc(keep, escape, taps * channels * sizeof(float));
    for (int64_t i = 0; i < taps * channels; i++)
        f->matrix.packed[i % taps * channels + i / taps] = weights[i];
}

/* `count` output frames of one band. If `inside`, none of their taps is padding in time. */
INLINE void depthwise_frames(const bool inside, const vd_conv_job * job, int64_t clip,
                             int64_t frame, int64_t count, int64_t band) {
    const vd_geometry g = job->filter.geometry;
    const vd_view in = job->in;
    const int64_t top = frame * g.stride.frames - g.pad_before.frames,
                  left = band * g.stride.bands - g.pad_before.bands;
    const int64_t first = vd_max(0, -left), end = vd_min(g.kernel.bands, in.bands - left),
                  step = g.stride.frames * in.frame_step;
    float * out = pixel(&job->out, clip, frame, band);
    EACH_VECTOR(c, n, in.channels, {
        vec sums[DEPTHWISE_FRAMES];
        UNROLL for (int k = 0; k < DEPTHWISE_FRAMES; k++) sums[k] = load(job->bias + c, n);
        for (int64_t j = first; j < end; j++)
            for (int i = 0; i < g.kernel.frames; i++) {
                const vec weight =
                    load(job->filter.matrix.packed + (i * g.kernel.bands + j) * in.channels + c, n);
                const float * x = inside ? pixel(&in, clip, top + i * g.dilation, left + j) : NULL;
                UNROLL for (int k = 0; k < DEPTHWISE_FRAMES; k++) {
                    if (!inside)
                        x = padded_pixel(job, clip, top + i * g.dilation + k * g.stride.frames,
                                         left + j);
                    if (inside || x)
                        sums[k] = madd(load(x + (inside ? k * step : 0) + c, n), weight, sums[k]);
                }
            }
        UNROLL for (int k = 0; k < DEPTHWISE_FRAMES; k++) if (inside || k < count)
            store(out + k * job->out.frame_step + c, sums[k], n);
    });
}

static vd_plan plan_depthwise(vd_conv_job * job) {
    job->block = vd_round_up(frames_per_task(&job->out), DEPTHWISE_FRAMES);
    return (vd_plan){job->out.clips * vd_ceil_div(job->out.frames, job->block), 0};
}

static void depthwise_task(const vd_conv_job * job, int64_t index) {
    const vd_geometry * g = &job->filter.geometry;
    const span s = span_of(index, job->out.frames, job->block);
    for (int64_t frame = s.first; frame < s.first + s.count; frame += DEPTHWISE_FRAMES) {
        const int64_t count = vd_min(DEPTHWISE_FRAMES, job->out.frames - frame),
                      top = frame * g->stride.frames - g->pad_before.frames;
        const bool inside = top >= 0 && top + (DEPTHWISE_FRAMES - 1) * g->stride.frames +
                                                (g->kernel.frames - 1) * g->dilation <
                                            job->in.frames;
        for (int64_t band = 0; band < job->out.bands; band++) {
            if (inside)
                depthwise_frames(true, job, s.clip, frame, count, band);
            else
                depthwise_frames(false, job, s.clip, frame, count, band);
            for (int64_t t = frame; t < frame + count; t++) add_and_finish(job, s.clip, t, band);
        }
    }
}
