/* Light layers that are the same ggml ops in both forms. */
#include "layers/layers.h"

vd_node * vd_channels(vd_graph * g, vd_node * x, int64_t first, int64_t count) {
    vd_require(g, count > 0 && first + count <= x->ne[VD_CHANNELS], "'%s' has too few channels",
               g->scope);
    vd_reserve(g);
    return ggml_view_4d(g->ctx, x, count, x->ne[1], x->ne[2], x->ne[3], x->nb[1], x->nb[2],
                        x->nb[3], first * x->nb[0]);
}

vd_node * vd_softmax(vd_graph * g, vd_node * x) {
    vd_reserve(g);
    return ggml_soft_max(g->ctx, ggml_is_contiguous(x) ? x : ggml_cont(g->ctx, x));
}
