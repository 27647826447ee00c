/* AASIST: RawNet2's blocks in two dimensions, then graph attention over its bands and frames.
 * A set of nodes has ne = [width, 1, nodes, clips]. */
#include "models/models.h"

typedef struct {
    vd_node *temporal, *spectral, *master;
} graph;

/* [width, queries, keys, clips]: each key, once for each query. */
static vd_node * tile(vd_graph * g, vd_node * keys, int64_t queries) {
    vd_reserve(g);
    return ggml_repeat_4d(g->ctx, keys, keys->ne[VD_CHANNELS], queries, keys->ne[VD_FRAMES],
                          keys->ne[VD_CLIPS]);
}

static vd_node * swap_axes(vd_graph * g, vd_node * x) {
    vd_reserve(g);
    return ggml_cont(g->ctx, ggml_permute(g->ctx, x, 0, 2, 1, 3));
}

static vd_node * join(vd_graph * g, vd_node * a, vd_node * b, int axis) {
    for (int i = 0; i < 4; i++)
        vd_require(g, i == axis || a->ne[i] == b->ne[i], "the graph layers' widths differ");
    vd_reserve(g);
    return ggml_concat(g->ctx, a, b, axis);
}

/* [1, queries, keys, clips] */
static vd_node * affinity(vd_graph * g, vd_node * queries, vd_node * keys, const char * projection,
                          const char * weight) {
    vd_node * x = vd_map(g, tile(g, keys, queries->ne[VD_FRAMES]), .gate = swap_axes(g, queries));
    x = vd_conv(g, x, projection, .bias = true, .activation = {VD_TANH});
    return vd_conv(g, x, weight, .channels = 1);
}

/* Each query's new value, from itself and from the keys as its scores weigh them. */
static vd_node * update(vd_graph * g, vd_node * queries, vd_node * keys, vd_node * scores,
                        const char * suffix) {
    vd_node * values = tile(g, keys, queries->ne[VD_FRAMES]);
    vd_node * x = vd_statistics(g, values, .scores = ggml_repeat(g->ctx, scores, values));
    x = swap_axes(g, vd_channels(g, x, 0, keys->ne[VD_CHANNELS]));
    x = vd_conv(g, x, vd_name(g, "proj_with_att%s", suffix), .bias = true);
    return vd_conv(g, queries, vd_name(g, "proj_without_att%s", suffix), .bias = true, .add = x);
}

static vd_node * update_nodes(vd_graph * g, vd_node * x, vd_node * scores) {
    return vd_map(g, update(g, x, x, scores, ""), .norm = {"bn"}, .activation = {VD_SELU});
}

static vd_node * attend(vd_graph * g, vd_node * x, const char * name) {
    vd_enter(g, "%s", name);
    x = update_nodes(g, x, affinity(g, x, x, "att_proj", "att_weight"));
    vd_leave(g);
    return x;
}

/* Attention across both kinds of node, with a weight for each pair of kinds. */
static graph attend_across(vd_graph * g, graph in, const char * name) {
    vd_enter(g, "%s", name);
    vd_node * t = vd_conv(g, in.temporal, "proj_type1", .bias = true);
    vd_node * s = vd_conv(g, in.spectral, "proj_type2", .bias = true);
    vd_node * x = join(g, t, s, VD_FRAMES);
    vd_node * master =
        update(g, in.master, x, affinity(g, in.master, x, "att_projM", "att_weightM"), "M");
    vd_node * mixed = affinity(g, t, s, "att_proj", "att_weight12");
    vd_node * from_t = join(g, affinity(g, t, t, "att_proj", "att_weight11"), mixed, VD_FRAMES);
    vd_node * from_s = affinity(g, s, s, "att_proj", "att_weight22");
    from_s = join(g, swap_axes(g, mixed), from_s, VD_FRAMES);
    x = update_nodes(g, x, join(g, from_t, from_s, VD_BANDS));
    vd_leave(g);
    const int64_t count = t->ne[VD_FRAMES];
    return (graph){vd_frames(g, x, 0, count), vd_frames(g, x, count, s->ne[VD_FRAMES]), master};
}

