#include "layers/stock/stock.h"

/* ne = [a head's channels, frames, heads, clips] */
static vd_node * by_head(vd_graph * g, vd_node * x, int heads) {
    x = vd_shaped(g, x, VD_NE(x->ne[0] / heads, heads, x->ne[VD_FRAMES], x->ne[VD_CLIPS]));
    return ggml_permute(g->ctx, x, 0, 2, 1, 3);
}

/* From a bias for each distance to one for each pair: ne = [keys, queries, heads]. */
static vd_node * by_pair(vd_graph * g, vd_node * bias, int64_t frames) {
    const int64_t heads = bias->ne[2];
    int32_t * row;
    vd_node * reversed = vd_input(g, GGML_TYPE_I32, VD_NE(frames, heads, 1, 1), &row);
    for (int64_t i = 0; i < frames * heads; i++) row[i] = (int32_t)(frames - 1 - i % frames);
    bias = vd_gather(g, vd_dense(g, bias), VD_NE(frames, frames, heads, 1), 1, bias->ne[0], 0);
    return ggml_get_rows(g->ctx, bias, reversed);
}

vd_node * vd_stock_attention(vd_graph * g, vd_node * query, vd_node * key, vd_node * value,
                             const vd_attention_options * o) {
    vd_node * scores = vd_product(g, by_head(g, key, o->heads), by_head(g, query, o->heads));
    scores = ggml_scale(g->ctx, scores, 1 / sqrtf((float)query->ne[0] / o->heads));
    if (o->bias) {
        vd_node * bias = by_pair(g, o->bias, query->ne[VD_FRAMES]);
        if (o->gate)
            bias = ggml_mul(g->ctx, ggml_repeat(g->ctx, bias, scores),
                            vd_dense(g, ggml_permute(g->ctx, o->gate, 2, 0, 1, 3)));
        scores = ggml_add(g->ctx, scores, bias);
    }
    scores = vd_without_padding(g, scores, query);
    vd_node * y = vd_product(g, ggml_transpose(g->ctx, by_head(g, value, o->heads)),
                             ggml_soft_max(g->ctx, scores));
    return vd_shaped(g, ggml_permute(g->ctx, y, 0, 2, 1, 3), query->ne);
}
