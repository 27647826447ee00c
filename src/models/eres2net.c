/* 3D-Speaker's ERes2Net: Res2Net blocks with attentional fusion inside and across the stages. */
#include "models/models.h"

#define CLAMP                                                                                      \
    { VD_CLAMP, 20 }

/* Blends x and y as attention on both says. Its first layer takes them in turn, to spare a copy. */
static vd_node * fuse(vd_graph * g, vd_node * x, vd_node * y, const char * name) {
    const int width = (int)x->ne[VD_CHANNELS];
    vd_enter(g, "%s.local_att", name);
    vd_require(g, ggml_are_same_shape(x, y), "the inputs of '%s' differ in shape", g->scope);
    vd_node * gate =
        vd_conv(g, x, "0", .inputs = {0, width, 2 * width}, .bias = true, .norm = {"1"});
    gate = vd_conv(g, y, "0", .inputs = {width, width, 2 * width}, .norm = {"1"}, .add = gate,
                   .activation = {VD_SILU});
    gate = vd_conv(g, gate, "3", .channels = width, .bias = true, .norm = {"4"},
                   .activation = {VD_TANH});
    vd_leave(g);
    return vd_map(g, x, .add = y, .gate = gate, .blend = true, .place.reuse = gate);
}

static vd_node * block(vd_graph * g, vd_node * x, vd_extent stride) {
    vd_node * shortcut = vd_shortcut(g, x, stride);
    x = vd_conv(g, x, "conv1", .stride = stride, .norm = {"bn1"}, .activation = CLAMP);
    const int slices = vd_count(g, "convs.%d", 0), width = (int)x->ne[VD_CHANNELS] / slices;
    vd_node * y = NULL;
    for (int i = 0; i < slices; i++) {
        vd_node * slice = vd_channels(g, x, i * width, width);
        if (i > 0) {
            vd_node * last = vd_channels(g, y, (i - 1) * width, width);
            slice = vd_has(g, "fuse_models")
                        ? fuse(g, last, slice, vd_name(g, "fuse_models.%d", i - 1))
                        : vd_map(g, slice, .add = last, .place.reuse = slice);
        }
        y = vd_conv(g, slice, vd_name(g, "convs.%d", i), .channels = width, .kernel = {3, 3},
                    .pad = VD_SAME, .norm = {vd_name(g, "bns.%d", i)}, .activation = CLAMP,
                    .place = {y, y ? 0 : slices * width});
    }
    return vd_conv(g, y, "conv3", .norm = {"bn3"}, .add = shortcut, .activation = CLAMP,
                   .place.reuse = shortcut);
}

static vd_node * stage(vd_graph * g, vd_node * x, int number, vd_extent stride) {
    vd_enter(g, "layer%d", number);
    for (int i = 0, blocks = vd_count(g, "%d", 0); i < blocks; i++, stride = (vd_extent){1, 1}) {
        vd_enter(g, "%d", i);
        x = block(g, x, stride);
        vd_leave(g);
    }
    vd_leave(g);
    return x;
}

static void build(vd_graph * g) {
    const vd_extent halve = {2, 2};
    vd_node * x = vd_frontend_image(g);
    x = vd_conv(g, x, "conv1", .kernel = {3, 3}, .pad = VD_SAME, .norm = {"bn1"},
                .activation = VD_RELU);
    vd_node * fused = x = stage(g, x, 1, (vd_extent){1, 1});
    for (int number = 2; number <= 4; number++) {
        fused = vd_conv(g, fused, vd_name(g, "layer%d_downsample", number - 1), .kernel = {3, 3},
                        .stride = halve, .pad = VD_SAME);
        x = stage(g, x, number, halve);
        fused = fuse(g, x, fused, vd_name(g, "fuse_mode%.*s", number, "1234"));
    }
    vd_stage(g, "encoder_out", fused);
    x = vd_statistics(g, fused, .deviation = vd_stored_deviation(g), .masked = true);
    vd_result(g, "embedding", vd_conv(g, x, "seg_1", .flatten = true, .bias = true));
}

const vd_architecture vd_eres2net = {"eres2net", build, 1680, VD_THREE_MINUTES};
