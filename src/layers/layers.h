/* The vocabulary that builders are written in.
 *
 * A layer reads and checks its weights (weights.h), and then leaves its arithmetic to the device's
 * form (form.h): one fused kernel, or stock ggml ops. Options are designated initialisers, and
 * zero means "none" or "one", as in  vd_conv(g, x, "conv1", .kernel = {3, 3}, .norm = {"bn1"}). */
#pragma once

#include "layers/lengths.h"
#include "layers/weights.h"

#include <math.h>

#define VD_RELU                                                                                    \
    { VD_CLAMP, INFINITY }
#define VD_SAME                                                                                    \
    { -1, -1 } /* padding that keeps the size; an even kernel's extra goes in front */

/* A PyTorch batch norm, by the name of its tensors. */
typedef struct {
    const char * name;
    float epsilon; /* 0: 1e-5 */
    bool no_affine;
} vd_batch_norm;

/* `count` of the `of` input channels that the weights have, from `first`. Of a `norm` that several
 * parts share, the part from 0 adds the shift. */
typedef struct {
    int first, count, of;
} vd_part;

/* Concatenation without a copy. The first layer leaves `room` for so many channels in all; each
 * later one is given the result so far as `append`, and returns that with its own channels added.
 */
typedef struct {
    vd_node * append;
    int room;
    vd_node *
        reuse; /* a hint instead: an operand, but no filter's input, that nothing reads later */
} vd_place;

/* after(activation(norm(filter(relu(before(x))) + bias) + add)) * gate
 *
 * The weights are `name`.weight (or `name` itself) in PyTorch's shape: [out, in, bands, frames],
 * [out, in, frames] or [out, in]. A linear layer is the default: a kernel of 1 x 1. */
typedef struct {
    int channels;                  /* 0: as many as the weights have */
    vd_extent kernel, stride, pad; /* {bands, frames} */
    int dilation, groups;
    bool reflect;   /* pad time by reflection */
    bool flatten;   /* the bands count as input channels, and are their fast index */
    vd_part inputs; /* use only a part of the weights */
    bool bias;
    bool sensitive; /* never 8 bits: for queries and keys, whose error the softmax exponentiates */
    const char * affine; /* a norm of the one input channel, with no_affine; not with padding */
    vd_batch_norm before, norm, after;
    vd_node * add; /* the output's shape, or one pixel for each clip */
    vd_activation activation;
    vd_node * gate; /* one frame for each run of gate_run frames */
    int gate_run;
    vd_place place;
    int pool; /* instead of `add` and all after it: the largest magnitude of each run of so many
                 frames */
} vd_conv_options;
#define vd_conv(g, x, name, ...) vd_conv_with(g, x, name, (vd_conv_options){__VA_ARGS__})
vd_node * vd_conv_with(vd_graph * g, vd_node * x, const char * name, vd_conv_options options);

/* activation(norm(x) * factor * gate + add); or with `blend`, x * (1 + gate) + add * (1 - gate).
 * `gate` and `add` broadcast over bands, frames and clips. */
typedef struct {
    vd_batch_norm norm;
    const float * factor;
    vd_node *gate, *add;
    bool blend;
    vd_activation activation;
    vd_place place;
} vd_map_options;
#define vd_map(g, x, ...) vd_map_with(g, x, (vd_map_options){__VA_ARGS__})
vd_node * vd_map_with(vd_graph * g, vd_node * x, vd_map_options options);

/* Layer norm, over each pixel's channels; or instance norm, over each channel's frames. */
typedef struct {
    bool over_time;
    bool no_affine; /* leave it to the convolution that follows */
    float epsilon;  /* 0: 1e-5 */
    vd_activation activation;
    vd_place place;
} vd_norm_options;
#define vd_norm(g, x, name, ...) vd_norm_with(g, x, name, (vd_norm_options){__VA_ARGS__})
vd_node * vd_norm_with(vd_graph * g, vd_node * x, const char * name, vd_norm_options options);

/* The maxima of x, or of |x|, in adjacent windows. A remainder is dropped. */
vd_node * vd_max_pool(vd_graph * g, vd_node * x, vd_extent window, bool magnitude);

/* The mean over time, or with `run` > 0 over each run of so many frames (the last as long as it
 * is), and with `plus_whole` plus that over time. */
vd_node * vd_mean(vd_graph * g, vd_node * x, int run, bool plus_whole);

/* Statistics pooling: all means over time, then all deviations, as the channels of one frame. */
typedef struct {
    vd_deviation deviation;
    vd_node * scores; /* x's shape; their softmax over time weighs the frames */
    bool masked;      /* if the clips bring masks, each weighs the frames and gives one frame */
} vd_statistics_options;
#define vd_statistics(g, x, ...) vd_statistics_with(g, x, (vd_statistics_options){__VA_ARGS__})
vd_node * vd_statistics_with(vd_graph * g, vd_node * x, vd_statistics_options options);
/* From the metadata pooling.unbiased and pooling.variance_eps. */
vd_deviation vd_stored_deviation(vd_graph * g);

/* Every layer of a PyTorch LSTM or GRU, from a zero state; bidirectional if the weights are. */
vd_node * vd_recurrent(vd_graph * g, vd_node * x, const char * name, vd_cell cell);

/* softmax(query key / sqrt(head width) + gate * bias) value over time, on projected inputs. */
typedef struct {
    int heads;
    vd_node * bias; /* optional: ne = [2 frames - 1, 1, heads, 1], by key - query + frames - 1 */
    vd_node * gate; /* with the bias: ne = [heads, 1, frames, clips], by query */
} vd_attention_options;
vd_node * vd_attention(vd_graph * g, vd_node * query, vd_node * key, vd_node * value,
                       vd_attention_options options);

/* Some of x's channels, without a copy. */
vd_node * vd_channels(vd_graph * g, vd_node * x, int64_t first, int64_t count);
/* Over each pixel's channels. */
vd_node * vd_softmax(vd_graph * g, vd_node * x);
/* ggml_mul_mat, which a GPU would otherwise round to less than the model's precision. */
vd_node * vd_product(vd_graph * g, vd_node * a, vd_node * b);
