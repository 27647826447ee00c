/* The stock form: every layer in ggml's own ops, which its GPU back ends run too.
 *
 * Those back ends want contiguous operands for most ops, and pad only at the far end of an axis. */
#pragma once

#include "layers/form.h"

const void * vd_stock_matrix(vd_graph *, int64_t outputs, int64_t depth, const float * weights);
const void * vd_stock_filter(vd_graph *, vd_geometry, vd_coefficients);
vd_node * vd_stock_conv(vd_graph *, vd_node * x, const int64_t * ne, const vd_conv_layer *,
                        const vd_conv_options *);
vd_node * vd_stock_map(vd_graph *, vd_node * x, vd_scaling norm, const vd_map_options *);
vd_node * vd_stock_norm(vd_graph *, vd_node * x, vd_scaling affine, const vd_norm_options *);
vd_node * vd_stock_max_pool(vd_graph *, vd_node * x, const int64_t * ne, vd_extent window,
                            bool magnitude);
vd_node * vd_stock_mean(vd_graph *, vd_node * x, const int64_t * ne, int64_t run, bool plus_whole);
vd_node * vd_stock_statistics(vd_graph *, vd_node * x, const int64_t * ne, vd_node * masks,
                              const vd_statistics_options *);
vd_node * vd_stock_recurrent(vd_graph *, vd_node * x, const int64_t * ne,
                             const vd_recurrent_layer *);
vd_node * vd_stock_attention(vd_graph *, vd_node * query, vd_node * key, vd_node * value,
                             const vd_attention_options *);

/* ggml aborts on an op that the device lacks, or does not take at that size. These return the first
 * such op or NULL, and refuse a graph that has one. */
const vd_node * vd_unsupported_op(const vd_device * device, struct ggml_cgraph * graph);
void vd_require_ops(vd_graph * g, struct ggml_cgraph * graph);

/* ---- Shared by the files of this folder ---- */

#define VD_NE(...) ((const int64_t[4]){__VA_ARGS__})

/* x itself if it is contiguous, or else a copy; and that in another shape. */
vd_node * vd_dense(vd_graph * g, vd_node * x);
vd_node * vd_shaped(vd_graph * g, vd_node * x, const int64_t * ne);
/* A copy of a contiguous x read with these steps, in floats, along axes 1 to 3. They may overlap.
 */
vd_node * vd_gather(vd_graph * g, vd_node * x, const int64_t * ne, int64_t step1, int64_t step2,
                    int64_t step3);
/* a's channels, then b's. */
vd_node * vd_join(vd_graph * g, vd_node * a, vd_node * b);

vd_node * vd_scale(vd_graph * g, vd_node * x, vd_scaling scaling);
/* May overwrite x, which must be contiguous. */
vd_node * vd_activate(vd_graph * g, vd_node * x, vd_activation activation);

/* An operand of a product. If the device rounds those, high + low / 2048; else `low` is NULL. */
typedef struct {
    vd_node *high, *low;
} vd_parts;
vd_parts vd_split(vd_graph * g, vd_node * x);
/* ggml_mul_mat at the device's precision. */
vd_node * vd_multiply(vd_graph * g, vd_parts a, vd_parts b);

/* Scores with x's frames as their first axis, made so low past a clip's end that they weigh 0. */
vd_node * vd_without_padding(vd_graph * g, vd_node * scores, const vd_node * x);
