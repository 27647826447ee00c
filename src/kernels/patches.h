/* Convolution as a product of patches and weights, over blocks of output pixels. A block's patches
 * are read where they lie if they are evenly spaced there; otherwise that one block is gathered. */
#pragma once

#include "kernels/conv_edges.h"
#include "kernels/gemm.h"

/* Floats of one block's input: with a panel or two of weights, they stay in L2. */
enum { BLOCK_FLOATS = 96 << 10, MIN_BLOCK = 48, MAX_BLOCK = 192 };

#define EACH_PIXEL(row)                                                                            \
    for (int64_t row = 0, frame = s.first / job->out.bands, band = s.first % job->out.bands;       \
         row < s.count; row++, ++band == job->out.bands ? (band = 0, frame++) : 0)

INLINE int64_t patch_step(const vd_conv_job * job) {
    return vd_round_up(job->filter.matrix.depth, LANES) + LANES;
}

/* The first input pixel of a block whose patches are each one run of memory, or NULL. */
static const float * patches_in_place(const vd_conv_job * job, span s, int64_t * step) {
    const vd_geometry * g = &job->filter.geometry;
    const vd_view * in = &job->in;
    if (g->pad_before.bands || g->pad_after.bands) return NULL;
    const bool single = g->kernel.bands * g->kernel.frames == 1;
    if (single && g->stride.frames == 1 && !g->pad_before.frames &&
        job->out.bands * g->stride.bands == in->bands) {
        *step = pitch(in) * g->stride.bands;
        return pixel(in, s.clip, 0, 0) + s.first * *step;
    }
    if (g->kernel.bands != in->bands || g->dilation > 1 || g->groups > 1) return NULL;
    const int64_t first = s.first * g->stride.frames - g->pad_before.frames;
    const int64_t end = first + (s.count - 1) * g->stride.frames + g->kernel.frames;
    if ((!single && pitch(in) != in->channels) || first < 0 || end > in->frames) return NULL;
    *step = g->stride.frames * in->frame_step;
    return pixel(in, s.clip, first, 0);
}

/* Whole vectors are stored, and the next tap overwrites the excess. */
static void gather(const vd_conv_job * job, span s, int group, float * patches) {
    const vd_geometry g = job->filter.geometry;
    const vd_view in = job->in;
    const vd_affine before = job->before;
    const int64_t width = g.inputs / g.groups, first = group * width, step = patch_step(job);
    const int64_t run = g.kernel.bands * width, reach = (g.kernel.frames - 1) * g.dilation;
    const bool has_runs = !before.scale && (g.kernel.bands == 1 || in.band_step == width);
    const int64_t next_block =
        vd_ceil_div(job->block, job->out.bands) * g.stride.frames * in.frame_step;
    EACH_PIXEL (row) {
        float * to = patches + row * step;
        const int64_t top = frame * g.stride.frames - g.pad_before.frames;
        const int64_t left = band * g.stride.bands - g.pad_before.bands;
        if (has_runs && top >= 0 && top + reach < in.frames && left >= 0 &&
            left + g.kernel.bands <= in.bands) {
            const float * source = pixel(&in, s.clip, top, left) + first;
            for (int i = 0; i < g.kernel.frames;
                 i++, to += run, source += g.dilation * in.frame_step)
                EACH_VECTOR(c, n, run, {
                    if (!reach) fetch(source + c, next_block); /* too sparse for a lookahead */
                    store(to + c, load(source + c, n), LANES);
                });
            continue;
        }
        for (int i = 0; i < g.kernel.frames; i++)
            for (int j = 0; j < g.kernel.bands; j++, to += width) {
                const float * source = padded_pixel(job, s.clip, top + i * g.dilation, left + j);
                EACH_VECTOR(c, n, width,
                            store(to + c,
                                  source ? load_through(before, source, first + c, n) : splat(0),
                                  LANES));
            }
    }
}

/* Along time alone and undilated, patches overlap: each is a run of the frames that `s` reads. */
INLINE bool patches_overlap(const vd_conv_job * job) {
    const vd_geometry * g = &job->filter.geometry;
    return padded_bands(job) * g->dilation == 1 && g->stride.frames < g->kernel.frames &&
           g->inputs >= LANES * g->groups;
}

/* Gathers each of those frames once, and returns the step from patch to patch. */
static int64_t gather_frames(const vd_conv_job * job, span s, int group, float * to) {
    const vd_geometry * g = &job->filter.geometry;
    const int64_t width = g->inputs / g->groups,
                  top = s.first * g->stride.frames - g->pad_before.frames;
    for (int64_t t = 0; t < (s.count - 1) * g->stride.frames + g->kernel.frames; t++, to += width) {
        const float * from = padded_pixel(job, s.clip, top + t, 0);
        EACH_VECTOR(c, n, width,
                    store(to + c, from ? load(from + group * width + c, n) : splat(0), LANES));
    }
    return g->stride.frames * width;
}

