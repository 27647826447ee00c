/* Blocks that several architectures share, and that none of them owns. */
#include "layers/form.h"
#include "models/models.h"

vd_node * vd_frames(vd_graph * g, vd_node * x, int64_t first, int64_t count) {
    vd_require_frames(g, count > 0 && first + count <= x->ne[VD_FRAMES]);
    vd_reserve(g);
    return ggml_view_4d(g->ctx, x, x->ne[0], x->ne[1], count, x->ne[3], x->nb[1], x->nb[2],
                        x->nb[3], first * x->nb[VD_FRAMES]);
}

vd_node * vd_as_bands(vd_graph * g, vd_node * x, int64_t bands) {
    const int64_t values = x->ne[VD_CHANNELS] * x->ne[VD_BANDS];
    vd_require(g, values % bands == 0, "%lld channels do not split into %lld bands",
               (long long)values, (long long)bands);
    vd_reserve(g);
    return ggml_reshape_4d(g->ctx, ggml_is_contiguous(x) ? x : ggml_cont(g->ctx, x), values / bands,
                           bands, x->ne[VD_FRAMES], x->ne[VD_CLIPS]);
}

/* The share of the clip's statistics in the hidden layer is computed only once. */
vd_node * vd_attentive_pooling(vd_graph * g, vd_node * x, vd_pooling_names names,
                               vd_deviation context, vd_deviation deviation) {
    const int width = (int)x->ne[VD_CHANNELS];
    vd_node * y = vd_statistics(g, x, .deviation = context);
    y = vd_conv(g, y, names.hidden, .inputs = {width, 2 * width, 3 * width});
    y = vd_conv(g, x, names.hidden, .inputs = {0, width, 3 * width}, .bias = true, .add = y,
                .activation = names.norm ? (vd_activation)VD_RELU : (vd_activation){VD_TANH},
                .after = {names.norm});
    if (names.norm) y = vd_map(g, y, .activation = {VD_TANH});
    y = vd_conv(g, y, names.scores, .channels = width, .bias = true);
    return vd_statistics(g, x, .deviation = deviation, .scores = y);
}

vd_node * vd_transformer_layer(vd_graph * g, vd_node * x, vd_transformer * t) {
#define NORM(x, name, when) ((when) ? vd_norm(g, x, name, .epsilon = t->epsilon) : (x))
    vd_node * y = NORM(x, "layer_norm", t->pre_norm);
    vd_enter(g, "attention");
    if (t->set_bias) t->set_bias(g, y, &t->attention);
    vd_node * query = vd_conv(g, y, "q_proj", .bias = true, .sensitive = true);
    vd_node * key = vd_conv(g, y, "k_proj", .bias = true, .sensitive = true);
    y = vd_attention(g, query, key, vd_conv(g, y, "v_proj", .bias = true), t->attention);
    x = vd_conv(g, y, "out_proj", .bias = true, .add = x);
    vd_leave(g);
    x = NORM(x, "layer_norm", !t->pre_norm);
    y = vd_conv(g, NORM(x, "final_layer_norm", t->pre_norm), "feed_forward.intermediate_dense",
                .bias = true, .activation = t->activation);
    x = vd_conv(g, y, "feed_forward.output_dense", .bias = true, .add = x);
    return NORM(x, "final_layer_norm", !t->pre_norm);
#undef NORM
}
