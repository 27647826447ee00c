#include "layers/lengths.h"

#include <string.h>

/* The lengths of a layer's result; or with a key, a tensor that was made from those lengths. */
typedef struct vd_note {
    struct vd_note * next;
    const int32_t * lengths;
    vd_node * node;
    int64_t frames, run;
} note;

static vd_node * remember(vd_graph * g, note ** list, note n) {
    n.next = *list;
    *list = memcpy(vd_alloc(&g->arena, &g->escape, sizeof n), &n, sizeof n);
    return n.node;
}

const int32_t * vd_lengths(const vd_graph * g, const vd_node * x) {
    if (!g->ragged) return NULL;
    for (const int64_t frames = x->ne[VD_FRAMES]; x && x->ne[VD_FRAMES] == frames; x = x->src[0])
        for (const note * n = g->lengths; n; n = n->next)
            if (n->node == x) return n->lengths;
    return NULL;
}

int64_t vd_length(const vd_graph * g, const vd_node * x, int clip) {
    const int32_t * lengths = vd_lengths(g, x);
    return lengths ? lengths[clip] : x->ne[VD_FRAMES];
}

int64_t vd_shortest(const vd_graph * g, const vd_node * x) {
    const int32_t * lengths = vd_lengths(g, x);
    int64_t shortest = x->ne[VD_FRAMES];
    for (int i = 0; lengths && i < g->n_clips; i++) shortest = vd_min(shortest, lengths[i]);
    return shortest;
}

vd_node * vd_whole(vd_graph * g, vd_node * y) {
    return g->ragged ? remember(g, &g->lengths, (note){.node = y}) : y;
}

/* A clip of n frames in x has (n + offset) / step * factor in y. */
static vd_node * derive(vd_graph * g, vd_node * y, const vd_node * x, int64_t offset, int64_t step,
                        int64_t factor) {
    if (!g->ragged) return y;
    if (y->ne[VD_FRAMES] == 1) return vd_whole(g, y);
    const int32_t * lengths = x ? vd_lengths(g, x) : NULL;
    if (!x || (lengths && (offset || step > 1))) {
        int32_t * changed = vd_alloc(&g->arena, &g->escape, g->n_clips * sizeof *changed);
        for (int i = 0; i < g->n_clips; i++)
            changed[i] =
                (int32_t)(((x ? lengths[i] : g->clips[i].n_samples) + offset) / step * factor);
        lengths = changed;
    }
    return remember(g, &g->lengths, (note){.lengths = lengths, .node = y});
}

vd_node * vd_set_lengths(vd_graph * g, vd_node * y, const vd_node * x, int64_t offset,
                         int64_t step) {
    return derive(g, y, x, offset, step, 1);
}

vd_node * vd_keep_lengths(vd_graph * g, vd_node * y, const vd_node * x) {
    return derive(g, y, x, 0, 1, 1);
}

vd_node * vd_round_lengths(vd_graph * g, vd_node * y, const vd_node * x, int64_t multiple) {
    return derive(g, y, x, 0, multiple, multiple);
}

/* Many layers ask for the same tensor, and each one costs a transfer. */
static vd_node * recall(const vd_graph * g, note key) {
    for (const note * n = g->length_tensors; n; n = n->next)
        if (n->lengths == key.lengths && n->frames == key.frames && n->run == key.run)
            return n->node;
    return NULL;
}

vd_node * vd_lengths_tensor(vd_graph * g, const vd_node * x) {
    note n = {.lengths = vd_lengths(g, x)};
    if (!n.lengths || (n.node = recall(g, n))) return n.node;
    int32_t * values;
    n.node = vd_input(g, GGML_TYPE_I32, (int64_t[]){g->n_clips, 1, 1, 1}, &values);
    memcpy(values, n.lengths, g->n_clips * sizeof *values);
    return remember(g, &g->length_tensors, n);
}

vd_node * vd_frame_shares(vd_graph * g, const vd_node * x, int64_t run) {
    note n = {.lengths = vd_lengths(g, x), .frames = x->ne[VD_FRAMES], .run = run};
    if ((n.node = recall(g, n))) return n.node;
    const int clips = n.lengths ? g->n_clips : 1;
    float * shares;
    n.node = vd_input(g, GGML_TYPE_F32, (int64_t[]){n.frames, 1, 1, clips}, &shares);
    for (int i = 0; i < clips; i++, shares += n.frames) {
        const int64_t length = n.lengths ? n.lengths[i] : n.frames;
        for (int64_t first = 0; first < length; first += run) {
            const int64_t count = vd_min(run, length - first);
            for (int64_t t = first; t < first + count; t++) shares[t] = 1.f / count;
        }
    }
    return remember(g, &g->length_tensors, n);
}
