/* An LSTM or GRU, unrolled: each step takes every clip and both directions at once. */
#include "layers/stock/stock.h"

/* The frame that a direction reads at a step, and so the step that gives a frame. Going backwards
 * starts at the clip's own end. */
static int64_t frame_at(int64_t step, int direction, int64_t length) {
    return direction && step < length ? length - 1 - step : step;
}

/* One gate of [gates * width, clips, directions]. */
static vd_node * gate(vd_graph * g, vd_node * x, int index, int64_t width) {
    return ggml_view_3d(g->ctx, x, width, x->ne[1], x->ne[2], x->nb[1], x->nb[2],
                        index * width * sizeof(float));
}

static vd_node * squash(vd_graph * g, vd_node * x) {
    return vd_activate(g, vd_dense(g, x), (vd_activation){VD_TANH});
}

static vd_node * lstm_step(vd_graph * g, vd_node * in, vd_node * recurrent, vd_node ** cell) {
    struct ggml_context * c = g->ctx;
    const int64_t width = (*cell)->ne[0];
    vd_node *sums = ggml_add(c, recurrent, in), *open = ggml_sigmoid(c, sums);
    vd_node * fresh = ggml_mul(c, squash(g, gate(g, sums, 2, width)), gate(g, open, 0, width));
    *cell = ggml_add(c, fresh, ggml_mul(c, *cell, gate(g, open, 1, width)));
    return ggml_mul(c, squash(g, *cell), gate(g, open, 3, width));
}

static vd_node * gru_step(vd_graph * g, vd_node * in, vd_node * recurrent, vd_node * state) {
    struct ggml_context * c = g->ctx;
    const int64_t width = state->ne[0];
    vd_node * open = ggml_sigmoid(c, ggml_add(c, recurrent, in));
    vd_node * fresh = ggml_mul(c, gate(g, recurrent, 2, width), gate(g, open, 0, width));
    fresh = squash(g, ggml_add(c, fresh, gate(g, in, 2, width)));
    return ggml_add(c, ggml_mul(c, ggml_sub(c, state, fresh), gate(g, open, 1, width)), fresh);
}

/* Joins by halves, so that each state is copied only a few times. */
static vd_node * stack(vd_graph * g, vd_node ** states, int64_t count) {
    if (count == 1) return *states;
    vd_node * first = stack(g, states, count / 2);
    vd_node * rest = stack(g, states + count / 2, count - count / 2);
    vd_reserve(g);
    return ggml_concat(g->ctx, first, rest, 3);
}

vd_node * vd_stock_recurrent(vd_graph * g, vd_node * x, const int64_t * ne,
                             const vd_recurrent_layer * layer) {
    const int64_t frames = ne[VD_FRAMES], clips = ne[VD_CLIPS], directions = layer->directions;
    const int64_t gates = x->ne[0] / directions, rows = directions * frames * clips;
    const int32_t * lengths = vd_lengths(g, x);

    /* Rows go from [clips][frames][directions] to [steps][directions][clips], and back. */
    int32_t *there, *back;
    vd_node * by_step = vd_input(g, GGML_TYPE_I32, VD_NE(rows, 1, 1, 1), &there);
    vd_node * by_clip = vd_input(g, GGML_TYPE_I32, VD_NE(rows, 1, 1, 1), &back);
    for (int32_t row = 0; row < rows; row++) {
        const int64_t clip = row % clips, step = row / clips / directions;
        const int direction = (int)(row / clips % directions);
        const int64_t frame = frame_at(step, direction, lengths ? lengths[clip] : frames);
        there[row] = (int32_t)((clip * frames + frame) * directions + direction);
        back[there[row]] = row;
    }
    x = ggml_get_rows(g->ctx, vd_shaped(g, x, VD_NE(gates, rows, 1, 1)), by_step);

    vd_node * matrices = (vd_node *)layer->recurrent[0];
    if (directions > 1) matrices = ggml_concat(g->ctx, matrices, (vd_node *)layer->recurrent[1], 2);
    const vd_parts weights = vd_split(g, matrices);
    vd_node * bias = layer->bias ? vd_shaped(g, layer->bias, VD_NE(gates, 1, directions, 1)) : NULL;
    float * zeros;
    vd_node * state = vd_input(g, GGML_TYPE_F32, VD_NE(layer->width, clips, directions, 1), &zeros);
    vd_node * cell = state;
    vd_node ** states = vd_alloc(&g->arena, &g->escape, frames * sizeof *states);
    for (int64_t step = 0; step < frames; step++) {
        vd_reserve(g);
        vd_node * in = ggml_view_3d(g->ctx, x, gates, clips, directions, x->nb[1], clips * x->nb[1],
                                    step * directions * clips * x->nb[1]);
        vd_node * recurrent = vd_multiply(g, weights, vd_split(g, state));
        states[step] = state = layer->cell == VD_LSTM
                                   ? lstm_step(g, in, recurrent, &cell)
                                   : gru_step(g, in, ggml_add(g->ctx, recurrent, bias), state);
    }
    vd_node * all = stack(g, states, frames);
    all = vd_shaped(g, all, VD_NE(layer->width, rows, 1, 1));
    return vd_shaped(g, ggml_get_rows(g->ctx, all, by_clip), ne);
}
