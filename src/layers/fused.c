/* The fused form: each layer is one custom ggml op that runs one kernel on the run's pool. */
#include "layers/custom.h"

#define EMIT(kernel, ne, place, ...)                                                               \
    vd_custom(g, &g->device->kernels->kernel, job, &job->out, ne, place, (vd_operands){__VA_ARGS__})
#define ALONE ((vd_place){0})

static const void * prepare_filter(vd_graph * g, vd_geometry geometry, vd_coefficients from) {
    vd_filter * filter = vd_alloc(&g->loading->small, &g->escape, sizeof *filter);
    *filter = g->device->kernels->pack_filter(geometry, from, g->device->precision,
                                              &g->loading->large, &g->temporary, &g->escape);
    return filter;
}

static const void * prepare_matrix(vd_graph * g, int64_t outputs, int64_t depth,
                                   const float * weights) {
    return prepare_filter(g, vd_linear((int)depth, (int)outputs), (vd_coefficients){weights});
}

static vd_activation at_precision(const vd_graph * g, vd_activation a) {
    a.rough = g->device->precision != VD_EXACT;
    return a;
}

static vd_node * conv(vd_graph * g, vd_node * x, const int64_t * ne, const vd_conv_layer * layer,
                      const vd_conv_options * o) {
    VD_JOB(vd_conv_job, .filter = *(const vd_filter *)layer->filter,
           .before = vd_affine_of(layer->before), .after = vd_affine_of(layer->after),
           .bias = layer->bias->data, .activation = at_precision(g, o->activation),
           .gate_run = o->gate_run);
    return EMIT(conv, ne, o->place, {&job->in, x}, {&job->add, o->add}, {&job->gate, o->gate});
}

static vd_node * map(vd_graph * g, vd_node * x, vd_scaling norm, const vd_map_options * o) {
    VD_JOB(vd_map_job, .affine = vd_affine_of(norm), .factor = o->factor ? *o->factor : 1,
           .blend = o->blend, .activation = o->activation);
    return EMIT(map, x->ne, o->place, {&job->in, x}, {&job->add, o->add}, {&job->gate, o->gate});
}

static vd_node * norm(vd_graph * g, vd_node * x, vd_scaling affine, const vd_norm_options * o) {
    VD_JOB(vd_norm_job, .affine = vd_affine_of(affine), .epsilon = o->epsilon,
           .activation = at_precision(g, o->activation), .precision = g->device->precision);
    return o->over_time ? EMIT(time_norm, x->ne, o->place, {&job->in, x})
                        : EMIT(channel_norm, x->ne, o->place, {&job->in, x});
}

static vd_node * max_pool(vd_graph * g, vd_node * x, const int64_t * ne, vd_extent window,
                          bool magnitude) {
    VD_JOB(vd_max_pool_job, .window = window, .magnitude = magnitude);
    return EMIT(max_pool, ne, ALONE, {&job->in, x});
}

static vd_node * mean(vd_graph * g, vd_node * x, const int64_t * ne, int64_t run, bool plus_whole) {
    VD_JOB(vd_mean_job, .run = run, .plus_whole = plus_whole);
    return EMIT(mean, ne, ALONE, {&job->in, x});
}

static vd_node * statistics(vd_graph * g, vd_node * x, const int64_t * ne, vd_node * masks,
                            const vd_statistics_options * o) {
    VD_JOB(vd_statistics_job, .deviation = o->deviation);
    return EMIT(statistics, ne, ALONE, {&job->in, x}, {&job->scores, o->scores},
                {&job->masks, masks});
}

static vd_node * recurrent(vd_graph * g, vd_node * x, const int64_t * ne,
                           const vd_recurrent_layer * layer) {
    VD_JOB(vd_recurrent_job, .cell = layer->cell, .directions = layer->directions,
           .input_bias = layer->input_bias->data, .bias = layer->bias ? layer->bias->data : NULL);
    for (int d = 0; d < layer->directions; d++) {
        job->input[d] = *(const vd_filter *)layer->input[d];
        job->recurrent[d] = *(const vd_filter *)layer->recurrent[d];
    }
    return EMIT(recurrent, ne, ALONE, {&job->in, x});
}

static vd_node * attention(vd_graph * g, vd_node * query, vd_node * key, vd_node * value,
                           const vd_attention_options * o) {
    VD_JOB(vd_attention_job, .heads = o->heads, .precision = g->device->precision);
    return EMIT(attention, query->ne, ALONE, {&job->query, query}, {&job->key, key},
                {&job->value, value}, {&job->bias, o->bias}, {&job->gate, o->gate});
}

const vd_form vd_fused_form = {prepare_filter, prepare_matrix, conv,       map,       norm,
                               max_pool,       mean,           statistics, recurrent, attention};
