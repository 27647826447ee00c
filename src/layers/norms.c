/* Batch norms as scalings, layer and instance norms, and the element-wise layer. */
#include "layers/form.h"

float * vd_read_batch_norm(vd_graph * g, vd_batch_norm norm, int64_t channels) {
    if (!norm.name) return NULL;
#define READ(leaf) vd_read(g, norm.name, leaf, VD_SHAPE(channels))
    const vd_stored *mean = READ("running_mean"), *variance = READ("running_var");
    const float *weight = norm.no_affine ? NULL : READ("weight")->data,
                *bias = norm.no_affine ? NULL : READ("bias")->data;
#undef READ
    float * folded = vd_temporary(g, 4 * channels);
    for (int64_t c = 0; c < channels; c++) {
        vd_require(g, variance->data[c] >= 0, "tensor '%s' holds a negative variance",
                   variance->name);
        const double scale =
            (weight ? weight[c] : 1) /
            sqrt((double)variance->data[c] + (norm.epsilon ? norm.epsilon : VD_DEFAULT_EPSILON));
        const double shift = (bias ? bias[c] : 0) - mean->data[c] * scale;
        folded[c] = fabs(scale) < 1e-15 ? 0 : (float)scale; /* dead channels would make denormals */
        folded[channels + c] = fabs(shift) < 1e-15 ? 0 : (float)shift;
        folded[2 * channels + c] = weight ? weight[c] : 1;
        folded[3 * channels + c] = bias ? bias[c] : 0;
    }
    return folded;
}

static vd_scaling scaling(vd_graph * g, const float * scale, const float * shift,
                          int64_t channels) {
    return (vd_scaling){vd_constant(g, GGML_TYPE_F32, channels, 1, scale),
                        vd_constant(g, GGML_TYPE_F32, channels, 1, shift)};
}

vd_scaling vd_scaling_of(vd_graph * g, const float * folded, int64_t channels) {
    return folded ? scaling(g, folded, folded + channels, channels) : (vd_scaling){0};
}

vd_node * vd_norm_with(vd_graph * g, vd_node * x, const char * name, vd_norm_options o) {
    const int64_t channels = x->ne[VD_CHANNELS];
    vd_scaling * affine = vd_slot(g, sizeof *affine);
    if (g->loading && o.no_affine) {
        float * identity = vd_temporary(g, 2 * channels);
        for (int64_t i = 0; i < 2 * channels; i++) identity[i] = i < channels;
        *affine = scaling(g, identity, identity + channels, channels);
    } else if (g->loading) {
        const float * weight = vd_read(g, name, "weight", VD_SHAPE(channels))->data;
        *affine = scaling(g, weight, vd_read(g, name, "bias", VD_SHAPE(channels))->data, channels);
    }
    if (!o.epsilon) o.epsilon = VD_DEFAULT_EPSILON;
    vd_reserve(g);
    return vd_keep_lengths(g, g->device->form->norm(g, x, *affine, &o), x);
}

vd_node * vd_map_with(vd_graph * g, vd_node * x, vd_map_options o) {
    vd_scaling * norm = vd_slot(g, sizeof *norm);
    const int64_t channels = x->ne[VD_CHANNELS];
    if (g->loading) *norm = vd_scaling_of(g, vd_read_batch_norm(g, o.norm, channels), channels);
    vd_require_broadcast(g, "", o.gate, x->ne);
    vd_require_broadcast(g, "", o.add, x->ne);
    vd_require_place(g, "", o.place, x->ne);
    vd_reserve(g);
    return vd_keep_lengths(g, g->device->form->map(g, x, *norm, &o), x);
}
