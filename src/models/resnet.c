/* WeSpeaker's ResNet with basic blocks and statistics pooling. */
#include "models/models.h"

vd_node * vd_shortcut(vd_graph * g, vd_node * x, vd_extent stride) {
    return vd_has(g, "shortcut")
               ? vd_conv(g, x, "shortcut.0", .stride = stride, .norm = {"shortcut.1"})
               : x;
}

vd_node * vd_resnet_stage(vd_graph * g, vd_node * x, int number, vd_extent stride) {
    vd_enter(g, "layer%d", number);
    for (int i = 0, blocks = vd_count(g, "%d", 0); i < blocks; i++, stride = (vd_extent){1, 1}) {
        vd_enter(g, "%d", i);
        vd_node * shortcut = vd_shortcut(g, x, stride);
        x = vd_conv(g, x, "conv1", .kernel = {3, 3}, .stride = stride, .pad = VD_SAME,
                    .norm = {"bn1"}, .activation = VD_RELU);
        x = vd_conv(g, x, "conv2", .kernel = {3, 3}, .pad = VD_SAME, .norm = {"bn2"},
                    .add = shortcut, .activation = VD_RELU, .place.reuse = shortcut);
        vd_leave(g);
    }
    vd_leave(g);
    return x;
}

static void build(vd_graph * g) {
    vd_node * x = vd_frontend_image(g);
    x = vd_conv(g, x, "conv1", .kernel = {3, 3}, .pad = VD_SAME, .norm = {"bn1"},
                .activation = VD_RELU);
    for (int stage = 1; stage <= 4; stage++)
        x = vd_resnet_stage(g, x, stage, stage > 1 ? (vd_extent){2, 2} : (vd_extent){1, 1});
    vd_stage(g, "encoder_out", x);
    x = vd_statistics(g, x, .deviation = vd_stored_deviation(g), .masked = true);
    vd_result(g, "embedding", vd_conv(g, x, "seg_1", .flatten = true, .bias = true));
}

const vd_architecture vd_wespeaker_resnet34 = {"wespeaker_resnet34", build, 1680, VD_THREE_MINUTES};
