/* What a form must provide. The layers have checked every shape, and called vd_reserve. */
#pragma once

#include "layers/layers.h"

/* Constants [channels]; absent if `scale` is NULL. */
typedef struct {
    vd_node *scale, *shift;
} vd_scaling;

typedef struct {
    vd_geometry geometry;
    const void * filter; /* from prepare_filter, with the options' `norm` folded in */
    vd_node * bias;      /* always there */
    vd_scaling before, after;
} vd_conv_layer;

typedef struct {
    vd_cell cell;
    int width, directions;
    const void * recurrent[2]; /* from prepare_matrix */
    const void * input[2];     /* the same, only in the fused form */
    vd_node * input_bias;      /* [gates, directions], with every bias that can be added there */
    vd_node * bias;            /* a GRU's recurrent bias [gates, directions], else NULL */
} vd_recurrent_layer;

struct vd_form {
    /* While loading. The coefficients, and the weights [outputs][depth], last only for the call. */
    const void * (*prepare_filter)(vd_graph *, vd_geometry, vd_coefficients);
    const void * (*prepare_matrix)(vd_graph *, int64_t outputs, int64_t depth,
                                   const float * weights);

    /* `ne` is the shape of the output, before any appending. */
    vd_node * (*conv)(vd_graph *, vd_node * x, const int64_t * ne, const vd_conv_layer *,
                      const vd_conv_options *);
    vd_node * (*map)(vd_graph *, vd_node * x, vd_scaling norm, const vd_map_options *);
    vd_node * (*norm)(vd_graph *, vd_node * x, vd_scaling affine, const vd_norm_options *);
    vd_node * (*max_pool)(vd_graph *, vd_node * x, const int64_t * ne, vd_extent window,
                          bool magnitude);
    vd_node * (*mean)(vd_graph *, vd_node * x, const int64_t * ne, int64_t run, bool plus_whole);
    /* `masks` is NULL or has ne = [frames, 1, masks, clips]. */
    vd_node * (*statistics)(vd_graph *, vd_node * x, const int64_t * ne, vd_node * masks,
                            const vd_statistics_options *);
    /* `x` holds each direction's input projections, except in the fused form, which makes them. */
    vd_node * (*recurrent)(vd_graph *, vd_node * x, const int64_t * ne, const vd_recurrent_layer *);
    vd_node * (*attention)(vd_graph *, vd_node * query, vd_node * key, vd_node * value,
                           const vd_attention_options *);
};

extern const vd_form vd_fused_form, vd_stock_form;

/* ---- Shared by the layers ---- */

static inline bool vd_is_fused(const vd_graph * g) {
    return g->device->form == &vd_fused_form;
}

#define VD_DEFAULT_EPSILON 1e-5f

/* While loading: a batch norm as vd_coefficients holds one, or NULL; and that as constants. */
float * vd_read_batch_norm(vd_graph * g, vd_batch_norm norm, int64_t channels);
vd_scaling vd_scaling_of(vd_graph * g, const float * batch_norm, int64_t channels);

/* Refuses an operand, if there is one, unless each axis is as in `ne` or, but for channels, 1. */
void vd_require_broadcast(vd_graph * g, const char * name, const vd_node * operand,
                          const int64_t * ne);
void vd_require_place(vd_graph * g, const char * name, vd_place place, const int64_t * ne);
void vd_require_frames(vd_graph * g, bool enough);
