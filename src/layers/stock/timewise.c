/* Layers that reduce over time. ggml reduces along its first axis, so they work on a transpose. */
#include "layers/stock/stock.h"

/* From ne = [channels, bands, frames, clips] to [frames, channels * bands, 1, clips]. */
static vd_node * to_rows(vd_graph * g, vd_node * x) {
    const int64_t width = x->ne[0] * x->ne[1], frames = x->ne[VD_FRAMES], clips = x->ne[VD_CLIPS];
    x = ggml_transpose(g->ctx, vd_shaped(g, x, VD_NE(width, frames, clips, 1)));
    return vd_shaped(g, x, VD_NE(frames, width, 1, clips));
}

static vd_node * from_rows(vd_graph * g, vd_node * rows, const int64_t * ne) {
    rows = vd_shaped(g, rows, VD_NE(ne[VD_FRAMES], ne[0] * ne[1], ne[VD_CLIPS], 1));
    return vd_shaped(g, ggml_transpose(g->ctx, rows), ne);
}

static vd_node * weighted_sums(vd_graph * g, vd_node * rows, vd_node * weights) {
    return ggml_sum_rows(g->ctx, ggml_mul(g->ctx, rows, weights));
}

vd_node * vd_stock_mean(vd_graph * g, vd_node * x, const int64_t * ne, int64_t run,
                        bool plus_whole) {
    run = vd_min(run, x->ne[VD_FRAMES]);
    vd_node * shares = vd_frame_shares(g, x, run);
    vd_node * rows = ggml_mul(g->ctx, to_rows(g, x), shares);
    const int missing = (int)(ne[VD_FRAMES] * run - x->ne[VD_FRAMES]);
    if (missing) rows = ggml_pad(g->ctx, rows, missing, 0, 0, 0);
    rows = vd_shaped(g, rows, VD_NE(run, ggml_nelements(rows) / run, 1, 1));
    vd_node * y = from_rows(g, ggml_sum_rows(g->ctx, rows), ne);
    if (!plus_whole) return y;
    vd_node * whole = vd_mean(g, x, 0, false);
    return ggml_add(g->ctx, y, whole);
}

/* Counting from the first frame makes the mean of a constant exact, which would be magnified. */
static vd_node * time_norm(vd_graph * g, vd_node * x, float epsilon) {
    vd_node *mask = vd_frame_shares(g, x, 1), *rows = to_rows(g, x);
    struct ggml_context * c = g->ctx;
    vd_node * count = ggml_sum_rows(c, mask);
    const int64_t * ne = rows->ne;
    rows =
        ggml_sub(c, rows, vd_gather(g, rows, VD_NE(1, ne[1], 1, ne[3]), ne[0], 0, ne[0] * ne[1]));
    rows = ggml_sub(c, rows, ggml_div(c, weighted_sums(g, rows, mask), count));
    rows = ggml_mul(c, rows, mask);
    vd_node * variance = ggml_div(c, ggml_sum_rows(c, ggml_sqr(c, rows)), count);
    rows = ggml_div(c, rows, ggml_sqrt(c, ggml_scale_bias(c, variance, 1, epsilon)));
    return from_rows(g, rows, x->ne);
}

vd_node * vd_stock_norm(vd_graph * g, vd_node * x, vd_scaling affine, const vd_norm_options * o) {
    vd_node * y;
    if (o->over_time) {
        y = time_norm(g, x, o->epsilon);
    } else { /* CUDA allows only 65535 indexes on the other axes */
        y = vd_shaped(g, x, VD_NE(x->ne[0], ggml_nrows(x), 1, 1));
        y = vd_shaped(g, ggml_norm(g->ctx, y, o->epsilon), x->ne);
    }
    return vd_activate(g, vd_scale(g, y, affine), o->activation);
}

vd_node * vd_without_padding(vd_graph * g, vd_node * scores, const vd_node * x) {
    if (!vd_lengths(g, x)) return scores;
    vd_node * mask = vd_frame_shares(g, x, 1);
    return ggml_add(g->ctx, scores, ggml_scale_bias(g->ctx, mask, 0x1p100f, -0x1p100f));
}

vd_node * vd_stock_statistics(vd_graph * g, vd_node * x, const int64_t * ne, vd_node * masks,
                              const vd_statistics_options * o) {
    vd_node * weights = o->scores ? vd_without_padding(g, to_rows(g, o->scores), x)
                        : masks   ? masks
                                  : vd_frame_shares(g, x, 1);
    struct ggml_context * c = g->ctx;
    if (o->scores) weights = ggml_soft_max(c, weights);
    vd_node * rows = to_rows(g, x);
    if (masks) rows = ggml_repeat_4d(c, rows, rows->ne[0], rows->ne[1], ne[VD_FRAMES], ne[3]);

    vd_node * total = ggml_scale_bias(c, ggml_sum_rows(c, weights), 1, VD_EMPTY_WEIGHT);
    vd_node * mean = ggml_div(c, weighted_sums(g, rows, weights), total);
    vd_node * squares = weighted_sums(g, ggml_sqr(c, ggml_sub(c, rows, mean)), weights);
    if (o->deviation.unbiased) {
        total = ggml_sub(c, total, ggml_div(c, weighted_sums(g, weights, weights), total));
        total = ggml_scale_bias(c, ggml_relu(c, total), 1, VD_EMPTY_WEIGHT);
    }
    vd_node * variance = ggml_scale_bias(c, ggml_div(c, squares, total), 1, o->deviation.epsilon);
    vd_node * deviation = ggml_sqrt(c, ggml_clamp(c, variance, o->deviation.floor, INFINITY));
    const int64_t * half = VD_NE(x->ne[0], ne[1], ne[2], ne[3]);
    return vd_join(g, vd_shaped(g, mean, half), vd_shaped(g, deviation, half));
}

/* The maxima along the second axis of x, seen in the shape `ne`. */
static vd_node * pool(vd_graph * g, vd_node * x, const int64_t * ne, int window) {
    if (window == 1) return x;
    return ggml_pool_2d(g->ctx, vd_shaped(g, x, ne), GGML_OP_POOL_MAX, 1, window, 1, window, 0, 0);
}

vd_node * vd_stock_max_pool(vd_graph * g, vd_node * x, const int64_t * ne, vd_extent window,
                            bool magnitude) {
    const int64_t bands = x->ne[VD_BANDS], frames = x->ne[VD_FRAMES];
    if (magnitude) x = ggml_abs(g->ctx, vd_dense(g, x));
    x = pool(g, x, VD_NE(ne[0] * bands, frames, ne[3], 1), window.frames);
    x = pool(g, x, VD_NE(ne[0], bands, ne[2] * ne[3], 1), window.bands);
    return vd_shaped(g, x, ne);
}
