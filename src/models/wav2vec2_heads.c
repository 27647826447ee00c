/* The time mean of a wav2vec2 trunk: as an embedding, or for emotion, or for age and gender. */
#include "models/models.h"

static vd_node * trunk_mean(vd_graph * g) {
    vd_node * x = vd_wav2vec2_trunk(g, NULL);
    vd_stage(g, "encoder_out", x);
    return vd_mean(g, x, 0, false);
}

static void build_bare(vd_graph * g) {
    vd_result(g, "embedding", trunk_mean(g));
}

/* The projector is linear, so it may follow the mean. */
static void build_emotion(vd_graph * g) {
    vd_node * x = trunk_mean(g);
    x = vd_conv(g, x, "projector", .bias = true);
    vd_result(g, "probabilities", vd_softmax(g, vd_conv(g, x, "classifier", .bias = true)));
}

static vd_node * head(vd_graph * g, vd_node * x, const char * name, int outputs) {
    vd_enter(g, "%s", name);
    x = vd_conv(g, x, "dense", .bias = true, .activation = {VD_TANH});
    x = vd_conv(g, x, "out_proj", .channels = outputs, .bias = true);
    vd_leave(g);
    return x;
}

static void build_age_gender(vd_graph * g) {
    const float years = 100;
    vd_node * x = trunk_mean(g);
    vd_result(g, "age", vd_map(g, head(g, x, "age", 1), .factor = &years));
    vd_result(g, "probabilities", vd_softmax(g, head(g, x, "gender", 0)));
}

const vd_architecture vd_wav2vec2 = {"wav2vec2", build_bare, 400, VD_THREE_MINUTES};
const vd_architecture vd_wav2vec2_emotion = {"wav2vec2_emotion", build_emotion, 400,
                                             VD_THREE_MINUTES};
const vd_architecture vd_wav2vec2_age_gender = {"wav2vec2_age_gender", build_age_gender, 400,
                                                VD_THREE_MINUTES};
