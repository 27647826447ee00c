/* Steps that the stock layers share. */
#include "layers/stock/stock.h"

#include <string.h>

#define LOW_SCALE 2048.f /* keeps a low part in float16's normal range */

vd_node * vd_dense(vd_graph * g, vd_node * x) {
    return ggml_is_contiguous(x) ? x : ggml_cont(g->ctx, x);
}

vd_node * vd_shaped(vd_graph * g, vd_node * x, const int64_t * ne) {
    return ggml_reshape_4d(g->ctx, vd_dense(g, x), ne[0], ne[1], ne[2], ne[3]);
}

vd_node * vd_gather(vd_graph * g, vd_node * x, const int64_t * ne, int64_t step1, int64_t step2,
                    int64_t step3) {
    /* ggml refuses a view with more elements than its source, so the shape is set afterwards. */
    vd_node * view = ggml_view_4d(g->ctx, x, 1, 1, 1, 1, step1 * sizeof(float),
                                  step2 * sizeof(float), step3 * sizeof(float), 0);
    memcpy(view->ne, ne, sizeof view->ne);
    return vd_dense(g, view);
}

/* In two dimensions, because CUDA launches a kernel for each index of the last one. */
vd_node * vd_join(vd_graph * g, vd_node * a, vd_node * b) {
    const int64_t pixels = ggml_nrows(a);
    vd_node * both = ggml_concat(g->ctx, vd_shaped(g, a, VD_NE(a->ne[0], pixels, 1, 1)),
                                 vd_shaped(g, b, VD_NE(b->ne[0], pixels, 1, 1)), 0);
    return vd_shaped(g, both, VD_NE(both->ne[0], a->ne[1], a->ne[2], a->ne[3]));
}

vd_node * vd_scale(vd_graph * g, vd_node * x, vd_scaling s) {
    return s.scale ? ggml_add(g->ctx, ggml_mul(g->ctx, x, s.scale), s.shift) : x;
}

vd_node * vd_activate(vd_graph * g, vd_node * x, vd_activation a) {
    struct ggml_context * c = g->ctx;
    switch (a.function) {
    case VD_IDENTITY: break;
    case VD_CLAMP: return isinf(a.parameter) ? ggml_relu(c, x) : ggml_clamp(c, x, 0, a.parameter);
    case VD_LEAKY: return ggml_leaky_relu(c, x, a.parameter, false);
    case VD_SIGMOID: return ggml_sigmoid(c, x);
    case VD_TANH: /* a GPU's own tanh may be right to only 11 bits */
        return g->device->splits_products
                   ? ggml_scale_bias(c, ggml_sigmoid(c, ggml_scale(c, x, 2)), 2, -1)
                   : ggml_tanh(c, x);
    case VD_SILU: return ggml_silu(c, x);
    case VD_GELU: return ggml_gelu_erf(c, x);
    case VD_GELU_TANH: { /* ggml_gelu reads a float16 table */
        vd_node * slope = ggml_scale_bias(c, ggml_sqr(c, x), 0.0713548163f, 1.59576912f);
        return ggml_mul(c, x, ggml_sigmoid(c, ggml_mul(c, x, slope)));
    }
    case VD_SELU: /* elu(x) is x above zero, so relu takes back the excess there */
        return ggml_add(c, ggml_scale(c, ggml_elu(c, x), 1.75809934f),
                        ggml_scale(c, ggml_relu(c, x), 1.05070099f - 1.75809934f));
    }
    return x;
}

/* GPUs round the operands of a product to 11 bits (TF32 or float16). Veltkamp's split gives a high
 * part that loses nothing by that, and three products then have about 22. */
vd_parts vd_split(vd_graph * g, vd_node * x) {
    if (x->view_src) x = vd_shaped(g, x, x->ne); /* an axis of size 1 can make it seem transposed */
    if (!g->device->splits_products) return (vd_parts){x};
    vd_node * spread = ggml_scale(g->ctx, x, (1 << 13) + 1);
    vd_node * high = ggml_sub(g->ctx, spread, ggml_sub(g->ctx, spread, x));
    return (vd_parts){high, ggml_scale(g->ctx, ggml_sub(g->ctx, x, high), LOW_SCALE)};
}

static vd_node * product(vd_graph * g, vd_node * a, vd_node * b) {
    vd_node * y = ggml_mul_mat(g->ctx, a, b);
    ggml_mul_mat_set_prec(y, GGML_PREC_F32);
    return y;
}

vd_node * vd_multiply(vd_graph * g, vd_parts a, vd_parts b) {
    if (!a.low) return product(g, a.high, b.high);
    vd_node * low = product(g, a.low, b.high);
    low = ggml_scale(g->ctx, ggml_add(g->ctx, low, product(g, a.high, b.low)), 1 / LOW_SCALE);
    return ggml_add(g->ctx, low, product(g, a.high, b.high));
}

vd_node * vd_product(vd_graph * g, vd_node * a, vd_node * b) {
    vd_reserve(g);
    return vd_multiply(g, vd_split(g, a), vd_split(g, b));
}