/* What the block after `s` will read and write. */
static lookahead look_past(const vd_conv_job * job, span s, int64_t turns) {
    const vd_geometry * g = &job->filter.geometry;
    lookahead ahead = {.turns = turns};
    const int64_t next = s.first + s.count, spread = g->stride.bands * g->stride.frames;
    if (g->stride.frames <= g->kernel.frames)
        look_at(&ahead, &job->in, s.clip, next * spread + g->pad_after.frames * job->in.bands,
                s.count * spread);
    look_at(&ahead, &job->out, s.clip, next, s.count);
    if (job->add.data != job->out.data) look_at(&ahead, &job->add, s.clip, next, s.count);
    return ahead;
}

/* A block's product, from the output channel `first`, as yet without its input. */
INLINE product product_into(const vd_conv_job * job, span s, int64_t first, lookahead * ahead) {
    product p = {
        .rows = s.count,
        .out = pixel(&job->out, s.clip, 0, 0) + s.first * pitch(&job->out) + first,
        .out_step = pitch(&job->out),
        .add_step = pitch(&job->add),
        .bias = job->bias ? job->bias + first : NULL,
        .ceiling = ceiling_of(job),
        .ahead = ahead,
    };
    if (job->add.channels) p.add = pixel(&job->add, s.clip, 0, 0) + s.first * p.add_step + first;
    return p;
}

static void finish_block(const vd_conv_job * job, span s) {
    const int64_t channels = job->out.channels;
    if (!needs_finish(job)) return;
    if (!job->after.scale && !job->gate.channels && pitch(&job->out) == channels)
        activate(pixel(&job->out, s.clip, 0, 0) + s.first * channels, s.count * channels,
                 job->activation);
    else
        EACH_PIXEL (row) finish(job, s.clip, frame, band);
}

static vd_plan plan_patches(vd_conv_job * job, int threads) {
    const vd_matrix * m = &job->filter.matrix;
    const int64_t most = vd_min(vd_max(BLOCK_FLOATS / chunk_depth(m->depth), MIN_BLOCK), MAX_BLOCK);
    const int64_t tasks = split_products(job, pixels(&job->out), most, threads);
    return (vd_plan){tasks, multiply_scratch(m, job->block) + job->block * patch_step(job)};
}

static void patches_task(const vd_conv_job * job, int64_t index, float * scratch) {
    const vd_geometry * g = &job->filter.geometry;
    const span s = span_of(index, pixels(&job->out), job->block);
    vd_matrix matrix = job->filter.matrix;
    lookahead ahead = look_past(job, s, g->groups * tiles_in(&matrix, s.count));

    for (int group = 0; group < g->groups; group++, matrix.packed += packed_floats(&matrix)) {
        product p = product_into(job, s, group * matrix.outputs, &ahead);
        /* Rounding to int16 copies the rows anyway, and can apply `before` on the way. */
        if (!job->before.scale || (matrix.precision == VD_FAST && g->groups == 1))
            p.in = patches_in_place(job, s, &p.in_step);
        if (p.in) {
            p.in += group * matrix.depth;
            p.before = job->before;
        } else {
            float * patches = scratch + multiply_scratch(&matrix, job->block);
            p.in = patches, p.in_step = patch_step(job);
            if (patches_overlap(job))
                p.in_step = gather_frames(job, s, group, patches);
            else
                gather(job, s, group, patches);
        }
        multiply(&matrix, &p, scratch);
    }
    finish_block(job, s);
}

/* Groups with less than a vector of outputs are joined, with zeros between them. */
static const float * join_groups(vd_geometry * g, const float * weights, vd_arena * temporary,
                                 vd_escape * escape) {
    int joined = 1;
    while (joined < g->groups && (g->groups % joined || g->outputs / g->groups * joined < LANES))
        joined++;
    if (joined == 1) return weights;
    const int64_t width = g->inputs / g->groups, taps = g->kernel.bands * g->kernel.frames;
    float * wide =
        vd_alloc_zeros(temporary, escape, g->outputs * taps * width * joined * sizeof(float));
    for (int64_t i = 0; i < g->outputs * taps; i++)
        memcpy(wide + (i * joined + i / taps / (g->outputs / g->groups) % joined) * width,
               weights + i * width, width * sizeof(float));
    g->groups /= joined;
    return wide;
}

static void pack_patches(vd_filter * f, const float * weights, vd_precision precision,
                         vd_arena * keep, vd_arena * temporary, vd_escape * escape) {
    vd_geometry * g = &f->geometry;
    weights = join_groups(g, weights, temporary, escape);
    const int64_t outputs = g->outputs / g->groups, depth = vd_filter_depth(g);
    if (outputs * depth < 8 * LANES * LANES) precision = VD_EXACT; /* it would gain little */
    vd_matrix m = f->matrix = new_matrices(g->groups, outputs, depth, precision, keep, escape);
    for (int i = 0; i < g->groups; i++, m.packed += packed_floats(&m))
        pack(&m, weights + i * outputs * depth, depth, false);
}