/* The `count` nodes that score highest, in that order, each scaled by its score. */
static vd_node * prune(vd_graph * g, vd_node * x, const char * name, int count) {
    const int64_t width = x->ne[VD_CHANNELS], nodes = x->ne[VD_FRAMES], clips = x->ne[VD_CLIPS];
    vd_require(g, count <= nodes, "'%s' keeps more nodes than there are", name);
    vd_node * scores = vd_conv(g, x, vd_name(g, "%s.proj", name), .channels = 1, .bias = true,
                               .activation = {VD_SIGMOID});
    x = ggml_mul(g->ctx, ggml_cont(g->ctx, x), scores);
    vd_node * order =
        ggml_argsort(g->ctx, ggml_reshape_2d(g->ctx, scores, nodes, clips), GGML_SORT_ORDER_DESC);
    x = ggml_get_rows(g->ctx, ggml_reshape_3d(g->ctx, x, width, nodes, clips), order);
    return vd_frames(g, ggml_reshape_4d(g->ctx, x, width, 1, nodes, clips), 0, count);
}

static graph branch(vd_graph * g, graph x, int number, const int * kept) {
    const int64_t width = x.temporal->ne[VD_CHANNELS];
    x.master = vd_parameter(g, vd_name(g, "master%d", number), VD_SHAPE(1, 1, width));
    x.master = ggml_repeat_4d(g->ctx, x.master, width, 1, 1, x.temporal->ne[VD_CLIPS]);
    x = attend_across(g, x, vd_name(g, "HtrgGAT_layer_ST%d1", number));
    x.spectral = prune(g, x.spectral, vd_name(g, "pool_hS%d", number), kept[0]);
    x.temporal = prune(g, x.temporal, vd_name(g, "pool_hT%d", number), kept[1]);
    const graph more = attend_across(g, x, vd_name(g, "HtrgGAT_layer_ST%d2", number));
    x.temporal = vd_map(g, x.temporal, .add = more.temporal);
    x.spectral = vd_map(g, x.spectral, .add = more.spectral);
    x.master = vd_map(g, x.master, .add = more.master);
    return x;
}

static vd_node * larger(vd_graph * g, vd_node * a, vd_node * b) {
    return vd_max_pool(g, join(g, a, b, VD_BANDS), (vd_extent){2, 1}, false);
}

/* Over the nodes: the largest magnitude, then the mean. */
static vd_node * summarise(vd_graph * g, vd_node * x) {
    vd_node * peak = vd_max_pool(g, x, (vd_extent){1, (int)x->ne[VD_FRAMES]}, true);
    return join(g, peak, vd_mean(g, x, 0, false), VD_CHANNELS);
}

static void build(vd_graph * g) {
    vd_node * x = vd_rawnet_stem(g, 3);
    x = vd_as_bands(g, x, x->ne[VD_CHANNELS]);
    for (int i = 0, blocks = vd_count(g, "encoder.%d", 0); i < blocks; i++) {
        vd_enter(g, "encoder.%d.0", i);
        x = vd_rawnet_block(g, x, 2, (vd_activation){VD_SELU});
        vd_leave(g);
    }
    vd_stage(g, "encoder_out", x);

    const int * kept = vd_options(g, "aasist.nodes", 4, 1, 1024);
    const int64_t * ne = x->ne;
    vd_require(g, ne[VD_BANDS] <= 1024 && ne[VD_FRAMES] <= 1024, "its graphs have too many nodes");
    vd_node * s = vd_max_pool(g, x, (vd_extent){1, (int)ne[VD_FRAMES]}, true);
    s = vd_map(g, s, .add = vd_parameter(g, "pos_S", VD_SHAPE(1, ne[VD_BANDS], ne[VD_CHANNELS])));
    s = prune(g, attend(g, swap_axes(g, s), "GAT_layer_S"), "pool_S", kept[0]);
    vd_node * t = vd_max_pool(g, x, (vd_extent){(int)ne[VD_BANDS], 1}, true);
    t = prune(g, attend(g, t, "GAT_layer_T"), "pool_T", kept[1]);

    const graph a = branch(g, (graph){t, s}, 1, kept + 2);
    const graph b = branch(g, (graph){t, s}, 2, kept + 2);
    x = summarise(g, larger(g, a.temporal, b.temporal));
    x = join(g, x, summarise(g, larger(g, a.spectral, b.spectral)), VD_CHANNELS);
    x = join(g, x, larger(g, a.master, b.master), VD_CHANNELS);
    vd_result(g, "logits", vd_conv(g, x, "out_layer", .channels = 2, .bias = true));
}

const vd_architecture vd_aasist = {"aasist", build, VD_SPOOF_WINDOW, VD_SPOOF_WINDOW};
