/* 3D-Speaker's ERes2Net: Res2Net blocks with attentional fusion inside and across the stages. */
#include "models/models.h"

#define CLAMP                                                                                      \
    { VD_CLAMP, 20 }

/* Blends the two halves of the channels of `pair`, as attention on both says. */
static vd_node * fuse(vd_graph * g, vd_node * pair, const char * name) {
    const int width = (int)pair->ne[VD_CHANNELS] / 2;
    vd_enter(g, "%s.local_att", name);
    vd_node * gate = vd_conv(g, pair, "0", .bias = true, .norm = {"1"}, .activation = {VD_SILU});
    gate = vd_conv(g, gate, "3", .channels = width, .bias = true, .norm = {"4"},
                   .activation = {VD_TANH});
    vd_leave(g);
    vd_node * first = vd_channels(g, pair, 0, width);
    return vd_map(g, first, .add = vd_channels(g, pair, width, width), .gate = gate, .blend = true);
}

static vd_node * block(vd_graph * g, vd_node * x, vd_extent stride, bool leave_room) {
    vd_node * shortcut = vd_shortcut(g, x, stride);
    x = vd_conv(g, x, "conv1", .stride = stride, .norm = {"bn1"}, .activation = CLAMP);
    const int slices = vd_count(g, "convs.%d", 0), width = (int)x->ne[VD_CHANNELS] / slices;
    vd_node * y = NULL;
    for (int i = 0; i < slices; i++) {
        vd_node *slice = vd_channels(g, x, i * width, width),
                *last = i ? vd_channels(g, y, (i - 1) * width, width) : NULL;
        if (last && vd_has(g, "fuse_models"))
            slice =
                fuse(g, vd_map(g, slice, .place.append = vd_map(g, last, .place.room = 2 * width)),
                     vd_name(g, "fuse_models.%d", i - 1));
        else if (last)
            slice = vd_map(g, slice, .add = last, .place.reuse = slice);
        y = vd_conv(g, slice, vd_name(g, "convs.%d", i), .channels = width, .kernel = {3, 3},
                    .pad = VD_SAME, .norm = {vd_name(g, "bns.%d", i)}, .activation = CLAMP,
                    .place = {y, y ? 0 : slices * width});
    }
    return vd_conv(
        g, y, "conv3", .norm = {"bn3"}, .add = shortcut, .activation = CLAMP,
        .place = {.room = leave_room ? 2 * (int)shortcut->ne[VD_CHANNELS] : 0, .reuse = shortcut});
}

static void build(vd_graph * g) {
    vd_node * x = vd_frontend_image(g);
    x = vd_conv(g, x, "conv1", .kernel = {3, 3}, .pad = VD_SAME, .norm = {"bn1"},
                .activation = VD_RELU);
    vd_node * fused = NULL;
    for (int stage = 1; stage <= 4; stage++) {
        vd_enter(g, "layer%d", stage);
        for (int i = 0, blocks = vd_count(g, "%d", 0); i < blocks; i++) {
            vd_enter(g, "%d", i);
            x = block(g, x, fused && !i ? (vd_extent){2, 2} : (vd_extent){1, 1},
                      fused && i == blocks - 1);
            vd_leave(g);
        }
        vd_leave(g);
        if (!fused) {
            fused = x;
            continue;
        }
        vd_node * pair = vd_conv(g, fused, vd_name(g, "layer%d_downsample", stage - 1),
                                 .channels = (int)x->ne[VD_CHANNELS], .kernel = {3, 3},
                                 .stride = {2, 2}, .pad = VD_SAME, .place.append = x);
        fused = fuse(g, pair, vd_name(g, "fuse_mode%.*s", stage, "1234"));
    }
    vd_stage(g, "encoder_out", fused);
    x = vd_statistics(g, fused, .deviation = vd_stored_deviation(g));
    vd_result(g, "embedding", vd_conv(g, x, "seg_1", .flatten = true, .bias = true));
}

const vd_architecture vd_eres2net = {"eres2net", build, 1680, VD_THREE_MINUTES, .ragged = true};
