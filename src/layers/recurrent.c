#include "layers/form.h"

#include <string.h>

/* The input projections of all frames and both directions are one linear layer, unless the form
 * is the fused one. */
typedef struct {
    vd_conv_layer projection;
    vd_recurrent_layer recurrence;
} layer;

static layer load(vd_graph * g, int inputs, int index, vd_cell cell) {
    const vd_form * form = g->device->form;
    const int directions = 1 + !!vd_peek(g, "weight_ih_l0_reverse", "");
    const int width = (int)vd_read(g, "weight_hh_l0", "", VD_SHAPE(0, 0))->shape[1];
    const int64_t gates = (cell == VD_LSTM ? 4 : 3) * width;
    layer l = {
        .projection.geometry = vd_linear(inputs, directions * (int)gates),
        .recurrence = {cell, width, directions},
    };
    float *weights = NULL, *bias = vd_temporary(g, 2 * directions * gates),
          *apart = bias + directions * gates;
    for (int d = 0; d < directions; d++) {
#define READ(kind, ...)                                                                            \
    vd_read(g, vd_name(g, kind "_l%d%s", index, d ? "_reverse" : ""), "", VD_SHAPE(__VA_ARGS__))   \
        ->data
        const float *input_weights = READ("weight_ih", gates, inputs),
                    *input_bias = READ("bias_ih", gates);
        const float * recurrent_bias = READ("bias_hh", gates);
        l.recurrence.recurrent[d] =
            form->prepare_matrix(g, gates, width, READ("weight_hh", gates, width));
#undef READ
        if (vd_is_fused(g)) {
            l.recurrence.input[d] = form->prepare_matrix(g, gates, inputs, input_weights);
        } else {
            if (!weights) weights = vd_temporary(g, directions * gates * inputs);
            memcpy(weights + d * gates * inputs, input_weights, gates * inputs * sizeof(float));
        }
        memcpy(apart + d * gates, recurrent_bias, gates * sizeof(float));
        for (int64_t i = 0; i < gates; i++)
            bias[d * gates + i] = input_bias[i] + (cell == VD_LSTM ? recurrent_bias[i] : 0);
    }
    if (weights)
        l.projection.filter =
            form->prepare_filter(g, l.projection.geometry, (vd_coefficients){weights, bias});
    l.projection.bias = l.recurrence.input_bias =
        vd_constant(g, GGML_TYPE_F32, directions * gates, 1, bias);
    if (cell == VD_GRU) l.recurrence.bias = vd_constant(g, GGML_TYPE_F32, gates, directions, apart);
    vd_arena_rewind(&g->temporary);
    return l;
}

vd_node * vd_recurrent(vd_graph * g, vd_node * x, const char * name, vd_cell cell) {
    vd_require(g, x->ne[VD_BANDS] == 1, "'%s' needs an input with one band", name);
    vd_enter(g, "%s", name);
    for (int i = 0, count = vd_count(g, "weight_ih_l%d", 0); i < count; i++) {
        layer * l = vd_slot(g, sizeof *l);
        if (g->loading) *l = load(g, (int)x->ne[VD_CHANNELS], i, cell);
        int64_t ne[] = {l->projection.geometry.outputs, 1, x->ne[VD_FRAMES], x->ne[VD_CLIPS]};
        vd_reserve(g);
        const vd_conv_options plain = {.gate_run = 1};
        if (l->projection.filter)
            x = vd_keep_lengths(g, g->device->form->conv(g, x, ne, &l->projection, &plain), x);
        ne[VD_CHANNELS] = l->recurrence.directions * l->recurrence.width;
        vd_reserve(g);
        x = vd_keep_lengths(g, g->device->form->recurrent(g, x, ne, &l->recurrence), x);
    }
    vd_leave(g);
    return x;
}
