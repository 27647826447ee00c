/* The architectures. Each is one builder, written in the vocabulary of layers/layers.h. Clips of
 * different lengths share a graph, so glue that cuts or regroups frames records their lengths. */
#pragma once

#include "frontend/frontend.h"

#define VD_THREE_MINUTES (180 * VD_SAMPLE_RATE)
#define VD_SPOOF_WINDOW 64600 /* samples */

typedef struct {
    const char * name; /* general.architecture */
    void (*build)(vd_graph * g);
    int64_t min_samples, max_samples;
    bool recurrent; /* clips of one length run faster together, even on a CPU */
} vd_architecture;

const vd_architecture * vd_find_architecture(const char * name); /* or NULL */

/* ---- Blocks that several architectures share ---- */

/* A ResNet stage of basic blocks, in the scope layer`number`; the first block has the stride. */
vd_node * vd_resnet_stage(vd_graph * g, vd_node * x, int number, vd_extent stride);
/* A block's shortcut: x itself, or a strided 1 x 1 convolution and a norm if the block has them. */
vd_node * vd_shortcut(vd_graph * g, vd_node * x, vd_extent stride);

/* Some of x's frames, without a copy. */
vd_node * vd_frames(vd_graph * g, vd_node * x, int64_t first, int64_t count);
/* The values of each frame, in the order in which they lie, as so many bands. */
vd_node * vd_as_bands(vd_graph * g, vd_node * x, int64_t bands);

/* Statistics pooling, weighted by a tanh layer that sees each frame and the clip's statistics. */
typedef struct {
    const char * hidden;
    const char * norm; /* if there is one, a ReLU and it come before the tanh */
    const char * scores;
} vd_pooling_names;
vd_node * vd_attentive_pooling(vd_graph * g, vd_node * x, vd_pooling_names names,
                               vd_deviation context, vd_deviation deviation);

/* Sets the bias and gate of a layer's attention from its input, in the scope "attention". */
typedef void vd_set_bias(vd_graph * g, vd_node * x, vd_attention_options * options);
typedef struct {
    vd_attention_options attention;
    vd_activation activation;
    float epsilon;
    bool pre_norm;
    vd_set_bias * set_bias; /* or NULL */
} vd_transformer;
/* One layer, under the names that the transformers package gives wav2vec2's. */
vd_node * vd_transformer_layer(vd_graph * g, vd_node * x, vd_transformer * transformer);
/* From the waveform to the last layer's output, or to the mix of all of them. */
vd_node * vd_wav2vec2_trunk(vd_graph * g, vd_set_bias * set_bias);

/* From the waveform to the pooled magnitudes of fixed sinc filters, `joined` of them to a channel.
 * The filters of a channel lie as far apart as there are channels. */
vd_node * vd_rawnet_stem(vd_graph * g, int joined);
/* A residual block whose kernels span so many bands, and its pooling. */
vd_node * vd_rawnet_block(vd_graph * g, vd_node * x, int bands, vd_activation activation);
