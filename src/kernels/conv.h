/* Convolution over blocks of output pixels. A block's patches are read where they lie if they are
 * evenly spaced there; otherwise that one block is gathered into scratch memory. */
#pragma once

#include "kernels/winograd.h"

/* Floats of input and output in one block: with a panel or two of weights, they stay in L2. */
enum { BLOCK_FLOATS = 96 << 10, MIN_BLOCK = 48, MAX_BLOCK = 192 };

INLINE int64_t patch_step(const vd_conv_job * job) {
    return vd_round_up(job->filter.matrix.depth, LANES) + LANES;
}

/* The first input pixel of a block whose patches are each one run of memory, or NULL. */
static const float * patches_in_place(const vd_conv_job * job, span s, int64_t * step) {
    const vd_geometry * g = &job->filter.geometry;
    const vd_view * in = &job->in;
    if (job->before.scale || g->pad_before.bands || g->pad_after.bands) return NULL;
    const bool single = g->kernel.bands * g->kernel.frames == 1;
    if (single && g->stride.bands * g->stride.frames == 1 && job->out.frames == in->frames) {
        *step = pitch(in);
        return pixel(in, s.clip, 0, 0) + s.first * *step;
    }
    if (g->kernel.bands != in->bands || g->dilation > 1 || g->groups > 1) return NULL;
    const int64_t first = s.first * g->stride.frames - g->pad_before.frames;
    const int64_t end = first + (s.count - 1) * g->stride.frames + g->kernel.frames;
    if ((!single && pitch(in) != in->channels) || first < 0 || end > in->frames) return NULL;
    *step = g->stride.frames * in->frame_step;
    return pixel(in, s.clip, first, 0);
}

/* Runs the statements for each tap of the patch of output pixel (frame, band). */
#define EACH_TAP(source, ...)                                                                      \
    for (int i = 0; i < g.kernel.frames; i++)                                                      \
        for (int j = 0; j < g.kernel.bands; j++) {                                                 \
            const float * source = padded_pixel(                                                   \
                job, s.clip, frame * g.stride.frames - g.pad_before.frames + i * g.dilation,       \
                band * g.stride.bands - g.pad_before.bands + j);                                   \
            __VA_ARGS__;                                                                           \
        }

#define EACH_PIXEL(row)                                                                            \
    for (int64_t row = 0, frame = s.first / job->out.bands, band = s.first % job->out.bands;       \
         row < s.count; row++, ++band == job->out.bands ? (band = 0, frame++) : 0)

static void gather(const vd_conv_job * job, span s, int group, float * patches) {
    const vd_geometry g = job->filter.geometry;
    const int64_t width = g.inputs / g.groups, first = group * width, step = patch_step(job);
    const vd_affine before = job->before;
    /* Away from the edges, a frame's taps are one run of memory. */
    const vd_view in = job->in;
    const int64_t run = g.kernel.bands * width, reach = (g.kernel.frames - 1) * g.dilation;
    const bool has_runs = !before.scale && (g.kernel.bands == 1 || in.band_step == width);
    EACH_PIXEL (row) {
        float * to = patches + row * step;
        const int64_t top = frame * g.stride.frames - g.pad_before.frames,
                      left = band * g.stride.bands - g.pad_before.bands;
        if (has_runs && top >= 0 && top + reach < in.frames && left >= 0 &&
            left + g.kernel.bands <= in.bands) {
            const float * source = pixel(&in, s.clip, top, left) + first;
            for (int i = 0; i < g.kernel.frames;
                 i++, to += run, source += g.dilation * in.frame_step)
                EACH_VECTOR(c, n, run, store(to + c, load(source + c, n), LANES));
            continue;
        }
        /* Whole vectors are stored; the next tap overwrites the excess. */
#define COPY(value) EACH_VECTOR(c, n, width, store(to + c, value, LANES))
        EACH_TAP(source, {
            if (!source)
                COPY(((void)n, splat(0)));
            else if (!before.scale)
                COPY(load(source + first + c, n));
            else
                COPY(larger(madd(load(source + first + c, n), load(before.scale + first + c, n),
                                 load(before.shift + first + c, n)),
                            splat(0)));
            to += width;
        });
#undef COPY
    }
}

