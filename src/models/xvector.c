/* SpeechBrain's x-vector: TDNN layers and statistics pooling. */
#include "models/models.h"

/* Each layer is three numbered blocks: a convolution, a leaky ReLU and a batch norm. */
static void build(vd_graph * g) {
    vd_node * x = vd_frontend(g);
    vd_enter(g, "blocks");
    int layers = 0;
    while (vd_has(g, vd_name(g, "%d.conv", 3 * layers))) layers++;
    const int * dilations = vd_options(g, "xvector.dilations", layers, 1, 64);
    for (int i = 0; i < layers; i++) {
        const int taps = vd_size(g, vd_name(g, "%d.conv.weight", 3 * i), 2);
        x = vd_conv(g, x, vd_name(g, "%d.conv", 3 * i), .kernel = {1, taps}, .pad = VD_SAME,
                    .reflect = true, .dilation = dilations[i], .bias = true,
                    .activation = {VD_LEAKY, 0.01f}, .after = {vd_name(g, "%d.norm", 3 * i + 2)});
    }
    vd_stage(g, "encoder_out", x);
    x = vd_statistics(g, x, .deviation = {.unbiased = true}, .masked = true);
    vd_result(g, "embedding", vd_conv(g, x, vd_name(g, "%d.w", 3 * layers + 1), .bias = true));
    vd_leave(g);
}

const vd_architecture vd_xvector = {"xvector", build, 480, VD_THREE_MINUTES};
