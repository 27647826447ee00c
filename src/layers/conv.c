#include "layers/form.h"

/* So that a small file cannot claim any amount of memory. AASIST, the widest, makes 256. */
enum { MAX_VALUES_PER_SAMPLE = 1024 };

static int at_least_one(int value) {
    return value ? value : 1;
}

static vd_geometry geometry_of(const vd_node * x, const vd_conv_options * o) {
    vd_geometry g = {
        .inputs = (int)x->ne[VD_CHANNELS],
        .groups = at_least_one(o->groups),
        .kernel = {o->flatten ? (int)x->ne[VD_BANDS] : at_least_one(o->kernel.bands),
                   at_least_one(o->kernel.frames)},
        .stride = {at_least_one(o->stride.bands), at_least_one(o->stride.frames)},
        .pad_before = o->pad,
        .pad_after = o->pad,
        .dilation = at_least_one(o->dilation),
        .reflect = o->reflect,
        /* One frame of the trial clip is a summary, whose rounding no later mean evens out. */
        .sensitive = o->sensitive || x->ne[VD_FRAMES] == 1,
    };
    if (o->pad.frames < 0) {
        const vd_extent total = {o->flatten ? 0 : g.kernel.bands - 1,
                                 g.dilation * (g.kernel.frames - 1)};
        g.pad_after = (vd_extent){total.bands / 2, total.frames / 2};
        g.pad_before = (vd_extent){total.bands - total.bands / 2, total.frames - total.frames / 2};
    }
    return g;
}

static const vd_stored * read_weights(vd_graph * g, const char * name, const vd_geometry * geometry,
                                      const vd_conv_options * o) {
    const char * leaf = vd_peek(g, name, "") ? "" : "weight";
    const vd_stored * found = vd_peek(g, name, leaf);
    const vd_extent kernel = geometry->kernel;
    const int64_t outputs = o->channels;
    int64_t inputs = o->inputs.of ? o->inputs.of : geometry->inputs / geometry->groups;
    if (o->flatten) inputs *= kernel.bands;
    const int least_rank = kernel.bands > 1 && !o->flatten ? 4 : kernel.frames > 1 ? 3 : 2;
    switch (vd_max(least_rank, found ? found->rank : 0)) {
    case 2: return vd_read(g, name, leaf, VD_SHAPE(outputs, inputs));
    case 3: return vd_read(g, name, leaf, VD_SHAPE(outputs, inputs, kernel.frames));
    default:
        return vd_read(g, name, leaf,
                       VD_SHAPE(outputs, inputs, o->flatten ? 1 : kernel.bands, kernel.frames));
    }
}

/* From PyTorch's [inputs][bands][frames] to [frames][bands][inputs], scaled. Weights that training
 * has decayed to nothing become zero, as denormal products are slow. */
static void reorder(const float * from, float scale, int64_t inputs, vd_extent kernel, float * to) {
    const int64_t taps = kernel.bands * kernel.frames;
    for (int frame = 0; frame < kernel.frames && taps > 1; frame++)
        for (int band = 0; band < kernel.bands; band++)
            for (int64_t c = 0; c < inputs; c++)
                to[(frame * kernel.bands + band) * inputs + c] =
                    from[c * taps + band * kernel.frames + frame];
    const float * ordered = taps > 1 ? to : from;
    for (int64_t i = 0; i < taps * inputs; i++) {
        const float weight = ordered[i] * scale;
        to[i] = fabsf(weight) < 1e-20f ? 0 : weight;
    }
}

/* filter(gain * x + shift) = gain * filter(x) + shift * the sum of the taps. A shift that is large
 * beside the signal would otherwise set the size of every product's rounding. */
static void fold_affine(vd_graph * g, const char * name, const vd_geometry * m, float * weights,
                        float * bias) {
    const float gain = *vd_read(g, name, "weight", VD_SHAPE(1))->data;
    const float shift = *vd_read(g, name, "bias", VD_SHAPE(1))->data;
    const int64_t depth = vd_filter_depth(m);
    for (int64_t i = 0; i < m->outputs; i++, weights += depth) {
        double sum = 0;
        for (int64_t k = 0; k < depth; k++) sum += weights[k], weights[k] *= gain;
        bias[i] += (float)(shift * sum);
    }
}

