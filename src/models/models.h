/* The architectures. Each is one builder, written in the vocabulary of layers/layers.h. */
#pragma once

#include "frontend/frontend.h"

#define VD_THREE_MINUTES (180 * VD_SAMPLE_RATE)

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

/* SpeechBrain's TDNN unit: convolution, ReLU and batch norm, in the scope `name`. */
#define vd_tdnn(g, x, name, ...) vd_tdnn_with(g, x, name, (vd_conv_options){__VA_ARGS__})
vd_node * vd_tdnn_with(vd_graph * g, vd_node * x, const char * name, vd_conv_options options);

/* Self-attention in the scope of a wav2vec2 layer's "attention", up to its output projection.
 * `state` is the builder's own, and `layer` counts from 0. */
typedef vd_node * vd_attend(vd_graph * g, vd_node * x, int heads, int layer, void * state);
vd_node * vd_wav2vec2_attention(vd_graph * g, vd_node * x, vd_attention_options options);
/* From the waveform to the stage "encoder_out". With NULL, attention is the plain one. */
vd_node * vd_wav2vec2_trunk(vd_graph * g, vd_attend * attend, void * state);
