/* pyannote's PyanNet, the network of segmentation-3.0: SincNet, a bidirectional LSTM, a classifier.
 */
#include "models/models.h"

#define LEAKY                                                                                      \
    { VD_LEAKY, 0.01f }

static vd_node * norm(vd_graph * g, vd_node * x, int index) {
    return vd_norm(g, x, vd_name(g, "norm1d.%d", index), .over_time = true, .activation = LEAKY,
                   .place.reuse = x);
}

static vd_node * sincnet(vd_graph * g, vd_node * x) {
    vd_enter(g, "sincnet");
    x = vd_norm(g, x, "wav_norm1d", .over_time = true, .no_affine = true);
    const int taps = vd_size(g, "filters", 2),
              stride = (int)vd_option(g, "pyannet.sinc_stride", 1, 1024);
    x = vd_conv(g, x, "filters", .kernel = {1, taps}, .stride = {1, stride}, .affine = "wav_norm1d",
                .pool = 3);
    x = norm(g, x, 0);
    for (int i = 1; i <= 2; i++) {
        x = vd_conv(g, x, vd_name(g, "conv1d.%d", i), .kernel = {1, 5}, .bias = true);
        x = norm(g, vd_max_pool(g, x, (vd_extent){1, 3}, false), i);
    }
    vd_leave(g);
    return x;
}

static void build(vd_graph * g) {
    vd_node * x = vd_recurrent(g, sincnet(g, vd_frontend(g)), "lstm", VD_LSTM);
    for (int i = 0, layers = vd_count(g, "linear.%d", 0); i < layers; i++)
        x = vd_conv(g, x, vd_name(g, "linear.%d", i), .bias = true, .activation = LEAKY);
    vd_stage(g, "encoder_out", x);
    vd_result(g, "probabilities", vd_softmax(g, vd_conv(g, x, "classifier", .bias = true)));
}

const vd_architecture vd_pyannet = {"pyannet", build, 1261, VD_THREE_MINUTES, .recurrent = true};
