/* Convolution: the choice among its methods, from the geometry and the precision. */
#pragma once

#include "kernels/depthwise.h"
#include "kernels/image.h"
#include "kernels/patches.h"
#include "kernels/quantised.h"
#include "kernels/quantised_winograd.h"
#include "kernels/spectral.h"
#include "kernels/winograd.h"

static vd_method choose_method(const vd_geometry * g, vd_precision precision) {
    if (g->groups > 1)
        return g->groups == g->inputs && g->groups == g->outputs &&
                       g->kernel.bands * g->kernel.frames > 1
                   ? VD_DEPTHWISE
                   : VD_PATCHES;
    if (vd_is_spectral(g)) return VD_SPECTRAL;
    if (suits_image(g)) return VD_IMAGE;
    /* With few channels, Winograd's transforms cost more than they save. */
    if (g->kernel.frames != 3 || g->inputs < 8) return VD_PATCHES;
    if (g->stride.frames > 1 && (g->stride.frames * g->dilation > 2 || g->outputs < 64))
        return VD_PATCHES;
    /* Paired products are so cheap that a second strided rule would cost more than it saves. */
    if (g->stride.frames > 1 && matrix_of(g->outputs, g->inputs, precision).paired)
        return VD_WINOGRAD_1D;
    return g->kernel.bands == 3 && g->stride.bands == g->stride.frames ? VD_WINOGRAD_2D
                                                                       : VD_WINOGRAD_1D;
}

static vd_filter pack_filter(vd_geometry g, vd_coefficients from, vd_precision precision,
                             vd_arena * keep, vd_arena * temporary, vd_escape * escape) {
    vd_filter f = {g, choose_method(&g, precision)};
    const float * weights = from.weights;
    rounding r = {0};
    if (precision == VD_INT8 && plan_rounding(&g, weights, &r, keep, temporary, escape))
        f.method = suits_quantised_winograd(&f) ? VD_QUANTISED_WINOGRAD : VD_QUANTISED;
    switch (f.method) {
    case VD_PATCHES: pack_patches(&f, weights, precision, keep, temporary, escape); break;
    case VD_IMAGE: pack_image(&f, weights, keep, temporary, escape); break;
    case VD_DEPTHWISE: pack_depthwise(&f, weights, keep, escape); break;
    case VD_SPECTRAL: pack_spectral(&f, weights, precision, keep, temporary, escape); break;
    case VD_QUANTISED: pack_quantised(&f, from, &r, keep, temporary, escape); break;
    case VD_QUANTISED_WINOGRAD:
        pack_quantised_winograd(&f, weights, &r, keep, temporary, escape);
        break;
    default: pack_winograd(&f, weights, precision, keep, temporary, escape);
    }
    return f;
}

static vd_plan plan_conv(void * untyped, int threads) {
    vd_conv_job * job = untyped;
    job->slices = 1;
    switch (job->filter.method) {
    case VD_PATCHES: return plan_patches(job, threads);
    case VD_QUANTISED: return plan_quantised(job, threads);
    case VD_QUANTISED_WINOGRAD: return plan_quantised_winograd(job, threads);
    case VD_IMAGE: return plan_image(job);
    case VD_DEPTHWISE: return plan_depthwise(job);
    case VD_SPECTRAL: return plan_spectral(job);
    default: return plan_winograd(job, threads);
    }
}

static void conv_task(const void * untyped, int64_t index, float * scratch) {
    const vd_conv_job * job = untyped;
    vd_conv_job slice;
    if (job->slices > 1) {
        slice = slice_of(job, index % job->slices);
        index /= job->slices;
        job = &slice;
    }
    switch (job->filter.method) {
    case VD_PATCHES: patches_task(job, index, scratch); break;
    case VD_QUANTISED: quantised_task(job, index, scratch); break;
    case VD_QUANTISED_WINOGRAD: quantised_winograd_task(job, index, scratch); break;
    case VD_IMAGE: image_task(job, index, scratch); break;
    case VD_DEPTHWISE: depthwise_task(job, index); break;
    case VD_SPECTRAL: spectral_task(job, index, scratch); break;
    default: winograd_task(job, index, scratch);
    }
}
