/* WavLM for speaker verification: the wav2vec2 trunk with a gated position bias in its attention,
 * then an x-vector's layers. */
#include "models/models.h"

#include <stdlib.h>

/* Half of the buckets look back and half ahead. In each half, near distances have a bucket each,
 * and far ones share buckets that grow geometrically up to `reach`. */
static int bucket_of(int distance, int buckets, double reach) {
    const int half = buckets / 2, exact = half / 2, size = abs(distance);
    if (size < exact) return (distance > 0) * half + size;
    const double far = log((double)size / exact) / log(reach / exact) * (half - exact);
    return (distance > 0) * half + (int)fmin(exact + far, half - 1);
}

static vd_node * position_bias(vd_graph * g, int frames, int heads) {
    vd_node * table = vd_parameter(g, "rel_attn_embed.weight", VD_SHAPE(0, heads));
    const int buckets = (int)table->ne[1], distances = 2 * frames - 1;
    vd_require(g, buckets >= 4, "the position bias has fewer than 4 buckets");
    const double reach = vd_option(g, "wavlm.max_distance", buckets / 4 + 1, 1 << 24);
    int32_t * bucket;
    vd_node * rows = vd_input(g, GGML_TYPE_I32, (int64_t[]){distances, 1, 1, 1}, &bucket);
    for (int i = 0; i < distances; i++) bucket[i] = bucket_of(i - frames + 1, buckets, reach);
    vd_node * bias = ggml_transpose(g->ctx, ggml_get_rows(g->ctx, table, rows));
    return ggml_cont_4d(g->ctx, bias, distances, 1, heads, 1);
}

/* All layers use the first one's bias. Each gates it, by head and query, by a (b c - 1) + 2. */
static void set_bias(vd_graph * g, vd_node * x, vd_attention_options * o) {
    if (!o->bias) o->bias = position_bias(g, (int)x->ne[VD_FRAMES], o->heads);
    vd_node * c = vd_parameter(g, "gru_rel_pos_const", VD_SHAPE(o->heads, 1));
    x = vd_conv(g, vd_as_bands(g, x, o->heads), "gru_rel_pos_linear", .channels = 2, .bias = true,
                .activation = {VD_SIGMOID});
    vd_node *a = vd_channels(g, x, 0, 1), *b = vd_channels(g, x, 1, 1);
    x = ggml_scale_bias(g->ctx, ggml_mul(g->ctx, ggml_cont(g->ctx, b), c), 1, -1);
    x = ggml_scale_bias(g->ctx, ggml_mul(g->ctx, x, ggml_cont(g->ctx, a)), 1, 2);
    o->gate = vd_as_bands(g, x, 1);
}

static void build(vd_graph * g) {
    vd_node * x = vd_conv(g, vd_wav2vec2_trunk(g, set_bias), "projector", .bias = true);
    const int layers = vd_count(g, "tdnn.%d", 0);
    const int * dilations = vd_options(g, "wavlm.tdnn_dilations", layers, 1, 64);
    for (int i = 0; i < layers; i++) {
        vd_enter(g, "tdnn.%d", i);
        const int taps = vd_size(g, "kernel.weight", 2);
        x = vd_conv(g, x, "kernel", .kernel = {1, taps}, .dilation = dilations[i], .bias = true,
                    .activation = VD_RELU);
        vd_leave(g);
    }
    vd_stage(g, "encoder_out", x);
    x = vd_statistics(g, x, .deviation = {.unbiased = true}, .masked = true);
    vd_result(g, "embedding", vd_conv(g, x, "feature_extractor", .bias = true));
}

/* The unpadded TDNN layers take 14 frames, and a deviation needs two more. */
const vd_architecture vd_wavlm_xvector = {"wavlm_xvector", build, 5200, VD_THREE_MINUTES};
