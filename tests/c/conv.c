#include "harness.h"

#include <stdio.h>
#include <string.h>

static int edge_channels(trial * t) {
    return ONE_OF(t, 1, 3, 4, 7, 8, 9, 15, 16, 17, 24, 31, 32, 33, 48, 63, 64, 65, 80);
}

/* Each family leads to another method, or to another edge of one. */
static vd_geometry random_geometry(trial * t, vd_extent * size) {
    vd_geometry g = {.groups = 1, .kernel = {1, 1}, .stride = {1, 1}, .dilation = 1};
    g.inputs = edge_channels(t), g.outputs = edge_channels(t);
    size->bands = ONE_OF(t, 1, 1, 2, 3, 4, 5, 9), size->frames = (int)between(t, 1, 26);
    switch (between(t, 0, 10)) {
    case 0: /* linear, over several blocks */
        size->frames = ONE_OF(t, 47, 48, 49, 191, 193) / size->bands;
        g.stride.bands = ONE_OF(t, 1, 1, 2), g.stride.frames = ONE_OF(t, 1, 1, 2);
        break;
    case 1: /* several chunks, or several slices */
        size->bands = 1, g.kernel.frames = ONE_OF(t, 1, 3);
        if (SOMETIMES(t))
            g.outputs = ONE_OF(t, 256, 257, 400);
        else
            g.inputs = ONE_OF(t, 1023, 1024, 1025, 2049), g.outputs %= 40, size->frames %= 9;
        break;
    case 2: /* Winograd */
    case 3:
        g.kernel = (vd_extent){ONE_OF(t, 1, 2, 3, 3, 3), 3};
        g.stride.frames = ONE_OF(t, 1, 2), g.stride.bands = SOMETIMES(t) ? 2 : g.stride.frames;
        if (g.stride.frames == 2)
            g.outputs += 63;
        else
            g.dilation = ONE_OF(t, 1, 1, 2, 3);
        if (g.inputs * g.outputs < 300) size->frames *= 9;
        g.inputs = g.inputs % 40 + 7;
        if (g.stride.frames == 1 && SOMETIMES(t)) g.inputs = g.outputs = ONE_OF(t, 8, 16);
        if (g.stride.frames == 2 && SOMETIMES(t)) g.inputs = ONE_OF(t, 64, 70); /* may be paired */
        break;
    case 9: /* a ResNet's, over several blocks and panels */
        g.kernel = (vd_extent){3, 3}, g.dilation = ONE_OF(t, 1, 1, 2);
        g.inputs = ONE_OF(t, 32, 64, 65, 112),
        g.outputs = g.inputs > 64 ? g.outputs : ONE_OF(t, 16, 130, 256);
        size->bands = ONE_OF(t, 3, 10, 23), size->frames = size->frames % 11 + 1;
        if (g.inputs * g.outputs <= 1024) size->frames *= 5;
        break;
    case 10: /* an image's first layer */
        g.inputs = 1, g.kernel = (vd_extent){ONE_OF(t, 2, 3, 5), ONE_OF(t, 1, 3, 4)};
        g.stride = (vd_extent){ONE_OF(t, 1, 1, 2), ONE_OF(t, 1, 1, 2)},
        g.dilation = ONE_OF(t, 1, 1, 2);
        break;
    case 4: /* long filters */
        g.inputs = 1, g.outputs = g.outputs % 35 + 1, g.kernel.frames = ONE_OF(t, 63, 64, 129, 251);
        g.stride.frames = ONE_OF(t, 1, 3, 7, 10);
        size->bands = ONE_OF(t, 1, 1, 1, 2),
        size->frames = g.kernel.frames + ONE_OF(t, 0, 9, 700, 2500);
        if (vd_is_spectral(&g) && size->frames > 700) g.pool = ONE_OF(t, 0, 1, 3, 4);
        return g;
    case 5: /* depthwise, or in groups */
        g.groups = g.outputs = g.inputs;
        if (SOMETIMES(t))
            g.groups = ONE_OF(t, 2, 3, 8), g.inputs = g.groups * ONE_OF(t, 1, 4, 33),
            g.outputs = g.groups * ONE_OF(t, 2, 5, 32);
        /* fall through */
    default:
        g.kernel.bands = ONE_OF(t, 1, 1, 2, size->bands), g.kernel.frames = ONE_OF(t, 1, 2, 4, 5);
        g.stride.bands = ONE_OF(t, 1, 2), g.stride.frames = ONE_OF(t, 1, 1, 2, 5);
        g.dilation = ONE_OF(t, 1, 1, 2);
    }
    const int reach = g.dilation * (g.kernel.frames - 1);
    g.outputs += !g.outputs;
    if (!SOMETIMES(t)) {
        g.pad_before = (vd_extent){SOMETIMES(t) ? 0 : g.kernel.bands / 2, (reach + 1) / 2};
        g.pad_after = (vd_extent){g.pad_before.bands, reach / 2};
        g.reflect = SOMETIMES(t);
    }
    size->bands = (int)vd_max(size->bands, g.kernel.bands - 2 * g.pad_before.bands);
    size->frames = (int)vd_max(size->frames, g.pad_before.frames && !g.reflect ? 1 : reach + 1);
    return g;
}

