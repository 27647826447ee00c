/* The wav2vec2 trunk, in its post-norm (base) and pre-norm (large) kinds. */
#include "models/models.h"

static vd_node * feature_extractor(vd_graph * g, vd_node * x) {
    vd_enter(g, "feature_extractor.conv_layers");
    const int layers = vd_count(g, "%d", 0);
    const int * strides = vd_options(g, "wav2vec2.conv_strides", layers, 1, 64);
    const bool over_time =
        vd_choice(g, "wav2vec2.conv_norm", (const char *[]){"layer", "group", NULL});
    for (int i = 0; i < layers; i++) {
        vd_enter(g, "%d", i);
        const bool bias = vd_has(g, "conv.bias"), normed = i == 0 || !over_time;
        const int taps = vd_size(g, "conv.weight", 2);
        x = vd_conv(g, x, "conv", .kernel = {1, taps}, .stride = {1, strides[i]}, .bias = bias,
                    .activation = {normed ? VD_IDENTITY : VD_GELU});
        if (normed)
            x = vd_norm(g, x, "layer_norm", .over_time = over_time, .activation = {VD_GELU},
                        .place.reuse = x);
        vd_leave(g);
    }
    vd_leave(g);
    return x;
}

static vd_node * add_positions(vd_graph * g, vd_node * x) {
    const int taps = vd_size(g, "pos_conv_embed.conv.weight", 2);
    const int groups = (int)x->ne[VD_CHANNELS] / vd_size(g, "pos_conv_embed.conv.weight", 1);
    return vd_map(g, x,
                  .add = vd_conv(g, x, "pos_conv_embed.conv", .kernel = {1, taps}, .pad = VD_SAME,
                                 .groups = groups, .bias = true, .activation = {VD_GELU}));
}

/* The weight of state `index` in the mix: a softmax over the stored weights. */
static float share(const float * weights, int count, int index) {
    double total = 0;
    for (int i = 0; i < count; i++) total += exp((double)weights[i] - weights[index]);
    return (float)(1 / total);
}

vd_node * vd_wav2vec2_trunk(vd_graph * g, vd_set_bias * set_bias) {
    vd_transformer t = {.activation = {VD_GELU}, .set_bias = set_bias};
    t.attention.heads = (int)vd_option(g, "wav2vec2.heads", 1, 256);
    t.pre_norm = vd_option(g, "wav2vec2.pre_norm", 0, 1);
    t.epsilon = (float)vd_option(g, "wav2vec2.norm_eps", 1e-20, 1);
    const int layers = vd_count(g, "encoder.layers.%d", 0);
    const float * mix =
        vd_has(g, "layer_weights") ? vd_values(g, "layer_weights", VD_SHAPE(layers + 1)) : NULL;

    vd_node * x = feature_extractor(g, vd_frontend(g));
    x = vd_norm(g, x, "feature_projection.layer_norm", .epsilon = t.epsilon);
    x = vd_conv(g, x, "feature_projection.projection", .bias = true);
    vd_enter(g, "encoder");
    x = add_positions(g, x);
    if (!t.pre_norm) x = vd_norm(g, x, "layer_norm", .epsilon = t.epsilon);
    vd_node * mixed = NULL;
    for (int i = 0; i < layers; i++) {
        if (mix) mixed = vd_map(g, x, .factor = &(float){share(mix, layers + 1, i)}, .add = mixed);
        vd_enter(g, "layers.%d", i);
        x = vd_transformer_layer(g, x, &t);
        vd_leave(g);
    }
    vd_node * normed = t.pre_norm ? vd_norm(g, x, "layer_norm", .epsilon = t.epsilon) : x;
    vd_leave(g);
    if (!mix) return normed;
    if (t.pre_norm && vd_option(g, "wav2vec2.mix_final_norm", 0, 1)) x = normed;
    return vd_map(g, x, .factor = &(float){share(mix, layers + 1, layers)}, .add = mixed);
}
