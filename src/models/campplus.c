/* CAM++: a small 2-D ResNet, then densely connected TDNN layers that their context masks. */
#include "models/models.h"

static vd_node * head(vd_graph * g, vd_node * x) {
    const vd_extent halve_bands = {2, 1};
    vd_enter(g, "head");
    x = vd_conv(g, x, "conv1", .kernel = {3, 3}, .pad = VD_SAME, .norm = {"bn1"},
                .activation = VD_RELU);
    x = vd_resnet_stage(g, x, 1, halve_bands);
    x = vd_resnet_stage(g, x, 2, halve_bands);
    x = vd_conv(g, x, "conv2", .kernel = {3, 3}, .stride = halve_bands, .pad = VD_SAME,
                .norm = {"bn2"}, .activation = VD_RELU);
    vd_leave(g);
    return x;
}

/* Returns x with the layer's channels appended. */
static vd_node * dense_layer(vd_graph * g, vd_node * x, int dilation, int run) {
    vd_node * h = vd_conv(g, x, "linear1", .before = {"nonlinear1.batchnorm"},
                          .norm = {"nonlinear2.batchnorm"}, .activation = VD_RELU);
    vd_node * mask = vd_mean(g, h, run, true);
    mask = vd_conv(g, mask, "cam_layer.linear1", .bias = true, .activation = VD_RELU);
    mask = vd_conv(g, mask, "cam_layer.linear2", .bias = true, .activation = {VD_SIGMOID});
    return vd_conv(g, h, "cam_layer.linear_local", .kernel = {1, 3}, .dilation = dilation,
                   .pad = VD_SAME, .gate = mask, .gate_run = run, .place.append = x);
}

/* The channels that a block ends with, which are what its transit layer takes. */
static int block_width(vd_graph * g, int block) {
    return vd_size(g, vd_name(g, "transit%d.linear.weight", block), 1);
}

static void build(vd_graph * g) {
    vd_node * x = head(g, vd_frontend_image(g));
    vd_enter(g, "xvector");
    const int blocks = vd_count(g, "block%d", 1);
    const int * dilations = vd_options(g, "campplus.dilations", blocks, 1, 64);
    const int run = (int)vd_option(g, "campplus.context_frames", 1, 1 << 20);
    x = vd_conv(g, x, "tdnn.linear", .flatten = true, .kernel = {1, 5}, .stride = {1, 2},
                .pad = VD_SAME, .norm = {"tdnn.nonlinear.batchnorm"}, .activation = VD_RELU,
                .place.room = block_width(g, 1));

    for (int block = 1; block <= blocks; block++) {
        vd_enter(g, "block%d", block);
        for (int i = 1, layers = vd_count(g, "tdnnd%d", 1); i <= layers; i++) {
            vd_enter(g, "tdnnd%d", i);
            x = dense_layer(g, x, dilations[block - 1], run);
            vd_leave(g);
        }
        vd_leave(g);
        const char * transit = vd_name(g, "transit%d.linear", block);
        const vd_batch_norm before = {vd_name(g, "transit%d.nonlinear.batchnorm", block)};
        x = block < blocks
                ? vd_conv(g, x, transit, .before = before, .place.room = block_width(g, block + 1))
                : vd_conv(g, x, transit, .before = before, .norm = {"out_nonlinear.batchnorm"},
                          .activation = VD_RELU);
    }
    vd_stage(g, "encoder_out", x);
    x = vd_statistics(g, x, .deviation = vd_stored_deviation(g), .masked = true);
    vd_result(
        g, "embedding",
        vd_conv(g, x, "dense.linear", .norm = {"dense.nonlinear.batchnorm", .no_affine = true}));
    vd_leave(g);
}

const vd_architecture vd_campplus = {"campplus", build, 720, VD_THREE_MINUTES};