static double padded(const vd_conv_job * job, const vd_geometry * g, int64_t clip, int64_t frame,
                     int64_t band, int64_t c) {
    if (g->reflect && frame < 0) frame = -frame;
    if (g->reflect && frame >= job->in.frames) frame = 2 * (job->in.frames - 1) - frame;
    if (frame < 0 || frame >= job->in.frames || band < 0 || band >= job->in.bands) return 0;
    return job->before.scale ? fmax(scaled(job->before, c, HERE(job->in, 0)), 0) : HERE(job->in, 0);
}

static double filtered(const vd_conv_job * job, const vd_geometry * g, const float * weights,
                       int64_t clip, int64_t frame, int64_t band, int64_t c) {
    const int64_t width = g->inputs / g->groups;
    const float * w = weights + c * vd_filter_depth(g);
    double sum = job->bias[c];
    for (int i = 0; i < g->kernel.frames; i++)
        for (int j = 0; j < g->kernel.bands; j++)
            for (int64_t k = 0; k < width; k++)
                sum +=
                    *w++ * padded(job, g, clip,
                                  frame * g->stride.frames - g->pad_before.frames + i * g->dilation,
                                  band * g->stride.bands - g->pad_before.bands + j,
                                  c / (g->outputs / g->groups) * width + k);
    return sum;
}

static float * copy_of(trial * t, const float * values, int64_t count) {
    return memcpy(random_floats(t, count), values, count * sizeof(float));
}

void test_conv(trial * t) {
    vd_extent size;
    const vd_geometry g = random_geometry(t, &size);
    const int64_t clips = ONE_OF(t, 1, 1, 2), width = g.inputs / g.groups,
                  depth = g.kernel.bands * g.kernel.frames * width;
    const int64_t bands =
        (size.bands + g.pad_before.bands + g.pad_after.bands - g.kernel.bands) / g.stride.bands + 1;
    const int64_t spare = size.frames + g.pad_before.frames + g.pad_after.frames -
                          g.dilation * (g.kernel.frames - 1) - 1;
    const int64_t frames = (spare / g.stride.frames + 1) / vd_max(g.pool, 1);
    const float *weights = random_floats(t, g.outputs * depth), *bias = random_floats(t, g.outputs);
    const float * before = depth == width && SOMETIMES(t) ? random_floats(t, 4 * g.inputs) : NULL;
    const vd_coefficients from = {weights, copy_of(t, bias, g.outputs),
                                  before ? copy_of(t, before, 4 * g.inputs) : NULL};

    vd_conv_job job = {
        .filter = t->kernels->pack_filter(g, from, t->precision, &t->arena, &t->arena, &t->escape)};
    job.in = random_view(t, g.inputs, size.bands, size.frames, clips);
    job.out = random_view(t, g.outputs, bands, frames, clips);
    job.bias = from.bias;
    job.activation = random_activation(t);
    job.gate_run = (int)between(t, 1, 9);
    if (SOMETIMES(t))
        job.add = SOMETIMES(t) ? random_view(t, g.outputs, 1, 1, clips)
                               : random_view(t, g.outputs, bands, frames, clips);
    if (SOMETIMES(t))
        job.gate = random_view(t, g.outputs, 1, vd_ceil_div(frames, job.gate_run), clips);
    if (SOMETIMES(t)) job.after = random_affine(t, g.outputs);
    if (before) job.before = (vd_affine){from.before, from.before + g.inputs};
    DESCRIBE(t, "method %d, %d to %d in %d groups, kernel %dx%d, stride %dx%d, input %dx%d",
             job.filter.method, g.inputs, g.outputs, g.groups, g.kernel.bands, g.kernel.frames,
             g.stride.bands, g.stride.frames, size.bands, size.frames);
    run(t, &t->kernels->conv, &job, &job.out);
    job.bias = bias; /* as they were before packing */
    if (before) job.before = (vd_affine){before, before + g.inputs};

    /* Roundings add up as a random walk over the depth. A 16-bit value's step is its row's norm
     * over 2^15, and Winograd's transforms magnify both. An 8-bit one's is its range over 254. */
    const double magnified =
        job.filter.method == VD_WINOGRAD_2D                                                 ? 20
        : job.filter.method == VD_WINOGRAD_1D || job.filter.method == VD_QUANTISED_WINOGRAD ? 5
                                                                                            : 1;
    const double roundings[] = {
        [VD_EXACT] = 1e-7 * depth + 1e-6, [VD_FAST] = 4e-5 * depth, [VD_INT8] = 0.02 * sqrt(depth)};
    const double allowed = 1e-6 + magnified * roundings[job.filter.matrix.precision];
    EACH_VALUE (job.out) {
        double sum = g.pool ? 0 : filtered(&job, &g, weights, clip, frame, band, c);
        for (int i = 0; i < g.pool; i++)
            sum = fmax(sum, fabs(filtered(&job, &g, weights, clip, frame * g.pool + i, band, c)));
        sum += HERE(job.add, 0);
        const double gate = at(&job.gate, clip, frame / job.gate_run, band, c, 1);
        expect(t, HERE(job.out, 0), scaled(job.after, c, activated(job.activation, sum)) * gate,
               allowed);
    }
}

