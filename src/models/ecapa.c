/* SpeechBrain's ECAPA-TDNN: squeeze-and-excitation Res2Net blocks and attentive pooling. */
#include "models/models.h"

/* Convolution, ReLU and batch norm, in the scope `name`. */
#define tdnn(g, x, name, ...) tdnn_with(g, x, name, (vd_conv_options){__VA_ARGS__})
static vd_node * tdnn_with(vd_graph * g, vd_node * x, const char * name, vd_conv_options o) {
    vd_enter(g, "%s", name);
    o.kernel.frames = vd_size(g, "conv.conv.weight", 2);
    o.pad = (vd_extent)VD_SAME;
    o.bias = true;
    o.activation = (vd_activation)VD_RELU;
    o.after.name = "norm.norm";
    x = vd_conv_with(g, x, "conv.conv", o);
    vd_leave(g);
    return x;
}

/* Each slice of the channels but the first is filtered, together with the result before it. */
static vd_node * res2net(vd_graph * g, vd_node * x, int dilation, bool reflect) {
    const int slices = 1 + vd_count(g, "res2net_block.blocks.%d", 0),
              width = (int)x->ne[VD_CHANNELS] / slices;
    vd_node * y = vd_map(g, vd_channels(g, x, 0, width), .place.room = slices * width);
    for (int i = 1; i < slices; i++) {
        vd_node * slice = vd_channels(g, x, i * width, width);
        if (i > 1) slice = vd_map(g, slice, .add = vd_channels(g, y, (i - 1) * width, width));
        y = tdnn(g, slice, vd_name(g, "res2net_block.blocks.%d", i - 1), .channels = width,
                 .dilation = dilation, .reflect = reflect, .place.append = y);
    }
    return y;
}

static vd_node * block(vd_graph * g, vd_node * x, int dilation, bool reflect, vd_place place) {
    vd_node * shortcut = vd_has(g, "shortcut") ? vd_conv(g, x, "shortcut.conv", .bias = true) : x;
    x = tdnn(g, res2net(g, tdnn(g, x, "tdnn1"), dilation, reflect), "tdnn2");
    vd_node * gate = vd_conv(g, vd_mean(g, x, 0, false), "se_block.conv1.conv", .bias = true,
                             .activation = VD_RELU);
    gate = vd_conv(g, gate, "se_block.conv2.conv", .bias = true, .activation = {VD_SIGMOID});
    return vd_map(g, x, .gate = gate, .add = shortcut, .place = place);
}

static void build(vd_graph * g) {
    const int blocks = vd_count(g, "blocks.%d", 1);
    const int * dilations = vd_options(g, "ecapa_tdnn.dilations", blocks + 2, 1, 64);
    const bool reflect =
        vd_choice(g, "ecapa_tdnn.padding", (const char *[]){"zeros", "reflect", NULL});
    vd_node * x = tdnn(g, vd_frontend(g), "blocks.0", .dilation = dilations[0], .reflect = reflect);

    vd_place stacked = {.room = vd_size(g, "mfa.conv.conv.weight", 1)};
    for (int i = 1; i <= blocks; i++) {
        const int64_t before = stacked.append ? stacked.append->ne[VD_CHANNELS] : 0;
        vd_enter(g, "blocks.%d", i);
        stacked = (vd_place){block(g, x, dilations[i], reflect, stacked)};
        vd_leave(g);
        if (i < blocks)
            x = vd_channels(g, stacked.append, before, stacked.append->ne[VD_CHANNELS] - before);
    }
    x = tdnn(g, stacked.append, "mfa", .dilation = dilations[blocks + 1], .reflect = reflect);
    vd_stage(g, "encoder_out", x);
    const vd_deviation deviation = {.floor = 1e-12f};
    const vd_pooling_names names = {"asp.tdnn.conv.conv", "asp.tdnn.norm.norm", "asp.conv.conv"};
    x = vd_map(g, vd_attentive_pooling(g, x, names, deviation, deviation), .norm = {"asp_bn.norm"});
    vd_result(g, "embedding", vd_conv(g, x, "fc.conv", .bias = true));
}

const vd_architecture vd_ecapa_tdnn = {"ecapa_tdnn", build, 640, VD_THREE_MINUTES};
