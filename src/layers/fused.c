/* The fused form: each layer is one custom ggml op that runs one kernel on the run's pool. */
#include "layers/form.h"

#include <string.h>

enum { MAX_OPERANDS = 5 };

typedef struct {
    vd_view * view;
    vd_node * node; /* may be NULL */
} operand;

typedef struct {
    const vd_graph * graph;
    vd_task * task;
    vd_plan plan;
    void * job;
    vd_view * out;
    int64_t out_offset;
    operand operands[MAX_OPERANDS];
} op;

static void compute(vd_node * result, int thread, int threads, void * userdata) {
    (void)thread, (void)threads; /* ggml runs this form on one thread */
    const op * o = userdata;
    o->out->data = (float *)result->data + o->out_offset;
    for (int i = 0; i < MAX_OPERANDS; i++)
        if (o->operands[i].node) o->operands[i].view->data = o->operands[i].node->data;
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

/* The job must be in the graph's arena, and hold `out` and the operands' views. */
static vd_node * emit(vd_graph * g, const vd_kernel * kernel, void * job, vd_view * out,
                      const int64_t * ne, vd_place place, const operand * operands) {
    op * o = vd_alloc(&g->arena, &g->escape, sizeof *o);
    *o = (op){g, kernel->task, .job = job, .out = out};
    vd_node * sources[MAX_OPERANDS];
    int n_sources = 0;
    for (int i = 0; i < MAX_OPERANDS; i++) {
        vd_node * x = operands[i].node;
        if (!x) continue;
        sources[n_sources++] = x = suits_kernels(x) ? x : ggml_cont(g->ctx, x);
        o->operands[i] = (operand){operands[i].view, x};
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
    o->plan = kernel->plan(job, vd_pool_threads(g->pool));
    g->scratch_floats = vd_max(g->scratch_floats, o->plan.scratch);

    if (reused) return y;
    if (in_place) {
        o->out_offset = y->ne[0];
        y->ne[0] += ne[0];
    } else if (place.append) {
        return ggml_concat(g->ctx, place.append, y, VD_CHANNELS);
    } else if (y->ne[0] > ne[0]) {
        y = vd_channels(g, y, 0, ne[0]);
    }
    if (y->view_src) y->view_src->extra = y; /* the one node that may be appended to */
    return y;
}

/* Declares `job`, a copy in the graph's arena of the given fields. */
#define JOB(type, ...)                                                                             \
    type * job =                                                                                   \
        memcpy(vd_alloc(&g->arena, &g->escape, sizeof(type)), &(type){__VA_ARGS__}, sizeof(type))
#define EMIT(kernel, ne, place, ...)                                                               \
    emit(g, &g->device->kernels->kernel, job, &job->out, ne, place,                                \
         (operand[MAX_OPERANDS]){__VA_ARGS__})
#define ALONE ((vd_place){0})

static vd_affine affine_of(vd_scaling s) {
    return s.scale ? (vd_affine){s.scale->data, s.shift->data} : (vd_affine){0};
}

static const void * prepare_filter(vd_graph * g, vd_geometry geometry, const float * weights) {
    vd_filter * filter = vd_alloc(&g->loading->small, &g->escape, sizeof *filter);
    *filter = g->device->kernels->pack_filter(geometry, weights, g->device->narrow,
                                              &g->loading->large, &g->temporary, &g->escape);
    return filter;
}

static const void * prepare_matrix(vd_graph * g, int64_t outputs, int64_t depth,
                                   const float * weights) {
    vd_matrix * matrix = vd_alloc(&g->loading->small, &g->escape, sizeof *matrix);
    *matrix = g->device->kernels->pack_matrix(outputs, depth, weights, g->device->narrow,
                                              &g->loading->large, &g->escape);
    return matrix;
}

static vd_node * conv(vd_graph * g, vd_node * x, const int64_t * ne, const vd_conv_layer * layer,
                      const vd_conv_options * o) {
    JOB(vd_conv_job, .filter = *(const vd_filter *)layer->filter,
        .before = affine_of(layer->before), .after = affine_of(layer->after),
        .bias = layer->bias->data, .activation = o->activation, .gate_run = o->gate_run);
    return EMIT(conv, ne, o->place, {&job->in, x}, {&job->add, o->add}, {&job->gate, o->gate});
}

static vd_node * map(vd_graph * g, vd_node * x, vd_scaling norm, const vd_map_options * o) {
    JOB(vd_map_job, .affine = affine_of(norm), .factor = o->factor ? *o->factor : 1,
        .blend = o->blend, .activation = o->activation);
    return EMIT(map, x->ne, o->place, {&job->in, x}, {&job->add, o->add}, {&job->gate, o->gate});
}

static vd_node * norm(vd_graph * g, vd_node * x, vd_scaling affine, const vd_norm_options * o) {
    JOB(vd_norm_job, .affine = affine_of(affine), .epsilon = o->epsilon,
        .activation = o->activation);
    return o->over_time ? EMIT(time_norm, x->ne, ALONE, {&job->in, x})
                        : EMIT(channel_norm, x->ne, ALONE, {&job->in, x});
}

static vd_node * max_pool(vd_graph * g, vd_node * x, const int64_t * ne, vd_extent window,
                          bool magnitude) {
    JOB(vd_max_pool_job, .window = window, .magnitude = magnitude);
    return EMIT(max_pool, ne, ALONE, {&job->in, x});
}

static vd_node * mean(vd_graph * g, vd_node * x, const int64_t * ne, int64_t run, vd_node * add) {
    JOB(vd_mean_job, .run = run);
    return EMIT(mean, ne, ALONE, {&job->in, x}, {&job->add, add});
}

static vd_node * statistics(vd_graph * g, vd_node * x, const int64_t * ne, vd_node * masks,
                            const vd_statistics_options * o) {
    JOB(vd_statistics_job, .deviation = o->deviation);
    return EMIT(statistics, ne, ALONE, {&job->in, x}, {&job->scores, o->scores},
                {&job->masks, masks});
}

static vd_node * recurrent(vd_graph * g, vd_node * x, const int64_t * ne,
                           const vd_recurrent_layer * layer) {
    JOB(vd_recurrent_job, .cell = layer->cell, .directions = layer->directions,
        .bias = layer->bias ? layer->bias->data : NULL);
    for (int d = 0; d < layer->directions; d++)
        job->recurrent[d] = *(const vd_matrix *)layer->recurrent[d];
    return EMIT(recurrent, ne, ALONE, {&job->in, x});
}

static vd_node * attention(vd_graph * g, vd_node * query, vd_node * key, vd_node * value,
                           const vd_attention_options * o) {
    JOB(vd_attention_job, .heads = o->heads, .narrow = g->device->narrow);
    return EMIT(attention, query->ne, ALONE, {&job->query, query}, {&job->key, key},
                {&job->value, value}, {&job->bias, o->bias}, {&job->gate, o->gate});
}

const vd_form vd_fused_form = {prepare_filter, prepare_matrix, conv,       map,       norm,
                               max_pool,       mean,           statistics, recurrent, attention};