/* Inputs at the means that their batch norm expects feel nothing of the weights' rounding. They
 * are 0 or 1 and the first output evens the gains, so that they are not rounded themselves. */
void test_expected_means(trial * t) {
    const int inputs = ONE_OF(t, 64, 100, 256), outputs = ONE_OF(t, 16, 33, 80);
    DESCRIBE(t, "%d to %d", inputs, outputs);
    float *weights = random_floats(t, outputs * inputs), *before = random_floats(t, 4 * inputs);
    for (int c = 0; c < inputs; c++) {
        weights[c] = 1, before[c] = before[2 * inputs + c] = 0;
        before[inputs + c] = before[3 * inputs + c] = SOMETIMES(t) ? -1 : 1;
    }
    const vd_geometry g = vd_linear(inputs, outputs);
    vd_conv_job original = {.in = random_view(t, inputs, 1, 1, 1),
                            .out = random_view(t, outputs, 1, 1, 1),
                            .before = {before, before + inputs},
                            .bias = random_floats(t, outputs)},
                job = original;
    const vd_coefficients from = {weights, copy_of(t, job.bias, outputs),
                                  copy_of(t, before, 4 * inputs)};
    job.filter = t->kernels->pack_filter(g, from, t->precision == VD_INT8 ? VD_INT8 : VD_EXACT,
                                         &t->arena, &t->arena, &t->escape);
    job.bias = from.bias, job.before = (vd_affine){from.before, from.before + inputs};
    run(t, &t->kernels->conv, &job, &job.out);
    EACH_VALUE (job.out)
        expect(t, HERE(job.out, 0), filtered(&original, &g, weights, 0, 0, 0, c), 2e-4);
}

/* A value that is a row's whole norm comes closest to overflow, at every place of every word. */
void test_lone_values(trial * t) {
    const int size = ONE_OF(t, 64, 97);
    DESCRIBE(t, "%d channels", size);
    const float sign = ONE_OF(t, -1, 1);
    float * identity = random_floats(t, size * size);
    for (int i = 0; i < size * size; i++) identity[i] = i % (size + 1) ? 0 : sign;
    vd_conv_job job = {.in = {identity, size, 1, size, 1, .frame_step = size},
                       .out = random_view(t, size, 1, size, 1),
                       .bias = random_floats(t, size),
                       .filter = t->kernels->pack_filter(vd_linear(size, size),
                                                         (vd_coefficients){identity}, t->precision,
                                                         &t->arena, &t->arena, &t->escape)};
    run(t, &t->kernels->conv, &job, &job.out);
    EACH_VALUE (job.out) expect(t, HERE(job.out, 0), job.bias[c] + (c == frame), 1e-4);
}
