/* The fused CPU kernels. They know neither ggml nor any model.
 *
 * A kernel splits a job into tasks. Each output value is summed in one fixed order, so results
 * depend neither on that split nor on the other clips of a batch. */
#pragma once

#include "base/pool.h"

#include <math.h>

/* [clips][frames][bands][channels], with steps in floats. Channels are adjacent. An axis of size 1
 * has step 0, so it broadcasts. The pixels (frame, band) of a clip are evenly spaced. An optional
 * view that is absent has no channels. */
typedef struct {
    float * data;
    int64_t channels, bands, frames, clips;
    int64_t band_step, frame_step, clip_step;
} vd_view;

typedef struct {
    int bands, frames;
} vd_extent;

typedef enum {
    VD_IDENTITY,
    VD_CLAMP, /* to [0, parameter] */
    VD_LEAKY, /* the parameter is the slope below zero */
    VD_SIGMOID,
    VD_TANH,
    VD_SILU,
    VD_GELU,      /* with erf */
    VD_GELU_TANH, /* its tanh approximation */
    VD_SELU,
} vd_function;

typedef struct {
    vd_function function;
    float parameter;
    bool rough; /* an error of 3e-5 is allowed */
} vd_activation;

/* x * scale + shift for each channel; absent if `scale` is NULL. */
typedef struct {
    const float *scale, *shift;
} vd_affine;

/* Weights [outputs][depth] in the order in which the GEMM core streams them. */
typedef struct {
    float * packed;
    int64_t outputs, depth;
    vd_precision precision; /* float32, int16 or int8, as the rows that it multiplies will be */
    bool paired;            /* its int16 products go in pairs: see int16.h */
    int64_t skip_before, skip_after; /* outputs that a product leaves out, from whole panels */
} vd_matrix;

typedef struct {
    int inputs, outputs, groups; /* channels, over all groups */
    vd_extent kernel, stride, pad_before, pad_after;
    int dilation;   /* in time */
    bool reflect;   /* pad time by reflection instead of zeros */
    bool sensitive; /* 8 bits are too few for it */
    int pool; /* if vd_is_spectral: keep the largest magnitude of each run of so many frames */
} vd_geometry;

/* The weights of one output: its taps, times its group's inputs. */
static inline int64_t vd_filter_depth(const vd_geometry * g) {
    return (int64_t)g->kernel.frames * g->kernel.bands * (g->inputs / g->groups);
}

static inline vd_geometry vd_linear(int inputs, int outputs) {
    return (vd_geometry){inputs, outputs, .groups = 1, {1, 1}, {1, 1}, .dilation = 1};
}

/* A long filter on one channel, of a size that the Fourier transforms take. */
static inline bool vd_is_spectral(const vd_geometry * g) {
    const int taps = g->kernel.frames;
    return g->inputs * g->kernel.bands * g->stride.bands * g->dilation == 1 && taps >= 64 &&
           taps <= 4096 && g->stride.frames <= 16 && 720 % g->stride.frames == 0 &&
           !g->pad_before.frames && !g->pad_after.frames && !g->pad_before.bands;
}

/* What a filter is packed from. Packing may adjust `bias` and `before`, and jobs must use those. */
typedef struct {
    const float * weights; /* [outputs][frames][bands][inputs / groups] */
    float * bias;
    /* NULL, or the batch norm before it, as [4][inputs]: scale and shift, and then the deviation
     * and the mean that its results had in training. */
    float * before;
} vd_coefficients;

typedef enum {
    VD_PATCHES,            /* one matrix for each group */
    VD_IMAGE,              /* the same, for small filters on one channel */
    VD_SPECTRAL,           /* long filters on one channel, as products of spectra */
    VD_DEPTHWISE,          /* no matrix: plain weights [taps][channels] */
    VD_WINOGRAD_1D,        /* three taps in time: 6 matrices */
    VD_WINOGRAD_2D,        /* 3 x 3 taps: 36 matrices */
    VD_QUANTISED,          /* direct sums of 8-bit products */
    VD_QUANTISED_WINOGRAD, /* 3 x 3 taps: 24 matrices of 8 bits */
} vd_method;

typedef struct {
    vd_geometry geometry;
    vd_method method;
    vd_matrix matrix;    /* the first; the others follow it in memory */
    const float * gains; /* of a quantised filter: a factor for each input channel */
} vd_filter;

/* out = after(activation(filter(relu(before(in))) + bias + add)) * gate[frame / gate_run]
 * `add` has the shape of `out`, or one pixel for each clip. */
typedef struct {
    vd_view in, out, add, gate;
    vd_filter filter;
    vd_affine before, after;
    const float * bias;
    vd_activation activation;
    int gate_run;
    int64_t block, slices; /* set by the plan: a task takes one block of one slice of the outputs */
    int64_t blocks;        /* of each clip, if they differ in size */
} vd_conv_job;

