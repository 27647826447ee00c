#include "layers/form.h"

vd_node * vd_max_pool(vd_graph * g, vd_node * x, vd_extent window, bool magnitude) {
    const int64_t ne[] = {x->ne[VD_CHANNELS], x->ne[VD_BANDS] / window.bands,
                          x->ne[VD_FRAMES] / window.frames, x->ne[VD_CLIPS]};
    vd_require(g, ne[VD_BANDS] > 0, "'%s' has too few bands to pool", g->scope);
    vd_require_frames(g, vd_shortest(g, x) >= window.frames);
    vd_reserve(g);
    return vd_set_lengths(g, g->device->form->max_pool(g, x, ne, window, magnitude), x, 0,
                          window.frames);
}

vd_node * vd_mean(vd_graph * g, vd_node * x, int run, bool plus_whole) {
    const int64_t frames = run ? run : x->ne[VD_FRAMES];
    const int64_t ne[] = {x->ne[VD_CHANNELS], x->ne[VD_BANDS],
                          vd_ceil_div(x->ne[VD_FRAMES], frames), x->ne[VD_CLIPS]};
    vd_reserve(g);
    return vd_set_lengths(g, g->device->form->mean(g, x, ne, frames, plus_whole), x, frames - 1,
                          frames);
}

/* The clips' masks, each frame taking the nearest earlier value. */
static vd_node * stretch_masks(vd_graph * g, const vd_node * x) {
    const int64_t frames = x->ne[VD_FRAMES];
    float * to;
    vd_node * masks =
        vd_input(g, GGML_TYPE_F32, (int64_t[]){frames, 1, g->clips->n_masks, g->n_clips}, &to);
    for (const vd_clip * clip = g->clips; clip < g->clips + g->n_clips; clip++)
        for (int64_t mask = 0; mask < clip->n_masks; mask++, to += frames)
            for (int64_t t = 0, n = vd_length(g, x, (int)(clip - g->clips)); t < n; t++)
                to[t] = clip->masks[mask * clip->mask_frames + t * clip->mask_frames / n];

    return masks;
}

vd_node * vd_statistics_with(vd_graph * g, vd_node * x, vd_statistics_options o) {
    vd_require(g, !o.scores || ggml_are_same_shape(o.scores, x),
               "the scores of '%s' do not fit what they weigh", g->scope);
    if (g->loading) g->loading->takes_masks |= o.masked;
    vd_node * masks = o.masked && g->clips->n_masks ? stretch_masks(g, x) : NULL;
    vd_require_frames(g, !o.deviation.unbiased || vd_shortest(g, x) > 1);
    const int64_t ne[] = {2 * x->ne[VD_CHANNELS], x->ne[VD_BANDS], masks ? g->clips->n_masks : 1,
                          x->ne[VD_CLIPS]};
    vd_reserve(g);
    vd_node * y = g->device->form->statistics(g, x, ne, masks, &o);
    return vd_whole(g, y); /* its frames are not time */
}

vd_deviation vd_stored_deviation(vd_graph * g) {
    const bool unbiased = vd_option(g, "pooling.unbiased", 0, 1);
    return (vd_deviation){unbiased, (float)vd_option(g, "pooling.variance_eps", 0, 1)};
}
