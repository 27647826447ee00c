/* Chooses a convolution's method from its geometry and weights, and packs them for it. */
#pragma once

#include "kernels/winograd.h"

static bool mirrors(const vd_geometry * g, const float * weights, float sign) {
    const int taps = g->kernel.frames;
    if (g->inputs * g->kernel.bands * g->dilation != 1 || taps < 4 * LANES) return false;
    if (g->pad_before.frames || g->pad_after.frames) return false;
    for (const float * w = weights; w < weights + (int64_t)g->outputs * taps; w += taps)
        for (int i = 0; i <= taps / 2; i++)
            if (w[i] != sign * w[taps - 1 - i]) return false;
    return true;
}

static vd_method choose_method(const vd_geometry * g, const float * weights) {
    if (g->groups > 1)
        return g->groups == g->inputs && g->groups == g->outputs ? VD_DEPTHWISE : VD_PATCHES;
    if (mirrors(g, weights, 1)) return VD_EVEN_TAPS;
    if (mirrors(g, weights, -1)) return VD_ODD_TAPS;
    if (g->kernel.frames != 3 || g->inputs < 8) return VD_PATCHES;
    if (g->stride.frames > 1 && (g->stride.frames * g->dilation > 2 || g->outputs < TUNE("S2", 64)))
        return VD_PATCHES;
    return g->kernel.bands == 3 && g->stride.bands == g->stride.frames &&
                   (g->stride.bands == 1 || TUNE("S22", 1))
               ? VD_WINOGRAD_2D
               : VD_WINOGRAD_1D;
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

/* The filters at one Winograd point, as [outputs][depth]. */
static void transform_filters(const vd_filter * f, const float * weights, int point, float * out) {
    const bool both = f->method == VD_WINOGRAD_2D;
    const int taps = both ? 9 : 3, rule = frame_rule_of(f);
    const int64_t depth = f->matrix.depth;
    double factors[9];
    for (int tap = 0; tap < taps; tap++)
        factors[tap] = both ? filter_factor(rule, point / RULE_FILTERS, tap / 3) *
                                  filter_factor(rule, point % RULE_FILTERS, tap % 3)
                            : filter_factor(rule, point, tap);
    for (int64_t o = 0; o < f->matrix.outputs; o++, weights += taps * depth, out += depth)
        EACH_VECTOR(c, n, depth, {
            vec sum = splat(0);
            for (int tap = 0; tap < taps; tap++)
                sum = scaled_sum((float)factors[tap], load(weights + tap * depth + c, n), sum);
            store(out + c, sum, n);
        });
}

static vd_filter pack_filter(vd_geometry g, const float * weights, bool narrow, vd_arena * keep,
                             vd_arena * temporary, vd_escape * escape) {
    if (choose_method(&g, weights) == VD_PATCHES)
        weights = join_groups(&g, weights, temporary, escape);
    vd_filter f = {g, choose_method(&g, weights)};
    const int64_t taps = g.kernel.bands * g.kernel.frames;
    if (f.method == VD_DEPTHWISE) {
        f.matrix =
            (vd_matrix){vd_alloc(keep, escape, taps * g.outputs * sizeof(float)), g.outputs, taps};
        for (int64_t i = 0; i < taps * g.outputs; i++)
            f.matrix.packed[i % taps * g.outputs + i / taps] = weights[i];
        return f;
    }

    const int64_t outputs = g.outputs / g.groups;
    int64_t count = g.groups, depth = taps * g.inputs / g.groups;
    if (f.method == VD_WINOGRAD_2D)
        count = RULE_FILTERS * RULE_FILTERS, depth /= 9;
    else if (f.method == VD_WINOGRAD_1D)
        count = RULE_FILTERS, depth /= 3;
    else if (f.method != VD_PATCHES)
        depth = (taps + 1) / 2;
    vd_matrix m = f.matrix = new_matrices(count, outputs, depth, narrow, keep, escape);

    float * derived = f.method == VD_PATCHES
                          ? NULL
                          : vd_alloc(temporary, escape, outputs * depth * sizeof(float));
    for (int i = 0; i < count; i++, m.packed += packed_floats(&m)) {
        if (f.method >= VD_WINOGRAD_1D)
            transform_filters(&f, weights, i, derived);
        else if (derived) /* a middle tap meets its own sample twice */
            for (int64_t k = 0; k < outputs * depth; k++)
                derived[k] =
                    weights[k / depth * taps + k % depth] / (k % depth * 2 + 1 == taps ? 2 : 1);
        pack(&m, derived ? derived : weights + i * outputs * depth, depth, false);
    }
    return f;
}
