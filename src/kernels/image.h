/* A small filter on an image of one channel, whose patches are too short to gather. The frames that
 * one output frame reads are interleaved, and then each patch is a run of that one row. */
#pragma once

#include "kernels/patches.h"

static bool suits_image(const vd_geometry * g) {
    return g->inputs == 1 && g->kernel.bands > 1 && vd_filter_depth(g) <= 64;
}

/* The matrix's depth is [bands][frames]. */
static void pack_image(vd_filter * f, const float * weights, vd_arena * keep, vd_arena * temporary,
                       vd_escape * escape) {
    const vd_extent k = f->geometry.kernel;
    const int64_t taps = k.bands * k.frames, count = f->geometry.outputs * taps;
    float * swapped = vd_alloc(temporary, escape, count * sizeof(float));
    for (int64_t i = 0; i < count; i++)
        swapped[i] = weights[i - i % taps + i % k.frames * k.bands + i % taps / k.frames];
    pack_patches(f, swapped, VD_EXACT, keep, temporary, escape);
}

static vd_plan plan_image(const vd_conv_job * job) {
    return (vd_plan){plan_frames(&job->out).tasks,
                     padded_bands(job) * job->filter.geometry.kernel.frames};
}

static void image_task(const vd_conv_job * job, int64_t index, float * row) {
    const vd_geometry * g = &job->filter.geometry;
    const int64_t taps = g->kernel.frames, bands = job->in.bands, band_step = job->in.band_step;
    const span frames = span_of(index, job->out.frames, frames_per_task(&job->out));
    memset(row, 0, padded_bands(job) * taps * sizeof(float));
    for (int64_t t = frames.first; t < frames.first + frames.count; t++) {
        for (int64_t i = 0; i < taps; i++) {
            const float * from = padded_pixel(
                job, frames.clip, t * g->stride.frames - g->pad_before.frames + i * g->dilation, 0);
            float * to = row + g->pad_before.bands * taps + i;
            for (int64_t band = 0; band < bands; band++)
                to[band * taps] = from ? from[band * band_step] : 0;
        }
        const span s = {frames.clip, t * job->out.bands, job->out.bands};
        lookahead ahead = look_past(job, s, tiles_in(&job->filter.matrix, s.count));
        product p = product_into(job, s, 0, &ahead);
        p.in = row, p.in_step = g->stride.bands * taps;
        multiply(&job->filter.matrix, &p, NULL);
        finish_block(job, s);
    }
}
