/* The anti-spoofing RawNet2: fixed sinc filters, gated residual blocks and a GRU. */
#include "models/models.h"

#define LEAKY                                                                                      \
    { VD_LEAKY, 0.3f }

vd_node * vd_rawnet_stem(vd_graph * g, int joined) {
    vd_node * x = vd_frontend(g);
    x = vd_conv(g, x, "sinc", .kernel = {1, vd_size(g, "sinc.weight", 2)}, .pool = 3);
    if (joined > 1) x = vd_max_pool(g, vd_as_bands(g, x, joined), (vd_extent){joined, 1}, false);
    return vd_map(g, x, .norm = {"first_bn"}, .activation = {VD_SELU});
}

vd_node * vd_rawnet_block(vd_graph * g, vd_node * x, int bands, vd_activation activation) {
    vd_node * shortcut = x;
    if (vd_has(g, "conv_downsample"))
        shortcut = vd_conv(g, x, "conv_downsample", .kernel = {1, bands > 1 ? 3 : 1},
                           .pad = VD_SAME, .bias = true);
    x = vd_conv(g, x, "conv1", .kernel = {bands, 3}, .pad = {bands - 1, 1}, .bias = true,
                .norm = {"bn2"}, .activation = activation);
    x = vd_conv(g, x, "conv2", .kernel = {bands, 3}, .pad = {0, 1}, .bias = true, .add = shortcut,
                .place.reuse = shortcut);
    return vd_max_pool(g, x, (vd_extent){1, 3}, false);
}

/* Of two classes. The logarithm of a softmax would be infinite for a confident score. */
static vd_node * log_softmax(vd_graph * g, vd_node * x) {
    vd_node * first = vd_channels(g, x, 0, 1);
    vd_node * swapped = ggml_concat(g->ctx, vd_channels(g, x, 1, 1), first, VD_CHANNELS);
    return ggml_neg(g->ctx, ggml_softplus(g->ctx, ggml_sub(g->ctx, swapped, x)));
}

static void build(vd_graph * g) {
    vd_node * x = vd_rawnet_stem(g, 1);
    for (int i = 0, blocks = vd_count(g, "block%d", 0); i < blocks; i++) {
        vd_enter(g, "block%d.0", i);
        x = vd_rawnet_block(g, x, 1, (vd_activation)LEAKY);
        vd_leave(g);
        vd_node * gate = vd_conv(g, vd_mean(g, x, 0, false), vd_name(g, "fc_attention%d.0", i),
                                 .bias = true, .activation = {VD_SIGMOID});
        x = vd_map(g, x, .gate = gate, .add = gate);
    }
    x = vd_map(g, x, .norm = {"bn_before_gru"}, .activation = {VD_SELU});
    vd_stage(g, "encoder_out", x);
    x = vd_recurrent(g, x, "gru", VD_GRU);
    x = vd_conv(g, vd_frames(g, x, x->ne[VD_FRAMES] - 1, 1), "fc1_gru", .bias = true);
    vd_result(g, "logits", log_softmax(g, vd_conv(g, x, "fc2_gru", .channels = 2, .bias = true)));
}

const vd_architecture vd_rawnet2 = {"rawnet2", build, VD_SPOOF_WINDOW, VD_SPOOF_WINDOW,
                                    .recurrent = true};
