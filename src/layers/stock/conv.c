/* Convolution as a copy of every patch, and one product. */
#include "layers/stock/stock.h"

const void * vd_stock_matrix(vd_graph * g, int64_t outputs, int64_t depth, const float * weights) {
    return vd_constant(g, GGML_TYPE_F32, depth, outputs, weights);
}

const void * vd_stock_filter(vd_graph * g, vd_geometry m, vd_coefficients from) {
    return vd_stock_matrix(g, m.outputs, vd_filter_depth(&m), from.weights);
}

static vd_node * zeros(vd_graph * g, const int64_t * ne) {
    float * zero;
    vd_node * one = vd_input(g, GGML_TYPE_F32, VD_NE(1, 1, 1, 1), &zero);
    return ggml_repeat_4d(g->ctx, one, ne[0], ne[1], ne[2], ne[3]);
}

/* Pads each clip at its own end, by looking its frames up in a table that ends with a zero frame.
 */
static vd_node * pad_frames(vd_graph * g, vd_node * x, const int32_t * lengths,
                            const vd_geometry * m) {
    if (!m->pad_before.frames && !m->pad_after.frames) return vd_dense(g, x);
    const int64_t width = x->ne[0] * x->ne[1], frames = x->ne[VD_FRAMES], clips = x->ne[VD_CLIPS];
    const int64_t padded = frames + m->pad_before.frames + m->pad_after.frames;
    int32_t * row;
    vd_node * rows = vd_input(g, GGML_TYPE_I32, VD_NE(padded * clips, 1, 1, 1), &row);
    for (int64_t clip = 0; clip < clips; clip++) {
        const int64_t last = (lengths ? lengths[clip] : frames) - 1;
        for (int64_t t = -m->pad_before.frames; t < frames + m->pad_after.frames; t++) {
            const int64_t from = !m->reflect ? t : t > last ? 2 * last - t : vd_max(t, -t);
            *row++ = (int32_t)(from < 0 || from > last ? clips * frames : clip * frames + from);
        }
    }
    vd_node * table = vd_shaped(g, x, VD_NE(width, frames * clips, 1, 1));
    table = ggml_concat(g->ctx, table, zeros(g, VD_NE(width, 1, 1, 1)), 1);
    return vd_shaped(g, ggml_get_rows(g->ctx, table, rows),
                     VD_NE(x->ne[0], x->ne[1], padded, clips));
}

static vd_node * pad_bands(vd_graph * g, vd_node * x, const vd_geometry * m) {
    const int64_t channels = x->ne[0], frames = x->ne[VD_FRAMES], clips = x->ne[VD_CLIPS];
    x = vd_shaped(g, x, VD_NE(channels * x->ne[1], 1, frames, clips));
    if (m->pad_before.bands)
        x = vd_join(g, zeros(g, VD_NE(channels * m->pad_before.bands, 1, frames, clips)), x);
    if (m->pad_after.bands)
        x = vd_join(g, x, zeros(g, VD_NE(channels * m->pad_after.bands, 1, frames, clips)));
    return vd_shaped(g, x, VD_NE(channels, x->ne[0] / channels, frames, clips));
}

/* ne = [taps * a group's channels, output pixels, groups]. A view has four axes, so time, bands and
 * groups are unfolded one after the other; a step that changes nothing makes no copy. */
static vd_node * patches(vd_graph * g, vd_node * x, const int64_t * ne, const vd_geometry * m) {
    const int64_t channels = m->inputs, width = channels * x->ne[VD_BANDS];
    const int64_t frames = ne[VD_FRAMES] * ne[VD_CLIPS], pixels = ne[VD_BANDS] * frames;
    const int64_t taps = (int64_t)m->kernel.frames * m->kernel.bands, each = channels / m->groups;
    x = vd_gather(g, x, VD_NE(width, m->kernel.frames, ne[VD_FRAMES], ne[VD_CLIPS]),
                  m->dilation * width, m->stride.frames * width, x->ne[VD_FRAMES] * width);
    x = vd_gather(g, x, VD_NE(m->kernel.bands * channels, m->kernel.frames, ne[VD_BANDS], frames),
                  width, m->stride.bands * channels, m->kernel.frames * width);
    x = vd_gather(g, x, VD_NE(each, taps, pixels, m->groups), channels, taps * channels, each);
    return vd_shaped(g, x, VD_NE(taps * each, pixels, m->groups, 1));
}

/* One frame of `gate` for each run of frames becomes one for each frame. */
static vd_node * stretch(vd_graph * g, vd_node * gate, int64_t run, int64_t frames) {
    const int64_t *ne = gate->ne, width = ne[0] * ne[1];
    if (run == 1 || ne[VD_FRAMES] == 1) return gate;
    gate = vd_gather(g, vd_dense(g, gate), VD_NE(width, run, ne[VD_FRAMES], ne[VD_CLIPS]), 0, width,
                     width * ne[VD_FRAMES]);
    return vd_gather(g, gate, VD_NE(ne[0], ne[1], frames, ne[VD_CLIPS]), ne[0], width,
                     width * run * ne[VD_FRAMES]);
}

vd_node * vd_stock_conv(vd_graph * g, vd_node * x, const int64_t * ne, const vd_conv_layer * layer,
                        const vd_conv_options * o) {
    const vd_geometry * m = &layer->geometry;
    const int32_t * lengths = vd_lengths(g, x);
    if (layer->before.scale) x = ggml_relu(g->ctx, vd_scale(g, x, layer->before));
    x = patches(g, pad_bands(g, pad_frames(g, x, lengths, m), m), ne, m);
    vd_node * weights = vd_shaped(g, (vd_node *)layer->filter,
                                  VD_NE(x->ne[0], m->outputs / m->groups, m->groups, 1));
    vd_node * y = vd_product(g, weights, x);
    y = ggml_add(g->ctx, vd_shaped(g, ggml_permute(g->ctx, y, 0, 2, 1, 3), ne), layer->bias);
    if (o->add) y = ggml_add(g->ctx, y, o->add);
    y = vd_scale(g, vd_activate(g, y, o->activation), layer->after);
    if (o->gate) y = ggml_mul(g->ctx, y, stretch(g, o->gate, o->gate_run, ne[VD_FRAMES]));
    return o->place.append ? vd_join(g, o->place.append, y) : y;
}
