#include "layers/stock/stock.h"

vd_node * vd_stock_map(vd_graph * g, vd_node * x, vd_scaling norm, const vd_map_options * o) {
    struct ggml_context * c = g->ctx;
    vd_node * y;
    if (o->blend) {
        y = ggml_add(c, ggml_mul(c, ggml_sub(c, x, o->add), o->gate), ggml_add(c, x, o->add));
    } else {
        y = vd_scale(g, x, norm);
        if (o->factor) y = ggml_scale(c, vd_dense(g, y), *o->factor);
        if (o->gate) y = ggml_mul(c, y, o->gate);
        if (o->add) y = ggml_add(c, y, o->add);
        y = vd_activate(g, y == x ? ggml_cont(c, x) : y, o->activation);
    }
    return o->place.append ? vd_join(g, o->place.append, y) : y;
}

const vd_form vd_stock_form = {
    .prepare_filter = vd_stock_filter,
    .prepare_matrix = vd_stock_matrix,
    .conv = vd_stock_conv,
    .map = vd_stock_map,
    .norm = vd_stock_norm,
    .max_pool = vd_stock_max_pool,
    .mean = vd_stock_mean,
    .statistics = vd_stock_statistics,
    .recurrent = vd_stock_recurrent,
    .attention = vd_stock_attention,
};
