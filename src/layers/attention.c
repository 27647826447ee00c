#include "layers/form.h"

vd_node * vd_attention(vd_graph * g, vd_node * query, vd_node * key, vd_node * value,
                       vd_attention_options o) {
    const int64_t * ne = query->ne;
    vd_require(g,
               ggml_are_same_shape(query, key) && ggml_are_same_shape(query, value) &&
                   ne[VD_BANDS] == 1 && ne[VD_CHANNELS] % o.heads == 0,
               "the projections of '%s' do not make %d heads", g->scope, o.heads);
    vd_require_broadcast(g, "", o.bias, (int64_t[]){2 * ne[VD_FRAMES] - 1, 1, o.heads, 1});
    vd_require_broadcast(g, "", o.gate, (int64_t[]){o.heads, 1, ne[VD_FRAMES], ne[VD_CLIPS]});
    vd_reserve(g);
    return vd_keep_lengths(g, g->device->form->attention(g, query, key, value, &o), query);
}