/* out = activation(affine(in) * factor * gate + add), or if `blend`,
 * out = in * (1 + gate) + add * (1 - gate) */
typedef struct {
    vd_view in, out, add, gate;
    vd_affine affine;
    float factor;
    bool blend;
    vd_activation activation;
} vd_map_job;

/* out = activation(affine((in - mean) / sqrt(variance + epsilon))) */
typedef struct {
    vd_view in, out;
    vd_affine affine;
    float epsilon;
    vd_activation activation;
    vd_precision precision;
} vd_norm_job;

/* Maxima of adjacent windows; a remainder is dropped. */
typedef struct {
    vd_view in, out;
    vd_extent window;
    bool magnitude; /* of |in| */
} vd_max_pool_job;

/* out[r] = the mean over frames [r * run, (r + 1) * run) of those there are, and with
 * `plus_whole` plus that over all */
typedef struct {
    vd_view in, out;
    int64_t run;
    bool plus_whole;
} vd_mean_job;

typedef struct {
    bool unbiased;
    float epsilon, floor; /* deviation = sqrt(max(variance + epsilon, floor)) */
} vd_deviation;

#define VD_EMPTY_WEIGHT 1e-8f /* added to divisors, so that an empty mask gives zeros */

/* Means, then deviations, over time. Frames are weighted equally, or by the softmax over time of
 * `scores`, or by each of `masks` [clips][masks][1][frames], which gives one output frame each. */
typedef struct {
    vd_view in, out, scores, masks;
    vd_deviation deviation;
} vd_statistics_job;

typedef enum { VD_LSTM, VD_GRU } vd_cell;

/* Each direction has two linear layers, which give the gates in PyTorch's order. */
typedef struct {
    vd_view in, out;
    vd_cell cell;
    int directions;
    vd_filter input[2], recurrent[2];
    const float *input_bias, *bias; /* [directions][gates]; only a GRU needs the second apart */
    int64_t block;                  /* set by the plan */
} vd_recurrent_job;

/* softmax(query key / sqrt(head width) + gate * bias) value, for each head. The optional `bias`
 * is [heads][2 * frames - 1], by key - query + frames - 1; `gate` has one channel for each head. */
typedef struct {
    vd_view query, key, value, out, bias, gate;
    int heads;
    vd_precision precision;
} vd_attention_job;

typedef struct {
    int first, count; /* spectrum bins */
    const double * weights;
} vd_band;

/* roots[size][2] = exp(-2 pi i k / size) */
static inline void vd_fill_roots(double * roots, int64_t size) {
    for (int64_t k = 0; k < size; k++) {
        roots[2 * k] = cos(2 * VD_PI * k / size);
        roots[2 * k + 1] = -sin(2 * VD_PI * k / size);
    }
}

/* How frames of samples become log band energies. The arithmetic is double precision, because
 * float32 rounding alone moves quiet bands by more than 1e-3. */
typedef struct {
    int frame_length, frame_shift;
    int n_fft; /* even; its half has no prime factor above 5 */
    bool remove_mean;
    double preemphasis;    /* within the frame, its first sample repeated */
    const double * window; /* [frame_length] */
    const double * roots;  /* from vd_fill_roots */
    const vd_band * bands;
    int n_bands;
    double bin_floor; /* with a ceiling, bins are clipped to both, and bands to the ceiling */
    float ceiling;    /* 0: none */
    float offset, floor, log_scale; /* log_scale * ln(max(energy + offset, floor)) */
} vd_filterbank;

typedef struct {
    const vd_filterbank * bank;
    const float * samples; /* every frame lies inside them */
    float * out;           /* [frames][n_bands] */
    int64_t frames;
} vd_filterbank_job;

typedef struct {
    vd_plan (*plan)(void * job, int threads);
    vd_task * task;
} vd_kernel;

/* One instruction set's build of the kernels. */
typedef struct {
    const char * name;
    /* Weights get a higher precision than is asked for where that is as fast, or where they would
     * suffer. */
    vd_filter (*pack_filter)(vd_geometry geometry, vd_coefficients from, vd_precision precision,
                             vd_arena * keep, vd_arena * temporary, vd_escape * escape);
    vd_kernel conv, map, channel_norm, time_norm, max_pool, mean, statistics, recurrent, attention,
        filterbank;
} vd_kernels;

/* The named set, or with NULL the best; NULL if this CPU or this build lacks it. */
const vd_kernels * vd_find_kernels(const char * name);
/* The lowest precision that these kernels have faster instructions for, on this CPU. */
vd_precision vd_lowest_precision(const vd_kernels * kernels);