static vd_conv_layer load(vd_graph * g, const vd_node * x, const char * name,
                          const vd_conv_options * o) {
    vd_geometry geometry = geometry_of(x, o);
    const vd_stored * stored = read_weights(g, name, &geometry, o);
    const int64_t outputs = geometry.outputs = (int)stored->shape[0];
    const int64_t inputs = geometry.inputs / geometry.groups,
                  taps = geometry.kernel.bands * geometry.kernel.frames;
    vd_require(g,
               outputs % geometry.groups == 0 && geometry.inputs % geometry.groups == 0 &&
                   (!o->inputs.of || o->inputs.first + inputs <= o->inputs.of),
               "the channels of tensor '%s' do not split as its layer needs", stored->name);
    vd_require(g, !o->before.name || taps == 1, "'%s': only a 1 x 1 kernel takes a norm before it",
               stored->name);

    const float * stored_bias = o->bias ? vd_read(g, name, "bias", VD_SHAPE(outputs))->data : NULL;
    const float * norm = vd_read_batch_norm(g, o->norm, outputs);
    float *weights = vd_temporary(g, outputs * taps * inputs), *bias = vd_temporary(g, outputs);
    for (int64_t i = 0; i < outputs; i++) {
        const float scale = norm ? norm[i] : 1;
        reorder(stored->data + i * (stored->count / outputs) + o->inputs.first * taps, scale,
                inputs, geometry.kernel, weights + i * taps * inputs);
        bias[i] = (stored_bias ? stored_bias[i] * scale : 0) +
                  (norm && !o->inputs.first ? norm[outputs + i] : 0);
    }
    if (o->affine) fold_affine(g, o->affine, &geometry, weights, bias);
    if (vd_is_fused(g) && vd_is_spectral(&geometry)) geometry.pool = o->pool;
    float * before = vd_read_batch_norm(g, o->before, geometry.inputs);
    const void * filter =
        g->device->form->prepare_filter(g, geometry, (vd_coefficients){weights, bias, before});
    const vd_conv_layer layer = {
        .geometry = geometry,
        .filter = filter,
        .bias = vd_constant(g, GGML_TYPE_F32, outputs, 1, bias),
        .before = vd_scaling_of(g, before, geometry.inputs),
        .after = vd_scaling_of(g, vd_read_batch_norm(g, o->after, outputs), outputs),
    };
    vd_arena_rewind(&g->temporary);
    return layer;
}

vd_node * vd_conv_with(vd_graph * g, vd_node * x, const char * name, vd_conv_options o) {
    vd_conv_layer * layer = vd_slot(g, sizeof *layer);
    if (g->loading) *layer = load(g, x, name, &o);
    const vd_geometry * m = &layer->geometry;
    const int64_t spare_bands =
        x->ne[VD_BANDS] + m->pad_before.bands + m->pad_after.bands - m->kernel.bands;
    const int64_t spare_frames = x->ne[VD_FRAMES] + m->pad_before.frames + m->pad_after.frames -
                                 (int64_t)m->dilation * (m->kernel.frames - 1) - 1;
    vd_require(g, spare_bands >= 0, "'%s.%s' has too few bands for its kernel", g->scope, name);
    vd_require_frames(g, vd_shortest(g, x) + spare_frames >= x->ne[VD_FRAMES] &&
                             (!m->reflect || m->pad_before.frames < vd_shortest(g, x)));
    const int64_t ne[] = {m->outputs, spare_bands / m->stride.bands + 1,
                          (spare_frames / m->stride.frames + 1) / at_least_one(m->pool),
                          x->ne[VD_CLIPS]};
    vd_require_frames(g, ne[VD_FRAMES] > 0);

    vd_require(g,
               !g->loading ||
                   (double)ne[0] * ne[1] * ne[2] <= (double)MAX_VALUES_PER_SAMPLE * g->n_samples,
               "'%s.%s' makes over %d values for each sample", g->scope, name,
               MAX_VALUES_PER_SAMPLE);

    o.gate_run = at_least_one(o.gate_run);
    vd_require_broadcast(g, name, o.gate,
                         (int64_t[]){ne[0], ne[1], vd_ceil_div(ne[2], o.gate_run), ne[3]});
    const bool one_pixel = o.add && o.add->ne[VD_BANDS] * o.add->ne[VD_FRAMES] == 1;
    vd_require_broadcast(g, name, o.add, ne);
    vd_require(g,
               !o.add || one_pixel || o.add->ne[VD_BANDS] * o.add->ne[VD_FRAMES] == ne[1] * ne[2],
               "'%s.%s' does not fit what is added to it", g->scope, name);
    vd_require_place(g, name, o.place, ne);
    vd_reserve(g);
    x = vd_set_lengths(g, g->device->form->conv(g, x, ne, layer, &o), x,
                       spare_frames - x->ne[VD_FRAMES] + m->stride.frames, m->stride.frames);
    return o.pool && !m->pool ? vd_max_pool(g, x, (vd_extent){1, o.pool}, true) : x;
}
