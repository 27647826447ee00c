/* ReDimNet2. Every stage starts from a mix of all maps before it, and makes one more with the same
 * number of values in a frame: it filters them as an image, and then as one band over time.
 *
 * The publisher's code repeats each map's frames up to the full rate. Here they keep their own. */
#include "models/models.h"

#define EPSILON 1e-6f
enum { MAX_STAGES = 16, HEADS = 4 };

/* From the coarsest map to the finest, so that each sum is broadcast to the next one's rate. */
static vd_node * mix(vd_graph * g, vd_node ** maps, int count, const char * name) {
    if (count == 1) return maps[0];
    const int64_t width = maps[0]->ne[VD_CHANNELS], clips = maps[0]->ne[VD_CLIPS];
    vd_node *shares = vd_parameter(g, name, VD_SHAPE(count, 1, width)), *sum = NULL;
    for (int i = count - 1; i >= 0; i--) {
        const int64_t frames = maps[i]->ne[VD_FRAMES], coarse = sum ? sum->ne[VD_FRAMES] : frames;
        vd_require(g, maps[i]->ne[VD_CHANNELS] == width && frames % coarse == 0,
                   "the maps of its stages do not fit each other");
        vd_node * x = ggml_reshape_4d(g->ctx, maps[i], width, frames / coarse, coarse, clips);
        x = vd_map(g, x, .gate = vd_frames(g, shares, i, 1), .add = sum);
        sum = ggml_reshape_4d(g->ctx, x, width, 1, frames, clips);
    }
    return vd_keep_lengths(g, sum, maps[0]);
}

static int groups_of(vd_graph * g, const vd_node * x, const char * name) {
    return (int)vd_max(1, x->ne[VD_CHANNELS] / vd_size(g, vd_name(g, "%s.weight", name), 1));
}

static vd_node * residual_block(vd_graph * g, vd_node * x) {
    const int groups = groups_of(g, x, "conv1");
    vd_node * y = vd_conv(g, x, "conv1", .kernel = {3, 3}, .pad = VD_SAME, .groups = groups);
    y = vd_conv(g, y, "conv1pw", .bias = true, .activation = VD_RELU, .after = {"bn1"});
    y = vd_conv(g, y, "conv2", .kernel = {3, 3}, .pad = VD_SAME, .groups = groups);
    return vd_conv(g, y, "conv2pw", .bias = true, .norm = {"bn2"}, .add = x, .activation = VD_RELU,
                   .place.reuse = x);
}

static vd_node * convnext_block(vd_graph * g, vd_node * x) {
    const int taps = vd_size(g, "dwconvs.0.weight", 2);
    vd_node * y =
        vd_conv(g, x, "dwconvs.0", .kernel = {1, taps}, .pad = VD_SAME, .bias = true,
                .groups = (int)x->ne[VD_CHANNELS], .norm = {"norm"}, .activation = {VD_GELU});
    return vd_conv(g, y, "pwconv1", .bias = true, .add = x);
}

/* A narrow branch of long convolutions and, last, one transformer layer. */
static vd_node * time_context(vd_graph * g, vd_node * x) {
    vd_transformer transformer = {{HEADS}, {VD_GELU_TANH}, EPSILON};
    vd_node * y = vd_conv(g, x, "red_dim_conv.0", .bias = true);
    y = vd_norm(g, y, "red_dim_conv.1", .epsilon = EPSILON);
    for (int i = 0, blocks = vd_count(g, "tcm.%d", 0); i < blocks; i++) {
        vd_enter(g, "tcm.%d", i);
        y = i < blocks - 1 ? convnext_block(g, y) : vd_transformer_layer(g, y, &transformer);
        vd_leave(g);
    }
    return vd_conv(g, y, "exp_dim_conv", .bias = true, .add = x);
}

/* A stage numbers its modules: the mix, a reshape, the strided convolution, the residual blocks,
 * perhaps a projection, a reshape, and perhaps the time context. */
static vd_node * stage(vd_graph * g, vd_node * x, int64_t * bands) {
    const vd_extent stride = {vd_size(g, "2.weight", 2), vd_size(g, "2.weight", 3)};
    x = vd_as_bands(g, x, *bands);
    x = vd_conv(g, x, "2", .kernel = stride, .stride = stride, .groups = groups_of(g, x, "2"),
                .bias = true);
    *bands = x->ne[VD_BANDS];
    int module = 3;
    for (; vd_has(g, vd_name(g, "%d.conv_block", module)); module++) {
        vd_enter(g, "%d.conv_block", module);
        x = residual_block(g, x);
        vd_leave(g);
    }
    if (vd_has(g, vd_name(g, "%d", module))) {
        vd_enter(g, "%d", module++);
        x = vd_conv(g, x, "0", .bias = true, .norm = {"1", EPSILON});
        vd_leave(g);
    }
    x = vd_as_bands(g, x, 1);
    vd_enter(g, "%d", module + 1);
    if (vd_has(g, "tcm")) x = time_context(g, x);
    vd_leave(g);
    return x;
}

static void build(vd_graph * g) {
    const int stages = vd_count(g, "stage%d", 0);
    vd_require(g, stages <= MAX_STAGES, "it has more than %d stages", MAX_STAGES);
    const int slowest = vd_size(g, vd_name(g, "stage%d.2.weight", stages - 1), 3);
    vd_node * x = vd_frontend_image(g);
    int64_t bands = x->ne[VD_BANDS];
    x = vd_round_lengths(g, vd_frames(g, x, 0, x->ne[VD_FRAMES] / slowest * slowest), x, slowest);
    x = vd_conv(g, x, "stem.0", .kernel = {3, 3}, .pad = VD_SAME, .bias = true);
    vd_node * maps[MAX_STAGES + 1];
    maps[0] = vd_as_bands(g, vd_norm(g, x, "stem.1", .epsilon = EPSILON), 1);
    for (int i = 0; i < stages; i++) {
        vd_enter(g, "stage%d", i);
        maps[i + 1] = stage(g, mix(g, maps, i + 1, "0.w"), &bands);
        vd_leave(g);
    }
    x = mix(g, maps, stages + 1, "fin_wght1d.w");

    if (vd_option(g, "redimnet2.image_output", 0, 1)) x = vd_as_bands(g, x, bands);
    if (vd_has(g, "head")) x = vd_conv(g, x, "head", .bias = true);
    if (x->ne[VD_BANDS] > 1) x = vd_as_bands(g, ggml_transpose(g->ctx, x), 1); /* channel slow */
    vd_stage(g, "encoder_out", x);
    x = vd_attentive_pooling(g, x, (vd_pooling_names){"pool.linear1", NULL, "pool.linear2"},
                             (vd_deviation){.unbiased = true, .epsilon = 1e-7f},
                             (vd_deviation){.floor = 1e-7f});
    x = vd_map(g, x, .norm = {"bn"});
    const vd_batch_norm norm = {vd_has(g, "bn2") ? "bn2" : NULL};
    vd_result(g, "embedding", vd_conv(g, x, "linear", .bias = true, .norm = norm));
}

const vd_architecture vd_redimnet2 = {"redimnet2", build, 720, VD_THREE_MINUTES};
