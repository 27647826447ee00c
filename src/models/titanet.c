/* NeMo's TitaNet: blocks of separable convolutions with squeeze and excitation. */
#include "models/models.h"

#define EPSILON 1e-3f

/* A block numbers its modules: for each unit a depthwise and a pointwise convolution, a batch norm,
 * a ReLU and a dropout. In the last unit, the gate stands in the place of the ReLU. */
enum { POINTWISE = 1, NORM = 2, GATE = 3, UNIT = 5 };

static vd_node * block(vd_graph * g, vd_node * x) {
    vd_node * shortcut =
        vd_has(g, "res") ? vd_conv(g, x, "res.0.0.conv", .norm = {"res.0.1", EPSILON}) : NULL;
    vd_enter(g, "mconv");
    int unit = -UNIT;
    for (bool last = false; !last;) {
        unit += UNIT;
        last = vd_has(g, vd_name(g, "%d.fc", unit + GATE));
        const int taps = vd_size(g, vd_name(g, "%d.conv.weight", unit), 2),
                  width = (int)x->ne[VD_CHANNELS];
        x = vd_conv(g, x, vd_name(g, "%d.conv", unit), .channels = width, .groups = width,
                    .kernel = {1, taps}, .pad = VD_SAME);
        x = vd_conv(g, x, vd_name(g, "%d.conv", unit + POINTWISE),
                    .norm = {vd_name(g, "%d", unit + NORM), EPSILON},
                    .activation = last ? (vd_activation){0} : (vd_activation)VD_RELU);
    }
    vd_node * gate = vd_mean(g, x, 0, false);
    gate = vd_conv(g, gate, vd_name(g, "%d.fc.0", unit + GATE), .activation = VD_RELU);
    gate = vd_conv(g, gate, vd_name(g, "%d.fc.2", unit + GATE), .activation = {VD_SIGMOID});
    vd_leave(g);
    return vd_map(g, x, .gate = gate, .add = shortcut, .activation = VD_RELU, .place.reuse = x);
}

static void build(vd_graph * g) {
    vd_node * x = vd_frontend(g);
    for (int i = 0, blocks = vd_count(g, "encoder.encoder.%d", 0); i < blocks; i++) {
        vd_enter(g, "encoder.encoder.%d", i);
        x = block(g, x);
        vd_leave(g);
    }
    vd_stage(g, "encoder_out", x);
    const vd_deviation deviation = {.floor = 1e-10f};
    vd_enter(g, "decoder._pooling.attention_layer");
    x = vd_attentive_pooling(g, x, (vd_pooling_names){"0.conv_layer", "0.bn", "2"}, deviation,
                             deviation);
    vd_leave(g);
    x = vd_map(g, x, .norm = {"decoder.emb_layers.0.0"});
    vd_result(g, "embedding", vd_conv(g, x, "decoder.emb_layers.0.1", .bias = true));
}

const vd_architecture vd_titanet = {"titanet", build, 320, VD_THREE_MINUTES};
