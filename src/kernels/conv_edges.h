/* What every convolution method shares: padding on the way in, and the last steps on the way out.
 */
#pragma once

#include "kernels/matrix.h"
#include "kernels/pixelwise.h"

/* Threads that none of each clip's `blocks` is left for share out the outputs. Returns the slices.
 */
static int64_t share_outputs(vd_conv_job * job, int64_t blocks, int threads) {
    const int64_t most = job->filter.geometry.groups == 1 ? job->out.channels / 128 : 1;
    return job->slices = vd_max(1, vd_min(threads / (job->out.clips * blocks), most));
}

/* Cuts each clip's `rows` of products into blocks of at most `most`, and returns the number of
 * tasks. */
static int64_t split_products(vd_conv_job * job, int64_t rows, int64_t most, int threads) {
    enum { FEW_ROWS = 48 }; /* fewer do not pay for streaming all the weights */
    share_outputs(job, vd_ceil_div(rows, FEW_ROWS), threads);
    job->block = even_block(rows, job->out.clips, most, threads / job->slices);
    return job->slices * job->out.clips * vd_ceil_div(rows, job->block);
}

/* The part of a job that makes the outputs from `first`, where a panel starts, to `end`. */
INLINE vd_conv_job part_of(vd_conv_job job, int64_t first, int64_t end) {
    job.filter.matrix.skip_before += first;
    job.filter.matrix.skip_after += job.out.channels - end;
    job.out.channels = end - first;
    job.out.data += first, job.bias += first;
    if (job.add.channels) job.add.data += first;
    if (job.gate.channels) job.gate.data += first;
    if (job.after.scale) job.after.scale += first, job.after.shift += first;
    return job;
}

static vd_conv_job slice_of(const vd_conv_job * job, int64_t slice) {
    const int64_t panels = vd_ceil_div(job->out.channels, PANEL);
    return part_of(*job, panels * slice / job->slices * PANEL,
                   vd_min(panels * (slice + 1) / job->slices * PANEL, job->out.channels));
}

INLINE int64_t padded_bands(const vd_conv_job * job) {
    const vd_geometry * g = &job->filter.geometry;
    return g->pad_before.bands + job->in.bands + g->pad_after.bands;
}

/* The input pixel at a position that may lie in the padding; NULL stands for zeros. */
INLINE const float * padded_pixel(const vd_conv_job * job, int64_t clip, int64_t frame,
                                  int64_t band) {
    const vd_view * in = &job->in;
    if (job->filter.geometry.reflect)
        frame = frame < 0 ? -frame : vd_min(frame, 2 * in->frames - 2 - frame);
    const bool inside =
        (uint64_t)frame < (uint64_t)in->frames && (uint64_t)band < (uint64_t)in->bands;
    return inside ? in->data + clip * in->clip_step + frame * in->frame_step + band * in->band_step
                  : NULL;
}

/* A clamp is applied while the sums are still in registers; 0 if there is none. */
INLINE float ceiling_of(const vd_conv_job * job) {
    return job->activation.function == VD_CLAMP ? job->activation.parameter : 0;
}

INLINE bool needs_finish(const vd_conv_job * job) {
    return job->activation.function > VD_CLAMP || job->after.scale || job->gate.channels;
}

/* The steps after the clamp, on a pixel that is still in the cache. */
INLINE void finish(const vd_conv_job * job, int64_t clip, int64_t frame, int64_t band) {
    float * out = pixel(&job->out, clip, frame, band);
    if (job->activation.function > VD_CLAMP) activate(out, job->out.channels, job->activation);
    const float * gate =
        job->gate.channels ? pixel(&job->gate, clip, (uint32_t)frame / job->gate_run, band) : NULL;
    if (job->after.scale || gate) scale_row(out, out, job->out.channels, job->after, 1, gate, NULL);
}

/* Every step after the bias, for the methods that take none of them in registers. */
INLINE void add_and_finish(const vd_conv_job * job, int64_t clip, int64_t frame, int64_t band) {
    float * out = pixel(&job->out, clip, frame, band);
    if (job->add.channels)
        scale_row(out, out, job->out.channels, (vd_affine){0}, 1, NULL,
                  pixel(&job->add, clip, frame, band));
    if (ceiling_of(job)) activate(out, job->out.channels, job->activation);
    if (needs_finish(job)) finish(job, clip, frame, band);
}