/* Each patch's first half plus or minus its mirrored second half. */
static void fold(const vd_conv_job * job, span s, float * patches) {
    const vd_geometry * g = &job->filter.geometry;
    const vec sign = splat(job->filter.method == VD_EVEN_TAPS ? 1 : -1);
    const int64_t step = patch_step(job), taps = g->kernel.frames;
    for (int64_t row = 0; row < s.count; row++) {
        const float * x = pixel(&job->in, s.clip, (s.first + row) * g->stride.frames, 0);
        for (int64_t i = 0; i < job->filter.matrix.depth; i += LANES)
            store(patches + row * step + i,
                  madd(reversed(load(x + taps - LANES - i, LANES)), sign, load(x + i, LANES)),
                  LANES);
    }
}

static void depthwise(const vd_conv_job * job, span s) {
    const vd_geometry g = job->filter.geometry;
    EACH_PIXEL (row) {
        float * out = pixel(&job->out, s.clip, frame, band);
        const float * weights = job->filter.matrix.packed;
        scale_row(out, job->bias, g.outputs, (vd_affine){0}, 1, NULL,
                  pixel(&job->add, s.clip, frame, band));
        EACH_TAP(source, {
            if (source)
                EACH_VECTOR(c, n, g.outputs,
                            store(out + c,
                                  madd(load(source + c, n), load(weights + c, n), load(out + c, n)),
                                  n));
            weights += g.outputs;
        });
        if (ceiling_of(job)) activate(out, g.outputs, job->activation);
    }
}

static void multiply_patches(const vd_conv_job * job, span s, float * scratch) {
    const vd_geometry * g = &job->filter.geometry;
    vd_matrix matrix = job->filter.matrix;
    lookahead ahead = {.turns = g->groups * tiles_in(&matrix, s.count)};
    const int64_t next = s.first + s.count, spread = g->stride.bands * g->stride.frames;
    if (spread <= g->kernel.bands * g->kernel.frames)
        look_at(&ahead, &job->in, s.clip, next * spread + g->pad_after.frames * job->in.bands,
                s.count * spread);
    look_at(&ahead, &job->out, s.clip, next, s.count);
    if (job->add.data != job->out.data) look_at(&ahead, &job->add, s.clip, next, s.count);
    for (int group = 0; group < g->groups; group++) {
        const int64_t first = group * matrix.outputs;
        product p = {
            .rows = s.count,
            .out = pixel(&job->out, s.clip, 0, 0) + s.first * pitch(&job->out) + first,
            .out_step = pitch(&job->out),
            .add_step = pitch(&job->add),
            .bias = job->bias + first,
            .ceiling = ceiling_of(job),
            .ahead = &ahead,
        };
        if (job->add.channels)
            p.add = pixel(&job->add, s.clip, 0, 0) + s.first * p.add_step + first;
        if (job->filter.method == VD_PATCHES) p.in = patches_in_place(job, s, &p.in_step);
        if (p.in) {
            p.in += group * matrix.depth;
        } else {
            float * patches = scratch + multiply_scratch(&matrix, job->block);
            job->filter.method == VD_PATCHES ? gather(job, s, group, patches)
                                             : fold(job, s, patches);
            p.in = patches, p.in_step = patch_step(job);
        }
        multiply(&matrix, &p, scratch);
        matrix.packed += packed_floats(&matrix);
    }
}

static vd_plan plan_conv(void * untyped, int threads) {
    vd_conv_job * job = untyped;
    if (job->filter.method >= VD_WINOGRAD_1D) return plan_winograd(job, threads);
    const vd_matrix * m = &job->filter.matrix;
    const int64_t most =
        vd_min(vd_max(BLOCK_FLOATS / chunk_depth(m->depth), MIN_BLOCK), TUNE("DB", MAX_BLOCK));
    job->block = even_block(pixels(&job->out), job->out.clips, most, threads);
    return (vd_plan){job->out.clips * vd_ceil_div(pixels(&job->out), job->block),
                     multiply_scratch(m, job->block) + job->block * patch_step(job)};
}

static void conv_task(const void * untyped, int64_t index, float * scratch) {
    const vd_conv_job * job = untyped;
    if (job->filter.method >= VD_WINOGRAD_1D) {
        winograd_task(job, index, scratch);
        return;
    }
    const span s = span_of(index, pixels(&job->out), job->block);
    job->filter.method == VD_DEPTHWISE ? depthwise(job, s) : multiply_patches(job, s, scratch);
    if (needs_finish(job))
        EACH_PIXEL (row) finish(job, s.clip, frame, band);
}
