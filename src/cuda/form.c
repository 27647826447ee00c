#include "cuda/jobs.h"
#include "layers/custom.h"
#include "layers/stock/stock.h"

typedef struct {
    vd_node *weights, *scales;
} filter;

/* Each row is scaled by a power of two to the top of float16's range, so that what rounding loses
 * is itself a normal number. */
static const void * prepare_filter(vd_graph * g, vd_geometry m, vd_coefficients from) {
    const float * weights = from.weights;
    const int64_t depth = vd_filter_depth(&m);
    const int64_t padded = vd_round_up(depth, VD_CUDA_DEPTH_STEP),
                  parts = g->device->precision == VD_FAST ? 1 : 2;
    ggml_fp16_t * halves =
        vd_alloc_zeros(&g->temporary, &g->escape, parts * m.outputs * padded * sizeof *halves);
    float * scales = vd_temporary(g, m.outputs);
    float *rest = vd_temporary(g, depth), *rounded = vd_temporary(g, depth);
    for (int64_t i = 0; i < m.outputs; i++, weights += depth) {
        float peak = 1e-20f;
        for (int64_t k = 0; k < depth; k++)
            peak = fabsf(weights[k]) > peak ? fabsf(weights[k]) : peak;
        scales[i] = ldexpf(1, ilogbf(peak) - 14);
        for (int64_t k = 0; k < depth; k++) rest[k] = weights[k] / scales[i];
        ggml_fp32_to_fp16_row(rest, halves + i * padded, depth);
        if (parts == 1) continue;
        ggml_fp16_to_fp32_row(halves + i * padded, rounded, depth);
        for (int64_t k = 0; k < depth; k++) rest[k] -= rounded[k];
        ggml_fp32_to_fp16_row(rest, halves + (m.outputs + i) * padded, depth);
    }
    filter * f = vd_alloc(&g->loading->small, &g->escape, sizeof *f);
    f->weights = vd_constant(g, GGML_TYPE_F16, padded, parts * m.outputs, halves);
    f->scales = vd_constant(g, GGML_TYPE_F32, m.outputs, 1, scales);
    return f;
}

static const void * prepare_matrix(vd_graph * g, int64_t gates, int64_t width,
                                   const float * weights) {
    if (width > VD_CUDA_MAX_WIDTH)
        vd_fail(&g->escape, VD_BAD_DEVICE,
                "a recurrent layer wider than %d needs the device %s:stock", VD_CUDA_MAX_WIDTH,
                g->device->name);
    float * transposed = vd_temporary(g, gates * width);
    for (int64_t i = 0; i < gates * width; i++)
        transposed[i % width * gates + i / width] = weights[i];
    return vd_constant(g, GGML_TYPE_F32, gates, width, transposed);
}

static vd_node * conv(vd_graph * g, vd_node * x, const int64_t * ne, const vd_conv_layer * layer,
                      const vd_conv_options * o) {
    const filter * f = layer->filter;
    VD_JOB(vd_cuda_conv_job, g->backend, .geometry = layer->geometry, .weights = f->weights->data,
           .depth = (int)f->weights->ne[0], .narrow = g->device->precision == VD_FAST,
           .scales = f->scales->data, .bias = layer->bias->data,
           .before = vd_affine_of(layer->before), .after = vd_affine_of(layer->after),
           .activation = o->activation, .gate_run = o->gate_run);
    const vd_operands operands = {{&job->in, x},
                                  {&job->add, o->add},
                                  {&job->gate, o->gate},
                                  {&job->lengths, vd_lengths_tensor(g, x)}};
    return vd_custom(g, &(vd_kernel){.task = vd_cuda_conv}, job, &job->out, ne, o->place, operands);
}

static vd_node * recurrent(vd_graph * g, vd_node * x, const int64_t * ne,
                           const vd_recurrent_layer * layer) {
    VD_JOB(vd_cuda_recurrent_job, g->backend, .cell = layer->cell, .width = layer->width,
           .directions = layer->directions, .bias = layer->bias ? layer->bias->data : NULL);
    for (int d = 0; d < layer->directions; d++)
        job->recurrent[d] = ((const vd_node *)layer->recurrent[d])->data;
    const vd_operands operands = {{&job->in, x}, {&job->lengths, vd_lengths_tensor(g, x)}};
    return vd_custom(g, &(vd_kernel){.task = vd_cuda_recurrent}, job, &job->out, ne, (vd_place){0},
                     operands);
}

const vd_form vd_cuda_form = {
    .prepare_filter = prepare_filter,
    .prepare_matrix = prepare_matrix,
    .conv = conv,
    .map = vd_stock_map,
    .norm = vd_stock_norm,
    .max_pool = vd_stock_max_pool,
    .mean = vd_stock_mean,
    .statistics = vd_stock_statistics,
    .recurrent = recurrent,
    .attention = vd_stock_attention,
};
