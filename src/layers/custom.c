#include "layers/custom.h"

#include "layers/stock/stock.h"

typedef struct {
    const vd_graph * graph;
    vd_task * task;
    vd_plan plan;
    void * job;
    vd_view * out;
    int64_t out_offset;
    vd_operands operands;
} op;

static void compute(vd_node * result, int thread, int threads, void * userdata) {
    (void)thread, (void)threads; /* these ops are called on one thread */
    const op * o = userdata;
    o->out->data = (float *)result->data + o->out_offset;
    for (int i = 0; i < VD_MAX_OPERANDS; i++)
        if (o->operands[i].node) o->operands[i].view->data = o->operands[i].node->data;
    if (o->graph->device->is_gpu)
        o->task(o->job, 0, NULL);
    else
        vd_parallel(o->graph->pool, o->task, o->job, o->plan, o->graph->scratch);
}

static vd_view view_of(const vd_node * x) {
#define STEP(axis) (x->ne[axis] > 1 ? (int64_t)(x->nb[axis] / sizeof(float)) : 0)
    return (vd_view){NULL, x->ne[0], x->ne[1], x->ne[2], x->ne[3], STEP(1), STEP(2), STEP(3)};
#undef STEP
}

static bool suits_kernels(const vd_node * x) {
    return x->nb[0] == sizeof(float) &&
           (x->ne[1] == 1 || x->ne[2] == 1 || x->nb[2] == x->ne[1] * x->nb[1]);
}

/* Whether x is the front of a wider tensor, with room for more channels. */
static bool has_room(const vd_node * x, int64_t channels) {
    const vd_node * whole = x->view_src;
    return whole && whole->op == GGML_OP_CUSTOM && whole->extra == x &&
           x->ne[0] + channels <= whole->ne[0];
}

vd_node * vd_custom(vd_graph * g, const vd_kernel * kernel, void * job, vd_view * out,
                    const int64_t * ne, vd_place place, const vd_operands operands) {
    op * o = vd_alloc(&g->arena, &g->escape, sizeof *o);
    *o = (op){g, kernel->task, .job = job, .out = out};
    vd_node * sources[VD_MAX_OPERANDS];
    int n_sources = 0;
    for (int i = 0; i < VD_MAX_OPERANDS; i++) {
        vd_node * x = operands[i].node;
        if (!x) continue;
        sources[n_sources++] = x = suits_kernels(x) ? x : ggml_cont(g->ctx, x);
        o->operands[i] = (vd_operand){operands[i].view, x};
        *operands[i].view = view_of(x);
    }

    const bool in_place = place.append && has_room(place.append, ne[0]);
    /* Rows that are a multiple of 2 KiB apart would compete for a few cache sets. */
    const int spacer = place.room >= 512 && place.room % 512 == 0 ? 16 : 0;
    const bool reused = place.reuse && !place.room && !place.append && suits_kernels(place.reuse) &&
                        !memcmp(place.reuse->ne, ne, sizeof place.reuse->ne);
    vd_node * y = in_place || reused
                      ? ggml_custom_inplace(g->ctx, reused ? place.reuse : place.append, sources,
                                            n_sources, compute, 1, o)
                      : ggml_custom_4d(g->ctx, GGML_TYPE_F32, vd_max(ne[0], place.room + spacer),
                                       ne[1], ne[2], ne[3], sources, n_sources, compute, 1, o);
    *out = view_of(y);
    out->channels = ne[0];
    if (kernel->plan) o->plan = kernel->plan(job, vd_pool_threads(g->pool));
    g->scratch_floats = vd_max(g->scratch_floats, o->plan.scratch);

    if (reused) return y;
    if (in_place) {
        o->out_offset = y->ne[0];
        y->ne[0] += ne[0];
    } else if (place.append) {
        return vd_join(g, place.append, y);
    } else if (y->ne[0] > ne[0]) {
        y = vd_channels(g, y, 0, ne[0]);
    }
    if (y->view_src) y->view_src->extra = y; /* the one node that may be appended to */
    return y;
}
